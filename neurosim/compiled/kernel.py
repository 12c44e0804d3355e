"""The compiled loop over groups of samples, batches and epochs."""

from typing import Any, NamedTuple

from neurosim.compiled.backward import backward_panel
from neurosim.compiled.forward import (
    apply_masks,
    compute_loss,
    compute_predictions,
    flag_non_finite,
    forward_panel,
)
from neurosim.compiled.jit import inlined
from neurosim.compiled.simd import load, multiply_tuples, shift, store, to_pointers
from neurosim.compiled.structures import (
    FIRST_INPUT_SLOT,
    WIDTH,
    BatchUpdate,
    HyperparameterTuple,
    KernelPlan,
    ParameterArrays,
    Pointer,
    SampleBuffer,
    Workspace,
)
from neurosim.compiled.update import update_panel, update_unpacked

PREDICT, LOSS, BACKWARD, TRAIN = range(4)  # the last stage that each sample goes through


class Job(NamedTuple):
    """The arguments of one call that are not arrays of the network."""

    stage: int
    epoch_size: int
    batch_size: int
    finished_count: int  # of the samples of the current epoch
    epoch_error: float
    errors: Pointer  # receives the error of each epoch that ends
    test_errors: Pointer
    rates: Pointer  # the learning rate of each epoch
    update: BatchUpdate  # at the start
    decay_rates: tuple[float, ...]
    average: bool


class RecordingBuffer(NamedTuple):
    """The arrays of a Recording, and which values go into them."""

    is_enabled: bool
    slots: Pointer
    slot_count: int
    parameters: Pointer  # their indices in `ParameterArrays.w`; all are unpacked
    parameter_count: int
    net: Pointer
    z: Pointer
    o: Pointer
    delta: Pointer
    predictions: Pointer
    error: Pointer
    before: Pointer
    step: Pointer


@inlined
def _forward_group(
    plan: KernelPlan, w: Pointer, work: Workspace, samples: SampleBuffer,
    first: int, count: int, needs_loss: bool,
) -> None:  # fmt: skip
    for s in range(count):
        inputs = shift(samples.inputs, samples.rows[first + s] * plan.input_count)
        o = shift(work.o, s * plan.o_stride + FIRST_INPUT_SLOT)
        vector_end = plan.input_count - plan.input_count % WIDTH
        for k in range(0, vector_end, WIDTH):
            store(o, k, load(inputs, k))
        for k in range(vector_end, plan.input_count):
            o[k] = inputs[k]
    scales = shift(samples.mask_scales, first * samples.mask_stride)
    if plan.input_mask_count:
        apply_masks(plan, work, 0, plan.input_mask_count, scales, samples.mask_stride, count)
    for p in range(len(plan.panels)):
        panel = plan.panels[p]
        forward_panel(plan, panel, w, work, count)
        if panel.mask_start < panel.mask_end:
            apply_masks(
                plan, work, panel.mask_start, panel.mask_end, scales, samples.mask_stride, count
            )
    for s in range(count):
        compute_predictions(plan, work, s)
        if needs_loss:
            targets = shift(samples.targets, samples.rows[first + s] * plan.output_count)
            work.error[s] = error = compute_loss(plan, work, s, targets)
            work.non_finite_flags[WIDTH] = flag_non_finite(work.non_finite_flags[WIDTH], error)


@inlined
def _record_group(
    plan: KernelPlan, w: Pointer, work: Workspace, output: RecordingBuffer, first: int, count: int
) -> None:
    for s in range(count):
        row = first + s
        for k in range(output.slot_count):
            cell, index = row * output.slot_count + k, s * plan.stride + output.slots[k]
            output.net[cell], output.z[cell] = work.net[index], work.z[index]
            output.o[cell] = work.o[s * plan.o_stride + output.slots[k]]
            output.delta[cell] = work.delta[index]
        for k in range(plan.output_count):
            prediction = work.predictions[s * plan.output_count + k]
            output.predictions[row * plan.output_count + k] = prediction
        for k in range(output.parameter_count):
            output.before[row * output.parameter_count + k] = w[output.parameters[k]]
        output.error[row] = work.error[s]


