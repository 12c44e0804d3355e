"""Checkpoints within a memory budget: dense near the current position, sparse far from it."""

from bisect import bisect_right, insort
from math import sqrt

from neurosim.training import Checkpoint

DEFAULT_MEMORY_BUDGET = 128 * 2**20  # bytes
MAX_CHECKPOINTS = 4096


class CheckpointStore:
    """Checkpoints by sample index, each with its journal cursor. The first is never evicted."""

    def __init__(self, index: int, first: Checkpoint, cursor: int, memory_budget: int) -> None:
        self._indices = [index]  # ascending
        self._entries = {index: (first, cursor)}
        byte_count = max(first.optimizer_state.byte_count, 1)
        self._capacity = max(2, min(MAX_CHECKPOINTS, memory_budget // byte_count))

    def __contains__(self, index: int) -> bool:
        return index in self._entries

    def __len__(self) -> int:
        return len(self._indices)

    def find_latest(self, index: int) -> tuple[Checkpoint, int]:
        """Return the last checkpoint at or before sample `index`, and its journal cursor."""
        return self._entries[self._indices[bisect_right(self._indices, index) - 1]]

    def add(self, index: int, checkpoint: Checkpoint, cursor: int) -> None:
        """Store the checkpoint of the current sample `index`, and evict others if necessary."""
        self._entries[index] = checkpoint, cursor
        insort(self._indices, index)
        if len(self._indices) > self._capacity:
            self._evict(index)

    def discard_after(self, index: int, cursor: int) -> None:
        """Remove the checkpoints after sample `index`, and those that are past journal `cursor`."""
        self._remove({k for k in self._indices[1:] if k > index or self._entries[k][1] > cursor})

    def _evict(self, current_index: int) -> None:
        """Remove a quarter, never two neighbours, so that gaps grow as √distance."""
        indices = self._indices

        def compute_cost(k: int) -> float:
            return (indices[k + 1] - indices[k - 1]) / sqrt(abs(indices[k] - current_index) + 1)

        candidates = sorted(range(1, len(indices) - 1, 2), key=compute_cost)
        self._remove({indices[k] for k in candidates[: (len(candidates) + 1) // 2]})

    def _remove(self, removed: set[int]) -> None:
        self._indices = [index for index in self._indices if index not in removed]
        self._entries = {index: self._entries[index] for index in self._indices}
