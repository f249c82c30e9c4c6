"""A file's cells under their header, indexed by the row numbers that a user sees."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bayesmodels.errors import FileError, LimitError

MAX_FILE_BYTES = 1_000_000_000
MAX_CELLS = 200_000_000
HEADER_WITHIN = 100  # rows
NUMERAL = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")

type Faults = dict[int, dict[int, str]]  # by a column's position and a row's number


@dataclass(frozen=True, eq=False)
class Sheet:
    """The table that a file holds.

    Attributes
    ----------
    cells : a column's dtype says what the file knows of it. Text is yet to be parsed; numbers are
        numbers; a categorical holds labels; and an object column has both numbers and text
    separator : of a text file
    codes : by position, the numbers behind a column of Stata's or SPSS's value labels
    unusable, not_measured : cells that cannot be used at all, or not as measurements, and why
    """

    name: str
    cells: pd.DataFrame
    separator: str | None = None
    codes: dict[int, pd.Series] = field(default_factory=dict)
    unusable: Faults = field(default_factory=dict)
    not_measured: Faults = field(default_factory=dict)


def simplified(name: object) -> str:
    """A name without its case and spacing."""
    return re.sub(r"[\s_]+", "", str(name)).casefold()


def check_size(path: Path, size: int, most: int, unit: str) -> None:
    if size > most:
        raise LimitError(
            f"{path} has {size:,} {unit}, past the limit of {most:,}. Fit a Dask DataFrame from "
            "Python instead."
        )


def find_header(rows: list[list[str]], wanted: Sequence[str]) -> tuple[int, int] | None:
    """The header's position and how many wanted names it has.

    Titles and empty rows may precede it.
    """
    names = {simplified(name) for name in wanted}
    matches = [len(names & set(map(simplified, row))) for row in rows]
    widths = [filled_width(row) for row in rows]
    width = max(Counter(filter(None, widths)).most_common(1) or [(0, 0)])[0]
    if any(matches):  # a title may repeat a column's name, but it has one cell
        best = max(range(len(rows)), key=lambda at: (matches[at], min(widths[at], width)))
        return best, matches[best]
    for position, (row, own) in enumerate(zip(rows, widths, strict=True)):
        filled = [cell.strip() for cell in row if cell.strip()]
        if filled and own >= width and (len(filled) > 1 or not any(row[: own - 1])):
            return None if all(map(NUMERAL.fullmatch, filled)) else (position, 0)
    return None


def filled_width(row: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(row) if cell.strip()), default=0)


def no_header(name: object) -> FileError:
    return FileError(f"{name} has no header. Put the columns' names in a row above the data.")


def under_header(grid: pd.DataFrame, position: int) -> pd.DataFrame:
    """The rows below the header that hold anything. An empty cell is empty text."""
    cells = grid.iloc[position + 1 :].set_axis(
        [str(name).strip() for name in grid.iloc[position]], axis=1
    )
    cells.index = cells.index + 1
    if not len(cells):
        return cells
    return cells[cells.apply(lambda column: column.astype(str).str.strip() != "").any(axis=1)]
