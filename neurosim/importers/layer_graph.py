"""The intermediate form of a model: layers of neurons, described by arrays of ids.

A tensor is a numpy array. With the dtype `ID`, each entry identifies a neuron, a parameter entry or
a constant. With any other dtype, it holds constants. So reshaping, slicing and broadcasting are
numpy's, and create no neuron.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosim.core import limits
from neurosim.errors import InputError

type Tensor = NDArray[Any]
type Shape = tuple[int, ...]

ID = np.dtype(np.uint32)
RESERVED_VALUES = (0.0, 1.0, -inf)
ZERO, ONE, MINUS_INFINITY = range(len(RESERVED_VALUES))
FIRST_NEURON = 2**31  # smaller ids are parameter entries and constants
MAX_IDS = 4 * limits.MAX_LINKS
MAX_TENSOR_SIZE = 20_000_000  # of a computed tensor, even if its links are only counted


class SizeError(InputError):
    """The model exceeds the limit on links or on neurons."""


class ValueBlock(NamedTuple):
    """A parameter, or constants if `name` is None. `load` is called after the size check."""

    name: str | None
    shape: Shape
    load: Callable[[], ArrayLike]
    is_frozen: bool


@dataclass
class Layer:
    """Neurons with one aggregation and one activation, or inputs if `terms` is None.

    Attributes
    ----------
    ids
        The neurons, in the shape that gives their names.
    terms
        Pairs of sources and weights. Each has the axes of `ids`, then any axes to aggregate.
    is_fusible
        Whether a neuron may be merged with a source that nothing else reads.
    is_spatial
        Whether the axes are (batch, channel, *position).
    """

    name: str
    ids: Tensor
    terms: list[tuple[Tensor, Tensor]] | None = None
    bias: Tensor | None = None
    aggregation: str = "sum"
    activation: str = "linear"
    dropout: float = 0.0
    is_fusible: bool = False
    is_spatial: bool = False


def is_symbolic(value: object) -> bool:
    """Return whether `value` is an array of ids."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype == ID


def is_computed(tensor: Tensor) -> bool:
    """Return whether any entry of `tensor` is a neuron."""
    return is_symbolic(tensor) and bool(_remove_broadcast(tensor).max(initial=0) >= FIRST_NEURON)


def require_constant(value: Any, description: str) -> Tensor:
    """Return `value` as an array, or raise InputError if it is not known at import time."""
    if is_symbolic(value):
        raise InputError(f"{description} must be constant, but depends on an input or a parameter")
    return np.asarray(value)


def validate_size(neuron_count: int, link_count: int, qualifier: str = "") -> None:
    """Raise SizeError if a count exceeds its limit. `qualifier` precedes it in the message."""
    for count, limit, noun in (
        (link_count, limits.MAX_LINKS, "links"),
        (neuron_count, limits.MAX_NEURONS, "neurons"),
    ):
        if count > limit:
            raise SizeError(
                f"the model needs {qualifier}{count:,} {noun}, and the limit is {limit:,}",
                "import one part of it, or use a smaller input",
            )


def _remove_broadcast(tensor: Tensor) -> Tensor:
    return np.asarray(tensor[tuple(slice(None if step else 1) for step in tensor.strides)])


