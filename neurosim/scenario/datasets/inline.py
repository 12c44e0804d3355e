"""Build a Dataset from samples that are written in the scenario."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosim.core import LOSSES
from neurosim.data import Dataset, Encoding, Samples
from neurosim.errors import InputError, format_count
from neurosim.scenario import schema
from neurosim.scenario.parsing.issues import IssueCollector

_TABLE_KEYS = (
    "inputs",
    "ignore",
    "categories",
    "scale",
    "task",
    "header",
    "decimal",
    "sheet",
    "encoding",
    "every_step",
)


def validate_data_form(spec: schema.Document, issues: IssueCollector) -> None:
    """Add an issue for each `data` key that does not apply to its form: samples or a table."""
    data = spec.data
    if data.every_step and not (spec.network.unroll or spec.state):
        issues.add(("data", "every_step"), "works only with network.unroll; remove it")
    if data.file is not None:
        if data.samples is not None:
            issues.add(("data", "file"), "give a file or samples, not both")
        if isinstance(data.test, list):
            raise issues.add_fatal(
                ("data", "test"), "with a table, give a fraction or a second table"
            )
        return
    for key in (key for key in _TABLE_KEYS if key in data.model_fields_set):
        issues.add(("data", key), "works only with a table; remove it, or give data.file")
    if data.target not in ([], ["inputs"]):
        message = "names a column, but there is no table; give data.file"
        raise issues.add_fatal(("data", "target"), message)
    if data.test and not isinstance(data.test, list):
        issues.add(("data", "test"), "without a table, list the test samples here")


class InlineSamples:
    """The inline samples of the scenario `spec`. A null target becomes NaN."""

    def __init__(self, spec: schema.Document) -> None:
        assert spec.data.samples
        self.data, self.step_count = spec.data, spec.network.unroll
        self._uses_targets = LOSSES[spec.training.loss].uses_targets
        targets = map(self._get_target, spec.data.samples)
        self._first_input = _to_list(spec.data.samples[0].input)
        self._first_target = _to_list(next((t for t in targets if t is not None), None))

    def _get_target(self, sample: schema.Sample) -> Any:
        return sample.input if self.data.target else sample.target

    def get_widths(self) -> tuple[int, int]:
        """Return the input and output counts per time step, from the first sample.

        A flat target with one number per time step belongs to a single output.
        """
        inputs, targets = self._first_input, self._first_target
        input_width = (
            len(_to_list(inputs[0]) if self.step_count and inputs else _flatten(inputs)) or 1
        )
        if self.step_count and _has_rows(targets):
            return input_width, max(map(len, map(_to_list, targets))) or 1
        return input_width, 1 if len(targets) == self.step_count else len(_flatten(targets)) or 1

    def has_target_per_step(self, output_count: int) -> bool:
        """Return whether every time step has a target, rather than only the last."""
        return len(_flatten(self._first_target)) > output_count

    def build_dataset(self, input_count: int, output_count: int, issues: IssueCollector) -> Dataset:
        """Return the samples. One that does not match the counts per step is added to `issues`."""
        target_step_count = self.step_count if self.has_target_per_step(output_count) else None

        def build_samples(key: str, samples: Sequence[schema.Sample]) -> Samples:
            x, y = [], []
            for index, sample in enumerate(samples):
                with issues.catch_at(("data", key, index, "input")):
                    x.append(
                        _validate_and_flatten(sample.input, input_count, self.step_count, "input")
                    )
                with issues.catch_at(("data", key, index, "target")):
                    y.append(self._parse_target(sample, output_count, target_step_count))
            return Samples(np.array(x, np.float64), np.array(y, np.float64))

        test = self.data.test if isinstance(self.data.test, list) else None
        return Dataset(
            build_samples("samples", self.data.samples or []),
            build_samples("test", test) if test else None,
        )

    def _parse_target(self, sample: schema.Sample, width: int, step_count: int | None) -> list[Any]:
        if self.data.target and sample.target is not None:
            raise InputError("is also given by `target: inputs`; remove one")
        if (target := self._get_target(sample)) is not None:
            return _validate_and_flatten(target, width, step_count, "output")
        if self._uses_targets and not ("target" in sample.model_fields_set and self._first_target):
            raise InputError("is missing; give one, or `target: inputs` for an autoencoder")
        return [None if self._uses_targets else 0.0] * (width * (step_count or 1))


def scale_samples(dataset: Dataset, encoding: Encoding) -> Dataset:
    """Convert inline samples from the units of the table of `encoding` to the network's."""

    def scale_part(build_samples: Samples) -> Samples:
        return Samples(
            (build_samples.inputs - encoding.input_offset) / encoding.input_divisor
            + encoding.input_constant,
            (build_samples.targets - encoding.output_offset) / encoding.output_scale,
        )

    return Dataset(scale_part(dataset.train), scale_part(dataset.test) if dataset.test else None)


def _validate_and_flatten(
    values: Any, width: int, step_count: int | None, role: str
) -> list[float]:
    values = _to_list(values)
    if step_count and len(values) != step_count:
        raise InputError(f"has {len(values)} steps, but the network is unrolled for {step_count}")
    if step_count:
        values = [[None] * width if row is None else _to_list(row) for row in values]
    for row in values if step_count else [_flatten(values)]:
        if len(row) != width:
            raise InputError(
                f"has {format_count(len(row), 'value')}{' in a step' * bool(step_count)}, but the "
                f"network has {format_count(width, role)}; give one for each"
            )
    return _flatten(values)


def _to_list(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [] if values is None else [values]


def _has_rows(values: list[Any]) -> bool:
    return any(isinstance(value, list) for value in values)


def _flatten(values: list[Any]) -> list[Any]:
    """Concatenate the rows of `values`, if it has any. A null row is a row of nulls."""
    if not _has_rows(values):
        return values
    null_row = [None] * max(len(row or ()) for row in values)
    return [value for row in values for value in (null_row if row is None else row)]
