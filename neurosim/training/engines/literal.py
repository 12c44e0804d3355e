"""The engine that runs every event on the scheduler."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from operator import attrgetter
from threading import Lock
from time import perf_counter

from neurosim.core import FloatArray, Network, Neuron, Recording, Scheduler
from neurosim.core.subclassing import (
    find_subclass_neurons,
    get_added_attributes,
    set_subclass_state,
)
from neurosim.data import Samples
from neurosim.training.engines.protocol import SLICE_SECONDS, Engine, Probe
from neurosim.training.sample_runner import SampleRunner

NEURON_COST = 15  # the cost of a neuron, in links
_SECONDS_PER_LINK = 1e-6


def estimate_sample_cost(network: Network) -> int:
    """Return the approximate cost of one sample, in links."""
    return network.link_count + NEURON_COST * len(network)


def compute_total_error(engine: Engine, samples: Samples) -> float:
    """Return the errors of `samples` added in order, as the kernel adds them. `sum` does not."""
    total = 0.0
    for error in engine.compute_errors(samples.inputs, samples.targets).tolist():
        total += error
    return total


class LiteralEngine(Engine):
    """The reference implementation, and the only one that runs Neuron subclasses."""

    def __init__(self, network: Network, scheduler: Scheduler) -> None:
        self._network, self._scheduler = network, scheduler
        self._subclass_neurons = find_subclass_neurons(network)
        self._sample_seconds = _SECONDS_PER_LINK * estimate_sample_cost(network)
        self._lock = Lock()  # the neurons hold the values of one sample at a time

    def estimate_sample_count(self, seconds: float) -> int:
        """Return a low estimate of the number of samples that train in `seconds`."""
        return max(1, int(seconds / self._sample_seconds))

    def run_samples(
        self, runner: SampleRunner, max_count: int, early_stopping: bool, probe: Probe | None
    ) -> bool:
        """Train as `Engine.run_samples` specifies."""
        state, deadline = runner.state, perf_counter() + SLICE_SECONDS
        first_index = state.schedule.get_sample_index(runner.position)
        count = min(max_count, self.estimate_sample_count(SLICE_SECONDS))
        row_indices = state.schedule.get_row_indices(first_index, count).tolist()
        compute_test_error = partial(compute_total_error, self)
        for sample_index, row_index in enumerate(row_indices, first_index):
            start = probe and runner.create_checkpoint()
            runner.run_sample(row_index, compute_test_error)
            if probe and start and self._is_hit(runner, probe, sample_index):
                runner.restore_sample_start(start)
                return False
            if perf_counter() > deadline or (early_stopping and state.find_stop_reason()):
                break
        return True

    def observe(
        self, inputs: FloatArray, targets: FloatArray | None, neurons: Sequence[str]
    ) -> Recording:
        """Record `neurons` for these samples, without changing any state."""
        with self._preserve_neurons(is_deep=True):
            return self._record(inputs, targets, neurons)

    def compute_errors(self, inputs: FloatArray, targets: FloatArray) -> FloatArray:
        """Return the error E of each of these samples."""
        # This runs in every epoch, where deep copies of a growing attribute would dominate.
        with self._preserve_neurons(is_deep=False):
            return self._record(inputs, targets, ()).error

    def _is_hit(self, runner: SampleRunner, probe: Probe, sample_index: int) -> bool:
        network = self._network
        recording = Recording.allocate(
            1, len(probe.neurons), len(network.outputs), len(probe.parameters)
        )
        recording.copy_neurons(0, network, probe.neurons)
        recording.copy_events(0, network, runner.events, probe.parameters)
        return probe.find_hit(recording, sample_index) is not None

    def _record(
        self, inputs: FloatArray, targets: FloatArray | None, neurons: Sequence[str]
    ) -> Recording:
        recording = Recording.allocate(len(inputs), len(neurons), len(self._network.outputs))
        scheduler = self._scheduler
        for row, x in enumerate(inputs):
            deque(scheduler.forward(x.tolist()), 0)
            recording.predictions[row] = scheduler.get_predictions()[1]
            if targets is not None:
                recording.error[row] = scheduler.compute_loss(targets[row].tolist()).error
                deque(scheduler.backward() if neurons else (), 0)
            if neurons:
                recording.copy_neurons(row, self._network, neurons)
        return recording

    @contextmanager
    def _preserve_neurons(self, is_deep: bool) -> Iterator[None]:
        """Give subclasses copies of their attributes, and afterwards restore the originals."""
        with self._lock:
            network = self._network
            sample_states = list(map(attrgetter(*Neuron.SAMPLE_STATE), network))
            originals = {n.name: get_added_attributes(n) for n in self._subclass_neurons}
            try:
                if is_deep:
                    set_subclass_state(network, originals)
                else:
                    for name, attributes in originals.items():
                        for key, value in attributes.items():
                            with suppress(TypeError):  # for example an open file
                                setattr(network[name], key, copy(value))
                yield
            finally:
                set_subclass_state(network, {name: {} for name in originals})
                for neuron, values in zip(network, sample_states):
                    added = originals.get(neuron.name, {}).items()
                    for key, value in (*zip(Neuron.SAMPLE_STATE, values), *added):
                        setattr(neuron, key, value)
