"""Finding parameters, their elements and groups by the labels that users type."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, Estimate
from bayesmodels.core.marginals import SampledMarginal
from bayesmodels.data.containers import as_series
from bayesmodels.data.labels import Axis, factorize, place
from bayesmodels.errors import DataError, OptionError, UndefinedError, show, suggestion
from bayesmodels.results.quantities import Element, Quantity

type Claims = dict[str, tuple[float | None, float | None]]  # (above, below) by element


def elements[Q: Quantity](quantities: Sequence[Q], names: Any = None) -> list[Element[Q]]:
    """Every element, or those that ``names`` gives by their own label or their parameter's name."""
    found = [Element(each, *own) for each in quantities for own in each.parameter.elements()]
    if names is None:
        return found
    by_name: dict[str, list[Element[Q]]] = {}
    for each in found:
        by_name.setdefault(each.parameter.name, []).append(each)
    by_name |= {each.label: [each] for each in found}
    names = list(names) if pd.api.types.is_list_like(names) else [names]
    for name in names or [None]:
        if not isinstance(name, str) or name not in by_name:
            raise OptionError(f"There is no parameter {show(name)}. {suggestion(name, by_name)}")
    return [each for name in names for each in by_name[name]]


def one_element[Q: Quantity](quantities: Sequence[Q], name: str) -> Element[Q]:
    found = elements(quantities, name)
    if len(found) > 1:
        raise OptionError(
            f"{show(name)} has {len(found)} elements. Name one, such as {show(found[0].label)}."
        )
    return found[0]


def check_claim(above: Any, below: Any) -> None:
    if above is None and below is None:
        raise OptionError("Give above=, below= or both, as in probability('theta', above=0.5).")
    for name, value in {"above": above, "below": below}.items():
        if value is not None and (not isinstance(value, numbers.Real) or value != value):
            raise OptionError(f"{name} must be a number, not {show(value)}.")
    if above is not None and below is not None and above >= below:
        raise OptionError(f"Nothing lies above {show(above)} and below {show(below)}. Swap them.")


def read_claims(quantities: Sequence[Quantity], above: Any, below: Any) -> Claims:
    """From two mappings of elements to values, either of which may be None."""
    if not all(isinstance(each, Mapping | None) for each in (above, below)):
        raise OptionError("above and below map a parameter to a value, as in below={'theta': 0.5}.")
    above, below, claims = above or {}, below or {}, {}
    for name in {**above, **below}:
        check_claim(above.get(name), below.get(name))
        claims[one_element(quantities, name).label] = above.get(name), below.get(name)
    return claims


def describe_claim(label: str, above: float | None, below: float | None) -> str:
    if above is None or below is None:
        return f"{label} < {below:.10g}" if above is None else f"{label} > {above:.10g}"
    return f"{above:.10g} < {label} < {below:.10g}"


def probabilities(found: Sequence[Element[Any]], above: Any, below: Any) -> list[Estimate]:
    """That each of some elements of one parameter lies in a range."""
    quantity = found[0].quantity
    chains, marginal = quantity.options.chains, quantity.marginal
    if marginal is None and quantity.options.draws:
        raise UndefinedError(f"{show(found[0].label)} has {quantity.notes[-1].text}.")
    values: Any = np.nan
    errors: Any = np.nan
    if marginal is not None:
        values, errors = marginal.probability(above, below, chains)
    estimates = []
    for each in found:
        if (certain := _settled_by_bounds(each.bounds, above, below)) is not None:
            estimates.append(Estimate(certain))
        elif np.isnan(each.pick(values)):
            value, error = SampledMarginal(each.draws).probability(above, below, chains)
            estimates.append(Estimate(float(value), float(error)))
        else:
            estimates.append(Estimate(each.pick(values), each.pick(errors)))
    return estimates


def probability(
    quantities: Sequence[Quantity], name: str, above: Any, below: Any
) -> Estimate | pd.Series:
    """As ``Fit.probability`` gives it."""
    check_claim(above, below)
    found = elements(quantities, [name])
    estimates, labels = probabilities(found, above, below), [each.label for each in found]
    if labels[0] == name:
        return estimates[0]
    series = pd.Series(estimates, labels, float, name="probability")
    errors = pd.Series([each.standard_error for each in estimates], labels, name="standard_error")
    # Not in ``attrs``, which pandas would hand on to every Series that is computed from this one.
    series.standard_error = errors
    return series


def _settled_by_bounds(
    bounds: tuple[float, float], above: float | None, below: float | None
) -> float | None:
    """1 if a range holds every value that an element can take, 0 if it holds none, else None."""
    lowest, highest = bounds
    start, end = -np.inf if above is None else above, np.inf if below is None else below
    if start >= highest or end <= lowest:
        return 0.0
    return 1.0 if start <= lowest and end >= highest else None


def group_positions(axis: Axis, groups: Any, rows: int) -> Array:
    if groups is None:
        return np.zeros(rows, np.intp)
    if axis.hidden:
        raise DataError("This fit has no groups. Leave out groups=.")
    series = as_series(groups, "groups")
    codes, labels = factorize(series, "groups")
    if np.any(codes < 0):
        raise DataError(
            f"There is no {axis.noun} label in {place(series, int(codes.argmin()))}. Label that "
            "row, or leave it out."
        )
    positions = axis.positions(labels)[codes]
    if np.any(positions < 0):
        unknown = labels[codes[positions.argmin()]]
        raise DataError(
            f"There is no {axis.noun} {show(unknown)}. {suggestion(unknown, axis.labels)}"
        )
    if len(positions) not in (1, rows):
        raise DataError(f"There are {rows} rows but {len(positions)} groups. Give one a row.")
    return np.broadcast_to(positions, rows)
