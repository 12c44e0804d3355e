"""The network: neurons and links in a networkx DiGraph that is always acyclic."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosim import hooks
from neurosim.core import conversion
from neurosim.core.activations import ACTIVATIONS, Activation, get_activation
from neurosim.core.aggregations import SUM, Aggregation, get_aggregation
from neurosim.core.graph import NeuronGraph
from neurosim.core.naming import Group, to_name_list
from neurosim.core.neuron import Neuron
from neurosim.core.parameters import UNINITIALIZED, Parameter, ParameterTable, to_finite_float
from neurosim.core.wiring import Wiring
from neurosim.errors import InputError, format_names, format_suggestion

DEFAULT = sentinel("DEFAULT")


class Link(NamedTuple):
    """The arguments of one link for `Network.add_links`."""

    source: str
    target: str
    weight: float | None = None
    frozen: bool = False
    share: str | None = None


class Structure(NamedTuple):
    """A snapshot of a Network without its parameters' values. It shares the Neuron objects."""

    neurons: tuple[tuple[Neuron, Activation, Aggregation, float, float | None], ...]
    links: tuple[tuple[str, tuple[str, ...], tuple[Parameter, ...]], ...]  # by source
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    groups: dict[str, Group]
    shares: dict[str, Parameter]
    is_threshold: bytes
    removed: tuple[int, ...]
    links_follow_declaration: bool


