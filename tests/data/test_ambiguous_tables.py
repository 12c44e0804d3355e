"""Tables that can be misread without an error: each must be read correctly or rejected."""

import csv
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from odf import opendocument, table, text

import neurosim
from neurosim.data import Encoding, NetworkConstraints, TableOptions, load_table, read_table
from neurosim.errors import InputError
from tests.data.helpers import format_csv, run_predict
from tests.helpers import run_cli


def predict_rows(*arguments):
    return run_predict(*arguments)[1:]


def convert_to_revision_1(encoding):
    return Encoding.model_validate(encoding.model_dump(exclude={"revision"}))


@pytest.fixture
def load_column(write):
    """Load a table whose column `c`, between an input and a target, has the given cells."""

    def load_column(cells, delimiter=",", constraints=None, **options):
        content = format_csv(delimiter, x=np.arange(len(cells)) / 4, c=cells, y="ab" * len(cells))
        return load_table(write(content), TableOptions(**options), constraints=constraints)

    return load_column


@pytest.fixture
def train_model(write, tmp_path):
    def train_model(content, *options):
        path = write(content, "training.csv") if isinstance(content, str | bytes) else content
        run_cli("train", path, "--epochs", 1, "--hidden", 2, "-o", tmp_path / "m.yaml", *options)
        return tmp_path / "m.yaml"

    return train_model


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(edit=lambda book: None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write_workbook


ROWS = [["a", "b", "y"], [0.5, 3, "p"], [1.5, 1, "q"], [2.5, 7, "p"], [3.5, 2, "q"]]


@pytest.mark.parametrize("blank_row", [",", "", " , "])
def test_predict_keeps_a_blank_row_at_its_index(train_model, write, blank_row):
    model = train_model("a,b,y\n0,1,p\n1,0,q\n2,2,p\n")
    first, last = predict_rows(model, write("a,b\n0.1,0.1\n0.9,0.9\n"))
    rows = predict_rows(model, write(f"a,b\n0.1,0.1\n{blank_row}\n0.9,0.9\n\n"))
    assert rows == [first, ["", "", ""], last]


def test_predict_keeps_an_empty_cell_of_a_single_column_at_its_index(train_model, write):
    rows = predict_rows(train_model("a,y\n0,1.5\n1,2.5\n2,4\n"), write("a\n1\n\n2\n"))
    assert [bool(cell) for (cell,) in rows] == [True, False, True]


def test_predict_keeps_a_last_row_whose_category_is_a_summary_label(train_model, write):
    model = train_model("a,skill,y\n0,average,1.5\n1,good,2.5\n2,good,4\n")
    assert len(predict_rows(model, write("a,skill\n1,good\n2,good\n3,average\n"))) == 3


def test_row_numbers_count_the_rows_that_are_excluded(write):
    path = write('Title\nx,y\n1,"a\nb"\n2,\n\n4,c\n5,c\n6,c\n')
    dataset, _ = load_table(path, TableOptions(test=0.25, scale=False))
    for part in dataset.train, dataset.test:
        assert part.row_numbers.tolist() == part.inputs[:, 0].tolist()


@pytest.mark.parametrize(
    "classes",
    [
        ["RRYY", "RrYy", "WT", "rryy"],
        ["AABB", "aabb"],
        ["RR/YY", "Rr/Yy", "rr/yy"],
        ["AbC", "aBc"],
        ["AS", "EU", "NA"],
        ["00501", "02134", "10001"],
        ["007", "7"],
        ["-1", "+1"],
    ],
)
def test_classes_are_kept_as_written(write, classes):
    cells = classes * 15
    dataset, encoding = load_table(write(format_csv(x=np.arange(len(cells)) / 4, y=cells)))
    assert encoding.output_labels == classes
    assert encoding.classes(dataset.train.targets) == {"y": cells}


def test_declared_categories_keep_case_and_na(load_column):
    _, encoding = load_column(["Asia", "NA", "asia"] * 2, categories=["c"])
    assert encoding.inputs[1].categories == ("NA", "Asia", "asia")


@pytest.mark.parametrize("cells", [["male", "female"], ["M", "F"], ["YES", "NO"], ["1", "2"]])
def test_na_beside_words_or_numbers_is_missing(load_column, cells):
    dataset, _ = load_column([*cells, "NA"] * 3)
    assert any("3 in c" in note for note in dataset.notes)


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("cells", [["€1.500", "€850"], ["1.500", "850"], ["1.500", "85"]])
def test_a_possible_thousands_point_is_rejected_until_declared(load_column, cells, delimiter):
    with pytest.raises(InputError, match=r"could be 1\.5 or 1500.*data\.decimal"):
        load_column(cells, delimiter)
    for decimal, expected in ("comma", 1500), ("point", 1.5):
        dataset, _ = load_column(cells, delimiter, decimal=decimal, scale=False)
        assert dataset.train.inputs[0, 1] == expected


def test_superscripts_are_exponents_of_ten_or_errors(load_column):
    dataset, _ = load_column(["10²", "10³", "2.5×10⁻¹"], scale=False)
    assert dataset.train.inputs[:, 1].tolist() == [100, 1000, 0.25]
    with pytest.raises(InputError, match="'12¹' is not a number"):
        load_column(["11", "12¹", "13"])


@pytest.mark.parametrize(
    ("footer", "row_count"),
    [
        ("Total,17,20\nMean,3.4,4\n", 5),
        ("Min,1,1\nMax,7,8\nAverage:,3.4,4\n", 5),
        (",17,20\n", 5),
        (",17,20\nMean,3.4,4\n", 5),
        ("Max,7,8\n", 6),
        ("Max,7,8\nTotal,24,28\n", 6),
        (",17,21\n", 6),
        ("Итого,17,20\n", 5),
        ("Moyenne,3.4,4\n", 5),
        (",17,20\n,3.4,4\n", 5),
        ("All,17,20\nStd. Dev.,2.3,2.7\nSource: survey,,\n", 5),
        ("Eve,3,4\n", 6),
    ],
)
def test_summary_rows_are_skipped_with_a_note(write, footer, row_count):
    dataset, _ = load_table(write(f"who,x,y\nA,1,2\nB,2,1\nC,3,4\nD,4,5\nE,7,8\n{footer}"))
    assert len(dataset.train) == row_count
    assert row_count == 6 or any(note.startswith("skipped") for note in dataset.notes)


@pytest.mark.parametrize(
    ("charset", "classes"),
    [
        ("cp950", ["家裡的狗", "家裡的貓"]),
        ("cp949", ["강아지", "고양이"]),
        ("cp1251", ["кошка", "собака"]),
        ("cp1250", ["kočka", "pes"]),
        ("cp932", ["いぬ", "ねこ"]),
    ],
)
def test_legacy_encodings_are_detected_and_reported(write, charset, classes):
    content = format_csv(x=np.arange(60) / 4, y=classes * 30)
    dataset, encoding = load_table(write(content, encoding=charset))
    assert encoding.output_labels == classes
    assert any("data.encoding" in note for note in dataset.notes)


def test_data_encoding_overrides_detection_and_applies_to_predict(train_model, write):
    content = "Größe,y\n0.5,0\n1.5,1\n2.5,0\n".encode("cp1252")
    model = train_model(content, "--set", "data.encoding=cp1252")
    assert neurosim.load(model).encoding.input_labels == ["Größe"]
    for charset in "cp1252", "utf-8":
        assert len(predict_rows(model, write("Größe\n0.5\n", encoding=charset))) == 1
    with pytest.raises(InputError, match="unknown encoding: cp99"):
        read_table(write(content), charset="cp99")


def test_levels_are_categories_but_a_typo_is_an_error(load_column):
    assert load_column(["1", "2", "3", "4+"] * 2)[1].inputs[1].categories == ("1", "2", "3", "4+")
    with pytest.raises(InputError, match="'l' is not a number"):
        load_column(["1", "2", "3"] * 5 + ["l"])


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ([f"K/{n} 7" if n % 4 == 0 else 5000 + 37 * n for n in range(24)], "names the rows"),
        ([f"Name{n % 150}" for n in range(900)], "has 150 categories"),
        ([f"{2001 + n // 12}-{n % 12 + 1:02}" for n in range(24)] * 5, "holds dates"),
        (["31.01.2020", "1/2/20", "Mar 2020", "2020-04-01 10:00", "2020Q3"] * 5, "holds dates"),
        *(
            ([f"{n}{suffix}" for n in range(1, 6)] * 2, "dates")
            for suffix in ("-Jan", " août 2001")
        ),
    ],
)
def test_codes_names_and_dates_are_excluded_with_a_note(load_column, cells, note):
    dataset, encoding = load_column(cells)
    assert encoding.input_labels == ["x"]
    assert any(line.startswith("left out c") and note in line for line in dataset.notes)


