"""The search for fixes: single interventions, then pairs, each confirmed on several seeds."""

from collections.abc import Iterator
from itertools import combinations, product
from math import ceil
from operator import itemgetter
from statistics import fmean, median
from typing import NamedTuple

from neurosim.analysis.diagnose.interventions import (
    MIN_UPDATE_COUNT,
    Intervention,
    list_interventions,
)
from neurosim.analysis.diagnose.trials import (
    Outcome,
    TrialRunner,
    estimate_build_work,
    estimate_epoch_work,
)
from neurosim.analysis.diagnose.variants import Settings
from neurosim.analysis.fit import GOOD_MISFIT, USEFUL_MISFIT, is_clearly_less

MIN_TRIAL_COUNT = 30  # trials are shortened until the budget allows this many
MIN_SEED_COUNT, MAX_SEED_COUNT, TRIALS_PER_SEED = 3, 10, 150
MAX_TRIAL_FRACTION = 0.2  # of the remaining work
MAX_PAIR_TRIAL_COUNT, MAX_FIX_COUNT = 120, 3
BAD_START_FRACTION = 0.6  # of the other seeds, which must do clearly better
SUFFICIENT_GAIN, INDICATED_GAIN = 0.75, 0.4  # relative to the best candidate's gain
SEED_KEY, EPOCHS_KEY = "training.seed", "training.epochs"
OTHER_SEED = Intervention("another seed", "bad-start", [])
CONTINUATION = Intervention("more epochs", "slow", [])


class Candidate(NamedTuple):
    """Settings that measurably helped, with their outcome and each seed's cost."""

    interventions: tuple[Intervention, ...]
    settings: Settings
    outcome: Outcome
    costs: list[float]
    improved_count: int  # of the seeds


def _compute_mean(costs: list[float]) -> float:
    """Return the mean, in which every run that is worse than a constant counts as 1."""
    return fmean(min(cost, 1.0) for cost in costs)


