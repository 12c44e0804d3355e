"""Unusual choices in a run before training. Each is reported only if correcting it helps."""

from collections.abc import Iterator

import numpy as np

from neurosim.analysis.diagnose.findings import Finding
from neurosim.analysis.diagnose.measurements import Measurements

# A layer's gain is √Σw² of one neuron's weights, as a root mean square. `auto` gives 1 to 1.4.
MIN_GAIN, MAX_GAIN = 0.25, 3.5
MIN_SORTED_SAMPLES, MAX_SORTED_RATIO = 10, 0.35


def detect_extreme_weights(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if the weights of a layer scale a signal far down or far up."""
    source, target, parameter = stats.wiring.parameter_uses
    table = stats.network.parameters
    is_included = (source >= 0) & stats.is_sum[target] & stats.is_effective[target]
    is_included &= ~np.array(table.frozen, bool)[parameter]
    layers, neurons = stats.depth[target[is_included]], np.unique(target[is_included])
    squares = np.array(table.values)[parameter[is_included]] ** 2
    gains = np.sqrt(np.bincount(layers, squares) / np.bincount(stats.depth[neurons]))
    for kind, is_extreme in (
        ("small-weights", gains < MIN_GAIN),
        ("large-weights", gains > MAX_GAIN),
    ):
        if len(affected := neurons[is_extreme[stats.depth[neurons]]]):
            gain = float(np.median(gains[stats.depth[affected]]))
            yield Finding(
                kind,
                stats.get_names(stats.create_mask(affected)),
                f"The weights into one of these neurons have √Σw² of about {gain:.2g}. A value "
                "near 1 keeps the size of o and δ from layer to layer.",
                figures={"gain": gain},
            )


def detect_missing_biases(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if trainable weighted sums have no threshold."""
    has_none = np.array([neuron.threshold_parameter is None for neuron in stats.neurons])
    if (selected := has_none & stats.is_sum & stats.is_trainable & stats.is_effective).any():
        evidence = "Without a bias, z is 0 whenever all inputs of the neuron are 0."
        yield Finding("no-bias", stats.get_names(selected), evidence)


def detect_sorted_samples(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if consecutive targets differ far less than they would in a random order."""
    sim, targets = stats.sim, np.nan_to_num(stats.sim.data.train.targets)
    if sim.options.shuffle or len(targets) < max(MIN_SORTED_SAMPLES, sim.schedule.batch + 1):
        return
    # In a random order, the mean squared difference of neighbours is twice the variance.
    ratio = float(np.mean(np.diff(targets, axis=0) ** 2) / (2 * targets.var(axis=0).mean()))
    if ratio < MAX_SORTED_RATIO:
        yield Finding(
            "sorted",
            [],
            "The samples are sorted by class or by target, and are not shuffled. Each epoch ends "
            "with similar samples, and the weights follow those.",
            figures={"ratio": ratio},
        )
