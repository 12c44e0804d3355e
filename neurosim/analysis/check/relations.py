"""Sentences that say how a wrong value or array relates to the right one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from neurosim.analysis.check.answer_precision import Answer
from neurosim.core import FloatArray

_MAX_SIMPLE_FACTOR = 10
_ROUNDING_NOISE = 1e-6  # relative to the right values


def describe_ratio(answer: Answer, exact: float) -> str:
    """Return the relation if `answer` is `exact` times ±n or ±1/n for a small n, or else ""."""
    if answer.is_far_from(exact):
        for n in range(1, _MAX_SIMPLE_FACTOR + 1):
            for factor in (n, -n, 1 / n, -1 / n):
                if answer.matches(factor * exact):
                    return f"yours is {_describe_multiple(factor, 'the right value')}"
    return ""


def describe_relation(
    values: FloatArray,
    exact: FloatArray,
    compare: Callable[[FloatArray], Any],
    axis_names: Sequence[str],
) -> str:
    """Return how the matrix `values` relates to `exact`, or else where the two differ.

    `compare(candidate)` returns which entries of `values` equal those of `candidate`.
    `axis_names` says what a row and a column stand for.
    """
    if count := np.count_nonzero(~np.isfinite(values)):
        return f"{count:,} of your {values.size:,} values are NaN or infinite"
    if abs(values).max() <= _ROUNDING_NOISE * abs(exact).max():
        return "yours is 0 everywhere" + ", apart from rounding" * bool(values.any())
    for description, candidate in _list_candidates(exact, axis_names):
        factor = float(np.vdot(candidate, values) / np.vdot(candidate, candidate))  # least squares
        if compare(factor * candidate).all():
            return f"yours is {_describe_multiple(factor, description)}"
    if values.size > 2 and compare(exact + (offset := np.mean(values - exact))).all():
        return f"yours is the right value {'plus' if offset > 0 else 'minus'} {abs(offset):.4g}"
    is_wrong = ~compare(exact)
    for axis, name in enumerate(axis_names):
        indices = np.flatnonzero(is_wrong.any(axis=1 - axis))
        if len(indices) == 1 < values.shape[axis] and is_wrong.sum() > 1:
            return f"only the {name} at index {indices[0]} differs"
    return f"it differs in {is_wrong.sum():,} of {values.size:,} values"


def _list_candidates(
    exact: FloatArray, axis_names: Sequence[str]
) -> Iterator[tuple[str, FloatArray]]:
    yield "the right value", exact
    if exact.shape == exact.T.shape:
        yield "the transpose of the right array", exact.T
    axes: dict[str, int | None] = {f"the {name}s": axis for axis, name in enumerate(axis_names)}
    for description, axis in (axes | {"all entries": None}).items():
        total = exact.sum(axis, keepdims=True)
        yield f"the sum of the right array over {description}", np.broadcast_to(total, exact.shape)


def _describe_multiple(factor: float, description: str) -> str:
    text = f"{factor:.4g}"
    special = {"1": description, "-1": f"{description} with the opposite sign"}
    return special.get(text, f"{text} times {description}")
