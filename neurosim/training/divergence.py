"""Finding the first number in an event that is not finite."""

from itertools import chain
from math import isfinite
from operator import itemgetter

from neurosim.core import BackwardEvent, Event, ForwardEvent, LossEvent, UpdateEvent

_get_value_after = itemgetter(2)  # of a row of an UpdateEvent


def find_non_finite(event: Event) -> tuple[str, str, float] | None:
    """Return the neuron, name and value of the first non-finite number in `event`, or None."""
    if type(event) is ForwardEvent:
        if not isfinite(event.z):
            return event.neuron, "z", event.z
        return None if isfinite(event.o) else (event.neuron, f"o = f({event.z:g})", event.o)
    if type(event) is BackwardEvent:
        return None if isfinite(event.delta) else (event.neuron, "δ", event.delta)
    if type(event) is UpdateEvent:
        # A sum is not finite if a term is not. This test is much faster than `event.changes`.
        if event.ends_batch and not event.rule.state_names:  # an overflow reaches the parameter
            checksum = sum(map(_get_value_after, event.rows))
        else:
            checksum = sum(filter(None, chain.from_iterable(event.rows)))
        if not isfinite(checksum):
            return _find_in_update(event)
    elif type(event) is LossEvent and not isfinite(event.error):
        _, name = max(zip(event.terms, event.outputs), key=lambda t: (not isfinite(t[0]), t[0]))
        return name, "E", event.error
    return None


def _find_in_update(event: UpdateEvent) -> tuple[str, str, float] | None:
    state_prefixes = [f"the {name.replace('_', ' ')} of " for name in event.rule.state_names]
    for change in event.changes:
        for prefix, value in (
            ("", change.after),
            ("the summed gradient of ", change.total),
            *zip(state_prefixes, change.state_after),
        ):
            if value is not None and not isfinite(value):
                name = event.neuron
                symbol = (
                    f"theta({name})" if change.source is None else f"w({change.source}, {name})"
                )
                return name, prefix + symbol, value
    return None
