"""`neurosim plot`: train a network and draw a figure."""

from typing import Any

import click

from neurosim import plot
from neurosim.cli.common import (
    add_scenario_options,
    build_simulation,
    monitor_training,
    split_comma_list,
)
from neurosim.cli.signals import Termination
from neurosim.cli.streams import print_notes
from neurosim.errors import DivergenceError, InputError
from neurosim.explain import NOTATIONS
from neurosim.scenario import Scenario
from neurosim.training import Simulation, Stop

# The options that apply to each --kind.
OPTIONS_BY_KIND = {
    "network": (
        "around",
        "folded",
        "expand",
        "colour",
        "row",
        "notation",
        "symbols",
        "paths",
        "neuron",
    ),
    "error": (),
    "boundary": ("inputs", "show"),
    "gradients": (),
    "weights": (),
    "activation": ("neuron", "notation"),
    "history": ("value",),
    "surface": ("value",),
}


@click.command("plot")
@add_scenario_options
@click.option("-o", "--output", "path", metavar="FILE", required=True, help="A .png, .svg or .pdf.")
@click.option("--kind", type=click.Choice(plot.KINDS), default="network", help="What to draw.")
@click.option(
    "--epoch", type=click.IntRange(min=0), metavar="E", help="Train to this epoch; 0: untrained."
)
@click.option("--title", metavar="TEXT", help="A heading above the figure.")
@click.option("--around", metavar="NEURON", help="network: only this neuron and its links.")
@click.option("--folded", is_flag=True, help="network: loops instead of time steps.")
@click.option("--expand", is_flag=True, help="network: every neuron, with no boxes.")
@click.option(
    "--colour", "--color", type=click.Choice(["o", "delta"]), help="network: fill the neurons."
)
@click.option(
    "--row", "--sample", metavar="ROW", help="network: colour by row N, 'test N' or these inputs."
)
@click.option(
    "--notation",
    type=click.Choice(NOTATIONS),
    help="network, activation: bias (default) or threshold.",
)
@click.option("--symbols", is_flag=True, help="network: symbols in place of numbers.")
@click.option("--paths", type=int, metavar="N", help="network: highlight a δ's N strongest paths.")
@click.option("--neuron", metavar="NEURON", help="--paths, activation: the neuron to draw.")
@click.option(
    "--value", metavar="EXPR", multiple=True, help="history, surface: a value to draw; repeatable."
)
@click.option("--inputs", metavar="A,B", help="boundary: the one or two inputs to span.")
@click.option("--show", metavar="OUTPUT", help="boundary: the one output to draw.")
def command(
    scenario: Scenario, path: str, kind: str, epoch: int | None, title: str | None, **values: Any
) -> None:
    """Train as the scenario says, then draw a figure. A saved model is drawn as it is.

    SCENARIO is a scenario file, a saved model, a bundled example or a table.
    """
    options = _parse_figure_options(kind, values)
    plot.validate_path(path)
    sim, figure = build_simulation(scenario), getattr(plot, kind)
    shows_no_values = options.get("symbols") and not options.keys() & {"colour", "paths"}
    epochs = 0 if shows_no_values else _count_epochs_to_train(scenario, sim, epoch)
    expressions = options.pop("value", ())
    if epoch and sim.options.stop != Stop():
        sim = sim.copy(stop=Stop())  # --epoch overrides early stopping, as in `trace`
    if epochs and options:
        plot.validate_figure(figure, sim, **options)  # reports invalid options early
    run: Simulation | plot.Course | plot.Trajectory = sim
    if kind in ("gradients", "weights"):
        run = plot.Course(sim, deltas=kind == "gradients")
    elif kind in ("history", "surface"):
        run = plot.Trajectory.start(sim, plot.resolve_expressions(kind, sim.network, expressions))
    try:
        if epochs:
            with monitor_training(sim, epochs) as progress:
                run.train(epochs, progress=progress)
    except DivergenceError, KeyboardInterrupt, Termination:
        if sim.history or kind not in ("error", "history"):
            print_notes(*plot.save(path, figure, run, title=title, **options))
            print_notes(f"drew the run up to epoch {sim.position.epoch:,} into {path}")
        raise
    print_notes(*plot.save(path, figure, run, title=title, **options), f"drew {path}")


def _parse_figure_options(kind: str, values: dict[str, Any]) -> dict[str, Any]:
    """Convert the command-line options that were set to keyword arguments of the figure."""
    options = {
        k: value
        for k, value in values.items()
        if value is not None and value is not False and value != ()
    }
    for key in options:
        if key not in OPTIONS_BY_KIND[kind]:
            required_kind = " or ".join(k for k, keys in OPTIONS_BY_KIND.items() if key in keys)
            raise InputError(
                f"--{key} does not apply to --kind {kind}", f"use it with --kind {required_kind}"
            )
    if "row" in options:
        options["sample"] = options.pop("row")
        options.setdefault("colour", "delta" if "paths" in options else "o")
    if options.pop("expand", False):
        options["collapse"] = False
    if "inputs" in options:
        options["inputs"] = split_comma_list(options["inputs"])
    if "show" in options:
        options["output"] = options.pop("show")
    return options


def _count_epochs_to_train(scenario: Scenario, sim: Simulation, epoch: int | None) -> int:
    completed_epochs = len(sim.history)
    if epoch is None:
        return max(0, sim.options.epochs - completed_epochs) if scenario.needs_training else 0
    if sim.position > (epoch + 1, 1, 0):
        is_epoch_start = sim.position[1:] == (1, 0)
        location = (
            f"{'after' if is_epoch_start else 'in'} epoch {sim.position.epoch - is_epoch_start:,}"
        )
        raise InputError(
            f"{scenario.source_name} was saved {location} and cannot go back to {epoch:,}",
            "plot the scenario that it was trained from",
        )
    return epoch - completed_epochs
