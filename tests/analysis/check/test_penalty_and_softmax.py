"""Answers whose expected value depends on the l2 penalty or on the softmax."""

import numpy as np
import pytest

from neurosim import Network, Simulation, check
from tests.analysis.check.test_arrays import BIASES, WEIGHTS, X, Y, build_simulation, compute_arrays
from tests.helpers import run_cli


def build_one_weight_simulation(sample_count=1, **options):
    """w = 2, x = 1 and target 0, so E = 2, ∂E/∂w = 2, and the penalty and λ·w are 0.2."""
    net = Network.from_matrices([[[2.0]]], None, "linear")
    return Simulation(net, [[1]] * sample_count, [0] * sample_count, rate=0.1, l2=0.1, **options)


@pytest.mark.parametrize(
    ("value", "expected"),
    [(2.2, None), (2.0, "no-penalty"), (2.4, "penalty-doubled"), (1.8, "penalty-sign")],
)
def test_gradient_and_loss_include_the_penalty(value, expected):
    sim = build_one_weight_simulation()
    for report in (
        check(sim, gradients=[[[value]]]),
        check(sim, error=value),
        check(sim, {"grad(x1, y1)": f"{value:.4f}"}),
    ):
        assert report.passed == (expected is None)
        if expected:
            assert report.first_mistake.mistakes == [expected]
            assert "but it is 2.2." in str(report)
            assert "= 0.2\n" in str(report)


def test_exclude_penalty_changes_the_gradient_but_not_the_update():
    sim = build_one_weight_simulation()
    assert check(sim, {"grad(x1, y1)": "2.2000", "w(x1, y1)": "1.7800", "E": "2.0000"})
    assert check(sim, {"grad(x1, y1)": "2.0000", "w(x1, y1)": "1.7800"}, exclude_penalty=True)
    assert not check(sim, gradients=[[[2.2]]], exclude_penalty=True)
    report = check(sim, {"grad(x1, y1)": "2.0000", "w(x1, y1)": "1.8000"})
    assert [graded.verdict for graded in report.answers] == ["wrong", "follows"]
    assert "--exclude-penalty" in str(report)
    assert check(sim, {"w(x1, y1)": "1.8000"}).first_mistake.mistakes == ["no-penalty"]


def test_exclude_penalty_on_the_command_line(tmp_path):
    (tmp_path / "a.yaml").write_text("grad(h1, o1): 0.082167")  # Mazur's figure
    arguments = "check", "mazur", tmp_path / "a.yaml", "--set", "training.l2=0.1"
    assert "but it is 0.122167" in run_cli(*arguments, status=1).stdout
    assert run_cli(*arguments, "--exclude-penalty").exit_code == 0


def test_penalty_is_counted_once_per_batch_and_per_shared_weight():
    sim = build_one_weight_simulation(2, batch=2)
    assert check(sim, gradients=[[[4.2]]], error=4.2)
    assert check(sim, {"grad(x1, y1)": "2.0000"})
    net = Network()
    net.add_neuron("y", activation="linear", bias=0)
    for name in "ab":
        net.add_input(name)
        net.link(name, "y", 2.0, share="w")
    net.set_outputs(["y"])
    assert check(Simulation(net, [[1, 1]], [0], l2=0.1), {"grad(a, y)": "8.2000"})


def test_negated_gradient_with_penalty_is_named():
    gradients = [g - 0.1 * w for g, w in zip(compute_arrays("sign")["gradients"], WEIGHTS)]
    assert check(build_simulation(l2=0.1), gradients=gradients).first_mistake.mistakes == ["sign"]


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("exclude_penalty", [False, True])
def test_penalty_agrees_with_pytorch(average, exclude_penalty):
    torch = pytest.importorskip("torch")
    w1, w2, b1, b2 = (torch.tensor(a, requires_grad=True) for a in (*WEIGHTS, *BIASES))
    o = ((torch.tensor(X) @ w1 + b1).sigmoid() @ w2 + b2).sigmoid()
    loss = (o - torch.tensor(Y)).square().sum() / 2 / (len(X) if average else 1)
    if not exclude_penalty:
        loss = loss + 0.3 / 2 * (w1.square().sum() + w2.square().sum())
    loss.backward()
    arrays = {"error": loss, "gradients": [w1.grad, w2.grad], "bias_gradients": [b1.grad, b2.grad]}
    sim = build_simulation(l2=0.3, average=average)
    assert check(sim, **arrays, exclude_penalty=exclude_penalty)
    assert not check(sim, **arrays, exclude_penalty=not exclude_penalty)


def build_softmax_simulation(*logits):
    net = Network.from_matrices([[logits]], None, "linear")
    return Simulation(net, [[1]], [[1, 0]], loss="softmax")


@pytest.mark.parametrize(
    "output",
    [[0.7, 0.3], [0.8808, 0.5], [1, 1], [1, 0], [7.389, 1], [np.nan, 0], [1.5, -0.5]],
)
def test_wrong_probabilities_are_compared_with_probabilities(output):
    report = check(build_softmax_simulation(2, 0), o=[output])
    assert not report.passed
    assert [graded.exact for graded in report.answers] == pytest.approx([0.8808, 0.1192], abs=1e-4)


@pytest.mark.parametrize(
    "arrays", [{"o": [[-2, 0]]}, {"o": [[2, 0.5]]}, {"o": [[0.2, 0.1]], "z": [[0.2, 0.1]]}]
)
def test_wrong_logits_are_compared_with_logits(arrays):
    report = check(build_softmax_simulation(2, 0), **arrays)
    assert not report.passed
    assert {graded.exact for graded in report.answers} == {2, 0}


def test_correct_logits_pass_even_if_they_sum_to_one():
    assert check(build_softmax_simulation(0.7, 0.3), o=[[0.7, 0.3]])
