"""Render explanations as plain text."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import override

from neurosim.explain.formula import Compound, Equation, Explanation, Formula, Quantity, Symbol
from neurosim.explain.render.writer import (
    Writer,
    escape_control_characters,
    measure_width,
    split_sides,
    wrap_equation,
)

DEFAULT_DIGITS = 6
DEFAULT_WIDTH = 100


class TextWriter(Writer):
    """Formats subscripts in square brackets, because names may contain underscores: ω[x1,h2_1]."""

    @override
    def format_notation(self, notation: str) -> str:
        return notation

    @override
    def format_number(self, value: float, is_leading: bool = True) -> str:
        formatted = f"{value:.{self.digits}g}"
        return f"({formatted})" if value < 0 and not is_leading else formatted

    @override
    def format_symbol(self, symbol: Symbol) -> str:
        return f"{symbol.letter}[{escape_control_characters(','.join(symbol.neurons))}]"

    @override
    def format_matrix(self, rows: list[list[str]]) -> str:
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join(f"[{'  '.join(map(str.rjust, row, widths))}]" for row in rows)

    @override
    def concatenate(self, parts: list[str]) -> str:
        """Join `parts` from left to right. Parts of several lines are aligned at the top."""
        if "\n" not in (text := "".join(parts)):
            return text
        blocks = [part.split("\n") for part in parts]
        widths = [measure_width(block[0]) for block in blocks]
        return "\n".join(
            "".join(line or " " * width for line, width in zip(lines, widths))
            for lines in zip_longest(*blocks)
        )

    @override
    def format_text(self, text: str) -> str:
        return escape_control_characters(text)

    @override
    def format_compound(self, compound: Compound, operands: list[str], is_leading: bool) -> str:
        if compound.kind == "derivative":
            return "∂{}/∂{}".format(*operands)
        if compound.kind == "layer":
            return "{}[{}]".format(*operands)
        if compound.kind == "root":
            return f"√({operands[0]})"
        if compound.kind == "exponential":
            return f"e^({operands[0]})"
        formatted = "/".join(
            w if _is_simple(p) else f"({w})" for p, w in zip(compound.operands, operands)
        )
        return f"({formatted})" if formatted.startswith("-") and not is_leading else formatted

    def format_equation(self, equation: Equation) -> str:
        """Format `equation` as one line of unlimited width."""
        right = " = ".join("".join(p.text for p in side) for side in split_sides(equation, self))
        return f"{self.format_formula(equation.left.symbol)} {equation.relation} {right}"


class _NumericSubscriptWriter(TextWriter):
    @override
    def format_symbol(self, symbol: Symbol) -> str:
        if symbol.numbers is None:
            return super().format_symbol(symbol)
        return f"{symbol.letter}{symbol.numbers}"


def format_unicode_symbol(quantity: Quantity) -> str:
    """Return the symbol of `quantity` as v₁₁ in a layered network, and otherwise as v[x1,h1]."""
    return _NumericSubscriptWriter(DEFAULT_DIGITS).format_formula(quantity.symbol)


def _is_simple(part: Formula) -> bool:
    """Return whether `part` needs no parentheses as an operand of a fraction."""
    return len(part) == 1 and not (isinstance(part[0], Compound) and part[0].kind == "fraction")


def as_text(
    explanation: Explanation, digits: int = DEFAULT_DIGITS, width: int = DEFAULT_WIDTH
) -> str:
    """Render an explanation as plain text.

    Parameters
    ----------
    explanation
        The explanation to render.
    digits
        The number of significant digits.
    width
        The number of columns at which equations are wrapped.
    """
    return "\n\n".join(format_paragraphs(explanation, digits, width))


def format_paragraphs(
    explanation: Explanation, digits: int = DEFAULT_DIGITS, width: int = DEFAULT_WIDTH
) -> Iterator[str]:
    """Yield the text of `as_text` one section at a time, so that long output can be streamed."""
    if explanation.title:
        yield _format_title(explanation.title, explanation.note)
    writer, heading = TextWriter(digits), ""
    for section in explanation.sections:
        block = [section.heading] if section.heading not in ("", heading) else []
        heading = section.heading
        indent = "  " * bool(heading)
        if section.title:
            block.append(indent + _format_title(section.title, section.note))
            indent += "  "
        block += (
            indent + row for row in _format_rows(section.equations, writer, width - len(indent))
        )
        if section.note and not section.title:
            block.append(f"{indent}({escape_control_characters(section.note)})")
        yield "\n".join(block)


def _format_title(title: str, note: str) -> str:
    return escape_control_characters(f"{title} ({note})" if note else title)


def _format_rows(equations: Sequence[Equation], writer: TextWriter, width: int) -> Iterator[str]:
    left_sides = [writer.format_formula(e.left.symbol) for e in equations]
    margin = max(
        (measure_width(f"{left} {e.relation}") for left, e in zip(left_sides, equations)), default=0
    )
    for equation, left in zip(equations, left_sides):
        rows: list[str] = []
        for segments in wrap_equation(equation, writer, width - margin + 2, measure_width):
            indent = " " * (margin - 2 if segments[0].is_side_start else margin)
            parts = [part for s in segments for part in (" = " * s.is_side_start, s.text)]
            rows += map(str.rstrip, writer.concatenate([indent, *parts]).split("\n"))
        rows[0] = left + equation.relation.rjust(margin - measure_width(left)) + rows[0][margin:]
        if equation.note:
            note = f"({escape_control_characters(equation.note)})"
            if measure_width(rows[-1] + note) + 3 <= width:
                rows[-1] += f"   {note}"
            else:
                rows.append(" " * (margin + 1) + note)
        yield from rows
