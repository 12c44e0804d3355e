"""Arithmetic, activations, normalization and attention, each expanded into layers of neurons."""

from collections.abc import Sequence
from functools import reduce
from math import inf, pi, prod, sqrt
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from neurosim.core.activations import LEAK
from neurosim.errors import InputError
from neurosim.importers.layer_graph import (
    MINUS_INFINITY,
    ZERO,
    LayerGraph,
    Tensor,
    is_computed,
    is_symbolic,
    require_constant,
)

type Axes = int | Sequence[int] | None  # None or an empty sequence means all

MAX_DISTINCT_EXPONENTS = 16
FLOAT32_MAX = float(np.finfo(np.float32).max)  # exporters write it for an absent bound


def unify_tensors(graph: LayerGraph, tensors: Sequence[Any]) -> list[Tensor]:
    """Return `tensors` as arrays that numpy can combine: all constants, or all ids."""
    convert = graph.to_ids if any(map(is_symbolic, tensors)) else np.asarray
    return [convert(tensor) for tensor in tensors]


def concatenate(graph: LayerGraph, tensors: Sequence[Any], axis: int = 0) -> Tensor:
    """Join `tensors` along `axis`, ignoring empty ones."""
    return np.concatenate(unify_tensors(graph, [x for x in tensors if x.size] or tensors), axis)


def select(graph: LayerGraph, condition: Any, x: Any, y: Any) -> Tensor:
    """Return `x` where the constant `condition` holds, and `y` elsewhere."""
    return np.where(require_constant(condition, "the condition"), *unify_tensors(graph, [x, y]))


def pad(
    graph: LayerGraph, x: Tensor, widths: Any, mode: Any = "constant", value: Any = 0
) -> Tensor:
    """Pad each axis by its pair of `widths`, in a `mode` of `np.pad`. A negative width crops."""
    x, value = unify_tensors(graph, [x, value])
    x = x[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in widths)]
    keywords = {"constant_values": value.item()} if mode == "constant" else {}
    return np.pad(x, np.maximum(widths, 0), mode, **keywords) if np.any(widths) else x


def activate(graph: LayerGraph, x: Tensor, activation: str, part: str = "") -> Tensor:
    """Return f(x) for a built-in `activation`."""
    return graph.add_layer([(x, 1)], activation=activation, part=part, is_fusible=True)


def apply_dropout(graph: LayerGraph, x: Tensor, probability: float) -> Tensor:
    """Return `x` with dropout in training."""
    return graph.add_layer([(x, 1)], dropout=probability, is_fusible=True) if probability else x


def add(graph: LayerGraph, x: Any, y: Any) -> Tensor:
    """Return x + y. An entry of −∞ is an attention mask, and the sum is that constant."""
    x, y = sorted(map(graph.to_ids, (x, y)), key=is_computed, reverse=True)
    terms, bias = ([(x, 1), (y, 1)], None) if is_computed(y) else ([(x, 1)], y)
    total = graph.add_layer(terms, bias, is_fusible=True)
    return select(graph, (x == MINUS_INFINITY) | (y == MINUS_INFINITY), -inf, total)


def subtract(graph: LayerGraph, x: Any, y: Any, part: str = "") -> Tensor:
    """Return x − y."""
    if not is_symbolic(y):
        return add(graph, x, np.negative(y, dtype=float))
    terms, bias = ([(x, 1), (y, -1)], None) if is_computed(x) else ([(y, -1)], x)
    return graph.add_layer(terms, bias, part=part, is_fusible=True)


def multiply(graph: LayerGraph, x: Any, y: Any, part: str = "") -> Tensor:
    """Return x·y: a product neuron if both are computed, or else a weighted link."""
    if is_computed(x) and is_computed(y):
        return graph.add_layer([(x, 1), (y, 1)], aggregation="product", part=part)
    return graph.add_layer([_order_factors(x, y)], part=part)


def scale(graph: LayerGraph, x: Any, factor: float) -> Tensor:
    """Return x·factor, without a new neuron if `factor` is 1 or `x` is constant."""
    if factor == 1:
        return x
    return multiply(graph, x, factor, "scaled") if is_symbolic(x) else np.multiply(x, factor)


