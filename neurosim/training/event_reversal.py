"""Reverting the last event of a sample in place, which is much faster than replaying the others.

Only the state that a user can read is reverted. The scheduler's generator stays ahead, so each
reverted event must be applied again before the generator resumes.
"""

from collections.abc import Callable
from operator import setitem
from typing import Any

from neurosim.core import (
    BackwardEvent,
    Event,
    ForwardEvent,
    Network,
    Optimizer,
    OptimizerState,
    UpdateEvent,
)

type Write = tuple[Callable[[Any, Any, Any], None], Any, Any, Any]  # setter, object, key, value


def is_reversible(event: Event, network: Network) -> bool:
    """Return False if `event` updates a shared parameter, whose previous sum is not recorded."""
    return not isinstance(event, UpdateEvent) or all(
        parameter.share is None for parameter in network[event.neuron].parameters
    )


def revert_event(
    event: Event, network: Network, optimizer: Optimizer, start: OptimizerState
) -> list[Write]:
    """Revert the latest `event`, and return the writes that apply it again.

    `start` is the state at the start of the sample, which must have no edit and no custom code.
    `event` must not be the InputEvent.
    """
    writes: list[Write] = []

    def assign(owner: object, **attributes: Any) -> None:
        for name, value in attributes.items():
            writes.append((setattr, owner, name, getattr(owner, name)))
            setattr(owner, name, value)

    if event.neuron is None:
        for name in network.outputs:
            assign(network[name], own_error=None, is_direct=False)
        return writes
    neuron, inboxes = network[event.neuron], []
    if isinstance(event, ForwardEvent):
        assign(neuron, net=None, z=None, o=None)
        inboxes = [receiver.inbox for receiver in neuron.receivers]
    elif isinstance(event, BackwardEvent):
        assign(neuron, derivative=None, error_sum=None, delta=None)
        inboxes = [source.delta_inbox for source in neuron.upstream if not source.is_input]
    else:
        if neuron is network.wiring.neurons[network.wiring.input_count]:  # the first update
            assign(optimizer, powers=start.powers)
        indices = [parameter.index for parameter in neuron.parameters]
        pairs = [(optimizer.table.values, start.values), (optimizer.sums, start.sums)]
        pairs += [(optimizer.variables[name], saved) for name, saved in start.variables.items()]
        for current, saved in pairs:
            for index in indices:
                writes.append((setitem, current, index, current[index]))
                current[index] = saved[index]
    return writes + [(setitem, inbox, neuron.name, inbox.pop(neuron.name)) for inbox in inboxes]
