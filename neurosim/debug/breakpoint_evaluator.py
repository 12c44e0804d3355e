"""Evaluation of breakpoints after a stepped event, and over the recording of an engine."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from neurosim.core import FloatArray, Recording, Wiring
from neurosim.debug.breakpoints import Breakpoint, Hit
from neurosim.debug.timeline import Timeline
from neurosim.errors import InputError
from neurosim.training import Probe
from neurosim.training.run_values import get_recorded_values, get_sample_values
from neurosim.values import Expression, RecordingColumns, ValueProvider


class _Test(NamedTuple):
    """A breakpoint, with its condition for one event and one structure of the network."""

    breakpoint: Breakpoint
    condition: Expression | None


class BreakpointEvaluator:
    """Evaluates `breakpoints` during one forward run.

    A breakpoint is inactive while the network lacks a neuron or a link that it names.

    Attributes
    ----------
    has_metric
        Whether a condition is tested only at the end of each epoch.
    """

    def __init__(self, timeline: Timeline, breakpoints: Sequence[Breakpoint]) -> None:
        self._timeline, self._sim, self.breakpoints = timeline, timeline.sim, breakpoints
        self.watches = [point for point in breakpoints if point.is_watch]
        self._metric_points = {
            p.number for p in breakpoints if p.expression and p.expression.has_metric
        }
        self.has_metric = bool(self._metric_points)
        self._wiring: Wiring | None = None
        self._tests: dict[int, list[_Test]] = {}
        # For each watch: a sample index, and the values at the start of that and later samples.
        self._watch_values: dict[int, tuple[int, FloatArray]] = {}

    def initialize_watches(self) -> None:
        """Store the value of each watch. The position must be the start of a sample."""
        sim, self._watch_values = self._sim, {}
        sample_index = sim.schedule.get_sample_index(sim.position)
        for point, condition in self._get_tests().get(sim.events_per_sample, ()):
            if point.is_watch and condition is not None:
                with suppress(InputError):  # the first sample has no previous value
                    value = get_sample_values(sim, self._timeline.display_position).evaluate(
                        condition
                    )
                    self._watch_values[point.number] = sample_index, np.array([value])

    def find_hits(self) -> list[Hit]:
        """Return the breakpoints that hold after the event that has just run."""
        sim = self._sim
        if not (tests := self._get_tests().get(len(sim.events))):
            return []
        position = self._timeline.display_position
        sample_index, values = (
            sim.schedule.get_sample_index(position),
            get_sample_values(sim, position),
        )
        hits = []
        for test in tests:
            point, condition = test
            if point.number in self._metric_points and position.sample < sim.schedule.size:
                continue
            if self._evaluate(test, values, sample_index, 1)[0]:
                old, new = (
                    self._watch_values[point.number][1].tolist() if point.is_watch else (None, None)
                )
                hits.append(Hit(point, old, new, condition))
        return hits

    def may_hit_at_epoch_end(self) -> bool:
        """Return whether a condition with a metric holds or needs the last sample's events.

        An engine must have just finished an epoch.
        """
        sim = self._sim
        values = get_sample_values(sim, sim.schedule.offset(sim.position, -1))
        try:
            return any(
                condition and values.evaluate(condition)
                for point, condition in self._get_tests().get(sim.events_per_sample, ())
                if point.number in self._metric_points
            )
        except InputError:
            return True

    def create_probe(self) -> Probe | None:
        """Return a probe that stops an engine before the first sample with a hit, or None."""
        sim = self._sim
        tests = [
            (event, test)
            for event, event_tests in self._get_tests().items()
            for test in event_tests
            if test.breakpoint.number not in self._metric_points
        ]
        if not tests:
            return None
        conditions = {id(c): c for _, (_, c) in tests if c}.values()
        references = dict.fromkeys(r for condition in conditions for r in condition.references)
        columns = RecordingColumns(sim.network, sim.loss, references)
        # Within a sample only the updates change known values, so test once between updates.
        update_events = sorted(columns.update_events.values())
        distinct_tests = {
            (test.breakpoint.number, id(test.condition), bisect_right(update_events, event)): (
                event,
                test,
            )
            for event, test in tests
        }

        def find_hit(recording: Recording, first_index: int) -> int | None:
            count = len(recording.error)
            found = np.zeros(count, bool)
            for event, test in distinct_tests.values():
                values = get_recorded_values(sim, columns, recording, first_index, event)
                found |= self._evaluate(test, values, first_index, count)
            return int(found.argmax()) if found.any() else None

        return Probe(list(columns.neurons), list(columns.parameters), find_hit)

    def _get_tests(self) -> dict[int, list[_Test]]:
        """Return the tests for the network's current structure, by event number."""
        network = self._sim.network
        if self._wiring is not network.wiring:
            self._wiring, self._tests = network.wiring, defaultdict(list)
            for point in self.breakpoints:
                with suppress(InputError):
                    for event, condition in point.find_tests(network).items():
                        self._tests[event].append(_Test(point, condition))
        return self._tests

    def _evaluate(self, test: _Test, values: ValueProvider, first_index: int, count: int) -> Any:
        """Return whether `test` holds in each of `count` samples, starting at `first_index`."""
        point, condition = test
        new = np.broadcast_to(1.0 if condition is None else condition.evaluate(values.read), count)
        if not point.is_watch:
            return new != 0.0
        start, series = self._watch_values.get(point.number, (first_index, new))
        series = np.concatenate([series[first_index - start :][:1], new])
        self._watch_values[point.number] = first_index, series
        old = series[:-1]
        return (old != new) & ~(np.isnan(old) & np.isnan(new))
