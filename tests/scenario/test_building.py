import json
import pickle
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import neurosim
from neurosim.scenario import list_examples, parse_yaml, read_scenario
from neurosim.scenario.schema import Document

SCHEMA_PATH = Path(__file__).parents[2] / "docs" / "scenario.schema.json"
TABLE = "a,b,kind\n" + "".join(f"{k % 7},{k * k % 11},{'pq'[k % 7 > 3]}\n" for k in range(40))

GRAPH = """
    network:
      inputs: [x1, x2]
      neurons:
        h: {bias: -1.5}
        g: {size: 3, activation: tanh, threshold: [0.1, 0, 0.3]}
        n: {threshold: false}
        y: {threshold: {value: 0, frozen: true}}
      outputs: [y]
      links:
        x1 -> h: 1.0
        x2 -> h: {value: 2.0, share: k}
        x1 -> y: {share: k}
        inputs -> g:
        g -> y: [[0.1], [0.2], [0.3]]
        g2 -> n:
        h -> y: -2
    data:
      samples:
        - {input: [0, 1], target: [1]}
    expect: {w(x1, h): 0.50, o(h): }
"""


def test_explicit_neurons_and_links_are_built(load_text):
    net = load_text(GRAPH).network
    assert net["y"].weights == {"x1": 2.0, "h": -2.0, "g1": 0.1, "g2": 0.2, "g3": 0.3}
    assert net.weight("x2", "h") is net.weight("x1", "y")
    assert [net[name].threshold for name in ("h", "g1", "g2", "g3")] == [1.5, 0.1, 0.0, 0.3]
    assert net["n"].threshold_parameter is None
    assert net["y"].threshold_parameter.frozen  # 0 is a threshold, and false is none
    assert [net[name].activation.name for name in ("h", "g3")] == ["sigmoid", "tanh"]
    assert net.groups["g"].names == ("g1", "g2", "g3")


def test_layers_match_the_python_api(load_text):
    built = load_text(
        "network: {layers: [2, 3, 2, 1], activation: relu, output_activation: linear}"
    )
    made = neurosim.Simulation(neurosim.Network.layered([2, 3, 2, 1], "relu", "linear"))
    assert built.network.groups == made.network.groups
    assert [repr(n) + repr(n.weights) for n in built.network] == [
        repr(n) + repr(n.weights) for n in made.network
    ]


def test_layers_take_weights_and_biases(load_text):
    sim = load_text("""
        network:
          layers: [2, 2, 1]
          activation: linear
          weights: [[[1, 2], [3, 4]], [5, 6]]
          biases: [[0.5, -1], 2]
    """)
    assert sim.predict([[1, 10]]).tolist() == [[5 * 31.5 + 6 * 41 + 2]]


def test_uniform_values_are_rounded_for_a_hand_calculation():
    sim = neurosim.load("xor", {"network.init": {"uniform": [1, 2], "decimals": 1}})
    assert all(1 <= v <= 2 and v == round(v, 1) for v in sim.network.parameters.values)


def test_yaml_keywords_and_numbers_are_valid_neuron_names(load_text):
    sim = load_text("""
        network:
          inputs: [on, 1.10]
          neurons: {no: , 1: }
          outputs: [1]
          links: [{from: on, to: no}, {from: 1.10, to: no}, {from: no, to: 1}]
        training: {rate: 1e-3}
    """)
    assert [neuron.name for neuron in sim.network] == ["on", "1.10", "no", "1"]
    assert sim.options.rate == 0.001


def test_expect_preserves_the_source_text_of_numbers(write_file):
    assert read_scenario(write_file(GRAPH)).expect == [(1, 1, {"w(x1, h)": "0.50", "o(h)": None})]
    listed = read_scenario("xor", {"expect": [{"sample": 3, "values": {"E": 0.25}}]})
    assert listed.expect == [(1, 3, {"E": "0.25"})]


