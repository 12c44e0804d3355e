import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim import InputError, Network, Simulation, load, save
from neurosim.scenario import dump_yaml, list_examples, parse_yaml
from neurosim.scenario.persistence import history_section
from tests.networks import make_linear_network, make_random_simulation

TABLE = "a,b,kind\n" + "".join(f"{k % 7},{k * k % 11},{'pq'[k % 7 > 3]}\n" for k in range(40))


def save_to_bytes(sim, name="model.yaml"):
    save(sim, name)
    return Path(name).read_bytes()


def save_and_load(sim, overrides=None):
    save(sim, "model.yaml")
    return load("model.yaml", overrides)


def get_parameter_values(sim):
    order = sim.network.wiring.parameter_order
    return np.array(sim.network.parameters.values)[order].tobytes()


def test_resuming_after_five_epochs_equals_training_for_ten():
    options = {"training.momentum": 0.9, "training.shuffle": True, "network.hidden": 2}
    whole, half = (load("iris", options | {"training.epochs": n}) for n in (10, 5))
    whole.train(), half.train()
    resumed = save_and_load(half, {"training.epochs": 5})
    resumed.train()
    assert len(resumed.history) == 10
    assert save_to_bytes(resumed) == save_to_bytes(whole)


@pytest.mark.parametrize("seed", range(40))
def test_a_run_saved_at_any_event_resumes_to_identical_bytes(seed):
    rng, sim = random.Random(seed), make_random_simulation(seed, max_sample_count=4)
    sim.advance(rng.randrange(7), "literal")
    links = list(sim.network.graph.edges)
    for _ in range(rng.randrange(sim.events_per_sample)):
        sim.step()
        if links and rng.random() < 0.15:
            weight = sim.network.weight(*rng.choice(links))
            weight.value, weight.frozen = rng.random(), rng.random() < 0.3
    text = save_to_bytes(sim)
    twin = load("model.yaml")
    assert (twin.position, get_parameter_values(twin), save_to_bytes(twin)) == (
        sim.position,
        get_parameter_values(sim),
        text,
    )
    sim.train(2, "literal"), twin.train(2, "literal")
    assert get_parameter_values(twin) == get_parameter_values(sim)
    assert save_to_bytes(twin) == save_to_bytes(sim)


@pytest.mark.parametrize("events", [0, 10])
def test_a_weight_changed_in_the_file_takes_effect_at_once(events):
    sim = load("han-kamber")
    for _ in range(events):
        sim.step()
    document = parse_yaml(save_to_bytes(sim).decode(), "model")
    document["network"]["links"]["x1 -> n4"] = 3.0
    Path("model.yaml").write_text(dump_yaml(document), encoding="utf-8")
    sim.network["n4"].weights["x1"] = 3.0
    assert load("model.yaml").predict([[1, 0, 1]]) == sim.predict([[1, 0, 1]])


@pytest.mark.parametrize("name", ["model.yaml", "model.json", "model"])
@pytest.mark.parametrize(
    "names", [["on", "1e3", "inputs"], ["a -> b", " x", "null"], ["输入", "#: [", "w(a"]]
)
def test_saving_preserves_arbitrary_names(names, name):
    x, h, y = names
    net = make_linear_network([(x, h, 2.0), (h, y, 3.0)], [y], inputs=[x])
    net[h].label = "007"
    text = save_to_bytes(Simulation(net), name)
    twin = load(name)
    assert [neuron.name for neuron in twin.network] == names
    assert twin.predict([[1]]) == 6 and twin.network[h].label == "007"
    assert save_to_bytes(twin, name) == text


@pytest.mark.parametrize("name", ["iris", "spirals", "digits-conv", "binary-addition"])
def test_saving_preserves_groups_shapes_labels_and_shares(name):
    def described(net):
        links = {(a, b): dict(weight) for a, b, weight in net.graph.edges(data=True)}
        return list(net.groups.items()), [(n, dict(d)) for n, d in net.graph.nodes.items()], links

    sim = load(name)
    groups, neurons, links = described(save_and_load(sim).network)
    assert (groups, dict(neurons), links) == tuple(
        form(part) for form, part in zip((list, dict, dict), described(sim.network))
    )


def test_dense_layers_are_saved_as_matrices():
    links = parse_yaml(save_to_bytes(load("iris")).decode(), "model")["network"]["links"]
    assert {key: np.shape(matrix) for key, matrix in links.items()} == {
        "x -> h": (4, 8),
        "h -> y": (8, 3),
    }


def test_a_chain_of_5000_neurons_trains_saves_and_loads(write_file):
    count = 5000
    neurons = "".join(f"    n{k}:\n" for k in range(count, 0, -1))
    links = "".join(f"    n{k} -> n{k + 1}:\n" for k in range(count))
    network = f"network:\n  inputs: [n0]\n  outputs: [n{count}]\n  neurons:\n{neurons}"
    sim = load(
        write_file(f"{network}  links:\n{links}data: {{samples: [{{input: 1, target: 0}}]}}")
    )
    sim.train(1, "literal")
    assert save_and_load(sim).predict([[1]], "literal") == sim.predict([[1]], "literal")


