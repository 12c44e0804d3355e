"""The argument of a debugger command: a neuron name or a reference to a value."""

from neurosim.core import Network, Parameter
from neurosim.errors import InputError
from neurosim.values import (
    Reference,
    parse_reference,
    resolve_name,
    unquote_name,
)
from neurosim.values.numeric_symbols import NUMERIC_SYMBOL
from neurosim.values.symbols import ERROR_SYMBOLS


def parse_target(text: str, network: Network) -> str | Reference:
    """Return the neuron name or reference in `text`. Raises InputError if `network` lacks it."""
    name = resolve_name(unquote_name(text), network)
    is_value = name in ("E", *ERROR_SYMBOLS) or any(bracket in name for bracket in "(（[")
    is_symbol = not name.isascii() and NUMERIC_SYMBOL.fullmatch(name)  # h3 is a mistyped name
    if (is_value or is_symbol) and name not in network:
        return parse_reference(text, network)
    return network[name].name


def get_parameter(reference: Reference, network: Network) -> Parameter:
    """Return the parameter of `reference`. Raises InputError if it is another kind of value."""
    if not reference.is_parameter:
        raise InputError(f"{reference} is not a parameter; name a w, a theta or a bias")
    return reference.get_parameter(network)


def resolve_parameters(text: str, network: Network) -> list[Parameter]:
    """Return the parameter in `text`, or the weights and threshold of the neuron in it."""
    target = parse_target(text, network)
    if isinstance(target, Reference):
        return [get_parameter(target, network)]
    parameters = [network.weight(source, target) for source in network[target].weights]
    if (threshold := network[target].threshold_parameter) is not None:
        parameters.append(threshold)
    if not parameters:
        raise InputError(f"{target} has no weight or threshold; name a neuron that it feeds")
    return parameters
