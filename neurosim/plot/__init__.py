"""Figures of networks and training runs, and the data that they show.

    ax = plot.network(sim, around="h1")           # each figure takes and returns an Axes
    plot.error(sim, ax), plot.boundary(sim)
    course = plot.Course(sim).train()             # takes snapshots during training
    plot.gradients(course), plot.weights(course)
    plot.history(plot.Trajectory.start(sim, ["E", "w(x1, h1)"]).train())
    notes = plot.save("stop.svg", plot.network, sim, events=sim.events)

`lay_out`, `regions`, `error_curves`, `Course`, `MessageState` and `palette` need no matplotlib.
It is imported when a figure function is first used.
"""

from neurosim.plot import palette
from neurosim.plot.decision_regions import Regions, regions
from neurosim.plot.layout import Layout, lay_out
from neurosim.plot.message_state import MessageState
from neurosim.plot.snapshots import Course, error_curves, select_even_indices
from neurosim.plot.trajectory import (
    LossSurface,
    Trajectory,
    compute_loss_surface,
    evaluate_parameter_expressions,
    resolve_expressions,
    select_interval,
)
lazy from neurosim.plot.figures.activation import activation
lazy from neurosim.plot.figures.boundary import boundary
lazy from neurosim.plot.figures.error import error
lazy from neurosim.plot.figures.gradients import gradients
lazy from neurosim.plot.figures.history import history
lazy from neurosim.plot.figures.network import network, render_notebook_png
lazy from neurosim.plot.figures.saving import save, validate_figure, validate_path
lazy from neurosim.plot.figures.surface import surface
lazy from neurosim.plot.figures.weights import weights

KINDS = ("network", "error", "boundary", "gradients", "weights", "activation", "history", "surface")

__all__ = [
    "KINDS",
    "Course",
    "Layout",
    "LossSurface",
    "MessageState",
    "Regions",
    "Trajectory",
    "activation",
    "boundary",
    "compute_loss_surface",
    "error",
    "error_curves",
    "evaluate_parameter_expressions",
    "gradients",
    "history",
    "lay_out",
    "network",
    "palette",
    "regions",
    "render_notebook_png",
    "resolve_expressions",
    "save",
    "select_even_indices",
    "select_interval",
    "surface",
    "validate_figure",
    "validate_path",
    "weights",
]
