"""Latency of every feature in every interface, on small and large networks."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

import neurosim
from neurosim.debug import Interpreter
from tests.benchmarks.page import KEY_LATENCY_SCRIPT
from tests.benchmarks.timing import format_number, measure_seconds, print_header, print_row
from tests.view.browser import launch_chromium, open_page, serve_in_thread

ROWS = 200
NETWORKS = {
    "2-2-1": [2, 2, 1],
    "64-32-10": [64, 32, 10],
    "64-320-10": [64, 320, 10],
    "784-100-10": [784, 100, 10],
    "784-1000-10": [784, 1000, 10],
    "3,000 irregular links": 3000,
    "30,000 irregular links": 30_000,
}
COMMANDS = {
    "`train`, one epoch, and save": "train scenario.yaml -o model.yaml",
    "`predict`": "predict model.yaml table.csv",
    "`trace`": "trace scenario.yaml",
    "`debug`, to the first stop": "debug scenario.yaml -c step",
    "`plot`": "plot scenario.yaml -o out.png",
    "`plot --kind gradients`": "plot scenario.yaml --kind gradients -o out.png",
    "`plot --kind boundary`": "plot scenario.yaml --kind boundary -o out.png",
    "`check`, one wrong δ": "check scenario.yaml answers.yaml",
    "`diagnose`": "diagnose scenario.yaml",
    "`sweep`, two seeds": "sweep scenario.yaml --vary training.seed=1,2 --jobs 1",
    "`export` to ONNX": "export scenario.yaml -o out.onnx",
    "`export` to GraphML": "export scenario.yaml -o out.graphml",
    "`export` to a lesson": "export scenario.yaml --sample 1:1 -o out.html",
}


def write_irregular_graph(directory, links, rng):
    """Write an edge list with ten links into each neuron, mostly from nearby predecessors."""
    inputs = [f"x{k}" for k in range(1, 21)]
    names = [*inputs, *(f"h{k}" for k in range(1, links // 10 + 1))]
    lines = ["source,target"]
    for k in range(len(inputs), len(names)):
        proximity = 1 / np.arange(k, 0, -1) ** 0.5
        sources = rng.choice(k, 10, replace=False, p=proximity / proximity.sum())
        lines += [f"{names[source]},{names[k]}" for source in sources]
    (directory / "links.csv").write_text("\n".join(lines))
    return f"{{graph: {{file: links.csv}}, inputs: {inputs}, outputs: {names[-5:]}}}", 20, 5


def write_scenario(directory, shape):
    rng = np.random.default_rng(0)
    if isinstance(shape, int):
        network, inputs, outputs = write_irregular_graph(directory, shape, rng)
    else:
        network, inputs, outputs = f"{{layers: {shape}}}", shape[0], shape[-1]
    column_names = ",".join([*(f"x{k + 1}" for k in range(inputs)), "class"])
    table = np.c_[rng.normal(size=(ROWS, inputs)), np.arange(ROWS) % max(outputs, 2)]
    np.savetxt(directory / "table.csv", table, "%.4g", ",", header=column_names, comments="")
    (directory / "answers.yaml").write_text("delta(h1): 0.1234")
    (directory / "scenario.yaml").write_text(
        f"network: {network}\ndata: {{file: table.csv}}\ntraining: {{epochs: 1, rate: 0.1}}"
    )


def measure_python_api(directory):
    yield "`load`", measure_seconds(neurosim.load, directory / "scenario.yaml")
    sim = neurosim.load(directory / "scenario.yaml")
    yield "`train`, the first epoch", measure_seconds(sim.train, 1)
    yield "`train`, another", measure_seconds(sim.train, 1)
    yield "`predict`", measure_seconds(sim.predict, np.ones((ROWS, len(sim.network.inputs))))
    yield "`save`", measure_seconds(neurosim.save, sim, directory / "saved.yaml")
    yield "`load` of the model", measure_seconds(neurosim.load, directory / "saved.yaml")
    yield "`diagnose`", measure_seconds(neurosim.diagnose, sim)
    yield "`gradcheck`", measure_seconds(neurosim.gradcheck, sim)


def measure_commands(directory):
    def run_command(line):
        process = subprocess.run(
            [sys.executable, "-m", "neurosim", *line.split()],
            cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, text=True,
        )  # fmt: skip
        assert "Traceback" not in process.stderr, process.stderr
        rejections.append(process.returncode == 2)

    rejections = []
    for name, line in COMMANDS.items():
        elapsed_seconds = measure_seconds(run_command, line)
        yield name, None if rejections[-1] else elapsed_seconds


def measure_prompt(directory):
    execute = Interpreter(neurosim.Debugger(neurosim.load(directory / "scenario.yaml"))).execute
    for line in ("goto epoch 3", "finish", "break h1 backward if epoch == 4"):
        execute(line)
    yield "`continue` for an epoch, to a condition", measure_seconds(execute, "continue")
    for line in ("show h1", "explain h1", "why h1", "step", "reverse-step", "goto epoch 2"):
        yield f"`{line}`", measure_seconds(execute, line)


def measure_page(directory):
    sim = neurosim.load(directory / "scenario.yaml")
    with launch_chromium() as browser, serve_in_thread(sim) as server, browser.new_page() as page:
        yield "open", measure_seconds(open_page, page, server.url)
        for name, key in (("step", "ArrowRight"), ("reverse step", "ArrowLeft")):
            yield name, median(page.evaluate(KEY_LATENCY_SCRIPT, key) for _ in range(9)) / 1000


def run_benchmark():
    neurosim.load("xor").train(1, "compiled")  # loads the engine
    interfaces = {
        "Python": measure_python_api,
        "Command": measure_commands,
        "Prompt": measure_prompt,
        "Page": measure_page,
    }
    cells = {}
    for shape in NETWORKS.values():
        with tempfile.TemporaryDirectory() as directory:
            write_scenario(Path(directory), shape)
            for interface, measure in interfaces.items():
                for feature, elapsed_seconds in measure(Path(directory)):
                    cell = (
                        "refused"
                        if elapsed_seconds is None
                        else format_number(round(1000 * elapsed_seconds, 1))
                    )
                    cells.setdefault((interface, feature), []).append(cell)
    print(f"Milliseconds, with a table of {ROWS} rows. A command includes Python's start-up.\n")
    print_header("Interface", "Feature", *NETWORKS)
    for column_names, times in cells.items():
        print_row(*column_names, *times)
