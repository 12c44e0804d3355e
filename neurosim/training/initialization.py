"""Random initial values for uninitialized weights and thresholds."""

from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurosim.core import Network
from neurosim.errors import InputError
from neurosim.training.random_streams import generate_uniform, hash_texts


class Uniform(NamedTuple):
    """The uniform distribution on [low, high), rounded to `decimals` digits if given."""

    low: float
    high: float
    decimals: int | None = None


Init = Literal["auto", "xavier", "he"] | Uniform


def _validate_init(init: Init) -> None:
    if not isinstance(init, Uniform) and init not in ("auto", "xavier", "he"):
        raise InputError(f"init={init!r}: give 'auto', 'xavier', 'he' or Uniform(low, high)")
    if isinstance(init, Uniform) and not (
        -inf < init.low <= init.high < inf and isinstance(init.decimals, int | None)
    ):
        raise InputError(
            f"init={init!r}: give finite bounds, low first, and an integer as decimals"
        )


def is_init_ignored(network: Network, init: Init) -> bool:
    """Return whether `init` has nothing to draw. `xavier` and `he` draw weights only."""
    _validate_init(init)
    is_uninitialized = np.isnan(network.parameters.values)
    if init in ("xavier", "he"):
        is_uninitialized &= ~np.array(network.parameters.is_threshold, bool)
    return not is_uninitialized.any()


def clear_trainable_values(network: Network, init: Init) -> None:
    """Make every parameter that is not frozen uninitialized, so that `init` draws it again."""
    _validate_init(init)  # before any value is lost
    table = network.parameters
    np.frombuffer(table.values)[~np.array(table.frozen, bool)] = np.nan


def initialize_parameters(network: Network, init: Init, seed: int) -> None:
    """Give every uninitialized parameter of `network` a random value from `init`.

    Each value depends only on (seed, neuron, source), so an edit to one neuron does not change the
    values of another, except through the fan-out in `xavier`. A share is keyed by its first use.
    """
    _validate_init(init)
    values = np.array(network.parameters.values)
    if not np.isnan(values).any():
        return
    uses = network.wiring.parameter_uses
    is_uninitialized = np.isnan(values[uses.parameter])
    source, target, parameter = (column[is_uninitialized] for column in uses)
    keys = hash_texts([*network.wiring.names, ""])  # a threshold's source, −1, selects the last key
    fraction = generate_uniform(seed, keys[target], keys[source])
    if isinstance(init, Uniform):
        drawn = init.low * (1.0 - fraction) + init.high * fraction
        drawn = drawn if init.decimals is None else drawn.round(init.decimals)
    else:
        weight_bound, threshold_bound = _compute_bounds(network, init)
        bound = np.where(source < 0, threshold_bound[target], weight_bound[target])
        drawn = bound * (2.0 * fraction - 1.0)
    indices, first_use = np.unique(parameter, return_index=True)
    np.frombuffer(network.parameters.values)[indices] = drawn[first_use] + 0.0


def _compute_bounds(network: Network, init: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the maximum absolute value of each neuron's weights and of its threshold."""
    wiring = network.wiring
    source, target, _ = wiring.parameter_uses
    count = len(wiring.names)
    fan_in = np.bincount(target[source >= 0], minlength=count).clip(1)
    if init == "xavier":  # Glorot and Bengio, 2010
        fan_out = np.bincount(source[source >= 0], minlength=count)
        return np.sqrt(6.0 / (fan_in + fan_out)), np.zeros(count)
    if init == "he":  # He, Zhang, Ren and Sun, 2015
        return np.sqrt(6.0 / fan_in), np.zeros(count)
    # Keep z's variance near its inputs'; a rectifier passes on only half of it.
    gain = np.array([6.0 if n.activation.is_rectifier else 3.0 for n in wiring.neurons])
    return np.sqrt(gain / fan_in), np.sqrt(1.0 / fan_in)
