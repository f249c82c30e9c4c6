"""Estimates with known errors, whose true values share a normal (Gelman et al., BDA3, 5.4)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, divide, take
from bayesmodels.core.estimates import Existence
from bayesmodels.core.family import FisherInformation
from bayesmodels.core.marginals import Marginal, NormalMarginal
from bayesmodels.core.new_values import NewValue
from bayesmodels.core.notes import unbounded_posterior
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.observed import Observed
from bayesmodels.core.parameters import Support
from bayesmodels.core.protocols import Index
from bayesmodels.core.targets import Tensors, padded_length
from bayesmodels.data.rows import Rows
from bayesmodels.errors import UndefinedError
from bayesmodels.models.hierarchical.family import HierarchicalFamily, HierarchicalProblem
from bayesmodels.models.shared.poles import with_poles
from bayesmodels.models.shared.scalars import Likelihood
from bayesmodels.models.shared.user_graph import observe, with_known_effects
from bayesmodels.priors import HalfStudentT, Normal, Prior


@dataclass(frozen=True)
class NormalMeansFamily(HierarchicalFamily, FisherInformation):
    """A row's value is its estimate, and its ``known`` number the standard error."""

    theta_support = Support.REAL
    hyperparameters = {"mu": Support.REAL, "tau": Support.NON_NEGATIVE}
    pooled_mean, spreads = "mu", ("tau", "I2")
    known_name = "se"
    known_advice = "With se=0 it is a new study's true effect."

    def problem(self, observed: Observed, prior: Prior | None) -> "NormalMeansProblem":
        return NormalMeansProblem(observed, prior)

    def estimates(self, rows: Rows) -> tuple[Array, Array]:
        """Each group's weighted estimate and standard error; NaN and infinite without data."""
        errors = rows.knowns
        precision = self.by_group(rows, (errors.min() / errors) ** 2)
        values = divide(
            self.by_group(rows, rows.values[:, 0] * (errors.min() / errors) ** 2), precision
        )
        return values, divide(errors.min(), np.sqrt(precision), np.inf)

    def one_row_each(self, rows: Rows) -> Rows:
        if np.array_equal(rows.groups, np.arange(len(self.groups))):
            return rows
        values, errors = self.estimates(rows)
        return Rows(
            values[:, None],
            np.arange(len(values)),
            None,
            np.where(np.isnan(values), np.max(rows.knowns), errors),
        )

    def conditional(self, parameters: Parameters, rows: Rows | None) -> tuple[Array, Array]:
        """The mean and sd of ``theta``, given the hyperparameters and any rows."""
        zeros, mu, tau = np.zeros(len(self.groups)), parameters["mu"], parameters["tau"]
        values, errors = (zeros, zeros + np.inf) if rows is None else self.estimates(rows)
        return _shrunk(values, errors, mu, tau)

    def with_latent(
        self, parameters: Parameters, rows: Rows | None, rng: np.random.Generator
    ) -> Parameters:
        return parameters | {"theta": rng.normal(*self.conditional(parameters, rows))}

    def pooling_extremes(self, rows: Rows) -> dict[str, tuple[Array, Marginal]]:
        values, errors = self.estimates(rows)
        weights = (errors.min() / errors) ** 2
        pooled = np.nansum(weights * values) / weights.sum(), errors.min() / np.sqrt(weights.sum())
        pairs = {"none": (values, errors), "complete": pooled}
        return {
            name: (np.asarray(mean), NormalMarginal(mean, error))
            for name, (mean, error) in pairs.items()
        }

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