def _order_factors(x: Any, y: Any) -> tuple[Any, Any]:
    """Return the source and the weight. The weight is a parameter, if there is one."""
    return (y, x) if is_computed(y) or (not is_computed(x) and not is_symbolic(y)) else (x, y)


def divide(graph: LayerGraph, x: Any, y: Any) -> Tensor:
    """Return x / y."""
    if is_symbolic(y):
        return multiply(graph, x, activate(graph, y, "reciprocal", "reciprocal"))
    return multiply(graph, x, 1 / np.asarray(y, float))


def raise_to_power(graph: LayerGraph, x: Any, exponent: Any) -> Tensor:
    """Return x ** exponent. `x` must be positive, unless `exponent` is a constant integer."""
    if is_symbolic(exponent) or len(powers := np.unique(exponent)) > MAX_DISTINCT_EXPONENTS:
        logarithm = activate(graph, x, "log", "log") if is_symbolic(x) else np.log(x, dtype=float)
        return activate(graph, multiply(graph, logarithm, exponent), "exp")
    x, power = np.broadcast_arrays(x, exponent)[0], float(powers[0])
    if len(powers) > 1:
        choices = unify_tensors(graph, [raise_to_power(graph, x, power) for power in powers])
        return np.choose(np.searchsorted(powers, exponent), choices)
    if power < 0:
        return activate(graph, raise_to_power(graph, x, -power), "reciprocal")
    if power in (0, 1):
        return x if power else np.ones(x.shape)
    if power == 0.5:
        return activate(graph, x, "sqrt")
    if not power.is_integer():
        return activate(graph, scale(graph, activate(graph, x, "log", "log"), power), "exp")
    square = activate(graph, raise_to_power(graph, x, power // 2), "square")
    return multiply(graph, square, x) if power % 2 else square


def contract(graph: LayerGraph, x: Any, y: Any, bias: Any = None, axis_count: int = 1) -> Tensor:
    """Return Σ x·y + bias, summed over the last `axis_count` axes."""
    if is_computed(bias):
        return add(graph, contract(graph, x, y, None, axis_count), bias)
    if is_computed(x) and is_computed(y):
        x, y = multiply(graph, x, y, "product"), 1
    return graph.add_layer([_order_factors(x, y)], bias, axis_count=axis_count)


def multiply_matrices(graph: LayerGraph, x: Tensor, y: Tensor, bias: Any = None) -> Tensor:
    """Return x @ y + bias, with the broadcasting of `np.matmul`."""
    if x.shape[-1] != y.shape[-min(y.ndim, 2)]:
        raise InputError(f"matrices of shapes {x.shape} and {y.shape} cannot be multiplied")
    if x.ndim > 1 and y.ndim > 1:
        return contract(graph, x[..., None, :], y.mT[..., None, :, :], bias)
    return contract(graph, x, y.mT if y.ndim > 1 else y, bias)


def reduce_axes(
    graph: LayerGraph, x: Tensor, kind: str, axes: Axes, keepdims: Any = True, part: str = ""
) -> Tensor:
    """Return the `sum`, `mean`, `product`, `max` or `min` of `x` over `axes`."""
    axes = normalize_axis_tuple(
        range(x.ndim) if axes is None or not np.size(axes) else axes, x.ndim
    )
    if not (count := prod(x.shape[axis] for axis in axes)):
        raise InputError(f"cannot reduce an empty axis of shape {x.shape}")
    result = graph.add_layer(
        [(np.moveaxis(x, axes, range(-len(axes), 0)), {"mean": 1 / count, "min": -1}.get(kind, 1))],
        axis_count=len(axes),
        aggregation={"mean": "sum", "min": "max"}.get(kind, kind),
        part=part,
    )
    result = scale(graph, result, -1 if kind == "min" else 1)
    return np.expand_dims(result, axes) if keepdims else result


def select_extreme(graph: LayerGraph, *tensors: Any, sign: int = 1) -> Tensor:
    """Return the elementwise maximum of `tensors`, or their minimum if `sign` is −1."""
    return scale(graph, graph.add_layer([(x, sign) for x in tensors], aggregation="max"), sign)


def add_all(graph: LayerGraph, *tensors: Any) -> Tensor:
    """Return the elementwise sum of `tensors`."""
    return reduce(lambda x, y: add(graph, x, y), tensors)


def clip(graph: LayerGraph, x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    """Return `x` limited to the range from `low` to `high`. None is no bound."""
    for bound, sign in (low, 1), (high, -1):
        if is_symbolic(bound) or (bound is not None and np.any(sign * bound > -FLOAT32_MAX)):
            is_relu = sign == 1 and not is_symbolic(bound) and np.shape(bound) == () and bound == 0
            x = (
                activate(graph, x, "relu")
                if is_relu
                else select_extreme(graph, x, bound, sign=sign)
            )
    return x


def _split_by_sign(graph: LayerGraph, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return max(x, 0) and min(x, 0). At 0 the gradient goes to the second, as in PyTorch."""
    positive = activate(graph, x, "relu", "positive")
    return positive, subtract(graph, x, positive, "negative")


def apply_leaky_relu(graph: LayerGraph, x: Tensor, slope: Any = LEAK) -> Tensor:
    """Return x above 0, or else slope·x."""
    if isinstance(slope, float) and np.float32(slope) == np.float32(LEAK):
        return activate(graph, x, "leaky_relu")
    positive, negative = _split_by_sign(graph, x)
    return add(graph, positive, multiply(graph, negative, slope))


def apply_elu(
    graph: LayerGraph, x: Tensor, alpha: float = 1, gain: float = 1, input_gain: float = 1
) -> Tensor:
    """Return gain·x above 0, or else gain·alpha·(e^(input_gain·x) − 1)."""
    if alpha == gain == input_gain == 1:
        return activate(graph, x, "elu")
    positive, negative = _split_by_sign(graph, x)
    curve = activate(graph, scale(graph, negative, input_gain), "elu", "elu")
    return graph.add_layer([(positive, gain), (curve, gain * alpha)])


def apply_gelu(graph: LayerGraph, x: Tensor, approximate: str = "none") -> Tensor:
    """Return x·Φ(x), or its approximation x·sigmoid(√(8/π)·(x + 0.044715·x³)) for `tanh`."""
    if approximate == "none":
        return activate(graph, x, "gelu")
    terms = [(x, sqrt(8 / pi)), (raise_to_power(graph, x, 3), sqrt(8 / pi) * 0.044715)]
    return multiply(graph, x, graph.add_layer(terms, activation="sigmoid", part="gate"))


def apply_hard_sigmoid(graph: LayerGraph, x: Tensor, alpha: float, beta: float) -> Tensor:
    """Return alpha·x + beta, limited to the range from 0 to 1."""
    return clip(graph, graph.add_layer([(x, alpha)], beta, part="affine"), 0, 1)


def apply_softplus(graph: LayerGraph, x: Tensor, beta: float = 1) -> Tensor:
    """Return ln(1 + e^(beta·x)) / beta."""
    return scale(graph, activate(graph, scale(graph, x, beta), "softplus"), 1 / beta)


def apply_softmax(graph: LayerGraph, x: Tensor, axis: int, is_log: bool = False) -> Tensor:
    """Return the softmax of `x` along `axis`, or its logarithm."""
    x = graph.to_ids(x)
    is_masked = x == MINUS_INFINITY
    shifted = subtract(graph, x, reduce_axes(graph, x, "max", axis, part="max"), "exp")
    powers = np.where(is_masked, ZERO, activate(graph, shifted, "exp", "exp"))
    total = reduce_axes(graph, powers, "sum", axis, part="sum")
    if is_log:
        result = subtract(graph, shifted, activate(graph, total, "log"))
    else:
        result = np.where(is_masked, ZERO, divide(graph, powers, total))
    if x.size == x.shape[axis]:
        graph.last_softmax = result, x
    return result


def apply_affine(graph: LayerGraph, x: Tensor, weight: Any, bias: Any) -> Tensor:
    """Return weight·x + bias. Either may be None."""
    x = x if weight is None else multiply(graph, x, weight)
    return x if bias is None else add(graph, x, bias)


def standardize(graph: LayerGraph, x: Tensor, axes: Axes, epsilon: float) -> Tensor:
    """Return (x − mean) / √(variance + epsilon), with the statistics over `axes`."""
    centered = subtract(graph, x, reduce_axes(graph, x, "mean", axes, part="mean"), "centered")
    return normalize_rms(graph, centered, axes, epsilon)


def normalize_rms(graph: LayerGraph, x: Tensor, axes: Axes, epsilon: float) -> Tensor:
    """Return x / √(mean(x²) + epsilon), with the mean over `axes`."""
    squares = activate(graph, x, "square", "square")
    mean_square = add(graph, reduce_axes(graph, squares, "mean", axes, part="deviation"), epsilon)
    with graph.enter_scope("normalized"):
        return divide(graph, x, activate(graph, mean_square, "sqrt"))


def align_channels(values: Tensor | None, x: Tensor) -> Any:
    """Return per-channel `values` in a shape that broadcasts along axis 1 of `x`."""
    return None if values is None else values.reshape(-1, *[1] * (x.ndim - 2))


def normalize_batch(
    graph: LayerGraph, x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, epsilon: float
) -> Tensor:
    """Return batch normalization in evaluation mode, where the statistics are constants."""
    mean, variance = (require_constant(s, "a running statistic") for s in (mean, variance))
    factor = 1 / np.sqrt(variance.astype(float) + epsilon)
    weight, bias, factor, offset = (
        align_channels(values, x) for values in (weight, bias, factor, -mean * factor)
    )
    normalized = graph.add_layer([(x, factor)], offset, part="normalized")
    return apply_affine(graph, normalized, weight, bias)


def normalize_groups(
    graph: LayerGraph, x: Tensor, weight: Any, bias: Any, group_count: int, epsilon: float
) -> Tensor:
    """Return group normalization, with a `weight` and a `bias` for each channel."""
    normalized = standardize(graph, x.reshape(len(x), group_count, -1), 2, epsilon).reshape(x.shape)
    return apply_affine(graph, normalized, align_channels(weight, x), align_channels(bias, x))


def apply_attention(
    graph: LayerGraph,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any = None,
    dropout: float = 0.0,
    is_causal: Any = False,
    factor: float | None = None,
) -> Tensor:
    """Return softmax(factor·query @ keyᵀ + mask) @ value, for axes (..., head, token, feature).

    A Boolean `mask` is true for the visible keys. The default `factor` is 1 / √features.
    """
    if query.ndim > 2 and (repeat_count := query.shape[-3] // key.shape[-3]) > 1:
        key, value = (np.repeat(x, repeat_count, -3) for x in (key, value))
    with graph.enter_scope("scores"):
        products = multiply(graph, query[..., None, :], key[..., None, :, :], "product")
        scores = contract(graph, products, 1 / sqrt(key.shape[-1]) if factor is None else factor)
        if mask is not None:
            is_boolean = mask.dtype == bool
            scores = select(graph, mask, scores, -inf) if is_boolean else add(graph, scores, mask)
        if is_causal:
            scores = select(graph, np.tri(*scores.shape[-2:], dtype=bool), scores, -inf)
    with graph.enter_scope("weights"):
        weights = apply_dropout(graph, apply_softmax(graph, scores, -1), dropout)
    return multiply_matrices(graph, weights, value)


# Functions of one tensor that have no settings, by the lowercase name that both formats use.
UNARY_OPERATIONS = frozendict(
    {
        name: lambda graph, x, name=name: activate(graph, x, name)
        for name in "relu sigmoid tanh exp log sqrt reciprocal abs sin".split()  # noqa: SIM905
    },
    neg=lambda graph, x: scale(graph, x, -1),
    cos=lambda graph, x: activate(graph, add(graph, x, pi / 2), "sin"),
    hardswish=lambda graph, x: multiply(graph, x, apply_hard_sigmoid(graph, x, 1 / 6, 0.5)),
    mish=lambda graph, x: multiply(graph, x, activate(graph, apply_softplus(graph, x), "tanh")),
)
