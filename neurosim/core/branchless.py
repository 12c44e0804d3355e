"""Conditional expressions that also compile for SIMD vectors, where `if` does not."""


def where(condition: bool, if_true: float, if_false: float) -> float:
    """Return `if_true` if `condition` holds, or else `if_false`, as `numpy.where` does."""
    return if_true if condition else if_false


def sign(x: float) -> float:
    """Return 1 above 0, −1 below 0, or else 0."""
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, 0.0))
