"""Render equations in the subset of TeX that LaTeX, MathJax and KaTeX all support."""

import re
from collections.abc import Sequence
from math import isfinite, isnan
from typing import override

from neurosim.explain.formula import Compound, Equation, LinkKey, Quantity, Symbol
from neurosim.explain.render.text import DEFAULT_DIGITS, TextWriter
from neurosim.explain.render.writer import (
    Writer,
    escape_control_characters,
    measure_width,
    wrap_equation,
)

GREEK_COMMANDS = {
    **{"α": r"\alpha", "β": r"\beta", "γ": r"\gamma", "δ": r"\delta", "ε": r"\varepsilon"},
    **{"η": r"\eta", "θ": r"\theta", "λ": r"\lambda", "μ": r"\mu", "ω": r"\omega", "Δ": r"\Delta"},
}
_NOTATION_COMMANDS = {
    **{letter: command + " " for letter, command in GREEK_COMMANDS.items()},
    **{" · ": r" \cdot ", "·": r"\,", "×": r"\times", "−": "-", "←": r"\leftarrow"},
    **{"½": r"\tfrac{1}{2}", "²": "^2", "ᵗ": "^t", "₁": "_1", "₂": "_2", "′": "'"},
    **{"ŷ": r"\hat{y}", "Σ": r"\sum", "tanh": r"\tanh", "max": r"\max", "ln": r"\ln"},
    **{"⊙": r"\odot ", "ᵀ": r"^{\top}", "⋮": r"\vdots ", "⋯": r"\cdots "},
    **{"min": r"\min", "sin": r"\sin", "cos": r"\cos", "Φ": r"\Phi ", "φ": r"\varphi "},
    **{
        word: rf"\mathrm{{{word}}}"
        for word in ("MSE", "bias", "net", "abs", "sign", "clip", "sum", "softmax")
    },
}
_NOTATION_TOKEN = re.compile("|".join(map(re.escape, _NOTATION_COMMANDS)))
_SUBSCRIPT = re.compile(r"(?<=\w)\[(.*?)\]")  # unlike a matrix, it follows a letter
_COMPOUND_TEMPLATES = {
    "fraction": r"\frac{{{}}}{{{}}}",
    "derivative": r"\frac{{\partial {}}}{{\partial {}}}",
    "exponential": "e^{{{}}}",
    "root": r"\sqrt{{{}}}",
    "layer": r"{{{}^{{\lbrack {}\rbrack}}}}",
}
_NAME_ESCAPES = {
    **{token: "\\" + token for token in "_%&#${} "},
    **{"\\": r"\backslash ", "^": r"{\wedge}", "~": r"{\sim}", "`": "{'}", "-": r"\text{-}"},
    **{letter: command + " " for letter, command in GREEK_COMMANDS.items()},
}
# A run of non-ASCII letters stays in one \text, so that scripts with joined letters are shaped.
_NAME_TOKEN = re.compile(rf"[^\0-\x7f{''.join(GREEK_COMMANDS)}]+|[^A-Za-z0-9]")


