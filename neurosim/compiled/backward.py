"""The backward pass over one panel: compute its δs, and add δ·∂z/∂o to each source's error sum.

Panels and their lanes run from the last to the first, which is the scheduler's order. A matrix
panel needs vectors across its sources, so it transposes its weights, 32 rows at a time so that they
stay in the L1 cache. A shared matrix is transposed once for all its uses.
"""

from collections.abc import Callable
from typing import Any

from neurosim.compiled.forward import flag_non_finite
from neurosim.compiled.jit import inlined, switch
from neurosim.compiled.products import multiply_tile
from neurosim.compiled.simd import (
    load,
    shift,
    store,
    to_mask,
    to_vector,
    transpose_tile,
    view_vectors,
)
from neurosim.compiled.structures import (
    MATRIX,
    MAX_PANEL_SIZE,
    TILE_SIZE,
    WIDTH,
    KernelPlan,
    Panel,
    Pointer,
    Workspace,
)
from neurosim.core import AGGREGATIONS
from neurosim.core.branchless import where
from neurosim.core.neuron import compute_chain_delta, compute_direct_delta


def _compile_derivatives(derivatives: Callable[..., Any]) -> Callable[..., None]:
    @inlined
    def differentiate(w: Pointer, x: Pointer, buffer: Pointer, result: Pointer, count: int) -> None:
        vectors = derivatives(
            view_vectors(w, count),
            view_vectors(x, count),
            view_vectors(buffer, count),
        )
        for k in range(count):
            store(result, k * WIDTH, vectors[k])

    return differentiate


_by_inputs = switch(_compile_derivatives(a.input_derivatives) for a in AGGREGATIONS.values())
_by_weights = switch(_compile_derivatives(a.weight_derivatives) for a in AGGREGATIONS.values())


@inlined
def backward_panel(
    plan: KernelPlan, panel: Panel, w: Pointer, work: Workspace, count: int, needs_gradients: bool
) -> None:
    """Compute and send the δs of the panel's neurons, for `count` samples."""
    flags = to_vector(0.0)
    for slot in range(panel.slot, panel.slot + panel.size, WIDTH):
        direct_bits = plan.direct_bits[slot // WIDTH]
        for s in range(count):
            index = s * plan.stride + slot
            derivative, error_sum = load(work.derivative, index), load(work.error_sum, index)
            delta = compute_chain_delta(derivative, error_sum)
            if direct_bits:
                direct = compute_direct_delta(load(work.delta, index), derivative, error_sum)
                delta = where(to_mask(direct_bits), direct, delta)
            store(work.delta, index, delta)
            flags = flag_non_finite(flags, delta)
    store(work.non_finite_flags, 0, load(work.non_finite_flags, 0) + flags)
    w = shift(w, panel.weight_start)
    if panel.aggregation != MATRIX:
        _send_through_links(plan, panel, shift(w, WIDTH), work, count, needs_gradients)
        return
    for row in range(panel.first_hidden_row, panel.row_count, MAX_PANEL_SIZE):
        _send_through_rows(plan, panel, w, work, count, row)


@inlined
def _send_through_rows(
    plan: KernelPlan, panel: Panel, w: Pointer, work: Workspace, count: int, first_row: int
) -> None:
    offset, row_count = (
        first_row - panel.first_hidden_row,
        min(MAX_PANEL_SIZE, panel.row_count - first_row),
    )
    tile_count, tile_stride = (row_count + WIDTH - 1) // WIDTH, panel.strip_count * WIDTH * WIDTH
    transposed = work.transposed
    if panel.transposed_start:
        transposed = shift(transposed, panel.transposed_start + offset * panel.strip_count * WIDTH)
    for strip in range(panel.strip_count if panel.transposes else 0):
        rows = shift(w, strip * panel.strip_stride + first_row * WIDTH)
        for tile in range(tile_count):
            target = shift(transposed, tile * tile_stride + strip * WIDTH * WIDTH)
            transpose_tile(shift(rows, tile * WIDTH * WIDTH), target)

    sources = shift(plan.sources, panel.source_start + first_row)
    totals, stride = shift(work.error_sum, panel.hidden_slot + offset), plan.stride
    scattered_count = count if panel.hidden_slot < 0 else 0
    if scattered_count:  # the sources are not consecutive, so work on a copy of their error sums
        totals, stride = work.scratch, MAX_PANEL_SIZE
    for s in range(scattered_count):
        for row in range(row_count):
            totals[s * stride + row] = work.error_sum[s * plan.stride + sources[row]]
    delta, lanes = (
        shift(work.delta, panel.slot),
        shift(plan.descending, MAX_PANEL_SIZE - panel.size),
    )
    if count == 1:
        multiply_tile(
            totals, WIDTH, tile_count, True,
            transposed, tile_stride, lanes, delta, 0, lanes, panel.size,
        )  # fmt: skip
    else:
        for s in range(0, count, TILE_SIZE):
            for tile in range(tile_count):
                multiply_tile(
                    shift(totals, s * stride + tile * WIDTH), stride, min(TILE_SIZE, count - s),
                    True, shift(transposed, tile * tile_stride), 0, lanes,
                    shift(delta, s * plan.stride), plan.stride, lanes, panel.size,
                )  # fmt: skip
    for s in range(scattered_count):
        for row in range(row_count):
            work.error_sum[s * plan.stride + sources[row]] = totals[s * stride + row]


@inlined
def _send_through_links(
    plan: KernelPlan, panel: Panel, w: Pointer, work: Workspace, count: int, needs_gradients: bool
) -> None:
    sources, link_count = shift(plan.sources, panel.source_start + WIDTH), panel.row_count - 1
    first_link, derivatives = panel.first_hidden_row - 1, work.scratch
    for s in range(count):
        x = shift(work.o, s * plan.o_stride + panel.input_start + WIDTH)
        if first_link < link_count:
            _by_inputs(panel.aggregation, w, x, derivatives, derivatives, link_count)
            error_sum = shift(work.error_sum, s * plan.stride)
            for lane in range(panel.size - 1, -1, -1):
                delta = work.delta[s * plan.stride + panel.slot + lane]
                for k in range(first_link * WIDTH + lane, link_count * WIDTH, WIDTH):
                    error_sum[sources[k]] += delta * derivatives[k]
        if needs_gradients:
            _by_weights(panel.aggregation, w, x, derivatives, x, link_count)
