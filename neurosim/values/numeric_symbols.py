"""Convert symbols with numeric subscripts, such as v₁₁, ω_{1,12} and h_1^(2), to references."""

import re

from neurosim.core import Network
from neurosim.core.numbering import SUBSCRIPT_DIGITS, SUPERSCRIPT_DIGITS, Numbering, get_numbering
from neurosim.errors import InputError
from neurosim.values.reference import Reference
from neurosim.values.symbols import resolve_reference

# The letters of only the threshold notation, and the role of their neuron.
_ROLE_BY_LETTER = frozendict(
    {**dict.fromkeys("vγαhe", "hidden"), **dict.fromkeys("uθβŷg", "output")}
)
_WEIGHT_LETTERS = "ωwvu"
_TO_ASCII = str.maketrans(SUBSCRIPT_DIGITS + SUPERSCRIPT_DIGITS + "，", 2 * "0123456789" + ",")
NUMERIC_SYMBOL = re.compile(
    r"(?<![\w.])(Δ?[ωwvuγθ]|[xzoδypαheβŷg])"
    r"([₀-₉]++(?:[,，][₀-₉]++)?|_\{[0-9]++(?:[,，] *[0-9]++)?\}|_?[0-9]++)"
    rf"(⁽[{SUPERSCRIPT_DIGITS}]++⁾|\^\([0-9]++\)|\^\{{\([0-9]++\)\}})?(?![\w(\[])"
)


def resolve_numeric_symbol(match: re.Match[str], network: Network) -> Reference:
    """Return the value that a `match` of `NUMERIC_SYMBOL` denotes.

    Raises
    ------
    InputError
        If `network` is not layered, or the symbol denotes no value or two different values.
    """
    text, prefixed_letter = match[0], match[1]
    name_hint = "name the neurons instead, as in o(NEURON) and w(SOURCE, NEURON)"
    if (numbering := get_numbering(network)) is None:
        raise InputError(
            f"{text} has a numeric subscript, which needs a layered network", name_hint
        )
    letter = prefixed_letter[-1]
    numbers = re.findall("[0-9]+", match[2].translate(_TO_ASCII))
    layer = re.sub("[^0-9]", "", (match[3] or "").translate(_TO_ASCII))
    has_pair = letter in _WEIGHT_LETTERS or (letter == "x" and not numbering.needs_comma(False))
    if has_pair and len(numbers) == 1 and len(numbers[0]) == 2:
        numbers = list(numbers[0])
    if letter in _WEIGHT_LETTERS and len(numbers) != 2:
        raise InputError(f"{text} needs two numbers", f"write them as in {letter}_{{1,12}}")
    if _ROLE_BY_LETTER.get(letter) == "hidden" and numbering.is_deep and not layer:
        raise InputError(f"{text} needs the number of its hidden layer", f"write {text}^(1)")
    candidates = {
        neurons
        for find_neurons in (_find_by_layer, _find_by_sequence)
        if (neurons := find_neurons(letter, numbers, layer, numbering))
    }
    if len(candidates) > 1:
        choices = " or ".join(sorted(neurons[0] for neurons in candidates))
        raise InputError(f"{text} belongs to {choices}, depending on the notation", name_hint)
    if not candidates:
        sizes = "-".join(str(len(names)) for names in numbering.layers)
        raise InputError(f"a {sizes} network has no {text}", f"check the numbers, or {name_hint}")
    return resolve_reference(prefixed_letter.replace("w", "ω"), candidates.pop(), network)


def _find_by_layer(
    letter: str, numbers: list[str], superscript: str, numbering: Numbering
) -> tuple[str, ...] | None:
    """Return the neurons of a symbol of the threshold notation, which numbers each layer."""
    role = "output" if letter in "yp" else _ROLE_BY_LETTER.get(letter)
    *hidden_layers, output_layer = map(str, range(1, len(numbering.layers)))
    layers = {"hidden": hidden_layers, "output": [output_layer], None: []}[role]
    layer = superscript or "".join(layers[:1])
    if layer not in layers or len(numbers) != 1 + (letter in _WEIGHT_LETTERS):
        return None
    neurons = tuple(
        _get_neuron(names, number)
        for names, number in zip(numbering.layers[int(layer) + 1 - len(numbers) :], numbers)
    )
    return neurons if all(neurons) else None


def _find_by_sequence(
    letter: str, numbers: list[str], superscript: str, numbering: Numbering
) -> tuple[str, ...] | None:
    """Return the neurons of a symbol of the bias notation, which numbers them in one sequence."""
    if letter in _ROLE_BY_LETTER or superscript or (len(numbers) == 2 and letter not in "ωwx"):
        return None
    *sources, target = (_get_neuron(numbering.names, number) for number in numbers)
    if letter in "ωw" and numbers[0] == "0":
        sources = ["0"]  # the constant input of a bias
    is_input = target in numbering.layers[0]
    if is_input != (letter == "x" and not sources) or not all([*sources, target]):
        return None
    return None if letter in "yp" and target not in numbering.layers[-1] else (*sources, target)


def _get_neuron(names: list[str], number: str) -> str:
    """Return the name with this `number`, counted from 1, or "" if it is out of range."""
    return names[int(number) - 1] if 1 <= int(number) <= len(names) else ""
