"""The mean, the spread and the interval of new observations."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, as_batch
from bayesmodels.core.marginals import SampledMarginal
from bayesmodels.core.new_values import NewValue
from bayesmodels.core.notes import TEXTS, Code
from bayesmodels.core.protocols import NewRows
from bayesmodels.data.containers import has_row_numbers, row_index
from bayesmodels.data.labels import element_labels, plain
from bayesmodels.data.matching import check_rows_match
from bayesmodels.data.tables import vector
from bayesmodels.diagnostics.tails import tail_order
from bayesmodels.engine import averages
from bayesmodels.engine.averages import Forecast, Question
from bayesmodels.engine.solution import ESTIMATES, Solution
from bayesmodels.errors import (
    DataError,
    LimitError,
    OptionError,
    UndefinedError,
    check_choice,
    listing,
)
from bayesmodels.results.datatree import MAX_ROW_VALUES, observations_of, stream
from bayesmodels.results.selection import group_positions
from bayesmodels.results.table import Interval

MAX_ROWS, MAX_TRIALS = 20_000, 1_000_000
RULES = {"trials": "whole and at least 0", "exposure": "positive", "se": "at least 0"}


def predict(
    solutions: Sequence[Solution],
    estimate: str,
    interval: Interval,
    groups: Any,
    known: Mapping[str, Any],
) -> pd.DataFrame:
    check_choice("estimate", estimate, ESTIMATES)
    known = {name: value for name, value in known.items() if value is not None}
    levels = interval.levels
    problems = [p for each in solutions if isinstance(p := each.problem, NewRows)]
    takes = {each.family.known_name for each in problems} | ({"groups"} if problems else set())
    if unknown := ({*known} | ({"groups"} if groups is not None else set())) - takes:
        raise OptionError(f"predict takes no {listing(sorted(unknown))} for this model.")
    if problems:
        wanted = [
            (label, each, new)
            for each, problem in zip(solutions, problems, strict=True)
            for label, new in _new_values(each.problem.name, problem, groups, known)
        ]
        rows = {label: _forecast(each, new, estimate, levels) for label, each, new in wanted}
    else:
        rows = dict(_replicates(solutions[0], estimate, levels))
    return as_table(rows.values(), pd.Index(rows, name="observation"), interval)


def as_table(forecasts: Iterable[Forecast], index: pd.Index, interval: Interval) -> pd.DataFrame:
    columns = ["mean", "sd", "median", *interval.names, "mcse_mean", "note"]
    table = [(each.mean, each.sd, *each.quantiles, each.error, _note(each)) for each in forecasts]
    return pd.DataFrame(table, index, columns)


def _note(forecast: Forecast) -> str:
    notes = ["from draws"] if forecast.is_sampled else []
    if np.isnan(forecast.sd):
        code = Code.NO_MEAN if np.isnan(forecast.mean) else Code.NO_SD
        notes.append(TEXTS[code].replace("the posterior", "the prediction"))
    return "; ".join(notes)


def _new_values(
    name: str, problem: NewRows, groups: Any, known: Mapping[str, Any]
) -> list[tuple[str, NewValue]]:
    """Listed groups pair up with the known numbers. Otherwise each group takes each of them."""
    family, keyword = problem.family, problem.family.known_name
    check_rows_match(groups=groups, **known)
    numbers = np.ones(1)
    if keyword in known:
        numbers = vector(known[keyword], keyword, rule=RULES[keyword])
    elif problem.needs_known:
        raise OptionError(f"Give the new observations' {keyword}=. {family.known_advice}".strip())
    if keyword == "trials" and numbers.max(initial=0) > MAX_TRIALS:
        raise LimitError(f"predict takes {MAX_TRIALS:,} trials at most. Predict fewer.")
    pairs: list[tuple[int | None, float]]
    if groups is None:
        pairs = list(itertools.product(family.groups_to_predict(), numbers))
    else:
        groups = [groups] if isinstance(groups, str) or family.groups.has(groups) else groups
        size = len(numbers) if len(numbers) != 1 else np.size(groups)
        positions = group_positions(family.groups, groups, size).tolist()
        if (index := row_index(known.get(keyword))) is not None and not has_row_numbers(index):
            own = family.groups.positions(map(plain, index)).tolist()
            if row_index(groups) is None and own != positions and sorted(own) == sorted(positions):
                raise DataError(
                    f"{keyword}= has the groups in another order. Pass groups={keyword}.index."
                )
        pairs = list(zip(positions, np.resize(numbers, size), strict=True))
    outcomes = family.outcomes()
    if not 0 < len(pairs) * len(outcomes) <= MAX_ROWS:
        raise LimitError(
            f"predict gives 1 to {MAX_ROWS:,} rows, and this asks for "
            f"{len(pairs) * len(outcomes):,}. Name some groups=."
        )
    found, labels = [], family.groups.coordinate
    for (group, number), (at, outcome) in itertools.product(pairs, enumerate(outcomes)):
        parts = [] if family.groups.hidden else ["new group" if group is None else labels[group]]
        parts += [*outcome, f"{keyword}={number:.10g}"] if keyword in known else outcome
        label = f"{name}[{', '.join(map(str, parts))}]" if parts else name
        found.append((label, NewValue(group, at, float(number))))
    return found


def _forecast(solution: Solution, new: NewValue, estimate: str, levels: Any) -> Forecast:
    problem = solution.problem
    assert isinstance(problem, NewRows)
    question = Question(levels, problem.family.discrete)
    if estimate != "posterior":
        point = as_batch(solution.plug_in(estimate))
        return averages.of_one(problem.new_value(point, new), question)
    order = problem.new_value_order(solution.tail_orders, new)
    return solution.posterior.forecast(new, Question(levels, question.is_discrete, order))


def _replicates(solution: Solution, estimate: str, levels: Any) -> Iterator[tuple[str, Forecast]]:
    """For a user's model: each observed value, as it might come out again."""
    observations, options = observations_of([solution]), solution.options
    solution.posterior.require_draws()
    if observations.n_values > MAX_ROWS or observations.n_values * options.size > MAX_ROW_VALUES:
        raise LimitError(
            f"predict takes {MAX_ROWS:,} observed values, and {MAX_ROW_VALUES:,} of them times the "
            "draws, at most. Use pm.sample_posterior_predictive on fit.idata."
        )
    streams = partial(stream, options, "posterior_predictive")
    if estimate == "posterior":
        copies = observations.replicate([solution.posterior.draws], streams)
    else:
        copies = observations.replicate_at(solution.plug_in(estimate), options.size, streams)
    if not copies:
        reason = observations.lack or "its likelihood has no random draws, or holds a Potential"
        raise UndefinedError(f"This model's observations cannot be simulated: {reason}.")
    for name, (values, axes, _) in copies.items():
        forecasts = from_draws(values.reshape(len(values), -1), levels, options.chains)
        yield from zip(element_labels(name, axes), forecasts, strict=True)


@np.errstate(all="ignore")
def from_draws(
    drawn: Array, levels: Any, chains: int, means: Array | None = None, variance: Any = 0.0
) -> list[Forecast]:
    """A forecast for each column of simulated values, which give its quantiles.

    Its moments are more exact with each draw's own ``means``, and their average ``variance``.
    """
    order = tail_order(drawn[None]) if drawn.dtype.kind == "f" else np.full(drawn.shape[1], 3)
    centres = drawn.astype(float) if means is None else means
    is_finite = np.isfinite(centres).all(axis=0)
    order = np.minimum(order, np.select([~is_finite, ~np.isfinite(variance)], [1, 2], np.inf))
    marginal = SampledMarginal(np.where(is_finite, centres, 0), order)
    sd = np.where(order > 2, np.hypot(marginal.sd(), np.sqrt(variance)), np.nan)
    quantiles = np.quantile(drawn, levels, axis=0, method="inverted_cdf").T.astype(float)
    columns = marginal.mean(), sd, quantiles, marginal.mcse_mean(chains)
    return [Forecast(*row)._replace(is_sampled=True) for row in zip(*columns, strict=True)]
