"""Trials: variants that are trained and scored, within a budget that is counted in work."""

from collections.abc import Callable
from math import inf
from typing import Literal, NamedTuple

import numpy as np

from neurosim.analysis import fit
from neurosim.analysis.diagnose.variants import Settings, VariantBuilder, hold_out_samples
from neurosim.data import Score
from neurosim.data.balancing import find_class_indices
from neurosim.errors import DivergenceError, InputError
from neurosim.training import EngineName, Simulation

type StatusCallback = Callable[[str], object] | None
type Objective = Literal["fit", "test", "balanced"]

# One unit of work is about the time of one link for one sample on the compiled engine.
DEFAULT_WORK = 15_000_000_000
SAMPLE_WORK, NEURON_WORK, LITERAL_FACTOR = 100, 20, 500
BUILD_WORK, LINK_BUILD_WORK, ROW_BUILD_WORK = 5_000_000, 5_000, 5_000

MIN_HOLDOUT_SAMPLES, HOLDOUT_FRACTION = 100, 0.25


class Outcome(NamedTuple):
    """The scores of a trained run. A diverged run has infinite misfits and no scores."""

    misfit: float = inf  # as the objective defines it
    cost: float = inf  # the misfit, but at most GOOD_MISFIT on samples that are all correct
    train_misfit: float = inf
    test_misfit: float = inf  # the training misfit if there are no test samples
    train: Score | None = None
    test: Score | None = None
    recall: float | None = None  # of the rarest class, if the classes are weighted


def measure_outcome(sim: Simulation, objective: Objective) -> Outcome:
    """Return the outcome of `sim`.

    Its misfit is the larger of those on the training and the test samples. The `objective` "test"
    uses the test samples alone, and "balanced" gives every class the same weight.
    """
    train, test, recall = sim.data.train, sim.data.test, None
    misfits = []
    for part in filter(None, (train, test)):
        predictions = sim.forward(part.inputs)
        classes = find_class_indices(part.targets) if objective == "balanced" else None
        if classes is None:
            misfits.append(fit.compute_misfit(predictions, part.targets, train.targets))
            continue
        weights = 1 / np.bincount(classes)[classes]
        misfits.append(fit.compute_weighted_misfit(predictions, part.targets, weights))
        if part is train:
            is_correct = fit.predict_classes(predictions, part.targets, classes) == classes
            recall = float((np.bincount(classes, is_correct) / np.bincount(classes)).min())
    scores = sim.evaluate(), sim.evaluate("test") if test else None
    costs = [
        min(misfit, fit.GOOD_MISFIT) if score and score.accuracy == 1 else misfit
        for misfit, score in zip(misfits, scores)
    ]
    first = -1 if objective == "test" else 0
    return Outcome(
        max(misfits[first:]), max(costs[first:]), misfits[0], misfits[-1], *scores, recall
    )


def estimate_epoch_work(sim: Simulation) -> int:
    """Return the work of one epoch of `sim`."""
    network, data = sim.network, sim.data
    work = SAMPLE_WORK + network.link_count + NEURON_WORK * (len(network) - len(network.inputs))
    if sim.options.optimizer != "sgd" or sim.options.momentum:
        work += 3 * len(network.parameters) // sim.schedule.batch
    factor = LITERAL_FACTOR if select_engine(sim) == "literal" else 1
    return factor * work * (len(data.train) + len(data.test or ()) // 3)


def estimate_build_work(sim: Simulation) -> int:
    """Return the work of building and scoring a variant that is as large as `sim`."""
    size_work = LINK_BUILD_WORK * sim.network.link_count + ROW_BUILD_WORK * len(sim.data.train)
    return BUILD_WORK + size_work + estimate_epoch_work(sim)


def select_engine(sim: Simulation) -> EngineName:
    """Return "compiled" if it can run `sim`, because all trials share its start-up time."""
    try:
        sim.engines.should_compile("compiled", 0)
    except InputError:
        return "literal"
    return "compiled"


class TrialRunner:
    """Trains variants until `remaining_work` is used. No variant is trained twice."""

    def __init__(
        self, builder: VariantBuilder, work: float, objective: Objective, progress: StatusCallback
    ) -> None:
        self.builder, self.remaining_work = builder, work
        self.trial_count, self.is_exhausted = 0, False
        self.objective, self._progress = objective, progress
        self._outcomes: dict[str, Outcome | None] = {}

    def run_trial(
        self, settings: Settings, *, validates: bool = False, max_work: float = inf
    ) -> Outcome | None:
        """Return the outcome of translated `settings`, or None if invalid or over the budget.

        If `validates`, a run without test samples holds some out, so that memorizing noise does
        not count as an improvement. `max_work` limits the work of this trial.
        """
        key = repr((sorted(settings.items()), validates))
        if key not in self._outcomes:
            try:
                self._outcomes[key] = self._train_variant(settings, validates, max_work)
            except InputError:
                self._outcomes[key] = None
        return self._outcomes[key]

    def _train_variant(
        self, settings: Settings, validates: bool, max_work: float
    ) -> Outcome | None:
        if self.remaining_work < estimate_build_work(self.builder.initial):
            self.is_exhausted = True
            return None
        sim = self.builder.build_variant(settings)
        if (
            validates
            and not sim.data.test
            and len(self.builder.initial.data.train) >= MIN_HOLDOUT_SAMPLES
        ):
            sim = hold_out_samples(sim, HOLDOUT_FRACTION)
        first_epoch, epoch_work = len(sim.history), estimate_epoch_work(sim)
        self.remaining_work -= estimate_build_work(sim) + self.builder.pretrain_epochs * epoch_work
        if epoch_work * (sim.options.epochs - first_epoch) > min(self.remaining_work, max_work):
            self.is_exhausted = True
            return None
        self.trial_count += 1
        if self._progress:
            self._progress(f"trial {self.trial_count}: {' '.join(settings)}")
        try:
            sim.train(engine=select_engine(sim))
            return measure_outcome(sim, self.objective)
        except DivergenceError:
            return Outcome()
        finally:
            self.remaining_work -= epoch_work * (len(sim.history) - first_epoch)
