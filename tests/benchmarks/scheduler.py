"""The scheduler against micrograd, which also has an object for each step of the arithmetic."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from micrograd.nn import MLP

from neurosim import Network, Simulation
from tests.benchmarks.timing import (
    format_number,
    measure_repetition_seconds,
    measure_seconds,
    print_header,
    print_row,
)


def prepare_micrograd(sizes, inputs, targets, rate):
    """Return a trainer with ReLU and linear outputs, since micrograd has no sigmoid."""
    model = MLP(sizes[0], sizes[1:])
    parameters, samples = model.parameters(), list(zip(inputs.tolist(), targets.tolist()))

    def repeat(epochs):
        for x, y in samples * epochs:
            outputs = model(x) if sizes[-1] > 1 else [model(x)]
            error = 0.5 * sum((o - target) ** 2 for o, target in zip(outputs, y))
            for parameter in parameters:
                parameter.grad = 0.0
            error.backward()
            for parameter in parameters:
                parameter.data -= rate * parameter.grad

    return repeat


def prepare_python_command(*arguments):
    def repeat(count):
        for _ in range(count):
            subprocess.run([sys.executable, *arguments], capture_output=True, check=True)

    return repeat


def run_benchmark():
    print("One sample's step, µs.\n")
    print_header("Shape", "Scheduler", "micrograd", "Lead")
    rng, rate, count = np.random.default_rng(0), 1e-4, 16
    for sizes in ([2, 2, 1], [64, 32, 10]):
        inputs, targets = rng.random((count, sizes[0])), rng.random((count, sizes[-1]))
        sim = Simulation(Network.layered(sizes, "relu", "linear"), inputs, targets, rate=rate)
        repeats = (
            partial(sim.train, engine="literal"),
            prepare_micrograd(sizes, inputs, targets, rate),
        )
        neurosim_time, peer_result = (
            1e6 * time / count for time in measure_repetition_seconds(*repeats)
        )
        print_row(
            "-".join(map(str, sizes)),
            neurosim_time,
            peer_result,
            f"{format_number(peer_result / neurosim_time)}x",
        )

    print("\nStart-up, s.\n")
    print_header("`neurosim trace mazur`", "`import numpy, networkx`", "Ratio")
    trace, imports = measure_repetition_seconds(
        prepare_python_command("-m", "neurosim", "trace", "mazur"),
        prepare_python_command("-c", "import numpy, networkx"),
    )
    print_row(trace, imports, f"{format_number(trace / imports)}x")

    print("\n`neurosim train xor --engine compiled`, s.\n")
    print_header("The first time, which compiles", "From then on")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        train = prepare_python_command("-m", "neurosim", "train", "xor", "--engine", "compiled")
        print_row(measure_seconds(train, 1), *measure_repetition_seconds(train))
