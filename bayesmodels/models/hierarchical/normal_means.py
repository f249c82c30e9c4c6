"""Estimates with known errors, whose true values share a normal (Gelman et al., BDA3, 5.4)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, as_batch, divide, take
from bayesmodels.core.family import Existence, Note
from bayesmodels.core.targets import Tensors, padded_length
from bayesmodels.data.rows import Rows
from bayesmodels.errors import UndefinedError
from bayesmodels.models.hierarchical.family import HierarchicalFamily
from bayesmodels.models.shared.scalars import Likelihood
from bayesmodels.models.shared.truncated_prior import POSITIVE, REAL
from bayesmodels.models.shared.user_graph import OBSERVATION, observe
from bayesmodels.priors import HalfStudentT, Normal, Prior
from bayesmodels.storage.codec import storable


@storable("normal_means_family")
@dataclass(frozen=True)
class NormalMeansFamily(HierarchicalFamily):
    """A row's value is its estimate, and its ``known`` number the standard error."""

    ranges = {"mu": REAL, "tau": POSITIVE}

    def estimates(self, rows: Rows) -> tuple[Array, Array]:
        """Each group's weighted estimate and standard error; NaN and infinite without data."""
        errors = rows.knowns
        precision = self.by_group(rows, (errors.min() / errors) ** 2)
        values = divide(
            self.by_group(rows, rows.values[:, 0] * (errors.min() / errors) ** 2), precision
        )
        return values, divide(errors.min(), np.sqrt(precision), np.inf)

    def consolidated(self, rows: Rows) -> Rows:
        if np.array_equal(rows.groups, np.arange(len(self.groups))):
            return rows
        values, errors = self.estimates(rows)
        return Rows(
            values[:, None],
            np.arange(len(values)),
            None,
            np.where(np.isnan(values), np.max(rows.knowns), errors),
        )

    def _seen(self, rows: Rows) -> tuple[Array, Array]:
        values, errors = self.estimates(rows)
        return values[~np.isnan(values)], errors[~np.isnan(values)]

    def defaults(self, statistics: Rows) -> dict[str, Any]:
        values, errors = self._seen(statistics)
        spread = np.hypot(values.std(), np.median(errors))
        return {"mu": Normal(values.mean(), 10 * spread), "tau": HalfStudentT(3, 2 * spread)}

    def _conditional(self, parameters: Parameters, rows: Rows | None) -> tuple[Array, Array]:
        """The mean and sd of theta."""
        values, errors = (
            (np.zeros(len(self.groups)), np.inf) if rows is None else self.estimates(rows)
        )
        mu, tau = parameters["mu"], parameters["tau"]
        with np.errstate(invalid="ignore"):
            own = (tau / np.hypot(tau, errors)) ** 2 + np.zeros_like(
                values
            )  # the share of the group's own estimate
            return mu + own * np.nan_to_num(values - mu), tau / np.hypot(
                1, tau / errors
            ) + np.zeros_like(values)

    def sample_theta(
        self, parameters: Parameters, rows: Rows | None, rng: np.random.Generator
    ) -> Array:
        return rng.normal(*self._conditional(parameters, rows))

    def complete(self, point: Parameters, statistics: Rows) -> Parameters:
        return point | {"theta": self._conditional(point, statistics)[0]}

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        density = stats.norm.logpdf(rows.values, parameters["theta"][:, None], rows.knowns[:, None])
        return np.where(np.isnan(rows.values), 0, density)

    def pointwise(self, parameters: Parameters, rows: Rows) -> Array:
        density = stats.norm.logpdf(
            rows.values[:, 0], parameters["mu"], np.hypot(parameters["tau"], rows.knowns)
        )
        return np.where(np.isnan(rows.values[:, 0]), 0, density)

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        return rng.normal(parameters["theta"][:, rows.groups], rows.knowns)[..., None]

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters:
        precision = 1 / (truth["tau"] ** 2 + rows.knowns**2)
        return {
            "mu": 1 / precision.sum(keepdims=True),
            "tau": divide(1, 2 * truth["tau"] ** 2 * (precision**2).sum()),
        }

    def likelihood_curve(
        self, prior: Prior, statistics: Rows, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        if parameter == "theta":
            value, error = (each[index] for each in self.estimates(statistics))
            return None if np.isnan(value) else -(((grid - value) / error) ** 2) / 2
        if parameter == "tau":
            return self.log_likelihood(
                self._best_means(statistics, grid) | self.fixed(prior), statistics
            )
        taus = self.fixed(prior).get("tau", self._taus(statistics))
        return np.max(
            [
                self.log_likelihood(
                    {"mu": grid[:, None], "tau": np.full((len(grid), 1), tau)}, statistics
                )
                for tau in taus
            ],
            axis=0,
        )

    def _taus(self, rows: Rows) -> Array:
        values, errors = self._seen(rows)
        return np.geomspace(errors.min() / 20, 3 * np.hypot(np.ptp(values), errors.max()), 80)

    def _best_means(self, rows: Rows, taus: Array) -> Parameters:
        values, errors = self._seen(rows)
        weights = (errors.min() / np.hypot(taus[:, None], errors)) ** 2
        return {"tau": taus[:, None], "mu": (weights @ values / weights.sum(axis=1))[:, None]}

    def existence(self, prior: Prior, statistics: Rows) -> Existence:
        count, mean_decay, decay = (
            len(self._seen(statistics)[0]),
            self.decay(prior, "mu"),
            self.decay(prior, "tau"),
        )
        tau_order = decay + count - 1 - (mean_decay == 0)
        if self.in_variance(prior, "tau") or tau_order <= 0:
            reason = (
                f"{count} groups are too few" if tau_order <= 0 else "all the mass runs to tau = 0"
            )
            raise UndefinedError(
                f"The posterior is improper under this prior: {reason}. Give tau a proper prior, "
                "such as HalfNormal."
            )
        empty = np.isnan(self.estimates(statistics)[0])
        # The likelihood is positive at tau = 0, so a pole of the prior is one of the posterior.
        tau = self.free(prior).get("tau")
        pole = tau is not None and bool(tau.power_at(0) < 0)
        unbounded = "no MAP: the posterior density is unbounded at tau = 0"
        return Existence(
            {
                "tau": tau_order,
                "mu": mean_decay + decay + count - 2,
                "theta": np.where(empty, tau_order, np.inf),
            },
            no_mode=tuple(Note(name, True, unbounded) for name in self.axes() if pole),
        )

    def starts(self, prior: Prior, statistics: Rows) -> list[Parameters]:
        """At each peak of the profile likelihood: there may be one at tau = 0 and one beyond."""
        batch = self._best_means(statistics, self._taus(statistics))
        heights = np.pad(self.log_likelihood(batch, statistics), 1, constant_values=-np.inf)
        peaks = np.flatnonzero((heights[1:-1] >= heights[:-2]) & (heights[1:-1] > heights[2:]))
        points = self.spread_starts(prior, [take(batch, peak) for peak in peaks[::-1]])
        return [take(self.complete(as_batch(point), statistics), 0) for point in points]

    def likelihood(self, statistics: Rows, around: Parameters) -> tuple[Likelihood, dict[str, Any]]:
        values, errors = self._seen(statistics)
        unit, padding = (
            np.hypot(around["tau"], errors.min()),
            (0, padded_length(len(values)) - len(values)),
        )
        return _log_likelihood, {
            "unit": unit,
            "tau": around["tau"] / unit,
            "value": np.pad((values - around["mu"]) / unit, padding),
            "variance": np.pad((errors / unit) ** 2, padding, constant_values=1),
            "weight": np.pad(np.ones(len(values)), padding),
        }

    def add_to_model(self, prior: Prior, statistics: Rows, rows: Rows, observed: str) -> None:
        pm, own = lazy.pm, self.add_priors(prior, statistics)
        theta = pm.Deterministic(
            "theta",
            own["mu"] + own["tau"] * pm.Normal("z", dims=self.groups.name),
            dims=self.groups.name,
        )
        observe(
            observed,
            pm.Normal,
            rows.values[:, 0],
            None,
            OBSERVATION,
            mu=theta[rows.groups],
            sigma=rows.knowns,
        )


def _log_likelihood(position: Tensors, data: Tensors) -> Tensor:
    pt = lazy.pt
    variance = data["variance"] + (data["tau"] * pt.exp(position["tau"])) ** 2
    return (
        -pt.dot(data["weight"], pt.log(variance) + (data["value"] - position["mu"]) ** 2 / variance)
        / 2
    )
