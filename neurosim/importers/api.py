"""The public functions. Each imports torch or onnx only when it is called."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from neurosim.core import Network
from neurosim.core.allocation import pause_garbage_collector
from neurosim.errors import InputError
from neurosim.importers.builder import ImportedModel


@pause_garbage_collector()
def from_torch(module: Any, example: Any, *, logits: bool = False) -> Network:
    """Return a PyTorch module as a Network, after comparing the two on a few inputs.

    Parameters
    ----------
    module
        A `torch.nn.Module`. It is not changed.
    example
        A batch of inputs as `module` takes it: a tensor, or a tuple of tensors.
    logits
        Whether to omit a final softmax or log-softmax, for training with `loss="softmax"`.

    Raises
    ------
    InputError
        If `module` is unsupported or too large, or has a parameter that is not finite.
    """
    return _load_front_end("torch", "torch_module").import_module(module, example, logits).network


def to_torch(network: Network, module: Any) -> None:
    """Write the values of `network` into the parameters of the `module` that it came from.

    Raises
    ------
    InputError
        If the names or shapes of the parameters differ. `module` is then unchanged.
    """
    _load_front_end("torch", "torch_parameters").write_parameters(network, module)


def from_onnx(
    model: Any, *, logits: bool = False, shapes: Mapping[str, Sequence[int]] | None = None
) -> Network:
    """Return an ONNX model as a Network, after comparing the two on a few inputs.

    Parameters
    ----------
    model
        A path or an `onnx.ModelProto`.
    logits
        Whether to omit a final softmax or log-softmax, for training with `loss="softmax"`.
    shapes
        By input name, the shape of one sample, for inputs with a variable axis besides the batch.

    Raises
    ------
    InputError
        If `model` is damaged, unsupported or too large, or has a parameter that is not finite.
    """
    return import_onnx(model, logits, shapes).network


@pause_garbage_collector()
def import_onnx(
    model: Any, logits: bool, shapes: Mapping[str, Sequence[int]] | None = None
) -> ImportedModel:
    """Return the result of `from_onnx`, and whether a final softmax was omitted."""
    return _load_front_end("onnx", "onnx_model").import_model(model, logits, shapes or {})


def _load_front_end(package: str, module: str) -> Any:
    if find_spec(package) is None:
        raise InputError(f"{package} is not installed", f"pip install 'neurosim-graph[{package}]'")
    return import_module(f"{__package__}.{module}")
