"""Numbers as people write them in text: with a decimal comma, or marks between thousands."""

from typing import NamedTuple

import pandas as pd

# Missing among numbers, but labels among text
NOT_A_NUMBER = ("na", "n/a", "nan", "null", "none", "<na>")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NUMBER_LIKE = r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d*)?"  # also in India's groups of two
ONE_COMMA = r"[^.,]*,[^.,]*"
GAP = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
SPACED_THOUSANDS = rf"[-+]?[1-9]\d{{0,2}}(?:{GAP}\d{{3}})+(?:[.,]\d*)?"
WITH_UNIT = r"^([$€£]?)\s*[-+]?\d[\d.,]*\s*([^\d\s.,][^\d]{0,12}\d?)?$"
DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?"
SWAP_MARKS = str.maketrans(",.", ".,")


class Notation(NamedTuple):
    """A file's decimal mark, and whether the other mark is known to stand between thousands."""

    decimal: str = "."
    grouped: bool = False

    def parse(self, text: pd.Series) -> pd.Series:
        """Bare text as floats, with NaN for what is no number."""
        text = text.str.translate(SWAP_MARKS) if self.decimal == "," else text
        if self.grouped:
            text = text.mask(text.str.fullmatch(THOUSANDS), text.str.replace(",", ""))
        return text.where(text.str.fullmatch(NUMBER)).astype(float)


def bare(text: pd.Series) -> pd.Series:
    """Numbers as typesetters write them, with a true minus or gaps between thousands, made bare."""
    text = text.str.strip().str.replace("\N{MINUS SIGN}", "-")
    spaced = text.str.fullmatch(SPACED_THOUSANDS)
    return text.mask(spaced, text[spaced].str.replace(GAP, "", regex=True))


def grouped_notation(text: pd.Series) -> Notation | None:
    """The notation that a cell leaves no doubt of, by having both marks or one of them twice."""
    marked = bare(text[text.str.contains("[.,].*[.,]")])
    for decimal, own in ((".", marked), (",", marked.str.translate(SWAP_MARKS))):
        if own.str.fullmatch(THOUSANDS).any():
            return Notation(decimal, True)
    return None


def with_one_comma(text: pd.Series) -> pd.Series:
    """The cells that are a number with a single comma, which may be either kind of mark."""
    commas = bare(text[text.str.contains(",", regex=False)])
    return commas[commas.str.fullmatch(NUMBER_LIKE) & commas.str.fullmatch(ONE_COMMA)]


def looks_numeric(text: pd.Series, typed: int) -> bool:
    """Half the cells are numbers, or dates, or numbers with one and the same unit.

    ``typed`` counts the column's other cells, which are numbers already.
    """
    if typed + text.str.fullmatch(f"{NUMBER_LIKE}|{DATE}").sum() >= (typed + len(text)) / 2:
        return True
    distinct = pd.Series(text.unique()[:1000])
    units = distinct.str.extract(WITH_UNIT).dropna(subset=0).fillna("").value_counts()
    return bool(len(units) and units.iloc[0] > max(2, len(distinct) / 2))
