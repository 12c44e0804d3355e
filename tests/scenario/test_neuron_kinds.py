"""Aggregations, dropout, clamps and masked targets in scenarios and saved models."""

import json

import networkx as nx
import numpy as np
import pytest

import neurosim
from neurosim.data import Score, compute_score
from neurosim.export.graphml import to_graphml
from tests.helpers import run_cli
from tests.networks import make_mixed_simulation

NAN = np.nan
CIRCUIT = """
    network:
      inputs: [x, y, z]
      neurons:
        q: {activation: linear, threshold: false}
        f: {aggregation: product}
      outputs: [f]
      links: {x -> q: 1, y -> q: 1, q -> f: , z -> f: }
    data: {samples: [{input: [-2, 5, -4]}]}
    training: {loss: output}
"""


def test_a_circuit_needs_no_targets(load_text):
    for sim in load_text(CIRCUIT), neurosim.load("gates"):
        recording = sim.observe(sim.data.train.inputs, sim.data.train.targets, ["q", "f"])
        assert recording.o.tolist() == [[3, -12]]
        assert recording.delta.tolist() == [[4, -1]]
        assert sim.network.weight("z", "f").frozen


@pytest.mark.parametrize("suffix", ["yaml", "json"])
@pytest.mark.parametrize("seed", range(15))
def test_a_mixed_run_resumes_exactly(seed, suffix):
    sim = make_mixed_simulation(seed, ["tanh", "sigmoid", "sin"])
    sim.advance(7, "literal")
    for _ in range(seed % 4):
        sim.step()
    neurosim.save(sim, f"model.{suffix}")
    loaded = neurosim.load(f"model.{suffix}")
    assert loaded.options == sim.options
    sim.train(3, "literal"), loaded.train(3, "literal")
    assert loaded.history.error.tobytes() == sim.history.error.tobytes()
    assert dict(loaded.network.graph.nodes) == dict(sim.network.graph.nodes)


@pytest.mark.parametrize(
    ("network", "targets", "expected"),
    [
        ("hidden: [2]", ["null", "[1, null]"], [[NAN, NAN], [1, NAN]]),
        ("hidden: [2], unroll: 2", ["[null, 1]"], [[NAN, 1]]),
        ("hidden: [2], unroll: 2", ["[null, [1, 0]]"], [[NAN, NAN, 1, 0]]),
    ],
)
def test_null_masks_a_target(load_text, network, targets, expected):
    samples = ", ".join(f"{{input: [0, 1], target: {target}}}" for target in targets)
    sim = load_text(f"network: {{{network}}}\ndata: {{samples: [{samples}]}}")
    np.testing.assert_array_equal(sim.data.train.targets, expected)


def test_dropout_applies_to_inputs_and_hidden_layers(load_text):
    network = load_text(CIRCUIT, {"network.neurons.inputs": {"dropout": 0.2}}).network
    assert [neuron.dropout for neuron in network] == [0.2, 0.2, 0.2, 0, 0]
    network = neurosim.load("xor", {"network.dropout": 0.5}).network
    assert [neuron.dropout for neuron in network] == [0, 0, 0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("outputs", "targets", "step_count", "expected"),
    [
        ([[0.9], [0.9], [0.1], [0.8]], [[1], [NAN], [0], [0]], 1, Score(accuracy=2 / 3)),
        ([[4, 5], [0, 0], [5, 4]], [[0, 1], [NAN, NAN], [1, 0]], 1, Score(accuracy=1)),
        ([[1, 1], [0, 1]], [[1, NAN], [0, 0]], 1, Score(accuracy=0.5)),
        ([[1, 1], [0, 1]], [[NAN, 1], [0, 0]], 2, Score(accuracy=0.5, step_accuracy=2 / 3)),
        ([[4, 9]], [[1, NAN]], 1, Score(rmse=3)),
        ([[4]], [[NAN]], 1, Score()),
    ],
)
def test_masked_targets_are_not_scored(outputs, targets, step_count, expected):
    assert compute_score(np.array(outputs), np.array(targets), None, step_count) == expected


