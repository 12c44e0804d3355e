"""Every aggregation, activation and update rule against PyTorch's autograd and optimizers."""

import numpy as np
import pytest

from neurosim import Network, Simulation
from neurosim.core import ACTIVATIONS, AGGREGATIONS, UPDATE_RULES
from tests.networks import make_mixed_simulation

torch = pytest.importorskip("torch")
functional = torch.nn.functional

TORCH_ACTIVATIONS = {
    **{n: getattr(torch, n) for n in ("sigmoid", "tanh", "relu", "exp", "log", "square")},
    **{n: getattr(torch, n) for n in ("reciprocal", "sqrt", "sin", "abs")},
    **{n: getattr(functional, n) for n in ("leaky_relu", "elu", "gelu", "silu")},
    "softplus": lambda z: functional.softplus(z, threshold=700),
    "bipolar_sigmoid": lambda z: 2 * torch.sigmoid(z) - 1,
    "linear": lambda z: z,
    "gaussian": lambda z: torch.exp(-z * z),
}
TORCH_AGGREGATIONS = {
    "sum": lambda w, x: (w * x).sum(),
    "product": lambda w, x: (w * x).prod(),
    "max": lambda w, x: functional.max_pool1d((w * x)[None], len(x))[0, 0] if len(x) else w.sum(),
    "distance": lambda w, x: ((x - w) ** 2).sum(),
}
TORCH_LOSSES = {
    "half_squared": lambda y, z, o: 0.5 * ((y - o) ** 2).sum(),
    "squared": lambda y, z, o: ((y - o) ** 2).sum(),
    "cross_entropy": lambda y, z, o: functional.binary_cross_entropy_with_logits(
        z, y, reduction="sum"
    ),
    "softmax": lambda y, z, o: functional.cross_entropy(o, y),
    "output": lambda y, z, o: o.sum(),
}


def compute_torch_loss(sim, values, inputs, targets):
    net = sim.network
    z, o = {}, dict(zip(net.inputs, torch.tensor(inputs)))
    for neuron in net.wiring.neurons[len(net.inputs) :]:
        w = values[[parameter.index for parameter in neuron.incoming.values()]]
        x = torch.stack([o[source] for source in neuron.incoming]) if len(w) else w
        theta = neuron.threshold_parameter
        net_input = TORCH_AGGREGATIONS[neuron.aggregation.name](w, x)
        z[neuron.name] = net_input if theta is None else net_input - values[theta.index]
        o[neuron.name] = TORCH_ACTIVATIONS[neuron.activation.name](z[neuron.name])
    z, o = (torch.stack([column[name] for name in net.outputs]) for column in (z, o))
    return TORCH_LOSSES[sim.options.loss](torch.tensor(targets), z, o)


def test_every_table_entry_has_a_pytorch_reference():
    assert TORCH_AGGREGATIONS.keys() == AGGREGATIONS.keys()
    assert TORCH_ACTIVATIONS.keys() == {n for n, a in ACTIVATIONS.items() if not a.is_step}


@pytest.mark.parametrize("seed", range(60))
def test_mixed_graph_follows_autograd(seed, engine):
    options = {"optimizer": "sgd", "rate": 0.01, "batch": 1, "l1": 0.0, "l2": 0.0, "clip": None}
    sim = make_mixed_simulation(seed, has_masks=False, shuffle=False, **options)
    table, train = sim.network.parameters, sim.data.train
    values = torch.tensor(table.values.tolist(), dtype=torch.float64, requires_grad=True)
    for row in range(min(3, len(train))):
        loss = compute_torch_loss(sim, values, train.inputs[row], train.targets[row])
        (gradient,) = torch.autograd.grad(loss, values)
        values = values - 0.01 * gradient * ~torch.tensor(list(table.frozen), dtype=torch.bool)
        sim.advance(1, engine)
    np.testing.assert_allclose(table.values, values.detach(), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("activation", TORCH_ACTIVATIONS)
def test_activation_and_derivative_match_pytorch(activation, engine):
    z = np.linspace(0.05 if activation in ("log", "sqrt") else -6.1, 6, 24)
    sim = Simulation(Network.from_matrices([[[1.0]]], [[0.0]], activation), z, loss="output")
    recording = sim.observe(z, None, ["y1"], engine), sim.observe(z, 0 * z, ["y1"], engine)
    argument = torch.tensor(z, requires_grad=True)
    expected = TORCH_ACTIVATIONS[activation](argument)
    expected.sum().backward()
    np.testing.assert_allclose(recording[0].o[:, 0], expected.detach(), rtol=1e-9, atol=1e-15)
    np.testing.assert_allclose(-recording[1].delta[:, 0], argument.grad, rtol=1e-9, atol=1e-15)


TORCH_OPTIMIZERS = {
    "sgd": ({}, torch.optim.SGD),
    "momentum": ({"momentum": 0.9}, torch.optim.SGD),
    "adam": ({"optimizer": "adam"}, torch.optim.Adam),
    "adamw": ({"optimizer": "adamw"}, torch.optim.AdamW),
    "rmsprop": ({"optimizer": "rmsprop"}, torch.optim.RMSprop),
}


@pytest.mark.parametrize("rule", UPDATE_RULES)
@pytest.mark.parametrize("variant", ["l2", "l1 and clip", "schedule"])
def test_update_rule_follows_torch_optim(rule, variant, engine):
    if (rule, variant) == ("momentum", "schedule"):
        variant = "l2"  # PyTorch's momentum sums gradients and ours sums steps
    options, optimizer_class = TORCH_OPTIMIZERS[rule]
    options = (
        options
        | {
            "l2": {"rate": 0.02, "l2": 0.1},
            "l1 and clip": {"rate": 0.02, "l1": 0.03, "clip": 0.05},
            "schedule": {"rate": "0.02 * 0.5 ** ((epoch - 1) // 2)"},
        }[variant]
    )
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(6, 3)), rng.random((6, 2))
    sim = Simulation(Network.layered([3, 4, 2]), inputs, targets, batch=3, **options)
    weights, biases = (
        [torch.tensor(array, requires_grad=True) for array in arrays]
        for arrays in sim.network.to_matrices()[:2]
    )
    optimizer = optimizer_class(
        [{"params": weights, "weight_decay": options.get("l2", 0)}, {"params": biases}],
        **{"lr": 0.02, "weight_decay": 0} | ({"momentum": 0.9} if rule == "momentum" else {}),
    )
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5 if variant == "schedule" else 1)
    for _ in range(6):
        for x, y in zip(torch.tensor(inputs).split(3), torch.tensor(targets).split(3)):
            for w, b in zip(weights, biases):
                x = torch.sigmoid(x @ w + b)
            penalty = options.get("l1", 0) * sum(w.abs().sum() for w in weights)
            optimizer.zero_grad()
            (0.5 * ((y - x) ** 2).sum() + penalty).backward()
            torch.nn.utils.clip_grad_value_(weights + biases, options.get("clip", np.inf))
            optimizer.step()
        schedule.step()
    sim.train(6, engine)
    actual_weights, actual_biases, *_ = sim.network.to_matrices()
    for actual, expected in zip([*actual_weights, *actual_biases], weights + biases):
        np.testing.assert_allclose(actual, expected.detach(), rtol=1e-9)
