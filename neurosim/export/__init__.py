"""Export a network as ONNX, GraphML or DOT.

write(sim, "model.onnx")             # or .graphml or .dot
to_onnx(sim)                         # an onnx.ModelProto; needs the `onnx` extra
to_graphml(sim), to_dot(sim.network)
"""

from neurosim.export.dot import to_dot
from neurosim.export.formats import SUFFIXES, validate_not_source, validate_path, write
from neurosim.export.graphml import to_graphml
from neurosim.export.onnx import to_onnx

__all__ = [
    "SUFFIXES",
    "to_dot",
    "to_graphml",
    "to_onnx",
    "validate_not_source",
    "validate_path",
    "write",
]
