"""Timing and tables, shared by the benchmarks."""

import multiprocessing
import re
from pathlib import Path
from time import perf_counter


def measure_repetition_seconds(*repeats, budget=0.12, rounds=7):
    """Return the best time of one repetition for each `repeat(count)`, after a warm-up.

    The rounds are interleaved, so that a change in system load affects all functions equally.
    """
    counts = [_calibrate_count(repeat, budget) for repeat in repeats]
    times = [[measure_seconds(r, n) / n for r, n in zip(repeats, counts)] for _ in range(rounds)]
    return [min(column) for column in zip(*times)]


def _calibrate_count(repeat, budget):
    repeat(1)
    count = 1
    while (elapsed_seconds := measure_seconds(repeat, count)) < budget / 4:
        count *= 4
    count = max(1, round(count * budget / elapsed_seconds))
    repeat(count)  # a peer may compile anew for each count
    return count


def measure_seconds(function, *arguments):
    start = perf_counter()
    function(*arguments)
    return perf_counter() - start


def run_in_subprocess(function, *arguments):
    """Return the result of `function` and the peak memory of its process in GB (Linux only)."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_run_with_peak_memory, [function, *arguments])


def _run_with_peak_memory(function, *arguments):
    result = function(*arguments)
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return result, int(kilobytes) / 1e6


def format_number(number):
    """Return `number` with three significant digits."""
    return f"{float(f'{number:.3g}'):,g}" if number < 1e6 else f"{number:,.0f}"


def print_header(*column_names):
    print_row(*column_names)
    print("|" + "---|" * len(column_names))


def print_row(*cells):
    print(
        "|",
        " | ".join(c if isinstance(c, str) else format_number(c) for c in cells),
        "|",
        flush=True,
    )
