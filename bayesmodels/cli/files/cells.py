"""One column's cells as numbers or labels. Whatever is ambiguous is refused, by row and value."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from bayesmodels.cli.files.numerals import NOT_A_NUMBER, NUMBER_LIKE, Notation, bare, looks_numeric
from bayesmodels.cli.files.sheet import Sheet
from bayesmodels.data.labels import as_written
from bayesmodels.errors import DataError, counted, show, warn

SPREADSHEET_ERROR = r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)"
LEADING_ZERO = r"0\d+"


class Role(Enum):
    NUMBERS = "numbers"
    LABELS = "labels"
    EITHER = "either"


@dataclass(frozen=True, eq=False)
class Column:
    """The column at ``position``. ``missing`` lists the user's codes for a missing value."""

    sheet: Sheet
    position: int
    name: str
    missing: list[str | int | float]

    def called(self, name: str) -> Self:
        """Under the user's spelling of its name."""
        return self if name == self.name else replace(self, name=name)

    @cached_property
    def cells(self) -> pd.Series:
        return self.sheet.cells.iloc[:, self.position].rename(self.name)

    @cached_property
    def _is_typed(self) -> pd.Series:
        if self.cells.dtype == object:
            return ~self.cells.map(lambda cell: isinstance(cell, str)).astype(bool)
        return self.cells.notna() & (self.cells.dtype.kind in "iuf")

    @cached_property
    def typed(self) -> pd.Series:
        """The cells that the file holds as numbers."""
        return self.cells[self._is_typed]

    @cached_property
    def text(self) -> pd.Series:
        """The cells that it holds as text, unless empty or spelled as a code for missing."""
        text = self.cells[~self._is_typed].dropna().astype(str)
        spelled = [str(code) for code in self.missing if not isinstance(code, float)]
        return text[~text.str.strip().isin(["", *spelled])]

    @property
    def holds_labels(self) -> bool:
        """Whether the file's own types say so. In a workbook, text such as 007 is no number."""
        if self.cells.dtype == object:
            return bool(self.text.str.fullmatch(LEADING_ZERO).any())
        return isinstance(self.cells.dtype, pd.CategoricalDtype)

    def refuse(self, row: Any, fault: str) -> NoReturn:
        raise DataError(
            f"{self.sheet.name}, row {row}, column {show(self.name)}: {show(self.cells[row])} "
            f"{fault}"
        )

    def _refuse_any(self, where: pd.Series, fault: str) -> None:
        if where.any():
            self.refuse(where.idxmax(), fault)

    def _refuse_listed(self, faults: dict[int, dict[int, str]], advice: str = "") -> None:
        for row, fault in faults.get(self.position, {}).items():
            if row in self.cells.index:
                self.refuse(row, fault + advice)

    def _is_code_for_missing(self, numbers: pd.Series, notation: Notation) -> pd.Series:
        """Compared as numbers, in the file's own precision: -999 stands for -999.0 too."""
        codes = _as_numbers(tuple(self.missing), notation)
        single = numbers.dtype.kind == "f" and numbers.dtype.itemsize == 4
        return numbers.astype(float).isin(codes.astype(np.float32 if single else float))

    def convert(self, role: Role | None, notation: Notation, exact: bool) -> pd.Series:
        """As floats, booleans or text. ``exact`` labels may differ in case or spacing alone."""
        self._refuse_listed(self.sheet.unusable)
        text, typed = self.text, self.typed[~self._is_code_for_missing(self.typed, notation)]
        self._refuse_any(
            np.isinf(typed.astype(float)), "is not finite. Correct it, or leave the cell empty."
        )
        self._refuse_any(
            text.str.strip().str.fullmatch(SPREADSHEET_ERROR),
            "is a spreadsheet error. Correct it, or empty the cell if the value is unknown.",
        )
        if (codes := self.sheet.codes.get(self.position)) is not None:
            text = self._value_labels(codes, notation)
            outcomes = pd.concat([typed, codes[text.index]])
            in_words = not bare(text).str.fullmatch(NUMBER_LIKE).all()  # such as no and yes
            if role == Role.NUMBERS and in_words and outcomes.isin([0, 1]).all():
                text, typed = text[:0], outcomes
        as_labels = exact or role == Role.LABELS or (role != Role.NUMBERS and self.holds_labels)
        if not as_labels:
            gaps = NOT_A_NUMBER if codes is None else ()  # a value label "None" may stand for 0
            known = bare(text[~text.str.strip().str.lower().isin(gaps)])
            if typed.empty and len(known) and known.str.lower().isin(("true", "false")).all():
                return (known.str.lower() == "true").astype("boolean").reindex(self.cells.index)
            if role == Role.NUMBERS or looks_numeric(known, len(typed)):
                parsed = self._numbers(known, notation, role)
                return pd.concat([typed.astype(float), parsed]).reindex(self.cells.index)
        if self.missing:  # -999 stands for the label -999.0, but 7 not for 007, nor 1.1 for 1.10
            numbers, stripped = notation.parse(bare(text)), text.str.strip()
            whole = (numbers % 1 == 0) & ~stripped.str.fullmatch(LEADING_ZERO)
            alike = whole | stripped.str.replace(",", ".").isin(list(map(str, self.missing)))
            text = text[~(alike & self._is_code_for_missing(numbers, notation))]
        written = pd.Series(list(map(as_written, typed.to_numpy())), typed.index, dtype=str)
        return self._labels(pd.concat([written, text]).sort_index(), exact).reindex(
            self.cells.index
        )

    def _value_labels(self, codes: pd.Series, notation: Notation) -> pd.Series:
        """The labels of Stata or SPSS, without those that ``missing`` names by label or by code."""
        coded = self._is_code_for_missing(codes[self.cells.index], notation)
        as_number = notation.parse(bare(self.cells.astype(str)))
        by_label = self._is_code_for_missing(as_number, notation) & ~coded
        self._refuse_any(
            by_label & as_number.isin(codes[coded.index][coded]),
            "is one value's label and another's code, so missing = could mean either. Make that "
            "value missing in the file itself.",
        )
        text = self.text[~coded[self.text.index]]
        self._refuse_any(
            codes[text.index].groupby(text).transform("nunique") > 1,
            "is the label of several values. Give each its own, or the same value to all.",
        )
        return text

    def _numbers(self, text: pd.Series, notation: Notation, role: Role | None) -> pd.Series:
        as_labels = ""
        if role == Role.EITHER:
            as_labels = f' If the column holds labels, say labels = ["{self.name}"].'
        self._refuse_listed(self.sheet.not_measured, as_labels)
        values = notation.parse(text)
        if values.isna().any():
            row = values.isna().idxmax()
            advice = "Write a bare number, with no unit, or empty the cell if the value is unknown."
            if text[[row]].str.fullmatch(NUMBER_LIKE).item():
                advice = (
                    f"The decimal mark elsewhere is {notation.decimal!r}. Use one throughout, and "
                    f'say decimal = "{notation.decimal}".'
                )
            elif self.position in self.sheet.codes:
                advice = (
                    f'If it marks a missing value, say missing = ["{text[row]}"]; if its code is '
                    "the value, remove the label in the file."
                )
            elif row == self.cells.index[0]:
                advice += f" If the row holds no data, say skip_rows = [{row}]."
            self.refuse(row, f"is not a number. {advice}{as_labels}")
        self._refuse_any(np.isinf(values), "is too large. Change the column's units.")
        return values[~self._is_code_for_missing(values, notation)]

    def _labels(self, text: pd.Series, exact: bool) -> pd.Series:
        first_spelling: dict[str, str] = {}
        for label in [] if exact else text.unique():
            other = first_spelling.setdefault("".join(label.split()).casefold(), label)
            if other != label:
                odd, usual = sorted((label, other), key=lambda each: (text == each).sum())
                advice = f'Make them one, or if both are meant, say labels = ["{self.name}"].'
                self._refuse_any(
                    text == odd, f"differs from {show(usual)} only in case or spacing. {advice}"
                )
        labels = text.str.strip()
        labels = labels if labels.nunique() == text.nunique() else text  # both are meant
        if (kept := labels[labels.str.lower().isin(NOT_A_NUMBER)]).size and not exact:
            warn(
                f"{self.sheet.name}, column {show(self.name)}: {show(kept.iloc[0])} in "
                f"{counted(kept.size, 'row')} is kept as a label. If it marks a missing value, "
                f'say missing = ["{kept.iloc[0]}"].'
            )
        return labels


@lru_cache(maxsize=1)  # every column of a file asks for the same
def _as_numbers(missing: tuple[str | int | float, ...], notation: Notation) -> pd.Series:
    """The codes for a missing value that are numbers. Text may be in the file's notation."""
    spelled = bare(pd.Series([code for code in missing if type(code) is str], dtype=str))
    plain = bare(pd.Series(missing, dtype=str))
    return pd.concat([notation.parse(spelled), Notation().parse(plain)]).dropna()
