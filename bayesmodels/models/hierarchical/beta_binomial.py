"""Many coins whose probabilities share a Beta distribution (Gelman et al., BDA3, section 5.3)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, as_batch, take
from bayesmodels.core.family import Existence, Note, Point
from bayesmodels.core.log_counts import log_rising
from bayesmodels.core.targets import Coordinate, Target, Tensors, Terms, padded_length
from bayesmodels.data.rows import Rows
from bayesmodels.errors import UndefinedError
from bayesmodels.models.coin.family import flip_log_likelihood, off_the_edges
from bayesmodels.models.hierarchical.family import HierarchicalFamily
from bayesmodels.models.shared.scalars import Likelihood, log_rising_graph
from bayesmodels.models.shared.truncated_prior import POSITIVE, UNIT
from bayesmodels.models.shared.user_graph import OBSERVATION, custom_prior, observe
from bayesmodels.priors import HalfStudentT, Prior, SizePower
from bayesmodels.storage.codec import storable

SIZES = np.logspace(-3, 9, 49)  # of alpha + beta, on which the profile likelihood is scouted


@storable("beta_binomial_family")
@dataclass(frozen=True)
class BetaBinomialFamily(HierarchicalFamily):
    """A row's value is its heads, and its ``known`` number its trials."""

    ranges = {"alpha": POSITIVE, "beta": POSITIVE}
    discrete = True

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return self.ranges.get(parameter, UNIT)

    def counts(self, rows: Rows) -> tuple[Array, Array]:
        """Heads and tails by group."""
        heads = self.by_group(rows, rows.values[:, 0])
        return heads, self.by_group(rows, rows.knowns) - heads

    def consolidated(self, rows: Rows) -> Rows:
        heads, tails = self.counts(rows)
        return Rows(heads[:, None], np.arange(len(heads)), None, heads + tails)

    # The default prior is joint. It is a density of log(alpha) and log(beta), as its MAP is the
    # mode there.

    def defaults(self, statistics: Rows) -> dict[str, Any]:
        return dict.fromkeys(self.ranges, HalfStudentT(3, 100))

    def resolve(self, prior: Prior | None, statistics: Rows) -> Prior:
        return prior if isinstance(prior, SizePower) else super().resolve(prior, statistics)

    def fixed(self, prior: Prior) -> Parameters:
        return {} if isinstance(prior, SizePower) else super().fixed(prior)

    def is_proper(self, prior: Prior) -> bool:
        return not isinstance(prior, SizePower) and super().is_proper(prior)

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        if not isinstance(prior, SizePower):
            return super().log_prior(prior, parameters)
        alpha, beta = parameters["alpha"][:, 0], parameters["beta"][:, 0]
        return {"alpha": prior.power * np.log(alpha + beta) + np.log(alpha * beta)}

    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        return {} if isinstance(prior, SizePower) else super().sample_prior(prior, size, rng)

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        return (
            None
            if isinstance(prior, SizePower)
            else super().prior_curve(prior, parameter, index, grid)
        )

    def sample_theta(
        self, parameters: Parameters, rows: Rows | None, rng: np.random.Generator
    ) -> Array:
        heads, tails = np.zeros((2, len(self.groups))) if rows is None else self.counts(rows)
        return off_the_edges(rng.beta(parameters["alpha"] + heads, parameters["beta"] + tails))

    def complete(self, point: Parameters, statistics: Rows) -> Parameters:
        heads, tails = self.counts(statistics)
        with np.errstate(invalid="ignore"):
            return point | {
                "theta": (point["alpha"] + heads) / (point["alpha"] + point["beta"] + heads + tails)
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

    def likelihood_curve(
        self, prior: Prior, statistics: Rows, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        heads, tails = self.counts(statistics)
        return (
            flip_log_likelihood(heads[index], tails[index], grid) if parameter == "theta" else None
        )

    def _profile(self, rows: Rows) -> tuple[Array, list[Parameters]]:
        """The highest log likelihood at each of ``SIZES``, and where it is."""

        def at(log_odds: float, size: float) -> Parameters:
            return {
                "alpha": np.full(1, size * special.expit(log_odds)),
                "beta": np.full(1, size * special.expit(-log_odds)),
            }

        def loss(log_odds: float, size: float) -> float:
            return -float(self.pointwise(as_batch(at(log_odds, size)), rows).sum())

        found = [
            optimize.minimize_scalar(loss, bounds=(-30, 30), args=(size,), options={"xatol": 1e-6})
            for size in SIZES
        ]
        return -np.array([each.fun for each in found]), [
            at(each.x, size) for each, size in zip(found, SIZES, strict=True)
        ]

    def maximum_likelihood(self, prior: Prior, statistics: Rows) -> Point | None:
        """Only where there is none: alpha + beta runs to infinity, or to 0."""
        (heads, tails), nothing = self.counts(statistics), np.full(1, np.nan)
        if self.fixed(prior):
            return None
        pooled = heads.sum() / (heads.sum() + tails.sum())
        best = stats.binom.logpmf(heads, heads + tails, pooled).sum()
        if not np.any(heads * tails):
            theta, best, reason = heads * np.nan, np.nan, "no group has both heads and tails"
        elif self._profile(statistics)[0].max() < best + 1e-7:
            theta, reason = (
                heads * 0 + pooled,
                "the groups differ no more than by chance, so alpha + beta runs to infinity",
            )
        else:
            return None
        notes = (
            Note(name, name != "theta" or np.isnan(theta), f"no MLE: {reason}")
            for name in self.axes()
        )
        return Point(
            {"theta": theta, "alpha": nothing, "beta": nothing},
            tuple(notes),
            dict.fromkeys(self.axes(), nothing),
            best,
        )

    def existence(self, prior: Prior, statistics: Rows) -> Existence:
        """As alpha + beta grows the likelihood levels off, so the prior alone decides the tail."""
        heads, tails = self.counts(statistics)
        if isinstance(prior, SizePower):
            order, near_zero = -prior.power - 2, prior.power + 2 + np.count_nonzero(heads * tails)
        else:
            order, near_zero = (
                float(np.sum([self.decay(prior, name) for name in self.ranges])) - 2,
                1,
            )
            for name, others in (("alpha", tails), ("beta", heads)):
                order = min(order, float(self.decay(prior, name)[0]) + others.sum() - 1)
                near_zero = min(near_zero, 1 - self.in_variance(prior, name))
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
        return Existence(dict.fromkeys(self.ranges, np.array(order)))

    def starts(self, prior: Prior, statistics: Rows) -> list[Parameters]:
        heights, points = self._profile(statistics)
        chosen = [
            points[int(np.argmax(heights - 0.5 * abs(np.log(SIZES))))],
            points[int(np.argmax(heights[:-12]))],
        ]
        chosen = [
            {name: np.maximum(value, 1e-3) for name, value in point.items()} for point in chosen
        ]
        chosen = chosen if isinstance(prior, SizePower) else self.spread_starts(prior, chosen)
        return [take(self.complete(as_batch(point), statistics), 0) for point in chosen]

    def likelihood(self, statistics: Rows, around: Parameters) -> tuple[Likelihood, dict[str, Any]]:
        padding = (0, padded_length(len(self.groups)) - len(self.groups))
        heads, tails = (np.pad(each, padding) for each in self.counts(statistics))
        return _log_likelihood, {
            "heads": heads,
            "tails": tails,
            "alpha": around["alpha"],
            "beta": around["beta"],
        }

    def target(self, prior: Prior, statistics: Rows, around: Parameters) -> Target:
        if not isinstance(prior, SizePower):
            return super().target(prior, statistics, around)

        def constrain(position: Parameters) -> Parameters:
            steps = _from_odds_and_size(position, around, np)
            return self.complete(
                {name: around[name] * np.exp(step) for name, step in steps.items()}, statistics
            )

        coordinates = {name: Coordinate(np.zeros(1), reach=100) for name in ("odds", "size")}
        return Target(
            _size_power_terms,
            coordinates,
            self.likelihood(statistics, around)[1] | {"power": prior.power},
            constrain,
        )

    def add_to_model(self, prior: Prior, statistics: Rows, rows: Rows, observed: str) -> None:
        pm = lazy.pm
        if isinstance(prior, SizePower):  # in the mean and the size it is a product
            start, axes, transforms = (
                self.starts(prior, statistics)[0],
                self.axes()["alpha"],
                pm.distributions.transforms,
            )
            total = start["alpha"] + start["beta"]
            mean = custom_prior(
                "mean", axes, start["alpha"] / total, lambda value: value * 0, transforms.logodds
            )
            size = custom_prior(
                "size",
                axes,
                total,
                lambda value: (prior.power + 1) * lazy.pt.log(value),
                transforms.log,
            )
            own = {
                "alpha": pm.Deterministic("alpha", (mean * size)[0]),
                "beta": pm.Deterministic("beta", ((1 - mean) * size)[0]),
            }
        else:
            own = {name: value[0] for name, value in self.add_priors(prior, statistics).items()}
        theta = pm.Beta("theta", **own, dims=self.groups.name)
        observe(
            observed,
            pm.Binomial,
            rows.values[:, 0],
            None,
            OBSERVATION,
            n=rows.knowns.astype(int),
            p=theta[rows.groups],
        )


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
