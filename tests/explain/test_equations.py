"""Each numeric formula of an explanation evaluates to the value that is printed with it."""

import math
import re
from statistics import NormalDist

import pytest

import neurosim
from neurosim import Activation, InputError, Network, Neuron, Simulation
from neurosim.core import ACTIVATIONS, AGGREGATIONS, LOSSES, UPDATE_RULES
from neurosim.explain import NOTATIONS, Explainer, as_data, as_text
from neurosim.explain.activations import ACTIVATION_EQUATIONS
from neurosim.explain.aggregations import AGGREGATION_EQUATIONS
from neurosim.explain.formula import Quantity, formula
from neurosim.explain.losses import LOSS_EQUATIONS
from neurosim.explain.update_rules import RULE_EQUATIONS
from neurosim.values import parse_reference
from tests.networks import (
    get_state_bytes,
    make_linear_network,
    make_mixed_simulation,
    make_random_simulation,
)

FUNCTIONS = vars(math) | {
    "ln": math.log,
    "Φ": NormalDist().cdf,
    "φ": NormalDist().pdf,
    "sign": lambda x: (x > 0) - (x < 0),
    "clip": lambda x, low, high: min(max(x, low), high),
}
TO_PYTHON = {"×": "*", "−": "-", "²": "**2", "½": "0.5", "e^": "exp", "√": "sqrt"}


def list_equations(explanation):
    return [e for section in as_data(explanation, 17)["sections"] for e in section["equations"]]


def verify_equations(explanation):
    """Evaluate each numeric formula, compare it with its value, and return the count."""
    count = 0
    for equation in list_equations(explanation):
        for line in filter(None, equation["numbers"].split(" = ")):
            if "[" in line or re.search(r"f[₁₂]?\(", line):  # a symbol is left in it
                continue
            for sign, python in TO_PYTHON.items():
                line = line.replace(sign, python)
            assert eval(line, FUNCTIONS.copy()) == pytest.approx(equation["value"], 1e-8, 1e-13), (
                equation
            )
            count += 1
    return count


def load_and_step(name, events=None, **overrides):
    sim = neurosim.load(name, {f"training.{key}": value for key, value in overrides.items()})
    for _ in range(events or sim.events_per_sample):
        sim.step()
    return sim


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("make_simulation", [make_random_simulation, make_mixed_simulation])
def test_numeric_formulas_match_values_on_random_networks(make_simulation, seed, notation):
    sim = make_simulation(seed)
    sim.advance(seed % 5, "literal")
    sim.finish_sample("literal")
    explainer = Explainer.of(sim, notation, [None, 1, 2][seed % 3], opposite_delta=seed % 4 == 3)
    assert verify_equations(explainer.sample(1, 1))
    for neuron in sim.network:
        if neuron.is_input:
            verify_equations(explainer.neuron(neuron.name))
        else:
            verify_equations(explainer.why(neuron.name))
            sources = [*neuron.weights][:2] + [None] * (neuron.threshold_parameter is not None)
            for source in sources:
                verify_equations(explainer.parameter(source, neuron.name))


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("scenario", ["mazur", "and", "iris"])
def test_opposite_delta_negates_only_delta(scenario, notation):
    sim = load_and_step(scenario)
    default, opposite = (
        Explainer.of(sim, notation, None, flag).sample(1, 1) for flag in (False, True)
    )
    assert verify_equations(opposite)
    assert as_data(opposite)["values"] == {
        name: -value if name.startswith("delta") else value
        for name, value in as_data(default)["values"].items()
    }


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("x", [-0.7, 0.7])
def test_numeric_formulas_match_values_for_each_activation(activation, x, notation):
    bias = 0.9 if activation in {"log", "sqrt"} else 0.1  # these need z > 0
    net = Network.from_matrices([[[0.9]]], [[bias]], activation)
    sim = Simulation(net, [x], [0.3])
    sim.finish_sample()
    explainer = Explainer.of(sim, notation)
    assert verify_equations(explainer.sample(1, 1)) >= 6
    verify_equations(explainer.parameter(None, "y1"))


