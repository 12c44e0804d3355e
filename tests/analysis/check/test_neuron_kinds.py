"""Sheets for every aggregation, activation, loss and training option."""

import pytest

from neurosim import DivergenceError, Network, Simulation, check
from neurosim.core import ACTIVATIONS
from neurosim.values import Reference, SampleValues
from tests.analysis.check.test_exercises import get_solution, grade_class
from tests.networks import get_state_bytes, make_mixed_simulation

SCENARIO = """
network:
  inputs: [a, b]
  neurons:
    h: {activation: gelu, dropout: 0.5}
    r: {aggregation: distance}
    m: {aggregation: max}
    y: {activation: linear}
    q: {aggregation: product}
  outputs: [y, q]
  links: {a -> h: , b -> h: , a -> r: , b -> r: , h -> m: , r -> m: , m -> y: , h -> y: , m -> q: }
data: {samples: [{input: [0.5, -1], target: [1, null]}, {input: [1, 0.5], target: [0, 1]}]}
training: {rate: 0.1 / epoch, l1: 0.01, l2: 0.1, clip: 0.5, optimizer: adamw}
"""


def record_scheduler_values(sim, count):
    """Return a sheet with every value that the scheduler computes in `count` samples."""
    sim, sheet = sim.copy(), []
    references = [
        Reference("E"),
        *(Reference(k, (n.name,)) for n in sim.network for k in ("o", "grad")),
    ]
    for neuron in sim.network.wiring.neurons[len(sim.network.inputs) :]:
        references += (Reference(kind, (neuron.name,)) for kind in ("z", "delta"))
        references += (Reference("w", (source, neuron.name)) for source in neuron.incoming)
    for _ in range(count):
        epoch, sample, _ = sim.position
        values = SampleValues(sim.network, sim.finish_sample("literal"))
        answers = {str(r): f"{values.evaluate(r):.12f}" for r in references}
        sheet.append({"epoch": epoch, "sample": sample, "values": answers})
    return sheet


@pytest.mark.parametrize("seed", range(25))
def test_values_of_the_scheduler_pass(seed):
    sim = make_mixed_simulation(seed)
    report = check(sim, record_scheduler_values(sim, 4), tolerance=1e-7)
    assert report.passed, report


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_is_graded(activation):
    sim = Simulation(Network.from_matrices([[[0.7]]], None, activation), [1.5], [0.3], rate=0.1)
    assert check(sim, record_scheduler_values(sim, 2))


def test_value_outside_the_domain_raises_divergence_error():
    sim = Simulation(Network.from_matrices([[[-1]]], None, "log"), [1], [0])
    with pytest.raises(DivergenceError, match="y1"):
        check(sim, {"o(y1)": "0.5"})


def test_input_gradients_of_a_circuit_are_graded():
    # f = (x + y)·z at (−2, 5, −4)
    assert check("gates", {"grad(x)": "-4", "grad(y)": "-4", "grad(z)": "3", "grad(q)": "-4"})
    report = check("gates", {"grad(q)": "1.00", "grad(x)": "1.00"})
    assert [graded.verdict for graded in report.answers] == ["wrong", "follows"]
    assert report.first_mistake.mistakes == ["sum-derivative"]
    assert "-4" in str(check("gates", {"grad(x)": "7.00"})).partition("The right working")[2]


def test_each_step_uses_the_rate_of_its_epoch():
    # E = w²/2, so w becomes w·(1 − η): 2 → 1.6 → 1.44 → 1.344
    sim = Simulation(Network.from_matrices([[[2]]], None, "linear"), [1], [0], rate="0.2 / epoch")
    before = get_state_bytes(sim)
    assert check(sim, [{"epoch": 3, "values": {"w(x1, y1)": "1.3440"}}])
    report = check(sim, [{"epoch": 3, "values": {"w(x1, y1)": "1.0240"}}])
    assert report.first_mistake.mistakes == ["constant-rate"]
    assert get_state_bytes(sim) == before


def test_exercise_states_every_given_and_its_solution_passes(tmp_path):
    (scenario := tmp_path / "mixed.yaml").write_text(SCENARIO)
    (directory := tmp_path / "sheets").mkdir()
    key = get_solution(scenario, "--seed", 2, "--steps", 3)
    for text in "Σ (x − w)²", "q has no target", "multiplies o(h)", "rate = 0.05", "clip 0.5":
        assert text in key
    assert grade_class(directory, scenario, key=key)["key"]["passed"]
    key = get_solution("gates", "--seed", 1)
    assert "grad(z): 3.0000" in key
    assert grade_class(directory, "gates", key=key)["key"]["passed"]
