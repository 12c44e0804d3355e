"""The parameter values of the epoch with the lowest monitored error, for early stopping."""

from array import array
from typing import NamedTuple

from neurosim.training.history import History
from neurosim.training.options import Stop


class BestEpoch(NamedTuple):
    """The parameter values at the end of `epoch`, indexed like the ParameterTable."""

    epoch: int
    values: array[float]


def find_best_epoch(history: History, stop: Stop) -> int:
    """Return the epoch whose values `stop` would restore, or 0 if it restores none."""
    if stop.patience is None or not stop.restore_best or not history:
        return 0
    return history.find_lowest_epoch(stop.monitor)


def update_best(
    best: BestEpoch | None, history: History, stop: Stop, values: array[float]
) -> BestEpoch | None:
    """Return the record after the last epoch of `history`, which ended with `values`."""
    epoch = find_best_epoch(history, stop)
    return BestEpoch(epoch, values[:]) if epoch and epoch == len(history) else best
