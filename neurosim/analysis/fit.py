"""Goodness of fit, on one scale for every loss and task."""

import numpy as np

from neurosim.core import FloatArray, IndexArray
from neurosim.data import Score

GOOD_MISFIT, POOR_MISFIT, USEFUL_MISFIT = 0.1, 0.5, 0.8
GOOD_ACCURACY = 0.95


def compute_misfit(
    predictions: FloatArray, targets: FloatArray, training_targets: FloatArray
) -> float:
    """Return 1 − R², the squared error of `predictions` divided by that of a constant baseline.

    The baseline is the mean of `training_targets`, or 0 if they are all equal, as in a one-sample
    example. Masked targets are skipped. The result is infinite if a prediction is not finite.
    """
    is_known = ~np.isnan(targets)
    with np.errstate(all="ignore"):
        training = np.ma.masked_invalid(training_targets)
        has_variance = np.ma.ptp(training, axis=0).filled(0).any()
        baseline = training.mean(axis=0).filled(0) if has_variance else 0.0
        error = np.sum((predictions - targets) ** 2, where=is_known)
        baseline_error = np.sum((targets - baseline) ** 2, where=is_known)
        misfit = error / (baseline_error or max(is_known.sum(), 1))
    return float(misfit) if np.isfinite(misfit) else np.inf


def compute_weighted_misfit(
    predictions: FloatArray, targets: FloatArray, weights: FloatArray
) -> float:
    """Return 1 − R² with a weight for each sample, relative to the weighted mean of `targets`."""
    baseline = np.average(targets, axis=0, weights=weights)
    error, baseline_error = (
        weights @ ((p - targets) ** 2).sum(axis=1) for p in (predictions, baseline)
    )
    return float(error / (baseline_error or 1.0)) if np.isfinite(error) else np.inf


def predict_classes(
    predictions: FloatArray, targets: FloatArray, classes: IndexArray
) -> IndexArray:
    """Return the class with the nearest target. `classes` has the class of each of `targets`."""
    class_targets = targets[np.unique(classes, return_index=True)[1]]
    return ((class_targets**2).sum(axis=1) - 2 * predictions @ class_targets.T).argmin(axis=1)


def is_clearly_less(misfit: float, other: float) -> bool:
    """Return whether `misfit` is below `other` by more than both 0.1 and 20%."""
    return misfit < min(other - GOOD_MISFIT, other * 0.8)


def is_fitted(score: Score, misfit: float) -> bool:
    """Return whether `misfit` is low, or the accuracy in `score` is high.

    An accuracy below 1 also needs a moderate `misfit`, because unbalanced classes inflate it.
    """
    accuracy = score.accuracy or 0.0
    is_accurate = accuracy >= GOOD_ACCURACY and misfit <= POOR_MISFIT
    return misfit <= GOOD_MISFIT or accuracy == 1 or is_accurate
