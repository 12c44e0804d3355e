"""Render the values of several samples as a table with one row for each sample."""

from collections.abc import Iterable, Iterator, Sequence

from neurosim.explain.formula import Explanation
from neurosim.explain.render.text import DEFAULT_DIGITS, DEFAULT_WIDTH, TextWriter
from neurosim.explain.render.writer import escape_control_characters, measure_width

type PaddedColumn = list[str]  # the header, a rule and the cells, padded to equal width


def as_table(
    explanations: Iterable[Explanation], digits: int = DEFAULT_DIGITS, width: int = DEFAULT_WIDTH
) -> str:
    """Render the values in explanations as a table. Parameters have their updated values.

    Parameters
    ----------
    explanations
        One explanation of a whole sample for each row.
    digits
        The number of significant digits.
    width
        The maximum line width. A wider table is split into one table for each phase.
    """
    writer, positions = TextWriter(digits), []
    phases: dict[str, dict[str, dict[int, str]]] = {}  # by heading, symbol and row
    for row, explanation in enumerate(explanations):
        positions.append(explanation.position or ("", ""))
        for section in explanation.sections:
            for left in (e.left for e in section.equations if e.name and not e.name.is_change):
                cells = phases.setdefault(section.heading, {}).setdefault(
                    writer.format_formula(left.symbol), {}
                )
                cells[row] = writer.format_formula([left], is_numeric=True)
    index_columns = [
        _pad_column(h, [str(m[k]) for m in positions]) for k, h in enumerate(["epoch", "sample"])
    ]
    tables = {
        heading: [
            _pad_column(header, [cells.get(row, "") for row in range(len(positions))])
            for header, cells in phase.items()
        ]
        for heading, phase in phases.items()
    }
    all_columns = [column for table in tables.values() for column in table]
    if len(parts := list(_split_table(index_columns, all_columns, width))) == 1:
        return parts[0]
    return "\n\n".join(
        f"{heading}\n" + "\n\n".join(_split_table(index_columns, table, width))
        for heading, table in tables.items()
    )


def format_columns(rows: Sequence[Sequence[str]]) -> str:
    """Format `rows` as a left-aligned table whose header is the first row."""
    return _join_columns(
        [_pad_column(header, cells, is_left_aligned=True) for header, *cells in zip(*rows)]
    )


def _join_columns(table: list[PaddedColumn]) -> str:
    return "\n".join("  ".join(row).rstrip() for row in zip(*table))


def _pad_column(header: str, cells: list[str], is_left_aligned: bool = False) -> PaddedColumn:
    header, *cells = map(escape_control_characters, [header, *cells])
    width = max(map(measure_width, [header, *cells]))
    padded = ((cell, " " * (width - measure_width(cell))) for cell in [header, "─" * width, *cells])
    return [cell + padding if is_left_aligned else padding + cell for cell, padding in padded]


def _split_table(
    index_columns: list[PaddedColumn], table: list[PaddedColumn], width: int
) -> Iterator[str]:
    """Split `table` into parts that fit `width`, each starting with `index_columns`."""
    panels: list[list[PaddedColumn]] = []
    for column in table:
        if not panels or sum(len(c[1]) + 2 for c in [*panels[-1], column]) > width + 2:
            panels.append([*index_columns])
        panels[-1].append(column)
    return map(_join_columns, panels)
