"""Parsing of written answers: in a scenario's `expect`, in a file, or in a mapping."""

import re
from typing import Any, NamedTuple

from pydantic import Field, ValidationError

from neurosim.analysis.check.answer_precision import Answer, parse_answer
from neurosim.data import read_text
from neurosim.errors import InputError
from neurosim.explain import NotationName
from neurosim.files import PathLike
from neurosim.scenario import (
    IssueCollector,
    KeyPath,
    Scenario,
    get_source_text,
    parse_yaml,
    translate_schema_errors,
)
from neurosim.scenario.schema import Answers, Expectation
from neurosim.training import Simulation, StrictModel, count_samples_until
from neurosim.values import Reference, parse_reference

EXERCISE_DECIMALS = 4
MAX_FILE_BYTES = 10_000_000
MAX_SAMPLES_AHEAD = 1_000_000  # or the length of the scenario's run, if that is longer
# Users type `o(h):0.5`, `o(h)：0.5`, `o(h) = 0.5` and `o(h): ?`. YAML accepts none of them.
_NAME = r"""\w+[(（][^"'()（）\n]*[)）]|\w[^"'()（）#:：=≈\n]*?"""
_NAME_AND_SEPARATOR = re.compile(rf"(?m)^( *(?:{_NAME}))[ \t]*[:：=≈] *(?:[?？]+(?=\s*$))?")
_LINE_WITHOUT_SEPARATOR = re.compile(r"(?m)^\w[^:：=≈\n]*$")


type Question = tuple[int, int, Reference]  # the epoch, the sample and the value


class SampleAnswers(NamedTuple):
    """The answers for one sample. An unanswered question is None."""

    epoch: int
    sample: int
    answers: dict[Reference, Answer | None]


class ExerciseSpec(StrictModel):
    """The `asks` section, which determines an exercise's questions even if lines are deleted."""

    scenario: str | None = None
    givens: int  # the checksum of the given values and of `steps`
    steps: int = Field(ge=1)
    notation: NotationName


class _SheetSchema(StrictModel):
    asks: ExerciseSpec | None = None
    seed: int | None = Field(default=None, ge=0, lt=2**63)
    expect: Answers | list[Expectation] | None = None


