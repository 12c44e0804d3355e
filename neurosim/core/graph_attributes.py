"""The node and edge attributes of a networkx graph or a graph file, parsed and validated."""

import difflib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from math import isnan
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from neurosim.core.parameters import to_finite_float
from neurosim.errors import InputError

type Attributes = dict[str, Any]

MASK_KEYS = ("dropout", "clamp")  # an input may have these too
NEURON_KEYS = ("activation", "aggregation", "threshold", "bias", "frozen", "share", "label")
NODE_KEYS = (*NEURON_KEYS, *MASK_KEYS, "role", "output", "enabled", "table_offset", "table_scale")
_EDGE_KEYS = ("frozen", "share", "delay", "enabled")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_LAYOUT_KEYS = ("shape", "height")  # close to `share` and `weight`, but not misspellings
# Attributes of other tools that would change the result, each with its only supported value.
# `aggregation` and `dropout` are unsupported only on edges.
_UNSUPPORTED: dict[str, Any] = {
    "aggregation": "sum",
    "response": 1,
    "gain": 1,
    "dropout": 0,
    "trainable": True,
    "requires_grad": True,
    "disabled": False,
}
# Other tools' names for an attribute that are not close to it in spelling.
_SYNONYMS = {
    "theta": "threshold",
    "agg": "aggregation",
    "aggregation_function": "aggregation",
    "act": "activation",
    "activation_function": "activation",
    "transfer_function": "activation",
}


class Edge(NamedTuple):
    """An enabled edge. Its first five fields are those of a `Link`."""

    source: Any
    target: Any
    weight: float | None
    frozen: bool
    share: str | None
    delay: int | None


class _AttributeSchema(NamedTuple):
    """The supported keys of nodes or of edges, and the graph's defaults for them."""

    keys: tuple[str, ...]
    defaults: Mapping[Any, Any]

    def select_attributes(self, data: Mapping[Any, Any]) -> Attributes:
        """Return the supported attributes of `data`, merged over the defaults."""
        if not self.defaults and all(key in self.keys for key in data):  # the common case
            return _drop_empty_values(data)
        explicit = self._normalize_keys(data)
        # networkx reads an empty <default/> as "None".
        defaults = self._normalize_keys({k: v for k, v in self.defaults.items() if v != "None"})
        if explicit.keys() & {"bias", "threshold"}:  # two spellings of one parameter
            defaults = {k: v for k, v in defaults.items() if k not in ("bias", "threshold")}
        merged = defaults | explicit
        for key, value in merged.items():
            if key in self.keys:
                continue
            if key in _UNSUPPORTED and _parse_scalar(value) != (supported := _UNSUPPORTED[key]):
                raise InputError(f"{key}={value!r} is not supported; only {supported!r} is")
            if (match := _find_intended_key(key, self.keys)) and match not in merged:
                raise InputError(f"unknown attribute {key!r}; rename it to {match!r}, or remove it")
        return {key: value for key, value in merged.items() if key in self.keys}

    def _normalize_keys(self, data: Mapping[Any, Any]) -> Attributes:
        """Lowercase the keys, and drop empty values. An exact key overrides its other spellings."""
        present = _drop_empty_values(data)
        spellings = {key.lower(): key for key in self.keys}
        normalized = {spellings.get(name := str(k).lower(), name): v for k, v in present.items()}
        return normalized | {key: present[key] for key in self.keys if key in present}


def read_nodes(graph: nx.DiGraph) -> dict[Any, Attributes]:
    """Return the supported attributes of each enabled node.

    Raises
    ------
    InputError
        If an attribute is invalid, misspelled or unsupported.
    """
    schema, nodes = _AttributeSchema(NODE_KEYS, graph.graph.get("node_default", {})), {}
    for node, data in graph.nodes(data=True):
        # igraph and pandas write NaN for an attribute that a node lacks.
        present = {k: v for k, v in data.items() if not (isinstance(v, float) and isnan(v))}
        try:
            attributes = schema.select_attributes(present)
            if _parse_flag(attributes, "enabled", True):
                nodes[node] = _parse_node(attributes)
        except InputError as error:
            raise InputError(f"node {node!r}: {error}") from None
    return nodes


def read_edges(graph: nx.DiGraph, nodes: Mapping[Any, Any], weight_key: str | None) -> list[Edge]:
    """Return the enabled edges between `nodes`, with the weights under `weight_key`.

    Raises
    ------
    InputError
        If an attribute is invalid, misspelled or unsupported.
    """
    defaults = graph.graph.get("edge_default", {})
    edges = (
        read_edge(source, target, data, weight_key, defaults)
        for source, target, data in graph.edges(data=True)
        if source in nodes and target in nodes
    )
    return [edge for edge in edges if edge]


