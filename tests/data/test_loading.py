import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from neurosim.data import (
    Encoding,
    NetworkConstraints,
    TableOptions,
    compute_score,
    encoding,
    load_table,
    read_table,
)
from neurosim.data.splitting import sample_stratified
from neurosim.errors import InputError
from tests.data.helpers import format_csv

PETS = """id,mass,coat,kind
1,4,short,cat
2,30,long,dog
3,NA,Short,cat
4,2,curly,hare
5,24,,dog
6,9,long,
"""
SERIES = "x,y\n" + "".join(f"{n}.5,{10 * n}.5\n" for n in range(10))


@pytest.fixture
def load(write):
    def load(text, constraints=None, seed=0, **options):
        return load_table(write(text), TableOptions(**options), constraints=constraints, seed=seed)

    return load


def test_a_table_becomes_samples_with_notes(load):
    dataset, fitted_encoding = load(PETS, scale=False)
    assert fitted_encoding.input_labels == ["mass", "coat=curly", "coat=long", "coat=short"]
    assert fitted_encoding.output_labels == ["cat", "dog", "hare"]
    assert fitted_encoding.is_classification and fitted_encoding.one_hot and dataset.test is None
    assert dataset.train.inputs.tolist() == [
        [4, 0, 0, 1],
        [30, 0, 1, 0],
        [15, 0, 0, 1],
        [2, 1, 0, 0],
        [24, 0, 0, 1],
    ]
    assert dataset.train.targets.tolist() == np.eye(3)[[0, 1, 0, 2, 1]].tolist()
    assert dataset.notes[0].endswith("table.csv: 6 rows")
    assert dataset.notes[1:] == (
        "4 inputs: mass, coat (3 categories)",
        "target kind: 3 classes (cat, dog, hare)",
        "left out id, which numbers the rows",
        "merged spellings in coat: read 'Short' as 'short'",
        "filled missing cells from the training rows: 1 in mass, 1 in coat",
        "set aside 1 row without a target, on line 7",
    )


def test_scaling_and_filling_learn_from_the_training_rows_only(load):
    x = np.random.default_rng(0).lognormal(size=40)
    x[::7] = np.nan
    dataset, fitted_encoding = load(format_csv(x=x, y=np.arange(40) + 0.5), test=0.25)
    train, test = (
        fitted_encoding.decode_outputs(part.targets)[:, 0].astype(int)
        for part in (dataset.train, dataset.test)
    )
    assert sorted([*train, *test]) == list(range(40)) and len(test) == 10
    training_values = x[train, None]
    imputer, scaler = SimpleImputer().fit(training_values), StandardScaler().fit(training_values)
    assert dataset.test.inputs == pytest.approx(scaler.transform(imputer.transform(x[test, None])))
    assert (dataset.train.targets.mean(), dataset.train.targets.std()) == pytest.approx((0, 1))


def test_constant_column_encodes_to_zero(load):
    dataset, _ = load(format_csv(x=[0.1] * 7, z=range(7, 0, -1), y=range(7)))
    assert abs(dataset.train.inputs[:, 0]).max() < 1e-15


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.floats(0, 0.5), st.integers(0, 99))
def test_the_split_has_every_class_in_proportion(sizes, fraction, seed):
    strata = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    count = int(len(strata) * fraction)
    test_counts = np.bincount(strata[sample_stratified(strata, count, seed)], minlength=len(sizes))
    assert (abs(test_counts - np.array(sizes) * count / len(strata)) <= 1).all() and (
        test_counts < sizes
    ).all()
    assert test_counts.sum() == count or 1 in sizes


def test_the_seed_determines_the_split(load):
    text = format_csv(x=np.arange(40) / 2, y="ab" * 20)
    first, repeated, other = (load(text, seed=s, test=0.5)[0].test for s in (1, 1, 2))
    assert np.array_equal(first.inputs, repeated.inputs)
    assert not np.array_equal(first.inputs, other.inputs)
    assert first.targets.sum(axis=0).tolist() == [10, 10]


