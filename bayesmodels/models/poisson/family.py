"""Counts of events: the Poisson likelihood with exposure, and its conjugate Gamma prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, divide, element_of, has_missing, log, sum_trailing
from bayesmodels.core.family import (
    ALL_GROUPS,
    ClosedForm,
    Existence,
    Family,
    Groups,
    Note,
    Point,
    Scale,
    Statistics,
    average,
    only_entry,
)
from bayesmodels.core.log_counts import (
    count_log_probability,
    log_factorials,
    log_rising,
    project,
    sum_log_rising,
    zero_missing,
)
from bayesmodels.core.marginals import GammaMarginal, Marginal
from bayesmodels.core.targets import Target, Tensors, Terms
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import UndefinedError, show
from bayesmodels.models.shared import mixed_priors
from bayesmodels.models.shared.truncated_prior import (
    POSITIVE,
    TruncatedPrior,
    log_coordinate,
    prior_term,
)
from bayesmodels.models.shared.user_graph import custom_prior, observe_cells
from bayesmodels.priors import Exponential, Flat, Gamma, Jeffreys, Mixture, Prior
from bayesmodels.priors.base import broadcast
from bayesmodels.storage.codec import storable

UNBOUNDED = "no MAP: the posterior density is unbounded at 0"
TINY = np.finfo(float).tiny


@storable("events")
@dataclass(frozen=True, eq=False)
class Events(Statistics):
    """Weighted totals by group and column, and by group the likelihood's constant.

    ``squares``, of the counts, shows whether a column varies. A saved file may lack it.
    """

    count: Array
    exposure: Array
    constant: Array
    squares: Array | None = None


def exposures(rows: Rows) -> Array:
    """Each cell's exposure, 0 if it is missing. A single column stands for complete rows."""
    exposure = np.ones((len(rows), 1)) if rows.known is None else rows.known[:, None]
    return np.where(np.isnan(rows.values), 0, exposure) if has_missing(rows.values) else exposure


@dataclass(frozen=True, eq=False)
class GammaPosterior(ClosedForm):
    """``evidence`` is each cell's log evidence; None if the prior is improper."""

    alpha: Array
    beta: Array
    evidence: Array | None = None

    def marginals(self) -> dict[str, Marginal]:
        return {"rate": GammaMarginal(self.alpha, self.beta)}

    def mode(self) -> Point:
        rate = np.where(self.alpha >= 1, (self.alpha - 1) / self.beta, np.nan)
        notes = (
            Note("rate", self.alpha < 1, UNBOUNDED),
            Note("rate", rate == 0, "MAP on the boundary"),
        )
        return Point({"rate": rate}, notes)

    def sample(self, size: int, rng: np.random.Generator) -> Parameters:
        return {
            "rate": np.maximum(
                rng.gamma(self.alpha, 1 / self.beta, (size, *self.alpha.shape)), TINY
            )
        }

    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        """The negative binomial."""
        counts, exposure = zero_missing(rows.values), exposures(rows)
        alphas, betas = self.alpha[groups], self.beta[groups]
        total = sum_log_rising(counts, alphas)
        if rows.known is None and not has_missing(rows.values):
            total -= (alphas * np.log1p(1 / betas)).sum(axis=1)
            return total - counts @ np.log1p(betas).T
        for group, (alpha, beta) in enumerate(zip(alphas, betas, strict=True)):
            cells = alpha * np.log1p(exposure / beta) + counts * np.log(beta + exposure)
            total[:, group] -= cells.sum(axis=1)
        return total

    def log_evidence(self) -> Array | None:
        return self.evidence

    def geometric_mean(self, parts: Any, shares: Array) -> "GammaPosterior":
        return GammaPosterior(average(parts, shares, "alpha"), average(parts, shares, "beta"))


