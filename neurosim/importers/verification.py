"""Compare an imported network with its original."""

from collections.abc import Callable

import numpy as np

from neurosim.core import FloatArray
from neurosim.errors import InputError
from neurosim.importers.builder import ImportedModel
lazy from neurosim.training import Simulation

MIN_SCALE = 0.1  # smaller outputs may be differences of larger numbers


def generate_rows(width: int) -> FloatArray:
    """Return test inputs that every float type holds exactly. One row is positive, for `log`."""
    generator = np.random.default_rng(0)
    rows = [generator.integers(low, high, width) for low, high in ((-64, 64), (-16, 16), (4, 32))]
    inputs = (np.array(rows) + 0.5) / 32
    inputs[0, 0] = 0  # outside the domain of a fractional power, which is exp(p·ln x)
    return inputs


def is_close(actual: FloatArray, expected: FloatArray, epsilon: float) -> FloatArray:
    """Return where the arrays agree in half of the digits of a type with this machine `epsilon`.

    An entry that is not finite in `expected` agrees with any value.
    """
    is_finite = np.isfinite(expected)
    tolerance = epsilon**0.5 * np.abs(expected[is_finite]).max(initial=MIN_SCALE)
    return ~is_finite | (np.abs(actual - np.where(is_finite, expected, 0)) <= tolerance)


def verify_model(
    model: ImportedModel,
    rows: FloatArray,
    run_original: Callable[[FloatArray], FloatArray],
    epsilon: float,
) -> None:
    """Raise InputError unless `model` gives the outputs of `run_original` for each of `rows`.

    `epsilon` is the machine epsilon of the original's least precise type.
    """
    network, is_compared = model.network, False
    simulation = Simulation(network)
    for row in rows:
        expected = run_original(row)
        if not np.isfinite(expected).any():
            continue
        actual, is_compared = simulation.forward([row], engine="literal")[0], True
        if model.is_softmax_removed:  # probabilities add up to 1, and their logarithms do not
            actual = actual - np.logaddexp.reduce(actual)
            actual = np.exp(actual) if expected.sum() > 0.5 else actual
        if actual.shape != expected.shape:
            difference = f"it has {actual.size} outputs, but the original has {expected.size}"
        elif (matches := is_close(actual, expected, epsilon)).all():
            continue
        else:
            k = int(matches.argmin())
            difference = f"{network.outputs[k]} is {actual[k]:.9g}, but expected {expected[k]:.9g}"
        raise InputError(
            f"the imported network differs from the original on a test input: {difference}",
            "remove any randomness, state or fractional power of 0 from the model",
        )
    if not is_compared:
        raise InputError("the model has no finite output on any test input, so it is not verified")
