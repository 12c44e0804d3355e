"""Overhead of a sweep, and its speedup on two cores."""

import subprocess
import sys
from functools import partial

import neurosim
from tests.benchmarks.timing import measure_seconds, print_header, print_row

SEEDS, EPOCHS = 1_000, 5_000
SHORT_RUNS = ("xor", f"--epochs={EPOCHS}", f"--vary=training.seed=1..{SEEDS}")
LONG_RUNS = ("digits", "--epochs=3000", "--vary=training.seed=1..16")


def measure_command_seconds(arguments, jobs, rounds):
    """Return the run time of `neurosim sweep`, including start-up."""
    command = [sys.executable, "-m", "neurosim", "sweep", *arguments, f"--jobs={jobs}"]
    sweep = partial(subprocess.run, command, check=True, capture_output=True)
    return min(measure_seconds(sweep) for _ in range(rounds))


def measure_engine_seconds(rounds):
    """Return the engine's time for as many samples as the sweep trains, in a single run."""
    neurosim.load("xor").train(1, "compiled")
    return min(
        measure_seconds(neurosim.load("xor").train, SEEDS * EPOCHS, "compiled")
        for _ in range(rounds)
    )


def run_benchmark():
    print_header("Sweep", "Seconds", "Against", "Seconds", "Ratio", "Target")
    engine, sweep_time = (
        measure_engine_seconds(rounds=3),
        measure_command_seconds(SHORT_RUNS, jobs=1, rounds=3),
    )
    print_row(
        f"{SEEDS:,} seeds of `xor`, {EPOCHS:,} epochs, one core", sweep_time,
        "the engine alone", engine, f"{sweep_time / engine:.2f}x as long", "at most 3x",
    )  # fmt: skip
    one_core_time, two_core_time = (
        measure_command_seconds(LONG_RUNS, jobs, rounds=1) for jobs in (1, 2)
    )
    print_row(
        "16 seeds of `digits`, 3,000 epochs, two cores", two_core_time,
        "one core", one_core_time, f"{one_core_time / two_core_time:.2f}x as fast", "at least 1.7x",
    )  # fmt: skip
