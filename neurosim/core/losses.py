"""The losses: each output's term of E for its target y, and its own error −∂E/∂o.

Both engines run these functions, on numbers. A target of NaN is masked: that output has no term
and no own error.
"""

from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass
from math import exp, log, log1p

from neurosim.core.activations import Activation, relu


@dataclass(frozen=True)
class Loss:
    """The error of one sample, E = Σ_k term(y_k, z_k, o_k) over the outputs k.

    Attributes
    ----------
    name
        The value of `training.loss`.
    term
        `term(y, z, o)` returns one output's part of E.
    own_error
        `own_error(y, o)` returns −∂E/∂o, or −∂E/∂z if `output_activation` is set.
    output_activation
        The activation that every output must have. The loss cancels its derivative, and the
        targets are probabilities.
    normalizes_outputs
        Whether the outputs pass through `softmax`. Then `term` receives ln p and p as z and o, and
        a sample's targets add up to 1.
    uses_targets
        Whether E depends on the targets.
    """

    name: str
    term: Callable[[float, float, float], float]
    own_error: Callable[[float, float], float]
    output_activation: str | None = None
    normalizes_outputs: bool = False
    uses_targets: bool = True

    def is_direct(self, activation: Activation) -> bool:
        """Return whether an output with `activation` adds y − o to its δ without the factor f′."""
        return self.output_activation is not None or (activation.is_step and self.uses_targets)


def half_squared_term(y: float, z: float, o: float) -> float:
    """Return ½·(y − o)²."""
    return 0.5 * squared_term(y, z, o)


def squared_term(y: float, z: float, o: float) -> float:
    """Return (y − o)²."""
    return (y - o) * (y - o)


def cross_entropy_term(y: float, z: float, o: float) -> float:
    """Return −y·ln(o) − (1 − y)·ln(1 − o), computed from z so that it is finite at o = 0 or 1."""
    return (relu(z) - y * z) + log1p(exp(-abs(z)))


def softmax_term(y: float, log_p: float, p: float) -> float:
    """Return −y·ln(p)."""
    return -y * log_p


def output_term(y: float, z: float, o: float) -> float:
    """Return o, so that E is the sum of the outputs."""
    return o


def output_own_error(y: float, o: float) -> float:
    """Return −∂o/∂o = −1."""
    return -1.0


def difference(y: float, o: float) -> float:
    """Return y − o."""
    return y - o


def doubled_difference(y: float, o: float) -> float:
    """Return 2·(y − o)."""
    return 2.0 * (y - o)


def softmax(
    count: int, z: Sequence[float], p: MutableSequence[float], log_p: MutableSequence[float]
) -> None:
    """Fill `p` with e^z_k / Σ e^z and `log_p` with its logarithm, for the first `count` of `z`."""
    maximum = z[0]  # subtracted from every z, so that no exponential overflows
    for k in range(count):
        maximum = z[k] if z[k] > maximum else maximum
    total = 0.0
    for k in range(count):
        p[k] = exp(z[k] - maximum)
        total += p[k]
    log_total = log(total)
    for k in range(count):
        p[k] /= total
        log_p[k] = (z[k] - maximum) - log_total


LOSSES = frozendict(
    (loss.name, loss)
    for loss in (
        Loss("half_squared", half_squared_term, difference),
        Loss("squared", squared_term, doubled_difference),
        Loss("cross_entropy", cross_entropy_term, difference, output_activation="sigmoid"),
        Loss("softmax", softmax_term, difference, "linear", normalizes_outputs=True),
        Loss("output", output_term, output_own_error, uses_targets=False),
    )
)
