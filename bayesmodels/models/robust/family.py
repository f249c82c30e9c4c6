"""Student's t: a Gaussian that outliers cannot pull."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, divide
from bayesmodels.core.family import Existence, Note
from bayesmodels.core.targets import Tensors, padded_length
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import UndefinedError, show
from bayesmodels.models.gaussian.covariance import radial_log_density
from bayesmodels.models.shared.scalars import Likelihood, ScalarFamily, log_rising_graph
from bayesmodels.models.shared.truncated_prior import POSITIVE, REAL
from bayesmodels.models.shared.user_graph import observe_cells
from bayesmodels.priors import Flat, HalfStudentT, Jeffreys, PerParameter, Prior, StudentT
from bayesmodels.storage.codec import storable

NORMAL_QUARTILE = 0.6745


@storable("student_family")
@dataclass(frozen=True)
class StudentFamily(ScalarFamily):
    """``mu`` and ``sigma`` by group, and one ``nu``: this number or prior, unless in the prior."""

    nu: Any = 4.0

    ranges = {"mu": REAL, "sigma": POSITIVE, "nu": POSITIVE}

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return {"mu": (self.groups,), "sigma": (self.groups,), "nu": (self.groups.pooled(),)}

    def _tallies(self, rows: Rows) -> pd.Series:
        """The weight of each distinct value, by group and value."""
        weights = pd.Series(rows.weights).groupby([rows.groups, rows.values[:, 0]]).sum()
        return weights[weights > 0]

    def _summary(self, tallies: pd.Series) -> tuple[Array, float]:
        """The quartiles, and a spread that is never 0."""
        values, weights = tallies.index.get_level_values(-1).to_numpy(), tallies.to_numpy()
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf")
        gaps = abs(values - quartiles[1])
        robust = np.quantile(gaps, 0.5, weights=weights, method="inverted_cdf") / NORMAL_QUARTILE
        return quartiles, float(
            robust or np.average(gaps, weights=weights) or abs(quartiles[1]) or 1
        )

    def defaults(self, statistics: Rows) -> dict[str, Any]:
        tallies = self._tallies(statistics)
        (_, median, _), spread = self._summary(tallies)
        own = [self._summary(part) for _, part in tallies.groupby(level=0)]
        spread = max(spread, *(max(abs(quartiles[1] - median), each) for quartiles, each in own))
        return {
            "mu": StudentT(3, median, 10 * spread),
            "sigma": HalfStudentT(3, 10 * spread),
            "nu": self.nu,
        }

    def amended(self, prior: Prior, changes: Prior) -> Prior:
        """A reference prior speaks of ``nu`` only where the model estimates it."""
        if isinstance(changes, Flat | Jeffreys) and not isinstance(self.nu, Prior):
            changes = PerParameter({"mu": changes, "sigma": changes})
        return super().amended(prior, changes)

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        mu, sigma, nu = (parameters[name][:, None] for name in self.ranges)
        density = radial_log_density(((rows.values - mu) / sigma) ** 2, 1, nu) - np.log(sigma)
        return np.where(np.isnan(rows.values), 0, density)

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        noise = rng.standard_t(parameters["nu"], (len(parameters["nu"]), len(rows)))
        return (parameters["mu"][:, rows.groups] + parameters["sigma"][:, rows.groups] * noise)[
            ..., None
        ]

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters | None:
        """With nu known (Lange, Little and Taylor 1989)."""
        variance = divide(
            truth["sigma"] ** 2 * (truth["nu"] + 3), rows.sizes(len(self.groups))[:, 0]
        )
        return (
            None
            if isinstance(self.nu, Prior)
            else {"mu": variance / (truth["nu"] + 1), "sigma": variance / (2 * truth["nu"])}
        )

    def _collapse(self, prior: Any, rows: Rows) -> tuple[Array, Array]:
        """Each group's count, and its likelihood's power of a small sigma at its modal value."""
        tallies, groups, fixed = self._tallies(rows), range(len(self.groups)), self.fixed(prior)
        count = tallies.groupby(level=0).sum().reindex(groups, fill_value=0).to_numpy()
        if "mu" in fixed:
            tallies = tallies[
                tallies.index.get_level_values(1) == fixed["mu"][tallies.index.get_level_values(0)]
            ]
        ties = tallies.groupby(level=0).max().reindex(groups, fill_value=0).to_numpy()
        power = (
            fixed.get("nu", 4.0) * (count - ties) - ties
        )  # a free nu is judged at an ordinary value
        return count, np.where("sigma" in fixed, np.inf, power)

    def no_mle(self, prior: Prior, statistics: Rows) -> tuple[Note, ...]:
        count, power = self._collapse(prior, statistics)
        reasons = (
            (count == 0, "no data"),
            ((count > 0) & (power <= 0), "so many values are equal that sigma runs to 0"),
        )
        return tuple(
            Note(name, where, f"no MLE: {text}")
            for where, text in reasons
            for name in ("mu", "sigma")
        )

    def existence(self, prior: Any, statistics: Rows) -> Existence:
        (count, power), free = self._collapse(prior, statistics), self.free(prior)
        means, jeffreys = ("mu" in free) * (count > 0), self.in_variance(prior, "sigma")
        near_zero = power + (free["sigma"].power_at(0) - jeffreys if "sigma" in free else 0)
        mean_decay, nu_order = self.decay(prior, "mu"), self.decay(prior, "nu") - 1
        scale_order = self.decay(prior, "sigma") + count - 1 - means * (mean_decay == 0)
        mean_order = (
            mean_decay
            - 1
            + np.minimum(
                self.decay(prior, "sigma") + count - 1, count * (self.fixed(prior).get("nu", 1) + 1)
            )
        )
        faults = {
            "so many values are equal that all the mass runs to sigma = 0": near_zero + means <= -1,
            "there are too few rows": (scale_order <= 0) | (mean_order <= 0),
            "nu needs a proper prior": nu_order <= 0,
        }
        for text, where in faults.items():
            if np.any(where):
                inside = (
                    "" if len(where) == 1 else f" in {show(self.groups.labels[where.argmax()])}"
                )
                raise UndefinedError(
                    f"The posterior is improper under this prior: {text}{inside}. Try "
                    f"{{'sigma': 'LogNormal(...)'}}, or more data."
                )
        text = "no MAP: the posterior density is unbounded as sigma goes to 0"
        no_mode = tuple(Note(name, near_zero - jeffreys < 0, text) for name in ("mu", "sigma"))
        return Existence({"mu": mean_order, "sigma": scale_order, "nu": nu_order}, no_mode)

    def independent_cells(self, prior: Any) -> tuple[int, ...]:
        return (len(self.groups),) if "nu" in self.fixed(prior) else ()

    def starts(self, prior: Prior, statistics: Rows) -> list[Parameters]:
        """From each quartile, as the likelihood may have a mode in each clump of values."""
        tallies = self._tallies(statistics)
        found = [self._summary(tallies.get(group, tallies)) for group in range(len(self.groups))]
        quartiles, spread = (np.array(each) for each in zip(*found, strict=True))
        return self.spread_starts(
            prior,
            [{"mu": quartiles[:, at], "sigma": spread, "nu": np.full(1, 5.0)} for at in (1, 0, 2)],
        )

    def likelihood(self, statistics: Rows, around: Parameters) -> tuple[Likelihood, dict[str, Any]]:
        tallies = self._tallies(statistics)
        group, values = (tallies.index.get_level_values(level).to_numpy() for level in (0, 1))
        rows = {
            "group": group,
            "value": (values - around["mu"][group]) / around["sigma"][group],
            "weight": tallies.to_numpy(),
        }
        data = {
            name: np.pad(each, (0, padded_length(len(each)) - len(each)))
            for name, each in rows.items()
        }
        return _log_likelihood, data | {
            "unit": around["sigma"],
            "nu": around["nu"],
            "count": np.bincount(group, tallies, len(self.groups)),
        }

    def add_to_model(self, prior: Prior, statistics: Rows, rows: Rows, observed: str) -> None:
        own = self.add_priors(prior, statistics)
        arguments = {name: own[name][rows.groups, None] for name in ("mu", "sigma")}
        observe_cells(observed, lazy.pm.StudentT, rows, self.columns, nu=own["nu"], **arguments)


def _log_likelihood(position: Tensors, data: Tensors) -> Tensor:
    pt, group = lazy.pt, data["group"].astype("int64")
    shift, log_scale = (position[name] + pt.zeros_like(data["unit"]) for name in ("mu", "sigma"))
    nu = (data["nu"] * pt.exp(position["nu"]))[0]
    squares = ((data["value"] - shift[group]) * pt.exp(-log_scale)[group]) ** 2
    constant = log_rising_graph(nu / 2, 0.5) - pt.log(nu) / 2
    return pt.dot(data["count"], constant - log_scale) - (nu + 1) / 2 * pt.dot(
        data["weight"], pt.log1p(squares / nu)
    )
