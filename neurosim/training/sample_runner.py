"""Execution of one sample on the scheduler, and the checkpoints that include part of a sample."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from math import inf, isfinite
from typing import Any, cast

from neurosim.core import Event, EventOrder, LossEvent, Parameter, Scheduler
from neurosim.core.subclassing import (
    SubclassState,
    find_subclass_neurons,
    get_subclass_state,
    set_subclass_state,
)
from neurosim.data import Samples
from neurosim.errors import DivergenceError, InputError
from neurosim.training.best import BestEpoch, update_best
from neurosim.training.checkpoint import Checkpoint
from neurosim.training.divergence import find_non_finite
from neurosim.training.dropout import Dropout
from neurosim.training.event_reversal import Write, is_reversible, revert_event
from neurosim.training.history import History
from neurosim.training.journal import Assignment, JournalEntry, SetFrozen, SetValue
from neurosim.training.options import validate_epoch_limit
from neurosim.training.schedule import Position
from neurosim.training.state import TrainingState

type ErrorFunction = Callable[[Samples], float]  # returns the summed error of the test samples

MAX_REVERTED_EVENTS = 64  # for more, a replay needs less time and memory


class SampleRunner:
    """Runs the current sample of `state`, for one structure of the network.

    Attributes
    ----------
    events
        The events of the current sample, or between samples those of the last one.
    divergence
        The error for the last event, if that event has a non-finite number.
    """

    def __init__(self, state: TrainingState, scheduler: Scheduler) -> None:
        self.state, self._scheduler, network = state, scheduler, state.network
        self.order = EventOrder(network)
        self.dropout = Dropout(network.wiring)
        self.events: list[Event] = []
        self.divergence: DivergenceError | None = None
        self._computing_neurons: list[Any] = network.wiring.neurons[network.wiring.input_count :]
        self._subclass_neurons = find_subclass_neurons(network)
        self._has_custom_code = any(neuron.is_custom for neuron in network)
        self._remaining_events: Iterator[Event] | None = None  # None between samples
        self._redo_stack: list[tuple[Event, list[Write]]] = []  # before `_remaining_events`
        self._is_recording = True  # False while a neuron's code or a replay assigns parameters
        # The state at the start of the current sample:
        self._start_optimizer_state = state.optimizer.get_state()
        self._start_subclass_state: SubclassState | None = None
        self._start_cursor = 0
        self._start_progress = self._get_progress()
        network.parameters.listeners.add(self)

    @property
    def position(self) -> Position:
        """The current position. The end of a sample is the start of the next."""
        event_count = 0 if self._remaining_events is None else len(self.events)
        return Position(self.state.epoch, self.state.sample, event_count)

    def run_events(self, max_count: int | None, compute_test_error: ErrorFunction) -> None:
        """Run up to `max_count` events of the sample, and stop after one that diverges."""
        state = self.state
        if self.divergence is not None:
            raise self.divergence
        if self._remaining_events and state.network.active_sample_token is not self.events:
            raise InputError(
                "another Simulation has run this network in the middle of this one's sample; "
                "call restart_sample(), and give each a network.copy()"
            )
        try:
            self._is_recording = False
            if (remaining := self._remaining_events) is None:
                validate_epoch_limit(state.epoch)
                self._start_subclass_state = self._copy_subclass_state()
                remaining = self._begin_sample(state.schedule.get_row_index(self.position))
            elif self._redo_stack and self._get_sample_edits():
                remaining = self._replay_sample()
            if self._redo_stack:
                remaining = chain(self._redo_events(), remaining)
            if self._step(islice(remaining, max_count)) == self.order.last:
                self._end_sample(compute_test_error)
        except BaseException as error:  # from a Neuron subclass, or Ctrl-C
            self._abort_sample(error)
            raise
        finally:
            self._is_recording = True

    def run_sample(self, row_index: int, compute_test_error: ErrorFunction) -> None:
        """Run a whole sample with less overhead than `run_events`. Raises DivergenceError.

        The attributes of Neuron subclasses are not copied, because they can grow with each sample.
        """
        try:
            self._is_recording, self._start_subclass_state = False, None
            if self._has_custom_code or not self._try_unchecked(row_index):
                self._step(self._begin_sample(row_index))
                if self.divergence is not None:
                    raise self.divergence
            self._end_sample(compute_test_error)
        except BaseException as error:
            self._abort_sample(error)
            raise
        finally:
            self._is_recording = True

    def try_revert_events(self, kept_count: int) -> bool:
        """Revert all but the first `kept_count` of `events` if no replay is needed for that."""
        state, reverted = self.state, self.events[kept_count:]
        if (
            not kept_count
            or not 0 < len(reverted) <= MAX_REVERTED_EVENTS
            or self._has_custom_code
            or state.journal.cursor != self._start_cursor
            or not all(is_reversible(event, state.network) for event in reverted)
        ):
            return False
        state.epoch, state.sample, state.epoch_error, state.history, state.best = (
            self._start_progress
        )
        self._remaining_events, self.divergence = self._remaining_events or iter(()), None
        for event in reversed(reverted):
            writes = revert_event(
                event, state.network, state.optimizer, self._start_optimizer_state
            )
            self._redo_stack.append((self.events.pop(), writes))
        return True

    def create_checkpoint(self) -> Checkpoint:
        """Return the state at the current position."""
        state = self.state
        if self._remaining_events is None:
            optimizer_state, edits = state.optimizer.get_state(), []
            subclass_state = self._copy_subclass_state()
        else:
            optimizer_state, edits = self._start_optimizer_state, self._get_sample_edits()
            subclass_state = self._start_subclass_state
        return Checkpoint(
            self.position, state.epoch_error, state.history, optimizer_state,
            tuple(edits), state.best, subclass_state, state.configuration,
        )  # fmt: skip

    def restore_sample_start(self, checkpoint: Checkpoint) -> None:
        """Go to the start of the sample that contains `checkpoint`. The journal is unchanged."""
        state = self.state
        state.epoch, state.sample, _ = checkpoint.position
        state.epoch_error, state.history = checkpoint.epoch_error, checkpoint.history
        state.best = checkpoint.best
        state.optimizer.set_state(checkpoint.optimizer_state)
        self._restore_subclass_state(checkpoint.subclass_state)
        self.clear_sample()

    def clear_sample(self) -> None:
        """Discard the events and the neurons' values."""
        self._remaining_events = self.divergence = None
        self.state.network.active_sample_token = self.events = []
        for neuron in self.state.network:
            neuron.reset_sample_state()

    def restart_sample(self) -> None:
        """Undo the events of an unfinished sample, and keep its edits."""
        if self._remaining_events is not None:
            self.state.optimizer.set_state(self._start_optimizer_state)
            self._restore_subclass_state(self._start_subclass_state)
            self.replay_edits(entry.edit for entry in self._get_sample_edits())
            self._remaining_events = self.divergence = None

    def replay_edits(self, edits: Iterable[Assignment]) -> None:
        """Apply `edits` without recording them again."""
        try:
            self._is_recording = False
            for edit in edits:
                edit.apply(self.state)
        finally:
            self._is_recording = True

    def handle_assignment(self, parameter: Parameter, is_value: bool) -> None:
        """Record that the user changed the value of `parameter`, or else its frozen flag."""
        journal, index = self.state.journal, parameter.index
        if self._is_recording and (journal.is_persistent or self._remaining_events is not None):
            value = parameter.table.values[index]
            edit = SetValue(index, value) if is_value else SetFrozen(index, parameter.frozen, value)
            journal.record(self.position, edit)

    def _begin_sample(self, row_index: int) -> Iterator[Event]:
        state = self.state
        samples, journal = state.data.train, state.journal
        if journal.entries and not journal.is_persistent:
            journal.truncate(0)
        if (rate := state.options.get_rate(state.epoch)) != state.optimizer.hyperparameters.rate:
            state.optimizer.set_rate(rate)
        mask_scales = []
        if self.dropout.neuron_count:
            index = state.schedule.get_sample_index(Position(state.epoch, state.sample))
            mask_scales = self.dropout.compute_scales(state.options.seed, index, 1)[0].tolist()
        self._start_optimizer_state = state.optimizer.get_state()
        self._start_cursor, self._start_progress = journal.cursor, self._get_progress()
        self._redo_stack.clear()
        state.network.active_sample_token = self.events = []
        self._remaining_events = self._scheduler.train_sample(
            samples.inputs[row_index].tolist(),
            samples.targets[row_index].tolist(),
            state.optimizer,
            state.schedule.get_completed_batch_size(state.sample),
            mask_scales,
        )
        return self._remaining_events

    def _redo_events(self) -> Iterator[Event]:
        while self._redo_stack:
            event, writes = self._redo_stack.pop()
            for setter, owner, key, value in writes:
                setter(owner, key, value)
            yield event

    def _replay_sample(self) -> Iterator[Event]:
        """Run `events` again with their edits, which have made the redo stack invalid."""
        state, event_count = self.state, len(self.events)
        cursor, edits = self._start_cursor, self._get_sample_edits()
        state.optimizer.set_state(self._start_optimizer_state)
        remaining = self._begin_sample(state.schedule.get_row_index(self.position))
        self._start_cursor = cursor
        for position, edit, _ in edits:
            self._step(islice(remaining, position.event - len(self.events)))
            edit.apply(state)
        self._step(islice(remaining, event_count - len(self.events)))
        return remaining

    def _get_progress(self) -> tuple[int, int, float, History, BestEpoch | None]:
        state = self.state
        return state.epoch, state.sample, state.epoch_error, state.history, state.best

    def _end_sample(self, compute_test_error: ErrorFunction) -> None:
        state = self.state
        error = state.epoch_error + cast(LossEvent, self.events[self.order.error - 1]).error
        if state.sample < state.schedule.size:
            state.sample, state.epoch_error = state.sample + 1, error
        else:
            test, values = state.data.test, state.network.parameters.values
            test_error = None if test is None else [compute_test_error(test)]
            history = state.history.concatenate([error], test_error)
            state.best = update_best(state.best, history, state.options.stop, values)
            state.epoch, state.sample = state.epoch + 1, 1
            state.history, state.epoch_error = history, 0.0
        self._remaining_events = None

    def _abort_sample(self, error: BaseException) -> None:
        """Restart the sample. Convert an OverflowError, which `**` raises instead of giving inf."""
        self.restart_sample()
        if isinstance(error, OverflowError):
            _, name = self.order.locate_event(min(len(self.events) + 1, self.order.last))
            fault = name or self._computing_neurons[-1].name, "a number in its own code", inf
            raise DivergenceError(self.state.epoch, self.state.sample, *fault) from error

    def _step(self, events: Iterator[Event]) -> int | None:
        """Run `events`. Return the sample's event count, or None after an event that diverges."""
        for event in events:
            self.events.append(event)
            if fault := find_non_finite(event):
                self.divergence = DivergenceError(self.state.epoch, self.state.sample, *fault)
                return None
        return len(self.events)

    def _try_unchecked(self, row_index: int) -> bool:
        """Run all events with one overflow test. If that fails, undo them and return False."""
        events, optimizer = self._begin_sample(row_index), self.state.optimizer
        try:
            self.events += events
            checksum = cast(LossEvent, self.events[self.order.error - 1]).error
        except ArithmeticError, ValueError:  # a function received a non-finite number
            checksum = inf
        else:  # a sum is not finite if any term is not
            for neuron in self._computing_neurons:
                checksum += neuron.z + neuron.o + neuron.delta
            if optimizer.divisor is None:  # within a batch, only the sums change
                checksum += sum(optimizer.sums)
            else:
                checksum += sum(map(sum, (optimizer.table.values, *optimizer.variables.values())))
        if not isfinite(checksum):
            optimizer.set_state(self._start_optimizer_state)
        return isfinite(checksum)

    def _get_sample_edits(self) -> list[JournalEntry[Assignment]]:
        journal = self.state.journal
        return journal.entries[self._start_cursor : journal.cursor]

    def _copy_subclass_state(self) -> SubclassState | None:
        return get_subclass_state(self.state.network, self._subclass_neurons) or None

    def _restore_subclass_state(self, saved: SubclassState | None) -> None:
        if saved:  # it may be from a copy of the network that has other neuron classes
            network = self.state.network
            names = saved.keys() & {n.name for n in self._subclass_neurons if n.name in network}
            set_subclass_state(network, {name: saved[name] for name in names})
