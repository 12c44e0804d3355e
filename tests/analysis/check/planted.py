"""Backpropagation in plain NumPy, as people write it, with mistakes that can be planted.

`python -m tests.analysis.check.planted` prints the counts that docs/check.md reports.
"""

from collections import Counter
from itertools import pairwise

import numpy as np

from neurosim import Network, Simulation, check

FUNCTIONS = {
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda o: o * (1 - o)),
    "tanh": (np.tanh, lambda o: 1 - o * o),
    "relu": (lambda z: np.maximum(z, 0), lambda o: 1.0 * (o > 0)),
    "linear": (lambda z: z, np.ones_like),
}
OUTPUT_ACTIVATIONS = {"cross_entropy": "sigmoid", "softmax": "linear"}
SQUARED = {"loss": "half_squared", "output": "sigmoid"}
# Each mistake, with the settings in which it can occur.
SETTINGS = {
    "sigmoid-derivative": {"hidden": "tanh"},
    "tanh-not-squared": {"hidden": "tanh"},
    "derivative-kept": {"loss": "cross_entropy"},
    "softmax-diagonal": {"loss": "softmax"},
    "softmax-axis": {"loss": "softmax"},
    "softmax-whole-batch": {"loss": "softmax"},
    "softmax-twice": {"loss": "softmax"},
    "bias-summed": {},
    "broadcast-targets": {**SQUARED, "output_count": 1},
    "z-for-o": {},
    "wrong-count": {"average": True},
    "relu-mask": {"hidden": "relu"},
    "not-zeroed": {},
    "no-penalty": {"l2": 0.1},
    "penalty-sign": {"l2": 0.1},
    "derivative-of-gradient": {"hidden": "sigmoid"},
    "raw-error": SQUARED,
    "early-update": {},
    "no-derivative": {},
    "wrong-derivative": {"hidden": "sigmoid"},
    "transposed": {"is_square": True},
    "no-bias": {},
    "sign": {},
    "not-halved": SQUARED,
    "mean": {"average": False},
    "sum": {"average": True},
    "no-rate": {},
    "bias-not-updated": {},
}
UNKNOWN_MISTAKES = ["scaled-delta", "shifted-z", "reversed-samples", "squared-input"]
ARRAY_SETS = [
    ["z", "o", "delta", "error", "gradients", "bias_gradients", "weights", "biases"],
    ["gradients", "bias_gradients", "weights", "biases"],
    ["weights", "biases"],
]


