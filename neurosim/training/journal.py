"""The changes that the user makes to a simulation, in the order of their positions."""

from typing import Any, NamedTuple, Protocol

from neurosim.core import Network, Parameter
from neurosim.training.schedule import Position


class EditTarget(Protocol):
    """The part of a simulation that an edit changes."""

    @property
    def network(self) -> Network:
        """The network that is trained."""


class SetValue(NamedTuple):
    """An assignment to `Parameter.value`."""

    parameter: int  # an index in the ParameterTable
    value: float

    def apply(self, simulation: EditTarget) -> None:
        """Assign the value."""
        Parameter(simulation.network.parameters, self.parameter, None).value = self.value


class SetFrozen(NamedTuple):
    """An assignment to `Parameter.frozen`."""

    parameter: int
    frozen: bool
    value: float  # not assigned; a saved model records it beside the flag

    def apply(self, simulation: EditTarget) -> None:
        """Assign the flag."""
        Parameter(simulation.network.parameters, self.parameter, None).frozen = self.frozen


type Assignment = SetValue | SetFrozen


class JournalEntry[E](NamedTuple):
    """An Assignment or a Reconfigure. Only the last entry of an undo step has a `description`."""

    position: Position
    edit: E
    description: str = ""


class Revision(NamedTuple):
    """A change of the journal, made at `position`. `entries[start:] = replaced` reverts it."""

    start: int
    replaced: list[JournalEntry[Any]]
    position: Position


class EditJournal:
    """A list of edits with a cursor, like an editor's undo stack.

    Attributes
    ----------
    entries
        The edits, oldest first.
    cursor
        The number of entries that the current state includes. The others are pending: a debugger
        has gone back before them, and replays them on its way forward.
    version
        A counter of the changes to `entries`.
    revision
        The changes to `entries` that a debugger has not yet made into an undo step.
    is_persistent
        Whether the entries of finished samples are kept. Only a debugger needs them.
    """

    def __init__(self) -> None:
        self.entries: list[JournalEntry[Any]] = []
        self.revision: Revision | None = None
        self.cursor = self.version = 0
        self.is_persistent = False

    @property
    def next_position(self) -> Position | None:
        """The position of the first pending entry, if there is one."""
        return self.entries[self.cursor].position if self.cursor < len(self.entries) else None

    def record(self, position: Position, edit: Assignment) -> None:
        """Add an assignment that was just made, and discard the pending entries."""
        self.replace_entries(self.cursor, [JournalEntry(position, edit)], position)

    def replace_entries(
        self, start: int, entries: list[JournalEntry[Any]], position: Position
    ) -> None:
        """Replace the entries from index `start` by `entries`, and extend `revision`."""
        end, replaced, position = self.revision or (len(self.entries), [], position)
        if self.revision is None or start < end:
            self.revision = Revision(start, self.entries[start:end] + replaced, position)
        self.entries[start:] = entries
        self.cursor = len(self.entries)
        self.version += 1

    def revert(self, revision: Revision) -> None:
        """Undo `revision`, which must be the latest. The restored entries are pending."""
        self.entries[revision.start :] = revision.replaced
        self.cursor, self.revision = revision.start, None
        self.version += 1

    def truncate(self, entry_count: int) -> None:
        """Keep the first `entry_count` entries, and move the cursor to their end."""
        self.version += entry_count < len(self.entries)
        del self.entries[entry_count:]
        self.cursor, self.revision = entry_count, None
