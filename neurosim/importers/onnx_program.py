"""Run the nodes of an ONNX graph on arrays of ids."""

import re
from collections.abc import Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from neurosim.errors import InputError
from neurosim.importers import onnx_patterns
from neurosim.importers.layer_graph import LayerGraph, SizeError, Tensor, ValueBlock, is_symbolic
from neurosim.importers.naming import get_layer_name, sanitize_name
from neurosim.importers.onnx_file import get_opsets, read_attributes, read_tensor, to_constant
from neurosim.importers.onnx_operators import LAYOUT_OPERATORS, OPERATORS
lazy from neurosim.importers.onnx_reference import create_evaluator

MASK_THRESHOLD = -1e4  # an added tensor of zeros and of values up to this is an attention mask
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_CONTROL_FLOW = ("If", "Loop", "Scan", "SequenceMap")


class OnnxProgram:
    """Lowers `model` into `graph`. `values` holds each tensor by name, starting with the inputs."""

    def __init__(self, model: onnx.ModelProto, directory: Path | None) -> None:
        self.graph, self.opsets, self.directory = LayerGraph(), get_opsets(model), directory
        self.values: dict[str, Any] = {}
        self.initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self._parameters: dict[str, Tensor] = {}

    def run_nodes(self, nodes: Sequence[NodeProto], outputs: Sequence[str]) -> tuple[Tensor, ...]:
        """Return the tensors `outputs`, or raise an InputError that names the node at fault."""
        constants = {n.output[0]: n for n in nodes if n.op_type == "Constant"}

        def get_scalar(name: str) -> Tensor | None:
            if name in constants:
                value = self._evaluate_constant(read_attributes(constants[name]))
                return value if value.size == 1 else None
            tensor = self.initializers.get(name)
            return self._get_value(name) if tensor and prod(tensor.dims) == 1 else None

        nodes = onnx_patterns.replace_activation_patterns(nodes, get_scalar)
        nodes = onnx_patterns.select_ancestors(nodes, outputs)
        for node in nodes:  # PyTorch writes equal parameters as copies of the first
            if node.op_type == "Identity" and node.input[0] in self.initializers:
                self.initializers[node.output[0]] = self.initializers[node.input[0]]
        weight_uses = onnx_patterns.find_weight_uses(nodes, self.initializers)
        for node in (node for node in nodes if node.output[0] not in self.initializers):
            try:
                self.graph.scope = _get_scope(node)
                inputs = [
                    self._get_parameter(name, node)
                    if (node.output[0], name) in weight_uses
                    else self._get_value(name)
                    for name in node.input
                ]
                with np.errstate(all="ignore"):  # the builder reports values that are not finite
                    results = self._run_node(node, inputs)
            except SizeError:
                raise
            except Exception as error:  # a damaged node can fail anywhere in numpy or onnx
                label = node.name or next(filter(None, node.output))
                reason = error if isinstance(error, InputError) else f"invalid node: {error}"
                raise InputError(f"node {label} ({node.op_type}): {reason}") from None
            self.values |= {k: np.asarray(x) for k, x in zip(node.output, results) if x is not None}
        return tuple(map(self._get_value, outputs))

    def _get_value(self, name: str) -> Any:
        if name and name not in self.values:
            if name not in self.initializers:
                raise InputError(f"tensor {name} is undefined, or is an unsupported output")
            self.values[name] = value = read_tensor(self.initializers[name], self.directory)
            if value.dtype.kind == "f" and np.isnan(value).any():
                raise InputError(f"initializer {name} contains nan", "import finite weights")
        return self.values[name] if name else None

    def _get_parameter(self, name: str, node: NodeProto) -> Tensor:
        tensor = self.initializers[name]
        if node.op_type == "Add" and len(tensor.dims) > 1:
            value = self._get_value(name)
            if value.max() == 0 and value.any() and (value[value != 0] <= MASK_THRESHOLD).all():
                return value
        if name not in self._parameters:
            self._parameters[name] = self._add_parameter(
                name, tuple(tensor.dims), partial(read_tensor, tensor, self.directory)
            )
        return self._parameters[name]

    def _add_parameter(self, name: str, shape: tuple[int, ...], load: Any) -> Tensor:
        return self.graph.add_values(ValueBlock(name, shape, load, is_frozen=False))

    def _evaluate_constant(self, attributes: dict[str, Any]) -> Tensor:
        [(name, value)] = attributes.items()
        if isinstance(value, TensorProto):
            return read_tensor(value, self.directory)
        return np.array(value, np.float32 if "float" in name else None)

    def _run_node(self, node: NodeProto, inputs: list[Any]) -> Sequence[Any]:
        operator, attributes = node.op_type, read_attributes(node)
        is_constant = not any(map(is_symbolic, inputs))
        if operator == "Constant":
            return [self._evaluate_constant(attributes)]
        if operator == "If" and is_constant:
            branch = attributes["then_branch" if inputs[0].item() else "else_branch"]
            self.initializers |= {tensor.name: tensor for tensor in branch.initializer}
            return self.run_nodes(list(branch.node), [output.name for output in branch.output])
        if operator in _CONTROL_FLOW:
            raise InputError("control flow is not supported", "export it with fixed shapes")
        is_random = operator.startswith(("Random", "Bernoulli", "Multinomial"))
        if node.domain not in _DOMAINS or is_random or not (is_constant or operator in OPERATORS):
            raise InputError("this operator is not supported", "see the list in docs/importing.md")
        for name, value in attributes.items():
            if isinstance(value, TensorProto):
                attributes[name] = read_tensor(value, self.directory)
            elif name in ("coefficients", "intercepts") and operator.startswith("Linear"):
                parameter_name = f"{node.name or node.output[-1]}.{name}"
                attributes[name] = self._add_parameter(parameter_name, (len(value),), value.copy)
        if is_constant and operator not in LAYOUT_OPERATORS:
            evaluate = create_evaluator([node], [*filter(None, node.output)], self.opsets)
            return [to_constant(x) for x in evaluate(dict(zip(node.input, inputs)))]
        if operator in ("Split", "LayerNormalization", "RMSNormalization"):
            attributes["num_outputs"] = len(node.output)
        elif operator.endswith("Softmax"):
            attributes["opset"] = self.opsets[""]
        result = OPERATORS[operator](self.graph, *inputs, **attributes)
        return result if isinstance(result, tuple) else [result]


def _get_scope(node: NodeProto) -> str:
    """Return the layer's name: from its weight `fc1.weight`, its metadata, or `/fc1/Gemm`."""
    if name := next(filter(None, map(get_layer_name, node.input)), None):
        return name
    for entry in node.metadata_props:  # PyTorch lists the enclosing modules, then the operator
        is_scopes = entry.key == "pkg.torch.onnx.name_scopes"
        if is_scopes and (modules := re.findall(r"'([\w.]+)'", entry.value)[:-1]):
            return modules[-1]
    path, _, last = node.name.rpartition("/")
    is_operator = last.rstrip("_0123456789") in (node.op_type, "BiasAdd")
    return sanitize_name(path if is_operator and path else node.name or "_".join(node.output))
