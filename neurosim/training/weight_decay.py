"""Selection of the weight decay by cross-validation on the training samples."""

from collections.abc import Callable
from math import ceil, inf

import numpy as np

from neurosim.core import Network
from neurosim.data import Dataset, Encoding, Samples, compute_score
from neurosim.data.splitting import group_equal_rows
from neurosim.errors import DivergenceError
from neurosim.training.engines import estimate_sample_cost
from neurosim.training.initialization import Init
from neurosim.training.options import Options, Stop
from neurosim.training.simulation import Simulation

CANDIDATES = (0.01, 0.03, 0.1)
FOLD_COUNT = 5
MIN_SAMPLES = 20
SUFFICIENT_VALIDATION_SAMPLES = 500  # a large table reaches this with fewer folds
MAX_COST = 3_000_000_000  # links × samples of one run
MIN_GAIN = 0.05  # in R²; a smaller gain does not reliably raise the accuracy on new rows


def _assign_folds(samples: Samples, seed: int) -> np.ndarray:
    """Return each sample's fold. Equal samples share one, or memorizing them would score well."""
    first_indices, groups = group_equal_rows(np.hstack([samples.inputs, samples.targets]))
    if 2 * len(first_indices) < len(samples):  # as in a truth table, where new rows repeat too
        groups = np.arange(len(samples))
    return np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % FOLD_COUNT


def select_l2(
    network: Network,
    samples: Samples,
    encoding: Encoding | None,
    options: Options,
    init: Init,
    progress: Callable[[str], object] | None = None,
) -> float:
    """Return `options.l2`, or a larger value that clearly lowers the validation error.

    The error is the mean squared error of the predictions, which for classes is the Brier score.
    A value that lowers the validation accuracy is never chosen.
    Copies of `network` are trained, so `network` is not modified.
    """
    cost = estimate_sample_cost(network) * len(samples) * options.epochs
    if len(samples) < MIN_SAMPLES or cost > MAX_COST:
        return options.l2
    folds = _assign_folds(samples, options.seed)
    used_fold_count = ceil(SUFFICIENT_VALIDATION_SAMPLES * FOLD_COUNT / len(samples))
    masks = [folds == fold for fold in range(min(used_fold_count, FOLD_COUNT))]
    targets = np.concatenate([samples.targets[mask] for mask in masks])

    def cross_validate(l2: float) -> tuple[float, float]:
        """Return the validation error and accuracy. The accuracy of a regression is 0."""
        if progress:
            progress(f"cross-validating l2 {l2}")
        fold_options, parts = options.model_copy(update={"l2": l2, "stop": Stop()}), []
        for mask in masks:
            data = Dataset(samples.take(~mask))
            sim = Simulation.from_dataset(network.copy(), data, fold_options, init=init)
            try:
                sim.train()
            except DivergenceError:
                return inf, 0.0
            parts.append(sim.forward(samples.inputs[mask]))
        predictions = np.concatenate(parts)
        with np.errstate(over="ignore", invalid="ignore"):
            error = float(np.mean((predictions - targets) ** 2))
        return error, compute_score(predictions, targets, encoding).accuracy or 0.0

    best_l2 = options.l2
    best_error, default_accuracy = cross_validate(best_l2)
    # Where nothing generalizes, as in parity, decay only turns the network into a constant.
    constant_error = targets.var(axis=0).mean()
    max_error = min(best_error - MIN_GAIN * constant_error, constant_error)
    for l2 in CANDIDATES:
        error, accuracy = cross_validate(l2)
        if not error < best_error:
            break
        best_error = error
        if error < max_error and accuracy >= default_accuracy:
            best_l2 = l2
    return best_l2
