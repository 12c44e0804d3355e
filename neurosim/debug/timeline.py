"""The past of a simulation: checkpoints, from which the journal leads to any position."""

from bisect import bisect_right
from time import perf_counter
from typing import NamedTuple

from neurosim.debug.checkpoints import CheckpointStore
from neurosim.errors import format_count
from neurosim.training import Checkpoint, History, JournalEntry, Position, SetValue, Simulation
from neurosim.training.checkpoint import Reconfigure
from neurosim.training.journal import Assignment, Revision
from neurosim.values import Reference

_RUN_TO_COPY_RATIO = 20  # the minimum run time between copies of subclass state, in copy times


class UndoStep(NamedTuple):
    """What `Timeline.revert` needs to return to the state before an edit."""

    description: str
    revision: Revision
    has_events: bool  # False if the position was displayed as the start of a sample
    furthest: Position
    history: History


class Timeline:
    """Stores and restores checkpoints, and converts between event counts and positions.

    Positions are normalized: the end of a sample is written as the start of the next. The state at
    a position includes the edits that were made there.

    Attributes
    ----------
    beginning
        The earliest position that can be restored.
    history
        The errors up to the furthest position that was reached since the last edit.
    undo_steps
        The edits that can be undone, oldest first.
    """

    def __init__(self, sim: Simulation, memory_budget: int) -> None:
        checkpoint = sim.checkpoint()
        self.sim, self.journal = sim, sim.runner.state.journal
        self.journal.is_persistent = True
        self.journal.truncate(self.journal.cursor)
        self.beginning = checkpoint.position._replace(event=0)
        self.first_cursor = self.journal.cursor - len(checkpoint.edits)
        self.undo_steps: list[UndoStep] = []
        self._checkpoints = CheckpointStore(
            sim.schedule.get_sample_index(self.beginning),
            checkpoint._replace(position=self.beginning, edits=()),
            self.first_cursor,
            memory_budget,
        )
        self._next_checkpoint_time = 0.0
        # The first sample index and the event count of each interval with one structure.
        self._interval_starts, self._event_counts = [-(2**128)], [sim.events_per_sample]
        self._wiring = sim.network.wiring  # of the state that the journal describes
        self._journal_version = self.journal.version
        self._furthest, self.history = sim.position, sim.history
        if sim.position == self.beginning:
            sim.runner.clear_sample()  # the previous sample cannot be restored
        self.record_position()

    @property
    def display_position(self) -> Position:
        """The position within the sample whose events the simulation holds."""
        sim = self.sim
        if sim.position.event or not sim.events:
            return sim.position
        return self.get_sample_start(sim.position)._replace(event=len(sim.events))

    @property
    def unedited_start(self) -> Checkpoint | None:
        """The first checkpoint, if no edit lies between it and the current position."""
        checkpoint, cursor = self._checkpoints.find_latest(self._get_index(self.beginning))
        return checkpoint if cursor == self.journal.cursor else None

    @property
    def is_stale(self) -> bool:
        """Whether other code moved the simulation, or another timeline edited it."""
        sim, journal = self.sim, self.journal
        is_restarted = self.is_reconfigured and sim.position == self._position._replace(event=0)
        return (
            sim.network.active_sample_token is not self._sample_token
            or (sim.position != self._position and not is_restarted)
            or (journal.version != self._journal_version and journal.revision is None)
        )

    @property
    def is_reconfigured(self) -> bool:
        """Whether the structure or the options have a change that is not in the journal."""
        return self.sim.network.wiring is not self._wiring

    def get_event_count(self, position: Position) -> int:
        """Return the number of events in the sample of `position`."""
        index = self._get_index(position)
        return self._event_counts[bisect_right(self._interval_starts, index) - 1]

    def offset(self, position: Position, event_count: int) -> Position:
        """Return the position `event_count` events after `position`, or before it if negative."""
        starts, counts = self._interval_starts, self._event_counts
        index, event = self._get_index(position), position.event + event_count
        k = bisect_right(starts, index) - 1
        while True:
            target_index = index + event // counts[k]
            if k + 1 < len(starts) and target_index >= starts[k + 1]:
                boundary, direction = starts[k + 1], 1
            elif k and target_index < starts[k]:
                boundary, direction = starts[k], -1
            else:
                target = self.sim.schedule.get_position(target_index)
                return target._replace(event=event % counts[k])
            index, event, k = boundary, event - (boundary - index) * counts[k], k + direction

    def get_sample_start(self, position: Position) -> Position:
        """Return the start of the sample that has the last event before `position`."""
        return max(self.offset(position, -1), self.beginning)._replace(event=0)

    def save_checkpoint(self) -> None:
        """Store the current state, which must be at the start of a sample."""
        index, start_time = self._get_index(self.sim.position), perf_counter()
        if index not in self._checkpoints and start_time >= self._next_checkpoint_time:
            checkpoint = self.sim.checkpoint()
            self._checkpoints.add(index, checkpoint, self.journal.cursor)
            if checkpoint.subclass_state:  # its size has no limit
                copy_seconds = perf_counter() - start_time
                self._next_checkpoint_time = start_time + _RUN_TO_COPY_RATIO * copy_seconds

    def restore_nearest_checkpoint(self, target: Position, *, force_restore: bool = False) -> None:
        """Restore the last checkpoint before `target`, unless the current position is nearer.

        If `target` is a few events back in the same sample, revert those events instead.
        """
        sim = self.sim
        is_same_sample = target[:2] == self.display_position[:2]
        if is_same_sample and not force_restore and sim.runner.try_revert_events(target.event):
            return
        index = self._get_index(self.get_sample_start(target))
        checkpoint, cursor = self._checkpoints.find_latest(index)
        lacks_events = sim.position == target and not sim.events
        if force_restore or lacks_events or not checkpoint.position <= sim.position <= target:
            self._restore_checkpoint(checkpoint)
            self.journal.cursor = cursor
            self.replay_edits()

    def replay_edits(self, keep_events: bool = False) -> bool:
        """Apply the pending edits at the current position, and return whether there were any.

        A Reconfigure discards the last sample's events, so with `keep_events` it stays pending.
        """
        journal, start = self.journal, self.journal.cursor
        while journal.cursor < len(journal.entries) and journal.next_position == self.sim.position:
            if not isinstance(edit := journal.entries[journal.cursor].edit, Reconfigure):
                self.sim.runner.replay_edits([edit])
            elif keep_events:
                break
            else:
                self._restore_checkpoint(edit.result)
            journal.cursor += 1
        return journal.cursor > start

    def commit_edits(self, description: str = "") -> None:
        """Make the edits since the last call one undo step, and discard the future.

        Raises
        ------
        InputError
            If the edited network does not fit the loss or the data.
        """
        sim, journal = self.sim, self.journal
        if self.is_reconfigured:
            self._record_reconfiguration()
            description = description or "change the network or the options from Python"
        if (revision := journal.revision) is None:
            return
        if not description:
            description = self._describe_assignment(journal.entries[-1].edit)
            if other_count := len(journal.entries) - revision.start - 1:
                description += f", and {format_count(other_count, 'other assignment')}"
        journal.entries[-1] = journal.entries[-1]._replace(description=description)
        journal.revision = None
        self.undo_steps.append(self.create_undo_step(description, revision))
        self._handle_revision(revision)
        self._furthest, self.history = sim.position, sim.history
        self.record_position()

    def create_undo_step(self, description: str, revision: Revision) -> UndoStep:
        """Return the step that undoes `revision`, which is not committed yet."""
        has_events = self._has_events or revision.position != self._position
        return UndoStep(description, revision, has_events, self._furthest, self.history)

    def revert(self, step: UndoStep) -> None:
        """Restore the journal and the future from before `step`. The caller must then seek."""
        self.journal.revert(step.revision)
        self._handle_revision(step.revision)
        self._furthest, self.history = step.furthest, step.history

    def record_position(self) -> None:
        """Store the position, so that `is_stale` can detect external changes."""
        sim = self.sim
        self._position, self._has_events = sim.position, bool(sim.events)
        self._sample_token = sim.network.active_sample_token
        if sim.position > self._furthest:
            self._furthest, self.history = sim.position, sim.history

    def _restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.sim.restore(checkpoint)
        self._wiring = self.sim.network.wiring

    def _record_reconfiguration(self) -> None:
        """Restart the sample, and replace the uncommitted entries by one Reconfigure."""
        sim, journal = self.sim, self.journal
        sim.synchronize_structure()
        start, _ = sim.position, sim.data  # reading the data validates it
        first = end = journal.revision.start if journal.revision else journal.cursor
        while first > self.first_cursor and journal.entries[first - 1].position > start:
            first -= 1  # an assignment in mid-sample moves to the sample's start
        entries = [entry._replace(position=start) for entry in journal.entries[first:end]]
        entries.append(JournalEntry(start, Reconfigure(sim.checkpoint())))
        is_same_sample = self._position[:2] == start[:2]
        journal.replace_entries(first, entries, self._position if is_same_sample else start)
        sim.runner.clear_sample()
        self._wiring = sim.network.wiring

    def _handle_revision(self, revision: Revision) -> None:
        """Discard the checkpoints and the event counts that `revision` has made invalid."""
        self._journal_version = self.journal.version
        self._checkpoints.discard_after(self._get_index(revision.position), revision.start)
        del self._interval_starts[1:], self._event_counts[1:]
        for position, edit, _ in self.journal.entries[self.first_cursor :]:
            if isinstance(edit, Reconfigure) and edit.result.configuration:
                self._interval_starts.append(self._get_index(position))
                self._event_counts.append(edit.result.configuration.event_count)

    def _describe_assignment(self, edit: Assignment) -> str:
        names, uses = self._wiring.names, self._wiring.parameter_uses
        name = "a removed parameter"
        for use in (uses.parameter == edit.parameter).nonzero()[0][:1]:
            source, target = uses.source[use], names[uses.target[use]]
            is_threshold = source < 0
            neurons = (target,) if is_threshold else (names[source], target)
            name = str(Reference("theta" if is_threshold else "w", neurons))
        if isinstance(edit, SetValue):
            return f"set {name} = {edit.value:g}"
        return f"{'freeze' if edit.frozen else 'unfreeze'} {name}"

    def _get_index(self, position: Position) -> int:
        return self.sim.schedule.get_sample_index(position)
