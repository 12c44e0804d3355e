import json
import sys

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from neurosim import Activation, InputError, Network, Simulation, load
from neurosim.core import ACTIVATIONS, AGGREGATIONS
from neurosim.export import to_onnx, write
from neurosim.export.onnx import ONNX_AGGREGATIONS
from neurosim.export.onnx_activations import ONNX_ACTIVATIONS
from neurosim.scenario import list_examples
from tests.networks import make_mixed_simulation, make_random_simulation

# These are finite for every z that a random network produces.
TOTAL_ACTIVATIONS = [a for a in ACTIVATIONS if a not in {"exp", "log", "reciprocal", "sqrt"}]


def run_onnx(sim, rows, float32=False):
    model = to_onnx(sim, float32=float32)
    onnx.checker.check_model(model, full_check=True)
    inputs = {"input": np.array(rows, "f4" if float32 else "f8")}
    with np.errstate(all="ignore"):  # the evaluator computes both branches of a Where
        return ReferenceEvaluator(model).run(["output"], inputs)[0]


def assert_close(actual, expected, tolerance=1e-11):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def count_matmul_nodes(sim):
    return sum(node.op_type == "MatMul" for node in to_onnx(sim).graph.node)


@pytest.mark.parametrize(("float32", "tolerance"), [(False, 1e-14), (True, 1e-6)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_onnx_matches_predict_for_each_activation(activation, float32, tolerance):
    sim = Simulation(Network.from_matrices([[[1.0]]], [[0.0]], activation))
    z = np.r_[-1000, -40, np.linspace(-5, 5, 41), 40, 1000]
    z = z[[abs(ACTIVATIONS[activation].function(value)) < 1e30 for value in z.tolist()], None]
    assert_close(run_onnx(sim, z, float32), sim.predict(z), tolerance)


@pytest.mark.parametrize("seed", range(60))
def test_onnx_matches_predict_on_random_graphs(seed):
    sim = make_random_simulation(seed, activations=TOTAL_ACTIVATIONS)
    rows = sim.data.train.inputs
    assert_close(run_onnx(sim, rows), sim.predict(rows))


@pytest.mark.parametrize("seed", range(40))
def test_onnx_matches_predict_with_aggregations_clamps_and_dropout(seed):
    sim = make_mixed_simulation(seed)
    rows = sim.data.train.inputs
    assert_close(run_onnx(sim, rows), sim.predict(rows))


@pytest.mark.parametrize("name", list_examples())
def test_onnx_matches_each_bundled_scenario(name):
    sim = load(name, {"network.pretrain": None})
    if name != "exploding":
        sim.train(min(sim.options.epochs, 3 if sim.encoding else 100))
    rows, expected = sim.data.train.inputs, sim.forward(sim.data.train.inputs)
    if encoding := sim.encoding:
        rows = rows * encoding.input_scale + encoding.input_offset
        expected = encoding.decode_outputs(expected)
    assert_close(run_onnx(sim, rows), expected, 1e-9)


def test_onnx_encodes_categories_and_missing_values(tmp_path):
    lines = [f"{1000 + k * k},{['red', 'green', 'blue'][k % 3]},{50.5 + 3 * k}" for k in range(30)]
    (tmp_path / "t.csv").write_text("\n".join(["size,colour,price", *lines]))
    sim = load(tmp_path / "t.csv")
    sim.train(5)
    labels = {p.key: json.loads(p.value) for p in to_onnx(sim).metadata_props}
    assert labels == {
        "input": ["size", "colour=blue", "colour=green", "colour=red"],
        "output": ["price"],
    }
    nan = np.nan
    actual = run_onnx(sim, [[1100, 0, 0, 1], [nan, 1, 0, 0], [1500, nan, nan, nan]])
    assert_close(actual, sim.predict({"size": [1100, None, 1500], "colour": ["red", "blue", None]}))


def test_each_activation_and_aggregation_has_onnx_form():
    assert ONNX_AGGREGATIONS.keys() == AGGREGATIONS.keys()
    assert ONNX_ACTIVATIONS.keys() == ACTIVATIONS.keys()


def test_constant_training_column_has_no_effect_in_onnx_or_graphml(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n" + "".join(f"{k},7,{k * 1.5}\n" for k in range(30)))
    sim = load(tmp_path / "t.csv", {"data.inputs": ["a", "b"]})
    assert np.isinf(sim.encoding.input_divisor).tolist() == [False, True]
    sim.train(3)
    write(sim, tmp_path / "net.graphml")
    (tmp_path / "net.yaml").write_text("network: {graph: {file: net.graphml}}")
    rows, expected = [[3, 7], [3, -1e6]], sim.predict([[3, 7], [3, 7]])
    assert_close(run_onnx(sim, rows), expected)
    assert_close(load(tmp_path / "net.yaml").predict(rows), expected)


def test_each_layer_is_one_matmul():
    assert count_matmul_nodes(Simulation(Network.layered([30, 200, 100, 10]))) == 3


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_sparse_graph_has_constant_node_count_and_linear_size(aggregation):
    net, width = Network(), 3000
    for k in range(width):
        net.add_input(f"x{k}")
    for k in range(width):
        net.add_output(f"y{k}", aggregation=aggregation)
    net.add_links((f"x{k * 7 % width}", f"y{k}") for k in range(width))
    sim, rows = Simulation(net), np.random.default_rng(0).normal(size=(2, width))
    model = to_onnx(sim)
    assert model.ByteSize() < 50 * width
    assert len(model.graph.node) < 10
    assert_close(run_onnx(sim, rows), sim.predict(rows))


def test_custom_activation_is_rejected():
    net = Network.layered([1, 1], Activation("sigmoid", abs, lambda z, o: 1.0))
    with pytest.raises(InputError, match="custom code of y1"):
        to_onnx(Simulation(net))


def test_float32_overflow_is_rejected():
    with pytest.raises(InputError, match="too large for float32"):
        to_onnx(Simulation(Network.from_matrices([[[1e100]]])), float32=True)


def test_missing_onnx_package_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="pip install onnx"):
        to_onnx(load("xor"))
