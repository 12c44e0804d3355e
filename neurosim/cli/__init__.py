"""The `neurosim` command. Each subcommand is the `command` of a module here, loaded on demand."""

import atexit
import gc
import importlib
import signal
from typing import Any

import click

from neurosim.cli.signals import Termination, handle_signals, raise_signal_exception
from neurosim.cli.streams import escape_output, print_notes
from neurosim.errors import (
    DivergenceError,
    InputError,
    NeurosimError,
    WriteError,
    format_suggestion,
)

EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_INTERRUPTED = 1, 2, 130
GC_THRESHOLD = 100_000  # allocations; at the default, collections take a tenth of the start-up
CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"]}

# In the order of the help page, which shows these lines without importing any command.
COMMANDS = {
    "examples": "List the bundled scenarios, or print one to start from.",
    "train": "Train a network, report its scores, and save it.",
    "predict": "Run a saved model on the rows of a table.",
    "trace": "Print the worked solution of a training step.",
    "debug": "Step through training, forward and backward, with breakpoints.",
    "plot": "Draw the network, its error, boundary, gradients or weights.",
    "check": "Find the first wrong number in a hand calculation.",
    "exercise": "Write an answer sheet with blanks.",
    "diagnose": "Report why a network does not learn.",
    "sweep": "Train many settings and seeds, and compare them.",
    "export": "Write a web page, ONNX, GraphML or DOT.",
    "schema": "Print the scenario format as JSON Schema, for editors.",
}


class LazyCommandGroup(click.Group):
    """Imports subcommands on demand, and converts exceptions to a message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of the subcommands in the order of the help page."""
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return the subcommand `cmd_name`. An unknown name is a usage error."""
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:  # shell completion
                return None
            ctx.fail(f"there is no command {cmd_name!r}; {format_suggestion(cmd_name, COMMANDS)}")
        return importlib.import_module(f"{__name__}.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the summaries in `COMMANDS` without importing the subcommands."""
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand with signal handlers installed and control characters escaped."""
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)  # skips the collection of every module at exit
        ctx.color = True  # or click would delete escape sequences, which are to be shown as text
        with handle_signals(raise_signal_exception), escape_output():
            try:
                result = super().invoke(ctx)
                click.echo(nl=False)  # flushes stdout, where a buffered write can still fail
                return result
            except click.ClickException as error:
                error.show()
                ctx.exit(error.exit_code)
            except BrokenPipeError:  # as after `| head`
                ctx.exit(EXIT_FAILURE)
            except (NeurosimError, OSError) as error:
                print_notes(f"Error: {error}")
                if isinstance(error, DivergenceError) and ctx.invoked_subcommand != "diagnose":
                    print_notes("`neurosim diagnose` with the same arguments says why.")
                is_bad_input = isinstance(error, InputError) and not isinstance(error, WriteError)
                ctx.exit(EXIT_BAD_INPUT if is_bad_input else EXIT_FAILURE)
            except KeyboardInterrupt:
                print_notes("Interrupted.")
                ctx.exit(EXIT_INTERRUPTED)
            except Termination as termination:
                print_notes(f"Stopped by a signal: {signal.strsignal(termination.signal_number)}.")
                raise


@click.group("neurosim", cls=LazyCommandGroup, context_settings=CONTEXT_SETTINGS)
@click.version_option(package_name="neurosim-graph")
def main() -> None:
    """Debug backpropagation, neuron by neuron.

    Start with `neurosim trace mazur`, `neurosim train iris` or `neurosim train mydata.csv`.
    """
