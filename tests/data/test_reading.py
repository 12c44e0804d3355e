import contextlib
import csv
import io
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from neurosim.data import (
    compute_fingerprint,
    delimited,
    load_table,
    read_table,
    read_text,
    reader,
    workbook,
)
from neurosim.data.column_types import collect_categories
from neurosim.errors import InputError

NAMES = ["length", "mass", "kind"]
ROWS = [["5.1", "1200", "rose"], ["4.75", "980.5", "lily"], ["-0.5", "13", "rose"]] * 2


def join_rows(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def map_cells(rows, change):
    return [[change(cell) for cell in row] for row in rows]


def use_decimal_commas(rows):
    return map_cells(rows, lambda cell: cell.replace(".", ","))


def quote_cells(rows, quote='"'):
    return map_cells(rows, lambda cell: quote + cell + quote)


FORMS = {
    "plain": join_rows,
    "crlf": lambda rows: join_rows(rows, end="\r\n"),
    "cr": lambda rows: join_rows(rows, end="\r"),
    "doubled cr": lambda rows: join_rows(rows, end="\r\r\n"),
    "no last newline": lambda rows: join_rows(rows)[:-1],
    "bom": lambda rows: join_rows(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: join_rows(rows, "\t", "\r\n").encode("utf-16"),
    "utf-16 without bom": lambda rows: join_rows(rows).encode("utf-16-le"),
    "tabs": lambda rows: join_rows(rows, "\t"),
    "bars": lambda rows: join_rows(rows, " | "),
    "full-width commas": lambda rows: join_rows(rows, "，"),
    "semicolons": lambda rows: join_rows(rows, ";"),
    "decimal commas": lambda rows: join_rows(use_decimal_commas(rows), ";"),
    "decimal commas in tabs": lambda rows: join_rows(use_decimal_commas(rows), "\t"),
    "decimal commas in quotes": lambda rows: join_rows(quote_cells(use_decimal_commas(rows))),
    "decimal commas in spaces": lambda rows: join_rows(use_decimal_commas(rows), " "),
    "grouped": lambda rows: join_rows(rows).replace("1200", '"1,200"'),
    "grouped by points": lambda rows: join_rows(use_decimal_commas(rows), ";").replace(
        "1200", "1.200"
    ),
    "grouped by spaces": lambda rows: join_rows(use_decimal_commas(rows), ";").replace(
        "1200", "1\u202f200"
    ),
    "typeset": lambda rows: join_rows(rows).replace("-", "−").replace("13", "$１３"),
    "percent": lambda rows: (
        join_rows(rows).replace("5.1", "510%").replace("4.75", "475 %").replace("-0.5", "-50%")
    ),
    "quoted": lambda rows: join_rows(quote_cells(rows)),
    "single quotes": lambda rows: join_rows(quote_cells(rows, "'")),
    "padded": lambda rows: join_rows(map_cells(rows, lambda cell: f" {cell:8}")),
    "padded quotes": lambda rows: join_rows(quote_cells(rows), " , "),
    "aligned": lambda rows: join_rows(map_cells(rows, lambda cell: f"{cell:>9}"), ""),
    "uneven tabs": lambda rows: join_rows(rows, "\t").replace("13\t", "13\t\t"),
    "trailing delimiter": lambda rows: join_rows(rows, end=",\n"),
    "empty rows": lambda rows: "\n" + join_rows(rows, end="\n,,\n \n"),
    "title": lambda rows: "Flowers of the field\n\n" + join_rows(rows),
    "padded title": lambda rows: (
        "Flowers;;\nSpring 2024;;\n;;\n" + join_rows(use_decimal_commas(rows), ";")
    ),
    "comments": lambda rows: "# flowers, by mass\n# second try\n" + join_rows(rows),
    "excel's hint": lambda rows: "sep=;\n" + join_rows(rows, ";"),
}


def assert_matches_rows(table, first=0):
    assert table.parse_numbers(first).tolist() == [5.1, 4.75, -0.5] * 2
    assert table.parse_numbers(first + 1).tolist() == [1200, 980.5, 13] * 2
    assert table.get_cells(first + 2) == ["rose", "lily", "rose"] * 2
    assert len(table.names) == first + 3


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(write, form, header):
    table = read_table(write(FORMS[form]([NAMES] * header + ROWS)))
    assert_matches_rows(table)
    assert table.header is header
    assert table.names == (tuple(NAMES) if header else ("column 1", "column 2", "column 3"))


@pytest.mark.parametrize(
    "text",
    [
        "Flowers, by mass\nMeasured:,2024-05-01\n" + join_rows([NAMES, *ROWS]),
        "Flowers of the open field\n" + join_rows([NAMES, *ROWS], "  "),
        "# " + join_rows([NAMES, *ROWS], " "),
        "# " + join_rows([NAMES, *ROWS]),
    ],
)
def test_header_is_found_below_comments_or_after_hash(write, text):
    table = read_table(write(text))
    assert_matches_rows(table)
    assert table.names == tuple(NAMES)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["密度", "含糖率", "好瓜"]),
        ("utf-8", ["密度", "含糖率", "好瓜"]),
        ("utf-8", ["length", "µ", "kind"]),
        ("cp1252", ["Länge", "Größe", "Blüte"]),
        ("cp1252", ["longueur du pétale", "masse à sec", "espèce"]),
        ("cp932", ["長さ", "重さ", "種類"]),
    ],
)
def test_column_names_are_decoded(write, encoding, names):
    assert read_table(write(join_rows([names, *ROWS]), encoding=encoding)).names == tuple(names)


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("0,0,0\n0,1,1\n1,0,1\n", False),
        ("1,2,3\n2,3,5\n4,4,8\n", False),
        ("0,1,2\n0.5,1.5,1\n0.2,1.1,0\n", True),
        ("0,1,2,label\n0,0,5,1\n0,3,1,0\n", True),
        ("country,2020,2021,2022\nPeru,1,2,4\nChad,3,5,4\n", True),
        ("sky,wind,play\nsun,weak,no\nrain,weak,yes\nsun,strong,no\n", True),
        ("sun,weak,no\nrain,weak,yes\nsun,strong,no\n", False),
        ("Ann,1.5,yes\nBob,2.5,no\n", False),
        ("1.5,2.5,rose\n", False),
        ("1.5,?,1\n2.5,3,0\n", False),
        (",value\n0,1.5\n1,2.5\n", True),
    ],
)
def test_header_is_inferred_from_cells(write, text, header):
    table = read_table(write(text))
    assert (table.header, len(table)) == (header, text.count("\n") - header)
    if len(table) > 1:
        assert read_table(write(text), not header).header is not header