def test_settings_change_a_saved_model_but_not_its_test_rows():
    sim = load("iris", {"training.momentum": 0.5})
    sim.train(1)
    changes = {"rate": 0.01, "seed": 9, "momentum": 0, "optimizer": "adam", "epochs": 2}
    twin = save_and_load(sim, {f"training.{key}": value for key, value in changes.items()})
    assert (twin.options.rate, twin.options.epochs) == (0.01, 3)
    assert not any(
        twin.checkpoint().optimizer_state.variables["mean_gradient"]
    )  # a momentum's Δw is not Adam's mean
    assert np.array_equal(save_and_load(twin).data.test.inputs, sim.data.test.inputs)
    for key, value in ("data.target", 1), ("data.test", 0.5), ("network.hidden", 3):
        with pytest.raises(InputError, match=f"{key} is fixed"):
            load("model.yaml", {key: value})


@pytest.fixture
def trained_model(write_file):
    """A model in out/ of a table in in/, stopped in the middle of a sample."""
    sim = load(write_file(TABLE, "in/t.csv"), {"network.hidden": 2})
    sim.advance(45), sim.step()
    os.mkdir("out")
    save(sim, "out/model.yaml")
    return sim


def test_a_model_finds_its_table_from_any_directory(trained_model, monkeypatch):
    os.mkdir("moved")
    shutil.move("in", "moved"), shutil.move("out", "moved")
    monkeypatch.chdir("moved/in")
    assert load("../out/model.yaml").position == trained_model.position


def test_a_model_with_a_missing_table_predicts_but_cannot_train(trained_model):
    os.rename("in/t.csv", "there.csv")
    sim = load("out/model.yaml")
    assert np.array_equal(sim.predict([[1, 2]]), trained_model.predict([[1, 2]]))
    with pytest.raises(InputError, match=r"t\.csv, which is no longer there; .* --data FILE"):
        sim.train(1)
    actual = load("out/model.yaml", {"data.file": "there.csv"})
    actual.train(1), trained_model.train(1)
    assert get_parameter_values(actual) == get_parameter_values(trained_model)


def test_a_changed_table_is_rejected_unless_it_is_overridden(trained_model, write_file):
    write_file(TABLE + "1,1,p\n", "in/t.csv")
    with pytest.raises(InputError, match=r"t\.csv has changed since"):
        load("out/model.yaml").train(1)
    named = load("out/model.yaml", {"data.file": "in/t.csv"})
    sim = save_and_load(named)
    assert len(sim.data.train) + len(sim.data.test) == 41


def test_a_position_beyond_the_samples_is_rejected():
    sim = load("xor")
    sim.step()
    with pytest.raises(InputError, match="stopped at sample 9, but there are only 4"):
        save_and_load(sim, {"state.sample": 9})


def test_a_model_of_an_example_holds_no_path():
    assert str(list_examples()["iris"].parent).encode() not in save_to_bytes(load("iris"))


def test_a_diverged_run_is_saved_with_its_last_finite_weights():
    sim = Simulation(make_linear_network([("x", "y", 1.0)], ["y"]), [[1e100]], [[0]], rate=1e200)
    while not sim.divergence:
        sim.step()
    assert save_and_load(sim).network["y"].weights == {"x": 1.0}


def test_a_custom_neuron_cannot_be_saved():
    class Own(neurosim.Neuron):
        pass

    net = Network()
    net.add_input("x"), net.add_output("y", neuron_class=Own)
    with pytest.raises(InputError, match="holds no code, so y cannot be saved"):
        save(Simulation(net), "model.yaml")


def test_save_overwrites_only_a_saved_model(write_file):
    write_file(TABLE, "table")
    sim = load(write_file("network: {hidden: 1}\ndata: {file: table}"))
    write_file("name: me\nstate: CA", "notes.md")
    reasons = dict.fromkeys(["s.yaml", "table", "notes.md"], "not a saved model")
    reasons |= {"other.csv": "name of a table", "new.onnx": "neurosim export"}
    for name, reason in reasons.items():
        with pytest.raises(InputError, match=reason):
            save(sim, name)
    assert Path("table").read_text() == TABLE
    for name in "m.yaml", "m.json":
        for _ in range(2):
            sim.train(1)
            save(sim, name)
        assert len(load(name).history) == len(sim.history)


def test_a_full_disk_leaves_the_previous_model_intact(monkeypatch):
    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    before = save_to_bytes(load("xor"))
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        save(load("mazur"), "model.yaml")
    assert Path("model.yaml").read_bytes() == before and os.listdir() == ["model.yaml"]


def test_a_downsampled_history_resumes_to_an_identical_file(monkeypatch):
    monkeypatch.setattr(history_section, "MIN_EXACT_EPOCHS", 10)
    whole, half = load("xor"), load("xor")
    whole.train(400), half.train(150)
    resumed = save_and_load(half, {"training.epochs": 250})
    assert len(resumed.history) == 150 and resumed.options.epochs == 400
    assert resumed.history.error.min() == half.history.error.min()
    assert np.array_equal(resumed.history.error[-10:], half.history.error[-10:])
    resumed.train()
    state = parse_yaml(save_to_bytes(resumed).decode(), "model")["state"]
    assert state == parse_yaml(save_to_bytes(whole).decode(), "model")["state"]
    assert get_parameter_values(resumed) == get_parameter_values(whole) and len(state["error"]) < 40


def test_a_history_over_the_limit_is_rejected_before_expansion():
    with pytest.raises(InputError, match="epochs are over the limit"):
        save_and_load(load("xor"), {"state.thinned": {"entries": 1, "epochs_each": 10**12}})
