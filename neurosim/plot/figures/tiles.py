"""Weights shown as images: convolution kernels, and receptive fields over an input image."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from neurosim.core import FloatArray, IndexArray, Network
from neurosim.core.naming import parse_kernel_share
from neurosim.plot import palette
from neurosim.plot.figures.labels import measure_text
from neurosim.plot.figures.style import (
    DIVERGING_COLORMAP,
    format_number,
    get_size_in_points,
    truncate_label,
)

MAX_TILES = 64


class Tiles(NamedTuple):
    """A titled set of equally sized weight images, by label."""

    title: str
    images: dict[str, IndexArray]  # parameter indices, −1 where there is no link


def extract_kernels(network: Network) -> list[Tiles]:
    """Return the kernels of each convolution, found by the names of its shared weights."""
    groups: dict[tuple[str, int], dict[tuple[int, ...], int]] = {}
    for share, parameter in network.parameters.shares.items():
        if (entry := parse_kernel_share(share)) and entry[0] in network.groups:
            group, index = entry
            groups.setdefault((group, len(index)), {})[index] = parameter.index
    tile_sets = []
    for (group, _), entries in groups.items():
        indices = np.array(list(entries))
        stack = np.full(indices.max(axis=0) + 1, -1)
        stack[tuple(indices.T)] = list(entries.values())
        if stack.ndim == 3:  # along one dimension: a row for each channel
            images = {f"{k + 1}": kernel for k, kernel in enumerate(stack)}
        else:
            has_channels = stack.shape[1] > 1
            images = {
                f"{k + 1}" + f",{c + 1}" * has_channels: stack[k, c]
                for k, c in np.ndindex(stack.shape[:2])
            }
        tile_sets.append(Tiles(f"kernels of {truncate_label(group)}", images))
    return tile_sets


def extract_receptive_fields(network: Network) -> list[Tiles]:
    """Return the input weights of each neuron linked to over half of an input image."""
    inputs = tuple(network.inputs)
    for names, shape in network.groups.values():
        if names == inputs and shape and len(shape) == 3:
            break
    else:
        return []
    wiring = network.wiring
    source, target, parameter = wiring.parameter_uses
    is_from_input = (source >= 0) & (source < len(inputs))
    images = {}
    for k in np.flatnonzero(2 * np.bincount(target[is_from_input]) > len(inputs)):
        uses, image = slice(*np.searchsorted(target, [k, k + 1])), np.full(len(inputs), -1)
        image[source[uses][is_from_input[uses]]] = parameter[uses][is_from_input[uses]]
        images[wiring.names[k]] = np.hstack(list(np.moveaxis(image.reshape(shape), 2, 0)))
    return [Tiles("weights from the image into each neuron", images)] if images else []


def draw_tiles(ax: Axes, network: Network, tiles: Tiles) -> None:
    """Draw up to `MAX_TILES` images in a grid, with one color scale."""
    values = np.append(network.parameters.values, np.nan)
    images = dict(list(tiles.images.items())[:MAX_TILES])
    height, width = next(iter(images.values())).shape
    axes_size = get_size_in_points(ax)
    pitch = np.array([1.12 * width, height + 0.36 * max(height, 0.6 * width)])
    grids = [(ceil(len(images) / rows), rows) for rows in range(1, len(images) + 1)]
    scale, columns, rows = max((min(axes_size / (pitch * grid)), *grid) for grid in grids)
    label_width = max(measure_text(truncate_label(name))[0] for name in images)
    size = min(11, 0.75 * (pitch[1] - height) * scale, 0.85 * width * scale / (label_width or 1))
    limit = np.nanmax(abs(values[np.array(list(images.values()))]), initial=0) or 1.0
    for k, (name, image) in enumerate(images.items()):
        x, y = pitch * (k % columns, k // columns + 1)
        artist = draw_signed_image(ax, values[image], limit, (x, x + width, y, y - height))
        ax.text(
            x + width / 2, y - height, truncate_label(name), size=size, ha="center", va="bottom"
        )
    ax.set(xlim=(0, columns * pitch[0]), ylim=(rows * pitch[1], 0), aspect="equal", anchor="NW")
    ax.set_axis_off()
    suffix = f" (the first {len(images)} of {len(tiles.images)})" * (
        len(images) < len(tiles.images)
    )
    ax.set_title(tiles.title + suffix)
    draw_color_bar(ax, artist)


def draw_signed_image(
    ax: Axes, values: FloatArray, limit: float, box: tuple[float, float, float, float]
) -> AxesImage:
    """Draw `values` in the extent `box`, on a color scale of ±`limit`."""
    options: dict[str, Any] = {"interpolation": "none", "aspect": "auto", "vmin": -1, "vmax": 1}
    label = format_number(limit, 2)
    return ax.imshow(values / limit, DIVERGING_COLORMAP, extent=box, label=label, **options)


def draw_color_bar(ax: Axes, artist: AxesImage, width_fraction: float = 1.0) -> None:
    """Draw the scale of a `draw_signed_image` result that spans `width_fraction` of `ax`."""
    ax.apply_aspect()
    point_fraction = 1 / get_size_in_points(ax)[0]
    bar_ax = ax.inset_axes((width_fraction + 8 * point_fraction, 0, 8 * point_fraction, 0.9))
    bar = ax.figure.colorbar(artist, cax=bar_ax)
    limit = str(artist.get_label())
    bar.set_ticks([-1, 0, 1], labels=[f"−{limit}", "0", limit], size=10, color=palette.MUTED)
    bar.ax.tick_params(length=0)
    bar.ax.spines[:].set_visible(False)
