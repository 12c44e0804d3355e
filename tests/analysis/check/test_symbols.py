"""The symbols of both notations in answers, in the table of `check` and on exercise sheets."""

import re
from pathlib import Path

import pytest

import neurosim
from tests.helpers import run_cli


def test_answers_may_use_the_symbols_of_either_notation():
    # The published values of Han and Kamber's example.
    Path("mine.yaml").write_text(
        "o₄ = 0.332\nδ_6: 0.1311\nω₁₄: 0.192\nu21: -0.138\nγ₁: 0.408\n", "utf-8"
    )
    report = neurosim.check("han-kamber", "mine.yaml")
    assert report.passed and len(report.answers) == 5


def test_table_has_the_symbols_of_the_selected_notation():
    assert re.search(r"v₁₁ +w\(", run_cli("check han-kamber --notation threshold").stdout)
    assert re.search(r"ω₁₄ +w\(", run_cli("check han-kamber --notation bias").stdout)


@pytest.mark.parametrize("notation", ["bias", "threshold"])
@pytest.mark.parametrize(
    "arguments",
    ["xor", "xor --hidden 2,2", "xor --hidden 10", "xor --hidden 0", "iris --hidden 2"],
)
def test_solution_with_symbols_passes(arguments, notation):
    sheet = run_cli(
        f"exercise {arguments} --seed 7 --notation {notation} --symbols --solution"
    ).stdout
    assert re.search(r"(?m)^  [ωu][₀-₉,]+: ", sheet)
    Path("sheet.yaml").write_text(sheet, "utf-8")
    run_cli(f"check {arguments} sheet.yaml")
