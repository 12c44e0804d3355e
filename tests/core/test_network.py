import copy
import pickle
import random
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from neurosim import Activation, DivergenceError, InputError, Network, Neuron, Simulation
from neurosim.core import ForwardEvent
from tests.networks import get_state_bytes, make_linear_network, make_random_simulation


@pytest.fixture
def net():
    net = Network()
    net.add_input("x")
    net.add_neuron("h", activation="tanh", threshold=0.5)
    net.add_output("y")
    net.link("x", "h", weight=0.2)
    net.link("h", "y")
    return net


def test_neuron_parameters_are_readable_and_assignable(net):
    h = net["h"]
    assert (h.threshold, h.bias, h.weights, h.downstream) == (0.5, -0.5, {"x": 0.2}, [net["y"]])
    assert net["y"].threshold is net["y"].weights["h"] is h.z is None
    h.weights["x"], h.bias = 3, 2
    assert (net.graph["x"]["h"]["weight"], net.graph.nodes["h"]["threshold"]) == (3, -2)


def test_networkx_reads_the_graph_but_cannot_change_it(net):
    graph = net.graph
    assert nx.shortest_path(graph, "x", "y") == ["x", "h", "y"]
    with pytest.raises(nx.NetworkXError):
        graph.add_edge("y", "x")
    for data in (graph["x"]["h"], graph.nodes["h"]):
        with pytest.raises(TypeError):
            data["weight"] = 1
    for own in (nx.DiGraph(graph), graph.copy(), graph.to_undirected()):
        own["x"]["h"]["weight"] = 9
    net.link("x", "y", 7)
    assert dict(graph["x"]) == {"h": {"weight": 0.2}, "y": {"weight": 7}}


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda n: n.link("y", "h"), "loop, h -> y -> h"),
        (lambda n: n.link(n["x"], "y"), "is a neuron; give its name, 'x'"),
        (lambda n: n.link("h", "h"), "loop, h -> h"),
        (lambda n: n.add_links([("x", "y"), ("y", "h")]), "loop, h -> y -> h"),
        (lambda n: n.link("x", "h"), "x -> h is linked twice"),
        (lambda n: n.link_all(["x"], ["y", "h"]), "x -> h is linked twice"),
        (lambda n: n.link("x", "hh"), "no neuron 'hh'; did you mean 'h'"),
        (lambda n: n.link("h", "x"), "leads into an input"),
        (lambda n: n.link("x", "y", float("nan")), "must be a finite number, not nan"),
        (lambda n: n.link("x", "y", 10**400), "must be a finite number"),
        (
            lambda n: n.link_all(["x"], ["y"], [[1, 2]]),
            r"shape \(1, 2\); give one number, or 1 rows",
        ),
        (lambda n: n.add_neuron("h"), "already a neuron 'h'"),
        (lambda n: n.add_neuron("g", "sigmod"), "did you mean 'sigmoid'"),
        (lambda n: n.add_neuron("g", threshold=1, bias=1), "both a threshold and a bias"),
        (lambda n: n.weight("x", "y"), "no link x -> y"),
        (lambda n: n.set_outputs(["x"]), "x is an input"),
    ],
)
def test_invalid_call_raises_and_leaves_the_network_unchanged(net, invalid_call, message):
    before = repr(net), len(net.parameters)
    with pytest.raises(InputError, match=message):
        invalid_call(net)
    assert (repr(net), len(net.parameters)) == before


@pytest.mark.parametrize(
    ("second", "message"),
    [((2, False), "is 1.0 in one use and 2.0"), ((None, True), "frozen in one use")],
)
def test_conflicting_uses_of_a_share_are_rejected(second, message):
    with pytest.raises(InputError, match=message):
        make_linear_network([("x", "h", 1, False, "k"), ("h", "y", *second, "k")], ["y"])


def test_the_order_of_links_changes_no_bit():
    def trained(order):
        net = Network()
        for name in ("a", "b", "c"):
            net.add_input(name)
        for name in ("y", "g", "h", "k"):
            net.add_neuron(name)
        links = [(s, t) for s in "abc" for t in "ghky"] + [(s, "y") for s in "ghk"] + [("g", "k")]
        random.Random(order).shuffle(links)
        net.add_links(links)
        net.set_outputs(["y"])
        sim = Simulation(net, [[0.1, 0.7, -0.3]], [1])
        order = [event.neuron for event in sim.finish_sample() if isinstance(event, ForwardEvent)]
        sim.train(20)
        return order, sorted(net.graph.edges(data="weight"))

    assert trained(1) == trained(2) == trained(3)
    assert trained(1)[0] == ["g", "h", "k", "y"]


