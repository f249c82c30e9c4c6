"""Files as people save them."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.files.cells import Role
from bayesmodels.cli.files.columns import read_table
from bayesmodels.cli.files.sheet import MAX_FILE_BYTES
from bayesmodels.errors import BayesModelsError, BayesModelsWarning, LimitError

CLEAN = "body mass,kind\n1.5,a\n2.25,b\n,a\n-4,b c\n"
EXPECTED = pd.DataFrame({"body mass": [1.5, 2.25, np.nan, -4], "kind": ["a", "b", "a", "b c"]})
ROLES = {"body mass": Role.EITHER, "kind": Role.LABELS}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read_content(content, name="data.csv", roles=ROLES, **settings):
        if content is not None:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(
            folder / name, FileSettings(**settings), roles, None if roles else Role.EITHER
        )
        return table.reset_index(drop=True)

    read_content.folder = folder
    return read_content


def save_workbook(path, **contents):
    book = openpyxl.Workbook()
    for name, rows in contents.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


@pytest.mark.parametrize("roles", [ROLES, {}], ids=["named", "all columns"])
@given(
    separator=st.sampled_from(",;\t"),
    comma=st.booleans(),
    mark=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Field notes\n", "Field notes,\n\n", "kind\n"]),
    gap=st.sampled_from(["", "\n", ",\n"]),
    quoted=st.booleans(),
)
def test_saved_variants_equal_the_clean_file(
    read, roles, separator, comma, mark, ending, title, gap, quoted
):
    rows = [
        line.split(",") for line in (title + CLEAN.replace("b\n", "b\n" + gap) + gap).splitlines()
    ]
    rows = [[cell.replace(".", ",") if comma else cell for cell in row] for row in rows]
    rows = [
        [f'"{cell}"' if cell and (quoted or separator in cell) else cell for cell in row]
        for row in rows
    ]
    text = "\ufeff" * mark + "".join(separator.join(row) + ending for row in rows)
    pd.testing.assert_frame_equal(read(text, roles=roles), EXPECTED)


@pytest.mark.parametrize("gap", [" ", "\u00a0", "\u202f", "'"])
@pytest.mark.parametrize("mark", ".,")
def test_typeset_numbers(read, gap, mark):
    cells = [f"3{gap}750{mark}5", f"\N{MINUS SIGN}1{gap}200{gap}000", "\N{MINUS SIGN}4"]
    text = "mass;kind\n" + "".join(f"{cell};a\n" for cell in cells)
    assert read(text, roles={})["mass"].tolist() == [3750.5, -1_200_000, -4]


def test_column_names_in_any_case_and_spacing(read):
    pd.testing.assert_frame_equal(
        read(CLEAN.replace("body mass,kind", " Body_Mass ,KIND")), EXPECTED
    )


@pytest.mark.parametrize("roles", [{"speed": Role.NUMBERS}, {}])
def test_one_column_with_decimal_commas(read, roles):
    assert read("speed\n1,5\n2,25\n3\n", roles=roles)["speed"].tolist() == [1.5, 2.25, 3]


def test_row_names_are_no_column(read):
    pd.testing.assert_frame_equal(read(EXPECTED.to_csv(), roles={}), EXPECTED)


def test_excel_and_parquet(read):
    rows = [
        ["Field notes"],
        [],
        ["Body Mass", "kind"],
        [1.5, "a"],
        [2.25, "b"],
        [],
        [None, "a"],
        [-4, "b c"],
    ]
    save_workbook(read.folder / "data.xlsx", notes=[["Ask the lab"]], data=rows)
    pd.testing.assert_frame_equal(read(None, "data.xlsx"), EXPECTED)
    EXPECTED.astype({"kind": "category"}).to_parquet(read.folder / "data.parquet")
    pd.testing.assert_frame_equal(read(None, "data.parquet"), EXPECTED)
    save_workbook(read.folder / "data.xlsx", first=rows, second=[*rows, ["#DIV/0!", "a"]])
    with pytest.raises(BayesModelsError, match="'first', 'second'"):
        read(None, "data.xlsx")
    with pytest.raises(BayesModelsError, match="row 9, column 'body mass': '#DIV/0!'"):
        read(None, "data.xlsx", sheet="second")
    with pytest.raises(BayesModelsError, match="damaged"):
        read(CLEAN, "data.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "about 12,a\n", "row 6, column 'body mass': 'about 12' is not a number"),
        (CLEAN + "#DIV/0!,a\n", "row 6, column 'body mass': '#DIV/0!'"),
        (CLEAN + "inf,a\n", "row 6, column 'body mass': 'inf'"),
        ("body mass,kind\n1 kg,a\n2.5 kg,a\n3 kg,b\n", "row 2, column 'body mass': '1 kg'"),
        ("body mass,kind\n2020-01-01,a\n2020-01-02,a\n", "row 2, column 'body mass': '2020-01-01'"),
        (CLEAN + "-0.25,Total\n", "row 6, column 'kind': 'Total' looks like a row of totals"),
        ("body mass,kind\n" + "2,a\n" * 6 + "12,\n", "row 8, column 'body mass': '12' is the sum"),
        (CLEAN + "1,A\n", "row 6, column 'kind': 'A' differs from 'a'"),
        (CLEAN + "1,a \n", "row 6, column 'kind': 'a ' differs from 'a'"),
        (CLEAN + '"1,234",a\n', "row 6, column 'body mass': '1,234' may hold"),
        ("body mass;kind\n1,5;a\n2.5;a\n", "row 3, column 'body mass': '2.5'"),
        (CLEAN + "1,5,a\n", "row 6: '1,5,a' has 3 cells"),
        (CLEAN + "Source: the lab\n", "row 6: 'Source: the lab' has 1 cells"),
        (CLEAN.encode() + b"1,caf\xe9\n", "row 6: .* is not UTF-8"),
        (CLEAN.encode("utf-16"), "encoding"),
        ("mass,kind\n1,a\n", "no column 'body mass'"),
        ("body mass,kind,Kind ,KIND\n".replace("kind,", "") + "1,a,a\n", "'Kind', 'KIND'"),
        ("body mass,kind\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("", "no header"),
    ],
)
def test_what_is_ambiguous_is_named(read, content, message):
    with pytest.raises(BayesModelsError, match=f"data.csv.*{message}"):
        read(content)


def test_settings_resolve_what_is_ambiguous(read):
    assert read(CLEAN.encode() + b"1,caf\xe9\n", encoding="cp1252")["kind"].iloc[-1] == "café"
    assert read(CLEAN + '"1,234.5",a\n', decimal=".")["body mass"].iloc[-1] == 1234.5
    assert read(CLEAN + "1,A\n", labels=["kind"])["kind"].nunique() == 4
    assert read(CLEAN + "-999,NA\n", missing=["-999", "NA"]).iloc[-1].isna().all()
    assert len(read(CLEAN + "1,Total\n", check_totals=False)) == 5


def test_na_is_missing_among_numbers_and_a_label_among_text(read):
    with pytest.warns(BayesModelsWarning, match="'None' in 1 row"):
        last = read(CLEAN + "NA,None\n").iloc[-1]
    assert np.isnan(last["body mass"])
    assert last["kind"] == "None"


def test_a_file_past_the_limit_is_refused_unread(read):
    with (read.folder / "huge.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(LimitError, match="past the limit"):
        read(None, "huge.csv")
    (read.folder / "huge.csv").unlink()


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ("1.5 -999.0 3", "-999"),
        ("1.5 -999 3", "-999.00"),
        ("1,5 -9,990e2 3", -999),
        ("1,5 -9,9 3", "-9.9"),
    ],
)
def test_a_code_for_missing_is_a_number(read, cells, code):
    text = "body mass;kind\n" + "".join(f"{cell};{cell}\n" for cell in cells.split())
    table = read(text, missing=[code])
    assert table["body mass"].dropna().tolist() == [1.5, 3]
    assert table["kind"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("3,750.0 1,234 2.5", [3750, 1234, 2.5]),
        ("3.750,0 1.234 2,5", [3750, 1234, 2.5]),
        ("1,234,567 1,234", [1234567, 1234]),
        ("1.234.567 1.234", [1234567, 1234]),
        ("1,23,456.5", [123456.5]),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_marks_that_leave_no_doubt(read, cells, expected, separator):
    text = f"body mass{separator}kind\n" + "".join(
        f'"{cell}"{separator}a\n' for cell in cells.split()
    )
    assert read(text)["body mass"].tolist() == expected


def test_marks_that_contradict_each_other(read):
    with pytest.raises(BayesModelsError, match="row 3, column 'body mass': '2,5'"):
        read("body mass;kind\n3,750.0;a\n2,5;a\n")


ANSWERS = "yes,often\nno,never\n" * 12


@pytest.mark.parametrize(
    ("rows", "skipped"),
    [
        (
            'Do you?,How often?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n' + ANSWERS,
            [2, 3],
        ),
        ("Do you?,How often?\n" + ANSWERS, [2]),
        (ANSWERS + "Q1,Q2\n", [26]),
    ],
)
def test_further_rows_of_a_header(read, rows, skipped):
    with pytest.raises(BayesModelsError, match=re.escape(f"skip_rows = {skipped}")):
        read("Q1,Q2\n" + rows, roles={})
    pd.testing.assert_frame_equal(
        read("Q1,Q2\n" + rows, roles={}, skip_rows=skipped), read("Q1,Q2\n" + ANSWERS, roles={})
    )
