"""Look up the values of references in a Recording, for many samples at once."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, override

from neurosim.core import Loss, Network, Recording
from neurosim.values.providers import ValueProvider, is_weighted_sum
from neurosim.values.reference import Reference


class RecordingColumns:
    """The neurons and parameters that `references` need, each with its column in a Recording.

    Attributes
    ----------
    neurons, parameters
        The column of each neuron by name, and of each parameter by index.
    update_events
        The number of the event that changes each parameter that is referenced directly.
    """

    def __init__(self, network: Network, loss: Loss, references: Iterable[Reference]) -> None:
        self.network, self.loss = network, loss
        names: list[str] = []
        links: list[tuple[str, str]] = []
        self.update_events: dict[int, int] = {}
        for reference in references:
            uses: Sequence[tuple[str | None, str]] = ()
            if reference.is_parameter or reference.is_change:
                index = reference.get_parameter(network).index
                self.update_events[index] = reference.get_update_event(network)
            elif reference.is_parameter_gradient:
                uses = reference.get_uses(network)
            elif reference.kind not in ("p", "target"):
                names += reference.neurons
            if reference.is_output_gradient:
                [name] = reference.neurons
                uses = [(name, receiver.name) for receiver in network[name].downstream]
            for source, target in uses:
                names.append(target)
                if source is not None:
                    neuron = network[target]
                    sources = [source] if is_weighted_sum(neuron) else list(neuron.weights)
                    names += sources
                    links += [(name, target) for name in sources]
        indices = [*self.update_events, *(network.weight(*link).index for link in links)]
        self.neurons = {name: k for k, name in enumerate(dict.fromkeys(names))}
        self.parameters = {index: k for k, index in enumerate(dict.fromkeys(indices))}


class RecordedValues(ValueProvider):
    """The values of the samples in `recording`, each after `event` events.

    `read_context(reference)` returns what a Recording lacks, such as `epoch` or a target.
    """

    def __init__(
        self,
        columns: RecordingColumns,
        recording: Recording,
        event: int,
        read_context: Callable[[Reference], Any],
    ) -> None:
        super().__init__(columns.network)
        self._columns, self._recording = columns, recording
        self._event, self._read_context = event, read_context

    @override
    def read_stored(self, reference: Reference) -> Any:
        columns, recording, (kind, neurons) = self._columns, self._recording, reference
        if reference.is_parameter or reference.is_change:
            index = reference.get_parameter(self.network).index
            column = columns.parameters[index]
            before, step = recording.before[:, column], recording.step[:, column]
            if reference.is_change:
                return step
            return before + step if self._event >= columns.update_events[index] else before
        match kind:
            case "E":
                return recording.error
            case "p":
                return recording.predictions[:, self.network.outputs.index(neurons[0])]
            case "net" | "z" | "o" | "delta":
                return getattr(recording, kind)[:, columns.neurons[neurons[0]]]
        return self._read_context(reference)

    @override
    def _get_loss(self) -> Loss:
        return self._columns.loss

    @override
    def _read_operands(self, target: str, sources: Sequence[str]) -> tuple[Any, Any]:
        columns, recording = self._columns, self._recording
        indices = [self.network.weight(source, target).index for source in sources]
        return (
            [recording.before[:, columns.parameters[index]] for index in indices],
            [recording.o[:, columns.neurons[source]] for source in sources],
        )
