"""The update pass: what `Optimizer.apply_gradients` does, for a row of WIDTH parameters at a time.

A panel is updated directly after the backward pass has used its weights for the last time, while
they are still in the cache. The last sample's gradient is added in the loop that applies the rule,
so training by sample never touches the array of sums.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from neurosim.compiled.jit import add_descent, inlined, routine, switch
from neurosim.compiled.products import add_gradient_tile
from neurosim.compiled.simd import load, load_rows, shift, store, store_rows, to_mask, to_vector
from neurosim.compiled.structures import (
    ALL_LANES,
    MATRIX,
    TILE_SIZE,
    WIDTH,
    BatchUpdate,
    KernelPlan,
    Panel,
    ParameterArrays,
    Pointer,
    Vector,
    Workspace,
)
from neurosim.core import UPDATE_RULES, UpdateRule
from neurosim.core.branchless import where
from neurosim.core.update_rules import descent_direction, sgd


class _RowRange(NamedTuple):
    """Consecutive rows of ParameterArrays, and the last term of their sums, δ·o[sources[row]]."""

    w: Pointer
    sums: Pointer
    state: Pointer
    size: int  # the distance between two variables in `state`
    trainable_bits: Pointer
    has_sums: bool
    delta: Vector  # 0.0 if there is no such term
    o: Pointer
    sources: Pointer
    source_stride: int
    steps: Pointer
    step_stride: int  # 0 if the steps are not needed


@inlined
def _add_step(w: Pointer, bits: Pointer, row: int, step: Vector) -> None:
    before = load(w, row * WIDTH)
    if bits[row] == ALL_LANES:
        store(w, row * WIDTH, before + step)
    else:
        store(w, row * WIDTH, where(to_mask(bits[row]), before + step, before))


def _compile_rule(rule: UpdateRule) -> Callable[..., None]:
    compute_step, variable_count = rule.step, len(rule.state_names)

    @routine
    def apply_rule(
        rows: _RowRange, first: int, end: int, h: Any, powers: Any, divisor: float
    ) -> None:
        for row in range(first, end):
            index, total = row * WIDTH, to_vector(0.0)
            if rows.has_sums:
                total = load(rows.sums, index)
                store(rows.sums, index, 0.0)
            total = add_descent(total, rows.delta, rows.o[rows.sources[row * rows.source_stride]])
            w, state = load(rows.w, index), shift(rows.state, index)
            g = descent_direction(total, divisor, w, h)
            step, next_state = compute_step(
                g, w, load_rows(state, rows.size, variable_count), powers, h
            )
            store_rows(state, rows.size, next_state)
            _add_step(rows.w, rows.trainable_bits, row, step)
            store(rows.steps, row * rows.step_stride, step)

    return apply_rule


_apply_rule = switch(map(_compile_rule, UPDATE_RULES.values()))


@inlined
def _step_rows(
    arrays: ParameterArrays, batch: BatchUpdate, start: int, row_count: int, threshold_count: int,
    has_sums: bool, delta: Vector, o: Pointer, sources: Pointer, source_stride: int,
) -> None:  # fmt: skip
    """Apply the update rule to `row_count` rows from index `start`; the first are thresholds."""
    rows = _RowRange(
        shift(arrays.w, start), shift(arrays.sums, start), shift(arrays.state, start), arrays.size,
        shift(arrays.trainable_bits, start // WIDTH), has_sums, delta, o, sources, source_stride,
        arrays.unpacked_steps, WIDTH if start == arrays.unpacked_start else 0,
    )  # fmt: skip
    h, first, end = batch.threshold_hyperparameters, 0, threshold_count
    for _ in range(2):
        _apply_rule(batch.rule, rows, first, end, h, batch.powers, batch.divisor)
        h, first, end = batch.weight_hyperparameters, threshold_count, row_count


@inlined
def update_panel(
    plan: KernelPlan, panel: Panel, arrays: ParameterArrays, batch: BatchUpdate,
    work: Workspace, count: int,
) -> None:  # fmt: skip
    """Add the gradients of `count` samples to the sums, and step if the batch ends."""
    is_single_matrix = panel.aggregation == MATRIX and panel.use_count == 1
    if batch.is_plain and is_single_matrix:
        _descend(panel, arrays, batch, work)
        return
    has_last_term = is_single_matrix and batch.divisor != 0.0
    summed_count = count - has_last_term
    for strip in range(panel.strip_count):
        start = panel.weight_start + strip * panel.strip_stride
        sums, delta = shift(arrays.sums, start), shift(work.delta, strip * WIDTH)
        if panel.aggregation != MATRIX:
            _add_link_gradients(plan, panel, sums, work, count)
        elif summed_count:
            _add_matrix_gradients(plan, panel, sums, delta, work.o, summed_count)
        if batch.divisor:
            last_delta = load(delta, (count - 1) * plan.stride + panel.slot)
            _step_rows(
                arrays, batch, start, panel.row_count, 1, batch.has_sums or summed_count > 0,
                last_delta if has_last_term else to_vector(0.0),
                shift(work.o, (count - 1) * plan.o_stride),
                shift(plan.sources, panel.source_start), int(has_last_term),
            )  # fmt: skip


@inlined
def _descend(panel: Panel, arrays: ParameterArrays, batch: BatchUpdate, work: Workspace) -> None:
    """Apply Δw = η·δ·x. It has no state, so the rows whose x is 0 can be skipped."""
    rows = shift(work.active_rows, panel.active_start)
    slots = shift(work.active_sources, panel.active_start)
    for strip in range(panel.strip_count):
        start, delta = (
            panel.weight_start + strip * panel.strip_stride,
            load(work.delta, panel.slot + strip * WIDTH),
        )
        w, bits = shift(arrays.w, start), shift(arrays.trainable_bits, start // WIDTH)
        for k in range(1, rows[0] + 1):
            g = add_descent(-0.0, delta, work.o[slots[k]])  # −0.0 + g is g, so LLVM adds nothing
            step, _ = sgd(g, g, (), (), batch.weight_hyperparameters)
            _add_step(w, bits, rows[k], step)


@inlined
def _add_matrix_gradients(
    plan: KernelPlan, panel: Panel, sums: Pointer, delta: Pointer, o: Pointer, count: int
) -> None:
    uses, use_count = shift(plan.uses, panel.use_start), panel.use_count
    # A shared matrix takes one sample at a time, so that its inputs stay in the cache.
    for s in range(count if use_count > 1 else 1):
        for row in range(0, panel.row_count, TILE_SIZE):
            arguments = (
                shift(sums, row * WIDTH), panel.row_count - row,
                shift(delta, s * plan.stride), plan.stride,
                shift(o, s * plan.o_stride), plan.o_stride, shift(plan.sources, row), uses,
            )  # fmt: skip
            if use_count > 1:
                add_gradient_tile(*arguments, use_count, 1)
            else:  # with a constant use count, LLVM moves the index loads out of the loop
                add_gradient_tile(*arguments, 1, count)


@inlined
def _add_link_gradients(
    plan: KernelPlan, panel: Panel, sums: Pointer, work: Workspace, count: int
) -> None:
    for s in range(count):
        delta = load(work.delta, s * plan.stride + panel.slot)
        derivatives = shift(work.o, s * plan.o_stride + panel.input_start)
        for k in range(0, panel.row_count * WIDTH, WIDTH):
            store(sums, k, add_descent(load(sums, k), delta, load(derivatives, k)))


@inlined
def update_unpacked(
    plan: KernelPlan, arrays: ParameterArrays, batch: BatchUpdate, work: Workspace, count: int
) -> None:
    """Do what `update_panel` does for the unpacked parameters, and refresh their copies."""
    uses, sums = arrays.unpacked_uses, arrays.sums
    for s in range(count):
        delta, o = shift(work.delta, s * plan.stride), shift(work.o, s * plan.o_stride)
        for k in range(arrays.unpacked_use_count):
            use = shift(uses, 4 * k)
            sums[use[0]] = add_descent(sums[use[0]], delta[use[1]], o[use[2]])
    if batch.divisor:
        row_count = (arrays.size - arrays.unpacked_start) // WIDTH
        _step_rows(
            arrays, batch, arrays.unpacked_start, row_count, arrays.unpacked_threshold_rows,
            True, to_vector(0.0), work.o, plan.sources, 0,
        )  # fmt: skip
        for k in range(arrays.unpacked_use_count):
            arrays.w[uses[4 * k + 3]] = arrays.w[uses[4 * k]]