@pytest.mark.parametrize(
    ("name", "cells", "is_kept"),
    [
        ("n", range(1, 13), False),
        ("n", [3, 1, 2, 9, 8, 7, 4, 5, 6, 0, 11, 10], False),
        ("PatientId", [907, 13, 5521, 48], False),
        ("", range(4), False),
        ("who", ["Ann", "Bob", "Cy", "Di"], False),
        ("unit", ["kg"] * 4, False),
        ("blank", [""] * 4, False),
        ("hours", range(1, 7), True),
        ("year", range(1990, 2020), True),
        ("acid", [907, 13, 5521, 48], True),
        ("group_id", [1, 2, 1, 2], True),
    ],
)
def test_a_column_that_numbers_or_names_the_rows_is_excluded(load, name, cells, is_kept):
    text = format_csv(**{name: cells}, x=np.arange(len(cells)) / 4, y="ab" * len(cells))
    assert len(load(text)[1].inputs) == 1 + is_kept
    assert len(load(text, inputs=[1, 2])[1].inputs) == 2


def test_only_input_is_never_excluded(load):
    assert load(format_csv(id=range(30), y=np.arange(30) ** 2))[1].input_labels == ["id"]


@pytest.mark.parametrize(
    ("y", "options", "labels"),
    [
        ([1, 2, 3] * 3, {}, ["1", "2", "3"]),
        ([1, 2, 3] * 3, {"task": "regression"}, ["y"]),
        ([1, 2, 3] * 3, {"constraints": NetworkConstraints(outputs=1)}, ["y"]),
        ([1, 4, 9, 16], {}, ["y"]),
        ([1, 4, 10], {"task": "classification"}, ["1", "4", "10"]),
        ([0.5, 1.5, 2.5] * 3, {}, ["y"]),
        ([0, 1, 1.0], {}, ["0", "1"]),
        (["no", "yes", "no"], {"constraints": NetworkConstraints(outputs=1)}, ["yes"]),
        ([1, 2, "3+"], {"categories": ["y"]}, ["1", "2", "3+"]),
    ],
)
def test_the_task_is_inferred_or_set(load, y, options, labels):
    _, fitted_encoding = load(format_csv(x=np.arange(len(y)) / 4, y=y), **options)
    assert (fitted_encoding.output_labels, fitted_encoding.is_classification) == (
        labels,
        labels != ["y"],
    )


def test_targets_fit_the_range_of_the_outputs(load):
    text = format_csv(x=[0.5, 1, 2], y=["off", "on", "off"])
    dataset, fitted_encoding = load(text, NetworkConstraints(outputs=1, low=-1))
    assert dataset.train.targets.tolist() == [[-1], [1], [-1]] and not fitted_encoding.one_hot
    assert fitted_encoding.classes(np.array([[0.1], [-0.1]])) == {"y": ["on", "off"]}
    assert fitted_encoding.decode_outputs(np.array([[0.1]])).tolist() == [[0.1]]

    dataset, fitted_encoding = load(
        format_csv(x=[0.5, 1, 2], y=[100, 300, 200]), NetworkConstraints(low=0)
    )
    assert dataset.train.targets[:, 0] == pytest.approx([0.1, 0.9, 0.5])
    assert compute_score(
        dataset.train.targets + 0.04, dataset.train.targets, fitted_encoding
    ).rmse == pytest.approx(10)


def test_multiple_targets_are_encoded(load):
    adder = format_csv(a=[0, 0, 1, 1], b=[0, 1, 0, 1], sum=[0, 1, 1, 0], carry=[0, 0, 0, 1])
    dataset, fitted_encoding = load(adder, target=["carry", 3])
    assert dataset.train.targets.tolist() == [[0, 0], [0, 1], [0, 1], [1, 0]]
    assert not fitted_encoding.one_hot
    outputs = np.array([[0.1, 0.2], [0.6, 0.9], [0.1, 0.9], [0.9, 0.1]])
    assert compute_score(outputs, dataset.train.targets, fitted_encoding).accuracy == 0.75

    _, fitted_encoding = load(
        format_csv(x=[1.5, 2, 3], a=[1, 0, 1], b=[0, 1, 0]), target=["a", "b"]
    )
    assert fitted_encoding.one_hot and fitted_encoding.classes(np.array([[0.1, 0.3]])) == {
        "a": ["0"],
        "b": ["1"],
    }


