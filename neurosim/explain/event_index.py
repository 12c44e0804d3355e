"""The events of one sample, indexed by neuron, with the options for displaying them."""

from collections.abc import Iterable
from math import isnan

from neurosim.core import (
    LOSSES,
    BackwardEvent,
    Event,
    ForwardEvent,
    InputEvent,
    LossEvent,
    Network,
    UpdateEvent,
)
from neurosim.explain.formula import Formula, Quantity, make_derivative
from neurosim.explain.losses import LOSS_EQUATIONS
from neurosim.explain.notation import Notation
from neurosim.training import Options

CUSTOM_CODE_NOTE = "from your own code"


class EventIndex:
    """The events of a complete or partial sample. A sum shows `max_terms` terms."""

    def __init__(
        self,
        network: Network,
        events: Iterable[Event],
        options: Options,
        notation: str,
        max_terms: int | None,
        opposite_delta: bool = False,
    ) -> None:
        self.network, self.options, self.max_terms = network, options, max_terms
        self.notation = Notation(notation, network, opposite_delta)
        self.loss, self.loss_equations = LOSSES[options.loss], LOSS_EQUATIONS[options.loss]
        self.events = list(events)
        self.input = next((e for e in self.events if isinstance(e, InputEvent)), None)
        self.forward = {e.neuron: e for e in self.events if isinstance(e, ForwardEvent)}
        self.backward = {e.neuron: e for e in self.events if isinstance(e, BackwardEvent)}
        self.update = {e.neuron: e for e in self.events if isinstance(e, UpdateEvent)}
        loss = next((e for e in self.events if isinstance(e, LossEvent)), None)
        self.targets = dict(zip(loss.outputs, loss.targets)) if loss else {}
        self.predictions = dict(zip(loss.outputs, loss.predictions)) if loss else {}

    def is_masked(self, output: str) -> bool:
        """Return whether the target of `output` is masked in this sample."""
        return self.loss.uses_targets and isnan(self.targets.get(output, 0.0))

    def build_mask_factor(self, neuron: str) -> Formula:
        """Return `r·`, the scale that dropout or a clamp applied to `neuron`, or [] if it is 1."""
        mask = self.forward[neuron].mask
        if mask is None or mask.scale == 1:
            return []
        return [self.notation.make_quantity("r", mask.scale, neuron), "·"]

    def describe_mask(self, neuron: str) -> str:
        """Return the effect of a clamp or of dropout on `neuron` in this sample, or ""."""
        mask = self.forward[neuron].mask
        if mask is None or mask.scale == 1:
            return ""
        if self.network[neuron].clamp is not None:
            return "clamped"
        return "kept by dropout" if mask.scale else "dropped out"

    def make_target(self, output: str) -> Quantity:
        """Return the target y of `output`."""
        return self.notation.make_quantity("y", self.targets[output], output)

    def make_prediction(self, output: str) -> Quantity:
        """Return the value o of `output`, or its probability p if the loss normalizes outputs."""
        if self.loss.normalizes_outputs:
            return self.notation.make_quantity("p", self.predictions[output], output)
        return self.notation.make_output(output, self.predictions[output])

    def make_error(self, value: float | None = None) -> Quantity:
        """Return the error E of the sample, with `value`."""
        return Quantity([self.loss_equations.symbol if self.notation.has_bias else "E_k"], value)

    def make_error_derivative(self, variable: Quantity, value: float | None) -> Quantity:
        """Return ∂E/∂`variable`, with `value`."""
        return make_derivative(self.make_error(), variable, value)