@pytest.mark.parametrize("text", ["level\n1.5\n2.5\n", "level\n1,5\n2,5\n"])
def test_a_single_column_keeps_its_header(write, text):
    table = read_table(write(text))
    assert (table.names, table.parse_numbers(0).tolist()) == (("level",), [1.5, 2.5])


def test_r_row_number_column_gets_default_name(write):
    table = read_table(write('"x" "y"\n"1" 0.5 2\n"2" 0.7 3\n'))
    assert table.names == ("column 1", "x", "y")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4: 2 cells where the other rows have 3"),
        ("a,b,c\n1,2,3\n4,5,6,7\n6,7,8\n", "line 3: 4 cells"),
        ("1,2\n4,5,6\n6,7,8\n", "line 1: 2 cells"),
        ("sun,no\nsun,weak,no\nsun,weak,yes\n", "line 1: 2 cells"),
        ("a,b\n4,5,6\n6,7,8\n", "line 1: 2 cells"),
        ("a,b,c\n1,2\n", "line 2: 2 cells"),
        ("a,b,c\n1,2\n3,4\n5,6,7\n", "line 2: 2 cells"),
        ("a,b\n" + "1,2\n" * 500 + "3\n", "line 502: 1 cell "),
        ('a,b\n"two\nlines",1\n3\n4,5\n', "line 4: 1 cell "),
        ('a,b\n1,"x\n2,y\n3,x\n', "line 2: a quoted cell runs on"),
        ("a,b\n1,\0\n", "NUL|as text"),
        ("a,b\n", "no rows"),
        (" \n", "is empty"),
        ("", "is empty"),
        (b"PK\x03\x04 and no more", "no readable spreadsheet"),
        (bytes(range(256)) * 4, "as text|NUL"),
    ],
)
def test_malformed_file_is_rejected_with_location(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "abc", "2"], r"line 3, column 1 \(x\): 'abc' is not a number"),
        (["1.5", "inf", "2"], "'inf' is not a number"),
        (["1.5", "1_0", "2"], "'1_0' is not a number"),
        (["1.5", "1e999", "2"], "line 3.*beyond"),
        (["1.5", '"2,5"', "2"], "line 3.*another decimal mark"),
        (['"1,500"', "3", "2"], "line 2.*could be 1.5 or 1500"),
        (["45%", "45", "2%"], "line 3.*not in the unit of '45%'"),
        (["$4", "5", "€6"], "line 4.*not in the unit"),
        (["lost"] * 5 + ["1", "2", "3.5"], "'lost' is not a number"),
        ([f"({n})" if n > 6 else f"{n}" for n in range(20)], r"'\(7\)' is not a number"),
        ([f"{n} kg" for n in range(8)], "'0 kg' is a number with a unit"),
    ],
)
def test_invalid_cell_in_numeric_column_is_rejected(write, cells, message):
    with pytest.raises(InputError, match=message):
        load_table(write(join_rows([["x", "y"], *([c, str(k % 2)] for k, c in enumerate(cells))])))


