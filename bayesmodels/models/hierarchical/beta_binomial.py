"""Many coins whose probabilities share a Beta distribution (Gelman et al., BDA3, section 5.3)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, as_batch, divide
from bayesmodels.core.counts import BetaBinomialCounts
from bayesmodels.core.estimates import Existence, Point
from bayesmodels.core.integrands import Place
from bayesmodels.core.log_counts import log_rising
from bayesmodels.core.marginals import BetaMarginal, Marginal
from bayesmodels.core.new_values import NewValue
from bayesmodels.core.notes import Code, no_mle
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.observed import Observed
from bayesmodels.core.parameters import POSITIVE, Support
from bayesmodels.core.protocols import DirectMLE, Index
from bayesmodels.core.targets import Coordinate, Target, Tensors, Terms, padded_length
from bayesmodels.data.rows import Rows
from bayesmodels.errors import LimitError, UndefinedError
from bayesmodels.models.coin.family import flip_log_likelihood, off_the_edges
from bayesmodels.models.hierarchical.family import HierarchicalFamily, HierarchicalProblem
from bayesmodels.models.shared.cells import Cell, Starts
from bayesmodels.models.shared.poles import with_poles
from bayesmodels.models.shared.scalars import Likelihood, log_rising_graph
from bayesmodels.models.shared.truncated_prior import TruncatedPrior
from bayesmodels.models.shared.user_graph import custom_prior, observe, with_known_effects
from bayesmodels.priors import Flat, HalfStudentT, Prior, SizePower

SIZES = np.logspace(-3, 9, 49)  # of alpha + beta, on which the profile likelihood is scouted
MAX_PREDICTED_TRIALS = 1_000  # each is a term in a sum, at every point of the grid


@dataclass(frozen=True)
class BetaBinomialFamily(HierarchicalFamily):
    """A row's value is its heads, and its ``known`` number its trials."""

    theta_support = Support.PROBABILITY
    hyperparameters = {"alpha": Support.POSITIVE, "beta": Support.POSITIVE}
    pooled_mean, spreads = "alpha / (alpha + beta)", ("icc",)
    discrete = True
    known_name = "trials"

    def problem(self, observed: Observed, prior: Prior | None) -> "BetaBinomialProblem":
        kind = SizePowerProblem if isinstance(prior, SizePower) else BetaBinomialProblem
        return kind(observed, prior)

    def counts(self, rows: Rows) -> tuple[Array, Array]:
        """Heads and tails by group."""
        heads = self.by_group(rows, rows.values[:, 0])
        return heads, self.by_group(rows, rows.knowns) - heads

    def one_row_each(self, rows: Rows) -> Rows:
        heads, tails = self.counts(rows)
        return Rows(heads[:, None], np.arange(len(heads)), None, heads + tails)

    def with_latent(
        self, parameters: Parameters, rows: Rows | None, rng: np.random.Generator
    ) -> Parameters:
        heads, tails = np.zeros((2, len(self.groups))) if rows is None else self.counts(rows)
        theta = rng.beta(parameters["alpha"] + heads, parameters["beta"] + tails)
        return parameters | {"theta": off_the_edges(theta)}

    def pooling_extremes(self, rows: Rows) -> dict[str, tuple[Array, Marginal]]:
        heads, tails = self.counts(rows)
        pairs = {"none": (heads, tails), "complete": (heads.sum(), tails.sum())}
        return {
            name: (divide(up, up + down), BetaMarginal(up + 0.5, down + 0.5))
            for name, (up, down) in pairs.items()
        }

    def row_constant(self, rows: Rows) -> Array:
        heads, trials = rows.values[:, 0], rows.knowns
        return np.nan_to_num(-np.log1p(trials) - special.betaln(heads + 1, trials - heads + 1))

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        tails = rows.knowns[:, None] - rows.values
        return flip_log_likelihood(
            np.nan_to_num(rows.values), np.nan_to_num(tails), parameters["theta"][:, None]
        )

    def pointwise(self, parameters: Parameters, rows: Rows) -> Array:
        alpha, beta, heads, trials = (
            parameters["alpha"],
            parameters["beta"],
            rows.values[:, 0],
            rows.knowns,
        )
        kernel = (
            log_rising(alpha, heads)
            + log_rising(beta, trials - heads)
            - log_rising(alpha + beta, trials)
        )
        return kernel + self.row_constant(rows)

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        return rng.binomial(rows.knowns.astype(np.int64), parameters["theta"][:, rows.groups])[
            ..., None
        ]