class FixSearch:
    """Finds the interventions that improve on `before`, the outcome of the run itself.

    Parameters
    ----------
    runner
        Runs the trials.
    before
        The outcome to improve on.
    initial_kinds, acquired_kinds
        The symptoms before training, and those that training produced.
    is_continuation
        Whether trials continue from trained weights, because the start of the run is unknown.
    """

    def __init__(
        self,
        runner: TrialRunner,
        before: Outcome,
        initial_kinds: set[str],
        acquired_kinds: set[str],
        is_continuation: bool,
    ) -> None:
        self._runner, self._before, sim = runner, before, runner.builder.initial
        self._initial_kinds, self._acquired_kinds = initial_kinds, acquired_kinds
        self._is_continuation = is_continuation
        self.tried: dict[str, None] = {}  # descriptions, in order
        epochs, epoch_work = sim.options.epochs, estimate_epoch_work(sim)
        if is_continuation:
            minimum = ceil(MIN_UPDATE_COUNT * sim.schedule.batch / sim.schedule.size)
            epochs = max(epochs, minimum)
        epochs = max(1, min(epochs, int(runner.remaining_work / MIN_TRIAL_COUNT / epoch_work)))
        has_own_length = epochs == sim.options.epochs and not is_continuation
        self._base: Settings = {} if has_own_length else {EPOCHS_KEY: epochs}
        trial_capacity = runner.remaining_work / (estimate_build_work(sim) + epochs * epoch_work)
        count = min(max(int(trial_capacity / TRIALS_PER_SEED), MIN_SEED_COUNT), MAX_SEED_COUNT)
        self._seeds = [(sim.options.seed + offset) % 2**63 for offset in range(count)]
        table = list_interventions(sim, epochs, initial_kinds | acquired_kinds)
        table = [item for item in table if self._is_applicable(item)]
        self._table = sorted(table, key=lambda item: not self.is_indicated(item))
        self._screened: dict[str, list[tuple[float, Settings]]] = {}  # by description
        self._control: list[float] = []

    def is_indicated(self, intervention: Intervention) -> bool:
        """Return whether a symptom suggests `intervention`."""
        return bool(
            self._initial_kinds.intersection(intervention.initial_symptoms)
            or self._acquired_kinds.intersection(intervention.acquired_symptoms)
        )

    def list_tested_symptoms(self) -> set[str]:
        """Return the kinds of symptom for which a suggested intervention was run."""
        tested = (item for item in self._table if item.description in self.tried)
        return {
            kind for item in tested for kind in (*item.initial_symptoms, *item.acquired_symptoms)
        }

    def find_fixes(self) -> list[Candidate]:
        """Return the candidates that helped, the smallest sufficient change first."""
        control = self._run_seeds({})
        self._control = [outcome.cost for outcome in control]
        if len(control) < MIN_SEED_COUNT:
            return []
        self.tried[OTHER_SEED.description] = None
        if self._runner.objective == "test":
            return list(self._try_singles())
        if self._base and self._is_improvement(control[0]):
            return [self._create_candidate((CONTINUATION,), {}, control, 0)]
        # Another seed also selects other test rows, so only the training misfit shows a bad start.
        better = [
            index
            for index, outcome in enumerate(control)
            if self._is_improvement(outcome)
            and is_clearly_less(outcome.train_misfit, self._before.train_misfit)
        ]
        reseeded = [self._create_candidate((OTHER_SEED,), {}, control, k) for k in better[:1]]
        is_bad_start = len(better) >= BAD_START_FRACTION * (len(control) - 1)
        if is_bad_start and median(self._control[1:]) <= GOOD_MISFIT:
            return reseeded
        candidates = list(self._try_singles())
        if not candidates and not is_bad_start:
            candidates = list(self._try_pairs())
        elif self._is_continuation and not any(map(self._shows_cause, candidates)):
            # The cause may have damaged the weights, so that correcting it needs new ones too.
            candidates[:0] = filter(self._shows_cause, self._try_pairs(required_cause="bad-start"))
        if not candidates:
            return reseeded if is_bad_start else []
        return self._select_sufficient(candidates)[:MAX_FIX_COUNT]

    def _shows_cause(self, candidate: Candidate) -> bool:
        return all(item.cause or self.is_indicated(item) for item in candidate.interventions)

    def _select_sufficient(self, candidates: list[Candidate]) -> list[Candidate]:
        """Return the candidates whose gain is near the best. A suggested one needs less."""
        gains = [max(_compute_mean(self._control) - _compute_mean(c.costs), 0) for c in candidates]
        return [
            candidate
            for candidate, gain in zip(candidates, gains)
            for is_indicated in [any(map(self.is_indicated, candidate.interventions))]
            if gain >= (INDICATED_GAIN if is_indicated else SUFFICIENT_GAIN) * max(gains)
        ]

    def _is_applicable(self, intervention: Intervention) -> bool:
        """Return whether `intervention` can serve the objective."""
        if self._runner.objective == "test":  # any change that slows training would seem a cause
            return "overfitting" in intervention.acquired_symptoms
        is_trade_off = intervention.cause is None and intervention.acquired_symptoms
        return not is_trade_off or self.is_indicated(intervention)

    def _try_singles(self) -> Iterator[Candidate]:
        sufficient_count = 0
        for intervention in self._table:
            scores = self._screened.setdefault(intervention.description, [])
            for settings in intervention.alternatives:
                if outcome := self._run_trial(settings, 0):
                    self.tried[intervention.description] = None
                    scores.append((outcome.cost, settings))
                    if outcome.cost <= GOOD_MISFIT:
                        break
            # The smallest change that is nearly as good as the best is confirmed first.
            limit = min((cost for cost, _ in scores), default=0) + GOOD_MISFIT / 2
            scores.sort(key=lambda score: max(score[0], limit))
            for rank, (cost, settings) in enumerate(scores[:2]):
                is_promising = is_clearly_less(cost, self._before.cost)
                # A suggested intervention may fail on the user's seed alone.
                if not is_promising and (rank or not self.is_indicated(intervention)):
                    break
                if candidate := self._confirm_settings((intervention,), settings):
                    sufficient_count += _compute_mean(candidate.costs) <= GOOD_MISFIT
                    yield candidate
                    break
            if sufficient_count == MAX_FIX_COUNT:
                return

    def _try_pairs(self, required_cause: str | None = None) -> Iterator[Candidate]:
        """Yield the first pair that helps. Those with a suggested member come first."""
        table = [item for item in self._table if self._screened.get(item.description)]
        pairs = sorted(combinations(table, 2), key=lambda p: -sum(map(self.is_indicated, p)))
        last_trial = self._runner.trial_count + MAX_PAIR_TRIAL_COUNT
        for pair in (p for p in pairs if required_cause in (None, p[0].cause, p[1].cause)):
            if self._runner.trial_count >= last_trial:
                return
            improvements = []
            for first, second in product(
                *(self._select_alternatives(*p) for p in (pair, pair[::-1]))
            ):
                settings = {**first, **second}
                if first.keys().isdisjoint(second) and (outcome := self._run_trial(settings, 0)):
                    self.tried["pairs of these"] = None
                    if self._is_improvement(outcome):
                        improvements.append((max(outcome.cost, GOOD_MISFIT), settings))
            for _, settings in sorted(improvements, key=itemgetter(0))[:2]:
                if candidate := self._confirm_settings(pair, settings):
                    yield candidate
                    return

    def _select_alternatives(
        self, intervention: Intervention, partner: Intervention
    ) -> list[Settings]:
        """Return all alternatives for a suggested `partner`, or else the first and the best."""
        if self.is_indicated(partner) or (self._is_continuation and partner.cause == "bad-start"):
            return intervention.alternatives
        return [intervention.alternatives[0], self._screened[intervention.description][0][1]]

    def _confirm_settings(
        self, interventions: tuple[Intervention, ...], settings: Settings
    ) -> Candidate | None:
        """Return a candidate if `settings` lower the mean cost over the seeds."""
        outcomes = self._run_seeds(settings)
        if len(outcomes) < MIN_SEED_COUNT:
            return None
        # The user's seed selected these settings, so only the other seeds are independent evidence.
        mean = _compute_mean([outcome.cost for outcome in outcomes[1:]])
        if is_clearly_less(mean, _compute_mean(self._control[1 : len(outcomes)])):
            for index in range(len(outcomes)):
                outcome = self._run_trial(settings, index)  # as `train` runs it, with no holdout
                if outcome and self._is_improvement(outcome):
                    return self._create_candidate(interventions, settings, outcomes, index)
        return None

    def _create_candidate(
        self,
        interventions: tuple[Intervention, ...],
        settings: Settings,
        outcomes: list[Outcome],
        seed_index: int,
    ) -> Candidate:
        return Candidate(
            interventions,
            self._translate_settings(settings, seed_index) or {},
            self._run_trial(settings, seed_index) or outcomes[seed_index],
            [outcome.cost for outcome in outcomes],
            sum(
                self._is_improvement(outcome) or is_clearly_less(outcome.cost, min(control, 1.0))
                for outcome, control in zip(outcomes, self._control)
            ),
        )

    def _is_improvement(self, outcome: Outcome) -> bool:
        before = self._before
        if before.test and outcome.test_misfit >= before.test_misfit:
            return False
        return outcome.cost < USEFUL_MISFIT and is_clearly_less(outcome.cost, before.cost)

    def _run_seeds(self, settings: Settings) -> list[Outcome]:
        """Return an outcome for each seed, up to the first that the budget does not allow."""
        outcomes = []
        for index in range(len(self._control or self._seeds)):
            if not (outcome := self._run_trial(settings, index, validates=index > 0)):
                break
            outcomes.append(outcome)
        return outcomes

    def _run_trial(
        self, settings: Settings, seed_index: int, validates: bool = False
    ) -> Outcome | None:
        if (translated := self._translate_settings(settings, seed_index)) is None:
            return None
        # One long trial must leave work for the others.
        fraction = 1.0 if seed_index else MAX_TRIAL_FRACTION
        max_work = fraction * self._runner.remaining_work
        return self._runner.run_trial(translated, validates=validates, max_work=max_work)

    def _translate_settings(self, settings: Settings, seed_index: int) -> Settings | None:
        seed = {SEED_KEY: self._seeds[seed_index]} if seed_index else {}
        return self._runner.builder.translate_settings({**self._base, **settings, **seed})
