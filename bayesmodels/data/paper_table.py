"""Tables of text for LaTeX and Markdown, in which users' names stay text."""

import re
from typing import Any

import pandas as pd

from bayesmodels.console import printable
from bayesmodels.data.display import flat, map_text, notebook_view

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def _for_latex(text: str) -> str:
    text = printable(text).translate(str.maketrans(LATEX))
    text = re.sub(r"(^|[\s\[(])-(?=\d)", r"\1$-$", text)  # a minus sign, not a hyphen
    return re.sub(r"^([\[*])", r"{\1}", text)  # or it would be read as part of \\


def _for_markdown(text: str) -> str:
    return re.sub(
        r"([\\|*`$~&]|<(?! )|\](?=\()|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", printable(text)
    )


class PaperTable(pd.DataFrame):
    """The result of ``summary``: a DataFrame of text, for ``to_latex`` and ``to_markdown``."""

    @property
    def _constructor(self) -> type["PaperTable"]:
        return PaperTable

    def _escaped(self, escape: Any, options: dict[str, Any]) -> pd.DataFrame:
        """With the index as a column, so that the header has one row."""
        table = pd.DataFrame(self)
        return map_text(flat(table) if options.pop("index", True) else table, escape)

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        """As pandas writes it, for the booktabs package."""
        table = self._escaped(_for_latex if options.pop("escape", True) else str, options)
        return table.to_latex(*arguments, index=False, escape=False, **options)

    def to_markdown(self, *arguments: Any, **options: Any) -> Any:
        """As pandas writes it, but that "0.50" does not become 0.5."""
        table = self._escaped(_for_markdown, options)
        return table.to_markdown(*arguments, **{"index": False, "disable_numparse": True} | options)

    def __repr__(self) -> str:
        if self.empty or len(self) > pd.get_option("display.max_rows") or self.index.nlevels > 1:
            return super().__repr__()
        table = self._escaped(printable, {})
        return str(table.to_markdown(index=False, disable_numparse=True, tablefmt="simple"))

    def _repr_html_(self) -> str:
        return notebook_view("", pd.DataFrame(self))
