"""Grading of arrays from correct and from faulty user code."""

import numpy as np
import pytest

from neurosim import InputError, Network, Simulation, check

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(5, 4)), rng.random((5, 3))
WEIGHTS = [rng.normal(size=(4, 3)), rng.normal(size=(3, 3))]
BIASES = [rng.normal(size=3), rng.normal(size=3)]


def build_simulation(**options):
    net = Network.from_matrices(WEIGHTS, BIASES)
    return Simulation(net, X, Y, **{"rate": 0.5, "batch": "all", **options})


def compute_arrays(bug=None, rows=slice(None), dtype=np.float64):
    x, y, w1, w2, b1, b2 = (a.astype(dtype) for a in (X[rows], Y[rows], *WEIGHTS, *BIASES))
    z1 = x @ w1 + b1
    h = 1 / (1 + np.exp(-z1))
    z2 = h @ w2 + b2
    o = 1 / (1 + np.exp(-z2))
    d2 = (y - o) * o * (1 - o)
    backward_weights = {"transposed": w2, "early-update": (w2 + 0.5 * h.T @ d2).T}.get(bug, w2.T)
    d1 = d2 @ backward_weights * (1 if bug == "no-derivative" else h * (1 - h))
    scale = {"mean": -1 / len(x), "sign": 1}.get(bug, -1)
    return {
        "z": [z1, z2],
        "o": [h, o],
        "delta": [d1, d2],
        "gradients": [scale * x.T @ d1, scale * h.T @ d2],
        "bias_gradients": [scale * d1.sum(0), scale * d2.sum(0, keepdims=True)],
        "error": ((y - o) ** 2).sum() / 2,
    }


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("batch", [1, "all"])
def test_right_code_passes(dtype, batch):
    report = check(build_simulation(batch=batch), **compute_arrays(dtype=dtype))
    assert report.counts["right"] == len(report.answers) == 3 * 5 * 6 + 21 + 6 + 1


def test_vectors_and_omitted_layers_are_accepted():
    arrays = compute_arrays(rows=slice(1))
    assert check(build_simulation(), o=[None, arrays["o"][1][0]], gradients=arrays["gradients"])
    assert check(build_simulation(batch=1), gradients=arrays["gradients"])


@pytest.mark.parametrize("bug", ["transposed", "early-update", "no-derivative", "mean", "sign"])
@pytest.mark.parametrize("kinds", [["z", "o", "delta", "gradients"], ["gradients"]])
def test_a_bug_is_named(bug, kinds):
    arrays = compute_arrays(bug)
    report = check(build_simulation(), **{kind: arrays[kind] for kind in kinds})
    assert report.first_mistake.mistakes == [bug]
    assert report.first_mistake.answer.location in str(report)


def test_under_average_the_mean_is_right_and_the_sum_is_not():
    assert check(build_simulation(average=True), gradients=compute_arrays("mean")["gradients"])
    report = check(
        build_simulation(average=True), bias_gradients=compute_arrays()["bias_gradients"]
    )
    assert report.first_mistake.mistakes == ["sum"]
    assert "bias_gradients[1][0, 0]" in str(report)


def test_under_average_a_delta_of_the_mean_is_named():
    report = check(
        build_simulation(average=True), delta=[d / len(X) for d in compute_arrays()["delta"]]
    )
    assert report.first_mistake.mistakes == ["mean-delta"]


def test_column_vectors_are_one_sample():
    arrays = compute_arrays("no-derivative", rows=slice(1))
    report = check(
        build_simulation(), **{kind: [a.T for a in arrays[kind]] for kind in ("o", "delta")}
    )
    assert report.first_mistake.name == "delta[0][2, 0] = delta(h3)"
    assert report.first_mistake.mistakes == ["no-derivative"]


def test_vector_for_one_neuron_has_one_value_per_sample():
    sim = Simulation(Network.from_matrices([WEIGHTS[0][:, :1]]), X, Y[:, :1])
    assert check(sim, z=[X @ WEIGHTS[0][:, 0]]).counts["right"] == len(X)


def test_a_softmax_output_may_be_logits_or_probabilities():
    net, z = Network.from_matrices(WEIGHTS[:1], None, "linear"), X @ WEIGHTS[0]
    sim = Simulation(net, X, np.eye(3)[[0, 1, 2, 0, 1]], loss="softmax")
    assert check(sim, o=[z])
    assert check(sim, o=[np.exp(z) / np.exp(z).sum(1, keepdims=True)])
    assert not check(sim, o=[np.exp(z) / np.exp(z).sum(0)])


def test_nan_and_overflow_are_wrong():
    arrays = compute_arrays()
    arrays["z"][1][2, 1] = np.nan
    arrays["o"][0][3], arrays["delta"][1][4] = 1e308, np.inf
    assert check(build_simulation(), **arrays).first_mistake.name == "o[0][3, 0] = o(h1)"
    report = check(build_simulation(), z=arrays["z"])
    assert report.first_mistake.name == "z[1][2, 1] = z(y2)"
    assert "1 of your 15 values are NaN" in str(report)


def test_pytorch_mean_reduction_is_identified():
    torch = pytest.importorskip("torch")
    layers = [torch.nn.Linear(4, 3), torch.nn.Linear(3, 3)]
    x, y = torch.tensor(X).float(), torch.tensor(Y).float()
    weights, biases = ([getattr(n, k).tolist() for n in layers] for k in ("weight", "bias"))
    net = Network.from_matrices(weights, biases, layout="out_in")
    for reduction, expected in ("sum", []), ("mean", ["mean"]):
        h = layers[0](x).sigmoid()
        o = layers[1](h).sigmoid()
        loss = torch.nn.functional.mse_loss(o, y, reduction=reduction)
        gradients = torch.autograd.grad(loss, [layer.weight for layer in layers])
        sim = Simulation(net, X, Y, loss="squared")
        report = check(sim, o=[h, o], error=loss, gradients=gradients, layout="out_in")
        assert (report.first_mistake.mistakes if not report else []) == expected


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"gradients": [WEIGHTS[0].T, None]}, r"has shape \(3, 4\), but must have \(4, 3\)"),
        ({"o": [Y]}, "must be a list of 2"),
        ({"o": [None, None]}, "every array is None"),
        ({"o": [None, "text"]}, "must be an array of numbers"),
        ({"o": [None, np.zeros((9, 3))]}, "9 rows, but there are 5 samples"),
        ({"o": [None, Y], "layout": "rows"}, "layout must be"),
    ],
)
def test_invalid_arrays_raise_input_error(arrays, message):
    with pytest.raises(InputError, match=message):
        check(build_simulation(), **arrays)


def test_only_right_outputs_rule_out_a_mistake_in_the_forward_pass():
    rng = np.random.default_rng(0)
    x, y, (w1, w2) = rng.random((3, 2)), rng.random((3, 2)), rng.normal(size=(2, 2, 2))
    sim = Simulation(Network.from_matrices([w1, w2], None, "linear"), x, y, batch="all")
    h, deltas = x @ w1, [None, y - x @ w1 @ w2.T]
    assert check(sim, o=[h, None], delta=deltas).first_mistake.mistakes == ["transposed"]
    assert check(sim, o=[h, h @ w2.T]).first_mistake.mistakes == ["transposed"]
    assert check(sim, o=[h, h @ w2], delta=deltas).first_mistake.mistakes == []
