"""How often `diagnose` names a planted cause, and how often it raises a false alarm.

Each case is a random layered network that fits its data, with one setting made wrong.
"""

import json
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from neurosim import DivergenceError, diagnose, load
from neurosim.scenario import list_examples, read_scenario

SEED_COUNT = 4
# Findings that describe a result, and so are neither a true nor a wrong cause.
SYMPTOM_KINDS = {"diverged", "constant", "stalled", "dead", "saturated", "vanishing", "exploding"}
# By planted cause: the kind that names it, and a function from the hidden sizes to the overrides.
CAUSES = {
    "high rate": ("rate-too-high", lambda _: {"training.rate": 30.0}),
    "low rate": ("slow", lambda _: {"training.rate": 1e-5}),
    "few epochs": ("slow", lambda _: {
        "training.epochs": 1, "training.batch": "all", "training.average": True,
    }),
    "small weights": ("small-weights", lambda sizes: {
        "network.hidden": (sizes * 3)[:3], "network.init": {"uniform": [-0.003, 0.003]},
    }),
    "large weights": ("large-weights", lambda _: {"network.init": {"uniform": [-40, 40]}}),
    "equal weights": ("twins", lambda _: {"network.init": {"uniform": [0.3, 0.3]}}),
    "no biases": ("no-bias", lambda _: {"network.biases": False, "network.activation": "tanh"}),
    "linear layers": ("affine", lambda _: {"network.activation": "linear"}),
    "one neuron": ("too-narrow", lambda _: {"network.hidden": [1]}),
    "deep sigmoids": ("vanishing", lambda sizes: {
        "network.hidden": sizes[:1] * 7, "network.activation": "sigmoid",
    }),
    "dead ReLUs": ("dead", lambda sizes: {
        "network.activation": "relu", "network.biases": [-8.0] * len(sizes) + [0.0],
    }),
    "high l2": ("l2-too-high", lambda _: {"training.l2": 0.3}),
    "high l1": ("l1-too-high", lambda _: {"training.l1": 0.2}),
    "tight clip": ("clip-too-low", lambda _: {"training.clip": 1e-5}),
    "high momentum": ("momentum-too-high", lambda _: {"training.momentum": 0.999}),
    "sorted rows": ("sorted", lambda _: {"training.shuffle": False}),
    "unscaled inputs": ("unscaled", lambda _: {"data.scale": False}),
}  # fmt: skip


def write_scenario(directory, seed, is_sorted=False, is_unscaled=False):
    """Write a scenario whose task needs biases and a hidden layer. Return it and its sizes."""
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(int(rng.integers(120, 240)), int(rng.integers(2, 4))))
    radii = np.hypot(inputs[:, 0], inputs[:, 1])
    is_regression = seed % 3 == 2
    targets = radii if is_regression else (radii > np.median(radii)).astype(int)
    table = np.column_stack([inputs * 200 + 1000 if is_unscaled else inputs, targets])
    rows = table[targets.argsort(kind="stable")] if is_sorted else table
    np.savetxt(directory / "table.csv", rows, "%.6g", ",")
    sizes = rng.integers(6, 13, int(rng.integers(1, 3))).tolist()
    network = {
        "hidden": sizes,
        "activation": str(rng.choice(["tanh", "relu"])),
        "output_activation": "linear" if is_regression else "sigmoid",
    }
    loss = "half_squared" if is_regression else "cross_entropy"
    training = {"loss": loss, "rate": 0.02 if is_regression else 0.05, "epochs": 60, "seed": seed}
    path = directory / "scenario.json"
    path.write_text(
        json.dumps({"network": network, "data": {"file": "table.csv"}, "training": training})
    )
    return path, sizes


def diagnose_scenario(source, overrides=None, budget=1.0):
    sim = load(source, overrides)
    start = sim.checkpoint()
    with suppress(DivergenceError):
        sim.train()
    return diagnose(sim, start, budget=budget)


def grade_cause(directory, cause, seed, budget=1.0):
    """Return "true", "vague", "wrong", or "harmless" if the network fits despite `cause`."""
    expected, make_overrides = CAUSES[cause]
    path, sizes = write_scenario(directory, seed, expected == "sorted", expected == "unscaled")
    diagnosis = diagnose_scenario(path, make_overrides(sizes), budget)
    if diagnosis.fits:
        return "harmless", diagnosis
    if set(diagnosis.kinds) - SYMPTOM_KINDS - {expected}:
        return "wrong", diagnosis
    return "true" if expected in diagnosis.kinds and diagnosis.fixes else "vague", diagnosis


def run_benchmark(seeds=range(SEED_COUNT)):
    total, slowest = Counter(), 0.0
    with TemporaryDirectory() as name:
        for cause in CAUSES:
            counts = Counter()
            for seed in seeds:
                start_time = time.process_time()
                grade, diagnosis = grade_cause(Path(name), cause, seed)
                slowest = max(slowest, time.process_time() - start_time)
                counts[grade] += 1
                if grade in ("vague", "wrong"):
                    print(
                        f"  seed {seed}: {grade}:",
                        diagnosis.kinds,
                        *(f.set for f in diagnosis.fixes),
                    )
            print(f"{cause}: {dict(counts)}", flush=True)
            total += counts
        print(f"total: {dict(total)}; slowest {slowest:.1f} s of processor time")
        healthy = [diagnose_scenario(write_scenario(Path(name), seed)[0]) for seed in seeds]
    healthy += [
        diagnose_scenario(example)
        for example in list_examples()
        if "Fails on purpose" not in (read_scenario(example).spec.description or "")
    ]
    print(f"false alarms: {sum(map(bool, healthy))} of {len(healthy)}")
