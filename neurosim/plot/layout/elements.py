"""The elements of a layout: nodes, and the routes between them."""

from dataclasses import dataclass, field
from math import ceil, sqrt

import numpy as np

from neurosim.core import IndexArray

PADDING = 0.2  # inside a box

type Point = tuple[float, float]


@dataclass(slots=True)
class Node:
    """A circle for one neuron (if folded, for all its time steps), or a box for several."""

    names: tuple[str, ...]
    title: str
    role: str  # input, hidden or output
    group: str | None
    column: int
    time: int | None = None  # set where time steps are columns
    count: int = 1  # the number of neurons; copies merged by folding count once
    shape: tuple[int, ...] | None = None  # set if a box contains a whole group that has a shape
    cell_layer: str | None = None  # the title of the LSTM or GRU layer that contains it
    function: str = ""  # its aggregation and activation, if the network has several
    width: float = 1.0
    height: float = 1.0
    x: float = 0.0  # x and y are the center
    y: float = 0.0

    @property
    def is_box(self) -> bool:
        """Whether the node represents more than one neuron."""
        return self.count > 1

    def fit_cells(self, max_extent: float) -> None:
        """Set a box's `width` and `height` so that its cell grid spans at most `max_extent`."""
        size = _compute_cell_grid(self.count, self.shape).max(axis=0) + 1
        side = min(0.7 if self.time else 0.9, max_extent / size.max())
        self.width, self.height = (size * side + 2 * PADDING).tolist()

    def compute_cells(self) -> tuple[list[Point], float]:
        """Return the center of a box's square cell for each of `names`, and the side length."""
        positions = _compute_cell_grid(self.count, self.shape)
        size = positions.max(axis=0) + 1
        side = (self.height - 2 * PADDING) / size[1]
        centers = (positions - (size - 1) / 2) * side + (self.x, self.y)
        return [(x, y) for x, y in np.resize(centers, (len(self.names), 2)).tolist()], float(side)


@dataclass(slots=True)
class Route:
    """The links from one node to another, both given by index."""

    source: int
    target: int
    delay: int  # time steps, in a folded layout; otherwise 0
    uses: IndexArray  # indices into `wiring.parameter_uses`; if folded, of each link's first copy
    link: tuple[str, str] | None  # the source and target names, if neither node is a box
    points: list[Point] = field(default_factory=list)  # SVG's path: M p0 C p1 p2 p3 C p4 …


def _compute_cell_grid(count: int, shape: tuple[int, ...] | None) -> IndexArray:
    """Return each neuron's column and row in a box. An image has one tile per channel."""
    if shape is None or len(shape) != 3:
        column_count = shape[-1] if shape and shape[-1] > 1 else ceil(sqrt(count / 2))
        return np.column_stack(np.divmod(np.arange(count), column_count)[::-1])
    row, column, channel = np.unravel_index(np.arange(count), shape)
    tile_row, tile_column = np.divmod(channel, ceil(sqrt(shape[2] / 2)))
    return np.column_stack([tile_column * (shape[1] + 1) + column, tile_row * (shape[0] + 1) + row])
