"""An exercise sheet is held to its decimals and to all of its questions."""

import json
import re
from math import exp

import pytest

from neurosim import check
from neurosim.scenario import parse_yaml
from tests.helpers import run_cli


def get_solution(*arguments):
    result = run_cli("exercise", *arguments, "--solution")
    assert result.exit_code == 0, result.output
    return result.stdout


def grade_class(directory, scenario, **sheets):
    for name, text in sheets.items():
        (directory / name).write_text(text, "utf-8")
    results = json.loads(run_cli("check", scenario, directory, "--json", status=None).stdout)
    return dict(zip(sorted(sheets), results))


def delete_asks(sheet):
    return re.sub(r"asks:\n(  .*\n)+", "", sheet)


def delete_from(sheet, name):
    return sheet[: sheet.index(f"\n  {name}:")]


def test_solution_is_the_sheet_with_the_values_of_a_hand_calculation():
    solution = get_solution("xor", "--seed", 7)
    assert (
        re.sub(r": -?\d+\.\d{4}\n", ":\n", solution)
        == run_cli("exercise", "xor", "--seed", 7).stdout
    )
    given = {name: float(text) for name, text in re.findall(r"(?m)^#   (.*) = (\S+)$", solution)}
    h1, h2 = (1 / (1 + exp(-given[f"bias({name})"])) for name in ("h1", "h2"))  # the inputs are 0
    o = 1 / (1 + exp(-given["w(h1, y1)"] * h1 - given["w(h2, y1)"] * h2 - given["bias(y1)"]))
    expected = {"E": o * o / 2, "w(h1, y1)": given["w(h1, y1)"] - 0.5 * o * o * (1 - o) * h1}
    answers = parse_yaml(solution, "solution")["expect"]
    assert {name: answers[name] for name in expected} == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("options", [[], ["--steps", 3, "--notation", "threshold"]])
@pytest.mark.parametrize("scenario", ["xor", "and", "mazur", "iris", "twins", "xor-shortcut"])
def test_solution_passes(scenario, options, tmp_path):
    key = get_solution(scenario, "--seed", 3, *options)
    assert grade_class(tmp_path, scenario, key=key)["key"]["passed"]


def test_answers_are_held_to_four_decimals(tmp_path):
    solution = get_solution("xor", "--seed", 7)
    sheets = {
        "rounded": re.sub(r"(?<=: )-?\d+\.\d{4}", lambda n: f"{float(n[0]):.1f}", solution),
        "stripped": re.sub(r"(: -?\d+\.\d*?)0+\n", r"\1\n", solution),
        "stale": re.sub(r"w\(h1, y1\): .*", "w(h1, y1): 0.68", solution),
    }
    sheets["rounded_without_asks"] = delete_asks(sheets["rounded"])
    results = grade_class(tmp_path, "xor", **sheets)
    assert [name for name, result in results.items() if result["passed"]] == ["stripped"]
    assert results["rounded"]["first_mistake"]["mistakes"] == ["too-few-decimals"]
    assert results["stale"]["first_mistake"]["mistakes"] == ["weight-not-updated"]
    assert not check("xor", tmp_path / "rounded_without_asks")
    assert check("xor", tmp_path / "rounded", tolerance=0.05)


def test_deleted_questions_are_missing_even_without_asks_and_seed(tmp_path):
    solution = get_solution("mazur", "--seed", 1)
    cut = delete_from(delete_asks(solution), "o(h1)")
    sheets = {"full": solution, "cut": cut, "cut_too": cut, "bare": "z(h1): 0.3775"}
    results = grade_class(tmp_path, "mazur", **sheets)
    question_count = results.pop("full")["right"]
    assert {(r["right"], r["missing"]) for r in results.values()} == {(1, question_count - 1)}


def test_a_shortened_exercise_requires_the_questions_of_most_sheets(tmp_path):
    short = [delete_from(delete_asks(get_solution("xor", "--seed", n)), "E") for n in range(4)]
    sheets = {"ada": short[0], "bo": short[1], "cut": delete_from(short[2], "o(h1)")}
    results = grade_class(tmp_path, "xor", **sheets, extra=short[3] + "\n  o(x1): 0")
    assert {name: r["missing"] for name, r in results.items() if not r["passed"]} == {"cut": 5}


def test_sheets_without_seeds_may_answer_different_values(tmp_path):
    results = grade_class(tmp_path, "mazur", ada="E: 0.30", bo="o(h1): 0.59")
    assert all(result["passed"] for result in results.values())


def test_editing_steps_does_not_remove_questions(tmp_path):
    solution = get_solution("xor", "--seed", 1, "--steps", 2)
    cut = solution[: solution.rindex("- epoch")].replace("steps: 2", "steps: 1")
    results = grade_class(tmp_path, "xor", cut=cut, unsigned=re.sub(r"  givens: .*\n", "", cut))
    assert "`steps` was edited" in results["cut"]["error"]
    assert "givens" in results["unsigned"]["error"]
