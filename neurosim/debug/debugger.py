"""The Debugger: a method for each command. It prints nothing."""

import threading
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from neurosim import plot
from neurosim.analysis.diagnose import Diagnosis, diagnose
from neurosim.analysis.gradcheck import GradientCheck, gradcheck
from neurosim.core import Event, EventOrder
from neurosim.debug import execution
from neurosim.debug.breakpoints import Breakpoint, Stop
from neurosim.debug.checkpoints import DEFAULT_MEMORY_BUDGET
from neurosim.debug.editor import Editor
from neurosim.debug.inspector import Inspector
from neurosim.debug.timeline import Timeline
from neurosim.debug.value_history import ValueHistory, record_history
from neurosim.errors import InputError, format_names, format_suggestion
from neurosim.files import PathLike
from neurosim.scenario import save
from neurosim.training import (
    History,
    Position,
    Progress,
    Simulation,
    require_simulation,
    validate_epoch_limit,
)
from neurosim.training.recorder import Interval
from neurosim.training.run_values import validate_metrics
from neurosim.values import Expression, parse_expression, unquote_name


class Debugger(Inspector, Editor):
    """Runs a Simulation forward and backward, back to its position when the Debugger was created.

    A change of the network or the options from Python counts as an edit. If other code trains or
    restores the Simulation, its new position becomes the earliest one.

    Parameters
    ----------
    sim
        The simulation to debug.
    memory
        The maximum size of the stored checkpoints, in bytes.
    """

    def __init__(self, sim: Simulation, *, memory: int = DEFAULT_MEMORY_BUDGET) -> None:
        self.sim = require_simulation(sim, "Debugger")
        self.breakpoints: list[Breakpoint] = []  # including the watches
        self.displays: dict[int, Expression] = {}
        self.progress: Progress = None  # called often during a run; True pauses it
        self.last_stop: Stop
        self._memory_budget, self._is_executing = memory, False
        self._numbers = count(1)
        self._is_running = threading.Event()  # cleared by `pause`
        self._reset_timeline()

    # The position.

    @property
    def position(self) -> Position:
        """The position. Between samples it is the end of the first, but after `goto` a start."""
        return self._synchronize().display_position

    @property
    def events(self) -> list[Event]:
        """The events of this sample so far."""
        self._synchronize()
        return self.sim.events

    @property
    def event(self) -> Event | None:
        """The last event, or None at the start of a sample."""
        return self.events[-1] if self.events else None

    @property
    def beginning(self) -> Position:
        """The earliest position that can be reached."""
        return self._synchronize().beginning

    @property
    def error_history(self) -> History:
        """The errors up to the furthest epoch that was reached, also after going back."""
        return max(self._timeline.history, self.sim.history, key=len)

    @property
    def finish_reason(self) -> str | None:
        """Why training ends at this position, if it does."""
        sim, epochs, reason = self.sim, len(self.sim.history), self.sim.stop_reason
        if not epochs or sim.position[1:] != (1, 0):
            return None
        if reason and sim.history.find_early_stop(sim.options.stop, 0) == (epochs, reason):
            return reason
        return None if epochs % self._epochs_per_run else "the last epoch is done"

    def get_event_count(self, epoch: int, sample: int) -> int:
        """Return the number of events in `sample` of `epoch`, which depends on earlier edits."""
        return self._synchronize().get_event_count(Position(epoch, sample))

    # Execution. All commands stop at a non-finite number, and all but `goto` at a breakpoint.

    def step(self, events: int = 1) -> Stop:
        """Run `events` events."""
        return self._run_forward(
            self._synchronize().offset(self.sim.position, _validate_count(events))
        )

    def next(self) -> Stop:
        """Run to the end of the phase that the next event belongs to."""
        event = self._synchronize().offset(self.sim.position, 0).event
        order = EventOrder(self.sim.network)
        phase, _ = order.locate_event(event + 1)
        return self.step(order.phases[phase][-1] - event)

    def finish(self) -> Stop:
        """Run to the end of this sample."""
        epoch, sample, event = self._synchronize().offset(self.sim.position, 0)
        return self.step(self.get_event_count(epoch, sample) - event)

    def continue_(self, samples: int | None = None) -> Stop:
        """Run until a breakpoint, the end of training, or `samples` samples.

        If training has ended, run for another `options.epochs` epochs.
        """
        timeline, sim = self._synchronize(), self.sim
        if self.finish_reason and self.last_stop.reason not in ("finished", "beginning"):
            return self._execute(lambda: Stop("finished"))
        position, epoch_count = timeline.offset(sim.position, 0), self._epochs_per_run
        end = Position(((position.epoch - 1) // epoch_count + 1) * epoch_count + 1)
        if samples is not None:
            end = min(end, sim.schedule.offset(position, _validate_count(samples)))
        early_stopping = not sim.history or not sim.history.find_early_stop(sim.options.stop, 0)
        if self._run_forward(end, early_stopping).reason == "arrived" and self.finish_reason:
            self.last_stop = Stop("finished")
        return self.last_stop

    def reverse_step(self, events: int = 1) -> Stop:
        """Undo `events` events."""
        return self._run_backward(
            self._synchronize().offset(self.sim.position, -_validate_count(events))
        )

    def reverse_continue(self) -> Stop:
        """Go back to the latest position at which a breakpoint held, or else to the beginning."""
        timeline = self._synchronize()
        return self._run_backward(timeline.offset(timeline.beginning, -1))

    def goto(self, epoch: int, sample: int = 1, event: int = 0) -> Stop:
        """Go to `event` events into `sample` of `epoch`, earlier or later.

        Raises
        ------
        InputError
            If that position does not exist, or is before `beginning`.
        """
        timeline, size = self._synchronize(), self.sim.schedule.size
        if epoch < 1:
            raise InputError(f"there is no epoch {epoch}; epochs count from 1")
        validate_epoch_limit(epoch - 1 if (sample, event) == (1, 0) else epoch)
        if not 1 <= sample <= size:
            raise InputError(f"there is no sample {sample}; an epoch has 1 to {size:,}")
        if not 0 <= event <= (event_count := self.get_event_count(epoch, sample)):
            raise InputError(f"there is no event {event}; a sample has 1 to {event_count:,}")
        target = timeline.offset(Position(epoch, sample), event)
        if target < timeline.beginning:
            raise InputError(
                f"epoch {epoch}, sample {sample} came before this run was opened, in epoch "
                f"{self.beginning.epoch}, sample {self.beginning.sample}; "
                "debug the untrained scenario to go there"
            )

        def seek() -> Stop:
            stop = execution.seek(timeline, target, self._should_pause)
            if stop.reason == "arrived" and not event:
                self.sim.runner.clear_sample()
            return stop

        return self._execute(seek)

    def pause(self) -> bool:
        """Ask the running command to stop, from any thread. Return whether one was running."""
        was_running = self._is_running.is_set()
        self._is_running.clear()
        return was_running

    # Breakpoints.

    def break_(
        self, neuron: str | None = None, phase: str | None = None, condition: str | None = None
    ) -> Breakpoint:
        """Stop just after the events of a neuron, of a phase or of both, where `condition` holds.

        `neuron` may be a group. A condition alone is tested at each sample's end, or with a metric
        at each epoch's end. A value without a neuron, such as `delta`, is the event's.
        """
        if (neuron, phase, condition) == (None, None, None):
            raise InputError("a breakpoint needs a neuron, a phase or a condition; give one")
        network, expression = self.sim.network, None
        if condition is not None:
            expression = parse_expression(condition, network, allow_unbound=True)
        return self._add_breakpoint(Breakpoint(0, neuron, phase, expression))

    def watch(self, expression: str) -> Breakpoint:
        """Stop at the end of each sample that changes the expression's value."""
        return self._add_breakpoint(
            Breakpoint(0, None, None, parse_expression(expression, self.sim.network), True)
        )

    def display(self, expression: str) -> int:
        """Add `expression` to `displays`, which are shown at each stop, and return its number."""
        parsed = parse_expression(expression, self.sim.network)
        self.displays[number := next(self._numbers)] = parsed
        return number

    def delete(self, *numbers: int) -> None:
        """Remove these breakpoints, watches and displays, or else all of them."""
        known = sorted([*(point.number for point in self.breakpoints), *self.displays])
        for number in numbers:
            if number not in known:
                choices = f"choose from {format_names(map(str, known))}" if known else "none is set"
                raise InputError(f"there is no breakpoint, watch or display {number}; {choices}")
        deleted = numbers or known
        self.breakpoints = [point for point in self.breakpoints if point.number not in deleted]
        self.displays = {
            k: expression for k, expression in self.displays.items() if k not in deleted
        }

    # Analyses and files. They do not change the state.

    def history(
        self, expressions: str | Sequence[str], every: Interval | None = None
    ) -> ValueHistory:
        """Return the values of `expressions` from the beginning to the current position.

        `every` is "sample", "epoch", or None to choose by the length of the run. An expression is
        NaN where the network lacks its neuron.

        Raises
        ------
        InputError
            If an expression is invalid throughout the run, or the result is empty or too large.
        """
        self._require_no_transaction()
        texts = [expressions] if isinstance(expressions, str) else expressions
        return record_history(self._synchronize(), texts, every)

    def gradcheck(self) -> GradientCheck:
        """Compare this sample's gradients, at the present weights, with finite differences."""
        index = self.sim.schedule.get_row_index(self.position)
        return gradcheck(self.sim, [self.sim.data.train.get_row_number(index)])

    def diagnose(self) -> Diagnosis:
        """Return the reasons why the network in its current state does not learn."""
        return diagnose(self.sim, self._synchronize().unedited_start)

    def plot(
        self,
        path: PathLike,
        around: str | None = None,
        notation: str = "bias",
        kind: str = "network",
        *,
        symbols: bool = False,
        paths: int | None = None,
        of: Sequence[str] = (),
    ) -> list[str]:
        """Write a figure of the current state as PNG, SVG or PDF, and return notes for the user.

        `around`, `notation`, `symbols` and `paths` are those of `plot.network`. `of` has the
        expressions of a history or surface, or the one neuron of an activation or of `paths`.
        """
        if kind not in plot.KINDS:
            raise InputError(f"there is no figure {kind!r}; {format_suggestion(kind, plot.KINDS)}")
        if kind != "network" and (around is not None or symbols or paths is not None):
            raise InputError(
                f"only the network takes `around`, `symbols` or `paths`, not the {kind}"
            )
        plot.validate_path(path)
        sim, figure, texts = self.sim, getattr(plot, kind), [of] if isinstance(of, str) else of
        if kind in ("history", "surface"):
            texts = plot.resolve_expressions(kind, sim.network, texts)
            sample_count = sim.schedule.get_sample_index(self.position)
            history = self.history(texts, plot.select_interval(sim.network, texts, sample_count))
            return plot.save(path, figure, plot.Trajectory(sim, *history))
        if len(texts) > (kind == "activation" or paths is not None):
            fix = "`of` takes one neuron for activation or paths, or values for history or surface"
            raise InputError(f"cannot draw the {kind} of {format_names(texts)}", fix)
        options: dict[str, Any] = {}
        if kind in ("network", "activation"):
            options |= {"notation": notation, "neuron": unquote_name(texts[0]) if texts else None}
        if kind == "network":
            options |= {"around": around, "symbols": symbols, "paths": paths}
            if evaluation := self.selected_row:
                options |= {"colour": "delta" if paths else "o", "sample": evaluation.row}
            else:
                options["events"] = self.events
        return plot.save(path, figure, sim, **options)

    def save(self, path: PathLike) -> None:
        """Write a model that resumes at this position, also in the middle of a sample."""
        self._synchronize()
        save(self.sim, path)

    def _reset_timeline(self) -> None:
        self._timeline = Timeline(self.sim, self._memory_budget)
        self.last_stop = Stop("beginning" if self.sim.divergence is None else "diverged")

    def _synchronize(self) -> Timeline:
        """Return the timeline, updated for the external changes since the last command."""
        if self._is_editing:  # the transaction is committed when it ends
            self.sim.synchronize_structure()
        elif not self._is_executing and self._timeline.is_stale:
            self._reset_timeline()
        else:
            if self._timeline.is_reconfigured:
                self._discard_hits()
            self._timeline.commit_edits()
        return self._timeline

    @property
    def _epochs_per_run(self) -> int:
        return max(self.sim.options.epochs, 1)

    def _run_forward(self, target: Position, early_stopping: bool = False) -> Stop:
        condition = execution.StopCondition(
            self._timeline, target, self.breakpoints, self._should_pause, early_stopping
        )
        return self._execute(lambda: execution.run_until(condition))

    def _run_backward(self, target: Position) -> Stop:
        timeline, points = self._timeline, self.breakpoints
        return self._execute(
            lambda: execution.run_backward(timeline, target, points, self._should_pause)
        )

    def _execute(self, command: Callable[[], Stop]) -> Stop:
        timeline = self._timeline
        self._require_no_transaction()
        self.clear_row()
        self.last_stop, self._is_executing = Stop("paused"), True
        self._is_running.set()
        try:
            self.last_stop = command()
        except BaseException:  # Ctrl-C, or an error in a Neuron subclass: rebuild the state
            execution.seek(timeline, self.sim.position, force_restore=True)
            raise
        finally:
            self._is_running.clear()
            self._is_executing = False
            timeline.record_position()
        return self.last_stop

    def _should_pause(self) -> bool:
        if self.progress is not None and self.progress(self.sim):
            self.pause()
        self._timeline.commit_edits()  # `progress` may have made an edit
        return not self._is_running.is_set()

    def _add_breakpoint(self, point: Breakpoint) -> Breakpoint:
        point.find_tests(self.sim.network)  # raises if it could never be tested
        validate_metrics(self.sim, point.expression.references if point.expression else ())
        self.breakpoints.append(point._replace(number=next(self._numbers)))
        return self.breakpoints[-1]


def _validate_count(requested_count: int) -> int:
    if requested_count < 1:
        raise InputError(f"cannot move by {requested_count}; give 1 or more")
    return requested_count
