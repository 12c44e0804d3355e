"""Read the plan of a network from an edge list or a graph file."""

from collections.abc import Iterable
from itertools import chain, repeat
from math import isnan
from typing import Any

import networkx as nx
from pydantic import ValidationError

from neurosim.core import LOSSES
from neurosim.core.graph_attributes import (
    MASK_KEYS,
    Attributes,
    Edge,
    read_edge,
    read_edges,
    read_nodes,
    select_by_role,
)
from neurosim.data import Encoding, Table
from neurosim.data.column_matching import complete_indices, match_column_indices
from neurosim.errors import InputError, format_count, format_names, format_suggestion
from neurosim.scenario import limits, schema
from neurosim.scenario.parsing.error_messages import translate_schema_errors
from neurosim.scenario.source_cache import SourceCache
from neurosim.scenario.topology.graph_formats import is_graph_format, parse_graph
from neurosim.scenario.topology.plan import Connection, Declaration, NetworkPlan

PATH = ("network", "graph")
_ENDPOINT_HEADERS = ("source", "from", "pre"), ("target", "to", "post")
_ATTRIBUTE_COLUMNS = ("enabled", "frozen", "share", "delay")

type _NumberedEdges = list[tuple[int | None, Edge]]  # each with its line number, if that is known


def load_graph_plan(spec: schema.Network, sources: SourceCache) -> NetworkPlan:
    """Return a plan with a neuron for each node of `spec.graph` and a link for each edge.

    Raises
    ------
    InputError
        If the file is missing or malformed, or lacks one of `spec.inputs`.
    """
    assert spec.graph
    file = spec.graph.file
    listed_inputs = spec.inputs if isinstance(spec.inputs, list) else []
    metadata: dict[str, Any] = {}
    table_notes: tuple[str, ...] = ()
    if is_graph_format(file):
        graph = parse_graph(sources.read_graph_file(file), file, [*listed_inputs, *spec.outputs])
        edge_keys = (data for *_, data in graph.edges(data=True))
        other_keys = [
            key for key in chain(*edge_keys, graph.graph.get("edge_default", ())) if key != "id"
        ]
        nodes, edges = _read_graph(spec.graph, graph, other_keys)
        metadata = graph.graph
    else:
        table = _load_edge_list(spec, sources)
        endpoint_columns = _find_endpoint_columns(spec.graph, table)
        edges, table_notes = _read_edge_list(spec.graph, table), table.notes
        other_keys = [
            name for index, name in enumerate(table.names) if index not in endpoint_columns
        ]
        # Sorted, so that the order of the rows changes no result.
        nodes = {name: {} for name in sorted(set(chain(*map(table.get_cells, endpoint_columns))))}

    inputs = spec.inputs or select_by_role(nodes, "input")
    if not inputs or not isinstance(inputs, list):
        raise InputError("name the nodes that are inputs, as in `inputs: [a, b]` beside `graph`")
    for name in (name for name in inputs if name not in nodes):
        raise InputError(
            f"the input {name!r} is not in the graph; {format_suggestion(name, nodes)}"
        )

    plan, input_names = NetworkPlan(inputs, outputs=select_by_role(nodes, "output")), set(inputs)
    for name, attributes in nodes.items():
        if attributes.get("label", name) != name:
            plan.labels[name] = attributes["label"]
        if name in input_names:
            attributes = {key: attributes[key] for key in MASK_KEYS if key in attributes}
        if attributes or name not in input_names:
            plan.declarations.append(Declaration(PATH, name, _build_neuron(name, attributes)))
    pairs = _merge_duplicate_edges(edges, spec.graph)
    default_delay = 1 if spec.unroll else 0
    plan.connections = [
        Connection(PATH, *edge[:5], default_delay if edge.delay is None else edge.delay)
        for edge in pairs
        if edge.target not in input_names
    ]
    plan.delayed_file_links = {link.endpoints for link in plan.connections if link.delay}
    plan.notes += f"{file}: {len(nodes):,} nodes, {len(pairs):,} linked pairs", *table_notes
    if other_keys and all(edge.weight is None for edge in pairs):
        unused = format_names(dict.fromkeys(other_keys), 4)
        plan.notes.append(f"drew the weights; to read them, name one of {unused} as graph.weight")
    if dropped_count := len(pairs) - len(plan.connections):
        links = format_count(dropped_count, "link")
        plan.notes.append(f"left out {links} into the inputs, whose values the data sets")
    _apply_metadata(plan, metadata, spec, nodes)
    return plan


