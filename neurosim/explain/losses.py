"""The equations of each loss."""

from collections.abc import Callable
from typing import NamedTuple

from neurosim.explain.formula import Formula, Quantity, formula, parenthesize_sum


class LossEquations(NamedTuple):
    """The formulas of one loss.

    Attributes
    ----------
    symbol
        The symbol of E in the bias notation.
    term
        `term(y, o, difference)` returns one output's term. `difference` is (y − o), or (o − y)
        in the threshold notation.
    total
        `total(terms)` returns E, given the sum of the terms.
    term_scale
        The value of `term`, divided by the output's part of E.
    own_error
        `own_error(difference, sign)` returns `sign`·(−∂E/∂o). `difference` is `sign`·(y − o).
    """

    symbol: str
    term: Callable[[Quantity, Quantity, Formula], Formula]
    total: Callable[[Formula], Formula]
    term_scale: float
    own_error: Callable[[Formula, float], Formula] = lambda difference, _: difference


LOSS_EQUATIONS = frozendict(
    half_squared=LossEquations(
        "MSE_d",
        lambda y, o, difference: [*difference, "²"],
        lambda terms: ["½·", *parenthesize_sum(terms)],
        term_scale=2,
    ),
    squared=LossEquations(
        "MSE_d",
        lambda y, o, difference: [*difference, "²"],
        lambda terms: terms,
        term_scale=1,
        own_error=lambda difference, _: ["2·", *difference],
    ),
    cross_entropy=LossEquations(
        "E_d",
        lambda y, o, _: formula(t"{y}·ln({o}) + (1 − {y})·ln(1 − {o})"),
        lambda terms: formula(t"−({terms})"),
        term_scale=-1,
    ),
    softmax=LossEquations(
        "E_d",
        lambda y, p, _: formula(t"{y}·ln({p})"),
        lambda terms: formula(t"−({terms})"),
        term_scale=-1,
    ),
    output=LossEquations(
        "E_d",
        lambda y, o, _: [o],
        lambda terms: terms,
        term_scale=1,
        own_error=lambda _, sign: [Quantity(["(−1)" if sign > 0 else "1"], -sign)],
    ),
)
