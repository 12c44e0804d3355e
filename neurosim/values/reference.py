"""References to single values of a network, such as `delta(h)`."""

from typing import NamedTuple

from neurosim.core import EventOrder, Network, Parameter
from neurosim.errors import InputError, format_names
from neurosim.values.quoting import quote_name

# The values of a whole data set, which a run has at the end of each epoch.
METRICS = ("train_error", "test_error", "accuracy", "test_accuracy", "rmse", "test_rmse")
# The number of neurons that each kind of reference takes. `grad` also takes one: ∂E/∂o.
KINDS = frozendict(
    {
        **dict.fromkeys(("net", "z", "o", "p", "target", "delta"), 1),
        **dict.fromkeys(("theta", "bias", "dtheta", "dbias", "grad_bias"), 1),
        **dict.fromkeys(("w", "dw", "grad"), 2),
        **dict.fromkeys(("E", "epoch", "sample", *METRICS), 0),
    }
)


class Reference(NamedTuple):
    """A kind of value and the neurons that it belongs to: `Reference("w", ("x", "h"))`."""

    kind: str
    neurons: tuple[str, ...] = ()

    def __str__(self) -> str:
        return (
            f"{self.kind}({', '.join(map(quote_name, self.neurons))})"
            if self.neurons
            else self.kind
        )

    @property
    def is_parameter(self) -> bool:
        """Whether it refers to a weight, threshold or bias."""
        return self.kind in ("w", "theta", "bias")

    @property
    def is_change(self) -> bool:
        """Whether it refers to a parameter's step, such as Δw."""
        return self.kind in ("dw", "dtheta", "dbias")

    @property
    def is_metric(self) -> bool:
        """Whether it refers to a value of all training or test samples, such as `accuracy`."""
        return self.kind in METRICS

    @property
    def is_unbound(self) -> bool:
        """Whether its neuron is omitted, as in `break backward if delta > 0`."""
        return not self.neurons and KINDS[self.kind] > 0

    @property
    def is_output_gradient(self) -> bool:
        """Whether it refers to ∂E/∂o of a neuron or an input."""
        return self.kind == "grad" and len(self.neurons) == 1

    @property
    def is_parameter_gradient(self) -> bool:
        """Whether it refers to ∂E/∂w of a weight or ∂E/∂b of a bias."""
        return self.kind in ("grad", "grad_bias") and not self.is_output_gradient

    def validate(self, network: Network) -> None:
        """Raise InputError unless `network` has the referenced value."""
        if len(self.neurons) != KINDS[self.kind] and not self.is_output_gradient:
            example = Reference(self.kind, ("SOURCE", "NEURON")[2 - KINDS[self.kind] :])
            raise InputError(f"{self} has the wrong number of neuron names; expected {example}")
        if not self.neurons:
            return
        neuron = network[self.neurons[-1]]
        if self.kind in ("p", "target") and not neuron.is_output:
            outputs = format_names(network.outputs)
            raise InputError(f"{self}: {neuron.name} is not an output; choose from {outputs}")
        if neuron.is_input and self.kind != "o" and not self.is_output_gradient:
            choices = " and ".join(str(Reference(kind, (neuron.name,))) for kind in ("o", "grad"))
            raise InputError(f"{self}: {neuron.name} is an input, whose only values are {choices}")
        if self.is_parameter or self.is_change or self.is_parameter_gradient:
            self.get_parameter(network)

    def get_parameter(self, network: Network) -> Parameter:
        """Return the weight or threshold whose value, step or gradient is referenced.

        Raises
        ------
        InputError
            If `network` has no such parameter.
        """
        if len(self.neurons) == 2:
            return network.weight(*self.neurons)
        threshold = network[self.neurons[0]].threshold_parameter
        if threshold is None:
            raise InputError(f"{self}: {self.neurons[0]} was declared without a threshold or bias")
        return threshold

    def get_uses(self, network: Network) -> list[tuple[str | None, str]]:
        """Return the (source, target) of each use of the parameter, in the order of the updates.

        The source of a threshold is None.
        """
        parameter = self.get_parameter(network)
        if parameter.share is None:
            return [(None if parameter.is_threshold else self.neurons[0], self.neurons[-1])]
        names, uses = network.wiring.names, network.wiring.parameter_uses
        is_use = uses.parameter == parameter.index
        return [
            (None if source < 0 else names[source], names[target])
            for source, target in zip(uses.source[is_use].tolist(), uses.target[is_use].tolist())
        ]

    def get_update_event(self, network: Network) -> int:
        """Return the number of the event that changes the parameter: the update of its last use."""
        return EventOrder(network).get_number(self.get_uses(network)[-1][1], "update")

    def get_first_available_event(self, network: Network) -> int:
        """Return the number of the event that computes the value, or 0 if it needs no event."""
        order = EventOrder(network)
        match self.kind:
            case "net" | "z" | "o":
                name = self.neurons[0]
                return 1 if network[name].is_input else order.get_number(name, "forward")
            case "p" | "E":
                return order.error
            case "delta":
                return order.get_number(self.neurons[0], "backward")
            case "grad" if self.is_output_gradient:
                neuron = network[self.neurons[0]]
                # An input has no backward event. Its first receiver sends the last δ.
                last = neuron.downstream[:1] if neuron.is_input else [neuron]
                return order.get_number(last[0].name, "backward") if last else order.error
            case "grad" | "grad_bias":
                return order.get_number(self.get_uses(network)[0][1], "backward")
        return self.get_update_event(network) if self.is_change else 0