def _read_graph(
    spec: schema.GraphFile, graph: nx.MultiDiGraph, edge_keys: Iterable[str]
) -> tuple[dict[str, Attributes], _NumberedEdges]:
    """Return nodes and edges. Weights need `spec.weight`, unless the nodes describe neurons."""
    try:
        nodes = read_nodes(graph)
        has_neurons = any(node.keys() & {"activation", "aggregation"} for node in nodes.values())
        edges = read_edges(graph, nodes, spec.weight or ("weight" if has_neurons else None))
    except InputError as error:
        raise InputError(f"{spec.file}: {error}") from None
    for edge in edges:
        if spec.weight and edge.weight is None:
            keys = set(edge_keys)
            hint = (
                "give it one"
                if spec.weight in keys
                else format_suggestion(spec.weight, sorted(keys))
            )
            raise InputError(
                f"{spec.file}: {edge.source} -> {edge.target} has no numeric weight; {hint}"
            )
    return nodes, [(None, edge) for edge in edges]


def _apply_metadata(
    plan: NetworkPlan, metadata: dict[str, Any], spec: schema.Network, nodes: dict[str, Attributes]
) -> None:
    """Copy the loss and the table encoding of an exported network to `plan`."""
    assert spec.graph
    file = spec.graph.file
    has_exported_outputs = spec.outputs in ([], plan.outputs)
    if has_exported_outputs and str(metadata.get("loss")) in LOSSES:
        plan.loss = metadata["loss"]
    if "table_encoding" not in metadata or not spec.graph.encoding:
        return
    if spec.unroll or not has_exported_outputs or plan.inputs != select_by_role(nodes, "input"):
        raise InputError(
            f"{file} stores a table encoding for its own inputs and outputs; remove `inputs`, "
            "`outputs` and `unroll`, or ignore the encoding with `graph.encoding: false`"
        )
    try:
        plan.encoding = Encoding.model_validate_json(metadata["table_encoding"])
    except ValidationError as error:
        raise InputError(
            f"{file} has an invalid table_encoding ({error.errors()[0]['msg']}); "
            "export it again, or ignore the encoding with `graph.encoding: false`"
        ) from None
    plan.notes.append(
        f"applied the columns and scaling stored in {file}; `graph.encoding: false` ignores them"
    )


def _load_edge_list(spec: schema.Network, sources: SourceCache) -> Table:
    """Return the table. An apparent header is read as a link if it names a node."""
    assert spec.graph
    table = sources.read_table(spec.graph.file)
    if len(table) > limits.MAX_LINKS:
        raise InputError(f"{len(table):,} rows are over the limit of {limits.MAX_LINKS:,} links")
    endpoint_columns = _find_endpoint_columns(spec.graph, table)
    if table.header and (spec.graph.source + spec.graph.target).isdecimal():
        inputs = spec.inputs if isinstance(spec.inputs, list) else []
        node_names = chain(inputs, spec.outputs, *map(table.get_cells, endpoint_columns))
        if not {table.names[index] for index in endpoint_columns}.isdisjoint(node_names):
            table = sources.read_table(spec.graph.file, header=False)
    # A column of relations or weights shares no value with the sources or the outputs.
    source_names, target_names = (set(table.get_cells(index)) for index in endpoint_columns)
    is_guessed = "target" not in spec.graph.model_fields_set and len(table.names) > 2
    if is_guessed and not spec.links and target_names.isdisjoint({*source_names, *spec.outputs}):
        examples = format_names(sorted(target_names), 3)
        raise InputError(
            f"{spec.graph.file}: column {endpoint_columns[1] + 1} ({examples}) "
            "contains no source and no output; name the column of targets as graph.target"
        )
    return table