def test_autoencoder_targets_equal_scaled_inputs(load):
    pixels = format_csv(a=[0, 4, 8], b=[16, 0, 2], digit=[1, 2, 3])
    dataset, fitted_encoding = load(pixels, target="inputs", ignore=["digit"], scale="range")
    assert dataset.train.targets.tolist() == [[0, 1], [0.25, 0], [0.5, 0.125]]
    assert np.array_equal(dataset.train.inputs, dataset.train.targets)
    assert fitted_encoding.decode_outputs(dataset.train.targets).tolist() == [
        [0, 16],
        [4, 0],
        [8, 2],
    ]
    dataset, _ = load(pixels, NetworkConstraints(low=0), target="inputs")
    assert dataset.train.targets[:, 0].tolist() == [0, 0.5, 1]


def test_sequences_never_span_the_split(load):
    dataset, fitted_encoding = load(SERIES, NetworkConstraints(window=3), test=0.4, scale=False)
    assert dataset.train.inputs.tolist() == [[n + 0.5, n + 1.5, n + 2.5] for n in range(4)]
    assert dataset.train.targets.tolist() == [[20.5], [30.5], [40.5], [50.5]]
    assert dataset.test.inputs.tolist() == [[6.5, 7.5, 8.5], [7.5, 8.5, 9.5]]
    assert fitted_encoding.input_labels == ["x@1", "x@2", "x@3"]
    assert fitted_encoding.encode_inputs([[1], [2], [3], [4]]).tolist() == [[1, 2, 3], [2, 3, 4]]
    assert load(SERIES, NetworkConstraints(window=3), test=0.4)[1].input_offset.tolist() == [
        3,
        3,
        3,
    ]


def test_sequences_with_a_target_at_every_step_skip_missing_targets(load):
    text = SERIES.replace("20.5", "NA")
    dataset, fitted_encoding = load(
        text, NetworkConstraints(window=2, every_step=True), scale=False
    )
    assert dataset.train.inputs[:2].tolist() == [[0.5, 1.5], [3.5, 4.5]]
    assert dataset.train.targets[:2].tolist() == [[0.5, 10.5], [30.5, 40.5]]
    assert fitted_encoding.output_labels == ["y@1", "y@2"]


def test_a_target_that_is_also_an_input_comes_from_the_next_row(load):
    dataset, _ = load(SERIES, NetworkConstraints(window=2), inputs=["x", "y"], scale=False)
    assert dataset.train.inputs[0].tolist() == [0.5, 0.5, 1.5, 10.5]
    assert dataset.train.targets[0].tolist() == [20.5] and len(dataset.train) == 8
    dataset, _ = load("level\n1.5\n2.5\n4.5\n", NetworkConstraints(window=2), scale=False)
    assert (dataset.train.inputs.tolist(), dataset.train.targets.tolist()) == (
        [[1.5, 2.5]],
        [[4.5]],
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PETS, {"target": "kinds"}, "did you mean 'kind'"),
        (PETS, {"ignore": ["kind"]}, "kind is ignored, but also the target"),
        (PETS, {"inputs": ["kind"]}, "kind is both the target and an input"),
        (PETS, {"task": "regression"}, "regression needs numbers"),
        (PETS, {"target": ["mass", "kind"]}, "choose one kind"),
        (
            PETS,
            {"constraints": NetworkConstraints(outputs=2)},
            "has 2 outputs, but .* needs 3: kind=cat",
        ),
        (PETS, {"test": 25}, "a fraction below 1"),
        (
            SERIES,
            {"constraints": NetworkConstraints(window=3), "test": 0.2},
            "takes 3 rows, but .* has 2",
        ),
        ("x,y\n1,a\n2,b\n", {"test": 0.5}, "too few rows to test on"),
        ("x,y\n1,a\n2,a\n", {}, "fewer than two classes"),
        ("x,y,remark\n1,a,\n2,b,odd\n3,a,\n", {}, "remark, is empty in most rows"),
        ("x,y\n1,\n2,\n", {"target": "y"}, "no row has a value"),
        ("x,y\n1,\n", {"target": 2, "categories": [2], "task": "regression"}, "no row has"),
        ("x\n1\n2\n", {}, "no column left for inputs"),
        (format_csv(x=range(30), who=[f"n{k}" for k in range(30)]), {}, "30 different values"),
    ],
)
def test_invalid_options_are_rejected(load, text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **options)


