"""Assignment of answer files to the students on a roster, and a grade for each student."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from neurosim.analysis.check import (
    EXERCISE_DECIMALS,
    Answer,
    Exercise,
    Question,
    Report,
    SampleAnswers,
    grade_samples,
    parse_answer,
)
from neurosim.errors import InputError, NeurosimError
from neurosim.explain import NOTATIONS
from neurosim.homework.roster import Student, normalize_id
from neurosim.homework.submissions import Submission
from neurosim.scenario import Scenario
from neurosim.values import Reference, parse_reference

# A sheet is copied if this many of its answers, and this share, are right only for another student.
_MIN_COPIED_COUNT, _MIN_COPIED_RATIO = 4, 1 / 3
_COPIED_TOLERANCE = 3 * 10.0**-EXERCISE_DECIMALS  # allows for rounded intermediate values

type Status = Literal["graded", "absent", "duplicate", "unreadable", "copied"]


class Grade(NamedTuple):
    """The result of one student. `report` is None if there is no score."""

    student: Student
    status: Status
    file_labels: Sequence[Path] = ()
    report: Report | None = None
    notes: Sequence[str] = ()  # for the student and the teacher
    copied_from: Student | None = None  # for the teacher only

    @property
    def score(self) -> int | None:
        """The number of answers that are right or that follow from an earlier mistake."""
        if self.report is None:
            return None
        return self.report.counts["right"] + self.report.counts["follows"]


class ClassResult(NamedTuple):
    """The grades in roster order, and a note on each file that belongs to no student."""

    exercise: Exercise  # of the first student
    grades: list[Grade]
    unassigned_notes: list[str]


def grade_class(
    scenario: Scenario,
    students: Sequence[Student],
    file_labels: Mapping[Path, Path],
    notation: str | None = None,
    **options: Any,
) -> ClassResult:
    """Grade the answer files of `students`.

    Parameters
    ----------
    scenario, students
        As passed to `write_sheets`.
    file_labels
        The result of `list_answer_files`.
    notation
        The notation of the feedback. By default it is that of the sheets.
    **options
        The other options of `check`.

    Raises
    ------
    InputError
        If the answer files were generated from another scenario, seed or options.
    """
    submissions = [Submission.from_file(*item) for item in file_labels.items()]
    # The majority determines the questions, so an edited header cannot remove any.
    steps = int(_find_most_common(submissions, "steps", re.compile(r"[1-9]\d{0,2}").fullmatch) or 1)
    sheet_notation = _find_most_common(submissions, "notation", NOTATIONS.__contains__)
    class_seed = scenario.spec.training.seed
    exercises = {
        s: Exercise(
            scenario, s.derive_seed(class_seed), steps, sheet_notation or notation or "bias"
        )
        for s in students
    }
    grader = _ClassGrader(exercises, notation, options)
    submissions_by_student: dict[Student | None, list[Submission]] = defaultdict(list)
    for submission in submissions:
        submissions_by_student[grader.find_author(submission)].append(submission)
    grader.validate_givens(submissions_by_student)
    grades = [grader.grade_student(s, submissions_by_student[s]) for s in students]
    unassigned_notes = [
        f"{s.label} belongs to no student: "
        + (s.error_message or f"its id {s.header.get('id', '')!r} is not on the roster")
        for s in submissions_by_student[None]
    ]
    return ClassResult(exercises[students[0]], grades, unassigned_notes)


def _find_most_common(
    submissions: Iterable[Submission], key: str, is_valid: Callable[[str], Any]
) -> str | None:
    """Return the most common valid value of `key` in the headers; in a tie, the greatest."""
    counts = Counter(filter(is_valid, (s.header.get(key, "") for s in submissions)))
    return max(counts, key=lambda value: (counts[value], value.zfill(10)), default=None)


class _ClassGrader:
    def __init__(
        self, exercises: dict[Student, Exercise], notation: str | None, options: dict[str, Any]
    ) -> None:
        self._exercises, self._students = exercises, list(exercises)
        first = exercises[self._students[0]]
        self._options: dict[str, Any] = options | {"notation": notation or first.notation}
        questions = dict.fromkeys(q for exercise in exercises.values() for q in exercise.solution)
        self._columns = {question: index for index, question in enumerate(questions)}
        self._solutions = np.array(
            [[e.solution.get(q, np.nan) for q in questions] for e in exercises.values()]
        )
        self._parse_name: Callable[[str], Reference] = cache(
            partial(parse_reference, network=first.sim.network)
        )
        self._by_id = {normalize_id(text): s for s in exercises for text in (s.file_stem, s.id)}
        self._by_seed = {str(exercise.seed): s for s, exercise in exercises.items()}

    def find_author(self, submission: Submission) -> Student | None:
        """Return the student that the file's path names, or else the one that its header names."""
        label, header = submission.label, submission.header
        declared = self._find_by_id([header.get("id", "")]) or self._by_seed.get(
            header.get("seed", "")
        )
        # A path can contain several ids by chance, as in `3/17.yaml`. The header then decides.
        names = [*reversed(label.parent.parts), re.sub(r" ?\(\d+\)$", "", label.stem)]
        words = re.split(r"[\s_/\\-]+", "/".join(names))
        if declared and declared in (self._find_by_id([text]) for text in names + words):
            return declared
        return (
            self._find_by_id(names)
            or declared
            or (None if header.get("id") else self._find_by_id(words))
        )

    def validate_givens(self, submissions: Mapping[Student | None, list[Submission]]) -> None:
        """Raise InputError if several files have a checksum, and none is that of any student."""
        checksums = [s.header.get("givens") for k, v in submissions.items() if k for s in v]
        expected = {str(exercise.spec.givens) for exercise in self._exercises.values()}
        if len(list(filter(None, checksums))) > 1 and expected.isdisjoint(checksums):
            raise InputError(
                "no answer file was generated from the values of this scenario",
                "pass the scenario and the options, such as --seed or --rate, that `exercise` had",
            )

    def grade_student(self, student: Student, submissions: list[Submission]) -> Grade:
        """Return the grade of `student` for all files that are assigned to them."""
        if not submissions:
            return Grade(student, "absent")
        grades = [self._grade_submission(student, submission) for submission in submissions]
        if len(grades) == 1:
            return grades[0]
        labels = [submission.label for submission in submissions]
        readable = [grade for grade in grades if grade.status != "unreadable"]
        notes = [f"{label}: {_describe_grade(grade)}" for label, grade in zip(labels, grades)]
        if len(readable) < 2:
            grade = (readable or grades)[0]
            return grade._replace(
                file_labels=labels, notes=[*notes, *(grade.notes if readable else ())]
            )
        if readable[0].report is not None and len(set(map(_list_answer_values, readable))) == 1:
            notes += readable[0].notes
            return Grade(student, "duplicate", labels, readable[0].report, notes)
        return Grade(student, "duplicate", labels, None, notes)

    def _grade_submission(self, student: Student, submission: Submission) -> Grade:
        exercise, header = self._exercises[student], submission.header
        create_grade = partial(Grade, student, file_labels=[submission.label])
        answers, notes = self._resolve_answers(submission, exercise)
        if not answers:
            reason = submission.error_message or "it has no answer to any question"
            return create_grade("unreadable", notes=[reason, *notes[:1]])
        owner = self._by_seed.get(header.get("seed", "")) or self._find_by_id(
            [header.get("id", "")]
        )
        if source := self._find_source(student, answers, owner):
            return create_grade("copied", copied_from=source)
        checksum = header.get("givens", "")
        samples = [
            SampleAnswers(epoch, sample, {r: answers.get((epoch, sample, r)) for r in questions})
            for epoch, sample, _, questions, _ in exercise.samples
        ]
        try:
            report = grade_samples(exercise.sim, samples, **self._options)
        except NeurosimError as error:
            return create_grade("unreadable", notes=[str(error)])
        if (
            checksum.isdecimal()
            and checksum != str(exercise.spec.givens)
            and report.counts["wrong"]
        ):
            reason = "it answers another exercise, or its `givens` line was edited"
            return create_grade("unreadable", notes=[reason])
        return create_grade("graded", report=report, notes=notes)

    def _resolve_answers(
        self, submission: Submission, exercise: Exercise
    ) -> tuple[dict[Question, Answer], list[str]]:
        """Return the valid answers to the questions, and a note on each line that is ignored."""
        answers: dict[Question, Answer] = {}
        errors, ambiguous = dict(submission.line_errors), set()
        for number, epoch, sample, name, text in submission.entries:
            if not text:
                continue
            try:
                if not re.fullmatch(r"\d{1,9} \d{1,9}", f"{epoch} {sample}"):
                    raise InputError(f"epoch {epoch[:20]!r}, sample {sample[:20]!r} is invalid")
                question = int(epoch), int(sample), self._parse_name(name)
                if question not in exercise.solution:
                    raise InputError(f"{name} is not a question of the sheet")
                answer = parse_answer(text).require_decimals(EXERCISE_DECIMALS)
                if answers.setdefault(question, answer).value != answer.value:
                    ambiguous.add(question)
                    raise InputError(f"{name} has two different answers, so neither counts")
            except InputError as error:
                errors[number] = error.problem
        notes = [f"line {number} is ignored: {errors[number]}" for number in sorted(errors)]
        return {q: answer for q, answer in answers.items() if q not in ambiguous}, notes

    def _find_source(
        self, student: Student, answers: dict[Question, Answer], owner: Student | None
    ) -> Student | None:
        """Return the other student whose numbers `answers` are for. `owner` is the header's."""
        values = [answer.value for answer in answers.values()]
        solutions = self._solutions[:, [self._columns[question] for question in answers]]
        matches = abs(solutions - values) <= _COPIED_TOLERANCE
        own_matches = matches[self._students.index(student)]
        counts = (matches & ~own_matches).sum(axis=1)
        minimum = max(_MIN_COPIED_COUNT, _MIN_COPIED_RATIO * len(values))
        if counts.max() >= minimum:
            return self._students[counts.argmax()]
        return owner if owner != student and own_matches.sum() < minimum else None

    def _find_by_id(self, texts: Iterable[str]) -> Student | None:
        return next(filter(None, (self._by_id.get(normalize_id(text)) for text in texts)), None)


def _list_answer_values(grade: Grade) -> tuple[float | None, ...]:
    answers = () if grade.report is None else grade.report.answers
    return tuple(graded.answer.value if graded.answer else None for graded in answers)


def _describe_grade(grade: Grade) -> str:
    if grade.status == "unreadable":
        return grade.notes[0]
    return "it answers another sheet" if grade.score is None else f"score {grade.score}"
