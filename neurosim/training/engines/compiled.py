"""The engine that runs samples in the compiled kernel."""

from collections.abc import Sequence
from threading import Lock
from time import perf_counter

from neurosim.compiled import CompiledEngine, TrainingResult
from neurosim.core import FloatArray, Loss, Network, OptimizerConfig, Recording
from neurosim.training.best import find_best_epoch, update_best
from neurosim.training.checkpoint import Checkpoint
from neurosim.training.engines.protocol import SLICE_SECONDS, Engine, Probe
from neurosim.training.rate_schedule import compute_rates
from neurosim.training.sample_runner import SampleRunner
from neurosim.training.state import TrainingState

MAX_RECORDED_VALUES = 2**20  # in the Recording of one slice


class KernelEngine(Engine):
    """Adapts `CompiledEngine`, which cannot stop early: a slice that ran too far is run again.

    `fallback` runs the samples in which a number overflows, and reports which number it is.
    """

    def __init__(
        self, network: Network, loss: Loss, config: OptimizerConfig, fallback: Engine
    ) -> None:
        self._network, self._fallback = network, fallback
        self._kernel = CompiledEngine(network, loss, config)
        self._slice_length = 0  # in samples; adapted to the measured speed
        self._lock = Lock()  # the kernel has one set of buffers

    def estimate_sample_count(self, seconds: float) -> int:
        """Return a low estimate of the number of samples that train in `seconds`."""
        return self._kernel.estimate_sample_count(seconds)

    def run_samples(
        self, runner: SampleRunner, max_count: int, early_stopping: bool, probe: Probe | None
    ) -> bool:
        """Train as `Engine.run_samples` specifies."""
        state, start_time, start = runner.state, perf_counter(), runner.create_checkpoint()
        stop, epoch_size = state.options.stop, state.schedule.size
        first_index = state.schedule.get_sample_index(start.position)
        count = min(max_count, self._get_max_slice_length(runner, probe))
        finished_count = start.position.sample - 1
        epoch_count = (finished_count + count - 1) // epoch_size + 1
        rates = compute_rates(state.options.rate, start.position.epoch, epoch_count)
        count = min(count, len(rates) * epoch_size - finished_count)
        if stop.patience and count > epoch_size:
            count -= (first_index + count) % epoch_size  # the last epoch is often the best
        result = self._train(runner, start, count, rates, probe)
        if result is None:  # bisect to the sample that overflows
            self._slice_length = max(1, count // 2)
            return count > 1 or self._fallback.run_samples(runner, 1, early_stopping, probe)
        if count > self._slice_length // 2:  # the time of a short slice is mostly overhead
            measured_length = int(count * SLICE_SECONDS / (perf_counter() - start_time))
            self._slice_length = max(1, min(4 * self._slice_length, measured_length))

        end, kept_count, is_hit = _create_checkpoint(state, start, count, result), count, False
        if early_stopping and (found := end.history.find_early_stop(stop, len(start.history))):
            kept_count = found[0] * epoch_size - first_index
        if probe is not None and result.recording is not None:
            hit_row = probe.find_hit(result.recording, first_index)
            if hit_row is not None and hit_row < kept_count:
                kept_count, is_hit = hit_row, True
        # End the slice at the best epoch, because the kernel returns only the final values.
        # If the slice is cut earlier, the best epoch is that of the shorter history.
        history = end.history.truncate((first_index + kept_count) // epoch_size)
        best_count = find_best_epoch(history, stop) * epoch_size - first_index
        if 0 < best_count < kept_count:
            kept_count, is_hit = best_count, False
        if kept_count == 0:
            return False
        if kept_count < count:
            result = self._train(runner, start, kept_count, rates, probe)
            assert result is not None
            end = _create_checkpoint(state, start, kept_count, result)
        try:
            runner.restore_sample_start(end)
        except KeyboardInterrupt:  # never leave the state partly restored
            runner.restore_sample_start(end)
            raise
        for neuron, values in zip(self._network.wiring.neurons, result.last_sample.T.tolist()):
            if neuron.is_input:
                neuron.o = values[2]
            else:
                neuron.net, neuron.z, neuron.o, neuron.delta = values
        return not is_hit

    def observe(
        self, inputs: FloatArray, targets: FloatArray | None, neurons: Sequence[str]
    ) -> Recording:
        """Record `neurons` for these samples, without changing any state."""
        with self._lock:
            recording = self._kernel.observe(inputs, targets, self._get_indices(neurons))
        return recording or self._fallback.observe(inputs, targets, neurons)

    def compute_errors(self, inputs: FloatArray, targets: FloatArray) -> FloatArray:
        """Return the error E of each of these samples."""
        return self.observe(inputs, targets, ()).error

    def _get_indices(self, neurons: Sequence[str]) -> list[int]:
        return [self._network.wiring.index_by_name[name] for name in neurons]

    def _get_max_slice_length(self, runner: SampleRunner, probe: Probe | None) -> int:
        state = runner.state
        if not self._slice_length:
            test_ratio = len(state.data.test or ()) / state.schedule.size
            self._slice_length = self.estimate_sample_count(SLICE_SECONDS / 5 / (1 + test_ratio))
        column_count = 1 + runner.dropout.neuron_count
        if probe is not None:
            output_count = len(self._network.outputs)
            column_count += 4 * len(probe.neurons) + 2 * len(probe.parameters) + output_count
        return max(1, min(self._slice_length, MAX_RECORDED_VALUES // column_count))

    def _train(
        self,
        runner: SampleRunner,
        start: Checkpoint,
        count: int,
        rates: FloatArray,
        probe: Probe | None,
    ) -> TrainingResult | None:
        schedule, data, seed = runner.state.schedule, runner.state.data, runner.state.options.seed
        first_index = schedule.get_sample_index(start.position)
        return self._kernel.train(
            start.optimizer_state,
            (data.train.inputs, data.train.targets),
            None if data.test is None else (data.test.inputs, data.test.targets),
            rows=schedule.get_row_indices(first_index, count),
            sample=start.position.sample - 1,
            batch=schedule.batch,
            epoch_error=start.epoch_error,
            watched=None if probe is None else (self._get_indices(probe.neurons), probe.parameters),
            rates=rates,
            mask_scales=runner.dropout.compute_scales(seed, first_index, count),
        )


def _create_checkpoint(
    state: TrainingState, start: Checkpoint, count: int, result: TrainingResult
) -> Checkpoint:
    """Return the checkpoint `count` samples after `start`, which `result` describes."""
    position = state.schedule.offset(start.position, count)
    history, best = start.history.concatenate(result.errors, result.test_errors), start.best
    if position.sample == 1:
        best = update_best(best, history, state.options.stop, result.state.values)
    return Checkpoint(position, result.epoch_error, history, result.state, best=best)