def test_value_limit_is_checked_before_allocation(load, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_VALUES", 19)
    with pytest.raises(InputError, match="5 samples of 4 values"):
        load(PETS)


def round_trip_encoding(fitted_encoding):
    plain = json.dumps(fitted_encoding.model_dump(mode="json", exclude_defaults=True))
    return Encoding.model_validate(json.loads(plain))


@pytest.mark.parametrize(
    "text",
    [
        "id,mass,coat,kind\n4,2,curly,hare\n",
        "Coat,extra,mass\n CURLY ,x,2.0\n",
        "4,2,curly,hare\n",
        "4,2,curly\n",
        "2;curly\n",
    ],
)
def test_later_rows_are_encoded_as_in_training(load, write, text):
    dataset, fitted_encoding = load(PETS)
    fitted_encoding = round_trip_encoding(fitted_encoding)
    inputs = fitted_encoding.encode_inputs(fitted_encoding.read_table(write(text, "new.csv")))
    assert inputs.tolist() == [dataset.train.inputs[3].tolist()]


def test_in_memory_rows_are_encoded(load):
    dataset, fitted_encoding = load(PETS)
    expected = dataset.train.inputs[[2, 4]].tolist()
    columns = {"coat": ["short", None], "mass": [np.nan, 24]}
    assert fitted_encoding.encode_inputs([[None, "short"], [24, None]]).tolist() == expected
    assert fitted_encoding.encode_inputs(columns).tolist() == expected
    assert fitted_encoding.encode_inputs([24, "short"]).tolist() == expected[1:]
    frame = pytest.importorskip("pandas").DataFrame(columns)
    assert fitted_encoding.encode_inputs(frame).tolist() == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, "long"], [2, "curli"]], "row 2.*'curli' was not in .*did you mean 'curly'"),
        ([["heavy", "long"]], "'heavy' is not a number"),
        ({"mass": [1]}, "no column 'coat'"),
        (np.ones((2, 3)), "3 values in a row, but needs 2"),
        ([[1, "long"], [2]], "equal length"),
        ({"mass": [1, 2], "coat": ["long"]}, "equal length"),
    ],
)
def test_rows_with_invalid_cells_or_shape_are_rejected(load, rows, message):
    with pytest.raises(InputError, match=message):
        load(PETS)[1].encode_inputs(rows)


def test_a_test_file_with_one_class_keeps_the_encoding(load, write):
    path = write("kind,coat,mass\nhare,curly,2\n", "test.csv")
    for test in (path, lambda fitted_encoding: fitted_encoding.read_table(path)):
        dataset, _ = load(PETS, test=test)
        assert dataset.test.targets.tolist() == [[0, 0, 1]]
        assert dataset.test.inputs[0].tolist() == dataset.train.inputs[3].tolist()


@pytest.mark.parametrize("text", [PETS, SERIES, "x,x,y\n1,5,a\n2,3,b\n4,4,a\n0,1,b\n"])
@pytest.mark.parametrize("constraints", [NetworkConstraints(), NetworkConstraints(window=2)])
def test_a_saved_encoding_gives_the_same_samples(write, text, constraints):
    path, options = write(text), TableOptions(test=0.5)
    before, fitted_encoding = load_table(path, options, constraints=constraints, seed=3)
    after, _ = load_table(path, options, seed=3, encoding=round_trip_encoding(fitted_encoding))
    for a, b in ((before.train, after.train), (before.test, after.test)):
        assert np.array_equal(a.inputs, b.inputs) and np.array_equal(a.targets, b.targets)


