"""A snapshot of a neuron's values and inboxes."""

from typing import NamedTuple

from neurosim.core import Neuron
from neurosim.explain.activations import is_active


class NeuronState(NamedTuple):
    """A neuron's state in the current or last sample. A number is None until it is computed."""

    neuron: Neuron
    z: float | None
    o: float | None
    delta: float | None
    activations: dict[str, float]  # the messages that have arrived, by sender
    deltas: dict[str, float]
    waiting_for: list[str]  # the missing senders: of outputs until it has run, and then of δs

    @classmethod
    def from_neuron(cls, neuron: Neuron) -> NeuronState:
        """Return a snapshot of `neuron`."""
        if neuron.is_input:
            waiting_for = []
        elif neuron.o is None:
            waiting_for = [name for name in neuron.weights if name not in neuron.inbox]
        else:
            waiting_for = [n.name for n in neuron.downstream if n.name not in neuron.delta_inbox]
        activations, deltas = dict(neuron.inbox), dict(neuron.delta_inbox)
        return cls(neuron, neuron.z, neuron.o, neuron.delta, activations, deltas, waiting_for)

    @property
    def is_conducting(self) -> bool | None:
        """Whether the activation is in its active range, or None before the forward event."""
        return None if self.z is None else is_active(self.neuron.activation, self.z)
