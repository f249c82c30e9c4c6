"""A file as a table of cells under its header, indexed by the row numbers that a user sees."""

import csv
import io
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from bayesmodels.cli.config import FileSettings
from bayesmodels.console import quiet
from bayesmodels.errors import BayesModelsError, FileError, LimitError, listing, show, suggestion

MAX_FILE_BYTES = 1_000_000_000
MAX_CELLS = 200_000_000
HEADER_WITHIN = 100  # rows
SEPARATORS = (",", ";", "\t")
NUMERAL = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells are text, except in a Parquet file's typed columns. ``separator`` is a text file's."""

    name: str
    cells: pd.DataFrame
    separator: str | None = None


def simplified(name: object) -> str:
    """A name without its case and spacing."""
    return re.sub(r"[\s_]+", "", str(name)).casefold()


def read_sheet(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    """``wanted`` are column names by which the header is known."""
    if not path.is_file():
        raise FileError(f"There is no data file {show(str(path), 300)}. Check the path.")
    _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    readers = {".xlsx": _workbook, ".xlsm": _workbook, ".parquet": _parquet, ".pq": _parquet}
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".sav", ".dta", ".zip", ".gz"):
        raise FileError(f"{path} cannot be read. Save it as CSV, TSV, .xlsx or Parquet.")
    try:
        with quiet():
            sheet = readers.get(path.suffix.lower(), _text)(path, settings, wanted)
    except (BayesModelsError, PermissionError):
        raise
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FileError(
            f"{path} is damaged, or is not what its ending says ({error}). Save it again."
        ) from error
    if sheet.cells.empty:
        raise FileError(f"{sheet.name} has no rows of data. Check the file.")
    return sheet


def _check_size(path: Path, size: int, most: int, unit: str) -> None:
    if size > most:
        raise LimitError(
            f"{path} has {size:,} {unit}, past the limit of {most:,}. Fit a Dask DataFrame from "
            "Python instead."
        )


def _find_header(rows: list[list[str]], wanted: Sequence[str]) -> tuple[int, int] | None:
    """The header's position and how many wanted names it has.

    Titles and empty rows may precede it.
    """
    names = {simplified(name) for name in wanted}
    matches = [len(names & set(map(simplified, row))) for row in rows]
    width = max(Counter(_width(row) for row in rows if _width(row)).most_common(1) or [(0, 0)])[0]
    if any(matches):  # a title may repeat a column's name, but it has one cell
        best = max(range(len(rows)), key=lambda at: (matches[at], min(_width(rows[at]), width)))
        return best, matches[best]
    for position, row in enumerate(rows):
        filled = [cell.strip() for cell in row if cell.strip()]
        if filled and _width(row) >= width and (len(filled) > 1 or not any(row[: _width(row) - 1])):
            return None if all(map(NUMERAL.fullmatch, filled)) else (position, 0)
    return None


def _width(row: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(row) if cell.strip()), default=0)


def _no_header(name: object) -> FileError:
    return FileError(f"{name} has no header. Put the columns' names in a row above the data.")


def _under_header(grid: pd.DataFrame, position: int) -> pd.DataFrame:
    cells = grid.iloc[position + 1 :].set_axis(
        [name.strip() for name in grid.iloc[position]], axis=1
    )
    cells.index = cells.index + 1
    return (
        cells[cells.apply(lambda column: column.str.strip() != "").any(axis=1)]
        if len(cells)
        else cells
    )


def _text(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    try:
        text = path.read_text(settings.encoding).removeprefix("\ufeff")
    except LookupError:
        raise FileError(
            f"There is no encoding {show(settings.encoding)}. Try 'cp1252' or 'utf-16'."
        ) from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        value = error.object[max(error.start - 12, 0) : error.end + 12]
        raise FileError(
            f"{path}, row {line}: {value!r} is not {settings.encoding.upper()} text. Save the "
            "file as "
            'UTF-8, or name its encoding, such as encoding = "cp1252" or "utf-16".'
        ) from None
    if "\0" in text:
        raise FileError(
            f"{path} is not {settings.encoding.upper()} text. If it is UTF-16, say encoding = "
            '"utf-16".'
        )
    found = []
    for separator in SEPARATORS:
        rows = list(
            itertools.islice(
                csv.reader(io.StringIO(text[:10_000_000]), delimiter=separator), HEADER_WITHIN
            )
        )
        if header := _find_header(rows, wanted):
            position, matches = header
            fits = sum(_width(row) <= len(rows[position]) for row in rows[position:]) / len(
                rows[position:]
            )
            found.append(
                (
                    matches,
                    fits > 0.5,
                    _width(rows[position]),
                    fits,
                    -position,
                    separator,
                    len(rows[position]),
                )
            )
    if not found:
        raise _no_header(path)
    *_, position, separator, width = max(found, key=lambda each: each[:5])
    for number, row in enumerate(
        reader := csv.reader(io.StringIO(text), delimiter=separator, strict=True), 1
    ):
        if (
            len(row) != width
            and number > 1 - position
            and ((0 < _width(row) and len(row) < width) or _width(row) > width)
        ):
            raise FileError(
                f"{path}, row {reader.line_num}: {show(separator.join(row))} has {len(row)} cells, "
                f"but the header has {width}. Remove notes below the table, and quote text that "
                f"holds {separator!r}."
            )
    grid = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        header=None,
        names=range(width),
        usecols=range(width),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
    )
    return Sheet(str(path), _under_header(grid, -position), separator if width > 1 else None)


def _workbook(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        _check_size(
            path,
            sum(each.file_size for each in archive.infolist()),
            MAX_FILE_BYTES,
            "bytes unpacked",
        )
    with pd.ExcelFile(path, engine="openpyxl") as book:
        if settings.sheet is not None and settings.sheet not in book.sheet_names:
            raise FileError(
                f"{path} has no sheet {show(settings.sheet)}. "
                f"{suggestion(settings.sheet, book.sheet_names)}"
            )
        found = {}
        for name in book.sheet_names if settings.sheet is None else [settings.sheet]:
            top = _cells(book, name, HEADER_WITHIN).to_numpy().tolist()
            if header := _find_header(top, wanted):
                found[name] = header
        best = [
            name
            for name in found
            if found[name][1] == max(matches for _, matches in found.values())
        ]
        if not best:
            raise _no_header(path)
        if len(best) > 1:
            raise FileError(
                f"{path} has data on the sheets {listing(best)}. Name one, as in sheet = "
                f"{show(best[0])}."
            )
        return Sheet(
            f"{path}, sheet {show(best[0])}",
            _under_header(_cells(book, best[0], None), found[best[0]][0]),
        )


def _cells(book: pd.ExcelFile, name: Any, rows: int | None) -> pd.DataFrame:
    """The sheet as text. pandas would turn an error such as #DIV/0! into a missing cell."""
    sheet = book.book[name]
    sheet.reset_dimensions()
    grid = pd.DataFrame(list(sheet.iter_rows(max_row=rows, values_only=True)), dtype=object)
    return grid.map(lambda value: "" if value is None else str(value)).astype(str)


def _parquet(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    metadata = parquet.read_metadata(path)
    _check_size(path, metadata.num_rows * metadata.num_columns, MAX_CELLS, "cells")
    cells = pd.read_parquet(path)
    cells = cells.reset_index(drop=not any(cells.index.names)).rename(
        columns=lambda name: str(name).strip()
    )
    cells.index += 1
    cells = cells[cells.notna().any(axis=1)]
    for position, dtype in enumerate(cells.dtypes):
        if dtype.kind not in "iuf":
            cells.isetitem(
                position,
                cells.iloc[:, position]
                .astype(object)
                .map(str, na_action="ignore")
                .fillna("")
                .astype(str),
            )
    return Sheet(str(path), cells)
