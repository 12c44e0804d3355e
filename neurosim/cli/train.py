"""`neurosim train`: train a network, report its scores, and save it."""

import json
from dataclasses import asdict
from math import isfinite
from typing import Any, get_args

import click
import numpy as np

from neurosim.analysis.diagnose import find_design_faults
from neurosim.cli.common import add_scenario_options, build_simulation, train_with_progress
from neurosim.cli.signals import Termination, defer_signals
from neurosim.cli.streams import print_notes
from neurosim.errors import DivergenceError, InputError, format_count, format_names
from neurosim.scenario import ModelOutput, Outcome, Scenario
from neurosim.training import EngineName, Simulation


@click.command("train")
@add_scenario_options
@click.option("-o", "--output", metavar="MODEL", help="Save the model here, also if interrupted.")
@click.option(
    "--engine",
    type=click.Choice(get_args(EngineName)),
    default="auto",
    help="All give the same numbers; auto selects the faster.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(scenario: Scenario, output: str | None, engine: EngineName, as_json: bool) -> None:
    """Train a network, and report its scores.

    SCENARIO is a scenario file, a saved model, a bundled example or a table.
    """
    sim = build_simulation(scenario)
    model_output = None if output is None else ModelOutput(sim, output)
    if scenario.spec.state and scenario.spec.state.encoding:  # its table is loaded lazily
        print_notes(*sim.data.notes)
    for finding in find_design_faults(sim):
        heading = f"warning: {finding.title}: {format_names(finding.neurons)}."
        print_notes(f"{heading} {finding.evidence} {finding.remedy}")
    start_position = sim.position
    with defer_signals():  # so that no signal can interrupt the save
        try:
            train_with_progress(sim, engine=engine)
        except DivergenceError:
            _save_model(model_output, "diverged", "the last finite weights")
            raise
        # OSError: stderr has been closed. InputError: the rate expression has become invalid.
        except (KeyboardInterrupt, Termination, OSError, InputError) as error:
            if sim.position != start_position or not isinstance(error, InputError):
                position = f"epoch {sim.position.epoch}, sample {sim.position.sample}"
                _save_model(model_output, "interrupted", position)
            raise
        _save_model(model_output, "finished", "the model")
    if scenario.is_saved and sim.position == start_position:
        advice = f"{sim.stop_reason}; change training.stop" if sim.stop_reason else "give --epochs"
        print_notes(f"{scenario.source_name} has finished its training: {advice} to continue")
    result = _compute_result(sim, engine)
    click.echo(json.dumps(result) if as_json else _format_result(result))


def _save_model(output: ModelOutput | None, outcome: Outcome, description: str) -> None:
    if output is None:
        return
    print_notes(f"saving {description} ...")
    path = output.save(outcome)
    if path != output.path:
        is_conflict = output.has_changed()
        reason = "was changed by another process" if is_conflict else "holds an earlier model"
        print_notes(f"{output.path} {reason}, so it is not replaced")
    print_notes(f"saved {description} to {path}")


def _compute_result(sim: Simulation, engine: EngineName) -> dict[str, Any]:
    error = float(sim.history.error[(sim.restored_epoch or 0) - 1]) if sim.history else None
    result: dict[str, Any] = {
        "parameters": sim.network.parameter_count,
        "epochs": len(sim.history),
        "stopped": sim.stop_reason,
        "restored_epoch": sim.restored_epoch,
        "error": _replace_non_finite(error),
    }
    for split, samples in ("train", sim.data.train), ("test", sim.data.test):
        result[split] = None
        if samples:
            score = asdict(sim.evaluate(split, engine))
            result[split] = {
                key: _replace_non_finite(value) for key, value in score.items() if value is not None
            }
            result[split]["samples"] = len(samples)
            if masked_count := int(np.isnan(samples.targets).all(axis=1).sum()):
                result[split]["masked_samples"] = masked_count
    return result


def _replace_non_finite(value: float | None) -> float | None:
    """Return `value`, or None if it is not finite, because JSON has no infinity."""
    return value if value is not None and isfinite(value) else None


def _format_result(result: dict[str, Any]) -> str:
    stopped = f" ({result['stopped']})" if result["stopped"] else ""
    lines = {"parameters": f"{result['parameters']:,}", "epochs": f"{result['epochs']:,}{stopped}"}
    if result["restored_epoch"]:
        lines["weights"] = f"restored from epoch {result['restored_epoch']:,}, the best one"
    if (error := result["error"]) is not None:
        sample_count = result["train"]["samples"]
        total = f"sum over {format_count(sample_count, 'sample')}"
        lines["error"] = f"{error:.6g} ({total}; mean {error / sample_count:.3g})"
    for split in ("train", "test"):
        if not (score := result[split]):
            continue
        sample_count = score["samples"] - score.get("masked_samples", 0)
        if "accuracy" in score:
            correct = f"{round(score['accuracy'] * sample_count):,} of {sample_count:,}"
            lines[split] = f"accuracy {score['accuracy']:.1%} ({correct})"
            if "step_accuracy" in score:
                lines[split] += f" on whole sequences, {score['step_accuracy']:.1%} on time steps"
        elif "rmse" in score:
            rmse = "not finite" if score["rmse"] is None else f"{score['rmse']:.4g}"
            lines[split] = f"RMSE {rmse} ({format_count(sample_count, 'sample')})"
    return "\n".join(f"{key:11} {value}" for key, value in lines.items())
