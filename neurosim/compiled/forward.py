"""The forward pass over one panel, and the loss.

For one sample, a matrix panel computes its strips together, and skips the rows whose x is 0. For a
group, it computes one strip for four samples together, so that each weight is loaded once for all.
"""

from collections.abc import Callable
from math import isnan
from typing import Any

from neurosim.compiled.jit import inlined, routine, switch
from neurosim.compiled.products import multiply_tile
from neurosim.compiled.simd import gather, load, shift, store, to_mask, to_vector, view_vectors
from neurosim.compiled.structures import (
    ALL_LANES,
    MATRIX,
    TILE_SIZE,
    WIDTH,
    KernelPlan,
    Panel,
    Pointer,
    Vector,
    Workspace,
)
from neurosim.core import ACTIVATIONS, AGGREGATIONS, LOSSES, Activation, Aggregation
from neurosim.core.branchless import where
from neurosim.core.losses import difference, softmax
from neurosim.core.neuron import apply_mask


def _compile_activation(activation: Activation) -> Callable[..., Any]:
    function, derivative = activation.function, activation.derivative

    @inlined
    def activate(z: Vector) -> tuple[Vector, Vector]:
        o = function(z)
        return to_vector(o), to_vector(derivative(z, o))

    return activate


def _compile_net(aggregation: Aggregation) -> Callable[..., Any]:
    net = aggregation.net

    @inlined
    def aggregate(w: Pointer, x: Pointer, count: int) -> Vector:
        return to_vector(net(view_vectors(w, count), view_vectors(x, count)))

    return aggregate


_activate = switch(map(_compile_activation, ACTIVATIONS.values()))
_aggregate = switch(map(_compile_net, AGGREGATIONS.values()))
_compute_term = switch(loss.term for loss in LOSSES.values())
_compute_own_error = switch(loss.own_error for loss in LOSSES.values())


@inlined
def flag_non_finite(flags: Vector, values: Vector) -> Vector:
    """Return `flags`, with NaN in each lane where `values` is not finite."""
    return flags + (values - values)


