"""The values of expressions over the past of a run, computed by replaying it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from neurosim.core import FloatArray
from neurosim.debug import execution
from neurosim.debug.timeline import Timeline
from neurosim.errors import InputError
from neurosim.plot import evaluate_parameter_expressions
from neurosim.training.recorder import Interval, Recorder
from neurosim.values import parse_expression

MIN_EPOCHS_BY_EPOCH = 10  # a shorter run is recorded by sample, unless `every` is given


class ValueHistory(NamedTuple):
    """The `series` of each expression, at the end of the samples with the schedule `indices`.

    `initial` has the value at the beginning, for each expression that refers only to parameters.
    """

    every: Interval
    indices: range
    series: dict[str, FloatArray]
    initial: dict[str, float]


def record_history(
    timeline: Timeline, expressions: Sequence[str], every: Interval | None
) -> ValueHistory:
    """Replay from the beginning to the current position, with every edit, and return there.

    Raises
    ------
    InputError
        If an expression is invalid throughout the run, or the result is empty or too large.
    """
    sim, schedule = timeline.sim, timeline.sim.schedule
    origin, has_events = sim.position, bool(sim.events)
    samples = range(*map(schedule.get_sample_index, (timeline.beginning, origin)))
    if every is None:
        every = "epoch" if len(samples) >= MIN_EPOCHS_BY_EPOCH * schedule.size else "sample"
        for text in map(str, expressions):
            with suppress(InputError):
                every = "epoch" if parse_expression(text, sim.network).has_metric else every
    recorder = Recorder(sim, expressions, every, samples)
    if not timeline.journal.entries:  # otherwise an earlier structure may have an unknown name
        recorder.validate_expressions()
    if not recorder.indices:
        raise InputError(f"no {every} has finished yet", "run `continue` first")
    try:
        execution.seek(timeline, timeline.beginning)
        initial = evaluate_parameter_expressions(sim.network, expressions)
        _replay_samples(timeline, recorder)
        recorder.validate_expressions()
        series = recorder.get_series()
    finally:
        execution.seek(timeline, origin, force_restore=True, keep_events=has_events)
        if not has_events:
            sim.runner.clear_sample()
        timeline.record_position()
    return ValueHistory(every, recorder.indices, series, initial)


def _replay_samples(timeline: Timeline, recorder: Recorder) -> None:
    """Record the samples between edits in bulk, and step through each sample with an edit."""
    sim, schedule = timeline.sim, timeline.sim.schedule
    end = schedule.get_position(recorder.indices[-1] + 1)
    while sim.position < end:
        edit_position = timeline.journal.next_position
        bulk_end = (
            end if edit_position is None else min(end, timeline.get_sample_start(edit_position))
        )
        if sim.position < bulk_end:
            sample_count = schedule.count_samples(sim.position, bulk_end)
            recorder.advance(sample_count)
            continue
        sim.step()
        if not sim.position.event:  # before the edits between this sample and the next
            recorder.record_stepped_sample()
        timeline.replay_edits()