@storable("poisson_family")
@dataclass(frozen=True)
class PoissonFamily(Family):
    """One ``rate`` for each group and column. The rows' ``known`` numbers are their exposures."""

    discrete = True

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return {"rate": (self.groups, self.columns)}

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return POSITIVE

    def statistics(self, rows: Rows) -> Events:
        groups = len(self.groups)
        count = rows.totals(zero_missing(rows.values), groups)
        exposure = rows.totals(exposures(rows), groups) + np.zeros_like(count)
        constant = rows.totals(self.row_constant(rows)[:, None], groups)
        return Events(
            count, exposure, constant, rows.totals(zero_missing(rows.values) ** 2, groups)
        )

    def row_constant(self, rows: Rows) -> Array:
        constant = -log_factorials(rows.values)
        if rows.known is None:
            return constant
        return constant + special.xlogy(zero_missing(rows.values).sum(axis=1), rows.known)

    def resolve(self, prior: Prior | None, statistics: Events) -> Prior:
        if prior is None:  # worth one event, at each column's overall rate
            overall = (statistics.count.sum(axis=0) + 1) / np.maximum(
                statistics.exposure.sum(axis=0), 1
            )
            return Gamma(1, (1 / overall).squeeze())
        prior = only_entry(prior, "rate")
        if self._gamma(prior) is None:
            self._truncated(prior).check()
        return prior

    def _truncated(self, prior: Prior) -> TruncatedPrior:
        return TruncatedPrior(prior, "rate", self.shape("rate"), POSITIVE)

    def _gamma(self, prior: Prior) -> tuple[Array, Array] | None:
        match prior:
            case Gamma():
                alpha, beta = prior.alpha, prior.beta
            case Exponential():
                alpha, beta = 1, prior.lam
            case Flat() | Jeffreys():
                alpha, beta = 1 if isinstance(prior, Flat) else 0.5, 0
            case _:
                return None
        return broadcast(alpha, self.shape("rate"), prior), broadcast(
            beta, self.shape("rate"), prior
        )

    def is_proper(self, prior: Prior) -> bool:
        return not isinstance(prior, Flat | Jeffreys)

    def _log_prior(self, prior: Prior, rate: Array) -> Array:
        if isinstance(prior, Jeffreys):
            return -log(rate + np.zeros(self.shape("rate"))) / 2
        return self._truncated(prior).log_density(rate)

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        return {"rate": sum_trailing(self._log_prior(prior, parameters["rate"]))}

    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        rate = self._truncated(prior).sample(size, rng) if self.is_proper(prior) else None
        return {} if rate is None else {"rate": np.maximum(rate, TINY)}

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        rate, exposure = parameters["rate"], exposures(rows)
        expected = project(exposure, rate if exposure.shape[1] > 1 else rate.sum(-1, keepdims=True))
        return count_log_probability(zero_missing(rows.values), rate) - expected

    def log_likelihood(self, parameters: Parameters, statistics: Events) -> Array:
        kernel = event_log_likelihood(statistics.count, statistics.exposure, parameters["rate"])
        return sum_trailing(kernel) + statistics.constant.sum()

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        exposure = 1 if rows.known is None else rows.known[:, None]
        return rng.poisson(np.minimum(parameters["rate"][:, rows.groups] * exposure, 1e18))

    def maximum_likelihood(self, prior: Prior, statistics: Events) -> Point:
        rate = divide(statistics.count, statistics.exposure)
        error = np.where(rate > 0, np.sqrt(divide(rate, statistics.exposure)), np.nan)
        notes = (
            Note("rate", np.isnan(rate), "no MLE: no data"),
            Note("rate", rate == 0, "MLE on the boundary, so it has no standard error"),
        )
        best = self.log_likelihood({"rate": np.nan_to_num(rate)[None]}, statistics)[0]
        return Point({"rate": rate}, notes, {"rate": error}, float(best))

    def conjugate(self, prior: Prior, statistics: Events) -> ClosedForm | None:
        if isinstance(prior, Mixture):
            return mixed_priors.posterior(self, prior, statistics)
        if (gamma := self._gamma(prior)) is None:
            return None
        alpha, beta = gamma[0] + statistics.count, gamma[1] + statistics.exposure
        for group, _ in np.argwhere(beta == 0)[:1]:
            place = "" if self.groups.hidden else f" for {show(self.groups.labels[group])}"
            raise UndefinedError(
                f"The posterior is improper under {prior}: there is no exposure{place}. "
                "Use a proper prior, such as Gamma(1, 1)."
            )
        if not self.is_proper(prior):
            return GammaPosterior(alpha, beta)
        evidence = log_rising(gamma[0], statistics.count) - statistics.count * np.log(beta)
        evidence -= gamma[0] * np.log1p(statistics.exposure / gamma[1])
        return GammaPosterior(alpha, beta, evidence + statistics.constant / len(self.columns))

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array:
        if self.is_proper(prior) and (gamma := self._gamma(prior)):
            return GammaMarginal(gamma[0][index], gamma[1][index]).log_density(grid)
        return element_of(self._log_prior(prior, grid[:, None, None]), index)

    def likelihood_curve(
        self, prior: Prior, statistics: Events, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array:
        return event_log_likelihood(statistics.count[index], statistics.exposure[index], grid)

    def worth(self, prior: Prior, statistics: Events) -> Parameters:
        if gamma := self._gamma(prior):
            return {"rate": gamma[1]}
        mean, variance = self._truncated(prior).moments()
        return {"rate": mean / variance}

    def sceptic(
        self,
        prior: Prior,
        statistics: Events,
        parameter: str,
        index: Any,
        mean: float,
        strength: float,
    ) -> Prior:
        return Gamma(mean * strength, strength)

    def sceptic_scale(self, statistics: Events, index: tuple[int, ...], mean: float) -> Scale:
        return Scale("units of exposure", 1 / mean, statistics.exposure[index] or 1 / mean)

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters:
        return {"rate": divide(truth["rate"], rows.totals(exposures(rows), len(self.groups)))}

    def existence(self, prior: Prior, statistics: Events) -> Existence:
        restricted = self._truncated(prior)
        order = np.where(statistics.exposure > 0, np.inf, -restricted.power_at(np.inf) - 1)
        unbounded = statistics.count + restricted.power_at(0) < 0
        return Existence({"rate": order}, (Note("rate", unbounded, UNBOUNDED),))

    def independent_cells(self, prior: Prior) -> tuple[int, ...]:
        return self.shape("rate")

    def starts(self, prior: Prior, statistics: Events) -> list[Parameters]:
        if self._gamma(prior) and (posterior := self.conjugate(prior, statistics)):
            return [{"rate": posterior.marginals()["rate"].mean()}]
        restricted = self._truncated(prior)
        near_data = np.where(
            statistics.exposure > 0,
            divide(statistics.count + 0.5, statistics.exposure),
            restricted.median,
        )
        near_data = restricted.inside(near_data)
        return [{"rate": rate} for rate in (near_data, *restricted.centres(near_data))]

    def target(self, prior: Prior, statistics: Events, around: Parameters) -> Target:
        gamma, rate = self._gamma(prior), around["rate"]
        restricted = self._truncated(prior if gamma is None else Flat())
        alpha, beta = gamma or (np.ones(rate.shape), np.zeros(rate.shape))
        data = {"count": statistics.count, "exposure": statistics.exposure, "rate": rate}
        return Target(
            build_terms,
            {"rate": log_coordinate(restricted, rate)},
            data | {"alpha": alpha, "beta": beta} | restricted.graph_data(),
            lambda position: {"rate": np.maximum(rate * np.exp(position["rate"]), TINY)},
            (restricted.kind,),
        )

    def add_to_model(self, prior: Prior, statistics: Events, rows: Rows, observed: str) -> None:
        axes, start = self.axes()["rate"], self.starts(prior, statistics)[0]["rate"]
        if isinstance(prior, Jeffreys):
            transform = lazy.pm.distributions.transforms.log
            rate = custom_prior(
                "rate", axes, start, lambda value: -lazy.pt.log(value) / 2, transform
            )
        else:
            rate = self._truncated(prior).add_to_model("rate", axes, start)
        observe_cells(
            observed, lazy.pm.Poisson, rows, self.columns, mu=rate[rows.groups] * exposures(rows)
        )


def event_log_likelihood(count: Array, exposure: Array, rate: Array) -> Array:
    return special.xlogy(count, rate) - exposure * rate


def build_terms(position: Tensors, data: Tensors, kind: Any) -> Terms:
    pt, log_ratio = lazy.pt, position["rate"]
    rate, gain = data["rate"] * pt.exp(log_ratio), data["rate"] * pt.expm1(log_ratio)
    gamma_prior = ((data["alpha"] - 1) * log_ratio - data["beta"] * gain).sum()
    return Terms(
        (data["count"] * log_ratio - data["exposure"] * gain).sum(),
        gamma_prior + prior_term(kind, "rate", rate, data),
        (log_ratio + pt.log(data["rate"])).sum(),
    )
