"""Running a simulation forward or backward until a stop condition holds.

An engine runs the samples in which nothing can stop, in bulk. The last sample before a stop is
stepped, so its events are always available.
"""

from collections.abc import Callable, Sequence

from neurosim.debug.breakpoint_evaluator import BreakpointEvaluator
from neurosim.debug.breakpoints import Breakpoint, Stop
from neurosim.debug.timeline import Timeline
from neurosim.errors import DivergenceError
from neurosim.training import EngineName, Position

CHECKPOINT_INTERVAL_SECONDS = 0.01  # of bulk training, which bounds the time of a reverse step


class StopCondition:
    """The reasons for one forward run to stop.

    Parameters
    ----------
    timeline
        The timeline of the run.
    target
        The last position to reach.
    breakpoints
        The breakpoints and watches to test.
    should_pause
        Called between samples. True stops the run.
    early_stopping
        Whether to stop when `options.stop` holds.
    keep_events
        Whether a change of structure or options at `target` stays pending, as it does at a hit.
    """

    def __init__(
        self,
        timeline: Timeline,
        target: Position,
        breakpoints: Sequence[Breakpoint] = (),
        should_pause: Callable[[], bool] = lambda: False,
        early_stopping: bool = False,
        keep_events: bool = False,
    ) -> None:
        self.timeline, self.target, self.keep_events = timeline, target, keep_events
        self.evaluator = BreakpointEvaluator(timeline, breakpoints)
        self.should_pause, self.early_stopping = should_pause, early_stopping

    def check(self) -> Stop | None:
        """Return the reason to stop after the event that has just run, if there is one."""
        sim = self.timeline.sim
        if sim.divergence is not None:
            return Stop("diverged")
        if hits := self.evaluator.find_hits():
            return Stop("breakpoint", hits)
        if self.early_stopping and sim.stop_reason:
            return Stop("finished")
        if (position := sim.position) >= self.target:
            return Stop("arrived")
        return Stop("paused") if not position.event and self.should_pause() else None


def run_until(condition: StopCondition) -> Stop:
    """Run forward until `condition` holds, and return the reason."""
    timeline, evaluator, sim = condition.timeline, condition.evaluator, condition.timeline.sim
    if sim.divergence is None:
        timeline.replay_edits(condition.keep_events and sim.position >= condition.target)
    if sim.divergence is not None or sim.position >= condition.target:
        return Stop("arrived" if sim.divergence is None else "diverged")
    start, last_sample = sim.position, timeline.get_sample_start(condition.target)
    if evaluator.watches and condition.target[:2] > start[:2]:  # the current sample will end
        seek(timeline, start._replace(event=0))
        evaluator.initialize_watches()
        seek(timeline, start)
    # Most breakpoints hit within one sample, which does not justify starting an engine.
    bulk_start = timeline.offset(start, sim.runner.order.last if evaluator.breakpoints else 0)
    engine: EngineName | None = None
    while True:
        if not (position := sim.position).event:
            if bulk_start <= position < last_sample:
                sample_count = sim.schedule.count_samples(position, last_sample)
                if engine is None:
                    is_compiled = sim.engines.should_compile("auto", sample_count)
                    engine = "compiled" if is_compiled else "literal"
                # On the literal engine, stepping finds a hit without running a sample twice.
                if engine == "compiled" or not evaluator.breakpoints:
                    _run_bulk(condition, last_sample, engine)
                    if sim.position > position and condition.early_stopping and sim.stop_reason:
                        seek(timeline, sim.position, force_restore=True)
                        return Stop("finished")
            timeline.save_checkpoint()
        sim.step()
        stop = condition.check()
        keep_events = stop is not None and (condition.keep_events or bool(stop.hits))
        if sim.divergence is None and timeline.replay_edits(keep_events) and not sim.position.event:
            engine = None  # the edited network may need the other one
            evaluator.initialize_watches()
        if stop is not None:
            return stop


def seek(
    timeline: Timeline,
    target: Position,
    should_pause: Callable[[], bool] = lambda: False,
    *,
    force_restore: bool = False,
    keep_events: bool = False,
) -> Stop:
    """Go to an earlier or later `target`, ignoring breakpoints, and return the reason to stop."""
    timeline.restore_nearest_checkpoint(target, force_restore=force_restore)
    return run_until(StopCondition(timeline, target, (), should_pause, keep_events=keep_events))


def run_backward(
    timeline: Timeline,
    target: Position,
    breakpoints: Sequence[Breakpoint],
    should_pause: Callable[[], bool],
) -> Stop:
    """Go back to the latest breakpoint hit, or else to `target`, and return the reason to stop.

    It replays growing intervals of the past until one has a hit, and then bisects the rest.
    """
    sim, schedule = timeline.sim, timeline.sim.schedule
    latest_hit = max(timeline.offset(target, -1), timeline.beginning)  # a lower bound until `stop`
    high = timeline.offset(sim.position, -1)  # there is no hit after this position
    stop, sample_count = None, 0
    while breakpoints and latest_hit < high:
        if stop is None:
            low = schedule.offset(timeline.get_sample_start(high), -sample_count)
            sample_count = 4 * sample_count + 4
        else:
            low = schedule.offset(latest_hit, schedule.count_samples(latest_hit, high) // 2)
        low = max(low, latest_hit)
        seek(timeline, low)
        result = run_until(StopCondition(timeline, high, breakpoints, should_pause))
        if result.reason == "paused":
            seek(timeline, timeline.offset(high, 1))
            return result
        if result.hits:
            latest_hit, stop = sim.position, result
        else:
            high = low
    seek(timeline, max(target, latest_hit), keep_events=stop is not None)
    return stop or Stop("beginning" if target < timeline.beginning else "arrived")


def _run_bulk(condition: StopCondition, end: Position, engine: EngineName) -> None:
    """Train up to `end`, or up to a sample that has an edit, a hit or an overflow."""
    timeline, sim = condition.timeline, condition.timeline.sim
    if (edit_position := timeline.journal.next_position) is not None:
        end = min(end, timeline.get_sample_start(edit_position))
    probe, early_stopping = condition.evaluator.create_probe(), condition.early_stopping
    stride = sim.engines.select_engine(engine, 0).estimate_sample_count(CHECKPOINT_INTERVAL_SECONDS)
    runner, evaluator = sim.runner, condition.evaluator
    try:
        while (count := min(stride, sim.schedule.count_samples(sim.position, end))) > 0:
            timeline.save_checkpoint()
            if evaluator.has_metric:
                count = min(count, sim.schedule.size + 1 - sim.position.sample)
            is_complete = sim.advance(count, engine, early_stopping=early_stopping, probe=probe)
            is_epoch_end = is_complete and sim.position.sample == 1
            if is_epoch_end and evaluator.has_metric and evaluator.may_hit_at_epoch_end():
                seek(timeline, sim.schedule.offset(sim.position, -1))  # to step the last sample
                return
            if not is_complete or condition.should_pause() or sim.runner is not runner:
                return
    except DivergenceError:  # replay up to that sample, which also restores subclass state
        seek(timeline, sim.position, force_restore=True)
