"""Findings on the result of training: divergence, overfitting and constant predictions."""

from collections.abc import Iterator
from itertools import compress
from math import inf

import numpy as np

from neurosim.analysis.diagnose.findings import Finding, format_score
from neurosim.analysis.diagnose.measurements import Measurements
from neurosim.analysis.fit import USEFUL_MISFIT, predict_classes
from neurosim.data.balancing import find_class_indices
from neurosim.errors import DivergenceError, InputError

CONSTANT_MISFIT = 0.95
MAJORITY_FRACTION, MAX_MINORITY_RECALL = 0.75, 0.1
# The allowed test misfit minus training misfit. One misclassified sample adds much to a misfit.
CLASSIFICATION_GAP, REGRESSION_GAP, HARMFUL_GAP = 0.25, 0.1, 0.5
MIN_INCREASE_RATIO = 1.2  # of the test error to its minimum


def detect_overfitting(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if the test misfit is clearly above the training misfit."""
    sim, test, errors = (stats.sim, stats.sim.data.test, stats.sim.history.test_error)
    if test is None or errors is None or not len(errors):
        return
    misfit = stats.compute_misfit(sim.forward(test.inputs), test.targets)
    gap = misfit - stats.misfit
    max_gap = REGRESSION_GAP if stats.score.accuracy is None else CLASSIFICATION_GAP
    if stats.misfit > USEFUL_MISFIT or gap <= max_gap or misfit < MIN_INCREASE_RATIO * stats.misfit:
        return
    evidence = (
        f"It has {format_score(stats.score)} on the training samples, but "
        f"{format_score(sim.evaluate('test'))} on the test samples."
    )
    errors = np.nan_to_num(errors, nan=inf)  # NaN: an epoch without test samples
    best, train_errors = int(errors.argmin()), sim.history.error
    # The error is noisy, so an increase must persist through the last 10% of the epochs.
    recent_error = errors[-1 - len(errors) // 10 :].min()
    has_risen = bool(
        recent_error > MIN_INCREASE_RATIO * errors[best] and train_errors[-1] < train_errors[best]
    )
    if has_risen:
        evidence += (
            f" The test error was lowest in epoch {best + 1:,} ({errors[best]:.3g}) and has risen "
            f"to {errors[-1]:.3g}, while the training error fell from {train_errors[best]:.3g} to "
            f"{train_errors[-1]:.3g}."
        )
    yield Finding(
        "overfitting",
        stats.get_names(stats.is_hidden & stats.is_effective) or stats.network.outputs,
        evidence,
        figures={"train_misfit": stats.misfit, "test_misfit": misfit, "best_epoch": best + 1},
        harmful=has_risen or gap > HARMFUL_GAP,
    )


def detect_divergence(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if the next sample diverges, as it does again after a divergence."""
    checkpoint, findings = stats.sim.checkpoint(), []
    try:
        stats.sim.advance(1)
    except DivergenceError as error:
        largest = np.abs(checkpoint.optimizer_state.values).max(initial=0)
        evidence = (
            f"In epoch {error.epoch:,}, sample {error.sample:,}, {error.quantity} is {error.value} "
            f"at {error.neuron}. By then the largest weight or threshold is {largest:.3g} in size."
        )
        figures = {"epoch": error.epoch, "sample": error.sample, "quantity": error.quantity}
        findings.append(Finding("diverged", [error.neuron], evidence, figures=figures))
    except InputError:  # the rate expression is not valid after the last epoch
        pass
    stats.sim.restore(checkpoint)
    yield from findings


def detect_constant_predictions(stats: Measurements) -> Iterator[Finding]:
    """Yield a finding if it only predicts a majority class, or is no better than the mean."""
    if stats.is_fitted:
        return
    train = stats.sim.data.train
    classes = find_class_indices(train.targets)
    if classes is not None and np.bincount(classes).max() >= MAJORITY_FRACTION * len(classes):
        majority = np.bincount(classes).argmax()
        is_rare = classes != majority
        predicted = predict_classes(stats.sim.forward(train.inputs), train.targets, classes)
        found_count, rare_count = int((predicted == classes)[is_rare].sum()), int(is_rare.sum())
        if (predicted != majority).sum() <= MAX_MINORITY_RECALL * rare_count:
            yield Finding(
                "one-class",
                stats.network.outputs,
                f"{1 - is_rare.mean():.0%} of the training samples are in one class, so the "
                f"accuracy misleads. It finds {found_count:,} of {rare_count:,} other samples.",
                figures={"found": found_count, "rare_samples": rare_count},
            )
            return
    if stats.misfit >= CONSTANT_MISFIT and len(train) > 1:
        yield Finding(
            "constant",
            [],
            f"R² is {1 - stats.misfit:z.2g}. Always predicting the mean target gives 0.",
            figures={"misfit": stats.misfit},
        )


def detect_float32_rounding(stats: Measurements) -> Iterator[Finding]:
    """Yield a note if a sigmoid output is exactly 0 or 1 in float32."""
    is_sigmoid = [stats.neurons[k].activation.name == "sigmoid" for k in stats.outputs]
    is_rounded = np.isin(stats.recording.predictions.astype(np.float32), (0, 1)) & is_sigmoid
    if count := int(is_rounded.any(axis=1).sum()):
        yield Finding(
            "float32",
            list(compress(stats.network.outputs, is_rounded.any(axis=0))),
            f"For {count:,} of {len(is_rounded):,} samples, log(o) or log(1 − o) would overflow in "
            "float32. neurosim computes the loss from z in float64, and is not affected.",
            figures={"samples": count},
            harmful=False,
        )
