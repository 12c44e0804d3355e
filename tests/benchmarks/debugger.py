"""Benchmarks of the debugger: step latency, breakpoint overhead and history memory."""

import random
import tracemalloc
from itertools import pairwise

import numpy as np

from neurosim import Debugger, Network, Simulation
from neurosim.debug import Interpreter
from neurosim.debug.console.prompt import collect_and_freeze
from tests.benchmarks.timing import format_number, measure_seconds, print_header, print_row

ROWS, EPOCHS = 2000, 500  # a million samples
FALSE_CONDITION = "abs(delta(h1)) > 1e9 or w(x1, h1) > 1e9 or E < 0"


def create_simulation(network, rows=ROWS, epochs=EPOCHS, **options):
    generator = np.random.default_rng(0)
    inputs = generator.random((rows, len(network.inputs)))
    targets = generator.random((rows, len(network.outputs)))
    return Simulation(network, inputs, targets, rate=0.05, epochs=epochs, shuffle=True, **options)


def build_chain(length):
    network = Network()
    names = [network.add_input("x").name]
    names += [network.add_neuron(f"h{k}", "tanh").name for k in range(1, length)]
    names.append(network.add_output("y").name)
    network.add_links(pairwise(names))
    return network


def measure_worst_latencies(sim, position_count):
    """Return the worst latency of `goto`, `step` and `reverse-step` after a complete run."""
    execute, rng = Interpreter(Debugger(sim)).execute, random.Random(0)

    def measure_command(line):
        collect_and_freeze()  # as the prompt does before it reads a line
        return measure_seconds(execute, line)

    execute("continue")
    goto_times, steps, reverse_steps = [], [], []
    for k in range(position_count):
        # Every second position starts an epoch. The reverse steps enter the previous sample.
        epoch, sample = rng.randint(2, sim.options.epochs), rng.randint(1, sim.schedule.size)
        goto_times.append(measure_command(f"goto epoch {epoch} sample {sample if k % 2 else 1}"))
        steps += [measure_command("step") for _ in range(3)]
        reverse_steps += [measure_command("reverse-step") for _ in range(4)]
        execute(f"reverse-step {sim.events_per_sample - 2}")
        reverse_steps += [measure_command("reverse-step") for _ in range(2)]
    return max(goto_times), max(steps), max(reverse_steps)


def measure_condition_overhead(sizes, **shape):
    """Return the ratio of the best run times with and without a conditional breakpoint."""
    baseline_times, conditional_times = [], []
    for _ in range(3):
        baseline_times.append(
            measure_seconds(create_simulation(Network.layered(sizes), **shape).train)
        )
        debugger = Debugger(create_simulation(Network.layered(sizes), **shape))
        debugger.break_("h1", "backward", FALSE_CONDITION)
        conditional_times.append(measure_seconds(debugger.continue_))
    return min(conditional_times) / min(baseline_times)


def measure_history_megabytes():
    """Return the peak memory of a run whose checkpoints exceed the memory budget."""
    debugger = Debugger(
        create_simulation(Network.layered([784, 100, 10]), 500, 60, optimizer="adam")
    )
    debugger.continue_(samples=500)
    tracemalloc.start()
    debugger.continue_()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def run_benchmark():
    create_simulation(Network.layered([2, 2, 1]), epochs=1).train(
        engine="compiled"
    )  # loads the engine
    print_header("Debugger", "Measured", "Target")
    for name, sim, position_count, targets in (
        ("64-32-10, a million samples", create_simulation(Network.layered([64, 32, 10])), 30, True),
        ("784-100-10", create_simulation(Network.layered([784, 100, 10]), 500, 40), 4, False),
        ("a chain of 5,000 neurons", create_simulation(build_chain(5000), 100, 40), 4, False),
    ):
        times = measure_worst_latencies(sim, position_count)
        for command, time, limit in zip(("goto", "step", "reverse-step"), times, (1000, 50, 50)):
            target = f"{limit:,} ms" if targets else ""
            print_row(f"Slowest `{command}`, {name}", f"{format_number(1000 * time)} ms", target)
    for sizes, shape in (([64, 32, 10], {}), ([2, 2, 1], {"rows": 4, "epochs": 1_000_000})):
        name, ratio = "-".join(map(str, sizes)), measure_condition_overhead(sizes, **shape)
        print_row(
            f"`continue` with a condition against `train`, {name}", f"{format_number(ratio)}×", "2×"
        )
    peak = measure_history_megabytes()
    print_row("Peak memory of history, 784-100-10 with Adam", f"{format_number(peak)} MB", "256 MB")


if __name__ == "__main__":
    run_benchmark()
