"""The values of expressions during training, and the loss around the path of two parameters."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from neurosim.core import FloatArray, Network
from neurosim.data import Samples
from neurosim.errors import InputError
from neurosim.plot.snapshots import MAX_SAMPLES, select_even_indices, train_in_intervals
from neurosim.training import Progress, Simulation
from neurosim.training.recorder import Interval
from neurosim.values import Reference, SampleValues, parse_expression, parse_reference

MAX_EXPRESSIONS = 8
MAX_SAMPLE_VALUES = 5_000_000  # a longer run is recorded by epoch
GRID_SIZE = 41
MIN_HALF_RANGE = 0.5  # of a parameter on the grid
# A path that grows by DIVERGENCE_GROWTH, relative to its start, is truncated at MAX_GROWTH.
DIVERGENCE_GROWTH, MAX_GROWTH = 1e6, 100.0


@dataclass
class Trajectory:
    """The values of expressions during training, for the `history` and `surface` figures.

    Attributes
    ----------
    sim
        The simulation that was recorded.
    every
        Whether there is a value for each "sample" or each "epoch".
    indices
        The schedule indices of the samples at whose end the values were read.
    series
        The values of each expression, by its text.
    initial
        The value before training, for each expression that refers only to parameters.
    """

    sim: Simulation
    every: Interval
    indices: range
    series: dict[str, FloatArray]
    initial: dict[str, float]

    @classmethod
    def start(cls, sim: Simulation, expressions: str | Sequence[str]) -> Self:
        """Return an empty trajectory at the position of `sim`, to be filled by `train`.

        Raises
        ------
        InputError
            If an expression is invalid.
        """
        series = sim.record(expressions, 0, "epoch")
        index = sim.schedule.get_sample_index(sim.position)
        initial = evaluate_parameter_expressions(sim.network, list(series))
        return cls(sim, "sample", range(index, index), series, initial)

    @property
    def epochs(self) -> FloatArray:
        """The number of elapsed epochs at each value."""
        indices = self.indices
        return (np.arange(indices.start, indices.stop, indices.step) + 1) / self.sim.schedule.size

    def get_curve(self, text: str) -> tuple[FloatArray, FloatArray]:
        """Return the elapsed epochs and the values of `text`, including its initial value."""
        if text not in self.initial:
            return self.epochs, self.series[text]
        start = (self.indices.start + 1 - self.indices.step) / self.sim.schedule.size
        return np.r_[start, self.epochs], np.r_[self.initial[text], self.series[text]]

    def train(self, epochs: int | None = None, progress: Progress = None) -> Self:
        """Train as `sim.train` does, with identical results, and record. See `Course.train`."""
        sim, texts, size = self.sim, list(self.series), self.sim.schedule.size
        if not self.indices:
            sample_count = size * (sim.options.epochs if epochs is None else epochs)
            self.every = select_interval(sim.network, texts, sample_count)
            step = size if self.every == "epoch" else 1
            index = sim.schedule.get_sample_index(sim.position)
            self.indices = range(index + (-1 - index) % step, index, step)
        chunks = [self.series]

        def record_interval(epoch_count: int) -> None:
            chunks.append(sim.record(texts, epoch_count, self.every, progress=progress))

        try:
            train_in_intervals(sim, epochs, progress, record_interval)
        finally:
            self.series = {text: np.concatenate([c[text] for c in chunks]) for text in texts}
            start, step = self.indices.start, self.indices.step
            self.indices = range(start, start + step * len(self.series[texts[0]]), step)
        return self


class LossSurface(NamedTuple):
    """The mean error of `sample_count` training samples: `errors[j, i]` at `x[i]` and `y[j]`."""

    x: FloatArray
    y: FloatArray
    errors: FloatArray
    path: FloatArray  # a row of (x, y) for each recorded point
    sample_count: int
    is_diverging: bool  # if so, `path` is truncated


def select_interval(network: Network, texts: Sequence[str], sample_count: int) -> Interval:
    """Return "epoch" if one of `texts` has a metric or the run is long, and otherwise "sample"."""
    for text in texts:
        with suppress(InputError):  # an edit may have removed its neuron
            if parse_expression(text, network).has_metric:
                return "epoch"
    return "epoch" if sample_count * len(texts) > MAX_SAMPLE_VALUES else "sample"


def evaluate_parameter_expressions(network: Network, texts: Sequence[str]) -> dict[str, float]:
    """Return the current value of each of `texts` that is valid and refers only to parameters."""
    values = {}
    for text in texts:
        with suppress(InputError):
            expression = parse_expression(text, network)
            if all(reference.is_parameter for reference in expression.references):
                values[text] = SampleValues(network, []).evaluate(expression)
    return values


def resolve_expressions(kind: str, network: Network, texts: Sequence[str]) -> list[str]:
    """Return `texts`, or if there are none the default of the `kind` "history" or "surface".

    Raises
    ------
    InputError
        If there are more than MAX_EXPRESSIONS, or `texts` cannot be the axes of a surface.
    """
    if len(texts) > MAX_EXPRESSIONS:
        raise InputError(f"cannot draw {len(texts)} values; the limit is {MAX_EXPRESSIONS}")
    if kind == "history":
        return list(texts or ["E"])
    return [*map(str, parse_surface_axes(network, texts or _select_output_parameters(network)))]


def _select_output_parameters(network: Network) -> list[str]:
    """Return two parameters, starting at the outputs and preferring trainable ones."""
    references: dict[int, Reference] = {}
    for neuron in [*map(network.__getitem__, network.outputs), *reversed(list(network))]:
        candidates = [Reference("w", (source, neuron.name)) for source in neuron.weights]
        if neuron.threshold_parameter is not None:
            candidates.append(Reference("bias", (neuron.name,)))
        for reference in candidates:
            references.setdefault(reference.get_parameter(network).index, reference)
    indices = sorted(references, key=network.parameters.frozen.__getitem__)
    return [str(references[index]) for index in indices[:2]]


def parse_surface_axes(network: Network, texts: Sequence[str]) -> list[Reference]:
    """Return the references in `texts`, or raise InputError unless they are two parameters."""
    fix = "give two weights or thresholds, such as 'w(x1, h1)' and 'theta(h1)'"
    if len(texts) != 2:
        raise InputError(f"a surface needs 2 values, got {len(texts)}", fix)
    for text in texts:
        references = parse_expression(text, network).references
        if len(references) != 1 or not references[0].is_parameter:
            raise InputError(f"{text} is not a parameter", fix)
    x, y = (parse_reference(text, network) for text in texts)
    if x.get_parameter(network).index == y.get_parameter(network).index:
        raise InputError(f"{x} and {y} are the same parameter", fix)
    return [x, y]


def compute_loss_surface(trajectory: Trajectory) -> LossSurface:
    """Evaluate the error on a grid around the path of the two parameters of `trajectory`.

    All other parameters keep their current values. The simulation is not changed.

    Raises
    ------
    InputError
        If the expressions of `trajectory` are not two different parameters.
    """
    texts = list(trajectory.series)
    references = parse_surface_axes(trajectory.sim.network, texts)
    has_start = all(text in trajectory.initial for text in texts)
    columns = [trajectory.get_curve(t)[1] if has_start else trajectory.series[t] for t in texts]
    path = np.column_stack(columns)
    path = path[np.isfinite(path).all(axis=1)]  # NaN before an edit added the parameter
    growth = abs(path).max(axis=1) / (1 + abs(path[0]).max())
    if is_diverging := bool(growth.max() > DIVERGENCE_GROWTH):
        path = path[: max(2, (growth <= MAX_GROWTH).cumprod().sum())]
    centers = (path.min(axis=0) + path.max(axis=0)) / 2
    extents = np.ptp(path, axis=0)
    half_ranges = np.maximum(0.9 * extents, max(MIN_HALF_RANGE, 0.4 * extents.max()))
    x, y = np.linspace(centers - half_ranges, centers + half_ranges, GRID_SIZE).T

    sim = trajectory.sim.copy()
    sim.restart_sample()
    rows = select_even_indices(len(sim.data.train), MAX_SAMPLES)
    samples = Samples(sim.data.train.inputs[rows], sim.data.train.targets[rows])
    errors = np.empty((GRID_SIZE, GRID_SIZE))
    is_compiled = sim.engines.should_compile("auto", errors.size * len(rows))
    parameters = [reference.get_parameter(sim.network) for reference in references]
    signs = [-1.0 if reference.kind == "bias" else 1.0 for reference in references]
    for j, i in np.ndindex(errors.shape):
        for parameter, sign, value in zip(parameters, signs, (x[i], y[j])):
            parameter.value = sign * value
        errors[j, i] = sim.engines.compute_total_error(
            samples, "compiled" if is_compiled else "literal"
        )
    return LossSurface(x, y, errors / len(rows), path, len(rows), is_diverging)
