"""The equations of the input, the forward pass, the loss and the backward pass."""

from neurosim.core import BackwardEvent, ForwardEvent, InputEvent, LossEvent
from neurosim.core.aggregations import SUM
from neurosim.core.subclassing import overrides
from neurosim.errors import format_names
from neurosim.explain.activations import ACTIVITY_LABELS, get_activation_equations, is_active
from neurosim.explain.aggregations import build_local_derivative, build_net_formula
from neurosim.explain.event_index import CUSTOM_CODE_NOTE, EventIndex
from neurosim.explain.formula import (
    PLUS,
    Equation,
    Formula,
    Quantity,
    Section,
    Term,
    build_equation,
    build_sum,
    describe_omitted,
    formula,
    join_formulas,
    make_exponential,
    make_fraction,
    make_quantity,
    parenthesize_sum,
    select_largest_indices,
)
from neurosim.values import Reference

type DownstreamMessage = tuple[str, float, float]  # the neuron l, δ_l and ∂z_l/∂o_j

_MAX_DENOMINATOR_TERMS = 4  # a probability with more terms would not fit on one line


def build_input_section(index: EventIndex, event: InputEvent) -> Section:
    """Return the values of the largest inputs."""
    selected = select_largest_indices(event.values, index.max_terms)
    equations = [build_input_equation(index, event.names[k], event.values[k]) for k in selected]
    note = describe_omitted(len(event.values) - len(selected), "inputs")
    return Section("Input", "", equations, note)


def build_input_equation(index: EventIndex, name: str, value: float) -> Equation:
    """Return x = `value` for the input neuron `name`, with its label as the note."""
    left, neuron = index.notation.make_output(name, value), index.network[name]
    mask = "clamped" if neuron.clamp is not None else "after dropout" if neuron.dropout else ""
    label = ", ".join(filter(None, [neuron.label, mask]))
    return Equation(left, note=label, name=Reference("o", (name,)))


def describe_neuron(index: EventIndex, name: str) -> str:
    """Return the role, aggregation (unless a sum), activation and label of the neuron `name`."""
    neuron = index.network[name]
    activation = "" if neuron.is_input else neuron.activation.name
    aggregation = "" if neuron.aggregation == SUM else neuron.aggregation.name
    parts = index.network.get_role(name), aggregation, activation, neuron.label
    return ", ".join(filter(None, parts))


def build_forward_section(index: EventIndex, event: ForwardEvent) -> Section:
    """Return the equations of a neuron's net input and output."""
    equations = [_build_net_equation(index, event), _build_output_equation(index, event)]
    return Section("Forward pass", event.neuron, equations, describe_neuron(index, event.neuron))


def _build_net_equation(index: EventIndex, event: ForwardEvent) -> Equation:
    """Return z = Σ ω·x + ω_0, or α = Σ v·x in the threshold notation, or another aggregation."""
    notation, j = index.notation, event.neuron
    terms: Formula
    if overrides(index.network[j], "net_input"):
        terms, note = (
            [notation.make_quantity("net", event.net, j)],
            f"the sum is {CUSTOM_CODE_NOTE}",
        )
    elif event.sources:
        terms, note = build_net_formula(index, event), ""
    else:
        terms, note = [f"{event.net:g}"] if event.net else [], "no link leads here"
    if not notation.has_bias:
        return build_equation(notation.make_sum(j, event.net), terms, note, Reference("net", (j,)))
    if event.threshold is not None:
        bias = Term([notation.make_parameter(None, j, event.threshold)], (None, j))
        terms = join_formulas(PLUS, [terms, [bias]])
    return build_equation(notation.make_sum(j, event.z), terms, note, Reference("z", (j,)))