@pytest.mark.parametrize(
    "change",
    [
        {"scale": 0},
        {"offset": float("nan")},
        {"position": 9},
        {"binary": True},
        {"categories": ["a", "b"], "fill": 2},
        {"categories": ["red", "red"]},
        {"code": "print()"},
    ],
)
def test_invalid_encoding_fails_validation(change):
    with pytest.raises(ValidationError):
        Encoding.model_validate({"inputs": [{"name": "x", "position": 1} | change], "columns": 2})


@pytest.mark.parametrize(
    ("outputs", "targets", "accuracy", "rmse"),
    [
        ([[0.4], [0.6], [0.5], [0.9]], [[0], [1], [0], [0]], 0.5, None),
        ([[0.2], [0.2]], [[1], [-1]], 0.5, None),
        ([[0.2, 0.3], [0.2, 0.3]], [[0.1, 0.9], [0.9, 0.1]], 0.5, None),
        ([[np.nan, np.nan], [0.2, 0.3]], [[1, 0], [0, 1]], 0.5, None),
        ([[0.6, 0.6], [0.6, 0.4]], [[1, 1], [0, 0]], 0.5, None),
        ([[0.51, 0.49]], [[0.01, 0.99]], None, 0.5),
        ([[2], [3], [4]], [[1], [2], [3]], None, 1),
        ([[1], [5]], [[3], [7]], None, 2),
        ([[1e200], [1e200]], [[1], [1]], None, 1e200),
    ],
)
def test_scores_without_an_encoding(outputs, targets, accuracy, rmse):
    result = compute_score(np.array(outputs, float), np.array(targets, float))
    assert (result.accuracy, result.rmse) == pytest.approx((accuracy, rmse))


def test_importing_loads_no_reader():
    code = "import sys, neurosim.data; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"chardet", "scipy", "python_calamine"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "target", "rows", "columns", "outputs"),
    [
        ("iris.data", (), 150, 4, 3),
        ("wine.data", 1, 178, 13, 3),
        ("penguins.csv", "species", 344, 7, 3),
        ("watermelon_3.0_gbk.csv", "好瓜", 17, 8, 2),
        ("watermelon_3.0alpha_utf8.csv", (), 17, 2, 2),
        ("winequality-red.csv", (), 1599, 11, 6),
        ("auto-mpg.data", 1, 398, 7, 1),
        ("sonar_train.csv", (), 104, 60, 2),
        ("sonar_test.csv", (), 104, 60, 2),
    ],
)
def test_published_tables_have_expected_shape(shared, name, target, rows, columns, outputs):
    dataset, fitted_encoding = load_table(shared / "data" / name, TableOptions(target=target))
    assert (len(fitted_encoding.inputs), *dataset.train.targets.shape) == (columns, rows, outputs)


def test_published_edge_list_has_expected_size(shared):
    table = read_table(shared / "data" / "herm_full_edgelist.csv")
    assert (len(table), len({*table.get_cells(0), *table.get_cells(1)})) == (7379, 448)


def test_a_rare_unseen_category_in_a_test_table_is_named_and_filled(write):
    def load(rows):
        test = write("mass,coat,kind\n" + rows.replace(" ", "\n"), "test.csv")
        training = write("mass,coat,kind\n4,short,cat\n30,long,dog\n5,short,cat\n")
        return load_table(training, TableOptions(test=test))[0]

    dataset = load("4,short,cat 4,long,dog 4,wiry,cat")
    assert dataset.test.inputs[2].tolist() == dataset.test.inputs[0].tolist()
    assert any("took 'wiry' in coat as missing" in note for note in dataset.notes)
    for rows, unseen in ("4,S,cat 4,L,dog", "'S'"), ("4,long,cat 4,long,dog 4,long,fox", "'fox'"):
        with pytest.raises(InputError, match=f"{unseen} was not in the training table"):
            load(rows)
