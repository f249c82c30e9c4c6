"""The estimates as the data arrive."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.console import progress
from bayesmodels.data.display import notebook_view
from bayesmodels.errors import DataError, UndefinedError, check_whole
from bayesmodels.results import selection
from bayesmodels.results.fit import Fit
from bayesmodels.results.table import Interval, as_table, summarise
from bayesmodels.studies.figures import over_sizes
from bayesmodels.studies.subject import as_fit, refit


@dataclass(frozen=True, eq=False, repr=False)
class Sequential:
    """The result of ``sequential``."""

    fit: Fit
    rows: pd.DataFrame
    interval: Interval

    def table(self) -> pd.DataFrame:
        """The columns of ``compare``, by the number of rows so far and by parameter."""
        return self.rows.copy()

    def plot(self, var_names: Any = None) -> Any:
        shown = [
            each.label
            for each in selection.elements(self.fit.solutions, var_names)[: 12 if var_names else 6]
        ]
        table = self.rows.rename(
            columns=dict(zip(self.interval.names, ("lower", "upper"), strict=True))
        )
        parts = table.reset_index("n").groupby("parameter")
        return over_sizes(
            {label: parts.get_group(label).set_index("n") for label in shown},
            self.interval.probability,
        )

    def _repr_html_(self) -> str:
        return notebook_view("The estimates as the data arrive", self.table())


def sequential(
    fit: Any, sizes: Any = None, ci_prob: float = 0.95, progressbar: bool | None = None
) -> Sequential:
    """The MLE, the MAP and the posterior after the first n rows, for each n in ``sizes``."""
    fit, interval = as_fit(fit), Interval(ci_prob)
    rows = [each.rows for each in fit.data if each.rows is not None]
    if not fit.data:
        raise DataError("The data are inside the PyMC model, so they have no order of arrival.")
    if len(rows) < len(fit.data) or np.any(rows[0].weights > 1):
        raise DataError(
            "Counts and weighted rows have no order of arrival. Fit the single observations "
            "in order."
        )
    total = len(rows[0])
    if sizes is None:
        steps = 200 if fit.method == "exact" else 15
        sizes = (
            np.arange(1, total + 1)
            if total <= steps
            else np.geomspace(1, total, steps).round().astype(int)
        )
    sizes, tables = sorted({check_whole("Each size", size, 1, total) for size in sizes}), {}
    labels = pd.Index([each.label for each in selection.elements(fit.solutions)], name="parameter")
    with progress(progressbar, "Refitting", len(sizes)) as update:
        for size in sizes:
            data = tuple(
                each.of(each.family, own[:size], each.name)
                for each, own in zip(fit.data, rows, strict=True)
            )
            try:
                solutions = refit(fit, fit.model.prior, data, exact_if_possible=True).solutions
                tables[size] = as_table(
                    summarise(solutions, interval, check_exact=False), "parameter"
                )
            except UndefinedError as error:
                tables[size] = pd.DataFrame({"note": str(error)}, labels)
            update(len(tables))
    _, *columns = summarise(fit.solutions, interval, check_exact=False)
    return Sequential(fit, pd.concat(tables, names=["n"]).reindex(columns=columns), interval)
