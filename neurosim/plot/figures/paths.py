"""The strongest paths of one δ, drawn over the network figure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from neurosim.core import BackwardEvent, Event, FloatArray, Network
from neurosim.errors import InputError, format_count
from neurosim.explain.paths import Hop, Path, PathDecomposition
from neurosim.plot import palette
from neurosim.plot.figures.labels import LabelPlacer
from neurosim.plot.figures.links import interpolate_route
from neurosim.plot.figures.style import format_number, truncate_label
from neurosim.plot.layout import Layout

COLORS = ("#aa3377", "#009e73", "#e69f00", "#332288", "#56b4e9", "#999933")
MAX_PATHS = len(COLORS)
MAX_LISTED_NEURONS = 7  # of one path in the legend
MAX_LABELED_HOPS = 20
_FRACTIONS = np.linspace(0, 1, 41)


def select_default_neuron(network: Network, events: Sequence[Event]) -> str:
    """Return the neuron with the largest |δ| among the shallowest ones that have a δ."""
    deltas = {event.neuron: event.delta for event in events if isinstance(event, BackwardEvent)}
    if not deltas:
        raise InputError("no neuron has a δ yet; step into the backward pass, or give a target")
    depth = network.wiring.depth
    return min(deltas, key=lambda name: (not deltas[name], depth[name], -abs(deltas[name])))


def draw_paths(
    ax: Axes, layout: Layout, labels: LabelPlacer, paths: list[Path], size: float
) -> None:
    """Draw each path in its own color, side by side where paths share a link, with f′·w."""
    ranks_by_link: dict[tuple[str, str], list[int]] = {}
    hops: dict[tuple[str, str], Hop] = {}
    for rank, path in enumerate(paths):
        for hop in path.hops:
            ranks_by_link.setdefault(hop[:2], []).append(rank)
            hops[hop[:2]] = hop
    max_sharing = max(map(len, ranks_by_link.values()), default=1)
    width = float(np.clip(0.6 * labels.scale / max_sharing, 1.2, 3.5))  # points
    for link, ranks in ranks_by_link.items():
        points, has_box = _trace_link(layout, link)
        normals = np.gradient(points, axis=0)[:, ::-1] * (-1, 1)
        normals /= np.maximum(np.hypot(*normals.T), 1e-12)[:, None]
        for k, rank in enumerate(ranks):
            shifted = points + normals * (k - (len(ranks) - 1) / 2) * width / labels.scale
            line = Line2D(*shifted.T, color=COLORS[rank], lw=width, zorder=5 if has_box else 3.2)
            ax.add_artist(line).set(clip_on=False, solid_capstyle="round")
        if len(hops) <= MAX_LABELED_HOPS:
            order = np.argsort(abs(_FRACTIONS - 0.6), kind="stable")[:28]
            anchors = [(tuple(point), (0, 0)) for point in points[order]]
            labels.place_text(f"×{format_number(hops[link].factor)}", size, anchors)


def build_path_legend(decomposition: PathDecomposition, neuron: str) -> dict[str, Artist]:
    """Return a legend entry for each path with its contribution to δ, and one for the remainder."""
    entries: dict[str, Artist] = {}
    for rank, path in enumerate(decomposition.paths):
        names = [truncate_label(name) for name in (neuron, *(hop.target for hop in path.hops))]
        if len(names) > MAX_LISTED_NEURONS:
            names[MAX_LISTED_NEURONS - 3 : -2] = ["…"]
        product = format_number(path.value)
        if path.hops:
            factor = np.prod([hop.factor for hop in path.hops])
            product = f"{format_number(factor)} × {format_number(path.start)} = {product}"
        text = f"{rank + 1}.  {' → '.join(names)}{'' if path.hops else ' (own error)'}:  {product}"
        entries[text] = Line2D([], [], color=COLORS[rank], lw=3.5 if path.hops else 0)
    if other_count := decomposition.path_count - len(decomposition.paths):
        is_short = other_count < 10**9
        count = format_count(other_count, "other path") if is_short else "all other paths"
        text = f"{count}:  {format_number(decomposition.remainder)}"
        entries[text] = Line2D([], [], color=palette.OUTLINE, lw=2)
    return entries


def _trace_link(layout: Layout, link: tuple[str, str]) -> tuple[FloatArray, bool]:
    """Return points along `link`, and whether it ends at a cell inside a box."""
    indices = [layout.node_of[name] for name in link]
    route = next((r for r in layout.routes if [r.source, r.target] == indices), None)
    if route and route.link:
        return interpolate_route(route, _FRACTIONS), False
    corners = []
    for name, index, port in zip(link, indices, (0, -1)):
        if (node := layout.nodes[index]).is_box:
            corners.append(node.compute_cells()[0][node.names.index(name)])
        else:
            corners.append(route.points[port] if route else (node.x, node.y))
    if route and len(route.points) > 4:  # the route bends around other nodes
        return np.vstack([corners[0], interpolate_route(route, _FRACTIONS[1:-1]), corners[1]]), True
    return np.linspace(corners[0], corners[1], len(_FRACTIONS)), True
