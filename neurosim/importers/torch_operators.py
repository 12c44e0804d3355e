"""The supported ATen operators. Each function takes the graph, then the operator's arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.importers import operations as ops
from neurosim.importers import windows
from neurosim.importers.layer_graph import LayerGraph, Tensor, require_constant
from neurosim.importers.recurrent import Cell

_GATES = frozendict(
    rnn=("hidden",),
    gru=("reset_gate", "update_gate", "candidate"),
    lstm=("input_gate", "forget_gate", "candidate", "output_gate"),
)


def _create_window(rank: int, *settings: Any, ceil_mode: bool = False) -> windows.Window:
    """Return the window of (kernel, stride, dilation, padding), each one value or `rank`."""
    kernel, strides, dilations, padding = (np.broadcast_to(x, rank).tolist() for x in settings)
    return windows.Window(kernel, strides, dilations, [(p, p) for p in padding], ceil_mode)


def _convolve(graph: LayerGraph, x: Tensor, weight: Tensor, bias: Any, *settings: Any) -> Tensor:
    stride, padding, dilation, is_transposed, _, group_count = settings
    if is_transposed:
        raise InputError("transposed convolution is not supported")
    window = _create_window(x.ndim - 2, weight.shape[2:], stride, dilation, padding)
    return windows.convolve(graph, x, weight, bias, window, group_count)


def _pool(graph: LayerGraph, x: Tensor, kind: str, window: windows.Window, *args: Any) -> Tensor:
    if x.ndim == len(window.kernel) + 1:  # without a batch axis
        return windows.pool(graph, x[None], kind, window, *args)[0]
    return windows.pool(graph, x, kind, window, *args)


def _pool_maximum(
    graph: LayerGraph,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    *,
    rank: int,
) -> Tensor:
    window = _create_window(rank, kernel, stride or kernel, dilation, padding, ceil_mode=ceil_mode)
    return _pool(graph, x, "max", window)


def _pool_mean(
    graph: LayerGraph,
    x: Tensor,
    kernel: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    rank: int,
) -> Tensor:
    if divisor_override:
        raise InputError("divisor_override is not supported")
    window = _create_window(rank, kernel, stride or kernel, 1, padding, ceil_mode=ceil_mode)
    return _pool(graph, x, "mean", window, count_include_pad)


def _run_recurrent(
    kind: str, activations: str, graph: LayerGraph, x: Tensor, initial: Any, *settings: Any
) -> tuple[Tensor, ...]:
    parameters, has_biases, layer_count, dropout, is_training, is_bidirectional, batch_first = (
        settings
    )
    functions = [ops.UNARY_OPERATIONS[name] for name in activations.split()]
    x, direction_count = x.swapaxes(0, 1) if batch_first else x, 1 + is_bidirectional
    stride, final_states = len(parameters) // (layer_count * direction_count), []
    for layer in range(layer_count):
        outputs = []
        for direction in range(direction_count):
            index = layer * direction_count + direction
            weights = list(parameters[index * stride : (index + 1) * stride])
            projection = weights.pop() if stride > 2 + 2 * has_biases else None
            cell = Cell(kind, _GATES[kind], functions, *weights)
            cell.projection = projection
            state = tuple(s[index] for s in (initial if kind == "lstm" else [initial]))
            with graph.enter_scope(f"l{layer}"):
                output, state = cell.unroll(graph, x, state, bool(direction))
            outputs.append(output)
            final_states.append(state)
        x = np.concatenate(outputs, -1)
        x = ops.apply_dropout(graph, x, dropout if is_training and layer < layer_count - 1 else 0)
    return x.swapaxes(0, 1) if batch_first else x, *map(np.stack, zip(*final_states))


def _normalize_layer(
    graph: LayerGraph, x: Tensor, shape: Any, weight: Any, bias: Any, epsilon: float
) -> tuple[Tensor]:
    normalized = ops.standardize(graph, x, range(-len(shape), 0), epsilon)
    return (ops.apply_affine(graph, normalized, weight, bias),)


def _compute_variance(
    graph: LayerGraph, x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False
) -> Tensor:
    mean = ops.reduce_axes(graph, x, "mean", dim, part="mean")
    squares = ops.activate(graph, ops.subtract(graph, x, mean, "square"), "square")
    divisor = x.size // mean.size - (1 if correction is None else correction)
    return ops.divide(graph, ops.reduce_axes(graph, squares, "sum", dim, keepdim), divisor)


def _compute_norm(
    graph: LayerGraph, x: Tensor, order: float = 2, dim: Any = None, keepdim: bool = False
) -> Tensor:
    powers = ops.raise_to_power(graph, ops.activate(graph, x, "abs") if order % 2 else x, order)
    return ops.raise_to_power(graph, ops.reduce_axes(graph, powers, "sum", dim, keepdim), 1 / order)


def _reduce(
    kind: str, graph: LayerGraph, x: Tensor, dim: Any = None, keepdim: bool = False, **_: Any
) -> Tensor:
    return ops.reduce_axes(graph, x, kind, dim, keepdim)


def _reduce_with_indices(kind: str, graph: LayerGraph, x: Tensor, *args: Any) -> Any:
    result = _reduce(kind, graph, x, *args)
    return (result,) if args else result


def _slice(
    graph: LayerGraph, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Tensor:
    return x[(slice(None),) * (dim % x.ndim) + (slice(start, end, step),)]


def _index(graph: LayerGraph, x: Any, indices: Sequence[Any]) -> Tensor:
    return x[tuple(slice(None) if k is None else require_constant(k, "an index") for k in indices)]


def _take(graph: LayerGraph, x: Tensor, dim: int, index: Any) -> Tensor:
    return np.take(x, require_constant(index, "an index"), dim)


def _gather(graph: LayerGraph, x: Tensor, dim: int, index: Any, **_: Any) -> Tensor:
    indices = list(np.indices(index.shape, sparse=True))
    indices[dim] = index
    return _index(graph, x, indices)


def _expand(graph: LayerGraph, x: Tensor, sizes: Sequence[int], **_: Any) -> Tensor:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(map(abs, sizes))))


def _squeeze(graph: LayerGraph, x: Tensor, dims: Any) -> Tensor:
    return x.squeeze(tuple(k for k in np.ravel(dims) if x.ndim and x.shape[k] == 1))


def _pad(graph: LayerGraph, x: Tensor, widths: Sequence[int], value: float = 0) -> Tensor:
    pairs = [*zip(widths[::2], widths[1::2]), *[(0, 0)] * (x.ndim - len(widths) // 2)]
    return ops.pad(graph, x, pairs[::-1], value=value)


def _scatter(
    graph: LayerGraph, x: Tensor, source: Tensor, select: Callable[[Tensor], Any]
) -> Tensor:
    """Return a copy of `x` in which `source` replaces the entries that `select` returns."""
    result = graph.to_ids(x).copy()
    result.flat[select(np.arange(x.size).reshape(x.shape))] = graph.to_ids(source)
    return result


def _apply_attention(
    graph: LayerGraph, *args: Any, scale: float | None = None, enable_gqa: bool = False
) -> Tensor:
    return ops.apply_attention(graph, *args, factor=scale)  # type: ignore[misc]


def _add_product(
    graph: LayerGraph, bias: Any, x: Tensor, y: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    return ops.multiply_matrices(graph, ops.scale(graph, x, alpha), y, ops.scale(graph, bias, beta))


# These are not decomposed, so that each becomes few neurons with meaningful names.
PRESERVED_OPERATORS: frozendict[str, Callable[..., Any]] = frozendict(
    ops.UNARY_OPERATIONS,
    linear=lambda g, x, weight, bias=None: ops.multiply_matrices(g, x, weight.T, bias),
    matmul=ops.multiply_matrices,
    scaled_dot_product_attention=_apply_attention,
    lstm=partial(_run_recurrent, "lstm", "sigmoid tanh tanh"),
    gru=partial(_run_recurrent, "gru", "sigmoid tanh"),
    rnn_tanh=partial(_run_recurrent, "rnn", "tanh"),
    rnn_relu=partial(_run_recurrent, "rnn", "relu"),
    silu=lambda g, x: ops.activate(g, x, "silu"),
    softplus=lambda g, x, beta=1, threshold=20: ops.apply_softplus(g, x, beta),
    log_sigmoid=lambda g, x: ops.apply_softplus(g, x, -1),
    hardsigmoid=lambda g, x: ops.apply_hard_sigmoid(g, x, 1 / 6, 0.5),
    prelu=lambda g, x, slope: ops.apply_leaky_relu(g, x, ops.align_channels(slope, x)),
    elu=ops.apply_elu,
    celu=lambda g, x, alpha=1: ops.apply_elu(g, x, alpha, 1, 1 / alpha),
    **{f"max_pool{rank}d": partial(_pool_maximum, rank=rank) for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": partial(_pool_mean, rank=rank) for rank in (1, 2, 3)},
    **{
        f"adaptive_avg_pool{rank}d": lambda g, x, size: windows.pool_adaptively(g, x, "mean", size)
        for rank in (1, 2, 3)
    },
    **{
        f"adaptive_max_pool{rank}d": lambda g, x, size: (
            windows.pool_adaptively(g, x, "max", size),
        )
        for rank in (1, 2, 3)
    },
)

# An operator with several results returns a tuple of only the first, unless all are supported.
OPERATORS: frozendict[str, Callable[..., Any]] = frozendict(
    PRESERVED_OPERATORS,
    add=lambda g, x, y, alpha=1: ops.add(g, x, ops.scale(g, y, alpha)),
    sub=lambda g, x, y, alpha=1: ops.subtract(g, x, ops.scale(g, y, alpha)),
    mul=ops.multiply,
    div=ops.divide,
    pow=ops.raise_to_power,
    rsqrt=lambda g, x: ops.raise_to_power(g, x, -0.5),
    log1p=lambda g, x: ops.activate(g, ops.add(g, x, 1), "log"),
    expm1=lambda g, x: ops.add(g, ops.activate(g, x, "exp"), -1),
    mm=ops.multiply_matrices,
    bmm=ops.multiply_matrices,
    addmm=_add_product,
    convolution=_convolve,
    leaky_relu=ops.apply_leaky_relu,
    gelu=ops.apply_gelu,
    hardtanh=lambda g, x, low=-1, high=1: ops.clip(g, x, low, high),
    clamp=ops.clip,
    maximum=ops.select_extreme,
    minimum=partial(ops.select_extreme, sign=-1),
    _softmax=lambda g, x, dim, _: ops.apply_softmax(g, x, dim),
    _log_softmax=lambda g, x, dim, _: ops.apply_softmax(g, x, dim, is_log=True),
    native_dropout=lambda g, x, p, train: (ops.apply_dropout(g, x, p if train else 0),),
    native_layer_norm=_normalize_layer,
    native_group_norm=lambda g, x, w, b, *rest: (ops.normalize_groups(g, x, w, b, *rest[3:]),),
    _native_batch_norm_legit_no_training=lambda g, *args: (
        ops.normalize_batch(g, *args[:5], args[6]),  # type: ignore[call-arg]
    ),
    sum=partial(_reduce, "sum"),
    mean=partial(_reduce, "mean"),
    prod=partial(_reduce, "product"),
    amax=partial(_reduce, "max"),
    amin=partial(_reduce, "min"),
    max=partial(_reduce_with_indices, "max"),
    min=partial(_reduce_with_indices, "min"),
    var=_compute_variance,
    linalg_vector_norm=_compute_norm,
    where=ops.select,
    cat=ops.concatenate,
    split_with_sizes=lambda g, x, sizes, dim=0: np.split(x, np.cumsum(sizes)[:-1], dim),
    slice=_slice,
    select=_take,
    index_select=_take,
    embedding=lambda g, weight, index: _take(g, weight, 0, index),
    index=_index,
    gather=_gather,
    slice_scatter=lambda g, x, y, *args: _scatter(g, x, y, lambda k: _slice(g, k, *args)),
    select_scatter=lambda g, x, y, *args: _scatter(g, x, y, lambda k: _take(g, k, *args)),
    copy=lambda g, x, source: np.broadcast_to(source, x.shape),
    view=lambda g, x, shape: x.reshape(shape),
    permute=lambda g, x, dims: x.transpose(dims),
    unsqueeze=lambda g, x, dim: np.expand_dims(x, dim),
    squeeze=_squeeze,
    expand=_expand,
    repeat=lambda g, x, counts: np.tile(x, counts),
    flip=lambda g, x, dims: np.flip(x, tuple(dims)),
    constant_pad_nd=_pad,
    **dict.fromkeys(("clone", "alias", "_to_copy"), lambda g, x, **_: x),
)
