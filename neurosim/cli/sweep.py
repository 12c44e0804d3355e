"""`neurosim sweep`: train and compare many settings."""

import json
import logging
import time

import click

from neurosim.cli.common import add_scenario_options, open_status_line
from neurosim.cli.signals import defer_signals
from neurosim.cli.streams import print_notes
from neurosim.errors import InputError
from neurosim.scenario import Scenario
from neurosim.sweep import Sweep, parse_vary
lazy from neurosim import plot
lazy from neurosim.sweep.figure import curves, validate_drawable

SUCCESS_CRITERION_NOTE = (
    "A success fits its training samples closely. For another goal, --set training.stop.error=E."
)


@click.command("sweep")
@add_scenario_options
@click.option(
    "--vary",
    multiple=True,
    required=True,
    metavar="KEY=V1,V2,...",
    help="Values of any key of the scenario, or a range such as training.seed=1..100.",
)
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Processes; by default, one per core."
)
@click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
@click.option("--plot", "figure_path", metavar="FILE", help="Error curves: .png, .svg or .pdf.")
@click.option("--by", type=click.Choice(["epoch", "update"]), help="The plot's x axis.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def command(
    scenario: Scenario,
    vary: tuple[str, ...],
    jobs: int | None,
    cluster: str | None,
    figure_path: str | None,
    by: str | None,
    as_json: bool,
) -> None:
    """Train every combination of the --vary values, and compare them.

    \b
    neurosim sweep xor --vary training.seed=1..100
    neurosim sweep xor --vary training.batch=1,all --vary training.seed=1..20 --plot curves.png
    """  # noqa: D301 (\b is for click)
    if by and figure_path is None:
        raise InputError("--by chooses the axis of a figure", "add --plot FILE")
    sweep = Sweep(scenario, parse_vary(vary), curves=figure_path is not None)
    if figure_path is not None:
        plot.validate_path(figure_path)
        validate_drawable(sweep)
    print_notes(*sweep.notes)
    logging.getLogger("distributed.client").disabled = True  # it logs tracebacks of what it raises
    start_time = time.perf_counter()
    try:
        with open_status_line() as show_status:
            sweep.run(
                jobs, cluster, lambda count: show_status(f"{count:,}/{sweep.run_count:,} runs")
            )
    finally:  # after a signal or a lost cluster too
        if sweep.finished_count:
            seconds = time.perf_counter() - start_time
            with defer_signals():
                try:
                    click.echo(json.dumps(sweep.as_dict()) if as_json else sweep)
                    if any(s.count("failure") and not s.has_goal for s in sweep.settings):
                        print_notes(SUCCESS_CRITERION_NOTE)
                    print_notes(
                        f"{sweep.finished_count:,} of {sweep.run_count:,} runs in {seconds:.1f} s"
                    )
                finally:  # the figure does not depend on stdout, which may be closed
                    if figure_path is not None:
                        print_notes(*plot.save(figure_path, curves, sweep, by or "epoch"))