@inlined
def _make_batch_update(
    job: Job, rate: float, powers: Any, divisor: float, has_sums: bool
) -> BatchUpdate:
    start = job.update
    return BatchUpdate(
        start.rule,
        HyperparameterTuple(rate, *start.weight_hyperparameters[1:]),
        HyperparameterTuple(rate, *start.threshold_hyperparameters[1:]),
        powers, divisor, has_sums or start.has_sums, start.is_plain,
    )  # fmt: skip


def run(
    plan: KernelPlan, arrays: ParameterArrays, job: Job, output: RecordingBuffer,
    samples: SampleBuffer, work: Workspace, test_samples: SampleBuffer, test_work: Workspace,
) -> tuple[int, float, tuple[float, ...]]:  # fmt: skip
    """Process `samples`, and in training, measure the error of `test_samples` after each epoch.

    Returns
    -------
    last_index, epoch_error, powers
        The last sample's row of `work`, the error of the unfinished epoch, and each β^t.
    """
    plan, arrays, job = to_pointers(plan), to_pointers(arrays), to_pointers(job)
    output, samples, work = to_pointers(output), to_pointers(samples), to_pointers(work)
    test_samples, test_work = to_pointers(test_samples), to_pointers(test_work)
    first = epoch = count = 0
    in_epoch, in_batch = job.finished_count, job.finished_count % job.batch_size
    epoch_error, powers = job.epoch_error, job.update.powers
    while first < samples.length:
        remaining = min(job.batch_size - in_batch, job.epoch_size - in_epoch)
        count = min(remaining, work.max_group_size, samples.length - first)
        divisor = 0.0
        if count == remaining:
            divisor = float(in_batch + count) if job.average else 1.0
            powers = multiply_tuples(powers, job.decay_rates)
        batch = _make_batch_update(job, job.rates[epoch], powers, divisor, in_batch > 0)

        _forward_group(plan, arrays.w, work, samples, first, count, job.stage >= LOSS)
        for p in range(len(plan.panels) - 1 if job.stage >= BACKWARD else -1, -1, -1):
            panel = plan.panels[p]
            backward_panel(plan, panel, arrays.w, work, count, arrays.needs_gradients[p] != 0)
            if job.stage == TRAIN and arrays.is_panel_trainable[p]:
                update_panel(plan, panel, arrays, batch, work, count)
        if output.is_enabled:
            _record_group(plan, arrays.w, work, output, first, count)
        first += count
        if job.stage != TRAIN:
            continue

        if arrays.unpacked_use_count:
            update_unpacked(plan, arrays, batch, work, count)
        for k in range(output.parameter_count if divisor else 0):
            step = arrays.unpacked_steps[output.parameters[k] - arrays.unpacked_start]
            output.step[(first - 1) * output.parameter_count + k] = step
        for s in range(count):
            epoch_error += work.error[s]
        in_epoch, in_batch = in_epoch + count, 0 if divisor else in_batch + count
        if in_epoch == job.epoch_size:
            job.errors[epoch] = epoch_error
            if test_samples.length:
                job.test_errors[epoch] = _sum_errors(plan, arrays.w, test_work, test_samples)
            epoch, in_epoch, epoch_error = epoch + 1, 0, 0.0
    return count - 1, epoch_error, powers


@inlined
def _sum_errors(plan: KernelPlan, w: Pointer, work: Workspace, samples: SampleBuffer) -> float:
    total = 0.0
    for first in range(0, samples.length, work.max_group_size):
        count = min(work.max_group_size, samples.length - first)
        _forward_group(plan, w, work, samples, first, count, True)
        for s in range(count):
            total += work.error[s]
    return total
