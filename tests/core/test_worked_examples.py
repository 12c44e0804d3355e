"""Textbook examples against an independent float64 recomputation."""

import json

import pytest

from neurosim import Network, Simulation
from neurosim.core import LossEvent, UpdateEvent

BACKPROPAGATION = [
    "fausett_xor_bipolar",
    "hagan_1_2_1",
    "han_kamber",
    "mazur",
    "negnevitsky_xor",
    "rhw1986_symmetry",
]


@pytest.fixture
def example(shared):
    def build(name, train_thresholds=False, **options):
        spec = json.loads((shared / "worked" / f"{name}.json").read_text())
        net = Network()
        for name in spec["inputs"]:
            net.add_input(name)
        for name, neuron in spec["neurons"].items():
            frozen = not (neuron["train_threshold"] or train_thresholds)
            net.add_neuron(name, neuron["activation"], neuron["threshold"], frozen=frozen)
        net.add_links(spec["links"])
        net.set_outputs(spec["outputs"])
        inputs, targets = ([s[key] for s in spec["samples"]] for key in ("input", "target"))
        sim = Simulation(net, inputs, targets, rate=spec["rate"], loss=spec["loss"], **options)
        return sim, spec["exact"]

    return build


def assert_agrees(sim, exact, tolerance):
    """Compare whichever of the parameters, outputs and error `exact` holds."""
    net, first = sim.network, sim.data.train
    seen = sim.observe(first.inputs[:1], first.targets[:1], list(exact.get("output", ())))
    ours = {
        "weights": {f"{a}->{b}": w for a, b, w in net.graph.edges(data="weight")},
        "thresholds": {n.name: n.threshold for n in net if not n.is_input},
        "output": dict(zip(exact.get("output", ()), seen.o[0])),
        "error": seen.error[0],
        "epochs": len(sim.history),
        "running_sse": 2 * sim.history.error[-1] if sim.history else None,
    }
    for key, value in exact.items():
        assert ours[key] == pytest.approx(value, rel=0, abs=tolerance), key


def assert_first_step(sim, exact):
    events = sim.finish_sample()
    neurons = [neuron for neuron in sim.network if not neuron.is_input]
    ours = {
        "net": {n.name: n.z for n in neurons},
        "output": {n.name: n.o for n in neurons},
        "delta": {n.name: n.delta for n in neurons},
        "error": next(e.error for e in events if isinstance(e, LossEvent)),
        "gradient": {
            f"{change.source}->{event.neuron}": change.gradient
            for event in events
            if isinstance(event, UpdateEvent)
            for change in event.changes
            if change.source is not None
        },
    }
    step = exact["first_step"]
    for key, value in ours.items():
        assert value == pytest.approx(step[key], rel=0, abs=1e-12), key
    assert_agrees(sim, {key: step[key] for key in ("weights", "thresholds")}, 1e-12)
    assert_agrees(sim, exact["after_first_step"], 1e-12)


@pytest.mark.parametrize("name", BACKPROPAGATION)
def test_first_step_matches_the_published_values(example, name):
    assert_first_step(*example(name))


def test_mazur_with_trained_biases(example):
    sim, exact = example("mazur", train_thresholds=True)
    assert_first_step(sim, exact["variant_thresholds_trained"])


def test_mazur_after_ten_thousand_updates(example, engine):
    sim, exact = example("mazur")
    sim.train(9999, engine)
    assert_agrees(sim, exact["after_9999_updates"], 1e-9)
    sim.train(1, engine)
    assert_agrees(sim, exact["after_10000_updates"], 1e-9)


def test_fausett_converges_in_the_same_epoch(example, engine):
    sim, exact = example("fausett_xor_bipolar", stop={"error": 0.025})
    sim.train(1000, engine)
    assert_agrees(sim, exact["until_running_sse_below_0.05"], 1e-9)


def test_negnevitsky_after_224_epochs(example, engine):
    sim, exact = example("negnevitsky_xor")
    sim.train(224, engine)
    assert_agrees(sim, exact["after_224_epochs"], 1e-9)


def test_negnevitsky_converges_in_epoch_56351(example):
    sim, exact = example("negnevitsky_xor", stop={"error": 0.0005})
    assert len(sim.train(100_000, "compiled")) == 56_351
    assert_agrees(sim, exact["until_running_sse_below_0.001"], 1e-9)


def test_symmetry_network_gives_the_published_predictions(example, engine):
    sim, exact = example("rhw1986_symmetry")
    predictions = sim.predict(sim.data.train.inputs, engine)
    assert predictions[:, 0] == pytest.approx([p for (p,) in exact["predictions"]], abs=1e-12)
    assert ((predictions - sim.data.train.targets) ** 2).sum() == pytest.approx(exact["sse"])
    assert sim.evaluate().accuracy * 64 == exact["correct_at_0_5"]


@pytest.mark.parametrize("name", ["cornell_perceptron_or", "li_hang_perceptron"])
def test_perceptron_matches_each_published_step(example, name, engine):
    sim, exact = example(name)
    y = sim.network["y"]
    for step in exact["steps"]:
        sim.advance(1, engine)
        weights = list(y.weights.values())
        ours = {"net": y.z, "output": y.o, "delta": y.delta, "w": weights, "threshold": y.threshold}
        assert ours == step
