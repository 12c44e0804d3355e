"""The syntax of neuron names in expressions. A name with a bracket or comma needs quotes."""

import re

from neurosim.core import Network

QUOTED = r"""(?:"(?:[^"]|"")*+"|'(?:[^']|'')*+')"""  # a quote inside is doubled
UNQUOTED = r"[^(),（），]++"


def resolve_name(name: str, network: Network) -> str:
    """Return `name` if it is a neuron or unknown, or else the first neuron with that label."""
    if name in network:
        return name
    return next((neuron.name for neuron in network if neuron.label == name), name)


def quote_name(name: str) -> str:
    """Return `name`, in quotes if the expression syntax requires them."""
    if re.fullmatch(UNQUOTED, name) and name == name.strip() and name[0] not in "\"'":
        return name
    return '"' + name.replace('"', '""') + '"'


def unquote_name(text: str) -> str:
    """Return the name in `text`, without surrounding whitespace and quotes."""
    text = text.strip()
    return text[1:-1].replace(2 * text[0], text[0]) if re.fullmatch(QUOTED, text) else text
