"""`exercise --roster` and `check --roster`, from the roster to the grades."""

import csv
import html
import math
import re
import shutil
from pathlib import Path

import pytest

from neurosim.errors import InputError
from neurosim.homework import read_roster
from neurosim.homework.roster import Student
from tests.helpers import run_cli
from tests.view.browser import CHROMIUM, launch_chromium

ROSTER = "id,name\n007,Ada\n7,Alan\n012,李雷\n013,Grace\n014,Edsger\n015,Barbara\n"


def read_rows(path):
    with open(path, encoding="utf-8", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def create_sheets(roster=ROSTER, options=""):
    """Write the sheets, and return each student's answers from the key."""
    Path("class.csv").write_text(roster, "utf-8")
    run_cli(f"exercise xor --roster class.csv -o sheets {options}")
    rows = read_rows("sheets-key.csv")
    return {student_id: dict(list(row.items())[3:]) for student_id, row in rows.items()}


def write_answers(name, student_id, answers, extra_text=""):
    (path := Path("answers", name)).parent.mkdir(parents=True, exist_ok=True)
    lines = "".join(f"{key}: {value}\n" for key, value in answers.items())
    path.write_text(f'id: "{student_id}"\n{extra_text}{lines}', "utf-8")


def grade_answers(options=""):
    run_cli(f"check xor answers --roster class.csv -o results {options}")
    return read_rows("results/grades.csv")


def calculate_answers(student_id, omit_derivative=False):
    """Solve the sheet from the values on its page, independently of neurosim."""
    text = html.unescape(
        re.sub("<[^>]*>", " ", Path(f"sheets/{student_id}.html").read_text("utf-8"))
    )
    given = {k: float(v) for k, v in re.findall(r"(\w+\([\w, ]+\))\s+= (-?[\d.]+)", text)}
    sources, values = {"h1": ["x1", "x2"], "h2": ["x1", "x2"], "y1": ["h1", "h2"]}, dict(given)
    for n, names in sources.items():
        z = given[f"bias({n})"] + sum(given[f"w({s}, {n})"] * values[f"o({s})"] for s in names)
        values |= {f"z({n})": z, f"o({n})": 1 / (1 + math.exp(-z))}
    error, o = given["target(y1)"] - values["o(y1)"], values["o(y1)"]
    values |= {"E": error**2 / 2, "delta(y1)": error * (1 if omit_derivative else o * (1 - o))}
    for n in sources["y1"]:
        o = values[f"o({n})"]
        values[f"delta({n})"] = o * (1 - o) * given[f"w({n}, y1)"] * values["delta(y1)"]
    for n, names in sources.items():
        values[f"bias({n})"] += (step := 0.5 * values[f"delta({n})"])
        for s in names:
            values[f"w({s}, {n})"] += step * values[f"o({s})"]
    return {k: f"{v:z.4f}" for k, v in values.items() if not k.startswith(("o(x", "target"))}


def test_key_matches_an_independent_calculation_and_is_not_in_the_sheets():
    key = create_sheets()
    assert len({tuple(answers.values()) for answers in key.values()}) == 6
    for student_id, answers in key.items():
        assert answers == calculate_answers(student_id)
        page = Path(f"sheets/{student_id}.html").read_text("utf-8")
        assert not any(answers[name] in page for name in ("o(h1)", "o(y1)", "E"))
    assert create_sheets("name,id\nNew,1\nAda,007\n")["007"] == key["007"]
    assert create_sheets(options="--seed 1")["007"] != key["007"]


def test_every_student_gets_a_status():
    key = create_sheets()
    write_answers("week 7/deep/upload.yaml", "007", key["007"])
    write_answers("012.yaml", "012", key["012"])
    write_answers("012 (1).yaml", "012", key["012"] | {"E": 9})
    write_answers("013.yaml", "013", key["007"])
    write_answers("014.yaml", "007", key["007"])
    write_answers("guest.yaml", "999", key["007"])
    Path("answers/scan_015.pdf").write_bytes(bytes(range(256)))
    grades = grade_answers()
    assert {k: (row["status"], row["score"]) for k, row in grades.items()} == {
        "007": ("graded", "19"),
        "7": ("absent", ""),
        "012": ("duplicate", ""),
        "013": ("copied", ""),
        "014": ("copied", ""),
        "015": ("unreadable", ""),
    }
    assert "007" in grades["013"]["notes"]
    assert "guest.yaml" in Path("results/summary.html").read_text("utf-8")
    for student_id in ("7", "012", "013", "015"):
        assert key[student_id]["o(y1)"] not in Path(f"results/{student_id}.html").read_text("utf-8")


def test_equal_duplicates_have_a_score_and_a_scan_is_no_duplicate():
    key = create_sheets()
    for name, student_id in ("007.yaml", "007"), ("late/007.yaml", "007"), ("7/a.yaml", "7"):
        write_answers(name, student_id, key[student_id])
    Path("answers/7/scan.png").write_bytes(bytes(range(256)))
    grades = grade_answers()
    assert (grades["007"]["status"], grades["007"]["score"]) == ("duplicate", "19")
    assert (grades["7"]["status"], grades["7"]["score"]) == ("graded", "19")


def test_follow_on_errors_cost_nothing_and_the_cause_is_named():
    key = create_sheets()
    for student_id in ("007", "7"):
        write_answers(f"{student_id}.yaml", student_id, calculate_answers(student_id, True))
    row = grade_answers()["007"]
    assert (row["score"], row["first_mistake"], row["cause"]) == (
        "18",
        "delta(y1)",
        "no-derivative",
    )
    assert int(row["follows"]) >= 5
    page = Path("results/007.html").read_text("utf-8")
    assert "The right working" in page and key["007"]["delta(y1)"] in page
    assert re.search(
        r"2 students: .*?no-derivative", Path("results/summary.html").read_text("utf-8")
    )


def test_invalid_line_costs_only_its_own_point():
    key = create_sheets()
    lines = {"007": "E: [0.1\n", "7": "E: 0.1.2\n", "012": "E 0.1\n", "013": "\tE(nope): 1\n"}
    lines |= {"014": f"E: 9\nE: {key['014']['E']}\n", "015": "E: 'x\n"}
    for student_id, line in lines.items():
        del key[student_id]["E"]
        write_answers(f"{student_id}.yaml", student_id, key[student_id], line)
    for row in grade_answers().values():
        assert (row["status"], row["score"], row["missing"]) == ("graded", "18", "1")
        assert re.match("line [23] is ignored", row["notes"])


def test_ids_stay_in_the_directory_and_names_stay_text():
    ids = ["../x", "/tmp/x", "..", "a\\b", "a%5Cb", "CON", "summary", "x" * 300, "<b>"]
    rows = [f"{student_id},=1+<script>alert(1)</script>" for student_id in ids]
    key = create_sheets("\n".join(["id,name", *rows]))
    write_answers("a.yaml", "../x", key["../x"] | {"E": "<script>alert(1)</script>"})
    grades = grade_answers()
    assert list(grades) == ids and grades["../x"]["score"] == "18"
    assert grades[".."]["name"].startswith("'=")
    assert {path.name for path in Path().iterdir()} == {
        "class.csv",
        "sheets",
        "sheets-key.csv",
        "answers",
        "results",
    }
    assert len([*Path("sheets").glob("[!.]*.html")]) == len(ids)
    assert len([*Path("results").glob("[!.]*.html")]) == len(ids) + 1
    assert not any("<script>alert" in path.read_text("utf-8") for path in Path().glob("*/*.html"))


def test_only_unedited_output_of_the_same_command_is_replaced():
    Path("sheets-key.csv").write_text("mine")
    Path("class.csv").write_text(ROSTER, "utf-8")
    run_cli("exercise xor --roster class.csv -o sheets", status=2)
    assert Path("sheets-key.csv").read_text() == "mine" and not Path("sheets").exists()
    Path("sheets-key.csv").unlink()
    key = create_sheets()
    write_answers("007.yaml", "007", key["007"])
    run_cli("check xor answers --roster class.csv -o sheets", status=2)
    assert "Save answers" in Path("sheets/007.html").read_text("utf-8")
    assert grade_answers()["7"]["status"] == "absent"
    write_answers("7.yaml", "7", key["7"])
    assert grade_answers()["7"]["status"] == "graded"
    Path("results/grades.csv").write_text("edited")
    result = run_cli("check xor answers --roster class.csv -o results", status=2)
    assert "grades.csv" in result.stderr and Path("results/grades.csv").read_text() == "edited"


@pytest.mark.parametrize(
    "text",
    [
        "Student ID;Name\r\n007;Ada Lovelace\r\n",
        "Last name,First name,E-mail,ID number\nLovelace,Ada,a@example.org,007\n",
        "学号\t姓名\n007\tAda Lovelace\n",
    ],
)
def test_roster_columns_are_found_by_name(text):
    Path("class.csv").write_text(text, "utf-8")
    assert read_roster("class.csv") == [Student("007", "Ada Lovelace")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("007,Ada\n008,Alan\n", "no id column"),
        ("id,name\na1,Ada\nA1,Alan\n", "line 3.*also on line 2"),
        ("id,name\n1,Ada\n,Alan\n", "line 3.*id is empty"),
    ],
)
def test_invalid_roster_is_refused(text, message):
    Path("class.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_roster("class.csv")


@pytest.mark.skipif(CHROMIUM is None, reason="needs `chromium` on PATH")
def test_form_saves_a_file_that_check_grades():
    pytest.importorskip("playwright")
    key, errors = create_sheets(options="--steps 2 --notation threshold --rate 0.3"), []
    with launch_chromium() as browser, browser.new_page(offline=True) as page:
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        for student_id in ("007", "012"):
            page.goto(Path(f"sheets/{student_id}.html").resolve().as_uri())
            page.locator("input").first.focus()
            for index, value in enumerate(key[student_id].values()):
                page.keyboard.insert_text('?: "#' if (student_id, index) == ("012", 6) else value)
                page.keyboard.press("Enter")
            page.reload()
            with page.expect_download() as download:
                page.get_by_role("button", name="Save answers").click()
            download.value.save_as(Path("answers", download.value.suggested_filename))
    assert errors == []
    grades = grade_answers("--rate 0.3")
    assert [grades[student_id]["score"] for student_id in ("007", "012")] == ["38", "37"]
    run_cli("check xor answers/007.yaml --rate 0.3")
    shutil.rmtree("results")
    assert "--rate" in run_cli("check xor answers --roster class.csv -o results", status=2).stderr
