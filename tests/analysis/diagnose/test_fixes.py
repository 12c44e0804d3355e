"""Causes that experiments confirm, and fixes that `train` reproduces."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from neurosim import InputError, Network, Simulation, Uniform, diagnose, load
from tests.benchmarks.diagnosis import diagnose_scenario, grade_cause, write_scenario
from tests.helpers import run_cli

X, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
BUDGET = 0.2


def write_document(network, inputs=X, targets=XOR, **training):
    samples = [
        {"input": x, "target": y}
        for x, y in zip(np.array(inputs).tolist(), np.array(targets).tolist())
    ]
    document = {"network": network, "training": training, "data": {"samples": samples}}
    Path("case.json").write_text(json.dumps(document))
    return "case.json"


def run_diagnose(*arguments, budget=BUDGET):
    """Return the JSON result, after asserting that `train` reproduces each fix exactly."""
    output = run_cli("diagnose", *arguments, "--json", "--budget", budget, status=None).stdout
    result = json.loads(output)
    for fix in result["fixes"]:
        options = [word for setting in fix["set"] for word in ("--set", setting)]
        trained = json.loads(run_cli("train", *arguments, *options, "--json").stdout)
        for part in "train", "test":
            for key, expected in (fix["scores"]["after"][part] or {}).items():
                assert trained[part].get(key) == expected
        assert fix["before"] is None or fix["after"] < fix["before"]
    return result | {"kinds": [finding["kind"] for finding in result["findings"]]}


def get_accuracy(result, stage="after"):
    return result["fixes"][0]["scores"][stage]["train"]["accuracy"]


def test_sorted_rows_need_shuffling():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 100)
    inputs = rng.normal(size=200) + 2.2 * labels - 1.1
    path = write_document(
        {"layers": [1, 2, 1]}, inputs, labels, loss="cross_entropy", rate=1, epochs=20
    )
    result = run_diagnose(path)
    assert (result["kinds"], result["fixes"][0]["set"]) == (["sorted"], ["training.shuffle=true"])
    assert get_accuracy(result, "before") < 0.65 < 0.8 < get_accuracy(result)


def test_predicting_only_the_majority_class_is_a_problem():
    rng = np.random.default_rng(0)
    labels = (np.arange(200) % 20 == 0).astype(int)
    inputs = rng.normal(size=(200, 2)) + 1.2 * labels[:, None]
    options = {"loss": "cross_entropy", "rate": 0.1, "batch": 16, "average": True, "epochs": 50}
    result = run_diagnose(write_document({"layers": [2, 3, 1]}, inputs, labels, **options))
    (finding,) = (f for f in result["findings"] if f["kind"] == "one-class")
    assert finding["figures"] == {"found": 0, "rare_samples": 10}
    assert "data.balance=true" in result["fixes"][0]["set"]
    assert result["fixes"][0]["scores"]["after"]["recall"] >= 0.6


@pytest.mark.parametrize(
    ("network", "targets", "training", "kind", "setting"),
    [
        (
            {"layers": [2, 5, 1], "init": {"uniform": [-0.017, 0.017]}, "biases": [0, 0]},
            XOR,
            {
                "loss": "cross_entropy",
                "rate": 0.1,
                "epochs": 20_000,
                "batch": "all",
                "average": True,
            },
            "small-weights",
            "network.init=auto",
        ),
        (
            {"layers": [2, 2, 1], "biases": False},
            XOR,
            {"epochs": 10_000},
            "no-bias",
            "network.biases=null",
        ),
        (
            {"layers": [2, 1, 2]},
            np.eye(2)[XOR],
            {"loss": "softmax", "epochs": 5000, "batch": "all"},
            "too-narrow",
            "network.hidden=[4]",
        ),
    ],
)
def test_xor_failures_have_distinct_causes(network, targets, training, kind, setting):
    result = run_diagnose(write_document(network, X, targets, **training), budget=0.5)
    assert (result["kinds"], result["fixes"][0]["set"], get_accuracy(result)) == (
        [kind],
        [setting],
        1,
    )


def test_a_local_minimum_needs_only_another_seed():
    path = write_document({"layers": [2, 2, 1], "init": {"uniform": [0, 1]}}, epochs=20_000)
    result = run_diagnose(path, "--seed", 23, budget=1)
    assert result["kinds"] == ["bad-start"]
    assert [fix["set"] for fix in result["fixes"]] == [["training.seed=24"]]


def test_large_weights_of_a_graph_file_saturate_at_every_time_step():
    Path("links.csv").write_text("from,to,n\nx,h,30\nh,h,20\nh,y,40\n")
    graph = {"graph": {"file": "links.csv", "weight": "n"}, "inputs": ["x"], "outputs": ["y"]}
    network = graph | {"activation": "tanh", "unroll": 4}
    result = run_diagnose(
        write_document(network, [[[1]] * 4, [[2]] * 4], [[[0]], [[1]]], rate=0.01, epochs=5)
    )
    locations = {finding["kind"]: finding["location"] for finding in result["findings"]}
    assert (locations["large-weights"], locations["saturated"]) == ("h, y", "h")
    assert "network.redraw=true" in result["fixes"][0]["set"]


def test_small_given_matrices_are_drawn_again():
    rng, sizes = np.random.default_rng(0), [64, 32, 32, 32, 10]
    weights = [rng.normal(0, 0.01, shape) for shape in pairwise(sizes)]
    biases = [np.zeros(size) for size in sizes[1:]]
    network = Network.from_matrices(weights, biases, ["relu"] * 3 + ["linear"], "in_out")
    samples = load("digits").data.train.take(slice(400))
    sim = Simulation(network, samples.inputs, samples.targets, loss="softmax", rate=0.01, epochs=8)
    sim.train()
    diagnosis = diagnose(sim, budget=BUDGET)  # the initial matrices are unknown here
    assert diagnosis.kinds[0] == "small-weights" and "sigmoid" not in str(diagnosis)
    assert "network.redraw=true" in diagnosis.fixes[0].set
    assert diagnosis.fixes[0].scores["after"]["train"].accuracy > 0.9
    assert "layer h2 (32 neurons)" in diagnosis[0].location


@pytest.mark.parametrize("has_test_rows", [True, False])
def test_nothing_helps_a_converged_noisy_table(has_test_rows):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(300, 6))
    labels = inputs[:, 0] + rng.normal(size=300) > 0
    np.savetxt("noisy.csv", np.column_stack([inputs, labels]), "%.4g", ",")
    options = ["--set", "training.l2=0.03", "--hidden", 8, "--epochs", 40]
    result = run_diagnose(
        "noisy.csv", *options, "--set", f"data.test={0.25 * has_test_rows}", budget=0.08
    )
    assert (result["kinds"], result["fixes"]) == ([], [])
    assert {"more epochs", "more hidden neurons", "a lower rate"} <= set(result["tried"])


def test_a_network_that_fits_has_no_problem():
    network = Network.layered([2, 4, 1])
    network.add_neuron("unused")
    network.link("h1", "unused")
    sim = Simulation(network, X, XOR, rate=2.0, epochs=3000)
    sim.train()
    diagnosis = diagnose(sim)
    assert not diagnosis and not diagnosis.tried and "Problem" not in str(diagnosis)
    assert "unreachable" in [note.kind for note in diagnosis.notes]


def test_neurons_that_the_rate_deactivated_need_a_lower_rate():
    network = {"layers": [4, 6, 2], "activation": "relu", "init": {"uniform": [-1.7, 1.7]}}
    inputs = [[0.9, 0.8, 0.1, 0.2], [0.1, 0.3, 0.9, 0.7], [0.7, 1, 0.3, 0.1], [0.2, 0.1, 0.8, 1]]
    result = run_diagnose(
        write_document(network, inputs, [[1, 0], [0, 1]] * 2, rate=3, epochs=100), budget=1
    )
    assert result["kinds"] == ["rate-too-high", "dead"]
    assert (result["fixes"][0]["set"], get_accuracy(result)) == (["training.rate=0.1"], 1)


@pytest.mark.parametrize(("epochs", "has_signal"), [(0, True), (100, True), (0, False)])
def test_a_given_model_that_predicts_the_mean(epochs, has_signal):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 1))
    targets = 3 + (inputs if has_signal else rng.normal(size=(200, 1)))
    network = Network.from_matrices([[[0.0]]], [[3.0]], "linear")
    diagnosis = diagnose(
        Simulation(network, inputs, targets, rate=0.01, epochs=epochs), budget=BUDGET
    )
    assert "constant" in diagnosis.kinds
    assert ("Nothing that was tried helps" in str(diagnosis)) != has_signal
    assert bool(diagnosis[-1].remedy) == has_signal


def test_outputs_that_round_in_float32_get_a_note():
    diagnosis = diagnose(Simulation(Network.from_matrices([[[30.0]]]), [-1, 1], [0, 1]))
    assert not diagnosis and [note.kind for note in diagnosis.notes] == ["float32"]


def test_a_table_is_diagnosed_with_its_chosen_l2():
    write_scenario(Path(), 0)
    result = run_diagnose("table.csv", "--rate", 1e-6, "--hidden", 8)
    assert result["kinds"][0] == "slow" and result["fixes"][0]["set"][0].startswith("training.rate")


@pytest.mark.parametrize(
    ("arguments", "kind", "setting"),
    [("twins", "twins", "network.redraw=true"), ("xor --epochs 300", "slow", "training.epochs=")],
)
def test_a_saved_model_continues_or_is_drawn_again(arguments, kind, setting):
    run_cli(f"train {arguments} -o model.yaml")
    result = run_diagnose("model.yaml")
    assert result["kinds"][0] == kind
    assert any(setting in " ".join(fix["set"]) for fix in result["fixes"])


def test_weights_that_training_made_large_are_not_blamed_in_a_saved_model():
    write_scenario(Path(), 0)
    run_cli("train scenario.json --rate 30 --epochs 10 -o model.yaml")
    kinds = run_diagnose("model.yaml")["kinds"]
    assert "rate-too-high" in kinds and "large-weights" not in kinds


def test_a_balanced_table_stays_balanced_when_saved():
    np.savetxt("rare.csv", [[k, k % 5 == 0] for k in range(20)], "%g", ",")
    options = "--set data.balance=true --epochs 1 --json"
    assert (
        json.loads(run_cli(f"train rare.csv {options} -o model.yaml").stdout)["train"]["samples"]
        == 32
    )
    assert len(load("model.yaml").data.train) == 32
    assert "needs classes" in run_cli("train sine --set data.balance=true", status=2).stderr


def test_unscaled_inline_samples_get_a_remedy_but_no_setting():
    result = run_diagnose(
        write_document({"layers": [2, 4, 1]}, np.array(X) * 100 + 5000, epochs=2000)
    )
    assert result["kinds"][0] == "unscaled" and "100.0%" in result["findings"][0]["remedy"]
    assert not any("data.scale=true" in fix["set"] for fix in result["fixes"])


def test_two_faults_need_a_pair():
    sim = Simulation(Network.layered([2, 4, 1]), X, XOR, init=Uniform(0.5, 0.5), rate=1.0, l1=0.5)
    sim.train()
    diagnosis = diagnose(sim, budget=BUDGET)
    assert diagnosis.kinds == ["twins", "l1-too-high"]
    assert diagnosis.fixes[0].set == ["network.init=auto", "training.l1=0.0"]


def test_an_edited_run_is_not_replaced_by_its_scenario():
    sim = load("xor")
    sim.train(10)
    for name in "h1", "h2":
        sim.network[name].threshold = 50.0
    sim.train()
    diagnosis = diagnose(sim, budget=BUDGET)
    assert "saturated" in diagnosis.kinds and not diagnosis.fixes[0].has_scenario


def test_the_budget_limits_the_trials_and_the_result_is_deterministic():
    sim, statuses = load("twins"), []
    sim.train()
    assert diagnose(sim, budget=BUDGET, progress=statuses.append) == diagnose(sim, budget=BUDGET)
    assert statuses[0].startswith("trial 1")
    unfunded = diagnose(sim, budget=0)
    assert (unfunded.kinds[0], unfunded.fixes, unfunded.is_complete) == ("twins", [], False)
    with pytest.raises(InputError, match="budget"):
        diagnose(sim, budget=float("nan"))


@pytest.mark.parametrize("cause", ["high rate", "equal weights", "high l2", "high momentum"])
def test_a_planted_cause_is_named(cause):
    assert grade_cause(Path(), cause, 0, budget=0.05)[0] == "true"


@pytest.mark.parametrize(
    ("name", "target"), [("iris.data", 5), ("wine.data", 1), ("auto-mpg.data", 1)]
)
def test_real_tables_raise_no_false_alarm(shared, name, target):
    assert not diagnose_scenario(shared / "data" / name, {"data.target": target}, BUDGET)
