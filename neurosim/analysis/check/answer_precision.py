"""Parsing of a written number, and the tolerance that its digits imply."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from math import copysign, isclose, isfinite
from typing import NamedTuple

from neurosim.data import infer_decimal_mark
from neurosim.errors import InputError

# With fewer decimals, a difference of one unit in the last digit counts as a mistake.
MIN_ROUNDED_DECIMALS = 2
_RELATIVE_EPSILON = 1e-9  # allows for float64 rounding
_MIN_TOLERANCE_RATIO = 100
_MINUS_SIGNS = str.maketrans("−–", "--")
_TIMES_TEN = re.compile(r"\s*[×x*]\s*10\^")


class Answer(NamedTuple):
    """A number from the user, with its precision."""

    text: str
    value: float
    tolerance: float  # the maximum absolute difference from a matching value
    decimals: int = 0  # as written; 0 if the tolerance does not depend on them
    location: str = ""  # in the caller's arrays, such as `delta[0][2, 1]`
    required_decimals: int = 0  # by an exercise

    def is_far_from(self, exact: float) -> bool:
        """Return whether so many digits differ from `exact` that a chance match is unlikely."""
        return abs(self.value - exact) >= _MIN_TOLERANCE_RATIO * self.tolerance

    def matches(self, value: float) -> bool:
        """Return whether `value` is within the tolerance."""
        tolerance = max(self.tolerance, 1e-14)
        return isclose(self.value, value, rel_tol=_RELATIVE_EPSILON, abs_tol=tolerance)

    def with_tolerance(self, tolerance: float) -> Answer:
        """Return the answer with a fixed `tolerance` that ignores its digits."""
        return self._replace(tolerance=_add_epsilon(tolerance), decimals=0, required_decimals=0)

    def require_decimals(self, decimals: int) -> Answer:
        """Return the answer as if it were padded with zeros to `decimals` decimals."""
        if self.decimals >= decimals:
            return self
        return self._replace(tolerance=_add_epsilon(10.0**-decimals), required_decimals=decimals)

    def is_rounding_of(self, value: float) -> bool:
        """Return whether the answer is `value` rounded to fewer decimals than are required."""
        half_unit = _add_epsilon(10.0 ** -max(self.decimals, 0) / 2)
        return self.required_decimals > 0 and abs(self.value - value) <= half_unit

    def pad_zero(self, decimals: int) -> Answer:
        """Return a short zero as `0.00…`, if the sheet's other answers have `decimals` decimals."""
        if self.value or self.decimals >= MIN_ROUNDED_DECIMALS or max(decimals, self.decimals) < 1:
            return self
        max_tolerance = 0.05 if self.decimals == decimals == 1 else 0.005
        return self._replace(tolerance=min(10.0**-decimals, max_tolerance), decimals=decimals)

    def round_products(self, value: float, products: Iterable[float], factor: float) -> float:
        """Return `value` recomputed from rounded `products` if that gives the answer, or `value`.

        `value` contains the term `factor`·Σ`products`.
        """
        decimals = max(self.decimals, self.required_decimals)
        if decimals < MIN_ROUNDED_DECIMALS or self.matches(value):
            return value
        unit = 10.0**-decimals
        rounded = value + factor * sum(_round_half_away(p, unit) - p for p in products)
        return rounded if abs(rounded - self.value) <= _add_epsilon(unit / 2) else value


def _add_epsilon(value: float) -> float:
    return value * (1 + _RELATIVE_EPSILON)


def _round_half_away(value: float, unit: float) -> float:
    """Round `value` to a multiple of `unit`, with ties away from zero."""
    return copysign((_add_epsilon(abs(value)) + unit / 2) // unit * unit, value)


def parse_answer(text: str) -> Answer:
    """Return the number after the last `=` in `text`, with the tolerance that its digits imply.

    Raises
    ------
    InputError
        If it is not a finite number.
    """
    text = re.split("[=≈]", text)[-1].strip() or text
    literal = _TIMES_TEN.sub("e", unicodedata.normalize("NFKC", text).translate(_MINUS_SIGNS))
    try:
        number = Decimal(
            literal.replace(",", ".") if infer_decimal_mark([literal]) == "," else literal
        )
        is_number = number.is_finite() and isfinite(number)
    except InvalidOperation:
        is_number = False
    if not is_number:
        raise InputError(f"{text[:40]!r} is not a number", "write one such as -0.0087, or nothing")
    value, decimals = float(number), min(-int(number.as_tuple().exponent), 300)
    unit = float(f"1e{-decimals}")
    if decimals >= MIN_ROUNDED_DECIMALS:
        tolerance = _add_epsilon(unit)
    elif not value or (decimals <= 0 and abs(value) == unit):
        tolerance = 0.05 * abs(value)  # `0` must not match −0.0087, nor `1` match 0.6
    else:
        tolerance = unit * (1 - _RELATIVE_EPSILON)  # a perceptron's weight `0.3` must not match 0.2
    return Answer(text, value, tolerance, decimals)
