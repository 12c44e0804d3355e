"""Reading of arrays from the user's own code, in the shapes that people hold them in."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from neurosim.analysis.check.calculation import Batch, Calculation, State, Task
from neurosim.core import FloatArray, IndexArray
from neurosim.core.conversion import get_layers
from neurosim.errors import InputError
from neurosim.values import Reference

# Fractions of a value and of its array's maximum. They allow for float32, in which the rounding
# error of a sum is proportional to its largest term.
_RELATIVE_TOLERANCE, _TOLERANCE_OF_MAXIMUM = 1e-4, 1e-5
_FLOAT32_ROUNDING = 2.0**-22  # of a stored weight, before and after its update
_MIN_TOLERANCE = 1e-14
_PER_SAMPLE_ARGUMENTS = ("z", "o", "delta")
# For each argument of `check`: its kind in a Calculation, and in a Reference.
_KINDS = frozendict({
    **{kind: (kind, kind) for kind in (*_PER_SAMPLE_ARGUMENTS, "p")},
    "error": ("E", "E"),
    "gradients": ("gradient", "grad"),
    "bias_gradients": ("gradient", "grad_bias"),
    "weights": ("parameter", "w"),
    "biases": ("parameter", "bias"),
})  # fmt: skip


@dataclass(eq=False)
class UserArray:
    """One array as a matrix, with a column for each neuron of its layer.

    Attributes
    ----------
    indices
        The neurons' indices if a row is a sample, and else each entry's parameter index or −1.
    positions
        Each entry's flat index in the user's own array, which has `original_shape`.
    baseline
        The parameters before the update, whose steps are what is compared; else 0.
    shape_error
        Set if the array has a wrong shape, which is accepted only if a known mistake explains it.
    """

    location: str
    kind: str
    reference_kind: str
    sources: Sequence[str]  # empty unless a row is a source
    neurons: Sequence[str]
    values: FloatArray
    positions: IndexArray
    original_shape: tuple[int, ...]
    indices: IndexArray = field(default_factory=lambda: np.zeros(1, np.intp))
    sign: int = 1
    baseline: Any = 0.0
    tolerance: float | None = None
    shape_error: InputError | None = None

    @property
    def is_per_sample(self) -> bool:
        """Whether each row is a sample."""
        return self.kind in (*_PER_SAMPLE_ARGUMENTS, "p")

    @cached_property
    def entry_order(self) -> IndexArray:
        """The flat indices of the entries that the network has, in the order of computation."""
        order = np.arange(self.values.size).reshape(self.values.shape)
        if self.kind == "delta":
            return order[:, ::-1].ravel()
        return order[np.broadcast_to(self.indices >= 0, order.shape)]

    def get_reference(self, row: int, column: int) -> Reference:
        """Return the reference of one entry."""
        neurons = *self.sources[row : row + 1], *self.neurons[column : column + 1]
        return Reference(self.reference_kind, neurons)

    def get_location(self, row: int, column: int) -> str:
        """Return the expression that selects one entry of the user's own array."""
        if self.shape_error or not self.original_shape:
            return self.location
        index = np.unravel_index(self.positions[row, column], self.original_shape)
        return f"{self.location}{list(map(int, index))}"

    def read(self, calculation: Calculation) -> FloatArray:
        """Return the matrix that `calculation` computes. A missing link keeps the user's value."""
        computed = self.sign * calculation.read(self.kind, self.indices)
        return (
            computed.T if self.is_per_sample else np.where(self.indices < 0, self.values, computed)
        )

    def compare(self, expected: FloatArray, min_scale: float = 0.0) -> Any:
        """Return which entries equal `expected`, whose size counts as at least `min_scale`."""
        tolerance: Any = self.tolerance
        if tolerance is None:
            sizes = abs(expected - self.baseline)
            scale = sizes.max(where=np.isfinite(sizes) & (self.indices >= 0), initial=min_scale)
            tolerance = _RELATIVE_TOLERANCE * sizes + _TOLERANCE_OF_MAXIMUM * scale
            tolerance += _FLOAT32_ROUNDING * abs(self.baseline)
        return (abs(self.values - expected) <= tolerance + _MIN_TOLERANCE) & np.isfinite(expected)

    def adopt(self, calculation: Calculation) -> None:
        """Substitute the finite entries for the values of `calculation`."""
        target, values = calculation.values[self.kind], self.sign * self.values
        if self.is_per_sample:
            target[self.indices] = np.where(np.isfinite(values.T), values.T, target[self.indices])
        else:
            is_valid = np.isfinite(values) & (self.indices >= 0)
            target[np.broadcast_to(self.indices, values.shape)[is_valid]] = values[is_valid]