def test_overrides_set_nested_values_without_mutating_the_original(write_file):
    scenario = read_scenario(write_file(GRAPH))
    sim = scenario.with_overrides(
        {
            "network.links.h -> y.frozen": True,
            "data.samples.1.input": np.array([3, 4]),
            "training.stop.error": np.float64(0.1),
        }
    ).build()
    assert dict(sim.network.weight("h", "y")) == {"weight": -2.0, "frozen": True}
    assert sim.data.train.inputs.tolist() == [[3, 4]]
    assert sim.options.stop.error == 0.1
    assert scenario.build().data.train.inputs.tolist() == [[0, 1]]


def test_hidden_replaces_the_middle_layers_and_a_table_the_samples(write_file):
    sim = neurosim.load("xor", {"network.hidden": [4, 3], "data.file": write_file(TABLE, "t.csv")})
    assert [len(group.names) for group in sim.network.groups.values()] == [2, 4, 3, 1]
    assert len(sim.data.train) == 40


def test_a_table_is_resolved_relative_to_the_scenario_shuffled_and_labeled(write_file):
    write_file(TABLE, "in/t.csv")
    sim = neurosim.load(write_file("network: {hidden: [2]}\ndata: {file: t.csv}", "in/s.yaml"))
    assert [n.label for n in sim.network] == ["a", "b", None, None, "p", "q"]
    assert sim.options.shuffle and sim.data.test is None


def format_wired_scenario(inputs, outputs, data=""):
    return f"""
        network: {{inputs: [{inputs}], neurons: {{{outputs}}}, outputs: [{outputs}]}}
        data: {{file: t.csv, scale: false, {data}}}
    """


@pytest.fixture
def pets_table(write_file):
    write_file("a,B,c,kind\n1,2,3,cat\n4,5,7,dog", "t.csv")


def test_neurons_are_matched_to_columns_and_classes_by_name(pets_table, load_text):
    sim = load_text(format_wired_scenario("c, b", "dog, cat"))
    neurosim.save(sim, "model.yaml")
    for run in sim, neurosim.load("model.yaml"):
        first = run.data.train
        assert dict(zip(run.network.inputs, first.inputs[0])) == {"c": 3, "b": 2}
        assert dict(zip(run.network.outputs, first.targets[0])) == {"cat": 1, "dog": 0}
    assert load_text(format_wired_scenario("kind, b", "a")).encoding.targets[0].name == "a"
    assert load_text(format_wired_scenario("a, b", "y", "inputs: [b, a]")).data.train.inputs[
        0
    ].tolist() == [1, 2]
    labelled = load_text(
        format_wired_scenario("x1, x2", "y").replace("neurons", "labels: {x1: c, x2: a}, neurons")
    )
    assert labelled.data.train.inputs[0].tolist() == [3, 1]


@pytest.mark.parametrize("data", ["", "target: [sum, carry]"])
def test_output_names_select_the_target_columns(write_file, load_text, data):
    write_file("a,b,sum,carry\n1,1,0,1\n0,1,1,0\n0,0,0,0", "t.csv")
    sim = load_text(format_wired_scenario("p, q", "carry, sum", data))
    assert dict(zip(sim.network.outputs, sim.data.train.targets[0])) == {"carry": 1, "sum": 0}
    assert "inputs matched in order: p is a, q is b" in sim.origin.notes


def test_coincidental_name_matches_are_ignored(write_file, load_text):
    write_file("smoker,age,ill\ny,50,1\nn,40,0", "t.csv")
    assert load_text(format_wired_scenario("x, y", "out")).data.train.inputs[0].tolist() == [1, 50]
    write_file("x1,y1,x2,y2,kind\n1,2,3,4,p\n5,6,7,9,q", "t.csv")
    assert (
        load_text(format_wired_scenario("p, q, r, s", "y1, y2")).encoding.targets[0].name == "kind"
    )


