"""Time and memory as a function of the size of a table, a scenario and a saved model."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np

import neurosim
from tests.benchmarks.timing import measure_seconds, print_header, print_row, run_in_subprocess


def write_table(path, rows):
    """Write eight columns of numbers, one of categories, and a class."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(rows, 8)).round(4).astype(str)
    words = rng.choice(["red", "green", "blue"], (rows, 2))
    np.savetxt(path, np.c_[numbers, words], "%s", ",", header=",".join("abcdefghij"), comments="")


def write_links(path, links):
    """Write a scenario with one line for each link, which is the slowest form to parse."""
    sources, targets = range(1, 801), range(1, links // 800 + 1)
    lines = (f"    x{i} -> y{j}: 0.{i}{j}\n" for i, j in product(sources, targets))
    head = f"network:\n  inputs: 800\n  neurons: {{y: {{size: {len(targets)}}}}}\n  outputs: [y]\n"
    path.write_text(f"{head}  links:\n{''.join(lines)}")


def measure_load(path):
    return measure_seconds(neurosim.load, path)


def measure_save(path, model):
    return measure_seconds(neurosim.save, neurosim.load(path), model)


def run_benchmark():
    print_header("Work", "File, MB", "Seconds", "Peak memory, GB")
    with tempfile.TemporaryDirectory() as directory:
        table, scenario, model = (Path(directory, name) for name in ("t.csv", "s.yaml", "m.yaml"))

        def measure(operation, file, *call):
            elapsed_seconds, peak = run_in_subprocess(*call)
            print_row(operation, file.stat().st_size / 1e6, elapsed_seconds, peak)

        for rows in (100_000, 1_000_000):
            write_table(table, rows)
            measure(f"Load a table of {rows:,} rows and 10 columns", table, measure_load, table)
        for links in (80_000, 800_000):
            write_links(scenario, links)
            measure(
                f"Load a scenario of {links:,} links, a line each", scenario, measure_load, scenario
            )
            measure("Save it as a model", model, measure_save, scenario, model)
            measure("Load the model", model, measure_load, model)
