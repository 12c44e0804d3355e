"""What a lesson discloses of a user's table, and how the table's rows are numbered."""

import base64
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim import Debugger, Network, Simulation
from neurosim.debug import Interpreter
from neurosim.view import lesson
from tests.helpers import run_cli
from tests.view.browser import open_page, press_keys

ROW_COUNT = 60
COLUMN_SETS = {
    "boundary": ["age", "salary", "ill"],
    "curve": ["age", "salary"],
    "surface": ["age", "debt", "salary"],
    "components": ["age", "debt", "salary", "ill"],
    "bars": [*(f"dose{k}" for k in range(9)), "salary"],
}


def write_table(columns):
    """Write patients.csv, and return its numeric columns, in which every value is unique."""
    names = [name for name in columns if name != "ill"]
    values = np.random.default_rng(0).uniform(20_000, 90_000, (ROW_COUNT, len(names))).round(2)
    labels = [[("no", "yes")[k % 2]] * ("ill" in columns) for k in range(ROW_COUNT)]
    rows = [columns, *([*map(str, row), *label] for row, label in zip(values, labels))]
    Path("patients.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return values


def read_recording(html):
    data = re.search(r'<script id="data"[^>]*>(.*?)<', html)[1]
    return json.loads(gzip.decompress(base64.b64decode(data)))


def collect_numbers(value):
    """Yield every non-integer number of a recording."""
    if isinstance(value, dict) and value.get("dtype", "").startswith("float"):
        yield from np.frombuffer(base64.b64decode(value["bytes"]), value["dtype"]).tolist()
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from collect_numbers(item)
    elif isinstance(value, float):
        yield value


def find_rows(recording, sim, raw_values):
    """Return the numbers of the rows that have a raw or an encoded value in `recording`."""
    numbers = np.unique([number for number in collect_numbers(recording) if number % 1])
    found = set()
    for split in (sim.data.train, sim.data.test):
        for row_number, inputs, targets in zip(split.row_numbers, split.inputs, split.targets):
            values = np.r_[raw_values[row_number - 1], inputs, targets[targets % 1 != 0]]
            if np.isclose(numbers[:, None], values, rtol=1e-11, atol=0).any():
                found.add(int(row_number))
    return found


def parse_listed_rows(disclosure):
    return {int(number) for number in re.findall(r"\d+", disclosure.partition(": row")[2])}


@pytest.mark.parametrize("scale", [True, False, "range"])
@pytest.mark.parametrize("kind", COLUMN_SETS)
def test_lesson_holds_exactly_the_rows_that_it_lists(kind, scale):
    raw_values = write_table(COLUMN_SETS[kind])
    overrides = {"data.scale": scale, "training.epochs": 2, "training.rate": 1e-14}
    sim = neurosim.load("patients.csv", overrides)
    recording = read_recording(lesson(sim, title="patients", samples=[(1, 1), (2, 7)]))
    listed = parse_listed_rows(recording["scene"]["disclosure"])
    assert 1 <= len(listed) <= 2
    assert find_rows(recording, sim, raw_values) == listed


def test_lesson_axes_reveal_no_extreme_and_no_table_units():
    write_table(COLUMN_SETS["curve"])
    sim = neurosim.load("patients.csv", {"data.scale": "range", "training.epochs": 1})
    recording = read_recording(lesson(sim, title="patients", samples=[(1, 1)]))
    boundary = recording["snapshots"][0]["patch"]["replacement"]["boundary"]
    assert max(map(abs, collect_numbers(boundary))) < 10
    for ends, column in (
        (boundary["x"]["limits"], sim.data.train.inputs),
        (boundary["range"], sim.data.train.targets),
    ):
        assert np.mean(ends) == pytest.approx(column.mean())  # not the midrange


def test_lesson_lists_a_sample_that_the_weights_reveal():
    inputs = np.random.default_rng(0).random((20, 2))
    sim = Simulation(Network.layered([2, 1]), inputs, inputs[:, :1], epochs=1)
    recording = read_recording(lesson(sim, title="arrays", samples=[(1, 2), (1, 9), (1, 19)]))
    assert recording["scene"]["disclosure"] == "5 of 20 samples: rows 1, 2, 9, 19, 20"


def test_lesson_lists_a_sample_that_a_batch_sum_reveals():
    inputs = np.random.default_rng(0).random((20, 2))
    sim = Simulation(Network.layered([2, 1]), inputs, inputs[:, :1], epochs=1, batch=6)
    recording = read_recording(lesson(sim, title="arrays", samples=[(1, 4), (1, 20)]))
    assert recording["scene"]["disclosure"] == "3 of 20 samples: rows 4, 19, 20"


@pytest.mark.parametrize("name", ["iris", "sine"])
def test_bundled_data_is_shown_whole(name):
    sim = neurosim.load(name, {"training.epochs": 1})
    boundary = read_recording(lesson(sim, title=name))["snapshots"][0]["patch"]["replacement"][
        "boundary"
    ]
    assert len(list(collect_numbers(boundary["splits"][0]["x"]))) == len(sim.data.train)


def test_bundled_scenario_with_a_users_table_is_restricted():
    write_table(COLUMN_SETS["boundary"])
    overrides = {"data.file": str(Path("patients.csv").resolve()), "training.epochs": 1}
    sim = neurosim.load("iris", overrides | {"data.target": "ill"})
    assert "of 60 samples" in read_recording(lesson(sim, title="iris"))["scene"]["disclosure"]


def test_export_reports_the_rows_and_include_data_adds_the_rest(page):
    raw_values = write_table(COLUMN_SETS["boundary"])
    sim, path = neurosim.load("patients.csv"), Path("lesson.html").resolve()
    command = "export patients.csv --epochs 2 -o lesson.html"
    disclosure = re.search("which holds (.*)", run_cli(command).output)[1]
    rows = find_rows(read_recording(path.read_text()), sim, raw_values)
    assert rows == parse_listed_rows(disclosure) and len(rows) <= 5
    open_page(page, path.as_uri())
    assert page.locator(".disclosure").text_content() == f"This file holds {disclosure}."

    assert "all 60 samples" in run_cli(f"{command} --include-data").output
    assert len(find_rows(read_recording(path.read_text()), sim, raw_values)) == ROW_COUNT


def test_row_number_is_the_tables_in_every_interface(page, open_live_page):
    raw_values = write_table(COLUMN_SETS["bars"])
    overrides = {"data.scale": False, "training.shuffle": False, "training.rate": 1e-14}
    sim = neurosim.load("patients.csv", overrides)
    row_number = 1 + raw_values[:, 0].tolist().index(sim.data.train.inputs[39, 0])
    assert row_number > 40

    interpreter = Interpreter(Debugger(sim))
    interpreter.execute("goto sample 40")
    assert f"row     {row_number} of the table" in interpreter.execute("where")
    assert f"row {row_number})" in interpreter.execute("gradcheck")
    options = [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]
    trace = run_cli("trace patients.csv --sample=40", *options)
    assert f"row {row_number}," in trace.output

    open_live_page(sim)
    press_keys(page, "ArrowRight")
    assert page.locator(".output-chart h2").text_content() == f"Outputs, row {row_number}"
    assert page.locator(".timeline h2").text_content() == "Mean error per sample"
