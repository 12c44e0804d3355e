"""The equations of the largest paths that contribute to a δ."""

from math import exp, log10, prod

from neurosim.core.naming import parse_step_name
from neurosim.core.subclassing import overrides
from neurosim.errors import format_count
from neurosim.explain.aggregations import describe_zero_derivative
from neurosim.explain.event_index import CUSTOM_CODE_NOTE, EventIndex
from neurosim.explain.formula import (
    DOT,
    PLUS,
    Equation,
    Explanation,
    Formula,
    Quantity,
    Section,
    Term,
    TextAtom,
    build_equation,
    describe_omitted,
    formula,
    join_formulas,
    make_quantity,
    select_largest_indices,
)
from neurosim.explain.passes import build_activation_derivative, build_own_error
from neurosim.explain.paths import Hop, Path, compute_log_magnitude, unfold

_EDGE_HOP_COUNT = 8  # the number of links shown at each end of a long path


def explain_why(index: EventIndex, neuron: str, paths: int) -> Explanation:
    """Return δ of `neuron` as the sum of its `paths` largest paths and a remainder."""
    decomposition = unfold(index.network, index.events, neuron, paths)
    delta, largest_paths, count, remainder, by_output = decomposition
    orient_delta = index.notation.orient_delta
    remainder, by_output = (
        orient_delta(remainder),
        {k: orient_delta(v) for k, v in by_output.items()},
    )
    sections = [_build_path_section(index, k, path) for k, path in enumerate(largest_paths, 1)]
    terms: list[Formula] = [
        [make_quantity("P", orient_delta(p.value), str(k))] for k, p in enumerate(largest_paths, 1)
    ]
    if omitted_count := count - len(largest_paths):
        terms.append(
            [
                Quantity(
                    [TextAtom(f"({_format_large_count(omitted_count, 'other path')})")], remainder
                )
            ]
        )
    total = build_equation(index.notation.make_delta(neuron, delta), join_formulas(PLUS, terms))
    note = _describe_blocked_links(index, neuron) if omitted_count else ""
    sections.append(Section("Together", "", [total], note))
    if omitted_count and len(by_output) > 1:
        sections.append(_build_output_section(by_output, index.max_terms))
    note = (
        f"{_format_large_count(count, 'path')} to the outputs"
        if count
        else _describe_no_path(index)
    )
    return Explanation(f"Why {neuron} has its δ", sections, note)


def _describe_no_path(index: EventIndex) -> str:
    has_masks = any(map(index.is_masked, index.targets))
    return "it reaches no output" + " that has a target" * has_masks


def _describe_blocked_links(index: EventIndex, neuron: str) -> str:
    """Return the downstream neurons whose aggregation passes no error to `neuron`, or ""."""
    event = index.backward[neuron]
    reasons = {
        target: reason
        for target, derivative in zip(event.downstream, event.input_derivatives)
        if not derivative and (reason := describe_zero_derivative(index, neuron, target))
    }
    if not reasons:
        return ""
    (target, reason), *others = reversed(reasons.items())
    suffix = f", and at {format_count(len(others), 'other neuron')}" if others else ""
    return f"paths are blocked at {target}, where {reason}{suffix}"


def _build_output_section(by_output: dict[str, float], limit: int | None) -> Section:
    """Return each output's contribution to δ. In an unrolled network, these are the time steps."""
    names, values = list(by_output), list(by_output.values())
    equations = [
        Equation(Quantity([TextAtom(f"from {names[k]}")], values[k]))
        for k in select_largest_indices(values, limit)
    ]
    note = describe_omitted(len(names) - len(equations), "shares")
    return Section("All paths, by the output that they come from", "", equations, note)


def _format_large_count(count: int, noun: str) -> str:
    if count < 10**12:
        return format_count(count, noun)
    exponent = int(log10(count))
    return f"about {count / 10**exponent:.2g}e{exponent} {noun}s"


