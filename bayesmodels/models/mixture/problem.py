"""A mixture's rows under a prior."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Parameters, as_batch, take
from bayesmodels.core.estimates import Existence, Point
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.observed import Observed
from bayesmodels.core.protocols import DirectMLE, ModeByEM, Relabelling
from bayesmodels.core.row_problem import RowProblem
from bayesmodels.core.targets import Target
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import DataError, LimitError, PriorError, UndefinedError, show
from bayesmodels.models.categorical.family import CategoricalProblem
from bayesmodels.models.gaussian.priors import WEAK_KAPPA
from bayesmodels.models.gaussian.problem import GaussianProblem
from bayesmodels.models.gaussian.user_graph import add_parameters
from bayesmodels.models.mixture.fitting import Objective, Restarts, restart
from bayesmodels.models.mixture.graphs import mixture_target, observe_mixture
from bayesmodels.models.shared.user_graph import named_dims
from bayesmodels.priors import (
    Dirichlet,
    Flat,
    HalfNormal,
    InverseWishart,
    Normal,
    NormalInverseGamma,
    NormalInverseWishart,
    PerParameter,
    Prior,
)
from bayesmodels.priors.joint import LKJ

if TYPE_CHECKING:
    from bayesmodels.models.mixture.family import MixtureFamily  # noqa: F401

RIVAL_GAP = 10.0  # another maximum within this much log likelihood is noted in the table
MAX_STARTS = 4
MAX_GRAPH_VALUES = 2_000_000  # NUTS pays for each at every step
EMPTY = 1e-6  # the weight of a component that gets no rows

# By the rows, so that every prior on them shares the likelihood's maxima
_restarts: WeakKeyDictionary[Rows, dict[Any, Restarts]] = WeakKeyDictionary()


class MixtureProblem(RowProblem["MixtureFamily", Rows], DirectMLE, ModeByEM, Relabelling):
    """A resolved prior has the entry ``weight``, and ``components`` or one for each parameter."""

    def resolve(self, prior: Prior | None) -> Prior:
        entries, structure = {} if prior is None else dict(_by_name(prior)), self.family.structure
        scales = "sigma" if structure.is_matrix else "variance"
        PerParameter(entries).allow("weight", "components", "mu", structure.parameter, scales)
        weight = entries.pop("weight", Dirichlet(1))
        if "components" in entries and len(entries) > 1:
            raise PriorError(
                "Give the components one joint prior, or one for each parameter, not both."
            )
        if "components" not in entries:
            entries = self._completed(entries) if entries else {"components": self._default()}
        return PerParameter({"weight": weight, **entries})

    def _completed(self, entries: dict[str, Any]) -> dict[str, Any]:
        """With weak priors in the data's units for the parameters that have none."""
        (centre, variance, _), structure = (
            self._objective(Flat()).column_scales,
            self.family.structure,
        )
        defaults: dict[str, Any] = {"mu": Normal(centre.squeeze(), 3 * np.sqrt(variance).squeeze())}
        if "variance" in entries or isinstance(entries.get("cov"), InverseWishart):
            return defaults | entries
        if getattr(entries.get("cov"), "sd_dist", None) is None:
            spread = np.sqrt(variance.mean() if structure.pools_columns else variance.squeeze())
            defaults["sigma"] = HalfNormal(2 * spread)
        return defaults | ({"cov": LKJ(2)} if structure.is_matrix else {}) | entries

    def _default(self) -> Prior:
        """Worth about one row, at the narrowest component's variance.

        A wider one would inflate that component. The mean's prior reaches far beyond the data.
        """
        family, (centre, variance, _) = self.family, self._objective(Flat()).column_scales
        narrow = variance / family.n_components ** (2 / len(variance))
        if runs := self._likelihood_restarts(Flat()).runs:
            covariance = family.gaussian.covariance(runs[0].parameters)
            narrow = family.structure.diagonal(covariance).min(axis=0)
        kappa = WEAK_KAPPA * min(1.0, float(np.min(narrow / variance)))
        if family.structure.is_matrix:
            return NormalInverseWishart(centre, kappa, len(centre) + 2, narrow)
        narrow = narrow.mean() if family.structure.pools_columns else narrow.squeeze()
        return NormalInverseGamma(centre.squeeze(), kappa, 1.5, narrow / 2)

    def check_prior(self) -> None:
        concentration, components = self._weights.concentration, self._components
        if components.prior.joint_components:
            raise PriorError(
                "The components of a mixture cannot have a Mixture of joint priors. Choose one."
            )
        if not components.is_proper:
            raise UndefinedError(
                f"A mixture's posterior is improper under {show(components.prior)}, since a "
                "component may get no rows. Use a proper prior, or the default; the MLE is "
                "reported either way."
            )
        probe, fixed = components.sample_prior(1, np.random.default_rng(0)), components.parsed.fixed
        both = {name: np.concatenate([v, np.roll(v, 1, axis=1)]) for name, v in probe.items()}
        if (
            not np.allclose(*components.total_log_prior(both))
            or np.ptp(concentration, axis=1).any()
            or fixed.keys() - {"sigma"}
            or any(np.ptp(value, axis=0).any() for value in fixed.values())
        ):
            raise PriorError(
                f"{show(self.prior)} tells the components apart, but they have no fixed order. "
                "Give all the same prior."
            )
        if "sigma" in fixed and self.family.structure.is_matrix:
            raise PriorError(
                "A mixture can fix sigma only with covariance='diagonal' or 'spherical'."
            )

    def _gaussians_under(self, prior: Prior) -> GaussianProblem:
        """The components, with no data."""
        gaussian, columns = self.family.gaussian, len(self.family.columns)
        nothing = Rows(np.zeros((1, columns)), np.zeros(1, int), np.zeros(1))
        return GaussianProblem(
            Observed.of_statistics(gaussian, gaussian.statistics(nothing)), prior
        )

    @cached_property
    def _components(self) -> GaussianProblem:
        return self._gaussians_under(_components_prior(self.prior))

    @cached_property
    def _weights(self) -> CategoricalProblem:
        return CategoricalProblem(Observed.of_statistics(self.family.shares), self.prior["weight"])

    def amended(self, changes: Prior) -> Prior:
        changes, weight = _by_name(changes), {"weight": self.prior["weight"]}
        if "components" in changes:
            return changes.over(weight)
        if changes.keys() == {"weight"}:
            return changes.over(self.prior)
        components: Any = self._components.amended(_components_prior(changes))
        return changes.over({**weight, **components})

    @cached_property
    def fixed(self) -> Parameters:
        return take(self.family.nested(as_batch(self._components.fixed)), 0)

    def log_prior(self, batch: Parameters) -> Parameters:
        weight = self._weights.log_prior({"p": batch["weight"]})["p"]
        return {"weight": weight} | self._components.log_prior(self.family.flat(batch))

    def sample_prior(self, size: int, rng: np.random.Generator) -> Parameters:
        draws = self._components.sample_prior(size, rng)
        draws = {"weight": self._weights.sample_prior(size, rng)["p"]} | draws
        return self.family.ordered(self.family.nested(draws))

    def aligned(self, batch: Parameters, pivot: Parameters) -> Parameters:
        return self.family.aligned(batch, pivot)

    def log_symmetries(self) -> float:
        return len(self.family.groups) * math.lgamma(self.family.n_components + 1)

    # EM

    def _objective(self, prior: Prior, concentration: Any = 1.0) -> Objective:
        """Under a conjugate or flat ``prior`` of the components."""
        family, rows = self.family, self.statistics
        used = (rows.weights > 0) & rows.informative
        rows = rows if used.all() else rows[used]
        sizes = np.bincount(rows.groups, minlength=len(family.groups))
        for group in np.flatnonzero(sizes < family.n_components)[:1]:
            inside = "" if family.groups.hidden else f" in {show(family.groups.labels[group])}"
            raise DataError(
                f"There are fewer rows{inside} than the {family.n_components} components. Use "
                "fewer components."
            )
        concentration = concentration + np.zeros(family.shape("weight"))
        return Objective(self._gaussians_under(prior), concentration, rows)

    def _likelihood_restarts(self, flat: Prior) -> Restarts:
        known = _restarts.setdefault(self.statistics, {})
        if (key := (self.family, flat)) not in known:
            known[key] = restart(self._objective(flat), self.family.n_starts, [])
        return known[key]

    @property
    def likelihood_maxima(self) -> Restarts:
        """EM's maxima of the likelihood."""
        fixed = self._components.fixed
        return self._likelihood_restarts(PerParameter(fixed) if fixed else Flat())

    @cached_property
    def posterior_maxima(self) -> Restarts | None:
        """EM's maxima of the posterior, under a conjugate prior."""
        if self._components.parsed.conjugate() is None:
            return None
        known = [run.parameters for run in self.likelihood_maxima.runs[:MAX_STARTS]]
        concentration = np.maximum(self._weights.concentration, 1)
        objective = self._objective(self._components.prior, concentration)
        return restart(objective, self.family.n_starts // 2, known)

    def _point(self, flat: Parameters) -> Parameters:
        return take(self.family.ordered(self.family.nested(as_batch(flat))), 0)

    def _absent(self, estimate: str, code: Code, reason: str) -> Point:
        values = {name: np.full(each.shape, np.nan) for name, each in self.parameters.items()}
        return Point(values, tuple(Note(name, True, code, reason, estimate) for name in values))

    def direct_mle(self) -> Point:
        if not (runs := self.likelihood_maxima.runs):
            reason = "from every start, a component collapses onto too few distinct rows"
            return self._absent("MLE", Code.UNBOUNDED, reason)
        if not runs[0].converged:
            reason = "EM does not settle, as the components can hardly be told apart"
            return self._absent("MLE", Code.NOT_FOUND, reason)
        return Point(self._point(runs[0].parameters), log_likelihood=runs[0].objective)

    def em_mode(self) -> Point | None:
        if np.any(self._weights.concentration < 1) and self.family.n_components > 1:
            reason = "the posterior density is unbounded where a weight is 0"
            return self._absent("MAP", Code.UNBOUNDED, reason)
        if self.posterior_maxima is None:
            return None
        runs = self.posterior_maxima.runs
        if not runs or not runs[0].converged or runs[0].parameters["weight"].min() < EMPTY:
            reason = "a component gets no rows, so there are more than the data support"
            return self._absent("MAP", Code.NOT_IDENTIFIED, reason)
        return Point(self._point(runs[0].parameters))

    def existence(self) -> Existence:
        runs = self.likelihood_maxima.runs
        if len(runs) < 2 or (gap := runs[0].objective - runs[1].objective) > RIVAL_GAP:
            return Existence()
        notes = (Note(name, True, Code.RIVAL_MODE, gap) for name in self.parameters)
        return Existence(notes=tuple(notes))

    # PyMC

    def check_graph_size(self) -> None:
        if (size := self.statistics.values.size * self.family.n_components) > MAX_GRAPH_VALUES:
            raise LimitError(
                f"NUTS takes rows x components x columns up to {MAX_GRAPH_VALUES:,}, and this has "
                f"{size:,}. Use draws=0 for EM alone, or a sample of the rows."
            )

    def likelihood_starts(self) -> list[Parameters]:
        """Of the likelihood's many peaks, EM's restarts have found the highest."""
        return [self._point(self.likelihood_maxima.runs[0].parameters)]

    def starts(self) -> list[Parameters]:
        """EM's modes under a prior near this one that leaves no component empty."""
        runs = (self.posterior_maxima or self.likelihood_maxima).runs
        if not (runs := [run for run in runs if run.parameters["weight"].min() > EMPTY]):
            near = self.prior if self.posterior_maxima else self.resolve(None)
            weight = Dirichlet(np.maximum(self._weights.concentration, 1).max() + 1)
            fuller = MixtureProblem(self.observed, near.replace(weight=weight)).posterior_maxima
            runs = fuller.runs if fuller else []
        parsed, points = self._components.parsed, []
        for run in runs[:MAX_STARTS]:
            point = run.parameters | {"mu": parsed.mean.inside(run.parameters["mu"])}
            point |= {"sigma": parsed.scale.inside(point["sigma"])} if "sigma" in point else {}
            points.append(self._point(point | parsed.fixed))
        return points

    def target(self, around: Parameters) -> Target:
        self.check_graph_size()
        flat, rows = take(self.family.flat(as_batch(around)), 0), self._objective(Flat()).rows
        components = self._components.target(flat)
        target = mixture_target(components, flat, self._weights.concentration, rows)
        return replace(target, constrain=lambda at: self.family.nested(target.constrain(at)))

    def graph_axes(self) -> list[Axis]:
        return [*super().graph_axes(), self.family.gaussian.groups]

    def add_to_model(self, rows: Rows) -> None:
        family, components = self.family, self._components
        start = take(family.flat(as_batch(self.starts()[0])), 0)
        weight = self._weights.add_probabilities()
        with lazy.pm.Model(family.prefix.rstrip("_")):
            mean, spread = add_parameters(components.parsed, components.parameters, start)
        groups, size, columns = family.shape("mu")
        each = (columns, columns) if family.structure.is_matrix else (columns,)
        spread = (spread + np.zeros((groups * size, *each))).reshape((groups, size, *each))
        dims = (OBSERVATION, *(named_dims([family.columns]) or ()))
        observe_mixture(self.name, weight, mean.reshape(family.shape("mu")), spread, rows, dims)


def _by_name(prior: Prior) -> PerParameter:
    if isinstance(prior, PerParameter):
        return prior
    name = "weight" if isinstance(prior, Dirichlet) else "components"
    return PerParameter({name: prior}, prior.label_orders)


def _components_prior(prior: Any) -> Prior:
    entries = {name: entry for name, entry in prior.items() if name != "weight"}
    return entries["components"] if "components" in entries else PerParameter(entries)
