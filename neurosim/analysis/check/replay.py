"""The calculations of a sheet's answered samples, which may continue from its answers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import isfinite, nan
from typing import NamedTuple

from neurosim.analysis.check.answer_precision import Answer
from neurosim.analysis.check.answers import SampleAnswers
from neurosim.analysis.check.calculation import (
    BACKWARD_KINDS,
    FORWARD_KINDS,
    PARAMETER_KINDS,
    Calculation,
    State,
    Task,
    Variant,
)
from neurosim.core import OptimizerState
from neurosim.errors import DivergenceError
from neurosim.training import Simulation, count_samples_until, train_until
from neurosim.values import Reference

_MIN_SAMPLE_COST = 20  # a sample of a tiny network takes as long as one with this many parameters
_NEGATED_KINDS = ("bias", "dbias", "grad_bias")  # a Calculation has θ = −bias


class Entry(NamedTuple):
    """A line of a sheet, with the location of its value in a Calculation."""

    reference: Reference
    answer: Answer | None
    kind: str
    value_index: int  # of the neuron or the parameter
    sign: int

    @classmethod
    def create(cls, task: Task, reference: Reference, answer: Answer | None) -> Entry:
        """Return the entry of `answer` for `reference`."""
        network, kind = task.sim.network, reference.kind
        is_negated = kind in _NEGATED_KINDS or (kind == "delta" and task.opposite_delta)
        if reference.is_parameter_gradient or reference.is_parameter or reference.is_change:
            index = reference.get_parameter(network).index
            kind = PARAMETER_KINDS[reference.is_change + 2 * reference.is_parameter]
        else:
            index = network.wiring.index_by_name[reference.neurons[0]] if reference.neurons else 0
            kind = "output_gradient" if reference.is_output_gradient else kind
        return cls(reference, answer, kind, index, -1 if is_negated else 1)

    def read(self, calculation: Calculation) -> float:
        """Return the value that `calculation` computes, in the answer's sign convention."""
        return self.sign * calculation.read(self.kind, self.value_index).item() + 0.0

    def matches(self, calculation: Calculation) -> bool:
        """Return whether `calculation` gives the answer."""
        return self.answer is not None and self.answer.matches(self.read(calculation))


# policy(sample index, entry, computed value) returns whether the entry's answer replaces the value.
type AdoptionPolicy = Callable[[int, Entry, float], bool]


class Sheet:
    """The answered samples of `task`.

    Attributes
    ----------
    entries, sample_indices, batches
        For each sample: its entries in the order of computation, its index in the run, its data.
    """

    def __init__(self, task: Task, samples: Sequence[SampleAnswers]) -> None:
        self.task, self.samples, sim = task, samples, task.sim
        self.entries = [
            sorted((Entry.create(task, *item) for item in s.answers.items()), key=self._get_order)
            for s in samples
        ]
        self.sample_indices = [task.first_index + count_samples_until(sim, *s[:2]) for s in samples]
        self.batches = list(map(task.create_batch, self.sample_indices))
        self._adoptable: dict[tuple[int, str, int], list[Entry]] = defaultdict(list)
        for index, entries in enumerate(self.entries):
            for entry in entries:
                is_neuron = entry.kind in FORWARD_KINDS + BACKWARD_KINDS
                block = int(task.topology.block_indices[entry.value_index]) if is_neuron else -1
                self._adoptable[index, entry.kind, block].append(entry)

    @cached_property
    def exact_starts(self) -> list[OptimizerState]:
        """The state of the correct run at the start of each sample."""
        starts, index, state = [], self.task.first_index, self.task.origin.optimizer_state
        for next_index in self.sample_indices:
            if next_index > index:
                index, state = next_index, self.train(state, index, next_index)
            starts.append(state)
        return starts

    def train(self, state: OptimizerState, start: int, end: int) -> OptimizerState:
        """Return `state` after correct training from the sample index `start` to `end`."""
        sim, get_position = self._trainer, self.task.sim.schedule.get_position
        position = get_position(start)
        sim.restore(self.task.origin._replace(position=position, optimizer_state=state))
        train_until(sim, *get_position(end)[:2])
        return sim.checkpoint().optimizer_state

    def adopt_answers(
        self, index: int, policy: AdoptionPolicy, calculation: Calculation, kind: str
    ) -> None:
        """Substitute the answers of `kind` in the sample at `index`, if `policy` accepts them."""
        block = calculation.block.index if kind in FORWARD_KINDS + BACKWARD_KINDS else -1
        if kind == "o" and calculation.block.is_input:
            return  # the inputs are given
        for entry in self._adoptable.get((index, kind, block), ()):
            if (answer := entry.answer) is None or not isfinite(answer.value):
                continue
            value = entry.sign * calculation.computed[kind][entry.value_index].item()
            factor = calculation.derivatives[entry.value_index, 0] if kind == "delta" else 1.0
            products = _iterate_products(calculation, entry)
            value = answer.round_products(value, products, entry.sign * factor)
            if policy(index, entry, value):
                calculation.computed[kind][entry.value_index] = entry.sign * value
                calculation.values[kind][entry.value_index] = entry.sign * answer.value

    @cached_property
    def _trainer(self) -> Simulation:
        return self.task.copy_simulation()

    def _get_order(self, entry: Entry) -> tuple[int, int, bool, int]:
        """Return a key that sorts entries in the order of computation."""
        network, reference = self.task.sim.network, entry.reference
        event, source_index = reference.get_first_available_event(network), 0
        if reference.is_parameter or reference.is_change:
            event = reference.get_update_event(network)
            source_index = network.wiring.index_by_name[reference.neurons[0]]
        is_input_gradient = reference.is_output_gradient and network[reference.neurons[0]].is_input
        kinds = *FORWARD_KINDS, "target", "p", "E", *BACKWARD_KINDS, *PARAMETER_KINDS
        return event, source_index, is_input_gradient, kinds.index(entry.kind)


