"""e^x and tanh x from + − * /, for the activations.

The C library's versions take one number at a time, which would cost the compiled engine up to two
thirds of its time. These compile for SIMD. They are not needed to understand backpropagation.
"""

from math import copysign, exp2, fabs, factorial

LOG2_E = 1.4426950408889634
# ln 2 in two parts. The first ends in zero bits, so that its product with k is exact.
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
ROUNDING_CONSTANT = 1.5 * 2.0**52  # a sum with it has no bits left for a fraction
C = tuple(1 / factorial(n) for n in range(14))  # Taylor coefficients


def compute_exp(x: float) -> float:
    """Return e^x, to one unit in the last place. It is ∞ above 709.4, and no less than e^−708."""
    power, excess = _split_exponent(x)
    return (1.0 + excess) * power


def compute_tanh(x: float) -> float:
    """Return (1 − e^−2|x|) / (1 + e^−2|x|) with the sign of x, to 3 units in the last place."""
    power, excess = _split_exponent(-2.0 * fabs(x))
    expm1 = excess * power + (power - 1.0)  # without the cancellation of e^… − 1 near 0
    return copysign(expm1 / (expm1 + 2.0), x)


def _split_exponent(x: float) -> tuple[float, float]:
    """Return 2^k and e^r − 1, where x = k·ln 2 + r for an integer k, and |r| < 0.35."""
    x = max(min(x, 710.0), -708.0)
    k = (x * LOG2_E + ROUNDING_CONSTANT) - ROUNDING_CONSTANT
    r = (x - k * LN2_HIGH) - k * LN2_LOW
    # Taylor's series, in groups that a processor can evaluate in parallel.
    r2 = r * r
    r4 = r2 * r2
    low = r2 * (C[2] + C[3] * r)
    middle = (C[4] + C[5] * r) + r2 * (C[6] + C[7] * r)
    high = (C[8] + C[9] * r) + r2 * (C[10] + C[11] * r) + r4 * (C[12] + C[13] * r)
    power = 2.0 * exp2(k - 1.0)  # exp2(1024) would raise
    return power, r + ((low + r4 * middle) + (r4 * r4) * high)
