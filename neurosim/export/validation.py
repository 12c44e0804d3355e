"""Validation that is common to the export formats."""

from neurosim.core import Network
from neurosim.errors import InputError, format_names


def validate_builtin(network: Network, format_name: str) -> None:
    """Raise InputError, naming `format_name`, if `network` has a custom neuron or activation."""
    if custom := [neuron.name for neuron in network if neuron.is_custom]:
        raise InputError(
            f"{format_name} cannot store the custom code of {format_names(custom)}; "
            "use built-in neurons and activations"
        )
