"""Grading of hand calculations and of arrays from the user's own code.

`calculation` is backpropagation as named steps, and each of `mistakes` changes some of them.
A sheet goes through `answers`, `replay` and `grading`; arrays go through `arrays` and
`array_grading`. `relations`, `working` and `report` describe the result, and `exercise` generates
sheets.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from typing import Any, Literal

import numpy as np

from neurosim.analysis.check.answer_precision import Answer, parse_answer
from neurosim.analysis.check.answers import (
    EXERCISE_DECIMALS,
    AnswerSheet,
    ExerciseSpec,
    Question,
    SampleAnswers,
    normalize_separators,
)
from neurosim.analysis.check.array_grading import grade_arrays
from neurosim.analysis.check.arrays import ArrayReader
from neurosim.analysis.check.calculation import Task
from neurosim.analysis.check.exercise import (
    Exercise,
    create_exercise_simulation,
    format_exercise_sheet,
    read_sheet,
    require_class_questions,
)
from neurosim.analysis.check.grading import grade_sheet
from neurosim.analysis.check.mistakes import MISTAKES
from neurosim.analysis.check.report import VERDICTS, GradedAnswer, Report, format_symbols
from neurosim.core import Neuron
from neurosim.errors import InputError, format_names
from neurosim.files import PathLike
from neurosim.scenario import Scenario, read_scenario
from neurosim.training import Simulation

__all__ = [
    "EXERCISE_DECIMALS",
    "MISTAKES",
    "VERDICTS",
    "Answer",
    "AnswerSheet",
    "Exercise",
    "ExerciseSpec",
    "GradedAnswer",
    "Question",
    "Report",
    "SampleAnswers",
    "check",
    "create_exercise_simulation",
    "format_exercise_sheet",
    "grade_samples",
    "normalize_separators",
    "parse_answer",
    "require_class_questions",
]

type LayerArrays = Sequence[Any] | None


def check(
    subject: Simulation | Scenario | PathLike,
    answers: Any = None,
    *,
    z: LayerArrays = None,
    o: LayerArrays = None,
    delta: LayerArrays = None,
    gradients: LayerArrays = None,
    bias_gradients: LayerArrays = None,
    error: Any = None,
    weights: LayerArrays = None,
    biases: LayerArrays = None,
    samples: Literal["rows", "columns"] = "rows",
    layout: Literal["in_out", "out_in"] | None = None,
    tolerance: float | None = None,
    opposite_delta: bool = False,
    exclude_penalty: bool = False,
    notation: str | None = None,
) -> Report:
    """Grade `answers`, or the arrays, or else the scenario's `expect` section.

    Parameters
    ----------
    subject
        A simulation, a scenario, or a scenario's name or path. It is not modified.
    answers
        The path of an answer file, or its content as a mapping or a list. Pass a number as a
        string to keep its trailing zeros.
    z, o, delta
        An array or None for each layer after the inputs, with a row for each of the next samples.
    gradients, bias_gradients
        ∂E/∂w and ∂E/∂bias over all those samples: an array or None for each layer.
    error
        E over all those samples.
    weights, biases
        The parameters after one update from all those samples: an array or None for each layer.
    samples
        Whether `z`, `o` and `delta` have a row or a column for each sample.
    layout
        The axes of `gradients` and `weights`: "in_out" is (source, target), and "out_in" is
        (target, source). The default is "in_out", but with samples in columns it is "out_in" if
        the shapes allow that.
    tolerance
        The maximum absolute difference. By default it depends on each answer's digits.
    opposite_delta
        Whether the answers define δ as +∂E/∂z.
    exclude_penalty
        Whether `error` and the gradients omit the l1 and l2 penalties.
    notation
        "bias" or "threshold", for the symbols in the table and the working of the first mistake.
        The default is the notation of an exercise sheet, or else names and the bias notation.

    Returns
    -------
    Report
        The verdict on each answer. It is true if all are right.

    Raises
    ------
    InputError
        If the answers or arrays are malformed or do not match the network.
    DivergenceError
        If a right value is not finite.

    Examples
    --------
    >>> check("mazur", {"delta(o1)": "-0.7414"}).first_mistake.mistakes
    ['no-derivative']
    """
    if not isinstance(subject, Simulation | Scenario):
        subject = read_scenario(subject)
    _validate_tolerance(tolerance)
    arrays = {"z": z, "o": o, "delta": delta, "error": error, "weights": weights, "biases": biases}
    arrays |= {"gradients": gradients, "bias_gradients": bias_gradients}
    conventions = opposite_delta, exclude_penalty
    if arrays := {kind: value for kind, value in arrays.items() if value is not None}:
        if answers is not None:
            raise InputError(f"got both answers and {', '.join(arrays)}", "pass answers or arrays")
        task = Task(_prepare_simulation(_get_simulation(subject)), True, *conventions)
        with np.errstate(all="ignore"):
            return grade_arrays(
                task, ArrayReader(task, arrays, layout, samples), tolerance, notation or "bias"
            )
    sheet = _load_sheet(answers, subject)
    if sheet.seed is None:
        sim = _get_simulation(subject)
    else:
        sim = create_exercise_simulation(_get_scenario(subject), sheet.seed)
    answered = read_sheet(sheet, sim)
    notation = notation or (sheet.asks.notation if sheet.asks else None)
    return grade_samples(sim, answered, tolerance, *conventions, notation)


def grade_samples(
    sim: Simulation,
    answered: Sequence[SampleAnswers],
    tolerance: float | None = None,
    opposite_delta: bool = False,
    exclude_penalty: bool = False,
    notation: str | None = None,
) -> Report:
    """Grade the parsed answers `answered`. `check` describes the other parameters."""
    _validate_tolerance(tolerance)
    task = Task(_prepare_simulation(sim, answered[0][:2]), False, opposite_delta, exclude_penalty)
    with np.errstate(all="ignore"):
        report = grade_sheet(task, answered, tolerance, notation or "bias")
    references = (graded.reference for graded in report.answers)
    symbols = format_symbols(references, sim.network, notation) if notation else {}
    return replace(report, symbols=symbols)


def _validate_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not (isfinite(tolerance) and tolerance >= 0):
        raise InputError(f"tolerance must be a finite number of 0 or more, got {tolerance}")


def _prepare_simulation(
    sim: Simulation, first_answered: tuple[int, int] | None = None
) -> Simulation:
    """Return `sim`, or a copy at the start of a sample if its current sample has edits."""
    if names := [neuron.name for neuron in sim.network if type(neuron) is not Neuron]:
        problem = f"check does not support the Neuron subclass of {format_names(names)}"
        raise InputError(problem, "test it with gradcheck")
    has_edits = bool(sim.checkpoint().edits)
    sim.engines.validate_trainable()
    if not has_edits:
        return sim
    epoch, sample, _ = (sim := sim.copy()).position
    if first_answered == (epoch, sample):
        raise InputError(
            f"a parameter was set or frozen in the middle of epoch {epoch:,}, sample {sample:,}",
            "answer a later sample, or make the change before the sample begins",
        )
    if first_answered:  # restarting the sample would apply its edits too early
        sim.finish_sample()
    sim.restart_sample()
    return sim


def _get_simulation(subject: Simulation | Scenario) -> Simulation:
    return subject if isinstance(subject, Simulation) else subject.build()


def _load_sheet(answers: Any, subject: Simulation | Scenario) -> AnswerSheet:
    if answers is None:
        return AnswerSheet.from_scenario(_get_scenario(subject))
    if isinstance(answers, str | os.PathLike):
        return AnswerSheet.from_file(answers)
    return answers if isinstance(answers, AnswerSheet) else AnswerSheet(answers)


def _get_scenario(subject: Simulation | Scenario) -> Scenario:
    if isinstance(subject, Scenario):
        return subject
    if subject.origin is None:
        raise InputError("the Simulation has no scenario", "pass answers without a seed, or arrays")
    return subject.origin.scenario
