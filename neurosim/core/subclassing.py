"""Support for the user's Neuron subclasses: which formulas they replace, and their own state."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import suppress
from math import isclose, isfinite
from typing import Any, cast

from neurosim.core.losses import Loss
from neurosim.core.network import Network
from neurosim.core.neuron import Neuron
from neurosim.errors import InputError

type SubclassState = Mapping[str, Mapping[str, Any]]  # attributes by name, for each neuron by name

_DERIVATIVE_METHODS = ("input_derivatives", "weight_derivatives")


def overrides(neuron: Neuron, method: str) -> bool:
    """Return whether the class of `neuron` replaces Neuron's `method`."""
    return getattr(type(neuron), method) is not getattr(Neuron, method)


def find_subclass_neurons(network: Network) -> list[Neuron]:
    """Return the neurons of `network` that are instances of the user's subclasses."""
    return [n for n in network if type(n) is not Neuron]


def validate_overrides(neuron: Neuron, loss: Loss) -> None:
    """Check, after a forward pass, that the built-in derivatives hold for the overridden formulas.

    An override that returns the built-in value, for example one that only logs it, is valid.

    Raises
    ------
    InputError
        If `net_input` needs derivatives that the subclass lacks, or if `loss` needs the activation
        that `activate` has replaced.
    """
    assert neuron.net is not None and neuron.z is not None and neuron.o is not None
    class_name = type(neuron).__name__
    missing = [method for method in _DERIVATIVE_METHODS if not overrides(neuron, method)]
    if missing and overrides(neuron, "net_input"):
        expected = neuron.aggregation.net(neuron.forward_weights, neuron.inputs)
        if _differs(neuron.net, expected):
            signatures = " and ".join(f"{method}(weights, inputs)" for method in missing)
            raise InputError(
                f"{class_name}.net_input returned {neuron.net:g} for {neuron.name}, but the "
                f"built-in derivatives belong to the {neuron.aggregation.name}, "
                f"{expected:g}; add {signatures} to {class_name}"
            )
    if loss.output_activation and neuron.is_output and overrides(neuron, "activate"):
        expected = neuron.activation.function(neuron.z)
        if _differs(neuron.o, expected):
            raise InputError(
                f"{class_name}.activate returned {neuron.o:g} for the output {neuron.name}, but "
                f"the {loss.name} loss needs the {loss.output_activation} activation, "
                f"{expected:g}; use the loss half_squared, or do not override activate for outputs"
            )


def _differs(actual: float, expected: float) -> bool:
    """Allow for rounding, also in float32. A value that is not finite is reported elsewhere."""
    return isfinite(actual) and not isclose(actual, expected, rel_tol=1e-5, abs_tol=1e-6)


def get_subclass_state(network: Network, neurons: Iterable[Neuron]) -> SubclassState:
    """Return a deep copy of the attributes that subclasses have added to `neurons`."""
    return _copy_state(network, {neuron.name: get_added_attributes(neuron) for neuron in neurons})


def set_subclass_state(network: Network, state: SubclassState) -> None:
    """Restore the attributes in `state`, and delete those that were added since it was saved."""
    for name, attributes in _copy_state(network, state).items():
        neuron = network[name]
        for attribute in get_added_attributes(neuron).keys() - attributes.keys():
            delattr(neuron, attribute)
        for attribute, value in attributes.items():
            setattr(neuron, attribute, value)


def get_added_attributes(neuron: Neuron) -> dict[str, Any]:
    """Return the attributes that a subclass has added to `neuron`, by name."""
    instance_dict, slots = cast(Any, object.__getstate__(neuron))
    added_slots = {key: value for key, value in slots.items() if key not in Neuron.__slots__}
    return (instance_dict or {}) | added_slots


def _copy_state(network: Network, state: SubclassState) -> SubclassState:
    """Copy the values deeply, except references to the network and values such as open files."""
    if not any(state.values()):
        return state
    memo = {id(part): part for part in (network, network.parameters, *network)}
    copied = {name: dict(attributes) for name, attributes in state.items()}
    for attributes in copied.values():
        for key, value in attributes.items():
            with suppress(TypeError):
                attributes[key] = copy.deepcopy(value, memo)
    return copied
