"""PyTorch modules give the same outputs and the same training steps after the import."""

import copy

import numpy as np
import pytest

import neurosim
from neurosim import InputError, Simulation, from_onnx, from_torch, to_torch

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional


class Composite(nn.Module):
    """A module whose forward pass is `function(self, *inputs)`."""

    def __init__(self, function, **children):
        super().__init__()
        self.function = function
        for name, child in children.items():
            setattr(self, name, child)

    def forward(self, x, y=None):
        return self.function(self, x) if y is None else self.function(self, x, y)


def make_parameter(*shape):
    return nn.Parameter(torch.randn(shape))


def make_batch_norm(channel_count):
    norm = nn.BatchNorm2d(channel_count).eval()
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm


def make_recurrent(layer_class, **settings):
    layer = layer_class(2, 3, num_layers=2, bidirectional=True, batch_first=True, **settings)
    return Composite(lambda m, x: m.layer(x)[0][:, -2:], layer=layer), (3, 2)


def apply_activations(module, x):
    x = module.linear(x)
    return torch.cat([activation(x) for activation in module.activations], 1)


def apply_arithmetic(module, x):
    a, b = module.linear(x).chunk(2, 1)
    matrix = a[:, :, None] @ b[:, None, :]
    parts = [a * b, a / (2 + b * b), a - b, 1 - a, a + a, a**3, matrix.mT.flatten(1)[:, [0, 3, 3]]]
    reductions = [matrix.sum(1), matrix.mean(2), matrix.amax(1), matrix.min(2).values, a.flip(1)]
    return torch.cat([*parts, *reductions, functional.normalize(a), a.var(1, keepdim=True), x], 1)


def apply_masked_attention(module, x):
    mask = torch.ones(3, 3, dtype=torch.bool).triu(1)
    x = torch.cat([module.token.expand(len(x), 1, 4), x], 1) + module.position
    return module.attention(x, x, x, attn_mask=mask)[0]


ACTIVATIONS = [
    *(nn.ReLU(), nn.Sigmoid(), nn.Tanh(), nn.LeakyReLU(), nn.LeakyReLU(0.2), nn.PReLU(2)),
    *(nn.ELU(), nn.ELU(0.5), nn.SELU(), nn.CELU(2), nn.GELU(), nn.GELU("tanh"), nn.SiLU()),
    *(nn.Softplus(2), nn.Softsign(), nn.Mish(), nn.ReLU6(), nn.Hardtanh(-0.2, 0.3)),
    *(nn.Hardsigmoid(), nn.Hardswish(), nn.LogSigmoid(), nn.Softmax(1), nn.LogSoftmax(1)),
]
MODULES = {
    "dense": lambda: (nn.Sequential(nn.Linear(3, 4), nn.ReLU(True), nn.Linear(4, 2)), (3,)),
    "conv2d": lambda: (
        nn.Sequential(
            nn.Conv2d(2, 4, (3, 2), stride=(2, 1), padding=2, dilation=(1, 2), groups=2),
            make_batch_norm(4),
            nn.Tanh(),
            nn.MaxPool2d(2, padding=1, ceil_mode=True),
            nn.Conv2d(4, 2, 2, padding="same"),
            nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
            nn.AdaptiveAvgPool2d((1, 2)),
        ),
        (2, 6, 6),
    ),
    "conv1d": lambda: (
        nn.Sequential(
            nn.Conv1d(1, 4, 3, padding=1, padding_mode="reflect"),
            nn.GroupNorm(2, 4),
            nn.AvgPool1d(2, padding=1),
            nn.MaxPool1d(2, 1, dilation=2),
            nn.AdaptiveMaxPool1d(1),
        ),
        (1, 8),
    ),
    "activations": lambda: (
        Composite(
            apply_activations, linear=nn.Linear(2, 2), activations=nn.ModuleList(ACTIVATIONS)
        ),
        (2,),
    ),
    "arithmetic": lambda: (Composite(apply_arithmetic, linear=nn.Linear(3, 4)), (3,)),
    "shared and frozen": lambda: (
        Composite(
            lambda m, x: m.head(m.twice(m.twice(x).tanh()) + x) * m.gain + m.gain,
            twice=nn.Linear(3, 3),
            head=nn.Linear(3, 2).requires_grad_(False),
            gain=make_parameter(),
        ),
        (3,),
    ),
    "rnn": lambda: make_recurrent(nn.RNN, nonlinearity="relu"),
    "gru": lambda: make_recurrent(nn.GRU),
    "lstm": lambda: make_recurrent(nn.LSTM, proj_size=2),
    "attention": lambda: (
        Composite(
            apply_masked_attention,
            attention=nn.MultiheadAttention(4, 2, batch_first=True),
            token=make_parameter(1, 1, 4),
            position=make_parameter(3, 4),
        ),
        (2, 4),
    ),
    "transformer": lambda: (nn.TransformerEncoderLayer(4, 2, 6, 0.0, batch_first=True), (3, 4)),
}


