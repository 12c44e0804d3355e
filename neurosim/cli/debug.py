"""`neurosim debug`: run the debugger in a terminal, from a script, or in a browser."""

import sys
from functools import partial
from itertools import chain

import click

import neurosim
from neurosim.cli import EXIT_BAD_INPUT, EXIT_FAILURE
from neurosim.cli.common import add_scenario_options, build_simulation, open_status_line
from neurosim.cli.streams import print_notes, read_stdin_lines
from neurosim.debug import Debugger, Interpreter
from neurosim.debug.console.prompt import Prompt
from neurosim.explain import DEFAULT_DIGITS, NOTATIONS
from neurosim.scenario import Scenario
lazy from neurosim.view.presenter import Presenter
lazy from neurosim.view.server import serve_presenter


def _print_url(url: str) -> None:
    print_notes(f"The debugger is at {url} until Ctrl-C.")


@click.command("debug")
@partial(add_scenario_options, is_required=False)
@click.option(
    "-c", "commands", multiple=True, metavar="COMMAND", help="Run this before those from stdin."
)
@click.option(
    "--digits",
    type=click.IntRange(1, 17),
    default=DEFAULT_DIGITS,
    help="Significant digits of numbers.",
)
@click.option("--notation", type=click.Choice(NOTATIONS), default="bias", help="Formulas' symbols.")
@click.option("--web", is_flag=True, help="Open the debugger in a browser.")
def command(
    scenario: Scenario | None, commands: tuple[str, ...], digits: int, notation: str, web: bool
) -> None:
    """Step through training, forward and backward, with breakpoints.

    Type `help` at the prompt for the commands. In a script, an invalid command is reported, the
    other commands still run, and the exit status is 2. With --web and no SCENARIO, the page opens
    at its start screen.
    """
    if scenario is None:
        if commands or not web:
            raise click.UsageError("Missing argument 'SCENARIO'.")
        serve_presenter(Presenter(None, notation=notation, digits=digits), _print_url)
        return
    sim = build_simulation(scenario)
    interpreter = Interpreter(Debugger(sim), notation=notation, digits=digits)
    prompt = Prompt(interpreter, open_status_line)
    is_scripted = not (web or sys.stdin.isatty())
    if is_scripted:
        prompt.run_script(chain(commands, read_stdin_lines()))
    elif web:
        prompt.run_script(commands)
        if not interpreter.has_quit:
            neurosim.view.serve(
                interpreter.debugger,
                title=scenario.name,
                ready=_print_url,
                interpreter=interpreter,
            )
    else:
        print_notes(f"Debugging {scenario.name}. Try step, next, continue, show NEURON, or help.")
        prompt.run_interactive(commands or ["where"])
    if prompt.has_command_failed:
        sys.exit(EXIT_FAILURE if prompt.has_write_failed else EXIT_BAD_INPUT)
    if sim.divergence and is_scripted:
        sys.exit(EXIT_FAILURE)
