"""Error curves and training snapshots: the data of the figures that have an epoch axis."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neurosim.core import FloatArray, IndexArray
from neurosim.plot.layout.columns import assign_layers
from neurosim.training import History, Progress, Simulation

MAX_SAMPLES = 200  # evenly spaced training rows over which the mean |δ| is computed
MAX_TRACKED_PARAMETERS = 2_000  # evenly spaced in execution order
INTERVAL_DIVISOR = 30  # epochs between snapshots = epochs trained so far // INTERVAL_DIVISOR


class ErrorCurves(NamedTuple):
    """The mean error per sample for each completed epoch. `test` is None without test data."""

    train: FloatArray
    test: FloatArray | None


def error_curves(sim: Simulation, history: History | None = None) -> ErrorCurves:
    """Return the error sums of each epoch, divided by the train and test sample counts.

    Parameters
    ----------
    sim
        The simulation that provides the sample counts.
    history
        The error sums. The default is `sim.history`.
    """
    history = sim.history if history is None else history
    train, test, data = history.error, history.test_error, sim.data
    mean_test_error = None if test is None or data.test is None else test / len(data.test)
    return ErrorCurves(train / len(data.train), mean_test_error)


class Course:
    """Snapshots of a training run, for the `gradients` and `weights` figures.

    The constructor takes the first snapshot.

    Parameters
    ----------
    sim
        The simulation to train and observe.
    deltas
        Whether to record the mean |δ|, which only `gradients` needs.
    """

    def __init__(self, sim: Simulation, *, deltas: bool = True) -> None:
        self.sim = sim
        wiring, (layers, _) = sim.network.wiring, assign_layers(sim.network)
        self.is_unrolled = layers[0].time is not None
        self._neuron_names = wiring.names[wiring.input_count :] if deltas else []
        levels = [
            layers[wiring.index_by_name[n]].time or wiring.depth[n] for n in self._neuron_names
        ]
        # Depths, or the time steps of an unrolled network.
        self.levels, self._level_indices = np.unique(np.array(levels, np.intp), return_inverse=True)
        order = wiring.parameter_order
        self.parameters = order[select_even_indices(len(order), MAX_TRACKED_PARAMETERS)]
        self.epochs: list[float] = []
        self.values: list[FloatArray] = []  # of `parameters`
        self.mean_deltas: list[FloatArray] = []  # mean |δ| at each of `levels`
        self._take_snapshot()

    def train(self, epochs: int | None = None, progress: Progress = None) -> Course:
        """Train as `sim.train` does, with identical results, and take snapshots at intervals.

        Parameters
        ----------
        epochs
            The number of additional epochs. By default, train up to `sim.options.epochs`.
        progress
            Called with the simulation during training. A true result stops training.

        Returns
        -------
        Course
            This object.

        Raises
        ------
        DivergenceError
            If training diverges. The snapshots taken so far are kept.
        """

        def train_interval(epoch_count: int) -> None:
            try:
                self.sim.train(epoch_count, progress=progress)
            finally:
                self._take_snapshot()

        train_in_intervals(self.sim, epochs, progress, train_interval)
        return self

    def _take_snapshot(self) -> None:
        sim = self.sim
        epoch, sample, _ = sim.position
        elapsed_epochs = epoch - 1 + ((sample - 1) / sim.schedule.size if sample > 1 else 0)
        if self.epochs[-1:] == [elapsed_epochs]:
            return
        if self._neuron_names:
            train = sim.data.train
            rows = select_even_indices(len(train), MAX_SAMPLES)
            delta = sim.observe(train.inputs[rows], train.targets[rows], self._neuron_names).delta
            totals = np.bincount(self._level_indices, (abs(delta) / len(rows)).sum(axis=0))
            self.mean_deltas.append(totals / np.bincount(self._level_indices))
        self.values.append(np.array(sim.network.parameters.values)[self.parameters])
        self.epochs.append(elapsed_epochs)


def train_in_intervals(
    sim: Simulation, epochs: int | None, progress: Progress, train_interval: Callable[[int], None]
) -> None:
    """Call `train_interval` with growing epoch counts until `epochs` have run or training stops."""
    first_epoch = len(sim.history)
    last_epoch = sim.options.epochs if epochs is None else first_epoch + epochs
    while (epoch := len(sim.history)) < last_epoch and not sim.stop_reason:
        interval = min(max(1, (epoch - first_epoch) // INTERVAL_DIVISOR), last_epoch - epoch)
        train_interval(interval)
        if len(sim.history) < epoch + interval or (progress and progress(sim)):
            break


def select_even_indices(count: int, max_count: int) -> IndexArray:
    """Return up to `max_count` evenly spaced indices from 0 to `count - 1`, both included."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.intp)
