"""Accuracy and RMSE of a network's outputs."""

from dataclasses import dataclass

import numpy as np

from neurosim.core import FloatArray
from neurosim.data.encoding import Encoding


@dataclass(frozen=True)
class Score:
    """The fraction of correctly classified samples, or else the RMSE in the targets' units.

    For sequences with a target at every time step, `accuracy` counts whole sequences and
    `step_accuracy` counts time steps. Without any target, every field is None.
    """

    accuracy: float | None = None
    rmse: float | None = None
    step_accuracy: float | None = None


def compute_score(
    outputs: FloatArray,
    targets: FloatArray,
    encoding: Encoding | None = None,
    step_count: int = 1,
    training_targets: FloatArray | None = None,
) -> Score:
    """Return the accuracy for classes, and otherwise the RMSE.

    Parameters
    ----------
    outputs, targets
        Encoded values, with a row for each sample. A target of NaN is masked, and is not scored.
    encoding
        Without one, targets with exactly two values (0 and 1, ±1, 0.1 and 0.9) are classes.
    step_count
        The number of time steps in a row.
    training_targets
        For a test split: they also define the two classes, of which `targets` may have only one.
    """
    is_masked = np.isnan(targets)
    if is_masked.all():
        return Score()
    if encoding and encoding.is_classification:
        matches = encoding.decode_class_indices(outputs) == encoding.decode_class_indices(targets)
        return _compute_accuracy(matches, outputs, is_masked, step_count)
    all_targets = targets if training_targets is None else np.vstack([training_targets, targets])
    boundary = None if encoding and encoding.targets else _find_class_boundary(all_targets)
    if boundary is not None:
        outputs = outputs.reshape(len(targets) * step_count, -1)
        is_active = targets.reshape(outputs.shape) > boundary
        mask = is_masked.reshape(outputs.shape)
        is_one_hot = (is_active.sum(axis=1) == 1) & ~mask.any(axis=1)
        if is_active.shape[1] > 1 and (is_one_hot | mask.all(axis=1)).all():
            matches = outputs.argmax(axis=1) == is_active.argmax(axis=1)
        else:
            matches = np.where(is_active, outputs > boundary, outputs < boundary) | mask
        return _compute_accuracy(matches, outputs.reshape(targets.shape), is_masked, step_count)
    with np.errstate(over="ignore", invalid="ignore"):
        errors = ((outputs - targets) * (encoding.output_scale if encoding else 1.0))[~is_masked]
        return Score(rmse=float(np.hypot.reduce(errors, initial=0) / errors.size**0.5))


def _find_class_boundary(targets: FloatArray) -> float | None:
    """Return the midpoint of the two target values, or None if the targets are not classes."""
    values = targets[~np.isnan(targets)]
    low, high = values.min(), values.max()
    has_two_values = low < high and ((values == low) | (values == high)).all()
    # Two arbitrary numbers are classes only if they repeat, or are (0, 1) or (−1, 1).
    is_unambiguous = values.size > 2 or (low in (0, -1) and high == 1)
    return (
        float(low / 2 + high / 2)
        if len(targets) > 1 and has_two_values and is_unambiguous
        else None
    )


def _compute_accuracy(
    matches: np.ndarray, outputs: FloatArray, is_masked: np.ndarray, step_count: int
) -> Score:
    """Return the accuracy. A NaN output is incorrect, although argmax selects a class for it."""
    shape = len(outputs), step_count, -1
    has_nan = (np.isnan(outputs) & ~is_masked).reshape(shape).any(axis=2)
    is_correct = matches.reshape(shape).all(axis=2) & ~has_nan
    has_target = ~is_masked.reshape(shape).all(axis=2)
    step_accuracy = float(is_correct[has_target].mean()) if step_count > 1 else None
    is_sample_correct = (is_correct | ~has_target).all(axis=1)[has_target.any(axis=1)]
    return Score(accuracy=float(is_sample_correct.mean()), step_accuracy=step_accuracy)
