"""Rendering of figures to files and to bytes."""

import re
import warnings
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes

from neurosim.errors import InputError
from neurosim.files import PathLike, atomic_write, validate_writable
from neurosim.plot import palette
from neurosim.plot.figures.style import ManagedFigure, apply_style

# Metadata by format. Omitting the dates makes the output reproducible.
FORMATS: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
DPI = 160


def validate_path(path: PathLike) -> str:
    """Return the image format that the suffix of `path` selects.

    Raises
    ------
    InputError
        If the suffix is not .png, .svg or .pdf, or `path` is not writable.
    """
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot draw into {path}; end its name in .png, .svg or .pdf")
    validate_writable(path)
    return suffix


def save(path: PathLike, figure: Callable[..., Axes], *args: Any, **options: Any) -> list[str]:
    """Write a figure to a file atomically, without opening a window or using pyplot.

    Parameters
    ----------
    path
        The output file. Its suffix selects PNG, SVG or PDF.
    figure
        A figure function, such as `plot.network`.
    *args, **options
        The arguments of `figure`. The option `title` is drawn above the whole figure.

    Returns
    -------
    list of str
        Notes for the user, such as missing font glyphs.

    Raises
    ------
    InputError
        If `path` is invalid, or `figure` rejects its arguments.
    """
    content, notes = render(validate_path(path), figure, *args, **options)
    with atomic_write(path) as file:
        file.write(content)
    return notes


def validate_figure(figure: Callable[..., Axes], *args: Any, **options: Any) -> None:
    """Call `figure` and discard the result, to raise its InputError early."""
    with warnings.catch_warnings(action="ignore"):
        figure(*args, ax=ManagedFigure().add_subplot(), **options)


def render(
    suffix: str,
    figure: Callable[..., Axes],
    *args: Any,
    title: str | None = None,
    dpi: int = DPI,
    **options: Any,
) -> tuple[bytes, list[str]]:
    """Return the file content in the format `suffix`, and the notes. See `save`."""
    content, managed_figure = BytesIO(), ManagedFigure(facecolor=palette.BACKGROUND)
    with warnings.catch_warnings(record=True) as caught, apply_style():
        warnings.filterwarnings("always", "Glyph .* missing")
        figure(*args, ax=managed_figure.add_subplot(), **options)
        if title:
            _add_title(managed_figure, title)
        managed_figure.savefig(
            content, format=suffix, dpi=dpi, bbox_inches="tight", metadata=FORMATS[suffix]
        )
    missing_glyphs: dict[str, None] = {}
    for warning in caught:
        if glyph := re.match(r"Glyph (\d+)", str(warning.message)):
            missing_glyphs[chr(int(glyph[1]))] = None
        else:
            warnings.warn(warning.message, stacklevel=2)
    note = (
        f"no installed font has {''.join(missing_glyphs)[:8]}, so boxes are drawn instead; install "
        f"one (for Chinese, Noto Sans CJK) and delete the font list in {mpl.get_cachedir()}"
    )
    return content.getvalue(), [note] if missing_glyphs else []


def _add_title(managed_figure: ManagedFigure, title: str) -> None:
    bounds = managed_figure.get_tightbbox()  # in inches
    x, y = (bounds.intervalx.mean(), bounds.y1 + 0.15) / managed_figure.get_size_inches()
    managed_figure.text(x, y, title, ha="center", va="bottom", size=16)
