"""Breakpoints, and the result of a command that changes the position."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from neurosim.core import PHASES, EventOrder, Network
from neurosim.errors import InputError, format_suggestion
from neurosim.values import Expression, Reference, find_group_members, parse_expression, quote_name


class Breakpoint(NamedTuple):
    """Stops just after an event of `neuron` in `phase`, if `expression` holds there.

    `neuron` may be a group. With neither, it tests at each sample's end, or with a metric at each
    epoch's end. A watch stops when its expression has changed.
    """

    number: int
    neuron: str | None = None
    phase: str | None = None
    expression: Expression | None = None
    is_watch: bool = False

    def __str__(self) -> str:
        """Return the command that sets it."""
        if self.is_watch:
            return f"watch {self.expression}"
        condition = f"if {self.expression}" if self.expression else None
        is_keyword = self.neuron in (*PHASES, "if")
        neuron = f'"{self.neuron}"' if is_keyword else self.neuron and quote_name(self.neuron)
        return " ".join(filter(None, ("break", neuron, self.phase, condition)))

    def find_tests(self, network: Network) -> dict[int, Expression | None]:
        """Return the condition to test after each event, by the event's number.

        Raises
        ------
        InputError
            If `network` lacks a name, or no event has all values of the condition.
        """
        order = EventOrder(network)
        events = self._select_events(network, order)
        if self.expression is None:
            return dict.fromkeys(events)
        expression = parse_expression(self.expression.text, network, allow_unbound=True)
        references = expression.references
        if expression.has_metric and (self.is_watch or self.neuron or self.phase):
            metric = next(reference for reference in references if reference.is_metric)
            raise InputError(
                f"{metric} is known only at the end of an epoch", "write `break if CONDITION`"
            )
        unbound = [reference for reference in references if reference.is_unbound]
        bound = [reference for reference in references if not reference.is_unbound]
        events = events[bisect_left(events, _require_available(bound, network, events[-1])) :]
        if not unbound:
            return dict.fromkeys(events, expression)
        tests: dict[int, Expression | None] = {}
        error = InputError(
            f"{unbound[0]} needs a neuron",
            f"write {unbound[0]}(NEURON), or break on a neuron or on forward, backward or update",
        )
        for event in events if self.neuron or self.phase else ():
            if (name := order.locate_event(event)[1]) is not None:
                try:
                    _require_available(
                        [Reference(r.kind, (name,)) for r in unbound], network, event
                    )
                    tests[event] = expression.bind_neuron(name)
                except InputError as reason:  # for example, this neuron has no threshold
                    error = reason
        if not tests:
            raise error
        return tests

    def _select_events(self, network: Network, order: EventOrder) -> Sequence[int]:
        if self.phase is not None and self.phase not in PHASES:
            raise InputError(
                f"{self.phase!r} is not a phase; {format_suggestion(self.phase, PHASES)}"
            )
        if self.neuron is None:
            return [order.last] if self.phase is None else order.phases[self.phase]
        numbers_by_phase: defaultdict[str, set[int]] = defaultdict(set)
        for name in find_group_members(self.neuron, network) or [self.neuron]:
            if network[name].is_input:
                numbers_by_phase["input"].add(1)
            else:
                for phase in ("forward", "backward", "update"):
                    numbers_by_phase[phase].add(order.get_number(name, phase))
        if self.phase is None:
            return sorted(set().union(*numbers_by_phase.values()))
        if self.phase not in numbers_by_phase:
            raise InputError(
                f"{self.neuron} has no {self.phase} event; use {' or '.join(numbers_by_phase)}"
            )
        return sorted(numbers_by_phase[self.phase])


def _require_available(references: Sequence[Reference], network: Network, last_event: int) -> int:
    """Return the first event that has all `references`. Raise InputError if after `last_event`."""
    latest_event, order = 0, EventOrder(network)
    for reference in references:
        reference.validate(network)
        latest_event = max(latest_event, reference.get_first_available_event(network))
        if latest_event > last_event:
            raise InputError(
                f"{reference} is not known at {order.describe_event(last_event)}; "
                f"it comes with {order.describe_event(latest_event)}, so break there or later"
            )
    return latest_event


class Hit(NamedTuple):
    """A breakpoint that held. A watch comes with its value before and after the sample."""

    breakpoint: Breakpoint
    old: float | None = None
    new: float | None = None
    condition: Expression | None = None  # as it was tested, with the neuron of the event


class Stop(NamedTuple):
    """The reason why a command that changes the position has stopped."""

    reason: Literal[
        "arrived",  # at the target position
        "breakpoint",
        "paused",
        "diverged",  # the last event holds a number that is not finite: see Simulation.divergence
        "finished",  # training ends here
        "beginning",  # there is no earlier position
    ]
    hits: Sequence[Hit] = ()
