"""Backpropagation of one batch as named steps, which a mistake or a user's answer can change.

A matrix has a row for each neuron and a column for each sample.
"""

from array import array
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from neurosim.analysis.check.topology import Block, Topology
from neurosim.analysis.check.vectorize import vectorize
from neurosim.core import FloatArray, OptimizerState
from neurosim.core.update_rules import descent_direction
from neurosim.data import Dataset
from neurosim.training import Simulation, Stop
from neurosim.training.dropout import Dropout

type Step = Literal[
    "weights", "thresholds", "net", "o", "dropout",
    "p", "E", "own_error", "derivative", "backward_dropout", "delta",
    "sent_delta", "backward_weights", "input_derivatives",
    "gradient_inputs", "weight_gradients", "threshold_gradients", "penalized_weights", "gradient",
    "rate", "clip", "powers", "step", "parameter",
]  # fmt: skip
_FORWARD_STEPS = frozenset({"weights", "thresholds", "net", "o", "dropout"})
_STEPS_AFTER_BACKWARD = frozenset({
    "gradient_inputs", "weight_gradients", "threshold_gradients", "gradient",
    "rate", "clip", "powers", "step", "parameter",
})  # fmt: skip
FORWARD_KINDS, LOSS_KINDS = ("net", "z", "o"), ("target", "p", "E")
BACKWARD_KINDS, PARAMETER_KINDS = ("output_gradient", "delta"), ("gradient", "step", "parameter")

# change(value, calculation) returns what a mistake gives in place of a step's correct value.
type Change = Callable[[Any, Calculation], Any]
type Variant = Mapping[str, Change]  # by Step
# adopt(calculation, kind) replaces entries of `calculation.values[kind]` with the user's answers:
# those of `calculation.block`, if `kind` is of the forward or the backward pass.
type Adopter = Callable[[Calculation, str], None]


class State(NamedTuple):
    """The parameters and the optimizer's state, by parameter index."""

    values: FloatArray
    sums: FloatArray  # Σδ·x of the unfinished batch
    variables: tuple[FloatArray, ...]
    powers: tuple[float, ...]
    get_previous_gradient: Callable[[], Any] = lambda: 0.0  # of the last update

    @classmethod
    def from_optimizer_state(cls, state: OptimizerState) -> State:
        """Return a view of `state`."""
        variables = tuple(map(np.frombuffer, state.variables.values()))
        return cls(np.frombuffer(state.values), np.frombuffer(state.sums), variables, state.powers)

    def to_optimizer_state(self, template: OptimizerState) -> OptimizerState:
        """Return a copy that has the rule and the frozen flags of `template`."""
        values, sums, *variables = (array("d", a.tobytes()) for a in (*self[:2], *self.variables))
        by_name = dict(zip(template.variables, variables))
        return template._replace(values=values, sums=sums, variables=by_name, powers=self.powers)


class Batch(NamedTuple):
    """Samples that are computed with the same parameters."""

    epoch: int
    inputs: FloatArray
    targets: FloatArray
    mask_scales: FloatArray  # a row for each of `Wiring.masks`
    divisor: int  # of E and of the gradients
    update_divisor: int | None  # None unless the parameters change after these samples


class Task:
    """What all calculations of one `check` share.

    Attributes
    ----------
    is_batch
        Whether the answers are arrays, whose E and gradients are totals over the samples.
    has_penalty
        Whether the answered gradients include the penalty.
    """

    def __init__(
        self, sim: Simulation, is_batch: bool, opposite_delta: bool, exclude_penalty: bool
    ) -> None:
        self.sim, self.is_batch, self.opposite_delta = sim, is_batch, opposite_delta
        self.topology, self.config = Topology(sim.network), sim.options.optimizer_config
        # The penalty is added once per batch, so one sample of a larger batch does not include it.
        self.has_penalty = not exclude_penalty and (is_batch or sim.schedule.batch == 1)
        start = sim.position._replace(event=0)
        self.origin = sim.checkpoint()._replace(position=start, configuration=None)
        self.first_index = sim.schedule.get_sample_index(sim.position)
        self.is_frozen = np.frombuffer(self.origin.optimizer_state.frozen, bool)
        outputs = map(sim.network.__getitem__, sim.network.outputs)
        self.is_direct = np.array([[sim.loss.is_direct(neuron.activation)] for neuron in outputs])
        self._dropout = Dropout(sim.network.wiring)

    def create_batch(self, first_index: int, count: int = 1) -> Batch:
        """Return `count` samples of the run, from the sample with `first_index`."""
        schedule, options, train = self.sim.schedule, self.sim.options, self.sim.data.train
        epoch, sample, _ = schedule.get_position(first_index)
        rows = schedule.get_row_indices(first_index, count)
        size = 1 if self.is_batch else schedule.get_completed_batch_size(sample)
        scales = self._dropout.compute_scales(options.seed, first_index, count).T
        divisors = (count, size) if options.average else (1, size and 1)
        return Batch(epoch, train.inputs[rows].T, train.targets[rows].T, scales, *divisors)

    def copy_simulation(self) -> Simulation:
        """Return a copy of the simulation at `origin`, without its test data and stop rules."""
        sim, options = self.sim, self.sim.options.model_copy(update={"stop": Stop()})
        clone = Simulation.from_dataset(sim.network.copy(), Dataset(sim.data.train), options)
        clone.restore(self.origin)
        return clone

    def raise_if_diverged(self, end_index: int) -> None:
        """Raise the DivergenceError of the run, if it has one before the sample at `end_index`."""
        self.copy_simulation().advance(end_index - self.first_index)


