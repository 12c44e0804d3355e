"""Comparison of the backpropagated gradients with finite differences of the loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Literal, NamedTuple

import numpy as np

from neurosim.core import Network, Optimizer, Scheduler, UpdateEvent
from neurosim.errors import InputError
from neurosim.training import Options, Simulation, require_simulation
from neurosim.training.engines import EngineSelector, estimate_sample_cost
from neurosim.values import Reference

STEP_SIZES = (1e-5, 1e-6)  # the second is used only if the first gives a mismatch
RELATIVE_TOLERANCE = 1e-5  # of the gradient
ROUNDING_ERROR = 1e-14  # of E, relative to 1 + E

ZERO_RATE_CONFIG = Options(rate=0.0).optimizer_config

MAX_DEFAULT_ROWS = 8
MIN_PARAMETERS = 24
MAX_COST = 4_000_000  # links × forward passes: about one second on the literal engine


class Comparison(NamedTuple):
    """∂E/∂parameter for one sample, by backpropagation and by finite differences."""

    row: int  # the row number in the table, from 1
    parameter: Reference
    backpropagated: float
    measured: float
    verdict: Literal["right", "kink", "wrong"]

    def __str__(self) -> str:
        return (
            f"∂E/∂{self.parameter} on row {self.row}: backpropagation gives "
            f"{self.backpropagated:z.6g}, finite differences {self.measured:z.6g}"
        )


@dataclass(frozen=True)
class GradientCheck:
    """The result of `gradcheck`. It is true unless a gradient is wrong.

    Attributes
    ----------
    comparisons
        The comparisons, ordered from the outputs back to the inputs.
    parameter_count
        The number of parameters in the network, including those that were not compared.
    """

    comparisons: list[Comparison]
    parameter_count: int

    @property
    def wrong(self) -> list[Comparison]:
        """The comparisons whose two gradients differ."""
        return [comparison for comparison in self.comparisons if comparison.verdict == "wrong"]

    @property
    def kinks(self) -> list[Comparison]:
        """The comparisons at which E is not differentiable, such as a ReLU at 0 or a tied max."""
        return [comparison for comparison in self.comparisons if comparison.verdict == "kink"]

    @property
    def passed(self) -> bool:
        """Whether no gradient is wrong."""
        return not self.wrong

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        rows = sorted({comparison.row for comparison in self.comparisons})
        compared_count = len({comparison.parameter for comparison in self.comparisons})
        right_count = len(self.comparisons) - len(self.wrong) - len(self.kinks)
        lines = [
            f"Gradient check {'passed' if self else 'failed'}: {right_count:,} of "
            f"{len(self.comparisons):,} gradients agree with finite differences "
            f"({compared_count:,} of {self.parameter_count:,} parameters, "
            f"row{'s' * (len(rows) != 1)} {', '.join(map(str, rows))})."
        ]
        if self.wrong:
            name = self.wrong[0].parameter.neurons[-1]
            lines += [f"{len(self.wrong):,} wrong, first at {name} in the backward pass:"]
            lines += [f"  {comparison}" for comparison in self.wrong[:5]]
        if self.kinks:
            lines += [f"{len(self.kinks):,} at a kink, where E has no derivative:"]
            lines += [f"  {comparison}" for comparison in self.kinks[:5]]
        return "\n".join(lines)


def gradcheck(sim: Simulation, rows: Sequence[int] | None = None) -> GradientCheck:
    """Compare the gradients at the current weights with finite differences.

    In a large network, a fixed random subset of the parameters is compared.

    Parameters
    ----------
    sim
        The simulation to check. It is not modified.
    rows
        The row numbers of training samples, from 1. The default is up to 8 evenly spaced rows.

    Returns
    -------
    GradientCheck
        A comparison for each selected parameter and row.

    Raises
    ------
    InputError
        If an output has a step activation, `rows` is invalid, or E is not finite.
    """
    network, train = require_simulation(sim, "gradcheck").network, sim.data.train
    for name in network.outputs:
        if network[name].activation.is_step:
            raise InputError(
                f"output {name} has a step activation, which is trained by the perceptron rule "
                "and has no gradient to check",
                "use a differentiable activation such as sigmoid",
            )
    max_comparisons = MAX_COST // (2 * estimate_sample_cost(network))
    max_per_row = max_comparisons // (1 if rows is None else max(len(rows), 1))
    parameters = _select_parameters(network, max(MIN_PARAMETERS, max_per_row))
    if rows is None:
        max_rows = max(1, max_comparisons // max(len(parameters), 1))
        row_count = min(MAX_DEFAULT_ROWS, len(train), max_rows)
        indices = (np.linspace(1, len(train), row_count).round().astype(int) - 1).tolist()
    elif not (indices := [train.find_row(row) for row in rows]):
        raise InputError(f"rows must have at least one row number or be None, got {rows!r}")
    clone = network.copy()
    engines = EngineSelector(clone, sim.loss, ZERO_RATE_CONFIG)
    checkers = (_SampleChecker(sim, clone, engines, index) for index in indices)
    comparisons = [checker.compare_gradient(p) for checker in checkers for p in parameters]
    rank = {parameter: k for k, parameter in enumerate(parameters)}
    comparisons.sort(key=lambda comparison: rank[comparison.parameter])
    return GradientCheck(comparisons, len(network.wiring.parameter_order))


def _select_parameters(network: Network, max_count: int) -> list[Reference]:
    """Return up to `max_count` parameters, sampled uniformly by neuron, the last neuron's first."""
    names, (source, target, parameter) = network.wiring.names, network.wiring.parameter_uses
    uses = np.unique(parameter, return_index=True)[1]
    fan_in = np.bincount(target[uses])[target[uses]]
    sort_keys = np.random.default_rng(0).exponential(fan_in)
    return [
        Reference("theta", (names[target[k]],))
        if source[k] < 0
        else Reference("w", (names[source[k]], names[target[k]]))
        for k in sorted(uses[np.argsort(sort_keys)[:max_count]], key=lambda k: (-target[k], k))
    ]