class NormalMeansProblem(HierarchicalProblem[NormalMeansFamily]):
    """With one prior for ``mu``, and one for ``tau``."""

    @cached_property
    def _estimates(self) -> tuple[Array, Array]:
        return self.family.estimates(self.statistics)

    @cached_property
    def _seen(self) -> tuple[Array, Array]:
        """The estimates and standard errors of the groups that have data."""
        values, errors = self._estimates
        return values[~np.isnan(values)], errors[~np.isnan(values)]

    @property
    def abbreviations(self) -> dict[str, str]:
        """I² sets tau² beside the typical sampling variance of Higgins and Thompson (2002)."""
        errors = self._seen[1]
        if len(errors) < 2:
            return {}
        weights = np.sort((errors.min() / errors) ** 2)
        products = 2 * weights[1:] @ weights.cumsum()[:-1]  # of all pairs, with no cancellation
        typical = errors.min() * np.sqrt((len(errors) - 1) * weights.sum() / products)
        return {"I2": f"invlogit(2 * log(tau / {float(typical)!r}))"}

    def defaults(self) -> dict[str, Any]:
        values, errors = self._seen
        spread = np.hypot(values.std(), np.median(errors))
        return {"mu": Normal(values.mean(), 10 * spread), "tau": HalfStudentT(3, 2 * spread)}

    def completed(self, batch: Parameters) -> Parameters:
        return batch | {"theta": self.family.conditional(batch, self.statistics)[0]}

    def conditional(self, group: int | None, batch: Parameters) -> NormalMarginal:
        mu, tau = batch["mu"][:, 0], batch["tau"][:, 0]
        if group is None:
            return NormalMarginal(mu, tau)
        value, error = (each[group] for each in self._estimates)
        return NormalMarginal(*_shrunk(value, error, mu, tau))

    def new_value(self, batch: Parameters, new: NewValue) -> NormalMarginal:
        theta = self.conditional(new.group, batch)
        return NormalMarginal(theta.location, np.hypot(theta.scale, new.known))

    def new_value_order(self, orders: Parameters, new: NewValue) -> float:
        if new.group is None:
            return float(min(orders["mu"][0], orders["tau"][0]))
        return float(orders["theta"][new.group])

    def log_density_of(self, rows: Rows, theta: NormalMarginal) -> Array:
        own = {"mu": theta.location[:, None], "tau": theta.scale[:, None]}
        return self.family.pointwise(own, rows)

    @property
    def unit(self) -> float:
        return float(self._seen[1].min())

    def likelihood_curve(self, parameter: str, index: Index, grid: Array) -> Array | None:
        if parameter == "theta":
            value, error = (each[index] for each in self._estimates)
            return None if np.isnan(value) else -(((grid - value) / error) ** 2) / 2
        if parameter == "tau":
            return self.log_likelihood(self._best_means(grid) | self.fixed)
        curves = [
            self.log_likelihood({"mu": grid[:, None], "tau": np.full((len(grid), 1), tau)})
            for tau in self.fixed.get("tau", self._taus())
        ]
        return np.max(curves, axis=0)

    def _taus(self) -> Array:
        """A grid that covers every peak of the likelihood."""
        values, errors = self._seen
        return np.geomspace(errors.min() / 20, 3 * np.hypot(np.ptp(values), errors.max()), 80)

    def _best_means(self, taus: Array) -> Parameters:
        values, errors = self._seen
        weights = (errors.min() / np.hypot(taus[:, None], errors)) ** 2
        return {"tau": taus[:, None], "mu": (weights @ values / weights.sum(axis=1))[:, None]}

    def existence(self) -> Existence:
        count, mean_decay, decay = len(self._seen[0]), self.decay("mu"), self.decay("tau")
        tau_order = decay + count - 1 - (mean_decay == 0)
        if self.in_variance("tau") or tau_order <= 0:
            reason = (
                f"{count} groups are too few" if tau_order <= 0 else "all the mass runs to tau = 0"
            )
            raise UndefinedError(
                f"The posterior is improper under this prior: {reason}. Give tau a proper prior, "
                "such as HalfNormal."
            )
        empty = np.isnan(self._estimates[0])
        # The likelihood is positive at tau = 0, so a pole of the prior is one of the posterior.
        pole = "tau" in self.free and bool(self.free["tau"].power_at(0) < 0)
        orders = {
            "tau": tau_order,
            "mu": mean_decay + decay + count - 2,
            "theta": np.where(empty, tau_order, np.inf),
        }
        no_mode = (unbounded_posterior(name, pole, "at tau = 0") for name in self.parameters)
        return with_poles(Existence(orders, tuple(no_mode)), self, self.free.values())

    def starts_near_data(self) -> list[Parameters]:
        """At each peak of the profile likelihood: there may be one at tau = 0 and one beyond."""
        batch = self._best_means(self._taus())
        heights = np.pad(self.log_likelihood(batch), 1, constant_values=-np.inf)
        peaks = np.flatnonzero((heights[1:-1] >= heights[:-2]) & (heights[1:-1] > heights[2:]))
        return [take(batch, peak) for peak in peaks[::-1]]

    def likelihood_graph(self, around: Parameters) -> tuple[Likelihood, dict[str, Any]]:
        values, errors = self._seen
        unit = np.hypot(around["tau"], errors.min())
        padding = 0, padded_length(len(values)) - len(values)
        return _log_likelihood, {
            "unit": unit,
            "tau": around["tau"] / unit,
            "value": np.pad((values - around["mu"]) / unit, padding),
            "variance": np.pad((errors / unit) ** 2, padding, constant_values=1),
            "weight": np.pad(np.ones(len(values)), padding),
        }

    def add_to_model(self, rows: Rows) -> None:
        pm, own, dims = lazy.pm, self.add_priors(), self.family.groups.name
        offset = own["tau"] * pm.Normal("z", dims=dims)
        with_known_effects(pm.modelcontext(None), {"z": True})
        theta = pm.Deterministic("theta", own["mu"] + offset, dims=dims)
        arguments = {"mu": theta[rows.groups], "sigma": rows.knowns}
        observe(self.name, pm.Normal, rows.values[:, 0], None, OBSERVATION, **arguments)


def _shrunk(values: Array, errors: Array, mu: Array, tau: Array) -> tuple[Array, Array]:
    """The mean and sd of the true values behind some estimates."""
    with np.errstate(invalid="ignore"):
        own_share = (tau / np.hypot(tau, errors)) ** 2
        return mu + own_share * np.nan_to_num(values - mu), tau / np.hypot(1, tau / errors)


def _log_likelihood(position: Tensors, data: Tensors) -> Tensor:
    pt = lazy.pt
    variance = data["variance"] + (data["tau"] * pt.exp(position["tau"])) ** 2
    return (
        -pt.dot(data["weight"], pt.log(variance) + (data["value"] - position["mu"]) ** 2 / variance)
        / 2
    )
