"""The logic common to text and TeX output: formula traversal and line wrapping."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

lazy from rich.cells import cell_len

from neurosim.explain.formula import (
    DOT,
    PLUS,
    Compound,
    Equation,
    Formula,
    LinkKey,
    Matrix,
    Quantity,
    Symbol,
    Term,
    TextAtom,
)

# Latin, Greek, Cyrillic and mathematical characters have width 1, so they need no import of rich.
_VARIABLE_WIDTH = re.compile(r"[^ -\u02ff\u0370-\u0482\u2010-\u2027\u2030-\u209c\u2100-\u2319]")


class Segment(NamedTuple):
    """A part of an equation that is never split across lines."""

    formula: Formula
    is_numeric: bool  # whether values are substituted for symbols
    is_side_start: bool  # whether it follows an equals sign
    text: str  # the formatted formula


class Writer(ABC):
    """The base class of formula formatters. Numbers have `digits` significant digits."""

    def __init__(self, digits: int) -> None:
        self.digits = digits

    def format_formula(
        self, formula: Formula, is_numeric: bool = False, is_leading: bool = True
    ) -> str:
        """Format `formula` as one line.

        Parameters
        ----------
        formula
            The atoms to format.
        is_numeric
            Whether to substitute values for symbols.
        is_leading
            Whether no operator precedes it, so that a negative number needs no parentheses.
        """
        formatted = []
        for index, atom in enumerate(formula):
            match atom:
                case str():
                    notation = atom.replace(DOT, "·").replace("·", " × ") if is_numeric else atom
                    formatted.append(self.format_notation(notation))
                case Quantity() if is_numeric and atom.value is not None:
                    # A negative base needs parentheses, because -3² is −9.
                    is_base = any(
                        a.startswith("²")
                        for a in formula[index + 1 : index + 2]
                        if isinstance(a, str)
                    )
                    formatted.append(
                        self.format_number(atom.value + 0.0, is_leading and not is_base)
                    )
                case Symbol():
                    formatted.append(self.format_symbol(atom))
                case Matrix() if is_numeric:
                    formatted.append(self.format_matrix(self._format_cells(atom)))
                case Quantity() | Matrix():
                    formatted.append(self.format_formula(atom.symbol, False, is_leading))
                case Term():
                    formatted.append(
                        self.format_term(
                            self.format_formula(atom.formula, is_numeric, is_leading), atom.link
                        )
                    )
                case TextAtom():
                    formatted.append(self.format_text(atom.text))
                case Compound():
                    operands = [self.format_formula(part, is_numeric) for part in atom.operands]
                    formatted.append(self.format_compound(atom, operands, is_leading))
            is_leading = isinstance(atom, str) and atom.endswith(("(", ", "))
        return self.concatenate(formatted)

    def concatenate(self, parts: list[str]) -> str:
        """Join formatted `parts` from left to right."""
        return "".join(parts)

    def _format_cells(self, matrix: Matrix) -> list[list[str]]:
        """Return the formatted entries of `matrix`, with an ellipsis for the omitted ones."""
        visible = matrix.values[: matrix.max_size, : matrix.max_size]
        rows = [[self.format_number(x + 0.0, True) for x in row] for row in visible.tolist()]
        if len(rows) < len(matrix.values):
            rows.append([self.format_notation("⋮")] * len(rows[0]))
        if visible.shape[1] < matrix.values.shape[1]:
            rows = [[*row, self.format_notation("⋯")] for row in rows]
        return rows

    def format_term(self, formatted: str, link: LinkKey) -> str:
        """Return the `formatted` term of `link`. A subclass may annotate it."""
        return formatted

    @abstractmethod
    def format_notation(self, notation: str) -> str:
        """Format operators, brackets and letters."""

    @abstractmethod
    def format_number(self, value: float, is_leading: bool) -> str:
        """Format `value`, in parentheses if it is negative and not `is_leading`."""

    @abstractmethod
    def format_symbol(self, symbol: Symbol) -> str:
        """Format a letter with its subscripts."""

    @abstractmethod
    def format_matrix(self, rows: list[list[str]]) -> str:
        """Format a matrix, given its formatted entries."""

    @abstractmethod
    def format_text(self, text: str) -> str:
        """Escape plain text."""

    @abstractmethod
    def format_compound(self, compound: Compound, operands: list[str], is_leading: bool) -> str:
        """Format `compound`, given its formatted `operands`."""


def split_sides(equation: Equation, writer: Writer) -> list[list[Segment]]:
    """Return the segments of each distinct right-hand side of `equation`."""
    result: Formula = [] if equation.left.value is None else [equation.left]
    result = [equation.matrix] if equation.matrix else result
    candidates = [(formula, False) for formula in equation.symbolic]
    candidates += [(formula, True) for formula in (*equation.numeric, result)]
    formatted = (
        _split_formula(formula, is_numeric, writer) for formula, is_numeric in candidates if formula
    )
    return list({"".join([p.text for p in s]).replace("−", "-"): s for s in formatted}.values())


def wrap_equation(
    equation: Equation, writer: Writer, max_width: int, measure: Callable[[str], int]
) -> list[list[Segment]]:
    """Distribute the right-hand sides of `equation` over lines, whose width `measure` gives.

    If they exceed `max_width`, each side starts a new line and is wrapped between its terms.
    """
    segments = [segment for side in split_sides(equation, writer) for segment in side]
    widths = [measure(s.text.partition("\n")[0]) + 3 * s.is_side_start for s in segments]
    if sum(widths) <= max_width:
        return [segments]
    lines: list[list[Segment]] = []
    line_width = 0
    for segment, width in zip(segments, widths):
        is_result = segment is segments[-1] and bool(lines) and lines[-1][0].is_numeric
        if (segment.is_side_start and not is_result) or line_width + width > max_width:
            lines.append([])
            line_width = 0 if segment.is_side_start else 3
        lines[-1].append(segment)
        line_width += width
    return lines


def _split_formula(formula: Formula, is_numeric: bool, writer: Writer) -> list[Segment]:
    separator = PLUS if PLUS in formula else DOT
    starts = [0, *[k for k, atom in enumerate(formula) if atom == separator]]
    starts = sorted([*starts, *(k + 1 for k, atom in enumerate(formula) if atom == ", ")])
    return [
        Segment(
            part := formula[start:end],
            is_numeric,
            start == 0,
            writer.format_formula(part, is_numeric),
        )
        for start, end in zip(starts, [*starts[1:], len(formula)])
    ]


def measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    return cell_len(text) if _VARIABLE_WIDTH.search(text) else len(text)


def escape_control_characters(text: str) -> str:
    """Replace each non-printable character of `text`, such as a newline, with its escape code."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