def test_neuron_runs_only_when_its_inbox_is_complete():
    net = make_linear_network([("x", "a", 1), ("a", "y", 1), ("x", "y", 1)], ["y"])
    sim = Simulation(net, [2], [0])
    sim.step()
    assert (net["y"].inbox, net["y"].z) == ({"x": 2}, None)
    sim.step()
    assert (net["y"].inbox, net["y"].z) == ({"x": 2, "a": 2}, None)
    phases = [event.phase for event in sim.finish_sample()]
    assert phases == ["input", *["forward"] * 2, "error", *["backward"] * 2, *["update"] * 2]


@pytest.mark.parametrize(
    "duplicate", [Network.copy, copy.deepcopy, lambda n: pickle.loads(pickle.dumps(n))]
)
def test_copy_trains_identically_and_independently(duplicate):
    for seed in range(10):
        sim = make_random_simulation(seed)
        clone, before = sim.copy(duplicate(sim.network)), get_state_bytes(sim)
        clone.train(2)
        assert get_state_bytes(sim) == before
        sim.train(2)
        assert get_state_bytes(sim) == get_state_bytes(clone)


def test_deep_chain_does_not_recurse(engine):
    names = ["x", *(f"n{k}" for k in range(5000))]
    net = make_linear_network([(a, b, 1) for a, b in pairwise(names)], names[-1:])
    Simulation(pickle.loads(pickle.dumps(net)), [1], [2]).step()
    Simulation(net, [1], [2], rate=1e-6).train(1, engine)
    assert net["n0"].delta == 1 and net["n0"].weights["x"] == 1 + 1e-6


class Clipped(Neuron):
    def gradient(self, delta, x):
        return max(-0.01, min(0.01, super().gradient(delta, x)))


def test_subclass_runs_on_the_scheduler_and_is_rejected_by_the_compiled_engine():
    net = make_linear_network([("x", "y", 1)], ["y"]).copy(Clipped)
    sim = Simulation(net, [1], [100], rate=1)
    with pytest.raises(InputError, match="would ignore your own code in y"):
        sim.train(1, "compiled")
    sim.train(500)
    assert net["y"].weights["x"] == pytest.approx(6)


def test_custom_activation_with_a_builtin_name_is_used():
    cube = Activation("relu", lambda z: z**3, lambda z, o: 3 * z * z)
    net = Network.layered([1, 1], cube)
    net["y1"].weights["x1"], net["y1"].threshold = 2, 0
    sim = Simulation(net, [1], [0])
    assert sim.predict(np.ones(1000))[0, 0] == 8
    sim.train(1)
    assert net["y1"].delta == -96


def test_failed_call_rolls_back_the_parameter_table():
    class Broken(Neuron):
        def __init__(self, *arguments):
            raise RuntimeError

    net = make_linear_network([("x", "h", None, False, "k"), ("h", "y", 1)], ["y"])
    with pytest.raises(RuntimeError):
        net.add_neuron("g", threshold=7, neuron_class=Broken)
    with pytest.raises(InputError):
        net.add_links([("x", "y", 5, False, "k"), ("x", "nowhere")])
    assert (len(net.parameters), net["h"].weights["x"]) == (2, None)


def test_adjacency_is_read_only(net):
    for _, successors in net.graph.adjacency():
        with pytest.raises(AttributeError):
            successors.clear()
    assert nx.to_dict_of_lists(net.graph) == {"x": ["h"], "h": ["y"], "y": []}


def test_networkx_keeps_the_order_of_the_outputs():
    net = Network.layered([1, 2])
    net.set_outputs(["y2", "y1"])
    assert Network.from_networkx(net.graph).outputs == ["y2", "y1"]


def test_a_copy_shares_nothing_that_a_subclass_added():
    net = make_linear_network([("x", "y", 1)], ["y"]).copy(Clipped)
    net["y"].log, net["y"].friend = [1], net["x"]
    clone = net.copy()
    clone["y"].log.append(2)
    assert net["y"].log == [1] and clone["y"].friend is clone["x"]


def test_an_overflow_in_the_users_code_is_a_divergence():
    net = Network.layered([1, 1, 1], Activation("cube", lambda z: z**3, lambda z, o: 1), "linear")
    with pytest.raises(DivergenceError, match="epoch 1, sample 2, at neuron h1"):
        Simulation(net, [0, 1e200], [0, 0]).train(1)