def _iterate_products(calculation: Calculation, entry: Entry) -> Iterable[float]:
    """Yield the products in the sum of `entry`, which a hand calculation may round."""
    topology, neuron, values = calculation.topology, entry.value_index, calculation.values
    if entry.kind == "delta":
        links = topology.get_outgoing_links(neuron)
        yield from (
            calculation.weights[links] * values["delta"][topology.targets[links], 0]
        ).tolist()
    elif entry.kind in ("net", "z") and calculation.block.is_sum:
        is_net_adopted = values["net"][neuron] != calculation.computed["net"][neuron]
        if not is_net_adopted:
            links = topology.get_incoming_links(neuron)
            yield from (
                calculation.weights[links] * values["o"][topology.sources[links], 0]
            ).tolist()


class Replay:
    """A Calculation for each sample of `sheet`, created when it is first needed.

    Parameters
    ----------
    sheet, variant
        The answered samples, and the mistake to make in them.
    policy
        Which answers replace computed values. With a policy, the replay starts at the first
        answered sample. Without one, it starts at the simulation's position.
    base
        The same replay without `variant`. It supplies the state after a gap between samples.
    max_cost
        The maximum parameters × samples of a gap that is trained with `variant`.
    """

    def __init__(
        self,
        sheet: Sheet,
        variant: Variant = frozendict(),
        policy: AdoptionPolicy | None = None,
        base: Replay | None = None,
        max_cost: int = 0,
    ) -> None:
        self._sheet, self._variant, self._policy, self._base = sheet, variant, policy, base
        cost = max(len(sheet.task.sim.network.wiring.parameter_uses.source), _MIN_SAMPLE_COST)
        self._max_gap = max_cost // cost
        self._calculations: list[Calculation] = []

    def __getitem__(self, index: int) -> Calculation:
        while (count := len(self._calculations)) <= index:
            self._calculations.append(self._create_calculation(count))
        return self._calculations[index]

    def _create_calculation(self, index: int) -> Calculation:
        sheet, policy, state = self._sheet, self._policy, self._compute_start(index)
        base = self._base[index] if self._base else None
        return Calculation(
            sheet.task, sheet.batches[index], state, self._variant,
            policy and partial(sheet.adopt_answers, index, policy),
            base if base and base.state is state else None,
        )  # fmt: skip

    def _compute_start(self, index: int) -> State:
        sheet, task, end = self._sheet, self._sheet.task, self._sheet.sample_indices[index]
        if self._base is None and not (index and self._policy):
            return State.from_optimizer_state(sheet.exact_starts[index])
        start = sheet.sample_indices[index - 1] + 1 if index else task.first_index
        is_first = not index and (self._policy or start == end)
        if self._base and (is_first or end - start > self._max_gap):
            return self._base[index].state
        original = task.origin.optimizer_state
        state = self[index - 1].get_next_state() if index else State.from_optimizer_state(original)
        if self._base is None and end > start:
            with suppress(DivergenceError):
                trained = sheet.train(state.to_optimizer_state(original), start, end)
                return State.from_optimizer_state(trained)
            return state._replace(values=state.values * nan)
        for sample_index in range(start, end):
            batch = task.create_batch(sample_index)
            state = Calculation(task, batch, state, self._variant).get_next_state()
        return state
