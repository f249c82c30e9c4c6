"""The mixture family: in each group, some Gaussian components and their weights."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import optimize, special

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, as_batch, batch_size, chunks, log, take
from bayesmodels.core.family import Existence, Family, Note, Point
from bayesmodels.core.targets import Target
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import DataError, LimitError, PriorError, UndefinedError, show
from bayesmodels.models.categorical.family import CategoricalFamily
from bayesmodels.models.gaussian.covariance import Covariance, Variances
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.models.gaussian.priors import WEAK_KAPPA
from bayesmodels.models.gaussian.user_graph import add_parameters
from bayesmodels.models.mixture.fitting import Objective, Restarts, restart
from bayesmodels.models.mixture.graphs import mixture_target, observe_mixture
from bayesmodels.models.shared.truncated_prior import UNIT
from bayesmodels.models.shared.user_graph import OBSERVATION, named_dims
from bayesmodels.priors import (
    LKJ,
    Dirichlet,
    Flat,
    HalfNormal,
    InverseWishart,
    Mixture,
    Normal,
    NormalInverseGamma,
    NormalInverseWishart,
    PerParameter,
    Prior,
)
from bayesmodels.storage.codec import storable

RIVAL_GAP = 10.0  # another maximum within this much log likelihood is noted in the table
MAX_STARTS = 4
MAX_GRAPH_VALUES = 2_000_000  # NUTS pays for each at every step

_restarts: WeakKeyDictionary[Rows, dict[Any, Restarts]] = WeakKeyDictionary()


@storable("mixture_family")
@dataclass(frozen=True)
class MixtureFamily(Family):
    """Parameters ``weight``, ``mu``, and ``sigma`` or ``cov``. The rows are their own statistics.

    A resolved prior has the entry ``weight``, and ``components`` or one entry for each parameter.
    """

    structure: Covariance = Variances()
    n_components: int = 2
    n_starts: int = 20
    prefix: str = ""

    @property
    def components(self) -> Axis:
        """Not named "component", which az.psense takes for a dimension of its own."""
        return Axis("cluster", tuple(range(self.n_components)))

    @cached_property
    def gaussian(self) -> GaussianFamily:
        """Its groups are all the groups' components."""
        cells = Axis(
            "cluster" if self.groups.hidden else "group_cluster",
            tuple(range(len(self.groups) * self.n_components)),
        )
        return GaussianFamily(cells, self.columns, self.structure)

    @cached_property
    def shares(self) -> CategoricalFamily:
        return CategoricalFamily(
            self.groups, categories=self.components, name=self.public_name("weight")
        )

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        both = (self.groups, self.components)
        axes: dict[str, tuple[Axis, ...]] = {"weight": both}
        for name, (first, *rest) in self.gaussian.axes().items():
            axes[name] = (*(tuple(axis.pooled() for axis in both) if first.hidden else both), *rest)
        return axes

    def public_name(self, parameter: str) -> str:
        return self.prefix + parameter

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return UNIT if parameter == "weight" else self.gaussian.range_of(parameter, index)

    def simplexes(self) -> set[str]:
        return {"weight"}

    def count_free(self, prior: Prior) -> int:
        return self.gaussian.count_free(components_prior(prior)) + self.shares.count_free(prior)

    def flat(self, batch: Parameters) -> Parameters:
        """A batch with its groups and components on one axis, as the Gaussian has them."""
        return {
            k: v if k == "weight" else v.reshape(len(v), *self.gaussian.shape(k))
            for k, v in batch.items()
        }

    def nested(self, batch: Parameters) -> Parameters:
        return {name: value.reshape(len(value), *self.shape(name)) for name, value in batch.items()}

    # Priors

    def resolve(self, prior: Prior | None, statistics: Rows) -> Prior:
        entries = {} if prior is None else dict(_by_name(prior))
        scales = "sigma" if "cov" in self.axes() else "variance"
        PerParameter(entries).allow("weight", "components", *self.gaussian.axes(), scales)
        weight = entries.pop("weight", Dirichlet(1))
        if "components" in entries and len(entries) > 1:
            raise PriorError(
                "Give the components one joint prior, or one for each parameter, not both."
            )
        if "components" not in entries:
            entries = self._completed(entries, statistics)
        resolved = PerParameter({"weight": weight, **entries})
        own, concentration = components_prior(resolved), self.shares.concentration(weight)
        if isinstance(own, Mixture):
            raise PriorError(
                "The components of a mixture cannot have a Mixture of joint priors. Choose one."
            )
        parsed = self.gaussian.parsed(self.gaussian.resolve(own, None))
        if not parsed.is_proper:
            raise UndefinedError(
                f"A mixture's posterior is improper under {show(prior)}, since a component may get "
                "no rows. Use a proper prior, or the default; the MLE is reported either way."
            )
        probe = self.gaussian.sample_prior(own, 1, np.random.default_rng(0))
        both = {
            name: np.concatenate([value, np.roll(value, 1, axis=1)])
            for name, value in probe.items()
        }
        alike = (
            np.allclose(*self.gaussian.total_log_prior(own, both))
            and np.ptp(concentration, axis=1).max() == 0
        )
        if (
            not alike
            or parsed.fixed.keys() - {"sigma"}
            or any(np.ptp(v, axis=0).any() for v in parsed.fixed.values())
        ):
            raise PriorError(
                f"{show(prior)} tells the components apart, but they have no fixed order. Give all "
                "the same prior."
            )
        if "sigma" in parsed.fixed and "cov" in self.axes():
            raise PriorError(
                "A mixture can fix sigma only with covariance='diagonal' or 'spherical'."
            )
        return resolved

    def amended(self, prior: Any, changes: Prior) -> Prior:
        changes = _by_name(changes)
        if "components" in changes:
            return changes.over({"weight": prior["weight"]})
        if changes.keys() == {"weight"}:
            return changes.over(prior)
        components: Any = self.gaussian.amended(components_prior(prior), components_prior(changes))
        return changes.over({"weight": prior["weight"], **components})

    def _completed(self, entries: dict[str, Any], rows: Rows) -> dict[str, Any]:
        """Weak priors in the data's units for what has none.

        The default is worth about one row, at the narrowest component's variance: a wider one would
        inflate that component. Its mean's prior reaches far beyond the data.
        """
        centre, variance, _ = self._objective(Flat(), rows).column_scales
        matrix, spherical = "cov" in self.axes(), self.structure.pools_columns
        if entries:
            spread = np.sqrt(variance.mean() if spherical else variance.squeeze())
            defaults: dict[str, Any] = {
                "mu": Normal(centre.squeeze(), 3 * np.sqrt(variance).squeeze())
            }
            if "variance" in entries or isinstance(entries.get("cov"), InverseWishart):
                return defaults | entries
            if getattr(entries.get("cov"), "sd_dist", None) is None:
                defaults["sigma"] = HalfNormal(2 * spread)
            return defaults | ({"cov": LKJ(2)} if matrix else {}) | entries
        runs = self.restarts(None, rows).runs
        narrow = variance / self.n_components ** (2 / len(variance))
        if runs:
            narrow = self.structure.diagonal(self.gaussian.covariance(runs[0].parameters)).min(
                axis=0
            )
        kappa = WEAK_KAPPA * min(1.0, float(np.min(narrow / variance)))
        if matrix:
            return {"components": NormalInverseWishart(centre, kappa, len(centre) + 2, narrow)}
        return {
            "components": NormalInverseGamma(
                centre.squeeze(), kappa, 1.5, (narrow.mean() if spherical else narrow.squeeze()) / 2
            )
        }

    def fixed(self, prior: Prior) -> Parameters:
        return take(self.nested(as_batch(self.gaussian.fixed(components_prior(prior)))), 0)

    def log_prior(self, prior: Any, parameters: Parameters) -> Parameters:
        weight = self.shares.log_prior(prior["weight"], {"p": parameters["weight"]})["p"]
        return {"weight": weight} | self.gaussian.log_prior(
            components_prior(prior), self.flat(parameters)
        )

    def sample_prior(self, prior: Any, size: int, rng: np.random.Generator) -> Parameters:
        draws = self.gaussian.sample_prior(components_prior(prior), size, rng)
        return self.ordered(
            self.nested(
                {"weight": self.shares.sample_prior(prior["weight"], size, rng)["p"]} | draws
            )
        )

    # Likelihood

    def log_joint(self, parameters: Parameters, rows: Rows) -> Array:
        """Weight times density: (draws, rows, groups, components)."""
        weight = parameters["weight"]
        cells = {
            k: v.reshape(len(v), -1, *v.shape[3:]) for k, v in parameters.items() if k != "weight"
        }
        density = self.gaussian.log_density(cells, rows)
        return density.reshape(*density.shape[:2], *weight.shape[1:]) + log(weight)[:, None]

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        draws, groups, size = parameters["weight"].shape
        result = np.empty((draws, len(rows), groups))
        for part in chunks(len(rows), draws * groups * size, 4_000_000):
            result[:, part] = special.logsumexp(self.log_joint(parameters, rows[part]), axis=-1)
        return result

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        chosen = self.shares.simulate({"p": parameters["weight"]}, rows, rng)
        values, flat = np.zeros((len(chosen), len(rows), len(self.columns))), self.flat(parameters)
        del flat["weight"]
        for component in range(self.n_components):
            cells = replace(rows, group=rows.groups * self.n_components + component)
            values = np.where(chosen == component, self.gaussian.simulate(flat, cells, rng), values)
        return values

    # Labels

    def _permuted(self, batch: Parameters, order: Array) -> Parameters:
        return {
            name: value
            if value.shape[2] < self.n_components
            else np.take_along_axis(
                value, order.reshape(order.shape + (1,) * (value.ndim - 3)), axis=2
            )
            for name, value in batch.items()
        }

    def ordered(self, batch: Parameters) -> Parameters:
        return self._permuted(batch, np.argsort(batch["mu"][..., 0], axis=2, kind="stable"))

    def aligned(self, batch: Parameters, pivot: Parameters) -> Parameters:
        """In one column, sorted.

        In more, matched to the pivot's components, which may tie in the first.
        """
        if len(self.columns) == 1:
            return self.ordered(batch)
        pivot, size = self.ordered(as_batch(pivot)), batch_size(batch)
        variance, target = (self._variances(each) for each in (batch, pivot))
        gaps = batch["mu"][:, :, None] - pivot["mu"][:, :, :, None]
        ratio = variance[:, :, None] / target[:, :, :, None]
        divergence = (ratio - np.log(ratio) + gaps**2 / target[:, :, :, None]).sum(axis=-1)
        costs = np.nan_to_num(divergence * batch["weight"][:, :, None], nan=1e300, posinf=1e300)
        order = [
            optimize.linear_sum_assignment(each)[1] for each in costs.reshape(-1, *costs.shape[2:])
        ]
        return self._permuted(batch, np.reshape(order, (size, len(self.groups), -1)))

    def _variances(self, batch: Parameters) -> Array:
        return np.broadcast_to(
            self.structure.diagonal(self.gaussian.covariance(batch)), batch["mu"].shape
        )

    def log_symmetries(self) -> float:
        return len(self.groups) * math.lgamma(self.n_components + 1)

    # EM

    def _objective(self, prior: Prior, rows: Rows, concentration: Any = 1.0) -> Objective:
        used = (rows.weights > 0) & rows.informative
        rows = rows if used.all() else rows[used]
        for group in np.flatnonzero(
            np.bincount(rows.groups, minlength=len(self.groups)) < self.n_components
        )[:1]:
            inside = "" if self.groups.hidden else f" in {show(self.groups.labels[group])}"
            raise DataError(
                f"There are fewer rows{inside} than the {self.n_components} components. Use fewer "
                "components."
            )
        return Objective(self.gaussian, prior, concentration + np.zeros(self.shape("weight")), rows)

    def restarts(self, prior: Any, rows: Rows, likelihood: bool = True) -> Restarts:
        """EM's maxima of the likelihood, or of the posterior under a conjugate prior."""
        fixed = {} if prior is None else self.gaussian.fixed(components_prior(prior))
        own = PerParameter(fixed) if fixed else Flat()
        key, cache = (self, own if likelihood else prior), _restarts.setdefault(rows, {})
        if key not in cache and likelihood:
            cache[key] = restart(self._objective(own, rows), self.n_starts, [])
        elif key not in cache:
            known = [run.parameters for run in self.restarts(prior, rows).runs[:MAX_STARTS]]
            problem = self._objective(
                components_prior(prior),
                rows,
                np.maximum(self.shares.concentration(prior["weight"]), 1),
            )
            cache[key] = restart(problem, self.n_starts // 2, known)
        return cache[key]

    def _point(self, flat: Parameters) -> Parameters:
        return take(self.ordered(self.nested(as_batch(flat))), 0)

    def _absent(self, text: str) -> Point:
        return Point(
            {name: np.full(self.shape(name), np.nan) for name in self.axes()},
            self._everywhere(text),
        )

    def _everywhere(self, text: str) -> tuple[Note, ...]:
        return tuple(Note(name, True, text) for name in self.axes())

    def maximum_likelihood(self, prior: Prior, statistics: Rows) -> Point:
        if not (runs := self.restarts(prior, statistics).runs):
            return self._absent(
                "no MLE: from every start, a component collapses onto too few distinct rows"
            )
        if not runs[0].converged:
            return self._absent(
                "no MLE: EM does not settle, as the components can hardly be told apart"
            )
        return Point(self._point(runs[0].parameters), log_likelihood=runs[0].objective)

    def has_em(self, prior: Prior) -> bool:
        return self.gaussian.parsed(components_prior(prior)).conjugate() is not None

    def mode_by_em(self, prior: Any, statistics: Rows) -> Point | None:
        if np.any(self.shares.concentration(prior["weight"]) < 1) and self.n_components > 1:
            return self._absent("no MAP: the posterior density is unbounded where a weight is 0")
        if not self.has_em(prior):
            return None
        runs = self.restarts(prior, statistics, likelihood=False).runs
        if not runs or not runs[0].converged or runs[0].parameters["weight"].min() < 1e-6:
            return self._absent(
                "no MAP: a component gets no rows, so there are more than the data support"
            )
        return Point(self._point(runs[0].parameters))

    def existence(self, prior: Prior, statistics: Rows) -> Existence:
        runs = self.restarts(prior, statistics).runs
        if len(runs) < 2 or (gap := runs[0].objective - runs[1].objective) > RIVAL_GAP:
            return Existence()
        return Existence(
            notes=self._everywhere(f"the likelihood has a rival mode, lower by {gap:.3g} in log")
        )

    # PyMC

    def check_graph_size(self, statistics: Rows) -> None:
        if (size := statistics.values.size * self.n_components) > MAX_GRAPH_VALUES:
            raise LimitError(
                f"NUTS takes rows x components x columns up to {MAX_GRAPH_VALUES:,}, and this has "
                f"{size:,}. Use draws=0 for EM alone, or a sample of the rows."
            )

    def starts(self, prior: Any, statistics: Rows) -> list[Parameters]:
        """EM's modes under a prior near this one that leaves no component empty."""
        near = prior if self.has_em(prior) else self.resolve(None, statistics)
        weight = Dirichlet(np.maximum(self.shares.concentration(prior["weight"]), 1).max() + 1)
        runs = (
            self.restarts(near, statistics, likelihood=False).runs
            if self.has_em(prior)
            else self.restarts(prior, statistics).runs
        )
        runs = [run for run in runs if run.parameters["weight"].min() > 1e-6]
        runs = runs or self.restarts(near.replace(weight=weight), statistics, likelihood=False).runs
        parsed, points = self.gaussian.parsed(components_prior(prior)), []
        for run in runs[:MAX_STARTS]:
            point = run.parameters | {"mu": parsed.mean.inside(run.parameters["mu"])}
            point |= {"sigma": parsed.scale.inside(point["sigma"])} if "sigma" in point else {}
            points.append(self._point(point | parsed.fixed))
        return points

    def target(self, prior: Any, statistics: Rows, around: Parameters) -> Target:
        self.check_graph_size(statistics)
        flat, rows = take(self.flat(as_batch(around)), 0), self._objective(Flat(), statistics).rows
        nothing = self.gaussian.statistics(
            Rows(np.zeros((1, len(self.columns))), weight=np.zeros(1), group=np.zeros(1, int))
        )
        components = self.gaussian.target(components_prior(prior), nothing, flat)
        target = mixture_target(components, flat, self.shares.concentration(prior["weight"]), rows)
        return replace(target, constrain=lambda position: self.nested(target.constrain(position)))

    def graph_axes(self) -> list[Axis]:
        return [*super().graph_axes(), self.gaussian.groups]

    def add_to_model(self, prior: Any, statistics: Rows, rows: Rows, observed: str) -> None:
        start = take(self.flat(as_batch(self.starts(prior, statistics)[0])), 0)
        weight = self.shares.add_probabilities(prior["weight"])
        with lazy.pm.Model(self.prefix.rstrip("_")):
            mean, spread = add_parameters(
                self.gaussian.parsed(components_prior(prior)), self.gaussian.axes(), start
            )
        shape = (len(self.groups), self.n_components, len(self.columns))
        shape_of_spread = (*shape, *shape[2:] * (spread.ndim == 3))
        spread = (spread + np.zeros((shape[0] * shape[1], *shape_of_spread[2:]))).reshape(
            shape_of_spread
        )
        dims = (OBSERVATION, *(named_dims([self.columns]) or ()))
        observe_mixture(observed, weight, mean.reshape(shape), spread, rows, dims)


def _by_name(prior: Prior) -> PerParameter:
    if isinstance(prior, PerParameter):
        return prior
    name = "weight" if isinstance(prior, Dirichlet) else "components"
    return PerParameter({name: prior}, prior.label_orders)


def components_prior(prior: Any) -> Prior:
    entries = {name: entry for name, entry in prior.items() if name != "weight"}
    return entries["components"] if "components" in entries else PerParameter(entries)
