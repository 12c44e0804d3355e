"""Rankings of what contributes to an error or a prediction: rows, neurons and input columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from neurosim.analysis.rows import (
    Cells,
    Part,
    Row,
    decode_row,
    get_fields,
    get_row,
    get_samples,
    select_row,
)
from neurosim.core import FloatArray
from neurosim.errors import InputError, format_names, format_suggestion
from neurosim.training import Simulation, require_simulation
from neurosim.values import RecordedValues, RecordingColumns, Reference

MAX_ABLATION_COST = 5 * 10**10  # in ablated neurons × links × rows
MIN_ABLATION_ROWS = 200
MAX_RECORDED_VALUES = 2**21  # in rows × neurons
MIN_PATH_POINTS, MAX_PATH_POINTS = 64, 2048


class RowLoss(NamedTuple):
    """A row's error E, with its target and prediction by column or output."""

    row: Row
    loss: float
    target: Cells
    prediction: Cells


class Ablation(NamedTuple):
    """The `change` of the mean error when `neuron` always sends its `mean` output."""

    neuron: str
    change: float
    mean: float


class Importance(NamedTuple):
    """The mean error `loss` of `row_count` rows, and the `ablations`, largest change first."""

    loss: float
    row_count: int
    ablations: list[Ablation]


class Contribution(NamedTuple):
    """The `effect` of one input column's difference between `value` and `mean` on a prediction."""

    column: str
    value: str | float
    mean: float | None  # None for a column of categories
    effect: float


class Attribution(NamedTuple):
    """prediction = baseline + Σ effect + residual, for the neuron `output` in `row`.

    `baseline` is the prediction for the mean training row, and `residual` the error of the
    numerical integration. The `contributions` are sorted by absolute effect.
    """

    row: Row
    output: str
    prediction: float
    baseline: float
    contributions: list[Contribution]
    residual: float


def find_top_losses(sim: Simulation, part: Part = "train", count: int = 10) -> list[RowLoss]:
    """Return the `count` rows of `part` with the largest error E at the current weights.

    Raises
    ------
    InputError
        If `part` has no samples, or `count` is not positive.
    """
    samples = get_samples(require_simulation(sim, "find_top_losses"), part)
    if not isinstance(count, int) or count < 1:
        raise InputError(f"the number of rows must be 1 or more, got {count!r}")
    sim.synchronize_structure()
    recording = sim.engines.observe(samples.inputs, samples.targets, (), "auto")
    losses = np.nan_to_num(recording.error, nan=np.inf, posinf=np.inf)
    return [
        RowLoss(
            get_row(sim, part, index),
            float(recording.error[index]),
            decode_row(sim, samples.targets[index], "targets") if sim.loss.uses_targets else {},
            decode_row(sim, recording.predictions[index], "targets"),
        )
        for index in np.argsort(-losses, kind="stable")[:count].tolist()
    ]


