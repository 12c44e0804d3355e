"""Convolution and pooling, for tensors with the axes (batch, channel, *position)."""

from collections.abc import Sequence
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosim.errors import InputError
from neurosim.importers import operations
from neurosim.importers.layer_graph import LayerGraph, Tensor, is_computed


class Window(NamedTuple):
    """A sliding window. Each sequence has an entry for each position axis."""

    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: Sequence[tuple[int, int]]
    ceil_mode: bool = False  # whether the last window may extend past the padding

    @property
    def spans(self) -> list[int]:
        """The extent of the dilated kernel."""
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations)]

    def extract(self, graph: LayerGraph, x: Tensor, fill: float, overhang_fill: float) -> Tensor:
        """Return a view with the axes of the result, followed by those of the kernel."""
        rank, overhangs = len(self.kernel), []
        for size, span, stride, (before, after) in zip(
            x.shape[-rank:], self.spans, self.strides, self.padding, strict=True
        ):
            overhang = (span - size - before - after) % stride
            starts_in_padding = after + overhang >= span
            overhangs.append((0, overhang if self.ceil_mode and not starts_in_padding else 0))
        for widths, value in (self.padding, fill), (overhangs, overhang_fill):
            x = operations.pad(graph, x, [*[(0, 0)] * (x.ndim - rank), *widths], value=value)
        view: Any = sliding_window_view(x, self.spans, tuple(range(-rank, 0)))
        return view[..., *(slice(None, None, step) for step in (*self.strides, *self.dilations))]

    def count_entries(self, graph: LayerGraph, x: Tensor, counts_padding: bool = False) -> Tensor:
        """Return the number of entries of one channel of `x` in each window."""
        windows = self.extract(graph, np.ones(x.shape[2:], np.int8), counts_padding, 0)
        return windows.sum(tuple(range(-len(self.kernel), 0)))


def convolve(
    graph: LayerGraph, x: Tensor, weight: Tensor, bias: Any, window: Window, group_count: int
) -> Tensor:
    """Return the convolution of `x` with a `weight` of shape (out, in / group_count, *kernel)."""
    rank, (channel_count, source_count) = x.ndim - 2, weight.shape[:2]
    if x.shape[1] != source_count * group_count or channel_count % group_count:
        raise InputError(f"weight {weight.shape} in {group_count} groups does not fit {x.shape}")
    windows = window.extract(graph, x, 0, 0)
    link_count = len(x) * channel_count * source_count * int(window.count_entries(graph, x).sum())
    # The axes become (batch, group, out channel, *position, in channel, *kernel).
    windows = windows.reshape(len(x), group_count, 1, source_count, *windows.shape[2:])
    windows = np.moveaxis(windows, 3, 3 + rank)
    weight = weight.reshape(group_count, -1, *[1] * rank, *weight.shape[1:])
    bias = None if bias is None else bias.reshape(group_count, -1, *[1] * rank)
    if is_computed(weight) or is_computed(bias):
        result = operations.contract(graph, windows, weight, bias, rank + 1)
    else:
        terms = [(windows, weight)]
        result = graph.add_layer(terms, bias, axis_count=rank + 1, link_count=link_count)
    layer = graph.layers[-1]
    layer.ids, layer.is_spatial = result.reshape(len(x), channel_count, *result.shape[3:]), True
    return layer.ids


def pool(
    graph: LayerGraph, x: Tensor, kind: str, window: Window, counts_padding: bool = False
) -> Tensor:
    """Return the `max` or the `mean` of each window. A mean may count padding as zeros."""
    rank, fill = len(window.kernel), -inf if kind == "max" else 0
    divisors = window.count_entries(graph, x, counts_padding)
    return graph.add_layer(
        [
            (
                window.extract(graph, x, fill, fill),
                1 if kind == "max" else 1 / divisors.reshape(divisors.shape + (1,) * rank),
            )
        ],
        axis_count=rank,
        link_count=prod(x.shape[:2]) * int(window.count_entries(graph, x).sum()),
        aggregation="max" if kind == "max" else "sum",
        is_spatial=True,
    )


def pool_adaptively(graph: LayerGraph, x: Any, kind: str, sizes: Sequence[int]) -> Tensor:
    """Return the `max` or the `mean` of windows that divide the last axes into `sizes` parts."""
    rank, indices, is_inside = len(sizes), [], np.array(True)
    for axis, (length, size) in enumerate(zip(x.shape[-rank:], sizes)):
        starts, ends = np.arange(size) * length // size, -(-np.arange(1, size + 1) * length // size)
        index = starts[:, None] + np.arange((ends - starts).max())
        other_axes = tuple(k for k in range(2 * rank) if k % rank != axis)
        indices.append(np.expand_dims(np.minimum(index, length - 1), other_axes))
        is_inside = is_inside & np.expand_dims(index < ends[:, None], other_axes)
    windows = operations.select(graph, is_inside, x[..., *indices], -inf if kind == "max" else 0)
    weight = 1 if kind == "max" else 1 / is_inside.sum(tuple(range(-rank, 0)), keepdims=True)
    aggregation = "max" if kind == "max" else "sum"
    return graph.add_layer(
        [(windows, weight)], axis_count=rank, aggregation=aggregation, is_spatial=True
    )
