"""The symbols of a notation, typeset for the network figure."""

import re

from neurosim.explain import format_tex_symbol
from neurosim.explain.formula import Quantity, Symbol
from neurosim.explain.notation import Notation
from neurosim.plot.figures.style import MathText, truncate_label
from neurosim.plot.layout import Node

_MATH_SAFE_NAME = re.compile(r"[A-Za-z0-9.@]{1,12}")
_MATH_LETTERS = frozendict({"ŷ": r"\hat{y}", "bias": r"\mathrm{bias}"})
_NEURON_LETTERS = frozendict(input="I", hidden="H", output="O")  # of the threshold notation


class SymbolFormatter:
    """A formatter of the symbols that `notation` gives the neurons and parameters."""

    def __init__(self, notation: Notation) -> None:
        self._notation = notation

    def format_parameter(self, source: str | None, target: str) -> str:
        """Return the symbol of a weight, or of a threshold or bias if `source` is None."""
        return _format_symbol(self._notation.make_parameter(source, target))

    def format_output(self, neuron: str) -> str:
        """Return the symbol of the output of `neuron`, such as h₁."""
        return _format_symbol(self._notation.make_output(neuron))

    def format_delta(self, neuron: str) -> str:
        """Return the symbol of the δ of `neuron`."""
        return _format_symbol(self._notation.make_delta(neuron))

    def format_title(self, node: Node) -> str:
        """Return the text inside a circle: H₁ in the threshold notation, or else its output."""
        name = node.names[0]
        if self._notation.numbering is None:
            return node.title
        if self._notation.has_bias:
            return self.format_output(name)
        return _format_symbol(self._notation.make_quantity(_NEURON_LETTERS[node.role], None, name))


def _format_symbol(quantity: Quantity) -> str:
    [symbol] = quantity.symbol
    assert isinstance(symbol, Symbol)
    if symbol.numbers:
        return MathText(f"${format_tex_symbol(quantity)}$")
    if not all(map(_MATH_SAFE_NAME.fullmatch, symbol.neurons)):  # mathtext has no font fallback
        return f"{symbol.letter}[{','.join(map(truncate_label, symbol.neurons))}]"
    letter = _MATH_LETTERS.get(symbol.letter, symbol.letter)
    return MathText(rf"${letter}_{{\mathrm{{{'{,}'.join(symbol.neurons)}}}}}$")


def format_range(first: str, last: str) -> str:
    """Return the symbols `first` and `last` with an ellipsis between them."""
    if isinstance(first, MathText) and isinstance(last, MathText):
        return MathText(f"{first} … {last}")
    return ""
