"""Whether a Gaussian posterior, its mode and its moments exist."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from bayesmodels.core.estimates import Existence
from bayesmodels.core.notes import unbounded_posterior
from bayesmodels.data.labels import Axis
from bayesmodels.errors import UndefinedError, show
from bayesmodels.models.gaussian.conjugate import KnownVariance, NormalWishart
from bayesmodels.models.gaussian.estimates import degeneracies
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.priors import GaussianPrior


def _improper(reason: str, parsed: GaussianPrior) -> NoReturn:
    conjugate = "NormalInverseWishart" if parsed.wishart.side > 1 else "NormalInverseGamma"
    raise UndefinedError(
        f"The posterior is improper under this prior: {reason}. Add data, or use a proper prior "
        f"that keeps the spread away from zero, such as {conjugate}."
    )


def _require_means(parsed: GaussianPrior, moments: Moments, groups: Axis, columns: Axis) -> None:
    if parsed.mean.is_flat:
        unknown = (moments.by_column().count == 0) & (parsed.wishart.kappa == 0)
        for group, column in np.argwhere(unknown)[:1]:
            place = "" if groups.hidden else f" for {groups.noun} {show(groups.labels[group])}"
            place += "" if columns.hidden else f" in column {show(columns.labels[column])}"
            _improper(f"there is no data{place}", parsed)


def require_proper(
    parsed: GaussianPrior,
    posterior: NormalWishart | KnownVariance,
    moments: Moments,
    groups: Axis,
    columns: Axis,
) -> None:
    """Refuse a closed-form posterior that does not integrate."""
    _require_means(parsed, moments, groups, columns)
    if isinstance(posterior, KnownVariance) or parsed.wishart.is_proper:
        return
    count = parsed.structure.pool(moments.count)
    for _, reason in degeneracies(parsed.structure, posterior.psi, count, groups, columns):
        _improper(reason + (", among the complete rows" if moments.incomplete else ""), parsed)
    if np.any(posterior.freedom <= 0):
        _improper(f"{count[posterior.freedom <= 0][0]:g} complete rows are too few", parsed)


def existence(parsed: GaussianPrior, moments: Moments, groups: Axis, columns: Axis) -> Existence:
    """Existence without a closed form, from the limits as a scale goes to 0 or infinity."""
    _require_means(parsed, moments, groups, columns)
    structure, wishart, free_mean = parsed.structure, parsed.wishart, "mu" not in parsed.fixed
    if parsed.mean_follows_spread:  # that prior is a flat one, and a row of the weight kappa
        row = Moments(wishart.kappa, wishart.mean, np.zeros_like(moments.scatter))
        moments = replace(moments + row, count=moments.count + (wishart.kappa > 0))
        wishart = replace(wishart, kappa=np.zeros_like(wishart.kappa))
        parsed = replace(parsed, wishart=wishart)
    name, by_column = structure.parameter, moments.by_column()
    mean_decay = -parsed.mean.power_at(np.inf)
    if parsed.spread_is_fixed:
        return Existence({"mu": np.where(by_column.count > 0, np.inf, mean_decay - 1)})
    if name == "cov" and parsed.eta is None:
        posterior = wishart.update(moments)
        require_proper(parsed, posterior, moments, groups, columns)
        gained = structure.pool(by_column.count) - structure.pool(moments.count)
        freedom = posterior.freedom + gained.min(axis=1, keepdims=True) + (not parsed.mean.is_flat)
        mean_order = np.where(
            by_column.count > 0, freedom + np.maximum(mean_decay - 1, 0), mean_decay - 1
        )
        return Existence(
            {"mu": freedom if parsed.mean.is_flat else mean_order, "cov": freedom[..., None] / 2}
        )

    centre = parsed.fixed.get("mu", by_column.mean)
    scatter, count = (
        structure.pool(by_column.scatter_about(centre)),
        structure.pool(by_column.count),
    )
    means = structure.pool(by_column.count > 0) * free_mean
    jeffreys = parsed.jeffreys_scales if name == "cov" else not wishart.in_sigma
    near_zero = parsed.scale.power_at(0) - jeffreys
    decay = jeffreys - parsed.scale.power_at(np.inf)
    if wishart.has_proper_spread:
        near_zero, decay = np.full(count.shape, np.inf), wishart.nu + 1
    if "sigma" in parsed.fixed:
        near_zero = decay = np.full(count.shape, np.inf)

    # Constant data give the likelihood sigma^-count, and each mean integrated out returns one
    # sigma.
    lowest, highest = parsed.mean.support
    reachable = (
        structure.pool((by_column.count > 0) & ((centre < lowest) | (centre > highest))) == 0
    )
    collapses = (scatter == 0) & reachable
    for group, column in np.argwhere(collapses & (near_zero - count + means <= -1))[:1]:
        place = "" if groups.hidden else f" in {groups.noun} {show(groups.labels[group])}"
        place += "" if columns.hidden else f" in column {show(columns.labels[column])}"
        _improper(f"the values do not vary{place}, so all the mass runs to sigma = 0", parsed)
    scale_order = decay + count - 1 - means * parsed.mean.is_flat
    if np.any(scale_order <= 0):
        _improper(f"{count[scale_order <= 0][0]:g} rows are too few", parsed)
    mean_order = np.where(
        by_column.count > 0, mean_decay + decay + count - 1 - means, mean_decay - 1
    )
    no_mode = collapses & (near_zero - jeffreys - count < 0)
    if name == "sigma":
        notes = (unbounded_posterior(each, no_mode, "as sigma goes to 0") for each in ("mu", name))
        return Existence({"mu": mean_order, "sigma": scale_order}, tuple(notes))

    no_mode = no_mode.any(axis=1, keepdims=True) | _singular_correlation(
        parsed, moments, groups, columns
    )
    place = "as the covariance becomes singular"
    order = 1 / (1 / scale_order[..., None] + 1 / scale_order[:, None] + 1e-300)
    return Existence(
        {"mu": mean_order, "cov": order},
        (
            unbounded_posterior("mu", no_mode, place),
            unbounded_posterior("cov", no_mode[..., None], place),
        ),
    )


def _singular_correlation(
    parsed: GaussianPrior, moments: Moments, groups: Axis, columns: Axis
) -> np.ndarray:
    """Under LKJ: the blocks whose density is unbounded near a singular correlation matrix."""
    structure, eta = parsed.structure, parsed.eta or 1.0
    complete = replace(moments, incomplete=None)
    scatter = structure.pool(complete.scatter_about(parsed.fixed.get("mu", moments.mean)))
    count = structure.pool(moments.count)
    freedom = count - structure.pool(moments.count > 0) * ("mu" not in parsed.fixed)
    singular = structure.singular(scatter).any(axis=1, keepdims=True)
    # With few rows a singular scatter is natural. With more, the data lie on a hyperplane.
    flat = singular & (freedom >= len(columns)) & (freedom + 1 - len(columns) >= 2 * eta)
    for where, reason in degeneracies(structure, scatter, count, groups, columns):
        if np.any(where & flat):
            _improper(reason, parsed)
    return singular & (eta - 1 < count / 2)
