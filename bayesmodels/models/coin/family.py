"""Coin flips: the Bernoulli likelihood, and its conjugate Beta prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, divide, sum_trailing
from bayesmodels.core.family import (
    ALL_GROUPS,
    ClosedForm,
    Existence,
    Family,
    Groups,
    Note,
    Point,
    Statistics,
    average,
    only_entry,
)
from bayesmodels.core.log_counts import count_log_probability, log_rising, project, zero_missing
from bayesmodels.core.marginals import BetaMarginal, Marginal
from bayesmodels.core.targets import Target, Tensors, Terms
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.models.shared import mixed_priors
from bayesmodels.models.shared.truncated_prior import LOGIT_REACH, UNIT, TruncatedPrior, prior_term
from bayesmodels.models.shared.user_graph import observe_cells
from bayesmodels.priors import Beta, Flat, Jeffreys, Mixture, Prior, Uniform
from bayesmodels.priors.base import broadcast
from bayesmodels.storage.codec import storable

AS_BETA = {Flat(): Beta(1, 1), Uniform(0, 1): Beta(1, 1), Jeffreys(): Beta(0.5, 0.5)}


@storable("flips")
@dataclass(frozen=True, eq=False)
class Flips(Statistics):
    """Weighted counts of shape (groups, columns)."""

    heads: Array
    tails: Array


def off_the_edges(theta: Array) -> Array:
    """Draws that rounded to 0 or 1, moved to the nearest number with a finite log density."""
    return np.clip(theta, np.finfo(float).tiny, np.nextafter(1, 0))


def log_probability(theta: Array, values: Any) -> Array:
    """Rows of flips under a batch of coins: (draws, rows, groups)."""
    if not sparse.issparse(values):
        heads, tails = zero_missing(values), zero_missing(1 - values)
        return count_log_probability(heads, theta) + count_log_probability(tails, 1 - theta)
    # A sparse row's tails are all the columns less its heads.
    certain = theta == 1
    log_tails = np.log1p(-np.where(certain, 0, theta))
    total = count_log_probability(values, theta) - project(values, log_tails)
    total += log_tails.sum(axis=-1)[:, None]
    if certain.any():
        total[project(values, certain.astype(float)) < certain.sum(axis=-1)[:, None]] = -np.inf
    return total


@dataclass(frozen=True, eq=False)
class BetaPosterior(ClosedForm):
    alpha: Array
    beta: Array
    evidence: Any = None

    def marginals(self) -> dict[str, Marginal]:
        return {"theta": BetaMarginal(self.alpha, self.beta)}

    def mode(self) -> Point:
        alpha, beta = self.alpha, self.beta
        exists = (alpha >= 1) & (beta >= 1) & (alpha + beta > 2)
        theta = np.where(exists, divide(alpha - 1, alpha + beta - 2), np.nan)
        notes = (
            *unbounded_notes(alpha < 1, beta < 1),
            Note("theta", (alpha == 1) & (beta == 1), "no MAP: the posterior is flat"),
            Note("theta", exists & ((alpha == 1) | (beta == 1)), "MAP on the boundary"),
        )
        return Point({"theta": theta}, notes)

    def sample(self, size: int, rng: np.random.Generator) -> Parameters:
        return {"theta": off_the_edges(rng.beta(self.alpha, self.beta, (size, *self.alpha.shape)))}

    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        alpha, beta = self.alpha[groups], self.beta[groups]
        return log_probability((alpha / (alpha + beta))[None], rows.values)[0]

    def log_evidence(self) -> Array:
        return np.asarray(self.evidence)

    def geometric_mean(self, parts: Any, shares: Array) -> "BetaPosterior":
        return BetaPosterior(average(parts, shares, "alpha"), average(parts, shares, "beta"))


def unbounded_notes(at_zero: Array, at_one: Array) -> tuple[Note, ...]:
    text = "no MAP: the posterior density is unbounded at "
    return (
        Note("theta", at_zero & ~at_one, text + "0"),
        Note("theta", at_one & ~at_zero, text + "1"),
        Note("theta", at_zero & at_one, text + "0 and at 1"),
    )


@storable("bernoulli_family")
@dataclass(frozen=True)
class BernoulliFamily(Family):
    """One probability of heads, ``theta``, for each group and column."""

    discrete = True

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return {"theta": (self.groups, self.columns)}

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return UNIT

    def statistics(self, rows: Rows) -> Flips:
        groups = len(self.groups)
        heads = rows.totals(zero_missing(rows.values), groups)
        if sparse.issparse(rows.values):
            tails = rows.totals(np.ones((len(rows), 1)), groups) - heads
            return Flips(heads, np.where(tails > 1e-12 * heads, tails, 0))
        return Flips(heads, rows.totals(zero_missing(1 - rows.values), groups))

    def resolve(self, prior: Prior | None, statistics: Flips) -> Prior:
        prior = Beta(1, 1) if prior is None else only_entry(prior, "theta")
        if self._beta(prior) is None:
            self._truncated(prior).check()
        return prior

    def _truncated(self, prior: Prior) -> TruncatedPrior:
        return TruncatedPrior(AS_BETA.get(prior, prior), "theta", self.shape("theta"), UNIT)

    def _beta(self, prior: Prior) -> tuple[Array, Array] | None:
        prior = prior if isinstance(prior, Beta) else AS_BETA.get(prior, prior)
        if not isinstance(prior, Beta):
            return None
        shape = self.shape("theta")
        return broadcast(prior.alpha, shape, prior), broadcast(prior.beta, shape, prior)

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        density = self._truncated(prior).log_density(parameters["theta"])
        # SciPy's uniform Beta wobbles by one rounding error, which would pass for information.
        return {"theta": sum_trailing(density) * (AS_BETA.get(prior, prior) != Beta(1, 1))}

    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        if beta := self._beta(prior):
            return BetaPosterior(*beta).sample(size, rng)
        theta = self._truncated(prior).sample(size, rng)
        return {} if theta is None else {"theta": off_the_edges(theta)}

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        return log_probability(parameters["theta"], rows.values)

    def log_likelihood(self, parameters: Parameters, statistics: Flips) -> Array:
        return sum_trailing(
            flip_log_likelihood(statistics.heads, statistics.tails, parameters["theta"])
        )

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        theta = parameters["theta"][:, rows.groups]
        return (rng.random(theta.shape) < theta).astype(np.int64)

    def maximum_likelihood(self, prior: Prior, statistics: Flips) -> Point:
        heads, tails = statistics.heads, statistics.tails
        trials = heads + tails
        theta = divide(heads, trials)
        boundary = (trials > 0) & ((heads == 0) | (tails == 0))
        error = np.where(boundary, np.nan, np.sqrt(divide(theta * (1 - theta), trials)))
        notes = (
            Note("theta", trials == 0, "no MLE: no data"),
            Note("theta", boundary, "MLE on the boundary, so it has no standard error"),
        )
        best = flip_log_likelihood(heads, tails, np.nan_to_num(theta)).sum()
        return Point({"theta": theta}, notes, {"theta": error}, float(best))

    def conjugate(self, prior: Prior, statistics: Flips) -> ClosedForm | None:
        if isinstance(prior, Mixture):
            return mixed_priors.posterior(self, prior, statistics)
        if (beta := self._beta(prior)) is None:
            return None
        heads, tails = statistics.heads, statistics.tails
        evidence = log_rising(beta[0], heads) + log_rising(beta[1], tails)
        evidence -= log_rising(beta[0] + beta[1], heads + tails)
        return BetaPosterior(beta[0] + heads, beta[1] + tails, evidence)

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array:
        if beta := self._beta(prior):
            return BetaMarginal(beta[0][index], beta[1][index]).log_density(grid)
        return self._truncated(prior).curve(index, grid)

    def likelihood_curve(
        self, prior: Prior, statistics: Flips, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array:
        return flip_log_likelihood(statistics.heads[index], statistics.tails[index], grid)

    def worth(self, prior: Prior, statistics: Flips) -> Parameters:
        if beta := self._beta(prior):
            return {"theta": beta[0] + beta[1]}
        mean, variance = self._truncated(prior).moments()
        return {"theta": mean * (1 - mean) / variance - 1}

    def sceptic(
        self,
        prior: Prior,
        statistics: Flips,
        parameter: str,
        index: Any,
        mean: float,
        strength: float,
    ) -> Prior:
        return Beta(mu=mean, nu=strength)

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters:
        return {
            "theta": divide(truth["theta"] * (1 - truth["theta"]), rows.sizes(len(self.groups)))
        }

    def existence(self, prior: Prior, statistics: Flips) -> Existence:
        restricted, heads, tails = self._truncated(prior), statistics.heads, statistics.tails
        flat = (heads + tails == 0) & isinstance(prior, Uniform)
        unbounded = unbounded_notes(
            heads + restricted.power_at(0) < 0, tails + restricted.power_at(1) < 0
        )
        return Existence(no_mode=(*unbounded, Note("theta", flat, "no MAP: the posterior is flat")))

    def independent_cells(self, prior: Prior) -> tuple[int, ...]:
        return self.shape("theta")

    def starts(self, prior: Prior, statistics: Flips) -> list[Parameters]:
        heads, tails = statistics.heads, statistics.tails
        restricted = self._truncated(prior)
        starts = [restricted.inside((heads + 0.5) / (heads + tails + 1))]
        if self._beta(prior) is None:
            starts += restricted.centres(starts[0])
            if np.any(heads * tails == 0):  # a mode may then lie on the boundary
                starts.append(restricted.inside((heads + 1e-6) / (heads + tails + 2e-6)))
        return [{"theta": theta} for theta in starts]

    def target(self, prior: Prior, statistics: Flips, around: Parameters) -> Target:
        beta = self._beta(prior)
        restricted = (
            self._truncated(prior)
            if beta is None
            else TruncatedPrior(Flat(), "theta", self.shape("theta"), UNIT)
        )
        alpha, beta_ = beta or (np.ones(restricted.shape),) * 2
        data = {"heads": statistics.heads, "tails": statistics.tails, "alpha": alpha, "beta": beta_}
        return Target(
            build_terms,
            {"theta": restricted.coordinate(special.logit, around["theta"], LOGIT_REACH)},
            data | restricted.graph_data(),
            lambda position: {"theta": off_the_edges(special.expit(position["theta"]))},
            (restricted.kind,),
        )

    def add_to_model(self, prior: Prior, statistics: Flips, rows: Rows, observed: str) -> None:
        start = self.starts(prior, statistics)[0]["theta"]
        theta = self._truncated(prior).add_to_model("theta", self.axes()["theta"], start)
        observe_cells(observed, lazy.pm.Bernoulli, rows, self.columns, p=theta[rows.groups])


def flip_log_likelihood(heads: Array, tails: Array, theta: Array) -> Array:
    return special.xlogy(heads, theta) + special.xlog1py(tails, -theta)


def build_terms(position: Tensors, data: Tensors, kind: Any) -> Terms:
    """A Beta prior enters through log odds, which stay exact where ``theta`` would round to 1."""
    pt, log_odds = lazy.pt, position["theta"]
    log_heads, log_tails = -pt.softplus(-log_odds), -pt.softplus(log_odds)
    beta_prior = ((data["alpha"] - 1) * log_heads + (data["beta"] - 1) * log_tails).sum()
    return Terms(
        (data["heads"] * log_heads + data["tails"] * log_tails).sum(),
        beta_prior + prior_term(kind, "theta", pt.sigmoid(log_odds), data),
        (log_heads + log_tails).sum(),
    )
