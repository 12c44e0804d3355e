"""The defaults for tables, and scores that describe unseen rows."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import neurosim


def write_table(name, rows):
    header = ",".join("abcdefghijklm"[: len(rows[0])])
    np.savetxt(name, rows, "%.4g", ",", header=header, comments="")
    return name


def generate_noisy_rows(row_count, seed=0):
    """Eight inputs, of which two and much noise decide the class."""
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(row_count, 8))
    return np.c_[inputs, inputs[:, 0] + inputs[:, 1] + 1.3 * random.normal(size=row_count) > 0]


def get_row_set(samples):
    return set(map(tuple, samples.inputs.tolist()))


def test_default_matches_logistic_regression_on_noisy_table():
    linear_model = pytest.importorskip("sklearn.linear_model")
    write_table("new.csv", generate_noisy_rows(4000, seed=1))
    sim = neurosim.load(write_table("t.csv", generate_noisy_rows(300)), {"data.test": "new.csv"})
    sim.train()
    train, test = sim.data.train, sim.data.test
    reference = linear_model.LogisticRegression().fit(train.inputs, train.targets.argmax(axis=1))
    assert (
        sim.evaluate("test").accuracy
        > reference.score(test.inputs, test.targets.argmax(axis=1)) - 0.01
    )


def test_test_rows_do_not_influence_weights():
    write_table("t.csv", generate_noisy_rows(300))
    weights = []
    for seed in (1, 2):
        sim = neurosim.load(
            "t.csv", {"data.test": write_table("n.csv", generate_noisy_rows(50, seed))}
        )
        sim.train(3)
        weights.append(sim.network.parameters.values)
    assert sim.options.l2 > 0.001 and weights[0] == weights[1]
    assert neurosim.load("t.csv", {"training.l2": 0.001}).options.l2 == 0.001


@pytest.mark.parametrize(("bit_count", "repeat_count"), [(2, 10), (5, 1)])
def test_weight_decay_does_not_prevent_learning_parity(bit_count, repeat_count):
    rows = [[*bits, sum(bits) % 2] for bits in product([0, 1], repeat=bit_count)] * repeat_count
    sim = neurosim.load(write_table("t.csv", rows), {"data.test": 0})
    sim.train()
    assert sim.evaluate().accuracy == 1


@pytest.mark.parametrize("overrides", [{}, {"network.hidden": []}, {"network.hidden": [4, 4]}])
def test_unrolled_layers_use_earlier_time_steps(overrides):
    write_table("cycle.csv", [[0.5], [1.5], [0.5], [-0.5]] * 30)  # 0.5 has two successors
    sim = neurosim.load("cycle.csv", {"network.unroll": 4} | overrides)
    sim.train()
    assert sim.evaluate("test").rmse < 0.05


def test_sequence_score_counts_sequences_and_steps():
    sim = neurosim.load("binary-addition")
    sim.train(2)
    is_correct = (sim.predict(sim.data.train.inputs.copy()) > 0.5) == sim.data.train.targets
    score = sim.evaluate()
    assert score.step_accuracy == pytest.approx(is_correct.mean())
    assert score.accuracy == pytest.approx(is_correct.all(axis=1).mean())
    assert score.accuracy < score.step_accuracy
    assert neurosim.load("xor").evaluate().step_accuracy is None


def train_and_save(source, **overrides):
    sim = neurosim.load(source, {key.replace("_", ".", 1): v for key, v in overrides.items()})
    sim.train(1)
    neurosim.save(sim, "model.json")
    return sim


def edit_model(section, key, value):
    document = json.loads(Path("model.json").read_text())
    document[section][key] = value
    Path("model.json").write_text(json.dumps(document))


@pytest.fixture
def trained():
    return train_and_save(write_table("t.csv", generate_noisy_rows(80)), training_l2=0)


@pytest.mark.parametrize("edit", [("data", "test", 0.6), ("state", "split_seed", 5)])
def test_edited_split_keeps_original_test_rows(trained, edit):
    edit_model(*edit)
    assert get_row_set(neurosim.load("model.json").data.test) == get_row_set(trained.data.test)


@pytest.mark.parametrize("row_count", [80, 200])
def test_reordered_table_never_tests_on_trained_rows(trained, row_count):
    rows = np.r_[generate_noisy_rows(80), generate_noisy_rows(row_count - 80, seed=1)]
    sim = train_and_save("model.json", data_file=write_table("u.csv", rows[::-1]))
    assert len(sim.data.test) == row_count / 4
    assert get_row_set(sim.data.test).isdisjoint(get_row_set(trained.data.train))
    reopened = neurosim.load("model.json")
    assert get_row_set(reopened.data.test) == get_row_set(sim.data.test)
    assert reopened.train(1).error.tolist() == sim.train(1).error.tolist()


def test_trained_rows_are_dropped_from_test_file(trained):
    sim = neurosim.load("model.json", {"data.test": "t.csv"})
    assert get_row_set(sim.data.test) == get_row_set(trained.data.test)


def test_model_trained_on_all_rows_has_no_test_part(trained):
    train_and_save("model.json", data_test=0)
    edit_model("data", "test", 0.25)
    data = neurosim.load("model.json").data
    assert data.test is None and len(data.train) == 80 and "no test part" in data.notes[-1]


def test_model_without_record_has_no_test_part_in_another_table(trained):
    edit_model("state", "trained_rows", None)
    assert len(neurosim.load("model.json").data.test) == 20
    assert neurosim.load("model.json", {"data.test": "t.csv"}).data.test is None
    write_table("u.csv", generate_noisy_rows(80)[::-1])
    assert neurosim.load("model.json", {"data.file": "u.csv"}).data.test is None


def test_edited_split_of_sequences_never_tests_on_trained_windows():
    write_table("t.csv", generate_noisy_rows(60)[:, :1])
    trained = train_and_save("t.csv", network_unroll=3, training_l2=0)
    edit_model("data", "test", 0.6)
    test_rows = get_row_set(neurosim.load("model.json").data.test)
    assert test_rows >= get_row_set(trained.data.test)
    assert test_rows.isdisjoint(get_row_set(trained.data.train))
