"""Findings on duplicate, dead and saturated neurons."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from neurosim.analysis.diagnose.findings import Finding
from neurosim.analysis.diagnose.measurements import Measurements
from neurosim.errors import format_count, format_names

DEAD_DERIVATIVE = 1e-3
SATURATION_MARGIN = 0.01  # of the output range; within it, f′ is under 4% of its maximum
SATURATED_FRACTION = 0.9  # of the samples
HARMFUL_LAYER_FRACTION = 0.5
SIGMOIDAL_NAMES = ("sigmoid", "tanh", "bipolar_sigmoid")


def detect_duplicate_neurons(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if hidden neurons have equal weights and δ, and so always remain equal."""
    table = stats.network.parameters
    values, frozen = np.array(table.values), np.array(table.frozen)
    by_key = defaultdict(list)
    for k in np.flatnonzero(stats.is_hidden & stats.is_effective & stats.is_trainable):
        neuron = stats.neurons[k]
        indices = [parameter.index for parameter in neuron.parameters]
        arrays = values[indices], frozen[indices], stats.recording.delta[:, k] + 0.0
        structure = neuron.activation, neuron.aggregation, tuple(neuron.incoming)
        key = *structure, *(part.tobytes() for part in arrays)
        by_key[key].append(k)
    sets = [  # neurons that share all their parameters are equal by design
        [stats.wiring.names[k] for k in members]
        for members in by_key.values()
        if len({tuple(p.index for p in stats.neurons[k].parameters) for k in members}) > 1
    ]
    if sets:
        others_text = f" The same holds for {format_count(len(sets) - 1, 'more set')}." * (
            len(sets) > 1
        )
        yield Finding(
            "twins",
            [name for names in sets for name in names],
            f"The neurons {format_names(sets[0])} have equal weights and get the same δ from "
            "every sample. So they take equal steps, stay equal, and do the work of one neuron."
            f"{others_text}",
            figures={"sets": sets},
            harmful=not stats.is_fitted,
        )


def detect_dead_neurons(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if rectifiers are inactive for every sample."""
    max_z, max_o = stats.recording.z.max(axis=0), stats.recording.o.max(axis=0)
    is_dead = stats.is_responsive & [
        (f.is_rectifier or not f.is_builtin)
        and np.isinf(f.high)
        and np.isfinite(f.low)
        and z <= 0
        and abs(f.derivative(z, o)) < DEAD_DERIVATIVE
        for f, z, o in zip((n.activation for n in stats.neurons), max_z, max_o)
    ]
    # A kernel that is inactive at some image positions is still trained by the others.
    is_dead &= stats.pool_by_parameter(is_dead) == 1
    if is_dead.any():
        has_active_path = stats.find_reachable(
            stats.create_mask(stats.outputs) & ~is_dead, backward=True, blocked=is_dead
        )
        is_cut_off = stats.reaches_output & ~is_dead & ~stats.add_sharing_neurons(has_active_path)
        is_severe = (is_cut_off | (is_dead & ~stats.is_hidden)).any() or (
            stats.get_max_layer_fraction(is_dead) >= HARMFUL_LAYER_FRACTION
        )
        cut_off_text = (
            f" That cuts off {stats.format_location(stats.get_names(is_cut_off), 6)}."
            * bool(is_cut_off.any())
        )
        yield Finding(
            "dead",
            stats.get_names(is_dead),
            f"Off for all {format_count(len(stats.samples), 'sample')}: "
            f"{is_dead.sum():,} of "
            f"{format_count(int(stats.is_effective.sum()), 'neuron')}. "
            "There z never exceeds "
            f"{max_z[is_dead].max():.3g}, so f′(z) and δ are 0, and no error moves a weight."
            f"{cut_off_text}",
            figures={"highest_z": float(max_z[is_dead].max())},
            harmful=bool(is_severe) and stats.is_failing,
        )


def detect_saturated_neurons(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if hidden neurons saturate, or outputs saturate at the wrong bound."""
    if stats.is_fitted:
        return
    activations = [neuron.activation for neuron in stats.neurons]
    low, high = np.array([(f.low, f.high) for f in activations]).T
    is_bounded = (
        stats.is_responsive
        & np.isfinite(high - low)
        & [f.name in SIGMOIDAL_NAMES or not f.is_builtin for f in activations]
    )
    # A gate that is fully open or closed works as designed.
    is_bounded &= ~stats.is_gate
    is_saturated = is_bounded & (
        abs((stats.recording.o - low) / (high - low) - 0.5) > 0.5 - SATURATION_MARGIN
    )
    hidden = (
        stats.is_hidden
        & is_bounded
        & (stats.pool_by_parameter(is_saturated.mean(axis=0)) >= SATURATED_FRACTION)
    )

    is_stuck = np.zeros_like(is_saturated)
    if stats.sim.loss.output_activation is None:  # the other losses cancel the output's f′
        outputs = stats.outputs
        errors = abs(
            stats.samples.targets.clip(low[outputs], high[outputs]) - stats.recording.predictions
        )
        is_stuck[:, outputs] = is_saturated[:, outputs] & (errors > (high - low)[outputs] / 2)
    stuck_count = int(is_stuck.any(axis=1).sum())
    is_output_stuck = stuck_count >= (1 - SATURATED_FRACTION) * len(stats.samples)

    evidence = []
    if hidden.any():
        evidence.append(
            f"{stats.format_location(stats.get_names(hidden), 3)}: for at least "
            f"{SATURATED_FRACTION:.0%} of the samples, o is within {SATURATION_MARGIN:.0%} of an "
            "end of its range, and |z| is typically "
            f"{np.median(abs(stats.recording.z[:, hidden])):.3g}."
        )
    if is_output_stuck:
        evidence.append(
            f"For {stuck_count:,} of "
            f"{format_count(len(stats.samples), 'sample')}, an output is "
            "stuck at the wrong end of its range."
        )
    if evidence:
        is_severe = (
            is_output_stuck or stats.get_max_layer_fraction(hidden) >= HARMFUL_LAYER_FRACTION
        )
        yield Finding(
            "saturated",
            stats.get_names(hidden | (is_stuck.any(axis=0) & is_output_stuck)),
            " ".join([*evidence, "There f′(z) is nearly 0, and so is δ, however large the error."]),
            figures={"stuck_samples": stuck_count},
            harmful=is_severe and stats.is_failing,
        )
