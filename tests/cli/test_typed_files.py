"""A cell that its file has typed keeps that type."""

import decimal
import re
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.files.cells import Role
from bayesmodels.cli.files.columns import read_table
from bayesmodels.errors import DataError, FileError


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("typed")


def column(path, role=Role.EITHER, **settings):
    return read_table(path, FileSettings(**settings), {"x": role}, None)["x"].dropna().tolist()


def workbook(folder, rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row if isinstance(row, list) else [row])
    change(book)
    book.save(folder / "data.xlsx")
    return folder / "data.xlsx"


def rewritten(path, old, new):
    """The workbook as another program would have stored it."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert any(re.search(old, each) for each in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, re.sub(old, new, content))
    return path


def saved(folder, ending, values):
    frame, path = pd.DataFrame({"x": values}), folder / f"data.{ending}"
    {
        "parquet": lambda: frame.to_parquet(path),
        "dta": lambda: frame.to_stata(path, write_index=False),
        "sav": lambda: pyreadstat.write_sav(frame, path),
        "xlsx": lambda: workbook(folder, ["x", *values]),
    }[ending]()
    return path


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "dta", "sav"])
@given(
    values=st.lists(st.integers(-(10**9), 10**9).map(lambda n: n / 1000), min_size=1, max_size=3),
    mark=st.sampled_from([None, ",", "."]),
)
def test_no_decimal_mark_touches_a_number(folder, ending, values, mark):
    assert column(saved(folder, ending, values), decimal=mark) == values


@pytest.mark.parametrize("mark", [None, ","])
def test_text_among_numbers_is_parsed_alone(folder, mark):
    path = workbook(folder, ["x", 1.234, 2.125, 1.875, "2,5"])
    assert column(path, decimal=mark) == [1.234, 2.125, 1.875, 2.5]
    path = saved(folder, "parquet", [decimal.Decimal("1.234"), None, decimal.Decimal("2.500")])
    assert column(path, decimal=mark) == [1.234, 2.5]
    assert column(path, Role.LABELS) == ["1.234", "2.500"]


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "dta", "sav"])
def test_labels_are_as_stored(folder, ending):
    assert column(saved(folder, ending, ["01234", "1234"])) == ["01234", "1234"]
    assert column(saved(folder, ending, ["01234", "1234"]), Role.NUMBERS) == [1234, 1234]
    long = [1234567890123451.0, 1234567890123452.0, 2.5]
    assert column(saved(folder, ending, long), Role.LABELS) == [
        "1234567890123451",
        "1234567890123452",
        "2.5",
    ]


def test_parquets_own_types(folder):
    long = pd.array([2**60 + 1, None, 2**60 + 2], "Int64")
    assert column(saved(folder, "parquet", long), Role.LABELS) == [str(2**60 + 1), str(2**60 + 2)]
    assert column(saved(folder, "parquet", pd.Categorical([3, None, 1]))) == ["3", "1"]
    assert column(saved(folder, "parquet", pd.array([True, None, False]))) == [True, False]
    single = saved(folder, "parquet", np.float32([0.1, -99.9]))
    assert column(single, missing=[-99.9]) == [np.float32(0.1)]
    assert column(single, Role.LABELS) == ["0.1", "-99.9"]
    with pytest.raises(DataError, match="row 1, column 'x': '2020-01-01"):
        column(saved(folder, "parquet", pd.date_range("2020", periods=2)))


def test_a_formula_needs_its_value(folder):
    rows = [["x", "unused"], [1, "=A2"], "=A2*10", 3]
    with pytest.raises(DataError, match=r"row 3, column 'x': '=A2\*10' is a formula .* cell A3"):
        column(workbook(folder, rows))
    with pytest.raises(DataError, match="cell A3"):  # XlsxWriter stores 0
        column(rewritten(workbook(folder, rows), "<v ?/>|<v></v>", "<v>0</v>"))
    assert column(rewritten(folder / "data.xlsx", ' fullCalcOnLoad="1"', "")) == [1, 0, 3]
    blank = rewritten(workbook(folder, rows), '<c r="A3"', '<c r="A3" t="str"')
    assert column(blank) == [1, 3]


def test_merged_cells_and_hidden_sheets(folder):
    def change(book):
        for cells in ("A1:B1", "A3:A4", "A5:A6"):
            book.active.merge_cells(cells)
        book.copy_worksheet(book.active).sheet_state = "hidden"
        book.worksheets[1]["A3"] = 7

    path = workbook(folder, ["Title", ["x", "y"], [10, 1], [None, 2], [20, 3], [None, 4]], change)
    assert column(path, Role.LABELS) == ["10", "10", "20", "20"]
    assert column(path, Role.LABELS, sheet="Sheet Copy")[0] == "7"
    table = read_table(path, FileSettings(labels=["x"]), {}, Role.EITHER)
    assert table.columns.tolist() == ["x", "y"]
    for role in (Role.NUMBERS, Role.EITHER):
        with pytest.raises(DataError, match=r"merged over A[35]:A[46]"):
            column(path, role)


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels(folder, ending):
    def labelled(values, labels):
        frame, path = pd.DataFrame({"x": values}), folder / f"data.{ending}"
        if ending == "dta":
            frame.to_stata(path, write_index=False, value_labels={"x": labels})
        else:
            pyreadstat.write_sav(frame, path, variable_value_labels={"x": labels})
        return path

    answers = labelled([1, 0, np.nan, 9, 1], {0: "no", 1: "yes", 9: "refused"})
    assert column(answers) == ["yes", "no", "refused", "yes"]
    assert column(answers, missing=["refused"]) == ["yes", "no", "yes"]
    assert column(answers, Role.NUMBERS, missing=[9]) == [1, 0, 1]
    ages = labelled([31, 99, 45.5], {99: "refused"})
    assert column(ages, missing=["99"]) == [31, 45.5]
    with pytest.raises(DataError, match=r"row 2, column 'x': 'refused' is not a number.*missing ="):
        column(ages)
    for labels in ({0: "None"}, {0: "None", 1: "1", 2: "2", 3: "3"}):
        with pytest.raises(DataError, match="'None' is not a number"):
            column(labelled([0, 1, 2, 3], labels), Role.NUMBERS)
    doses = labelled([0, 1, 1], {0: "10", 1: "50"})
    assert column(doses, Role.NUMBERS) == [10, 50, 50]
    assert column(doses, Role.NUMBERS, missing=[50]) == [10]
    with pytest.raises(DataError, match="could mean either"):
        column(labelled([1, 2, 3], {1: "0", 2: "1", 3: "2"}), missing=[2])
    with pytest.raises(ValueError, match="Lincoln"):
        column(labelled([1, 2, 3], {1: "Lincoln", 2: "Lincoln", 3: "Adams"}))


def test_spss_names_its_extra(folder, monkeypatch):
    path = saved(folder, "sav", [1.0])
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(FileError, match=r"bayesmodels\[spss\]"):
        column(path)


def test_what_pandas_keeps_in_parquet(folder):
    months = pd.period_range("2020-01", periods=2, freq="M")
    assert column(saved(folder, "parquet", months)) == ["2020-01", "2020-02"]
    assert column(saved(folder, "parquet", pd.interval_range(0, 1))) == ["(0, 1]"]
    path, frame = folder / "data.parquet", pd.DataFrame({"x": [1.0, 2.0], "y": ["a", "b"]})
    for each in (
        frame.set_index("x", drop=False),
        frame.set_axis(["p", "q"]).set_index("x", append=True),
    ):
        each.to_parquet(path)
        assert read_table(path, FileSettings(), {}, Role.EITHER).to_dict("list") == {
            "x": [1, 2],
            "y": ["a", "b"],
        }
    parquet.write_table(pa.table({"x": [1.0, np.nan], "y": [1, 2]}), path)
    assert column(path, Role.LABELS) == ["1"]


def test_missing_takes_no_more_than_it_names(folder):
    (path := folder / "data.csv").write_text("x;y\n1,5;a\n9,999;a\n9999;b\n")
    assert column(path, decimal=",", missing=[9.999]) == [1.5, 9999]
    versions = saved(folder, "parquet", ["1.10", "1.1", "-9.0"])
    assert column(versions, missing=["1.1", -9]) == column(versions, missing=[1.1, -9]) == ["1.10"]


def test_labels_that_differ_in_spacing_stay_apart_if_both_are_meant(folder):
    assert column(saved(folder, "parquet", ["a", "a "]), labels=["x"]) == ["a", "a "]


def test_a_dotted_name_does_not_make_thousands_of_another_column(folder):
    (path := folder / "data.csv").write_text("plot,x\n1.101.000,1.201\n2.101.001,2.202\n")
    with pytest.raises(DataError, match=r"column 'x': '1.201' may hold a decimal point"):
        read_table(path, FileSettings(), {}, Role.EITHER)
    table = read_table(path, FileSettings(labels=["plot"]), {}, Role.EITHER)
    assert table["x"].tolist() == [1.201, 2.202]
    path.write_text("x\n1.101.000\n1.201\n")
    assert column(path) == [1101000, 1201]


def test_a_formula_in_the_header_does_not_hide_it(folder):
    path = workbook(folder, [["x", '="y"'], ["a", "b"], ["c", "d"]])
    with pytest.raises(FileError, match="cell B1"):
        read_table(path, FileSettings(), {}, Role.EITHER)
