"""The learning rate of each epoch: a constant, or an expression of `epoch`."""

from functools import lru_cache

import numpy as np

from neurosim.core import FloatArray, Network
from neurosim.errors import InputError
from neurosim.values import Expression, Reference, parse_expression

# NumPy's last bit can depend on an array's length, so every epoch is evaluated in the same block.
_BLOCK_SIZE = 1024


def parse_rate(text: str) -> Expression:
    """Parse a rate expression. Raises InputError unless its only variable is `epoch`."""
    fix = "write a number, or an expression of epoch such as 0.5 * 0.1 ** (epoch // 30)"
    try:
        expression = parse_expression(text, Network())
    except InputError:
        raise InputError(f"{text!r} is not a valid rate", fix) from None
    if expression.is_condition or set(expression.references) - {Reference("epoch")}:
        raise InputError(f"{text!r} is not a valid rate", fix)
    return expression


def compute_rates(rate: float | str, first_epoch: int, count: int) -> FloatArray:
    """Return the rates of `count` epochs from `first_epoch`, up to the first invalid rate.

    Raises
    ------
    InputError
        If the rate of `first_epoch` is negative or not finite.
    """
    if not isinstance(rate, str):
        return np.full(count, rate)
    first_block, start = divmod(first_epoch - 1, _BLOCK_SIZE)
    blocks = range(first_block, first_block + (start + count - 1) // _BLOCK_SIZE + 1)
    rates = np.concatenate([_evaluate_block(rate, k) for k in blocks])[start : start + count]
    is_valid = np.isfinite(rates) & (rates >= 0)
    if not is_valid[0]:
        raise InputError(
            f"the rate {rate!r} is {rates[0]:g} in epoch {first_epoch:,}",
            "a rate must be finite and at least 0, so write max(0, …) or train for fewer epochs",
        )
    return rates if is_valid.all() else rates[: is_valid.argmin()]


def validate_rates(rate: float | str, first_epoch: int, last_epoch: int) -> None:
    """Raise InputError if `rate` is invalid in an epoch from `first_epoch` to `last_epoch`."""
    epoch = first_epoch
    while isinstance(rate, str) and epoch <= last_epoch:
        epoch += len(compute_rates(rate, epoch, min(last_epoch - epoch + 1, _BLOCK_SIZE)))


@lru_cache(maxsize=64)
def _evaluate_block(text: str, block: int) -> FloatArray:
    epochs = np.arange(block * _BLOCK_SIZE, (block + 1) * _BLOCK_SIZE, dtype=np.float64) + 1
    return parse_rate(text).evaluate(lambda _: epochs) + np.zeros(_BLOCK_SIZE)
