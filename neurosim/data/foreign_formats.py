"""File formats that are neither a scenario nor a table, and how to import each."""

import os
import re
from contextlib import suppress
from pathlib import Path

from neurosim.errors import InputError
from neurosim.files import PathLike

_AS_GRAPH = "name it in a scenario, as `network: {graph: {file: NAME}}`"
_AS_MATRICES = "pass its weights to neurosim.Network.from_matrices (see docs/importing.md)"
_AS_ONNX = f"export it to ONNX, or {_AS_MATRICES}"
_AS_MODULE = "load it into its module, and pass that to neurosim.from_torch (see docs/importing.md)"
_AS_EDGE_LIST = f"give its links as a CSV edge list in network.graph.file, or {_AS_MATRICES}"
_AS_CSV = "convert it to CSV, with a row for each sample"

# Description, pattern for the end of the file name, pattern for the first bytes, and fix.
_FORMATS = (
    ("a GraphML graph", r"\.graphml", None, _AS_GRAPH),
    ("a GML graph", r"\.gml", None, _AS_GRAPH),
    ("a GEXF graph", r"\.gexf", None, _AS_GRAPH),
    ("a SIF graph", r"\.sif", None, _AS_GRAPH),
    (
        "a Graphviz DOT graph",
        r"\.(dot|gv)",
        rb"(strict )?(di)?graph [\w\" ]*\{",
        f"convert it to GML with gv2gml, and {_AS_GRAPH}",
    ),
    ("an SNNS network", None, rb"SNNS network definition", _AS_EDGE_LIST),
    ("an SNNS pattern file", None, rb"SNNS pattern definition", _AS_CSV),
    ("a FANN network", None, rb"FANN_(FLO|FIX)", _AS_EDGE_LIST),
    ("an SNNS, FANN or Pajek network", r"\.net", None, _AS_EDGE_LIST),
    ("a PyTorch file", r"\.(pt|pth|ckpt)", None, _AS_MODULE),
    ("a Keras or HDF5 file", r"\.(keras|h5|hdf5)", rb"\x89HDF", _AS_ONNX),
    ("a safetensors file", r"\.safetensors", None, _AS_MODULE),
    ("an ONNX model", r"\.onnx", None, "give it as SCENARIO, with --data TABLE"),
    ("an IDX array", r"[-.]idx\d?(-ubyte)?(\.gz)?", rb"\0\0[\x08-\x0e][\x01-\x04]", _AS_CSV),
    ("a NumPy array", r"\.np[yz]", rb"\x93NUMPY", _AS_CSV),
    ("a Parquet table", r"\.parquet", None, _AS_CSV),
    ("a MATLAB file", r"\.mat", rb"MATLAB \d\.\d MAT", _AS_CSV),
    ("a gzip archive", None, rb"\x1f\x8b", "unpack it"),
)


def validate_format(path: PathLike) -> None:
    """Raise InputError, naming the format, if the file `path` has a foreign format."""
    name, content = Path(path).name, b""
    if os.path.isfile(path):  # a pipe can be read only once
        with suppress(OSError), open(path, "rb") as file:
            content = file.read(200)
    for description, suffix, signature, fix in _FORMATS:
        if (suffix and re.search(f"{suffix}$", name.lower())) or (
            signature and re.match(signature, content)
        ):
            fix = fix.replace("NAME", name)
            raise InputError(f"{path} is {description}, not a scenario or a table; {fix}")
