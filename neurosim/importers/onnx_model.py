"""Import an ONNX model: fix the shapes of its inputs, lower one sample, and verify the result."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
import onnx
from onnx.helper import tensor_dtype_to_np_dtype

from neurosim.core import FloatArray, Network
from neurosim.errors import InputError, format_suggestion
from neurosim.importers.builder import ImportedModel, build_model
from neurosim.importers.layer_graph import Shape, Tensor
from neurosim.importers.onnx_file import FLOAT_TYPES, read_attributes, read_model, read_tensor
from neurosim.importers.onnx_patterns import find_scores, select_ancestors
from neurosim.importers.onnx_program import OnnxProgram
from neurosim.importers.verification import generate_rows, verify_model
lazy from neurosim.importers.onnx_reference import create_evaluator

type Inputs = dict[str, tuple[Shape, np.dtype[Any]]]

MIN_EPSILON = 1e-12  # attributes are float32 even in a float64 model
_INPUT_TYPES = FLOAT_TYPES | {onnx.TensorProto.INT32, onnx.TensorProto.INT64}


def import_model(source: Any, logits: bool, shapes: Mapping[str, Sequence[int]]) -> ImportedModel:
    """Implement `import_onnx`. An error starts with the file's name."""
    try:
        model, directory = read_model(source)
        program, nodes = OnnxProgram(model, directory), list(model.graph.node)
        inputs, outputs = _read_inputs(model.graph, shapes), find_scores(model.graph)
        for name, (shape, _) in inputs.items():
            program.values[name] = program.graph.add_input(name, shape)
        # Without scores, lowering the other outputs names the operator that prevents them.
        tensors = program.run_nodes(nodes, outputs or [x.name for x in model.graph.output])
        imported = build_model(program.graph, tensors if outputs else (), logits)
        _verify_import(imported, program, select_ancestors(nodes, outputs), inputs, outputs)
    except (ValueError, LookupError, TypeError, RuntimeError) as error:
        message = error if isinstance(error, InputError) else f"it is damaged ({error})"
        name = f"{os.path.basename(source)}: " if isinstance(source, str | os.PathLike) else ""
        raise InputError(f"{name}{message}") from None
    network = imported.network
    for labels in [*_list_class_labels(nodes), _read_exported_labels(model, "output")]:
        _assign_labels(network, network.outputs, labels)
    _assign_labels(network, network.inputs, _read_exported_labels(model, "input"))
    return imported


def _assign_labels(network: Network, names: Sequence[str], labels: Sequence[Any]) -> None:
    if len(labels) == len(names):
        for name, label in zip(names, labels):
            network[name].label = str(label)


def _read_exported_labels(model: onnx.ModelProto, tensor_name: str) -> list[Any]:
    """Return the column labels that `to_onnx` stores in the metadata, or an empty list."""
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    with suppress(KeyError, ValueError, RecursionError):
        if isinstance(labels := json.loads(metadata[tensor_name]), list):
            return labels
    return []


def _list_class_labels(nodes: Sequence[onnx.NodeProto]) -> list[list[Any]]:
    attributes = (read_attributes(n) for n in nodes if n.op_type in ("ZipMap", "LinearClassifier"))
    return [x for values in attributes for k, x in values.items() if k.startswith("classlabels")]


def _read_inputs(graph: onnx.GraphProto, shapes: Mapping[str, Sequence[int]]) -> Inputs:
    """Return the shape of one sample and the dtype of each input that is not an initializer."""
    initializers = {tensor.name for tensor in graph.initializer}
    types = {x.name: x.type.tensor_type for x in graph.input if x.name not in initializers}
    for name in shapes.keys() - types.keys():
        raise InputError(f"shapes names no input {name!r}", format_suggestion(name, types))
    inputs: Inputs = {}
    for name, tensor_type in types.items():
        if tensor_type.elem_type not in _INPUT_TYPES:
            raise InputError(f"input {name} is not a tensor of floats or of 32- or 64-bit integers")
        shape = tuple(shapes[name]) if name in shapes else _get_sample_shape(name, tensor_type)
        if not all(isinstance(size, int | np.integer) and size > 0 for size in shape):
            raise InputError(f"the shape of input {name} is {shape}", "give positive integers")
        inputs[name] = shape, tensor_dtype_to_np_dtype(tensor_type.elem_type)
    return inputs


def _get_sample_shape(name: str, tensor_type: Any) -> Shape:
    """Return the shape with 1 for a symbolic batch axis: axis 0, or axis 1 after a time axis."""
    dimensions = tensor_type.shape.dim
    sizes: list[Any] = [x.dim_value if x.dim_value > 0 else x.dim_param or "?" for x in dimensions]
    symbolic_axes = [axis for axis, size in enumerate(sizes) if isinstance(size, str)]
    is_time_first = symbolic_axes == [1] and sizes[0] > 1 and len(sizes) == 3
    if not tensor_type.HasField("shape") or not (symbolic_axes in ([], [0]) or is_time_first):
        raise InputError(
            f"input {name} has the variable shape {sizes or '?'}",
            f"export it with fixed sizes, or pass shapes={{{name!r}: (1, ...)}} to from_onnx",
        )
    return tuple(1 if isinstance(size, str) else size for size in sizes)


def _verify_import(
    imported: ImportedModel,
    program: OnnxProgram,
    nodes: Sequence[onnx.NodeProto],
    inputs: Inputs,
    outputs: Sequence[str],
) -> None:
    initializers = {k: read_tensor(x, program.directory) for k, x in program.initializers.items()}
    offsets = np.cumsum([prod(shape) for shape, _ in inputs.values()])

    def split_row(row: FloatArray) -> dict[str, Tensor]:
        parts = zip(inputs.items(), np.split(row, offsets[:-1]))
        return {name: part.reshape(shape).astype(dtype) for (name, (shape, dtype)), part in parts}

    def run_original(row: FloatArray) -> FloatArray:
        try:
            with warnings.catch_warnings(action="ignore"):
                evaluate = create_evaluator(nodes, outputs, program.opsets)
                return np.concatenate(evaluate(initializers | split_row(row)), None, dtype=float)
        except Exception as error:  # onnx.reference has no exception class of its own
            raise InputError(f"onnx.reference cannot run the model to verify it: {error}") from None

    casts = (read_attributes(node)["to"] for node in nodes if node.op_type == "Cast")
    dtypes = [*(dtype for _, dtype in inputs.values()), *map(tensor_dtype_to_np_dtype, casts)]
    if any(node.domain == "ai.onnx.ml" for node in nodes):
        dtypes.append(np.dtype(np.float32))
    epsilon = max([MIN_EPSILON, *(float(np.finfo(x).eps) for x in dtypes if x.kind == "f")])
    rows = [np.concatenate([*split_row(row).values()], None) for row in generate_rows(offsets[-1])]
    verify_model(imported, np.array(rows, float), run_original, epsilon)
