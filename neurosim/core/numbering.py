"""The numeric subscripts of a layered network, as in v₁₁, γ₁ and ω₁₄.

The bias notation numbers all neurons in one sequence, from the first input to the last output. The
threshold notation numbers each layer from 1, and adds the layer as a superscript to distinguish
several hidden layers.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

from neurosim.core.aggregations import SUM
from neurosim.core.network import Network
from neurosim.core.wiring import Wiring
from neurosim.errors import InputError

SUBSCRIPT_DIGITS, SUPERSCRIPT_DIGITS = "₀₁₂₃₄₅₆₇₈₉", "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TO_SUBSCRIPT = str.maketrans("0123456789", SUBSCRIPT_DIGITS)
_TO_SUPERSCRIPT = str.maketrans("0123456789", SUPERSCRIPT_DIGITS)


class NumericSubscript(NamedTuple):
    """A subscript such as "14" or "1,12", and the layer in the superscript, or 0 for none."""

    digits: str
    layer: int = 0

    def __str__(self) -> str:
        superscript = f"⁽{self.layer}⁾".translate(_TO_SUPERSCRIPT) if self.layer else ""
        return self.digits.translate(_TO_SUBSCRIPT) + superscript


class Numbering:
    """The numbers of the neurons in `layers`, which start with the inputs."""

    def __init__(self, layers: list[list[str]]) -> None:
        self.layers = layers
        self.names = list(chain.from_iterable(layers))
        self.numbers = {name: number for number, name in enumerate(self.names, 1)}
        self._positions = {
            name: (layer, number)
            for layer, names in enumerate(layers)
            for number, name in enumerate(names, 1)
        }
        self.is_deep = len(layers) > 3
        self._max_layer_size = max(map(len, layers))

    def needs_comma(self, per_layer: bool) -> bool:
        """Return whether a number can have two digits, so that a comma must separate a pair."""
        return (self._max_layer_size if per_layer else len(self.names)) >= 10

    def get_subscript(self, neurons: Sequence[str], *, per_layer: bool) -> NumericSubscript:
        """Return the subscript of one neuron, or of a source and a target.

        Parameters
        ----------
        neurons
            The names. A source that is not in the network is the constant input, numbered 0.
        per_layer
            True for the threshold notation, and False for the bias notation.
        """
        separator = "," * self.needs_comma(per_layer)
        if not per_layer:
            return NumericSubscript(separator.join(str(self.numbers.get(n, 0)) for n in neurons))
        layers, numbers = zip(*(self._positions[name] for name in neurons))
        has_superscript = self.is_deep and layers[-1] < len(self.layers) - 1
        return NumericSubscript(separator.join(map(str, numbers)), layers[-1] * has_superscript)


def find_layers(network: Network) -> list[list[str]]:
    """Return the names in each layer, from the inputs to the outputs.

    Raises
    ------
    InputError
        Unless every link joins consecutive layers of weighted sums, and no parameter is shared.
    """
    wiring = network.wiring
    layers, depth = wiring.generations, wiring.depth
    if len(layers) < 2:
        raise InputError("it has no links")
    for neuron in wiring.neurons:
        name = neuron.name
        if not neuron.is_input and not neuron.incoming:
            raise InputError(f"{name} has no incoming link")
        if skipping := next((s for s in neuron.incoming if depth[s] != depth[name] - 1), None):
            raise InputError(f"the link {skipping} -> {name} skips a layer")
        if neuron.is_output != (depth[name] == len(layers) - 1):
            raise InputError(f"the last layer and the outputs differ in {name}")
        if neuron.aggregation != SUM:
            raise InputError(f"{name} has the aggregation {neuron.aggregation.name}")
    if any(count > 1 for count in wiring.shared_use_counts.values()):
        raise InputError("it has shared parameters")
    return [network.inputs, *layers[1:-1], network.outputs]


_NUMBERINGS: WeakKeyDictionary[Wiring, Numbering | None] = WeakKeyDictionary()


def get_numbering(network: Network) -> Numbering | None:
    """Return the numbering of `network`, or None if its subscripts are the neurons' names.

    It is None unless the network is layered, and if a neuron is named with a different number.
    """
    if (wiring := network.wiring) not in _NUMBERINGS:
        try:
            numbering = Numbering(find_layers(network))
            has_conflict = any(n.isdigit() and n != str(k) for n, k in numbering.numbers.items())
            _NUMBERINGS[wiring] = None if has_conflict else numbering
        except InputError:
            _NUMBERINGS[wiring] = None
    return _NUMBERINGS[wiring]
