"""`load` of a mapping or a DataFrame gives what the equivalent file gives."""

import numpy as np
import pandas as pd
import pytest

import neurosim
from neurosim import InputError
from neurosim.scenario import read_scenario
from tests.networks import get_state_bytes

OVERRIDES = {"training.l2": 0, "network.hidden": [3]}


def train_state(sim):
    sim.train(2, "literal")
    return get_state_bytes(sim)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    columns = {"length": rng.normal(size=40), "count": rng.integers(0, 9, 40)}
    columns |= {"colour": rng.choice(["red", "blue", "green"], 40), "wet": rng.random(40) < 0.5}
    table = pd.DataFrame(columns | {"kind": rng.choice(["a", "b"], 40)})
    table.loc[3, "length"] = table.loc[5, "colour"] = None
    return table


@pytest.mark.parametrize("name", ["xor", "mazur"])
def test_mapping_trains_like_its_file(name):
    document = read_scenario(name).document
    assert train_state(neurosim.load(document)) == train_state(neurosim.load(name))


def test_mapping_accepts_arrays_and_tuples():
    network = {"layers": (2, 1), "weights": [np.array([[0.5], [2.0]])], "biases": [np.float64(1)]}
    sim = neurosim.load({"network": network | {"activation": "linear"}})
    assert sim.predict([[2, 3]]).tolist() == [[8.0]]


@pytest.mark.parametrize("use_nullable_types", [False, True])
def test_data_frame_trains_like_its_csv(frame, use_nullable_types, tmp_path):
    frame.to_csv(tmp_path / "table.csv", index=False)
    sim = neurosim.load(frame.convert_dtypes() if use_nullable_types else frame, OVERRIDES)
    expected = neurosim.load(tmp_path / "table.csv", OVERRIDES)
    assert train_state(sim) == train_state(expected)
    assert sim.encoding.input_labels == expected.encoding.input_labels


def test_model_of_data_frames_continues_after_saving(frame, tmp_path):
    data = {"file": frame[:30], "test": frame[30:], "target": "colour"}
    sim = neurosim.load({"data": data}, OVERRIDES)
    sim.train(1)
    neurosim.save(sim, tmp_path / "model.yaml")
    loaded = neurosim.load(tmp_path / "model.yaml")
    assert (loaded.train(2).test_error == sim.train(2).test_error).all()
    assert (loaded.predict(frame) == sim.predict(frame)).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"x": [1, 2], "y": [0, 1]}, "pass a pandas DataFrame"),
        ({"network": {"layerz": [2, 1]}}, "the scenario: network.layerz.*layers"),
        ({"network": {"layers": object()}}, "network.layers"),
        (pd.DataFrame(), "is empty"),
        ([[1, 2]], "cannot load a list"),
    ],
)
def test_invalid_source_names_the_cause(source, message):
    with pytest.raises(InputError, match=message):
        neurosim.load(source)
