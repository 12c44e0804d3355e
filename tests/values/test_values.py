import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosim import InputError, Network, Neuron, Simulation
from neurosim.core import EventOrder
from neurosim.values import (
    KINDS,
    Reference,
    SampleValues,
    parse_expression,
    parse_reference,
)
from tests.networks import make_linear_network, make_random_simulation

DIAMOND = [("x", "a", 0.5), ("a", "b", 2), ("a", "c", 3), ("b", "y", 1), ("c", "y", 1)]


def build_diamond():
    """Return a simulation whose sample has y = 3, E = 4.5 and δ_a = −18."""
    net = make_linear_network([*DIAMOND, ("a", "y", 1)], ["y"])
    return Simulation(net, [[1]], [[0]], rate=0.01)


def evaluate_text(text, sim):
    return SampleValues(sim.network, sim.events, 3, 2).evaluate(parse_expression(text, sim.network))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("o(y)", 3),
        ("o(x) + net(a) + z(b) + p(y) + target(y)", 5.5),
        ("E", 4.5),
        ("delta(a)", -18),
        ("grad(x, a)", 18),
        ("dw(x, a)", -0.18),
        ("w(x,a)", 0.32),
        ("delta（a）＜ −17 and w（x，a）> 0", 1),
        ("10 * epoch + sample", 32),
        ("abs(delta(a)) + min(1, 2, -3) + max(E, 0)", 19.5),
        ("-2 ** 2 + 7 // 2 + 7 % 4 + 1e-1", 2.1),
        ("1 < E < 4", 0),
        ("not (E == 4.5 or E != E)", 0),
        ("(E > 1) + (E > 2)", 2),
        ("1 / 0", math.inf),
        ("9 ** 9 ** 9 ** 9", math.inf),
        ("1" + "0" * 400, math.inf),
    ],
)
def test_expression_evaluates_to_expected_value(text, expected):
    sim = build_diamond()
    sim.finish_sample()
    assert evaluate_text(text, sim) == pytest.approx(expected)


def test_bias_is_negated_threshold():
    net = Network()
    net.add_input("x")
    net.add_output("y", "linear", bias=1.0)
    net.link("x", "y", 1.0)
    sim = Simulation(net, [[1]], [[0]], rate=0.25)
    sim.finish_sample()
    texts = ["bias(y)", "dbias(y)", "theta(y)", "dtheta(y)"]
    assert [evaluate_text(text, sim) for text in texts] == [0.5, -0.5, -0.5, 0.5]


def test_grad_uses_recorded_weight_derivative():
    class SquaredWeightNeuron(Neuron):
        def net_input(self, weights, inputs):
            return weights[0] ** 2 * inputs[0]

        def input_derivatives(self, weights, inputs):
            return [weights[0] ** 2]

        def weight_derivatives(self, weights, inputs):
            return [2 * weights[0] * inputs[0]]

    net = Network()
    net.add_input("x")
    net.add_output("y", "linear", bias=0.0, neuron_class=SquaredWeightNeuron)
    net.link("x", "y", 3.0)
    sim = Simulation(net, [[1]], [[0]])
    sim.finish_sample()
    assert evaluate_text("grad(x, y)", sim) == 54  # E = w⁴/2, so ∂E/∂w = 2·w³


def test_a_shared_weight_has_one_gradient_and_one_step():
    net = make_linear_network([("x", "h", 2, False, "k"), ("h", "y", 2, False, "k")], ["y"])
    sim = Simulation(net, [[1]], [[0]], rate=0.5)
    sim.finish_sample()
    for link in ("x, h", "h, y"):
        assert (evaluate_text(f"grad({link})", sim), evaluate_text(f"dw({link})", sim)) == (16, -8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("delta(aa)", "did you mean 'a'"),
        ("delt(a)", "did you mean 'delta'"),
        ("a", r"such as o\(a\)"),
        ("w(x, y)", "no link x -> y"),
        ("w(a)", r"w\(SOURCE, NEURON\)"),
        ("z(x)", "is an input"),
        ("target(a)", "not an output"),
        ("theta(a)", "without a threshold"),
        ("E = 1", "=="),
        ("E ^ 2", "the operators are"),
        ("o(a", "brackets"),
        ("min(E)", "two or more"),
        ("", "empty"),
        ("__import__('os')", "names no value"),
        ("E.real", "use values"),
        ("[E for E in ()]", "use values"),
        ("-" * 1990 + "1", "too deeply"),
        ("1+" * 2000, "2,000 characters"),
    ],
)
def test_invalid_expression_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        parse_expression(text, build_diamond().network)


@pytest.mark.parametrize("seed", range(10))
def test_value_is_available_and_constant_after_its_event(seed):
    sim = make_random_simulation(seed)
    net, order = sim.network, EventOrder(sim.network)
    references = [Reference("E"), *(Reference("p", (name,)) for name in net.outputs)]
    references += [Reference(kind, link) for link in net.graph.edges for kind in ("dw", "grad")]
    references += [Reference("o", (neuron.name,)) for neuron in net]
    references += [Reference("delta", (n.name,)) for n in net if not n.is_input]
    first_values = {}
    for number in range(1, order.last + 1):
        event = sim.step()
        assert order.locate_event(number) == (event.phase, event.neuron)
        values = SampleValues(net, sim.events)
        for reference in references:
            if number < reference.get_first_available_event(net):
                with pytest.raises(InputError, match="not known yet"):
                    values.evaluate(reference)
            else:
                assert first_values.setdefault(
                    reference, values.evaluate(reference)
                ) == values.evaluate(reference)
    assert all(first_values[Reference("o", (neuron.name,))] == neuron.o for neuron in net)
    assert order.last == sim.events_per_sample


NAMES = st.text("ab1-@ '\"(),（，隐", min_size=1, max_size=6).filter(str.strip)


@given(st.lists(NAMES | st.sampled_from(["in", "E", "o(a)"]), min_size=2, max_size=2, unique=True))
def test_reference_round_trips_for_any_name(names):
    net = make_linear_network([(*names, 1.0)], names[1:], names[:1])
    reference = Reference("w", tuple(names))
    assert parse_reference(str(reference), net) == reference


TOKENS = [
    *KINDS,
    *"()(),,+-*/%<>=.[]'\"\\#:\n\0 _（）",
    "**",
    "==",
    "o(a)",
    "w(x, a)",
    "abs",
    "min",
]
TOKENS += [
    "1",
    "0.5",
    "1e999",
    "2j",
    "_3",
    " and ",
    " not ",
    " if ",
    " in ",
    "lambda",
    "a",
    "\ud800",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(TOKENS), max_size=8).map("".join) | st.text(max_size=20))
def test_any_text_evaluates_or_raises_input_error(text):
    sim = build_diamond()
    sim.finish_sample()
    try:
        result = evaluate_text(text, sim)
    except InputError as error:
        assert str(error)
    else:
        assert isinstance(result, float)
