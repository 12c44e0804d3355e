"""The exercise sheets of a class, as offline HTML forms, and the teacher's key."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from neurosim.analysis.check import EXERCISE_DECIMALS, Exercise
from neurosim.explain.render.html import escape_html, format_html_figure
from neurosim.homework.markup import build_page, format_label, format_list, format_paragraph
from neurosim.homework.output import format_csv, write_files
from neurosim.homework.roster import Student
from neurosim.scenario import Scenario
from neurosim.values import Reference
lazy from neurosim.plot.figures.network import network
lazy from neurosim.plot.figures.saving import render

_STYLESHEET = """
figure { margin: .3em 0 }
figure img { max-height: 8cm }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(16em, 1fr)); gap: .5em 2em }
.grid > div, label { break-inside: avoid }
.grid h3 { margin: .6em 0 0; border: 0; font-size: 1em }
label { margin-top: .3em; display: flex; justify-content: space-between; align-items: end }
input { flex: none; width: 7em; padding: .25em; font: inherit; border: 1px solid #777 }
input:user-invalid { outline: 2px solid #b3261e }
button { margin-top: 1em; padding: .5em 1.2em; font: inherit }
@media print {
  figure img { max-height: 7cm }
  .grid { grid-template-columns: repeat(3, 1fr) }
  input { height: 1.7em; padding: 0; border-width: 0 0 1px }
  .controls { display: none }
}
"""
# Each input's `data-prefix` is the text that precedes its value in the answer file.
_SCRIPT = r"""
const form = document.querySelector("form");
const inputs = [...form.querySelectorAll("input")];
const [header, fileName] = JSON.parse(form.dataset.file);
try {  // A browser may deny storage to local files.
  const draft = JSON.parse(sessionStorage.getItem(header)) ?? [];
  draft.forEach((value, index) => { inputs[index].value = value; });
} catch {}
form.addEventListener("input", () => {
  try { sessionStorage.setItem(header, JSON.stringify(inputs.map(i => i.value))); } catch {}
});
form.addEventListener("keydown", event => {
  if (event.key !== "Enter" || !inputs.includes(event.target)) return;
  event.preventDefault();
  (inputs[inputs.indexOf(event.target) + 1] ?? form.querySelector("button")).focus();
});
form.querySelector("button").addEventListener("click", () => {
  const lines = inputs.map(input => {
    const text = input.value.trim();
    const value = /^(-?\d[\d.]*)?$/.test(text) ? text : JSON.stringify(text);
    return `${JSON.parse(input.dataset.prefix)} ${value}`.trimEnd() + "\n";
  });
  const blob = new Blob([header, ...lines], { type: "application/yaml" });
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(blob), download: fileName }).click();
  const blankCount = inputs.filter(input => !input.value.trim()).length;
  const invalidCount = inputs.filter(input => !input.validity.valid).length;
  form.querySelector("output").value = `Hand in ${fileName} from your downloads.`
    + (blankCount ? ` Blank answers: ${blankCount}.` : "")
    + (invalidCount ? ` Answers that are not numbers: ${invalidCount}.` : "");
  form.reportValidity();
});
"""
_NUMBER_PATTERN = r"(.*[=≈])?\s*[+\-−–]?(\d+[.,]?\d*|[.,]\d+)(([eE]|\s*[×x*]\s*10\^)[+\-−]?\d+)?\s*"


def write_sheets(
    scenario: Scenario,
    students: Sequence[Student],
    output_directory: Path,
    key_path: Path,
    steps: int = 1,
    notation: str = "bias",
) -> list[str]:
    """Write a form for each of `students` into `output_directory`, and the answers to `key_path`.

    Returns
    -------
    list of str
        Notes for the user, such as that all students have the same numbers.

    Raises
    ------
    InputError
        If a sheet has too many questions, or a file of the user's would be replaced.
    """
    seeds = [student.derive_seed(scenario.spec.training.seed) for student in students]
    exercises = [Exercise(scenario, seed, steps, notation) for seed in seeds]
    first = exercises[0]
    questions = dict.fromkeys(question for exercise in exercises for question in exercise.solution)
    key_rows: list[list[object]] = [["id", "name", "seed", *map(first.format_question, questions)]]
    for student, exercise in zip(students, exercises):
        answers = {q: f"{x:z.{EXERCISE_DECIMALS}f}" for q, x in exercise.solution.items()}
        key_rows.append([*student, exercise.seed, *map(answers.get, questions)])
    # The figure has symbols and no values, so all sheets share it.
    svg, notes = render("svg", network, first.sim.network, symbols=True, notation=notation)
    figure, symbols = format_html_figure(svg, "The network"), first.symbols
    contents = {
        output_directory / f"{student.file_stem}.html": _build_form(
            student, exercise, figure, symbols
        )
        for student, exercise in zip(students, exercises)
    }
    contents[key_path] = format_csv(key_rows)
    write_files(output_directory, "exercise", contents)
    if len({tuple(row[3:]) for row in key_rows[1:]}) == 1 < len(students):
        notes.append("This scenario fixes its weights, so all sheets are equal; omit some of them.")
    return notes


def _build_form(
    student: Student, exercise: Exercise, figure: str, symbols: Mapping[Reference, str]
) -> bytes:
    asks = "".join(f"  {key}: {_quote(value)}\n" for key, value in exercise.spec)
    header = f"id: {json.dumps(student.id, ensure_ascii=False)}\nname: {_quote(student.name)}\n"
    header += f"asks:\n{asks}seed: {exercise.seed}\nexpect:\n"
    file_data = escape_html(json.dumps([header, f"{student.file_stem}.yaml"]))
    neurons = "".join(
        f"<div><strong>{escape_html(description)}</strong>{_format_givens(givens, symbols)}</div>"
        for description, givens in exercise.list_parameters()
    )
    parts = [
        format_paragraph(f"Fill in each blank, to {EXERCISE_DECIMALS} decimals."),
        figure,
        format_list(filter(None, exercise.list_rules())),
        f'<h2>Given</h2><div class="grid">{neurons}</div>',
        f'<form data-file="{file_data}">',
        *_format_samples(exercise, symbols),
        '<p class="controls"><button type="button">Save answers</button> <output></output></p>',
        "</form>",
    ]
    return build_page(f"Homework on {exercise.scenario_name}", student, parts, _STYLESHEET, _SCRIPT)


def _format_givens(givens: Mapping[Reference, str], symbols: Mapping[Reference, str]) -> str:
    return "".join(
        f"<div>{format_label(reference, symbols.get(reference))} = {escape_html(text)}</div>"
        for reference, text in givens.items()
    )


def _format_samples(exercise: Exercise, symbols: Mapping[Reference, str]) -> Iterator[str]:
    """Yield the given values and the inputs of each sample."""
    for epoch, sample, givens, questions, notes in exercise.samples:
        yield f"<h2>Epoch {epoch}, sample {sample}</h2>"
        yield f'<div class="grid">{_format_givens(givens, symbols)}</div>{format_list(notes)}'
        yield '<div class="grid">'
        has_list = len(exercise.samples) > 1
        prefix = f"- epoch: {epoch}\n  sample: {sample}\n  values:\n" * has_list
        for heading, references in groupby(questions, _get_phase_heading):
            yield f"<section><h3>{heading}</h3>"
            for reference in references:
                name = escape_html(exercise.format_question((epoch, sample, reference)))
                prefix += f"{'    ' if has_list else '  '}{_quote(str(reference))}:"
                yield (
                    f"<label><span>{format_label(reference, symbols.get(reference))}</span>"
                    f'<input name="{name}" data-prefix="{escape_html(json.dumps(prefix))}" '
                    f'pattern="{_NUMBER_PATTERN}" title="A number, such as -0.0087" '
                    'autocomplete="off"></label>'
                )
                prefix = ""
            yield "</section>"
        yield "</div>"


def _get_phase_heading(reference: Reference) -> str:
    if reference.is_parameter:
        return "After the update"
    return "Backward" if reference.kind in ("delta", "grad", "grad_bias") else "Forward"


def _quote(value: str | int) -> str:
    """Return `value` as a YAML scalar on one line. A plain name such as `w(x, h)` is unquoted."""
    is_plain = re.fullmatch(r"E|\w+\([\w, ]+\)", str(value))
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)
