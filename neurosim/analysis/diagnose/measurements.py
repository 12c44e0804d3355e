"""The measurements that all detectors share, each computed once."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neurosim.analysis import fit
from neurosim.analysis.diagnose.variants import is_gate
from neurosim.core import FloatArray, Recording
from neurosim.core.aggregations import SUM
from neurosim.core.naming import parse_step_name
from neurosim.data import Samples, Score
from neurosim.errors import InputError, format_count, format_names
from neurosim.training import Simulation

type Mask = NDArray[np.bool_]

MAX_SAMPLES, MIN_SAMPLES = 2_000, 16
MAX_VALUES = 2_000_000  # neurons × samples
# The maximum links × samples of one measurement.
MAX_COMPILED_COST, MAX_LITERAL_COST = 300_000_000, 500_000

MIN_EPOCHS = 10  # a shorter error curve has no reliable trend
MIN_RELATIVE_DECREASE = 0.01  # of the error, over the last quarter of the run


class Measurements:
    """Measurements on the training samples, or on a fixed random subset of a large data set.

    Arrays and masks are indexed by execution order. A layer is a topological generation.
    """

    def __init__(self, sim: Simulation) -> None:
        self.sim, self.network, self.wiring = sim, sim.network, sim.network.wiring
        self.neurons = self.wiring.neurons
        self.outputs = [self.wiring.index_by_name[name] for name in self.network.outputs]
        self.depth = np.array([self.wiring.depth[name] for name in self.wiring.names])
        self.is_input = np.arange(len(self.neurons)) < self.wiring.input_count
        self.is_sum = np.array([neuron.aggregation == SUM for neuron in self.neurons])
        self.is_gate = np.array([is_gate(neuron) for neuron in self.neurons])
        self.is_clamped = np.array([neuron.clamp is not None for neuron in self.neurons])
        self.is_hidden = ~self.is_input
        self.is_hidden[self.outputs] = False

        max_cost = MAX_LITERAL_COST if any(n.is_custom for n in self.neurons) else MAX_COMPILED_COST
        self.max_sample_count = max(
            MIN_SAMPLES, max_cost // (self.network.link_count + len(self.neurons))
        )
        train = sim.data.train
        count = min(MAX_SAMPLES, self.max_sample_count, MAX_VALUES // len(self.neurons))
        self.rows = np.sort(
            np.random.default_rng(0).permutation(len(train))[: max(MIN_SAMPLES, count)]
        )
        self.samples = Samples(train.inputs[self.rows], train.targets[self.rows])

    @cached_property
    def recording(self) -> Recording:
        """Each neuron's z, o and δ for each of `samples`."""
        return self.sim.observe(self.samples.inputs, np.ma.masked_invalid(self.samples.targets))

    def get_names(self, selected: Mask) -> list[str]:
        """Return the names of the neurons in `selected`."""
        return [self.wiring.names[k] for k in np.flatnonzero(selected)]

    def format_location(self, names: list[str], limit: int = 12) -> str:
        """Return `names` without time steps, with a group's name in place of all its members."""
        remaining = dict.fromkeys(parse_step_name(name)[0] for name in names)
        labels, selected = {}, set(remaining)
        for group, (members, _) in sorted(
            self.network.groups.items(), key=lambda item: -len(item[1].names)
        ):
            base_names = list(dict.fromkeys(parse_step_name(name)[0] for name in members))
            if len(base_names) > 1 and selected.issuperset(base_names):
                selected.difference_update(base_names)
                size = format_count(len(base_names), "neuron")
                labels[base_names[0]] = f"layer {parse_step_name(group)[0]} ({size})"
        parts = [labels.get(name, name) for name in remaining if name in labels or name in selected]
        return format_names(parts, limit)

    @cached_property
    def step_error(self) -> InputError | None:
        """The error that training raises for a hidden step neuron, if there is one."""
        try:
            self.sim.engines.validate_trainable()
        except InputError as error:
            return error
        return None

    # The graph.

    def create_mask(self, indices: Iterable[int]) -> Mask:
        """Return the mask of the neurons at `indices`."""
        selected = np.zeros(len(self.neurons), bool)
        selected[list(indices)] = True
        return selected

    @cached_property
    def is_disabled_link(self) -> Mask:
        """The mask of `wiring.parameter_uses` that are links frozen at 0 into a weighted sum."""
        table, uses = self.network.parameters, self.wiring.parameter_uses
        is_frozen_zero = np.array(table.frozen, bool) & (np.array(table.values) == 0)
        return is_frozen_zero[uses.parameter] & (uses.source >= 0) & self.is_sum[uses.target]

    def find_reachable(
        self, selected: Mask, *, backward: bool = False, blocked: Mask | None = None
    ) -> Mask:
        """Return `selected` and its descendants (if `backward`, ancestors), avoiding `blocked`."""
        source, target, _ = self.wiring.parameter_uses
        is_traversable = (source >= 0) & ~self.is_disabled_link
        if blocked is not None:
            is_traversable &= ~blocked[source] & ~blocked[target]
        source, target, reached = source[is_traversable], target[is_traversable], selected.copy()
        layers = np.flatnonzero(np.diff(self.depth[target])) + 1  # links are sorted by layer
        links = list(zip(np.split(source, layers), np.split(target, layers)))
        for start, end in (pair[::-1] for pair in reversed(links)) if backward else links:
            reached[end[reached[start]]] = True
        return reached

    def find_parameter_users(self, parameters: Mask) -> Mask:
        """Return the mask of the neurons that use a parameter in the mask `parameters`."""
        uses = self.wiring.parameter_uses
        return np.bincount(uses.target, parameters[uses.parameter], len(self.neurons)) > 0

    def add_sharing_neurons(self, selected: Mask) -> Mask:
        """Return `selected` and the neurons that share a parameter with it."""
        uses, count = self.wiring.parameter_uses, len(self.network.parameters)
        return selected | self.find_parameter_users(
            np.bincount(uses.parameter, selected[uses.target], count) > 0
        )

    def pool_by_parameter(self, fractions: FloatArray | Mask) -> FloatArray:
        """Return each neuron's lowest mean of `fractions` over a parameter's responsive users."""
        _, target, parameter = self.wiring.parameter_uses
        target, parameter = (
            target[self.is_responsive[target]],
            parameter[self.is_responsive[target]],
        )
        means = np.bincount(parameter, fractions[target]) / np.bincount(parameter).clip(1)
        lowest = np.ones(len(self.neurons))
        np.minimum.at(lowest, target, means[parameter])
        return lowest

    @cached_property
    def is_trainable(self) -> Mask:
        """The mask of the neurons with a parameter that is not frozen."""
        return self.find_parameter_users(~np.array(self.network.parameters.frozen, bool))

    @cached_property
    def reaches_output(self) -> Mask:
        """The mask of the neurons with a path to an output."""
        return self.find_reachable(self.create_mask(self.outputs), backward=True)

    @cached_property
    def is_effective(self) -> Mask:
        """The mask of the non-input neurons with a path to an output."""
        return self.reaches_output & ~self.is_input

    @cached_property
    def is_responsive(self) -> Mask:
        """The mask of the unclamped effective neurons that depend on inputs and on training."""
        is_dependent = self.find_reachable(self.is_input) & self.find_reachable(self.is_trainable)
        return self.is_effective & is_dependent & ~self.is_clamped

    def get_max_layer_fraction(self, selected: Mask) -> float:
        """Return the largest fraction of one layer's effective neurons that is in `selected`."""
        sizes = np.bincount(self.depth, self.is_effective)
        return float((np.bincount(self.depth, selected) / sizes.clip(1)).max())

    # Goodness of fit.

    def compute_misfit(self, predictions: FloatArray, targets: FloatArray) -> float:
        """Return 1 − R² of `predictions`, relative to the mean training target."""
        return fit.compute_misfit(predictions, targets, self.sim.data.train.targets)

    @cached_property
    def misfit(self) -> float:
        """1 − R² on `samples`."""
        return self.compute_misfit(self.recording.predictions, self.samples.targets)

    @cached_property
    def score(self) -> Score:
        """The score on all training samples."""
        return self.sim.evaluate()

    @property
    def is_fitted(self) -> bool:
        """Whether the network fits its training samples."""
        return fit.is_fitted(self.score, self.misfit)

    @cached_property
    def is_on_plateau(self) -> bool:
        """Whether the error decreased by under 1% in the last quarter of the epochs."""
        errors = self.sim.history.error
        if len(errors) < MIN_EPOCHS:
            return False
        quarter = len(errors) // 4
        earlier, recent = errors[-2 * quarter : -quarter], errors[-quarter:]
        return bool(np.median(recent) >= (1 - MIN_RELATIVE_DECREASE) * np.median(earlier))

    @property
    def is_failing(self) -> bool:
        """Whether training is failing. Otherwise most symptoms are harmless."""
        return not self.is_fitted and (self.misfit > fit.POOR_MISFIT or self.is_on_plateau)


def compute_rms(rows: FloatArray) -> FloatArray:
    """Return each column's root mean square. No square is computed, because it could overflow."""
    return np.hypot.reduce(rows, initial=0) / len(rows) ** 0.5
