"""Builders of variants: copies of a run with other settings, ready to train.

Interventions use one set of keys for every form of network. `translate_settings` converts them to
the keys that the user can apply, and `build_variant` applies exactly those.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from neurosim.core import FloatArray, Network, Neuron
from neurosim.core.aggregations import SUM
from neurosim.core.naming import parse_step_name
from neurosim.data import Dataset, Samples
from neurosim.data.balancing import balance_classes
from neurosim.errors import InputError
from neurosim.scenario import Scenario
from neurosim.scenario.topology.plan import is_layered
from neurosim.training import Options, Simulation
from neurosim.training.initialization import clear_trainable_values

type Settings = Mapping[str, Any]

MAX_SETTING_COUNT = 64  # a saved model needs one setting for each neuron
MIN_WIDTH = 4


class VariantBuilder(Protocol):
    """Builds variants of one run. `initial` is that run where each variant starts."""

    initial: Simulation
    pretrain_epochs: int  # that each call of `build_variant` runs

    def translate_settings(self, settings: Settings) -> Settings | None:
        """Return the user's keys for `settings`, or None if the run has no such keys."""

    def build_variant(self, settings: Settings) -> Simulation:
        """Return a new simulation with the translated `settings`. Raises InputError."""


def is_gate(neuron: Neuron) -> bool:
    """Return whether `neuron` feeds a product, as a gate of an LSTM does."""
    return any(n.aggregation.name == "product" for n in neuron.receivers)


def list_hidden_neurons(network: Network) -> list[Neuron]:
    """Return the trainable hidden sums, without gates and other time steps of the outputs."""
    outputs = {parse_step_name(name)[0] for name in network.outputs}
    return [
        neuron
        for neuron in network.wiring.neurons[network.wiring.input_count :]
        if parse_step_name(neuron.name)[0] not in outputs
        and neuron.aggregation == SUM
        and not is_gate(neuron)
        and not all(parameter.frozen for parameter in neuron.parameters)
    ]


def standardize_data(sim: Simulation) -> Dataset:
    """Return the data with mean 0 and deviation 1 in each input and each unbounded target."""
    train, network = sim.data.train, sim.network
    is_regression = sim.evaluate().accuracy is None and sim.loss.output_activation is None
    scales_targets = is_regression and all(
        np.isinf(network[name].activation.low) for name in network.outputs
    )

    def standardize_columns(rows: FloatArray, reference: FloatArray) -> FloatArray:
        known = np.ma.masked_invalid(reference)
        deviation = known.std(axis=0).filled(0)
        return (rows - known.mean(axis=0).filled(0)) / np.where(deviation, deviation, 1)

    def standardize_samples(part: Samples) -> Samples:
        targets = standardize_columns(part.targets, train.targets) if scales_targets else None
        inputs = standardize_columns(part.inputs, train.inputs)
        return Samples(inputs, part.targets if targets is None else targets)

    test = sim.data.test
    return Dataset(standardize_samples(train), test and standardize_samples(test))


def _widen_layers(sizes: list[int], factor: int) -> list[int]:
    """Multiply the narrowest of `sizes` by `factor`, and raise the others to at least that."""
    width = max(MIN_WIDTH, min(sizes, default=MIN_WIDTH) * factor)
    return [max(size, width) for size in sizes] or [width]


class ScenarioVariants:
    """Builds each variant as `neurosim train SCENARIO --set ...` does."""

    def __init__(self, scenario: Scenario, options: Options) -> None:
        self._scenario, self.is_saved = scenario, scenario.is_saved
        pretrain = scenario.spec.network.pretrain
        self.pretrain_epochs = pretrain.epochs if pretrain else 0
        # Without an explicit l2, each variant of a table would cross-validate its own.
        has_default_l2 = scenario.is_automatic and "l2" not in scenario.document.get("training", {})
        self._pinned = {"training.l2": options.l2} if has_default_l2 else {}
        self.initial = self.build_variant(self._pinned)

    def translate_settings(self, settings: Settings) -> Settings | None:
        """Return the `--set` keys for `settings`, or None if the scenario has no such keys."""
        translated: dict[str, Any] = {}
        for key, value in settings.items():
            if not (entries := self._translate_setting(key, value)):
                return None
            translated |= entries
        if "network.output_activation" in settings and is_layered(self._scenario.spec.network):
            translated["network.output_activation"] = settings["network.output_activation"]
        translated |= {key: value for key, value in self._pinned.items() if key not in translated}
        return translated if len(translated) <= MAX_SETTING_COUNT else None

    def build_variant(self, settings: Settings) -> Simulation:
        """Return the simulation of the scenario with `settings` as overrides."""
        if self.is_reproducible(settings):
            return self._scenario.with_overrides(settings).build()
        sim = self.build_variant({k: v for k, v in settings.items() if k != "data.scale"})
        return SimulationVariants(sim).build_variant({"data.scale": True})

    def is_reproducible(self, settings: Settings) -> bool:
        """Return whether `--set` can apply `settings`. Inline samples are never scaled."""
        return "data.scale" not in settings or self._scenario.spec.data.file is not None

    def _translate_setting(self, key: str, value: Any) -> Settings:
        spec, network = self._scenario.spec.network, self.initial.network
        outputs = [network[name] for name in network.outputs]
        match key, is_layered(spec):
            case "network.activation", True:
                is_shared = not (spec.output_activation or self.initial.loss.output_activation)
                if is_shared and not self._scenario.is_automatic:
                    return {key: value, "network.output_activation": outputs[0].activation.name}
            case "network.activation", False:
                return self._set_field(list_hidden_neurons(network), "activation", value)
            case "network.output_activation", False:
                return self._set_field(outputs, "activation", value)
            case "network.width", True:
                sizes = spec.layers[1:-1] if spec.layers else spec.hidden or []
                return {"network.hidden": _widen_layers(sizes, value)}
            case "network.width", False:
                return {
                    f"network.neurons.{name}{path}.size": max(MIN_WIDTH, size * value)
                    for name, entry in spec.neurons.items()
                    for path, part in [("", entry), *((f".{k}", v) for k, v in entry or ())]
                    if (size := getattr(part, "size", None)) and name not in spec.outputs
                }
            case "network.biases", _:
                keys = [
                    f"network.{k}" for k in ("biases", "thresholds") if getattr(spec, k) is not None
                ]
                return dict.fromkeys(keys) or {
                    f"network.neurons.{name}.{field}": 0.0
                    for name, entry in spec.neurons.items()
                    for field in ("bias", "threshold")
                    if entry and getattr(entry, field) is False and entry.activation != "linear"
                }
            case "network.dropout", _:
                return self._set_field([n for n in network if n.dropout], "dropout", value)
            case "network.clamp", _:
                return self._set_field([n for n in network if n.clamp is not None], "clamp", value)
        return {key: value}

    def _set_field(self, neurons: list[Neuron], field: str, value: Any) -> Settings:
        """Return the settings of `field` for the entries of `network.neurons` among `neurons`."""
        spec, groups = self._scenario.spec.network, self.initial.network.groups
        names = dict.fromkeys(
            name for neuron in neurons for name in (neuron.name, parse_step_name(neuron.name)[0])
        )
        names |= {
            parse_step_name(k)[0]: None for k, group in groups.items() if group.names[0] in names
        }
        declared = [name for name in names if name in spec.neurons]
        if spec.graph and not declared:
            declared = list(dict.fromkeys(parse_step_name(neuron.name)[0] for neuron in neurons))
        return {f"network.neurons.{name}.{field}": value for name in declared}