class TexWriter(Writer):
    r"""Formats formulas as TeX.

    If `is_tagged`, each link's terms are wrapped in KaTeX's `\htmlData{link=N}`, where N is
    `links[link]`.
    """

    def __init__(self, digits: int, is_tagged: bool = False) -> None:
        super().__init__(digits)
        self.is_tagged, self._text_writer = is_tagged, TextWriter(digits)
        self.links: dict[LinkKey, int] = {}

    @override
    def format_notation(self, notation: str) -> str:
        return _NOTATION_TOKEN.sub(lambda token: _NOTATION_COMMANDS[token[0]], notation)

    @override
    def format_number(self, value: float, is_leading: bool) -> str:
        formatted, _, exponent = f"{value:.{self.digits}g}".partition("e")
        if not isfinite(value):
            formatted = r"\mathrm{NaN}" if isnan(value) else formatted.replace("inf", r"\infty ")
        elif exponent:
            formatted += rf"{{\times}}10^{{{int(exponent)}}}"
        return f"({formatted})" if (value < 0 or exponent) and not is_leading else formatted

    @override
    def format_symbol(self, symbol: Symbol) -> str:
        letter, numbers = self.format_notation(symbol.letter), symbol.numbers
        subscript = numbers.digits if numbers else ",".join(map(self.format_text, symbol.neurons))
        if numbers and numbers.layer:  # the outer braces allow a following exponent
            return f"{{{letter}_{{{subscript}}}^{{({numbers.layer})}}}}"
        return f"{letter}_{{{subscript}}}"

    @override
    def format_matrix(self, rows: list[list[str]]) -> str:
        body, alignment = (
            " \\\\\n".join(" & ".join(row).rstrip() for row in rows),
            "r" * len(rows[0]),
        )
        return rf"\left\lbrack\begin{{array}}{{{alignment}}}{body}\end{{array}}\right\rbrack "

    @override
    def format_text(self, text: str) -> str:
        # Braces around the remaining punctuation prevent Markdown and HTML from interpreting it.
        def escape_token(match: re.Match[str]) -> str:
            token = match[0]
            return _NAME_ESCAPES.get(token) or (
                f"{{{token}}}" if token.isascii() else rf"\text{{{token}}}"
            )

        return rf"\mathrm{{{_NAME_TOKEN.sub(escape_token, escape_control_characters(text))}}}"

    @override
    def format_compound(self, compound: Compound, operands: list[str], is_leading: bool) -> str:
        return _COMPOUND_TEMPLATES[compound.kind].format(*operands)

    @override
    def format_term(self, formatted: str, link: LinkKey) -> str:
        if not self.is_tagged:
            return formatted
        return rf"\htmlData{{link={self.links.setdefault(link, len(self.links))}}}{{{formatted}}}"

    def format_rows(self, equation: Equation, max_width: int) -> list[str]:
        """Return the alignment rows of `equation`, wrapped at about `max_width` characters."""
        rows = []
        for segments in wrap_equation(equation, self._text_writer, max_width, _estimate_width):
            row = "".join(
                " = " * p.is_side_start + self.format_formula(p.formula, p.is_numeric)
                for p in segments
            ).rstrip()
            rows.append("&" + row.lstrip() if segments[0].is_side_start else r"&\quad {}" + row)
        left = self.format_formula(equation.left.symbol)
        left = self.format_term(left, equation.link) if equation.link else left
        rows[0] = f"{left} &{self.format_notation(equation.relation)}{rows[0].removeprefix('&=')}"
        return rows

    def format_aligned(self, equations: Sequence[Equation], width: int) -> str:
        """Return the body of an `aligned` or `align*` environment of about `width` characters."""
        rows = []
        margin = max(
            (_estimate_width(self._text_writer.format_formula(e.left.symbol)) for e in equations),
            default=0,
        )
        for equation in equations:
            note = ", ".join(filter(None, [_get_replaced_name(equation), equation.note]))
            rows += self.format_rows(equation, width - margin - len(note))
            if note:
                rows[-1] += rf" \qquad {{\scriptstyle {self.format_text(note)}}}"
        return " \\\\\n".join(rows)


def _get_replaced_name(equation: Equation) -> str:
    """Return the neuron of an input or a target, if its symbol shows only a different number."""
    match equation.left.symbol:
        case [Symbol("x" | "y" as letter, (name,), numbers)] if numbers:
            return "" if name == letter + numbers.digits else name
    return ""


def format_tex_symbol(quantity: Quantity) -> str:
    r"""Return the symbol of `quantity` as TeX, such as `\omega _{14}`."""
    return TexWriter(DEFAULT_DIGITS).format_formula(quantity.symbol)


def _estimate_width(text: str) -> int:
    """Estimate the typeset width of plain `text`, in characters.

    A subscript has no brackets and is 20% narrower, and `e-8` becomes the wider `×10⁻⁸`. A matrix
    has padding inside its brackets.
    """
    reduction = sum(2 + measure_width(subscript) // 5 for subscript in _SUBSCRIPT.findall(text))
    padding = 3 * (text.count("[") - len(_SUBSCRIPT.findall(text)))
    return measure_width(text) - reduction + padding + 3 * text.count("e-")