def test_dates_are_converted_to_years_if_they_are_the_only_input(write):
    path = write(format_csv(month=["2001-01", "2001-07", "2002-01-01"], y=[1.5, 2, 4]))
    dataset, encoding = load_table(path, TableOptions(scale=False))
    assert dataset.train.inputs[:, 0] == pytest.approx([2001, 2001.5, 2002], abs=0.01)
    assert any("network.unroll" in note for note in dataset.notes)
    assert encoding.encode_inputs(["2003-04"]).item() == pytest.approx(2003.25, abs=0.01)
    assert load_table(path, constraints=NetworkConstraints(window=2))[1].input_labels == [
        "y@1",
        "y@2",
    ]
    with pytest.raises(InputError, match=r"line 2.*'1/2/2001' is not an ISO date"):
        load_table(write("day,y\n1/2/2001,1\n1/3/2001,2\n"))


def test_words_that_start_like_a_month_are_categories(load_column):
    assert load_column(["Market 10", "Decile 10"] * 3)[1].input_labels == ["x", "c=Market 10"]


def test_read_table_keeps_a_last_row_with_a_summary_label(write):
    assert len(read_table(write("source,target\n1,3\n2,3\n3,4\nmean,5\n"))) == 4


def test_standardized_columns_have_no_summary_row(write):
    values = np.random.default_rng(0).normal(size=(2, 5000))
    x, y = values - values.mean(axis=1, keepdims=True)
    assert len(load_table(write(format_csv(x=x, y=y)))[0].train) == 5000


