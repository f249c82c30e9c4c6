"""Rows that look like data and are none: totals, and further rows of a header."""

import re

import numpy as np
import pandas as pd

from bayesmodels.cli.files.cells import Column
from bayesmodels.cli.files.numerals import NOT_A_NUMBER, NUMBER_LIKE

TOTAL = r"(grand |sub-?)?(totals?|sum|summe|gesamt|mean|average)( \w+)?:?"
SURVEY_TAG = re.compile(r'\s*\{\s*"ImportId"')
UNLESS_MEANT = "Delete it, or say check_totals = false."
FEWEST_ROWS = 20  # from which to tell that the first is unlike the others


def refuse_named_totals(columns: list[Column]) -> None:
    """A word such as Total, unless it is a label that several rows have."""
    for column in columns:
        found = column.text[column.text.str.strip().str.fullmatch(TOTAL, case=False)]
        summed = found.str.contains("total|sum|gesamt", case=False)
        alone = ~found.duplicated(keep=False) | found.str.contains("sub", case=False)
        if (where := alone & (summed | found.index.isin(column.cells.index[-3:]))).any():
            column.refuse(where.idxmax(), f"looks like a row of totals. {UNLESS_MEANT}")


def refuse_sums(table: pd.DataFrame, columns: dict[str, Column]) -> None:
    """A last row that is the sum of those above, in every column of numbers that it fills."""
    numbers = table.select_dtypes(float).dropna(axis=1, subset=table.index[-1:])
    if len(numbers) > 5 and numbers.shape[1]:
        last, above = numbers.iloc[-1], numbers.iloc[:-1]
        if (
            np.allclose(last, above.sum(), rtol=1e-6, atol=0)
            and (last.abs() > 2 * above.abs().max()).any()
        ):
            fault = f"is the sum of the rows above, like a row of totals. {UNLESS_MEANT}"
            columns[numbers.columns[0]].refuse(numbers.index[-1], fault)


def refuse_survey_tags(columns: list[Column]) -> None:
    """Qualtrics writes each question's text and an ``ImportId`` under the header."""
    for column in columns:
        for row, cell in column.text.head(3).items():
            if SURVEY_TAG.match(cell):
                rows = [int(each) for each in column.cells.index[:3] if each <= row]
                column.refuse(
                    row, f"is a survey tool's tag, and no answer. Say skip_rows = {rows}."
                )


def refuse_further_headers(columns: list[Column]) -> None:
    """The header once more, as where files were joined; or a row of units or questions below it."""
    if len(named := [column for column in columns if column.name]) < 2:
        return
    repeats = [each.text.index[each.text.str.strip() == each.name] for each in named]
    if rows := sorted(set(repeats[0].tolist()).intersection(*repeats[1:])):
        named[0].refuse(rows[0], f"repeats the header. Say skip_rows = {rows}.")
    odd = [column for column in named if _starts_unlike_the_rest(column)]
    if len(odd) > len(named) / 2:
        row = odd[0].cells.index[0]
        odd[0].refuse(
            row,
            f"is unlike the cells below it, as in a second header. Say skip_rows = [{row}], or "
            "if it is data, check_totals = false.",
        )


def _starts_unlike_the_rest(column: Column) -> bool:
    """Whether the first cell is a word above numbers, or a lone label above a few that repeat."""
    text, size = column.text, len(column.text) + len(column.typed)
    if size < FEWEST_ROWS or text.empty or text.index[0] != column.cells.index[0]:
        return False
    first, rest = text.iloc[0].strip(), text.iloc[1:1000]
    if first.lower() in NOT_A_NUMBER or re.fullmatch(NUMBER_LIKE, first):
        return False
    repeated = len(rest) > 0 and rest.duplicated(keep=False).all()
    return (text == text.iloc[0]).sum() == 1 and (repeated or rest.str.fullmatch(NUMBER_LIKE).all())
