"""The read-only input of a build."""

from dataclasses import dataclass
from typing import Any

from neurosim.scenario import schema
from neurosim.scenario.source_cache import SourceCache
from neurosim.schema_errors import KeyPath


@dataclass(frozen=True)
class BuildContext:
    """What the builders need from a scenario.

    Attributes
    ----------
    source_name
        The file or example name, for messages.
    document
        The plain data with overrides, but without defaults.
    spec
        The validated document.
    sources
        The files that the scenario refers to.
    overridden
        The path of each overridden key.
    is_automatic
        Whether the network and the training options are chosen from the table.
    """

    source_name: str
    document: dict[str, Any]
    spec: schema.Document
    sources: SourceCache
    overridden: tuple[KeyPath, ...]
    is_automatic: bool
