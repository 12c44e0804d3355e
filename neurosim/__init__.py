"""neurosim: a debugger for backpropagation.

Each name is imported when it is first used, so that a command loads only what it needs.
"""

from neurosim import hooks
from neurosim.errors import DivergenceError, InputError, NeurosimError
lazy import neurosim.debug as debug
lazy import neurosim.explain as explain
lazy import neurosim.export as export
lazy import neurosim.plot as plot
lazy import neurosim.sweep as sweep
lazy import neurosim.view as view
lazy from neurosim.analysis.check import check
lazy from neurosim.analysis.diagnose import diagnose
lazy from neurosim.analysis.gradcheck import gradcheck
lazy from neurosim.core import Activation, Network, Neuron
lazy from neurosim.debug import Debugger
lazy from neurosim.importers import from_onnx, from_torch, to_torch
lazy from neurosim.scenario import load, save
lazy from neurosim.training import Simulation, Uniform

__all__ = [
    "Activation",
    "Debugger",
    "DivergenceError",
    "InputError",
    "Network",
    "Neuron",
    "NeurosimError",
    "Simulation",
    "Uniform",
    "check",
    "debug",
    "diagnose",
    "explain",
    "export",
    "from_onnx",
    "from_torch",
    "gradcheck",
    "load",
    "plot",
    "save",
    "sweep",
    "to_torch",
    "view",
]

hooks.render_network_png = lambda network: plot.render_notebook_png(network)
