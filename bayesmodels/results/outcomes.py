"""Predictions of a model's outcome at new values of its predictors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import DRAWN_VALUES, Array, Parameters, batch_size, chunks, take
from bayesmodels.core.outcomes import Outcome
from bayesmodels.core.protocols import Predictors
from bayesmodels.data.labels import label_index
from bayesmodels.engine.averages import Forecast
from bayesmodels.engine.posteriors import FEWEST_EFFECTIVE, Predictive
from bayesmodels.engine.solution import ESTIMATES, Solution
from bayesmodels.errors import DataError, LimitError, OptionError, check_choice, show
from bayesmodels.results.datatree import MAX_ROW_VALUES
from bayesmodels.results.prediction import as_table, from_draws
from bayesmodels.results.table import Interval

PLUG_IN_DRAWS = 4_000  # of new groups' effects, or of an outcome whose family SciPy lacks


def outcome_of(
    solution: Solution, new: Any, name: str | None, is_observed: bool = False
) -> Outcome:
    if not isinstance(solution.problem, Predictors):
        raise OptionError(
            "New rows and outcome= are for a model with predictors, from from_pymc or from_bambi. "
            "For this one, use predict's keywords."
        )
    return solution.problem.outcome(new, name, is_observed)


def _batches(
    solution: Solution, outcome: Outcome, estimate: str, copies: int = 1
) -> Iterator[Parameters]:
    """The draws, or copies of a point estimate, a block at a time and with any new groups."""
    check_choice("estimate", estimate, ESTIMATES)
    if estimate == "posterior":
        draws = solution.posterior.draws
    else:
        count, point = (
            PLUG_IN_DRAWS if outcome.has_new_groups else copies,
            solution.plug_in(estimate),
        )
        draws = {name: np.broadcast_to(own, (count, *own.shape)) for name, own in point.items()}
    rng = solution.posterior.rng("new groups")
    for block in chunks(batch_size(draws), outcome.size, DRAWN_VALUES):
        yield outcome.with_new_groups(take(draws, block), rng)


def _index(outcome: Outcome) -> pd.Index:
    """With a level for each further axis, if a row has several values."""
    if len(outcome.shape) < 2:
        return outcome.index
    return pd.MultiIndex.from_product([outcome.index, *map(range, outcome.shape[1:])])


def probabilities(solution: Solution, outcome: Outcome, estimate: str) -> pd.DataFrame:
    """A column for each class."""
    assert outcome.classes is not None
    total, count = np.zeros(()), 0
    for batch in _batches(solution, outcome, estimate):
        total, count = total + outcome.probabilities(batch).sum(axis=0), count + batch_size(batch)
    columns = label_index(outcome.classes, outcome.name)
    return pd.DataFrame(total.reshape(-1, len(columns)) / count, _index(outcome), columns)


def predict(
    solution: Solution, outcome: Outcome, estimate: str, interval: Interval
) -> pd.DataFrame:
    if outcome.classes is not None:
        return probabilities(solution, outcome, estimate)
    is_new = np.repeat(outcome.in_new_group, int(np.prod(outcome.shape[1:])))
    exact = None if estimate == "posterior" else _at_a_point(solution, outcome, estimate, interval)
    if exact and not outcome.has_new_groups:
        forecasts = exact
    else:
        forecasts = _averaged(solution, outcome, estimate, interval)
        if exact and is_new.any():
            forecasts = [
                a if new else b for a, b, new in zip(forecasts, exact, is_new, strict=True)
            ]
    table = as_table(forecasts, _index(outcome), interval)
    table["note"] = table["note"].where(~is_new, "a new group; " + table["note"])
    return table


@np.errstate(all="ignore")
def _at_a_point(
    solution: Solution, outcome: Outcome, estimate: str, interval: Interval
) -> list[Forecast] | None:
    """Exact for rows in fitted groups. None if SciPy lacks the family."""
    family = outcome.distribution(take(next(_batches(solution, outcome, estimate)), slice(1)))
    if family is None:
        return None
    quantiles = np.array([family.ppf(level).ravel() for level in interval.levels]).T
    _require_valid(outcome, quantiles.T)
    mean, sd = (
        np.where(np.isinf(own), np.nan, own).ravel() for own in (family.mean(), family.std())
    )
    return [Forecast(*row) for row in zip(mean, sd, quantiles, strict=True)]


def _require_valid(outcome: Outcome, values: Array) -> None:
    """``values`` has the rows second, and is NaN where the model has no distribution."""
    if (
        invalid := np.isnan(values).reshape(len(values), len(outcome.index), -1).any(axis=(0, 2))
    ).any():
        raise DataError(
            f"At the new row {show(outcome.index[invalid.argmax()])} the model gives "
            f"{outcome.name} parameters outside their range. Check its predictors."
        )


@np.errstate(all="ignore")
def _averaged(
    solution: Solution, outcome: Outcome, estimate: str, interval: Interval
) -> list[Forecast]:
    """Quantiles come from simulated values; moments from each draw's own, where SciPy has them."""
    is_posterior, size = estimate == "posterior", int(np.prod(outcome.shape))
    if size * (solution.options.size if is_posterior else PLUG_IN_DRAWS) > MAX_ROW_VALUES:
        raise LimitError(
            f"predict takes {MAX_ROW_VALUES:,} new values times draws at most, and there are "
            f"{size:,} values. Predict them in parts."
        )
    rng, values, means, variance = solution.posterior.rng("new rows"), [], [], np.zeros(size)
    for batch in _batches(solution, outcome, estimate, PLUG_IN_DRAWS):
        if (family := outcome.distribution(batch)) is None:
            values.append(outcome.simulate(batch, rng).reshape(-1, size))
            continue
        _require_valid(outcome, family.support()[0] + np.zeros((batch_size(batch), *outcome.shape)))
        values.append(family.rvs(random_state=rng).reshape(-1, size))
        means.append(family.mean().reshape(-1, size))
        variance += family.var().reshape(-1, size).sum(axis=0)
    drawn, chains = np.concatenate(values), solution.options.chains if is_posterior else 1
    centres = np.concatenate(means) if means else None
    return from_draws(drawn, interval.levels, chains, centres, variance / len(drawn))


@np.errstate(all="ignore")
def log_predictive(solution: Solution, outcome: Outcome, estimate: str) -> Predictive:
    """The log of each row's mean density over the draws."""
    sums, count = np.full((2, len(outcome.index)), -np.inf), 0
    for batch in _batches(solution, outcome, estimate):
        logs, count = outcome.log_density(batch), count + batch_size(batch)
        _require_valid(outcome, logs)
        sums = np.logaddexp(sums, [special.logsumexp(power * logs, axis=0) for power in (1, 2)])
    is_few = np.exp(2 * sums[0] - sums[1]) < min(FEWEST_EFFECTIVE, count / 2)
    return Predictive(sums[0] - np.log(count), is_few)
