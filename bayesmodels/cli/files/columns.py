"""The columns that a job needs from a data file, found by name and read in one notation."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.files import odd_rows
from bayesmodels.cli.files.cells import Column, Role
from bayesmodels.cli.files.numerals import (
    SWAP_MARKS,
    THOUSANDS,
    Notation,
    grouped_notation,
    with_one_comma,
)
from bayesmodels.cli.files.opening import read_sheet
from bayesmodels.cli.files.sheet import Sheet, simplified
from bayesmodels.errors import DataError, listing, show, suggestion


def read_table(
    path: Path, settings: FileSettings, roles: Mapping[str, Role], others: Role | None
) -> pd.DataFrame:
    """The columns in ``roles`` under those spellings, after any others that have a role."""
    sheet, missing = read_sheet(path, settings, list(roles)), settings.missing
    places = {name: _position(sheet, name) for name in roles}
    if others is not None:
        places = _other_columns(sheet, set(places.values())) | places
    whole = [Column(sheet, at, name, missing) for at, name in enumerate(sheet.cells.columns)]
    odd_rows.refuse_survey_tags(whole)
    if settings.check_totals:
        odd_rows.refuse_further_headers(whole)
        odd_rows.refuse_named_totals(whole)
    columns = {name: whole[position].called(name) for name, position in places.items()}
    exact = {_position(sheet, name) for name in settings.labels if _matches(sheet, name)}
    role_of = {name: roles.get(name, others) for name in columns}
    numeric = [
        column
        for name, column in columns.items()
        if role_of[name] == Role.NUMBERS
        or not (role_of[name] == Role.LABELS or column.position in exact or column.holds_labels)
    ]
    notation = Notation(settings.decimal, True) if settings.decimal else _notation(sheet, numeric)
    table = pd.DataFrame(
        {
            name: column.convert(role_of[name], notation, column.position in exact)
            for name, column in columns.items()
        }
    )
    if settings.check_totals:
        odd_rows.refuse_sums(table, columns)
    return table


def _notation(sheet: Sheet, columns: list[Column]) -> Notation:
    """One for the whole file. A value such as 1,234 alone cannot tell which."""
    commas = {column: own for column in columns if len(own := with_one_comma(column.text))}
    for column in columns:
        if notation := grouped_notation(column.text):
            if notation.decimal == "," and not commas:
                _refuse_doubtful_points(column, columns)
            return notation
    if any(
        sheet.separator == ";" or not own.str.fullmatch(THOUSANDS).all() for own in commas.values()
    ):
        return Notation(",")
    for column, own in commas.items():
        column.refuse(
            own.index[0], 'may hold a decimal comma or a thousands mark. Say decimal = "," or ".".'
        )
    return Notation()


def _refuse_doubtful_points(witness: Column, columns: list[Column]) -> None:
    """1.101.000 may be a plot's number, so it does not show that another column's 1.201 is 1201."""
    if not witness.text.str.contains(r"\d,\d").any():
        for column in columns:
            text = column.text.str.strip().str.translate(SWAP_MARKS)
            doubtful = text.str.fullmatch(THOUSANDS)
            if doubtful.any() and not grouped_notation(column.text):
                column.refuse(
                    doubtful.idxmax(),
                    'may hold a decimal point or a thousands mark. Say decimal = "." or ",".',
                )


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