class _SampleChecker:
    """Checks the training sample at `index` by perturbing `network`, a copy of `sim.network`."""

    def __init__(
        self, sim: Simulation, network: Network, engines: EngineSelector, index: int
    ) -> None:
        train = sim.data.train
        self._network, self._engines, self._row = network, engines, train.get_row_number(index)
        self._sample = inputs, targets = train.inputs[[index]], train.targets[[index]]
        self._kinks = [(n.name, kink) for n in network for kink in n.activation.kinks]
        self._maxima = [
            n for n in network.wiring.neurons if n.aggregation.name == "max" and n.incoming
        ]
        self._error, _ = self._evaluate_loss()
        if not isfinite(self._error):
            raise InputError(f"gradcheck needs a finite E, got {self._error} on row {self._row}")
        self._gradients = [0.0] * len(network.parameters)
        scheduler = Scheduler(network, sim.loss)
        optimizer = Optimizer(network.parameters, ZERO_RATE_CONFIG)
        events = scheduler.train_sample(inputs[0].tolist(), targets[0].tolist(), optimizer, None)
        for event in events:
            if isinstance(event, UpdateEvent):
                for parameter, update in zip(network[event.neuron].parameters, event.changes):
                    self._gradients[parameter.index] += update.gradient

    def compare_gradient(self, parameter: Reference) -> Comparison:
        """Compare the backpropagated gradient of `parameter` with its central difference."""
        index = parameter.get_parameter(self._network).index
        gradient, measured = self._gradients[index], None
        for step_size in STEP_SIZES:
            left, right, kink_count = self._compute_differences(index, step_size)
            previous, measured = measured, (left + right) / 2
            tolerance = RELATIVE_TOLERANCE * abs(measured)
            tolerance += ROUNDING_ERROR * (1.0 + abs(self._error)) / step_size
            if previous is not None:  # 1/10 of the step size has 1/100 of the truncation error
                tolerance += abs(previous - measured) / 10
            if abs(gradient - measured) <= tolerance:
                return Comparison(self._row, parameter, gradient, measured, "right")
        # At one kink, any value between the one-sided derivatives is valid. Several have no bound.
        is_between = min(left, right) - tolerance <= gradient <= max(left, right) + tolerance
        is_kink = kink_count > 1 or is_between or not isfinite(left + right)  # as √z at 0
        assert measured is not None
        return Comparison(self._row, parameter, gradient, measured, "kink" if is_kink else "wrong")

    def _compute_differences(self, index: int, step_size: float) -> tuple[float, float, int]:
        """Return E's backward and forward difference quotients, and the count of kinks crossed."""
        values = self._network.parameters.values
        value = values[index]
        h = step_size * max(1.0, abs(value))
        values[index] = value - h
        error_below, sides_below = self._evaluate_loss()
        values[index] = value + h
        error_above, sides_above = self._evaluate_loss()
        values[index] = value
        kink_count = sum(a != b for a, b in zip(sides_below, sides_above))
        return (self._error - error_below) / h, (error_above - self._error) / h, kink_count

    def _evaluate_loss(self) -> tuple[float, list[int]]:
        """Return E, the side of each activation's kink, and the source that each max selects."""
        names = [name for name, _ in self._kinks]
        names += [source for neuron in self._maxima for source in neuron.incoming]
        recording = self._engines.observe(*self._sample, names, "auto")
        sides = [int(z > kink) for z, (_, kink) in zip(recording.z[0].tolist(), self._kinks)]
        values, inputs = (
            self._network.parameters.values,
            iter(recording.o[0, len(sides) :].tolist()),
        )
        for neuron in self._maxima:
            terms = [
                values[weight.index] * x for weight, x in zip(neuron.incoming.values(), inputs)
            ]
            sides.append(int(np.argmax(terms)))
        return float(recording.error[0]), sides
