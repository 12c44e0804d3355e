"""A builder for ONNX graphs whose tensors have one column for each neuron."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from onnx import ModelProto

from neurosim.errors import InputError

OPSET_VERSION, IR_VERSION = 17, 8
INPUT, OUTPUT = "input", "output"


def import_onnx() -> Any:
    """Return the optional module `onnx`, or raise InputError if it is not installed."""
    try:
        import onnx
    except ImportError:
        raise InputError("ONNX export needs a further package: pip install onnx") from None
    return onnx


class GraphBuilder:
    """Collects nodes and constants of type `dtype`, and the location of each neuron's output.

    Tensors are identified by name, and neurons by index. A method that adds a tensor returns
    its name.
    """

    def __init__(self, dtype: type[np.floating]) -> None:
        self.onnx = import_onnx()
        self.dtype = np.dtype(dtype)
        self.element_type = self.onnx.helper.np_dtype_to_tensor_dtype(self.dtype)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.locations: dict[int, tuple[str, int]] = {}
        self.widths: dict[str, int] = {}

    def add_node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Add the operator `op_type`, applied to the tensors `inputs`."""
        name = f"{op_type.lower()}_{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def add_constant(self, values: ArrayLike, dtype: Any = None) -> str:
        """Add a constant tensor, or raise InputError if `values` overflow its type."""
        name = f"constant_{len(self.constants)}"
        with np.errstate(over="ignore"):
            array = np.asarray(values, dtype or self.dtype)
        if not np.isfinite(array).all():
            raise InputError(f"{np.abs(values).max():.3g} is too large for float32; use float64")
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name

    def register_neurons(self, tensor: str, neurons: Sequence[int]) -> None:
        """Record that the columns of `tensor` are the outputs of `neurons`."""
        self.locations.update((k, (tensor, column)) for column, k in enumerate(neurons))
        self.widths[tensor] = len(neurons)

    def gather_neurons(self, neurons: ArrayLike) -> str:
        """Return the outputs of `neurons`, as a tensor with a row axis before their axes."""
        indices = np.asarray(neurons)
        by_tensor: dict[str, list[int]] = {}
        for k in sorted(np.unique(indices).tolist(), key=lambda k: self.locations[k][1]):
            by_tensor.setdefault(self.locations[k][0], []).append(k)
        parts = [
            self._select_columns(tensor, [self.locations[k][1] for k in ks], self.widths[tensor])
            for tensor, ks in by_tensor.items()
        ]
        gathered = np.concatenate(list(by_tensor.values()))
        order = np.argsort(gathered)
        columns = order[np.searchsorted(gathered[order], indices)]
        return self._select_columns(self.concatenate(parts), columns, len(gathered))

    def _select_columns(self, tensor: str, columns: ArrayLike, width: int) -> str:
        if np.array_equal(columns, np.arange(width)):
            return tensor
        return self.add_node("Gather", tensor, self.add_constant(columns, np.int64), axis=1)

    def concatenate(self, parts: list[str]) -> str:
        """Return a tensor with the columns of all tensors in `parts`."""
        return parts[0] if len(parts) == 1 else self.add_node("Concat", *parts, axis=1)

    def build_model(self, result: str, labels: dict[str, list[str]]) -> ModelProto:
        """Return the model whose output is `result`, with the column `labels` as metadata."""
        helper = self.onnx.helper
        self.nodes.append(helper.make_node("Identity", [result], [OUTPUT], OUTPUT))
        inputs, outputs = (
            [
                helper.make_tensor_value_info(
                    tensor_name, self.element_type, ["rows", len(labels[tensor_name])]
                )
            ]
            for tensor_name in (INPUT, OUTPUT)
        )
        model = helper.make_model(
            helper.make_graph(self.nodes, "network", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid("", OPSET_VERSION)],
            ir_version=IR_VERSION,
            producer_name="neurosim",
            producer_version=version("neurosim-graph"),
        )
        helper.set_model_props(
            model, {tensor_name: json.dumps(names) for tensor_name, names in labels.items()}
        )
        return model
