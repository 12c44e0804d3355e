"""Exercise sheets: a scenario rounded for calculation by hand, and its unanswered questions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from math import isnan
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from neurosim.analysis.check.answers import (
    EXERCISE_DECIMALS,
    AnswerSheet,
    ExerciseSpec,
    Question,
    SampleAnswers,
)
from neurosim.analysis.check.report import format_symbols
from neurosim.core import FloatArray, Neuron
from neurosim.errors import InputError, NeurosimError
from neurosim.explain import Explainer, escape_control_characters
from neurosim.scenario import Scenario, dump_yaml, parse_value
from neurosim.training import Simulation
from neurosim.values import Reference

MAX_QUESTIONS = 2_000
_ROUNDED_DECIMALS = 2
_MAX_UNROUNDED_DECIMALS = 4  # a number with at most this many decimals is not rounded
_LOSS_FORMULAS = frozendict({
    "half_squared": "½ Σ (target − o)²",
    "squared": "Σ (target − o)²",
    "cross_entropy": "−Σ (target·ln(o) + (1 − target)·ln(1 − o))",
    "softmax": "−Σ target·ln(p), where p = e^o / Σ e^o",
    "output": "Σ o over the outputs",
})  # fmt: skip
_NET_FORMULAS = frozendict(product="Π w·x", max="the largest w·x", distance="Σ (x − w)²")


class _SolvedSample(NamedTuple):
    epoch: int
    sample: int
    given: dict[Reference, str]  # the inputs and targets
    questions: dict[Reference, float]
    notes: list[str]  # the other givens: its rate and dropout masks


def create_exercise_simulation(scenario: Scenario, seed: int) -> Simulation:
    """Return the simulation of the sheet with `seed`: rounded, unshuffled and at epoch 1."""
    sim = scenario.with_overrides({"training.seed": seed}).build()
    values = np.frombuffer(sim.network.parameters.values)
    values[:] = _round_values(values)
    rows, train = sim.schedule.get_row_indices(0, sim.schedule.size), sim.data.train
    # Rounded probabilities would not sum to 1.
    targets = train.targets if sim.loss.normalizes_outputs else _round_values(train.targets)
    options: dict[str, Any] = dict(sim.options) | {"shuffle": False, "stop": {}}
    inputs, masked = _round_values(train.inputs)[rows], np.ma.masked_invalid(targets[rows])
    return Simulation(sim.network, inputs, masked if sim.loss.uses_targets else None, **options)


def _round_values(values: FloatArray) -> FloatArray:
    with np.errstate(over="ignore"):
        is_short = (abs(values) >= 1e15) | (values.round(_MAX_UNROUNDED_DECIMALS) == values)
        return np.where(is_short, values, values.round(_ROUNDED_DECIMALS)) + 0.0


class Exercise:
    """The given values, the questions and the solution of one sheet.

    Parameters
    ----------
    scenario, seed
        The scenario, and the seed of its random initial values.
    steps
        The number of samples to calculate.
    notation
        "bias" or "threshold".

    Raises
    ------
    InputError
        If there would be more than `MAX_QUESTIONS` questions.
    """

    def __init__(
        self, scenario: Scenario, seed: int, steps: int = 1, notation: str = "bias"
    ) -> None:
        self.scenario_name, self.seed, self.notation = scenario.name, seed, notation
        self.sim = create_exercise_simulation(scenario, seed)
        self.samples = list(_solve_samples(self.sim, steps, notation))
        self.solution: dict[Question, float] = {
            (s.epoch, s.sample, r): value for s in self.samples for r, value in s.questions.items()
        }

    @cached_property
    def spec(self) -> ExerciseSpec:
        """The `asks` section of the sheet."""
        checksum = _calculate_checksum(self.sim, steps := len(self.samples))
        fields = {"scenario": self.scenario_name, "steps": steps, "notation": self.notation}
        return ExerciseSpec.model_validate(fields | {"givens": checksum})

    @cached_property
    def symbols(self) -> dict[Reference, str]:
        """The symbol of each given or requested value that has one in the notation."""
        references = [r for s in self.samples for r in (*s.given, *s.questions)]
        references += (r for _, given in self.list_parameters() for r in given)
        return format_symbols(references, self.sim.network, self.notation)

    def list_rules(self) -> list[str]:
        """Return the formulas and the training options, as lines of text."""
        return [*_format_rules(self.sim, self.notation), *_format_update_notes(self.sim)]

    def list_parameters(self) -> list[tuple[str, dict[Reference, str]]]:
        """Return each neuron's description, with the initial value of each of its parameters."""
        return list(_list_parameters(self.sim, self.notation))

    def format_question(self, question: Question) -> str:
        """Return the name of `question`, with its position if the sheet has several samples."""
        epoch, sample, reference = question
        return str(reference) + f" in epoch {epoch}, sample {sample}" * (len(self.samples) > 1)


