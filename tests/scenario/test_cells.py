"""LSTM, GRU and RNN cells and max pooling, against PyTorch."""

import numpy as np
import pytest

import neurosim
from neurosim.core.naming import parse_cell_part
from neurosim.scenario.topology.cells import CELL_TYPES

SIZE, STEP_COUNT = 3, 4
GATES = {
    "lstm": ["m.input", "m.forget", "m.candidate", "m.output"],
    "gru": ["m.reset", "m.update", "m.candidate"],
    "rnn": ["m"],
}


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def make_overrides(cell_type, module):
    """Return the `neurons` and `links` that give the cells `m` the parameters of `module`."""
    neurons, links = {"m": {cell_type: {"from": "inputs", "size": SIZE}}}, {}
    chunks = zip(*(parameter.split(SIZE) for parameter in module.parameters()))
    for gate, (input_weights, state_weights, bias, state_bias) in zip(GATES[cell_type], chunks):
        state_gate = "m.recurrent" if (cell_type, gate) == ("gru", "m.candidate") else gate
        links[f"inputs -> {gate}"] = input_weights.T.tolist()
        links[f"m -> {state_gate}"] = state_weights.T.tolist()
        if state_gate == gate:
            bias = bias + state_bias
        else:
            neurons[state_gate] = {"bias": state_bias.tolist()}
        neurons.setdefault(gate, {})["bias"] = bias.tolist()
    return {"network.neurons": neurons, "network.links": links}


@pytest.mark.parametrize("cell_type", CELL_TYPES)
def test_cells_follow_pytorch_in_outputs_and_training(torch, load_text, engine, cell_type):
    torch.manual_seed(0)
    module = getattr(torch.nn, cell_type.upper())(2, SIZE, dtype=torch.float64)
    inputs = torch.randn(5, STEP_COUNT, 2, dtype=torch.float64)
    targets = torch.randn(5, STEP_COUNT, SIZE, dtype=torch.float64)
    samples = [{"input": x, "target": y} for x, y in zip(inputs.tolist(), targets.tolist())]
    sim = load_text(
        f"network: {{inputs: 2, outputs: m, unroll: {STEP_COUNT}}}\ntraining: {{rate: 0.1}}",
        make_overrides(cell_type, module) | {"data.samples": samples},
    )
    assert sim.notes == sim.origin.notes == []
    # PyTorch has two biases for each gate, which are one here, so only one of them may learn.
    is_trained = torch.arange(len(module.bias_hh_l0)) >= (2 if cell_type == "gru" else 4) * SIZE
    module.bias_hh_l0.register_hook(lambda gradient: gradient * is_trained)
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    for _ in range(3):
        expected = np.array([module(x)[0].ravel().tolist() for x in inputs])
        actual = sim.forward(sim.data.train.inputs, engine=engine)
        np.testing.assert_allclose(actual, expected, atol=1e-12, rtol=0)
        sim.train(1, engine)
        for x, y in zip(inputs, targets):
            optimizer.zero_grad()
            (0.5 * (module(x)[0] - y).square().sum()).backward()
            optimizer.step()


def test_max_pooling_follows_pytorch_with_ties(torch, load_text):
    image = np.random.default_rng(0).integers(-3, 0, (4, 4, 2)).astype(float)
    sim = load_text(
        """
        network:
          inputs: {shape: [4, 4], channels: 2}
          neurons:
            c: {pool: {from: inputs, kernel: 1}}
            p: {pool: {from: c, kernel: 2, stride: 1, aggregation: max}}
          outputs: p
        training: {loss: output}
        """,
        {"data.samples": [{"input": image.ravel()}]},
    )
    x = torch.tensor(image, requires_grad=True)
    expected = torch.nn.functional.max_pool2d(x.permute(2, 0, 1), 2, 1).permute(1, 2, 0)
    expected.sum().backward()
    train = sim.data.train
    recording = sim.observe(train.inputs, train.targets, sim.network.groups["c"].names)
    assert recording.predictions[0].tolist() == expected.ravel().tolist()
    assert (-recording.delta[0]).tolist() == x.grad.ravel().tolist()


@pytest.mark.parametrize(
    ("aggregation", "weight", "expected"),
    [
        ("product", "null", [0, 0, 3]),
        ("max", "null", [0, 0, -1]),
        ("distance", "1", [4 + 1, 9 + 1, 16 + 4]),
    ],
)
def test_a_delayed_source_is_zero_before_the_first_step(load_text, aggregation, weight, expected):
    sim = load_text(f"""
        network:
          inputs: [x]
          neurons: {{y: {{aggregation: {aggregation}}}}}
          outputs: y
          links:
            - {{from: x, to: y, value: {weight}}}
            - {{from: x, to: y, value: {weight}, delay: 2}}
          unroll: 3
        data: {{samples: [{{input: [-1, -2, -3], target: [0, 0, 0]}}]}}
        """)
    assert sim.forward([[-1, -2, -3]]).tolist() == [expected]
    assert sim.notes == []


@pytest.mark.parametrize("cell_type", ["lstm", "gru"])
def test_a_saved_cell_resumes_and_keeps_its_part_names(cell_type):
    cells = {cell_type: {"from": "inputs", "size": 2}, "dropout": 0.1}
    sim = neurosim.load("recall-lstm", {"network.neurons.m": cells})
    sim.advance(3, "compiled")
    neurosim.save(sim, "model.json")
    loaded = neurosim.load("model.json")
    sim.train(2, "compiled"), loaded.train(2, "compiled")
    assert loaded.history.error.tobytes() == sim.history.error.tobytes()
    parsed = filter(None, (parse_cell_part(neuron.name) for neuron in loaded.network))
    assert {part for cell, part in parsed if cell == "m2@3"} == CELL_TYPES[cell_type].keys() - {""}


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"network.unroll": None}, "m.lstm: needs `unroll`"),
        ({"network.neurons.m.activation": "relu"}, "lstm cannot be used with activation"),
        ({"network.neurons.m.lstm.from": "input"}, "no neuron or group 'input'"),
        ({"network.neurons.m.lstm.size": 100_000}, "over the limit"),
    ],
)
def test_invalid_cells_are_refused(overrides, expected):
    with pytest.raises(neurosim.InputError, match=expected):
        neurosim.load("recall-lstm", overrides)


@pytest.mark.parametrize("seed", range(3))
def test_an_lstm_recalls_the_first_input_and_plain_neurons_do_not(seed):
    accuracies = []
    for overrides in {}, {"network.neurons.m.rnn": {"from": "x", "size": 4}}:
        sim = neurosim.load("recall-lstm", overrides | {"training.seed": seed})
        sim.train(engine="compiled")
        accuracies.append(sim.evaluate("test").accuracy)
    assert accuracies[0] >= 0.95 and accuracies[1] <= 0.75
