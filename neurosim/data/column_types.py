"""Inference of a column's type, and of the categories of a categorical column."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from enum import Enum, auto

from neurosim.data.cells import MISSING, is_number
from neurosim.data.table import Table
from neurosim.errors import InputError, format_names

MAX_CLASSES = 20
"""More distinct values than this are unlikely to be classes."""
MAX_LEVELS = 12
"""The most distinct values in a column of levels, such as `1, 2, 3, 4+`."""

_YEAR, _DAY = r"(?:1[6-9]|2[01])\d\d", r"[0-3]?\d"
_MONTH_NAME = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|m[aä]r(?:ch|z)?|apr(?:il)?|ma[yi]|ju[nl][eyi]?|aug(?:ust)?"
    r"|(?:sept?|nov|de[cz])(?:ember)?|o[ck]t(?:ober)?)\.?"
)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:{_YEAR}(?:[-/_][01]?\d(?:[-/_]{_DAY})?|\.[01]?\d\.{_DAY}|[- ]?[HQWM]\d\d?|年.+)"
    rf"|(?:{_YEAR}|{_DAY})[- ]{_MONTH_NAME}|{_DAY}([-/.]){_DAY}\1(?:{_YEAR}|\d\d)"
    rf"|(?:[01]?\d[-/]|Q[1-4][- /]|{_DAY}\.?[- ][^\W\d]{{3,}}\.?[- ]){_YEAR}"
    rf"|(?:{_DAY}[-. ]*)?{_MONTH_NAME}[- ](?:{_DAY},? )?(?:{_YEAR}|\d\d))(?:[T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_NUMBER_WITH_UNIT = re.compile(r"[+-]?[\d.,]+ ?[^\d\s]{1,8}|[A-Z]{3} [\d.,]+")
_OPEN_LEVEL = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|(?:or |-)?more)")
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Z]).+")


class ColumnType(Enum):
    """What the cells of a column contain."""

    NUMBER = auto()
    CATEGORY = auto()
    DATE = auto()


def infer_column_type(table: Table, index: int) -> ColumnType:
    """Return the type of column `index`.

    A few words among measurements leave it `NUMBER`, so that parsing reports them as errors.

    Raises
    ------
    InputError
        If the cells are numbers with a unit, which would otherwise become categories.
    """
    if index in table.nominal_columns:
        return ColumnType.CATEGORY
    if table.parse_plain_numbers(index) is not None:
        return ColumnType.NUMBER
    counts = Counter(cell for cell in table.get_cells(index) if cell not in MISSING)
    if 2 * sum(counts[cell] for cell in counts if _DATE.fullmatch(cell)) > counts.total():
        return ColumnType.DATE
    words = [cell for cell in counts if not is_number(cell)]
    numbers = counts.keys() - words
    is_numeric = True
    if words and all(map(str.isdecimal, numbers)):
        are_levels = all(counts[word] > 2 or _OPEN_LEVEL.fullmatch(word) for word in words)
        code_count = sum(map(bool, map(_CODE.fullmatch, words)))
        are_codes = code_count >= max(3, len(counts) / 10) and 2 * len(counts) > counts.total()
        is_numeric = not (are_codes or (are_levels and len(counts) <= MAX_LEVELS))
    if is_numeric and (
        2 * sum(counts[cell] for cell in numbers) >= counts.total()
        or len(numbers) > min(2 * len(words), max(5, len(counts) / 5))
    ):
        return ColumnType.NUMBER
    measures = [word for word in words if _NUMBER_WITH_UNIT.fullmatch(word)]
    units = {word.strip("+-0123456789., ") for word in measures}
    if len(measures) > max(5, len(counts) / 2) and len(units) <= 2:
        raise InputError(
            f"{table.format_location(table.get_cells(index).index(measures[0]), index)}: "
            f"{measures[0]!r} is a number with a unit; remove the units, "
            "or list the column under data.categories or "
            "data.ignore"
        )
    return ColumnType.CATEGORY


def collect_categories(
    table: Table, index: int, is_declared: bool = False
) -> tuple[tuple[str, ...], list[str]]:
    """Return the sorted categories of column `index`, and a note if spellings were merged.

    Each category has its most frequent spelling. If the column `is_declared` under
    `data.categories`, words are never merged and `NA` among words is a category.
    """
    cells = table.get_cells(index)
    counts = Counter(cell for cell in cells if cell not in MISSING)
    code_count = sum(bool(re.fullmatch("[A-Z]{2}", cell)) for cell in counts)
    if "NA" in cells and (
        2 * code_count > len(counts) or (is_declared and not any(map(is_number, counts)))
    ):
        counts["NA"] = cells.count("NA")
    groups = defaultdict(list)
    mark = table.get_column_mark(counts) or "."
    for cell in sorted(counts, key=lambda cell: (counts[cell], -len(cell), cell), reverse=True):
        groups[table.get_category_key(cell, mark)].append(cell)
    categories, merges = [], []
    for key in sorted(groups, key=lambda key: (isinstance(key, str), key)):
        first, *others = spellings = groups[key]
        if not others or (is_declared and isinstance(key, str)) or _are_distinct_codes(spellings):
            categories += sorted(spellings)
        else:
            categories.append(first)
            merges += [f"{other!r} as {first!r}" for other in others]
    note = f"merged spellings in {table.names[index]}: read {format_names(merges, 5)}"
    return tuple(categories), [note] if merges else []


def _are_distinct_codes(spellings: Collection[str]) -> bool:
    """Return whether zero padding (`007`, `7`) or irregular case (`AbC`, `aBc`) is significant."""
    if any(re.fullmatch(r"0\d+", cell) for cell in spellings):
        return True
    regular = (str.lower, str.upper, str.title, str.capitalize)
    return sum(all(convert(cell) != cell for convert in regular) for cell in spellings) > 1
