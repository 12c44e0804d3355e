"""The position of each event within a sample, which is the same for every sample of a network."""

from neurosim.core.network import Network

PHASES = ("input", "forward", "error", "backward", "update")


class EventOrder:
    """Numbers a sample's events from 1, so that event k has happened when k events have.

    Attributes
    ----------
    error, last
        The numbers of the loss event and of the sample's last event.
    phases
        The range of event numbers of each phase.
    """

    def __init__(self, network: Network) -> None:
        self._wiring = wiring = network.wiring
        n = len(wiring.neurons) - wiring.input_count
        self.error = n + 2
        self.last = 3 * n + 2
        starts = (1, 2, self.error, self.error + 1, self.error + 1 + n, self.last + 1)
        self.phases = {phase: range(*starts[k : k + 2]) for k, phase in enumerate(PHASES)}

    def get_number(self, neuron: str, phase: str) -> int:
        """Return the number of the "forward", "backward" or "update" event of `neuron`."""
        rank = self._wiring.index_by_name[neuron] - self._wiring.input_count
        return self.phases[phase][-1 - rank if phase == "backward" else rank]

    def locate_event(self, number: int) -> tuple[str, str | None]:
        """Return the phase of event `number`, and its neuron if it has one."""
        phase = next(phase for phase, numbers in self.phases.items() if number in numbers)
        if phase in ("input", "error"):
            return phase, None
        rank = self.phases[phase].index(number)
        wiring = self._wiring
        return phase, wiring.names[-1 - rank if phase == "backward" else wiring.input_count + rank]

    def describe_event(self, number: int) -> str:
        """Return a description such as `the backward event of h`."""
        phase, neuron = self.locate_event(number)
        return f"the {phase} event" if neuron is None else f"the {phase} event of {neuron}"
