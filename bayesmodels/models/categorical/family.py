"""Labels: the categorical likelihood, and its conjugate Dirichlet prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, divide, log, sum_trailing
from bayesmodels.core.family import (
    ALL_GROUPS,
    ClosedForm,
    Family,
    Groups,
    Note,
    Point,
    Statistics,
    average,
    only_entry,
)
from bayesmodels.core.log_counts import log_rising
from bayesmodels.core.marginals import BetaMarginal, Marginal
from bayesmodels.core.targets import Coordinate, Target, Tensors, Terms
from bayesmodels.data.labels import Axis, Label
from bayesmodels.data.rows import Rows
from bayesmodels.errors import PriorError, show
from bayesmodels.models.coin.family import flip_log_likelihood
from bayesmodels.models.shared import mixed_priors
from bayesmodels.models.shared.truncated_prior import UNIT
from bayesmodels.models.shared.user_graph import (
    OBSERVATION,
    cell_dims,
    named_dims,
    observe,
    visible,
)
from bayesmodels.priors import Dirichlet, Flat, Jeffreys, Prior
from bayesmodels.priors.base import broadcast
from bayesmodels.storage.codec import storable

AS_DIRICHLET = {Flat(): Dirichlet(1), Jeffreys(): Dirichlet(0.5)}


@storable("tallies")
@dataclass(frozen=True, eq=False)
class Tallies(Statistics):
    """Weighted counts of shape (groups, categories)."""

    counts: Array


def log_beta_function(concentration: Array) -> Array:
    return special.gammaln(concentration).sum(axis=-1) - special.gammaln(concentration.sum(axis=-1))


def sample_dirichlet(concentration: Array, size: int, rng: np.random.Generator) -> Array:
    """Draws along the last axis. Gamma(a) is Gamma(a + 1) U^(1/a), whose log cannot underflow."""
    shape = (size, *concentration.shape)
    logs = np.log(rng.standard_gamma(concentration + 1, shape))
    logs -= rng.standard_exponential(shape) / concentration
    return np.maximum(special.softmax(logs, axis=-1), np.finfo(float).tiny)


def look_up(probabilities: Array, codes: Array) -> Array:
    """The log probability of each code, 0 where it is missing: (draws, rows, groups)."""
    padded = np.pad(log(probabilities), [(0, 0), (0, 0), (0, 1)]).mT
    return padded[:, np.nan_to_num(codes[:, 0], nan=-1).astype(np.intp)]


@dataclass(frozen=True, eq=False)
class DirichletPosterior(ClosedForm):
    """The evidence needs the ``prior``'s concentration, and the likelihood's ``constant``."""

    concentration: Array
    prior: Array | None = None
    constant: Any = 0.0
    notes: tuple[Note, ...] = ()

    def marginals(self) -> dict[str, Marginal]:
        total = self.concentration.sum(axis=-1, keepdims=True)
        return {"p": BetaMarginal(self.concentration, total - self.concentration)}

    def mode(self) -> Point:
        excess = self.concentration - 1
        if excess.shape[-1] == 1:
            return Point({"p": np.ones_like(excess)})
        unbounded = np.any(excess < 0, axis=-1, keepdims=True)
        total = excess.sum(axis=-1, keepdims=True)
        p = np.where(unbounded, np.nan, divide(excess, total))
        notes = (
            Note(
                "p",
                unbounded,
                "no MAP: the posterior density is unbounded where an unseen category has "
                "probability 0",
            ),
            Note("p", ~unbounded & (total == 0), "no MAP: the posterior is flat"),
            Note("p", (p == 0) | (p == 1), "MAP on the boundary"),
        )
        return Point({"p": p}, notes)

    def sample(self, size: int, rng: np.random.Generator) -> Parameters:
        return {"p": sample_dirichlet(self.concentration, size, rng)}

    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        own = self.concentration[groups]
        return look_up((own / own.sum(axis=-1, keepdims=True))[None], rows.values)[0]

    def log_evidence(self) -> Array | None:
        if self.prior is None:
            return None
        counts = self.concentration - self.prior
        total = log_rising(self.prior.sum(axis=-1), counts.sum(axis=-1))
        return np.asarray(log_rising(self.prior, counts).sum(axis=-1) - total + self.constant)

    def geometric_mean(self, parts: Any, shares: Array) -> "DirichletPosterior":
        return DirichletPosterior(average(parts, shares, "concentration"))


@storable("categorical_family")
@dataclass(frozen=True)
class CategoricalFamily(Family):
    """One column of labels, as positions on the axis ``categories``, with probabilities ``p``."""

    categories: Axis = Axis("category")
    name: str = "p"

    discrete = True

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return {"p": (self.groups, self.categories)}

    def public_name(self, parameter: str) -> str:
        return self.name

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return UNIT

    def states(self) -> Sequence[tuple[Label, ...]]:
        return [self.categories.labels]

    def simplexes(self) -> set[str]:
        return {"p"}

    def count_free(self, prior: Prior) -> int:
        return len(self.groups) * (self.shape("p")[1] - 1)

    def statistics(self, rows: Rows) -> Tallies:
        groups, size = self.shape("p")
        known = ~np.isnan(rows.values[:, 0])
        rows = rows if known.all() else rows[known]
        cells = rows.groups * size + rows.values[:, 0].astype(np.intp)
        counts = np.bincount(cells, rows.weight, minlength=groups * size)
        return Tallies(counts.reshape(groups, size).astype(float))

    def union(self, other: Self) -> Self:
        return replace(super().union(other), categories=self.categories.union(other.categories))

    def embed(self, part: Any, wider: Self) -> Any:
        part = super().embed(part, wider)
        positions = wider.categories.positions(self.categories.labels)
        if isinstance(part, Rows):
            codes = np.nan_to_num(part.values, nan=-1).astype(np.intp)
            return replace(part, values=np.append(positions, np.nan)[codes])
        if isinstance(part, Tallies):
            counts = np.zeros(wider.shape("p"))
            counts[:, positions] = part.counts
            return Tallies(counts)
        return part

    def resolve(self, prior: Prior | None, statistics: Tallies) -> Prior:
        prior = Dirichlet(1) if prior is None else only_entry(prior, "p")
        for each in mixed_priors.components(prior):
            self.concentration(each)
        return prior

    def concentration(self, prior: Prior) -> Array:
        dirichlet = AS_DIRICHLET.get(prior, prior) if isinstance(prior, Prior) else prior
        if not isinstance(dirichlet, Dirichlet):
            raise PriorError(
                f"{show(prior)} cannot be the prior of category probabilities. "
                "Use a Dirichlet, Flat or Jeffreys."
            )
        return broadcast(dirichlet.a, self.shape("p"), prior)

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        if mixed_priors.is_joint(prior):
            return mixed_priors.log_prior(self, prior, parameters)
        concentration = self.concentration(prior)
        kernel = sum_trailing(special.xlogy(concentration - 1, parameters["p"]))
        return {"p": kernel - log_beta_function(concentration).sum()}

    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        if mixed_priors.is_joint(prior):
            return mixed_priors.sample_prior(self, prior, size, rng)
        return {"p": sample_dirichlet(self.concentration(prior), size, rng)}

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        return look_up(parameters["p"], rows.values)

    def log_likelihood(self, parameters: Parameters, statistics: Tallies) -> Array:
        return sum_trailing(special.xlogy(statistics.counts, parameters["p"]))

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        cumulative = parameters["p"].cumsum(axis=-1)
        uniform = rng.random((len(cumulative), len(rows)))
        codes, last = np.zeros(uniform.shape, np.int64), len(self.categories) - 1
        draws = np.arange(len(cumulative))[:, None]
        for bit in reversed(range(last.bit_length())):  # a binary search of every row at once
            further = np.minimum(codes + 2**bit, last)
            codes = np.where(uniform > cumulative[draws, rows.groups, further - 1], further, codes)
        return codes[..., None]

    def maximum_likelihood(self, prior: Prior, statistics: Tallies) -> Point:
        total = statistics.counts.sum(axis=-1, keepdims=True)
        p = divide(statistics.counts, total)
        boundary = (p == 0) | (p == 1)
        error = np.where(boundary, np.nan, np.sqrt(divide(p * (1 - p), total)))
        notes = (
            Note("p", total == 0, "no MLE: no data"),
            Note("p", boundary, "MLE on the boundary, so it has no standard error"),
        )
        best = self.log_likelihood({"p": np.nan_to_num(p)[None]}, statistics)[0]
        return Point({"p": p}, notes, {"p": error}, float(best))

    def conjugate(self, prior: Prior, statistics: Tallies) -> ClosedForm | None:
        if mixed_priors.is_joint(prior):
            return mixed_priors.posterior(self, prior, statistics)
        concentration = self.concentration(prior)
        return DirichletPosterior(concentration + statistics.counts, concentration)

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        if mixed_priors.is_joint(prior):
            return mixed_priors.prior_curve(self, prior, parameter, index, grid)
        concentration = self.concentration(prior)
        own = concentration[index]
        return BetaMarginal(own, concentration[index[0]].sum() - own).log_density(grid)

    def likelihood_curve(
        self, prior: Prior, statistics: Tallies, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array:
        own = statistics.counts[index]
        return flip_log_likelihood(own, statistics.counts[index[0]].sum() - own, grid)

    def worth(self, prior: Prior, statistics: Tallies) -> Parameters:
        return (
            {}
            if mixed_priors.is_joint(prior)
            else {"p": self.concentration(prior).sum(-1, keepdims=True)}
        )

    def sceptic(
        self,
        prior: Prior,
        statistics: Tallies,
        parameter: str,
        index: Any,
        mean: float,
        strength: float,
    ) -> Prior:
        size = self.shape("p")[1]
        return Dirichlet(
            strength * np.where(np.arange(size) == index[-1], mean, (1 - mean) / max(size - 1, 1))
        )

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters:
        trials = self.statistics(rows).counts.sum(axis=-1, keepdims=True)
        return {"p": divide(truth["p"] * (1 - truth["p"]), trials)}

    def independent_cells(self, prior: Prior) -> tuple[int, ...]:
        return () if mixed_priors.is_joint(prior) else (len(self.groups),)

    def starts(self, prior: Prior, statistics: Tallies) -> list[Parameters]:
        sums = [
            self.concentration(each) + statistics.counts for each in mixed_priors.components(prior)
        ]
        return [{"p": each / each.sum(axis=-1, keepdims=True)} for each in sums]

    def target(self, prior: Prior, statistics: Tallies, around: Parameters) -> Target:
        concentration = np.array(
            [self.concentration(each) for each in mixed_priors.components(prior)]
        )
        constant = np.log(getattr(prior, "w", 1)) - log_beta_function(concentration).sum(axis=-1)
        return Target(
            build_terms,
            {"sticks": Coordinate(to_sticks(around["p"]))},
            {"counts": statistics.counts, "concentration": concentration, "constant": constant},
            lambda position: {"p": from_sticks(position["sticks"])},
        )

    def add_probabilities(self, prior: Prior) -> Any:
        mixed_priors.refuse_graph(prior)
        axes = self.axes()["p"]
        concentration = visible(self.concentration(prior), axes)
        return lazy.pm.Dirichlet(self.name, concentration, dims=named_dims(axes)).reshape(
            self.shape("p")
        )

    def add_to_model(self, prior: Prior, statistics: Tallies, rows: Rows, observed: str) -> None:
        known = ~np.isnan(rows.values[:, 0])
        dims, rows = OBSERVATION if known.all() else cell_dims(observed, known.sum()), rows[known]
        p = self.add_probabilities(prior)[rows.groups]
        observe(
            observed, lazy.pm.Categorical, rows.values[:, 0].astype(int), rows.weight, dims, p=p
        )


# Stick breaking: each coordinate is the log odds of a category against all those after it.
# Under a Dirichlet the coordinates are independent, which suits NUTS.


def to_sticks(p: Array) -> Array:
    later = np.cumsum(p[..., ::-1], axis=-1)[..., -2::-1] if p.shape[-1] > 1 else p[..., :0]
    return np.log(p[..., :-1] / later)


def from_sticks(sticks: Array) -> Array:
    edge = np.zeros((*sticks.shape[:-1], 1))
    taken = np.concatenate([special.log_expit(sticks), edge], axis=-1)
    left = np.concatenate([edge, special.log_expit(-sticks).cumsum(axis=-1)], axis=-1)
    return np.maximum(np.exp(taken + left), np.finfo(float).tiny)


def stick_log_probabilities(sticks: Any) -> Any:
    """The graph of log(p). Its sum is also the log Jacobian of stick breaking."""
    pt, size = lazy.pt, sticks.type.shape[-1]
    taken, left = np.eye(size, size + 1), np.triu(np.ones((size, size + 1)), 1)
    return -pt.softplus(-sticks) @ taken - pt.softplus(sticks) @ left


def build_terms(position: Tensors, data: Tensors) -> Terms:
    log_p = stick_log_probabilities(position["sticks"])
    priors = ((data["concentration"] - 1) * log_p).sum(axis=(1, 2)) + data["constant"]
    return Terms((data["counts"] * log_p).sum(), lazy.pt.logsumexp(priors), log_p.sum())
