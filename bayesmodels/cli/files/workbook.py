"""Excel workbooks."""

import zipfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import openpyxl
import pandas as pd
from openpyxl.utils import get_column_letter, range_boundaries

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.files.sheet import (
    HEADER_WITHIN,
    MAX_FILE_BYTES,
    Faults,
    Sheet,
    check_size,
    find_header,
    no_header,
    under_header,
)
from bayesmodels.errors import FileError, listing, show, suggestion

UNCOMPUTED = (
    "is a formula with no computed value, in cell {}. Open the workbook in a spreadsheet program "
    "and save it, or paste the values."
)
MERGED = "is merged over {}, so it may be one value or several. Unmerge it, and fill each row."


def read_workbook(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(each.file_size for each in archive.infolist())
        check_size(path, unpacked, MAX_FILE_BYTES, "bytes unpacked")
        # Programs that write formulas without computing them ask for this, and may store a 0.
        stale = any(
            b'fullCalcOnLoad="1"' in archive.read(name)
            for name in archive.namelist()
            if name.endswith("workbook.xml")
        )
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        name, header = _choose(path, book, settings.sheet, wanted)
        grid, (merges, formulas) = _grid(book[name], None), _merges_and_formulas(book[name], stale)
    unusable: Faults = {}
    for row, column, formula in formulas:
        cell = f"{get_column_letter(column)}{row}"
        if row in (header, header + 1) and not wanted:  # a gap there hides or unnames the header
            raise FileError(f"{path}: {show(formula)} {UNCOMPUTED.format(cell)}")
        if row <= len(grid):
            grid.iat[row - 1, column - 1] = formula
            unusable.setdefault(column - 1, {})[row] = UNCOMPUTED.format(cell)
    not_measured: Faults = {}
    for merge in merges:
        left, top, right, bottom = range_boundaries(merge)
        if header + 1 < top <= len(grid) and left <= grid.shape[1]:  # a merged title stays one cell
            value = grid.iat[top - 1, left - 1]
            if bottom > len(grid) and value != "":
                grid = grid.reindex(range(bottom), fill_value="")
            grid.iloc[top - 1 : bottom, left - 1 : right] = value
            for column in range(left - 1, min(right, grid.shape[1])) if value != "" else ():
                not_measured.setdefault(column, {})[top] = MERGED.format(merge)
    cells, name = under_header(grid, header), f"{path}, sheet {show(name)}"
    return Sheet(name, cells, unusable=unusable, not_measured=not_measured)


def _choose(path: Path, book: Any, named: str | None, wanted: Sequence[str]) -> tuple[str, int]:
    """The sheet that holds the data, and its header's position. A hidden sheet must be named."""
    if named is not None and named not in book.sheetnames:
        raise FileError(f"{path} has no sheet {show(named)}. {suggestion(named, book.sheetnames)}")
    visible = [each.title for each in book.worksheets if each.sheet_state == "visible"]
    found = {}
    for name in visible if named is None else [named]:
        top = _grid(book[name], HEADER_WITHIN).astype(str).to_numpy().tolist()
        if header := find_header(top, wanted):
            found[name] = header
    if not found:
        raise no_header(path)
    most = max(matches for _, matches in found.values())
    if len(best := [name for name, (_, matches) in found.items() if matches == most]) > 1:
        raise FileError(
            f"{path} has data on the sheets {listing(best)}. Name one, as in sheet = "
            f"{show(best[0])}."
        )
    return best[0], found[best[0]][0]


def _grid(sheet: Any, rows: int | None) -> pd.DataFrame:
    """Numbers as they are, and all else as text. pandas would make #DIV/0! a missing cell."""
    sheet.reset_dimensions()
    typed = [
        [value if value is None or type(value) in (int, float) else str(value) for value in row]
        for row in sheet.iter_rows(max_row=rows, values_only=True)
    ]
    return pd.DataFrame(typed, dtype=object).fillna("")


def _merges_and_formulas(sheet: Any, stale: bool) -> tuple[list[str], list[tuple[int, int, str]]]:
    """The merged ranges; and the row, column and text of each formula that has no value.

    openpyxl gives neither while it streams a sheet's values, so they are taken from its XML.
    """
    merges, formulas, row = [], [], 0
    with sheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                merges.append(element.attrib["ref"])
            elif element.tag.endswith("}row"):
                row = int(element.get("r", row + 1))
                for position, cell in enumerate(
                    element if element.find("*/{*}f") is not None else (), 1
                ):
                    formula, value = cell.find("{*}f"), cell.findtext("{*}v")
                    empty = not value and cell.get("t") not in ("str", "inlineStr")
                    if formula is not None and (empty or (stale and value == "0")):
                        column = range_boundaries(cell.get("r"))[0] if cell.get("r") else position
                        formulas.append((row, column, f"={formula.text or '...'}"))
                element.clear()
    return merges, formulas
