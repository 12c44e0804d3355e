"""The keys of a saved model that hold the error of each epoch.

A small network trains millions of epochs a second, so a long history is downsampled. Each block of
early epochs is stored as its minimum error, which is all that `stop.patience` needs.
"""

from math import inf, isfinite
from typing import Any

import numpy as np
from pydantic import Field

from neurosim.errors import InputError
from neurosim.scenario import limits
from neurosim.training import History, StrictModel
from neurosim.training.options import Count

MIN_EXACT_EPOCHS = 500_000
"""The minimum number of recent epochs stored individually, and the maximum number of blocks."""


class Thinned(StrictModel):
    """The first entries of `error` and `test_error` each stand for a block of epochs."""

    entries: Count
    epochs_each: Count


class HistorySection(StrictModel):
    """The part of `state` that holds the history."""

    thinned: Thinned | None = None
    error: list[float | None] = Field([], description="For each epoch; null if not finite.")
    test_error: list[float | None] | None = None

    @property
    def epochs(self) -> int:
        """The number of finished epochs."""
        thinned = self.thinned
        return len(self.error) + (thinned.entries * (thinned.epochs_each - 1) if thinned else 0)

    def build_history(self) -> History:
        """Return the History with one entry per epoch.

        Raises
        ------
        InputError
            If the lists differ in length, or the epoch count exceeds the limit.
        """
        if self.test_error is not None and len(self.test_error) != len(self.error):
            raise InputError(
                f"error has {len(self.error)} epochs, but test_error {len(self.test_error)}; "
                "remove test_error"
            )
        if self.epochs > limits.MAX_EPOCHS:
            raise InputError(
                f"{self.epochs:,} epochs are over the limit of {limits.MAX_EPOCHS:,}; "
                "remove thinned, which lowers the epoch count"
            )
        repeats = np.ones(len(self.error), np.intp)
        if self.thinned:
            repeats[: self.thinned.entries] = self.thinned.epochs_each

        def expand_blocks(errors: list[float | None]) -> np.ndarray:
            return np.repeat([inf if error is None else error for error in errors], repeats)

        test_errors = None if self.test_error is None else expand_blocks(self.test_error)
        return History().concatenate(expand_blocks(self.error), test_errors)


def format_history(history: History, patience: int | None) -> dict[str, Any]:
    """Return the keys that store `history`. The last `patience` epochs are never downsampled."""
    thinnable_count = max(len(history) - MIN_EXACT_EPOCHS - (patience or 0), 0)
    block_size = (
        2 ** (thinnable_count // MIN_EXACT_EPOCHS).bit_length()
    )  # a power of two, so that blocks nest in later ones
    entries = thinnable_count // block_size if block_size > 1 else 0

    def thin_errors(errors: np.ndarray) -> list[float | None]:
        blocks, recent = np.split(errors, [entries * block_size])
        minima = np.fmin.reduce(blocks.reshape(entries, block_size), axis=1)
        return [
            error if isfinite(error) else None for error in [*minima.tolist(), *recent.tolist()]
        ]

    section: dict[str, Any] = (
        {"thinned": {"entries": entries, "epochs_each": block_size}} if entries else {}
    )
    section["error"] = thin_errors(history.error)
    if history.test_error is not None:
        section["test_error"] = thin_errors(history.test_error)
    return section
