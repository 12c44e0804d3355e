"""Recurrence, convolution, tied weights and pre-training, against independent implementations."""

import numpy as np
import pytest

import neurosim
from neurosim.scenario import dump_yaml

RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def make_leaf_tensors(torch, *arrays):
    return [torch.tensor(array, requires_grad=True) for array in arrays]


def measure_gradients(sim):
    """Return ∂E/∂w of each share, from one update with a learning rate of 1."""
    shares = sim.network.parameters.shares
    before = {name: parameter.value for name, parameter in shares.items()}
    sim.finish_sample()
    return {name: before[name] - parameter.value for name, parameter in shares.items()}


@pytest.mark.parametrize(
    ("shape", "depth", "kernel", "stride", "padding"),
    [
        ([9], 1, [3], [1], [0]),
        ([8], 2, [2], [2], [3]),
        ([6, 6], 1, [3, 3], [1, 1], [0, 0]),
        ([7, 6], 3, [3, 2], [2, 1], [1, 0]),
    ],
)
def test_convolution_and_pooling_agree_with_pytorch(
    torch, load_text, shape, depth, kernel, stride, padding
):
    x, w, b = (RANDOM.normal(size=s) for s in ([*shape, depth], [2, depth, *kernel], 2))
    convolve, pool = (
        getattr(torch.nn.functional, f"{f}{len(shape)}d") for f in ("conv", "avg_pool")
    )
    tw, tb = make_leaf_tensors(torch, w, b)
    convolved = convolve(torch.tensor(x).movedim(-1, 0)[None], tw, tb, stride, padding)
    expected = pool(convolved.tanh(), 2)[0].movedim(0, -1)
    (expected.square().sum() / 2).backward()

    window = {"from": "inputs", "channels": 2, "kernel": kernel, "stride": stride}
    window |= {"padding": padding, "weights": w.tolist()}
    neurons = {
        "c": {"convolution": window, "activation": "tanh", "bias": b.tolist()},
        "p": {"pool": {"from": "c", "kernel": 2}},
    }
    network = {"inputs": {"shape": shape, "channels": depth}, "neurons": neurons, "outputs": "p"}
    sample = {"input": x.ravel().tolist(), "target": [0] * expected.numel()}
    sim = load_text(
        dump_yaml({"network": network, "data": {"samples": [sample]}, "training": {"rate": 1}})
    )

    assert sim.network.groups["p"].shape == expected.shape
    assert sim.network.parameter_count == w.size + b.size
    assert sim.predict([x.ravel()])[0] == pytest.approx(
        expected.detach().ravel().numpy(), abs=1e-12
    )
    gradients = measure_gradients(sim)
    for index in np.ndindex(w.shape):
        name = f"c[{','.join(str(i + 1) for i in index)}]"
        assert gradients[name] == pytest.approx(tw.grad[index].item(), abs=1e-12)
    assert [-gradients["c[1]"], -gradients["c[2]"]] == pytest.approx(tb.grad.tolist(), abs=1e-12)


@pytest.mark.parametrize("every_step", [True, False])
def test_an_unrolled_network_agrees_with_pytorch(torch, load_text, every_step):
    x, y, u, w = (RANDOM.normal(size=size) for size in ((4, 2), (4, 3), (2, 3), (3, 3)))
    cell = torch.nn.RNN(2, 3, bias=False, dtype=torch.float64)
    cell.load_state_dict({"weight_ih_l0": torch.tensor(u.T), "weight_hh_l0": torch.tensor(w.T)})
    watched = slice(None) if every_step else -1
    expected = cell(torch.tensor(x))[0][watched]
    ((expected - torch.tensor(y[watched])).square().sum() / 2).backward()

    sim = load_text(f"""
        network:
          neurons: {{h: {{size: 3, activation: tanh, bias: false}}}}
          outputs: [h]
          links: {{inputs -> h: {u.tolist()}, h -> h: {{value: {w.tolist()}, delay: 1}}}}
          unroll: 4
        data: {{samples: [{{input: {x.tolist()}, target: {y[watched].tolist()}}}]}}
        training: {{rate: 1}}
    """)
    assert sim.predict([x.ravel()])[0] == pytest.approx(
        expected.detach().ravel().numpy(), abs=1e-12
    )
    gradients = measure_gradients(sim)
    for (j, i), gradient in np.ndenumerate(cell.weight_hh_l0.grad.numpy()):
        assert gradients[f"w(h{i + 1}, h{j + 1}, delay 1)"] == pytest.approx(gradient, abs=1e-12)
    for (j, i), gradient in np.ndenumerate(cell.weight_ih_l0.grad.numpy()):
        assert gradients[f"w(x{i + 1}, h{j + 1})"] == pytest.approx(gradient, abs=1e-12)


