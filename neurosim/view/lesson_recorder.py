"""Recording of a lesson: one HTML file with the page and the snapshots that lesson.js replays."""

import gzip
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurosim.core import Event
from neurosim.debug import Debugger, Interpreter
from neurosim.errors import InputError, format_count
from neurosim.explain import NOTATIONS
from neurosim.plot import select_even_indices
from neurosim.training import Position, Progress, Simulation, require_simulation
from neurosim.view import assets
from neurosim.view.disclosure import describe_disclosure, find_disclosed_samples, has_bundled_data
from neurosim.view.frame import FrameBuilder
from neurosim.view.protocol import JsonObject, Selection, serialize_arrays
from neurosim.view.scene import Scene

type SampleList = Sequence[tuple[int, int]] | None  # (epoch, sample) pairs; None for the default

MAX_EVENTS = 3_000  # in all the recorded samples
MAX_WEIGHTS = 2_000_000  # links × recorded samples, and again links × recorded epochs
MAX_EPOCHS = 120
MAX_EXPLAINED = 200  # with more links or neurons, their formulas or `why` are omitted
DEFAULT_SAMPLE_COUNT, DEFAULT_EVENT_LIMIT = 4, 200  # recorded at the start of a run
FORMULA_WIDTH = 70  # characters; fits a small laptop screen


class Lesson(NamedTuple):
    """The text of a lesson file, and which of the user's samples it holds."""

    html: str
    disclosure: str  # empty for bundled data


def lesson(
    sim: Simulation,
    *,
    title: str,
    samples: Sequence[tuple[int, int]] | None = None,
    notation: str = "bias",
    include_data: bool = False,
    progress: Progress = None,
) -> str:
    """Return an offline HTML page that replays the training of a copy of `sim`.

    A run that diverges is recorded up to the event at which it diverges.

    Parameters
    ----------
    sim
        The simulation to record. It is not modified.
    title
        The page's heading.
    samples
        The (epoch, sample) pairs to record event by event. The default is the first few samples
        and the last one.
    notation
        The initial symbols of the formulas: `bias` or `threshold`.
    include_data
        Whether to include the whole dataset. By default, the page contains only the recorded
        samples, unless the dataset is bundled with neurosim.
    progress
        Called periodically with the copy of `sim`. Returning True stops the recording.

    Returns
    -------
    str
        The HTML text.

    Raises
    ------
    InputError
        If a sample is outside the run, or if the recording would exceed a size limit.
    """
    return record_lesson(sim, title, samples, notation, include_data, progress).html


def record_lesson(
    sim: Simulation,
    title: str,
    samples: SampleList,
    notation: str,
    include_data: bool,
    progress: Progress,
) -> Lesson:
    """Return the text of `lesson` together with a description of the samples in it."""
    interpreter = Interpreter(Debugger(require_simulation(sim, "lesson").copy()))
    interpreter.execute(f"notation {notation}")
    recorder = _Recorder(interpreter, title)
    planned = recorder.plan_snapshots(samples, progress)
    is_public = has_bundled_data(sim)
    disclosed = None
    if not (include_data or is_public):
        disclosed = find_disclosed_samples(sim, (position for position, _ in planned))
    disclosure = "" if is_public else describe_disclosure(sim, disclosed)
    builder = FrameBuilder(interpreter, disclosed)
    snapshots = list(recorder.record_snapshots(planned, builder, progress))
    schedule = sim.schedule
    scene = recorder.scene.to_json_data() | {
        "disclosure": disclosure,
        "live": False,
        "epochs": snapshots[-1]["position"][0],
        "play_step_count": sum(snapshot["between_samples"] for snapshot in snapshots),
        "recorded": [schedule.get_sample_index(p) / schedule.size for p in recorder.samples],
    }
    recording = serialize_arrays({"scene": scene, "notation": notation, "snapshots": snapshots})
    data = gzip.compress(json.dumps(recording).encode(), 6, mtime=0)
    return Lesson(assets.build_document(title, "lesson.js", data), disclosure)