class SimulationVariants:
    """Builds each variant from a copy of `initial`, for a run that no scenario describes."""

    def __init__(self, initial: Simulation, is_drawn: bool = False) -> None:
        self.initial, self.pretrain_epochs = initial, 0
        self._is_drawn = is_drawn  # whether all trainable values came from `init` and the seed

    def translate_settings(self, settings: Settings) -> Settings | None:
        """Return `settings`, with the hidden sizes in place of a factor for the width."""
        translated = dict(settings)
        if factor := translated.pop("network.width", None):
            if not (sizes := self._get_layer_sizes()):
                return None
            translated["network.hidden"] = _widen_layers(sizes[1:-1], factor)
        return translated

    def build_variant(self, settings: Settings) -> Simulation:
        """Return a copy with `settings`. It continues from `initial`, unless weights are drawn."""
        initial = self.initial
        options = dict(initial.options) | {
            key.removeprefix("training."): value
            for key, value in settings.items()
            if key.startswith("training.")
        }
        network, init = self._build_network(settings), settings.get("network.init", initial.init)
        if self._is_drawn or settings.get("network.redraw"):
            clear_trainable_values(network, init)
        data = standardize_data(initial) if "data.scale" in settings else initial.data
        data = balance_classes(data) if "data.balance" in settings else data
        encoding = None if "data.scale" in settings else initial.encoding
        return Simulation.from_dataset(
            network, data, Options.from_keywords(**options), encoding=encoding, init=init
        )

    def _build_network(self, settings: Settings) -> Network:
        network = self.initial.network
        hidden = [neuron.activation for neuron in list_hidden_neurons(network)]
        if widths := settings.get("network.hidden"):
            sizes = [len(network.inputs), *widths, len(network.outputs)]
            output_activation = network[network.outputs[0]].activation
            network = Network.layered(sizes, hidden[0] if hidden else "tanh", output_activation)
        elif "network.biases" in settings:
            if not self._get_layer_sizes():
                raise InputError("biases can only be added to plain layers")
            weights, _, activations = network.to_matrices()
            biases = [np.zeros(matrix.shape[1]) for matrix in weights]
            network = Network.from_matrices(weights, biases, activations, "in_out")
        else:
            network = network.copy()
        outputs = [network[name] for name in network.outputs]
        for key, field, neurons in (
            ("network.activation", "activation", list_hidden_neurons(network)),
            ("network.output_activation", "activation", outputs),
            ("network.dropout", "dropout", list(network)),
            ("network.clamp", "clamp", list(network)),
        ):
            for neuron in neurons if key in settings else ():
                setattr(neuron, field, settings[key])
        return network

    def _get_layer_sizes(self) -> list[int]:
        """Return the layer sizes, or [] if rebuilding the layers would change anything else."""
        network = self.initial.network
        has_extras = any(n.is_custom or n.dropout or n.clamp is not None for n in network)
        if not (has_extras or any(network.parameters.frozen) or network.parameters.shares):
            with suppress(InputError):
                weights = network.to_matrices()[0]
                return [len(network.inputs), *(matrix.shape[1] for matrix in weights)]
        return []


def redraw_simulation(sim: Simulation) -> Simulation:
    """Return an untrained copy of `sim` whose trainable values come from its `init` and seed."""
    return SimulationVariants(sim).build_variant({"network.redraw": True})


def hold_out_samples(sim: Simulation, fraction: float) -> Simulation:
    """Return a simulation of `sim.network` with `fraction` of the samples moved to the test set."""
    train = sim.data.train
    is_test = np.random.default_rng(sim.options.seed).random(len(train)) < fraction
    data = replace(sim.data, train=train.take(~is_test), test=train.take(is_test))
    options = sim.options.model_copy(update={"epochs": sim.options.epochs - len(sim.history)})
    return Simulation.from_dataset(sim.network, data, options, encoding=sim.encoding)