@pytest.mark.parametrize(
    ("table", "equations"),
    [
        (ACTIVATIONS, ACTIVATION_EQUATIONS),
        (AGGREGATIONS, AGGREGATION_EQUATIONS),
        (LOSSES, LOSS_EQUATIONS),
        (UPDATE_RULES, RULE_EQUATIONS),
    ],
)
def test_each_core_table_entry_has_equations(table, equations):
    assert equations.keys() == table.keys()


def test_formula_inserts_atoms_and_merges_strings_and_floats():
    x, sign = Quantity(["x"], 2.0), ""
    assert formula(t"{sign}{x} + {1 - 0.9:g}·{[x, '²']}") == [x, " + 0.1·", x, "²"]


def get_formulas(explanation):
    return {e["symbol"]: e["formula"] for e in list_equations(explanation)}


def test_bias_notation_matches_published_formulas():
    formulas = get_formulas(Explainer.of(load_and_step("han-kamber")).sample(1, 1))
    assert formulas["z[n6]"] == "ω[n4,n6]·x[n4,n6] + ω[n5,n6]·x[n5,n6] + ω[0,n6]"
    assert formulas["o[n6]"] == "f(z[n6])"
    assert formulas["MSE_d"] == "½·(y[n6] − o[n6])²"
    assert formulas["δ[n6]"] == "(y[n6] − o[n6])·o[n6]·(1 − o[n6])"
    assert formulas["δ[n4]"] == "o[n4]·(1 − o[n4])·δ[n6]·ω[n4,n6]"
    assert formulas["Δω[x1,n4]"] == "η·δ[n4]·x[x1,n4]"


def test_threshold_notation_matches_published_formulas():
    explainer = Explainer.of(load_and_step("negnevitsky"), "threshold")
    formulas = get_formulas(explainer.sample(1, 1))
    assert formulas["α[n3]"] == "v[x1,n3]·x[x1] + v[x2,n3]·x[x2]"
    assert formulas["h[n3]"] == "f₁(α[n3] − γ[n3])"
    assert formulas["ŷ[n5]"] == "f₂(β[n5] − θ[n5])"
    assert formulas["E_k"] == "½·(ŷ[n5] − y[n5])²"
    assert formulas["e[n3]"] == "h[n3]·(1 − h[n3])·u[n3,n5]·g[n5]"
    assert formulas["Δu[n3,n5]"] == "−η·(ŷ[n5] − y[n5])·ŷ[n5]·(1 − ŷ[n5])·h[n3] = η·g[n5]·h[n3]"
    assert formulas["Δθ[n5]"] == "η·(ŷ[n5] − y[n5])·ŷ[n5]·(1 − ŷ[n5]) = −η·g[n5]"
    assert formulas["Δγ[n3]"] == "−η·e[n3]"
    assert get_formulas(explainer.parameter("x1", "n3"))["∂E_k/∂v[x1,n3]"] == (
        "∂E_k/∂ŷ[n5] · ∂ŷ[n5]/∂β[n5] · ∂β[n5]/∂h[n3] · ∂h[n3]/∂α[n3] · ∂α[n3]/∂v[x1,n3]"
    )


def test_chain_rule_uses_form_of_each_notation():
    sim = load_and_step("negnevitsky")
    bias, threshold = (get_formulas(Explainer.of(sim, n).parameter("n3", "n5")) for n in NOTATIONS)
    assert bias["∂MSE_d/∂o[n5]"] == "−(y[n5] − o[n5])"
    assert bias["∂MSE_d/∂ω[n3,n5]"] == (
        "∂MSE_d/∂o[n5] · ∂o[n5]/∂z[n5] · ∂z[n5]/∂ω[n3,n5] = −δ[n5]·x[n3,n5]"
    )
    assert threshold["∂E_k/∂ŷ[n5]"] == "(ŷ[n5] − y[n5])"


def test_equations_are_aligned():
    text = as_text(Explainer.of(load_and_step("mazur")).neuron("h1"))
    assert "\n  ω[i2,h1] := ω[i2,h1]" in text
    assert "\n  ω[0,h1]   = 0.35   (frozen)" in text