@pytest.mark.parametrize(
    "network",
    [
        "{layers: [3, 2, 3], tied: true, biases: false, weights: [WEIGHTS, null]}",
        "{neurons: {h: {size: 2, bias: false}, y: {size: 3, bias: false}}, outputs: y, "
        "links: {inputs -> h: WEIGHTS, h -> y: {tied: inputs -> h}}}",
    ],
)
def test_a_tied_autoencoder_agrees_with_pytorch(torch, load_text, network):
    x, w = RANDOM.random(3), RANDOM.normal(size=(3, 2))
    tx, tw = make_leaf_tensors(torch, x, w)
    ((((tx @ tw).sigmoid() @ tw.T).sigmoid() - tx).square().sum() / 2).backward()
    sim = load_text(f"""
        network: {network.replace("WEIGHTS", str(w.tolist()))}
        data: {{target: inputs, samples: [{{input: {x.tolist()}}}]}}
        training: {{rate: 1}}
    """)
    gradients = measure_gradients(sim)
    assert len(gradients) == sim.network.parameter_count == 6
    for (i, j), gradient in np.ndenumerate(tw.grad.numpy()):
        assert gradients[f"w(x{i + 1}, h{j + 1})"] == pytest.approx(gradient, abs=1e-12)


RECURRENT = "network: {neurons: {h: , y: }, outputs: y, unroll: 3, links: {inputs -> h: , h -> y: "


def test_a_delay_offsets_the_target_time_step(load_text):
    links = "[{from: x, to: y, value: 1}, {from: x, to: y, value: 10, delay: 2}]"
    sim = load_text(f"""
        network: {{inputs: [x], neurons: {{y: {{activation: linear, bias: 0}}}}, outputs: y,
                  links: {links}, unroll: 3}}
        data: {{samples: [{{input: [1, 2, 3], target: [0, 0, 0]}}]}}
    """)
    assert sim.predict([[1, 2, 3]]).tolist() == [[1, 2, 13]]
    assert sim.network.parameter_count == 3


def test_consecutive_rows_of_a_table_are_sequences_also_after_saving(write_file, load_text):
    write_file("u,v\n" + "".join(f"{k * 7 % 10}.5,{k * k}.5\n" for k in range(6)), "t.csv")
    sim = load_text(RECURRENT + "}}\ndata: {file: t.csv, scale: false, every_step: true}")
    assert sim.data.train.inputs[1].tolist() == [7.5, 4.5, 1.5]
    assert [sim.network[name].label for name in sim.network.outputs] == ["v@1", "v@2", "v@3"]
    neurosim.save(sim, "model.yaml")
    assert np.array_equal(neurosim.load("model.yaml").data.train.targets, sim.data.train.targets)


def format_window_scenario(window):
    return f"network: {{inputs: {{shape: [4, 6]}}, neurons: {{c: {window}}}, outputs: c}}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            format_window_scenario("{convolution: {from: inputs, kernel: 5}}"),
            "is 5×5, but inputs is only 4×6",
        ),
        (
            format_window_scenario("{pool: {from: inputs, kernel: [2]}}"),
            "1 dimensions, but its source (4×6)",
        ),
        (format_window_scenario("{pool: {from: input, kernel: 2}}"), "did you mean 'inputs'?"),
        (
            format_window_scenario(
                "{convolution: {from: inputs, kernel: 2, weights: [[1, 2], [3, 4]]}}"
            ),
            "are 2×2, but must be 1×1×2×2",
        ),
        (
            RECURRENT + "}}\ndata: {samples: [{input: [1, 2], target: 1}]}",
            "has 2 steps, but the network is unrolled for 3",
        ),
        (RECURRENT + ", h -> h: }}\ndata: {samples: [{input: [1, 2, 3], target: 1}]}", "h -> h;"),
        ("network: {layers: [4, 2, 3], tied: true}", "2×3, but x -> h transposed is 2×4"),
    ],
)
def test_a_shape_mismatch_reports_both_sizes(get_load_error, text, expected):
    assert expected in get_load_error(text)


PRETRAIN_OVERRIDES = {"network.layers": [8, 6, 4, 8], "network.pretrain": {"epochs": 3}}


def test_pre_training_is_seeded_shows_progress_and_is_not_repeated():
    def weights(sim):
        return dict(sim.network["h2_1"].weights)

    scenario, lines = neurosim.scenario.read_scenario("encoder", PRETRAIN_OVERRIDES), []
    sim = scenario.build(lines.append)
    assert (len(lines), lines[-1]) == (6, "pre-training layer 2 of 2, epoch 3/3")
    assert weights(sim) == weights(scenario.build())
    assert weights(sim) != weights(scenario.with_overrides({"training.seed": 1}).build())
    sim.train(1)
    neurosim.save(sim, "model.yaml")
    assert weights(neurosim.load("model.yaml")) == weights(sim)


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("encoder", {"network.activation": "tanh"}, "h1 is tanh"),
        ("encoder", {"network.tied": True}, "h1 has a frozen, shared or given value"),
        ("encoder", {"network.hidden": []}, "needs a hidden layer"),
        ("spirals", {"network.activation": "sigmoid"}, "b1 is not fed by exactly the layer below"),
        ("iris", {}, "set data.scale to range"),
    ],
)
def test_pre_training_rejects_unsupported_networks(name, change, reason):
    with pytest.raises(neurosim.InputError, match=reason):
        neurosim.load(name, {"network.pretrain": {}, **change})
