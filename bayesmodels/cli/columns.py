"""A sheet's cells as numbers and labels.

Whatever is ambiguous is refused, by row, column and value.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.sheets import Sheet, read_sheet, simplified
from bayesmodels.errors import DataError, listing, show, suggestion, warn

# Missing among numbers, but labels among text
NOT_A_NUMBER = ("na", "n/a", "nan", "null", "none", "<na>")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NUMBER_LIKE = r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
GAP = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
SPACED_THOUSANDS = rf"[-+]?[1-9]\d{{0,2}}(?:{GAP}\d{{3}})+(?:[.,]\d*)?"
WITH_UNIT = r"^([$€£]?)\s*[-+]?\d[\d.,]*\s*([^\d\s.,][^\d]{0,12}\d?)?$"
DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?"
SPREADSHEET_ERROR = r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)"
TOTAL = r"(grand |sub-?)?(totals?|sum|summe|gesamt|mean|average)( \w+)?:?"
SWAP_MARKS = str.maketrans(",.", ".,")


class Role(Enum):
    NUMBERS = "numbers"
    LABELS = "labels"
    EITHER = "either"


def read_table(
    path: Path, settings: FileSettings, roles: Mapping[str, Role], others: Role | None
) -> pd.DataFrame:
    """The columns in ``roles`` under those spellings, after any others that have a role."""
    sheet = read_sheet(path, settings, list(roles))
    places = {name: _position(sheet, name) for name in roles}
    if others is not None:
        places = _other_columns(sheet, set(places.values())) | places
    reader = Reader(sheet, settings)
    columns = {
        name: sheet.cells.iloc[:, position].rename(name) for name, position in places.items()
    }
    exact = {_position(sheet, name) for name in settings.labels if _matches(sheet, name)}
    if settings.check_totals:
        reader.refuse_named_totals()
    mark = settings.decimal or reader.decimal_mark(
        [c for name, c in columns.items() if roles.get(name) != Role.LABELS]
    )
    table = pd.DataFrame(
        {
            name: reader.convert(column, roles.get(name, others), mark, places[name] in exact)
            for name, column in columns.items()
        }
    )
    if settings.check_totals:
        reader.refuse_sums(table[[name for name in table if roles.get(name) != Role.LABELS]])
    return table


def _matches(sheet: Sheet, name: str) -> list[int]:
    header = list(sheet.cells.columns)
    exact = [position for position, each in enumerate(header) if each == name]
    return exact or [
        position for position, each in enumerate(header) if simplified(each) == simplified(name)
    ]


def _position(sheet: Sheet, name: str) -> int:
    found, header = _matches(sheet, name), sheet.cells.columns
    if not found:
        raise DataError(
            f"{sheet.name} has no column {show(name)}. {suggestion(name, filter(None, header))}"
        )
    if len(found) > 1:
        raise DataError(
            f"{sheet.name} has the columns {listing(header[found])}. Rename all but one."
        )
    return found[0]


def _other_columns(sheet: Sheet, taken: set[int]) -> dict[str, int]:
    """An unnamed first column holds row names, as R and pandas write them."""
    places = {}
    for position, name in enumerate(sheet.cells.columns):
        column = sheet.cells.iloc[:, position]
        if name and position not in taken:
            places[name] = _position(sheet, name)
        elif (
            not name and position and (filled := column[column.astype(str).str.strip() != ""]).size
        ):
            raise DataError(
                f"{sheet.name}, row {filled.index[0]}: {show(filled.iloc[0])} stands in column "
                f"{position + 1}, which has no name. Name it, or list the columns to use."
            )
    return places


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "iuf"


def _plain(text: pd.Series) -> pd.Series:
    """Numbers as typesetters write them, with a true minus or gaps between thousands, made bare."""
    text = text.str.strip().str.replace("\N{MINUS SIGN}", "-")
    spaced = text.str.fullmatch(SPACED_THOUSANDS)
    return text.mask(spaced, text[spaced].str.replace(GAP, "", regex=True))


@dataclass(frozen=True, eq=False)
class Reader:
    sheet: Sheet
    settings: FileSettings

    def refuse(self, column: pd.Series, where: Any, fault: str) -> NoReturn:
        row = column.index[np.argmax(where)]
        raise DataError(
            f"{self.sheet.name}, row {row}, column {show(column.name)}: {show(column[row])} {fault}"
        )

    def decimal_mark(self, columns: list[pd.Series]) -> str:
        """One mark for the whole file. A value such as 1,234 alone cannot tell which."""
        doubtful = None
        for column in filter(_is_text, columns):
            commas = _plain(column[column.str.contains(",", regex=False)])
            commas = commas[commas.str.fullmatch(NUMBER_LIKE)]
            if (~commas.str.fullmatch(THOUSANDS)).any() or (
                len(commas) and self.sheet.separator == ";"
            ):
                return ","
            doubtful = commas if doubtful is None and len(commas) else doubtful
        if doubtful is not None:
            self.refuse(
                doubtful,
                [True],
                'may hold a decimal comma or a thousands mark. Say decimal = "," or ".".',
            )
        return "."

    def convert(self, column: pd.Series, role: Role | None, mark: str, exact: bool) -> pd.Series:
        if not _is_text(column):
            column = column.mask(
                column.isin(pd.to_numeric(pd.Series(self.settings.missing), errors="coerce"))
            )
            if (endless := np.isinf(column.astype(float))).any():
                self.refuse(column, endless, "is not finite. Correct it, or leave the cell empty.")
            if role != Role.LABELS and not exact:
                return column.astype(float)
            column = (
                column.map(lambda value: f"{value:.15g}", na_action="ignore").fillna("").astype(str)
            )
        text = column.str.strip()
        absent = (text == "") | text.isin(self.settings.missing)
        if (broken := ~absent & text.str.fullmatch(SPREADSHEET_ERROR)).any():
            self.refuse(
                column,
                broken,
                "is a spreadsheet error. Correct it, or empty the cell if the value is unknown.",
            )
        if role != Role.LABELS and not exact:
            text, lower = _plain(text), text.str.lower()
            known = ~absent & ~lower.isin(NOT_A_NUMBER)
            if known.any() and lower[known].isin(("true", "false")).all():
                return (lower == "true").astype("boolean").mask(~known)
            if role == Role.NUMBERS or self._looks_numeric(text[known]):
                return self._numbers(column, text.where(known), mark, role)
        return self._labels(column[~absent], exact).reindex(column.index)

    def _looks_numeric(self, text: pd.Series) -> bool:
        """Half the cells are numbers, or dates, or numbers with one and the same unit."""
        if text.empty or text.str.fullmatch(f"{NUMBER_LIKE}|{DATE}").mean() >= 0.5:
            return True
        distinct = pd.Series(text.unique()[:1000])
        units = distinct.str.extract(WITH_UNIT).dropna(subset=0).fillna("").value_counts()
        return bool(len(units) and units.iloc[0] > max(2, len(distinct) / 2))

    def _numbers(
        self, column: pd.Series, text: pd.Series, mark: str, role: Role | None
    ) -> pd.Series:
        text = text.str.translate(SWAP_MARKS) if mark == "," else text
        if self.settings.decimal:
            text = text.mask(text.str.fullmatch(THOUSANDS), text.str.replace(",", ""))
        if (bad := text.notna() & ~text.str.fullmatch(NUMBER)).any():
            advice = "Write a bare number, with no unit, or empty the cell if the value is unknown."
            if _plain(column[bad]).str.fullmatch(NUMBER_LIKE).iloc[0]:
                advice = (
                    f"The decimal mark elsewhere is {mark!r}. Use one throughout, and say decimal "
                    f'= "{mark}".'
                )
            elif role == Role.EITHER:
                advice += f' If the column holds labels, say labels = ["{column.name}"].'
            self.refuse(column, bad, f"is not a number. {advice}")
        values = text.astype(float)
        if np.isinf(values).any():
            self.refuse(column, np.isinf(values), "is too large. Change the column's units.")
        return values

    def _labels(self, column: pd.Series, exact: bool) -> pd.Series:
        first_spelling: dict[str, str] = {}
        for label in [] if exact else column.unique():
            other = first_spelling.setdefault("".join(label.split()).casefold(), label)
            if other != label:
                odd, usual = sorted((label, other), key=lambda each: (column == each).sum())
                advice = f'Make them one, or if both are meant, say labels = ["{column.name}"].'
                self.refuse(
                    column,
                    column == odd,
                    f"differs from {show(usual)} only in case or spacing. {advice}",
                )
        labels = column.str.strip()
        if (kept := labels[labels.str.lower().isin(NOT_A_NUMBER)]).size and not exact:
            warn(
                f"{self.sheet.name}, column {show(column.name)}: {show(kept.iloc[0])} in "
                f"{kept.size} row(s) is "
                f'kept as a label. If it marks a missing value, say missing = ["{kept.iloc[0]}"].'
            )
        return labels

    def refuse_named_totals(self) -> None:
        """A word such as Total, unless it is a label that several rows have."""
        for _, column in self.sheet.cells.items():
            if _is_text(column):
                found = column[column.str.strip().str.fullmatch(TOTAL, case=False)]
                summed = found.str.contains("total|sum|gesamt", case=False)
                alone = ~found.duplicated(keep=False) | found.str.contains("sub", case=False)
                if (where := alone & (summed | found.index.isin(column.index[-3:]))).any():
                    self.refuse(
                        found,
                        where,
                        "looks like a row of totals. Delete it, or say check_totals = false.",
                    )

    def refuse_sums(self, table: pd.DataFrame) -> None:
        """A last row that is the sum of those above, in every column of numbers that it fills."""
        numbers = table.select_dtypes(float).dropna(axis=1, subset=table.index[-1:])
        if len(numbers) > 5 and numbers.shape[1]:
            last, above = numbers.iloc[-1], numbers.iloc[:-1]
            if (
                np.allclose(last, above.sum(), rtol=1e-6, atol=0)
                and (last.abs() > 2 * above.abs().max()).any()
            ):
                fault = (
                    "is the sum of the rows above, like a row of totals. Delete it, or say "
                    "check_totals = false."
                )
                self.refuse(numbers.iloc[-1:, 0], [True], fault)
