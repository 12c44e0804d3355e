"""The messages between Python and the page."""

import base64
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

type JsonObject = dict[str, Any]


class _FrozenModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Selection(_FrozenModel):
    """A neuron, the paths of its δ, or a link into it. A link with no source is the threshold."""

    kind: Literal["neuron", "why", "link"]
    neuron: str
    source: str | None = None


class ViewState(_FrozenModel):
    """The state of one page. Each request includes it, so the server stores no sessions."""

    scene: str | None = None  # the key of the scene that the page has
    revision: str | None = None  # of the debugger's state that the page shows
    selection: Selection | None = None
    around: str | None = None
    width: int = Field(default=70, ge=20, le=400)  # of a formula, in characters


class Request(_FrozenModel):
    """An action of the Presenter, and its arguments."""

    id: str
    action: str
    arguments: list[str | bool | int | dict[str, str] | None] = []
    view: ViewState = ViewState()


def is_pause(message: Any) -> bool:
    """Return whether `message` is `{"pause": id}`, which interrupts the request with that id."""
    return isinstance(message, dict) and "pause" in message


def serialize_arrays(value: Any) -> Any:
    """Return `value` with each array as base64 bytes, which preserves NaN and ∞ in JSON."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "bytes": base64.b64encode(value.tobytes()).decode()}
    if isinstance(value, dict):
        return {key: serialize_arrays(item) for key, item in value.items()}
    if isinstance(value, list):
        return [serialize_arrays(item) for item in value]
    return value
