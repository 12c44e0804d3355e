"""Build a Network from a plan. Sizes are validated before any neuron is created."""

from collections.abc import Sequence
from math import prod
from typing import Any

from neurosim.core import Group, Link, Network
from neurosim.core.naming import format_cell_part, format_kernel_share
from neurosim.errors import InputError, format_suggestion
from neurosim.scenario import limits, schema
from neurosim.scenario.parsing.issues import IssueCollector
from neurosim.scenario.topology.convolution import SlidingWindow
from neurosim.scenario.topology.linker import Linker, get_members
from neurosim.scenario.topology.plan import INPUTS, Declaration, NetworkPlan, has_no_default_bias
from neurosim.schema_errors import KeyPath


def build_network(
    plan: NetworkPlan, spec: schema.Network, issues: IssueCollector
) -> tuple[Network, list[tuple[int, Link]]]:
    """Return the network of one time step, and each delayed link with its delay.

    Parameters
    ----------
    plan, spec
        The plan, and the `network` section that it was made from.
    issues
        Receives the invalid entries. It is raised if the sizes are invalid or exceed a limit.
    """
    builder = _NetworkBuilder(plan, spec, issues)
    builder.measure_sizes()
    builder.add_neurons()
    return builder.network, builder.add_links()


def _make_member_names(group: str, size: int) -> tuple[str, ...]:
    """Return g1, g2, ... for the group `g`, and h1_1, h1_2, ... if its name ends in a digit."""
    prefix = group + "_" * group[-1:].isdigit()
    return tuple(f"{prefix}{k}" for k in range(1, size + 1))