def _find_endpoint_columns(spec: schema.GraphFile, table: Table) -> list[int]:
    """Return the source and target columns: from `spec`, the header, or else the first two."""
    named_columns = complete_indices(
        match_column_indices(_ENDPOINT_HEADERS, [(name,) for name in table.names])
    )
    if named_columns and not spec.model_fields_set & {"source", "target"}:
        return named_columns
    return [table.find_column(spec.source), table.find_column(spec.target)]


def _read_edge_list(spec: schema.GraphFile, table: Table) -> _NumberedEdges:
    sources, targets = map(table.get_cells, _find_endpoint_columns(spec, table))
    weight_index = table.find_column(spec.weight) if spec.weight else None
    try:
        weights = (
            repeat(None) if weight_index is None else table.parse_numbers(weight_index).tolist()
        )
    except InputError as error:  # its fix names keys of `data`, which do not apply to a graph
        raise InputError(error.problem, "write each weight as a number, such as 0.5") from None
    columns = {
        name: table.get_cells(index)
        for index, name in enumerate(table.names)
        if name.lower() in _ATTRIBUTE_COLUMNS and index != weight_index
    }
    edges: _NumberedEdges = []
    rows = zip(sources, targets, weights, table.lines.tolist(), *columns.values())
    for source, target, weight, line, *cells in rows:
        try:
            if not source or not target or (weight is not None and isnan(weight)):
                raise InputError("a name or the weight is empty; fill it in")
            if not cells:  # the common case, without the cost of parsing attributes
                edges.append((line, Edge(source, target, weight, False, None, None)))
            elif edge := read_edge(source, target, dict(zip(columns, cells)), None, {}):
                edges.append((line, edge._replace(weight=weight)))
        except InputError as error:
            raise InputError(f"{spec.file}, line {line}: {error}") from None
    return edges


def _build_neuron(name: str, attributes: Attributes) -> schema.Neurons:
    keys = {"activation", "aggregation", "threshold", "bias", *MASK_KEYS}
    fields = {key: value for key, value in attributes.items() if key in keys}
    key = "bias" if "bias" in attributes else "threshold"
    flags = {flag: attributes[flag] for flag in ("frozen", "share") if attributes.get(flag)}
    default = None if fields.get("aggregation", "sum") == "sum" else False
    if flags and fields.get(key, default) is not False:
        fields[key] = {"value": fields.get(key), **flags}
    try:
        return schema.Neurons.model_validate(fields)
    except ValidationError as failure:
        issue = next(translate_schema_errors(failure, fields, schema.Neurons))
        raise InputError(f"the {issue.path[0]} of node {name!r}: {issue.message}") from None


def _merge_duplicate_edges(edges: _NumberedEdges, spec: schema.GraphFile) -> list[Edge]:
    merged: dict[tuple[str, str, int | None], tuple[int | None, Edge]] = {}
    for line, edge in edges:
        key = edge.source, edge.target, edge.delay
        first_line, first = merged.setdefault(key, (line, edge))
        if first is edge:
            continue
        if spec.repeats == "error":
            lines = f", lines {first_line} and {line}" if line else ""
            raise InputError(
                f"{spec.file}{lines}: {edge.source} -> {edge.target} is listed twice; "
                "keep one, or add `repeats: sum`"
            )
        if edge.weight is not None:
            merged[key] = first_line, first._replace(weight=(first.weight or 0) + edge.weight)
    return [edge for _, edge in merged.values()]
