"""Convert the symbols in formulas, such as δ[h] and Δω[x,h], to references."""

from collections.abc import Sequence

from neurosim.core import Network
from neurosim.values.quoting import resolve_name
from neurosim.values.reference import Reference

# The letters of both notations. No letter has different meanings in the two.
_KIND_BY_LETTER = {
    **{kind: kind for kind in ("net", "z", "p", "bias")},
    **dict.fromkeys("αβ", "net"),
    **dict.fromkeys("xohŷ", "o"),
    **dict.fromkeys("δeg", "delta"),
    **dict.fromkeys("ωvu", "w"),
    **dict.fromkeys("γθ", "theta"),
    "y": "target",
}
_KIND_BY_LETTER |= {f"Δ{letter}": f"d{_KIND_BY_LETTER[letter]}" for letter in (*"ωvuγθ", "bias")}
_KIND_BY_LETTER["Δw"] = "dw"

LETTERS = tuple(_KIND_BY_LETTER)
SYMBOL = rf"\b({'|'.join(LETTERS)})\[([^][]++)\]"
ERROR_SYMBOLS = ("MSE_d", "E_d", "E_k")


def resolve_reference(letter: str, subscripts: Sequence[str], network: Network) -> Reference:
    """Return the value named by `letter`, a symbol or a kind, with neuron names or labels."""
    kind = _KIND_BY_LETTER.get(letter, letter)
    neurons = tuple(resolve_name(name, network) for name in subscripts)
    if letter == "x":  # x[i,j] is the output of i
        return Reference(kind, neurons[:1])
    if letter.endswith("ω") and subscripts[0] == "0" and "0" not in network:
        return Reference(kind.replace("w", "bias"), neurons[1:])
    return Reference(kind, neurons)
