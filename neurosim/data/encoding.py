"""The mapping between a table's columns and neuron values, fitted to the training rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, ConfigDict, Field, model_validator

from neurosim.core import FloatArray
from neurosim.data.cells import Mark
from neurosim.data.file_decoding import BASIC_CHARSETS, TABLE_CHARSETS, UTF_CHARSETS
from neurosim.data.reader import read_table
from neurosim.data.table import REVISION, NoteCallback, Table
from neurosim.errors import InputError, format_names
from neurosim.files import PathLike

MAX_VALUES = 250_000_000
MAX_WINDOW = 100_000
OUTLIER_DISTANCE = 30  # deviations, or ranges


class _StoredModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


class Column(_StoredModel):
    """A column of the training table. Its neurons get (value − offset) / scale.

    A column of categories has a neuron for each, whose value is 1 or 0. If it is `binary`, it has
    two categories and only the second one's neuron.
    """

    name: str
    position: int = Field(ge=1)
    categories: tuple[str, ...] = ()
    binary: bool = False
    date: bool = False
    """Whether the cells are dates, which are converted to years."""
    fill: float = 0.0
    """The replacement for a missing cell: a number, or the index of a category."""
    offset: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    constant: bool = False
    """Whether the input never varied in training. Every value is then replaced by `fill`."""

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if self.binary and len(self.categories) != 2:
            raise ValueError("a binary column needs exactly two categories")
        if self.categories and self.fill not in range(len(self.categories)):
            raise ValueError("fill must be the index of one of the categories, from 0")
        if len(set(self.categories)) < len(self.categories):
            raise ValueError("a category is listed twice")
        return self

    @property
    def encoded_categories(self) -> tuple[str, ...]:
        """The categories that have a neuron."""
        return self.categories[1:] if self.binary else self.categories

    @property
    def labels(self) -> list[str]:
        """A label for each neuron."""
        return [f"{self.name}={category}" for category in self.encoded_categories] or [self.name]

    @property
    def width(self) -> int:
        """The number of neurons."""
        return len(self.encoded_categories) or 1

    def parse(self, table: Table, index: int, on_unseen: NoteCallback = None) -> FloatArray:
        """Return the numbers or category indices in column `index`, NaN where missing."""
        if self.categories:
            return table.match_categories(index, self.categories, on_unseen)
        return table.parse_dates(index) if self.date else table.parse_numbers(index)

    def is_outlier(self, values: FloatArray) -> np.ndarray:
        """Return a mask of the values of a scaled column that are probably in another unit."""
        return (abs(values - self.offset) > OUTLIER_DISTANCE * self.scale) & (self.scale != 1)

    def encode(self, values: FloatArray) -> FloatArray:
        """Return a row of neuron values for each of the `values` that `parse` returned."""
        block = np.where(np.isnan(values) | self.constant, self.fill, values)[:, None]
        if self.categories and not self.binary:
            block = (block == np.arange(self.width)).astype(np.float64)
        return (block - self.offset) / self.scale


class Encoding(_StoredModel):
    """The columns that a network was trained on.

    `model_dump(mode="json", exclude_defaults=True)` gives plain data for `model_validate`.
    """

    inputs: tuple[Column, ...] = Field(min_length=1)
    targets: tuple[Column, ...] = ()
    """Empty for an autoencoder, whose targets are its inputs."""
    one_hot: bool = False
    """Whether exactly one target is 1 in every row, as softmax needs."""
    columns: int = Field(ge=1)
    """The number of columns in the training file, for matching a table without a header."""
    header: bool = True
    decimal: Mark | None = None
    """The training file's decimal mark, for further tables whose own cells do not show one."""
    separator: str = ""
    charset: str = ""
    """The training file's encoding, unless it is UTF. Further tables have it too, or are UTF."""
    revision: int = Field(default=1, ge=1, le=REVISION)
    """The version of the parsing and splitting rules that the model keeps.

    Revision 1 splits equal rows independently, skips only one `Total` row, ignores the case of
    `RrYy`, and detects no encoding but UTF, GB18030 and Windows-1252.
    """
    window: int = Field(default=1, ge=1, le=MAX_WINDOW)
    every_step: bool = False

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if any(column.position > self.columns for column in self.inputs + self.targets):
            raise ValueError(f"a position lies beyond the {self.columns} columns")
        if len({bool(column.categories) for column in self.targets}) > 1:
            raise ValueError("targets must be all classes or all numbers")
        if self.one_hot and not self.is_classification:
            raise ValueError("one_hot needs targets with categories")
        return self

    @property
    def is_classification(self) -> bool:
        """Whether the targets are classes."""
        return any(column.categories for column in self.targets)

    @property
    def is_forecast(self) -> bool:
        """Whether a target is also an input, and so is taken from the next row."""
        return not {c.position for c in self.inputs}.isdisjoint(c.position for c in self.targets)

    @property
    def outputs(self) -> tuple[Column, ...]:
        """The columns that the outputs stand for."""
        return self.targets or self.inputs

    @property
    def categories(self) -> list[str]:
        """The categories of all columns."""
        return [category for c in self.inputs + self.targets for category in c.categories]

    @property
    def output_steps(self) -> int:
        """The number of rows that a sample's outputs stand for."""
        return self.window if self.every_step else 1

    @property
    def input_labels(self) -> list[str]:
        """A label for each input neuron, such as `length` or `island=Dream`."""
        labels = [label for column in self.inputs for label in column.labels]
        return _add_time_steps(labels, self.window)

    @property
    def output_labels(self) -> list[str]:
        """A label for each output neuron: its class, or the name of its column."""
        if len(self.targets) == 1 and self.is_classification:
            return _add_time_steps(self.targets[0].encoded_categories, self.output_steps)
        labels = [label for column in self.outputs for label in column.labels]
        return _add_time_steps(labels, self.output_steps)

    @property
    def input_offset(self) -> FloatArray:
        """The offset of each input neuron, which gets (value − offset) / scale."""
        return _repeat_per_neuron([c.offset for c in self.inputs], self.inputs, self.window)

    @property
    def input_scale(self) -> FloatArray:
        """The scale of each input neuron; see `input_offset`."""
        return _repeat_per_neuron([c.scale for c in self.inputs], self.inputs, self.window)

    @property
    def input_divisor(self) -> FloatArray:
        """`input_scale`, but infinite for a constant column; see `input_constant`."""
        divisors = [np.inf if c.constant else c.scale for c in self.inputs]
        return _repeat_per_neuron(divisors, self.inputs, self.window)

    @property
    def input_constant(self) -> FloatArray:
        """The fixed value of each input neuron of a constant column, and 0 for the others.

        Every input neuron gets (value − `input_offset`) / `input_divisor` + `input_constant`.
        """
        constants = [(c.fill - c.offset) / c.scale if c.constant else 0.0 for c in self.inputs]
        return _repeat_per_neuron(constants, self.inputs, self.window)

    @property
    def output_offset(self) -> FloatArray:
        """The offset of each output neuron, whose decoded value is output · scale + offset."""
        offsets = [0.0 if c.categories else c.offset for c in self.outputs]
        return _repeat_per_neuron(offsets, self.outputs, self.output_steps)

    @property
    def output_scale(self) -> FloatArray:
        """The scale of each output neuron; see `output_offset`."""
        scales = [1.0 if c.categories else c.scale for c in self.outputs]
        return _repeat_per_neuron(scales, self.outputs, self.output_steps)

    def read_table(self, path: PathLike, header: bool | None = None, **options: Any) -> Table:
        """Read a further table like the training table; `options` go to `read_table`."""
        charsets = TABLE_CHARSETS if self.revision > 1 else BASIC_CHARSETS
        table = read_table(
            path,
            header,
            charset_candidates=(*UTF_CHARSETS, self.charset) if self.charset else charsets,
            names=[column.name for column in self.inputs + self.targets if self.header],
            categories=self.categories,
            **options,
        )
        # A file with another separator was saved by another program, with its own decimal mark.
        has_same_dialect = table.delimiter == self.separator or len(table.names) == 1
        training_mark = self.decimal if table.delimiter and has_same_dialect else None
        return replace(table, training_mark=training_mark, revision=self.revision)

    def locate_columns(self, table: Table, requested: Sequence[Column]) -> list[int]:
        """Return the index in `table` of each `requested` column: by name, or by position.

        Raises
        ------
        InputError
            If a column is absent, or the positions are ambiguous.
        """
        if self.header and table.header:
            named_positions = set(enumerate(table.names, 1))  # tells columns of the same name apart
            return [
                c.position - 1
                if (c.position, c.name) in named_positions
                else table.find_named_column(c.name)
                for c in requested
            ]
        count = len(table.names)
        last = max(self.inputs, key=lambda column: column.position)
        if table.has_trailing_delimiter and count + 1 == self.columns == last.position:
            raise InputError(
                f"{table.source}: every row ends in an empty cell, which could be a missing "
                f"{last.name} or a stray separator; write NA there, or remove it"
            )
        if count == len(self.inputs) != self.columns and tuple(requested) == self.inputs:
            return list(range(count))
        absent = {c.position for c in self.targets} - {c.position for c in requested}
        if count == self.columns:
            return [c.position - 1 for c in requested]
        if count == self.columns - len(absent):
            return [c.position - 1 - sum(p < c.position for p in absent) for c in requested]
        raise InputError(
            f"{table.source} has {count} columns; give the {self.columns} of the training table, "
            f"or these {len(requested)}: {format_names(column.name for column in requested)}"
        )

    def encode_inputs(self, rows: Any, note: NoteCallback = None) -> FloatArray:
        """Return the network's inputs; with a window of T, one for each row from the T-th on.

        Parameters
        ----------
        rows
            In the user's units: a Table, a mapping or DataFrame of named columns, or a 2-D array
            or list of rows with the input columns in order.
        note
            Receives a line on each kind of skipped, filled or implausible value.

        Raises
        ------
        InputError
            If a column is absent, or a cell is not a number or a known category.
        """
        table = rows
        if not isinstance(table, Table):
            table = replace(Table.from_rows(rows), revision=self.revision)
        if table.source == Table.IN_MEMORY and not table.header:
            if (count := len(table.names)) != len(self.inputs):
                raise InputError(
                    f"{table.source} has {count} values in a row, but needs {len(self.inputs)}"
                )
            table = replace(table, names=tuple(c.name for c in self.inputs), header=True)
            indices: Sequence[int] = range(len(self.inputs))
        else:
            indices = self.locate_columns(table, self.inputs)
        values = [column.parse(table, index) for column, index in zip(self.inputs, indices)]
        if note:
            for line in (*table.notes, *table.describe_missing(dict(zip(indices, values)))):
                note(line)
            for column, index, cells in zip(self.inputs, indices, values):
                if column.constant and (abs(cells - column.fill) > 0).any():
                    note(f"{column.name} has no effect: it was always {column.fill:g} in training")
                    continue
                for row in np.flatnonzero(column.is_outlier(cells))[:1]:
                    note(
                        f"{table.format_location(row, index)}: {cells[row]:g} "
                        "is far from all training rows"
                    )
        return make_windows(encode_columns(self.inputs, values), self.window)

    def decode_outputs(self, outputs: FloatArray) -> FloatArray:
        """Return regression outputs in the targets' units. Class scores are unchanged."""
        return np.asarray(outputs, dtype=np.float64) * self.output_scale + self.output_offset

    def decode_class_indices(self, outputs: FloatArray) -> np.ndarray:
        """Return the predicted category index for each sample, time step and target column."""
        width = sum(column.width for column in self.targets)
        column_count = self.output_steps * len(self.targets)
        rows = np.asarray(outputs).reshape(-1, width)
        if self.one_hot and len(self.targets) > 1:
            predicted = rows.argmax(axis=1)[:, None] == np.arange(width)
        else:
            blocks = np.split(rows, np.cumsum([c.width for c in self.targets])[:-1], axis=1)
            predicted = np.column_stack(
                [
                    block[:, 0] * c.scale + c.offset > 0.5 if c.binary else block.argmax(axis=1)
                    for c, block in zip(self.targets, blocks)
                ]
            )
        return predicted.astype(np.intp).reshape(len(outputs), column_count)

    def classes(self, outputs: FloatArray) -> dict[str, list[str]]:
        """Return the predicted class of each row of `outputs`, by target column."""
        names = _add_time_steps([column.name for column in self.targets], self.output_steps)
        predicted = self.decode_class_indices(outputs).T.tolist()
        return {
            name: [column.categories[index] for index in indices]
            for name, column, indices in zip(names, self.targets * self.output_steps, predicted)
        }


