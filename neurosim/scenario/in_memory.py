"""Convert a scenario that is given as Python objects to the plain data of a scenario file."""

import os
from collections.abc import Mapping
from typing import Any

from neurosim.errors import InputError
from neurosim.scenario.source_cache import SourceCache

SOURCE_NAME = "the scenario"
TABLE_NAMES = frozendict(file="the DataFrame", test="the test DataFrame")


def is_data_frame(value: object) -> bool:
    """Return whether `value` has named columns, as a pandas DataFrame does."""
    return hasattr(value, "columns") and hasattr(value, "items")


def convert_document(mapping: Mapping[str, Any], sources: SourceCache) -> dict[str, Any]:
    """Return a plain copy of `mapping`, and move a DataFrame in its `data` to `sources`.

    Raises
    ------
    InputError
        If `mapping` has neither a `network` nor a `data` section, or contains itself.
    """
    if not mapping.keys() & {"network", "data"}:
        raise InputError(
            "the mapping is not a scenario, which has the keys 'network' and 'data'",
            "for a table, pass a pandas DataFrame",
        )
    document = dict(mapping)
    if isinstance(data := document.get("data"), Mapping):
        document["data"] = data = dict(data)
        for key, name in TABLE_NAMES.items():
            if is_data_frame(data.get(key)):
                sources.add_table(name, data[key])
                data[key] = name
    try:
        return _convert_value(document)
    except RecursionError:
        raise InputError("the mapping contains itself, or is nested too deeply") from None


def _convert_value(value: Any) -> Any:
    if isinstance(value, Mapping):  # keys are text, as in a file
        return {str(key): _convert_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_convert_value(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