def test_chain_rule_factors_match_mazur():
    factors = list_equations(Explainer.of(load_and_step("mazur")).parameter("h1", "o1"))[:4]
    published = [0.082167041, 0.74136507, 0.186815602, 0.593269992]
    assert [e["value"] for e in factors] == pytest.approx(published, abs=1e-9)


def test_editing_network_does_not_change_explanation():
    sim = load_and_step("mazur")
    before = as_text(Explainer.of(sim).sample(1, 1))
    sim.network["h1"].weights["i1"] = 99.0
    assert as_text(Explainer.of(sim).sample(1, 1)) == before


def test_explaining_does_not_modify_simulation_state():
    sim, control = make_random_simulation(3), make_random_simulation(3)
    for _ in range(sim.events_per_sample):
        event, explainer = sim.step(), Explainer.of(sim)
        assert explainer.summarize_event(event).startswith(event.phase)
        verify_equations(explainer.event(event))
        for neuron in sim.network:
            verify_equations(explainer.neuron(neuron.name))
        for source, target in sim.network.graph.edges:
            verify_equations(explainer.parameter(source, target))
    control.finish_sample()
    assert get_state_bytes(sim) == get_state_bytes(control)


def test_partial_sample_shows_only_past_events():
    explainer = Explainer.of(load_and_step("mazur", events=2))
    assert list(get_formulas(explainer.neuron("h1"))) == ["z[h1]", "o[h1]"]
    assert "it has not fired yet" in as_text(explainer.neuron("h2"))
    assert "its gradient waits for the δ of h1" in as_text(explainer.parameter("i1", "h1"))
    with pytest.raises(InputError, match="did you mean 'h1'"):
        explainer.neuron("h11")
    with pytest.raises(InputError, match="did you mean 'bias'"):
        Explainer.of(load_and_step("mazur"), "bais")


def test_shared_weight_lists_gradient_of_each_use():
    net = make_linear_network([("x", "h", 2, False, "k"), ("h", "y", 2, False, "k")], ["y"])
    sim = Simulation(net, [1], [0], rate=0.01)
    sim.finish_sample()
    shares = as_data(Explainer.of(sim).parameter("x", "h"))["sections"][1]["equations"]
    assert {e["symbol"]: e["value"] for e in shares} == {
        "∂MSE_d/∂ω[x,h]": 8,
        "∂MSE_d/∂ω[h,y]": 8,
        "∂MSE_d/∂k": 16,
    }


def test_long_sum_shows_largest_terms_and_remainder():
    weights = [[0.001]] * 783 + [[-5.0]]
    sim = Simulation(Network.from_matrices([weights]), [[1.0] * 784], [0])
    event = sim.finish_sample()[-1]
    explainer = Explainer.of(sim, terms=1)
    text = as_text(explainer.neuron("y1"))
    assert "ω[x784,y1]·x[x784,y1] + (783 smaller terms) = -5 × 1 + 0.783 = -4.217" in text
    assert len(text.splitlines()) < 20
    assert explainer.summarize_event(event).endswith("and 781 more")


def test_custom_code_is_marked_and_has_no_formula():
    class CustomNeuron(Neuron):
        def net_input(self, weights, inputs):
            return max(inputs)

        def input_derivatives(self, weights, inputs):
            return [1.0]

        def weight_derivatives(self, weights, inputs):
            return [0.0]

        def compute_delta(self, deltas, weights):
            return 0.25

        def gradient(self, delta, x):
            return x

    net = Network()
    net.add_input("x")
    net.add_neuron("h", Activation("cube", lambda z: z**3, lambda z, o: 3 * z * z))
    net.add_output("y", neuron_class=CustomNeuron)
    net.add_links([("x", "h"), ("h", "y")])
    sim = Simulation(net, [1], [0])
    sim.finish_sample()
    for notation in NOTATIONS:
        explainer = Explainer.of(sim, notation)
        for explanation in (
            explainer.sample(1, 1),
            explainer.why("h"),
            explainer.parameter("h", "y"),
        ):
            verify_equations(explanation)
            assert "from your own code" in as_text(explanation)


