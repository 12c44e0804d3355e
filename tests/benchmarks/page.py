"""Latency of the live page in Chromium, from the key press to the painted frame."""

from statistics import median

import numpy as np

from neurosim import Network, Simulation
from tests.benchmarks.timing import print_header, print_row
from tests.view.browser import CHROMIUM, launch_chromium, open_page, serve_in_thread

# Presses a key, and gives the milliseconds until a request's last reply has been painted.
KEY_LATENCY_SCRIPT = """async (key) => {
  const began = performance.now();
  document.querySelector(".neurosim").dispatchEvent(new KeyboardEvent("keydown", { key }));
  const pause = (wait) => new Promise((resolve) => wait(resolve));
  while (document.querySelector(".neurosim[aria-busy=true]")) await pause(setTimeout);
  await pause(requestAnimationFrame);
  await pause(setTimeout);
  return performance.now() - began;
}"""
PAUSE_COUNT = 10


def create_simulation(sizes):
    random = np.random.default_rng(0)
    inputs, classes = random.random((1000, sizes[0])), random.integers(sizes[-1], size=1000)
    targets = np.eye(sizes[-1])[classes]
    return Simulation(Network.layered(sizes), inputs, targets, rate=0.05, epochs=100_000)


def measure_latencies(page, sim):
    """Yield the latencies in milliseconds of stepping, reverse stepping and pausing."""
    events = range(sim.events_per_sample)
    yield "step", [page.evaluate(KEY_LATENCY_SCRIPT, "ArrowRight") for _ in events]
    yield "reverse step", [page.evaluate(KEY_LATENCY_SCRIPT, "ArrowLeft") for _ in events]
    page.select_option("select", "full")
    for name, key in ("pause at full speed", " "), ("pause `continue`", "c"):
        times = []
        for attempt in range(PAUSE_COUNT):
            page.keyboard.press(key)
            page.wait_for_timeout(400 + 7 * attempt)
            times.append(page.evaluate(KEY_LATENCY_SCRIPT, " "))
        yield name, times


def run_benchmark():
    if CHROMIUM is None:
        print("The page was not measured: there is no `chromium` on PATH.")
        return
    print_header("Network", "From the key to the picture", "Median (ms)", "Slowest (ms)")
    with launch_chromium() as browser:
        for sizes in [64, 32, 10], [784, 100, 10]:
            with (
                serve_in_thread(sim := create_simulation(sizes)) as server,
                browser.new_page() as page,
            ):
                for action, times in measure_latencies(open_page(page, server.url), sim):
                    print_row("-".join(map(str, sizes)), action, median(times), max(times))


if __name__ == "__main__":
    run_benchmark()
