"""Parsing of a single cell: missing value, number or category."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

type Mark = Literal[".", ","]

_MARKS: tuple[Mark, ...] = ".", ","

_SPREADSHEET_ERRORS = """#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #ERROR!
#NV #WERT! #ZAHL! #BEZUG! #VALEUR! #NOM? #NOMBRE! #N/D #¡DIV/0! #¡VALOR! #¡REF! #¡NUM!"""
MISSING = frozenset(["", *f"? NA N/A n/a <NA> NaN nan NAN NULL null {_SPREADSHEET_ERRORS}".split()])
SECONDS_PER_YEAR = 365.2425 * 86_400

_SIGNS = str.maketrans("−–’", "--'", "$€£¥")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_POWER_OF_TEN = re.compile(r"([-−]?)(?:([\d.,]+) ?[×x·*] ?)?10([⁺⁻]?[⁰¹²³⁴-⁹]+)")
_SUPERSCRIPT_OR_SUBSCRIPT = re.compile("[¹²³⁰-₉]")


def parse_number(cell: str, mark: str = ".") -> float | None:
    """Return the number in `cell`, such as `1,234.5`, `$3`, `5%` or `10²`, or None.

    `mark` is the decimal mark.
    """
    if power := _POWER_OF_TEN.fullmatch(cell):
        cell = f"{power[1]}{power[2] or 1}e{power[3]}"
    elif _SUPERSCRIPT_OR_SUBSCRIPT.search(cell):  # NFKC would turn 5² into 52
        return None
    text = unicodedata.normalize("NFKC", cell).translate(_SIGNS).strip()
    digits = text.removesuffix("%").rstrip()
    if not _NUMBER[mark].fullmatch(digits):
        return None
    return float(digits.translate(_TO_PYTHON[mark])) / (1 if digits == text else 100)


def parse_date(cell: str) -> float:
    """Return an ISO date or month in years: `2001-07` is about 2001.5. Raises ValueError."""
    date = datetime.fromisoformat(f"{cell}-01" if len(cell) == len("2001-07") else cell)
    return 1970 + date.replace(tzinfo=date.tzinfo or UTC).timestamp() / SECONDS_PER_YEAR


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number with either decimal mark."""
    if _NUMBER["."].fullmatch(cell):  # the common case, which needs no normalization
        return True
    return parse_number(cell, ".") is not None or parse_number(cell, ",") is not None


def is_word(cell: str) -> bool:
    """Return whether `cell` is neither missing nor a number."""
    return cell not in MISSING and not is_number(cell)


def infer_decimal_mark(cells: Iterable[str]) -> Mark | None:
    """Return the decimal mark of the first unambiguous cell: `1,5` but not `1,500`."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in _MARKS if parse_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
            if marks and "," in cell and cell.lstrip("-+").startswith(("$", "£", "¥")):
                return "."  # no price in these currencies has three decimals
    return None


def format_cell(value: object) -> str:
    """Return a spreadsheet or Python value as cell text; 3.0 becomes `3`."""
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def normalize_category(word: str) -> str:
    """Return `word` without case, extra spaces or a final full stop. `Aa` keeps its case."""
    word = " ".join(unicodedata.normalize("NFKC", word).split())
    if word[-2:-1].isalpha():
        word = word.removesuffix(".")
    return word.casefold() if len(word) > 2 or word.casefold() == "no" else word
