"""Our e^x and tanh, against 50-digit arithmetic."""

import math
import random
from decimal import Decimal, localcontext

import pytest

from neurosim.core.exponential import compute_exp, compute_tanh


def compute_exact_tanh(x):
    return ((2 * x).exp() - 1) / ((2 * x).exp() + 1)


@pytest.mark.parametrize("size", [1e-12, 0.01, 1, 20, 700])
@pytest.mark.parametrize(
    ("ours", "exact", "units"),
    [(compute_exp, Decimal.exp, 1), (compute_tanh, compute_exact_tanh, 3)],
)
def test_error_is_within_the_stated_ulps(ours, exact, units, size):
    rng = random.Random(0)
    with localcontext(prec=50):
        for x in (rng.uniform(-size, size) for _ in range(1000)):
            assert abs(Decimal(ours(x)) - exact(Decimal(x))) <= units * math.ulp(ours(x)), x
            assert compute_tanh(-x) == -compute_tanh(x)


def test_extreme_arguments_raise_no_exception():
    assert [compute_exp(x) for x in (0.0, 710.0, math.inf)] == [1, math.inf, math.inf]
    assert 0 < compute_exp(-math.inf) < 1e-307
    assert [compute_tanh(x) for x in (0.0, 1e-300, 1e300, -math.inf)] == [0, 1e-300, 1, -1]
    assert math.isnan(compute_exp(math.nan)) and math.isnan(compute_tanh(math.nan))