def test_a_test_split_with_one_class_has_an_accuracy():
    sim = neurosim.load("and", {"data.test": [{"input": [0, 0], "target": 0}]})
    sim.train()
    assert sim.evaluate("test") == Score(accuracy=1)


def test_the_report_counts_only_samples_with_a_target():
    assert "(3 of 3)" in run_cli("train xor --set data.samples.1.target=null").stdout
    assert json.loads(run_cli("train gates --json").stdout)["train"] == {"samples": 1}
    assert "success" in run_cli("sweep gates --vary training.seed=1 --jobs 1").stdout


def test_observe_takes_the_masked_targets_of_the_data():
    sim = neurosim.load("xor", {"data.samples.1.target": [None], "network.pretrain": {}})
    delta = sim.observe(sim.data.train.inputs, sim.data.train.targets, "y1").delta
    assert delta.any(axis=1).tolist() == [False, True, True, True]


def test_a_run_is_saved_when_its_rate_becomes_negative():
    result = run_cli("train xor -o m.yaml --set 'training.rate=1 - epoch / 4'", status=2)
    assert "the rate '1 - epoch / 4' is -0.25 in epoch 5" in result.stderr
    sim = neurosim.load("m.yaml", {"training.rate": 0.1})
    assert len(sim.history) == 4
    assert len(sim.train(1)) == 5


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("network.neurons.f.aggregation", "prod", "f.aggregation: 'prod' is not known"),
        ("network.neurons.q.dropout", 1, "q.dropout: 1 must be below 1"),
        ("network.neurons.f.dropout", 0.5, "the output f has dropout"),
        ("training.rate", -1, "training.rate: -1 must be at least 0"),
        ("training.rate", "abc", "training.rate: 'abc' is not a valid rate"),
        ("training.rate", "1 / (epoch - 1)", "rate: the rate '1 / (epoch - 1)' is inf in epoch 1"),
        ("training.loss", "squared", "target: is missing"),
    ],
)
def test_an_invalid_value_is_named(get_load_error, key, value, expected):
    assert expected in get_load_error(CIRCUIT, {key: value})


def test_a_graph_of_mixed_neurons_loads_trains_and_exports(load_text, write_file):
    graph = nx.DiGraph()
    graph.add_node("a", role="input", aggregation="sum", dropout=0.25)
    graph.add_node("b", role="input")
    graph.add_node("p", aggregation="product", activation="sin", bias=0.5, response=1.0)
    graph.add_node("m", aggregation="max", dropout=0.5, frozen=True)
    graph.add_node("y", role="output", aggregation="distance")
    graph.add_weighted_edges_from([(x, h, 0.5) for x in "ab" for h in "pm"])
    graph.add_weighted_edges_from([("p", "y", 0.1), ("m", "y", 0.2)])
    nx.write_graphml(graph, "g.graphml")
    scenario = """
        network: {graph: {file: g.graphml}}
        data: {samples: [{input: [2, 3], target: 1}]}
        training: {rate: 0.01}
    """
    sim = load_text(scenario)
    twin = neurosim.Simulation(neurosim.Network.from_networkx(graph), [[2, 3]], [[1]], rate=0.01)
    expected = (np.sin(1 * 1.5 + 0.5) - 0.1) ** 2 + (1.5 - 0.2) ** 2
    assert sim.predict([[2, 3]]).item() == pytest.approx(expected)
    assert sim.train(9).error.tobytes() == twin.train(9).error.tobytes()
    sim.network["p"].clamp = 0.5
    write_file(to_graphml(sim), "g.graphml")
    loaded = load_text(scenario)
    assert dict(loaded.network.graph.nodes) == dict(sim.network.graph.nodes)
    assert loaded.predict([[2, 3]]) == sim.predict([[2, 3]])
