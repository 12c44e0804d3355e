"""The values of the expression language that depend on a run: its position, data and metrics."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from neurosim.core import Recording
from neurosim.errors import InputError
from neurosim.training.schedule import Position
from neurosim.values import RecordedValues, RecordingColumns, Reference, SampleValues

if TYPE_CHECKING:
    from neurosim.training.simulation import Simulation


def compute_metric(sim: Simulation, name: str) -> float:
    """Return the summed error of the last finished epoch, or a score of the current weights.

    Raises
    ------
    InputError
        If the data has no such metric, or an error is requested before the end of epoch 1.
    """
    part, quantity = _parse_metric(sim, name)
    if quantity == "error":
        errors = sim.history.error if part == "train" else sim.history.test_error
        if errors is None or not len(errors):
            raise InputError(f"{name} is not known yet; it comes with the end of an epoch")
        return float(errors[-1])
    if not sim.loss.uses_targets:
        raise InputError(f"there is no {name}, because the loss {sim.loss.name} has no targets")
    if (value := getattr(sim.evaluate(part), quantity)) is None:
        kind, other = ("numbers", "rmse") if quantity == "accuracy" else ("classes", "accuracy")
        alternative = name.replace(quantity, other)
        raise InputError(
            f"there is no {name}, because the targets are {kind}", f"use {alternative}"
        )
    return float(value)


def validate_metrics(sim: Simulation, references: Iterable[Reference]) -> None:
    """Raise InputError if the data of `sim` can never have a metric among `references`."""
    for reference in references:
        if reference.is_metric and _parse_metric(sim, reference.kind)[1] != "error":
            compute_metric(sim, reference.kind)


def get_sample_values(sim: Simulation, position: Position) -> SampleValues:
    """Return the values in `sim.events`, which belong to the sample at `position`."""
    targets = sim.data.train.targets[sim.schedule.get_row_index(position)].tolist()
    epoch, sample, _ = position
    return SampleValues(
        sim.network, sim.events, epoch, sample, targets, partial(compute_metric, sim)
    )


def get_recorded_values(
    sim: Simulation, columns: RecordingColumns, recording: Recording, first_index: int, event: int
) -> RecordedValues:
    """Return the values of the samples from `first_index` in `recording`, after `event` events."""
    schedule, count = sim.schedule, len(recording.error)

    def read_context(reference: Reference) -> Any:
        if reference.kind == "target":
            rows = schedule.get_row_indices(first_index, count)
            return sim.data.train.targets[rows, sim.network.outputs.index(reference.neurons[0])]
        epochs, samples = np.divmod(np.arange(first_index, first_index + count), schedule.size)
        return (epochs if reference.kind == "epoch" else samples) + 1

    return RecordedValues(columns, recording, event, read_context)


def _parse_metric(sim: Simulation, name: str) -> tuple[str, str]:
    """Return the data part and the quantity of the metric `name`."""
    part, _, quantity = name.rpartition("_")
    if part == "test" and sim.data.test is None:
        raise InputError(f"there is no {name}, because there are no test samples", "set data.test")
    return part or "train", quantity
