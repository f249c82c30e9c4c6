"""The Gaussian family: a mean for each group and column, and a covariance structure."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from bayesmodels.arrays import (
    Array,
    Parameters,
    as_batch,
    batch_size,
    chunks,
    divide,
    element_of,
    sum_trailing,
    take,
)
from bayesmodels.core.family import ClosedForm, Existence, Family, Point, approximate
from bayesmodels.core.targets import Target
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian import entries, nulls
from bayesmodels.models.gaussian.completion import at_mean, at_mode
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.covariance import LOG_TWO_PI, Covariance, Variances
from bayesmodels.models.gaussian.estimates import maximum_likelihood
from bayesmodels.models.gaussian.existence import existence, require_proper
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.priors import (
    GaussianPrior,
    column_scales,
    parse_gaussian_prior,
    weak_prior,
)
from bayesmodels.models.gaussian.user_graph import add_gaussian
from bayesmodels.models.gaussian.working_graph import gaussian_target, with_heights
from bayesmodels.models.shared import mixed_priors
from bayesmodels.models.shared.truncated_prior import POSITIVE, REAL
from bayesmodels.priors import ConditionalNormal, Mixture, NormalInverseGamma, PerParameter, Prior
from bayesmodels.priors.base import broadcast
from bayesmodels.storage.codec import storable

_parse_cached = lru_cache(maxsize=16)(parse_gaussian_prior)


@storable("gaussian_family")
@dataclass(frozen=True)
class GaussianFamily(Family):
    """Parameters ``mu``, and ``sigma`` or ``cov``.

    Missing cells under a covariance matrix leave no conjugate posterior. With ``completes`` the
    family offers an approximate one, from the statistics that EM expects at the MAP.
    """

    structure: Covariance = Variances()
    completes: bool = False

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        spread = self.structure.axes(self.groups, self.columns)
        return {"mu": (self.groups, self.columns), self.structure.parameter: spread}

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        signed = parameter == "mu" or (parameter == "cov" and index[-1] != index[-2])
        return REAL if signed else POSITIVE

    def count_free(self, prior: Prior) -> int:
        count, fixed = super().count_free(prior), self.parsed(prior).fixed
        if self.structure.parameter != "cov" or "cov" in fixed:
            return count
        blocks, side, _ = self.shape("cov")
        return count - blocks * side * (side + (1 if "sigma" in fixed else -1)) // 2

    def statistics(self, rows: Rows) -> Moments:
        return self.structure.moments(rows, len(self.groups))

    def parsed(self, prior: Prior) -> GaussianPrior:
        """Of a joint mixture, the first component's."""
        return _parse_cached(
            mixed_priors.components(prior)[0], self.structure, len(self.groups), len(self.columns)
        )

    def covariance(self, parameters: Parameters) -> Array:
        return self.structure.from_parameter(parameters[self.structure.parameter])

    def resolve(self, prior: Prior | None, statistics: Any) -> Prior:
        prior = weak_prior(self.structure, statistics) if prior is None else prior
        for parsed in map(self.parsed, mixed_priors.components(prior)):
            parsed.mean.check()
            parsed.scale.check()
        return prior

    def amended(self, prior: Prior, changes: Prior) -> Prior:
        if not isinstance(changes, PerParameter):
            return changes
        return entries.amended(prior, changes, self.structure.parameter == "cov")

    def widened(self, prior: Prior, null: Parameters, factor: float) -> Prior:
        if mixed_priors.is_joint(prior):
            parts = [self.widened(each, null, factor) for each in prior.comp_dists]
            return prior.replace(comp_dists=parts)
        mean = entries.entries(prior, "cov" in self.axes()).get("mu")
        free = np.isnan(null.get("mu", 0))
        if isinstance(mean, ConditionalNormal) and len(null) == 1 and free.any():
            # Through a shared covariance, the other means' priors would bear on the result.
            free = free.all(axis=1, keepdims=True) if "cov" in self.axes() else free
            kappa = broadcast(mean.kappa, free.shape, prior) / np.where(free, 1, factor**2)
            if isinstance(prior, PerParameter):
                return prior.replace(mu=mean.replace(kappa=kappa))
            return prior.replace(kappa=kappa)
        return super().widened(prior, null, factor)

    def fixed(self, prior: Prior) -> Parameters:
        return {
            name: value for name, value in self.parsed(prior).fixed.items() if name in self.axes()
        }

    def is_proper(self, prior: Prior) -> bool:
        return self.parsed(prior).is_proper

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        if mixed_priors.is_joint(prior):
            return mixed_priors.log_prior(self, prior, parameters)
        return self.parsed(prior).log_density(parameters)

    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        if mixed_priors.is_joint(prior):
            return mixed_priors.sample_prior(self, prior, size, rng)
        return self.parsed(prior).sample(size, rng)

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        return self.structure.log_density(
            rows.values, parameters["mu"], self.covariance(parameters)
        )

    def log_likelihood(self, parameters: Parameters, statistics: Moments) -> Array:
        structure, side = self.structure, self.structure.order(len(self.columns))
        total = np.empty(batch_size(parameters))
        for part in chunks(len(total), statistics.scatter.size, 5_000_000):
            batch = take(parameters, part)
            covariance = self.covariance(batch)
            misfit = structure.trace_ratio(statistics.scatter_about(batch["mu"]), covariance)
            volume = statistics.count * (structure.log_determinant(covariance) + side * LOG_TWO_PI)
            total[part] = -sum_trailing(misfit + volume) / 2
        if statistics.incomplete:
            total += super().log_likelihood(parameters, statistics.incomplete)
        return total

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        values = rng.standard_normal((batch_size(parameters), len(rows), len(self.columns)))
        for group, members in rows.by_group():
            own = self.select_groups(parameters, [group])
            values[:, members] = own["mu"] + self.structure.colour(
                self.covariance(own), values[:, members]
            )
        return values

    def maximum_likelihood(self, prior: Prior, statistics: Moments) -> Point | None:
        point = maximum_likelihood(self.parsed(prior), statistics, self.groups, self.columns)
        if (
            point
            and statistics.incomplete
            and all(np.isfinite(v).all() for v in point.values.values())
        ):
            return replace(
                point,
                log_likelihood=float(self.log_likelihood(as_batch(point.values), statistics)[0]),
            )
        return point

    def conjugate(self, prior: Prior, statistics: Moments) -> ClosedForm | None:
        if mixed_priors.is_joint(prior):
            return mixed_priors.posterior(self, prior, statistics)
        parsed = self.parsed(prior)
        if isinstance(parsed.mean.prior, Mixture) and parsed.spread_is_fixed:
            return mixed_priors.posterior(
                self, parsed.mean.prior, statistics, lambda own: prior.replace(mu=own)
            )
        form = parsed.conjugate()
        if form is None or (statistics.incomplete and not self.completes):
            return None
        posterior = form.update(statistics)
        require_proper(parsed, posterior, statistics, self.groups, self.columns)
        if not (statistics.incomplete and isinstance(form, NormalWishart)):
            return posterior
        peak = at_mode(statistics, form)
        centre = at_mean(statistics, form) if form.is_proper else peak
        if not (peak.converged and centre.converged):
            return None
        seen, total = statistics.by_column().count, centre.moments.count
        pooled = self.structure.pool(seen)[..., None]
        return replace(
            form.update(centre.moments),
            evidence_offset=None,
            notes=approximate("mu", seen, total)
            + approximate(
                "cov", np.minimum(pooled, pooled.mT), self.structure.pool(total)[..., None]
            ),
            true_mode=form.update(peak.moments).mode(),
        )

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        if mixed_priors.is_joint(prior):
            return mixed_priors.prior_curve(self, prior, parameter, index, grid)
        parsed = self.parsed(prior)
        wishart, grid_of_all = parsed.wishart, grid.reshape(-1, *[1] * len(index))
        if wishart.is_proper or (parameter != "mu" and wishart.has_proper_spread):
            marginal = (
                wishart.marginals()["mu"]
                if parameter == "mu"
                else self.structure.marginal(wishart.freedom, wishart.psi)
            )
            density = marginal.log_density(grid_of_all)
            return None if density is None else element_of(density, index)
        if parameter == "mu":
            return None if parsed.mean_follows_spread else parsed.mean.curve(index, grid)
        if parameter == "sigma":
            return parsed.scale.curve(index, grid) - (not parsed.wishart.in_sigma) * np.log(grid)
        return None

    def likelihood_curve(
        self, prior: Prior, statistics: Moments, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        structure, parsed = self.structure, self.parsed(prior)
        if statistics.incomplete or (parameter == "cov" and index[1] != index[2]):
            return None
        moments, cell = statistics.by_column(), index[:2]
        scatter = structure.pool(moments.scatter_about(parsed.fixed.get("mu", moments.mean)))
        if parameter != "mu":
            variance = structure.from_parameter(grid)
            return (
                -(structure.pool(moments.count)[cell] * np.log(variance) + scatter[cell] / variance)
                / 2
            )
        count, scatter = (
            np.broadcast_to(a, moments.mean.shape)[cell]
            for a in (structure.pool(moments.count), scatter)
        )
        misfit = moments.count[cell] * (grid - moments.mean[cell]) ** 2
        if parsed.spread_is_fixed:
            variances = structure.diagonal(self.covariance(parsed.fixed))
            return -misfit / np.broadcast_to(variances, moments.mean.shape)[cell] / 2
        return -count / 2 * np.log1p(misfit / scatter) if scatter > 0 else None

    def worth(self, prior: Prior, statistics: Moments) -> Parameters:
        parsed, name = self.parsed(prior), self.structure.parameter
        if mixed_priors.is_joint(prior):
            return {}
        if parsed.wishart.is_proper:
            return {"mu": parsed.wishart.kappa, name: self.structure.per_block(parsed.wishart.nu)}
        columns = statistics.by_column()
        variance = divide(self.structure.pool(columns.scatter), self.structure.pool(columns.count))
        if parsed.spread_is_fixed:
            variance = self.structure.diagonal(self.covariance(parsed.fixed))
        mean, spread = (
            parsed.scale.moments()
        )  # n observations give sigma a variance of sigma^2 / 2n
        worth = {"mu": variance / parsed.mean.moments()[1], "sigma": mean**2 / (2 * spread)}
        if parsed.mean_follows_spread:
            worth["mu"] = parsed.wishart.kappa
        if parsed.wishart.has_proper_spread:
            worth[name] = self.structure.per_block(parsed.wishart.nu)
        return worth

    def log_bayes_factor(self, prior: Prior, statistics: Moments, null: Parameters) -> float | None:
        wishart = self.parsed(prior).wishart
        if null.keys() != {"mu"} or not wishart.is_proper or statistics.incomplete:
            return None
        return nulls.log_bayes_factor(wishart, statistics, null["mu"])

    def sceptic(
        self,
        prior: Prior,
        statistics: Moments,
        parameter: str,
        index: Any,
        mean: float,
        strength: float,
    ) -> Prior | None:
        """The mean's prior has the variance sigma^2 / strength, and every other prior stays."""
        parsed = self.parsed(prior)
        if parameter != "mu" or self.structure.parameter != "sigma" or mixed_priors.is_joint(prior):
            return None
        means, kappa = parsed.wishart.mean.copy(), parsed.wishart.kappa.copy()
        if not parsed.mean.is_flat:
            if self.structure != Variances() and not parsed.spread_is_fixed and means.size > 1:
                return None  # the other means' priors bear on this one, through a shared sigma
            means[:], kappa[:] = mean, strength
        means[index], kappa[index] = mean, strength
        means, kappa = (each.reshape(()) if each.size == 1 else each for each in (means, kappa))
        if isinstance(prior, NormalInverseGamma):
            return prior.replace(mu=means, kappa=kappa)
        if not parsed.scale.is_flat:
            return None
        return self.amended(prior, PerParameter({"mu": ConditionalNormal(means, kappa)}))

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters:
        structure, covariance, count = (
            self.structure,
            self.covariance(truth),
            self.statistics(rows).count,
        )
        return {
            "mu": divide(structure.diagonal(covariance), count),
            structure.parameter: structure.standard_error(covariance, structure.pool(count)) ** 2,
        }

    def existence(self, prior: Prior, statistics: Moments) -> Existence:
        parsed = self.parsed(prior)
        if parsed.wishart.is_proper:
            freedom = parsed.wishart.update(statistics).freedom
            return Existence({"mu": freedom, "cov": freedom[..., None] / 2})
        return existence(parsed, statistics, self.groups, self.columns)

    def independent_cells(self, prior: Prior) -> tuple[int, ...]:
        if self.structure.pools_groups or mixed_priors.is_joint(prior):
            return ()
        return self.shape("mu") if self.structure == Variances() else (len(self.groups),)

    def starts(self, prior: Prior, statistics: Moments) -> list[Parameters]:
        if mixed_priors.is_joint(prior):
            return [start for each in prior.comp_dists for start in self.starts(each, statistics)]
        parsed, structure, columns = self.parsed(prior), self.structure, statistics.by_column()
        name = structure.parameter
        if parsed.wishart.is_proper or (parsed.conjugate() and not statistics.incomplete):
            return [(parsed.conjugate() or parsed.wishart).update(statistics).mode().values]
        overall, typical, _ = column_scales(statistics)
        near_data = parsed.mean.inside(np.where(columns.count > 0, columns.mean, overall))
        starts = []
        for mean in (
            [parsed.fixed["mu"]]
            if "mu" in parsed.fixed
            else [near_data, *parsed.mean.centres(near_data)]
        ):
            if parsed.spread_is_fixed:
                starts.append({"mu": mean, name: parsed.fixed[name]})
                continue
            variance = divide(
                structure.pool(columns.scatter_about(mean)), structure.pool(columns.count), 0
            )
            fallback = typical.mean() if structure.pools_columns else typical
            own = parsed.scale.inside(np.sqrt(np.where(variance > 0, variance, fallback)))
            for sigma in (
                [parsed.fixed["sigma"]]
                if "sigma" in parsed.fixed
                else [own, *parsed.scale.centres(own)]
            ):
                starts.append(
                    {
                        "mu": mean,
                        name: sigma
                        if name == "sigma"
                        else self._start_matrix(statistics, mean, sigma),
                    }
                )
        return starts

    def _start_matrix(self, statistics: Moments, mean: Array, sigma: Array) -> Array:
        """A covariance with these scales, and the data's correlation about ``mean``, if any."""
        scatter = self.structure.pool(statistics.scatter_about(mean))
        singular = self.structure.singular(scatter).any(axis=1)[:, None, None]
        scatter = np.where(singular, np.eye(len(self.columns)), scatter)
        ratio = sigma / np.sqrt(self.structure.diagonal(scatter))
        return scatter * ratio[..., None] * ratio[:, None]

    def target(self, prior: Prior, statistics: Moments, around: Parameters) -> Target:
        wisharts = [self.parsed(each).wishart for each in mixed_priors.components(prior)]
        target = gaussian_target(self.parsed(prior), wisharts, statistics, around)
        if not mixed_priors.is_joint(prior):
            return target
        heights = [self.total_log_prior(each, as_batch(around))[0] for each in prior.comp_dists]
        return with_heights(target, np.log(prior.w) + heights)

    def add_to_model(self, prior: Prior, statistics: Moments, rows: Rows, observed: str) -> None:
        mixed_priors.refuse_graph(prior)
        add_gaussian(
            self.parsed(prior), self.axes(), self.starts(prior, statistics)[0], rows, observed
        )
