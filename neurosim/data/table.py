"""A table of cells, and the parsing of its columns as numbers or category indices."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any, ClassVar, Self

import numpy as np

from neurosim.core import FloatArray
from neurosim.data.cells import (
    MISSING,
    Mark,
    format_cell,
    infer_decimal_mark,
    is_number,
    normalize_category,
    parse_date,
    parse_number,
)
from neurosim.data.column_matching import normalize_name
from neurosim.errors import InputError, format_names, format_suggestion

type NoteCallback = Callable[[str], None] | None

REVISION = 2
TEXT = np.dtypes.StringDType()
MAX_MAGNITUDE = 1e100

_RAGGED_MESSAGE = "the input must be rows of equal length, or columns of equal length"
_UNIT = re.compile("[%$€£¥]")
_GENOTYPE = re.compile(r"(?:([a-z])\1[ /;_-]?)+", re.IGNORECASE)
_NOT_PLAIN = {mark: re.compile(rf"[^0-9eE+\-{mark}]") for mark in ".,"}


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of cells. Methods take a column index, from 0."""

    IN_MEMORY: ClassVar[str] = "the input"

    source: str
    names: tuple[str, ...]
    columns: Sequence[np.ndarray]
    lines: np.ndarray
    """The line of the file on which each row starts."""
    row_numbers: np.ndarray
    """Each row's number below the header, from 1. Blank rows are counted."""
    header: bool
    notes: tuple[str, ...] = ()
    delimiter: str = ""
    charset: str = ""
    """The encoding of a text file, unless it is UTF."""
    sheet_names: Sequence[str] = ()
    nominal_columns: frozenset[int] = frozenset()
    """The columns that the file itself declares to be categorical."""
    has_trailing_delimiter: bool = False
    """Whether there is no header, and an empty last cell was dropped from every row."""
    declared_mark: Mark | None = None
    """`data.decimal`, for a column whose own cells are ambiguous."""
    training_mark: Mark | None = None
    """The training table's decimal mark, for a table whose cells are all ambiguous."""
    revision: int = REVISION
    """The version of the parsing and splitting rules; see `Encoding.revision`."""

    @classmethod
    def from_rows(cls, rows: Any) -> Self:
        """Create a table from a mapping, DataFrame or Series, a 2-D array, or a list of rows."""
        if isinstance(rows, list) and rows and all(isinstance(row, Mapping) for row in rows):
            rows = {key: [row.get(key) for row in rows] for key in dict.fromkeys(chain(*rows))}
        if header := hasattr(rows, "keys"):
            names = tuple(str(name) for name, _ in rows.items())
            columns = [_convert_column(column) for _, column in rows.items()]
        else:
            grid = np.atleast_2d(rows if isinstance(rows, np.ndarray) else np.array(rows, object))
            columns = [_convert_column(column) for column in grid.T]
            names = make_column_names(len(columns))
        if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
            raise InputError(_RAGGED_MESSAGE)
        row_numbers = np.arange(1, len(columns[0]) + 1)
        return cls(cls.IN_MEMORY, names, columns, row_numbers, row_numbers, header)

    def __len__(self) -> int:
        return len(self.lines)

    def find_column(self, column: str | int) -> int:
        """Return the index of the column with this name, or else with this number (from 1)."""
        text = str(column)
        if text in self.names or not re.fullmatch(r"-?\d{1,9}", text):
            return self.find_named_column(text)
        if not 1 <= int(text) <= len(self.names):
            raise InputError(
                f"{self.source} has no column {text}; they count from 1 to {len(self.names)}"
            )
        return int(text) - 1

    def find_named_column(self, name: str) -> int:
        """Return the index of column `name`. An exact match precedes a normalized one."""
        candidates = self._indices_by_name.get(normalize_name(name), [])
        matches = [index for index in candidates if self.names[index] == name] or candidates
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise InputError(f"{self.source} has {len(matches)} columns named {name!r}; rename one")
        fix = "it has no header: give a number"
        fix = format_suggestion(name, self.names) if self.header else fix
        raise InputError(f"{self.source} has no column {name!r}; {fix}")

    def format_location(self, row: int, index: int) -> str:
        """Return the location of a cell, for an error message."""
        unit = "row" if self.source == self.IN_MEMORY else "line"
        name = f" ({self.names[index]})" if self.header else ""
        return f"{self.source}, {unit} {self.lines[row]}, column {index + 1}{name}"

    def get_cells(self, index: int) -> list[str]:
        """Return the cells of a column as written, without padding."""
        cells = self.columns[index].tolist()
        return cells if self.columns[index].dtype == TEXT else list(map(format_cell, cells))

    def get_row(self, row: int) -> list[str]:
        """Return the cells of the row at index `row` as written, without padding."""
        return [format_cell(column[row]) for column in self.columns]

    def parse_dates(self, index: int) -> FloatArray:
        """Return a column's ISO dates in years, NaN where missing. Raises InputError otherwise."""
        cells, years = self.get_cells(index), dict.fromkeys(MISSING, np.nan)
        for cell in (cell for cell in cells if cell not in years):
            try:
                years[cell] = parse_number(cell) or parse_date(cell)
            except ValueError:
                raise InputError(
                    f"{self.format_location(cells.index(cell), index)}: {cell!r} "
                    "is not an ISO date; write "
                    "dates as 2001-12 or 2001-12-31, or set network.unroll to train on sequences"
                ) from None
        return np.array([years[cell] for cell in cells])

    def parse_numbers(self, index: int) -> FloatArray:
        """Return a column's numbers, NaN where missing. Raises InputError for any other cell."""
        self._validate_points(index)
        values = self.parse_plain_numbers(index)
        if values is None:
            values = self._parse_formatted_numbers(index)
        for row in np.flatnonzero(np.abs(values) > MAX_MAGNITUDE)[:1]:
            raise InputError(
                f"{self.format_location(row, index)}: {self.get_cells(index)[row]} "
                "is beyond ±1e100; correct it"
            )
        return values

    def match_categories(
        self, index: int, categories: Sequence[str], on_unseen: NoteCallback = None
    ) -> FloatArray:
        """Return the index of each cell in `categories`, NaN where missing.

        Parameters
        ----------
        on_unseen
            If given, it receives a note on unseen categories, which then count as missing.

        Raises
        ------
        InputError
            For an unseen category, unless `on_unseen` is given and most cells are known.
        """
        cells = self.get_cells(index)
        mark = self.get_column_mark(dict.fromkeys(cells)) or "."
        by_key: dict[float | str, int | None] = {}
        for code, category in enumerate(categories):
            key = self.get_category_key(category, ".")
            by_key[key] = None if key in by_key else code
        codes: dict[str, float | None] = dict.fromkeys(MISSING, np.nan)
        codes |= {category: code for code, category in enumerate(categories)}
        codes |= {c: by_key.get(self.get_category_key(c, mark)) for c in set(cells) - codes.keys()}
        values = np.array([codes[cell] for cell in cells], np.float64)  # None becomes NaN
        if unseen := [cell for cell in cells if codes[cell] is None]:
            if not on_unseen or len(unseen) >= np.isfinite(values).sum():
                raise InputError(
                    f"{self.format_location(cells.index(unseen[0]), index)}: "
                    f"the category {unseen[0]!r} was "
                    f"not in the training table; {format_suggestion(unseen[0], categories)}"
                )
            names = format_names(map(repr, dict.fromkeys(unseen)), 5)
            on_unseen(f"took {names} in {self.names[index]} as missing: not in the training table")
        return values

    def get_category_key(self, cell: str, mark: str) -> float | str:
        """Return the number or normalized text that all spellings of a category share."""
        for candidate_mark in (mark, ".", ","):
            if (value := parse_number(cell, candidate_mark)) is not None:
                return value + 0.0  # −0 equals 0
        is_genotype = self.revision > 1 and len(cell) > 2 and _GENOTYPE.fullmatch(cell)
        return cell if is_genotype else normalize_category(cell)

    def describe_missing(self, values: Mapping[int, FloatArray]) -> list[str]:
        """Return a note that counts the NaNs in `values`, by column index, if there are any."""
        counts = {index: int(np.isnan(cells).sum()) for index, cells in values.items()}
        listing = format_names((f"{n:,} in {self.names[i]}" for i, n in counts.items() if n), 8)
        return [f"filled missing cells from the training rows: {listing}"] if listing else []

    def parse_plain_numbers(self, index: int) -> FloatArray | None:
        """Return a column of unformatted numbers quickly, or None if it has any other cell."""
        if self.columns[index].dtype != TEXT:
            return self.columns[index]
        if index not in self._plain_numbers:
            cells, mark = self.get_cells(index), self.get_column_mark(()) or "."
            self._plain_numbers[index] = None
            if not _NOT_PLAIN[mark].search("".join(filterfalse(MISSING.__contains__, cells))):
                if mark == "," or not MISSING.isdisjoint(cells):
                    cells = ["nan" if cell in MISSING else cell.replace(",", ".") for cell in cells]
                with suppress(ValueError):
                    self._plain_numbers[index] = np.fromiter(map(float, cells), np.float64)
        return self._plain_numbers[index]

    def get_column_mark(self, cells: Iterable[str]) -> Mark | None:
        """Return the decimal mark of a column with these `cells`, if anything determines it."""
        declared_mark = self.declared_mark if self.revision > 1 else None
        return infer_decimal_mark(cells) or declared_mark or self.decimal_mark

    @cached_property
    def decimal_mark(self) -> Mark | None:
        """The decimal mark of the table as a whole, if anything determines it."""
        heads = [column[:1000].tolist() for column in self.columns if column.dtype == TEXT]
        if mark := infer_decimal_mark(chain(*heads)) or self.declared_mark or self.training_mark:
            return mark
        has_commas = any("," in cell and is_number(cell) for cell in chain(*heads))
        return "," if has_commas and self.delimiter == ";" else None

    def _parse_formatted_numbers(self, index: int) -> FloatArray:
        cells = self.get_cells(index)
        distinct = dict.fromkeys(cells)
        mark = self.get_column_mark(distinct)
        values = {}
        for cell in distinct:
            values[cell] = value = np.nan if cell in MISSING else parse_number(cell, mark or ".")
            if value is None and is_number(cell):
                problem = f"has another decimal mark than the column's {mark!r}; correct it"
            elif value is None:
                raise InputError(
                    f"{self.format_location(cells.index(cell), index)}: "
                    f"{cell[:60]!r} is not a number",
                    "correct or empty the cell, or list the column under data.categories or "
                    "data.ignore",
                )
            elif mark is None and "," in cell:
                problem = _describe_ambiguity(cell)
            else:
                continue
            raise InputError(
                f"{self.format_location(cells.index(cell), index)}: {cell[:60]!r} {problem}"
            )
        self._validate_units(
            index, [cell for cell in distinct if _UNIT.search(cell) or abs(values[cell] or 0) > 1]
        )
        return np.fromiter(map(values.get, cells), np.float64, len(cells))

    def _validate_units(self, index: int, cells: list[str]) -> None:
        """Reject mixed units. A bare 45 is valid beside $50, but ambiguous beside 50%."""
        examples = {"".join(_UNIT.findall(cell)): cell for cell in reversed(cells)}
        if "%" not in examples:
            examples.pop("", None)
        if len(examples) > 1:
            first, second, *_ = sorted(examples.values(), key=cells.index)
            location = self.format_location(self.get_cells(index).index(second), index)
            raise InputError(
                f"{location}: {second!r} is not in the unit of {first!r}; use one throughout"
            )

    def _validate_points(self, index: int) -> None:
        """Reject a column such as `2.626`, `850`, whose points could separate thousands."""
        # In a spreadsheet, an ARFF file or memory there is no delimiter, and no ambiguity.
        if not self.delimiter or self.declared_mark or self.training_mark:
            return
        if self.decimal_mark == "," or (self.revision == 1 and self.delimiter != ";"):
            return
        cells = self.get_cells(index)
        if infer_decimal_mark(cells) or not (
            dotted := [c for c in cells if "." in c and is_number(c)]
        ):
            return
        # A program that pads 1.5 to `1.500` would not write 85 without decimals.
        is_padded = any(cell.endswith("0") for cell in dotted)
        evidence = re.compile(r"€|^\D*[1-9]\d{0,2}\D*$" if is_padded else r"€|^\D*\d{3}\D*$")
        if any(map(evidence.search, cells)):
            location = self.format_location(cells.index(dotted[0]), index)
            raise InputError(f"{location}: {dotted[0]!r} {_describe_ambiguity(dotted[0])}")

    @cached_property
    def _plain_numbers(self) -> dict[int, FloatArray | None]:
        return {}

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, name in enumerate(self.names):
            indices[normalize_name(name)].append(index)
        return indices


def make_column_names(count: int) -> tuple[str, ...]:
    """Return default names for `count` columns."""
    return tuple(f"column {position}" for position in range(1, count + 1))


def _describe_ambiguity(cell: str) -> str:
    low, high = map(format_cell, sorted(parse_number(cell, mark) or 0.0 for mark in ".,"))
    return f"could be {low} or {high}; write one, or set data.decimal: point or comma"


def _convert_column(values: Any) -> np.ndarray:
    array = np.atleast_1d(values if hasattr(values, "dtype") else np.array(values, object))
    if array.dtype.kind in "fiu":
        return array.astype(np.float64)
    if any(isinstance(value, list | tuple | np.ndarray) for value in array.flat):
        raise InputError(_RAGGED_MESSAGE)
    return np.array([format_cell(value) for value in array.flat], TEXT).reshape(array.shape)
