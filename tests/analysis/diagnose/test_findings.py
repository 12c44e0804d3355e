"""Each finding on a network that has the problem, and on a similar one that does not."""

import json
from contextlib import suppress
from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest

import neurosim
from neurosim import (
    DivergenceError,
    InputError,
    Network,
    Neuron,
    Simulation,
    Uniform,
    gradcheck,
    load,
)
from neurosim.analysis.diagnose.convergence import detect_overfitting
from neurosim.analysis.diagnose.measurements import Measurements
from neurosim.scenario import list_examples
from tests.networks import get_state_bytes, make_linear_network, make_random_simulation

X, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
diagnose = partial(neurosim.diagnose, budget=0)  # symptoms only
diagnose_with_trials = partial(neurosim.diagnose, budget=0.1)


def get_finding(diagnosis, kind):
    (found,) = (f for f in [*diagnosis, *diagnosis.notes] if f.kind == kind)
    return found


def get_suggested_rate(diagnosis):
    setting = diagnosis.fixes[0].set[-1]
    return float(setting.removeprefix("training.rate="))


def get_all_kinds(sim):
    diagnosis = diagnose(sim)
    return [f.kind for f in [*diagnosis, *diagnosis.notes]]


def train_simulation(network, inputs=X, targets=XOR, **options):
    sim = Simulation(network, inputs, targets, **options)
    with suppress(DivergenceError):
        sim.train()
    return sim


def build_chain(weight, length):
    names = ["x", *(f"n{k}" for k in range(1, length + 1))]
    return make_linear_network([(a, b, weight) for a, b in pairwise(names)], names[-1:])


@pytest.mark.parametrize(("weight", "kind"), [(0.1, "vanishing"), (4.0, "exploding")])
def test_the_factor_of_a_linear_chain_is_its_weight(weight, kind):
    found = get_finding(
        diagnose(Simulation(build_chain(weight, 6), [1, -1], [-1, 1], rate=0)), kind
    )
    assert [layer["factor"] for layer in found.figures["layers"][1:]] == pytest.approx([weight] * 5)
    assert found.figures["ratio"] == pytest.approx(weight**5)
    assert "n1" in found.neurons and "n6" not in found.neurons


def test_skip_link_prevents_vanishing_only_at_its_source():
    net = build_chain(0.01, 5)
    net.link("n1", "n5", 1.0)
    assert get_finding(diagnose(Simulation(net, [1, -1], [-1, 1])), "vanishing").neurons == [
        "n2",
        "n3",
    ]


def test_a_long_chain_gets_a_short_table():
    sim = Simulation(build_chain(0.99, 2000), [1, -1], [-1, 1], rate=0)
    assert len(str(get_finding(diagnose(sim), "vanishing")).splitlines()) < 25


def test_divergence_is_found_again_after_training_stopped():
    sim = train_simulation(make_linear_network([("x", "y", 1.0)], ["y"]), [10], [0], rate=1.0)
    found = diagnose(sim)[0]
    assert (found.kind, found.neurons, found.figures["epoch"]) == ("diverged", ["y"], 78)
    json.dumps(diagnose(sim).as_dict(), allow_nan=False)


def test_mid_sample_divergence_is_detected():
    sim = train_simulation(make_linear_network([("x", "y", 1.0)], ["y"]), [10], [0], rate=1.0)
    while not sim.divergence:
        sim.step()
    before = get_state_bytes(sim)
    assert diagnose(sim).kinds[0] == "diverged"
    assert get_state_bytes(sim) == before and sim.divergence


def test_suggested_rate_is_stable():
    sim = Simulation(make_linear_network([("x", "y", 1.0)], ["y"]), [10], [0], rate=1.0)
    start = sim.checkpoint()
    with pytest.raises(DivergenceError):
        sim.train()
    rate = get_suggested_rate(diagnose_with_trials(sim, start))
    assert rate * 10**2 < 2  # the bound of stability, η·x² < 2


