"""The gradient of a parameter or of an input as a product of partial derivatives."""

from collections.abc import Sequence
from functools import cache
from math import prod

from neurosim.core import THRESHOLD_INPUT, BackwardEvent, Parameter
from neurosim.core.aggregations import SUM
from neurosim.core.subclassing import overrides
from neurosim.explain.aggregations import build_local_derivative
from neurosim.explain.event_index import CUSTOM_CODE_NOTE, EventIndex
from neurosim.explain.formula import (
    DOT,
    PLUS,
    Equation,
    Explanation,
    Formula,
    LinkKey,
    Quantity,
    Section,
    Term,
    TextAtom,
    build_equation,
    build_sum,
    describe_omitted,
    formula,
    join_formulas,
    make_derivative,
    negate_value,
    select_largest_indices,
)
from neurosim.explain.passes import (
    build_activation_derivative,
    build_input_derivatives,
    build_own_error,
    list_downstream_messages,
)
from neurosim.explain.updates import UpdateEquations, make_parameter_reference
from neurosim.values import Reference


def explain_parameter(index: EventIndex, source: str | None, j: str) -> Explanation:
    """Return the gradient and update of the weight from `source` to `j`, or of j's threshold."""
    reference = make_parameter_reference(source, j)
    parameter, uses = reference.get_parameter(index.network), reference.get_uses(index.network)
    if j in index.backward:
        sections = [Section("Chain rule", "", _build_chain_rule(index, source, j))]
    else:
        current = Equation(
            index.notation.make_parameter(source, j, parameter.value), link=(source, j)
        )
        sections = [Section("", "", [current], f"its gradient waits for the δ of {j}")]
    if len(uses) > 1:
        sections.append(_build_shared_section(index, parameter, uses))
    if updated_uses := [(i, k) for i, k in uses if k in index.update]:
        i, k = updated_uses[-1]  # the last use has the step, or else the most recent sum
        change = next(c for c in index.update[k].changes if c.source == i)
        equations = UpdateEquations(index, index.update[k], change).build()
        sections.append(Section("Update", "", equations))
    kind = "bias" if index.notation.has_bias else "threshold"
    title = f"The {kind} of {j}" if source is None else f"The weight from {source} to {j}"
    flags = ["frozen"] * parameter.frozen + [f"shared as {parameter.share}"] * (len(uses) > 1)
    return Explanation(title, sections, ", ".join(flags))


def _get_derivatives(index: EventIndex, source: str | None, j: str) -> tuple[float, float]:
    """Return ∂z/∂w and the displayed ∂E/∂w of one link, even before the update event of `j`."""
    sources, sign = index.forward[j].sources, index.notation.get_sign(source)
    k = len(sources) if source is None else sources.index(source)
    x = THRESHOLD_INPUT if source is None else index.backward[j].weight_derivatives[k]
    if j in index.update:
        return x, sign * index.update[j].changes[k].gradient
    return x, sign * index.network[j].gradient(index.backward[j].delta, x)


def _build_chain_rule(index: EventIndex, source: str | None, j: str) -> list[Equation]:
    """Return ∂E/∂w as a product, followed by the equation of each factor."""
    notation, neuron, event = index.notation, index.network[j], index.backward[j]
    x, gradient = _get_derivatives(index, source, j)
    w, z, o = notation.make_parameter(source, j), notation.make_sum(j), notation.make_output(j)
    left = index.make_error_derivative(w, gradient)
    if overrides(neuron, "gradient"):
        return [Equation(left, note=CUSTOM_CODE_NOTE, link=(source, j))]
    # The threshold notation has θ outside the sum, so its chain ends with ∂ŷ/∂θ.
    is_outside_sum = source is None and not notation.has_bias
    if _is_delta_product(index, event):
        right, note = build_activation_derivative(index, event)
        factor = make_derivative(o, z, event.derivative)
        if is_outside_sum:
            factor, right = make_derivative(o, w, negate_value(event.derivative)), ["−", *right]
        factors = [build_output_gradient(index, event), build_equation(factor, right, note)]
    else:
        delta = notation.make_delta(j, event.delta)
        note = "the perceptron rule takes this for it" if neuron.activation.is_step else ""
        if is_outside_sum:
            right = formula(t"{notation.format_delta_sign(False)}{delta}")
            return [Equation(index.make_error_derivative(w, event.delta), [right], note=note)]
        factor = index.make_error_derivative(z, -event.delta)
        factors = [
            Equation(factor, [formula(t"{notation.format_delta_sign(True)}{delta}")], note=note)
        ]
    if source is not None:
        factors.append(build_local_derivative(index, source, j, x, of_weight=True))
    elif not is_outside_sum:
        factors.append(Equation(make_derivative(z, w, 1.0), note="a bias weighs a constant 1"))
    chain = join_formulas(DOT, ([factor.left] for factor in factors))
    if _has_expanded_chain(index, event):
        chain = _build_downstream_gradient(index, event, [factor.left for factor in factors[1:]])
    name = None if source is None else Reference("grad", (source, j))
    symbolic = [chain]
    if notation.has_bias:  # also show the short form −δ·x
        times_input: Formula = (
            [] if source is None else ["·", notation.make_update_factor(source, j, x)]
        )
        symbolic.append([notation.format_delta_sign(True), notation.make_delta(j), *times_input])
    factors += build_input_derivatives(index, j, list_downstream_messages(event))
    return [Equation(left, symbolic, [chain], name=name, link=(source, j)), *factors]


