"""The literal and the compiled engine, which compute the same bytes, and the choice of one."""

from neurosim.training.engines.literal import NEURON_COST, estimate_sample_cost
from neurosim.training.engines.protocol import Probe
from neurosim.training.engines.selector import EngineName, EngineSelector

__all__ = ["NEURON_COST", "EngineName", "EngineSelector", "Probe", "estimate_sample_cost"]
