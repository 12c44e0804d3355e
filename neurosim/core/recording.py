"""Selected values of many samples as arrays, which either engine returns instead of events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosim.core.events import Event, LossEvent, UpdateEvent
from neurosim.core.network import Network

type FloatArray = NDArray[np.float64]


@dataclass(frozen=True)
class Recording:
    """A row for each sample. What was not computed is NaN: δ without targets, an input's z."""

    # A column for each recorded neuron.
    net: FloatArray
    z: FloatArray
    o: FloatArray
    delta: FloatArray
    # A column for each output: o, or under softmax p.
    predictions: FloatArray
    error: FloatArray  # E, one number a row
    # A column for each recorded parameter.
    before: FloatArray
    step: FloatArray  # 0.0 where the parameter did not change

    @property
    def after(self) -> FloatArray:
        """Each recorded parameter after the sample."""
        return self.before + self.step

    @classmethod
    def allocate(
        cls, sample_count: int, neuron_count: int, output_count: int, parameter_count: int = 0
    ) -> Recording:
        """Return an empty recording with these numbers of rows and columns."""
        net, z, o, delta = np.full((4, sample_count, neuron_count), np.nan)
        before, step = np.zeros((2, sample_count, parameter_count))
        predictions = np.full((sample_count, output_count), np.nan)
        error = np.full(sample_count, np.nan)
        return cls(net, z, o, delta, predictions, error, before, step)

    def copy_neurons(self, row: int, network: Network, names: Sequence[str]) -> None:
        """Fill `row` with the current values of the neurons in `names`."""
        neurons = [network[name] for name in names]
        for field in ("net", "z", "o", "delta"):
            getattr(self, field)[row] = [getattr(neuron, field) for neuron in neurons]

    def copy_events(
        self, row: int, network: Network, events: Iterable[Event], parameters: Sequence[int]
    ) -> None:
        """Fill `row` with the predictions, error and `parameters` in a sample's `events`."""
        columns = np.array(parameters, np.intp)
        for event in events:
            if isinstance(event, LossEvent):
                self.predictions[row], self.error[row] = event.predictions, event.error
            elif isinstance(event, UpdateEvent) and len(columns):
                for parameter, change in zip(network[event.neuron].parameters, event.changes):
                    if (index := parameter.index) in parameters:
                        self.before[row, columns == index] = change.before
                        self.step[row, columns == index] = change.step or 0.0
