"""The inner loops: matrix products that keep TILE_SIZE vectors of sums in registers.

Eight lanes by four sums need 8 of AVX2's 16 registers, which leaves room for the operands. The
four sums are independent, so the latency of one addition is hidden by the other three. Each sum
adds its terms in the scheduler's order.
"""

from neurosim.compiled.jit import add_descent, inlined
from neurosim.compiled.simd import load, shift, store, to_vector
from neurosim.compiled.structures import TILE_SIZE, WIDTH, Pointer, Vector


@inlined
def _load_tile(totals: Pointer, stride: int, count: int) -> tuple[Vector, ...]:
    last = count - 1  # a sum beyond `count` repeats the last one, and is never stored
    return (
        load(totals, 0),
        load(totals, min(1, last) * stride),
        load(totals, min(2, last) * stride),
        load(totals, min(3, last) * stride),
    )


@inlined
def _store_tile(totals: Pointer, stride: int, count: int, tile: tuple[Vector, ...]) -> None:
    store(totals, 0, tile[0])
    if count > 1:
        store(totals, stride, tile[1])
        if count > 2:
            store(totals, 2 * stride, tile[2])
            if count > 3:
                store(totals, 3 * stride, tile[3])


@inlined
def multiply_tile(
    totals: Pointer, total_stride: int, count: int, accumulates: bool,
    weights: Pointer, weight_stride: int, rows: Pointer,
    values: Pointer, value_stride: int, indices: Pointer, term_count: int,
) -> None:  # fmt: skip
    """Compute totals_m = Σ_k weights_m[rows[k]]·values_m[indices[k]] for `count` ≤ 4 sums m.

    Each operand's start moves by its stride from one m to the next. The callers pass 0 for one
    stride, so that LLVM loads that operand once for all m. If `accumulates`, each sum starts from
    `totals`, or else from 0.0.
    """
    a = b = c = d = to_vector(0.0)
    if accumulates:
        a, b, c, d = _load_tile(totals, total_stride, count)
    if count > 2:
        last = count - 1
        for k in range(term_count):
            w, x = shift(weights, rows[k] * WIDTH), shift(values, indices[k])
            a += load(w, 0) * x[0]
            b += load(w, weight_stride) * x[value_stride]
            c += load(w, 2 * weight_stride) * x[2 * value_stride]
            d += load(w, last * weight_stride) * x[last * value_stride]
    else:
        last = count - 1
        for k in range(term_count):
            w, x = shift(weights, rows[k] * WIDTH), shift(values, indices[k])
            a += load(w, 0) * x[0]
            b += load(w, last * weight_stride) * x[last * value_stride]
    _store_tile(totals, total_stride, count, (a, b, c, d))


@inlined
def add_gradient_tile(
    sums: Pointer, row_count: int, delta: Pointer, stride: int, o: Pointer, o_stride: int,
    sources: Pointer, uses: Pointer, use_count: int, sample_count: int,
) -> None:  # fmt: skip
    """Add δ·x to up to four rows of one strip: for each sample, for each use of the matrix.

    `sources` must be readable for TILE_SIZE rows.
    """
    count = min(row_count, TILE_SIZE)
    a, b, c, d = _load_tile(sums, WIDTH, count)
    for s in range(sample_count):
        x = shift(o, s * o_stride)
        for use in range(use_count):
            vector, slots = (
                load(delta, s * stride + uses[2 * use]),
                shift(sources, uses[2 * use + 1]),
            )
            a, b = add_descent(a, vector, x[slots[0]]), add_descent(b, vector, x[slots[1]])
            c, d = add_descent(c, vector, x[slots[2]]), add_descent(d, vector, x[slots[3]])
    _store_tile(sums, WIDTH, count, (a, b, c, d))
