"""Finding parameters, their elements and groups by the labels that users type."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, element_of
from bayesmodels.core.marginals import Marginal, SampledMarginal
from bayesmodels.core.parameters import Parameter
from bayesmodels.data.containers import as_series
from bayesmodels.data.labels import Axis, factorize, place
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import DataError, OptionError, show, suggestion


@dataclass(frozen=True, eq=False)
class Element:
    """One row of the table. ``key`` is its parameter's key in a batch."""

    solution: Solution
    key: str
    index: tuple[int, ...]
    label: str

    @property
    def parameter(self) -> Parameter:
        return self.solution.problem.parameters[self.key]

    @property
    def bounds(self) -> tuple[float, float]:
        return self.parameter.bounds(self.index)

    def pick(self, values: Any) -> float:
        """This element of something that broadcasts to the parameter's shape."""
        return float(np.broadcast_to(values, self.parameter.shape)[self.index])

    @property
    def draws(self) -> Array:
        return element_of(self.solution.posterior.draws[self.key], self.index)


def elements(solutions: Sequence[Solution], names: Any = None) -> list[Element]:
    """Every element, or those that ``names`` gives by their own label or their parameter's name."""
    found = [
        Element(solution, key, index, label)
        for solution in solutions
        for key, parameter in solution.problem.estimated.items()
        for index, label in zip(np.ndindex(parameter.shape), parameter.labels, strict=True)
    ]
    if names is None:
        return found
    by_name: dict[str, list[Element]] = {}
    for each in found:
        by_name.setdefault(each.parameter.name, []).append(each)
    by_name |= {each.label: [each] for each in found}
    names = list(names) if pd.api.types.is_list_like(names) else [names]
    for name in names or [None]:
        if not isinstance(name, str) or name not in by_name:
            raise OptionError(f"There is no parameter {show(name)}. {suggestion(name, by_name)}")
    return [each for name in names for each in by_name[name]]


def one_element(solutions: Sequence[Solution], name: str) -> Element:
    found = elements(solutions, name)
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


def mass(marginal: Marginal, above: float | None, below: float | None) -> Array:
    if above is None or below is None:
        return marginal.below(below) if above is None else marginal.above(above)
    left = marginal.below(
        above
    )  # subtract in the nearer tail, where small masses keep their digits
    return np.where(
        left < 0.5, marginal.below(below) - left, marginal.above(above) - marginal.above(below)
    )


def probability(solutions: Sequence[Solution], name: str, above: Any, below: Any) -> Any:
    check_claim(above, below)
    found = elements(solutions, [name])
    posterior, key = found[0].solution.posterior, found[0].key
    marginal = posterior.marginals.get(key)
    values = np.nan if marginal is None else mass(marginal, above, below)
    if np.isnan([each.pick(values) for each in found]).any():
        drawn = SampledMarginal(posterior.draws[key])
        values = np.where(np.isnan(values), mass(drawn, above, below), values)
    if found[0].label == name:
        return found[0].pick(values)
    return pd.Series({each.label: each.pick(values) for each in found}, name="probability")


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
