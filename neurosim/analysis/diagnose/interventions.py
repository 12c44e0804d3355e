"""The table of standard interventions, smallest change first."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from neurosim.analysis.diagnose.variants import Settings, list_hidden_neurons
from neurosim.training import Simulation

MIN_UPDATE_COUNT = 2_000  # of a longer run
DEFAULT_RATE, ADAM_RATES = 0.1, (0.01, 0.001)
OVERSHOOT_KINDS = ("diverged", "dead", "saturated", "exploding")  # results of too large a step


class Intervention(NamedTuple):
    """One kind of change to a run.

    Attributes
    ----------
    description
        What changes, as a noun phrase.
    cause
        The kind of finding that its success shows. None if only its symptoms can show one.
    alternatives
        The settings to try, smallest change first.
    initial_symptoms
        The kinds that suggest it if they are present before training.
    acquired_symptoms
        The kinds that suggest it if training produced them.
    """

    description: str
    cause: str | None
    alternatives: list[Settings]
    initial_symptoms: tuple[str, ...] = ()
    acquired_symptoms: tuple[str, ...] = ()


def list_interventions(sim: Simulation, epochs: int, kinds: set[str]) -> list[Intervention]:
    """Return the interventions that apply to `sim`.

    Parameters
    ----------
    sim
        The run before training.
    epochs
        The length of a trial.
    kinds
        The kinds of all symptoms.
    """
    table = [
        *_list_corrections(sim, kinds),
        *_list_tunings(sim, epochs, kinds),
        *_list_redesigns(sim),
    ]
    return [intervention for intervention in table if intervention.alternatives]


def _list_alternatives(key: str, values: list[object], condition: object = True) -> list[Settings]:
    return [{key: value} for value in values] if condition else []


def _list_corrections(sim: Simulation, kinds: set[str]) -> Iterator[Intervention]:
    """Yield the interventions that undo one unusual choice."""
    options, network = sim.options, sim.network
    for description, cause, key, value in (
        ("scaled data", "unscaled", "data.scale", True),
        ("shuffled samples", "sorted", "training.shuffle", True),
        ("biases", "no-bias", "network.biases", True),
    ):
        alternatives = _list_alternatives(key, [value], cause in kinds)
        yield Intervention(description, cause, alternatives, (cause,))
    if "out-of-range" in kinds:
        loss = {"training.loss": "half_squared"} if sim.loss.output_activation else {}
        alternatives = [{"network.output_activation": f, **loss} for f in ("linear", "tanh")]
        yield Intervention("a wider output range", None, alternatives, ("out-of-range",))
    alternatives = _list_alternatives("network.init", ["auto"], sim.init != "auto")
    yield Intervention(
        "new initial weights",
        "bad-start",
        [*alternatives, {"network.redraw": True, **(alternatives[0] if alternatives else {})}],
        ("small-weights", "large-weights", "twins", "dead", "saturated", "exploding"),
    )
    has_dropout = any(neuron.dropout for neuron in network)
    has_clamp = any(neuron.clamp is not None for neuron in network)
    for description, cause, key, values, condition in (
        ("a lower l2", "l2-too-high", "training.l2", [_round_value(options.l2 / 100)], options.l2),
        ("no l1", "l1-too-high", "training.l1", [0.0], options.l1),
        ("no clipping", "clip-too-low", "training.clip", [None], options.clip),
        ("no dropout", "dropout-too-high", "network.dropout", [0.0], has_dropout),
        ("no clamps", "clamped", "network.clamp", [None], has_clamp),
    ):  # fmt: skip
        yield Intervention(description, cause, _list_alternatives(key, [*values], condition))


def _list_tunings(sim: Simulation, epochs: int, kinds: set[str]) -> Iterator[Intervention]:
    """Yield the interventions on the training options that every run has."""
    options, rate = sim.options, sim.options.rate

    def scale_rate(*factors: float) -> list[Settings]:
        if isinstance(rate, str):
            return [{"training.rate": f"{factor:g} * ({rate})"} for factor in factors]
        return [{"training.rate": _round_value(rate * factor)} for factor in factors if rate]

    alternatives = _list_alternatives("training.momentum", [0.9, 0.5], options.momentum > 0.9)
    yield Intervention("less momentum", "momentum-too-high", alternatives, (), OVERSHOOT_KINDS)
    is_summed = sim.schedule.batch > 1 and not options.average
    yield Intervention(
        "a lower rate",
        "rate-too-high",
        scale_rate(0.1, 1 / 30, 0.01, 1e-3, 1e-4, 1e-6),
        acquired_symptoms=OVERSHOOT_KINDS,
    )
    constant_rate = [options.get_rate(1) or DEFAULT_RATE] * (isinstance(rate, str) or not rate)
    higher_rates = _list_alternatives("training.rate", [*constant_rate])
    yield Intervention("a higher rate", "slow", higher_rates + scale_rate(10, 100, 1e3, 1e4))
    yield Intervention(
        "averaged batches",
        "rate-too-high",
        _list_alternatives("training.average", [True], is_summed),
    )
    stronger_l2 = [l2 for l2 in (0.001, 0.01, 0.03, 0.1, 0.3) if l2 > options.l2]
    fewer_epochs = [epochs // divisor for divisor in (10, 100) if epochs >= divisor]
    for description, key, values in (
        ("a higher l2", "training.l2", stronger_l2),
        ("fewer epochs", "training.epochs", fewer_epochs),
    ):
        alternatives = _list_alternatives(key, [*values], sim.data.test)
        yield Intervention(description, None, alternatives, acquired_symptoms=("overfitting",))
    has_stop = (options.stop.error, options.stop.patience) != (None, None)
    yield Intervention("no early stop", "slow", _list_alternatives("training.stop", [{}], has_stop))
    sufficient = ceil(MIN_UPDATE_COUNT * sim.schedule.batch / sim.schedule.size)
    longer = sorted({10 * epochs, max(10 * epochs, sufficient), max(10 * epochs, 10 * sufficient)})
    yield Intervention("more epochs", "slow", _list_alternatives("training.epochs", [*longer]))
    yield Intervention("balanced classes", None, [{"data.balance": True}], (), ("one-class",))
    yield Intervention(
        "shuffled samples",
        None,
        _list_alternatives(
            "training.shuffle", [True], not options.shuffle and "sorted" not in kinds
        ),
    )


def _list_redesigns(sim: Simulation) -> Iterator[Intervention]:
    """Yield the interventions that replace a part of the model or of the method."""
    network, options = sim.network, sim.options
    hidden = {neuron.activation.name for neuron in list_hidden_neurons(network)}
    output = network[network.outputs[0]].activation
    smooth_output = {"network.output_activation": "sigmoid"} if output.is_step else {}
    activations = ["leaky_relu", "tanh"] if "relu" in hidden else ["tanh", "leaky_relu"]
    yield Intervention(
        "another hidden activation",
        None,
        [{"network.activation": f, **smooth_output} for f in activations if hidden - {f}],
        ("hidden-step", "affine", "vanishing", "dead"),
    )
    if sim.loss.output_activation is None and not output.is_step:
        is_one_hot = len(network.outputs) > 1 and np.allclose(sim.data.train.targets.sum(axis=1), 1)
        loss = "cross_entropy" if output.name == "sigmoid" else "softmax" * is_one_hot
        alternatives = _list_alternatives("training.loss", [loss], loss)
        yield Intervention("another loss", None, alternatives, ("saturated",))
        alternatives = _list_alternatives(
            "network.output_activation", ["linear"], output.name != "linear"
        )
        yield Intervention("linear outputs", None, alternatives, ("dead",))
    new_layer = {} if hidden else {"network.activation": "tanh", **smooth_output}
    alternatives = [{"network.width": factor, **new_layer} for factor in (2, 4, 16)]
    yield Intervention("more hidden neurons", "too-narrow", alternatives, ("inseparable",))
    if options.optimizer == "sgd":
        alternatives = _list_alternatives("training.momentum", [0.9], not options.momentum)
        yield Intervention("momentum", None, alternatives)
        adam = {"training.optimizer": "adam"} | (
            {"training.momentum": 0.0} if options.momentum else {}
        )
        yield Intervention("Adam", None, [adam | {"training.rate": rate} for rate in ADAM_RATES])


def _round_value(value: float) -> float:
    return float(f"{value:.2g}")
