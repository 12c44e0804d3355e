"""The state of a simulation at one position, as immutable data."""

from typing import NamedTuple

from neurosim.core import OptimizerState
from neurosim.core.subclassing import SubclassState
from neurosim.training.best import BestEpoch
from neurosim.training.configuration import Configuration
from neurosim.training.history import History
from neurosim.training.journal import Assignment, JournalEntry
from neurosim.training.schedule import Position


class Checkpoint(NamedTuple):
    """The state at the start of a sample, and the edits between there and `position`.

    It needs no random state, because the order of samples depends only on the seed and the epoch.
    """

    position: Position
    epoch_error: float  # the sum over the finished samples of this epoch
    history: History
    optimizer_state: OptimizerState
    edits: tuple[JournalEntry[Assignment], ...] = ()
    best: BestEpoch | None = None
    subclass_state: SubclassState | None = None  # None leaves the neurons' attributes unchanged
    configuration: Configuration | None = None  # None leaves the structure and options unchanged


class Reconfigure(NamedTuple):
    """An edit of the structure or the options, stored as its result.

    A replay reaches the edit with the same bytes, so restoring the result repeats the edit.
    """

    result: Checkpoint  # at the start of a sample
