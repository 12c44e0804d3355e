"""`neurosim check`: grade hand-calculated answers."""

import csv
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import click

from neurosim.analysis.check import VERDICTS, AnswerSheet, Report, check, require_class_questions
from neurosim.cli import EXIT_BAD_INPUT, EXIT_FAILURE
from neurosim.cli.common import add_scenario_options
from neurosim.cli.streams import print_notes
from neurosim.data import escape_formula
from neurosim.errors import InputError, NeurosimError
from neurosim.explain import NOTATIONS, format_columns
from neurosim.scenario import Scenario
lazy from neurosim import homework

_COLUMNS = ["sheet", "seed", "result", *VERDICTS, "first mistake", "fits", "decimals", "name"]


class GradedSheet(NamedTuple):
    """An answer sheet with its report, or with the error that prevented grading."""

    source_name: str
    sheet: AnswerSheet | None
    report: Report | None
    error_message: str = ""

    def to_row(self) -> list[str]:
        """Return the sheet's cells in the order of `_COLUMNS`."""
        cells = self._get_identity() | {"result": "unreadable"}
        if (report := self.report) is not None:
            cells |= {"result": "passed" if report else "failed", "decimals": report.decimals}
            cells |= report.counts
            if first_mistake := report.first_mistake:
                cells["first mistake"] = first_mistake.name
                cells["fits"] = " ".join(first_mistake.mistakes)
        return ["" if cells.get(key) is None else str(cells[key]) for key in _COLUMNS]

    def to_json_data(self) -> dict[str, Any]:
        """Return the sheet's entry in the output of `--json`."""
        if self.report is None:
            return self._get_identity() | {"passed": False, "error": self.error_message}
        return self._get_identity() | self.report.as_data()

    def _get_identity(self) -> dict[str, Any]:
        seed, name = (self.sheet.seed, self.sheet.name) if self.sheet else (None, None)
        return {"sheet": self.source_name, "seed": seed, "name": name}


@click.command("check")
@add_scenario_options
@click.argument("answers", nargs=-1)
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    metavar="X",
    help="Accept answers this close, whatever their digits.",
)
@click.option("--opposite-delta", is_flag=True, help="The answers' δ is +∂E/∂z.")
@click.option(
    "--exclude-penalty",
    is_flag=True,
    help="The answers' gradients leave out the penalty, as with PyTorch's weight_decay.",
)
@click.option("--notation", type=click.Choice(NOTATIONS), help="Use this notation's symbols.")
@click.option("--json", "output_format", flag_value="json", help="Print JSON; a list if many.")
@click.option("--csv", "output_format", flag_value="csv", help="Print one CSV row per sheet.")
@click.option("--roster", metavar="TABLE", help="Grade the homework of the students in TABLE.")
@click.option(
    "-o",
    "--output",
    "output_directory",
    type=Path,
    metavar="DIR",
    help="With --roster: for grades.csv and the feedback pages.",
)
def command(
    scenario: Scenario,
    answers: tuple[str, ...],
    output_format: str | None,
    roster: str | None,
    output_directory: Path | None,
    **options: Any,
) -> None:
    """Find the first wrong number in ANSWERS (files or directories) or the scenario's `expect`.

    \b
    neurosim check han-kamber
    neurosim check mazur mine.yaml
    neurosim check xor sheets --csv > marks.csv
    neurosim check xor answers --roster class.csv -o results
    """  # noqa: D301 (\b is for click)
    if roster or output_directory:
        if not (roster and output_directory and answers) or output_format:
            raise click.UsageError(
                "for a class, give ANSWERS, --roster TABLE and -o DIR, and neither --json nor --csv"
            )
        students = homework.read_roster(roster)
        files = homework.list_answer_files(answers, Path(roster), output_directory)
        result = homework.grade_class(scenario, students, files, **options)
        homework.write_results(result, output_directory)
        click.echo(homework.format_summary(result))
        click.echo(
            f"\nWrote grades.csv, summary.html and the feedback pages to {output_directory}."
        )
        return
    is_batch = len(answers) > 1 or any(map(os.path.isdir, answers))
    if answers:
        paths = [path for argument in answers for path in _list_sheet_files(argument)]
        sheets = _grade_files(scenario, paths, **options)
    else:
        sheets = [GradedSheet(scenario.source_name, None, check(scenario, **options))]
    if output_format == "json":
        data = [sheet.to_json_data() for sheet in sheets]
        click.echo(json.dumps(data if is_batch else data[0], ensure_ascii=False, indent=1))
    elif output_format == "csv":
        table = io.StringIO()
        rows = [_COLUMNS, *(map(escape_formula, sheet.to_row()) for sheet in sheets)]
        csv.writer(table, lineterminator="\n").writerows(rows)
        click.echo(table.getvalue(), nl=False)
    elif is_batch:
        click.echo(format_columns([_COLUMNS, *(sheet.to_row() for sheet in sheets)]))
    elif sheets[0].report is not None:
        click.echo(sheets[0].report)
    if any(sheet.report is None for sheet in sheets):
        raise SystemExit(EXIT_BAD_INPUT)
    if not all(sheet.report for sheet in sheets):
        raise SystemExit(EXIT_FAILURE)


def _list_sheet_files(argument: str) -> list[str]:
    """Return the non-hidden files in the directory `argument`, or else `argument` itself."""
    if not os.path.isdir(argument):
        return [argument]
    if files := sorted(str(path) for path in Path(argument).glob("[!.]*") if path.is_file()):
        return files
    raise InputError(f"directory {argument} has no files", "put the answer sheets directly in it")


def _grade_files(scenario: Scenario, paths: list[str], **options: Any) -> list[GradedSheet]:
    """Grade the files as one class. An invalid sheet is reported, and the others are graded."""
    sheets: dict[str, AnswerSheet] = {}
    results: dict[str, GradedSheet] = {}

    @contextmanager
    def record_error(path: str) -> Iterator[None]:
        try:
            yield
        except NeurosimError as error:
            error_message = str(error) if path in str(error) else f"{path}: {error}"
            print_notes(f"Error: {error_message}")
            results[path] = GradedSheet(path, sheets.get(path), None, error_message)

    for path in paths:
        with record_error(path):
            sheets[path] = AnswerSheet.from_file(path)
    require_class_questions(scenario, list(sheets.values()))
    for path, sheet in sheets.items():
        with record_error(path):
            results[path] = GradedSheet(path, sheet, check(scenario, sheet, **options))
    return [results[path] for path in paths]