def _build_path_section(index: EventIndex, number: int, path: Path) -> Section:
    """Return the factors of `path`, from the output back to the neuron."""
    hops, names = path.hops[::-1], [*(hop.source for hop in path.hops), path.end]
    if len(hops) > 2 * _EDGE_HOP_COUNT + 1:
        first, middle, last = (
            hops[:_EDGE_HOP_COUNT],
            hops[_EDGE_HOP_COUNT:-_EDGE_HOP_COUNT],
            hops[-_EDGE_HOP_COUNT:],
        )
        links = [
            *(_build_hop_equation(index, h) for h in first),
            _summarize_hops(index, middle),
            *(_build_hop_equation(index, h) for h in last),
        ]
        names[3:-3] = ["…"]
    else:
        links = [_build_hop_equation(index, hop) for hop in hops]
    equations = [_build_start_equation(index, path), *links]
    product = join_formulas(
        DOT, ([Term([e.left], e.link) if e.link else e.left] for e in equations)
    )
    total = make_quantity("P", index.notation.orient_delta(path.value), str(number))
    equations.append(Equation(total, numeric=[product]))
    return Section(
        "", f"Path {number}: {' → '.join(names)}", equations, _describe_path(index, path)
    )


def _build_start_equation(index: EventIndex, path: Path) -> Equation:
    event, left = index.backward[path.end], index.notation.make_delta(path.end, path.start)
    if overrides(index.network[path.end], "compute_delta"):
        return Equation(left, note=CUSTOM_CODE_NOTE)
    right = build_own_error(index, event, index.notation.opposite_delta)
    if not event.is_direct:
        right = formula(t"{right}·{build_activation_derivative(index, event)[0]}")
    if event.downstream:
        left = Quantity([TextAtom("own part of "), *left.symbol], left.value)
    return Equation(left, numeric=[right])


def _build_hop_equation(index: EventIndex, hop: Hop) -> Equation:
    derivative: Formula = [index.notation.make_activation_derivative(hop.source, hop.derivative)]
    if index.build_mask_factor(hop.source):
        derivative, _ = build_activation_derivative(index, index.backward[hop.source])
    weight = index.notation.make_backward_factor(hop.source, hop.target, hop.weight)
    factor = formula(t"{derivative}·{weight}")
    left, link = Quantity(factor, hop.factor), (hop.source, hop.target)
    return Equation(left, numeric=[factor], note=_describe_product(index, hop), link=link)


def _describe_product(index: EventIndex, hop: Hop) -> str:
    return f"leaves {index.notation.orient_delta(hop.value) + 0.0:.3g}"


def _summarize_hops(index: EventIndex, hops: list[Hop]) -> Equation:
    """Return the product of the factors of `hops` as one equation."""
    left = Quantity([TextAtom(f"({len(hops):,} more links)")], prod(hop.factor for hop in hops))
    return Equation(left, note=_describe_product(index, hops[-1]))


def _describe_path(index: EventIndex, path: Path) -> str:
    """Return where `path` has a zero factor, or else its mean factor for each link."""
    for hop in reversed(path.hops):
        if not hop.weight:
            reason = describe_zero_derivative(index, hop.source, hop.target) or "the weight is 0"
            return f"blocked between {hop.source} and {hop.target}, where {reason}"
        if (mask := index.forward[hop.source].mask) and not mask.scale:
            return f"blocked at {hop.source}, which is {index.describe_mask(hop.source)}"
        if not hop.derivative:
            return f"blocked at {hop.source}, whose slope is 0"
    if len(path.hops) < 2:
        return ""
    log_gains = [
        compute_log_magnitude(hop.derivative) + compute_log_magnitude(hop.weight)
        for hop in path.hops
    ]
    count, unit = len(log_gains), "link"
    # A gated cell has several links in each time step. The last step's links occur only once.
    steps = [parse_step_name(hop.source)[1] or 0 for hop in path.hops]
    if 2 <= steps[-1] - steps[0] <= count / 2:
        log_gains = [gain for gain, step in zip(log_gains, steps) if step < steps[-1]]
        count, unit = steps[-1] - steps[0], "time step"
    mean_gain = exp(min(sum(log_gains) / count, 709.0))  # the geometric mean; e^710 overflows
    trend = (
        ": the error fades" if mean_gain < 0.9 else ": the error grows" if mean_gain > 1.1 else ""
    )
    return f"about × {mean_gain:.3g} a {unit}{trend}"
