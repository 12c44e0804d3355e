"""Neuron values and messages in flight, derived from the events of one sample."""

from collections.abc import Sequence

import numpy as np

from neurosim.core import BackwardEvent, Event, ForwardEvent, InputEvent, Network


class MessageState:
    """The state of the current sample after `events`.

    A message is in flight from the event that sends it until the event of its receiver.

    Attributes
    ----------
    o, delta
        Values by neuron index, NaN where not yet computed.
    forward, backward
        For each parameter use, whether its link has an activation or a δ in flight.
    is_latest
        For each parameter use, whether the latest event sent its message.
    phase, neuron
        The phase and neuron name of the latest event, or None.
    """

    def __init__(self, network: Network, events: Sequence[Event]) -> None:
        wiring = network.wiring
        self.o, self.delta = np.full((2, len(network)), np.nan)
        has_output, has_delta = np.zeros((2, len(network)), bool)
        for event in events:
            if isinstance(event, InputEvent):
                self.o[: wiring.input_count] = event.values
                has_output[: wiring.input_count] = True
            elif isinstance(event, ForwardEvent):
                index = wiring.index_by_name[event.neuron]
                self.o[index], has_output[index] = event.o, True
            elif isinstance(event, BackwardEvent):
                index = wiring.index_by_name[event.neuron]
                self.delta[index], has_delta[index] = event.delta, True
        source, target, _ = wiring.parameter_uses
        self.forward = (source >= 0) & has_output[source] & ~has_output[target]
        self.backward = (source >= wiring.input_count) & has_delta[target] & ~has_delta[source]
        self.phase = events[-1].phase if events else None
        self.neuron = events[-1].neuron if events else None
        # -2 matches no use: the source of a threshold is -1.
        current_index = -2 if self.neuron is None else wiring.index_by_name[self.neuron]
        self.is_latest = self.forward & ((source == current_index) | (self.phase == "input"))
        self.is_latest |= self.backward & (target == current_index)
