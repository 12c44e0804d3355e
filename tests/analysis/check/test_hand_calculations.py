"""Grading of an independent hand calculation that rounds every value and may make a mistake."""

import random

import numpy as np
import pytest

from neurosim import Network, Simulation, check
from neurosim.core import make_layer_names
from neurosim.explain import Explainer, as_data
from tests.networks import make_random_simulation

FUNCTIONS = {
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda o: o * (1 - o)),
    "tanh": (np.tanh, lambda o: 1 - o * o),
}
EXPECTED_MISTAKES = {
    "early-update": "early-update",
    "no-derivative": "no-derivative",
    "no-hidden-derivative": "no-derivative",
    "error-reversed": "sign",
    "step-subtracted": "sign",
    "bias-subtracted": "bias-threshold",
    "bias-step-subtracted": "bias-threshold",
    "no-bias": "no-bias",
    "bias-not-updated": "bias-not-updated",
    "not-halved": "not-halved",
    "transposed-forward": "transposed",
    "transposed-backward": "transposed",
    "path-forgotten": "path-forgotten",
    "no-rate": "no-rate",
}


class HandCalculation:
    def __init__(self, seed, square=False):
        rng = np.random.default_rng(seed)
        depth = rng.integers(3, 5)
        self.sizes = [int(n) for n in rng.integers(1 + square, 4, 1 if square else depth)]
        self.sizes *= depth if square else 1
        shapes = list(zip(self.sizes, self.sizes[1:], strict=False))
        self.weights = [rng.uniform(-1.5, 1.5, shape).round(1) for shape in shapes]
        self.biases = [rng.uniform(-1, 1, size).round(1) for size in self.sizes[1:]]
        self.x = rng.uniform(-1, 1, self.sizes[0]).round(1)
        self.y = rng.integers(0, 2, self.sizes[-1])
        self.rate = float(rng.choice([0.1, 0.5, 0.9]))
        self.activation = str(rng.choice(list(FUNCTIONS)))
        self.omitted_index = rng.integers(self.sizes[-1])

    def build_simulation(self):
        net = Network.from_matrices(self.weights, self.biases, self.activation)
        return Simulation(net, [self.x], [self.y], rate=self.rate)

    def calculate_answers(self, decimals, mistake=None, steps=1, rounds_products=False):
        self.rounds_products = rounds_products
        weights, biases = list(self.weights), list(self.biases)
        return [
            {
                "epoch": epoch + 1,
                "values": self._calculate_sample(weights, biases, decimals, mistake),
            }
            for epoch in range(steps)
        ]

    def _calculate_sample(self, weights, biases, decimals, mistake):
        f, derivative = FUNCTIONS[self.activation]
        names, sheet = list(make_layer_names(self.sizes).values()), {}
        rate = 1 if mistake == "no-rate" else self.rate

        def write_rounded(keys, values):
            rounded = np.round(values, decimals)
            sheet.update(zip(keys, (f"{v:.{decimals}f}" for v in np.ravel(rounded))))
            return rounded

        def dot(vector, matrix):
            products = vector[:, None] * matrix
            if self.rounds_products:
                products = np.round(products * (1 + 1e-12), decimals)  # a half goes up
            return products.sum(0)

        def get_names(kind, layer):
            return [f"{kind}({name})" for name in names[layer]]

        o = [self.x]
        for k, (w, b) in enumerate(zip(weights, biases), 1):
            b = {"bias-subtracted": -b, "no-bias": 0}.get(mistake, b)
            z = write_rounded(
                get_names("z", k), dot(o[-1], w.T if mistake == "transposed-forward" else w) + b
            )
            o.append(write_rounded(get_names("o", k), f(z)))
        scale = {"not-halved": 2, "error-reversed": -1}.get(mistake, 1)
        write_rounded(["E"], abs(scale) / 2 * ((self.y - o[-1]) ** 2).sum())
        error_sum = scale * (self.y - o[-1])
        for k in range(len(weights), 0, -1):
            is_last = k == len(weights)
            omits_derivative = mistake == "no-derivative" or (
                mistake == "no-hidden-derivative" and not is_last
            )
            delta = write_rounded(
                get_names("delta", k), error_sum * (1 if omits_derivative else derivative(o[k]))
            )
            old, sign = weights[k - 1], -1 if mistake == "step-subtracted" else 1
            new = old + sign * rate * np.outer(o[k - 1], delta)
            weights[k - 1] = write_rounded(
                [f"w({i}, {j})" for i in names[k - 1] for j in names[k]], new
            )
            sign = {"bias-not-updated": 0, "bias-step-subtracted": -1}.get(mistake, sign)
            biases[k - 1] = write_rounded(get_names("bias", k), biases[k - 1] + sign * rate * delta)
            if mistake == "path-forgotten" and is_last:
                delta[self.omitted_index] = 0
            used = {"early-update": weights[k - 1], "transposed-backward": old.T}.get(mistake, old)
            error_sum = dot(delta, used.T)
        return sheet


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_correct_hand_calculations_pass(decimals):
    not_simply_rounded = 0
    for seed in range(60):
        calculation = HandCalculation(seed)
        report = check(
            calculation.build_simulation(),
            calculation.calculate_answers(decimals, steps=1 + seed % 2),
        )
        assert report.passed, report
        not_simply_rounded += any(
            m.answer.value != round(m.exact, decimals) for m in report.answers
        )
    assert not_simply_rounded > 30


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_products_may_be_rounded_and_trailing_zeros_dropped(decimals):
    for seed in range(40):
        calculation = HandCalculation(seed)
        (step,) = calculation.calculate_answers(decimals, rounds_products=True)
        report = check(
            calculation.build_simulation(), {k: f"{float(v):g}" for k, v in step["values"].items()}
        )
        assert report.passed, report


