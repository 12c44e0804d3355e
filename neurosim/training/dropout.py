"""Dropout masks: hashes of (seed, epoch, sample, neuron), so that a replay needs no state."""

import numpy as np

from neurosim.core import FloatArray, Wiring
from neurosim.training.random_streams import generate_uniform, hash_texts


class Dropout:
    """The scale of each of `Wiring.masks` in each training sample.

    Attributes
    ----------
    neuron_count
        The number of masks.
    """

    def __init__(self, wiring: Wiring) -> None:
        neurons = [wiring.neurons[index] for index in wiring.masks]
        self.neuron_count = len(neurons)
        self._keys = hash_texts(f"dropout({neuron.name})" for neuron in neurons)
        self._probabilities = np.array([neuron.dropout for neuron in neurons])
        # A kept output grows by 1 / (1 − p), so that its mean is unchanged, as in PyTorch.
        scales = [mask.scale for mask in wiring.masks.values()]
        self._kept_scales = scales / (1.0 - self._probabilities)

    def compute_scales(self, seed: int, first_index: int, count: int) -> FloatArray:
        """Return a row of scales for each of `count` samples from the index `first_index`."""
        if not self.neuron_count:
            return np.empty((count, 0))
        sample_keys = np.arange(first_index, first_index + count, dtype=np.uint64)[:, None]
        is_kept = generate_uniform(seed, sample_keys, self._keys) >= self._probabilities
        return is_kept * self._kept_scales
