"""Splitting delimited, space-aligned and ARFF text into rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
lazy from urllib import parse

lazy from scipy.io import arff

from neurosim.data.cells import format_cell, infer_decimal_mark, is_number, is_word
from neurosim.errors import InputError
from neurosim.files import PathLike

type Row = tuple[int, list[str]]
"""A line number and the cells that start on that line."""

DELIMITERS = "\t;|\x1f,"
"""In order of preference. `csv.Sniffer` ignores non-ASCII, so U+001F stands for `，`."""
SNIFFED_LINES, SNIFFED_CHARACTERS = 50, 30_000
MAX_CELLS = 100_000_000
_ARFF_SAFE_CHARACTERS = bytes(range(128)).replace(b"%", b"")
ARFF_HEADER = re.compile(r"(?:\s|%.*)*+@relation\s", re.IGNORECASE)

_LINE = re.compile(r"[^\r\n]*(?:\r?\r?\n|\r)|[^\r\n]+")
_ALIGNED_CELL = re.compile(r'"((?:[^"]|"")*)"|(\S+)')


def validate_cell_count(path: PathLike, cell_count: int) -> None:
    """Raise InputError if `cell_count` is over `MAX_CELLS`."""
    if cell_count > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells; use a part of it")


def split_text(path: PathLike, text: str) -> tuple[Iterator[Row], str]:
    """Return the rows of `text` and its delimiter, which is a space for any white space."""
    if (offset := text.find("\0")) >= 0:
        line = text.count("\n", 0, offset) + 1
        raise InputError(f"{path}, line {line}: a NUL character; remove it, or save as CSV")
    lines = _iterate_lines(text.lstrip("\r\n")[:SNIFFED_CHARACTERS])
    head = [line.rstrip("\r\n") for line in islice(filter(str.strip, lines), SNIFFED_LINES)]
    delimiter, quote = _sniff_dialect(head)
    if _is_aligned(head, delimiter):
        return _split_aligned(text), " "
    validate_cell_count(path, text.count(delimiter))
    return _split_delimited(path, text, delimiter, quote), delimiter


def split_arff(path: PathLike, text: str) -> tuple[Iterator[Row], frozenset[int]]:
    """Return the header and rows of ARFF `text`, and the indices of its nominal columns."""
    lines = [(number, line.strip()) for number, line in enumerate(_iterate_lines(text), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("%")]
    # SciPy stores nominal values as ASCII, so other characters are percent-encoded while it parses.
    escaped = "\n".join(parse.quote(line, safe=_ARFF_SAFE_CHARACTERS) for _, line in lines)
    try:
        records, metadata = arff.loadarff(io.StringIO(escaped))
    except (OSError, ValueError, NotImplementedError, IndexError, csv.Error) as error:
        problem = f"{path} cannot be read as ARFF ({parse.unquote(str(error))})"
        raise InputError(problem, "convert it to CSV") from error
    rows = [list(map(parse.unquote, metadata.names()))] + [
        [parse.unquote(cell) if isinstance(cell, bytes) else format_cell(cell) for cell in record]
        for record in records.tolist()
    ]
    nominal = frozenset(i for i, kind in enumerate(metadata.types()) if kind == "nominal")
    return zip((number for number, _ in lines[-len(rows) :]), rows), nominal


def _iterate_lines(text: str) -> Iterator[str]:
    return map(re.Match.group, _LINE.finditer(text))


def _sniff_dialect(head: list[str]) -> tuple[str, str]:
    """Return the delimiter and the quote character of the lines in `head`."""
    body = head[1:]
    is_single_column = infer_decimal_mark(body) == "," and not any(map(is_word, body))
    if is_single_column and is_word(head[0]) and "," not in head[0]:
        return ";", '"'  # the commas are decimal marks
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    for start in range(len(head)):  # a title above the table has no consistent delimiter
        with suppress(csv.Error):
            dialect = sniffer.sniff("\n".join(head[start:]).replace("，", "\x1f"), DELIMITERS)
            is_paired = not any(line.count("'") % 2 for line in head[start:])  # not apostrophes
            quote = "'" if dialect.quotechar == "'" and is_paired else '"'
            return dialect.delimiter.replace("\x1f", "，"), quote
    return ",", '"'


def _is_aligned(head: list[str], delimiter: str) -> bool:
    """Return whether `delimiter` is absent, only a decimal comma, or a tab among other padding."""
    rows = [line.split(delimiter) for line in head]
    is_even = len(set(map(len, rows))) == 1
    if delimiter == "\t":
        packed_count = sum(any(map(_has_several_numbers, cells)) for cells in rows)
        word_counts = {len(line.split()) for line in head}
        return 2 * packed_count > len(head) or (not is_even and len(word_counts) == 1)
    spaced = [_is_space_separated(line, delimiter) for line in head]
    return 2 * sum(spaced) > len(head) and (spaced[0] or not is_even)


def _is_space_separated(line: str, delimiter: str) -> bool:
    words = [word for _, word in _ALIGNED_CELL.findall(line)]
    delimited = (w for w in words if delimiter in w and not (is_number(w) and w[-1].isdigit()))
    return len(words) > 1 and not any(delimited)


def _has_several_numbers(cell: str) -> bool:
    words = cell.split()
    return len(words) > 1 and all(map(is_number, words[:2])) and not is_number(cell)


def _split_delimited(path: PathLike, text: str, delimiter: str, quote: str) -> Iterator[Row]:
    # In `"5\" nail"` the backslash escapes the quote; in `"C:\",` it is part of the cell.
    cell_end = rf" *(?:[{delimiter}\r\n]|$)"
    has_escapes = re.search(rf"\\{quote}(?:{quote}{cell_end}|(?!{quote}|{cell_end}))", text)
    reader = csv.reader(
        _iterate_lines(text),
        delimiter=delimiter,
        quotechar=quote,
        escapechar="\\" if has_escapes else None,
        skipinitialspace=True,
    )
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _has_unclosed_quote(cells, delimiter):
                raise csv.Error(f"a quoted cell runs on to line {reader.line_num}")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; close or remove the quote") from error


def _has_unclosed_quote(cells: list[str], delimiter: str) -> bool:
    """Return whether a line inside a multi-line cell has the delimiters of a whole row."""
    inner_lines = (line for cell in cells for line in cell.splitlines()[1:])
    return any(line.count(delimiter) >= len(cells) - 1 for line in inner_lines)


def _split_aligned(text: str) -> Iterator[Row]:
    for number, line in enumerate(_iterate_lines(text), 1):
        if '"' in line:
            yield number, [a.replace('""', '"') or b for a, b in _ALIGNED_CELL.findall(line)]
        else:
            yield number, line.split()