class LayerGraph:
    """Records layers and counts their links. A layer stores views, so it has no per-link cost.

    Past the limits, all entries of a new tensor get one id. The remaining layers are then counted
    without allocating memory.
    """

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.blocks = [ValueBlock(None, (len(RESERVED_VALUES),), lambda: RESERVED_VALUES, True)]
        self.scope = ""  # the name of new layers
        self.last_softmax: tuple[Tensor, Tensor] | None = None  # its result and its logits
        self.link_count = self.neuron_count = 0  # without fusible layers
        self._value_count, self._next_neuron = len(RESERVED_VALUES), FIRST_NEURON

    @contextmanager
    def enter_scope(self, name: str) -> Iterator[None]:
        """Append `name` to the names of the layers that are added in the block."""
        outer, self.scope = self.scope, f"{self.scope}.{name}"
        try:
            yield
        finally:
            self.scope = outer

    def validate_size(self) -> None:
        """Raise SizeError if the recorded layers exceed a limit."""
        validate_size(self.neuron_count, self.link_count)
        if self._is_counting_only():
            validate_size(self._next_neuron - FIRST_NEURON, self._value_count, "up to ")

    def add_input(self, name: str, shape: Shape) -> Tensor:
        """Add input neurons, and return their ids."""
        self.neuron_count += prod(shape)
        self.layers.append(Layer(name, self._allocate_neurons(shape)))
        return self.layers[-1].ids

    def add_values(self, block: ValueBlock) -> Tensor:
        """Add a parameter or constants, and return their ids."""
        first = self._value_count
        self._value_count += prod(block.shape)
        self.blocks.append(block)
        return self._create_ids(first, block.shape, ONE)

    def to_ids(self, tensor: ArrayLike) -> Tensor:
        """Return `tensor` as an array of ids, adding its entries if they are constants."""
        array = np.asarray(tensor)
        if is_symbolic(array):
            return array
        values = _remove_broadcast(array)
        ids = self.add_values(ValueBlock(None, values.shape, lambda: values, True))
        for reserved_id, value in () if self._is_counting_only() else enumerate(RESERVED_VALUES):
            ids[values == value] = reserved_id
        return np.broadcast_to(ids, array.shape)

    def add_layer(
        self,
        terms: Sequence[tuple[ArrayLike, ArrayLike]],
        bias: ArrayLike | None = None,
        *,
        axis_count: int = 0,
        part: str = "",
        link_count: int | None = None,
        **settings: Any,
    ) -> Tensor:
        """Add a layer, and return the ids of its neurons.

        Parameters
        ----------
        terms, bias
            Pairs of sources and weights, and the bias. Weights and bias contain no neuron.
        axis_count
            The number of trailing axes of each term to aggregate. The others are broadcast.
        part
            A suffix for the layer's name.
        link_count
            The number of links, if padding makes it less than the size of the terms.
        **settings
            Other fields of `Layer`.
        """
        pairs = [np.broadcast_arrays(self.to_ids(x), self.to_ids(w)) for x, w in terms]
        shapes = [x.shape[: x.ndim - axis_count] for x, _ in pairs]
        shape = np.broadcast_shapes(*shapes, () if bias is None else np.shape(bias))
        layer = Layer(f"{self.scope}.{part}".strip("."), np.empty(0), **settings)
        layer.terms = []
        for x, w in pairs:
            term_shape = shape + x.shape[x.ndim - axis_count :]
            layer.terms.append((np.broadcast_to(x, term_shape), np.broadcast_to(w, term_shape)))
        if not layer.is_fusible:
            self.neuron_count += prod(shape)
            self.link_count += link_count or sum(x.size for x, _ in layer.terms)
        layer.bias = None if bias is None else np.broadcast_to(self.to_ids(bias), shape)
        layer.ids = self._allocate_neurons(shape)
        self.layers.append(layer)
        return layer.ids

    def _allocate_neurons(self, shape: Shape) -> Tensor:
        first = self._next_neuron
        self._next_neuron += prod(shape)
        if prod(shape) > MAX_TENSOR_SIZE:
            validate_size(max(self.neuron_count, prod(shape)), self.link_count, "at least ")
        return self._create_ids(first, shape, FIRST_NEURON)

    def _is_counting_only(self) -> bool:
        id_count = max(self._value_count, self._next_neuron - FIRST_NEURON)
        return self.link_count > limits.MAX_LINKS or id_count > MAX_IDS

    def _create_ids(self, first: int, shape: Shape, placeholder: int) -> Tensor:
        if self._is_counting_only():
            return np.broadcast_to(np.array(placeholder, ID), shape)
        return np.arange(first, first + prod(shape), dtype=ID).reshape(shape)