def encode_columns(columns: Sequence[Column], values: Sequence[FloatArray]) -> FloatArray:
    """Return the neuron values of `columns`, concatenated horizontally."""
    width = sum(column.width for column in columns)
    _validate_size(len(values[0]), width)
    encoded, start = np.empty((len(values[0]), width)), 0
    for column, cells in zip(columns, values):
        encoded[:, start : start + column.width] = column.encode(cells)
        start += column.width
    return encoded


def make_windows(rows: np.ndarray, length: int) -> np.ndarray:
    """Return every `length` consecutive rows as one row, the earliest first."""
    if len(rows) < length > 1:
        raise InputError(f"a sequence takes {length} rows, but there are only {len(rows)}")
    if length == 1:
        return rows
    count, width = len(rows) - length + 1, length * rows.shape[1]
    _validate_size(count, width)
    return sliding_window_view(rows.ravel(), width)[:: rows.shape[1]].copy()


def _validate_size(sample_count: int, neuron_count: int) -> None:
    if sample_count * neuron_count > MAX_VALUES:
        raise InputError(
            f"{sample_count:,} samples of {neuron_count:,} values are over the limit of "
            f"{MAX_VALUES:,} values; use fewer rows, or ignore a column with many categories"
        )


def _add_time_steps(labels: Sequence[str], steps: int) -> list[str]:
    if steps == 1:
        return list(labels)
    return [f"{label}@{step}" for step in range(1, steps + 1) for label in labels]


def _repeat_per_neuron(
    numbers: Sequence[float], columns: Sequence[Column], steps: int
) -> FloatArray:
    return np.tile(np.repeat(numbers, [column.width for column in columns]), steps)
