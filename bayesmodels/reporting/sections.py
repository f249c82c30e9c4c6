"""What a report has found, written to its folder as it comes."""

import base64
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from bayesmodels import lazy
from bayesmodels.data.display import as_html
from bayesmodels.diagnostics.report import Status
from bayesmodels.errors import BayesModelsWarning
from bayesmodels.reporting.files import write_csv, write_latex

MAX_LATEX_ROWS, MAX_REPORT_ROWS, MAX_SMALL_ROWS = 2_000, 100, 12
# The names of the files that are not a prior's own.
OWN_NAMES = (
    *("actions", "approximations", "bayes_factor", "calibration", "compare", "components"),
    *("contrasts", "cross_check", "decisions", "density", "diagnostics", "decision_sensitivity"),
    *(
        "estimates",
        "evaluation",
        "grid",
        "network",
        "heterogeneity",
        "history",
        "methods",
        "responsibilities",
    ),
    *("pool", "pooling", "posteriors", "power_scaling", "predictions", "queries", "ranks"),
    *("regions", "rejection", "replication", "report", "sensitivity", "sequential", "shrinkage"),
    *("simulation", "summary", "trace"),
)


@dataclass(frozen=True)
class Exhibit:
    """A table as HTML, or a figure as PNG in base 64."""

    stem: str
    title: str
    content: str
    caption: str = ""
    width: int = 0


@dataclass
class Section:
    """A question and its answer. The page folds all but ``small`` and the first figure."""

    folder: Path
    question: str
    answer: str
    status: Status | None = None
    small: pd.DataFrame | None = None
    tables: list[Exhibit] = field(default_factory=list)
    figures: list[Exhibit] = field(default_factory=list)

    @property
    def small_html(self) -> str:
        return "" if self.small is None else as_html(self.small, MAX_SMALL_ROWS)

    def table(
        self,
        stem: str,
        title: str,
        table: pd.DataFrame,
        caption: str = "",
        most: int = MAX_REPORT_ROWS,
    ) -> None:
        write_csv(table, self.folder / f"{stem}.csv")
        if len(table) <= MAX_LATEX_ROWS:
            write_latex(table, self.folder / f"{stem}.tex")
        self.tables.append(Exhibit(stem, title, as_html(table, most), caption))

    def figure(self, stem: str, title: str, figure: Any) -> None:
        try:
            figure.savefig(self.folder / f"{stem}.png", dpi=150)
            figure.set_layout_engine("none")  # it is laid out, and doing so is most of the work
            with lazy.mpl.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
                figure.savefig(self.folder / f"{stem}.pdf", metadata={"CreationDate": None})
        finally:
            lazy.plt.close(figure)
        image = base64.b64encode((self.folder / f"{stem}.png").read_bytes()).decode()
        self.figures.append(Exhibit(stem, title, image, width=round(105 * figure.get_figwidth())))


def messages(caught: Iterable[warnings.WarningMessage]) -> list[str]:
    """Our own warnings, each once."""
    texts = []
    for each in caught:
        if issubclass(each.category, BayesModelsWarning):
            texts.append(str(each.message))
        elif "missing from font" in str(each.message):
            texts.append(
                "The figures' font lacks some characters of the labels. Set font.family in "
                "matplotlibrc."
            )
    return list(dict.fromkeys(texts))
