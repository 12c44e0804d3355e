import numpy as np
import pytest

import neurosim
from neurosim import DivergenceError, InputError, Network, Simulation
from neurosim.plot import Course, error_curves, regions
from neurosim.plot.figures.tiles import extract_kernels, extract_receptive_fields
from neurosim.plot.message_state import MessageState
from tests.networks import get_state_bytes, make_linear_network, make_random_simulation
from tests.plot.graphs import load_recurrent, make_skip_network


def test_perceptrons_regions_are_its_half_planes():
    net = Network.from_matrices([[[1.0], [2.0]]], [[-1.45]], "step")
    sim = Simulation(net, [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [0], [0], [1]])
    result = regions(sim, 20)
    x, y = np.meshgrid(result.x.values, result.y.values)
    assert np.array_equal(result.class_indices, x + 2 * y > 1.45)
    assert result.train.target.tolist() == [0, 0, 0, 1]
    assert result.train.is_misclassified.tolist() == [False, True, False, False]


def test_grid_and_the_curve_are_in_the_tables_units(tmp_path):
    table = tmp_path / "heights.csv"
    table.write_text("age,height\n" + "".join(f"{k},{50 + 6.5 * k}\n" for k in range(100, 140)))
    sim = neurosim.load(table)
    result = regions(sim, 7)
    assert (result.x.label, result.y, result.output) == ("age", None, "height")
    assert result.values[0] == pytest.approx(sim.predict(result.x.values[:, None]))
    assert result.train.target == pytest.approx(50 + 6.5 * result.train.x)


def test_chosen_inputs_span_a_slice_through_the_means():
    sim = neurosim.load("iris")
    sim.train(2)
    result = regions(sim, 4, inputs=["petal_length", "x4"])
    encoding = sim.encoding
    means = sim.data.train.inputs.mean(axis=0) * encoding.input_scale + encoding.input_offset
    row = [*means[:2], result.x.values[1], result.y.values[2]]
    assert result.values[2, 1] == pytest.approx(sim.predict([row])[0])
    assert result.classes == ["setosa", "versicolor", "virginica"]
    with pytest.raises(InputError, match="did you mean 'petal_width'"):
        regions(sim, inputs=["petalwidth"])
    with pytest.raises(InputError, match=r"one or two distinct names, got .*x3"):
        regions(sim, inputs=["x1", "x2", "x3"])


def test_extra_inputs_are_projected_onto_principal_components():
    from sklearn.decomposition import PCA

    sim = neurosim.load("iris")
    result, expected = regions(sim, 2), PCA(2).fit_transform(sim.data.train.inputs)
    assert abs(np.c_[result.train.x, result.train.y]) == pytest.approx(abs(expected))


def test_error_curves_are_means_per_sample():
    net = make_linear_network([("x", "y", 1.0)], ["y"])
    sim = Simulation(net, [[2]] * 6, [[0]] * 6, test=([[2]] * 2, [[0]] * 2), rate=0)
    sim.train(1)
    assert [curve.tolist() for curve in error_curves(sim)] == [[2.0], [2.0]]


@pytest.mark.parametrize("seed", range(6))
def test_course_training_is_bit_identical_to_plain_training(seed):
    options = {"epochs": 70, "rate": 0.001, "stop": {"patience": 3} if seed % 2 else {}}
    plain, recorded = (make_random_simulation(seed, max_sample_count=3, **options) for _ in "ab")
    plain.train()
    course = Course(recorded).train()
    assert get_state_bytes(recorded) == get_state_bytes(plain)
    assert (course.epochs[0], course.epochs[-1]) == (0, len(plain.history))


def test_course_records_mean_delta_by_depth():
    course = Course(Simulation(make_skip_network("xabcy"), [[1]], [[0]]))
    assert course.levels.tolist() == [1, 2, 3]
    assert course.mean_deltas[0].tolist() == [18, 3, 3]


def test_unrolled_network_has_a_level_for_each_step(tmp_path):
    course = Course(load_recurrent(tmp_path))
    assert course.is_unrolled and course.levels.tolist() == [1, 2, 3, 4]


def test_course_keeps_snapshots_after_divergence_or_progress_stop():
    def make_diverging_simulation():
        return Simulation(make_linear_network([("x", "y", 1.0)], ["y"]), [[10]], [[0]], rate=1)

    course = Course(make_diverging_simulation())
    with pytest.raises(DivergenceError):
        course.train()
    assert course.epochs[-1] == 77
    assert (
        Course(make_diverging_simulation())
        .train(progress=lambda sim: len(sim.history) >= 5)
        .epochs[-1]
        == 5
    )


def test_messages_are_in_flight_until_receiver_event():
    sim = Simulation(make_skip_network("xabcy"), [[1]], [[0]])
    names, (source, target, _) = sim.network.wiring.names, sim.network.wiring.parameter_uses
    messages = []
    for _ in range(10):
        sim.step()
        state = MessageState(sim.network, sim.events)
        in_flight = np.flatnonzero(state.forward | state.backward)
        messages.append(" ".join(sorted(names[source[k]] + names[target[k]] for k in in_flight)))
    forward = ["xa", "ab ac ay", "ac ay by", "ay by cy", ""]
    assert messages == [*forward, "", "ay by cy", "ac ay by", "ab ac ay", ""]
    assert state.delta[1] == -18


def test_kernels_and_receptive_fields_are_extracted_as_images():
    net = neurosim.load("digits-conv").network
    ((_, images),) = extract_kernels(net)
    assert list(images) == list("12345678")
    assert images["2"][0, 2] == net.weight(net.inputs[2], "c_1_1_2").index
    net = neurosim.load("digits").network
    assert (
        extract_receptive_fields(net)[0].images["h3"][1, 4]
        == net.weight(net.inputs[12], "h3").index
    )