def test_possible_identifiers_are_reported(load_column):
    dataset, encoding = load_column(random.Random(0).sample(range(100_000, 999_999), 30))
    assert len(encoding.inputs) == 2 and "data.ignore" in dataset.notes[-1]


def test_a_constant_target_is_rejected(write):
    with pytest.raises(InputError, match=r"never varies.*--target"):
        load_table(write("0,121,0\n1,243,0\n2,210,0\n"))


def test_equal_rows_stay_on_one_side_of_the_split(write):
    path = write(format_csv(x=[n / 4 for n in range(30)] * 6, y="ab" * 90))
    options = TableOptions(test=0.25, scale=False)
    dataset, encoding = load_table(path, options)
    assert len(dataset.test) == 48
    assert set(dataset.test.inputs.flat).isdisjoint(dataset.train.inputs.flat)
    old_dataset, _ = load_table(path, options, encoding=convert_to_revision_1(encoding))
    assert len(old_dataset.test) == 45


def test_a_revision_1_model_keeps_its_summary_rows(write):
    path = write("who,x,y\nA,1,2\nB,2,1\nC,3,4\nTotal,6,7\nMean,2,2.3\n")
    encoding = convert_to_revision_1(load_table(path, TableOptions(ignore=["who"]))[1])
    assert len(load_table(path, encoding=encoding)[0].train) == 5


@pytest.mark.parametrize("scale", ["true", "range", "false"])
def test_a_column_that_was_constant_has_no_effect(train_model, write, scale):
    model = train_model("a,b,y\n0,5,1.5\n1,5,2.5\n2,5,4\n", "--set", f"data.scale={scale}")
    result = run_cli("predict", model, write("a,b\n1,5\n1,1000\n"))
    _, first, second = result.stdout.splitlines()
    assert first == second and "b has no effect" in result.stderr


def test_an_overflowing_prediction_names_its_line(write):
    model = write(
        "network: {inputs: [a], outputs: [y], activation: linear, "
        "neurons: {y: {bias: 0}}, links: {a -> y: 1e300}}",
        "net.yaml",
    )
    result = run_cli("predict", model, write("a\n1\n1e100\n"), status=2)
    assert "line 3: y overflows" in result.stderr and not result.stdout


def test_sheet_selects_the_table_and_predict_rejects_two_matches(train_model, write_workbook):
    path = write_workbook(train=ROWS, new=[["a", "b"], [1, 2]], few=ROWS[:3])
    model = train_model(path, "--sheet", "few")
    assert len(neurosim.load(model).data.train) == 2
    assert "select one with --sheet" in run_cli("predict", model, path, status=2).stderr
    assert len(predict_rows(model, path, "--sheet", "new")) == 1
    assert "did you mean 'new'" in run_cli("train", path, "--sheet", "neww", status=2).stderr
    assert (
        len(predict_rows(model, write_workbook(other=[["u", "v"], *[[1, 2]] * 20], new=ROWS))) == 4
    )


def test_the_sheet_with_most_filled_cells_is_read(write_workbook):
    def edit(book):
        book["notes"]["Z99"] = "end"
        book["data"]["XFD10000"].number_format = "0.00"

    assert len(read_table(write_workbook(edit, notes=[["start"]], data=ROWS))) == 4


