"""Shared figure helpers: style, figure size, axes, and the formatting of numbers and labels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox, BboxTransformTo
from numpy.typing import ArrayLike
lazy import matplotlib.pyplot as pyplot  # only needed without an Axes

from neurosim.core import FloatArray, IndexArray
from neurosim.plot import palette

MARGIN = 1.3  # inches, for the labels in a window; a file is cropped to what is drawn
MAX_LABEL_LENGTH = 28
MAX_CURVE_POINTS = 4_000
CJK_FONTS = (
    *("Noto Sans CJK", "Noto Sans SC", "Source Han Sans", "Microsoft YaHei", "PingFang"),
    *("Hiragino Sans GB", "WenQuanYi", "SimHei", "Heiti", "Arial Unicode", "Droid Sans Fallback"),
    *("Noto Serif CJK", "SimSun", "AR PL"),
)
STYLE: dict[Any, Any] = {
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 12,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "text.color": palette.FOREGROUND,
    "axes.titlesize": 12,
    "axes.titlelocation": "left",
    "axes.formatter.use_mathtext": False,
    "mathtext.fontset": "dejavusans",
    "legend.frameon": False,
    "legend.fontsize": 11,
    "svg.hashsalt": "neurosim",
}
DIVERGING_COLORMAP = LinearSegmentedColormap.from_list("signed", palette.DIVERGING).with_extremes(
    bad=palette.BACKGROUND
)
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

type Box = tuple[float, float, float, float]  # left, bottom, width, height


class MathText(str):
    """A label in matplotlib's mathtext syntax. Every other str is drawn as plain text."""


class ManagedFigure(Figure):
    """A figure created by neurosim, which may therefore be resized to fit its content."""


@contextmanager
def apply_style() -> Iterator[None]:
    """Apply neurosim's fonts and colors, as a context manager or a decorator."""
    with mpl.rc_context(STYLE | {"font.family": ["DejaVu Sans", *_find_cjk_font()]}):
        yield


@cache
def _find_cjk_font() -> list[str]:
    installed = sorted(fontManager.get_font_names(), key=lambda name: (" SC" not in name, name))
    return [name for family in CJK_FONTS for name in installed if name.startswith(family)][:1]


def prepare_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax` or a new Axes, resized to `width` × `height` inches in a ManagedFigure."""
    if ax is None:
        ax = pyplot.figure(FigureClass=ManagedFigure).add_subplot()
    for title in (child for child in ax.get_children() if isinstance(child, Text)):
        title.set_fontfamily([*title.get_fontfamily(), *_find_cjk_font()])  # for `set_title`
    if isinstance(figure := ax.figure, ManagedFigure):
        size = np.add((width, height), 2 * MARGIN)
        figure.set_size_inches(*size)
        ax.set_position((*MARGIN / size, *(width, height) / size))
    return ax


def split_axes(ax: Axes | None, boxes: Sequence[Box]) -> list[Axes]:
    """Return an Axes for each of `boxes`, all within the area of `ax`, which becomes the first.

    In a ManagedFigure the boxes are in inches. In any other figure they are scaled to fit.
    """
    bounds = np.array(boxes, np.float64)
    total_size = (bounds[:, :2] + bounds[:, 2:]).max(axis=0)
    ax = prepare_axes(ax, *total_size)
    if len(bounds) > 1:
        fraction = Bbox.from_bounds(*bounds[0] / np.tile(total_size, 2))
        ax.set_position(fraction.transformed(BboxTransformTo(ax.get_position())))
    others = (bounds[1:] - [*bounds[0, :2], 0, 0]) / np.tile(bounds[0, 2:], 2)
    return [ax, *map(ax.inset_axes, others)]


def get_size_in_points(ax: Axes) -> tuple[float, float]:
    """Return the width and height of `ax` in points."""
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def style_axes(ax: Axes, x_label: str, y_label: str, grid: bool = True) -> None:
    """Show only the left and bottom spines, label both axes, and optionally add a y grid."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(palette.MUTED)
    ax.tick_params(which="both", color=palette.MUTED, labelcolor=palette.FOREGROUND, labelsize=11)
    ax.set_xlabel(
        x_label, color=palette.FOREGROUND, parse_math=False, family=mpl.rcParams["font.family"]
    )
    ax.set_ylabel(
        y_label, color=palette.FOREGROUND, parse_math=False, family=mpl.rcParams["font.family"]
    )
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis="y", color=palette.PANEL, linewidth=1)


def set_integer_ticks(axis: Axis, bin_count: int = 6) -> None:
    """Put the ticks of `axis` at round integers, with thousands separators."""
    axis.set_major_locator(MaxNLocator(bin_count, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def mask_overflow(values: ArrayLike) -> FloatArray:
    """Replace values that would overflow an axis with NaN, which is not drawn."""
    return np.where(np.abs(values) < 1e100, values, np.nan)


def select_extremes(values: FloatArray) -> IndexArray:
    """Downsample to the indices of each bin's minimum and maximum, which preserves spikes."""
    bin_size = -(-2 * len(values) // MAX_CURVE_POINTS)
    bins = np.pad(values, (0, -len(values) % bin_size), "edge").reshape(-1, bin_size)
    starts = np.arange(len(bins)) * bin_size
    extremes = starts + bins.argmin(axis=1), starts + bins.argmax(axis=1)
    return np.unique(np.r_[0, *extremes, len(values) - 1])


def count_finite_rows(values: FloatArray) -> int:
    """Return the number of rows before the first row that has a non-finite value."""
    return int(np.isfinite(values).all(axis=1).cumprod().sum())


def make_marker(shape: str, fill: str, edge: str | None = None, size: float = 8) -> Line2D:
    """Return a marker without a line, for a legend. `edge` defaults to the `fill` color."""
    return Line2D([], [], ls="none", marker=shape, mfc=fill, mec=edge or fill, markersize=size)


def set_log_scale(ax: Axes) -> None:
    """Set a logarithmic y scale whose range includes at least two powers of ten."""
    ax.set_yscale("log", nonpositive="mask")
    low, high = np.log10(ax.get_ylim())
    if np.floor(high) <= np.ceil(low):
        ax.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _format_power_of_ten(value)))
    ax.yaxis.set_minor_formatter(NullFormatter())


def _format_power_of_ten(value: float) -> str:
    return "10" + str(int(f"{value:e}".partition("e")[2] or 0)).translate(_SUPERSCRIPT)


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` with `digits` significant digits and a Unicode minus sign."""
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value + 0.0:.{digits}g}").replace("-", "−")


def truncate_label(name: str) -> str:
    """Return `name` as one printable line, with an ellipsis in the middle if it is too long."""
    if isinstance(name, MathText):
        return name
    name = "".join(char if char.isprintable() else " " for char in name)
    half = MAX_LABEL_LENGTH // 2
    return name if len(name) <= MAX_LABEL_LENGTH else f"{name[: half + 3]}…{name[4 - half :]}"
