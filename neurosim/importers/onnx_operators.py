"""The supported ONNX operators.

Each function takes the graph, the node's inputs, and its attributes as keywords. An input has the
name of the attribute that it replaced in a later opset, so one function serves all opsets.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.importers import onnx_recurrent, windows
from neurosim.importers import operations as ops
from neurosim.importers.layer_graph import LayerGraph, Tensor, is_symbolic, require_constant
from neurosim.importers.onnx_file import FLOAT_TYPES


def _to_integers(values: Any, description: str) -> tuple[int, ...]:
    return () if values is None else tuple(require_constant(values, description).ravel().tolist())


def _create_window(
    x: Tensor,
    kernel_shape: Any,
    strides: Any = None,
    dilations: Any = None,
    pads: Any = None,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> windows.Window:
    rank = len(kernel_shape)
    pads = pads if pads and auto_pad != "VALID" else [0] * 2 * rank
    padding, ones = list(zip(pads[:rank], pads[rank:])), [1] * rank
    window = windows.Window(
        kernel_shape, strides or ones, dilations or ones, padding, ceil_mode > 0
    )
    if auto_pad.startswith("SAME"):
        for k, (size, stride, span) in enumerate(zip(x.shape[2:], window.strides, window.spans)):
            total = max(span - 1 - (size - 1) % stride, 0)
            before = (total + (auto_pad == "SAME_LOWER")) // 2
            padding[k] = before, total - before
    return window


def _convolve(
    graph: LayerGraph, x: Tensor, weight: Tensor, bias: Any = None, group: int = 1, **settings: Any
) -> Tensor:
    settings["kernel_shape"] = weight.shape[2:]
    window = _create_window(x, **settings)
    return windows.convolve(graph, x, weight, bias, window, group)


def _pool(kind: str, graph: LayerGraph, x: Tensor, **settings: Any) -> Tensor:
    counts_padding = bool(settings.pop("count_include_pad", 0))
    settings.pop("storage_order", None)  # it affects only the indices
    return windows.pool(graph, x, kind, _create_window(x, **settings), counts_padding)


def _multiply_general(
    graph: LayerGraph, x: Tensor, y: Tensor, bias: Any = None, **settings: Any
) -> Tensor:
    x, y = x.T if settings.get("transA") else x, y.T if settings.get("transB") else y
    bias = None if bias is None else ops.scale(graph, bias, settings.get("beta", 1))
    return ops.multiply_matrices(graph, ops.scale(graph, x, settings.get("alpha", 1)), y, bias)


def _reduce(
    kind: str,
    graph: LayerGraph,
    x: Tensor,
    axes: Any = None,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
    *,
    before: str = "linear",
    after: str = "linear",
) -> Tensor:
    x, axes = (
        ops.activate(graph, x, before) if before != "linear" else x,
        _to_integers(axes, "axes"),
    )
    x = ops.reduce_axes(graph, x, kind, axes, keepdims) if axes or not noop_with_empty_axes else x
    return ops.activate(graph, x, after) if after != "linear" else x


def _apply_softmax(
    graph: LayerGraph, x: Tensor, axis: int | None = None, *, opset: int, is_log: bool = False
) -> Tensor:
    if opset >= 13:
        return ops.apply_softmax(graph, x, -1 if axis is None else axis, is_log)
    rows = _flatten(graph, x, 1 if axis is None else axis)
    return ops.apply_softmax(graph, rows, 1, is_log).reshape(x.shape)


def _normalize_batch(graph: LayerGraph, x: Tensor, *values: Any, **settings: Any) -> Tensor:
    if settings.get("training_mode"):
        raise InputError("training mode is not supported", "export the model in evaluation mode")
    return ops.normalize_batch(graph, x, *values, epsilon=settings.get("epsilon", 1e-5))  # type: ignore[misc]


def _normalize_layer(
    normalize: Callable[..., Tensor], graph: LayerGraph, x: Tensor, *values: Any, **settings: Any
) -> Any:
    axes, epsilon = range(settings.get("axis", -1) % x.ndim, x.ndim), settings.get("epsilon", 1e-5)
    result = ops.apply_affine(graph, normalize(graph, x, axes, epsilon), *(*values, None)[:2])
    if settings["num_outputs"] == 1:
        return result
    mean = ops.reduce_axes(graph, x, "mean", axes, part="mean")
    variance = _reduce("mean", graph, ops.subtract(graph, x, mean), axes, before="square")
    return result, mean, ops.raise_to_power(graph, ops.add(graph, variance, epsilon), -0.5)


def _normalize_groups(graph: LayerGraph, x: Tensor, *values: Any, **settings: Any) -> Tensor:
    weight, bias = (
        np.repeat(v, x.shape[1] // v.size) for v in values
    )  # opset 18 has one per group
    group_count, epsilon = settings.get("num_groups") or x.shape[1], settings.get("epsilon", 1e-5)
    return ops.normalize_groups(graph, x, weight, bias, group_count, epsilon)


def _apply_attention(
    graph: LayerGraph, query: Tensor, key: Tensor, value: Tensor, *inputs: Any, **settings: Any
) -> Tensor:
    mask, *caches = *inputs, None
    known = {"q_num_heads", "kv_num_heads", "is_causal", "scale", "softmax_precision"}
    unknown = [name for name in settings.keys() - known if settings[name] not in (0, -1)]
    if unknown or any(cache is not None for cache in caches):
        raise InputError(f"{', '.join(sorted(unknown)) or 'a key cache'} is not supported")
    if is_packed := query.ndim == 3:
        head_counts = settings["q_num_heads"], settings["kv_num_heads"], settings["kv_num_heads"]
        query, key, value = (
            x.reshape(*x.shape[:2], head_count, -1).swapaxes(1, 2)
            for x, head_count in zip((query, key, value), head_counts)
        )
    is_causal, factor = settings.get("is_causal"), settings.get("scale")
    result = ops.apply_attention(graph, query, key, value, mask, 0, is_causal, factor)
    return result.swapaxes(1, 2).reshape(len(result), result.shape[2], -1) if is_packed else result


def _apply_dropout(graph: LayerGraph, x: Tensor, ratio: Any = None, *inputs: Any, **_: Any) -> Any:
    if inputs and inputs[0] is not None and require_constant(inputs[0], "training_mode"):
        raise InputError("training mode is not supported", "export the model in evaluation mode")
    return x


def _cast(graph: LayerGraph, x: Tensor, to: int, **_: Any) -> Tensor:
    if to not in FLOAT_TYPES:
        raise InputError("a computed value can be cast only to a floating-point type")
    return x


def _reshape(graph: LayerGraph, x: Tensor, shape: Any, allowzero: int = 0) -> Tensor:
    sizes = _to_integers(shape, "the shape")
    return x.reshape([size if size or allowzero else x.shape[k] for k, size in enumerate(sizes)])


def _flatten(graph: LayerGraph, x: Tensor, axis: int = 1) -> Tensor:
    return x.reshape(prod(x.shape[:axis]), prod(x.shape[axis:]))


def _slice(
    graph: LayerGraph, x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None
) -> Tensor:
    starts, ends, axes, steps = (_to_integers(v, "a bound") for v in (starts, ends, axes, steps))
    slices = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes or range(x.ndim), starts, ends, steps or [1] * x.ndim):
        slices[axis] = slice(*bounds)
    return x[tuple(slices)]


def _split(graph: LayerGraph, x: Tensor, split: Any = None, axis: int = 0, **settings: Any) -> Any:
    count = settings["num_outputs"]
    sizes = _to_integers(split, "split") or [-(-x.shape[axis] // count)] * count
    return tuple(np.split(x, np.cumsum(sizes)[:-1], axis))


def _pad(
    graph: LayerGraph, x: Tensor, pads: Any, value: Any = None, axes: Any = None, **settings: Any
) -> Tensor:
    widths = np.zeros((x.ndim, 2), int)
    selected = list(_to_integers(axes, "axes") or range(x.ndim))
    widths[selected] = np.reshape(_to_integers(pads, "pads"), (2, -1)).T
    return ops.pad(
        graph, x, widths, settings.get("mode", "constant"), 0 if value is None else value
    )


def _apply_linear_model(graph: LayerGraph, x: Tensor, **settings: Any) -> Tensor:
    weights = settings["coefficients"].reshape(-1, x.shape[-1])
    scores = ops.multiply_matrices(graph, x, weights.T, settings.get("intercepts"))
    match settings.get("post_transform", "NONE"):
        case "NONE":
            return scores
        case "LOGISTIC":
            return ops.activate(graph, scores, "sigmoid")
        case "SOFTMAX":
            return ops.apply_softmax(graph, scores, -1)
        case other:
            raise InputError(f"post_transform {other} is not supported")


def _normalize_rows(graph: LayerGraph, x: Tensor, norm: str = "MAX") -> Tensor:
    if norm == "L1" and graph.last_softmax and np.array_equal(graph.last_softmax[0], x):
        return x
    before, after = ("square", "sqrt") if norm == "L2" else ("abs", "linear")
    kind = "max" if norm == "MAX" else "sum"
    return ops.divide(graph, x, _reduce(kind, graph, x, [-1], before=before, after=after))


def _standardize(graph: LayerGraph, x: Tensor, offset: Any = 0, scale: Any = 1) -> Tensor:
    return graph.add_layer([(x, scale)], -np.multiply(offset, scale, dtype=float))


def _gather_points(graph: LayerGraph, x: Tensor, indices: Any, batch_dims: int = 0) -> Tensor:
    indices = require_constant(indices, "the index")
    batch_indices = np.indices(indices.shape[:-1], sparse=True)[:batch_dims]
    return x[*batch_indices, *np.moveaxis(indices, -1, 0)]


def _compare_equal(graph: LayerGraph, x: Tensor, y: Tensor) -> Tensor:
    """Support x == x, which tests for NaN. A sample has no NaN."""
    if x is not y:
        raise InputError("a comparison of computed values is not supported")
    return np.ones(x.shape, bool)


def _get_shape(graph: LayerGraph, x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
    return np.array(x.shape[start:end], np.int64)


# These only rearrange entries, so they apply to constants too.
LAYOUT_OPERATORS: frozendict[str, Callable[..., Any]] = frozendict(
    Identity=lambda g, x: x,
    Shape=_get_shape,
    Size=lambda g, x: np.array(x.size, np.int64),
    Reshape=_reshape,
    Flatten=_flatten,
    Transpose=lambda g, x, perm=None: x.transpose(perm),
    Squeeze=lambda g, x, axes=None: x.squeeze(_to_integers(axes, "axes") or None),
    Unsqueeze=lambda g, x, axes: np.expand_dims(x, _to_integers(axes, "axes")),
    Concat=lambda g, *tensors, axis: ops.concatenate(g, tensors, axis),
    Slice=_slice,
    Split=_split,
    Gather=lambda g, x, index, axis=0: np.take(x, require_constant(index, "the index"), axis),
    GatherND=_gather_points,
    Expand=lambda g, x, shape: np.broadcast_to(
        x, np.broadcast_shapes(x.shape, _to_integers(shape, "the shape"))
    ),
    ConstantOfShape=lambda g, shape, value=(0,): np.broadcast_to(
        np.asarray(value, getattr(value, "dtype", np.float32)).flat[0],
        _to_integers(shape, "the shape"),
    ),
    CastLike=lambda g, x, like, **_: (
        x if is_symbolic(x) or is_symbolic(like) else x.astype(like.dtype)
    ),
)

OPERATORS: frozendict[str, Callable[..., Any]] = frozendict(
    {
        name.capitalize(): function
        for name, function in ops.UNARY_OPERATIONS.items()
        if name != "hardswish"
    }
    | dict(LAYOUT_OPERATORS | onnx_recurrent.ACTIVATIONS)
    | {kind: partial(onnx_recurrent.run_recurrent, kind) for kind in ("RNN", "GRU", "LSTM")},
    Add=ops.add,
    Sub=ops.subtract,
    Mul=ops.multiply,
    Div=ops.divide,
    Pow=ops.raise_to_power,
    Sum=ops.add_all,
    Mean=lambda g, *tensors: g.add_layer([(x, 1 / len(tensors)) for x in tensors]),
    Max=ops.select_extreme,
    Min=partial(ops.select_extreme, sign=-1),
    MatMul=ops.multiply_matrices,
    Gemm=_multiply_general,
    Conv=_convolve,
    MaxPool=partial(_pool, "max"),
    AveragePool=partial(_pool, "mean"),
    GlobalMaxPool=lambda g, x: ops.reduce_axes(g, x, "max", range(2, x.ndim)),
    GlobalAveragePool=lambda g, x: ops.reduce_axes(g, x, "mean", range(2, x.ndim)),
    HardSwish=ops.UNARY_OPERATIONS["hardswish"],
    LeakyRelu=lambda g, x, alpha=0.01: ops.apply_leaky_relu(g, x, alpha),
    PRelu=ops.apply_leaky_relu,
    Elu=ops.apply_elu,
    Selu=lambda g, x, alpha=1.6732632423543772, gamma=1.0507009873554805: ops.apply_elu(
        g, x, alpha, gamma
    ),
    Celu=lambda g, x, alpha=1: ops.apply_elu(g, x, alpha, 1, 1 / alpha),
    Gelu=ops.apply_gelu,
    Swish=lambda g, x, alpha=1: ops.scale(
        g, ops.activate(g, ops.scale(g, x, alpha), "silu"), 1 / alpha
    ),
    Softplus=ops.apply_softplus,
    Clip=lambda g, x, min=None, max=None: ops.clip(g, x, min, max),
    Softmax=_apply_softmax,
    LogSoftmax=partial(_apply_softmax, is_log=True),
    ReduceSum=partial(_reduce, "sum"),
    ReduceMean=partial(_reduce, "mean"),
    ReduceProd=partial(_reduce, "product"),
    ReduceMax=partial(_reduce, "max"),
    ReduceMin=partial(_reduce, "min"),
    ReduceSumSquare=partial(_reduce, "sum", before="square"),
    ReduceL1=partial(_reduce, "sum", before="abs"),
    ReduceL2=partial(_reduce, "sum", before="square", after="sqrt"),
    BatchNormalization=_normalize_batch,
    LayerNormalization=partial(_normalize_layer, ops.standardize),
    RMSNormalization=partial(_normalize_layer, ops.normalize_rms),
    GroupNormalization=_normalize_groups,
    InstanceNormalization=_normalize_groups,
    Attention=_apply_attention,
    Dropout=_apply_dropout,
    Cast=_cast,
    Where=ops.select,
    IsNaN=lambda g, x: np.zeros(x.shape, bool),  # exporters test attention weights with it
    Equal=_compare_equal,
    Pad=_pad,
    Tile=lambda g, x, repeats: np.tile(x, _to_integers(repeats, "repeats")),
    # The domain ai.onnx.ml.
    Scaler=_standardize,
    Normalizer=_normalize_rows,
    LinearRegressor=_apply_linear_model,
    LinearClassifier=lambda g, x, **settings: (None, _apply_linear_model(g, x, **settings)),
    ArrayFeatureExtractor=lambda g, x, index: np.atleast_2d(x)[
        ..., _to_integers(index, "the index")
    ],
)