def test_an_error_that_grows_means_too_high_a_rate():
    sim = train_simulation(
        make_linear_network([("x", "y", 1.0)], ["y"]), [1, -1], [3, -3], rate=2.01, epochs=30
    )
    assert diagnose_with_trials(sim).kinds == ["rate-too-high"]


def test_low_rate_is_reported_as_slow():
    sim = train_simulation(Network.layered([2, 2, 1]), X, [0, 1, 1, 1], rate=1e-4, epochs=200)
    diagnosis = diagnose_with_trials(sim)
    assert diagnosis.kinds == ["slow"]
    faster = sim.copy(rate=get_suggested_rate(diagnosis))
    assert faster.train(3000).error[-1] < sim.train(3000).error[-1] / 10


def test_a_summed_batch_needs_a_far_lower_rate():
    x = np.linspace(-3, 3, 1000)
    sim = Simulation(make_linear_network([("x", "y", 0.0)], ["y"]), x, x, batch="all")
    start = sim.checkpoint()
    with pytest.raises(DivergenceError):
        sim.train()
    assert get_suggested_rate(diagnose_with_trials(sim, start)) * (x @ x) < 2


@pytest.mark.parametrize(
    ("setting", "kind"),
    [({"training.l2": 5}, "l2-too-high"), ({"training.rate": 3}, "rate-too-high")],
)
def test_high_l2_is_distinguished_from_high_rate(setting, kind):
    sim = load(
        list_examples()["digits"].with_suffix(".csv"),
        setting | {"network.hidden": [8], "training.epochs": 3},
    )
    start = sim.checkpoint()
    sim.train()
    assert diagnose_with_trials(sim, start).kinds[0] == kind


@pytest.mark.parametrize("epochs", [1, 5])
def test_a_run_that_ends_too_soon_is_slow(epochs):
    assert diagnose_with_trials(
        train_simulation(Network.layered([2, 2, 1]), epochs=epochs)
    ).kinds == ["slow"]


@pytest.mark.parametrize(("name", "epochs"), [("xor", 250), ("binary-addition", 2)])
def test_converging_run_has_no_findings(name, epochs):
    sim = load(name)
    sim.train(epochs)
    assert not neurosim.diagnose(sim)


@pytest.mark.parametrize(("tail", "harmful"), [([1, 1, 2], False), ([2, 2, 2], True)])
def test_overfitting_requires_persistent_test_error_increase(tail, harmful, monkeypatch):
    net = make_linear_network([("x", "y", 0.0)], ["y"])
    sim = train_simulation(net, [1, -1], [1, -1], test=([1, -1], [0.7, -0.6]), rate=0.1, epochs=20)
    monkeypatch.setattr(type(sim.history), "test_error", np.array([1.0] * 17 + tail))
    assert next(detect_overfitting(Measurements(sim))).harmful == harmful


def test_a_network_built_in_python_is_too_narrow():
    sim = train_simulation(Network.layered([2, 1, 1]), epochs=10_000)
    assert diagnose_with_trials(sim).kinds == ["too-narrow"]


def test_irreducible_noise_is_not_harmful():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    net = Network.layered([1, 3, 1], "tanh", "linear")
    sim = train_simulation(net, x, x + rng.normal(size=500) * 0.8, rate=0.002, epochs=20)
    assert not diagnose_with_trials(sim)


def test_zero_rate_is_reported_as_slow():
    sim = train_simulation(Network.layered([2, 1]), X, [1, 1, 1, 0], rate=0)
    assert get_suggested_rate(diagnose_with_trials(sim)) > 0


def test_large_inputs_saturate():
    sim = train_simulation(Network.layered([2, 2, 1]), np.array(X) * 100 + 5000, epochs=50)
    assert diagnose(sim).kinds[:2] == ["unscaled", "saturated"]
    assert get_finding(diagnose(sim), "saturated").neurons == ["h1", "h2"]


def test_large_targets_are_unscaled_unless_they_are_out_of_range():
    def get_kinds(output):
        net = Network.layered([2, 2, 1], "tanh", output)
        return get_all_kinds(Simulation(net, X, np.array(XOR) * 1e4))

    assert "unscaled" in get_kinds("linear") and "unscaled" not in get_kinds("sigmoid")


