"""The equations of each built-in activation."""

from collections.abc import Callable
from math import isnan
from typing import NamedTuple

from neurosim.core import Activation
from neurosim.core.activations import LEAK
from neurosim.explain.formula import (
    Compound,
    Formula,
    Quantity,
    formula,
    make_exponential,
    make_fraction,
)

ACTIVITY_LABELS = frozendict({True: "conducting", False: "inhibited", None: ""})  # by `is_active`


class ActivationEquations(NamedTuple):
    """The formulas of one activation.

    Attributes
    ----------
    function
        `function(z)` returns the formula of f(z). If None, only the symbol f(z) is shown.
    derivative
        `derivative(z, o)` returns the formula of f′(z). If None, only the symbol f′(z) is shown.
    note
        The description of f′, if it has no formula.
    """

    function: Callable[[Quantity], Formula] | None = None
    derivative: Callable[[Quantity, Quantity], Formula] | None = None
    note: str = ""


def _build_logistic(numerator: str, z: Quantity) -> Formula:
    """Return `numerator` / (1 + e^−z)."""
    exponent = Quantity(["−", *z.symbol], None if z.value is None else -z.value)
    return [make_fraction([numerator], ["1 + ", make_exponential(exponent)])]


ACTIVATION_EQUATIONS = frozendict(
    sigmoid=ActivationEquations(
        lambda z: _build_logistic("1", z), lambda z, o: formula(t"{o}·(1 − {o})")
    ),
    tanh=ActivationEquations(lambda z: formula(t"tanh({z})"), lambda z, o: formula(t"(1 − {o}²)")),
    bipolar_sigmoid=ActivationEquations(
        lambda z: [*_build_logistic("2", z), " − 1"], lambda z, o: formula(t"½·(1 + {o})·(1 − {o})")
    ),
    relu=ActivationEquations(
        lambda z: formula(t"max(0, {z})"), note="the slope is 1 above 0, else 0"
    ),
    leaky_relu=ActivationEquations(
        lambda z: formula(t"max({LEAK}·{z}, {z})"), note=f"the slope is 1 above 0, else {LEAK}"
    ),
    softplus=ActivationEquations(
        lambda z: formula(t"ln(1 + {make_exponential(z)})"), note="the slope is the sigmoid"
    ),
    linear=ActivationEquations(note="the slope is 1"),
    step=ActivationEquations(note="a step has no slope"),
    step_ge=ActivationEquations(note="a step has no slope"),
    elu=ActivationEquations(
        lambda z: formula(t"max(0, {z}) + min(0, {make_exponential(z)} − 1)"),
        note="the slope is 1 above 0, else o + 1",
    ),
    gelu=ActivationEquations(
        lambda z: formula(t"{z}·Φ({z})"),
        lambda z, o: formula(t"(Φ({z}) + {z}·φ({z}))"),
    ),
    silu=ActivationEquations(
        lambda z: formula(t"{z}·{_build_logistic('1', z)}"),
        lambda z, o: formula(t"({o} + (1 − {o})·{_build_logistic('1', z)})"),
    ),
    exp=ActivationEquations(lambda z: [make_exponential(z)], lambda z, o: [o]),
    log=ActivationEquations(
        lambda z: formula(t"ln({z})"), lambda z, o: [make_fraction(["1"], [z])]
    ),
    square=ActivationEquations(lambda z: [z, "²"], lambda z, o: ["2·", z]),
    reciprocal=ActivationEquations(
        lambda z: [make_fraction(["1"], [z])], lambda z, o: formula(t"(−{o}²)")
    ),
    sqrt=ActivationEquations(
        lambda z: [Compound("root", ([z],))], lambda z, o: [make_fraction(["1"], ["2·", o])]
    ),
    sin=ActivationEquations(lambda z: formula(t"sin({z})"), lambda z, o: formula(t"cos({z})")),
    abs=ActivationEquations(lambda z: formula(t"abs({z})"), lambda z, o: formula(t"sign({z})")),
    gaussian=ActivationEquations(
        lambda z: [Compound("exponential", (formula(t"−{z}²"),))],
        lambda z, o: formula(t"(−2·{z}·{o})"),
    ),
)
_CUSTOM_EQUATIONS = ActivationEquations(note="the slope is from your own code")


def get_activation_equations(activation: Activation) -> ActivationEquations:
    """Return the table entry of `activation`, or an entry without formulas if it is custom."""
    return ACTIVATION_EQUATIONS[activation.name] if activation.is_builtin else _CUSTOM_EQUATIONS


def is_active(activation: Activation, z: float) -> bool | None:
    """Return whether `z` is positive (for a step function: its output), or None if `z` is NaN."""
    if isnan(z):
        return None
    return activation.function(z) > 0.0 if activation.is_step else z > 0.0
