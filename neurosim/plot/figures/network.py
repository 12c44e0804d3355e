"""The network diagram, optionally with the state of a sample in progress."""

from collections.abc import Sequence
from math import ceil
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.patches import FancyBboxPatch, Rectangle

from neurosim.analysis.rows import Row, RowEvaluation, get_row, select_row
from neurosim.core import Event, Network
from neurosim.errors import InputError, format_count, format_suggestion
from neurosim.explain.notation import Notation, NotationName
from neurosim.explain.paths import unfold
from neurosim.plot import palette
from neurosim.plot.figures.labels import LabelPlacer, measure_text
from neurosim.plot.figures.links import LinkDrawing
from neurosim.plot.figures.neurons import NeuronDrawing
from neurosim.plot.figures.paths import (
    MAX_PATHS,
    build_path_legend,
    draw_paths,
    select_default_neuron,
)
from neurosim.plot.figures.saving import render
from neurosim.plot.figures.style import (
    MathText,
    apply_style,
    format_number,
    get_size_in_points,
    prepare_axes,
    truncate_label,
)
from neurosim.plot.figures.symbols import SymbolFormatter
from neurosim.plot.layout import Layout, lay_out
from neurosim.plot.message_state import MessageState
from neurosim.training import Simulation, require_simulation
from neurosim.values import resolve_name

SYMBOLS = {"o": "o", "delta": "δ"}
MAX_FIGURE_SIZE = 13.0, 7.5  # inches
MAX_NEURON_SIZE = 0.7  # inches


@apply_style()
def network(
    source: Network | Simulation,
    ax: Axes | None = None,
    *,
    colour: Literal["o", "delta"] | None = None,
    sample: int | str | Row | None = None,
    events: Sequence[Event] = (),
    around: str | None = None,
    folded: bool = False,
    collapse: bool = True,
    notation: NotationName = "bias",
    symbols: bool = False,
    paths: int | None = None,
    neuron: str | None = None,
) -> Axes:
    """Draw a network from left to right.

    Parameters
    ----------
    source
        The network, or a simulation of it.
    ax
        The Axes to draw in. By default, a new pyplot figure is created.
    colour
        The value that sets the fill color of the neurons.
    sample
        The row for `colour` and `paths`: a table row number, "test 3" or input values. The default
        is the first training row.
    events
        The events of a sample in progress, such as `sim.events`. If given, the figure shows their
        values, the current neuron and the messages in flight.
    around, folded, collapse
        As in `lay_out`.
    notation
        Whether to label neurons with the bias ω₀, or with the thresholds γ and θ.
    symbols
        Whether to label the neurons and links with the notation's symbols instead of numbers.
    paths
        The number of paths to highlight: those that contribute most to the δ of `neuron`.
    neuron
        The neuron for `paths`. The default has the largest |δ| among the shallowest neurons.

    Returns
    -------
    Axes
        The Axes that was drawn in.

    Raises
    ------
    InputError
        If an argument is invalid, or `folded` or `around` hides the values to draw.
    """
    net = source if isinstance(source, Network) else require_simulation(source, "network").network
    if colour not in (None, *SYMBOLS):
        raise InputError(f"cannot colour by {colour!r}; {format_suggestion(str(colour), SYMBOLS)}")
    if folded and (colour or events or paths):
        raise InputError("a folded neuron has a value for each time step; draw it unfolded")
    _validate_path_options(paths, neuron, around)
    around = around and resolve_name(around, net)
    layout = lay_out(net, collapse=collapse, around=around, folded=folded)
    formatter = SymbolFormatter(letters := Notation(notation, net))
    sample_events, row_title = events, ""
    if (colour or paths) and not events:
        colour = colour or "delta"
        sample_events, row_title = _evaluate_row(source, sample, colour == "delta" or bool(paths))
    state = MessageState(net, sample_events)
    colour = colour or ("delta" if state.phase in ("backward", "update") else "o")
    values = getattr(state, colour)
    if paths:
        neuron = resolve_name(neuron, net) if neuron else select_default_neuron(net, sample_events)
        decomposition = unfold(net, sample_events, neuron, paths)

    inches = min(MAX_NEURON_SIZE, *np.divide(MAX_FIGURE_SIZE, (layout.width, layout.height)))
    ax = prepare_axes(ax, layout.width * inches, layout.height * inches)
    scale = min(np.divide(get_size_in_points(ax), (layout.width, layout.height)))
    ax.set(xlim=(0, layout.width), ylim=(layout.height, 0), aspect="equal")
    ax.set_axis_off()

    labels, size = LabelPlacer(ax, scale), float(np.clip(scale * 0.3 + 6, 8, 13))
    links = LinkDrawing(ax, net, layout, scale, formatter if symbols else None)
    neurons = NeuronDrawing(ax, net, layout, scale, values, SYMBOLS[colour], links.symbols)
    _draw_steps(ax, layout, labels, size)
    links.draw(palette.OUTLINE if paths else palette.MUTED if symbols else None)
    neurons.draw()
    label_size = size + 1.5 if symbols else size - 1.5  # subscripts need a larger font
    neurons.label_nodes(labels, max(size, label_size))
    neurons.label_values(labels, size - 1.5)
    if symbols or not paths:
        neurons.label_thresholds(labels, label_size, letters, around)
    neurons.label_functions(labels, size - 1.5)
    _draw_cell_frames(ax, layout, labels, size)
    if paths and neuron:
        neurons.highlight(neuron)
        draw_paths(ax, layout, labels, decomposition.paths, size - 1)
        delta = formatter.format_delta(neuron) if symbols else f"δ({truncate_label(neuron)})"
        title = f"{delta} = {format_number(decomposition.delta)}"
        title += f" on {row_title}" * (not events)
        title += f", the sum over {_format_path_count(decomposition.path_count)}"
        pad, is_math = 22 if layout.steps else 6, isinstance(delta, MathText)
        ax.set_title(title, size=14, pad=pad, parse_math=is_math)
        entries = build_path_legend(decomposition, neuron)
        note = "×: the factor f′·w of a link. A path gives its factors × the output's own δ."
        legend = _draw_legend(ax, entries, 1, title=note, alignment="left")
        legend.get_title().set(color=palette.MUTED, size=11)
        return ax
    if events:
        links.draw_messages(state, labels)
        if state.neuron in layout.node_of:
            neurons.highlight(state.neuron)
        ax.set_title(_format_event_title(source, state), size=13, pad=22 if layout.steps else 6)
    links.caption_bundles(labels, max(size - 1, label_size))
    links.label_weights(labels, label_size)

    if entries := links.legend | neurons.legend:
        total_width = sum(measure_text(text, 11)[0] + 35 for text in entries)
        row_count = ceil(total_width / max(layout.width * scale, 450))
        _draw_legend(ax, entries, ceil(len(entries) / row_count), labelcolor=palette.MUTED)
    return ax