@pytest.mark.parametrize(("loss", "is_stuck"), [("half_squared", True), ("cross_entropy", False)])
def test_output_saturates_unless_loss_cancels_derivative(loss, is_stuck):
    net = Network.from_matrices([[[0.0], [0.0]]], [[12.0]])
    assert ("saturated" in get_all_kinds(Simulation(net, X, [0, 0, 0, 1], loss=loss))) == is_stuck


def test_one_dead_neuron_of_many_is_a_note():
    net = Network.layered([2, 8, 1], "relu", "sigmoid")
    sim = Simulation(net, X, XOR)
    for k in range(1, 9):
        net[f"h{k}"].threshold = 9.0 if k == 3 else -9.0
    found = get_finding(diagnose(sim), "dead")
    assert (found.neurons, found.harmful) == (["h3"], False)


def test_kernel_inactive_at_one_position_is_not_dead():
    net = Network()
    net.add_output("y")
    for position in "ab":
        net.add_input(f"x{position}")
        net.add_neuron(position, "relu", 0.0, share="theta")
        net.link(f"x{position}", position, 1.0, share="kernel")
        net.link(position, "y")
    assert "dead" not in get_all_kinds(Simulation(net, [[-1, 1], [-1, 2]], [0, 1]))
    assert "dead" in get_all_kinds(Simulation(net, [[-1, -1], [-1, -2]], [0, 1]))


def test_duplicate_neurons_are_detected_in_every_layer():
    sim = train_simulation(Network.layered([2, 2, 3, 1]), init=Uniform(0, 0), epochs=10)
    sets = get_finding(diagnose(sim), "twins").figures["sets"]
    assert sets == [["h1_1", "h1_2"], ["h2_1", "h2_2", "h2_3"]]


def test_neurons_with_different_outgoing_weights_are_not_duplicates():
    net = Network.from_matrices([[[0.5, 0.5], [0.5, 0.5]], [[0.1], [0.2]]])
    assert "twins" not in get_all_kinds(Simulation(net, X, XOR))


def test_of_the_boolean_functions_only_xor_and_its_negation_are_inseparable():
    inseparable = [
        table
        for table in product([0, 1], repeat=4)
        if "inseparable" in get_all_kinds(Simulation(Network.layered([2, 1], "step"), X, table))
    ]
    assert inseparable == [(0, 1, 1, 0), (1, 0, 0, 1)]


def test_without_a_threshold_the_line_passes_through_the_origin():
    def perceptron(inputs):
        net = Network.from_matrices([[[-1.0]]], activations="step")
        return get_all_kinds(Simulation(net, inputs, [0, 1]))

    assert "inseparable" in perceptron([1, 2])
    assert "inseparable" not in perceptron([-1, 2])
    assert "inseparable" not in perceptron([0, 2])


def test_out_of_range_targets_are_detected():
    found = get_finding(
        diagnose(train_simulation(Network.layered([2, 2, 1]), X, [-1, 1, 1, -1])), "out-of-range"
    )
    assert (found.neurons, found.figures) == (["y1"], {"samples": 2})
    assert "out-of-range" not in get_all_kinds(Simulation(Network.layered([2, 1], "tanh"), X, XOR))


def test_diagnose_reports_unreachable_and_cut_off_neurons():
    net = Network.layered([2, 2, 1])
    net.add_neuron("lost")
    net.link("h1", "lost")
    net.add_output("blind")
    diagnosis = diagnose(Simulation(net, X, np.column_stack([XOR, XOR])))
    assert get_finding(diagnosis, "unreachable").neurons == ["lost"]
    assert get_finding(diagnosis, "cut-off").neurons == ["blind"]


