"""Differences and ratios between two elements of a parameter."""

import itertools
import numbers
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.core.expressions import call, element
from bayesmodels.core.marginals import Marginal
from bayesmodels.errors import LimitError, OptionError, check_choice, show
from bayesmodels.results.derived.definitions import Scope
from bayesmodels.results.derived.pairs import LINKS, contrast_of
from bayesmodels.results.derived.quantity import Derived
from bayesmodels.results.quantities import Element, Quantity
from bayesmodels.results.selection import group_positions
from bayesmodels.results.table import Interval

MAX_PAIRS = 1_000
LABELS = {"difference": "{} - {}", "ratio": "{} / {}", "odds_ratio": "odds({}) / odds({})"}


def contrast(
    scope: Scope,
    found: list[Element[Quantity]],
    first: Any,
    second: Any,
    kind: str,
    rope: Any,
    interval: Interval,
) -> pd.DataFrame:
    """``found`` are the elements of one parameter."""
    check_choice("kind", kind, LINKS)
    parameter = found[0].parameter.name
    if len(found) < 2:
        raise OptionError(
            f"{show(found[0].label)} has one element, so nothing to contrast. Name a parameter "
            "that has several, such as one for each group."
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
    rows = {}
    for label, pair in pairs_of(found, first, second, kind).items():
        greater = scope.quantity(label, call(">", *map(element, pair)))
        quantity = between(scope, label, pair, kind)
        rows[label] = _row(quantity, greater, kind == "difference", rope, interval)
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name=kind))


def between(scope: Scope, label: str, pair: tuple[str, str], kind: str) -> Derived:
    return scope.quantity(label, contrast_of(kind, *pair))


def pairs_of(
    found: list[Element[Quantity]], first: Any, second: Any, kind: str
) -> dict[str, tuple[str, str]]:
    """By each contrast's label, those of its two elements."""
    axes = found[0].parameter.axes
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
    by_index, labelled = {each.index: each for each in found}, {}
    for (_, b), own in (
        (pair, each) for pair in pairs for each in found if each.index[place] == pair[0]
    ):
        other = by_index[(*own.index[:place], b, *own.index[place + 1 :])]
        labelled[LABELS[kind].format(own.label, other.label)] = own.label, other.label
    return labelled


def _row(
    quantity: Derived, greater: Derived, with_moments: bool, rope: Any, interval: Interval
) -> dict[str, Any]:
    """A ratio often has no mean, so it is given none."""
    marginal, event, chains = quantity.marginal, greater.marginal, quantity.options.chains
    if marginal is None and not quantity.can_draw:
        quantity.solutions[0].posterior.require_sample()
    row: dict[str, Any] = {name: float(quantity.point(name).values) for name in ("mle", "map")}
    if with_moments:
        moments = (marginal.mean(), marginal.sd()) if marginal else (np.nan, np.nan)
        row |= dict(zip(("mean", "sd"), map(float, moments), strict=True))
    quantiles = interval.with_median(marginal, 0) if marginal else np.full(3, np.nan)
    row |= dict(zip(("median", *interval.names), quantiles, strict=True))
    row["p_greater"], row["p_greater_se"] = _chance(event, 0.5, None, chains)
    if rope is not None:
        row["p_rope"], row["p_rope_se"] = _chance(marginal, rope[0], rope[1], chains)
    absent = [name.upper() for name in ("mle", "map") if np.isnan(row[name])]
    notes = [f"no finite {' or '.join(absent)}: see compare"] if absent else []
    if marginal is None:
        notes.append(f"no quantiles: {quantity.notes[-1].detail}")
    elif marginal.is_sampled:
        notes.append("from draws, but for p_greater" if row["p_greater_se"] == 0 else "from draws")
    if event is None:
        notes.append(f"no p_greater: {greater.notes[-1].detail}")
    return row | {"note": "; ".join(notes)}


def _chance(
    marginal: Marginal | None, above: float, below: float | None, chains: int
) -> list[float]:
    if marginal is None:
        return [np.nan, np.nan]
    return [float(each) for each in marginal.probability(above, below, chains)]
