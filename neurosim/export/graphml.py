"""Export a network as GraphML, with the node and edge attributes of `Network.graph`."""

import json
import re
from collections.abc import Iterable
from xml.sax.saxutils import escape

import numpy as np

from neurosim.core import Network, Parameter
from neurosim.core.graph_attributes import Attributes
from neurosim.data import Encoding
from neurosim.errors import InputError
from neurosim.export.validation import validate_builtin
from neurosim.training import Simulation

INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ATTRIBUTE_ENTITIES = {'"': "&quot;", "\t": "&#09;", "\n": "&#10;", "\r": "&#13;"}
_TYPES = {bool: "boolean", int: "long", float: "double"}
_NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
_HEADER = (
    "<?xml version='1.0' encoding='utf-8'?>\n"
    f'<graphml xmlns="{_NAMESPACE}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    f'xsi:schemaLocation="{_NAMESPACE} {_NAMESPACE}/1.0/graphml.xsd">\n'
)


def to_graphml(model: Simulation | Network) -> str:
    """Return a network as GraphML text, with every value that has been initialized.

    Parameters
    ----------
    model
        The network. For a Simulation, the text also stores the loss and the table encoding.

    Raises
    ------
    InputError
        If the network has custom code, or a name has a character that XML forbids.
    """
    network = model if isinstance(model, Network) else model.network
    validate_builtin(network, "GraphML")
    texts = [*network.parameters.shares, *(t for n in network for t in (n.name, n.label or ""))]
    if invalid_text := next(filter(INVALID_XML_CHARACTER.search, texts), None):
        raise InputError(f"XML cannot store the control character in {invalid_text!r}; rename it")

    graph: Attributes = {}
    nodes = {name: data.copy() for name, data in network.graph.nodes(data=True)}
    for data in nodes.values():
        if data.get("threshold") is False:  # an attribute has one type, and a threshold's is double
            data["bias"] = data.pop("threshold")
    if isinstance(model, Simulation):
        graph["loss"] = model.loss.name
        if model.encoding:
            _add_encoding(graph, nodes, network, model.encoding)
    return _format_document(graph, nodes, network.graph.edges(data=True))


def _format_document(
    graph: Attributes, nodes: dict[str, Attributes], edges: Iterable[tuple[str, str, Parameter]]
) -> str:
    """Return the text of `networkx.write_graphml`, whose element tree takes five times as long."""
    keys: dict[tuple[str, str, str], int] = {}  # numbered in the order of first use

    def format_data(scope: str, attributes: Attributes, indent: str) -> str:
        text = ""
        for name, value in attributes.items():
            if value is not None:
                kind = _TYPES.get(type(value), "string")
                number = keys.setdefault((scope, name, kind), len(keys))
                content = escape(str(value), {"\r": "&#13;"}) if kind == "string" else value
                text += f'{indent}<data key="d{number}">{content}</data>\n'
        return text

    def format_element(tag: str, identifiers: str, attributes: Attributes) -> str:
        data = format_data(tag, attributes, "      ")
        end = f">\n{data}    </{tag}>" if data else " />"
        return f"    <{tag} {identifiers}{end}\n"

    ids = {name: escape(name, _ATTRIBUTE_ENTITIES) for name in nodes}
    graph_data = format_data("graph", graph, "    ")
    elements = [format_element("node", f'id="{ids[name]}"', data) for name, data in nodes.items()]
    elements += (
        format_element("edge", f'source="{ids[source]}" target="{ids[target]}"', weight.copy())
        for source, target, weight in edges
    )
    declarations = [
        f'  <key id="d{number}" for="{scope}" attr.name="{name}" attr.type="{kind}" />\n'
        for (scope, name, kind), number in reversed(keys.items())
    ]
    start, end = '  <graph edgedefault="directed">\n', "  </graph>\n</graphml>\n"
    return "".join([_HEADER, *declarations, start, *elements, graph_data, end])


def _add_encoding(
    graph: Attributes, nodes: dict[str, Attributes], network: Network, encoding: Encoding
) -> None:
    """Store the whole encoding for scenarios, and each node's scaling for other readers."""
    fields = encoding.model_dump(mode="json", exclude_defaults=True)
    graph["table_encoding"] = json.dumps(fields)
    input_scales = np.nan_to_num(encoding.input_divisor, posinf=0.0)  # 0 marks a constant column
    input_offsets = np.where(input_scales == 0, encoding.input_constant, encoding.input_offset)
    for names, offsets, scales in (
        (network.inputs, input_offsets, input_scales),
        (network.outputs, encoding.output_offset, encoding.output_scale),
    ):
        for name, offset, scale in zip(names, offsets.tolist(), scales.tolist()):
            nodes[name].update(table_offset=offset, table_scale=scale)
