"""Callbacks through which a lower package uses a higher one. `neurosim/__init__.py` sets them."""

from collections.abc import Callable
from typing import Any

# A notebook asks a Network itself for its picture, but `core` must not import `plot`.
render_network_png: Callable[[Any], bytes | None]