@inlined
def forward_panel(plan: KernelPlan, panel: Panel, w: Pointer, work: Workspace, count: int) -> None:
    """Compute net, z, o and f′(z) of the panel's neurons, for `count` samples."""
    w = shift(w, panel.weight_start)
    if panel.aggregation != MATRIX:
        _aggregate_links(plan, panel, w, work, count)
    elif count == 1:
        _multiply_one_sample(plan, panel, w, work)
    else:
        _multiply_group(plan, panel, w, work, count)
    flags = to_vector(0.0)
    for strip in range(panel.strip_count):
        slot, theta = panel.slot + strip * WIDTH, load(w, strip * panel.strip_stride)
        first = shift(plan.activation_starts, slot // WIDTH)
        for k in range(first[0], first[1]):
            activation, bits = plan.activations[2 * k], plan.activations[2 * k + 1]
            for s in range(count):
                index, o_index = s * plan.stride + slot, s * plan.o_stride + slot
                z = load(work.net, index) - theta
                o, derivative = _activate(activation, z)
                if bits != ALL_LANES:  # the other lanes are unused or have another activation
                    o = where(to_mask(bits), o, load(work.o, o_index))
                    derivative = where(to_mask(bits), derivative, load(work.derivative, index))
                store(work.z, index, z)
                store(work.o, o_index, o)
                store(work.derivative, index, derivative)
                store(work.error_sum, index, 0.0)
                flags = flag_non_finite(flag_non_finite(flags, z), o)
    store(work.non_finite_flags, 0, load(work.non_finite_flags, 0) + flags)


@inlined
def _multiply_one_sample(plan: KernelPlan, panel: Panel, w: Pointer, work: Workspace) -> None:
    rows = shift(work.active_rows, panel.active_start)
    slots = shift(work.active_sources, panel.active_start)
    if panel.finds_active_rows:
        sources, active_count = shift(plan.sources, panel.source_start), 1
        for row in range(1, panel.row_count):
            slot = sources[row]
            rows[active_count + 1], slots[active_count + 1] = row, slot
            active_count += work.o[slot] != 0.0
        rows[0] = active_count
    # Entry 0 of the lists is the count, and entry 1 is the row of thresholds.
    multiply_tile(
        shift(work.net, panel.slot), WIDTH, panel.strip_count, False,
        w, panel.strip_stride, shift(rows, 2), work.o, 0, shift(slots, 2), rows[0] - 1,
    )  # fmt: skip


@inlined
def _multiply_group(
    plan: KernelPlan, panel: Panel, w: Pointer, work: Workspace, count: int
) -> None:
    rows, sources = shift(plan.ascending, 1), shift(plan.sources, panel.source_start + 1)
    for strip in range(panel.strip_count):
        for s in range(0, count, TILE_SIZE):
            multiply_tile(
                shift(work.net, s * plan.stride + panel.slot + strip * WIDTH), plan.stride,
                min(TILE_SIZE, count - s), False, shift(w, strip * panel.strip_stride), 0, rows,
                shift(work.o, s * plan.o_stride), plan.o_stride, sources, panel.row_count - 1,
            )  # fmt: skip


@inlined
def _aggregate_links(
    plan: KernelPlan, panel: Panel, w: Pointer, work: Workspace, count: int
) -> None:
    sources, link_count = shift(plan.sources, panel.source_start + WIDTH), panel.row_count - 1
    for s in range(count):
        o = shift(work.o, s * plan.o_stride)
        x = shift(o, panel.input_start + WIDTH)
        for k in range(0, link_count * WIDTH, WIDTH):
            store(x, k, gather(o, shift(sources, k)))
        net = _aggregate(panel.aggregation, shift(w, WIDTH), x, link_count)
        store(work.net, s * plan.stride + panel.slot, net)


@routine
def apply_masks(
    plan: KernelPlan,
    work: Workspace,
    start: int,
    end: int,
    scales: Pointer,
    stride: int,
    count: int,
) -> None:
    """Apply the masks from `start` to `end` to o and to f′(z), for `count` samples."""
    for s in range(count):
        o, derivative = shift(work.o, s * plan.o_stride), shift(work.derivative, s * plan.stride)
        for k in range(start, end):
            slot, scale = plan.mask_slots[k], scales[s * stride + k]
            o[slot] = apply_mask(o[slot], scale, plan.mask_offsets[k])
            derivative[slot] *= scale
            work.non_finite_flags[0] = flag_non_finite(work.non_finite_flags[0], o[slot])


@inlined
def compute_predictions(plan: KernelPlan, work: Workspace, s: int) -> None:
    """Do what `Scheduler.get_predictions` does, for sample `s` of the group."""
    predictions = shift(work.predictions, s * plan.output_count)
    for k in range(plan.output_count):
        predictions[k] = work.o[s * plan.o_stride + plan.output_slots[k]]
        work.output_z[k] = work.z[s * plan.stride + plan.output_slots[k]]
    if plan.normalizes_outputs:
        softmax(plan.output_count, work.output_z, predictions, work.output_z)


@inlined
def compute_loss(plan: KernelPlan, work: Workspace, s: int, targets: Pointer) -> float:
    """Return E after `compute_predictions`. A direct output's own error is stored as its δ."""
    error = 0.0
    for k in range(plan.output_count):
        slot, y, o = plan.output_slots[k], targets[k], work.predictions[s * plan.output_count + k]
        is_direct = plan.direct_bits[slot // WIDTH] >> slot % WIDTH & 1
        own_error = 0.0
        if not (isnan(y) and plan.uses_targets):
            error += _compute_term(plan.loss, y, work.output_z[k], o)
            own_error += difference(y, o) if is_direct else _compute_own_error(plan.loss, y, o)
        (work.delta if is_direct else work.error_sum)[s * plan.stride + slot] = own_error
    return error