class _NetworkBuilder:
    def __init__(self, plan: NetworkPlan, spec: schema.Network, issues: IssueCollector) -> None:
        self.plan, self.spec, self.issues = plan, spec, issues
        self.network = Network()
        self.shapes: dict[str, tuple[int, ...]] = {}  # by group; a plain group is 1-D
        self.windows: dict[str, SlidingWindow] = {}

    def measure_sizes(self) -> None:
        """Compute the shape of each group, and validate the neuron and link counts."""
        plan, shapes = self.plan, self.shapes
        if isinstance(plan.inputs, schema.Grid):
            shapes[INPUTS] = (*plan.inputs.shape, plan.inputs.channels)
        else:
            shapes[INPUTS] = (
                len(plan.inputs) if isinstance(plan.inputs, list) else plan.inputs or 0,
            )
        shapes[plan.input_group or INPUTS] = shapes[INPUTS]
        neuron_count = self._get_size(INPUTS)
        for path, name, neuron_spec, _ in plan.declarations:
            if _is_group(neuron_spec) and name in shapes:
                raise self.issues.add_fatal(path, f"{name!r} names the inputs; choose another name")
            if neuron_spec.convolution or neuron_spec.pool:
                self._measure_window(path, name, neuron_spec)
            elif neuron_spec.size:
                shapes[name] = (neuron_spec.size,)
            neuron_count += self._get_size(name) if _is_group(neuron_spec) else 1
        for name, group in self.spec.groups.items():
            shapes.setdefault(name, (len(group.neurons),))
        link_count = sum(
            (1 if c.is_elementwise else self._get_size(c.source)) * self._get_size(c.target)
            for c in plan.connections
        )
        link_count += sum(window.link_count for window in self.windows.values())
        for count, limit, noun in (
            (neuron_count, limits.MAX_NEURONS, "neurons"),
            (link_count, limits.MAX_LINKS, "links"),
        ):
            if (total := count * (self.spec.unroll or 1)) > limit:
                message = f"{total:,} {noun} are over the limit of {limit:,}; make it smaller"
                raise self.issues.add_fatal(("network",), message)

    def _measure_window(self, path: KeyPath, name: str, neuron_spec: schema.Neurons) -> None:
        window = neuron_spec.convolution or neuron_spec.pool
        assert window
        if neuron_spec.size or (neuron_spec.convolution and neuron_spec.pool):
            raise self.issues.add_fatal(path, "give only one of size, convolution and pool")
        path = (*path, "convolution" if neuron_spec.convolution else "pool")
        if window.source not in self.shapes:
            hint = format_suggestion(window.source, self.shapes)
            raise self.issues.add_fatal(
                path, f"no group {window.source!r} is declared above; {hint}"
            )
        shape = self.shapes[window.source]
        try:
            self.windows[name] = SlidingWindow(window, shape if len(shape) > 1 else (*shape, 1))
        except InputError as error:
            raise self.issues.add_fatal(path, str(error)) from None
        self.shapes[name] = self.windows[name].shape

    def _get_size(self, name: str) -> int:
        return prod(self.shapes[name]) if name in self.shapes else 1

    def add_neurons(self) -> None:
        network, plan = self.network, self.plan
        inputs = (
            plan.inputs
            if isinstance(plan.inputs, list)
            else _make_member_names("x", self._get_size(INPUTS))
        )
        for index, name in enumerate(inputs):
            with self.issues.catch_at(("network", "inputs", index)):
                network.add_input(name)
        if len(network) < len(inputs):
            raise self.issues  # every size that follows from the inputs would be wrong
        if plan.input_group:
            self._register_group(plan.input_group, inputs)
        input_names = {*inputs, INPUTS, plan.input_group}
        for declaration in plan.declarations:
            keys = declaration.neurons.model_fields_set
            with self.issues.catch_at(declaration.path):
                if declaration.name in input_names and keys and keys <= {"dropout", "clamp"}:
                    self._set_masks(get_members(network, declaration.name), declaration.neurons)
                else:
                    self._add_declaration(declaration)
        for path, name, neuron_spec, _ in plan.declarations:
            if _is_group(neuron_spec) and name in network:
                self.issues.add(path, f"{name!r} names a group and a neuron; rename one")

        for name, group in self.spec.groups.items():
            with self.issues.catch_at(("network", "groups", name)):
                self._add_group(name, group)
        for name, label in (plan.labels | self.spec.labels).items():
            with self.issues.catch_at(("network", "labels", name)):
                network[name].label = label
        outputs: list[str] = []
        for index, name in enumerate(plan.outputs):
            with self.issues.catch_at(("network", "outputs", index)):
                outputs += get_members(network, name)
        with self.issues.catch_at(("network", "outputs")):
            if not plan.outputs:
                raise InputError("no neuron is an output; add a line such as `outputs: [y]`")
            network.set_outputs(outputs)

    def _register_group(self, name: str, names: Sequence[str]) -> None:
        shape = self.shapes[name]
        self.network.groups[name] = Group(tuple(names), shape if len(shape) > 1 else None)

    def _add_declaration(self, declaration: Declaration) -> None:
        path, name, neuron_spec, cell_part = declaration
        window = self.windows.get(name)
        names: Sequence[str] = [name]
        if window:
            names = window.make_neuron_names(name)
        elif cell_part:
            cells = _make_member_names(name.rpartition(".")[0], self._get_size(name))
            names = [format_cell_part(cell, cell_part) for cell in cells]
        elif neuron_spec.size:
            names = _make_member_names(name, neuron_spec.size)
        if _is_group(neuron_spec):
            self._register_group(name, names)
        aggregation = neuron_spec.aggregation
        if neuron_spec.pool:
            if aggregation not in ("sum", neuron_spec.pool.aggregation):
                message = f"write `aggregation: {aggregation}` inside `pool`"
                self.issues.add((*path, "aggregation"), message)
            aggregation = neuron_spec.pool.aggregation
        is_plain_sum = aggregation == "sum" and not neuron_spec.pool
        if neuron_spec.threshold is not None and neuron_spec.bias is not None:
            self.issues.add(path, "has both a threshold and a bias, which is −θ; give one")
        key = "threshold" if neuron_spec.bias is None else "bias"
        values: Any = getattr(neuron_spec, key)
        frozen, share = False, None
        if isinstance(values, schema.Parameter):
            frozen, share, values = values.frozen, values.share, values.value
        elif values is None:
            is_declared = not neuron_spec.model_fields_set.isdisjoint(("threshold", "bias"))
            if has_no_default_bias(self.spec) or not (is_plain_sum or is_declared):
                values = False
        # A convolution has a threshold for each channel, and any other group one for each neuron.
        count, unit = (window.channels, "channel") if window else (len(names), "neuron")
        if isinstance(values, list) and len(values) != count:
            message = (
                f"{name} has {len(values)} values for {count} {unit}s; give one, or one for each"
            )
            self.issues.add((*path, key) if path[1] == "neurons" else path, message)
            values = None
        activation = neuron_spec.activation or (self.spec.activation if is_plain_sum else "linear")
        for index, member in enumerate(names):
            value: Any = values[index % count] if isinstance(values, list) else values
            member_share = share or (
                format_kernel_share(name, (index % count,)) if window else None
            )
            with self.issues.catch_at(path):
                self.network.add_neuron(
                    member,
                    activation,
                    aggregation=aggregation,
                    frozen=frozen,
                    share=member_share,
                    **{key: value},
                )
                self._set_masks([member], neuron_spec)

    def _set_masks(self, names: Sequence[str], neuron_spec: schema.Neurons) -> None:
        for name in names:
            if neuron_spec.dropout or "dropout" in neuron_spec.model_fields_set:
                self.network[name].dropout = neuron_spec.dropout
            if neuron_spec.clamp is not None:
                self.network[name].clamp = neuron_spec.clamp

    def _add_group(self, name: str, group: schema.Group) -> None:
        if name in self.network.groups and name != self.plan.input_group:
            raise InputError(f"there is already a group {name!r}; choose another name")
        if group.shape and prod(group.shape) != len(group.neurons):
            raise InputError(f"the shape {group.shape} does not fit {len(group.neurons)} neurons")
        names = tuple(self.network[member].name for member in group.neurons)
        self.network.groups[name] = Group(names, tuple(group.shape) if group.shape else None)

    def add_links(self) -> list[tuple[int, Link]]:
        """Add the links without a delay, and return the others with their delays."""
        network = self.network
        linker = Linker(network, self.spec.unroll, self.issues)
        for path, name, neuron_spec, _ in self.plan.declarations:
            if window := neuron_spec.convolution or neuron_spec.pool:
                source = window.source
                sources = network.inputs if source == INPUTS else network.groups[source].names
                targets = network.groups[name].names
                linker.queue_links(path, self.windows[name].generate_links(name, sources, targets))
        linker.connect_plan(self.plan)
        return linker.delayed_links


def _is_group(neuron_spec: schema.Neurons) -> bool:
    return bool(neuron_spec.size or neuron_spec.convolution or neuron_spec.pool)
