"""Look up the values of references, in a sample's events or in another data source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, override

import numpy as np

from neurosim.core import (
    LOSSES,
    SUM,
    THRESHOLD_INPUT,
    Event,
    EventOrder,
    FloatArray,
    Loss,
    Network,
    Neuron,
)
from neurosim.errors import InputError
from neurosim.values.expression import Expression
from neurosim.values.reference import Reference

type _Variable = Literal["input", "weight"]


def is_weighted_sum(neuron: Neuron) -> bool:
    """Return whether ∂z/∂w is the link's input, and ∂z/∂x its weight."""
    return neuron.aggregation == SUM and not neuron.is_custom


class ValueProvider(ABC):
    """The values of one or more samples at the same event, as arrays with one row for each sample.

    A subclass supplies the values that an engine stores. This class derives the others.
    """

    def __init__(self, network: Network) -> None:
        self.network = network

    @abstractmethod
    def read_stored(self, reference: Reference) -> Any:
        """Return an array or a scalar for `reference`, which is neither a bias nor a gradient."""

    @abstractmethod
    def _get_loss(self) -> Loss:
        """Return the loss that defines E."""

    @abstractmethod
    def _read_operands(self, target: str, sources: Sequence[str]) -> tuple[Any, Any]:
        """Return the weights and the inputs of `sources` in the forward event of `target`."""

    def read(self, reference: Reference) -> FloatArray:
        """Return the value of `reference` in each sample."""
        if reference.kind in ("bias", "dbias"):
            kind = reference.kind.replace("bias", "theta")
            value = 0.0 - self.read_stored(reference._replace(kind=kind))
        elif reference.is_output_gradient:
            value = self._compute_output_gradient(reference.neurons[0])
        elif reference.is_parameter_gradient:
            value = self._compute_parameter_gradient(reference)
        else:
            value = self.read_stored(reference)
        return np.ascontiguousarray(value, np.float64)

    def _compute_parameter_gradient(self, reference: Reference) -> Any:
        """Return ∂E/∂w = −δ·∂z/∂w, summed over the uses of a shared parameter."""
        total = 0.0
        for source, name in reference.get_uses(self.network):
            delta = self.read_stored(Reference("delta", (name,)))
            x = THRESHOLD_INPUT if source is None else self._read_derivative("weight", source, name)
            total = total + self.network[name].gradient(delta, x)
        return 0.0 - total if reference.kind == "grad_bias" else total

    def _compute_output_gradient(self, name: str) -> Any:
        """Return ∂E/∂o_j = (the derivative of an output's own term) − Σ_l δ_l·∂z_l/∂o_j."""
        neuron = self.network[name]
        total = self._compute_loss_derivative(name) if neuron.is_output else 0.0
        for receiver in reversed(neuron.downstream):
            delta = self.read_stored(Reference("delta", (receiver.name,)))
            total = total - delta * self._read_derivative("input", name, receiver.name)
        return total

    def _compute_loss_derivative(self, name: str) -> Any:
        loss = self._get_loss()
        derivative: Any
        y, p, z = (self.read_stored(Reference(kind, (name,))) for kind in ("target", "p", "z"))
        if loss.output_activation == "sigmoid":  # its `own_error` is −∂E/∂z
            with np.errstate(all="ignore"):  # ∂E/∂o = (1 − y)/(1 − o) − y/o, computed from z
                terms = (1.0 - y) * (1.0 + np.exp(z)), y * (1.0 + np.exp(-z))
            derivative = np.where(y == 1, 0.0, terms[0]) - np.where(y == 0, 0.0, terms[1])
        else:
            derivative = 0.0 - loss.own_error(y, p)
        return np.where(np.isnan(y) & loss.uses_targets, 0.0, derivative)

    def _read_derivative(self, variable: _Variable, source: str, target: str) -> Any:
        """Return ∂z/∂x or ∂z/∂w for the link from `source` to `target`."""
        neuron = self.network[target]
        if is_weighted_sum(neuron):
            weights, inputs = self._read_operands(target, [source])
            return weights[0] if variable == "input" else inputs[0]
        sources = list(neuron.weights)
        weights, inputs = (
            np.column_stack(x).tolist() for x in self._read_operands(target, sources)
        )
        differentiate, index = getattr(neuron, f"{variable}_derivatives"), sources.index(source)
        return np.array([differentiate(w, x)[index] for w, x in zip(weights, inputs)])


class SampleValues(ValueProvider):
    """The values of one sample, read from its events.

    Parameters
    ----------
    network
        The network, which supplies the current values of the parameters.
    events
        The events of the sample so far.
    epoch, sample
        The values of the references `epoch` and `sample`.
    targets
        The targets. If None, they are available only from the loss event on.
    compute_metric
        Returns the value of a metric, such as `accuracy`, by its name.
    """

    def __init__(
        self,
        network: Network,
        events: Sequence[Event],
        epoch: int = 1,
        sample: int = 1,
        targets: Sequence[float] | None = None,
        compute_metric: Callable[[str], float] | None = None,
    ) -> None:
        super().__init__(network)
        self._events: Sequence[Any] = events
        self._epoch, self._sample, self._targets = epoch, sample, targets
        self._compute_metric = compute_metric

    def evaluate(self, expression: Reference | Expression) -> float:
        """Return the value of `expression`.

        Raises
        ------
        InputError
            If it depends on an event that has not occurred yet.
        """
        if isinstance(expression, Reference):
            return self.read(expression).item()
        return expression.evaluate(self.read).item()

    @override
    def read(self, reference: Reference) -> FloatArray:
        self._require_event(reference, reference.get_first_available_event(self.network))
        return super().read(reference)

    @override
    def read_stored(self, reference: Reference) -> float:
        network, (kind, neurons) = self.network, reference
        if kind in ("epoch", "sample"):
            return self._epoch if kind == "epoch" else self._sample
        if reference.is_metric:
            if self._compute_metric is None:
                raise InputError(f"{kind} is a value of an epoch, not of one sample")
            return self._compute_metric(kind)
        if reference.is_parameter:
            return network.parameters.values[reference.get_parameter(network).index]
        if kind == "target":
            targets = (
                self._targets or self._require_event(reference, EventOrder(network).error).targets
            )
            return targets[network.outputs.index(neurons[0])]
        event = self._events[reference.get_first_available_event(network) - 1]
        if reference.is_change:
            source, _ = reference.get_uses(network)[-1]
            return next(change.step or 0.0 for change in event.changes if change.source == source)
        if event.phase == "input":
            return event.values[network.wiring.index_by_name[neurons[0]]]
        if kind == "p":
            return event.predictions[event.outputs.index(neurons[0])]
        return event.error if kind == "E" else getattr(event, kind)

    @override
    def _get_loss(self) -> Loss:
        return LOSSES[self._events[EventOrder(self.network).error - 1].loss]

    @override
    def _read_operands(self, target: str, sources: Sequence[str]) -> tuple[Any, Any]:
        event = self._events[EventOrder(self.network).get_number(target, "forward") - 1]
        indices = [event.sources.index(source) for source in sources]
        return [event.weights[k] for k in indices], [event.inputs[k] for k in indices]

    def _require_event(self, reference: Reference, number: int) -> Any:
        """Return event `number` (None for 0), or raise InputError if it has not occurred."""
        if number > len(self._events):
            event = EventOrder(self.network).describe_event(number)
            raise InputError(f"{reference} is not known yet; it comes with {event}")
        return self._events[number - 1] if number else None
