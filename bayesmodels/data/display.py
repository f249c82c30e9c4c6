"""Tables for people to read: in a terminal, a notebook or a report. Users' text stays text."""

import html
import io
import re
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from bayesmodels.console import printable
from bayesmodels.errors import counted

READ_BY_DIFFERENCES = ("log_evidence", "log_likelihood", "bic", "elpd_loo")


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with any named index as its first columns."""
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)


def map_text(table: pd.DataFrame, function: Any) -> pd.DataFrame:
    """Apply a function to every text cell and column name."""
    table = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            column = table.iloc[:, position].astype(object)
            table.isetitem(
                position, column.map(lambda cell: function(cell) if isinstance(cell, str) else cell)
            )
    return table.set_axis([function(str(name)) for name in table.columns], axis=1)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers as text: four digits, or as many as a row's ``sd`` makes meaningful."""
    spreads = table["sd"] if "sd" in table and table.columns.is_unique else None
    result = table.astype(object)
    for position, (name, column) in enumerate(table.items()):
        if column.dtype.kind == "f":
            own = column
            if spreads is not None and re.fullmatch(r"mle|map|mean|median|.*_[lu]b", str(name)):
                own = spreads
            elif name in READ_BY_DIFFERENCES:
                own = column * 0 + 10
            pairs = zip(column, own, strict=True)
            result.isetitem(position, [number(value, spread) for value, spread in pairs])
    return result.fillna("")


def number(value: float, spread: float | None = None) -> str:
    if value != value:
        return "\N{EN DASH}"
    ratio = abs(value / spread) if spread and spread == spread else 1
    extra = max(len(f"{ratio:.0f}") - 1, 0) if ratio < 1e11 else 11
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 and not extra else f"{value:.{4 + extra}g}"


def as_text(table: pd.DataFrame, most: int, width: int) -> str:
    """Cells are wrapped so that no line is wider than ``width``."""
    shown = map_text(rounded(flat(table.head(most))), printable)
    columns = (Column(Text(name), overflow="fold") for name in shown.columns)
    grid = Table(*columns, box=None, pad_edge=False)
    for row in shown.itertuples(index=False):
        grid.add_row(*(Text(str(cell)) for cell in row))
    Console(
        file=(page := io.StringIO()), width=width, color_system=None, force_jupyter=False
    ).print(grid)
    return "\n".join(
        [*(line.rstrip() for line in page.getvalue().splitlines()), *_rest(table, most)]
    )


def _rest(table: pd.DataFrame, most: int) -> list[str]:
    return [f"... and {counted(len(table) - most, 'more row')}"] if len(table) > most else []


def as_html(table: pd.DataFrame, most: int = 60) -> str:
    shown = map_text(rounded(flat(table.head(most))), printable)
    more = "".join(f"<p>{line}</p>" for line in _rest(table, most))
    return shown.to_html(index=False, border=0, escape=True) + more


def notebook_view(headline: str, table: pd.DataFrame | None) -> str:
    """The classes keep Jupyter from reading a ``$`` as the start of mathematics."""
    body = "" if table is None else as_html(table)
    heading = f"<p><b>{html.escape(printable(headline))}</b></p>" if headline else ""
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{body}</div>'


def in_given_order(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its index levels in order of appearance, so that ``.loc`` needs no sorting."""
    parts = [
        pd.factorize(table.index.get_level_values(level)) for level in range(table.index.nlevels)
    ]
    index = pd.MultiIndex(
        [labels for _, labels in parts], [codes for codes, _ in parts], names=table.index.names
    )
    return table.set_axis(index)