class _Recorder:
    def __init__(self, interpreter: Interpreter, title: str) -> None:
        self.interpreter, self.debugger = interpreter, interpreter.debugger
        self.sim = interpreter.debugger.sim
        self.scene = Scene(self.sim, title)
        self.scene.key = "lesson"  # the same run gives the same file
        self.samples: list[Position] = []

    def plan_snapshots(
        self, requested_samples: SampleList, progress: Progress
    ) -> list[tuple[Position, bool]]:
        """Train to the end, and return a (position, is_between_samples) pair for each snapshot."""
        debugger = self.debugger
        start = debugger.beginning
        self._validate_size(len(set(requested_samples)) if requested_samples else 1)
        if len(self.sim.history) < self.sim.options.epochs and not debugger.finish_reason:
            debugger.progress = progress
            debugger.continue_()
            debugger.progress = None
        end = debugger.position
        self.samples = self._select_samples(requested_samples, start, end)
        return self._list_positions(start, end)

    def record_snapshots(
        self, planned: list[tuple[Position, bool]], builder: FrameBuilder, progress: Progress
    ) -> Iterator[JsonObject]:
        """Yield each planned snapshot, with its frame as a patch to the previous frame."""
        previous = None
        for position, is_between_samples in planned:
            self.debugger.goto(*position)
            frame = builder.build_frame(self.scene, is_between_samples)
            notations = () if is_between_samples else NOTATIONS
            explanations = {name: self._build_explanations(builder, name) for name in notations}
            yield {
                "position": frame["position"],
                "progress": frame["progress"],
                "between_samples": is_between_samples,
                "patch": _compute_patch(previous, frame),
                "explanations": explanations or None,
            }
            previous = frame
            if (progress is not None and progress(self.sim)) or self.sim.divergence is not None:
                return

    def _validate_size(self, sample_count: int) -> None:
        events, links = self.sim.events_per_sample, len(self.scene.route_indices)
        max_count = min(MAX_EVENTS // events, MAX_WEIGHTS // max(links, 1))
        if sample_count > max_count:
            fallback = "use `neurosim debug --web` for this network"
            raise InputError(
                f"a lesson cannot hold {format_count(sample_count, 'sample')} "
                f"of {events:,} events and {links:,} parameters",
                f"choose at most {max_count:,}" if max_count else fallback,
            )

    def _select_samples(
        self, requested_samples: SampleList, start: Position, end: Position
    ) -> list[Position]:
        schedule = self.sim.schedule
        first, last = schedule.get_sample_index(start), schedule.get_sample_index(end)
        if not requested_samples:
            max_count = min(schedule.size, DEFAULT_EVENT_LIMIT // self.sim.events_per_sample)
            count = min(DEFAULT_SAMPLE_COUNT, max_count)
            sample_indices = {*range(first, first + max(count, 1)), last}
            return [schedule.get_position(index) for index in sorted(sample_indices)]
        for epoch, sample in requested_samples:
            if not (1 <= sample <= schedule.size and start.epoch <= epoch <= end.epoch):
                raise InputError(
                    f"there is no epoch {epoch}, sample {sample}",
                    f"this run has epochs {start.epoch:,} to {end.epoch:,}, "
                    f"of samples 1 to {schedule.size:,}",
                )
        return sorted({Position(*pair) for pair in requested_samples})

    def _list_positions(self, start: Position, end: Position) -> list[tuple[Position, bool]]:
        """Return every event of `self.samples`, the start of the run, and some epoch ends."""
        events, size = self.sim.events_per_sample, self.sim.schedule.size
        last_complete_epoch = end.epoch - (end[1:] != (size, events))
        max_count = min(MAX_EPOCHS, max(2, MAX_WEIGHTS // max(len(self.scene.route_indices), 1)))
        epochs = start.epoch + select_even_indices(last_complete_epoch - start.epoch + 1, max_count)
        epoch_boundaries = [start, *(Position(epoch, size, events) for epoch in epochs.tolist())]
        steps = [position._replace(event=k + 1) for position in self.samples for k in range(events)]
        return sorted([(p, True) for p in epoch_boundaries] + [(p, False) for p in steps])

    def _build_explanations(self, builder: FrameBuilder, notation: str) -> JsonObject:
        """Return the formulas that the last event changed, keyed as lesson.js expects."""
        self.interpreter.notation = notation
        explanations = {}
        for selection in [None, *self._find_affected_selections(self.debugger.events[-1])]:
            key = selection and [selection.kind, selection.source, selection.neuron]
            json_key = json.dumps(key, ensure_ascii=False, separators=(",", ":"))
            explanations[json_key] = builder.build_explanation(selection, False, FORMULA_WIDTH)
        return explanations

    def _find_affected_selections(self, event: Event) -> Iterator[Selection]:
        wiring = self.scene.wiring
        source, target, parameter = wiring.parameter_uses
        if event.neuron is not None:
            names = [event.neuron]
            links = np.isin(parameter, parameter[target == wiring.index_by_name[event.neuron]])
        elif event.phase == "input":
            names, links = wiring.names, np.ones(len(source), bool)
        else:
            names, links = self.sim.network.outputs, np.zeros(len(source), bool)
        yield from (Selection(kind="neuron", neuron=name) for name in names)
        if len(wiring.names) <= MAX_EXPLAINED and event.phase in ("input", "backward"):
            yield from (Selection(kind="why", neuron=name) for name in names)
        if len(source) <= MAX_EXPLAINED and event.phase != "forward":
            for i, j in zip(source[links].tolist(), target[links].tolist()):
                sender = None if i < 0 else wiring.names[i]
                yield Selection(kind="link", source=sender, neuron=wiring.names[j])


def _compute_patch(old: Any, new: Any) -> JsonObject | None:
    """Return the patch for `old` → `new`: `children`, `values` at `indices`, or `replacement`."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(key, old[key], new[key]) for key in new]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = list(zip(range(len(new)), old, new))
    elif isinstance(old, np.ndarray) and isinstance(new, np.ndarray) and old.shape == new.shape:
        changed = np.flatnonzero((old != new) & ((old == old) | (new == new)))  # NaN stays NaN
        if len(changed) > new.size // 4:
            return {"replacement": new}
        patch = {"indices": changed.astype(np.int32), "values": new.ravel()[changed]}
        return patch if len(changed) else None
    else:
        is_same = type(old) is type(new) and not isinstance(new, list | np.ndarray) and old == new
        return None if is_same else {"replacement": new}
    children = {key: diff for key, a, b in pairs if a is not b and (diff := _compute_patch(a, b))}
    return {"children": children} if children else None
