"""Column names, class labels and `init` as arguments of Simulation."""

import numpy as np
import pandas as pd
import pytest

import neurosim
from neurosim import InputError, Network, Simulation, Uniform

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=["age", "mass", "x1"])
LABELS = np.array([0, 1, 2, 2, 1, 0])


def build_classifier(inputs, targets, **options):
    network = Network.layered([3, 4, 3], "tanh", "linear")
    return Simulation(network, inputs, targets, loss="softmax", **options)


@pytest.mark.parametrize("columns", [["age", "mass", "height"], ["x0", "x1", "x2"]])
def test_training_columns_are_matched_by_name(columns, tmp_path):
    frame = FRAME.set_axis(columns, axis=1)
    reversed_frame = frame[columns[::-1]]
    sim = build_classifier(frame, LABELS, test=(reversed_frame, LABELS))
    assert (sim.data.test.inputs == frame.to_numpy()).all()
    expected = sim.predict(frame.to_numpy())
    neurosim.save(sim, tmp_path / "model.yaml")
    for model in (sim, sim.copy(), neurosim.load(tmp_path / "model.yaml")):
        assert (model.predict(reversed_frame.assign(extra=1)) == expected).all()
        assert (model.predict(reversed_frame.iloc[0]) == expected[0]).all()


def test_missing_column_is_refused():
    frame = FRAME.rename(columns={"x1": "height"})
    sim = build_classifier(frame, LABELS)
    with pytest.raises(InputError, match=r"expected the columns age, mass.* height, got .*shoe"):
        sim.predict(frame.rename(columns={"height": "shoe"}))


def test_target_columns_are_matched_by_name():
    targets = FRAME[["age", "mass"]]
    inputs = FRAME.to_numpy()
    sim = Simulation(Network.layered([3, 2]), inputs, targets, test=(inputs, targets.iloc[:, ::-1]))
    assert (sim.data.test.targets == targets.to_numpy()).all()


@pytest.mark.parametrize("convert", [list, np.vstack, pd.Series, pd.DataFrame, np.float32])
def test_integer_labels_are_one_hot_encoded_under_softmax(convert):
    inputs = FRAME.to_numpy()
    sim = build_classifier(inputs, convert(LABELS))
    assert (sim.data.train.targets == np.eye(3)[LABELS]).all()
    expected = -np.log(sim.predict(inputs)[range(6), LABELS])
    assert sim.observe(inputs, convert(LABELS)).error == pytest.approx(expected)


def test_single_one_hot_row_is_not_read_as_labels():
    assert build_classifier([1, 2, 3], [0, 1, 0]).data.train.targets.tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("label", [3, -1, 0.5])
def test_invalid_class_label_is_refused(label):
    with pytest.raises(InputError, match=f"label {label} in row 2; .* from 0 to 2"):
        build_classifier(np.zeros((2, 3)), [0, label])


@pytest.mark.parametrize("init", ["he", "xavier", Uniform(-1, 1)])
def test_init_without_uninitialized_weights_requires_redraw(init):
    network, expected = Network.layered([2, 2]), Network.layered([2, 2])
    Simulation(network, seed=1)
    with pytest.raises(InputError, match=r"has no effect.*redraw=True"):
        Simulation(network, init=init)
    frozen = network.graph["x1"]["y1"]
    frozen.value, frozen.frozen = 7, True
    Simulation(network, init=init, redraw=True).copy()
    Simulation(expected, init=init)
    assert network["y2"].weights == expected["y2"].weights
    assert frozen.value == 7


@pytest.mark.parametrize("init", ["he", "auto"])
def test_scenario_init_without_uninitialized_weights_raises(init):
    with pytest.raises(InputError, match=r"has no effect.*leave the weights empty"):
        neurosim.load("mazur", {"network.init": init})