def test_a_link_frozen_at_zero_is_no_path():
    net = Network.layered([2, 2, 1])
    net.add_input("x3")
    net.add_neuron("shut")
    net.link("x3", "shut")
    net.link("shut", "y1", 0.0, frozen=True)
    diagnosis = diagnose(Simulation(net, np.c_[X, XOR], XOR))
    assert [(f.kind, f.neurons) for f in diagnosis if f.kind != "constant"] == [
        ("unreachable", ["shut"]),
        ("unused-input", ["x3"]),
    ]
    assert "shut -> y1" in diagnosis[0].evidence


def test_dead_neuron_cuts_off_upstream_neurons():
    net = Network.layered([1, 3, 1])
    net.add_input("x2")
    net.add_neuron("gate", "relu", threshold=9.0)
    net.add_links([("x2", "gate"), ("gate", "y1")])
    found = get_finding(diagnose(Simulation(net, X, XOR)), "dead")
    assert found.harmful and "cuts off x2" in found.evidence


def test_empty_diagnosis_mentions_poor_fit():
    assert "No problem found, though it does not fit" in str(diagnose_with_trials(load("xor")))


@pytest.mark.parametrize("function", [diagnose, gradcheck])
def test_scenario_name_raises_input_error(function):
    with pytest.raises(InputError, match=r"neurosim\.load"):
        function("xor")


def test_unrolled_network_has_no_unreachable_neurons(tmp_path):
    (tmp_path / "rnn.yaml").write_text("""
network:
  inputs: [x]
  neurons: {h: {size: 2}, y: {}}
  outputs: [y]
  links: {x -> h: , h -> h: {delay: 1}, h -> y: }
  unroll: 12
data:
  samples:
    - {input: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], target: 1}
    - {input: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], target: 0}
""")
    diagnosis = diagnose(load(tmp_path / "rnn.yaml"))
    assert diagnosis.kinds[0] == "vanishing"
    assert "h1@1" in diagnosis[0].neurons


def test_an_output_at_each_step_does_not_hide_the_hidden_neurons():
    sim = load("binary-addition", {"training.rate": 50})
    sim.train(20)
    layers = get_finding(diagnose(sim), "vanishing").figures["layers"]
    assert not any(name.startswith("sum") for layer in layers[1:] for name in layer["neurons"])


def test_a_recurrent_neuron_is_saturated_though_its_first_step_is_not():
    sim = load("binary-addition", {"network.init": {"uniform": [20, 30]}})
    assert "saturated" in diagnose(sim).kinds


@pytest.mark.parametrize(("width", "has_note"), [(2, False), (3, True)])
def test_few_samples_note_depends_on_layer_width(width, has_note):
    sim = Simulation(Network.layered([2, width, 1]), X, XOR)
    assert ("few-samples" in get_all_kinds(sim)) == has_note


def test_hidden_step_neurons_are_reported():
    finding = diagnose(Simulation(Network.layered([2, 2, 1], "step"), X, XOR))[0]
    assert (finding.kind, finding.neurons) == ("hidden-step", ["h1", "h2"])
    assert "sigmoid" in finding.remedy and finding.remedy.lower() not in finding.evidence.lower()


def test_neuron_subclass_is_not_reported_as_affine():
    class Squaring(Neuron):
        def activate(self, z):
            return z * z

    net = Network.layered([2, 2, 1], "linear").copy(Squaring)
    assert "affine" not in get_all_kinds(Simulation(net, X, XOR, rate=0.001))


@pytest.mark.parametrize("seed", range(30))
def test_diagnose_does_not_modify_simulation_state(seed):
    diagnosed, control = (make_random_simulation(seed, rate=[0.1, 30][seed % 2]) for _ in range(2))
    for sim in diagnosed, control:
        with suppress(DivergenceError):
            sim.train(12)
            for _ in range(seed):
                sim.step()
    diagnosis = diagnose(diagnosed, budget=0.005)
    json.dumps(diagnosis.as_dict(), allow_nan=False)
    assert all(name in diagnosed.network for found in diagnosis for name in found.neurons)
    assert get_state_bytes(diagnosed) == get_state_bytes(control)
    for sim in diagnosed, control:
        with suppress(DivergenceError):
            sim.train(2)
    assert get_state_bytes(diagnosed) == get_state_bytes(control)
