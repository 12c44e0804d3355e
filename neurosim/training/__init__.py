"""Training a network on data, event by event or at native speed.

sim = Simulation(network, inputs, targets, rate=0.5, seed=0)
sim.train(100)                       # epochs, on the faster engine
event = sim.step()                   # one event; sim.events holds those of this sample
checkpoint = sim.checkpoint()        # also in mid-sample
sim.advance(10_000)                  # samples
sim.restore(checkpoint)
"""

from neurosim.training.best import BestEpoch
from neurosim.training.checkpoint import Checkpoint
from neurosim.training.engines import EngineName, Probe
from neurosim.training.history import History
from neurosim.training.initialization import Init, Uniform
from neurosim.training.journal import JournalEntry, SetFrozen, SetValue
from neurosim.training.options import Options, Stop, StrictModel, validate_epoch_limit
from neurosim.training.schedule import Position, Schedule
from neurosim.training.seek import count_samples_until, train_until
from neurosim.training.simulation import Progress, Simulation, require_simulation

__all__ = [
    "BestEpoch",
    "Checkpoint",
    "EngineName",
    "History",
    "Init",
    "JournalEntry",
    "Options",
    "Position",
    "Probe",
    "Progress",
    "Schedule",
    "SetFrozen",
    "SetValue",
    "Simulation",
    "Stop",
    "StrictModel",
    "Uniform",
    "count_samples_until",
    "require_simulation",
    "train_until",
    "validate_epoch_limit",
]
