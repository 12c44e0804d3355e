"""The activations: o = f(z), each with its derivative f′ and its entry in `ACTIVATIONS`.

Neurons call these functions on numbers, and the compiled engine compiles them for SIMD vectors, so
both give the same bytes. To keep that true, use only + − * /, comparisons, `where` for `if`,
and the `math` functions that compiled/simd.py lists. Outside its domain a function returns NaN and
does not raise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf, nan

from neurosim.core.branchless import sign, where
from neurosim.core.exponential import compute_exp, compute_tanh
from neurosim.errors import InputError, format_suggestion

LEAK = 0.01
SQRT_HALF = math.sqrt(0.5)
NORMAL_DENSITY_PEAK = 1.0 / math.sqrt(math.tau)


@dataclass(frozen=True)
class Activation:
    """An activation function with its derivative. Create one to use your own.

    Attributes
    ----------
    name
        The name in scenarios, explanations and figures.
    function
        `function(z)` returns o.
    derivative
        `derivative(z, o)` returns f′(z).
    low, high
        The bounds of o.
    kinks
        The values of z at which f has no derivative.
    is_rectifier
        Whether f is near 0 for negative z and near z for positive z.
    """

    name: str
    function: Callable[[float], float]
    derivative: Callable[[float, float], float]
    low: float = -inf
    high: float = inf
    kinks: tuple[float, ...] = ()
    is_rectifier: bool = field(default=False, kw_only=True)

    @property
    def is_builtin(self) -> bool:
        """Whether it is an entry of `ACTIVATIONS`."""
        return ACTIVATIONS.get(self.name) == self

    @property
    def is_step(self) -> bool:
        """Whether f′ is 0 wherever it exists, so that only the perceptron rule can train it."""
        return self.derivative is step_derivative


def sigmoid(z: float) -> float:
    """Return 1 / (1 + e^−z)."""
    return 1.0 / (1.0 + compute_exp(-z))


def sigmoid_derivative(z: float, o: float) -> float:
    """Return o·(1 − o)."""
    return o * (1.0 - o)


def tanh(z: float) -> float:
    """Return tanh z."""
    return compute_tanh(z)


def tanh_derivative(z: float, o: float) -> float:
    """Return 1 − o²."""
    return 1.0 - o * o


def bipolar_sigmoid(z: float) -> float:
    """Return 2·sigmoid(z) − 1, which is tanh(z / 2)."""
    return tanh(0.5 * z)


def bipolar_sigmoid_derivative(z: float, o: float) -> float:
    """Return ½·(1 + o)·(1 − o)."""
    return 0.5 * (1.0 + o) * (1.0 - o)


def relu(z: float) -> float:
    """Return max(0, z)."""
    return where(z <= 0.0, 0.0, z)


def relu_derivative(z: float, o: float) -> float:
    """Return 1 above 0, or else 0."""
    return where(z > 0.0, 1.0, 0.0)


def leaky_relu(z: float) -> float:
    """Return max(LEAK·z, z)."""
    return where(z <= 0.0, LEAK * z, z)


def leaky_relu_derivative(z: float, o: float) -> float:
    """Return 1 above 0, or else LEAK."""
    return where(z > 0.0, 1.0, LEAK)


def softplus(z: float) -> float:
    """Return ln(1 + e^z), without overflow."""
    return relu(z) + math.log1p(math.exp(-math.fabs(z)))


def softplus_derivative(z: float, o: float) -> float:
    """Return sigmoid(z)."""
    return sigmoid(z)


def linear(z: float) -> float:
    """Return z."""
    return z


def linear_derivative(z: float, o: float) -> float:
    """Return 1."""
    return 1.0


def step(z: float) -> float:
    """Return 1 above 0, or else 0."""
    return where(z > 0.0, 1.0, 0.0)


def step_ge(z: float) -> float:
    """Return 1 at or above 0, or else 0."""
    return where(z >= 0.0, 1.0, 0.0)


def step_derivative(z: float, o: float) -> float:
    """Return 0."""
    return 0.0


def elu(z: float) -> float:
    """Return z above 0, or else e^z − 1."""
    return where(z > 0.0, z, compute_exp(z) - 1.0)


def elu_derivative(z: float, o: float) -> float:
    """Return 1 above 0, or else e^z = o + 1."""
    return where(z > 0.0, 1.0, o + 1.0)


def gelu(z: float) -> float:
    """Return z·Φ(z), where Φ is the standard normal distribution function."""
    return z * _normal_distribution(z)


def gelu_derivative(z: float, o: float) -> float:
    """Return Φ(z) + z·Φ′(z)."""
    return _normal_distribution(z) + z * (NORMAL_DENSITY_PEAK * compute_exp(-0.5 * z * z))


def _normal_distribution(z: float) -> float:
    return 0.5 * (1.0 + math.erf(SQRT_HALF * z))


def silu(z: float) -> float:
    """Return z·sigmoid(z)."""
    return z * sigmoid(z)


def silu_derivative(z: float, o: float) -> float:
    """Return o + sigmoid(z)·(1 − o)."""
    return o + sigmoid(z) * (1.0 - o)


def exp(z: float) -> float:
    """Return e^z."""
    return compute_exp(z)


def exp_derivative(z: float, o: float) -> float:
    """Return o."""
    return o


def log(z: float) -> float:
    """Return ln z."""
    return math.log(where(z > 0.0, z, nan))


def log_derivative(z: float, o: float) -> float:
    """Return 1 / z."""
    return reciprocal(z)


def square(z: float) -> float:
    """Return z²."""
    return z * z


def square_derivative(z: float, o: float) -> float:
    """Return 2·z."""
    return 2.0 * z


def reciprocal(z: float) -> float:
    """Return 1 / z."""
    return 1.0 / where(z == 0.0, nan, z)


def reciprocal_derivative(z: float, o: float) -> float:
    """Return −o²."""
    return -o * o


def sqrt(z: float) -> float:
    """Return √z."""
    return math.sqrt(where(z >= 0.0, z, nan))


def sqrt_derivative(z: float, o: float) -> float:
    """Return 1 / (2·o)."""
    return reciprocal(2.0 * o)


def sin(z: float) -> float:
    """Return sin z."""
    return math.sin(where(math.fabs(z) < inf, z, nan))


def sin_derivative(z: float, o: float) -> float:
    """Return cos z."""
    return math.cos(where(math.fabs(z) < inf, z, nan))


def absolute(z: float) -> float:
    """Return |z|."""
    return math.fabs(z)


def absolute_derivative(z: float, o: float) -> float:
    """Return the sign of z."""
    return sign(z)


def gaussian(z: float) -> float:
    """Return e^(−z²)."""
    return compute_exp(-z * z)


def gaussian_derivative(z: float, o: float) -> float:
    """Return −2·z·o."""
    return -2.0 * z * o


ACTIVATIONS = frozendict(
    (activation.name, activation)
    for activation in (
        Activation("sigmoid", sigmoid, sigmoid_derivative, 0.0, 1.0),
        Activation("tanh", tanh, tanh_derivative, -1.0, 1.0),
        Activation("bipolar_sigmoid", bipolar_sigmoid, bipolar_sigmoid_derivative, -1.0, 1.0),
        Activation("relu", relu, relu_derivative, low=0.0, kinks=(0.0,), is_rectifier=True),
        Activation(
            "leaky_relu", leaky_relu, leaky_relu_derivative, kinks=(0.0,), is_rectifier=True
        ),
        Activation("softplus", softplus, softplus_derivative, low=0.0, is_rectifier=True),
        Activation("linear", linear, linear_derivative),
        Activation("step", step, step_derivative, 0.0, 1.0, kinks=(0.0,)),
        Activation("step_ge", step_ge, step_derivative, 0.0, 1.0, kinks=(0.0,)),
        Activation("elu", elu, elu_derivative, low=-1.0, is_rectifier=True),
        Activation("gelu", gelu, gelu_derivative, low=-0.17, is_rectifier=True),
        Activation("silu", silu, silu_derivative, low=-0.279, is_rectifier=True),
        Activation("exp", exp, exp_derivative, low=0.0),
        Activation("log", log, log_derivative),
        Activation("square", square, square_derivative, low=0.0),
        Activation("reciprocal", reciprocal, reciprocal_derivative),
        Activation("sqrt", sqrt, sqrt_derivative, low=0.0),
        Activation("sin", sin, sin_derivative, -1.0, 1.0),
        Activation("abs", absolute, absolute_derivative, low=0.0, kinks=(0.0,)),
        Activation("gaussian", gaussian, gaussian_derivative, 0.0, 1.0),
    )
)


def get_activation(activation: str | Activation) -> Activation:
    """Return the built-in activation of that name, or `activation` itself if it is not a name.

    Raises
    ------
    InputError
        If `activation` is neither a known name nor an `Activation`.
    """
    if isinstance(activation, Activation):
        return activation
    if not isinstance(activation, str):
        raise InputError(
            "activation must be a name or Activation(name, function, derivative), "
            f"got {activation!r}"
        )
    if activation not in ACTIVATIONS:
        suggestion = format_suggestion(activation, ACTIVATIONS)
        raise InputError(f"unknown activation {activation!r}; {suggestion}")
    return ACTIVATIONS[activation]
