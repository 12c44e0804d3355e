"""Convert explanations to JSON-compatible data, for programs and for the page."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from neurosim.explain.formula import Equation, Explanation
from neurosim.explain.render.tex import TexWriter
from neurosim.explain.render.text import DEFAULT_DIGITS, TextWriter


def to_json_number(value: float | None) -> float | str | None:
    """Return `value`, or its string form if it is infinite or NaN, which JSON cannot represent."""
    if value is None:
        return None
    return value + 0.0 if isfinite(value) else str(value)


def _serialize_value(equation: Equation) -> Any:
    if equation.matrix is None:
        return to_json_number(equation.left.value)
    return [list(map(to_json_number, row)) for row in equation.matrix.values.tolist()]


def as_data(explanation: Explanation, digits: int = DEFAULT_DIGITS) -> dict[str, Any]:
    """Convert an explanation to data for `json.dumps`.

    Parameters
    ----------
    explanation
        The explanation to render.
    digits
        The number of significant digits in formulas. Each `value` is unrounded.

    Returns
    -------
    dict
        The `title`, `note`, `values` by name and `sections`, and any `epoch` and `sample`.
    """
    text, tex = TextWriter(digits), TexWriter(digits)

    def serialize_equation(equation: Equation) -> dict[str, Any]:
        return {
            "name": None if equation.name is None else str(equation.name),
            "symbol": text.format_formula(equation.left.symbol),
            "formula": " = ".join(text.format_formula(f) for f in equation.symbolic if f),
            "numbers": " = ".join(
                text.format_formula(f, is_numeric=True) for f in equation.numeric if f
            ),
            "value": _serialize_value(equation),
            "note": equation.note,
            "latex": "".join(tex.format_rows(equation, max_width=10**9)).replace(" &", " ", 1),
        }

    sections = [
        section._asdict() | {"equations": [serialize_equation(e) for e in section.equations]}
        for section in explanation.sections
    ]
    return {
        **dict(zip(("epoch", "sample"), explanation.position or ())),
        "title": explanation.title,
        "note": explanation.note,
        "values": {e["name"]: e["value"] for s in sections for e in s["equations"] if e["name"]},
        "sections": sections,
    }


def as_katex(
    explanation: Explanation, digits: int = DEFAULT_DIGITS, width: int = 60
) -> dict[str, Any]:
    r"""Convert an explanation to data that a page renders with KaTeX.

    Parameters
    ----------
    explanation
        The explanation to render.
    digits
        The number of significant digits.
    width
        The approximate number of characters at which equations are wrapped.

    Returns
    -------
    dict
        The `title`, `note`, `sections` and `links`. Only a section's `tex` is TeX. Its terms have
        `\htmlData{link=N}` for `links[N]`, a source and a target. A threshold's source is None.
    """
    tex = TexWriter(digits, is_tagged=True)

    def format_display(equations: Sequence[Equation]) -> str:
        body = tex.format_aligned(equations, width)
        return body and rf"\begin{{aligned}}{body}\end{{aligned}}"

    sections = [
        {"heading": s.heading, "title": s.title, "note": s.note, "tex": format_display(s.equations)}
        for s in explanation.sections
    ]
    links = [list(link) for link in tex.links]
    return {
        "title": explanation.title,
        "note": explanation.note,
        "sections": sections,
        "links": links,
    }