@pytest.mark.parametrize(
    ("value", "message"), [("=B2*2", "A3 has a formula but no stored"), (1e300, "A3 is beyond")]
)
@pytest.mark.parametrize("number_format", ["yyyy-mm-dd", "[h]:mm"])
def test_an_unreadable_workbook_cell_is_named(write_workbook, value, message, number_format):
    def edit(book):
        book["data"]["A3"], book["data"]["A3"].number_format = value, number_format

    with pytest.raises(InputError, match=message):
        read_table(write_workbook(edit, data=ROWS))


def test_an_overflowing_date_is_named_before_the_sheets_are_compared(write_workbook):
    def edit(book):
        book["data"]["A3"], book["data"]["A3"].number_format = -1e200, "yyyy-mm-dd"

    with pytest.raises(InputError, match="sheet 'data': cell A3 is beyond"):
        read_table(write_workbook(edit, notes=[["start"]], data=ROWS))


def test_merged_ods_cells_fill_their_rows(tmp_path):
    document, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="data")
    for values in ["x", "group"], ["1", "A"], ["2", None], ["3", "B"]:
        sheet.addElement(row := table.TableRow())
        for value in values:
            span = 2 if value == "A" else 1
            cell = table.TableCell(valuetype="string", numberrowsspanned=span)
            cell.addElement(text.P(text=value))
            row.addElement(cell if value else table.CoveredTableCell())
    document.spreadsheet.addElement(sheet)
    document.save(tmp_path / "merged.ods")
    assert read_table(tmp_path / "merged.ods").get_cells(1) == ["A", "A", "B"]


def test_a_spreadsheet_error_in_csv_is_missing(write):
    values = read_table(write("x,y\n1,a\n#DIV/0!,b\n#REF!,a\n2,b\n")).parse_numbers(0)
    assert np.isnan(values).tolist() == [False, True, True, False]


@pytest.mark.parametrize("options", [{}, {"doublequote": False, "escapechar": "\\"}])
@pytest.mark.parametrize("cell", ['5" nail, steel', 'steel, 5"', "C:\\a, b\\c"])
def test_quotes_are_read_doubled_or_escaped(write, cell, options):
    frame = pd.DataFrame({"n": [1, 2], "item": [cell, 'a "b"'], "y": [0, 1]})
    content = frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, **options)
    assert read_table(write(content)).get_cells(1) == [cell, 'a "b"']


def test_an_apostrophe_is_not_a_quote(write):
    cells = ["'s-Hertogenbosch", "Delft", "'s-Hertogenbosch"]
    assert read_table(write(format_csv(x=[1, 2, 3], town=cells))).get_cells(1) == cells


def test_arff_keeps_non_ascii_names_and_percent_signs(write):
    content = "@relation r\n@attribute Größe real\n@attribute c {blü,貓,5%25}\n@data\n"
    sim = neurosim.load(write(content + "1,blü\n2,貓\n3,5%25\n", "pets.arff"))
    assert sim.network[sim.network.inputs[0]].label == "Größe"
    assert set(sim.encoding.output_labels) == {"blü", "貓", "5%25"}


def test_arff_is_read_with_its_declared_types(write):
    content = (
        "% pots\n@relation pots\n@attribute width numeric\n@attribute size {1,2,3}\n"
        "@attribute kind {cup,jug}\n@data\n7,1,cup\n% next\n?,2,jug\n8.5,3,cup\n"
    )
    sim = neurosim.load(write(content, "pots.arff"), {"data.scale": False})
    assert sim.data.train.inputs.tolist() == [[7, 1, 0, 0], [7.75, 0, 1, 0], [8.5, 0, 0, 1]]
    assert sim.encoding.output_labels == ["cup", "jug"]
    with pytest.raises(InputError, match="cannot be read as ARFF"):
        read_table(write(content + "1,2,vase\n", "pots.arff"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.dot", b"digraph { a -> b }", "Graphviz DOT"),
        ("g.txt", b"digraph G {\n a -> b }", "Graphviz DOT"),
        ("g.graphml", b"<graphml/>", "network: {graph: {file: g.graphml}}"),
        ("m.pt", b"PK\x03\x04", "PyTorch"),
        ("m.keras", b"PK\x03\x04", "Keras"),
        ("train-images-idx3-ubyte", b"\0\0\x08\x03", "IDX"),
        ("xor.net", b"SNNS network definition file V1.4-3D", "an SNNS network"),
        ("xor.net", b"FANN_FLO_2.1\n", "a FANN network"),
    ],
)
def test_a_foreign_format_is_rejected_by_name(write, name, content, message):
    path = write(content, name)
    for arguments in [path], ["iris", "--data", path]:
        assert message in run_cli("train", *arguments, status=2).stderr