@pytest.mark.parametrize("mistake", EXPECTED_MISTAKES)
def test_injected_mistake_is_identified_if_detectable(mistake):
    detected_count = 0
    for seed in range(6):
        calculation, decimals = HandCalculation(seed, square=True), 2 + seed % 3
        report = check(
            calculation.build_simulation(), calculation.calculate_answers(decimals, mistake)
        )
        if not report.passed:
            assert EXPECTED_MISTAKES[mistake] in report.first_mistake.mistakes, report
            detected_count += 1
    assert detected_count >= 3


@pytest.mark.parametrize("mistake", EXPECTED_MISTAKES)
def test_only_injected_mistake_matches_at_high_precision(mistake):
    calculation = HandCalculation(4, square=True)
    (step,) = calculation.calculate_answers(8, mistake)
    report = check(calculation.build_simulation(), [step])
    assert report.first_mistake.mistakes == [EXPECTED_MISTAKES[mistake]]


@pytest.mark.parametrize("mistake", ["early-update", "no-derivative", "path-forgotten", "no-rate"])
def test_a_mistake_is_named_from_the_final_weights_alone(mistake):
    calculation = HandCalculation(1, square=True)
    (step,) = calculation.calculate_answers(12, mistake)
    weights = {k: f"{float(v):.7f}" for k, v in step["values"].items() if k.startswith("w")}
    assert mistake in check(calculation.build_simulation(), weights).first_mistake.mistakes


@pytest.mark.parametrize("seed", range(21))
def test_a_trace_passes_and_any_one_changed_number_is_found(seed):
    """On any graph, with every loss, shares, batches and optimisers."""
    sim, steps = make_random_simulation(seed), []
    traced = sim.copy()
    for _ in range(2):
        epoch, sample, _ = traced.position
        traced.finish_sample("literal")
        notation = ["bias", "threshold"][seed % 2]
        values = as_data(Explainer.of(traced, notation, None).sample(epoch, sample))["values"]
        steps.append({"epoch": epoch, "sample": sample, "values": values})
    assert check(sim, steps).passed
    name = random.Random(seed).choice(list(values))
    values[name] = f"{values[name] + 0.123:.8f}"
    report = check(sim, steps)
    assert [graded.name for graded in report.answers if graded.verdict != "right"] == [name]
    assert "The right working" in str(report)