def render_notebook_png(net: Network) -> bytes | None:
    """Return the PNG image that a notebook shows for `net`, or None if it is empty."""
    return render("png", network, net, dpi=80)[0] if len(net) else None


def _validate_path_options(paths: int | None, neuron: str | None, around: str | None) -> None:
    if paths is None:
        if neuron is not None:
            raise InputError(f"the neuron {neuron!r} selects a δ for paths", "add --paths 3")
    elif paths not in range(1, MAX_PATHS + 1):
        raise InputError(f"paths must be from 1 to {MAX_PATHS}, got {paths!r}")
    elif around:
        raise InputError("paths need the whole network", "use --neuron in place of --around")


def _evaluate_row(
    source: Network | Simulation, sample: int | str | Row | None, needs_delta: bool
) -> tuple[list[Event], str]:
    """Return the events and the title of a row, without training on it."""
    if isinstance(source, Network):
        raise InputError("a value of o or δ needs samples; give the Simulation, or its events")
    row = get_row(source, "train", 0) if sample is None else select_row(source, sample)
    evaluation = RowEvaluation(source, row)
    if needs_delta:
        evaluation.require_targets("δ")
    return evaluation.events, row.title


def _format_path_count(count: int) -> str:
    return format_count(count, "path") if count < 10**9 else "more than 10⁹ paths"


def _format_event_title(source: Network | Simulation, state: MessageState) -> str:
    event_text = " ".join(filter(None, [state.phase, truncate_label(state.neuron or "")]))
    if isinstance(source, Network):
        return event_text
    # After a sample's last event, `position` is already the start of the next sample.
    schedule, position = source.schedule, source.position
    sample_index = schedule.get_sample_index(position) - (not position.event)
    epoch, sample, _ = schedule.get_position(max(0, sample_index))
    return f"epoch {epoch:,}, sample {sample:,}: {event_text}"


def _draw_steps(ax: Axes, layout: Layout, labels: LabelPlacer, size: float) -> None:
    for time, left, right in layout.steps:
        band = Rectangle((left - 0.25, 0.5), right - left + 0.5, layout.height - 1, zorder=-1)
        ax.add_artist(band).set(facecolor=palette.PANEL, alpha=0.6, linewidth=0)
        labels.place_text(f"t = {time}", size, [(((left + right) / 2, 0.45), (0, -1))])


def _draw_cell_frames(ax: Axes, layout: Layout, labels: LabelPlacer, size: float) -> None:
    for title, left, top, width, height in layout.cell_frames:
        frame = FancyBboxPatch((left, top), width, height, "round,pad=0,rounding_size=0.3")
        ax.add_artist(frame).set(fc="none", ec=palette.MUTED, lw=1, zorder=0, clip_on=False)
        corners = [((left + width, top), (-1, dy)) for dy in (-1.2, 1.4)]
        labels.place_text(truncate_label(title), size, corners, weight="bold", bbox=None)


def _draw_legend(ax: Axes, entries: dict[str, Artist], column_count: int, **style: Any) -> Legend:
    return ax.legend(
        entries.values(),
        entries.keys(),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=column_count,
        fontsize=11,
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1.3,
        **style,
    )
