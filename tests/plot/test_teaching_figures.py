"""The numbers of the symbols, paths, activation, history and surface figures."""

import numpy as np
import pytest

import neurosim
from neurosim import Network, Simulation, plot
from neurosim.plot.activation_data import evaluate_activation, group_activations
from neurosim.plot.figures.saving import render
from tests.helpers import run_cli
from tests.networks import get_state_bytes
from tests.plot.graphs import make_skip_network
from tests.plot.test_figures import get_non_overlapping_texts

INPUTS = np.array([[1.0, 2.0], [-1.0, 0.5], [0.5, -1.0]])
TARGETS = np.array([1.0, -2.0, 0.5])
RATE = 0.1


def make_linear_simulation(**options):
    network = Network()
    network.add_input("a"), network.add_input("b"), network.add_output("y", "linear", bias=0.25)
    network.link("a", "y", 0.5), network.link("b", "y", -1.0)
    return Simulation(network, INPUTS, TARGETS[:, None], rate=RATE, **options)


def compute_linear_descent(epoch_count):
    """Return the rows (w_a, w_b, bias) before and after each sample, and each sample's error."""
    weights, errors = [np.array([0.5, -1.0, 0.25])], []
    for x, y in [*zip(np.c_[INPUTS, np.ones(3)], TARGETS)] * epoch_count:
        residual = y - weights[-1] @ x
        errors.append(residual**2 / 2)
        weights.append(weights[-1] + RATE * residual * x)
    return np.array(weights), np.array(errors)


def test_history_has_initial_weight_and_one_error_curve_per_row(ax):
    weights, errors = compute_linear_descent(5)
    trajectory = plot.Trajectory.start(make_linear_simulation(), ["w(a, y)", "E"]).train(5)
    plot.history(trajectory, ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[np.arange(16) / 3, weights[:, 0]])
    row_curves = [line.get_ydata() for line in ax.child_axes[0].lines]
    np.testing.assert_allclose(row_curves, errors.reshape(5, 3).T)


def test_history_assigns_shuffled_samples_to_their_rows(ax):
    trajectory = plot.Trajectory.start(make_linear_simulation(shuffle=True), "target(y)").train(6)
    row_curves = [line.get_ydata() for line in plot.history(trajectory, ax).lines[:3]]
    np.testing.assert_array_equal(row_curves, np.tile(TARGETS[:, None], 6))


def test_recording_does_not_change_training():
    recorded, reference = make_linear_simulation(), make_linear_simulation()
    plot.Trajectory.start(recorded, "E").train(70), reference.train(70)
    assert get_state_bytes(recorded) == get_state_bytes(reference)


def test_surface_equals_closed_form_error():
    weights, _ = compute_linear_descent(2)
    trajectory = plot.Trajectory.start(make_linear_simulation(), ["w(a, y)", "bias(y)"]).train(2)
    surface = plot.compute_loss_surface(trajectory)
    np.testing.assert_allclose(surface.path, weights[:, [0, 2]])
    weight, bias = np.meshgrid(surface.x, surface.y)
    outputs = weight[..., None] * INPUTS[:, 0] + weights[-1, 1] * INPUTS[:, 1] + bias[..., None]
    np.testing.assert_allclose(surface.errors, ((TARGETS - outputs) ** 2 / 2).mean(axis=-1))


def test_activation_marks_published_z_values():
    hidden, output = group_activations(neurosim.load("mazur"))
    np.testing.assert_allclose(hidden.z, [[0.3775, 0.3925]])
    values = evaluate_activation(output.activation, output.z[0])
    np.testing.assert_allclose(values[:, 0], [0.75136507, 0.186815602])


def test_paths_match_published_example(ax):
    # Mazur: δ of o1 and o2 are −0.138499 and 0.038098, f′ of h1 is 0.241301, w are 0.4 and 0.5.
    texts = get_non_overlapping_texts(
        plot.network(neurosim.load("mazur"), ax, paths=1, neuron="h1")
    )
    assert {
        "δ(h1) = −0.00877 on row 1, the sum over 2 paths",
        "1.  h1 → o1:  0.0965 × −0.138 = −0.0134",
        "1 other path:  0.0046",
    } <= set(texts)


def test_symbols_are_complete_and_do_not_overlap(ax):
    network = Network.layered([2, 3, 2])
    texts = get_non_overlapping_texts(plot.network(network, ax, symbols=True, notation="threshold"))
    symbols = {"".join(char for char in text if char.isalnum()) for text in texts}
    expected = {f"v{i}{t}" for i in "12" for t in "123"} | {"I1", "H3", "O2", "gamma3", "theta2"}
    assert expected | {f"u{t}{j}" for t in "123" for j in "12"} <= symbols


def test_symbols_do_not_depend_on_weights():
    networks = [neurosim.load("xor").network, neurosim.load("xor").network]
    networks[1].weight("x1", "h1").value = 9.0
    first, second = (render("svg", plot.network, network, symbols=True) for network in networks)
    assert first == second


def test_symbols_keep_markup_in_names_as_text():
    network = make_skip_network(["$\\x{$", "_a", "$\\frac$", "b", "$y^$"])
    assert b"$y^$]" in render("svg", plot.network, network, symbols=True)[0]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["row 3", "plot a.svg paths 1 of h2"], "on row 3, the sum over 1 path"),
        (["plot a.svg symbols"], "omega"),
        (["plot activation a.svg of h2"], "sigmoid: h2"),
        (["goto epoch 3", "plot history a.svg of theta(h1); E"], "E, at each sample"),
    ],
)
def test_prompt_passes_figure_options(tmp_path, commands, expected):
    run_cli("debug xor", *(word for command in commands for word in ("-c", command)))
    assert expected in (tmp_path / "a.svg").read_text("utf-8")


def test_diverging_path_is_truncated():
    sim = make_linear_simulation().copy(rate=3.0)
    trajectory = plot.Trajectory.start(sim, ["w(a, y)", "w(b, y)"]).train(15)
    surface = plot.compute_loss_surface(trajectory)
    assert surface.is_diverging and abs(surface.path).max() <= 200