def test_an_output_name_matches_the_suffix_of_a_class(write_file, load_text):
    write_file("a,kind\n1,Iris-setosa\n2,Iris-virginica", "t.csv")
    assert (
        load_text(format_wired_scenario("a", "virginica, setosa")).network["setosa"].label
        == "Iris-setosa"
    )


def test_a_name_that_contradicts_the_table_is_rejected(pets_table, write_file, get_load_error):
    assert "c would be matched with a" in get_load_error(format_wired_scenario("c, b, typo", "y"))
    assert "stands for the second, not for cat" in get_load_error(
        format_wired_scenario("a, b, c", "cat")
    )
    write_file("x2,x1,y\n1,2,3\n4,5,7", "t.csv")
    assert "the table gives x2, x1" in get_load_error(
        "network: {layers: [2, 1]}\ndata: {file: t.csv}"
    )


def test_a_model_of_inline_samples_reads_a_table_unscaled(write_file):
    neurosim.save(neurosim.load("xor"), "m.yaml")
    table = write_file("x1,x2,y\n0,5,0\n1,7,1", "t.csv")
    assert neurosim.load("m.yaml", {"data.file": table}).data.train.inputs.max() == 7


def test_a_section_given_as_a_mapping_keeps_its_other_keys():
    options = neurosim.load("xor", {"training": {"rate": 0.1}}).options
    assert (options.rate, options.epochs) == (0.1, 5000)


def test_targets_lie_in_the_range_of_the_outputs(write_file, load_text):
    write_file(TABLE, "t.csv")
    sim = load_text("network: {layers: [2, 1], activation: tanh}\ndata: {file: t.csv}")
    assert set(sim.data.train.targets.ravel()) == {-1, 1}


@pytest.mark.parametrize(
    ("target", "loss", "last"), [("kind", "softmax", "linear"), ("b", "half_squared", "linear")]
)
def test_a_bare_table_selects_the_loss_and_the_output_activation(write_file, target, loss, last):
    task = {"data.task": "regression"} if target == "b" else {}
    sim = neurosim.load(
        write_file(TABLE, "t.csv"), {"data.target": target, "network.hidden": 5, **task}
    )
    assert (sim.options.loss, sim.network["y1"].activation.name) == (loss, last)
    assert len(sim.data.train) + len(sim.data.test) == 40
    assert len(sim.data.test) == (10 if target == "kind" else 8)  # equal rows count as one
    assert sim.network["h5"].activation.name == "relu"


def test_a_small_table_has_no_test_split(write_file):
    sim = neurosim.load(write_file("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n", "xor.csv"))
    sim.train(engine="compiled")
    assert sim.data.test is None and sim.evaluate().accuracy == 1


def test_a_pickled_scenario_includes_its_tables(write_file):
    files = [write_file(TABLE, "t.csv"), write_file(TABLE[:57], "u.csv")]
    scenario = read_scenario(write_file("network: {hidden: 2}\ndata: {file: t.csv, test: u.csv}"))
    first = scenario.build()
    packed = pickle.dumps(scenario)
    for file in files:
        Path(file).unlink()
    sim = pickle.loads(packed).with_overrides({"training.seed": 1}).build()
    assert np.array_equal(sim.data.test.inputs, first.data.test.inputs)


def test_the_published_schema_is_current():
    """If not, the last section of docs/scenarios.md has the command that rewrites it."""
    assert json.loads(SCHEMA_PATH.read_text(encoding="utf-8")) == Document.model_json_schema()


def test_the_published_schema_accepts_valid_scenarios():
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA_PATH.read_text(encoding="utf-8")))
    neurosim.save(neurosim.load("iris"), "model.yaml")
    for path in [*list_examples().values(), Path("model.yaml")]:
        validator.validate(parse_yaml(path.read_text(encoding="utf-8"), path.name))
    validator.validate({"data": {"file": "t.csv"}})
    assert not validator.is_valid({"network": {"layers": [2, 1], "activation": "sigmod"}})
