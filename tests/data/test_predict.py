import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import neurosim
from tests.data.helpers import run_predict
from tests.helpers import run_cli

PETS = """id,mass,coat,kind
1,4.1,short,cat
2,30.5,long,dog
3,2.0,curly,hare
4,24.0,short,dog
5,3.6,long,cat
6,2.2,curly,hare
"""
MANUAL_NETWORK = """
network:
  inputs: [a, b]
  activation: linear
  neurons: {h: {size: 2, bias: false}, y: {bias: 1}}
  outputs: [y]
  links: {inputs -> h: [[1, 0], [0, 10]], h -> y: 1}
"""


@pytest.fixture
def train_model(write):
    """Train on a table, then delete it."""

    def train_model(text, *options):
        table = write(text, "training.csv")
        fast_options = ["--hidden", 4, "--rate", 0.1, "--epochs", 60, "--set", "data.test=0"]
        run_cli("train", table, "-o", "model.yaml", *fast_options, *options)
        table.unlink()
        return "model.yaml"

    return train_model


def test_a_short_row_stops_training_with_its_line(write):
    result = run_cli("train", write(PETS.replace("24.0,", "")), "-o", "model.yaml", status=2)
    assert "line 5: 3 cells where the other rows have 4" in result.stderr and not result.stdout


def test_one_class_or_another_order_of_columns_changes_no_prediction(train_model, write):
    model = train_model(PETS)
    header, *rows = run_predict(model, write(PETS))
    assert header == ["kind", "cat", "dog", "hare"]
    assert [row[0] for row in rows] == ["cat", "dog", "hare", "dog", "cat", "hare"]
    for text in ("kind,coat,mass\nhare,curly,2.2\n", "6,2.2,curly,hare\n", "2,2;Curly\n"):
        assert run_predict(model, write(text)) == [header, rows[-1]]
    scores = neurosim.load(model).predict({"coat": ["curly"], "mass": [2.2]})
    assert scores.tolist() == [list(map(float, rows[-1][1:]))]


def test_missing_cells_are_noted_and_unseen_categories_named(train_model, write):
    model = train_model(PETS)
    result = run_cli("predict", model, write("mass,coat\nNA,long\n3,long\n"))
    assert "1 in mass" in result.stderr and result.stdout.count("\n") == 3
    result = run_cli("predict", model, write("mass,coat\n3,long\n3,wiry\n"), status=2)
    assert "line 3, column 2 (coat): the category 'wiry'" in result.stderr and not result.stdout


def test_regression_is_in_the_targets_units(train_model, write):
    model = train_model(
        "x,price\n" + "".join(f"{x},{5000 + 100 * x}\n" for x in range(9)), "--hidden", 0
    )
    header, row = run_predict(model, write("x\n4,5\n"))
    assert header == ["price"] and float(row[0]) == pytest.approx(5450, abs=40)


def test_rows_before_the_first_full_window_have_no_prediction(write):
    write("level\n" + "".join(f"{n % 4}.5\n" for n in range(12)), "series.csv")
    write("network: {hidden: [2], unroll: 3}\ndata: {file: series.csv, task: regression}", "s.yaml")
    run_cli("train", "s.yaml", "--epochs", 1, "-o", "model.yaml")
    _, *rows = run_predict("model.yaml", "series.csv")
    assert [bool(row[0]) for row in rows] == [False] * 2 + [True] * 10


def test_formula_like_names_are_escaped(train_model, write):
    model = train_model("x,=y\n1,=1+1\n2,-1.5x\n3,=1+1\n")
    header, row = run_predict(model, write("x\n1\n"))
    assert header == ["'=y", "'-1.5x", "'=1+1"] and row[0].startswith("'")


@pytest.mark.parametrize("text", ["2,3\n", "b,note,a\n3,x,2\n", "p,q\n2,3\n", "2,3,99\n"])
def test_a_network_without_a_table_takes_inputs_by_name_or_in_order(write, text):
    assert run_predict(write(MANUAL_NETWORK, "net.yaml"), write(text)) == [["y"], ["33.0"]]


def test_columns_match_names_and_labels_ignoring_case(write):
    labelled = MANUAL_NETWORK.replace("  outputs", "  labels: {a: age, b: income}\n  outputs")
    for header in "B,A", "income,Age":
        assert run_predict(write(labelled, "net.yaml"), write(f"{header}\n3,2\n"))[1] == ["33.0"]


def test_a_manual_network_matches_dataframe_columns_by_name(write):
    sim, frame = (
        neurosim.load(write(MANUAL_NETWORK, "net.yaml")),
        pd.DataFrame({"b": [3], "a": [2]}),
    )
    for rows in frame, frame.iloc[0], {"b": [3], "a": [2]}:
        assert sim.predict(rows).tolist() == [[33]]
    assert neurosim.Simulation(sim.network, frame, [0]).data.train.inputs.tolist() == [[2, 3]]
    with pytest.raises(neurosim.InputError, match="a would be matched with c"):
        sim.predict(pd.DataFrame({"c": [3], "a": [2]}))


def test_predict_accepts_series_and_records_but_rejects_scaled_rows(write):
    sim, frame = neurosim.load(write(PETS)), pd.read_csv(io.StringIO(PETS))
    expected = sim.predict(frame)
    assert np.array_equal(sim.predict(frame.iloc[1]), expected[1:2])
    assert np.array_equal(sim.predict(frame.to_dict("records")), expected)
    with pytest.raises(neurosim.InputError, match=r"sim\.forward"):
        sim.predict(sim.data.train.inputs[:2])


