"""Mistakes that are planted in independent NumPy code, and the shapes of its arrays."""

import numpy as np
import pytest

from neurosim import InputError, Network, Simulation, check
from neurosim.analysis.check.mistakes import MISTAKES
from tests.analysis.check.planted import SETTINGS, UNKNOWN_MISTAKES, Program, classify_report
from tests.analysis.check.test_arrays import BIASES, WEIGHTS, X, Y, build_simulation, compute_arrays


@pytest.mark.parametrize("bug", SETTINGS)
def test_known_mistake_is_named(bug):
    assert {classify_report(bug, seed) for seed in range(3)} <= {"true", "true among several"}


@pytest.mark.parametrize("bug", UNKNOWN_MISTAKES)
def test_unknown_mistake_is_not_given_a_name(bug):
    assert {classify_report(bug, seed) for seed in range(3)} == {"vague"}


def test_correct_programs_pass():
    assert all(Program(seed, l2=seed % 2 / 10).check_step() for seed in range(30))


def test_every_mistake_is_documented(request):
    manual = (request.config.rootpath / "docs/check.md").read_text("utf-8")
    assert [name for name in MISTAKES if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda a: 0.37 * a, "yours is 0.37 times the right value"),
        (lambda a: -a, "yours is the right value with the opposite sign"),
        (lambda a: 3 * a.T, "yours is 3 times the transpose of the right array"),
        (lambda a: a.sum(0) + 0 * a, "yours is the sum of the right array over the sources"),
        (lambda a: a - 0.5, "yours is the right value minus 0.5"),
        (lambda a: a * [1, 0.3, 1], "only the neuron at index 1 differs"),
        (lambda a: a + np.eye(3), "it differs in 3 of 9 values"),
    ],
)
def test_report_has_the_relation_to_the_right_array(change, expected):
    first, second = compute_arrays()["gradients"]
    report = check(build_simulation(), gradients=[first, change(second)])
    assert f"In gradients[1], {expected}." in str(report)


def test_working_is_that_of_the_wrong_sample():
    arrays = compute_arrays()
    arrays["delta"][1][1] += 0.1
    report = check(build_simulation(), delta=arrays["delta"])
    assert report.first_mistake.sample == 2
    assert f"({Y[1, 2]:.8g} − " in str(report)
    assert "only the sample at index 1 differs" in str(report)


def test_small_wrong_step_is_found_and_shown_for_the_whole_batch():
    gradients = compute_arrays()["gradients"]
    right, wrong = ([w - rate * g for w, g in zip(WEIGHTS, gradients)] for rate in (1e-4, 1.3e-4))
    assert check(build_simulation(rate=1e-4), weights=right)
    report = check(build_simulation(rate=1e-4), weights=wrong)
    assert "In the step of weights[1], yours is 1.3 times the right value" in str(report)
    working = str(report).partition("The right working")[2]
    assert f"{right[1][0, 0]:.7f}"[:-1] in working


def test_transposed_shape_gets_the_argument_that_reads_it():
    arrays = compute_arrays()
    with pytest.raises(InputError, match='samples="columns"'):
        check(build_simulation(), o=[a.T for a in arrays["o"]])
    with pytest.raises(InputError, match='layout="out_in"'):
        check(build_simulation(), gradients=[a.T for a in arrays["gradients"]])


def test_wrong_shape_is_accepted_only_if_a_mistake_explains_it():
    delta = compute_arrays()["delta"][1]
    report = check(build_simulation(), bias_gradients=[None, -delta.sum(1)])
    assert report.first_mistake.mistakes == ["bias-summed"]
    with pytest.raises(InputError, match=r"has shape \(5,\), but must have \(3,\)"):
        check(build_simulation(), bias_gradients=[None, np.ones(5)])
    sim = Simulation(Network.from_matrices([WEIGHTS[0][:, :1]], None, "linear"), X, Y[:, 0])
    report = check(sim, delta=[Y[:, 0] - X @ WEIGHTS[0][:, :1]])
    assert report.first_mistake.mistakes == ["broadcast-targets"]


def test_dropout_masks_come_from_the_zeros_of_o():
    network = Network.from_matrices(WEIGHTS, BIASES, ["tanh", "linear"])
    for name in ("h1", "h2", "h3"):
        network[name].dropout = 0.4
    sim = Simulation(network, X, Y)
    mask = (np.random.default_rng(1).random((5, 3)) > 0.4) / 0.6
    h = np.tanh(X @ WEIGHTS[0] + BIASES[0])
    d2 = Y - (h * mask) @ WEIGHTS[1] - BIASES[1]
    d1 = d2 @ WEIGHTS[1].T * (1 - h * h)
    assert check(sim, o=[h * mask, None], delta=[d1 * mask, d2])
    report = check(sim, o=[h * mask, None], delta=[d1, d2])
    assert report.first_mistake.mistakes == ["dropout-not-in-delta"]
    with pytest.raises(InputError, match="dropout masks of h1"):
        check(sim, delta=[d1 * mask, d2])
