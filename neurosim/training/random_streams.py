"""Random numbers that are functions of a key, so that there is no generator state to save."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

type Keys = NDArray[np.uint64]


def hash_texts(texts: Iterable[str]) -> Keys:
    """Return a 64-bit key for each of `texts`."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def generate_bits(seed: int, first: Keys, second: Keys) -> Keys:
    """Return 64 random bits for each (seed, first, second). The keys are broadcast."""
    return _mix_bits(_mix_bits(_mix_bits(np.array([seed], np.uint64)) ^ first) + second)


def generate_uniform(seed: int, first: Keys, second: Keys) -> NDArray[np.float64]:
    """Return a number in [0, 1) for each (seed, first, second). The keys are broadcast."""
    return (generate_bits(seed, first, second) >> np.uint64(11)) * 2.0**-53


def shuffle_rows(seed: int, epochs: range, count: int) -> NDArray[np.intp]:
    """Return, for each of `epochs`, a permutation of `range(count)` fixed by (seed, epoch)."""
    rows = np.arange(count, dtype=np.uint64)
    epoch_keys = np.arange(epochs.start, epochs.stop, dtype=np.uint64)[:, None]
    # The low bits of each sort key hold the row index, so that no two keys are equal.
    low_bits = np.uint64(2 ** count.bit_length() - 1)
    keys = generate_bits(seed, epoch_keys, rows) & ~low_bits | rows
    keys.sort()
    return (keys & low_bits).astype(np.intp)


def _mix_bits(x: Keys) -> Keys:
    """Apply one round of SplitMix64 (Steele, Lea and Flood, 2014)."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
