"""Convert every form of the `network` section to one plan of declarations and connections."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from neurosim.core import LOSSES
from neurosim.core.naming import format_cell_part
from neurosim.data import Encoding
from neurosim.errors import format_names
from neurosim.scenario import schema
from neurosim.scenario.parsing.issues import IssueCollector
from neurosim.scenario.topology.cells import CELL_TYPES
from neurosim.schema_errors import KeyPath

ARROW = "->"
INPUTS = "inputs"

GROUP_KEYS = ("size", "convolution", "pool", *CELL_TYPES)
"""The keys of `schema.Neurons` that make a group."""

_LAYER_KEYS = ("output_activation", "dropout", "weights", "thresholds", "biases", "tied")
_GRAPH_KEYS = ("neurons", "outputs", "links", "graph")
_WEIGHT_FIELDS = ("frozen", "share", "delay", "from")


class Declaration(NamedTuple):
    """A neuron or a group, with the path of the key that declares it."""

    path: KeyPath
    name: str
    neurons: schema.Neurons
    cell_part: str | None = None
    """The part of each recurrent cell that the group holds, such as `forget`."""


class Connection(NamedTuple):
    """The links between two neurons or groups. `delay` is None if the scenario omits it."""

    path: KeyPath
    source: str
    target: str
    value: Any = None
    frozen: bool = False
    share: str | None = None
    delay: int | None = None
    tied: str | None = None
    is_elementwise: bool = False
    """Whether each member links only to the target with the same index."""

    @property
    def endpoints(self) -> tuple[str, str]:
        """The source and the target."""
        return self.source, self.target


@dataclass
class NetworkPlan:
    """The network of one time step. Groups are not expanded, so it is as small as its text."""

    inputs: int | list[str] | schema.Grid | None = None
    input_group: str | None = INPUTS
    declarations: list[Declaration] = field(default_factory=list)
    connections: list[Connection] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    delayed_file_links: set[tuple[str, str]] = field(default_factory=set)
    """The endpoints of each link of a graph file that has a delay."""
    notes: list[str] = field(default_factory=list)
    encoding: Encoding | None = None
    """The table encoding that an exported graph file stores."""
    loss: str | None = None
    """The loss that an exported graph file stores."""


def is_layered(spec: schema.Network) -> bool:
    """Return whether the network is given as `layers` or `hidden`."""
    return spec.layers is not None or spec.hidden is not None


def has_no_default_bias(spec: schema.Network) -> bool:
    """Return whether `biases: false` or `thresholds: false` applies to undeclared values."""
    values = spec.biases, spec.thresholds
    return False in values and not any(values)


def validate_network_form(spec: schema.Network, issues: IssueCollector) -> None:
    """Raise `issues` if `spec` mixes the keys of the layered form and of the graph form."""
    given_keys, initial_count = spec.model_fields_set, len(issues.found)
    if is_layered(spec):
        form = "hidden" if spec.layers is None else "layers"
        exclusive_keys = [*_GRAPH_KEYS, *(("hidden", "inputs") if form == "layers" else ())]
        if conflicts := [key for key in exclusive_keys if key in given_keys]:
            message = f"makes plain layers, so it cannot be used with {format_names(conflicts)}"
            issues.add(("network", form), f"{message}; remove one or the other")
        if spec.thresholds is not None and spec.biases is not None:
            issues.add(("network", "biases"), "a bias is −θ; give thresholds or biases, not both")
    else:
        allowed = ("biases", "thresholds") if has_no_default_bias(spec) else ()
        for key in (key for key in _LAYER_KEYS if key in given_keys and key not in allowed):
            issues.add(("network", key), "works only with 'layers' or 'hidden'; remove it")
        if not spec.neurons and not spec.graph:
            issues.add(("network",), "has no neurons; give layers, hidden, neurons or graph")
    if len(issues.found) > initial_count:
        raise issues


def plan_network(
    document: schema.Document,
    graph_plan: NetworkPlan,
    get_widths: Callable[[], tuple[int, int]],
    issues: IssueCollector,
) -> NetworkPlan:
    """Return the plan of the `network` section.

    Parameters
    ----------
    document
        The scenario, with its defaults resolved.
    graph_plan
        The plan of the graph file, or an empty one. It is extended in place.
    get_widths
        Returns the data's input and output counts. It is called only if the section omits one.
    issues
        Receives the invalid entries.
    """
    spec = document.network
    if is_layered(spec):
        output_count = spec.layers[-1] if spec.layers else get_widths()[1]
        plan = _plan_layers(spec, output_count, document.training.loss, issues)
        if spec.unroll and spec.unroll > 1:
            _add_recurrent_links(plan, spec.unroll)
    else:
        plan = _add_explicit_entries(graph_plan, spec, issues)
        if document.state:  # a saved model lists all its groups
            plan.input_group = None
    if plan.inputs is None:
        plan.inputs = get_widths()[0]
    return plan


def _add_explicit_entries(
    plan: NetworkPlan, spec: schema.Network, issues: IssueCollector
) -> NetworkPlan:
    """Add `neurons` and `links` to `plan`. An entry from a graph file or a cell is merged."""
    plan.inputs = plan.inputs or spec.inputs
    plan.outputs = spec.outputs or plan.outputs
    declarations = {declaration.name: declaration for declaration in plan.declarations}
    for name, neurons in spec.neurons.items():
        entry = Declaration(("network", "neurons", name), name, neurons or schema.Neurons())
        for new in _expand_cells(entry, plan, spec.unroll, issues):
            if old := declarations.get(new.name):
                generated, explicit = (new, old) if new.cell_part else (old, new)
                new = _merge_declarations(generated, explicit)
            declarations[new.name] = new
    plan.declarations = list(declarations.values())

    file_indices = {
        connection.endpoints: index for index, connection in enumerate(plan.connections)
    }
    for path, endpoints, weight in _list_explicit_links(spec, issues):
        if endpoints in file_indices:
            old_link = plan.connections[file_indices[endpoints]]
            changes = {"value": weight}
            if isinstance(weight, schema.Weight):
                changes = weight.model_dump(exclude_unset=True)
            if changes.get("delay", old_link.delay) == old_link.delay:
                plan.connections[file_indices.pop(endpoints)] = old_link._replace(
                    path=path, **changes
                )
                continue
        plan.connections.append(_make_connection(path, *endpoints, weight))
    return plan


def _merge_declarations(generated: Declaration, explicit: Declaration) -> Declaration:
    old, new = (
        d.neurons.model_dump(exclude_unset=True, by_alias=True) for d in (generated, explicit)
    )
    neurons = schema.Neurons.model_validate(merge_fields(old, new))
    return generated._replace(path=explicit.path, neurons=neurons)


def _expand_cells(
    entry: Declaration, plan: NetworkPlan, step_count: int | None, issues: IssueCollector
) -> Iterator[Declaration]:
    """Yield `entry`, or a group for each part of its cells and add their links to `plan`."""
    path, name, neurons, _ = entry
    cell_type = next((key for key in CELL_TYPES if getattr(neurons, key)), None)
    if cell_type is None:
        yield entry
        return
    cells = getattr(neurons, cell_type)
    overrides = neurons.model_dump(exclude_defaults=True, exclude={cell_type})
    allowed_keys = {"dropout", "clamp", *(("activation", "bias") if cell_type == "rnn" else ())}
    if conflicts := sorted(overrides.keys() - allowed_keys):
        message = f"{cell_type} cannot be used with {format_names(conflicts)}; remove one of them"
        raise issues.add_fatal(path, message)
    if (step_count or 1) < 2:
        message = "needs `unroll` of 2 or more steps; add `unroll: 20` under network"
        raise issues.add_fatal((*path, cell_type), message)
    for part_name, part in CELL_TYPES[cell_type].items():
        group = format_cell_part(name, part_name)
        fields = {"size": cells.size, **part.fields, **({} if part_name else overrides)}
        if part_name == "forget":
            fields["bias"] = cells.forget_bias
        yield Declaration(path, group, schema.Neurons.model_validate(fields), part_name)
        link_path = (*path, cell_type)
        if part.reads_sources:
            plan.connections += [Connection(link_path, source, group) for source in cells.sources]
        if part.is_recurrent:
            plan.connections.append(Connection(link_path, name, group, delay=1))
        for source, weight, delay in part.terms:
            link = Connection(link_path, format_cell_part(name, source), group, weight, frozen=True)
            plan.connections.append(link._replace(delay=delay, is_elementwise=True))


def _list_explicit_links(
    spec: schema.Network, issues: IssueCollector
) -> Iterator[tuple[KeyPath, tuple[str, str], Any]]:
    """Yield the path, the endpoints and the weight of each entry of `links`."""
    if isinstance(spec.links, list):
        for index, link in enumerate(spec.links):
            yield ("network", "links", index), (link.source, link.target), link
        return
    for text, weight in spec.links.items():
        if endpoints := split_arrow(text):
            yield ("network", "links", text), endpoints, weight
        else:
            issues.add(("network", "links", text), "write one link a line, as `source -> target`")


def merge_fields(old: Any, new: Any) -> Any:
    """Merge the plain data of a neuron, a link or a threshold. Fields of `new` take precedence.

    A bare value is short for `{value: ...}`. `false`, for no threshold, replaces all fields.
    """
    if old is None or isinstance(old, bool) or isinstance(new, bool):
        return new
    if not isinstance(new, dict):
        has_flags = isinstance(old, dict) and not old.keys().isdisjoint(_WEIGHT_FIELDS)
        return old | {"value": new} if has_flags else new
    merged = dict(old) if isinstance(old, dict) else {"value": old}
    if not CELL_TYPES.keys().isdisjoint(new):  # one type of cell replaces another
        merged = {key: item for key, item in merged.items() if key in new or key not in CELL_TYPES}
    for key, opposite in ("threshold", "bias"), ("bias", "threshold"):
        if key in new and key not in merged and opposite in merged and opposite not in new:
            merged[key] = _negate_value(merged.pop(opposite))
    return merged | {key: merge_fields(merged.get(key), value) for key, value in new.items()}


def _negate_value(parameter: Any) -> Any:
    """Convert a threshold to a bias, or back."""
    if isinstance(parameter, dict):
        return parameter | {"value": _negate_value(parameter.get("value"))}
    if isinstance(parameter, list):
        return [_negate_value(item) for item in parameter]
    is_number = isinstance(parameter, int | float) and not isinstance(parameter, bool)
    return -parameter if is_number else parameter


def split_arrow(text: str) -> tuple[str, str] | None:
    """Return the two names in `a -> b` or `a → b`, or None if `text` has another form."""
    endpoints = tuple(map(str.strip, text.split(ARROW if ARROW in text else "→")))
    return endpoints if len(endpoints) == 2 and all(endpoints) else None


def _plan_layers(
    spec: schema.Network, output_count: int, loss: str, issues: IssueCollector
) -> NetworkPlan:
    """Return fully connected layers. `output_count` is the size of the last one."""
    form = "layers" if spec.layers else "hidden"
    sizes = spec.layers[1:] if spec.layers else [*(spec.hidden or []), output_count]
    names = ["h"] if len(sizes) == 2 else [f"h{k}" for k in range(1, len(sizes))]
    names.append("y")
    plan = NetworkPlan(
        spec.layers[0] if spec.layers else spec.inputs, input_group="x", outputs=["y"]
    )

    def get_layer_values(key: str) -> list[tuple[KeyPath, Any]]:
        values = getattr(spec, key)
        if isinstance(values, list) and len(values) == len(sizes):
            return [(("network", key, k), value) for k, value in enumerate(values)]
        if isinstance(values, list):
            issues.add(
                ("network", key),
                f"has {len(values)} entries, but {len(sizes)} layers follow the inputs; "
                "give one for each",
            )
        return [(("network", form), False if values is False else None)] * len(sizes)

    output_activation = spec.output_activation or LOSSES[loss].output_activation
    key, list_key = ("threshold", "thresholds") if spec.biases is None else ("bias", "biases")
    for name, size, (path, value) in zip(names, sizes, get_layer_values(list_key)):
        fields = {
            "size": size,
            "activation": output_activation if name == "y" else None,
            "dropout": 0.0 if name == "y" else spec.dropout,
            key: value,
        }
        plan.declarations.append(Declaration(path, name, schema.Neurons.model_construct(**fields)))
    pairs = list(pairwise(["x", *names]))
    for k, (endpoints, (path, weight)) in enumerate(zip(pairs, get_layer_values("weights"))):
        connection = _make_connection(path, *endpoints, weight)
        if spec.tied and 2 * k >= len(pairs):
            connection = connection._replace(tied=f" {ARROW} ".join(pairs[-1 - k]))
        plan.connections.append(connection)
    if spec.tied and len(pairs) % 2:
        issues.add(("network", "tied"), "needs a middle layer, as in layers: [8, 3, 8]")
    return plan


def _add_recurrent_links(plan: NetworkPlan, step_count: int) -> None:
    """Link the time steps of a layered plan, which has no key to declare a delayed link.

    Each hidden layer feeds itself one step later (Elman, 1990). Without a hidden layer, the
    outputs read the inputs of every earlier step.
    """
    path = ("network", "unroll")
    if hidden := [declaration.name for declaration in plan.declarations[:-1]]:
        links = [Connection(path, name, name, delay=1) for name in hidden]
    else:
        endpoints = plan.connections[0].endpoints
        links = [Connection(path, *endpoints, delay=delay) for delay in range(1, step_count)]
    plan.connections += links
    descriptions = dict.fromkeys(f"{link.source} -> {link.target}" for link in links)
    plan.notes.append(f"linked the time steps with delayed links: {', '.join(descriptions)}")


def _make_connection(path: KeyPath, source: str, target: str, weight: Any) -> Connection:
    if not isinstance(weight, schema.Weight):
        return Connection(path, source, target, weight)
    delay = weight.delay if "delay" in weight.model_fields_set else None
    return Connection(
        path, source, target, weight.value, weight.frozen, weight.share, delay, weight.tied
    )
