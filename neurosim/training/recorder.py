"""Record the values of expressions while a simulation trains, on either engine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from neurosim.core import FloatArray, Recording, Wiring
from neurosim.errors import InputError
from neurosim.training.engines import EngineName, Probe
from neurosim.training.run_values import (
    compute_metric,
    get_recorded_values,
    get_sample_values,
    validate_metrics,
)
from neurosim.values import Expression, RecordingColumns, Reference, parse_expression

if TYPE_CHECKING:
    from neurosim.training.simulation import Progress, Simulation

type Interval = Literal["sample", "epoch"]

MAX_SERIES_VALUES = 100_000_000  # 800 MB
_MAX_BUFFERED_VALUES = 2**20  # of the references, before the expressions are evaluated


class Recorder:
    """Stores the value of each expression at the end of each sample or epoch.

    The expressions are parsed again for each structure of the network. One that a structure
    lacks is NaN there.

    Parameters
    ----------
    sim
        The simulation to record.
    expressions
        The texts to evaluate.
    every
        "sample" or "epoch".
    samples
        The schedule indices of the samples to record.

    Raises
    ------
    InputError
        If an argument is invalid, or the result would exceed MAX_SERIES_VALUES.
    """

    def __init__(
        self, sim: Simulation, expressions: str | Sequence[str], every: Interval, samples: range
    ) -> None:
        texts = expressions if isinstance(expressions, list | tuple) else [expressions]
        if not texts or not all(isinstance(text, str) for text in texts):
            raise InputError(f'expected expressions such as ["E", "o(h1)"], got {expressions!r}')
        if every not in ("sample", "epoch"):
            raise InputError(f'every must be "sample" or "epoch", got {every!r}')
        self._sim, self._every = sim, every
        step = sim.schedule.size if every == "epoch" else 1
        self.indices = samples[(-1 - samples.start) % step :: step]  # of the recorded samples
        if (value_count := len(self.indices) * len(texts)) > MAX_SERIES_VALUES:
            raise InputError(
                f"the recording would have {value_count:,} values, "
                f"but the limit is {MAX_SERIES_VALUES:,}",
                "record by epoch, or fewer expressions or epochs",
            )
        self._series = {str(text): np.empty(len(self.indices)) for text in texts}
        self._wiring: Wiring | None = None
        self._expressions: dict[str, Expression] = {}
        self._errors: dict[str, InputError] = {}
        self._valid_texts: set[str] = set()

    def validate_expressions(self) -> None:
        """Raise InputError for an expression that is invalid in every structure so far."""
        self._parse_expressions()
        for text in self._series:
            if text not in self._valid_texts:
                raise self._errors[text]

    def get_series(self) -> dict[str, FloatArray]:
        """Return the values up to the simulation's position, by expression."""
        count = self._count_rows(self._get_sample_index())
        return {text: series[:count] for text, series in self._series.items()}

    def advance(
        self,
        sample_count: int,
        engine: EngineName = "auto",
        progress: Progress = None,
        *,
        early_stopping: bool = False,
    ) -> bool:
        """Run `Simulation.advance` with these arguments, and record the samples."""
        sim, end = self._sim, self._get_sample_index() + sample_count
        if engine == "auto" and sim.engines.should_compile(engine, sample_count):
            engine = "compiled"  # one choice for the whole run, not one for each chunk
        is_stopped = False

        def report_progress(_: Simulation) -> bool:
            nonlocal is_stopped
            is_stopped = bool(progress and progress(sim))
            return is_stopped or sim.network.wiring is not self._wiring

        while (start := self._get_sample_index()) < end and not is_stopped:
            if sim.position.event:
                sim.finish_sample(engine)
                self.record_stepped_sample()
            elif early_stopping and sim.stop_reason:
                break
            else:
                self._record_chunk(range(start, end), engine, report_progress, early_stopping)
        return start >= end

    def record_stepped_sample(self) -> None:
        """Record the sample that has just finished, from its events."""
        sim, index = self._sim, self._get_sample_index() - 1
        if index in self.indices:
            values, row = (
                get_sample_values(sim, sim.schedule.get_position(index)),
                self._count_rows(index),
            )
            expressions = self._parse_expressions()
            for text, series in self._series.items():
                series[row] = values.evaluate(expressions[text]) if text in expressions else np.nan

    def _record_chunk(
        self, samples: range, engine: EngineName, progress: Progress, early_stopping: bool
    ) -> None:
        """Train and record the first of `samples`: as many as fit in the buffer."""
        sim, indices, expressions = self._sim, self.indices, self._parse_expressions()
        references = dict.fromkeys(r for e in expressions.values() for r in e.references)
        has_score = any(r.is_metric and not r.kind.endswith("error") for r in references)
        # A score needs the weights at the end of each epoch, so its chunk is one epoch.
        max_row_count = 1 if has_score else max(1, _MAX_BUFFERED_VALUES // (len(references) + 1))
        first_row = self._count_rows(samples.start)
        chunk = indices[first_row : self._count_rows(samples.stop)][:max_row_count]
        buffers = {r: np.empty(len(chunk)) for r in references if not r.is_metric}
        columns = RecordingColumns(sim.network, sim.loss, buffers)
        last_event = sim.events_per_sample

        def store_values(recording: Recording, first_index: int) -> None:
            count = len(recording.error)
            start, stop = self._count_rows(first_index), self._count_rows(first_index + count)
            if start < stop:
                values = get_recorded_values(sim, columns, recording, first_index, last_event)
                rows = slice(indices[start] - first_index, None, indices.step)
                for reference, buffer in buffers.items():
                    series = np.broadcast_to(values.read(reference), count)
                    buffer[start - first_row : stop - first_row] = series[rows]

        probe = Probe(list(columns.neurons), list(columns.parameters), store_values)
        sample_count = chunk[-1] + 1 - samples.start if chunk else len(samples)
        sim.advance(
            sample_count, engine, progress, early_stopping=early_stopping,
            probe=probe if buffers else None,
        )  # fmt: skip
        if not (row_count := self._count_rows(self._get_sample_index()) - first_row):
            return

        def read(reference: Reference) -> FloatArray:
            if not reference.is_metric:
                return buffers[reference][:row_count]
            if has_score:
                return np.array([compute_metric(sim, reference.kind)])
            errors = (
                sim.history.error if reference.kind == "train_error" else sim.history.test_error
            )
            assert errors is not None
            return errors[-row_count:]

        for text, series in self._series.items():
            values = expressions[text].evaluate(read) if text in expressions else np.nan
            series[first_row : first_row + row_count] = values

    def _parse_expressions(self) -> dict[str, Expression]:
        """Return the expressions that are valid for the current structure, by text."""
        if self._wiring is not (network := self._sim.network).wiring:
            self._wiring, self._expressions = network.wiring, {}
            for text in self._series:
                try:
                    self._expressions[text] = expression = parse_expression(text, network)
                except InputError as error:
                    self._errors[text] = error
                    continue
                validate_metrics(self._sim, expression.references)
                if expression.has_metric and self._every == "sample":
                    raise InputError(
                        f"{text} is known only at the end of an epoch", "record by epoch"
                    )
                self._valid_texts.add(text)
        return self._expressions

    def _get_sample_index(self) -> int:
        return self._sim.schedule.get_sample_index(self._sim.position)

    def _count_rows(self, sample_index: int) -> int:
        """Return the number of recorded samples before `sample_index`."""
        indices = self.indices
        return len(range(indices.start, min(sample_index, indices.stop), indices.step))
