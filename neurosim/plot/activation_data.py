"""The z values that the training data produces, grouped by activation function."""

from math import nan
from typing import NamedTuple

import numpy as np

from neurosim.core import Activation, FloatArray
from neurosim.errors import InputError
from neurosim.plot.snapshots import select_even_indices
from neurosim.training import Simulation
from neurosim.values import resolve_name

MAX_VALUES = 100_000  # rows × neurons


class ActivationGroup(NamedTuple):
    """The `neurons` that share an `activation` and a `role`. `z` has a column for each."""

    activation: Activation
    role: str
    neurons: list[str]
    z: FloatArray


def group_activations(sim: Simulation, neuron: str | None = None) -> list[ActivationGroup]:
    """Return the z values on evenly spaced training rows, for all neurons or only `neuron`.

    Linear hidden neurons are omitted if any other neuron is nonlinear.

    Raises
    ------
    InputError
        If `neuron` is unknown or an input.
    """
    network, train = sim.network, sim.data.train
    names = network.wiring.names[network.wiring.input_count :]
    if neuron is not None:
        names = [resolve_name(neuron, network)]
        if network[names[0]].is_input:
            raise InputError(f"{neuron} is an input, which has no activation; choose another")
    groups: dict[tuple[str, Activation], list[str]] = {}
    for name in names:
        groups.setdefault((network.get_role(name), network[name].activation), []).append(name)
    if any(activation.name != "linear" for _, activation in groups):
        groups = {(r, a): v for (r, a), v in groups.items() if (r, a.name) != ("hidden", "linear")}
    inputs = train.inputs[select_even_indices(len(train), max(1, MAX_VALUES // len(names)))]
    return [
        ActivationGroup(activation, role, members, sim.observe(inputs, neurons=members).z)
        for (role, activation), members in sorted(groups.items(), key=lambda item: item[0][0])
    ]


def evaluate_activation(activation: Activation, z: FloatArray) -> FloatArray:
    """Return the rows f(`z`) and f′(`z`), with NaN outside the domain of f."""

    def evaluate_point(value: float) -> tuple[float, float]:
        try:
            return (o := activation.function(value)), activation.derivative(value, o)
        except ArithmeticError, ValueError:  # a user's function may raise outside its domain
            return nan, nan

    return np.reshape([evaluate_point(value) for value in z.tolist()], (-1, 2)).T
