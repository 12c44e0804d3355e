"""Findings on vanishing and exploding gradients."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neurosim.analysis.diagnose.findings import Finding
from neurosim.analysis.diagnose.measurements import Mask, Measurements, compute_rms
from neurosim.core import FloatArray, IndexArray
from neurosim.errors import format_count, format_names

VANISHING_RATIO, EXPLODING_RATIO = 1e-3, 1e2  # of a layer's δ norm to the outputs'
MIN_LAYERS = 3  # fewer layers have no product of several factors
MAX_TABLE_ROWS = 12


def detect_extreme_gradients(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if a layer's δ is far smaller or larger than the outputs'."""
    # δ is unused upstream of the first trainable neuron.
    is_included = stats.is_effective & stats.find_reachable(stats.is_trainable) & ~stats.is_gate
    # An output among hidden neurons, as at each time step, would dominate their layer's δ norm.
    is_included &= stats.is_hidden | ~np.isin(
        stats.depth, stats.depth[is_included & stats.is_hidden]
    )
    if not stats.is_failing or len(np.unique(stats.depth[is_included])) < MIN_LAYERS:
        return
    delta_rms = compute_rms(stats.recording.delta)
    if (has_overflow := is_included & ~np.isfinite(delta_rms)).any():
        yield _create_overflow_finding(stats, has_overflow)
        return
    norms = _compute_layer_norms(stats, np.flatnonzero(is_included), delta_rms[is_included])
    ratios = norms / np.hypot.reduce(delta_rms[stats.outputs], initial=0)
    ratios[norms == 0] = np.nan  # other findings explain a δ of exactly 0

    # A gated cell carries δ past its other neurons, so δ has vanished only if it stays small.
    upper_ratios = np.fmax.accumulate(ratios) + 0 * ratios if stats.is_gate.any() else ratios

    for kind, is_extreme in (
        ("vanishing", upper_ratios < VANISHING_RATIO),
        ("exploding", ratios > EXPLODING_RATIO),
    ):
        if is_extreme.any():
            worst_layer = int(np.where(is_extreme, abs(np.log(ratios)), 0).argmax())
            layers = _summarize_layers(stats, is_included, norms.tolist())
            evidence = (
                f"In layer {worst_layer}, δ is {ratios[worst_layer]:.2g} "
                "times its size at the outputs. Each "
                "link on the way back multiplies it by f′(z)·w:"
            )
            yield Finding(
                kind,
                stats.get_names(is_included & is_extreme[stats.depth]),
                "\n".join([evidence, *_format_table(layers)]),
                figures={"ratio": float(ratios[worst_layer]), "layers": layers},
            )


def _compute_layer_norms(
    stats: Measurements, neurons: IndexArray, values: FloatArray
) -> FloatArray:
    """Return each layer's Euclidean norm of `values`, which belong to `neurons`."""
    norms = np.zeros(stats.depth.max() + 1)
    np.hypot.at(norms, stats.depth[neurons], values)
    return norms


def _create_overflow_finding(stats: Measurements, has_overflow: Mask) -> Finding:
    """Return the finding for a δ that overflows, with factors estimated from the weights."""
    source, target, parameter = stats.wiring.parameter_uses
    is_inner = (source >= stats.wiring.input_count) & stats.is_sum[target]  # where ∂z/∂o = w
    weights = np.array(stats.network.parameters.values)[parameter[is_inner]]
    norms = _compute_layer_norms(stats, source[is_inner], weights) / np.sqrt(
        np.bincount(stats.depth)
    )
    factors = norms[-2:0:-1].tolist()
    return Finding(
        "exploding",
        stats.get_names(has_overflow),
        "Their δ overflows. From the last hidden layer back, the weights alone multiply it by "
        f"about {format_names(f'{factor:.2g}' for factor in factors)}.",
        figures={"weight_factors": factors},
    )


def _summarize_layers(
    stats: Measurements, is_included: Mask, norms: list[float]
) -> list[dict[str, Any]]:
    """Return each layer's δ norm and its ratio to the next layer's, the last layer first."""
    layers: list[dict[str, Any]] = []
    index_by_name, next_norm = stats.wiring.index_by_name, 0.0
    for depth, generation in reversed(list(enumerate(stats.wiring.generations))):
        if names := [name for name in generation if is_included[index_by_name[name]]]:
            factor = norms[depth] / next_norm if next_norm else None
            layers.append(
                {"layer": depth, "neurons": names, "delta": norms[depth], "factor": factor}
            )
            next_norm = norms[depth]
    return layers


def _format_table(layers: list[dict[str, Any]]) -> list[str]:
    rows = []
    for layer in layers:
        factor = "" if layer["factor"] is None else f"×{layer['factor']:.2g}"
        first, *rest = layer["neurons"]
        names = f"{first} … {rest[-1]}" if rest else first
        rows.append(f"{layer['layer']:>5}  {layer['delta']:>9.1e}  {factor:>9}  {names}")
    if (omitted_count := len(rows) - MAX_TABLE_ROWS) > 1:
        rows[MAX_TABLE_ROWS // 2 : -MAX_TABLE_ROWS // 2] = [
            f"    … {format_count(omitted_count, 'more layer')}"
        ]
    return ["layer  size of δ     factor  neurons", *rows]
