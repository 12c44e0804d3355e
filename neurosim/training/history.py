"""The error of each finished epoch, and the rules for early stopping."""

from copy import copy
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosim.core import FloatArray
from neurosim.training.options import Stop


@dataclass
class _ErrorBuffer:
    """Storage that histories with a common prefix share."""

    errors: FloatArray = field(default_factory=lambda: np.empty((2, 0)))  # train, test
    used_count: int = 0


class History:
    """The errors of the finished epochs. It is immutable, so a checkpoint needs no copy."""

    def __init__(self) -> None:
        self._buffer = _ErrorBuffer()
        self._length = 0
        self._has_test_error = False

    def __len__(self) -> int:
        return self._length

    @property
    def error(self) -> FloatArray:
        """For each epoch, the sum of the errors that its samples had during training."""
        return self._get_errors(0)

    @property
    def test_error(self) -> FloatArray | None:
        """For each epoch, the summed error of the test samples at its end, or None without any."""
        return self._get_errors(1) if self._has_test_error else None

    def concatenate(self, error: ArrayLike, test_error: ArrayLike | None = None) -> History:
        """Return a new history with an epoch appended for each value of `error`."""
        if not np.size(error):
            return self
        new = np.array(
            [error, np.full(np.shape(error), np.nan) if test_error is None else test_error]
        )
        start, end, buffer = self._length, self._length + new.shape[1], self._buffer
        # A replay writes the same values. Only different values need a new buffer.
        existing = buffer.errors[:, start : min(end, buffer.used_count)]
        if existing.tobytes() != new[:, : existing.shape[1]].tobytes():
            buffer = _ErrorBuffer(buffer.errors[:, :start], start)
        if end > buffer.errors.shape[1]:
            kept, buffer.errors = (
                buffer.errors[:, : buffer.used_count],
                np.empty((2, end + end // 2 + 16)),
            )
            buffer.errors[:, : buffer.used_count] = kept
        buffer.errors[:, start:end] = new
        buffer.used_count = max(buffer.used_count, end)
        result = History()
        result._buffer, result._length = buffer, end
        result._has_test_error = self._has_test_error or test_error is not None
        return result

    def truncate(self, epoch_count: int) -> History:
        """Return the history of the first `epoch_count` epochs."""
        prefix = copy(self)
        prefix._length = min(epoch_count, self._length)
        return prefix

    def find_early_stop(self, stop: Stop, after: int) -> tuple[int, str] | None:
        """Return the first epoch after `after` at which `stop` holds, with the reason, or None."""
        candidates = []
        if stop.error is not None:
            below = np.flatnonzero(self.error[after:] < stop.error)
            reason = f"the summed error fell below {stop.error}"
            candidates += [(after + int(k) + 1, reason) for k in below[:1]]
        if stop.patience is not None:
            errors = self._get_errors(1 if stop.monitor == "test" else 0)
            stalled = np.flatnonzero(_count_epochs_since_lowest(errors, after) >= stop.patience)
            reason = f"the summed {stop.monitor} error made no new low for {stop.patience} epochs"
            candidates += [(after + int(k) + 1, reason) for k in stalled[:1]]
        return min(candidates, default=None)

    def find_lowest_epoch(self, monitor: str) -> int:
        """Return the first epoch, from 1, with the lowest "train" or "test" error."""
        errors = self._get_errors(1 if monitor == "test" else 0)
        return int(np.where(np.isnan(errors), np.inf, errors).argmin()) + 1

    def _get_errors(self, row: int) -> FloatArray:
        view = self._buffer.errors[row, : self._length]
        view.flags.writeable = False
        return view

    def __repr__(self) -> str:
        last = f", error {self.error[-1]:.6g}" if self._length else ""
        return f"<History: {self._length} epochs{last}>"


def _count_epochs_since_lowest(errors: FloatArray, after: int) -> NDArray[np.intp]:
    """Return, for each epoch later than `after`, the number of epochs since the lowest error."""
    errors = np.where(np.isnan(errors), np.inf, errors)
    best = int(errors[:after].argmin()) if after else 0
    lowest_before = np.minimum.accumulate(
        np.r_[errors[best] if after else np.inf, errors[after:-1]]
    )
    index = np.arange(after, len(errors))
    return index - np.maximum.accumulate(np.where(errors[after:] < lowest_before, index, best))
