"""Neurons, their graph, and the scheduler that passes messages between them.

Read neuron.py first, then scheduler.py. The formulas that they apply are in activations.py,
aggregations.py, losses.py and update_rules.py. The other modules store the graph.
"""

from neurosim.core.activations import ACTIVATIONS, Activation, get_activation
from neurosim.core.aggregations import AGGREGATIONS, SUM, Aggregation, get_aggregation
from neurosim.core.event_order import PHASES, EventOrder
from neurosim.core.events import (
    BackwardEvent,
    Event,
    ForwardEvent,
    InputEvent,
    LossEvent,
    OutputMask,
    ParameterUpdate,
    UpdateEvent,
)
from neurosim.core.losses import LOSSES, Loss
from neurosim.core.naming import Group, make_layer_names, to_name_list
from neurosim.core.network import Link, Network
from neurosim.core.neuron import THRESHOLD_INPUT, Neuron, require_sum
from neurosim.core.optimizer import Optimizer, OptimizerConfig, OptimizerState
from neurosim.core.parameters import Parameter
from neurosim.core.recording import FloatArray, Recording
from neurosim.core.scheduler import Scheduler
from neurosim.core.update_rules import UPDATE_RULES, Hyperparameters, UpdateRule
from neurosim.core.wiring import IndexArray, Wiring

__all__ = [
    "ACTIVATIONS",
    "AGGREGATIONS",
    "LOSSES",
    "PHASES",
    "SUM",
    "THRESHOLD_INPUT",
    "UPDATE_RULES",
    "Activation",
    "Aggregation",
    "BackwardEvent",
    "Event",
    "EventOrder",
    "FloatArray",
    "ForwardEvent",
    "Group",
    "Hyperparameters",
    "IndexArray",
    "InputEvent",
    "Link",
    "Loss",
    "LossEvent",
    "Network",
    "Neuron",
    "Optimizer",
    "OptimizerConfig",
    "OptimizerState",
    "OutputMask",
    "Parameter",
    "ParameterUpdate",
    "Recording",
    "Scheduler",
    "UpdateEvent",
    "UpdateRule",
    "Wiring",
    "get_activation",
    "get_aggregation",
    "make_layer_names",
    "require_sum",
    "to_name_list",
]