def test_neuron_named_0_is_distinct_from_bias():
    net = Network()
    net.add_input("0")
    net.add_output("y")
    net.link("0", "y")
    sim = Simulation(net, [1], [0])
    sim.finish_sample()
    assert get_formulas(Explainer.of(sim).neuron("y"))["z[y]"] == "ω[0,y]·x[0,y] + bias[y]"


@pytest.mark.parametrize("notation", NOTATIONS)
def test_printed_symbol_parses_to_its_reference(notation):
    sim = load_and_step("iris", loss="cross_entropy")
    named = [e for e in list_equations(Explainer.of(sim, notation).sample(1, 1)) if e["name"]]
    assert [str(parse_reference(e["symbol"], sim.network)) for e in named] == [
        e["name"] for e in named
    ]


def test_negative_fraction_is_parenthesized_and_duplicate_sides_are_omitted():
    sim = load_and_step("mazur", batch="all", average=True)
    assert re.search(r"0\.5 × \(-[\d.]+/1\)", as_text(Explainer.of(sim).neuron("o1")))
    text = as_text(Explainer.of(load_and_step("han-kamber", batch=2), "threshold").neuron("n6"))
    assert re.search(r"−g\[n6\] += -0\.131\d+\n", text)


def test_zero_weight_blocks_path():
    sim = Simulation(make_linear_network([("x", "a", 1), ("a", "y", 0)], ["y"]), [[1]], [[1]])
    sim.finish_sample()
    assert "blocked between a and y" in as_text(Explainer.of(sim).why("a"))


def run_circuit(aggregation, inputs=(-2, 5, -4)):
    """Return the first sample of f = aggregation(x + y, z), whose loss is the output."""
    links = [("x", "q", 1), ("y", "q", 1), ("q", "f", 1), ("z", "f", 1)]
    net = make_linear_network(links, ["f"], inputs=("x", "y", "z"))
    net["f"].aggregation = aggregation
    sim = Simulation(net, [inputs], loss="output")
    sim.finish_sample()
    return sim


@pytest.mark.parametrize("notation", NOTATIONS)
def test_circuit_shows_gradient_of_each_node_and_input(notation):
    values = as_data(Explainer.of(run_circuit("product"), notation).sample(1, 1))["values"]
    assert [values[f"grad({name})"] for name in "fqxyz"] == [1, -4, -4, -4, 3]


def test_product_shows_local_derivatives():
    formulas = get_formulas(Explainer.of(run_circuit("product")).sample(1, 1))
    assert formulas["z[f]"] == "(ω[z,f]·x[z,f]) · (ω[q,f]·x[q,f])"
    assert formulas["∂z[f]/∂o[q]"] == "ω[q,f] · (ω[z,f]·x[z,f])"
    assert formulas["δ[q]"] == "f′(z[q])·δ[f]·∂z[f]/∂o[q]"
    assert formulas["Δω[q,f]"] == "η·δ[f]·∂z[f]/∂ω[q,f]"


@pytest.mark.parametrize(
    ("aggregation", "inputs", "reason"),
    [
        ("max", (1, 1, 3), "the max selected z"),
        ("max", (1, 1, 2), "the max selected z"),  # a tie
        ("product", (1, 1, 0), "the factor from z is 0"),
        ("distance", (1, 0, 3), "the input equals the centre"),
    ],
)
def test_why_names_cause_of_blocked_path(aggregation, inputs, reason):
    text = as_text(Explainer.of(run_circuit(aggregation, inputs)).why("q"))
    assert f"blocked between q and f, where {reason}" in text


def test_heading_shows_rate_of_current_epoch():
    sim = load_and_step("mazur", rate="0.5 ** epoch")
    sim.finish_sample()
    assert Explainer.of(sim).sample(2, 1).note == "rate η = 0.25 from 0.5 ** epoch"


def test_share_with_one_use_is_explained_as_a_plain_weight():
    net = make_linear_network([("x", "h", 0.5)], ["h"])
    net.add_output("y", "linear", threshold=False)
    net.link("h", "y", 2.0, share="only")
    sim = Simulation(net, [[1]], [[0, 0]])
    sim.finish_sample("literal")
    assert "Δω[h,y] = η·δ[y]·x[h,y]" in as_text(Explainer.of(sim).sample(1, 1))