class Network:
    """Any acyclic graph of neurons. A call that raises InputError changes nothing.

    >>> net = Network()
    >>> x, y = net.add_input("x"), net.add_output("y", threshold=0.5)
    >>> net.link("x", "y", weight=0.2)
    >>> y.weights, x.downstream
    ({'x': 0.2}, [<Neuron y: sigmoid, θ=0.5>])
    """

    def __init__(self) -> None:
        self.parameters = ParameterTable()
        self.groups: dict[str, Group] = {}  # for display; no computation reads them
        self.neurons: dict[str, Neuron] = {}  # by name, in the order of declaration
        self.active_sample_token: object = None  # identifies the sample that the neurons hold
        self._graph = NeuronGraph()
        self._inputs: dict[str, int] = {}  # each with its position, from 1
        self._outputs: dict[str, int] = {}
        self._wiring: Wiring | None = None
        self._links_follow_declaration = True  # while true, no cycle is possible

    # Building.

    def add_input(self, name: str, *, label: str | None = None) -> Neuron:
        """Add an input, and return it. `label` names what it represents, such as a column."""
        self._validate_new_name(name)
        self._inputs[name] = len(self._inputs) + 1
        return self._insert(Neuron(self, name, ACTIVATIONS["linear"], None, label))

    def add_neuron(
        self,
        name: str,
        activation: str | Activation | None = None,
        threshold: float | Literal[False] | DEFAULT | None = DEFAULT,
        *,
        aggregation: str | Aggregation = "sum",
        dropout: float = 0.0,
        bias: float | Literal[False] | None = None,
        frozen: bool = False,
        share: str | None = None,
        label: str | None = None,
        neuron_class: type[Neuron] = Neuron,
    ) -> Neuron:
        """Add a neuron, and return it.

        Parameters
        ----------
        name
            A name that no other neuron has.
        activation
            The name of a built-in activation, or an Activation. The default is `sigmoid` for a sum,
            and `linear` for the other aggregations.
        threshold, bias
            θ, or the bias −θ: a number, None for a random initial value, or False for none. By
            default, only a sum has a threshold.
        aggregation
            `sum`, `product`, `max` or `distance`.
        dropout
            The probability that the output is 0 in a training sample.
        frozen, share
            Whether training leaves the threshold unchanged, and its name if it is shared.
        label
            What the neuron represents, such as a class.
        neuron_class
            Neuron, or a subclass with its own formulas.

        Raises
        ------
        InputError
            If `name` is in use, or another argument is not valid.
        """
        self._validate_new_name(name)
        is_sum = get_aggregation(aggregation) == SUM
        function = get_activation(
            activation if activation is not None else "sigmoid" if is_sum else "linear"
        )
        if bias is not None:
            if threshold is not None and threshold is not DEFAULT:
                raise InputError(f"{name} has both a threshold and a bias, which is −θ; give one")
            threshold = False if bias is False else -to_finite_float(bias, "a bias")
        if threshold is DEFAULT:
            threshold = None if is_sum else False
        table = self.parameters
        savepoint = table.create_savepoint()
        try:
            theta = None if threshold is False else table.add(threshold, frozen, share, True)
            neuron = neuron_class(self, name, function, theta, label)
            neuron.aggregation, neuron.dropout = get_aggregation(aggregation), dropout
            return self._insert(neuron)
        except BaseException:
            table.roll_back(savepoint)
            raise

    def add_output(self, name: str, *args: Any, **keywords: Any) -> Neuron:
        """Add a neuron as `add_neuron` does, make it the next output, and return it."""
        neuron = self.add_neuron(name, *args, **keywords)
        self._outputs[name] = len(self._outputs) + 1
        return neuron

    def set_outputs(self, names: Sequence[str]) -> None:
        """Make exactly these neurons the outputs, in this order."""
        names = to_name_list(names)
        for name in names:
            if self[name].is_input:
                raise InputError(f"{name} is an input; link it to a neuron and output that")
        if len(set(names)) < len(names):
            raise InputError(f"an output is listed twice in {list(names)}; list each once")
        self._outputs = _number_names(names)
        self.invalidate_caches()

    def link(
        self,
        source: str,
        target: str,
        weight: float | None = None,
        *,
        frozen: bool = False,
        share: str | None = None,
    ) -> None:
        """Add a link from `source` to `target`.

        Parameters
        ----------
        source, target
            The names of two neurons.
        weight
            A number, or None for a random initial value. Into a `product` or `max` neuron, None
            means a frozen weight of 1.
        frozen
            Whether training leaves the weight unchanged.
        share
            A name for the weight. All links with the same `share` use one weight.

        Raises
        ------
        InputError
            If the link exists, ends at an input, or closes a cycle.
        """
        self.add_links([Link(source, target, weight, frozen, share)])

    def add_links(self, links: Iterable[Link | tuple[Any, ...]]) -> None:
        """Add many links, each given as the arguments of `link`, with one search for cycles."""
        added: list[tuple[str, str]] = []
        savepoint, follows_declaration = (
            self.parameters.create_savepoint(),
            self._links_follow_declaration,
        )
        try:
            for link in links:
                source, target, weight, frozen, share = Link(*link)
                follows_declaration &= self._validate_new_link(source, target)
                default_weight = self.neurons[target].aggregation.default_weight
                if weight is None and share is None and default_weight is not None:
                    weight, frozen = default_weight, True
                parameter = self.parameters.add(weight, frozen, share, False)
                added.append((source, target))
                self._graph.insert_links(source, (target,), (parameter,))
            if added and not follows_declaration:
                self._graph.validate_acyclic(added)
        except BaseException:
            for source, target in added:
                self._graph.remove_links(source, (target,))
            self.parameters.roll_back(savepoint)
            raise
        self._links_follow_declaration = follows_declaration
        self.invalidate_caches()

    def link_all(
        self,
        sources: Sequence[str],
        targets: Sequence[str],
        weights: ArrayLike | None = None,
        *,
        frozen: bool = False,
    ) -> None:
        """Link every source to every target. `weights` is one number, or a row for each source."""
        sources, targets = to_name_list(sources), to_name_list(targets)
        matrix = _to_weight_matrix(weights, len(sources), len(targets))
        has_default = weights is None and any(self[t].aggregation.default_weight for t in targets)
        if has_default or not self._can_link_in_bulk(sources, targets):
            self.add_links(
                (source, target, None if weights is None else weight, frozen)
                for source, row in zip(sources, matrix.tolist())
                for target, weight in zip(targets, row)
            )
            return
        savepoint = self.parameters.create_savepoint()
        try:
            for source, row in zip(sources, matrix):
                self._graph.insert_links(source, targets, self.parameters.add_weights(row, frozen))
        except BaseException:
            for source in sources:
                self._graph.remove_links(source, targets)
            self.parameters.roll_back(savepoint)
            raise
        self.invalidate_caches()

    def link_parameters(self, target: str, weights: Mapping[str, Parameter]) -> None:
        """Link earlier neurons to `target`, with `weights` from `parameters.add`, by source.

        This is the fast path for many shared weights. Raises InputError if a link is invalid.
        """
        if weights and not self._can_link_in_bulk(list(weights), [target]):
            raise InputError(f"each source must be declared before {target}, and not linked to it")
        for source, weight in weights.items():
            self._graph.insert_links(source, (target,), (weight,))
        self.invalidate_caches()

    def unlink(self, source: str, target: str) -> None:
        """Remove the link from `source` to `target`. Raises InputError if there is none."""
        weight = self.weight(source, target)
        self._graph.remove_links(source, (target,))
        self._release_parameters([weight])

    def remove(self, name: str) -> list[tuple[str, str]]:
        """Remove the neuron `name` and its links, and return each link as (source, target).

        Raises
        ------
        InputError
            If there is no such neuron, or it is the only output.
        """
        threshold, graph = self[name].threshold_parameter, self._graph
        if self.outputs == [name]:
            raise InputError(f"cannot remove {name}, the only output; a network needs one")
        links = [*graph.in_edges(name), *graph.out_edges(name)]
        weights = [*graph.get_incoming(name).values(), *graph.get_outgoing(name).values()]
        graph.remove_node(name)
        del self.neurons[name]
        self._inputs = _number_names(other for other in self._inputs if other != name)
        self._outputs = _number_names(other for other in self._outputs if other != name)
        self.groups = {
            key: Group(names) if name in group.names else group  # its shape does not fit
            for key, group in self.groups.items()
            if (names := tuple(other for other in group.names if other != name))
        }
        self._release_parameters(weights if threshold is None else [*weights, threshold])
        return links

    def _release_parameters(self, parameters: list[Parameter]) -> None:
        """Remove `parameters` from the table, except shared ones that still have a use."""
        unused = {parameter.index: parameter for parameter in parameters}
        if any(parameter.share is not None for parameter in parameters):
            for neuron in self:
                weights = self._graph.get_incoming(neuron.name).values()
                for parameter in (*weights, neuron.threshold_parameter):
                    if parameter is not None:
                        unused.pop(parameter.index, None)
        self.parameters.remove(unused.values())
        self.invalidate_caches()

    def get_structure(self) -> Structure:
        """Return a snapshot for `set_structure`."""
        table, links = self.parameters, map(self._graph.get_outgoing, self.neurons)
        return Structure(
            tuple((n, n.activation, n.aggregation, n.dropout, n.clamp) for n in self),
            tuple((n, tuple(out), tuple(out.values())) for n, out in zip(self.neurons, links)),
            tuple(self._inputs), tuple(self._outputs), dict(self.groups), dict(table.shares),
            bytes(table.is_threshold), tuple(table.removed), self._links_follow_declaration,
        )  # fmt: skip

    def set_structure(self, structure: Structure) -> None:
        """Restore a snapshot of this network. The caller must restore the parameters' values."""
        self._graph.clear()
        self.neurons.clear()
        self._inputs, self._outputs = map(_number_names, (structure.inputs, structure.outputs))
        for neuron, activation, aggregation, dropout, clamp in structure.neurons:
            if not self._insert(neuron).is_input:
                neuron.activation, neuron.aggregation = activation, aggregation
            neuron.dropout, neuron.clamp = dropout, clamp
        for links in structure.links:
            self._graph.insert_links(*links)
        self.groups, table = dict(structure.groups), self.parameters
        table.resize(structure.is_threshold)
        table.shares, table.removed = dict(structure.shares), list(structure.removed)
        self._links_follow_declaration = structure.links_follow_declaration

    def invalidate_caches(self) -> None:
        """Discard everything that was derived from the structure."""
        self._wiring = None
        self._graph.__networkx_cache__.clear()

    def _insert(self, neuron: Neuron) -> Neuron:
        self.neurons[neuron.name] = neuron
        self._graph.insert_neuron(neuron)
        self.invalidate_caches()
        return neuron

    def _validate_new_name(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{name!r} cannot name a neuron; give a string such as 'h1'")
        if name in self._graph:
            raise InputError(f"there is already a neuron {name!r}; choose another name")

    def _validate_new_link(self, source: str, target: str) -> bool:
        """Raise InputError for an invalid link, or return whether `source` was declared first."""
        follows_declaration = self._get_rank(source) < self._get_rank(target)
        if target in self._inputs:
            raise InputError(f"{source} -> {target} leads into an input; link to a neuron")
        if target in self._graph.get_outgoing(source):
            raise InputError(f"{source} -> {target} is linked twice; keep one")
        return follows_declaration

    def _can_link_in_bulk(self, sources: Sequence[str], targets: Sequence[str]) -> bool:
        """Return whether all these links are certainly valid, and so need no separate tests."""
        target_set = set(targets)
        return (
            self._links_follow_declaration
            and max(map(self._get_rank, sources), default=-1)
            < min(map(self._get_rank, targets), default=0)
            and (len(set(sources)), len(target_set)) == (len(sources), len(targets))
            and self._inputs.keys().isdisjoint(target_set)
            and all(self._graph.get_outgoing(s).keys().isdisjoint(target_set) for s in sources)
        )

    def _get_rank(self, name: str) -> int:
        return self._get_node(name).rank

    def _get_node(self, name: str) -> Any:
        try:
            return self._graph.nodes[name]
        except KeyError, TypeError:
            if isinstance(name, Neuron):
                raise InputError(f"{name!r} is a neuron; give its name, {name.name!r}") from None
            if group := self.groups.get(str(name)):
                members = format_names(group.names, 4)
                raise InputError(f"{name} is a group; name one of its neurons: {members}") from None
            suggestion = format_suggestion(str(name), self._graph)
            raise InputError(f"there is no neuron {name!r}; {suggestion}") from None

    # Queries.

    def __getitem__(self, name: str) -> Neuron:
        return self._get_node(name).neuron

    def __contains__(self, name: object) -> bool:
        return name in self._graph

    def __iter__(self) -> Iterator[Neuron]:
        """Every neuron, inputs included, in the order of declaration."""
        return iter(self.neurons.values())

    def __len__(self) -> int:
        return len(self._graph)

    @property
    def inputs(self) -> list[str]:
        """The names of the inputs, in order."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs, in order."""
        return list(self._outputs)

    def get_role(self, name: str) -> Literal["input", "hidden", "output"]:
        """Return the role of the neuron `name`."""
        return "input" if name in self._inputs else "output" if name in self._outputs else "hidden"

    def get_output_number(self, name: str) -> int:
        """Return the position of `name` among the outputs, counted from 1."""
        return self._outputs[name]

    def weight(self, source: str, target: str) -> Parameter:
        """Return the Parameter of the link from `source` to `target`, or raise InputError."""
        sources = self._graph.get_incoming(self[target].name)
        if self[source].name not in sources:
            suggestion = format_suggestion(source, sources)
            raise InputError(f"there is no link {source} -> {target}; of its sources, {suggestion}")
        return sources[source]

    @cached_property
    def graph(self) -> nx.DiGraph:
        """A live, read-only view for networkx. `nx.DiGraph(net.graph)` is an editable copy."""
        return self._graph.create_read_only_view()

    @property
    def wiring(self) -> Wiring:
        """The execution order. It is a new object after every change of structure."""
        return self._wiring or self.update_wiring()

    def update_wiring(self) -> Wiring:
        """Bring `wiring` and each neuron's `incoming` and `outgoing` up to date, and return it."""
        if self._wiring is None:
            self._wiring = Wiring(self._graph, self.inputs)
        return self._wiring

    @property
    def link_count(self) -> int:
        """The number of links."""
        return self._graph.number_of_edges()

    @property
    def parameter_count(self) -> int:
        """The number of parameters that training can change. A shared one counts once."""
        return self.parameters.frozen.count(0)

    def __repr__(self) -> str:
        return (
            f"<Network: {len(self._inputs)} inputs, {len(self) - len(self._inputs)} neurons "
            f"of which {len(self._outputs)} are outputs, {self.link_count} links>"
        )

    def _repr_png_(self) -> bytes | None:
        return hooks.render_network_png(self)

    # Copies and conversions.

    def copy(self, neuron_class: type[Neuron] | None = None) -> Network:
        """Return an independent network with the same parameters at the same indices.

        If `neuron_class` is given, every neuron except the inputs is of that class.
        """
        clone = Network()
        table = clone.parameters = copy.deepcopy(self.parameters)

        def copy_parameter(original: Parameter) -> Parameter:
            return (
                table.shares[original.share]
                if original.share
                else Parameter(table, original.index, None)
            )

        for original in self:
            theta = original.threshold_parameter
            threshold = None if theta is None else copy_parameter(theta)
            if neuron_class is None or original.is_input:
                neuron = copy.copy(original)
                Neuron.__init__(
                    neuron, clone, original.name, original.activation, threshold, original.label
                )
            else:
                neuron = neuron_class(
                    clone, original.name, original.activation, threshold, original.label
                )
            clone._insert(neuron).copy_settings(original)
        for name in self._graph:
            links = self._graph.get_outgoing(name)
            clone._graph.insert_links(name, links, map(copy_parameter, links.values()))
        memo = {id(original): clone[original.name] for original in self} | {id(self): clone}
        for original in self if neuron_class is None else ():
            if hasattr(original, "__dict__"):  # what a subclass added
                vars(clone[original.name]).update(copy.deepcopy(vars(original), memo))
        clone.groups = dict(self.groups)
        clone._inputs, clone._outputs = dict(self._inputs), dict(self._outputs)
        clone._links_follow_declaration = self._links_follow_declaration
        return clone

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_wiring": None}  # the neurons' `receivers` are not pickled

    def __deepcopy__(self, memo: dict[int, Any]) -> Network:
        return self.copy()

    @classmethod
    def layered(
        cls,
        sizes: Sequence[int],
        activation: str | Activation = "sigmoid",
        output_activation: str | Activation | None = None,
    ) -> Network:
        """Return fully linked layers of these `sizes`, named as in `make_layer_names`.

        `output_activation` defaults to `activation`.
        """
        network, hidden = cls(), [activation] * (len(sizes) - 2)
        conversion.add_layers(network, sizes, [*hidden, output_activation or activation])
        return network

    @classmethod
    def from_matrices(
        cls,
        weights: Sequence[ArrayLike],
        biases: Sequence[ArrayLike | None] | None = None,
        activations: str | Activation | Sequence[str | Activation] = "sigmoid",
        layout: conversion.Layout | None = None,
    ) -> Network:
        """Return a layered network with one matrix of `weights` for each layer.

        Parameters
        ----------
        weights, biases
            For each layer, its matrix, and its bias vector or None.
        activations
            One activation for all layers, or one for each.
        layout
            `in_out` if a matrix has a row for each source, as in scikit-learn. `out_in` if it has a
            row for each target, as in PyTorch.

        Raises
        ------
        InputError
            If the shapes do not fit together.
        """
        network = cls()
        conversion.from_matrices(network, weights, biases, activations, layout)
        return network

    def to_matrices(self, layout: conversion.Layout = "in_out") -> conversion.Matrices:
        """Return the arguments of `from_matrices`, or raise InputError if a layer is not dense."""
        return conversion.to_matrices(self, layout)

    @classmethod
    def from_networkx(
        cls,
        graph: nx.DiGraph,
        inputs: Sequence[Any] | None = None,
        outputs: Sequence[Any] | None = None,
        weight: str | None = "weight",
    ) -> Network:
        """Return a network with a neuron for each node and a link for each edge of `graph`.

        Parameters
        ----------
        graph
            A directed acyclic graph.
        inputs, outputs
            Lists of nodes. By default they follow the `role` attribute, or else the links.
        weight
            The edge attribute that holds the weights, or None for random initial values.

        Raises
        ------
        InputError
            If `graph` has a cycle or an invalid attribute.
        """
        network = cls()
        conversion.from_networkx(network, graph, inputs, outputs, weight)
        return network


def _number_names(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, 1)}


def _to_weight_matrix(
    weights: ArrayLike | None, row_count: int, column_count: int
) -> NDArray[np.float64]:
    if weights is None:
        return np.full((row_count, column_count), UNINITIALIZED)
    expected = (
        f"give one number, or {row_count} rows (a row for each source) "
        f"of {column_count} finite numbers"
    )
    try:
        matrix = np.asarray(weights, np.float64)
    except TypeError, ValueError:
        raise InputError(f"the weights are not a matrix of numbers; {expected}") from None
    if matrix.shape not in ((), (row_count, column_count)):
        raise InputError(f"the weights have shape {matrix.shape}; {expected}")
    if not np.isfinite(matrix).all():
        raise InputError(f"a weight is {matrix[~np.isfinite(matrix)][0]}; {expected}")
    return np.broadcast_to(matrix, (row_count, column_count))
