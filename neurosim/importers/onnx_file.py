"""Read an ONNX model and its tensors. Nothing in a file is run as code."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper

from neurosim.errors import InputError
from neurosim.importers.layer_graph import ID, Tensor

FLOAT_TYPES = frozenset({TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE})
MIN_OPSET = 7  # earlier ones have other broadcasting rules


def read_model(source: Any) -> tuple[onnx.ModelProto, Path | None]:
    """Return the model in a file or a ModelProto, and the directory of its external data."""
    model, directory = source, None
    if isinstance(source, str | os.PathLike):
        try:
            model = onnx.load_model(source, "protobuf", load_external_data=False)
        except OSError as error:
            raise InputError(f"cannot read the file: {error.strerror}") from None
        except DecodeError:
            model = onnx.ModelProto()
        directory = Path(source).parent
    elif not isinstance(source, onnx.ModelProto):
        raise InputError(f"model must be a path or a ModelProto, got a {type(source).__name__}")
    if not (model.graph.output and model.opset_import):
        raise InputError("it is damaged or is not an ONNX model", "export the model again")
    if (version := get_opsets(model).get("", MIN_OPSET)) < MIN_OPSET:
        raise InputError(f"opset {version} is not supported", f"export with {MIN_OPSET} or later")
    return onnx.inliner.inline_local_functions(model) if model.functions else model, directory


def get_opsets(model: onnx.ModelProto) -> dict[str, int]:
    """Return the opset version of each domain. The default domain is ""."""
    return {"" if x.domain == "ai.onnx" else x.domain: x.version for x in model.opset_import}


def read_tensor(tensor: TensorProto, directory: Path | None) -> Tensor:
    """Return the values of `tensor`. External data must be a file directly in `directory`."""
    if tensor.data_location == TensorProto.EXTERNAL:
        location = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
        path = directory and (directory / location).resolve()
        if not (path and directory and path.parent == directory.resolve() and path.is_file()):
            raise InputError(
                f"the data of {tensor.name} is in {location!r}, which is not beside the model",
                "put that file in the model's directory, and pass the model's path",
            )
        tensor = TensorProto.FromString(tensor.SerializeToString())  # loading modifies it
    try:
        array = numpy_helper.to_array(tensor, str(directory or ""))
    except (ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
        raise InputError(f"tensor {tensor.name} is damaged: {error}") from None
    return to_constant(array)


def to_constant(value: Any) -> Tensor:
    """Return `value` as an array whose dtype is not that of ids."""
    array = np.asarray(value)
    return array.astype(np.int64) if array.dtype == ID else array


def read_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    """Return the attributes of `node` by name, with text as str."""

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {x.name: decode(onnx.helper.get_attribute_value(x)) for x in node.attribute}
