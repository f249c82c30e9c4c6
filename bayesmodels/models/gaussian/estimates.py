"""The Gaussian's MLE, and the plain words for data that allow none."""

from dataclasses import replace

import numpy as np

from bayesmodels.arrays import Array, divide
from bayesmodels.core.estimates import Point
from bayesmodels.core.notes import Code, Note, no_data, no_mle
from bayesmodels.data.labels import Axis
from bayesmodels.errors import listing, show
from bayesmodels.models.gaussian.completion import at_mode
from bayesmodels.models.gaussian.covariance import LOG_TWO_PI, Covariance
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.priors import GaussianPrior

MAX_NAMED_BLOCKS = 50


def maximum_likelihood(
    parsed: GaussianPrior, moments: Moments, groups: Axis, columns: Axis
) -> Point | None:
    structure, fixed = parsed.structure, parsed.fixed
    name = structure.parameter
    if moments.incomplete:
        return _incomplete_mle(parsed, moments, groups, columns)
    if name == "cov" and "sigma" in fixed:
        return None  # correlations under fixed scales have no closed form
    empty, count = moments.count == 0, structure.pool(moments.count)
    centre = fixed.get("mu", moments.mean)
    scatter = structure.pool(moments.scatter_about(centre))
    notes = [no_data("mu", empty)]
    side = structure.order(len(columns))
    if name in fixed:
        covariance = structure.from_parameter(fixed[name])
        misfit = count * structure.log_determinant(covariance) + structure.trace_ratio(
            scatter, covariance
        )
        best = -(misfit + count * side * LOG_TWO_PI).sum() / 2
    else:
        singular = structure.singular(scatter)
        absent = singular.any(axis=-1, keepdims=True) if side > 1 else singular
        notes += [
            no_mle(
                name,
                structure.per_block(where),
                Code.UNBOUNDED if count[where].any() else Code.NO_DATA,
                reason,
            )
            for where, reason in degeneracies(structure, scatter, count, groups, columns)
        ]
        notes.append(Note("mu", absent & ~empty, Code.NO_STANDARD_ERROR, f"{name} has no MLE"))
        covariance = np.where(
            structure.per_block(absent), np.nan, divide(scatter, structure.per_block(count))
        )
        usable = np.where(
            np.isnan(covariance), structure.from_diagonal(np.ones(singular.shape)), covariance
        )
        best = -(count * (structure.log_determinant(usable) + side * (1 + LOG_TWO_PI))).sum() / 2
        best = np.inf if np.any(absent & (count > 0)) else best
    values = {"mu": np.where(empty, np.nan, centre), name: structure.to_parameter(covariance)}
    errors = {
        "mu": np.sqrt(divide(structure.diagonal(covariance), moments.count)),
        name: structure.standard_error(covariance, count),
    }
    return Point(values, tuple(notes), errors, float(best))


def _incomplete_mle(
    parsed: GaussianPrior, moments: Moments, groups: Axis, columns: Axis
) -> Point | None:
    """By EM, which gives no standard errors."""
    if "sigma" in parsed.fixed or "cov" in parsed.fixed:
        return None
    wishart, structure = parsed.wishart, parsed.structure
    flat = replace(wishart, nu=wishart.nu * 0 - wishart.side - 1, psi=wishart.psi * 0)
    flat = flat if "mu" in parsed.fixed else replace(flat, kappa=flat.kappa * 0)
    found = at_mode(moments, flat) if _identified(moments, structure) else None
    if found is None or not found.converged:
        code, reason = Code.NOT_FOUND, "EM did not settle, as so many cells are missing"
        if found is None or found.collapsed:
            code = Code.NOT_IDENTIFIED
            reason = "too few rows have their columns observed together, or those are collinear"
        values = {"mu": moments.mean * np.nan, "cov": structure.pool(moments.scatter) * np.nan}
        return Point(values, tuple(no_mle(name, True, code, reason) for name in values))
    point = maximum_likelihood(parsed, found.moments, groups, columns)
    return None if point is None else Point(point.values, point.notes)


def _identified(moments: Moments, structure: Covariance) -> bool:
    """Whether every pair of columns was seen together, wherever there are rows at all."""
    together = moments.count[..., None] + np.zeros_like(moments.scatter)
    if rows := moments.incomplete:
        for group, members in rows.by_group():
            present = 1.0 - np.isnan(rows.values[members])
            together[group] += present.T @ present
    seen, pooled = structure.diagonal(together) > 0, structure.pool(together) > 0
    return bool(
        np.all(seen.all(1) == seen.any(1)) and np.all(pooled.all((1, 2)) == pooled.any((1, 2)))
    )


def degeneracies(
    structure: Covariance, scatter: Array, count: Array, groups: Axis, columns: Axis
) -> list[tuple[Array, str]]:
    """Each block whose scatter cannot be inverted, as a mask shaped like ``count``, and why."""
    singular, side = structure.singular(scatter), structure.order(len(columns))
    places = np.argwhere(singular.any(axis=-1, keepdims=True) if side > 1 else singular)
    found = []
    for group, column in places[:MAX_NAMED_BLOCKS]:
        inside = (
            ""
            if groups.hidden or structure.pools_groups
            else f" in {groups.noun} {show(groups.labels[group])}"
        )
        labels = np.array(columns.labels, dtype=object)
        constant = (
            labels[~(structure.diagonal(scatter)[group] > 0)] if side > 1 else labels[[column]]
        )
        if count[group, column] == 0:
            reason = f"no data{inside}"
        elif (
            side > 1
            and count[group, column] <= side
            and (count[group, column] <= 1 or not len(constant))
        ):
            reason = f"{count[group, column]:g} rows{inside} are too few for {side} columns"
        elif side == 1 and (structure.pools_columns or (columns.hidden and groups.hidden)):
            reason = f"the values do not vary{inside}"
        elif len(constant):
            reason = f"column {listing(constant)} does not vary{inside}"
        else:
            reason = f"columns {listing(labels[singular[group]])} are collinear{inside}"
        where = np.zeros(count.shape, bool)
        where[group, column] = True
        found.append((where, reason))
    if len(places) > MAX_NAMED_BLOCKS:
        where = np.zeros(count.shape, bool)
        where[*places[MAX_NAMED_BLOCKS:].T] = True
        found.append((where, "the values do not vary enough"))
    return found
