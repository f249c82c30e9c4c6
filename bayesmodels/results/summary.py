"""The table for a paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Parameters, divide
from bayesmodels.data.digits import (
    ABSENT,
    chance_text,
    factor_text,
    interval_text,
    spread_of,
    to_digits,
)
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.engine.solution import Solution
from bayesmodels.plots.style import percent
from bayesmodels.results import checks, nulls, selection
from bayesmodels.results.quantities import Element, Quantity
from bayesmodels.results.selection import Claims, describe_claim
from bayesmodels.results.table import QUANTILE_ERRORS, Interval, as_table, summarise

UNRELIABLE = "the draws are unreliable"


def interval_header(interval: Interval) -> str:
    kind = "shortest interval" if interval.kind == "hdi" else "interval"
    return f"[{percent(interval.probability)} {kind}]"


def estimate_header(label: object, interval: Interval) -> str:
    return f"{label}: median {interval_header(interval)}"


def claim_header(label: str, claims: Claims) -> str:
    return f"Probability that {describe_claim(label, *claims[label])}"


def factor_header(null: str) -> str:
    return f"Bayes factor against {null}"


def numbers_of(found: list[Element[Any]], interval: Interval) -> pd.DataFrame:
    """The rows of ``compare`` for some elements, with the errors of their quantiles."""
    quantities = [*dict.fromkeys(each.quantity for each in found)]
    table = as_table(summarise(quantities, interval, False, with_errors=True), "parameter")
    table = table.loc[[each.label for each in found]]
    at_an_end = [mle in each.bounds for each, mle in zip(found, table["mle"], strict=True)]
    return table.assign(mle_on_boundary=at_an_end)


def estimates(table: pd.DataFrame, interval: Interval) -> list[str]:
    """Each row's "median [lower, upper]"."""
    values = table[["median", *interval.names]].to_numpy(float)
    errors = table.reindex(columns=list(QUANTILE_ERRORS), fill_value=0).to_numpy(float)
    return [interval_text(tuple(a), tuple(b)) for a, b in zip(values, errors, strict=True)]


def chances(table: pd.DataFrame, level: float = np.nan) -> list[str]:
    pairs = table[["probability", "probability_se"]].to_numpy(float)
    return [chance_text(value, error, level) for value, error in pairs]


def factors(table: pd.DataFrame) -> list[str]:
    with np.errstate(invalid="ignore"):
        errors = divide(table["bayes_factor_se"], table["bayes_factor"], 0)
    # The error of a factor that overflows is lost, so it keeps one digit.
    return [*map(factor_text, table["log_bayes_factor"], np.nan_to_num(errors, nan=1))]


def by_parameter(
    table: pd.DataFrame, interval: Interval, others: Mapping[str, Mapping[str, str]]
) -> PaperTable:
    """From ``numbers_of``. ``others`` has more columns, with a text for some of the rows."""
    mles, modes = [], []
    for _, row in table.iterrows():
        spread = spread_of(*row[["median", *interval.names]])
        spread = spread if spread > 0 else row["mle_se"]
        finest = min(spread, 10 * row["mle_se"]) if row["mle_se"] > 0 else spread
        mle, error = (to_digits(row[name], finest) for name in ("mle", "mle_se"))
        error = "boundary" if row["mle_on_boundary"] else error
        mles.append(mle if error == ABSENT else f"{mle} ({error})")
        modes.append(to_digits(row["map"], spread))
    columns = {
        f"Median {interval_header(interval)}": estimates(table, interval),
        "MLE (standard error)": mles,
        "MAP": modes,
        **{name: [texts.get(label, "") for label in table.index] for name, texts in others.items()},
    }
    return PaperTable(columns, table.index.rename("Parameter"))


def of_fit(
    solutions: Sequence[Solution],
    quantities: Sequence[Quantity],
    var_names: Any,
    interval: Interval,
    claims: Claims,
    null: Parameters | None,
) -> PaperTable:
    """What a claim or the null speaks of always has its row."""
    everything, others = selection.elements(quantities), dict[str, dict[str, str]]()
    for label, (above, below) in claims.items():
        (chance,) = selection.probabilities(selection.elements(quantities, [label]), above, below)
        others[claim_header(label, claims)] = {label: chance_text(chance, chance.standard_error)}
    if null:
        solution, values = nulls.tested_part(solutions, null)
        text = factor_text(*nulls.log_factor(solution.problem, values, solution.options))
        tested = (e for e in everything if not np.isnan(e.pick(null.get(e.parameter.name, np.nan))))
        others[factor_header(nulls.describe_null(quantities, null))] = {next(tested).label: text}
    needed = [label for texts in others.values() for label in texts]
    labels = [each.label for each in selection.elements(quantities, var_names)]
    found = selection.elements(quantities, list(dict.fromkeys([*labels, *needed])))
    if any(check.is_problem for check in checks.sampling(solutions)):
        others["Note"] = {each.label: UNRELIABLE for each in found}
    return by_parameter(numbers_of(found, interval), interval, others)
