"""The Debugger's editing commands. Each is one transaction on the journal."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from neurosim.core import Network
from neurosim.debug import execution
from neurosim.debug.breakpoints import Stop
from neurosim.debug.targets import get_parameter, resolve_parameters
from neurosim.debug.timeline import Timeline, UndoStep
from neurosim.errors import InputError
from neurosim.training import Position, Simulation
from neurosim.training.journal import Revision
from neurosim.values import (
    find_group_members,
    parse_reference,
    quote_name,
    resolve_name,
    unquote_name,
)

NEURON_SETTINGS = ("activation", "aggregation", "dropout")
SETTING_PATTERN = re.compile(rf"\s*({'|'.join(NEURON_SETTINGS)})\s*[(（](.+)[)）]\s*")
OPTION_PATTERN = re.compile(r"\s*+(?!(?:E|epoch|sample)\b)(?:training\.)?(stop\.)?(\w+)\s*")


class EditRecord(NamedTuple):
    """An edit in the journal. It is not applied while the debugger is at an earlier position."""

    position: Position
    description: str
    is_applied: bool


class Editor(ABC):
    """The base of Debugger that changes the simulation.

    An edit discards the future. A change of the structure or the options also restarts an
    unfinished sample. A method that raises InputError changes nothing.
    """

    sim: Simulation
    last_stop: Stop
    _is_editing = False

    @property
    def edits(self) -> list[EditRecord]:
        """The edits on the timeline, in the order of their positions."""
        journal, first = self._synchronize().journal, self._synchronize().first_cursor
        return [
            EditRecord(entry.position, entry.description, index < journal.cursor)
            for index, entry in enumerate(journal.entries[first:], first)
            if entry.description
        ]

    @contextmanager
    def edit(self, description: str) -> Iterator[Network]:
        """Make the edits in a `with` block one undo step, and yield the network.

        The block may call editing methods and change the network directly. If it raises an
        exception, or its result is not valid, all its edits are reverted.
        """
        if self._is_editing:
            yield self.sim.network
            return
        timeline, journal = self._synchronize(), self.sim.runner.state.journal
        if self.sim.divergence is not None:
            raise InputError("a number has overflowed, which no edit can undo; go back first")
        position, runner, self._is_editing = self.sim.position, self.sim.runner, True
        try:
            yield self.sim.network
            timeline.commit_edits(description)
        except BaseException:
            if journal.revision or timeline.is_reconfigured:
                cursor = journal.cursor
                revision = journal.revision or Revision(cursor, journal.entries[cursor:], position)
                step = timeline.create_undo_step("", revision._replace(position=position))
                _revert_step(timeline, step)
            raise
        finally:
            self._is_editing = False
        if self.sim.runner is not runner:
            self._discard_hits()

    def undo(self) -> str:
        """Revert the latest edit, go to where it was made, and return its description.

        The future that the edit discarded is restored. Raises InputError if there is no edit.
        """
        timeline = self._synchronize()
        self._require_no_transaction()
        if not timeline.undo_steps:
            raise InputError("there is no edit to undo", "to go back in time, use `reverse-step`")
        _revert_step(timeline, step := timeline.undo_steps.pop())
        self.last_stop = Stop("arrived")
        return step.description

    def set(self, target: str, value: Any) -> None:
        """Assign `value` to a parameter, a setting of a neuron or group, or a training option.

        Parameters
        ----------
        target
            `w(a, b)`, `theta(h)` or `bias(h)`; `activation(h)`, `aggregation(h)` or `dropout(h)`;
            or a key of `training`, such as `rate` or `stop.error`.
        value
            The new value. For a parameter or a dropout, a string is an expression.
        """
        with self.edit(f"set {target.strip()} = {str(value).strip()}") as network:
            if match := SETTING_PATTERN.fullmatch(target):
                setting, name = match[1], resolve_name(unquote_name(match[2].strip()), network)
                value = self._evaluate(value) if setting == "dropout" else value
                for member in find_group_members(name, network) or [name]:
                    setattr(network[member], setting, value)
            elif match := OPTION_PATTERN.fullmatch(target):
                is_stop_option, key = match.groups()
                stop = dict(self.sim.options.stop) | {key: value}
                self.sim.set_options(**{"stop": stop} if is_stop_option else {key: value})
            else:
                reference = parse_reference(target, network)
                parameter, number = get_parameter(reference, network), self._evaluate(value)
                parameter.value = -number if reference.kind == "bias" else number

    def freeze(self, what: str, frozen: bool = True) -> None:
        """Exclude the parameter `what`, or all those of the neuron `what`, from training."""
        with self.edit(f"{'freeze' if frozen else 'unfreeze'} {what}") as network:
            for parameter in resolve_parameters(what, network):
                parameter.frozen = frozen

    def unfreeze(self, what: str) -> None:
        """Include the parameter `what`, or all those of the neuron `what`, in training."""
        self.freeze(what, False)

    def add(self, name: str, activation: str | None = None, **keywords: Any) -> None:
        """Add a hidden neuron without links. The arguments are those of `Network.add_neuron`."""
        with self.edit(f"add {quote_name(str(name))} {activation or ''}".strip()) as network:
            if name in network.groups:
                raise InputError(f"there is already a group {name!r}; choose another name")
            network.add_neuron(name, activation, **keywords)

    def remove(self, name: str) -> list[tuple[str, str]]:
        """Remove a neuron and its links, and return each link as (source, target)."""
        with self.edit(f"remove {quote_name(str(name))}") as network:
            return network.remove(name)

    def link(self, source: str, target: str, weight: float | str | None = None) -> None:
        """Add a link. `weight` is a number, an expression, or None for the initial value."""
        suffix = "" if weight is None else f" = {str(weight).strip()}"
        with self.edit(f"link {_format_pair(source, target)}{suffix}") as network:
            network.link(source, target, self._evaluate(weight))

    def unlink(self, source: str, target: str) -> None:
        """Remove the link from `source` to `target`."""
        with self.edit(f"unlink {_format_pair(source, target)}") as network:
            network.unlink(source, target)

    def clamp(self, name: str, value: float | str) -> None:
        """Make a neuron or input send `value`, a number or an expression, and pass no δ back."""
        with self.edit(f"clamp {quote_name(str(name))} = {str(value).strip()}") as network:
            network[name].clamp = self._evaluate(value)

    def unclamp(self, name: str) -> None:
        """Make a clamped neuron send its own output again."""
        with self.edit(f"unclamp {quote_name(str(name))}") as network:
            if network[name].clamp is not None:
                network[name].clamp = None

    @abstractmethod
    def print(self, expression: str) -> float:
        """Return the current value of `expression`."""

    @abstractmethod
    def _synchronize(self) -> Timeline:
        """Return the timeline, updated for the external changes since the last command."""

    def _evaluate(self, value: Any) -> Any:
        return self.print(value) if isinstance(value, str) else value

    def _discard_hits(self) -> None:
        """Forget the last breakpoint hit or divergence, whose events a restart has discarded."""
        if self.last_stop.reason in ("breakpoint", "diverged"):
            self.last_stop = Stop("arrived")

    def _require_no_transaction(self) -> None:
        if self._is_editing:
            raise InputError("cannot move or undo inside `with debugger.edit(…)`; do it afterwards")


def _revert_step(timeline: Timeline, step: UndoStep) -> None:
    timeline.revert(step)
    position, sim = step.revision.position, timeline.sim
    execution.seek(timeline, position, force_restore=True, keep_events=step.has_events)
    if not step.has_events:
        sim.runner.clear_sample()
    timeline.record_position()


def _format_pair(source: str, target: str) -> str:
    return f"{quote_name(str(source))} {quote_name(str(target))}"