def test_single_word_in_first_row_is_not_a_header(write):
    with pytest.raises(InputError, match="line 1, column 2: 'abc'"):
        load_table(write(join_rows([["5.1", "abc", "rose"], *ROWS])))


def test_missing_cells_are_nan(write):
    table = read_table(write("x,y\n1,a\n,a\nNA,b\n?,b\n.5,a\n"))
    assert np.array_equal(table.parse_numbers(0), [1, np.nan, np.nan, np.nan, 0.5], equal_nan=True)


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["Male", " male ", "MALE.", "male", "female"], ("female", "male")),
        (["New  York", "new york", "new york"], ("new york",)),
        (["Aa", "aa", "AA"], ("AA", "Aa", "aa")),
        (["Yes", "No", "no", "yes", "no", "yes"], ("no", "yes")),
        (["10", "9", "9.0", "-1"], ("-1", "9", "10")),
    ],
)
def test_spellings_of_a_word_are_one_category(write, cells, categories):
    table = read_table(write(join_rows([["n", "word"], *(["1", cell] for cell in cells)])))
    assert collect_categories(table, 1)[0] == categories


def test_columns_are_found_by_name_or_number(write):
    table = read_table(write("Mass,mass,Pet Kind,1,x,x\n1,2,a,3,4,5\n"))
    assert [table.find_column(c) for c in ("Mass", "mass", "pet_kind", 1, "2", 6)] == [
        0,
        1,
        2,
        3,
        1,
        5,
    ]
    for column, message in [
        ("pet kinds", "did you mean 'Pet Kind'"),
        (0, "from 1 to 6"),
        ("x", "2 col"),
    ]:
        with pytest.raises(InputError, match=message):
            table.find_column(column)
    assert pickle.loads(pickle.dumps(table)).get_cells(2) == ["a"]


