"""The equations of each update rule."""

from collections.abc import Callable
from typing import NamedTuple

from neurosim.core import Hyperparameters, ParameterUpdate
from neurosim.core.update_rules import ADAM_BETA1, ADAM_BETA2, EPSILON, RMSPROP_DECAY
from neurosim.explain.formula import (
    PLUS,
    Compound,
    Equation,
    Formula,
    Quantity,
    TextAtom,
    build_equation,
    formula,
    make_fraction,
)


class StepOperands(NamedTuple):
    """The inputs from which a rule builds the equations of one parameter's step."""

    change: ParameterUpdate
    hyperparameters: Hyperparameters
    powers: tuple[float, ...]  # β^t for each of the rule's `decay_rates`
    make_quantity: Callable[[str, float], Quantity]  # a letter with the parameter's subscripts
    sign: float  # −1 if the threshold is displayed as a bias, which negates its values; else 1
    assignment: str  # the notation's assignment operator
    rate: Quantity  # η
    parameter: Quantity  # w before the step
    step: Quantity  # Δw
    direction: Formula  # g = −∂E/∂w
    scaled_direction: Formula  # η·g
    expanded_direction: Formula  # η·g with δ expanded, or empty if the notation has no such form


class RuleEquations(NamedTuple):
    """The formulas of one update rule.

    Attributes
    ----------
    build_equations
        Returns the equations of a step. The first one contains g, and the last one gives Δw.
    title
        The rule's name in the heading of a sample, if it is shown.
    describe_hyperparameters
        Returns the heading's text for the hyperparameters that only this rule reads.
    """

    build_equations: Callable[[StepOperands], list[Equation]]
    title: str = ""
    describe_hyperparameters: Callable[[Hyperparameters], str] = lambda _: ""


def _build_sgd_equations(operands: StepOperands) -> list[Equation]:
    """Return Δw = η·g."""
    right = operands.scaled_direction
    return [Equation(operands.step, [operands.expanded_direction, right], [right])]


def _build_momentum_equations(operands: StepOperands) -> list[Equation]:
    """Return Δw = η·g + μ·Δw_previous."""
    previous_value = operands.sign * operands.change.state_before[0]
    previous_step = Quantity([*operands.step.symbol, TextAtom(" (previous)")], previous_value)
    momentum = Quantity(["μ"], operands.hyperparameters.momentum)
    right = [*operands.scaled_direction, PLUS, momentum, "·", previous_step]
    return [build_equation(operands.step, right)]


def _build_adam_equations(operands: StepOperands) -> list[Equation]:
    """Return g, the moving averages m of g and s of g², and Δw = η·m̂ / (√ŝ + ε)."""
    change, sign = operands.change, operands.sign
    g = operands.make_quantity("G", sign * (change.g or 0.0))
    m = operands.make_quantity("m", sign * change.state_after[0])
    s = operands.make_quantity("s", change.state_after[1])
    m_hat, s_hat = (
        make_fraction([average], ["1 − ", Quantity([symbol], power)])
        for average, symbol, power in zip((m, s), ("b₁ᵗ", "b₂ᵗ"), operands.powers)
    )
    ratio = make_fraction([m_hat], _build_scale(s_hat))
    return [
        build_equation(g, operands.direction),
        _build_average(operands, m, ADAM_BETA1, [g]),
        _build_average(operands, s, ADAM_BETA2, [g, "²"]),
        build_equation(operands.step, formula(t"{operands.rate} · {ratio}")),
    ]


def _build_adamw_equations(operands: StepOperands) -> list[Equation]:
    """Return Adam's equations, with the term −η·λ·w in Δw."""
    *equations, last = _build_adam_equations(operands)
    if decay := operands.hyperparameters.decay:
        term = formula(t" − {operands.rate}·{Quantity(['λ'], decay)}·{operands.parameter}")
        last = build_equation(last.left, [*last.symbolic[0], *term])
    return [*equations, last]


def _build_rmsprop_equations(operands: StepOperands) -> list[Equation]:
    """Return g, the moving average s of g², and Δw = η·g / (√s + ε)."""
    change = operands.change
    g = operands.make_quantity("G", operands.sign * (change.g or 0.0))
    s = operands.make_quantity("s", change.state_after[0])
    ratio = make_fraction([g], _build_scale(s))
    return [
        build_equation(g, operands.direction),
        _build_average(operands, s, RMSPROP_DECAY, [g, "²"]),
        build_equation(operands.step, formula(t"{operands.rate} · {ratio}")),
    ]


def _build_scale(mean_square: Compound | Quantity) -> Formula:
    """Return √s + ε."""
    return [Compound("root", ([mean_square],)), PLUS, Quantity(["ε"], EPSILON)]


def _build_average(
    operands: StepOperands, average: Quantity, decay: float, term: Formula
) -> Equation:
    """Return the assignment of a moving average."""
    right = formula(t"{decay:g}·{Quantity(average.symbol)} + {1 - decay:g}·{term}")
    return build_equation(average, right)._replace(relation=operands.assignment)


RULE_EQUATIONS = frozendict(
    sgd=RuleEquations(_build_sgd_equations),
    momentum=RuleEquations(
        _build_momentum_equations, describe_hyperparameters=lambda h: f"momentum μ = {h.momentum:g}"
    ),
    adam=RuleEquations(_build_adam_equations, title="Adam"),
    adamw=RuleEquations(_build_adamw_equations, title="AdamW"),
    rmsprop=RuleEquations(_build_rmsprop_equations, title="RMSProp"),
)
