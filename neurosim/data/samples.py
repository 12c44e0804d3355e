"""Encoded samples, and their split into training and test data."""

from dataclasses import dataclass

import numpy as np

from neurosim.core import FloatArray
from neurosim.errors import InputError


@dataclass(frozen=True, eq=False)
class Samples:
    """Two 2-D float64 arrays with a row for each sample."""

    inputs: FloatArray
    targets: FloatArray
    row_numbers: np.ndarray | None = None
    """Each sample's data row in its table, from 1; for a sequence, its last input row.

    Rows that were left out are counted. None if the samples do not come from a table.
    """

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, selection: np.ndarray | slice) -> Samples:
        """Return the samples at `selection`: a mask, an array of indices or a slice."""
        row_numbers = None if self.row_numbers is None else self.row_numbers[selection]
        return Samples(self.inputs[selection], self.targets[selection], row_numbers)

    def get_row_number(self, index: int) -> int:
        """Return the row number, from 1, that messages show for the sample at `index`."""
        return index + 1 if self.row_numbers is None else int(self.row_numbers[index])

    def find_row(self, row_number: int) -> int:
        """Return the index of the training sample that has `row_number`.

        Raises
        ------
        InputError
            If no sample has `row_number`.
        """
        numbers = [self.get_row_number(index) for index in range(len(self))]
        nearest = min(numbers, key=lambda number: abs(number - row_number))
        if nearest != row_number:
            raise InputError(
                f"row {row_number} is not a training row; the nearest is row {nearest}"
            )
        return numbers.index(row_number)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples to train and test on, and notes on how their file was read."""

    train: Samples
    test: Samples | None = None
    notes: tuple[str, ...] = ()