def softmax(z, axis=1):
    e = np.exp(z - z.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


class Program:
    """A seeded random network with its data. Its δ is +∂E/∂z."""

    def __init__(self, seed, is_square=False, output_count=None, **settings):
        rng = np.random.default_rng(seed)
        sizes = rng.integers(2, 9, rng.integers(3, 6))
        sizes[-1] = output_count or sizes[-1]
        if is_square:
            sizes[-2] = sizes[-1]
        n = int(rng.choice([k for k in range(3, 13) if k != sizes[0]]))
        self.loss = settings.get("loss", str(rng.choice(["half_squared", *OUTPUT_ACTIVATIONS])))
        hidden = settings.get("hidden", str(rng.choice(["sigmoid", "tanh", "relu"])))
        output = settings.get("output", str(rng.choice(["sigmoid", "linear"])))
        self.activations = [hidden] * (len(sizes) - 2) + [OUTPUT_ACTIVATIONS.get(self.loss, output)]
        self.average = settings.get("average", bool(rng.integers(2)))
        self.l2, self.rate = settings.get("l2", 0.0), float(rng.choice([0.1, 0.3]))
        dtype = [np.float64, np.float32][rng.integers(2)]
        self.weights = [rng.normal(0, 0.7, shape).astype(dtype) for shape in pairwise(sizes)]
        self.biases = [rng.normal(0.2, 0.4, size).astype(dtype) for size in sizes[1:]]
        self.x = rng.normal(size=(n, sizes[0])).astype(dtype)
        self.y = rng.random((n, sizes[-1])).astype(dtype)
        if self.loss == "softmax":
            self.y = np.eye(sizes[-1], dtype=dtype)[rng.integers(sizes[-1], size=n)]
        self.has_columns, self.is_alternative = map(bool, rng.integers(2, size=2))
        self.stale_gradients = [0] * len(sizes), [0] * len(sizes)

    def build_simulation(self):
        network = Network.from_matrices(self.weights, self.biases, self.activations, "in_out")
        options = {key: getattr(self, key) for key in ("loss", "average", "l2", "rate")}
        return Simulation(network, self.x, self.y, batch="all", **options)

    def run_step(self, bug=None):
        z, o, n = [self.x], [self.x], len(self.x)
        for w, b, activation in zip(self.weights, self.biases, self.activations):
            z.append(o[-1] @ w + {"no-bias": 0, "shifted-z": b + 0.37}.get(bug, b))
            o.append(FUNCTIONS[activation][0](z[-1]))
        if self.loss == "softmax":
            o[-1] = softmax(z[-1], {"softmax-axis": 0, "softmax-whole-batch": None}.get(bug, 1))
            o[-1] = softmax(o[-1]) if bug == "softmax-twice" else o[-1]
        p, y = o[-1], self.y
        difference = p - y[:, 0] if bug == "broadcast-targets" else p - y
        error = (difference**2).sum() / 2
        if bug == "broadcast-targets":
            difference = difference.sum(1, keepdims=True)
        delta = difference * FUNCTIONS[self.activations[-1]][1](p)
        if self.loss != "half_squared":
            complement = 0 if self.loss == "softmax" else (1 - y) * np.log(1 - p)
            error, delta = -(y * np.log(p) + complement).sum(), difference
        factors = {"derivative-kept": p * (1 - p), "not-halved": 2, "scaled-delta": 0.37}
        delta = -y / p * p * (1 - p) if bug == "softmax-diagonal" else delta * factors.get(bug, 1)
        count = n if self.average else 1
        divisor = {"mean": n, "sum": 1, "wrong-count": self.x.shape[1]}.get(bug, count)
        penalty = self.l2 * {"no-penalty": 0, "penalty-sign": -1}.get(bug, 1)
        rate = 1 if bug == "no-rate" else self.rate
        layers, incoming = [], difference
        for k, (w, b) in reversed(list(enumerate(zip(self.weights, self.biases)))):
            x = {"z-for-o": z[k], "reversed-samples": o[k][::-1], "squared-input": o[k] ** 2}
            dw = x.get(bug, o[k]).T @ delta / divisor + penalty * w + self.stale_gradients[0][k]
            db = delta.sum(0) / divisor + self.stale_gradients[1][k]
            if bug == "bias-summed":
                db = delta.sum() / divisor
            dw, db = (-dw, -db) if bug == "sign" else (dw, db)
            new_b = b if bug == "bias-not-updated" else b - rate * db
            layers.insert(0, (delta, dw, db, w - rate * dw, new_b))
            is_transposed = bug == "transposed" and len(w) == len(w.T)
            w = w - rate * dw if bug == "early-update" else w.T if is_transposed else w
            incoming = (incoming if bug == "raw-error" else delta) @ w.T
            delta = self._apply_derivative(bug, incoming, z[k], o[k])
        names = "delta", "gradients", "bias_gradients", "weights", "biases"
        error = error / count + self.l2 / 2 * sum((w * w).sum() for w in self.weights)
        return {"z": z[1:], "o": o[1:], "error": error, **dict(zip(names, zip(*layers)))}

    def _apply_derivative(self, bug, incoming, z, o):
        function, derivative = FUNCTIONS[self.activations[0]]
        if bug == "derivative-of-gradient":
            return derivative(incoming) if self.is_alternative else derivative(function(incoming))
        return incoming * {
            "sigmoid-derivative": o * (1 - o),
            "tanh-not-squared": 1 - o,
            "relu-mask": incoming > 0,
            "no-derivative": 1,
            "wrong-derivative": derivative(z if self.is_alternative else function(o)),
        }.get(bug, derivative(o))

    def check_step(self, bug=None, names=ARRAY_SETS[0]):
        if bug == "not-zeroed":
            first = self.run_step()
            self.weights, self.biases = first["weights"], first["biases"]
            self.stale_gradients = first["gradients"], first["bias_gradients"]
        arrays = {name: value for name, value in self.run_step(bug).items() if name in names}
        if self.has_columns:
            for name in arrays.keys() - {"error"}:
                arrays[name] = [np.atleast_2d(array).T for array in arrays[name]]
            arrays["samples"] = "columns"
        return check(self.build_simulation(), opposite_delta=True, **arrays)


def classify_report(bug, seed):
    """Return how `check` answers `bug` in the program with `seed`."""
    report = Program(seed, **SETTINGS.get(bug, {})).check_step(bug, ARRAY_SETS[seed % 3])
    if report.passed:
        return "passed"
    names = report.first_mistake.mistakes
    if bug in names:
        return "true" if names == [bug] else "true among several"
    return "wrong" if names else "vague"


if __name__ == "__main__":
    for label, bugs, seed_count in (
        ("known", SETTINGS, 15),
        ("unknown", UNKNOWN_MISTAKES, 15),
        ("none", [None], 150),
    ):
        results = {(b, s): classify_report(b, s) for b in bugs for s in range(seed_count)}
        print(label, dict(Counter(results.values())))  # noqa: T201
        expected = {"known": "true", "unknown": "vague", "none": "passed"}[label]
        print({key: result for key, result in results.items() if result != expected})  # noqa: T201
