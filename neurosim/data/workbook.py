"""Reading one sheet of an Excel or OpenDocument workbook as rows of cells."""

import io
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any
lazy import zipfile
lazy from xml.etree import ElementTree

lazy import python_calamine as calamine

from neurosim.data.cells import format_cell
from neurosim.data.delimited import MAX_CELLS, Row
from neurosim.data.file_decoding import MAX_BYTES
from neurosim.errors import InputError, format_suggestion
from neurosim.files import PathLike

type CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last (row, column), from 0."""

ZIP_SIGNATURE = b"PK\x03\x04"
WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^>/]*>\s*<(?!/)')
_NO_STORED_VALUE = "has a formula but no stored value; open and save it in a spreadsheet program"
_OUT_OF_RANGE = "is beyond ±1e100; correct it"
_INVALID_CELLS = {
    _NO_STORED_VALUE: rb'(?![^>]*t="str")[^>/]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>',
    _OUT_OF_RANGE: rb"[^>/]*><v>-?[\d.]+[eE]\+?(?!100<)\d{3}<",
}
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(
    path: PathLike, data: bytes, sheet_name: str | None
) -> tuple[Iterator[Row], str, list[str]]:
    """Read a sheet of the workbook whose content is `data`.

    Parameters
    ----------
    sheet_name
        None selects the visible sheet with the most filled cells.

    Returns
    -------
    The rows, the name of their sheet, and the names of all visible sheets.

    Raises
    ------
    InputError
        If the workbook is damaged or too large, or has no such sheet.
    """
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(ZIP_SIGNATURE) else None
        if archive:
            _validate_size(path, archive)
        members = archive.namelist() if archive else []
        is_ods = "content.xml" in members
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        if sheet_name is not None and sheet_name not in book.sheet_names:
            suggestion = format_suggestion(sheet_name, book.sheet_names)
            raise InputError(f"{path} has no sheet {sheet_name!r}; {suggestion}")
        candidates = names if sheet_name is None else [sheet_name]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in candidates]
        xlsx = archive if "xl/workbook.xml" in members else None
        if xlsx:
            for name in candidates:  # counting a sheet's cells converts its dates
                _validate_xlsx_cells(path, xlsx, name, _OUT_OF_RANGE)
        sheet = sheets[0] if len(sheets) == 1 else max(sheets, key=_count_filled_cells)
        if xlsx:
            _validate_xlsx_cells(path, xlsx, sheet.name, _NO_STORED_VALUE)
        if archive and is_ods:
            merged_ranges = list(_find_ods_merges(path, archive, sheet.name))
        else:
            merged_ranges = sheet.merged_cell_ranges or []
        grid = sheet.to_python(skip_empty_area=False)
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # a panic in calamine is not an Exception
        raise InputError(f"{path} is no readable spreadsheet ({error}); save it as CSV") from error
    for (first_row, column), (last_row, last_column) in merged_ranges:
        for above, row in pairwise(grid[first_row : last_row + 1]):
            # A row without any value is entirely merged into the row above.
            if column == last_column < len(row) and any(cell != "" for cell in row):
                row[column] = above[column]
    rows = ((line, list(map(format_cell, row))) for line, row in enumerate(grid, 1))
    return rows, sheet.name, names


def _count_filled_cells(sheet: Any) -> int:
    return sum(len(row) - row.count("") for row in sheet.to_python())


def _validate_size(path: PathLike, archive: zipfile.ZipFile) -> None:
    """Check the unpacked size and each sheet's extent, before calamine allocates them."""
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_BYTES / 1e6:g} MB; save it as CSV")
    for name in archive.namelist():
        height = width = 0
        for letters, digits in map(re.Match.groups, _FILLED_CELL.finditer(archive.read(name))):
            height, width = max(height, int(digits)), max(width, _parse_column_letters(letters))
        if height * width > MAX_CELLS:
            raise InputError(
                f"{path} has a sheet of {height:,} rows by {width:,} columns, over the limit of "
                f"{MAX_CELLS:,} cells; delete any stray cell far from the table"
            )


@cache
def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1]))


def _validate_xlsx_cells(
    path: PathLike, archive: zipfile.ZipFile, sheet_name: str, problem: str
) -> None:
    """Reject a cell with `problem`, which calamine would read as empty or fail to convert."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == sheet_name)
    relation_id = next(value for key, value in attributes.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(item.attrib["Target"] for item in relations if item.get("Id") == relation_id)
    content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if match := re.search(rb'<c r="(\w+)"' + _INVALID_CELLS[problem], content):
        raise InputError(f"{path}, sheet {sheet_name!r}: cell {match[1].decode()} {problem}")


def _find_ods_merges(path: PathLike, archive: zipfile.ZipFile, name: str) -> Iterator[CellRange]:
    """Yield the merged ranges of sheet `name`, which calamine does not report for ODS."""

    def get_count(element: ElementTree.Element, attribute: str) -> int:
        return int(element.get(f"{_ODF_TABLE}number-{attribute}", 1))

    tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_ODF_TABLE}table")
    table = next(table for table in tables if table.get(f"{_ODF_TABLE}name") == name)
    top = 0
    for row in table.iter(f"{_ODF_TABLE}table-row"):
        left = 0
        for cell in row:
            has_value = len(cell) or any(key.endswith("value") for key in cell.attrib)
            if cell.get(f"{_ODF_TABLE}formula") and not has_value:
                raise InputError(f"{path}, row {top + 1}, column {left + 1} {_NO_STORED_VALUE}")
            if (height := get_count(cell, "rows-spanned")) > 1:
                yield (top, left), (top + height - 1, left + get_count(cell, "columns-spanned") - 1)
            left += get_count(cell, "columns-repeated")
        top += get_count(row, "rows-repeated")
