"""The bundled scenarios do what their pages say."""

import json
from statistics import mean

import pytest

import neurosim
from neurosim.scenario import list_examples, read_scenario


def measure_accuracies(name, seeds, part="test", **overrides):
    scenario = read_scenario(name, overrides)
    for seed in range(seeds):
        sim = scenario.with_overrides({"training.seed": seed}).build()
        sim.train(engine="compiled")
        yield sim.evaluate(part).accuracy


@pytest.mark.parametrize("name", list_examples())
def test_each_example_has_a_one_line_description(name):
    assert len(read_scenario(name).spec.description.splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "part", "seeds"),
    [
        ("and", "train", 1),
        ("xor", "train", 1),
        ("xor-shortcut", "train", 3),
        ("symmetry", "train", 1),
        ("spirals", "train", 2),
        ("encoder", "train", 3),
        ("binary-addition", "test", 3),
    ],
)
def test_every_sample_is_classified_correctly(name, part, seeds):
    assert set(measure_accuracies(name, seeds, part)) == {1}


@pytest.mark.parametrize(
    ("name", "seeds", "min_accuracy"),
    [("iris", 10, 0.94), ("digits", 3, 0.965), ("digits-conv", 2, 0.96), ("deep-belief", 1, 0.88)],
)
def test_mean_test_accuracy_reaches_the_minimum(name, seeds, min_accuracy):
    assert mean(measure_accuracies(name, seeds)) >= min_accuracy


def test_the_deep_network_does_not_learn_without_pre_training():
    assert next(measure_accuracies("deep-belief", 1, **{"network.pretrain": None})) < 0.3


def test_sine_interpolates_between_its_samples():
    sim = neurosim.load("sine")
    sim.train(engine="compiled")
    assert sim.evaluate("test").rmse < 0.05


@pytest.mark.parametrize("name", ["binary-addition", "digits-conv", "encoder", "deep-belief"])
def test_each_family_saves_and_resumes(name):
    small = {"network.hidden": [9, 9], "network.pretrain.epochs": 1} if "belief" in name else {}
    sim = neurosim.load(name, small)
    sim.advance(50, "compiled")
    neurosim.save(sim, "model.yaml")
    twin = neurosim.load("model.yaml")
    sim.train(2, "compiled"), twin.train(2, "compiled")
    assert twin.history.error.tobytes() == sim.history.error.tobytes()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("mazur", "mazur"),
        ("han-kamber", "han_kamber"),
        ("negnevitsky", "negnevitsky_xor"),
        ("symmetry", "rhw1986_symmetry"),
    ],
)
def test_examples_match_their_published_values(shared, name, file):
    source = json.loads((shared / "worked" / f"{file}.json").read_text(encoding="utf-8"))
    sim = neurosim.load(name)
    assert sorted(map(list, sim.network.graph.edges(data="weight"))) == sorted(source["links"])
    for neuron, given in source["neurons"].items():
        theta = sim.network[neuron].threshold_parameter
        assert (theta.value, not theta.frozen) == (given["threshold"], given["train_threshold"])
    assert sim.options.rate == source["rate"]
    assert sim.data.train.inputs.tolist() == [sample["input"] for sample in source["samples"]]
    assert sim.data.train.targets.tolist() == [sample["target"] for sample in source["samples"]]
