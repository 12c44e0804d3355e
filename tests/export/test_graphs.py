"""Tests of the GraphML and DOT exports."""

from itertools import pairwise
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pygraphviz
import pytest

from neurosim import InputError, Network, Simulation, load
from neurosim.export import to_dot, to_graphml, write
from tests.networks import make_random_simulation

NAMES = ['a"b', "back\\", "\\N", "<b>&amp;</b>", "node", "a -> b", "%1", "输入", "x:y", "1", "{|}"]


def build_chain(names):
    net = Network()
    net.add_input(names[0], label=names[1])
    for source, name in pairwise(names):
        net.add_neuron(name, "tanh")
        net.link(source, name, share=name)
    net.set_outputs(names[-1:])
    return Simulation(net)


def export_and_reload(sim, directory):
    write(sim, directory / "net.graphml")
    (directory / "back.yaml").write_text("network: {graph: {file: net.graphml}}")
    return load(directory / "back.yaml", {"training.loss": sim.loss.name, "training.seed": 99})


@pytest.mark.parametrize("seed", range(30))
def test_graphml_round_trip_preserves_network(seed, tmp_path):
    sim = make_random_simulation(seed)
    reloaded, rows = export_and_reload(sim, tmp_path), sim.data.train.inputs
    assert (reloaded.network.inputs, reloaded.network.outputs) == (
        sim.network.inputs,
        sim.network.outputs,
    )
    assert nx.utils.graphs_equal(nx.DiGraph(reloaded.network.graph), nx.DiGraph(sim.network.graph))
    np.testing.assert_allclose(reloaded.predict(rows), sim.predict(rows), rtol=1e-12, atol=1e-14)


def test_networkx_parses_graphml():
    sim = load("mazur")
    graph = nx.parse_graphml(to_graphml(sim.network))
    assert sorted(w for _, _, w in graph.edges(data="weight"))[:3] == [0.15, 0.2, 0.25]
    clone = Simulation(Network.from_networkx(graph))
    assert clone.predict([0.05, 0.1]).tolist() == sim.predict([0.05, 0.1]).tolist()


def test_graphml_preserves_special_characters_in_names(tmp_path):
    sim = build_chain([*NAMES, " two\nlines "])
    reloaded = export_and_reload(sim, tmp_path).network
    assert [(n.name, n.label) for n in reloaded] == [(n.name, n.label) for n in sim.network]


def test_graphml_preserves_whitespace_in_names_and_labels():
    names = ["x", "a\tb\r\nc", "]]>"]
    graph = nx.parse_graphml(to_graphml(build_chain(names).network))
    assert (list(graph), graph.nodes["x"]["label"]) == (names, names[1])


def test_graphml_rejects_control_characters():
    with pytest.raises(InputError, match="control character"):
        to_graphml(build_chain(["x", "bell\a"]).network)


def test_graphml_preserves_uninitialized_values():
    graph = nx.parse_graphml(to_graphml(Network.layered([1, 1])))
    assert Network.from_networkx(graph)["y1"].weights == {"x1": None}


def render_labels(network):
    svg = pygraphviz.AGraph(string=to_dot(network)).draw(format="svg", prog="dot")
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_graphviz_renders_names_literally():
    assert set(NAMES) | {"bell\\x07"} <= set(render_labels(build_chain([*NAMES, "bell\a"]).network))


def test_dot_labels_weights_only_in_small_networks():
    assert {"0.15", "0.55", "θ = -0.35", "sigmoid"} <= set(render_labels(load("mazur").network))
    assert "0.15" not in render_labels(Network.from_matrices([np.full((11, 10), 0.15)]))


def test_dot_labels_show_aggregation_dropout_and_clamp():
    net = load("gates").network
    net["q"].dropout, net["x"].clamp = 0.25, 2
    for label in r"f\nproduct\nlinear", r"q\nlinear\ndropout 0.25", r"x\nclamped to 2":
        assert f'label="{label}"' in to_dot(net)
