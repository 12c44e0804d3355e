"""Parsers from GraphML, GEXF, GML and SIF files to networkx multigraphs."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx

from neurosim.core.graph_attributes import NODE_KEYS
from neurosim.data.file_decoding import BASIC_CHARSETS, decode_text, detect_charset
from neurosim.errors import InputError

_GENERATED_ID = re.compile(r"n?\d+(::n\d+)*")  # as igraph, yEd, Gephi and Cytoscape write them


def is_graph_format(file: str) -> bool:
    """Return whether `parse_graph` supports the suffix of `file`."""
    return Path(file).suffix.lower() in _PARSERS


def parse_graph(content: bytes, file: str, referenced_names: Collection[str]) -> nx.MultiDiGraph:
    """Parse the `content` of `file`, and key each node by its neuron's name.

    Parameters
    ----------
    content
        The bytes of the file.
    file
        Its name. The suffix selects the format.
    referenced_names
        The node names that the scenario uses. If they are node ids, the ids are kept.

    Raises
    ------
    InputError
        If the file is malformed or undirected.
    """
    format_name, parse, directed_syntax = _PARSERS[Path(file).suffix.lower()]
    try:
        graph = parse(content, file)
    except (
        ElementTree.ParseError,
        nx.NetworkXError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{file} cannot be read as {format_name}: {error}") from None
    if not graph.is_directed():
        raise InputError(f"{file} has no directions; save it with {directed_syntax}")
    is_export = parse is _parse_graphml and all(
        "role" in data and data.keys() <= set(NODE_KEYS) for data in graph.nodes.values()
    )
    if is_export:  # its ids are the neurons' names, whatever they look like
        return graph
    return nx.relabel_nodes(graph, _choose_node_names(graph, referenced_names))


def _choose_node_names(
    graph: nx.MultiDiGraph, referenced_names: Collection[str]
) -> dict[object, str]:
    """Map each node id to a name. A generated id is replaced by the node's unique display name."""
    ids = {node: str(node) for node in graph}
    if not all(map(_GENERATED_ID.fullmatch, ids.values())):
        return ids
    display_names = {
        node: str(data.get("id") or data.get("name") or data.get("label") or node).strip()
        for node, data in graph.nodes(data=True)
    }
    counts = Counter(display_names.values())
    names = {
        node: name if name and counts[name] == 1 else ids[node]
        for node, name in display_names.items()
    }
    unique_names = set(names.values())
    uses_ids = not (set(ids.values()) - unique_names).isdisjoint(referenced_names)
    return ids if uses_ids or len(unique_names) < len(names) else names


def _parse_xml(content: bytes) -> ElementTree.Element:
    """Parse XML and renumber the edges: networkx merges parallel edges whose ids are equal."""
    root = ElementTree.fromstring(content)
    if (graph_count := len(root.findall("{*}graph"))) != 1:
        raise ValueError(f"it has {graph_count} top-level <graph> elements; exactly 1 is required")
    for index, edge in enumerate(root.iterfind(".//{*}edge")):
        edge.set("id", str(index))
    return root


def _parse_graphml(content: bytes, file: str) -> nx.MultiGraph:
    root = _parse_xml(content)
    _flatten_nested_graphs(root.findall("{*}graph")[0])
    for key in root.findall("{*}key"):
        key.attrib = {"attr.name": key.get("id", ""), "attr.type": "string"} | key.attrib
        key[:] = [child for child in key if (child.text or "").strip()]  # drops <default/>
        if key.get("for", "all") == "all":  # networkx applies only node and edge defaults
            edge_key = ElementTree.Element(key.tag, key.attrib | {"for": "edge"})
            edge_key.set("id", f"{key.get('id')} for edges")
            edge_key.extend(key)
            root.append(edge_key)
            key.set("for", "node")
    for element in root.findall(".//{*}data") + root.findall(".//{*}default"):
        if element.text and element.text.strip().lower() in ("true", "false"):
            element.text = element.text.strip()  # XML Schema allows whitespace around a boolean
    return nx.parse_graphml(ElementTree.tostring(root), force_multigraph=True)


def _flatten_nested_graphs(graph: ElementTree.Element) -> None:
    """Replace each group node by its members. networkx skips a <graph> inside a node."""
    nodes, edges = graph.findall(".//{*}node"), graph.findall(".//{*}edge")
    groups = {node.get("id") for node in nodes if node.find("{*}graph") is not None}
    for edge in edges:
        if linked_groups := groups & {edge.get("source"), edge.get("target")}:
            raise ValueError(f"an edge ends at the group {linked_groups.pop()!r}; link its members")
    for nested in graph.iterfind(".//{*}graph"):
        if nested.get("edgedefault") == "undirected" and nested.find("{*}edge") is not None:
            raise ValueError('a nested graph is undirected; save it with edgedefault="directed"')
    members = [node for node in nodes if node.get("id") not in groups]
    graph[:] = [*graph.findall("{*}data"), *members, *edges, *graph.findall(".//{*}hyperedge")]


def _parse_gexf(content: bytes, file: str) -> nx.MultiGraph:
    graph = nx.read_gexf(BytesIO(ElementTree.tostring(_parse_xml(content))))
    graph.graph["edge_default"].setdefault("weight", 1.0)  # the default of the GEXF schema
    return graph


def _decode_content(content: bytes, file: str) -> str:
    return decode_text(content, detect_charset(content, BASIC_CHARSETS), file)


def _parse_gml(content: bytes, file: str) -> nx.MultiGraph:
    # networkx rejects parallel edges unless the header declares a multigraph.
    text = re.sub(r"\bgraph\s*\[", r"\g<0> multigraph 1 ", _decode_content(content, file), count=1)
    return nx.parse_gml(text, label=None)


def _parse_sif(content: bytes, file: str) -> nx.MultiDiGraph:
    """Parse `source relation target...` lines. If the text has a tab, tab is the delimiter."""
    text, graph = _decode_content(content, file), nx.MultiDiGraph()
    delimiter = "\t" if "\t" in text else None
    for line_number, line in enumerate(text.splitlines(), 1):
        match [field.strip() for field in line.split(delimiter) if field.strip()]:
            case [node]:
                graph.add_node(node)
            case [_, _]:
                raise ValueError(f"line {line_number} has 2 fields; write `source relation target`")
            case [source, _, *targets]:
                graph.add_edges_from((source, target) for target in targets)
    return graph


_GRAPHML = ("GraphML", _parse_graphml, 'edgedefault="directed"')
# By suffix: the format's name, its parser, and the syntax that declares a directed graph.
_PARSERS: dict[str, tuple[str, Callable[[bytes, str], nx.MultiGraph], str]] = {
    ".graphml": _GRAPHML,
    ".xml": _GRAPHML,
    ".gexf": ("GEXF", _parse_gexf, 'defaultedgetype="directed"'),
    ".gml": ("GML", _parse_gml, "`directed 1`"),
    ".sif": ("SIF", _parse_sif, ""),
}
