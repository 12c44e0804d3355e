"""Expand convolution and pooling into plain neurons with shared or frozen links."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np

from neurosim.core import Link
from neurosim.core.naming import format_kernel_share
from neurosim.errors import InputError
from neurosim.scenario import schema


class SlidingWindow:
    """The positions of a convolution or pooling window over a source group.

    Parameters
    ----------
    window
        The `convolution` or `pool` section.
    source_shape
        The size of each dimension of the source, followed by its channel count.

    Raises
    ------
    InputError
        If the kernel, the stride, the padding or the weights do not match the source.
    """

    def __init__(self, window: schema.Window, source_shape: tuple[int, ...]) -> None:
        self._is_max_pool = isinstance(window, schema.Pool) and window.aggregation == "max"
        self.convolution = window if isinstance(window, schema.Convolution) else None
        *self.source_size, self.source_channels = source_shape
        self.kernel = self._expand_to_dimensions("kernel", window.kernel)
        self.stride = self._expand_to_dimensions(
            "stride", window.stride or (self.convolution and 1)
        )
        self.padding = self._expand_to_dimensions(
            "padding", self.convolution.padding if self.convolution else 0
        )
        padded = [size + 2 * pad for size, pad in zip(self.source_size, self.padding)]
        if any(width > size for width, size in zip(self.kernel, padded)):
            raise InputError(
                f"the kernel is {_format_shape(self.kernel)}, but {window.source} is only "
                f"{_format_shape(padded)}{' with its padding' * any(self.padding)}; use a "
                "smaller kernel"
            )
        positions = [
            (size - k) // step + 1 for size, k, step in zip(padded, self.kernel, self.stride)
        ]
        self.channels = self.convolution.channels if self.convolution else self.source_channels
        self.shape = (*positions, self.channels)
        self.link_count = prod(self.shape) * prod(self.kernel)
        self.link_count *= self.source_channels if self.convolution else 1
        self._weights = self._parse_weights()

    def _expand_to_dimensions(self, key: str, value: Any) -> list[int]:
        if value is None:
            return self.kernel
        values = value if isinstance(value, list) else [value] * len(self.source_size)
        if len(values) != len(self.source_size):
            raise InputError(
                f"the {key} has {len(values)} dimensions, but its source "
                f"({_format_shape(self.source_size)}) "
                f"has {len(self.source_size)}; give one number, or one for each"
            )
        return values

    def _parse_weights(self) -> np.ndarray | None:
        if not self.convolution or self.convolution.weights is None:
            return None
        weights = np.array(self.convolution.weights, object)
        expected = (self.channels, self.source_channels, *self.kernel)
        if weights.shape != expected:
            raise InputError(
                f"the weights are {_format_shape(weights.shape)}, but must be "
                f"{_format_shape(expected)}: "
                "kernels, source channels, then each kernel's entries"
            )
        return weights

    def make_neuron_names(self, group: str) -> list[str]:
        """Return c_1_1_1, c_1_1_2, ... for the group `c`, with the channel index last."""
        positions = product(*(map(str, range(1, size + 1)) for size in self.shape))
        return ["_".join([group, *position]) for position in positions]

    def generate_links(
        self, group: str, sources: Sequence[str], targets: Sequence[str]
    ) -> Iterator[Link]:
        """Yield the links from `sources` to `targets`, both ordered with the channels last."""
        grid = np.array(sources, object).reshape(*self.source_size, self.source_channels)
        neurons, pool_weight = iter(targets), 1.0 if self._is_max_pool else 1 / prod(self.kernel)
        for position in np.ndindex(self.shape[:-1]):
            corner = [p * step - pad for p, step, pad in zip(position, self.stride, self.padding)]
            receptive_field = []  # padding is zero, so it needs no link
            for offset in np.ndindex(*self.kernel):
                coordinates = tuple(c + o for c, o in zip(corner, offset))
                if all(0 <= index < size for index, size in zip(coordinates, self.source_size)):
                    receptive_field.append((offset, grid[coordinates]))
            for channel, target in zip(range(self.channels), neurons):
                for offset, column in receptive_field:
                    if self.convolution:
                        for source_channel, source in enumerate(column):
                            kernel_index = (channel, source_channel, *offset)
                            yield self._make_shared_link(group, source, target, kernel_index)
                    else:
                        yield Link(column[channel], target, pool_weight, frozen=True)

    def _make_shared_link(
        self, group: str, source: str, target: str, kernel_index: tuple[int, ...]
    ) -> Link:
        weight = None if self._weights is None else self._weights[kernel_index]
        return Link(source, target, weight, share=format_kernel_share(group, kernel_index))


def _format_shape(sizes: Sequence[int]) -> str:
    return "×".join(map(str, sizes))
