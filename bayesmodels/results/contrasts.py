"""Differences and ratios between two elements of a parameter."""

import itertools
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import Array, Estimate, log
from bayesmodels.core.marginals import Marginal, SampledMarginal
from bayesmodels.core.parameters import Support
from bayesmodels.core.stretched import LogitBeta, stretched
from bayesmodels.diagnostics import monte_carlo
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import LimitError, OptionError, check_choice, show
from bayesmodels.results.differences import IndependentDifference, Link
from bayesmodels.results.selection import Element, elements, group_positions
from bayesmodels.results.table import Interval

MAX_PAIRS = 1_000
MOST_TIES = 0.01  # the share of draws in which two elements may round to one number
ROUNDED = "no quantiles: the draws round to the end of their range"


# Each contrast is a difference on some scale: the way there, the way back, and its symbol.
KINDS: dict[str, tuple[Link, Link, str]] = {
    "difference": (np.asarray, np.asarray, "-"),
    "ratio": (log, np.exp, "/"),
    "odds_ratio": (special.logit, special.expit, "/"),
}


class Contrast(NamedTuple):
    """The posterior of a difference on the contrast's scale, if known; and its mean and sd."""

    difference: Any
    moments: tuple[Any, Any]
    p_greater: Estimate
    note: str = ""


def contrast(
    solutions: Sequence[Solution],
    parameter: str,
    first: Any,
    second: Any,
    kind: str,
    rope: Any,
    interval: Interval,
) -> pd.DataFrame:
    check_choice("kind", kind, KINDS)
    found = elements(solutions, [parameter])
    axes = found[0].parameter.axes
    if len(found) < 2:
        raise OptionError(
            f"{show(parameter)} has one element, so nothing to contrast. Name a parameter that "
            "has several, such as one for each group."
        )
    lowest, highest = found[-2].bounds
    if (kind == "odds_ratio" and (lowest, highest) != (0, 1)) or (
        kind == "ratio" and lowest < 0 and min(e.draws.min() for e in found) <= 0
    ):
        raise OptionError(
            f"kind={kind!r} needs "
            f"{'a probability' if kind == 'odds_ratio' else 'positive values'}, which {parameter} "
            "is not. Use 'difference'."
        )
    if rope is not None and not (
        np.shape(rope) == (2,)
        and all(isinstance(e, numbers.Real) for e in rope)
        and rope[0] < rope[1]
        and (kind == "difference" or rope[0] > 0)
    ):
        raise OptionError(
            "rope must be two increasing numbers on the contrast's scale, such as (-0.02, 0.02) "
            f"or (0.9, 1.1), not {show(rope)}."
        )
    place = next(position for position, axis in enumerate(axes) if len(axis) > 1)
    sides = [
        range(len(axes[place])) if side is None else group_positions(axes[place], [side], 1)
        for side in (first, second)
    ]
    if len(sides[0]) * len(sides[1]) * len(found) / len(axes[place]) > 2 * MAX_PAIRS:
        raise LimitError(f"A table holds {MAX_PAIRS:,} contrasts at most. Name first= or second=.")
    pairs = [
        (a, b)
        for a, b in itertools.product(*sides)
        if a != b and (a < b or (first, second) != (None, None))
    ]
    if not pairs:
        raise OptionError(f"first and second are both {show(first)}. Name two different ones.")
    by_index, rows = {each.index: each for each in found}, {}
    for (_, b), own in (
        (pair, each) for pair in pairs for each in found if each.index[place] == pair[0]
    ):
        other = by_index[(*own.index[:place], b, *own.index[place + 1 :])]
        rows[f"{own.label} {KINDS[kind][2]} {other.label}"] = _row(
            own, other, place, kind, rope, interval
        )
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name=kind))


def _log_to_logit(logs: Array) -> Array:
    return logs - log(-np.expm1(np.minimum(logs, 0)))


def _exact_difference(own: Marginal, other: Marginal, kind: str, bounds: Any) -> Any:
    """Of two independent elements with these bounds."""
    link, inverse, _ = KINDS[kind]
    first, second = stretched(own, bounds), stretched(other, bounds)
    if kind == "difference" or first is None or second is None:
        return IndependentDifference(own, other, link, inverse)
    if kind == "ratio" and bounds == (0, 1):
        return IndependentDifference(first, second, special.log_expit, _log_to_logit)
    return IndependentDifference(first, second, np.asarray, np.asarray)