def format_exercise_sheet(
    scenario: Scenario,
    seed: int,
    steps: int = 1,
    notation: str | None = None,
    solution: bool = False,
    use_symbols: bool = False,
) -> str:
    """Return an `Exercise` as YAML: the given values as comments, then the questions.

    With a `notation`, a comment lists its symbols. With `use_symbols`, they also label the values.
    With `solution`, the answers are filled in.
    """
    exercise = Exercise(scenario, seed, steps, notation or "bias")
    symbols = exercise.symbols if use_symbols else {}
    comment_lines = [
        f"{scenario.name}, exercise {seed}: fill in each blank, to {EXERCISE_DECIMALS} decimals.",
        *exercise.list_rules(),
    ]
    for description, given in exercise.list_parameters():
        comment_lines += ["", description, *_format_given(given, symbols)]
    entries = []
    for epoch, sample, given, questions, notes in exercise.samples:
        comment_lines += ["", f"epoch {epoch}, sample {sample}", *_format_given(given, symbols)]
        comment_lines += (f"  {note}" for note in notes)
        values = {
            symbols.get(r, str(r)): parse_value(f"{x:z.{EXERCISE_DECIMALS}f}") if solution else None
            for r, x in questions.items()
        }
        entries.append({"epoch": epoch, "sample": sample, "values": values})
    if notation or use_symbols:
        comment_lines += ["", "symbols", *(f"  {s} is {r}" for r, s in exercise.symbols.items())]
    comments = "".join(
        f"# {escape_control_characters(line)}".rstrip() + "\n" for line in comment_lines
    )
    expect = entries if steps > 1 else entries[0]["values"]
    document = {"name": None, "asks": dict(exercise.spec), "seed": seed, "expect": expect}
    return comments + dump_yaml(document)


def _format_given(given: dict[Reference, str], symbols: dict[Reference, str]) -> Iterator[str]:
    for reference, text in given.items():
        prefix = f"{symbols[reference]} = " if reference in symbols else ""
        yield f"  {prefix}{reference} = {text}"


def read_sheet(sheet: AnswerSheet, sim: Simulation) -> list[SampleAnswers]:
    """Return the answers of `sheet` by sample, with None for each question deleted from it."""
    questions = _list_questions(sheet, sim) if sheet.asks else sheet.class_questions
    answers = {sample[:2]: sample.answers for sample in sheet.resolve_answers(sim)}
    for epoch, sample, reference in questions:
        answers.setdefault((epoch, sample), {}).setdefault(reference, None)
    return [SampleAnswers(*position, answers[position]) for position in sorted(answers)]


def require_class_questions(scenario: Scenario, sheets: Sequence[AnswerSheet]) -> None:
    """Set `class_questions` of each sheet that has no `asks` section.

    Such a sheet cannot show that lines were deleted from it, so it must answer the most common
    set of questions among the exercise sheets; of equally common sets, the largest. Sheets with
    `asks` take precedence. If no sheet has a seed, nothing is required.
    """
    if all(sheet.asks for sheet in sheets):
        return
    counts: Counter[frozenset[Question]] = Counter()
    for sheet in [sheet for sheet in sheets if sheet.asks] or sheets:
        if sheet.seed is not None:
            with suppress(NeurosimError):  # reported when the sheet is graded
                sim = create_exercise_simulation(scenario, sheet.seed)
                counts[_list_questions(sheet, sim)] += 1
    if counts:
        most_common = max(counts, key=lambda questions: (counts[questions], len(questions)))
        for sheet in sheets:
            sheet.class_questions = frozenset() if sheet.asks else most_common


def _list_questions(sheet: AnswerSheet, sim: Simulation) -> frozenset[Question]:
    """Return the questions that the `asks` section specifies, or else the sheet's own lines."""
    if (asks := sheet.asks) is None:
        return frozenset(
            (s.epoch, s.sample, r) for s in sheet.resolve_answers(sim) for r in s.answers
        )
    # Sheets that are already handed out may have the checksum of one step for any `steps`.
    if asks.givens not in (_calculate_checksum(sim, asks.steps), _calculate_checksum(sim, 1)):
        raise InputError(
            f"the exercise on {asks.scenario!r} was generated from different values than the "
            "scenario has, or its `seed` or `steps` was edited",
            "pass the scenario and the options, such as --rate, that generated the sheet",
        )
    samples = _solve_samples(sim, asks.steps, asks.notation)
    return frozenset((s.epoch, s.sample, r) for s in samples for r in s.questions)


def _calculate_checksum(sim: Simulation, step_count: int) -> int:
    """Return the CRC-32 of the rules, the weights, the first sample and `step_count`."""
    first_sample = np.r_[sim.data.train.inputs[0], sim.data.train.targets[0]]
    lines = _format_rules(sim, "bias")
    for description, given in _list_parameters(sim, "bias"):
        lines += ["", description, *_format_given(given, {})]
    lines += (f"{x:.9g}" for x in first_sample)
    return crc32("\n".join(lines).encode(), step_count - 1)


