"""The unit of work for a worker: several seeds of one setting. Running it reads no files."""

from math import ceil, isfinite
from typing import NamedTuple

import numpy as np

from neurosim.analysis.fit import compute_misfit, is_fitted
from neurosim.data import Score
from neurosim.errors import DivergenceError
from neurosim.scenario import Scenario
from neurosim.sweep.results import SEED_KEY, Curve, Run
from neurosim.training import EngineName, Simulation

# "auto" compares the compilation time with one run, but all runs of a worker share that cost.
ENGINE: EngineName = "compiled"
CURVE_POINTS = 200  # linearly spaced, plus the same number geometrically spaced


class Task(NamedTuple):
    """The seeds to train for one setting of a sweep."""

    setting_index: int
    scenario: Scenario
    seeds: list[int]
    with_curves: bool


type TaskResult = tuple[int, list[Run]]  # the setting index and its runs


def run_task(task: Task) -> TaskResult:
    """Train each seed of `task`, and return the setting index and the runs."""
    simulations = (task.scenario.with_overrides({SEED_KEY: seed}).build() for seed in task.seeds)
    return task.setting_index, [_train_run(sim, task.with_curves) for sim in simulations]


def _train_run(sim: Simulation, with_curve: bool) -> Run:
    divergence = None
    try:
        sim.train(engine=ENGINE)
    except DivergenceError as failure:
        divergence = str(failure)
    seed, epochs = sim.options.seed, len(sim.history)
    updates = epochs * _count_updates_per_epoch(sim)
    curve = _sample_error_curve(sim) if with_curve and epochs else None
    if divergence:
        return Run(seed, "diverged", epochs, updates, None, None, None, divergence, curve)

    error = float(sim.history.error[(sim.restored_epoch or 0) - 1]) if epochs else np.inf
    samples, target_error = sim.data.train, sim.options.stop.error
    predictions = sim.forward(samples.inputs, engine=ENGINE)
    train = sim.evaluate("train", ENGINE)
    test = sim.evaluate("test", ENGINE) if sim.data.test else None
    if target_error is not None:
        is_success = error < target_error
    elif sim.loss.uses_targets:
        is_success = is_fitted(train, compute_misfit(predictions, samples.targets, samples.targets))
    else:  # there is nothing to fit
        is_success = True
    return Run(
        seed,
        "success" if is_success else "failure",
        epochs,
        updates,
        error if isfinite(error) else None,
        _discard_non_finite(train),
        _discard_non_finite(test),
        curve=curve,
    )


def _discard_non_finite(result: Score | None) -> Score | None:
    return result if result and isfinite(result.rmse or 0.0) else None


def _count_updates_per_epoch(sim: Simulation) -> int:
    return ceil(sim.schedule.size / sim.schedule.batch)


def _sample_error_curve(sim: Simulation) -> Curve:
    errors = sim.history.error / sim.schedule.size
    grids = [space(1, len(errors), CURVE_POINTS) for space in (np.linspace, np.geomspace)]
    epochs = np.unique(np.round(grids))
    return Curve(epochs, epochs * _count_updates_per_epoch(sim), errors[epochs.astype(int) - 1])
