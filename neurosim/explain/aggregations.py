"""The equations of each aggregation: its net input and its two partial derivatives."""

from collections.abc import Callable
from math import prod
from operator import mul
from typing import NamedTuple

from neurosim.core import ForwardEvent
from neurosim.core.subclassing import overrides
from neurosim.explain.event_index import CUSTOM_CODE_NOTE, EventIndex
from neurosim.explain.formula import (
    DOT,
    Equation,
    Formula,
    Quantity,
    Term,
    TextAtom,
    build_equation,
    build_sum,
    formula,
    join_formulas,
    select_largest_indices,
)


class LinkOperands:
    """The weights and inputs of one forward `event`. A method's `k` is an index into them."""

    def __init__(self, index: EventIndex, event: ForwardEvent) -> None:
        self.notation, self.max_terms, self.event = index.notation, index.max_terms, event
        self.products: list[float] = list(map(mul, event.weights, event.inputs))

    def make_weight(self, k: int) -> Quantity:
        """Return the weight w_k."""
        event = self.event
        return self.notation.make_parameter(event.sources[k], event.neuron, event.weights[k])

    def make_input(self, k: int) -> Quantity:
        """Return the input x_k."""
        event = self.event
        return self.notation.make_input(event.sources[k], event.neuron, event.inputs[k])

    def build_term(self, k: int, term: Formula | None = None) -> Formula:
        """Return `term`, or by default w_k·x_k, marked as a part of link `k`."""
        term = term or [self.make_weight(k), "·", self.make_input(k)]
        return [Term(term, (self.event.sources[k], self.event.neuron))]

    def find_maximum_index(self) -> int:
        """Return the index of the first largest w·x."""
        return self.products.index(max(self.products))


class AggregationEquations(NamedTuple):
    """The formulas of one aggregation.

    Attributes
    ----------
    net
        `net(operands)` returns the formula of the net input.
    derivative
        `derivative(operands, k, variable, other)` returns the formula of ∂net/∂`variable`, where
        `variable` and `other` are w_k and x_k in either order.
    describe_zero
        `describe_zero(operands, k)` returns why ∂net/∂x_k is 0, or "" if the cause is w_k = 0.
    """

    net: Callable[[LinkOperands], Formula]
    derivative: Callable[[LinkOperands, int, Quantity, Quantity], Formula]
    describe_zero: Callable[[LinkOperands, int], str]


def _build_product(operands: LinkOperands, excluded_index: int | None = None) -> Formula:
    """Return Π (w·x) over all links except `excluded_index`."""
    indices = [k for k in range(len(operands.products)) if k != excluded_index]
    values = [operands.products[k] for k in indices]
    selected = select_largest_indices(values, operands.max_terms)
    factors = [formula(t"({operands.build_term(indices[k])})") for k in selected]
    if omitted := sorted(set(range(len(values))).difference(selected)):
        label = TextAtom(f"({len(omitted):,} smaller factors)")
        factors.append([Quantity([label], prod(values[k] for k in omitted))])
    return join_formulas(DOT, factors)


def _describe_zero_factor(operands: LinkOperands, k: int) -> str:
    pairs = enumerate(zip(operands.event.sources, operands.products))
    name = next((name for i, (name, product) in pairs if i != k and not product), None)
    return "" if name is None else f"the factor from {name} is 0"


def _build_max(operands: LinkOperands) -> Formula:
    """Return max(w·x, …). The omitted terms are represented by their maximum."""
    products, limit = operands.products, operands.max_terms
    ranked = sorted(range(len(products)), key=lambda k: -products[k])
    count = len(ranked) if limit is None or len(ranked) <= limit + 1 else limit
    terms = [operands.build_term(k) for k in sorted(ranked[:count])]
    if omitted := ranked[count:]:
        label = TextAtom(f"({len(omitted):,} smaller terms)")
        terms.append([Quantity([label], products[omitted[0]])])
    return ["max(", *join_formulas(", ", terms), ")"] if len(terms) > 1 else terms[0]


def _describe_unselected(operands: LinkOperands, k: int) -> str:
    selected = operands.find_maximum_index()
    return "" if k == selected else f"the max selected {operands.event.sources[selected]}"


def _build_distance(operands: LinkOperands) -> Formula:
    """Return Σ (x − w)²."""

    def build_square(k: int) -> Formula:
        square = formula(t"({operands.make_input(k)} − {operands.make_weight(k)})²")
        return operands.build_term(k, square)

    squares = [(x - w) * (x - w) for w, x in zip(operands.event.weights, operands.event.inputs)]
    return build_sum(squares, build_square, operands.max_terms)


AGGREGATION_EQUATIONS = frozendict(
    sum=AggregationEquations(
        lambda operands: build_sum(operands.products, operands.build_term, operands.max_terms),
        lambda operands, k, variable, other: [other],
        lambda operands, k: "",
    ),
    product=AggregationEquations(
        _build_product,
        lambda operands, k, _, other: join_formulas(DOT, [[other], _build_product(operands, k)]),
        _describe_zero_factor,
    ),
    max=AggregationEquations(
        _build_max,
        lambda operands, k, _, other: [other] if k == operands.find_maximum_index() else [],
        _describe_unselected,
    ),
    distance=AggregationEquations(
        _build_distance,
        lambda operands, k, variable, other: formula(t"2·({variable} − {other})"),
        lambda operands, k: "the input equals the centre",
    ),
)


def build_net_formula(index: EventIndex, event: ForwardEvent) -> Formula:
    """Return the formula of the net input in `event`, which must have at least one source."""
    equations = AGGREGATION_EQUATIONS[index.network[event.neuron].aggregation.name]
    return equations.net(LinkOperands(index, event))


def describe_zero_derivative(index: EventIndex, source: str, target: str) -> str:
    """Return why ∂z/∂o is 0 on the link from `source` to `target`, or "" if its weight is 0."""
    event, neuron = index.forward[target], index.network[target]
    if overrides(neuron, "input_derivatives"):
        return f"the derivative {CUSTOM_CODE_NOTE} is 0"
    equations = AGGREGATION_EQUATIONS[neuron.aggregation.name]
    return equations.describe_zero(LinkOperands(index, event), event.sources.index(source))


def build_local_derivative(
    index: EventIndex, source: str, target: str, value: float, *, of_weight: bool
) -> Equation:
    """Return the equation of ∂z/∂w if `of_weight`, or else of ∂z/∂o, with `value`."""
    event, neuron, link = index.forward[target], index.network[target], (source, target)
    left = index.notation.make_local_derivative(source, target, value, of_weight=of_weight)
    method = "weight_derivatives" if of_weight else "input_derivatives"
    if overrides(neuron, method):
        return Equation(left, note=CUSTOM_CODE_NOTE, link=link)
    operands, k = LinkOperands(index, event), event.sources.index(source)
    if abs(getattr(neuron, method)(event.weights, event.inputs)[k] - value) > 0:
        return Equation(left, note="a weight changed after the forward pass", link=link)
    w, x = operands.make_weight(k), operands.make_input(k)
    equations = AGGREGATION_EQUATIONS[neuron.aggregation.name]
    right = equations.derivative(operands, k, *((w, x) if of_weight else (x, w)))
    note = "" if value else equations.describe_zero(operands, k)
    return build_equation(left, right, note)._replace(link=link)