def _solve_samples(sim: Simulation, steps: int, notation: str) -> Iterator[_SolvedSample]:
    """Yield the exact values of each of the first `steps` samples."""
    if (count := steps * (sim.network.parameter_count + 3 * len(sim.network))) > MAX_QUESTIONS:
        raise InputError(
            f"the sheet would have about {count:,} questions, but the limit is {MAX_QUESTIONS:,}",
            "use a smaller network or fewer steps",
        )
    network = (sim := sim.copy()).network
    for _ in range(steps):
        epoch, sample, _ = position = sim.position
        sim.finish_sample()
        explanation = Explainer.of(sim, notation, terms=None).sample(epoch, sample)
        values = {e.name: e.left.value for s in explanation.sections for e in s.equations if e.name}
        questions = {
            r: value for r, value in values.items() if value is not None and _is_question(r, sim)
        }
        row, train = sim.schedule.get_row_index(position), sim.data.train
        given = {Reference("o", (name,)): x for name, x in zip(network.inputs, train.inputs[row])}
        notes = [f"rate = {sim.options.get_rate(epoch):.15g}"] * isinstance(sim.options.rate, str)
        for name, y in zip(network.outputs, train.targets[row]) if sim.loss.uses_targets else ():
            if isnan(y):
                notes.append(f"{name} has no target, so it adds nothing to E")
            else:
                given[Reference("target", (name,))] = y
        notes += (
            f"dropout multiplies {Reference('o', (n.name,))} by {n.mask.scale:.15g}"
            for n in network
            if n.mask and n.clamp is None
        )
        texts = {reference: f"{value:.15g}" for reference, value in given.items()}
        yield _SolvedSample(epoch, sample, texts, questions, notes)


def _format_rules(sim: Simulation, notation: str) -> list[str]:
    """Return the sheet's formulas and options. Their text is part of the checksum."""
    options, network = sim.options, sim.network
    settings = [f"rate {options.rate:{'' if isinstance(options.rate, str) else 'g'}}"]
    for key in ("batch", "average", "optimizer", "momentum", "l2", "l1", "clip"):
        if (value := getattr(options, key)) != type(options).model_fields[key].default:
            settings.append(f"{key} {value}")
    offset = "+ bias" if notation == "bias" else "− theta"
    is_perceptron = sim.loss.uses_targets and all(
        network[name].activation.is_step for name in network.outputs
    )
    delta = "target − o" if is_perceptron else "−∂E/∂z"
    return [
        f"net = Σ w·x, z = net {offset}, o = f(z), delta = {delta}. Give weights as updated.",
        f"E = {_LOSS_FORMULAS[options.loss]}",
        "",
        ", ".join(settings),
    ]


def _format_update_notes(sim: Simulation) -> Iterator[str]:
    """Yield the definitions of the options and questions that `_format_rules` only names."""
    options, h = sim.options, sim.options.optimizer_config.hyperparameters
    if h.l2:
        yield "Each weight's gradient has the extra term l2·w; a bias's or theta's does not."
    if h.l1:
        yield "Each weight's gradient has the extra term l1·sign(w); a bias's or theta's does not."
    if h.decay:
        yield "Each weight's step has the extra term −rate·l2·w; a bias's or theta's does not."
    if options.clip:
        yield "The update limits each gradient to ±clip."
    if not sim.loss.uses_targets:
        yield "grad(x) = ∂E/∂o(x)."


def _is_question(reference: Reference, sim: Simulation) -> bool:
    if reference.kind == "o" and sim.network[reference.neurons[0]].is_input:
        return False
    is_frozen = reference.is_parameter and reference.get_parameter(sim.network).frozen
    return reference.kind != "target" and not reference.is_change and not is_frozen


def _describe_neuron(neuron: Neuron) -> str:
    parts = [
        neuron.network.get_role(neuron.name),
        *[neuron.activation.name] * (not neuron.is_input),
    ]
    if neuron.aggregation.name in _NET_FORMULAS:
        parts.append(f"net = {_NET_FORMULAS[neuron.aggregation.name]}")
    if neuron.dropout:
        parts.append(f"dropout {neuron.dropout:g}")
    if neuron.clamp is not None:
        parts.append(f"o clamped to {neuron.clamp:.15g}")
    return f"{neuron.name}: {', '.join(parts)}"


def _list_parameters(sim: Simulation, notation: str) -> Iterator[tuple[str, dict[Reference, str]]]:
    """Yield each neuron's description and parameters. Their text is part of the checksum."""
    network = sim.network
    for index, neuron in enumerate(network.wiring.neurons):
        if neuron.is_input and index not in network.wiring.masks:
            continue
        texts = {}
        given = {Reference("w", (i, neuron.name)): w for i, w in neuron.weights.items()}
        if neuron.threshold_parameter is not None and notation == "bias":
            given[Reference("bias", (neuron.name,))] = neuron.bias
        elif neuron.threshold_parameter is not None:
            given[Reference("theta", (neuron.name,))] = neuron.threshold
        for reference, value in given.items():
            parameter = reference.get_parameter(network)
            flags = ", frozen" * parameter.frozen
            flags += f", shared as {parameter.share}" if parameter.share else ""
            texts[reference] = f"{value:.15g}{flags}"
        yield _describe_neuron(neuron), texts
