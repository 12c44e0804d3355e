"""The symbols of the bias notation and of the threshold notation."""

from typing import Literal, NamedTuple, get_args

from neurosim.core import Network
from neurosim.core.aggregations import SUM
from neurosim.core.numbering import get_numbering
from neurosim.core.subclassing import overrides
from neurosim.errors import InputError, format_suggestion
from neurosim.explain.formula import Quantity, Symbol, formula, make_derivative
from neurosim.values import Reference

NotationName = Literal["bias", "threshold"]
NOTATIONS: tuple[NotationName, ...] = get_args(NotationName)


class Letters(NamedTuple):
    """The letters that a notation uses for the neurons of one role."""

    sum: str
    output: str
    delta: str
    weight: str  # of an incoming link
    threshold: str
    function: str


_BIAS = Letters("z", "o", "δ", "ω", "bias", "f")
_LETTERS = frozendict(
    bias={"input": _BIAS._replace(output="x"), "hidden": _BIAS, "output": _BIAS},
    threshold={
        "input": _BIAS._replace(output="x"),
        "hidden": Letters("α", "h", "e", "v", "γ", "f₁"),
        "output": Letters("β", "ŷ", "g", "u", "θ", "f₂"),
    },
)


class Notation:
    """A factory for the quantities of `network` in the notation `name`.

    Each `value` is passed as the events record it. A `source` of None selects the threshold.
    If `opposite_delta`, δ is displayed as +∂E/∂z instead of −∂E/∂z.

    Raises
    ------
    InputError
        If `name` is not in `NOTATIONS`.
    """

    def __init__(self, name: str, network: Network, opposite_delta: bool = False) -> None:
        if name not in NOTATIONS:
            raise InputError(f"unknown notation {name!r}; {format_suggestion(name, NOTATIONS)}")
        self.name, self._network, self._letters = name, network, _LETTERS[name]
        self.has_bias = name == "bias"  # the bias is a weight −θ on a constant input of 1
        self.assignment = ":=" if self.has_bias else "←"
        self.opposite_delta = opposite_delta
        self.numbering = get_numbering(network)

    def get_letters(self, neuron: str) -> Letters:
        """Return the letters for the role of `neuron`."""
        return self._letters[self._network.get_role(neuron)]

    def get_sign(self, source: str | None) -> float:
        """Return the factor from a recorded to a displayed parameter: −1 for a bias, else 1."""
        return -1.0 if source is None and self.has_bias else 1.0

    def get_subscripts(self, source: str | None, target: str) -> tuple[str, ...]:
        """Return a parameter's subscripts. A bias has the source 0, unless a neuron is named 0."""
        if source is None and self.has_bias and "0" not in self._network:
            source = "0"
        return (target,) if source is None else (source, target)

    def make_quantity(self, letter: str, value: float | None, *neurons: str) -> Quantity:
        """Return `letter` with `value`, subscripted by `neurons` and by their numbers, if any."""
        numbering, per_layer = self.numbering, not self.has_bias
        numbers = numbering.get_subscript(neurons, per_layer=per_layer) if numbering else None
        return Quantity([Symbol(letter, neurons, numbers)], value)

    def make_symbol(self, reference: Reference) -> Quantity | None:
        """Return the symbol whose value is `reference`, or None if this notation has none."""
        kind, neurons = reference
        if reference.is_change:
            parameter = self.make_symbol(Reference(kind.removeprefix("d"), neurons))
            return parameter and Quantity(["Δ", *parameter.symbol])
        match kind, self.has_bias:
            case ("z", True) | ("net", False):
                return self.make_sum(neurons[0])
            case ("bias", True) | ("theta", False):
                return self.make_parameter(None, neurons[0])
            case "w", _:
                return self.make_parameter(neurons[0], neurons[1])
            case "o", _:
                return self.make_output(neurons[0])
            case "delta", _:
                return self.make_delta(neurons[0])
            case "p" | "target", _:
                return self.make_quantity("p" if kind == "p" else "y", None, *neurons)
        return None

    def make_sum(self, neuron: str, value: float | None = None) -> Quantity:
        """Return z of `neuron`, or its net input in the threshold notation."""
        return self.make_quantity(self.get_letters(neuron).sum, value, neuron)

    def make_output(self, neuron: str, value: float | None = None) -> Quantity:
        """Return the output o of `neuron`."""
        return self.make_quantity(self.get_letters(neuron).output, value, neuron)

    def make_delta(self, neuron: str, value: float | None = None) -> Quantity:
        """Return δ of `neuron`."""
        return self.make_quantity(
            self.get_letters(neuron).delta, value and self.orient_delta(value), neuron
        )

    def orient_delta(self, value: float) -> float:
        """Return the displayed value of a recorded δ, or of a term of one."""
        return -value if self.opposite_delta else value

    def format_delta_sign(self, is_negated: bool) -> str:
        """Return the sign, "−" or "", with which the displayed δ equals ±(the recorded δ)."""
        return "−" if is_negated != self.opposite_delta else ""

    def make_input(self, source: str, target: str, value: float) -> Quantity:
        """Return the input x that `target` receives from `source`."""
        if self.has_bias:
            return self.make_quantity("x", value, source, target)
        return self.make_output(source, value)

    def make_parameter(
        self, source: str | None, target: str, value: float | None = None
    ) -> Quantity:
        """Return the weight from `source` to `target`, or the threshold or bias of `target`."""
        letters, subscripts = self.get_letters(target), self.get_subscripts(source, target)
        letter = letters.weight if len(subscripts) == 2 else letters.threshold
        return self.make_quantity(letter, value and self.get_sign(source) * value, *subscripts)

    def is_weighted_sum(self, name: str) -> bool:
        """Return whether the neuron `name` has ∂z/∂o = w and ∂z/∂w = x."""
        neuron, methods = self._network[name], ("input_derivatives", "weight_derivatives")
        return neuron.aggregation == SUM and not any(overrides(neuron, m) for m in methods)

    def make_local_derivative(
        self, source: str, target: str, value: float, *, of_weight: bool
    ) -> Quantity:
        """Return ∂z/∂w of a link if `of_weight`, or else ∂z/∂o of its `source`."""
        variable = self.make_parameter(source, target) if of_weight else self.make_output(source)
        return make_derivative(self.make_sum(target), variable, value)

    def make_backward_factor(self, source: str, target: str, value: float) -> Quantity:
        """Return ∂z/∂o of a link, which is written as its weight for a weighted sum."""
        if self.is_weighted_sum(target):
            return self.make_parameter(source, target, value)
        return self.make_local_derivative(source, target, value, of_weight=False)

    def make_update_factor(self, source: str, target: str, value: float) -> Quantity:
        """Return ∂z/∂w of a link, which is written as its input for a weighted sum."""
        if self.is_weighted_sum(target):
            return self.make_input(source, target, value)
        return self.make_local_derivative(source, target, value, of_weight=True)

    def make_argument(self, neuron: str, value: float | None = None) -> Quantity:
        """Return the argument of the activation: z, or (α − γ) in the threshold notation."""
        z = self.make_sum(neuron, value)
        if self.has_bias or self._network[neuron].threshold_parameter is None:
            return z
        return Quantity(formula(t"({z} − {self.make_parameter(None, neuron)})"), value)

    def make_activation_derivative(self, neuron: str, value: float | None) -> Quantity:
        """Return f′(z) of `neuron`."""
        symbol = self.make_argument(neuron).symbol
        argument = symbol if symbol[0] == "(" else ["(", *symbol, ")"]
        return Quantity(formula(t"{self.get_letters(neuron).function}′{argument}"), value)
