"""The results of a class: grades.csv, a feedback page for each student, and a summary."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import mean, median
from urllib.parse import quote

from neurosim.analysis.check import EXERCISE_DECIMALS, MISTAKES, VERDICTS, GradedAnswer, Report
from neurosim.errors import format_count
from neurosim.explain.render.html import escape_html, format_html_explanation
from neurosim.homework.grading import ClassResult, Grade
from neurosim.homework.markup import (
    build_page,
    format_label,
    format_list,
    format_paragraph,
    format_table,
)
from neurosim.homework.output import format_csv, write_files
from neurosim.homework.roster import SUMMARY_FILE_NAME

GRADES_FILE_NAME = "grades.csv"
_COLUMNS = ["id", "name", "status", "score", "max_score", *VERDICTS]
_COLUMNS += ["first_mistake", "cause", "files", "notes"]
_MAX_NOTES, _MAX_SUMMARY_ROWS = 10, 5
_STATUS_MESSAGES = frozendict(
    graded="",
    absent="No answer file was found for you.",
    duplicate="More than one answer file was found for you.",
    unreadable="Your answer file could not be graded.",
    copied="Your answer file is for the numbers of another sheet. Use the sheet with your id.",
)
_VERDICT_LABELS = frozendict(
    right="✓ right",
    wrong="✗ wrong",
    follows="✓ follows from an earlier mistake",
    missing="✗ missing",
)
_STYLESHEET = "tr:has(.wrong, .missing) { background: #fdeceb } .score { font-size: 1.3em }"


def write_results(result: ClassResult, output_directory: Path) -> None:
    """Write grades.csv, the summary page and the feedback pages into `output_directory`.

    Raises
    ------
    InputError
        If a file of the user's would be replaced.
    """
    rows = [_create_row(result, grade) for grade in result.grades]
    contents = {
        f"{grade.student.file_stem}.html": _build_feedback_page(result, grade)
        for grade in result.grades
    }
    contents[GRADES_FILE_NAME] = format_csv(
        [_COLUMNS, *([*map(row.get, _COLUMNS)] for row in rows)]
    )
    contents[SUMMARY_FILE_NAME] = _build_summary_page(result, rows)
    write_files(output_directory, "check", {output_directory / n: c for n, c in contents.items()})


def format_summary(result: ClassResult) -> str:
    """Return the statistics and the most common mistakes of the class as plain text."""
    return "\n\n".join(
        "\n  ".join([heading, *lines]) for heading, lines in _summarize_class(result) if lines
    )


def _summarize_class(result: ClassResult) -> Iterator[tuple[str, list[str]]]:
    """Yield the heading and the lines of each part of the summary."""
    grades, exercise = result.grades, result.exercise
    statuses = Counter[str](grade.status for grade in grades)
    lines = [", ".join(f"{statuses[s]:,} {s}" for s in _STATUS_MESSAGES if statuses[s])]
    if scores := [grade.score for grade in grades if grade.score is not None]:
        maximum = len(exercise.solution)
        lines.append(f"mean score {mean(scores):.1f} of {maximum}, median {median(scores):g}")
    yield format_count(len(grades), "student"), lines
    reports = [grade.report for grade in grades if grade.report is not None]
    causes = Counter(
        name
        for report in reports
        for name in sorted({m for a in report.answers for m in a.mistakes})
    )
    yield "Most common mistakes", [
        f"{format_count(count, 'student')}: {MISTAKES[name].description} ({name})"
        for name, count in causes.most_common(_MAX_SUMMARY_ROWS)
    ]  # fmt: skip
    first_mistakes = Counter(
        _format_name(result, r.first_mistake) for r in reports if r.first_mistake
    )
    yield "Most common first wrong values", [
        f"{format_count(count, 'student')}: {name}"
        for name, count in first_mistakes.most_common(_MAX_SUMMARY_ROWS)
    ]  # fmt: skip
    yield "Files that were not graded", result.unassigned_notes


def _format_name(result: ClassResult, graded: GradedAnswer) -> str:
    return result.exercise.format_question((graded.epoch, graded.sample, graded.reference))


def _list_notes(grade: Grade) -> list[str]:
    omitted_count = len(grade.notes) - _MAX_NOTES
    return [*grade.notes[:_MAX_NOTES], *[f"and {omitted_count:,} more"] * (omitted_count > 0)]


def _create_row(result: ClassResult, grade: Grade) -> dict[str, object]:
    """Return the cells of `grade` by column name."""
    notes = _list_notes(grade)
    if grade.copied_from:
        notes.append(f"it answers the numbers of {grade.copied_from.id}")
    row: dict[str, object] = {
        **grade.student._asdict(),
        "status": grade.status,
        "score": grade.score,
        "max_score": len(
            grade.report.answers if grade.report is not None else result.exercise.solution
        ),
        "files": "; ".join(map(str, grade.file_labels)),
        "notes": "; ".join(notes),
    }
    if grade.report is not None:
        row |= grade.report.counts
        if first := grade.report.first_mistake:
            row |= {"first_mistake": _format_name(result, first), "cause": " ".join(first.mistakes)}
    return row


def _build_summary_page(result: ClassResult, rows: list[dict[str, object]]) -> bytes:
    parts = [f"<h2>{h}</h2>{format_list(lines)}" for h, lines in _summarize_class(result) if lines]
    columns = ["name", "status", "score", "first_mistake", "notes"]
    table_rows = [
        [
            f'<a href="{quote(grade.student.file_stem)}.html">{escape_html(grade.student.id)}</a>',
            *("" if row.get(c) is None else escape_html(str(row[c])) for c in columns),
        ]
        for grade, row in zip(result.grades, rows)
    ]
    header = ["id", *(column.replace("_", " ") for column in columns)]
    parts += "<h2>Grades</h2>", format_table(header, table_rows)
    return build_page(f"Summary of {result.exercise.scenario_name}", None, parts)


def _build_feedback_page(result: ClassResult, grade: Grade) -> bytes:
    """Return the page of one student. It has answers only if the student has a score."""
    parts = [format_paragraph(_STATUS_MESSAGES[grade.status]), format_list(_list_notes(grade))]
    if (report := grade.report) is not None:
        parts.insert(0, f'<p class="score">Score: {grade.score} of {len(report.answers)}</p>')
        parts += _format_first_mistake(report)
        parts += _format_answers(report)
    title = f"Feedback on {result.exercise.scenario_name}"
    return build_page(title, grade.student, parts, _STYLESHEET)


def _format_first_mistake(report: Report) -> Iterator[str]:
    graded = report.first_mistake
    if graded is None or graded.answer is None or report.explanation is None:
        return
    yield (
        f"<h2>Your first mistake</h2><p>In epoch {graded.epoch}, sample {graded.sample}, you have "
        f"{format_label(graded.reference, report.symbols.get(graded.reference))} = "
        f"{escape_html(graded.answer.text)}, but it is {graded.exact:z.{EXERCISE_DECIMALS}f}.</p>"
    )
    if graded.mistakes:
        yield format_paragraph("You would get your number if")
        yield format_list(MISTAKES[name].description for name in graded.mistakes)
    yield format_html_explanation(report.explanation)


def _format_answers(report: Report) -> Iterator[str]:
    for (epoch, sample), answers in groupby(report.answers, lambda a: (a.epoch, a.sample)):
        yield f"<h2>Your answers for epoch {epoch}, sample {sample}</h2>"
        rows = [
            [
                format_label(graded.reference, report.symbols.get(graded.reference)),
                escape_html(graded.answer.text if graded.answer else ""),
                f"{graded.exact:z.{EXERCISE_DECIMALS}f}",
                f'<span class="{graded.verdict}">{_VERDICT_LABELS[graded.verdict]}</span>',
            ]
            for graded in answers
        ]
        yield format_table(["value", "your answer", "exact", "verdict"], rows)
