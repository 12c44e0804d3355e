"""The neuron: a threshold, weights, a downstream set, and the arithmetic of backpropagation.

    forward     z_j   = Σ_i w_ij·x_ij − θ_j
                o_j   = f(z_j)
    backward    δ_j   = f′(z_j)·(own error + Σ_{l ∈ downstream} δ_l·w_jl)  = −∂E/∂z_j
    update      Δw_ij = η·δ_j·x_ij

w_jl and x_ij in the last two lines are the derivatives ∂z_l/∂o_j and ∂z_j/∂w_ij of a weighted sum.
Each neuron supplies them for its own aggregation.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from neurosim.core.activations import Activation, get_activation
from neurosim.core.aggregations import SUM, Aggregation, get_aggregation
from neurosim.core.events import BackwardEvent, ForwardEvent, OutputMask, UpdateEvent
from neurosim.core.optimizer import Optimizer
from neurosim.core.parameters import Parameter, to_finite_float
from neurosim.errors import InputError, format_names

if TYPE_CHECKING:
    from neurosim.core.network import Network

THRESHOLD_INPUT = -1.0  # z = net − θ, so θ learns like a weight whose input is always −1


# The compiled engine compiles these three functions and `Neuron.gradient`.


def compute_chain_delta(derivative: float, error_sum: float) -> float:
    """Return δ_j = f′(z_j)·error_sum, where error_sum = own error + Σ_l δ_l·w_jl."""
    return derivative * error_sum


def compute_direct_delta(own_error: float, derivative: float, error_sum: float) -> float:
    """Return δ_j = (y_j − o_j) + f′(z_j)·Σ_l δ_l·w_jl, for an output whose loss cancels f′."""
    return own_error + compute_chain_delta(derivative, error_sum)


def apply_mask(o: float, scale: float, offset: float) -> float:
    """Return the output of a neuron that has dropout or is clamped. See `OutputMask`."""
    return o * scale + offset


class Neuron:
    """One node of a Network. `Network.add_neuron` creates it.

    A subclass may override `net_input` with `input_derivatives` and `weight_derivatives`,
    `activate`, `compute_delta` and `gradient`.

    Attributes
    ----------
    incoming, outgoing
        The weight of each link, by the name of the neuron at its other end, in execution order.
        `Network.wiring` fills them and the next two attributes.
    receivers
        The downstream neurons, in the order of `outgoing`.
    feeds_only_sums
        Whether all of them are built-in weighted sums.
    inbox, delta_inbox
        The values of the messages received in this sample, by sender.
    net, z, o, delta
        The values of the latest sample. Each is None until its event.
    """

    inbox: dict[str, float]
    missing_count: int  # of the messages that `inbox` still lacks
    net: float | None
    z: float | None
    o: float | None
    mask: OutputMask | None
    delta_inbox: dict[str, float]
    own_error: float | None  # y − o by default; only outputs have one
    is_direct: bool  # whether the own error enters δ without the factor f′
    derivative: float | None  # f′(z)
    error_sum: float | None  # the factor that f′(z) multiplies
    delta: float | None
    _input_derivatives_version: int | None

    SAMPLE_STATE = (
        *("inbox", "missing_count", "inputs", "forward_weights", "net", "z", "o"),
        *("mask", "unmasked_o"),
        *("delta_inbox", "own_error", "is_direct", "derivative", "error_sum", "delta"),
        *("_weight_derivatives", "_input_derivatives", "_input_derivatives_version"),
    )
    __slots__ = (
        *("network", "name", "label", "incoming", "outgoing", "receivers", "feeds_only_sums"),
        *("_activation", "_aggregation", "_threshold", "_dropout", "_clamp", *SAMPLE_STATE),
    )

    def __init__(
        self,
        network: Network,
        name: str,
        activation: Activation,
        threshold: Parameter | None,
        label: str | None,
    ) -> None:
        self.network = network
        self.name = name
        self.label = label  # what the neuron represents, such as a column or a class
        self.incoming: dict[str, Parameter] = {}
        self.outgoing: dict[str, Parameter] = {}
        self.receivers: Sequence[Neuron] = ()
        self.feeds_only_sums = True
        self._activation = activation
        self._aggregation = SUM
        self._threshold = threshold
        self._dropout = 0.0
        self._clamp: float | None = None
        self.unmasked_o = 0.0
        self.inputs: Sequence[float] = ()  # x_ij of the latest forward pass, in execution order
        self.forward_weights: Sequence[float] = ()  # w_ij of that pass
        self._weight_derivatives: Sequence[float] = ()
        self._input_derivatives: Mapping[str, float] = {}  # valid for one `table.version`
        self.reset_sample_state()

    # The three passes. The scheduler calls each when the neuron has the messages that it needs.

    def forward(self) -> ForwardEvent:
        """Compute z and o from the outputs of the upstream neurons."""
        values, sources = self.network.parameters.values, tuple(self.inbox)
        self.inputs = inputs = [*self.inbox.values()]  # they arrive in the order of `incoming`
        self.forward_weights = weights = [values[w.index] for w in self.incoming.values()]
        theta = None if self._threshold is None else values[self._threshold.index]
        self.net = net = self.net_input(weights, inputs)
        self.z = z = net if theta is None else net - theta
        o = self.set_output(self.activate(z))
        return ForwardEvent(self.name, sources, inputs, weights, theta, net, z, o, self.mask)

    def backward(self) -> BackwardEvent:
        """Compute δ from the δs of the downstream neurons, the last neuron first."""
        values = self.network.parameters.values
        deltas = [*self.delta_inbox.values()]  # they arrive in the reverse order of `outgoing`
        derivatives = weights = [values[w.index] for w in reversed(self.outgoing.values())]
        if not self.feeds_only_sums:  # then ∂z_l/∂o_j is not w_jl
            derivatives = [each.get_input_derivative(self.name) for each in self.receivers[::-1]]
        self.delta = delta = self.compute_delta(deltas, derivatives)
        self._weight_derivatives = self.weight_derivatives(self.forward_weights, self.inputs)
        return BackwardEvent(
            self.name, self.own_error, self.is_direct, tuple(self.delta_inbox), deltas,
            weights, derivatives, self.derivative, self.error_sum, delta, self._weight_derivatives,
        )  # fmt: skip

    def update(self, optimizer: Optimizer) -> UpdateEvent:
        """Pass each gradient −δ_j·x_ij to `optimizer`. Plain descent adds Δw_ij = η·δ_j·x_ij."""
        delta, gradient, divisor = self.delta, self.gradient, optimizer.divisor
        assert delta is not None
        parameters, derivatives = [*self.incoming.values()], [*self._weight_derivatives]
        if self._threshold is not None:
            parameters.append(self._threshold)
            derivatives.append(THRESHOLD_INPUT)
        gradients = [gradient(delta, x) for x in derivatives]
        rows, states = optimizer.apply_gradients(parameters, gradients)
        return UpdateEvent(
            self.name, delta, tuple(self.incoming), divisor is not None, divisor or 1.0,
            optimizer.config.rule, optimizer.hyperparameters, optimizer.powers,
            derivatives, rows, states,
        )  # fmt: skip

    # The formulas, which a subclass may override.

    def net_input(self, weights: Sequence[float], inputs: Sequence[float]) -> float:
        """Return net_j = Σ_i w_ij·x_ij, or the neuron's other aggregation."""
        return self._aggregation.net(weights, inputs)

    def input_derivatives(
        self, weights: Sequence[float], inputs: Sequence[float]
    ) -> Sequence[float]:
        """Return ∂net_j/∂x_ij for each source i, which for a weighted sum is w_ij."""
        return self._aggregation.input_derivatives(weights, inputs, [0.0] * len(inputs))

    def weight_derivatives(
        self, weights: Sequence[float], inputs: Sequence[float]
    ) -> Sequence[float]:
        """Return ∂net_j/∂w_ij for each source i, which for a weighted sum is x_ij."""
        return self._aggregation.weight_derivatives(weights, inputs, [0.0] * len(inputs))

    def activate(self, z: float) -> float:
        """Return o_j = f(z_j)."""
        return self._activation.function(z)

    def compute_delta(self, deltas: Sequence[float], weights: Sequence[float]) -> float:
        """Return δ_j = f′(z_j)·(own error + Σ_{l ∈ downstream} δ_l·w_jl).

        `weights` holds each ∂z_l/∂o_j, which is w_jl if neuron l is a weighted sum.
        """
        assert self.z is not None and self.o is not None
        own_error = self.own_error or 0.0
        error_sum = 0.0 if self.is_direct else own_error
        for delta_l, w_jl in zip(deltas, weights):
            error_sum += delta_l * w_jl
        self.error_sum = error_sum
        if self.mask is None:
            self.derivative = self._activation.derivative(self.z, self.o)
        else:
            self.derivative = self._activation.derivative(self.z, self.unmasked_o) * self.mask.scale
        if self.is_direct:
            return compute_direct_delta(own_error, self.derivative, error_sum)
        return compute_chain_delta(self.derivative, error_sum)

    def gradient(self, delta: float, x: float) -> float:
        """Return ∂E/∂w_ij = −δ_j·x_ij, where `x` is ∂z_j/∂w_ij. For the threshold, it is −1."""
        return -delta * x

    # The state of one sample.

    def set_output(self, o: float) -> float:
        """Store and return `o`, after applying this sample's `mask` if there is one."""
        if self.mask is not None:
            self.unmasked_o, o = o, apply_mask(o, *self.mask)
        self.o = o
        return o

    def get_input_derivative(self, source: str) -> float:
        """Return ∂z/∂o of the upstream neuron `source`, at the current weights."""
        table = self.network.parameters
        if self._input_derivatives_version != table.version:  # one evaluation serves every source
            weights = [table.values[w.index] for w in self.incoming.values()]
            derivatives = self.input_derivatives(weights, self.inputs)
            self._input_derivatives = dict(zip(self.incoming, derivatives))
            self._input_derivatives_version = table.version
        return self._input_derivatives[source]

    def reset_sample_state(self) -> None:
        """Clear both inboxes, and set `net`, `z`, `o` and `delta` to None."""
        self.inbox, self.delta_inbox, self.is_direct = {}, {}, False
        self.missing_count = len(self.incoming)
        self.net = self.z = self.o = self.mask = None
        self.own_error = self.derivative = self.error_sum = self.delta = None
        self._input_derivatives_version = None

    # Structure and parameters.

    @property
    def is_input(self) -> bool:
        """Whether it is one of the network's inputs."""
        return self.network.get_role(self.name) == "input"

    @property
    def is_output(self) -> bool:
        """Whether it is one of the network's outputs."""
        return self.network.get_role(self.name) == "output"

    @property
    def is_custom(self) -> bool:
        """Whether it runs the user's code, which can be neither compiled nor saved."""
        return type(self) is not Neuron or not self._activation.is_builtin

    @property
    def upstream(self) -> list[Neuron]:
        """The neurons that send it their outputs, in execution order."""
        return [self.network[name] for name in self.weights]

    @property
    def downstream(self) -> list[Neuron]:
        """The neurons that receive its output, in execution order."""
        self.network.update_wiring()
        return list(self.receivers)

    @property
    def weights(self) -> WeightsView:
        """The incoming weights by source: `h.weights["x"]` reads and assigns."""
        return WeightsView(self)

    @property
    def parameters(self) -> list[Parameter]:
        """The incoming weights in execution order, then the threshold if there is one."""
        self.network.update_wiring()
        return [*self.incoming.values(), *([] if self._threshold is None else [self._threshold])]

    @property
    def threshold(self) -> float | None:
        """θ: None until it is initialized, and 0.0 if the neuron has none."""
        return 0.0 if self._threshold is None else self._threshold.value

    @threshold.setter
    def threshold(self, value: float) -> None:
        if self._threshold is None:
            raise InputError(f"{self.name} has no threshold; give it one where it is declared")
        self._threshold.value = value

    @property
    def bias(self) -> float | None:
        """−θ."""
        return None if self.threshold is None else 0.0 - self.threshold

    @bias.setter
    def bias(self, value: float) -> None:
        self.threshold = -to_finite_float(value, "a bias")

    @property
    def threshold_parameter(self) -> Parameter | None:
        """The threshold's Parameter, or None if the neuron has no threshold."""
        return self._threshold

    @property
    def activation(self) -> Activation:
        """The function f. Assign a name or an Activation to change it."""
        return self._activation

    @activation.setter
    def activation(self, activation: str | Activation) -> None:
        if self.is_input:
            raise InputError(f"{self.name} is an input, so it has no activation to change")
        self._activation = get_activation(activation)
        self.network.invalidate_caches()

    @property
    def aggregation(self) -> Aggregation:
        """The function that combines weights and inputs into `net`. Assign a name to change it."""
        return self._aggregation

    @aggregation.setter
    def aggregation(self, aggregation: str | Aggregation) -> None:
        if self.is_input:
            raise InputError(f"{self.name} is an input, so it has no aggregation to change")
        self._aggregation = get_aggregation(aggregation)
        self.network.invalidate_caches()

    @property
    def dropout(self) -> float:
        """The probability that its output is 0 in a training sample."""
        return self._dropout

    @dropout.setter
    def dropout(self, probability: float) -> None:
        description = f"the dropout of {self.name}"
        if not 0 <= to_finite_float(probability, description) < 1:
            raise InputError(f"{description} must be at least 0 and below 1, got {probability}")
        self._dropout = float(probability)
        self.network.invalidate_caches()

    @property
    def clamp(self) -> float | None:
        """The value that it sends in place of its output, or None. No δ passes a clamp."""
        return self._clamp

    @clamp.setter
    def clamp(self, value: float | None) -> None:
        self._clamp = None if value is None else to_finite_float(value, f"the clamp of {self.name}")
        self.network.invalidate_caches()

    def copy_settings(self, original: Neuron) -> None:
        """Take the aggregation, the dropout and the clamp of `original`."""
        self._aggregation = original.aggregation
        self._dropout, self._clamp = original.dropout, original.clamp
        self.network.invalidate_caches()

    def __getstate__(self) -> Any:
        # Pickling `receivers` would recurse along every path of the graph.
        attributes, slots = cast(Any, super().__getstate__())
        return attributes, slots | {"receivers": ()}

    def __repr__(self) -> str:
        kind = "input" if self.is_input else f"{self._activation.name}, θ={self.threshold}"
        if self._aggregation != SUM:
            kind = f"{self._aggregation.name}, {kind}"
        return f"<{type(self).__name__} {self.name}: {kind}>"


def require_sum(neurons: Iterable[Neuron], operation: str) -> None:
    """Raise InputError unless all `neurons` are weighted sums, which `operation` assumes."""
    if names := [neuron.name for neuron in neurons if neuron.aggregation != SUM]:
        raise InputError(f"{operation} needs the aggregation sum, which {format_names(names)} lack")


class WeightsView(Mapping[str, float | None]):
    """A live view of the weights into one neuron, by source."""

    def __init__(self, neuron: Neuron) -> None:
        self._neuron = neuron

    def __getitem__(self, source: str) -> float | None:
        return self._neuron.network.graph.pred[self._neuron.name][source].value

    def __setitem__(self, source: str, value: float) -> None:
        self._neuron.network.weight(source, self._neuron.name).value = value

    def __iter__(self) -> Iterator[str]:
        self._neuron.network.update_wiring()
        return iter(self._neuron.incoming)

    def __len__(self) -> int:
        return self._neuron.network.graph.in_degree(self._neuron.name)

    def __repr__(self) -> str:
        return repr(dict(self))
