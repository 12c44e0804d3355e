"""Expand a reference to a group, such as `o(h)`, into a reference for each member."""

from collections.abc import Sequence

from neurosim.core import Network
from neurosim.core.naming import parse_step_name
from neurosim.errors import InputError
from neurosim.values.reference import Reference

MAX_GROUP_VALUES = 20_000

_ROLE_BY_GROUP = frozendict(inputs="input", hidden="hidden", outputs="output")


def find_group_members(name: str, network: Network) -> Sequence[str] | None:
    """Return the neurons of the group `name`, or None if `name` is a neuron or unknown.

    Every network has the groups `inputs`, `hidden` and `outputs`. In an unrolled network, the
    name of a neuron or group without its time step is the group of all its time steps from 1.
    """
    if name in network:
        return None
    if name in network.groups:
        return network.groups[name].names
    if role := _ROLE_BY_GROUP.get(name):
        return [neuron.name for neuron in network if network.get_role(neuron.name) == role]
    members_by_name: dict[str, Sequence[str]] = {neuron.name: (neuron.name,) for neuron in network}
    members_by_name |= {key: group.names for key, group in network.groups.items()}
    members: list[str] = []
    for key, names in members_by_name.items():
        base_name, step = parse_step_name(key)
        if step and base_name == name:
            members += names
    return members or None


def expand_group(reference: Reference, network: Network) -> tuple[Reference, ...] | None:
    """Return a reference for each member or link, or None if `reference` names no group.

    Raises
    ------
    InputError
        If there are no members or more than MAX_GROUP_VALUES, or a member lacks the value.
    """
    groups = [find_group_members(name, network) for name in reference.neurons]
    if all(group is None for group in groups):
        return None
    *sources, targets = (
        [network[name].name] if group is None else group
        for name, group in zip(reference.neurons, groups)
    )
    arguments: list[tuple[str, ...]] = [(name,) for name in targets]
    if sources:
        names = set(sources[0])
        arguments = [(a, b) for b in targets for a in network[b].weights if a in names]
    if not 0 < len(arguments) <= MAX_GROUP_VALUES:
        raise InputError(
            f"{reference} has {len(arguments):,} values",
            f"name a group with 1 to {MAX_GROUP_VALUES:,}",
        )
    members = tuple(Reference(reference.kind, neurons) for neurons in arguments)
    for member in members:
        member.validate(network)
    return members