def _is_delta_product(index: EventIndex, event: BackwardEvent) -> bool:
    """Return whether δ is the product of −∂E/∂o and ∂o/∂z."""
    return not event.is_direct and not overrides(index.network[event.neuron], "compute_delta")


def _has_expanded_chain(index: EventIndex, event: BackwardEvent) -> bool:
    """Return whether the chain is expanded up to the outputs.

    The threshold notation does so for a hidden neuron that is linked only to outputs.
    """
    names = event.neuron, *event.downstream
    return (
        not index.notation.has_bias
        and event.own_error is None
        and event.neuron in index.backward
        and bool(event.downstream)
        and all(name in index.targets for name in event.downstream)
        and all(_is_delta_product(index, index.backward[name]) for name in names)
    )


def build_output_gradient(index: EventIndex, event: BackwardEvent) -> Equation:
    """Return ∂E/∂o = −(y − o) + Σ_l ∂E/∂z_l · ∂z_l/∂o. The threshold notation has (ŷ − y)."""
    has_bias, o = index.notation.has_bias, index.notation.make_output(event.neuron)
    own_term = build_own_error(index, event, is_negated=not (has_bias and index.loss.uses_targets))
    if own_term and has_bias and index.loss.uses_targets:
        own_term = ["−", *own_term]
    right = join_formulas(PLUS, [own_term, _build_downstream_gradient(index, event, [])])
    return build_equation(index.make_error_derivative(o, negate_value(event.error_sum)), right)


def build_input_gradients(index: EventIndex, names: Sequence[str]) -> list[Equation]:
    """Return the largest ∂E/∂x among the inputs `names` whose downstream neurons all have a δ."""

    @cache
    def compute_derivatives(target: str) -> dict[str, float]:
        event = index.forward[target]
        derivatives = index.network[target].input_derivatives(event.weights, event.inputs)
        return dict(zip(event.sources, derivatives))

    events = []  # an input has no backward event, so these have the sums that one would have
    for name in names:
        targets = [neuron.name for neuron in reversed(index.network[name].downstream)]
        if all(target in index.backward for target in targets):
            deltas = [index.backward[target].delta for target in targets]
            factors = [compute_derivatives(target)[name] for target in targets]
            total = SUM.net(deltas, factors)
            events.append(
                BackwardEvent(
                    name, None, False, targets, deltas, (), factors, 1.0, total, total, ()
                )
            )
    equations = []
    for k in select_largest_indices([event.delta for event in events], index.max_terms):
        name, messages = events[k].neuron, list_downstream_messages(events[k])
        equations += build_input_derivatives(index, name, messages)
        gradient = build_output_gradient(index, events[k])
        equations.append(gradient._replace(name=Reference("grad", (name,))))
    return equations


def _build_downstream_gradient(
    index: EventIndex, event: BackwardEvent, common_factors: list[Quantity]
) -> Formula:
    """Return Σ_l ∂E/∂z_l · ∂z_l/∂o, with each term multiplied by `common_factors`."""
    notation, j, messages = index.notation, event.neuron, list_downstream_messages(event)
    is_expanded = _has_expanded_chain(index, event)

    def build_term(k: int) -> Formula:
        name, delta, derivative = messages[k]
        z, o, receiver = notation.make_sum(name), notation.make_output(name), index.backward[name]
        factors = [index.make_error_derivative(z, -delta)]
        if is_expanded:
            factors = [
                index.make_error_derivative(o, negate_value(receiver.error_sum)),
                make_derivative(o, z, receiver.derivative),
            ]
        factors.append(make_derivative(z, notation.make_output(j), derivative))
        link_term = Term(join_formulas(DOT, ([factor] for factor in factors)), (j, name))
        return join_formulas(DOT, ([factor] for factor in (link_term, *common_factors)))

    scale = prod(factor.value or 0.0 for factor in common_factors)
    values = [-delta * derivative * scale for _, delta, derivative in messages]
    return build_sum(values, build_term, index.max_terms)


def _build_shared_section(index: EventIndex, parameter: Parameter, uses: list[LinkKey]) -> Section:
    """Return the gradient of each use of a shared `parameter`, and the sum of these gradients."""
    notation, limit = index.notation, index.max_terms
    links = [(i, j) for i, j in uses if j in index.backward]
    derivatives = [_get_derivatives(index, i, j) for i, j in links]
    gradients = [gradient for _, gradient in derivatives]

    def build_gradient(k: int) -> Equation:
        (i, j), (x, gradient) = links[k], derivatives[k]
        left = index.make_error_derivative(notation.make_parameter(i, j), gradient)
        if overrides(index.network[j], "gradient"):
            return Equation(left, note=CUSTOM_CODE_NOTE, link=(i, j))
        delta = notation.make_delta(j, index.backward[j].delta)
        if i is None:
            right = formula(t"{notation.format_delta_sign(notation.has_bias)}{delta}")
        else:
            factor = notation.make_update_factor(i, j, x)
            right = formula(t"{notation.format_delta_sign(True)}{delta}·{factor}")
        return build_equation(left, right)._replace(link=(i, j))

    equations = [build_gradient(k) for k in select_largest_indices(gradients, limit)]
    note = describe_omitted(len(links) - len(equations), "shares")
    if pending_count := len(uses) - len(links):
        note = f"still without a δ: {pending_count:,} of {len(uses):,} uses"
    else:
        terms = build_sum(gradients, lambda k: [Term([build_gradient(k).left], links[k])], limit)
        variable = Quantity([TextAtom(parameter.share or "")])
        total = index.make_error_derivative(variable, sum(gradients))
        equations.append(Equation(total, numeric=[terms], note="all uses together"))
    return Section("Each use's share", "", equations, note)