class AnswerSheet:
    """Answers that match the schema, and are not yet resolved against a network.

    Parameters
    ----------
    document
        The parsed content of an answer file.
    source_name, text
        The file's name and text, for the locations in error messages.

    Raises
    ------
    InputError
        If `document` does not match the schema.
    """

    def __init__(self, document: Any, source_name: str = "answers", text: str = "") -> None:
        self._source_name, self._text = source_name, text
        self.name = ""  # the student's name
        if isinstance(document, dict):
            self.name = "" if document.get("name") is None else get_source_text(document["name"])
            document = {key: value for key, value in document.items() if key not in ("id", "name")}
        is_wrapped = isinstance(document, dict) and any(
            k in document for k in _SheetSchema.model_fields
        )
        self._root = ("expect",) if is_wrapped else ()
        wrapped = document if is_wrapped else {"expect": document}
        try:
            validated = _SheetSchema.model_validate(wrapped)
        except ValidationError as error:
            issues = IssueCollector()
            for issue in list(translate_schema_errors(error, wrapped, _SheetSchema))[:10]:
                issues.add(issue.path[not is_wrapped :], issue.message)
            raise issues.build_error(source_name, text, ()) from None
        if validated.asks is not None and validated.seed is None:
            raise InputError(
                f"{source_name} has `asks` but no `seed`", "restore the line `seed: N`"
            )
        self.asks, self.seed = validated.asks, validated.seed
        # Set by `require_class_questions`, for a sheet that has no `asks`.
        self.class_questions: frozenset[Question] = frozenset()
        self._section = wrapped.get("expect")

    @classmethod
    def from_file(cls, path: PathLike) -> AnswerSheet:
        """Read the answer file at `path`. Raise InputError if it is unreadable or malformed."""
        text = normalize_separators(read_text(path, MAX_FILE_BYTES))
        if match := _LINE_WITHOUT_SEPARATOR.search(text):
            line_number = text.count("\n", 0, match.start()) + 1
            raise InputError(
                f"{path}, line {line_number}: {match[0].strip()[:40]!r} is not an answer",
                "write `name: value` as in `o(h1): 0.59`, or start a comment with #",
            )
        return cls(parse_yaml(text, str(path)), str(path), text)

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> AnswerSheet:
        """Read the `expect` section of `scenario`. Raise InputError if it has none."""
        if not scenario.expect:
            raise InputError(
                f"{scenario.source_name} has no `expect` section", "pass an answer file"
            )
        return cls({"expect": scenario.document["expect"]}, scenario.source_name, scenario.text)

    @property
    def is_exercise(self) -> bool:
        """Whether the sheet has a seed, or is graded together with sheets that have one."""
        return self.seed is not None or bool(self.class_questions)

    def resolve_answers(self, sim: Simulation) -> list[SampleAnswers]:
        """Return the answers by sample in training order, with their names resolved in `sim`.

        Raises
        ------
        InputError
            If there are no answers, or a position, name or number is invalid.
        """
        by_position: dict[tuple[int, int], dict[Reference, Answer | None]] = {}
        issues = IssueCollector()
        try:
            for path, values_path, entry in self._list_entries():
                position = entry.get("epoch", 1), entry.get("sample", 1)
                with issues.catch_at(path):
                    _validate_position(sim, *position)
                for name, value in entry["values"].items():
                    with issues.catch_at((*values_path, name)):
                        answers = by_position.setdefault(position, {})
                        _add_answer(
                            answers,
                            parse_reference(name, sim.network),
                            self._get_answer_text(value),
                        )
            if not by_position:
                issues.add((), "there are no answers; write lines such as `E: 0.2984`")
            issues.raise_if_any()
        except IssueCollector:
            raise issues.build_error(self._source_name, self._text, ()) from None
        given_answers = [
            answer for answers in by_position.values() for answer in answers.values() if answer
        ]
        if self.is_exercise:
            set_precision, decimals = Answer.require_decimals, EXERCISE_DECIMALS
        else:
            set_precision = Answer.pad_zero
            decimals = max((answer.decimals for answer in given_answers if answer.value), default=0)
        return [
            SampleAnswers(
                *position,
                {r: a and set_precision(a, decimals) for r, a in by_position[position].items()},
            )
            for position in sorted(by_position)
        ]

    def _get_answer_text(self, value: Any) -> str:
        """Return `value` as written. In an exercise, text without digits counts as unanswered."""
        text = "" if value is None else get_source_text(value)
        return text if not self.is_exercise or re.search(r"\d", text) else ""

    def _list_entries(self) -> list[tuple[KeyPath, KeyPath, Any]]:
        """Return each entry's key path, the key path of its values, and the entry."""
        if not isinstance(self._section, list):
            return [(self._root, self._root, {"values": self._section or {}})]
        paths = [(*self._root, k) for k in range(len(self._section))]
        return [(path, (*path, "values"), entry) for path, entry in zip(paths, self._section)]


def normalize_separators(text: str) -> str:
    """Return `text` with YAML's separator between each name and its answer."""
    return _NAME_AND_SEPARATOR.sub(r"\1: ", text)


def _validate_position(sim: Simulation, epoch: int, sample: int) -> None:
    max_sample_count = max(MAX_SAMPLES_AHEAD, (sim.options.epochs + 1) * sim.schedule.size)
    if count_samples_until(sim, epoch, sample) > max_sample_count:
        raise InputError(
            f"epoch {epoch:,} is over {max_sample_count:,} samples away", "raise training.epochs"
        )


def _add_answer(answers: dict[Reference, Answer | None], reference: Reference, text: str) -> None:
    if reference.kind in ("epoch", "sample"):
        raise InputError(f"{reference} is not a value", "write a list of {epoch, sample, values}")
    if reference in answers:
        raise InputError(f"{reference} is answered twice", "remove one answer")
    answers[reference] = parse_answer(text) if text.strip() else None