def _posterior(first: Element, second: Element, place: int, kind: str) -> Contrast:
    """By quadrature if the two are independent, and otherwise from the draws."""
    posterior, parameter, link = first.solution.posterior, first.parameter, KINDS[kind][0]
    problem, shape, marginal = (
        posterior.problem,
        parameter.shape,
        posterior.marginals.get(first.key),
    )
    exact = posterior.is_exact and problem.prior and not problem.prior.joint_components
    simplex = parameter.support == Support.SIMPLEX and posterior.method == "exact"
    in_one_simplex = simplex and place == len(shape) - 1
    independent = place < len(problem.independent_cells) and parameter.support != Support.COVARIANCE
    if exact and (independent or simplex) and marginal is not None:
        own: Any = marginal.at(first.index, shape)
        other: Any = marginal.at(second.index, shape)
        if not in_one_simplex:
            bounds = first.bounds
            # The order of two numbers is that of their logs or logits, which never round to a tie.
            has_links = stretched(own, bounds) and stretched(other, bounds)
            order = _exact_difference(
                other, own, "odds_ratio" if has_links else "difference", bounds
            )
            return Contrast(
                _exact_difference(own, other, kind, bounds),
                (own.mean() - other.mean(), np.hypot(own.sd(), other.sd())),
                Estimate(float(order.below(0.0))),
            )
    with np.errstate(invalid="ignore"):
        draws = link(first.draws) - link(second.draws)
    ties = np.mean(first.draws == second.draws)
    rounded = kind != "difference" and max(ties, np.mean(~np.isfinite(draws))) > MOST_TIES
    draws = np.nan_to_num(draws, posinf=1e100, neginf=-1e100)
    assert marginal is not None
    tails = min(each.pick(marginal.tail_order()) for each in (first, second))
    drawn = SampledMarginal(draws, tails)
    moments = drawn.mean(), drawn.sd()
    if exact and in_one_simplex:  # two shares of a Dirichlet have a Beta as their own proportion
        log_ratio = LogitBeta(own.alpha, other.alpha)
        greater = Estimate(float(log_ratio.above(0.0)))
        if kind == "ratio":
            return Contrast(log_ratio, moments, greater)
        if rounded:
            return Contrast(None, moments, greater, ROUNDED)
        return Contrast(drawn, moments, greater, "from draws, but for p_greater")
    greater = Estimate(np.nan, np.nan)
    if ties <= MOST_TIES:
        wins = (1 + np.sign(first.draws - second.draws)) / 2  # a tie counts as half
        greater = Estimate(*map(float, monte_carlo.share(wins, draws, posterior.options.chains)))
    if rounded:
        return Contrast(None, moments, greater, ROUNDED)
    if ties > MOST_TIES:
        return Contrast(drawn, moments, greater, "from draws; no p_greater: they round to a tie")
    return Contrast(drawn, moments, greater, "from draws")


def _between(difference: Any, lower: float, upper: float, chains: int) -> Estimate:
    """The probability that a contrast's ``difference`` lies in a range."""
    if difference is None:
        return Estimate(np.nan, np.nan)
    if isinstance(difference, SampledMarginal):
        return Estimate(*map(float, difference.probability(lower, upper, chains)))
    return Estimate(float(difference.below(upper) - difference.below(lower)))


def _row(
    first: Element, second: Element, place: int, kind: str, rope: Any, interval: Interval
) -> dict[str, Any]:
    link = KINDS[kind][0]
    there, back = (np.asarray, np.asarray) if kind == "difference" else (log, np.exp)
    difference, (mean, sd), greater, note = _posterior(first, second, place, kind)
    row: dict[str, Any] = {}
    tail = (1 - interval.probability) / 2
    with np.errstate(all="ignore"):
        for estimate in ("mle", "map"):
            values = first.solution.point(estimate).values[first.key]
            row[estimate] = float(back(link(first.pick(values)) - link(second.pick(values))))
        if kind == "difference":  # a ratio often has no mean
            row |= {"mean": float(mean), "sd": float(sd)}
        levels = np.array([0.5, tail, 1 - tail])
        quantiles = levels * np.nan if difference is None else back(difference.quantile(levels))
    row |= dict(zip(("median", *interval.names), quantiles, strict=True))
    row |= {"p_greater": float(greater), "p_greater_se": greater.standard_error}
    if rope is not None:
        chains = first.solution.options.chains
        within = _between(difference, float(there(rope[0])), float(there(rope[1])), chains)
        row |= {"p_rope": float(within), "p_rope_se": within.standard_error}
    absent = [estimate.upper() for estimate in ("mle", "map") if not np.isfinite(row[estimate])]
    missing = f"no finite {' or '.join(absent)}: see compare" if absent else ""
    return row | {"note": "; ".join(filter(None, [missing, note]))}
