"""The steps of a diagnosis: measure the symptoms, search for fixes, and name the cause."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from numbers import Real

import numpy as np

from neurosim.analysis.diagnose import configuration, convergence, gradients, neurons, structure
from neurosim.analysis.diagnose.findings import TITLES, Diagnosis, Finding, Fix, format_score
from neurosim.analysis.diagnose.measurements import Measurements
from neurosim.analysis.diagnose.search import CONTINUATION, OTHER_SEED, Candidate, FixSearch
from neurosim.analysis.diagnose.trials import (
    DEFAULT_WORK,
    Objective,
    Outcome,
    StatusCallback,
    TrialRunner,
    estimate_epoch_work,
    measure_outcome,
    select_engine,
)
from neurosim.analysis.diagnose.variants import (
    ScenarioVariants,
    SimulationVariants,
    VariantBuilder,
    redraw_simulation,
)
from neurosim.analysis.fit import USEFUL_MISFIT
from neurosim.errors import DivergenceError, InputError, format_count
from neurosim.training import Checkpoint, Simulation, require_simulation

STRUCTURE_DETECTORS = (
    structure.detect_hidden_steps,
    structure.detect_unreachable_neurons,
    structure.detect_cut_off_outputs,
)
DATA_DETECTORS = (
    structure.detect_out_of_range_targets,
    structure.detect_unscaled_data,
    structure.detect_few_samples,
    structure.detect_frozen_network,
    structure.detect_affine_network,
)
WEIGHT_DETECTORS = (
    structure.detect_inseparable_classes,
    neurons.detect_duplicate_neurons,
    neurons.detect_dead_neurons,
    neurons.detect_saturated_neurons,
    gradients.detect_extreme_gradients,
)
RESULT_DETECTORS = (
    convergence.detect_overfitting,
    convergence.detect_constant_predictions,
    convergence.detect_float32_rounding,
)
CONFIGURATION_DETECTORS = (
    configuration.detect_extreme_weights,
    configuration.detect_missing_biases,
    configuration.detect_sorted_samples,
)
# These hold by proof or by observation, so no experiment can refute them.
CERTAIN_KINDS = frozenset({
    "diverged", "hidden-step", "unused-input", "cut-off", "out-of-range", "frozen",
    "one-class",
})  # fmt: skip
MAX_REPLAY_FRACTION = 0.25  # of the budget, to finish the run and again to replay it


def diagnose(
    sim: Simulation,
    start: Checkpoint | None = None,
    *,
    budget: float = 1.0,
    progress: StatusCallback = None,
) -> Diagnosis:
    """Find why `sim` does not learn, by training copies with other settings.

    Parameters
    ----------
    sim
        The simulation, at any position. It is not modified.
    start
        A checkpoint from before training, where the copies start. It is only needed if the initial
        weights came from neither a scenario nor `init`.
    budget
        The work for the copies, as a multiple of the default. With 0, no copy is trained.
    progress
        Called with a status text before each trial.

    Returns
    -------
    Diagnosis
        The findings and the fixes. It is empty if there is no problem.

    Raises
    ------
    InputError
        If `sim` is not a Simulation, or `budget` is not a finite number of at least 0.
    """
    current = require_simulation(sim, "diagnose").copy()
    if not isinstance(budget, Real) or not 0 <= budget < inf:
        raise InputError(f"budget must be a finite number of at least 0, got {budget!r}")
    current.restart_sample()
    with np.errstate(all="ignore"):  # overflow is reported as a finding
        stats = Measurements(current)
        symptoms = _collect_symptoms(stats)
        has_diverged = any(finding.kind == "diverged" for finding in symptoms)
        fits = (not current.loss.uses_targets or stats.is_fitted) and not has_diverged
        diagnosis = Diagnosis(_format_summary(current, has_diverged), symptoms, [], fits)
        if current.loss.uses_targets:
            diagnosis = _test_symptoms(diagnosis, stats, start, budget * DEFAULT_WORK, progress)
    findings = sorted(diagnosis.findings, key=lambda finding: list(TITLES).index(finding.kind))
    findings = [replace(f, location=stats.format_location(f.neurons)) for f in findings]
    problems, notes = ([f for f in findings if f.harmful == harmful] for harmful in (True, False))
    return replace(diagnosis, findings=problems, notes=notes)


def _collect_symptoms(stats: Measurements) -> list[Finding]:
    findings = [f for detect in STRUCTURE_DETECTORS for f in detect(stats)]
    can_train = stats.step_error is None
    divergence = list(convergence.detect_divergence(stats)) if can_train else []
    if stats.sim.loss.uses_targets:
        detectors = (*WEIGHT_DETECTORS, *RESULT_DETECTORS) if can_train and not divergence else ()
        findings += [f for detect in (*DATA_DETECTORS, *detectors) for f in detect(stats)]
    return findings + divergence


def _test_symptoms(
    diagnosis: Diagnosis,
    stats: Measurements,
    start: Checkpoint | None,
    work: float,
    progress: StatusCallback,
) -> Diagnosis:
    """Return `diagnosis` with fixes, and with only the confirmed symptoms as problems."""
    sim, symptoms = stats.sim, diagnosis.findings
    if diagnosis.fits and not _has_problem(symptoms, "overfitting"):
        return replace(diagnosis, findings=[replace(f, harmful=False) for f in symptoms])
    final = _finish_run(sim, MAX_REPLAY_FRACTION * work)
    final_stats = stats if final is sim else Measurements(final)
    final_symptoms = symptoms if final is sim else _collect_symptoms(final_stats)
    has_diverged = _has_problem(final_symptoms, "diverged")
    if (
        final_stats.is_fitted
        and not has_diverged
        and not _has_problem(final_symptoms, "overfitting")
    ):
        return _report_unfinished_run(diagnosis, sim, final)

    builder, is_continuation = _select_builder(sim, start, MAX_REPLAY_FRACTION * work)
    initial_stats = Measurements(builder.initial)
    suspects = [f for detect in CONFIGURATION_DETECTORS for f in detect(initial_stats)]
    if initial_stats.step_error is None:
        suspects += [f for detect in WEIGHT_DETECTORS for f in detect(initial_stats) if f.harmful]
    suspects += [
        f for f in symptoms if f.kind in ("hidden-step", "out-of-range", "affine", "unscaled")
    ]
    initial_sizes = {finding.kind: len(finding.neurons) for finding in suspects}
    acquired_kinds = {  # new, or spread to more neurons
        f.kind
        for f in final_symptoms
        if f.harmful and len(f.neurons) > initial_sizes.get(f.kind, -1)
    }
    objective: Objective = "test" if "overfitting" in acquired_kinds else "fit"
    objective = "balanced" if "one-class" in acquired_kinds else objective
    before = Outcome() if has_diverged else measure_outcome(final, objective)
    runner = TrialRunner(builder, work, objective, progress)
    search = FixSearch(runner, before, set(initial_sizes), acquired_kinds, is_continuation)
    candidates = search.find_fixes()
    fixes = [_create_fix(candidate, before, builder) for candidate in candidates]
    if fixes:
        best = candidates[0]
        if is_continuation and sim.history and len(best.interventions) > 1:
            # New weights only undo the past training, which the other intervention corrects.
            others = tuple(item for item in best.interventions if item.cause != "bad-start")
            best = best._replace(interventions=others)
        findings = _name_causes(symptoms, suspects, best, fixes[0])
    else:  # if it has learned something, a symptom whose remedy changes nothing is not the cause
        is_useful = before.train_misfit < USEFUL_MISFIT
        refuted = search.list_tested_symptoms() - CERTAIN_KINDS if is_useful else set()
        findings = [replace(f, harmful=f.harmful and f.kind not in refuted) for f in symptoms]
        findings += [f for f in suspects if f.kind == "exploding" and has_diverged and final is sim]
    return replace(
        diagnosis,
        findings=findings,
        fixes=[
            fix
            for fix, candidate in zip(fixes, candidates)
            if not isinstance(builder, ScenarioVariants)
            or builder.is_reproducible(candidate.settings)
        ],
        is_improvable=bool(fixes),
        tried=list(search.tried),
        is_complete=not runner.is_exhausted,
    )


def _has_problem(findings: list[Finding], kind: str) -> bool:
    return any(finding.kind == kind and finding.harmful for finding in findings)


def _finish_run(sim: Simulation, max_work: float) -> Simulation:
    """Return a copy that is trained to its last epoch, or `sim` if it has ended or is too long."""
    remaining_epochs = sim.options.epochs - len(sim.history)
    if sim.stop_reason or not 0 < remaining_epochs * estimate_epoch_work(sim) <= max_work:
        return sim
    final = sim.copy()
    with suppress(DivergenceError, InputError):  # the symptoms of `final` report both
        final.train(engine=select_engine(final))
    return sim if final.position == sim.position else final


def _report_unfinished_run(diagnosis: Diagnosis, sim: Simulation, final: Simulation) -> Diagnosis:
    """Return the diagnosis of a run that fits once its remaining epochs are trained."""
    score = format_score(final.evaluate())
    result = f"On a copy, training to epoch {len(final.history):,} gives {score}."
    # Random initial weights are expected to predict nothing. A model from elsewhere is not.
    values = sim.network.parameters.values
    is_imported = not sim.history and values != redraw_simulation(sim).network.parameters.values
    findings = [
        replace(f, harmful=True, remedy=f"Train it. {result}")
        if f.kind in ("constant", "one-class") and is_imported
        else replace(f, harmful=False)
        for f in diagnosis.findings
        if f.kind not in ("constant", "one-class") or is_imported
    ]
    return replace(diagnosis, summary=f"{diagnosis.summary}\n{result}", findings=findings)


def _select_builder(
    sim: Simulation, start: Checkpoint | None, max_work: float
) -> tuple[VariantBuilder, bool]:
    """Return a builder that reproduces `sim`, and whether its variants continue trained weights."""
    initial = sim if sim.position == (1, 1, 0) else None
    if start is not None:
        initial = sim.copy()
        initial.restore(start)
        initial.restart_sample()
    builders: list[VariantBuilder] = [SimulationVariants(redraw_simulation(sim), is_drawn=True)]
    if sim.origin is not None:
        with suppress(InputError):  # a file of the scenario may be gone
            builders.insert(0, ScenarioVariants(sim.origin.scenario, sim.options))
    for builder in builders:
        if _is_same_run(builder.initial, initial or sim, max_work):
            is_saved = isinstance(builder, ScenarioVariants) and builder.is_saved
            return builder, is_saved or not sim.options.epochs
    if initial is not None and not initial.history:
        return SimulationVariants(initial), not sim.options.epochs
    return SimulationVariants(sim), True


def _is_same_run(earlier: Simulation, later: Simulation, max_work: float) -> bool:
    """Return whether training `earlier` to the position of `later` gives the same network."""

    def describe_run(sim: Simulation) -> object:
        settings = [
            (n.name, n.activation, n.aggregation, n.dropout, n.clamp, *n.incoming)
            for n in sim.network.wiring.neurons
        ]
        samples = sim.data.train.inputs.tobytes(), sim.data.train.targets.tobytes()
        return settings, sim.network.parameters.frozen, dict(sim.options), samples

    epoch_count = len(later.history) - len(earlier.history)
    if (
        describe_run(earlier) != describe_run(later)
        or epoch_count * estimate_epoch_work(later) > max_work
    ):
        return False
    replay = earlier.copy()
    with suppress(DivergenceError, InputError):
        if later.restored_epoch:
            replay.train(engine=select_engine(replay))
        else:
            sample_count = replay.schedule.count_samples(replay.position, later.position)
            replay.advance(sample_count, select_engine(replay))
    return replay.network.parameters.values == later.network.parameters.values


def _create_fix(candidate: Candidate, before: Outcome, builder: VariantBuilder) -> Fix:
    return Fix.from_outcomes(
        " and ".join(intervention.description for intervention in candidate.interventions),
        candidate.settings,
        before,
        candidate.outcome,
        improved_seeds=candidate.improved_count,
        seeds=len(candidate.costs),
        has_scenario=isinstance(builder, ScenarioVariants),
    )


def _name_causes(
    symptoms: list[Finding],
    suspects: list[Finding],
    candidate: Candidate,
    fix: Fix,
) -> list[Finding]:
    """Return the causes that the best fix confirms. Other symptoms become notes."""
    findings = {finding.kind: finding for finding in symptoms}
    confirmed: set[str] = set()
    for intervention in candidate.interventions:
        observed = [f for f in suspects if f.kind in intervention.initial_symptoms]
        findings = {finding.kind: finding for finding in observed} | findings
        confirmed |= {finding.kind for finding in observed}
        confirmed |= {k for k in intervention.acquired_symptoms if _has_problem(symptoms, k)}
        # A new activation or new weights may need another rate, which was not the cause.
        is_retuning = confirmed and intervention.cause in ("slow", "rate-too-high")
        if intervention is not candidate.interventions[0] and is_retuning:
            continue
        if (cause := intervention.cause) and not observed:
            evidence = f"A copy with {fix.description} learns."
            if intervention is OTHER_SEED:
                evidence = f"{fix.improved_seeds} of {fix.seeds - 1} other seeds do clearly better."
            findings[cause] = Finding(cause, [], evidence)
            confirmed.add(cause)
    if not confirmed:  # the fix works, but it does not show which choice was wrong
        findings["stalled"] = Finding("stalled", [], "No symptom shows a single cause.")
        confirmed.add("stalled")
    if candidate.interventions == (CONTINUATION,):
        confirmed |= findings.keys() & {"constant"}
    remedy = f"Use {fix.description}: {fix.format_change()}."
    return [
        replace(f, harmful=True, remedy=remedy)
        if kind in confirmed
        else replace(f, harmful=f.harmful and kind in CERTAIN_KINDS)
        for kind, f in findings.items()
        if kind in confirmed or kind != "constant"
    ]


def _format_summary(sim: Simulation, has_diverged: bool) -> str:
    epochs = len(sim.history)
    if has_diverged:
        return f"The run diverged in epoch {epochs + 1:,}."
    prefix = f"After {format_count(epochs, 'epoch')}" if epochs else "In epoch 1"
    if sim.position == (1, 1, 0):
        prefix = "Before training"
    if not sim.loss.uses_targets:
        error = sim.forward(sim.data.train.inputs).sum()
        return f"{prefix}: summed error {error:.6g}. The loss `output` has no targets to fit."
    scores = [
        f"{format_score(sim.evaluate(part))} on {format_count(len(samples), f'{noun} sample')}"
        for part, noun, samples in (
            ("train", "training", sim.data.train),
            ("test", "test", sim.data.test),
        )
        if samples is not None
    ]
    return f"{prefix}: {', '.join(scores)}."
