"""Import models from PyTorch and ONNX.

Both front ends run the model's operators on arrays of neuron ids (layer_graph.py). operations.py,
windows.py and recurrent.py expand each operator into layers. fusion.py merges the layers' neurons,
builder.py creates the Network, and verification.py compares it with the original.
"""

from neurosim.importers.api import from_onnx, from_torch, import_onnx, to_torch
from neurosim.importers.builder import ImportedModel

__all__ = ["ImportedModel", "from_onnx", "from_torch", "import_onnx", "to_torch"]
