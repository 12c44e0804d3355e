"""Positions in a run, the data row of each sample, and the ends of batches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosim.errors import InputError
from neurosim.training.options import Options
from neurosim.training.random_streams import shuffle_rows


class Position(NamedTuple):
    """A point in a run, after `event` events of a sample. Epochs and samples count from 1.

    Positions are ordered by time.
    """

    epoch: int = 1
    sample: int = 1
    event: int = 0


class Schedule:
    """The infinite sequence of a run's samples, indexed from 0 across epochs."""

    def __init__(self, size: int, options: Options) -> None:
        self.size = size  # samples in an epoch
        self.batch = size if options.batch == "all" else min(options.batch, size)
        self._seed, self._shuffle = options.seed, options.shuffle
        self._epochs = range(0)  # the epochs that _rows covers
        self._rows = np.empty(0, np.intp)

    def get_sample_index(self, position: Position) -> int:
        """Return the number of samples before `position`. Raises InputError if out of range."""
        if position.sample > self.size:
            raise InputError(
                f"the run is at sample {position.sample:,} of an epoch, but its data has only "
                f"{self.size:,}; continue with the data that it was trained on"
            )
        return (position.epoch - 1) * self.size + position.sample - 1

    def get_position(self, sample_index: int) -> Position:
        """Return the start of the sample with `sample_index`."""
        epoch, sample = divmod(sample_index, self.size)
        return Position(epoch + 1, sample + 1)

    def offset(self, position: Position, sample_count: int) -> Position:
        """Return the start of the sample `sample_count` samples after that of `position`."""
        return self.get_position(self.get_sample_index(position) + sample_count)

    def count_samples(self, start: Position, end: Position) -> int:
        """Return the number of samples that finish between `start` and `end`."""
        return self.get_sample_index(end) - self.get_sample_index(start)

    def get_row_index(self, position: Position) -> int:
        """Return the index in the training data of the sample at `position`."""
        sample_index = self.get_sample_index(position)
        return (
            int(self.get_row_indices(sample_index, 1)[0]) if self._shuffle else position.sample - 1
        )

    def get_row_indices(self, first_index: int, count: int) -> NDArray[np.intp]:
        """Return the row indices of `count` consecutive samples, starting at `first_index`."""
        if not self._shuffle:
            first_index %= self.size  # every epoch has the same order
        epochs = range(first_index // self.size + 1, (first_index + count - 1) // self.size + 2)
        if epochs.start < self._epochs.start or epochs.stop > self._epochs.stop:
            if self._shuffle:
                rows = shuffle_rows(self._seed, epochs, self.size).ravel()
            else:
                rows = np.tile(np.arange(self.size), len(epochs))
            self._epochs, self._rows = epochs, rows
        start = first_index - (self._epochs.start - 1) * self.size
        return self._rows[start : start + count]

    def get_completed_batch_size(self, sample: int) -> int | None:
        """Return the size of the batch that `sample` of an epoch completes, or None."""
        size = (sample - 1) % self.batch + 1
        return size if size == self.batch or sample == self.size else None