class BetaBinomialProblem(HierarchicalProblem[BetaBinomialFamily], DirectMLE):
    """With one prior for ``alpha``, and one for ``beta``."""

    @cached_property
    def _counts(self) -> tuple[Array, Array]:
        return self.family.counts(self.statistics)

    @property
    def abbreviations(self) -> dict[str, str]:
        """The correlation of two outcomes in one group."""
        return {"icc": "1 / (1 + alpha + beta)"}

    def defaults(self) -> dict[str, Any]:
        return dict.fromkeys(self.ranges, HalfStudentT(3, 100))

    def completed(self, batch: Parameters) -> Parameters:
        (heads, tails), size = self._counts, batch["alpha"] + batch["beta"]
        with np.errstate(invalid="ignore"):
            return batch | {"theta": (batch["alpha"] + heads) / (size + heads + tails)}

    def conditional(self, group: int | None, batch: Parameters) -> BetaMarginal:
        heads, tails = (0 if group is None else each[group] for each in self._counts)
        return BetaMarginal(batch["alpha"][:, 0] + heads, batch["beta"][:, 0] + tails)

    def new_value(self, batch: Parameters, new: NewValue) -> Marginal:
        if new.known > MAX_PREDICTED_TRIALS:
            raise LimitError(
                f"A hierarchical coin predicts {MAX_PREDICTED_TRIALS:,} trials at most. Use fewer."
            )
        theta = self.conditional(new.group, batch)
        return BetaBinomialCounts(new.known, theta.alpha, theta.beta)

    def log_density_of(self, rows: Rows, theta: BetaMarginal) -> Array:
        shapes = {"alpha": theta.alpha[:, None], "beta": theta.beta[:, None]}
        return self.family.pointwise(shapes, rows) - self.family.row_constant(rows)

    def likelihood_curve(self, parameter: str, index: Index, grid: Array) -> Array | None:
        if parameter != "theta":
            return None
        return flip_log_likelihood(self._counts[0][index], self._counts[1][index], grid)

    @cached_property
    def _profile(self) -> tuple[Array, list[Parameters]]:
        """The highest log likelihood at each of ``SIZES``, and where it is."""

        def at(log_odds: float, size: float) -> Parameters:
            return {
                "alpha": np.full(1, size * special.expit(log_odds)),
                "beta": np.full(1, size * special.expit(-log_odds)),
            }

        def loss(log_odds: float, size: float) -> float:
            return -float(self.log_likelihood(as_batch(at(log_odds, size)))[0])

        found = [
            optimize.minimize_scalar(loss, bounds=(-30, 30), args=(size,), options={"xatol": 1e-6})
            for size in SIZES
        ]
        return -np.array([each.fun for each in found]), [
            at(each.x, size) for each, size in zip(found, SIZES, strict=True)
        ]

    def direct_mle(self) -> Point | None:
        """Only where there is none: alpha + beta runs to infinity, or to 0."""
        (heads, tails), nothing = self._counts, np.full(1, np.nan)
        if self.fixed:
            return None
        pooled = heads.sum() / (heads.sum() + tails.sum())
        best = stats.binom.logpmf(heads, heads + tails, pooled).sum()
        if not np.any(heads * tails):
            theta, best, reason = heads * np.nan, np.nan, "no group has both heads and tails"
        elif self._profile[0].max() < best + 1e-7:
            theta = heads * 0 + pooled
            reason = "the groups differ no more than by chance, so alpha + beta runs to infinity"
        else:
            return None
        values = {"theta": theta, "alpha": nothing, "beta": nothing}
        notes = (no_mle(name, np.isnan(v), Code.AT_INFINITY, reason) for name, v in values.items())
        return Point(values, tuple(notes), dict.fromkeys(values, nothing), best)

    def _powers(self) -> tuple[float, float]:
        """The order of the posterior's upper tail in alpha + beta, and its power near 0 plus 1."""
        heads, tails = self._counts
        order, near_zero = float(np.sum([self.decay(name) for name in self.ranges])) - 2, 1
        for name, others in (("alpha", tails), ("beta", heads)):
            order = min(order, float(self.decay(name)[0]) + others.sum() - 1)
            near_zero = min(near_zero, 1 - self.in_variance(name))
        return order, near_zero

    def existence(self) -> Existence:
        """As alpha + beta grows the likelihood levels off, so the prior alone decides the tail."""
        order, near_zero = self._powers()
        if order <= 0 or near_zero <= 0:
            reason = (
                "it falls too slowly as alpha + beta grows"
                if order <= 0
                else "too few groups have both heads and tails"
            )
            raise UndefinedError(
                f"The posterior is improper under this prior, or all but so: {reason}. Use priors "
                "such as {'alpha': 'HalfNormal(10)', 'beta': 'HalfNormal(10)'}."
            )
        known = Existence(dict.fromkeys(self.ranges, np.array(order)))
        return with_poles(known, self, self.free.values())

    def starts_near_data(self) -> list[Parameters]:
        heights, points = self._profile
        places = np.argmax(heights - 0.5 * abs(np.log(SIZES))), np.argmax(heights[:-12])
        return [{name: np.maximum(v, 1e-3) for name, v in points[at].items()} for at in places]

    def likelihood_graph(self, around: Parameters) -> tuple[Likelihood, dict[str, Any]]:
        groups = len(self.family.groups)
        heads, tails = (np.pad(each, (0, padded_length(groups) - groups)) for each in self._counts)
        data = {"heads": heads, "tails": tails, "alpha": around["alpha"], "beta": around["beta"]}
        return _log_likelihood, data

    def add_to_model(self, rows: Rows) -> None:
        shapes = {name: value[0] for name, value in self.add_priors().items()}
        theta = lazy.pm.Beta("theta", **shapes, dims=self.family.groups.name)
        with_known_effects(lazy.pm.modelcontext(None), {"theta": True})
        arguments = {"n": rows.knowns.astype(int), "p": theta[rows.groups]}
        observe(self.name, lazy.pm.Binomial, rows.values[:, 0], None, OBSERVATION, **arguments)


