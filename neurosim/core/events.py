"""The records of the scheduler's steps, each with every number that the step used.

A sample consists of an InputEvent, a ForwardEvent for each neuron, a LossEvent, a BackwardEvent for
each neuron and an UpdateEvent for each neuron. Traces, explanations, the debugger and the page
read these records and recompute nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from neurosim.core.update_rules import Hyperparameters, UpdateRule


class OutputMask(NamedTuple):
    """Replaces a neuron's output o by o·scale + offset in one sample.

    Dropout has the scale 0 or 1 / (1 − p). A clamp has the scale 0, and its value as the offset.
    """

    scale: float
    offset: float


@dataclass(slots=True)
class InputEvent:
    """Each input neuron sent its value to its downstream set."""

    phase: ClassVar = "input"
    neuron: ClassVar = None
    names: Sequence[str]
    values: Sequence[float]  # after any mask


@dataclass(slots=True)
class ForwardEvent:
    """A neuron received a message from each of its `sources`, and computed `o`."""

    phase: ClassVar = "forward"
    neuron: str
    sources: Sequence[str]
    inputs: Sequence[float]  # x_ij, in the order of summation
    weights: Sequence[float]  # w_ij
    threshold: float | None  # None if the neuron has none
    net: float  # Σ w·x, or the neuron's other aggregation
    z: float  # net − θ
    o: float  # f(z), or f(z)·mask.scale + mask.offset
    mask: OutputMask | None  # None unless the neuron has dropout or is clamped


@dataclass(slots=True)
class LossEvent:
    """The outputs were compared with their targets, and each received its own error."""

    phase: ClassVar = "error"
    neuron: ClassVar = None
    loss: str
    outputs: Sequence[str]
    targets: Sequence[float]  # NaN if masked
    predictions: Sequence[float]  # o, or under softmax p
    terms: Sequence[float]
    error: float  # E = Σ terms
    own_errors: Sequence[float]


@dataclass(slots=True)
class BackwardEvent:
    """A neuron j received a message from each `downstream` neuron l, and computed `delta`.

    δ = derivative·error_sum, where error_sum = own error + Σ δ_l·∂z_l/∂o_j. If `is_direct`, the own
    error is outside the product: δ = own error + derivative·error_sum. `derivative` and
    `error_sum` are None if a subclass computed δ without them.
    """

    phase: ClassVar = "backward"
    neuron: str
    own_error: float | None  # None for a hidden neuron
    is_direct: bool
    downstream: Sequence[str]
    deltas: Sequence[float]  # δ_l, in the order of summation
    weights: Sequence[float]  # w_jl
    input_derivatives: Sequence[float]  # ∂z_l/∂o_j, which for a weighted sum is w_jl
    derivative: float | None  # ∂o/∂z = f′(z), times the scale of the neuron's mask if it has one
    error_sum: float | None
    delta: float
    weight_derivatives: Sequence[float]  # ∂z_j/∂w_ij for each source i; x_ij for a weighted sum


class ParameterUpdate(NamedTuple):
    """One parameter's part in an UpdateEvent. `g` and `step` are None unless it changed."""

    source: str | None  # None for the threshold
    x: float  # ∂z/∂w: the input of a weighted sum, and −1 for the threshold
    gradient: float  # ∂E/∂w = −δ·x, for this sample and this link
    before: float
    after: float
    total: float | None  # Σδ·x of the batch so far, over all uses; None if frozen
    g: float | None  # total / divisor − l2·w
    step: float | None  # Δw
    state_before: tuple[float, ...]  # a value for each of the rule's `state_names`
    state_after: tuple[float, ...]


@dataclass(slots=True)
class UpdateEvent:
    """A neuron added δ·x to the sums of its parameters, and those with a complete sum changed."""

    phase: ClassVar = "update"
    neuron: str
    delta: float
    sources: Sequence[str]
    ends_batch: bool
    divisor: float  # the batch size if gradients are averaged, or else 1
    rule: UpdateRule
    hyperparameters: Hyperparameters  # of the weights, with this epoch's learning rate
    powers: tuple[float, ...]  # β^t for each of the rule's `decay_rates`
    derivatives: Sequence[float]  # each ParameterUpdate's `x`
    # Each ParameterUpdate's fields from `gradient` to `step`, then its state if it changed. They
    # are flat tuples, which the garbage collector ignores, because most are never read.
    rows: Sequence[tuple[Any, ...]]
    previous_states: Sequence[tuple[float, ...]]

    @property
    def changes(self) -> list[ParameterUpdate]:
        """An update for each weight, in the order of `sources`, then one for the threshold."""
        columns = [*self.sources, None], self.derivatives, self.rows, self.previous_states
        return [
            ParameterUpdate._make((source, x, *row[:6], state, row[6:] or state))
            for source, x, row, state in zip(*columns)
        ]


type Event = InputEvent | ForwardEvent | LossEvent | BackwardEvent | UpdateEvent
