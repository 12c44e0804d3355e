"""The interface of the compiled engine: it takes a state and returns a later state."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from neurosim.compiled import kernel
from neurosim.compiled.cache import compile_entry
from neurosim.compiled.kernel import Job, RecordingBuffer
from neurosim.compiled.lowering import PanelLayout
from neurosim.compiled.parameter_buffers import ParameterBuffers, allocate_aligned
from neurosim.compiled.structures import (
    MATRIX,
    MAX_DECAY_RATES,
    MAX_PANEL_SIZE,
    MINUS_ONE_SLOT,
    TILE_SIZE,
    WIDTH,
    BatchUpdate,
    HyperparameterTuple,
    SampleBuffer,
    Workspace,
)
from neurosim.core import (
    THRESHOLD_INPUT,
    UPDATE_RULES,
    FloatArray,
    Hyperparameters,
    IndexArray,
    Loss,
    Network,
    OptimizerConfig,
    OptimizerState,
    Recording,
)
from neurosim.core.update_rules import sgd

type SampleArrays = tuple[FloatArray, FloatArray]  # inputs and targets
type RecordedIndices = tuple[Sequence[int], Sequence[int]]  # of neurons and of parameters

MAX_GROUP_SIZE = 32
MAX_GROUP_SLOTS = 2**17  # a larger workspace would not stay in the cache

compiled_kernel: Callable[..., Any] | None = None


@dataclass
class TrainingResult:
    """The state after `CompiledEngine.train`. Nothing outside the engine has changed yet."""

    state: OptimizerState
    epoch_error: float
    errors: FloatArray  # of the epochs that ended
    test_errors: FloatArray | None
    recording: Recording | None
    last_sample: FloatArray  # rows of net, z, o and δ, with a column for each neuron


class CompiledEngine:
    """Runs one network structure in the kernel. No call depends on an earlier one."""

    def __init__(self, network: Network, loss: Loss, config: OptimizerConfig) -> None:
        self._network, self._config = network, config
        self._layout = PanelLayout(network, loss)
        self._mask_scales = np.array([mask.scale for mask in network.wiring.masks.values()])
        self._reset_buffers()

    def estimate_sample_count(self, seconds: float) -> int:
        """Return a low estimate of the number of samples that train in `seconds`."""
        plan = self._layout.plan
        return max(
            1,
            int(seconds / (1e-7 + 5e-10 * len(self._layout.weight_indices) + 1e-8 * plan.o_stride)),
        )

    def train(
        self,
        state: OptimizerState,
        train: SampleArrays,
        test: SampleArrays | None,
        *,
        rows: IndexArray,
        sample: int,
        batch: int,
        epoch_error: float,
        watched: RecordedIndices | None,
        rates: FloatArray,
        mask_scales: FloatArray,
    ) -> TrainingResult | None:
        """Train from `state`, and return the result, or None if a value became non-finite.

        Parameters
        ----------
        state
            The parameters and the optimizer's state at the start.
        train, test
            The training samples, and those whose error is measured after each epoch.
        rows
            The indices of the training samples to run, in order.
        sample, epoch_error
            The number of finished samples of the first epoch, and the sum of their errors.
        batch
            The batch size.
        watched
            The neurons and parameters to record, or None.
        rates
            The learning rate of each epoch that `rows` reaches.
        mask_scales
            For each of `rows`, a scale for each of `Wiring.masks`.
        """
        epoch_size, h = len(train[0]), self._config.hyperparameters
        if not (0 <= sample < epoch_size and rows.min() >= 0 and rows.max() < epoch_size):
            raise IndexError("rows must index the training data; the kernel checks no bounds")
        neurons, parameters = watched or ((), ())
        buffers = self._get_buffers(state.frozen, parameters)
        has_sums = bool(np.frombuffer(state.sums).any())
        with_sums = has_sums or batch > 1
        buffers.load_state(state, with_sums)
        errors, test_errors = np.zeros((2, (sample + len(rows)) // epoch_size))
        is_plain = self._config.rule.step is sgd and h == Hyperparameters(h.rate) and not with_sums
        job = self._make_job(
            kernel.TRAIN, epoch_size, batch, state.powers, has_sums, is_plain
        )._replace(
            finished_count=sample,
            epoch_error=epoch_error,
            errors=errors,
            test_errors=test_errors,
            rates=rates,
        )
        recording = self._allocate_recording(len(rows) if watched else 0, neurons, parameters)
        samples = self._make_sample_buffer(train, rows, mask_scales)
        indices = buffers.storage_indices[list(parameters)]
        result = self._call_kernel(buffers, job, recording, neurons, indices, samples, test)
        has_batch_ended = len(rows) >= min(batch - sample % batch, epoch_size - sample)
        end = buffers.read_state(state, with_sums, has_batch_ended)
        if result is None or end is None:
            self._reset_buffers()
            return None
        last_index, epoch_error, powers = result
        recording.step[:, [bool(state.frozen[index]) for index in parameters]] = 0.0
        work, plan, slots = self._work, self._layout.plan, self._layout.slots
        last, last_o = last_index * plan.stride + slots, last_index * plan.o_stride + slots
        return TrainingResult(
            end._replace(powers=powers[: len(state.powers)]),
            epoch_error,
            errors,
            None if test is None else test_errors,
            recording if watched else None,
            np.array([work.net[last], work.z[last], work.o[last_o], work.delta[last]]),
        )

    def observe(
        self, inputs: FloatArray, targets: FloatArray | None, neurons: Sequence[int]
    ) -> Recording | None:
        """Record `neurons` without training, or return None if a value became non-finite."""
        table = self._network.parameters
        buffers = self._buffers or self._get_buffers(bytes(table.frozen), ())
        buffers.load_values(table.values)
        stage = kernel.PREDICT if targets is None else kernel.BACKWARD if neurons else kernel.LOSS
        count = max(len(inputs), 1)
        job = self._make_job(stage, count, count)
        recording = self._allocate_recording(len(inputs), neurons, ())
        samples = self._make_sample_buffer((inputs, np.empty(0) if targets is None else targets))
        indices = buffers.storage_indices[:0]
        if self._call_kernel(buffers, job, recording, neurons, indices, samples, None) is None:
            self._reset_buffers()
            return None
        if targets is None:
            recording.delta[:], recording.error[:] = np.nan, np.nan
        return recording

    def _call_kernel(
        self, buffers: ParameterBuffers, job: Job, recording: Recording, neurons: Sequence[int],
        storage_indices: IndexArray, samples: SampleBuffer, test: SampleArrays | None,
    ) -> Any:  # fmt: skip
        global compiled_kernel
        slots = self._layout.slots[list(neurons)]
        output = RecordingBuffer(
            len(recording.error) > 0, slots, len(slots), storage_indices, len(storage_indices),
            **vars(recording),
        )  # fmt: skip
        test_samples = self._make_sample_buffer(test or (np.empty(0), np.empty(0)))
        arguments = (
            self._layout.plan, buffers.arrays, job, output,
            samples, self._work, test_samples, self._test_work,
        )  # fmt: skip
        compiled_kernel = compiled_kernel or compile_entry(kernel.run, *arguments)
        result = compiled_kernel(*arguments)
        has_failed = self._work.non_finite_flags.any() or self._test_work.non_finite_flags.any()
        return None if has_failed else result

    def _make_job(
        self, stage: int, epoch_size: int, batch_size: int, powers: tuple[float, ...] = (),
        has_sums: bool = False, is_plain: bool = False,
    ) -> Job:  # fmt: skip
        rule, h, average = self._config
        weight_h, threshold_h = (
            HyperparameterTuple._make(map(float, astuple(part)))
            for part in (h, h.without_penalty())
        )
        rule_index, unused = list(UPDATE_RULES).index(rule.name), np.zeros(1)
        update = BatchUpdate(
            rule_index, weight_h, threshold_h, _pad(powers), 0.0, has_sums, is_plain
        )
        return Job(
            stage, epoch_size, batch_size, 0, 0.0, unused, unused, unused,
            update, _pad(rule.decay_rates), average,
        )  # fmt: skip

    def _make_sample_buffer(
        self,
        samples: SampleArrays,
        rows: IndexArray | None = None,
        scales: FloatArray | None = None,
    ) -> SampleBuffer:
        rows = np.arange(len(samples[0])) if rows is None else rows
        mask_stride = 0 if scales is None else len(self._mask_scales)
        arrays = *samples, self._mask_scales if scales is None else scales
        inputs, targets, scales = flat = [
            np.ascontiguousarray(a, np.float64).ravel() for a in arrays
        ]
        for array in flat:
            array.flags.writeable = False  # so that all data has one numba type
        return SampleBuffer(inputs, targets, rows, len(rows), scales, mask_stride)

    def _reset_buffers(self) -> None:
        """After an overflow, unused lanes may hold NaN, which a weight of 0.0 would pass on."""
        self._work, self._test_work = self._allocate_workspace(), self._allocate_workspace()
        self._buffers: ParameterBuffers | None = None

    def _get_buffers(self, frozen: bytes, recorded: Sequence[int]) -> ParameterBuffers:
        if self._buffers is None or self._buffers.key != (frozen, tuple(recorded)):
            names = self._config.rule.state_names
            self._buffers = ParameterBuffers(self._network, self._layout, names, frozen, recorded)
        return self._buffers

    def _allocate_workspace(self) -> Workspace:
        layout, plan = self._layout, self._layout.plan
        size = min(MAX_GROUP_SIZE, max(1, MAX_GROUP_SLOTS // plan.stride // TILE_SIZE) * TILE_SIZE)
        net, z, derivative, error_sum, delta = allocate_aligned(5 * size * plan.stride).reshape(
            5, size, -1
        )
        o = allocate_aligned(size * plan.o_stride).reshape(size, -1)
        link_panels = plan.panels[plan.panels["aggregation"] != MATRIX]
        o[:, MINUS_ONE_SLOT] = THRESHOLD_INPUT
        o[:, link_panels["input_start"][:, None] + np.arange(WIDTH)] = THRESHOLD_INPUT
        for values in (net, z, delta):
            values[:, layout.slots[: plan.input_count]] = np.nan
        max_link_count = link_panels["row_count"].max(initial=0)
        return Workspace(
            size, net.ravel(), z.ravel(), o.ravel(),
            derivative.ravel(), error_sum.ravel(), delta.ravel(),
            predictions=np.zeros(size * plan.output_count),
            output_z=np.zeros(plan.output_count),
            error=np.zeros(size),
            active_rows=layout.active_rows.copy(),
            active_sources=layout.active_sources.copy(),
            transposed=allocate_aligned(layout.transposed_size),
            scratch=allocate_aligned(max(size * MAX_PANEL_SIZE, WIDTH * max_link_count)),
            non_finite_flags=allocate_aligned(2 * WIDTH),
        )  # fmt: skip

    def _allocate_recording(
        self, sample_count: int, neurons: Sequence[int], parameters: Sequence[int]
    ) -> Recording:
        output_count = self._layout.plan.output_count
        return Recording.allocate(sample_count, len(neurons), output_count, len(parameters))


def _pad(values: tuple[float, ...]) -> tuple[float, ...]:
    """Pad a rule's decay rates or powers with ones, so that all rules have one numba type."""
    return values + (1.0,) * (MAX_DECAY_RATES - len(values))