def compute_softmax(z: FloatArray, axis: int | None = 0) -> FloatArray:
    """Return e^z / Σ e^z, where the sum runs along `axis`."""
    return np.exp(_compute_log_softmax(z, axis))


def _compute_log_softmax(z: FloatArray, axis: int | None = 0) -> FloatArray:
    return z - np.logaddexp.reduce(z if axis is not None else z.ravel(), axis or 0, keepdims=True)


class Calculation:
    """One batch from the inputs to the update. It runs only as far as its results are read.

    Parameters
    ----------
    task, batch, state
        The network, the samples and the parameters.
    variant
        The steps that a mistake changes.
    adopt
        Substitutes the user's answers for computed values.
    base
        The same calculation without `variant`. Its passes are reused if `variant` keeps them.

    Attributes
    ----------
    computed, values
        By kind, the results before and after `adopt`. Later steps read `values`.
    block
        The block that is being computed.
    """

    def __init__(
        self,
        task: Task,
        batch: Batch,
        state: State,
        variant: Variant = frozendict(),
        adopt: Adopter | None = None,
        base: Calculation | None = None,
    ) -> None:
        self.task, self.batch, self.state = task, batch, state
        self.topology = topology = task.topology
        self._variant, self._adopt, self._stage = variant, adopt, 0
        self.block, self._block_count = topology.blocks[0], len(topology.blocks)
        shape = topology.neuron_count, batch.inputs.shape[1]
        kinds = *FORWARD_KINDS, *BACKWARD_KINDS, "target", "p"
        self.values: dict[str, FloatArray] = {kind: np.zeros(shape) for kind in kinds}
        self.computed = {kind: np.zeros(shape) for kind in kinds} if adopt else self.values
        self.error_sums, self.own_errors, self.derivatives = np.zeros((3, *shape))
        reused: tuple[str, ...]
        self.weights: FloatArray
        self.unmasked_o: FloatArray
        if base is not None and _FORWARD_STEPS.isdisjoint(variant):
            self._stage, reused = self._block_count, FORWARD_KINDS
            if _STEPS_AFTER_BACKWARD.issuperset(variant):
                self._stage, reused = 2 * self._block_count + 1, (*kinds, "E")
            base._run_until(self._stage - 1)
            self.values |= {kind: base.values[kind] for kind in reused}
            self.computed |= {kind: base.computed[kind] for kind in reused}
            self.weights, self.unmasked_o = base.weights, base.unmasked_o
        else:
            self.weights = self._apply("weights", state.values[topology.weight_indices])
            self.unmasked_o = np.zeros(shape)
        self.thresholds = np.zeros((shape[0], 1))
        self.thresholds[topology.threshold_neurons, 0] = state.values[topology.threshold_indices]
        self._masks: FloatArray | None = None  # each neuron's scale and offset
        if masks := topology.network.wiring.masks:
            self._masks = np.stack([np.ones(shape), np.zeros(shape)])
            self._masks[0, list(masks)] = batch.mask_scales
            self._masks[1, list(masks)] = [[mask.offset] for mask in masks.values()]

    def read(self, kind: str, indices: Any) -> FloatArray:
        """Return the computed values of `kind` for the neurons or parameters at `indices`."""
        count = self._block_count
        if kind in FORWARD_KINDS:
            self._run_until(self.topology.block_indices[indices].max())
        elif kind in BACKWARD_KINDS:
            self._run_until(2 * count - self.topology.block_indices[indices].min())
        else:
            self._run_until(count if kind in LOSS_KINDS else 2 * count + 1 + (kind != "gradient"))
        return self.computed[kind][indices]

    def get_next_state(self) -> State:
        """Return the state after this batch."""
        self._run_until(2 * self._block_count + 2)
        return self._next_state

    def get_block_values(self, kind: str) -> FloatArray:
        """Return the rows of the current block in `values[kind]`."""
        return self.values[kind][self.block.neurons]

    def _run_until(self, last_stage: int) -> None:
        """Run the stages: each block forward, the loss, each block backward, and the update."""
        blocks, count = self.topology.blocks, self._block_count
        with np.errstate(all="ignore"):
            while (stage := self._stage) <= last_stage:
                self._stage += 1
                if stage < count:
                    self._run_forward(blocks[stage])
                elif stage == count:
                    self._compute_loss()
                elif stage <= 2 * count:
                    self._run_backward(blocks[2 * count - stage])
                elif stage == 2 * count + 1:
                    self._compute_gradients()
                else:
                    self._update_parameters()

    def _apply(self, step: Step, value: Any) -> Any:
        change = self._variant.get(step)
        return value if change is None else change(value, self)

    def _resolve(self, kind: str, value: Any, rows: Any = None) -> FloatArray:
        """Store `value` as the `rows` of `kind`, and return the value to continue from."""
        if rows is None:
            self.computed[kind], self.values[kind], rows = value, value.copy(), ...
        else:
            self.computed[kind][rows] = self.values[kind][rows] = value
        if self._adopt is not None:
            self._adopt(self, kind)
        return self.values[kind][rows]

    def _run_forward(self, block: Block) -> None:
        self.block, rows, o = block, block.neurons, self.batch.inputs
        if not block.is_input:
            net = block.compute_net(self.weights[block.links], self.values["o"])
            net = self._resolve("net", self._apply("net", net), rows)
            z = self._resolve("z", net - self._apply("thresholds", self.thresholds[rows]), rows)
            o = self._apply("o", vectorize(block.activation.function)(z))
        self.unmasked_o[rows] = o
        if self._masks is not None:
            o = o * self._apply("dropout", self._masks[0, rows]) + self._masks[1, rows]
        self._resolve("o", o, rows)

    def _compute_loss(self) -> None:
        loss, rows, y = self.task.sim.loss, self.topology.outputs, self.batch.targets
        self.computed["target"][rows] = y
        z, o = self.values["z"][rows], self.values["o"][rows]
        if loss.normalizes_outputs:
            z, o = _compute_log_softmax(o), compute_softmax(o)
        p = self._resolve("p", self._apply("p", o), rows)
        # A logarithmic loss reads z, so z is recomputed from an answer or a mistake.
        if loss.normalizes_outputs:
            z = np.where((p != o) & (p > 0), np.log(p), z)
        else:
            p = o
            if loss.output_activation:
                is_adopted = (o != self.computed["o"][rows]) & (o > 0) & (o < 1)
                z = np.where(is_adopted, np.log(o / (1 - o)), z)
        is_masked = np.isnan(y) & loss.uses_targets
        error = self._apply("E", np.where(is_masked, 0.0, vectorize(loss.term)(y, z, p)).sum())
        error /= self.batch.divisor
        if self.task.is_batch and self.task.has_penalty:
            h, w = self.task.config.hyperparameters, self._get_penalized_weights()
            error += self.state.values @ (h.l2 / 2 * w + h.l1 * np.sign(w)) if h.l2 or h.l1 else 0
        self._resolve("E", np.array([error]))
        own_errors = np.where(self.task.is_direct, y - p, vectorize(loss.own_error)(y, p))
        own_errors = self._apply("own_error", own_errors)
        self.own_errors[rows] = np.where(is_masked, 0.0, own_errors)

    def _run_backward(self, block: Block) -> None:
        if block.is_input and self.task.is_batch:
            return  # arrays have no gradients of the inputs
        if block.index + 1 < self._block_count:
            self._send_deltas(self.topology.blocks[block.index + 1])
        self.block, rows = block, block.neurons
        z, o, error_sum = self.values["z"][rows], self.values["o"][rows], self.error_sums[rows]
        if self._masks is not None:
            o = np.where(self._masks[0, rows] == 1, o, self.unmasked_o[rows])
        derivative = vectorize(block.activation.derivative)(z, o)
        direct_error: Any = 0.0
        if block.is_output and self.task.sim.loss.is_direct(block.activation):
            direct_error = self.own_errors[rows]
            # −∂E/∂o. The perceptron rule is not a derivative, so there it comes from the loss.
            own_error = np.where(direct_error == 0, 0.0, direct_error / derivative)
            if block.activation.is_step:
                own_error = vectorize(self.task.sim.loss.own_error)(direct_error, 0.0)
            self._resolve("output_gradient", -error_sum - own_error, rows)
        else:
            error_sum = error_sum + self.own_errors[rows] if block.is_output else error_sum
            error_sum = -self._resolve("output_gradient", -error_sum, rows)
            self.error_sums[rows] = error_sum
            derivative = self._apply("derivative", derivative)
        if self._masks is not None:
            derivative = derivative * self._apply("backward_dropout", self._masks[0, rows])
        self.derivatives[rows] = derivative
        self._resolve("delta", self._apply("delta", direct_error + derivative * error_sum), rows)

    def _send_deltas(self, block: Block) -> None:
        self.block = block
        weights = self._apply("backward_weights", self.weights[block.links])
        derivatives = block.compute_input_derivatives(weights, self.values["o"])
        self.error_sums[block.sources] += block.backpropagate(
            self._apply("input_derivatives", derivatives),
            self._apply("sent_delta", self.get_block_values("delta")),
        )

    def compute_block_gradients(self) -> FloatArray:
        """Return ∂E/∂w of the batch for each link of the current block."""
        weights, o = self.weights[self.block.links], self.values["o"]
        delta = self.get_block_values("delta") / self.batch.divisor
        return self.block.compute_gradients(weights, self._apply("gradient_inputs", o), delta)

    def _compute_gradients(self) -> None:
        topology, size = self.topology, len(self.state.values)
        by_link, by_neuron = np.empty(len(topology.sources)), np.zeros(topology.neuron_count)
        for self.block in topology.blocks[1:]:
            by_link[self.block.links] = self.compute_block_gradients()
            total = self.get_block_values("delta").sum(axis=1) / self.batch.divisor
            by_neuron[self.block.neurons] = self._apply("threshold_gradients", total)
        by_link = self._apply("weight_gradients", by_link)
        gradient = np.bincount(topology.weight_indices, by_link, size).astype(float, copy=False)
        np.add.at(gradient, topology.threshold_indices, by_neuron[topology.threshold_neurons])
        h = self.task.config.hyperparameters
        self._penalty_gradient: Any = 0.0
        if self.task.has_penalty and (h.l2 or h.l1):
            w = self._get_penalized_weights()
            self._penalty_gradient = h.l2 * w + h.l1 * np.sign(w)
        self._resolve("gradient", self._apply("gradient", gradient + self._penalty_gradient))

    def _get_penalized_weights(self) -> FloatArray:
        return self._apply("penalized_weights", self.state.values * self.topology.is_weight)

    def _update_parameters(self) -> None:
        task, state, divisor = self.task, self.state, self.batch.update_divisor
        gradient = self.values["gradient"] - self._penalty_gradient  # g has its own penalty term
        total = (0.0 if task.is_batch else state.sums) - gradient
        step = np.zeros_like(total)
        if divisor is None:
            state = state._replace(sums=total)
        else:
            rule, h, w = (
                task.config.rule,
                task.config.hyperparameters,
                self._get_penalized_weights(),
            )
            rate = self._apply("rate", task.sim.options.get_rate(self.batch.epoch))
            h = replace(h, rate=rate, clip=self._apply("clip", h.clip))
            powers = tuple(power * rate for power, rate in zip(state.powers, rule.decay_rates))
            g = vectorize(descent_direction)(total, divisor, w, h)
            sums, arguments = step, (g, w, state.variables, self._apply("powers", powers), h)
            step, variables = vectorize(rule.step)(*arguments)
            state = State(state.values, sums, variables, powers, lambda: -total)
        step = self._resolve("step", self._apply("step", np.where(task.is_frozen, 0.0, step)))
        values = self._resolve("parameter", self._apply("parameter", state.values + step))
        self._next_state = state._replace(values=values)