def compute_importance(sim: Simulation, part: Part = "train") -> Importance:
    """Rank the inputs and hidden neurons by the change in the mean error of `part` on ablation.

    An ablated neuron sends its mean output over the training rows. With 0 instead, a neuron with a
    constant output would appear important. Above MAX_ABLATION_COST, evenly spaced rows are used.

    Raises
    ------
    InputError
        If `part` has no samples.
    """
    samples = get_samples(require_simulation(sim, "compute_importance"), part)
    sim.synchronize_structure()
    network = sim.network.copy()
    names = [neuron.name for neuron in network if not neuron.is_output]
    max_row_count = MAX_ABLATION_COST // max(1, len(names) * network.link_count)
    row_count = min(len(samples), max(MIN_ABLATION_ROWS, max_row_count))
    samples = samples.take(np.linspace(0, len(samples) - 1, row_count).round().astype(int))
    ablated = Simulation(network, loss=sim.loss.name)
    is_compiled = ablated.engines.should_compile("auto", len(names) * row_count // 3)

    def compute_mean_error() -> float:
        ablated.synchronize_structure()
        engine = ablated.engines.select_engine("compiled" if is_compiled else "literal", 0)
        return float(engine.compute_errors(samples.inputs, samples.targets).mean())

    loss, ablations = compute_mean_error(), []
    input_indices = {name: index for index, name in enumerate(network.inputs)}
    for name, mean in zip(names, _compute_mean_outputs(sim, names).tolist()):
        if name in input_indices:  # a clamp would rebuild the engine
            column = samples.inputs[:, input_indices[name]]
            original, column[:] = column.copy(), mean
            error = compute_mean_error()
            column[:] = original
        else:
            clamp, network[name].clamp = network[name].clamp, mean
            error = compute_mean_error()
            network[name].clamp = clamp
        ablations.append(Ablation(name, error - loss, mean))
    return Importance(loss, row_count, sorted(ablations, key=lambda ablation: -ablation.change))


def compute_attribution(sim: Simulation, row: Any, output: str | None = None) -> Attribution:
    """Split the difference between the predictions of `row` and of the mean row among the inputs.

    The method is integrated gradients (Sundararajan, Taly and Yan, 2017): the effect of input i is
    (x_i − m_i)·∫₀¹ ∂p/∂x_i(m + t·(x − m)) dt, where m is the mean training row.

    Parameters
    ----------
    row
        A row number, or another argument of `select_row`.
    output
        An output's name or label. By default, the output with the largest prediction.

    Raises
    ------
    InputError
        If `row` or `output` is invalid, or a step activation makes the gradient undefined.
    """
    network, encoding = require_simulation(sim, "compute_attribution").network, sim.encoding
    row = select_row(sim, row)
    if step_names := [neuron.name for neuron in network if neuron.activation.is_step]:
        raise InputError(f"attribution needs gradients, but {format_names(step_names)} use step")
    mean = sim.data.train.inputs.mean(axis=0)
    endpoints = sim.observe([mean, row.inputs], neurons=network.inputs)
    predictions, scale = endpoints.predictions, np.ones(len(network.outputs))
    index = _select_output(sim, output, predictions[1])
    if encoding:
        predictions, scale = encoding.decode_outputs(predictions), encoding.output_scale
    point_count = np.clip(MAX_RECORDED_VALUES // len(network), MIN_PATH_POINTS, MAX_PATH_POINTS)
    midpoints = (np.arange(point_count) + 0.5) / point_count
    gradients = _compute_gradients(sim, mean + np.outer(midpoints, row.inputs - mean), index)
    # The difference is taken after any clamp, so that a clamped input has no effect.
    differences = endpoints.o[1] - endpoints.o[0]
    differences[abs(differences) < 1e-12 * abs(differences).max()] = 0.0  # rounding of the mean
    effects = scale[index] * gradients.mean(axis=0) * differences
    contributions = [
        Contribution(
            field.name,
            field.decode(row.inputs),
            None if field.column and field.column.categories else float(field.decode(mean)),
            float(effects[field.indices].sum()) + 0.0,
        )
        for field in get_fields(sim, "inputs")
    ]
    contributions.sort(key=lambda contribution: -abs(contribution.effect))
    baseline, prediction = predictions[:, index].tolist()
    residual = prediction - baseline - float(effects.sum())
    return Attribution(row, network.outputs[index], prediction, baseline, contributions, residual)


def _compute_mean_outputs(sim: Simulation, names: Sequence[str]) -> FloatArray:
    inputs = sim.data.train.inputs
    chunks = np.array_split(
        inputs, min(len(inputs), len(inputs) * len(names) // MAX_RECORDED_VALUES + 1)
    )
    return np.sum([sim.forward(chunk, names).sum(axis=0) for chunk in chunks], axis=0) / len(inputs)


def _select_output(sim: Simulation, output: str | None, predictions: FloatArray) -> int:
    network = sim.network
    if output is None:
        return int(predictions.argmax())
    labels = [network[name].label or name for name in network.outputs]
    for names in (network.outputs, labels):
        if str(output) in names:
            return names.index(str(output))
    raise InputError(f"{output!r} is not an output", format_suggestion(str(output), labels))


def _compute_gradients(sim: Simulation, inputs: FloatArray, output_index: int) -> FloatArray:
    """Return ∂p/∂x of one output's prediction p, with a row for each row of `inputs`."""
    network = sim.network
    if is_softmax := sim.loss.normalizes_outputs:  # E = −ln p, so ∂p/∂x = −p·∂E/∂x
        target = np.arange(len(network.outputs)) == output_index
    else:  # E = p
        network, target = network.copy(), np.zeros(1)
        network.set_outputs([network.outputs[output_index]])
        sim = Simulation(network, loss="output")
    references = [Reference("grad", (name,)) for name in network.inputs]
    columns = RecordingColumns(network, sim.loss, references)
    targets = np.tile(target, (len(inputs), 1)).astype(np.float64)
    recording = sim.engines.observe(inputs, targets, list(columns.neurons), "auto")
    weights = np.array(network.parameters.values)[list(columns.parameters)]
    recording = replace(recording, before=np.broadcast_to(weights, (len(inputs), len(weights))))
    values = RecordedValues(columns, recording, 0, lambda _: np.nan)
    gradients = np.transpose([np.broadcast_to(values.read(r), len(inputs)) for r in references])
    return -recording.predictions[:, [output_index]] * gradients if is_softmax else gradients
