"""From a file to a Table: decode, split, then locate the title and the header."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from neurosim.data.cells import MISSING, is_number, is_word, normalize_category
from neurosim.data.delimited import ARFF_HEADER, Row, split_arff, split_text, validate_cell_count
from neurosim.data.file_decoding import TABLE_CHARSETS, decode_text, detect_charset, read_bytes
from neurosim.data.foreign_formats import validate_format
from neurosim.data.table import TEXT, Table, make_column_names
from neurosim.data.workbook import WORKBOOK_SIGNATURES, read_sheet
from neurosim.errors import InputError, format_count
from neurosim.files import PathLike

MAX_COLUMNS = 100_000
HEAD_ROWS = 200
CHUNK_CELLS = 20_000


def read_table(
    path: PathLike,
    header: bool | None = None,
    *,
    sheet: str | None = None,
    charset: str | None = None,
    charset_candidates: Sequence[str] = TABLE_CHARSETS,
    names: Collection[str] = (),
    categories: Collection[str] = (),
) -> Table:
    """Read a CSV, TSV, space-aligned, ARFF or spreadsheet file.

    Parameters
    ----------
    header
        Whether the first row names the columns. None infers it from the cells.
    sheet
        The sheet of a workbook. None selects the one with the most filled cells.
    charset, charset_candidates
        The encoding of a text file. None detects one of the candidates.
    names, categories
        Column names and cell values that the table is expected to contain, to infer `header`.

    Raises
    ------
    InputError
        If the file is unreadable, of another format, not rectangular, or over a limit.
    """
    validate_format(path)
    data = read_bytes(path)
    notes: list[str] = []
    fields: dict[str, Any] = {}
    if data.startswith(WORKBOOK_SIGNATURES):
        rows, sheet, fields["sheet_names"] = read_sheet(path, data, sheet)
        if len(fields["sheet_names"]) > 1:
            notes.append(f"read the sheet {sheet!r}; --sheet selects another")
    else:
        charset = charset or detect_charset(data, charset_candidates)
        text = decode_text(data, charset, path)
        if not charset.lower().startswith("utf"):
            fields["charset"] = charset
            notes.append(f"decoded the text as {charset}; data.encoding selects another encoding")
        if ARFF_HEADER.match(text):
            (rows, fields["nominal_columns"]), header = split_arff(path, text), True
        else:
            rows, fields["delimiter"] = split_text(path, text)

    blank_lines: list[int] = []
    rows = _skip_blank_rows(rows, blank_lines)
    head = [(line, [cell.strip() for cell in cells]) for line, cells in islice(rows, HEAD_ROWS)]
    if not head:
        raise InputError(f"{path} is empty")
    width = _infer_width(head)
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    if title_count := _count_title_rows(head, width):
        notes.append(f"skipped the title above line {head[title_count][0]}")
    (first_line, first), *rest = head = head[title_count:]
    if header is None:
        header = _is_header(first, [cells for _, cells in rest], names, categories)
        if header and not any(map(is_word, first)):
            notes.append(f"took the numbers on line {first_line} as the header, as they count up")
    header_cells = [""] * width
    if header:
        header_cells, head = _parse_header(first, rest, width), rest
        width = max(width, _get_filled_width(header_cells))
        header_cells = _trim_row(path, (first_line, header_cells), width)
    elif all(len(cells) > width for _, cells in head):
        fields["has_trailing_delimiter"] = True
        notes.append(f"every row ends in an empty cell, so column {width} is taken as the last")
    grid, lines = _build_grid(path, chain(head, rows), width)
    if not len(lines):
        raise InputError(f"{path} has a header but no rows")
    blank_counts = np.searchsorted([line for line in blank_lines if line > first_line], lines)
    row_numbers = np.arange(1, len(lines) + 1) + blank_counts
    names = tuple(name or default for name, default in zip(header_cells, make_column_names(width)))
    return Table(str(path), names, list(grid.T), lines, row_numbers, header, tuple(notes), **fields)


def _skip_blank_rows(rows: Iterator[Row], blank_lines: list[int]) -> Iterator[Row]:
    """Yield the rows with a filled cell, and append the other line numbers to `blank_lines`."""
    for row in rows:
        if any(map(str.strip, row[1])):
            yield row
        else:
            blank_lines.append(row[0])


def _get_filled_width(cells: Sequence[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _infer_width(head: Sequence[Row]) -> int:
    """Return the most frequent cell count (the largest, in a tie), less empty last columns."""
    counts = Counter(len(cells) for _, cells in head)
    if len(counts) > 1 and len(head[-1][1]) > 1:
        counts.pop(1, None)  # title lines
    mode = max(counts, key=lambda length: (counts[length], length))
    return max(_get_filled_width(cells) for _, cells in head if len(cells) == mode)


def _count_title_rows(head: Sequence[Row], width: int) -> int:
    """Return the number of title and comment rows above the table."""
    rows = [cells for _, cells in head]
    used_width = len({i for cells in rows[len(rows) // 2 :] for i, c in enumerate(cells) if c})
    count = 0
    for index, cells in enumerate(rows[:-1]):
        filled, below = [cell for cell in cells if cell], rows[index + 1 :]
        if not is_word(filled[0]) or _is_commented_header(cells, width):
            break
        if len(cells) != width:
            count += count == index and (len(filled) == 1 or cells[0].startswith("#"))
        elif 2 * len(filled) > used_width:
            # Rows such as `Date: | today` are a title only above a header.
            return index if index > count and _is_header(cells, below, (), ()) else count
        elif len(filled) == 1 and not any(filled[0] in row for row in below):
            if used_width == 2 and cells[-1]:  # pandas' header for an index and one column
                break
            count += count == index
    return count


def _is_commented_header(cells: Sequence[str], width: int) -> bool:
    """Return whether the row is like `# x y z`, as numpy and gnuplot write it."""
    return cells[0] == "#" and len(cells) == width + 1


def _parse_header(first: list[str], rest: Sequence[Row], width: int) -> list[str]:
    if _is_commented_header(first, width):
        return first[1:]
    has_row_numbers = all(cells[0] == str(number) for number, (_, cells) in enumerate(rest, 1))
    if len(first) == width - 1 and has_row_numbers:  # R writes no name above them
        return ["", *first]
    return [first[0].removeprefix("# "), *first[1:]]


def _is_header(
    first: list[str], rest: list[list[str]], names: Collection[str], categories: Collection[str]
) -> bool:
    """Return whether the cells of `first` differ in type from those below them."""
    words = set(map(normalize_category, filter(is_word, first)))
    known_names = words.intersection(map(normalize_category, names))
    known_values = words.intersection(map(normalize_category, categories))
    if known_names or known_values:
        return len(known_names) >= len(known_values)
    name_votes = value_votes = 0
    has_unique_word = has_integer_over_fractions = False
    for index, cell in enumerate(first):
        below = [row[index] for row in rest if index < len(row) and row[index] not in MISSING]
        is_numeric = 2 * sum(map(is_number, below[:20])) > len(below[:20])
        if cell in MISSING:
            continue
        if is_number(cell):
            value_votes += is_numeric or not below
            has_integer_over_fractions |= bool(below) and not any(map(str.isdecimal, below))
        elif is_numeric:
            name_votes += 1
        elif normalize_category(cell) in set(map(normalize_category, below)):
            value_votes += 1
        else:
            has_unique_word = True
    if _is_consecutive(first) and (name_votes or has_unique_word or has_integer_over_fractions):
        return True
    return name_votes >= value_votes if name_votes else has_unique_word and not value_votes


def _is_consecutive(cells: Sequence[str]) -> bool:
    """Return whether the numbers in a row are like 0, 1, 2 or 2021, 2022, 2023."""
    numbers = list(filter(is_number, cells))
    if len(numbers) < 3 or not all(cell.isdecimal() and len(cell) < 9 for cell in numbers):
        return False
    return all(int(b) - int(a) == 1 for a, b in pairwise(numbers))


def _trim_row(path: PathLike, row: Row, width: int) -> list[str]:
    """Return `width` cells. Raises InputError if `row` has fewer, or more that are filled."""
    line, cells = row
    if len(cells) < width or _get_filled_width(cells) > width:
        fix = "write NA for a missing value" if len(cells) < width else "quote text with separators"
        raise InputError(
            f"{path}, line {line}: {format_count(len(cells), 'cell')} where the other rows "
            f"have {width}; correct the row ({fix}) or remove it"
        )
    return cells[:width]


def _build_grid(path: PathLike, rows: Iterator[Row], width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return all cells as one array, and the line numbers. Chunks bound the memory in use."""
    chunks: list[np.ndarray] = [np.empty((0, width), TEXT)]
    lines, cell_count = [np.empty(0, np.int64)], 0
    while chunk := list(islice(rows, CHUNK_CELLS // width + 1)):
        cell_count += len(chunk) * width
        validate_cell_count(path, cell_count)
        trimmed = (row[1] if len(row[1]) == width else _trim_row(path, row, width) for row in chunk)
        stripped = list(map(str.strip, chain.from_iterable(trimmed)))
        chunks.append(np.array(stripped, TEXT).reshape(-1, width))
        lines.append(np.array([line for line, _ in chunk]))
    return np.concatenate(chunks), np.concatenate(lines)
