"""A sensitivity study as the table for a paper."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.data.paper_table import PaperTable
from bayesmodels.results import selection, summary
from bayesmodels.results.figures import main_elements
from bayesmodels.results.nulls import describe_null
from bayesmodels.studies.outcomes import FAILED, Plan

MOST_ELEMENTS = 4


def rows_of(table: pd.DataFrame, label: str) -> pd.DataFrame:
    """One element's row under every prior, which is NaN where a prior fixes it."""
    own = table[table.index.get_level_values("parameter") == label].droplevel("parameter")
    return own.reindex(table.index.unique("prior"))


def first_rows(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each prior, for the columns that describe a whole fit."""
    return table[~table.index.get_level_values("prior").duplicated()].droplevel("parameter")


def by_prior(plan: Plan, table: pd.DataFrame, var_names: Any) -> PaperTable:
    """``table`` is the study's, with its errors."""
    quantities = plan.reference.quantities
    if var_names is None and not plan.claims:
        found = main_elements(quantities)[:MOST_ELEMENTS]
    else:
        found = selection.elements(
            quantities, list(plan.claims) if var_names is None else var_names
        )
    labels = [each.label for each in found]
    columns = {
        summary.estimate_header(label, plan.interval): summary.estimates(
            rows_of(table, label), plan.interval
        )
        for label in (labels if var_names is not None else sorted(labels, key=plan.labels.index))
    }
    priors = table.index.unique("prior").rename("Prior")
    return PaperTable(columns | question_columns(plan, table), priors)


def question_columns(
    plan: Plan, table: pd.DataFrame, level: float = np.nan
) -> dict[str, list[str]]:
    """Each claim's probability, any Bayes factor, and a note if a prior needs one."""
    quantities, whole, columns = plan.reference.quantities, first_rows(table), {}
    for label in plan.claims:
        columns[summary.claim_header(label, plan.claims)] = summary.chances(
            rows_of(table, label), level
        )
    if plan.null:
        columns[summary.factor_header(describe_null(quantities, plan.null))] = summary.factors(
            whole
        )
    notes = [
        "no fit" if each == FAILED else summary.UNRELIABLE if each.startswith("unreliable") else ""
        for each in whole["diagnostics"]
    ]
    return columns | ({"Note": notes} if any(notes) else {})