def _build_output_equation(index: EventIndex, event: ForwardEvent) -> Equation:
    """Return o = f(z), or h = f₁(α − γ) in the threshold notation."""
    notation, j = index.notation, event.neuron
    neuron, z = index.network[j], notation.make_sum(j, event.z)
    left, name = notation.make_output(j, event.o), Reference("o", (j,))
    if (mask_note := index.describe_mask(j)) == "clamped":
        return Equation(left, note=mask_note, name=name)
    argument: Formula = [z]
    if has_threshold_term := not notation.has_bias and event.threshold is not None:
        theta = Term([notation.make_parameter(None, j, event.threshold)], (None, j))
        argument = [notation.make_sum(j, event.net), " − ", theta]
    call = formula(t"{notation.get_letters(j).function}({argument})")
    is_custom = overrides(neuron, "activate") or not neuron.activation.is_builtin
    function = get_activation_equations(neuron.activation).function
    expanded = function(z) if function and not is_custom else []
    if scale := index.build_mask_factor(j):
        call, expanded = [*scale, *call], expanded and formula(t"{scale}({expanded})")
    numeric = [call, expanded] if has_threshold_term or not expanded else [expanded]
    note = CUSTOM_CODE_NOTE if is_custom else ACTIVITY_LABELS[is_active(neuron.activation, event.z)]
    return Equation(left, [call], numeric, mask_note or note, name)


def build_loss_section(index: EventIndex, event: LossEvent) -> Section:
    """Return the targets, the probabilities if the loss has them, and the equation of E."""
    loss, limit = index.loss_equations, index.max_terms
    included = [k for k, output in enumerate(event.outputs) if not index.is_masked(output)]
    outputs, terms = [event.outputs[k] for k in included], [event.terms[k] for k in included]
    equations = [
        Equation(index.make_target(k), note="target", name=Reference("target", (k,)))
        for k in outputs
        if index.loss.uses_targets
    ]
    if index.loss.normalizes_outputs:
        equations += [build_probability_equation(index, k) for k in event.outputs]

    def build_term(k: int) -> Formula:
        output = outputs[k]
        difference = _build_difference(index, output, is_negated=not index.notation.has_bias)
        return loss.term(index.make_target(output), index.make_prediction(output), difference)

    total = build_sum([loss.term_scale * t for t in terms], build_term, limit)
    total = total and loss.total(total)
    term_values = build_sum(terms, lambda k: [Quantity([], terms[k])], limit)
    numeric = [total, term_values] if len(terms) > 1 else [total]
    equations.append(Equation(index.make_error(event.error), [total], numeric, name=Reference("E")))
    masked = [output for output in event.outputs if index.is_masked(output)]
    return Section("Error", "", equations, f"masked: {format_names(masked)}" if masked else "")


def build_probability_equation(index: EventIndex, output: str) -> Equation:
    """Return p = e^o / Σ e^o for `output`."""

    def build_power(k: str) -> Formula:
        return [make_exponential(index.notation.make_output(k, index.forward[k].o))]

    if len(index.targets) <= _MAX_DENOMINATOR_TERMS:
        denominator = join_formulas(PLUS, map(build_power, index.targets))
    else:
        exponent = make_quantity(index.notation.get_letters(output).output, None, "k")
        denominator = ["Σ_k ", make_exponential(exponent)]
    right: Formula = [make_fraction(build_power(output), denominator)]
    return build_equation(index.make_prediction(output), right, name=Reference("p", (output,)))


def build_backward_section(index: EventIndex, event: BackwardEvent) -> Section:
    """Return the equation of a neuron's δ, after those of the local derivatives that it shows."""
    j, messages = event.neuron, list_downstream_messages(event)
    equations = build_input_derivatives(index, j, messages)
    delta = _build_delta_equation(index, event)._replace(name=Reference("delta", (j,)))
    return Section("Backward pass", j, [*equations, delta])


def build_input_derivatives(
    index: EventIndex, source: str, messages: list[DownstreamMessage]
) -> list[Equation]:
    """Return ∂z_l/∂o of `source` for the largest `messages`, except those from weighted sums."""
    values = [delta * derivative for _, delta, derivative in messages]
    selected = (messages[k] for k in select_largest_indices(values, index.max_terms))
    return [
        build_local_derivative(index, source, target, derivative, of_weight=False)
        for target, _, derivative in selected
        if not index.notation.is_weighted_sum(target)
    ]


