"""Write a network's values back into a PyTorch module, by the names of their shares."""

from collections import defaultdict
from math import prod

import torch

from neurosim.core import Network
from neurosim.errors import InputError
from neurosim.importers.layer_graph import Shape
from neurosim.importers.naming import parse_share

_FIX = "pass the module that from_torch imported"


def write_parameters(network: Network, module: torch.nn.Module) -> None:
    """Implement `to_torch`. An entry that no output depends on keeps its value."""
    if not isinstance(network, Network) or not isinstance(module, torch.nn.Module):
        received = f"{type(network).__name__} and {type(module).__name__}"
        raise InputError(f"to_torch takes a Network and a torch.nn.Module, got {received}")
    entries: dict[str, dict[Shape, float]] = defaultdict(dict)
    shapes: dict[str, Shape | None] = {}
    for share, parameter in network.parameters.shares.items():
        name, index, shapes[name] = parse_share(share)
        value = network.parameters.values[parameter.index]
        entries[name][index] = -value if parameter.is_threshold else value
    if network.parameter_count > sum(not p.frozen for p in network.parameters.shares.values()):
        raise InputError(
            "the network has trainable parameters that do not come from a module",
            "pass a network from from_torch, without added links or neurons",
        )
    parameters = dict(module.named_parameters(remove_duplicate=False))
    for name, stated_shape in shapes.items():
        shape = stated_shape or tuple(max(indices) + 1 for indices in zip(*entries[name]))
        if not stated_shape and len(entries[name]) < prod(shape):
            raise InputError(f"entries of {name} were removed from the network", "undo that edit")
        if name not in parameters:
            raise InputError(f"the module has no parameter {name!r}", _FIX)
        if (actual := tuple(parameters[name].shape)) != shape:
            raise InputError(f"{name} has shape {actual}, but the network's has {shape}", _FIX)
    with torch.no_grad():
        for name, values in entries.items():
            tensor = parameters[name]
            indices = torch.tensor(list(values), dtype=torch.long).T
            new_values = torch.tensor(list(values.values()), dtype=tensor.dtype).squeeze()
            tensor[tuple(indices)] = new_values.to(tensor.device)
