"""Findings on the graph and its match with the data, which training cannot correct."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
lazy from scipy.optimize import linprog

from neurosim.analysis.diagnose.findings import Finding
from neurosim.analysis.diagnose.measurements import Mask, Measurements, compute_rms
from neurosim.core import FloatArray
from neurosim.core.activations import linear
from neurosim.core.naming import parse_step_name
from neurosim.errors import format_count, format_names
from neurosim.training import Simulation

MAX_MAGNITUDE = 10.0  # the root mean square of an input or a target
MIN_PER_NEURON, MAX_PER_NEURON = 2, 10


def find_design_faults(sim: Simulation) -> list[Finding]:
    """Return the faults that are certain before training: missing paths and unreachable targets."""
    stats = Measurements(sim)
    findings = [
        *detect_unreachable_neurons(stats),
        *detect_cut_off_outputs(stats),
        *detect_out_of_range_targets(stats),
    ]
    return [finding for finding in findings if finding.harmful]


def detect_hidden_steps(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if a hidden step neuron prevents training."""
    if error := stats.step_error:
        is_hidden_step = stats.is_hidden & [neuron.activation.is_step for neuron in stats.neurons]
        evidence, remedy = f"{error.problem}.", f"{error.fix[:1].upper()}{error.fix[1:]}."
        yield Finding("hidden-step", stats.get_names(is_hidden_step), evidence, remedy)


