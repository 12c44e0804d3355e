"""Scenario text as other programs write and read it, and as people mistype it."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import neurosim
from neurosim import InputError
from neurosim.scenario import dump_yaml, parse_yaml

YAML_1_1_SCALARS = ["no", "Yes", "ON", "1:30", "0x1F", "1_000", "2024-01-01", "<<", "=", "NULL"]
UNICODE_STRINGS = ["a\u2028b", "\x85", "😀", "\\ud83d\\ude00", "\\😀"]
STRINGS = st.text(max_size=6) | st.sampled_from(YAML_1_1_SCALARS + UNICODE_STRINGS)
DOCUMENTS = st.dictionaries(STRINGS, st.lists(STRINGS | st.floats(allow_nan=False), max_size=3))


@given(DOCUMENTS)
def test_pyyaml_parses_dumped_yaml(document):
    assert yaml.safe_load(dump_yaml(document)) == document


@pytest.mark.parametrize("text", ["y", "N", "0o17", "1e3", "+.inf"])
def test_strings_that_only_other_parsers_would_convert_are_quoted(text):
    assert dump_yaml({text: text}) == f"'{text}': '{text}'\n"


def test_pyyaml_reads_a_saved_model(write_file):
    write_file("x,answer\n1,no\n2,yes\n3,no\n5,yes", "t.csv")
    neurosim.save(neurosim.load("t.csv", {"training.l2": 1e-05}), "m.yaml")
    text = Path("m.yaml").read_text(encoding="utf-8")
    assert yaml.safe_load(text) == parse_yaml(text, "m.yaml")
    assert yaml.safe_load(text)["training"]["l2"] == 1e-05 and "'yes'" in text


@given(st.dictionaries(STRINGS, STRINGS), st.booleans(), st.sampled_from([None, 2, "\t"]))
def test_json_dumps_output_is_parsed(document, ensure_ascii, indent):
    text = json.dumps(document, ensure_ascii=ensure_ascii, indent=indent)
    assert parse_yaml(text, "s.json") == document


@pytest.mark.parametrize("name", ["net.yaml.txt", "net.txt"])
@pytest.mark.parametrize("serialize", [json.dumps, yaml.safe_dump])
def test_a_scenario_saved_as_a_text_file_is_read(write_file, name, serialize):
    sim = neurosim.load(write_file(serialize({"network": {"layers": [2, 3, 1]}}), name))
    assert sim.network.parameter_count == 13


def test_a_text_file_with_a_column_named_network_is_a_table(write_file):
    assert len(neurosim.load(write_file("network,y\n1,2\n2,5\n4,3", "t.txt")).data.train) == 3


def test_a_scenario_with_a_neuron_named_state_is_not_replaced(write_file):
    network = {"inputs": ["x"], "neurons": {"state": {}}, "outputs": ["state"]}
    document = {"network": network | {"links": {"x -> state": 1}}, "training": {"rate": 1}}
    sim = neurosim.load(write_file(json.dumps(document), "rnn.json"))
    with pytest.raises(InputError, match="not a saved model"):
        neurosim.save(sim, "rnn.json")


@pytest.mark.parametrize("faulty_line", ["a -> h1", "a -> h1 0.5", "a -> h1:0.5", "a -> h1  # w"])
@pytest.mark.parametrize("index", [0, 1, 2])
def test_a_missing_colon_is_reported_on_its_own_line(faulty_line, index):
    links = ["b -> h1: 1", "h1 -> y: 1"]
    links.insert(index, faulty_line)
    text = "links:\n" + "".join(f"  {link}\n" for link in links) + "outputs: [y]\n"
    with pytest.raises(InputError, match=f"line {index + 2}: could not find expected ':'"):
        parse_yaml(text, "s.yaml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("network: {layers: [1, 1]}\ntraining: {lr: 1}", "did you mean 'rate'?"),
        ("network: {layers: [1, 1]}\nlr: 1", "did you mean 'rate', under 'training'?"),
        ("network: {layers: [1, 1]}\ntraining: {loss: MSE}", "did you mean 'squared'?"),
        ("network: {layers: [1, 1]}\ntraining: {weight_decay: 1}", "did you mean 'l2'?"),
        ("network: {layers: [1, 1], activation: logistic}", "did you mean 'sigmoid'?"),
        ("network: {inputs: [x], edges: {x -> y: 1}}", "did you mean 'links'?"),
        ("network: {inputs: [x], nodes: {y: }}", "did you mean 'neurons'?"),
        ("network:\n  layers：[2，1]", "write `:` for `：` and `,` for `，`"),
        ("network：\n  layers：[2，1]", "line 1: a full-width colon; write `:` for `：`"),
        ("network: {layers：2}", "write `:` for `：`"),
    ],
)
def test_the_message_suggests_the_fix(get_load_error, text, expected):
    assert expected in get_load_error(text)
