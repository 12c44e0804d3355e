"""The aggregations: how a neuron combines its weights and inputs into one number, net.

Both engines run these functions, so the rules at the top of activations.py apply.
"""

from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass

from neurosim.core.branchless import where
from neurosim.errors import InputError, format_suggestion

type Values = Sequence[float]
type Buffer = MutableSequence[float]


@dataclass(frozen=True)
class Aggregation:
    """The function net(w, x) with its two partial derivatives.

    A derivative function returns a value for each link. It may fill and return `buffer`, which
    has that length, because compiled code cannot allocate memory.

    Attributes
    ----------
    name
        The name in scenarios, explanations and figures.
    net
        `net(weights, inputs)` returns net.
    input_derivatives
        `input_derivatives(weights, inputs, buffer)` returns each ∂net/∂x_i.
    weight_derivatives
        `weight_derivatives(weights, inputs, buffer)` returns each ∂net/∂w_i.
    default_weight
        The frozen weight of a link that is given none, or None for a random initial value.
    """

    name: str
    net: Callable[[Values, Values], float]
    input_derivatives: Callable[[Values, Values, Buffer], Values]
    weight_derivatives: Callable[[Values, Values, Buffer], Values]
    default_weight: float | None = None


def sum_net(weights: Values, inputs: Values) -> float:
    """Return Σ w·x, added in order from 0.0."""
    net = 0.0
    for w, x in zip(weights, inputs):
        net += w * x
    return net


def sum_input_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂x_i = w_i."""
    return weights


def sum_weight_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂w_i = x_i."""
    return inputs


def product_net(weights: Values, inputs: Values) -> float:
    """Return Π w·x."""
    net = 1.0
    for w, x in zip(weights, inputs):
        net *= w * x
    return net


def product_input_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂x_i = w_i·Π_{k ≠ i} w_k·x_k."""
    _multiply_by_other_terms(weights, weights, inputs, buffer)
    return buffer


def product_weight_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂w_i = x_i·Π_{k ≠ i} w_k·x_k."""
    _multiply_by_other_terms(inputs, weights, inputs, buffer)
    return buffer


def _multiply_by_other_terms(factors: Values, w: Values, x: Values, buffer: Buffer) -> None:
    """Multiply the terms before i by those after i. Dividing net by term i would fail at 0."""
    before = after = 1.0
    for i in range(len(x)):
        buffer[i] = factors[i] * before
        before *= w[i] * x[i]
    for i in range(len(x) - 1, -1, -1):
        buffer[i] *= after
        after *= w[i] * x[i]


def max_net(weights: Values, inputs: Values) -> float:
    """Return the largest w·x, or 0 if there is no link."""
    net = weights[0] * inputs[0] if len(inputs) else 0.0
    for w, x in zip(weights, inputs):
        net = where(w * x > net, w * x, net)
    return net


def max_input_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂x_i = w_i for the first largest term, and 0 for the others."""
    _select_first_maximum(weights, weights, inputs, buffer)
    return buffer


def max_weight_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂w_i = x_i for the first largest term, and 0 for the others."""
    _select_first_maximum(inputs, weights, inputs, buffer)
    return buffer


def _select_first_maximum(factors: Values, w: Values, x: Values, buffer: Buffer) -> None:
    net, remaining = max_net(w, x), 1.0  # `remaining` is 0 after the first maximum
    for i in range(len(x)):
        selected = where(w[i] * x[i] == net, remaining, 0.0)
        buffer[i] = selected * factors[i]
        remaining -= selected


def distance_net(weights: Values, inputs: Values) -> float:
    """Return Σ (x − w)², the squared distance from the centre w."""
    net = 0.0
    for w, x in zip(weights, inputs):
        net += (x - w) * (x - w)
    return net


def distance_input_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂x_i = 2·(x_i − w_i)."""
    for i in range(len(inputs)):
        buffer[i] = 2.0 * (inputs[i] - weights[i])
    return buffer


def distance_weight_derivatives(weights: Values, inputs: Values, buffer: Buffer) -> Values:
    """Return ∂net/∂w_i = 2·(w_i − x_i)."""
    distance_input_derivatives(inputs, weights, buffer)  # net is symmetric in w and x
    return buffer


SUM = Aggregation("sum", sum_net, sum_input_derivatives, sum_weight_derivatives)
AGGREGATIONS = frozendict(
    (aggregation.name, aggregation)
    for aggregation in (
        SUM,
        Aggregation(
            "product", product_net, product_input_derivatives, product_weight_derivatives, 1.0
        ),
        Aggregation("max", max_net, max_input_derivatives, max_weight_derivatives, 1.0),
        Aggregation(
            "distance", distance_net, distance_input_derivatives, distance_weight_derivatives
        ),
    )
)


def get_aggregation(aggregation: str | Aggregation) -> Aggregation:
    """Return the entry of `AGGREGATIONS` that `aggregation` is or names, or raise InputError."""
    for name, builtin in AGGREGATIONS.items():
        if aggregation in (name, builtin):
            return builtin
    suggestion = format_suggestion(str(aggregation), AGGREGATIONS)
    raise InputError(f"unknown aggregation {aggregation!r}; {suggestion}")