def read_edge(
    source: Any,
    target: Any,
    data: Mapping[Any, Any],
    weight_key: str | None,
    defaults: Mapping[Any, Any],
) -> Edge | None:
    """Return the edge with the attributes `data`, or None if it is disabled.

    Parameters
    ----------
    weight_key
        The attribute that holds the weight. None leaves the weight uninitialized.
    defaults
        The graph's default edge attributes.

    Raises
    ------
    InputError
        If an attribute is invalid, misspelled or unsupported.
    """
    keys = _EDGE_KEYS if weight_key is None else (*_EDGE_KEYS, weight_key)
    try:
        attributes = _AttributeSchema(keys, defaults).select_attributes(data)
        if not _parse_flag(attributes, "enabled", True):
            return None
        weight = _parse_number(attributes, weight_key)
        delay = _parse_number(attributes, "delay")
        if delay is not None and (delay < 0 or not delay.is_integer()):
            raise InputError(f"delay={delay:g} is not a whole number of time steps")
        frozen = _parse_flag(attributes, "frozen", False)
    except InputError as error:
        raise InputError(f"{source} -> {target}: {error}") from None
    share = str(attributes["share"]) if "share" in attributes else None
    return Edge(source, target, weight, frozen, share, None if delay is None else int(delay))


def select_by_role(nodes: Mapping[Any, Attributes], role: str) -> list[Any]:
    """Return the nodes with `role`, sorted by their `output` attribute if all have one."""
    selected = [node for node, attributes in nodes.items() if attributes.get("role") == role]
    if all("output" in nodes[node] for node in selected):
        selected.sort(key=lambda node: nodes[node]["output"])
    return selected


def _parse_node(attributes: Attributes) -> Attributes:
    parsed = attributes | {"frozen": _parse_flag(attributes, "frozen", False)}
    for key in attributes.keys() & {"label", "share"}:
        parsed[key] = str(attributes[key])
    if "role" in parsed:
        role = parsed["role"] = str(parsed["role"]).strip().lower()
        if role == "bias" or _find_intended_key(role, ("input", "output")):
            raise InputError(f"role={role!r} is not supported; use input, hidden or output")
    if not isinstance(_parse_scalar(attributes.get("output")), float | int):
        parsed.pop("output", None)  # another tool's attribute of that name
    for key in parsed.keys() & {"threshold", "bias", "output", "table_offset", "table_scale"}:
        value = _parse_scalar(parsed[key])
        is_flag = isinstance(value, bool) and (key == "output" or not value)
        parsed[key] = value if is_flag else to_finite_float(value, key)
    for key in parsed.keys() & MASK_KEYS:
        parsed[key] = to_finite_float(_parse_scalar(parsed[key]), key)
    if "aggregation" in parsed:
        parsed["aggregation"] = str(parsed["aggregation"]).strip().lower()
    if "threshold" in parsed and parsed.get("bias") is False:
        del parsed["bias"]  # igraph writes false for a boolean that a node lacks
    return parsed


def _parse_scalar(value: Any) -> Any:
    """Convert a numpy scalar, or a string that spells a boolean or a number."""
    if not isinstance(value, str):
        return value.item() if isinstance(value, np.generic) else value
    text = value.strip().lower()
    with suppress(ValueError):
        return float(text)
    return _BOOLEANS.get(text, text)


def _parse_number(attributes: Attributes, key: str | None) -> float | None:
    if key is None or key not in attributes:
        return None
    return to_finite_float(_parse_scalar(attributes[key]), key)


def _parse_flag(attributes: Attributes, key: str, default: bool) -> bool:
    if key not in attributes:
        return default
    if (value := _parse_scalar(attributes[key])) not in (True, False):
        raise InputError(f"{key}={attributes[key]!r} is not a boolean; write true or false")
    return bool(value)


def _drop_empty_values(data: Mapping[Any, Any]) -> Attributes:
    return {k: v for k, v in data.items() if (v != "" if isinstance(v, str) else v is not None)}


@cache
def _find_intended_key(key: str, supported_keys: tuple[str, ...]) -> str | None:
    """Return the supported key of which `key` is a misspelling or a synonym."""
    if key in supported_keys or key in _UNSUPPORTED or key in _LAYOUT_KEYS:
        return None
    if _SYNONYMS.get(key) in supported_keys:
        return _SYNONYMS[key]
    # A label changes no result, and only the exporter writes the other two.
    candidates = set(supported_keys) - {"label", "table_offset", "table_scale"}
    return next(iter(difflib.get_close_matches(key, candidates, n=1, cutoff=0.8)), None)