class ArrayReader:
    """Matches the array arguments of `check` with the layers of `task`.

    Attributes
    ----------
    batch
        The simulation's next samples, as many as the arrays have.

    Raises
    ------
    InputError
        If `layout` or `samples` is unknown, or an array does not match the network or the data.
    """

    def __init__(
        self, task: Task, arguments: Mapping[str, Any], layout: str | None, samples: str
    ) -> None:
        if layout not in ("in_out", "out_in", None):
            raise InputError(
                f"layout must be 'in_out' (x @ W) or 'out_in' (PyTorch), got {layout!r}"
            )
        if samples not in ("rows", "columns"):
            raise InputError(
                f"samples must be 'rows' (x @ W) or 'columns' (W @ x), got {samples!r}"
            )
        self._task, self._samples, self._layers = task, samples, get_layers(task.sim.network)
        self._arrays = {
            (name, k): array
            for name, value in arguments.items()
            for k, array in _convert_argument(name, value, len(self._layers) - 1)
        }
        if not self._arrays:
            raise InputError("every array is None", "pass an array for at least one layer")
        self._layout = layout or self._infer_layout()
        self.batch: Batch = task.create_batch(task.first_index, self._count_samples())

    def read_arrays(self) -> list[UserArray]:
        """Return the arrays in the order of computation."""
        layers = range(len(self._layers) - 1)
        backward = "delta", "gradients", "bias_gradients"
        keys = [(name, k) for k in layers for name in ("z", "o")] + [("error", 0)]
        keys += [(name, k) for k in reversed(layers) for name in backward]
        keys += [(name, k) for k in reversed(layers) for name in ("weights", "biases")]
        arrays = [self._read_array(*key) for key in keys if key in self._arrays]
        self._adopt_dropout_masks(arrays)
        for array in arrays if self._task.sim.loss.normalizes_outputs else ():
            if array.kind == "o" and array.neurons is self._layers[-1]:
                array.kind = array.reference_kind = "o" if self._has_logits(array) else "p"
        return arrays

    def _infer_layout(self) -> str:
        """Return `in_out`, or for samples in columns `out_in` unless a shape contradicts it."""
        shapes = [(len(a), len(b)) for a, b in pairwise(self._layers)]
        is_in_out = self._samples == "rows" or any(
            array.shape == shapes[k] != shapes[k][::-1]
            for (name, k), array in self._arrays.items()
            if name in ("gradients", "weights")
        )
        return "in_out" if is_in_out else "out_in"

    def _count_samples(self) -> int:
        schedule = self._task.sim.schedule
        for (name, k), array in self._arrays.items():
            if name in _PER_SAMPLE_ARGUMENTS:
                width = len(self._layers[k + 1])
                count = array.size if width == 1 else 1
                if array.squeeze().ndim > 1:
                    count = array.shape[0 if self._samples == "rows" else -1]
                if array.ndim == 2 and array.size != count * width and count == width > 1:
                    other = "columns" if self._samples == "rows" else "rows"
                    raise InputError(
                        f"{name}[{k}] has shape {array.shape}, so its {self._samples} are neurons",
                        f'pass samples="{other}"',
                    )
                if not 1 <= count <= schedule.size:
                    raise InputError(
                        f"{name}[{k}] has {count} {self._samples}, but there are "
                        f"{schedule.size} samples",
                        'pass a row for each sample, or a column with samples="columns"',
                    )
                return count
        return schedule.batch

    def _read_array(self, name: str, k: int) -> UserArray:
        topology, array = self._task.topology, self._arrays[name, k]
        sources, neurons, count = [], self._layers[k + 1], self.batch.inputs.shape[1]
        location, row_count, is_transposed, fix = f"{name}[{k}]", 1, False, ""
        indices, sign = topology.get_indices(neurons), 1
        if name == "error":
            location, neurons, indices = name, [], np.zeros(1, np.intp)
        elif name in _PER_SAMPLE_ARGUMENTS:
            row_count, is_transposed = count, self._samples == "columns"
            sign = -1 if name == "delta" and self._task.opposite_delta else 1
            fix = f'pass samples="{"rows" if is_transposed else "columns"}"'
        elif name in ("gradients", "weights"):
            sources, is_transposed = self._layers[k], self._layout == "out_in"
            links = topology.find_links(topology.get_indices(sources)[:, None], indices)
            row_count, indices = (
                len(sources),
                np.where(links < 0, -1, topology.weight_indices[links]),
            )
            fix = f'pass layout="{"in_out" if is_transposed else "out_in"}"'
        else:
            references = (Reference("bias", (neuron,)) for neuron in neurons)
            indices = np.array([[r.get_parameter(topology.network).index for r in references]])
            sign = -1
        shape, order = (row_count, len(neurons) or 1), -1 if is_transposed else 1
        values: Any = array.squeeze()
        positions: Any
        error = None
        if values.shape != tuple(size for size in shape[::order] if size != 1):
            is_other_order = array.shape == shape[::-order] and fix
            expected = {"error": (), "biases": shape[1:], "bias_gradients": shape[1:]}
            error = InputError(
                f"{location} has shape {array.shape}, but must have "
                f"{expected.get(name, shape[::order])}",
                fix if is_other_order else "pass the arrays of this network and of one batch",
            )
            if name == "bias_gradients" and array.size in (1, count):  # bias-summed
                values = np.resize(array, shape) if shape[1] > 1 else array.sum()
            elif shape[1] == 1 and array.shape == (row_count, count)[::order]:  # broadcast-targets
                values = array.sum(axis=0 if is_transposed else 1)
            else:
                raise error
        values, positions = (
            np.reshape(a, shape[::order]).transpose((0, 1)[::order])
            for a in (values, np.arange(np.size(values)))
        )
        before = np.frombuffer(self._task.origin.optimizer_state.values)
        baseline = sign * before[indices] if name in ("weights", "biases") else 0.0
        return UserArray(
            location, *_KINDS[name], sources, neurons, values, positions, array.shape, indices,
            sign, baseline, shape_error=error,
        )  # fmt: skip

    def _adopt_dropout_masks(self, arrays: Sequence[UserArray]) -> None:
        """Take the masks from the zeros of `o`, because the user's code draws its own."""
        wiring = self._task.sim.network.wiring
        outputs = {
            index: column
            for array in arrays
            if array.kind == "o"
            for index, column in zip(array.indices.tolist(), array.values.T)
        }
        self.unknown_masks: list[str] = []
        for scales, index in zip(self.batch.mask_scales, wiring.masks):
            if (neuron := wiring.neurons[index]).clamp is None and index in outputs:
                scales[:] = (outputs[index] != 0) / (1 - neuron.dropout)
            elif neuron.clamp is None:
                self.unknown_masks.append(neuron.name)

    def _has_logits(self, array: UserArray) -> bool:
        """Return whether the last `o` of a softmax network holds logits, not probabilities.

        User code may pass either. Wrong probabilities need not sum to 1, so the array counts as
        probabilities unless there is evidence for logits.
        """
        state = State.from_optimizer_state(self._task.origin.optimizer_state)
        matches = array.compare(array.read(Calculation(self._task, self.batch, state)))
        if matches.all():
            return True
        if (z := self._arrays.get(("z", k := len(self._layers) - 2))) is not None:
            return np.array_equal(z.ravel(), self._arrays["o", k].ravel(), equal_nan=True)
        values = array.values
        is_normalized = np.allclose(values.sum(axis=1), 1, rtol=_RELATIVE_TOLERANCE)
        return not is_normalized and bool(
            (values < 0).any() or (matches.any() & (values > 1).any())
        )


def _convert_argument(name: str, value: Any, layer_count: int) -> Iterator[tuple[int, FloatArray]]:
    """Yield the index and the array of each layer that the argument `name` has."""
    if name != "error" and (not isinstance(value, list | tuple) or len(value) != layer_count):
        raise InputError(
            f"{name} must be a list of {layer_count}, got {reprlib.repr(value)}",
            "pass an array or None for each layer after the inputs",
        )
    for k, values in enumerate([value] if name == "error" else value):
        if values is not None:
            try:  # `tolist` also reads a tensor that is on a GPU or tracks gradients
                is_tensor = hasattr(values, "tolist") and not isinstance(values, np.ndarray)
                yield k, np.array(values.tolist() if is_tensor else values, np.float64)
            except TypeError, ValueError:
                location = name if name == "error" else f"{name}[{k}]"
                problem = f"{location} must be an array of numbers, got {reprlib.repr(values)}"
                raise InputError(problem) from None
