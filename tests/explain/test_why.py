import math
from itertools import pairwise

import networkx as nx
import pytest

import neurosim
from neurosim import InputError, Network, Simulation
from neurosim.explain import Explainer, as_text, unfold
from tests.networks import make_linear_network, make_random_simulation


def run_one_sample(net, inputs, targets):
    sim = Simulation(net, inputs, targets)
    sim.finish_sample()
    return sim


@pytest.mark.parametrize("seed", range(30))
def test_largest_paths_match_exhaustive_enumeration(seed):
    sim = make_random_simulation(seed, rate=0.0)
    sim.finish_sample("literal")
    net = sim.network
    for neuron in (neuron for neuron in net if not neuron.is_input):
        values = []
        for path in nx.all_simple_paths(net.graph, neuron.name, net.outputs):
            end = net[path[-1]]
            factors = [net[a].derivative * net[b].weights[a] for a, b in pairwise(path)]
            values.append(
                math.prod(factors) * end.own_error * (1 if end.is_direct else end.derivative)
            )
        decomposition = unfold(net, sim.events, neuron.name, paths=4)
        largest = sorted(map(abs, values), reverse=True)[:4]
        assert decomposition.path_count == len(values)
        assert [abs(path.value) for path in decomposition.paths] == pytest.approx(largest)
        assert sum(decomposition.by_output.values()) == pytest.approx(neuron.delta)
        assert sum(values) == pytest.approx(neuron.delta)
        assert sum(p.value for p in decomposition.paths) + decomposition.remainder == pytest.approx(
            neuron.delta
        )


def test_paths_are_counted_without_enumeration():
    sim = run_one_sample(Network.layered([1, *[10] * 21, 1], "tanh"), [1], [0])
    assert unfold(sim.network, sim.events, "h1_1").path_count == 10**20
    assert "about 1e20 paths" in as_text(Explainer.of(sim).why("h1_1"))


def test_long_path_is_abbreviated():
    names = ["x", *(f"n{k}" for k in range(5000))]
    net = make_linear_network([(a, b, 0.5) for a, b in pairwise(names)], names[-1:])
    explainer = Explainer.of(run_one_sample(net, [1], [1]))
    assert len([*explainer.sample(1, 1).sections]) == 3 * 5000 + 2
    assert "∂MSE_d/∂z[n1] · ∂z[n1]/∂o[n0]" in as_text(explainer.parameter("x", "n0"))
    assert "o[n4999] = f(z[n4999])" in as_text(explainer.neuron("n4999"))
    text = as_text(explainer.why("n0"))
    assert "n0 → n1 → n2 → … → n4997 → n4998 → n4999" in text
    assert "(4,983 more links)" in text
    assert "about × 0.5 a link: the error fades" in text
    assert len(text.splitlines()) < 40


def test_later_time_steps_contribute_less_to_delta():
    sim = neurosim.load("binary-addition")
    sim.finish_sample()
    first = next(n.name for n in sim.network if sim.network.get_role(n.name) == "hidden")
    by_step = unfold(sim.network, sim.events, first).by_output
    assert list(by_step) == sim.network.outputs
    assert abs(by_step["sum@8"]) < abs(by_step["sum@1"]) / 10
    assert "from sum@8" in as_text(Explainer.of(sim).why(first))


def test_inactive_relu_blocks_path():
    net = Network.from_matrices([[[1]], [[-1]], [[1]]], None, ["linear", "relu", "linear"])
    text = as_text(Explainer.of(run_one_sample(net, [1], [1])).why("h1_1"))
    assert "blocked at h2_1, whose slope is 0" in text


def test_why_rejects_neuron_without_delta():
    sim = neurosim.load("mazur")
    sim.step()
    with pytest.raises(InputError, match="h1 has no δ yet"):
        Explainer.of(sim).why("h1")
    with pytest.raises(InputError, match="i1 is an input"):
        Explainer.of(sim).why("i1")
