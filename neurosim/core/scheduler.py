"""Message passing: outputs flow forward, δs flow backward, and only then do weights change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from math import isnan
from typing import Any

from neurosim.core.events import (
    BackwardEvent,
    Event,
    ForwardEvent,
    InputEvent,
    LossEvent,
    UpdateEvent,
)
from neurosim.core.losses import Loss, difference, softmax
from neurosim.core.network import Network
from neurosim.core.neuron import Neuron
from neurosim.core.optimizer import Optimizer
from neurosim.core.subclassing import find_subclass_neurons, validate_overrides


@dataclass(slots=True)
class Message:
    """A neuron's o on its way downstream, or its δ on its way upstream."""

    sender: Neuron
    value: float


class Scheduler:
    """Runs samples through a network. A neuron runs when its inbox is complete.

    Of the neurons that are ready, the first in execution order runs first (in the backward pass,
    the last), so every run is the same. Each pass yields an event after each step.
    """

    def __init__(self, network: Network, loss: Loss) -> None:
        self.loss = loss
        self._wiring = wiring = network.wiring
        self._input_names, self._output_names = network.inputs, network.outputs
        self._masks = wiring.masks
        self._outputs = [network[name] for name in network.outputs]
        self._is_direct = [loss.is_direct(neuron.activation) for neuron in self._outputs]
        self._subclass_neurons = find_subclass_neurons(network)
        indices = range(wiring.input_count, len(wiring.neurons))
        self._sourceless = [k for k in indices if not wiring.neurons[k].incoming]
        self._sinks = [k for k in indices if not wiring.neurons[k].outgoing]

    def train_sample(
        self,
        inputs: Sequence[float],
        targets: Sequence[float],
        optimizer: Optimizer,
        batch_size: int | None,
        mask_scales: Sequence[float] = (),
    ) -> Iterator[Event]:
        """Run all passes of one sample. `batch_size` is None unless the sample ends its batch."""
        yield from self.forward(inputs, mask_scales)
        yield self.compute_loss(targets)
        yield from self.backward()
        yield from self.update(optimizer, batch_size)

    def forward(
        self, inputs: Sequence[float], mask_scales: Sequence[float] = ()
    ) -> Iterator[InputEvent | ForwardEvent]:
        """Start a sample with these `inputs`, and compute every o.

        In training, `mask_scales` has this sample's scale for each of `Wiring.masks`.
        """
        neurons = self._wiring.neurons
        for neuron in neurons:
            neuron.reset_sample_state()
        if self._masks:
            for k, (index, mask) in enumerate(self._masks.items()):
                neurons[index].mask = mask._replace(scale=mask_scales[k]) if mask_scales else mask
        ready = self._sourceless.copy()  # a heap of indices
        values = []
        for neuron, x in zip(neurons, inputs):
            values.append(o := neuron.set_output(x))
            self._deliver_output(Message(neuron, o), ready)
        yield InputEvent(self._input_names, values)
        while ready:
            neuron = neurons[heappop(ready)]
            event = neuron.forward()
            self._deliver_output(Message(neuron, event.o), ready)
            yield event

    def compute_loss(self, targets: Sequence[float]) -> LossEvent:
        """Compute E, and give each output its own error."""
        for neuron in self._subclass_neurons:
            validate_overrides(neuron, self.loss)
        z, o = self.get_predictions()
        terms, own_errors, error = [], [], 0.0
        for neuron, is_direct, y_k, z_k, o_k in zip(self._outputs, self._is_direct, targets, z, o):
            term = own_error = 0.0
            if not (isnan(y_k) and self.loss.uses_targets):
                term = self.loss.term(y_k, z_k, o_k)
                own_error = difference(y_k, o_k) if is_direct else self.loss.own_error(y_k, o_k)
            neuron.own_error, neuron.is_direct = own_error, is_direct
            error += term
            terms.append(term)
            own_errors.append(own_error)
        return LossEvent(self.loss.name, self._output_names, targets, o, terms, error, own_errors)

    def get_predictions(self) -> tuple[list[float], list[float]]:
        """Return the outputs' z and o, or under softmax ln p and p."""
        z: list[Any] = [neuron.z for neuron in self._outputs]
        o: list[Any] = [neuron.o for neuron in self._outputs]
        if self.loss.normalizes_outputs:
            softmax(len(o), o.copy(), o, z)
        return z, o

    def backward(self) -> Iterator[BackwardEvent]:
        """Compute every δ."""
        ready = [-k for k in reversed(self._sinks)]  # negated, so that the heap yields the last
        while ready:
            neuron = self._wiring.neurons[-heappop(ready)]
            event = neuron.backward()
            self._deliver_delta(Message(neuron, event.delta), ready)
            yield event

    def update(self, optimizer: Optimizer, batch_size: int | None) -> Iterator[UpdateEvent]:
        """Let every neuron update its parameters."""
        optimizer.begin_update(batch_size, self._wiring.shared_use_counts)
        for neuron in self._wiring.neurons[self._wiring.input_count :]:
            yield neuron.update(optimizer)

    def _deliver_output(self, message: Message, ready: list[int]) -> None:
        sender, o = message.sender.name, message.value
        for receiver in message.sender.receivers:
            receiver.inbox[sender] = o
            receiver.missing_count -= 1
            if not receiver.missing_count:
                heappush(ready, self._wiring.index_by_name[receiver.name])

    def _deliver_delta(self, message: Message, ready: list[int]) -> None:
        wiring, sender, delta = self._wiring, message.sender.name, message.value
        for name in reversed(message.sender.incoming):
            if (index := wiring.index_by_name[name]) < wiring.input_count:
                return  # the remaining receivers are inputs, which need no δ
            receiver = wiring.neurons[index]
            receiver.delta_inbox[sender] = delta
            if len(receiver.delta_inbox) == len(receiver.outgoing):
                heappush(ready, -index)