def predict(network, inputs):
    return Simulation(network).forward(inputs.flatten(1).numpy(), engine="literal")


def assert_same_parameters(actual, expected):
    for (name, a), b in zip(actual.named_parameters(), expected.parameters(), strict=True):
        np.testing.assert_allclose(a.detach(), b.detach(), rtol=0, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("name", MODULES)
def test_training_export_and_saving(name, tmp_path):
    torch.manual_seed(0)
    module, shape = MODULES[name]()
    module, inputs = module.double(), torch.randn(4, *shape, dtype=torch.float64)
    network, expected = from_torch(module, inputs), copy.deepcopy(module)
    outputs = module(inputs).detach().flatten(1)
    np.testing.assert_allclose(predict(network, inputs), outputs, rtol=0, atol=1e-12)

    targets = torch.randn_like(outputs)
    optimizer = torch.optim.SGD(expected.parameters(), 0.05, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        nn.MSELoss()(expected(inputs).flatten(1), targets).backward()
        optimizer.step()
    options = {"rate": 0.05 / targets.shape[1], "momentum": 0.9, "batch": "all", "average": True}
    sim = Simulation(network, inputs.flatten(1).numpy(), targets.numpy(), loss="squared", **options)
    sim.train(1, engine="literal")
    neurosim.save(sim, tmp_path / "model.yaml")
    sim = neurosim.load(tmp_path / "model.yaml")
    sim.train(2, engine="compiled")
    to_torch(sim.network, module)
    assert_same_parameters(module, expected)

    evaluator = pytest.importorskip("onnx.reference").ReferenceEvaluator(
        neurosim.export.to_onnx(sim)
    )
    [exported] = evaluator.run(None, {evaluator.input_names[0]: inputs.flatten(1).numpy()})
    np.testing.assert_allclose(exported, expected(inputs).detach().flatten(1), rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["conv1d", "gru", "attention", "transformer"])
def test_onnx_file_from_pytorch(name, tmp_path):
    pytest.importorskip("onnx")
    module, shape = MODULES[name]()
    inputs, path = torch.randn(2, *shape), tmp_path / "model.onnx"
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    module = nn.Sequential(module).eval()  # the exporter mishandles default arguments
    torch.onnx.export(module, (inputs[:1],), path, dynamo=False, **axes)
    expected = module(inputs).detach().flatten(1)
    np.testing.assert_allclose(predict(from_onnx(path), inputs), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("optimizer", "settings", "options"),
    [
        ("Adam", {}, {"optimizer": "adam"}),
        ("RMSprop", {}, {"optimizer": "rmsprop"}),
        ("AdamW", {"weight_decay": 0.1}, {"optimizer": "adamw", "l2": 0.1}),
        ("SGD", {"weight_decay": 0.1}, {"l2": 0.1}),
    ],
)
def test_optimizers_with_cross_entropy(optimizer, settings, options):
    module = nn.Sequential(nn.Linear(3, 3), nn.LogSoftmax(1)).double()
    inputs, classes, expected = torch.randn(4, 3).double(), [0, 2, 1, 2], copy.deepcopy(module)
    groups = [{"params": expected[0].weight}, {"params": expected[0].bias, "weight_decay": 0}]
    optimizer = getattr(torch.optim, optimizer)(groups, 0.01, **settings)
    for _ in range(5):
        optimizer.zero_grad()
        nn.NLLLoss()(expected(inputs), torch.tensor(classes)).backward()
        optimizer.step()
    network = from_torch(module, inputs, logits=True)
    options |= {"loss": "softmax", "rate": 0.01, "batch": "all", "average": True}
    Simulation(network, inputs.numpy(), np.eye(3)[classes], **options).train(5)
    to_torch(network, module)
    assert_same_parameters(module, expected)


def test_names_dropout_and_the_debugger():
    encoder = Composite(
        lambda m, x: m.drop(m.fc1(x).relu()), fc1=nn.Linear(2, 4), drop=nn.Dropout()
    )
    module = Composite(lambda m, x: m.head(m.encoder(x)), encoder=encoder, head=nn.Linear(4, 1))
    network = from_torch(module, torch.randn(1, 2))
    assert module.training
    assert list(network.groups) == ["x", "encoder.fc1", "head"]
    neuron = network["encoder.fc1[3]"]
    assert (neuron.activation.name, neuron.dropout) == ("relu", 0.5)
    debugger = neurosim.Debugger(Simulation(network, [[1, 2]], [[0]]))
    assert debugger.print("2 * w(x[1], encoder.fc1[3])") == 2 * encoder.fc1.weight[3, 1].item()


def test_time_first_batch_and_several_tensors():
    lstm, inputs = nn.LSTM(2, 3), torch.randn(4, 5, 2)
    outputs, (h, c) = lstm(inputs)
    expected = torch.cat([outputs, h, c]).detach().transpose(0, 1).flatten(1)
    actual = predict(from_torch(lstm, inputs), inputs.transpose(0, 1))
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    network = from_torch(Composite(lambda m, x, y: x * y), (torch.ones(3, 2), torch.ones(3, 1)))
    assert predict(network, torch.tensor([[2, 3, 5]])).tolist() == [[10, 15]]


def test_to_torch_validates_before_it_writes():
    module = Composite(lambda m, x: m.fc(x)[:, :1], fc=nn.Linear(2, 2))
    network, unused_row = from_torch(module, torch.ones(1, 2)), module.fc.weight[1].tolist()
    network.weight("x[0]", "fc[0]").value = 7
    other = Composite(None, fc=nn.Linear(2, 3))
    with pytest.raises(InputError, match=r"fc\.\w+ has shape \(3"):
        to_torch(network, other)
    assert other.fc.weight[0, 0] != 7
    to_torch(network, module)
    assert (module.fc.weight[0, 0], module.fc.weight[1].tolist()) == (7, unused_row)


def test_to_torch_refuses_a_changed_structure():
    module = nn.Linear(2, 2)
    network = from_torch(module, torch.ones(1, 2))
    network.unlink("input[0]", "linear[0]")
    with pytest.raises(InputError, match="entries of weight were removed"):
        to_torch(network, module)
    network.link("input[0]", "linear[0]", 1.0)
    with pytest.raises(InputError, match="do not come from a module"):
        to_torch(network, module)


def make_infinite_linear():
    module = nn.Linear(2, 2)
    module.bias.data[1] = torch.inf
    return module


@pytest.mark.parametrize(
    ("create_module", "message"),
    [
        (lambda: Composite(lambda m, x: x if x.sum() > 0 else -x), "control flow"),
        (lambda: Composite(lambda m, x: x.cumsum(1)), "cumsum.*not supported"),
        (lambda: Composite(lambda m, x: x - x.mean(0)), "depends on the other samples"),
        (lambda: Composite(lambda m, x: x + torch.randn(2)), "random"),
        (lambda: nn.Sequential(nn.BatchNorm1d(2)), r"0 \(BatchNorm1d\).*module.eval"),
        (lambda: nn.Linear(3, 2), r"shape \(1, 2\)"),
        (lambda: nn.Linear(2, 2).state_dict(), "got a OrderedDict"),
        (make_infinite_linear, r"bias\[1\] is inf"),
        (
            lambda: nn.Sequential(nn.Linear(2, 3000), nn.ReLU(), nn.Linear(3000, 2000)),
            "6,006,000 links, and the limit is 4,000,000",
        ),
    ],
)
def test_invalid_module(create_module, message):
    with pytest.raises(InputError, match=message):
        from_torch(create_module(), torch.randn(3, 2))
