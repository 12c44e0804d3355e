"""The update rules: how a parameter w changes, given g = −∂E/∂w of a batch.

Both engines run these functions, so the rules at the top of activations.py apply.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import sqrt

from neurosim.core.branchless import sign

ADAM_BETA1, ADAM_BETA2 = 0.9, 0.999
RMSPROP_DECAY = 0.99
EPSILON = 1e-8

type State = tuple[float, ...]
type Powers = tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Hyperparameters:
    """The numbers that an update rule may read."""

    rate: float  # η
    momentum: float = 0.0  # α
    l2: float = 0.0  # λ
    l1: float = 0.0  # λ₁
    clip: float = 0.0  # the limit of |g|, or 0 for none
    decay: float = 0.0  # λ of a rule that applies it to w and not to g

    def without_penalty(self) -> Hyperparameters:
        """Return the hyperparameters of a threshold, which does not decay."""
        return replace(self, l2=0.0, l1=0.0, decay=0.0)


@dataclass(frozen=True)
class UpdateRule:
    """One way to turn gradients into steps.

    Attributes
    ----------
    name
        The rule's name.
    step
        `step(g, w, state, powers, hyperparameters)` returns Δw and the parameter's next state.
    state_names
        The variables that the rule stores for each parameter. Each starts at 0.
    decay_rates
        Constants β. `step` receives each β^t in `powers`, where t counts the batches from 1.
    decouples_decay
        Whether `step` receives the option `l2` as `decay`, so that g does not include it.
    """

    name: str
    step: Callable[[float, float, State, Powers, Hyperparameters], tuple[float, State]]
    state_names: tuple[str, ...] = ()
    decay_rates: tuple[float, ...] = ()
    decouples_decay: bool = False


def descent_direction(total: float, divisor: float, w: float, h: Hyperparameters) -> float:
    """Return g = Σδ·x / n − λ·w − λ₁·sign(w), limited to ±clip: the direction in which E falls."""
    g = total * (1.0 / divisor) - h.l2 * w  # one division serves a whole batch
    if h.l1:
        g = g - h.l1 * sign(w)
    if h.clip:
        g = max(min(g, h.clip), -h.clip) + (g - g)  # g − g is NaN after an overflow, or else 0
    return g


def sgd(g: float, w: float, state: State, _: Powers, h: Hyperparameters) -> tuple[float, State]:
    """Return Δw = η·g."""
    return h.rate * g, state


def momentum(
    g: float, w: float, state: State, _: Powers, h: Hyperparameters
) -> tuple[float, State]:
    """Return Δw = η·g + α·Δw_previous."""
    step = h.rate * g + h.momentum * state[0]
    return step, (step,)


def adam(
    g: float, w: float, state: State, powers: Powers, h: Hyperparameters
) -> tuple[float, State]:
    """Return Δw = η·m̂ / (√v̂ + ε), with m̂ = m / (1 − β₁^t) and v̂ = v / (1 − β₂^t)."""
    m = ADAM_BETA1 * state[0] + (1.0 - ADAM_BETA1) * g
    v = ADAM_BETA2 * state[1] + (1.0 - ADAM_BETA2) * (g * g)
    m_hat, v_hat = m * (1.0 / (1.0 - powers[0])), v * (1.0 / (1.0 - powers[1]))
    return h.rate * m_hat / (sqrt(v_hat) + EPSILON), (m, v)


def adamw(
    g: float, w: float, state: State, powers: Powers, h: Hyperparameters
) -> tuple[float, State]:
    """Return Δw = Adam's step − η·λ·w."""
    step, next_state = adam(g, w, state, powers, h)
    return step - h.rate * h.decay * w, next_state


def rmsprop(g: float, w: float, state: State, _: Powers, h: Hyperparameters) -> tuple[float, State]:
    """Return Δw = η·g / (√v + ε), where v is the running mean of g²."""
    v = RMSPROP_DECAY * state[0] + (1.0 - RMSPROP_DECAY) * (g * g)
    return h.rate * g / (sqrt(v) + EPSILON), (v,)


_ADAM_STATE = ("mean_gradient", "squared_gradient"), (ADAM_BETA1, ADAM_BETA2)
UPDATE_RULES = frozendict(
    (rule.name, rule)
    for rule in (
        UpdateRule("sgd", sgd),
        UpdateRule("momentum", momentum, ("previous_step",)),
        UpdateRule("adam", adam, *_ADAM_STATE),
        UpdateRule("adamw", adamw, *_ADAM_STATE, decouples_decay=True),
        UpdateRule("rmsprop", rmsprop, ("squared_gradient",)),
    )
)
# The values of `training.optimizer`. The momentum rule is sgd with `training.momentum`.
OPTIMIZER_NAMES = tuple(name for name in UPDATE_RULES if name != "momentum")


def select_update_rule(optimizer: str, momentum: float) -> UpdateRule:
    """Return the rule for these training options.

    Raises
    ------
    ValueError
        If `momentum` is not 0 and `optimizer` does not use it.
    """
    if momentum and optimizer != "sgd":
        raise ValueError(f"{optimizer} does not use momentum; remove it, or use the optimizer sgd")
    return UPDATE_RULES["momentum" if momentum else optimizer]