def detect_frozen_network(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if no parameter can change."""
    if not stats.network.parameter_count:
        yield Finding(
            "frozen", [], "Training changes nothing.", "Unfreeze those that should learn."
        )


def detect_unreachable_neurons(stats: Measurements) -> Iterator[Finding]:
    """Yield findings for inputs and other neurons that have no path to an output."""
    # An unrolled network has unused neurons by design, such as y@1 when only y@T has a target.
    base_names = [parse_step_name(name)[0] for name in stats.wiring.names]
    used_names = {name for name, reaches in zip(base_names, stats.reaches_output) if reaches}
    is_unused = np.array([name not in used_names for name in base_names])
    if (unused_inputs := is_unused & stats.is_input).any():
        yield Finding(
            "unused-input",
            stats.get_names(unused_inputs),
            "No path leads on to an output, so no prediction depends on this data."
            f"{_format_disabled_links(stats, unused_inputs)}",
            "Add or unfreeze a link that leads to an output, or leave the column out.",
        )
    if (unused_neurons := is_unused & ~stats.is_input).any():
        yield Finding(
            "unreachable",
            stats.get_names(unused_neurons),
            "A neuron with no path to an output changes no prediction, and gets no error to learn "
            f"from.{_format_disabled_links(stats, unused_neurons)}",
            "Add or unfreeze a link that leads to an output, or leave such neurons out.",
            harmful=bool(
                (
                    unused_neurons
                    & stats.is_trainable
                    & ~stats.add_sharing_neurons(stats.reaches_output)
                ).any()
            ),
        )


def detect_cut_off_outputs(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if outputs have no path from an input."""
    is_cut_off = stats.create_mask(stats.outputs) & ~stats.find_reachable(stats.is_input)
    if is_cut_off.any():
        yield Finding(
            "cut-off",
            stats.get_names(is_cut_off),
            "An output with no path from an input gives every sample the same answer."
            f"{_format_disabled_links(stats, is_cut_off)}",
            "Add or unfreeze the missing links, or unroll for more steps.",
            harmful=not stats.is_fitted,
        )


def _format_disabled_links(stats: Measurements, selected: Mask) -> str:
    """Return a sentence that lists the links of `selected` that are frozen at 0, if any."""
    names, (source, target, _) = stats.wiring.names, stats.wiring.parameter_uses
    disabled = np.flatnonzero(stats.is_disabled_link & (selected[source] | selected[target]))
    links = format_names((f"{names[source[k]]} -> {names[target[k]]}" for k in disabled), 4)
    return f" Frozen at 0, and so no path: {links}." if links else ""


def detect_out_of_range_targets(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if targets are outside the range of their output's activation."""
    targets = stats.sim.data.train.targets
    activations = [stats.neurons[k].activation for k in stats.outputs]
    is_outside = (targets < [f.low for f in activations]) | (
        targets > [f.high for f in activations]
    )
    if stats.sim.loss.uses_targets and (columns := np.flatnonzero(is_outside.any(axis=0)).tolist()):
        names = [stats.wiring.names[stats.outputs[column]] for column in columns]
        activation, column_targets = activations[columns[0]], targets[:, columns[0]]
        count = int(is_outside.any(axis=1).sum())
        yield Finding(
            "out-of-range",
            names,
            f"{names[0]} is a {activation.name}, which gives {activation.low:g} to "
            f"{activation.high:g}, but its targets run from {np.nanmin(column_targets):.4g} to "
            f"{np.nanmax(column_targets):.4g}. Out of range: "
            f"{count:,} of {format_count(len(targets), 'sample')}.",
            "Rescale the targets, or give the outputs an activation that covers them, such as "
            "linear.",
            {"samples": count},
        )


def detect_affine_network(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if all hidden neurons are linear, and all neurons are weighted sums."""
    is_linear = np.array(
        [n.activation.function is linear and not n.is_custom for n in stats.neurons]
    )
    has_outgoing = stats.is_effective & np.array(
        [bool(neuron.outgoing) for neuron in stats.neurons]
    )
    hidden = has_outgoing & stats.is_hidden
    is_affine = is_linear[has_outgoing].all() and stats.is_sum[stats.is_effective].all()
    if is_affine and (hidden & stats.is_trainable).any():
        yield Finding(
            "affine",
            stats.get_names(hidden),
            "Every hidden neuron is linear. A sum of sums is a sum, so each output's z is an "
            "affine function of the inputs, and the network can do no more than one without "
            "hidden neurons.",
            harmful=not stats.is_fitted,
        )


def detect_inseparable_classes(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if a weighted-sum output has fixed inputs that are not linearly separable."""
    if stats.is_fitted and not any(stats.neurons[k].activation.is_step for k in stats.outputs):
        return
    if stats.score.accuracy in (None, 1) or stats.sim.loss.normalizes_outputs:
        return
    can_change = stats.find_reachable(stats.is_trainable)
    counterexamples: dict[str, tuple[list[int], list[int]]] = {}
    for k, targets in zip(stats.outputs, stats.samples.targets.T):
        neuron = stats.neurons[k]
        sources = [stats.wiring.index_by_name[name] for name in stats.neurons[k].incoming]
        is_hyperplane = stats.is_sum[k] and not neuron.is_custom
        if not is_hyperplane or not sources or can_change[sources].any() or not np.ptp(targets) > 0:
            continue
        points, is_positive = stats.recording.o[:, sources], targets == targets.max()
        # Without a threshold the boundary passes through the origin, so a sample that lies there
        # is on neither side: only then does the proof need the constant input too.
        if neuron.threshold_parameter is not None or not points.any(axis=1).all():
            points = np.column_stack([points, np.ones(len(points))])
        if (is_inseparable := _find_inseparable_points(points, is_positive)).any():
            on, off = (
                stats.rows[is_inseparable & side] + 1 for side in (is_positive, ~is_positive)
            )
            counterexamples[neuron.name] = on.tolist(), off.tolist()
    if counterexamples:
        name, (on_rows, off_rows) = next(iter(counterexamples.items()))
        yield Finding(
            "inseparable",
            list(counterexamples),
            f"{name} can only draw one straight boundary, and none has samples "
            f"{format_names(map(str, on_rows))} on one side and "
            f"{format_names(map(str, off_rows))} on the other. No weights get them all right.",
            figures={"on": on_rows, "off": off_rows},
            harmful=stats.is_failing or stats.network[name].activation.is_step,
        )


def _find_inseparable_points(points: FloatArray, is_positive: Mask) -> Mask:
    """Return the mask of a few `points` that no hyperplane through the origin separates, if any.

    By Gordan's theorem, either some w has s_k·w·x_k > 0 for every k, where s_k = ±1 is the side,
    or some weighted mean of the s_k·x_k is 0.
    """
    signed = (
        np.where(is_positive, 1.0, -1.0)[:, None] * points / abs(points).max(axis=0).clip(1e-300)
    )
    equations = np.vstack([signed.T, np.ones(len(points))])
    solution = linprog(np.zeros(len(points)), A_eq=equations, b_eq=np.eye(len(equations))[-1])
    return solution.x > 0 if solution.success else np.zeros(len(points), bool)


def detect_unscaled_data(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if inputs, or the targets of unbounded outputs, have a large magnitude."""
    magnitudes = np.zeros(len(stats.neurons))
    magnitudes[stats.is_input] = compute_rms(stats.samples.inputs)
    magnitudes[stats.outputs] = compute_rms(np.nan_to_num(stats.samples.targets))
    is_unbounded = stats.is_input | [np.isinf(n.activation.high) for n in stats.neurons]
    is_large = (magnitudes > MAX_MAGNITUDE) & is_unbounded & stats.reaches_output
    is_differentiable = any(not stats.neurons[k].activation.is_step for k in stats.outputs)
    if is_large.any() and is_differentiable and not stats.is_fitted:
        k = int((magnitudes * is_large).argmax())
        yield Finding(
            "unscaled",
            stats.get_names(is_large),
            f"The {'input' if stats.is_input[k] else 'target of'} "
            f"{stats.wiring.names[k]} is "
            f"typically of size {magnitudes[k]:.3g}. Δw "
            "grows with it, so steps overshoot and neurons "
            "saturate.",
            figures={"size": float(magnitudes[k])},
            harmful=stats.is_failing,
        )


def detect_few_samples(stats: Measurements) -> Iterator[Finding]:
    """Yield a note if there are too few samples for the widest hidden layer."""
    is_trained = stats.is_hidden & stats.is_effective & stats.is_trainable
    # Neurons that share a parameter, as the positions of a kernel do, count once.
    distinct = {stats.neurons[k].parameters[-1].index: k for k in np.flatnonzero(is_trained)[::-1]}
    widths = Counter(stats.depth[k] for k in distinct.values())
    count = len(stats.sim.data.train)
    for depth, width in widths.most_common(1):
        if count < MIN_PER_NEURON * width:
            yield Finding(
                "few-samples",
                stats.get_names(stats.create_mask(distinct.values()) & (stats.depth == depth)),
                f"A rule of thumb asks for {MIN_PER_NEURON} to {MAX_PER_NEURON} samples for "
                f"each neuron of a hidden layer. This has {format_count(count, 'sample')} for a "
                f"layer of {width:,}.",
                figures={"samples": count, "width": width},
                harmful=False,
            )
