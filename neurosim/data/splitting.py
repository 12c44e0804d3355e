"""Selection of the test rows."""

import numpy as np

from neurosim.errors import InputError

_STREAM = int.from_bytes(b"split")


def count_test_rows(row_count: int, fraction: float) -> int:
    """Return the number of rows to hold out: at least one, unless `fraction` is 0."""
    if not 0 <= fraction < 1:
        raise InputError(f"data.test is {fraction:g}; give a fraction below 1, such as 0.25")
    return max(1, round(row_count * fraction)) if fraction else 0


def group_equal_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending index of each distinct row's first copy, and each row's group."""
    rows = np.ascontiguousarray(np.where(np.isnan(rows), np.inf, rows + 0.0))  # −0 equals 0
    keys = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first_indices, groups = np.unique(keys, return_index=True, return_inverse=True)
    return np.unique(first_indices[groups], return_inverse=True)


def sample_stratified(strata: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return a mask of `count` random rows that has each stratum in proportion.

    Every stratum keeps a row for training, so the mask can select fewer than `count`.
    """
    random = np.random.default_rng([_STREAM, seed])
    sizes = np.bincount(strata)
    shares = sizes * count / len(strata)
    available = np.maximum(sizes - 1, 0)
    quotas = np.minimum(shares.astype(int), available)
    by_remainder = np.lexsort((random.random(len(sizes)), quotas - shares))
    quotas[by_remainder[(quotas < available)[by_remainder]][: count - quotas.sum()]] += 1

    order = np.lexsort((random.random(len(strata)), strata))
    rank = np.arange(len(strata)) - np.repeat(sizes.cumsum() - sizes, sizes)
    mask = np.zeros(len(strata), bool)
    mask[order] = rank < np.repeat(quotas, sizes)
    return mask
