"""Numeric subscripts are those of the textbooks, and parse back to the value that they denote."""

import re

import pytest

import neurosim
from neurosim import InputError, Network
from neurosim.explain import NOTATIONS, Notation, format_tex_symbol, format_unicode_symbol
from neurosim.values import Reference, parse_expression, parse_reference
from tests.helpers import run_cli


def list_references(net):
    for neuron in net:
        yield Reference("o", (neuron.name,))
        if not neuron.is_input:
            for kind in ("z", "net", "delta", "theta", "bias", "dtheta", "dbias"):
                yield Reference(kind, (neuron.name,))
    for link in net.graph.edges:
        yield from (Reference("w", link), Reference("dw", link))


@pytest.mark.parametrize(
    ("sizes", "notation", "reference", "expected"),
    [
        ([3, 2, 1], "bias", "w(x1, h1)", "ω₁₄"),  # as in Han and Kamber
        ([3, 2, 1], "bias", "dbias(y1)", "Δω₀₆"),
        ([3, 2, 2], "threshold", "w(x3, h1)", "v₃₁"),
        ([3, 2, 2], "threshold", "w(h2, y1)", "u₂₁"),
        ([3, 2, 2], "threshold", "theta(h1)", "γ₁"),
        ([3, 2, 2], "threshold", "theta(y2)", "θ₂"),
        ([11, 11, 1], "threshold", "w(x1, h11)", "v₁,₁₁"),
        ([11, 11, 1], "threshold", "w(x11, h1)", "v₁₁,₁"),
        ([2, 2, 2, 1], "threshold", "w(h1_2, h2_1)", "v₂₁⁽²⁾"),
    ],
)
def test_symbol_matches_the_textbook(sizes, notation, reference, expected):
    net = Network.layered(sizes)
    symbol = Notation(notation, net).make_symbol(parse_reference(reference, net))
    assert format_unicode_symbol(symbol) == expected


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("sizes", [[2, 1], [2, 2, 2], [3, 4, 3], [11, 12, 2], [2, 3, 11, 2, 2]])
def test_each_symbol_parses_to_its_reference(sizes, notation):
    net = Network.layered(sizes)
    symbols = {r: Notation(notation, net).make_symbol(r) for r in list_references(net)}
    assert sum(map(bool, symbols.values())) > 2 * net.link_count
    for reference, symbol in symbols.items():
        assert not symbol or parse_reference(format_unicode_symbol(symbol), net) == reference


@pytest.mark.parametrize(
    "text", ["v₂₁", "v21", "v_21", "v_{21}", "v_{2, 1}", "v₂₁⁽¹⁾", "w23", "ω₂,₃"]
)
def test_typed_forms_are_equivalent(text):
    net = neurosim.load("mazur").network
    assert parse_reference(text, net) == Reference("w", ("i2", "h1"))


@pytest.mark.parametrize(
    ("sizes", "text", "message"),
    [
        ([2, 2, 1], "v₃₁", "a 2-2-1 network has no v₃₁"),
        ([2, 2, 1], "θ₀", "has no θ₀"),
        ([2, 2, 1], "o₁", "has no o₁"),  # neuron 1 is an input
        ([2, 2, 1], "ω₁₅", "there is no link x1 -> y1"),
        ([2, 2, 1], "h1", "h1 is a neuron"),
        ([11, 11, 1], "v111", "needs two numbers"),
        ([2, 2, 2, 1], "γ₁", "needs the number of its hidden layer"),
        ([1, 1, 3], "p₃", "belongs to y1 or y3"),
    ],
)
def test_invalid_or_ambiguous_symbol_is_refused(sizes, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_reference(text, Network.layered(sizes))


def test_exponent_of_a_number_is_not_a_symbol():
    expression = parse_expression("1e5 + 2.e1 * e1", Network.layered([1, 1, 1]))
    assert expression.references == [Reference("delta", ("h1",))]


def test_numbering_ends_when_a_link_skips_a_layer():
    net = Network.layered([2, 2, 1])
    assert format_tex_symbol(Notation("threshold", net).make_output("h2")) == "h_{2}"
    net.link("x1", "y1")
    assert format_tex_symbol(Notation("threshold", net).make_output("h2")) == r"h_{\mathrm{h2}}"
    with pytest.raises(InputError, match="needs a layered network"):
        parse_reference("h₂", net)


def test_check_accepts_symbols(tmp_path):
    answers = "ω₁₄: 0.192\nΔu_11: 0.0392\nγ₂: -0.194\nδ6: 0.1311\n"  # from Han and Kamber
    (tmp_path / "answers.yaml").write_text(answers, "utf-8")
    run_cli("check han-kamber", tmp_path / "answers.yaml")
    (tmp_path / "answers.yaml").write_text(answers.replace("0.192", "0.292"), "utf-8")
    run_cli("check han-kamber", tmp_path / "answers.yaml", status=1)


def test_debugger_explains_a_symbol():
    assert "The weight from x1 to n4" in run_cli("debug han-kamber -c 'explain ω₁₄'").stdout