def test_workbook_table_is_found_below_title(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "See the next sheet"
    sheet = book.create_sheet("Measured")
    sheet["B2"] = "Flowers"
    for row in [[], NAMES, *([float(a), float(b), kind] for a, b, kind in ROWS)]:
        sheet.append([None, *row])
    book.save(tmp_path / "flowers.xlsx")
    table = read_table(tmp_path / "flowers.xlsx")
    assert_matches_rows(table, first=1)
    assert (table.names[1:], table.lines[0]) == (tuple(NAMES), 5)
    assert "Measured" in table.notes[0]


def test_limits_are_checked_before_parsing(write, tmp_path, monkeypatch):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(500_000_001)
    with pytest.raises(InputError, match="limit of 500 MB"):
        read_table(tmp_path / "huge.csv")

    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(InputError, match="1,000,000 rows by 16,384 columns"):
        read_table(tmp_path / "stray.xlsx")

    monkeypatch.setattr(workbook, "MAX_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", bytes(2000))
    with pytest.raises(InputError, match="unpacks to over"):
        read_table(tmp_path / "packed.xlsx")

    monkeypatch.setattr(delimited, "MAX_CELLS", 2)
    for delimiter in ", ":
        with pytest.raises(InputError, match="limit of 2 cells"):
            read_table(write(join_rows(ROWS, delimiter)))
    monkeypatch.setattr(reader, "MAX_COLUMNS", 2)
    with pytest.raises(InputError, match="has 3 columns"):
        read_table(write(join_rows(ROWS, " ")))


def test_an_empty_last_column_without_a_header_is_dropped_with_a_note(write):
    table = read_table(write(join_rows(ROWS, end=",\n")))
    assert len(table.names) == 3
    assert table.notes == ("every row ends in an empty cell, so column 3 is taken as the last",)


def test_unreadable_path_raises_input_error(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv", "a\0b"):
        with pytest.raises(InputError, match="cannot read"):
            read_text(path)


def test_fingerprint_depends_only_on_content(write):
    before = compute_fingerprint(write("1,2\n"))
    assert (
        compute_fingerprint(write("1,2\n", "moved.csv"))
        == before
        != compute_fingerprint(write("1,3\n"))
    )


shared_fixture_settings = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
numbers = st.floats(-1e9, 1e9) | st.integers(-9999, 9999)


@shared_fixture_settings
@given(
    st.integers(2, 5).flatmap(
        lambda n: st.lists(st.lists(numbers, min_size=n, max_size=n), min_size=1, max_size=6)
    ),
    st.sampled_from(",;\t "),
    st.booleans(),
)
def test_numbers_round_trip_exactly(write, rows, delimiter, comma):
    text = io.StringIO()
    cells = map_cells(rows, repr)
    header = [f"c{k}" for k in range(len(rows[0]))]
    comma = comma and delimiter == ";"
    csv.writer(text, delimiter=delimiter).writerows(
        [header, *(use_decimal_commas(cells) if comma else cells)]
    )
    table = read_table(write(text.getvalue()))
    assert np.column_stack([table.parse_numbers(k) for k in range(len(header))]).tolist() == rows


@settings(shared_fixture_settings, max_examples=300)
@given(st.lists(st.sampled_from([*",,,;\t \n\n\n\"'#.-012ae?é", "NA", "1e308", "id"]), max_size=40))
def test_any_text_loads_or_raises_input_error(write, pieces):
    with contextlib.suppress(InputError):
        dataset, _ = load_table(write("".join(pieces)))
        assert np.isfinite(dataset.train.inputs).all() and np.isfinite(dataset.train.targets).all()


def test_numeric_header_is_reported(write):
    path = write("1,2,3\n2.5,3.5,6\n1.5,1.5,3\n")
    assert "took the numbers on line 1 as the header" in read_table(path).notes[0]
    assert len(read_table(path, header=False)) == 3


def test_merged_cells_fill_rows_and_hidden_sheet_is_ignored(tmp_path):
    book = openpyxl.Workbook()
    for row in ["group", "x"], ["A", 1], [None, 2], ["B", 3], [None, 4], ["C", 5]:
        book.active.append(row)
    for cells in "A2:A3", "A6:A7", "B6:B7":
        book.active.merge_cells(cells)
    book.active["A8"], book.active["B8"] = "D", 6
    hidden = book.create_sheet("Lookup")
    hidden["A1"], hidden["J9"], hidden.sheet_state = 1, 1, "hidden"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").get_cells(0) == ["A", "A", "B", "", "C", "D"]


def test_ods_workbook_is_read(tmp_path):
    pd.DataFrame(ROWS, columns=NAMES).to_excel(tmp_path / "t.ods", index=False)
    assert_matches_rows(read_table(tmp_path / "t.ods"))