class SizePowerProblem(BetaBinomialProblem):
    """The joint prior is a density of log(alpha) and log(beta), as its MAP is the mode there."""

    def resolve(self, prior: Prior | None) -> Prior:
        assert prior is not None
        return prior

    @cached_property
    def free(self) -> dict[str, TruncatedPrior]:
        return {}

    @cached_property
    def fixed(self) -> Parameters:
        return {}

    @property
    def improper(self) -> list[str]:
        return list(self.ranges)

    def log_prior(self, batch: Parameters) -> Parameters:
        alpha, beta = batch["alpha"][:, 0], batch["beta"][:, 0]
        return {"alpha": self.prior.power * np.log(alpha + beta) + np.log(alpha * beta)}

    def _powers(self) -> tuple[float, float]:
        heads, tails = self._counts
        return -self.prior.power - 2, self.prior.power + 2 + np.count_nonzero(heads * tails)

    def cell(
        self, place: Place, family: BetaBinomialFamily, statistics: Any, starts: Starts, unit: float
    ) -> Cell:
        return replace(
            super().cell(place, family, statistics, starts, unit),
            priors={name: TruncatedPrior(Flat(), name, (1,), POSITIVE) for name in self.ranges},
            log_prior=self.total_log_prior,
            powers=dict.fromkeys(self.ranges, 0),
            has_diagonal_tail=True,
        )

    def target(self, around: Parameters) -> Target:
        def constrain(position: Parameters) -> Parameters:
            steps = _from_odds_and_size(position, around, np)
            return self.completed({name: around[name] * np.exp(steps[name]) for name in steps})

        coordinates = {name: Coordinate(np.zeros(1), reach=100) for name in ("odds", "size")}
        data = self.likelihood_graph(around)[1] | {"power": self.prior.power}
        return Target(_size_power_terms, coordinates, data, constrain)

    def add_priors(self) -> Tensors:
        """In the mean and the size, the prior is a product."""
        start, axes = self.starts()[0], self.parameters["alpha"].axes
        transforms, power = lazy.pm.distributions.transforms, self.prior.power + 1
        total = start["alpha"] + start["beta"]
        share = start["alpha"] / total
        mean = custom_prior("mean", axes, share, lambda value: value * 0, transforms.logodds)
        size = custom_prior("size", axes, total, lambda x: power * lazy.pt.log(x), transforms.log)
        shapes = {"alpha": mean * size, "beta": (1 - mean) * size}
        return {name: lazy.pm.Deterministic(name, v[0])[None] for name, v in shapes.items()}


def _log_likelihood(position: Tensors, data: Tensors) -> Tensor:
    alpha, beta = (data[name] * lazy.pt.exp(position[name]) for name in ("alpha", "beta"))
    heads, tails = data["heads"], data["tails"]
    return (
        log_rising_graph(alpha, heads)
        + log_rising_graph(beta, tails)
        - log_rising_graph(alpha + beta, heads + tails)
    ).sum()


def _from_odds_and_size(position: Any, around: Any, library: Any) -> Any:
    """Steps in log(alpha / beta) and log(alpha + beta), nearly independent, in each log."""
    share = around["alpha"] / (around["alpha"] + around["beta"])
    beta = position["size"] - library.log1p(share * library.expm1(position["odds"]))
    return {"alpha": beta + position["odds"], "beta": beta}


def _size_power_terms(position: Tensors, data: Tensors) -> Terms:
    steps = _from_odds_and_size(position, data, lazy.pt)
    log_prior = (data["power"] * position["size"] + steps["alpha"] + steps["beta"]).sum()
    return Terms(_log_likelihood(steps, data), log_prior, 0.0)