def test_training_decimal_comma_resolves_ambiguous_cell(write):
    table = write("area;rooms;price\n2.626;2;1.070,50\n850;3;535,20\n1.400;1;99,90")
    run_cli("train", table, "--epochs", 1, "-o", "m.yaml")
    rows = run_predict("m.yaml", write("area;rooms\n2.500;3\n2500;3\n", "new.csv"))
    assert rows[1] == rows[2]
    stderr = run_cli("predict", "m.yaml", write("area;rooms\n250000;3\n", "new.csv")).stderr
    assert "line 2, column 1 (area): 250000 is far from all training rows" in stderr


def test_training_decimal_point_resolves_ambiguous_cell(write):
    run_cli("train", write("a;b;y\n1,200;0.5;0\n900;1;1"), "--epochs", 1, "-o", "m.yaml")
    rows = run_predict("m.yaml", write("a;b\n1,500;1\n1500;1\n", "new.csv"))
    assert rows[1] == rows[2]


def test_a_misnamed_column_is_not_taken_in_order(write):
    run_cli("train", "xor", "--epochs", 0, "-o", "m.yaml")
    assert "no column 'x1'" in run_cli("predict", "m.yaml", write("x2,y\n1,0\n"), status=2).stderr


def test_pandas_default_labels_are_not_column_names():
    net = neurosim.Network.from_networkx(nx.DiGraph([(1, "y"), (2, "y")]))
    targets = pd.Series([0, 1, 0], index=list("xyz"))
    train = neurosim.Simulation(net, pd.DataFrame([[1, 2]] * 3), targets).data.train
    assert (train.inputs[0].tolist(), len(train)) == ([1, 2], 3)


def test_ambiguous_mark_needs_currency_or_decimal_option(write):
    def load_inputs(text, **data):
        sim = neurosim.load(write(text), {"data": {"scale": False, **data}})
        return sim.data.train.inputs.ravel().tolist()

    with pytest.raises(neurosim.InputError, match=r"could be 2\.626 or 2626"):
        load_inputs("a;y\n2.626;0\n850;1")
    assert load_inputs("a;y\n2.626;0\n850;1", decimal="comma") == [2626, 850]
    assert load_inputs("a;y\n1.125;0\n2;1") == [1.125, 2]
    assert load_inputs('a,y\n"$264,600",0\n$900,1') == [264600, 900]


def test_neurons_option_selects_the_output_columns(write):
    rows = run_predict(write(MANUAL_NETWORK, "net.yaml"), write("2,3\n"), "--neurons", "y, h,a")
    assert rows == [["y", "h1", "h2", "a"], ["33.0", "2.0", "30.0", "2.0"]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,NA\n", [], "line 2, column 2 (b): the cell is empty"),
        ("1,2,3,4\n", [], "has 4 columns, but the network has 2 inputs"),
        ("a,c\n1,2\n", [], "no column 'b'"),
        ("1,2\n", ["--neurons", "h11"], "did you mean 'h1'"),
    ],
)
def test_mismatched_table_is_rejected(write, text, options, message):
    result = run_cli("predict", write(MANUAL_NETWORK, "net.yaml"), write(text), *options, status=2)
    assert message in result.stderr


def test_untrained_model_is_rejected(write):
    for model in (
        write(MANUAL_NETWORK.replace("h -> y: 1", "h -> y: "), "net.yaml"),
        write(PETS, "p.csv"),
    ):
        assert "not a trained model" in run_cli("predict", model, write("2,3\n"), status=2).stderr


def test_sonar_reaches_its_published_accuracy(shared, write):
    directory = shared / "data"
    scenario = write(
        "network: {layers: [60, 12, 2], init: {uniform: [-0.3, 0.3]}}\n"
        "training: {rate: 2.0, epochs: 300}\n"
        f"data:\n  file: {directory}/sonar_train.csv\n"
        f"  test: {directory}/sonar_test.csv\n  scale: false",
        "sonar.yaml",
    )
    accuracies = []
    for seed in range(10):
        sim = neurosim.load(scenario, {"training.seed": seed})
        sim.train()
        accuracies.append(sim.evaluate("test").accuracy)
    assert np.mean(accuracies) >= 0.89


def test_a_model_saved_in_mid_sample_predicts_without_opening_its_table(write, monkeypatch):
    sim = neurosim.load(write(PETS, "training.csv"), {"training.batch": 1})
    for _ in range(sim.events_per_sample - 1):
        sim.step()
    neurosim.save(sim, "model.yaml")
    opened, real_open = [], open
    monkeypatch.setattr(
        "builtins.open", lambda path, *a, **k: opened.append(str(path)) or real_open(path, *a, **k)
    )
    _, (_, *outputs) = run_predict("model.yaml", write("mass,coat\n5,long\n"))
    assert list(map(float, outputs)) == sim.predict([[5, "long"]])[0].tolist()
    assert "model.yaml" in opened and not any("training.csv" in path for path in opened)


def test_an_empty_last_cell_never_shifts_the_columns(train_model, write):
    train_model("".join(f"{k % 2},{k % 5},{k % 3}\n" for k in range(12)), "--target", 1)
    assert "write NA there" in run_cli("predict", "model.yaml", write("1,4,\n"), status=2).stderr
    assert len(run_predict("model.yaml", write("1,4,NA\n"))) == 2
