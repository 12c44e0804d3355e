"""Greedy layer-wise pre-training: a deep belief network's initial weights.

Each hidden layer, from the inputs up, learns to model the layer below as a restricted Boltzmann
machine, by one step of contrastive divergence (Hinton, Osindero and Teh, 2006).
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from neurosim.core import ACTIVATIONS, FloatArray, Network, require_sum
from neurosim.errors import InputError

type PretrainProgress = Callable[[str], None] | None

_RBM_ACTIVATION = ACTIVATIONS["sigmoid"]
_STREAM = int.from_bytes(b"pretrain")
_INITIAL_STANDARD_DEVIATION = 0.01


def pretrain(
    network: Network,
    inputs: FloatArray,
    *,
    epochs: int,
    rate: float,
    batch: int,
    seed: int,
    progress: PretrainProgress = None,
) -> None:
    """Initialize the weights and thresholds of the hidden layers.

    Parameters
    ----------
    network
        A network of fully linked sigmoid layers whose parameters are uninitialized.
    inputs
        A row for each sample, with values from 0 to 1.
    epochs, rate, batch, seed
        The training options of each layer.
    progress
        Called with a status message after each epoch.

    Raises
    ------
    InputError
        If `network` or `inputs` does not meet these conditions.
    """
    layers = _get_layers(network)
    if inputs.min() < 0 or inputs.max() > 1:
        raise InputError(
            f"a Boltzmann machine takes inputs from 0 to 1, but these range from "
            f"{inputs.min():.3g} to {inputs.max():.3g}; for a table, set data.scale to range"
        )
    visible = inputs
    for depth, (sources, targets) in enumerate(pairwise(layers), 1):
        rbm = _Rbm(len(sources), len(targets), np.random.default_rng([_STREAM, seed, depth]))
        for epoch in range(1, epochs + 1):
            for rows in rbm.iterate_batches(visible, batch):
                rbm.train_batch(rows, rate)
            if progress:
                progress(f"pre-training layer {depth} of {len(layers) - 1}, epoch {epoch}/{epochs}")
        for name, weights, bias in zip(targets, rbm.weights.T.tolist(), rbm.hidden_bias):
            neuron = network[name]
            neuron.bias = float(bias)
            for source, weight in zip(sources, weights):
                neuron.weights[source] = weight
        visible = rbm.compute_hidden(visible)


class _Rbm:
    """A restricted Boltzmann machine with binary units."""

    def __init__(self, visible: int, hidden: int, generator: np.random.Generator) -> None:
        self.generator = generator
        self.weights = generator.normal(0, _INITIAL_STANDARD_DEVIATION, (visible, hidden))
        self.visible_bias, self.hidden_bias = np.zeros(visible), np.zeros(hidden)

    def compute_hidden(self, visible: FloatArray) -> FloatArray:
        """Return P(h = 1 | v), which is also the layer's output in the final network."""
        return _compute_sigmoid(visible @ self.weights + self.hidden_bias)

    def iterate_batches(self, rows: FloatArray, size: int) -> Iterator[FloatArray]:
        order = self.generator.permutation(len(rows))
        return (rows[order[start : start + size]] for start in range(0, len(rows), size))

    def train_batch(self, v: FloatArray, rate: float) -> None:
        """Apply Δw = η·(⟨v·h⟩ of the data − ⟨v·h⟩ of its reconstruction)."""
        h = self.compute_hidden(v)
        sampled_h = self.generator.random(h.shape) < h
        reconstructed_v = _compute_sigmoid(sampled_h @ self.weights.T + self.visible_bias)
        reconstructed_h = self.compute_hidden(reconstructed_v)
        step = rate / len(v)
        self.weights += step * (v.T @ h - reconstructed_v.T @ reconstructed_h)
        self.visible_bias += step * (v - reconstructed_v).sum(axis=0)
        self.hidden_bias += step * (h - reconstructed_h).sum(axis=0)


def _compute_sigmoid(z: FloatArray) -> FloatArray:
    return 0.5 + 0.5 * np.tanh(0.5 * z)


def _get_layers(network: Network) -> list[list[str]]:
    """Return the inputs and the hidden layers. Raises InputError if they cannot be pre-trained."""
    _, *hidden, _ = network.wiring.generations if network.link_count else ([], [])
    if not hidden:
        raise InputError("pre-training needs a hidden layer; add one, or remove pretrain")
    require_sum((network[name] for layer in hidden for name in layer), "pre-training")
    layers = [network.inputs, *hidden]
    for previous_layer, layer in pairwise(layers):
        for name in layer:
            if reason := _find_violation(network, name, set(previous_layer)):
                raise InputError(
                    "pre-training needs fully linked hidden layers of sigmoids, their values left "
                    f"open, but {name} {reason}; change it, or remove pretrain"
                )
    return layers


def _find_violation(network: Network, name: str, previous_layer: set[str]) -> str | None:
    neuron, weights = network[name], network.graph.pred[name]
    if neuron.is_output:
        return "is an output"
    if neuron.clamp is not None:
        return "is clamped"
    if neuron.activation != _RBM_ACTIVATION:
        return f"is {neuron.activation.name}"
    if set(weights) != previous_layer:
        return "is not fed by exactly the layer below it"
    if neuron.threshold_parameter is None:
        return "has no threshold"
    parameters = [*weights.values(), neuron.threshold_parameter]
    if any(p.frozen or p.share is not None or p.value is not None for p in parameters):
        return "has a frozen, shared or given value"
    return None
