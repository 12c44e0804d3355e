"""Override the values of a scenario by dotted key, as `--set` does."""

import os
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.scenario.examples import PREFIX
from neurosim.scenario.parsing.yaml_reader import parse_yaml
from neurosim.scenario.topology.plan import merge_fields, split_arrow
from neurosim.schema_errors import KeyPath

_FILE_KEYS = {
    ("data", "file"),
    ("data", "test"),
    ("network", "graph", "file"),
    ("network", "model"),
}
_NEURONS, _LINKS = ("network", "neurons"), ("network", "links")
REMOVE = sentinel("REMOVE")


def parse_value(text: str) -> Any:
    """Parse the value of a setting, such as `0.1`, `tanh` or `[8, 4]`. Raises InputError."""
    return parse_yaml(text, f"the value {text!r}")


def parse_setting(text: str) -> tuple[str, Any]:
    """Parse `training.rate=0.1` into its key and its value. Raises InputError."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{text!r} is not a setting; write KEY=VALUE, as in training.rate=0.1")
    return key.strip(), parse_value(value)


def apply_override(
    document: dict[str, Any], key: str, value: Any
) -> tuple[dict[str, Any], KeyPath]:
    """Return a copy of `document` with `value` at the dotted `key`, and the path of `key`.

    A neuron or a link keeps the fields that `value` does not contain.

    Raises
    ------
    InputError
        If `key` is malformed or ambiguous, or if `value` would discard a trained value.
    """
    path, value = _parse_key_path(document, key), _to_plain_data(value)
    if path[:2] in (_NEURONS, _LINKS):
        return _override_element(document, key, path, value)
    if path in _FILE_KEYS and isinstance(value, str) and not value.startswith(PREFIX):
        value = os.path.abspath(value)  # an override is relative to the working directory
    if path == ("data", "file"):
        document = replace_value(document, ("data", "samples"), REMOVE)
        if isinstance(get_value(document, ("data", "test")), list):
            document = replace_value(document, ("data", "test"), REMOVE)
    layers = get_value(document, ("network", "layers"))
    if path == ("network", "hidden") and isinstance(layers, list):
        hidden = value if isinstance(value, list) else [value]
        path, value = ("network", "layers"), [*layers[:1], *hidden, *layers[-1:]]
    return replace_value(document, path, value), path


def _override_element(
    document: dict[str, Any], key: str, path: KeyPath, value: Any
) -> tuple[dict[str, Any], KeyPath]:
    """Apply an override whose `path` is under `network.neurons` or `network.links`."""
    if value is None and path[:2] == _NEURONS and len(path) == 3 and get_value(document, path):
        raise InputError(
            f"{key}=null does not remove the neuron; delete it and its links from the file, "
            "or disable it by setting its outgoing links to {value: 0, frozen: true}"
        )
    if "state" in document and _contains_null({path[-1]: value}):
        raise InputError(
            f"{key}: null would discard a value of the trained model; give a value "
            "(to disable a link, {value: 0, frozen: true})"
        )
    if len(path) < 3:
        return replace_value(document, path, value), path
    links = get_value(document, _LINKS)
    if path[:2] == _LINKS and isinstance(links, list) and (endpoints := split_arrow(str(path[2]))):
        indices = [
            index for index, link in enumerate(links) if _get_link_endpoints(link) == endpoints
        ]
        if len(indices) > 1:
            raise InputError(
                f"{key} matches {len(indices)} links; select one by its number, "
                f"as in network.links.{indices[0] + 1}"
            )
        if not indices:
            document = replace_value(
                document, _LINKS, [*links, dict(zip(("from", "to"), endpoints))]
            )
        path = (*_LINKS, indices[0] if indices else len(links), *path[3:])
    if any(isinstance(step, int) for step in path[3:]):  # an item of a matrix or a list
        return replace_value(document, path, value), path
    fields = replace_value(None, path[3:], value)
    return replace_value(
        document, path[:3], merge_fields(get_value(document, path[:3]), fields)
    ), path


def _contains_null(value: Any) -> bool:
    """Return whether `value` leaves a parameter or an activation unspecified."""
    if isinstance(value, dict):
        return any(_contains_null(item) for key, item in value.items() if key != "share")
    return value is None


def _get_link_endpoints(link: Any) -> tuple[str, str] | None:
    return (str(link.get("from")), str(link.get("to"))) if isinstance(link, dict) else None


def replace_value(content: Any, path: KeyPath, value: Any) -> Any:
    """Return a copy of `content` with `value` at `path`, or without that key for `REMOVE`.

    Only the containers on `path` are copied.
    """
    if not path:
        return value
    step, *remaining_path = path
    if isinstance(step, int):
        return [
            *content[:step],
            replace_value(content[step], tuple(remaining_path), value),
            *content[step + 1 :],
        ]
    if not isinstance(content, dict):
        # A bare weight or threshold is short for {value: …}.
        is_flag = step in ("frozen", "share", "delay")
        content = {"value": content} if is_flag and content is not None else {}
    if value is REMOVE and not remaining_path:
        return {key: item for key, item in content.items() if key != step}
    return content | {step: replace_value(content.get(step), tuple(remaining_path), value)}


def get_value(content: Any, path: KeyPath) -> Any:
    """Return the value at `path` in `content`, or None if there is none."""
    try:
        return reduce(getitem, path, content)
    except LookupError, TypeError:
        return None


def _parse_key_path(content: Any, key: str) -> KeyPath:
    """Convert a dotted key to a path. List items count from 1, and a name may contain dots."""
    path: list[str | int] = []
    steps = key.split(".")
    if len(steps) > 16 or not all(steps):
        raise InputError(f"{key!r} is not a key; write one such as training.rate")
    while steps:
        if isinstance(content, list) and steps[0].isdecimal():
            if not 1 <= (number := int(steps.pop(0)[:9])) <= len(content):
                raise InputError(f"{key}: that list has items 1 to {len(content)}")
            path.append(number - 1)
            content = content[number - 1]
            continue
        mapping = content if isinstance(content, dict) else {}
        step_count = next(
            (n for n in range(len(steps), 1, -1) if ".".join(steps[:n]) in mapping), 1
        )
        name = ".".join(steps[:step_count])
        if endpoints := split_arrow(name):  # ignore the whitespace around the arrow
            name = next((other for other in mapping if split_arrow(other) == endpoints), name)
        path.append(name)
        content, steps = mapping.get(name), steps[step_count:]
    return tuple(path)


def _to_plain_data(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_plain_data(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
