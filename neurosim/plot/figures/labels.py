"""Placement of text labels without overlaps."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from neurosim.plot import palette
from neurosim.plot.figures.style import MathText, get_size_in_points
from neurosim.plot.layout import Point

type Anchor = tuple[Point, Point]  # a point, and the direction from it to the label's center

LINE_HEIGHT = 1.2
# Opaque, because a link visible between the characters could be mistaken for a minus sign.
LABEL_BACKGROUND = {"boxstyle": "round,pad=0.1", "fc": palette.BACKGROUND, "ec": "none"}


def measure_text(text: str, size: float = 1.0) -> Point:
    """Return the width and height of `text` in points, at font size `size`."""
    font, lines = FontProperties(size=10), text.split("\n")
    measure, is_math = text_to_path.get_text_width_height_descent, isinstance(text, MathText)
    width = max(measure(line, font, is_math)[0] for line in lines)
    return width * size / 10, LINE_HEIGHT * size * len(lines)


class LabelPlacer:
    """A writer of non-overlapping labels on an Axes whose data unit is `scale` points."""

    def __init__(self, ax: Axes, scale: float) -> None:
        self.ax, self.scale = ax, scale
        self._boxes = np.empty((0, 4))  # x, y, width, height

    def reserve(self, boxes: Sequence[Sequence[float]]) -> None:
        """Mark `boxes`, each as (center x, center y, width, height), as occupied."""
        self._boxes = np.vstack([self._boxes, np.reshape(boxes, (-1, 4))])

    def place_text(self, text: str, size: float, anchors: Iterable[Anchor], **style: Any) -> bool:
        """Write `text` at the first of `anchors` that is free, and return whether there was one."""
        width, height = np.add(measure_text(text, size), (7, 1)) / self.scale
        for (x, y), (dx, dy) in anchors:
            box = x + dx * width / 2, y + dy * height / 2, width, height
            centers, sizes = self._boxes[:, :2], self._boxes[:, 2:]
            is_separated = abs(centers - box[:2]) >= (sizes + box[2:]) / 2 - 1e-9
            if is_separated.any(axis=1).all():
                self.reserve([box])
                artist = self.ax.text(box[0], box[1], text, size=size, ha="center", va="center")
                artist.set_parse_math(isinstance(text, MathText))
                artist.update({"bbox": LABEL_BACKGROUND, "zorder": 6} | style)
                return True
        return False


def label_ends(ax: Axes, ends: Sequence[tuple[float, str, Any]], size: float = 10) -> None:
    """Label each line at the right edge. Each of `ends` is its last y, label and color."""
    to_axes = ax.transData + ax.transAxes.inverted()
    with np.errstate(all="ignore"):
        heights = to_axes.transform([(ax.get_xlim()[1], y) for y, _, _ in ends])[:, 1]
    heights = np.clip(np.nan_to_num(heights), 0, 1)
    order = np.argsort(heights, kind="stable")
    steps = np.arange(len(ends)) * LINE_HEIGHT * size / get_size_in_points(ax)[1]
    # Space the labels upward and downward separately. The mean of the two is also spaced.
    packed = heights[order] - steps
    spaced = (np.maximum.accumulate(packed) + np.minimum.accumulate(packed[::-1])[::-1]) / 2
    for k, height in zip(order, np.clip(spaced, 0, max(0, 1 - steps[-1])) + steps):
        _, name, color = ends[k]
        ax.annotate(
            name,
            (1, heights[k]),
            (1 + 14 / get_size_in_points(ax)[0], height),
            xycoords="axes fraction",
            size=size,
            va="center",
            annotation_clip=False,
            arrowprops={"arrowstyle": "-", "color": color, "relpos": (0, 0.5), "shrinkB": 0},
        )