def _build_delta_equation(index: EventIndex, event: BackwardEvent) -> Equation:
    """Return δ = (y − o)·f′ for an output, or δ = f′·Σ δ_l·ω_jl for a hidden neuron."""
    j = event.neuron
    left, neuron = index.notation.make_delta(j, event.delta), index.network[j]
    if overrides(neuron, "compute_delta"):
        return Equation(left, note=CUSTOM_CODE_NOTE)
    is_negated = index.notation.opposite_delta
    own_error = build_own_error(index, event, is_negated)
    downstream_sum = _build_downstream_sum(index, event)
    derivative, note = build_activation_derivative(index, event)
    if event.is_direct and own_error:
        right = own_error[1:-1]  # without its parentheses
        if downstream_sum:
            right = formula(t"{own_error} + {derivative}·{parenthesize_sum(downstream_sum)}")
        note = f"the {index.loss.name.replace('_', '-')} loss cancels the slope"
        is_step = neuron.activation.is_step
        return build_equation(left, right, "the perceptron rule" if is_step else note)
    if not own_error and not downstream_sum:
        reason = "its target is masked" if index.is_masked(j) else "it feeds nothing"
        return Equation(left, note=f"{reason}, so no error comes back")
    # The second numeric formula shows the value of each of the two factors.
    error_value = event.error_sum and index.notation.orient_delta(event.error_sum)
    factors: Formula = [Quantity([], event.derivative), "·", Quantity([], error_value)]
    if not downstream_sum:
        right = formula(t"{own_error}·{derivative}")
        return Equation(left, [right], [right, factors[::-1]], note)
    error_sum = parenthesize_sum(join_formulas(PLUS, [own_error, downstream_sum]))
    right = formula(t"{derivative}·{error_sum}")
    return Equation(left, [right], [right, factors], note)


def _build_difference(index: EventIndex, output: str, is_negated: bool) -> Formula:
    y, o = index.make_target(output), index.make_prediction(output)
    return formula(t"({o} − {y})" if is_negated else t"({y} − {o})")


def build_own_error(index: EventIndex, event: BackwardEvent, is_negated: bool = False) -> Formula:
    """Return an output's own error (y − o), or (o − y) if `is_negated`; [] if it has none."""
    if event.own_error is None or index.is_masked(event.neuron):
        return []
    difference = _build_difference(index, event.neuron, is_negated)
    if event.is_direct:
        return difference
    return index.loss_equations.own_error(difference, -1.0 if is_negated else 1.0)


def build_activation_derivative(index: EventIndex, event: BackwardEvent) -> tuple[Formula, str]:
    """Return the formula of f′(z), in terms of o if possible, and a note on it."""
    notation, j = index.notation, event.neuron
    activation, z, o = index.network[j].activation, index.forward[j].z, index.forward[j].o
    if scale := index.build_mask_factor(j):  # o is masked, so no formula in terms of o holds
        value = activation.derivative(z, index.network[j].activate(z))
        return [*scale, notation.make_activation_derivative(j, value)], index.describe_mask(j)
    _, derivative, note = get_activation_equations(activation)
    if derivative:
        return derivative(notation.make_argument(j, z), notation.make_output(j, o)), note
    return [notation.make_activation_derivative(j, event.derivative)], note


def list_downstream_messages(event: BackwardEvent) -> list[DownstreamMessage]:
    """Return the name, δ_l and ∂z_l/∂o_j of each downstream neuron l, in execution order."""
    return list(zip(event.downstream, event.deltas, event.input_derivatives))[::-1]


def _build_downstream_sum(index: EventIndex, event: BackwardEvent) -> Formula:
    """Return Σ δ_l·∂z_l/∂o_j, where a weighted sum has ω_jl."""
    notation, j, messages = index.notation, event.neuron, list_downstream_messages(event)

    def build_term(k: int) -> Formula:
        name, delta, derivative = messages[k]
        weight = notation.make_backward_factor(j, name, derivative)
        factors: Formula = [notation.make_delta(name, delta), "·", weight]
        return [Term(factors if notation.has_bias else factors[::-1], (j, name))]

    values = [notation.orient_delta(delta * derivative) for _, delta, derivative in messages]
    return build_sum(values, build_term, index.max_terms)
