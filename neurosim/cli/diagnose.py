"""`neurosim diagnose`: report why a network does not learn."""

import json
from contextlib import suppress

import click

from neurosim.analysis.diagnose import diagnose
from neurosim.cli import EXIT_FAILURE
from neurosim.cli.common import (
    add_scenario_options,
    build_simulation,
    open_status_line,
    train_with_progress,
)
from neurosim.errors import DivergenceError, InputError
from neurosim.scenario import Scenario


@click.command("diagnose")
@add_scenario_options
@click.option(
    "--epoch", type=click.IntRange(0), metavar="E", help="Diagnose at this epoch; 0: untrained."
)
@click.option(
    "--budget",
    type=click.FloatRange(0),
    default=1.0,
    metavar="FACTOR",
    help="Work for the trials, as a multiple of the default; 0: no trials.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
def command(scenario: Scenario, epoch: int | None, budget: float, as_json: bool) -> None:
    """Train, then report why the network does not learn, and the fixes that work on copies.

    A saved model is examined as it is.
    """
    sim = build_simulation(scenario)
    initial_checkpoint, completed_epochs = sim.checkpoint(), len(sim.history)
    if epoch is not None and epoch < completed_epochs:
        raise InputError(
            f"{scenario.source_name} was saved after epoch {completed_epochs} and cannot go back",
            f"--epoch must be at least {completed_epochs}, got {epoch}",
        )
    if epoch is not None or scenario.needs_training:
        with suppress(DivergenceError, InputError):  # `diagnose` reports both as findings
            train_with_progress(sim, None if epoch is None else epoch - completed_epochs)
    with open_status_line() as show_status:
        diagnosis = diagnose(sim, initial_checkpoint, budget=budget, progress=show_status)
    click.echo(json.dumps(diagnosis.as_dict()) if as_json else diagnosis)
    if "diverged" in diagnosis.kinds:
        click.get_current_context().exit(EXIT_FAILURE)
