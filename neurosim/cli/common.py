"""Shared parts of the commands: the SCENARIO argument, its options, and progress reporting."""

import functools
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from neurosim.cli.signals import defer_signals
from neurosim.cli.streams import get_raw_stream, print_notes
from neurosim.scenario import Scenario, parse_setting, parse_value, read_scenario
from neurosim.training import EngineName, Progress, Simulation

STOP_TIMEOUT = 2.0  # seconds from the first signal, after which another one aborts the sample


def _parse_sizes(text: str) -> list[Any]:
    return [parse_value(size) for size in re.findall(r"[^][,，x×\s]+", text) if text != "0"]


def split_comma_list(text: str) -> list[str]:
    """Split `text` at each ASCII or full-width comma, and strip the items."""
    return [item.strip() for item in re.split("[,，]", text)]


# Option name: (scenario key, parser, metavar, help text).
_SHORTHAND_OPTIONS: dict[str, tuple[str, Callable[[str], Any], str, str]] = {
    "epochs": ("training.epochs", parse_value, "N", "Epochs; on a saved model, that many more."),
    "rate": ("training.rate", parse_value, "ETA", "The learning rate."),
    "seed": ("training.seed", parse_value, "N", "Fixes initial weights, split and shuffle."),
    "hidden": ("network.hidden", _parse_sizes, "N,N", "Hidden layer sizes, as in 16,8; 0: none."),
    "target": ("data.target", split_comma_list, "COLUMN", "The target columns: names or numbers."),
    "data": ("data.file", str, "TABLE", "The table to train on."),
    "sheet": ("data.sheet", str, "NAME", "The sheet, if the table is a workbook."),
}


def add_scenario_options(
    function: Callable[..., Any], is_required: bool = True
) -> Callable[..., Any]:
    """Add SCENARIO, `--set` and the shorthand options, such as `--rate`, to a command.

    Apply it above the command's own arguments, so that SCENARIO comes first.

    Parameters
    ----------
    function
        The command's callback. It receives the loaded `scenario: Scenario`. If it declares an
        option with the name of a shorthand, that shorthand is omitted.
    is_required
        If False, SCENARIO may be omitted together with its options, and `scenario` is then None.

    Returns
    -------
    callable
        The callback to pass to `click.command`.
    """
    declared = {name for p in getattr(function, "__click_params__", []) for name in p.opts}
    shorthands = {k: spec for k, spec in _SHORTHAND_OPTIONS.items() if f"--{k}" not in declared}

    @functools.wraps(function)
    def wrapper(
        *args: Any, scenario: str | None, settings: tuple[str, ...], **keywords: Any
    ) -> Any:
        overrides = {}
        for name, (key, parse, _, _) in shorthands.items():
            if (text := keywords.pop(name)) is not None:
                overrides[key] = parse(text)
        overrides |= map(parse_setting, settings)  # so that a fix from `diagnose` can be appended
        if scenario is None:
            if overrides:
                raise click.UsageError(f"{next(iter(overrides))} needs a SCENARIO to change.")
            return function(*args, scenario=None, **keywords)
        return function(*args, scenario=read_scenario(scenario, overrides), **keywords)

    for name, (_, _, metavar, summary) in reversed(shorthands.items()):
        click.option(f"--{name}", metavar=metavar, help=summary)(wrapper)
    summary = "Change any value of the scenario, such as training.momentum=0.9."
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help=summary)(wrapper)
    return click.argument("scenario", required=is_required)(wrapper)


def build_simulation(scenario: Scenario) -> Simulation:
    """Build the simulation of `scenario`, and print the notes about its input files to stderr."""
    with open_status_line() as show_status:
        sim = scenario.build(show_status)
    assert sim.origin is not None
    print_notes(*sim.origin.notes, *sim.notes)
    return sim


def train_with_progress(
    sim: Simulation, epochs: int | None = None, engine: EngineName = "auto"
) -> None:
    """Call `sim.train(epochs, engine)` inside `monitor_training`."""
    with monitor_training(sim, epochs) as progress:
        sim.train(epochs, engine, progress)


@contextmanager
def monitor_training(sim: Simulation, epochs: int | None = None) -> Iterator[Progress]:
    """Show training progress, and defer termination signals to the end of the current sample.

    Parameters
    ----------
    sim
        The simulation that is trained inside the block.
    epochs
        The number of additional epochs. With None, the last epoch is `sim.options.epochs`.

    Yields
    ------
    Progress
        The callback to pass to `sim.train`. It stops training after a signal.

    Raises
    ------
    KeyboardInterrupt, Termination
        On exit from the block, if a signal was received.
    """
    last_epoch = sim.options.epochs if epochs is None else len(sim.history) + epochs
    is_training = False
    first_signal_time: float | None = None

    def report_progress(sim: Simulation) -> bool:
        nonlocal is_training
        is_training = True
        error = f", summed error {sim.history.error[-1]:.6g}" if sim.history else ""
        show_status(f"epoch {min(sim.position.epoch, last_epoch):,}/{last_epoch:,}{error}")
        return bool(pending_signals)

    def should_abort() -> bool:
        nonlocal first_signal_time
        first_signal_time = first_signal_time or time.monotonic()
        # Before the first progress report, the engine may be compiling for several seconds.
        return not is_training or time.monotonic() - first_signal_time > STOP_TIMEOUT

    with defer_signals(should_abort) as pending_signals, open_status_line() as show_status:
        yield report_progress


@contextmanager
def open_status_line() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a status text on stderr, at a limited rate.

    On a terminal, each text overwrites the previous one, and the line is cleared on exit.
    """
    is_terminal = sys.stderr.isatty()
    stderr = get_raw_stream(sys.stderr) if is_terminal else sys.stderr
    interval = 0.1 if is_terminal else 2.0
    next_update_time, has_output = time.monotonic() + interval, False

    def show_status(text: str) -> None:
        nonlocal next_update_time, has_output
        if time.monotonic() >= next_update_time:
            next_update_time, has_output = time.monotonic() + interval, True
            width = shutil.get_terminal_size().columns - 1
            line = f"\r{text[:width]}\x1b[K" if is_terminal else text
            click.echo(line, file=stderr, nl=not is_terminal)

    try:
        yield show_status
    finally:
        if has_output and is_terminal:
            with suppress(OSError):  # the terminal has hung up
                click.echo("\r\x1b[K", file=stderr, nl=False)
