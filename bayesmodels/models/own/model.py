"""``from_pymc``, and the fit that it gives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import xarray as xr

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters
from bayesmodels.console import quiet
from bayesmodels.data.labels import Axis
from bayesmodels.diagnostics import predictive
from bayesmodels.diagnostics.report import Check, Diagnosis, Status
from bayesmodels.errors import OptionError, UndefinedError, listing
from bayesmodels.families.base import Note, Point
from bayesmodels.families.restricted import REAL
from bayesmodels.inference import checks, datatree
from bayesmodels.inference.evidence import Evidence, estimate_evidence
from bayesmodels.inference.fit import Fit
from bayesmodels.inference.modes import Search
from bayesmodels.inference.observed import Data, Observed
from bayesmodels.inference.options import Options, as_seed
from bayesmodels.inference.solutions import SampledSolution
from bayesmodels.models.base import Model
from bayesmodels.models.own import optima, surgery
from bayesmodels.models.own.graph import FREE, Graph, GraphFamily
from bayesmodels.priors import Flat, Prior
from bayesmodels.storage.codec import NOT_SAVED, storable

PILOT = Options(draws=300, chains=2)  # preconditions the optimiser when no draws are wanted
MAX_SAVED_VALUES = 5_000_000

type Variable = tuple[tuple[Axis, ...], Array]
type Groups = dict[str, dict[str, Variable]]  # the draws run along each array's first axis


@storable("graph_solution")
@dataclass(frozen=True, eq=False)
class GraphSolution(SampledSolution):
    """``vectors`` are the unconstrained draws. ``saved`` holds the groups that a file came with."""

    vectors: Array = field(default_factory=lambda: np.empty(0))
    saved: Groups | None = None

    @property
    def graph(self) -> Graph:
        assert isinstance(self.family, GraphFamily)
        return self.family.live

    def _named(self, name: str, values: Array, drawn: bool = True) -> Variable:
        return surgery.axes_of(self.graph.model, name, values.shape[drawn:]), values

    @cached_property
    def totals(self) -> Groups:
        """The groups whose size does not grow with the data."""
        if self.saved is not None:
            return self.saved
        graph, groups = self.graph, dict[str, dict[str, Variable]]()
        if not self.options.draws:
            return groups
        if not graph.undeclared:
            parts = [
                each.sum()
                for each in graph.model.logp(
                    [*graph.prior_variables, *graph.likelihood_variables], jacobian=False, sum=False
                )
            ]
            values = graph.function(parts, mode=None)(self.vectors)
            groups["log_prior"] = {
                each.name: ((), own)
                for each, own in zip(graph.prior_variables, values, strict=False)
            }
            groups["total"] = {
                "log_likelihood": (
                    (),
                    np.sum([0 * values[0], *values[len(graph.prior_variables) :]], axis=0),
                )
            }
        if self.family.is_proper(self.prior):
            groups["prior"] = self._forward([graph.model[name] for name in graph.shown], "prior")
        return groups

    def _forward(self, variables: list[Any], purpose: str) -> dict[str, Variable]:
        """Draws from the prior; nothing if one of its distributions cannot be drawn from."""
        try:
            with quiet(), np.errstate(all="ignore"):
                values = lazy.pm.draw(
                    variables, self.options.size, self.rng(purpose), mode="FAST_COMPILE"
                )
        except (NotImplementedError, ValueError):
            return {}
        return {
            each.name: self._named(each.name, own)
            for each, own in zip(variables, values, strict=True)
        }

    @cached_property
    def observations(self) -> dict[str, Variable]:
        if self.saved is not None:
            return self.saved["observed_data"]
        model = self.graph.model
        with quiet():
            return {
                rv.name: self._named(
                    rv.name, model.rvs_to_values[rv].eval(mode="FAST_COMPILE"), False
                )
                for rv in model.observed_RVs
            }

    @cached_property
    def by_row(self) -> Groups:
        """The groups that have an entry for each observation and draw."""
        if self.saved is not None:
            return {
                name: self.saved[name]
                for name in ("log_likelihood", "posterior_predictive", "prior_predictive")
                if name in self.saved
            }
        graph, model, groups = self.graph, self.graph.model, dict[str, dict[str, Variable]]()
        if graph.likelihood_variables and not graph.undeclared:
            values = graph.function(model.logp(graph.likelihood_variables, sum=False), mode=None)(
                self.vectors
            )
            pairs = zip(graph.likelihood_variables, values, strict=True)
            groups["log_likelihood"] = {
                rv.name: (self._row_axes(rv.name, own), own) for rv, own in pairs
            }
        if (
            model.observed_RVs
            and not graph.undeclared
            and "likelihood" not in graph.potentials.values()
        ):
            groups["posterior_predictive"] = self._replicates()
            if self.totals.get("prior"):
                groups["prior_predictive"] = self._forward(model.observed_RVs, "prior")
        return groups

    def _row_axes(self, name: str, values: Array) -> tuple[Axis, ...]:
        """A multivariate observation has one log likelihood, so its last axes go."""
        axes = (
            self.observations[name][0]
            if name in self.observations
            else surgery.axes_of(self.graph.model, name, values.shape[1:])
        )
        return axes[: values.ndim - 1]

    def _replicates(self) -> dict[str, Variable]:
        model, draws = self.graph.model, self.require_sample().draws
        inputs = [rv.type() for rv in model.free_RVs]
        outputs = lazy.pytensor.graph.replace.graph_replace(
            model.observed_RVs, dict(zip(model.free_RVs, inputs, strict=True)), strict=False
        )
        given = [
            draws[rv.name].reshape(-1, *self.graph.variable_shapes[rv.name])
            for rv in model.free_RVs
        ]
        try:
            with quiet(), np.errstate(all="ignore"):
                function = lazy.pm.compile(
                    inputs,
                    outputs,
                    random_seed=as_seed(self.rng("replicates")),
                    mode="FAST_COMPILE",
                    on_unused_input="ignore",
                )
                values = zip(*(function(*point) for point in zip(*given, strict=True)), strict=True)
                return {
                    rv.name: self._named(rv.name, np.array(own))
                    for rv, own in zip(model.observed_RVs, values, strict=True)
                }
        except NotImplementedError:  # a CustomDist with no random method
            return {}

    def log_priors(self) -> Parameters:
        unknown = {"all": np.full(self.options.size, np.nan)}
        return {
            name: values for name, (_, values) in self.totals.get("log_prior", {}).items()
        } or unknown

    def log_likelihoods(self) -> Array:
        return (
            self.totals["total"]["log_likelihood"][1]
            if "total" in self.totals
            else np.full(self.options.size, np.nan)
        )

    @cached_property
    def prior_draws(self) -> Parameters:
        return {
            name: values.reshape(-1, *self.family.shape(name))
            for name, (_, values) in self.totals.get("prior", {}).items()
        }

    def estimated_evidence(self) -> Evidence:
        family = self.family
        assert isinstance(family, GraphFamily)
        if not (modes := optima.posterior_modes(family, self.rng("modes"))):
            raise UndefinedError(
                "The evidence could not be estimated, as the posterior has no regular mode. "
                "Compare models with az.loo."
            )
        return estimate_evidence(Search(family, Flat(), None), modes, self.rng("evidence"))

    def has_rows_within(self, most: float) -> bool:
        return bool(self.options.draws) and self.observed.size * self.options.size <= most

    def for_saving(self) -> Self:
        rows = self.by_row if self.has_rows_within(MAX_SAVED_VALUES) else {}
        return replace(self, saved=self.totals | rows | {"observed_data": self.observations})


@storable("graph_fit")
@dataclass(frozen=True, eq=False, repr=False)
class GraphFit(Fit):
    """The ``Fit`` of a user's model. Its data are inside the model, so it has no ``update``."""

    @classmethod
    def solve(
        cls,
        model: Any,
        data: Data,
        options: Options,
        progressbar: bool | None = None,
        warns: bool = True,
    ) -> Self:
        if options.method == "exact":
            raise OptionError("A PyMC model has no closed form. Use method='auto'.")
        graph = model.graph_with_priors()
        family = graph.family()
        modes = optima.posterior_modes(family, options.rng("y", "modes"))
        drawn = optima.sample(
            family,
            modes,
            options if options.draws else replace(PILOT, random_seed=options.random_seed),
            progressbar,
        )
        if graph.undeclared or not graph.likelihood_variables:
            reason = "the model observes nothing"
            if graph.undeclared:
                reason = (
                    f"the Potential {listing(graph.undeclared)} may be prior or likelihood; say "
                    "which with from_pymc(model, potentials=...)"
                )
            nothing = {name: np.full(family.shape(name), np.nan) for name in family.axes()}
            mle = Point(
                nothing, tuple(Note(name, True, f"no MLE: {reason}") for name in nothing), nothing
            )
        else:
            mle = optima.optimum(family, drawn.draws, "MLE")
        mode, vectors = optima.optimum(family, drawn.draws, "MAP"), drawn.draws.pop(FREE)
        notes = [
            Note(name, len(modes) > 1, f"the posterior has {len(modes)} modes")
            for name in family.axes()
        ]
        for name, prior in (model.prior or {}).items():
            if (
                isinstance(prior, Prior)
                and "Truncated" in type(graph.model[name].owner.op).__name__
                and family.ranges[name] == REAL
            ):
                notes.append(Note(name, True, "the new prior is truncated to the old one's range"))
        with quiet():
            size = sum(
                graph.model.rvs_to_values[each].shape.prod().eval(mode="FAST_COMPILE")
                for each in graph.model.observed_RVs
            )
        observed = Observed("y", family, None, None, float(size), np.zeros((1, 1)))
        kept = drawn if options.draws else None
        solution = GraphSolution(
            observed,
            model.prior or Flat(),
            options,
            mle,
            mode,
            kept,
            optima.tail_orders(drawn),
            tuple(notes),
            vectors,
        )
        fit = cls(model, (solution,))
        if warns:
            fit.warn_of_failed_sampling()
        return fit

    @property
    def _solution(self) -> GraphSolution:
        assert isinstance(self.solutions[0], GraphSolution)
        return self.solutions[0]

    @property
    def priors(self) -> dict[str, Prior]:
        """Those that were swapped. The others are the model's own."""
        return dict(self.model.prior or {})

    def _tree(self, max_values: float) -> tuple[xr.DataTree, str | None]:
        solution, chains, lack = self._solution, self.options.chains, None
        groups = {
            "observed_data": {
                name: datatree.labelled(values, axes)
                for name, (axes, values) in solution.observations.items()
            }
        }
        if self.options.draws:
            sample = solution.require_sample()
            drawn = solution.totals | (
                solution.by_row if solution.has_rows_within(max_values) else {}
            )
            if not solution.has_rows_within(max_values) or (
                solution.saved is not None and not solution.has_rows_within(MAX_SAVED_VALUES)
            ):
                lack = (
                    f"{self.n_observations:,.0f} observed values x {self.options.size:,} draws are "
                    "past the limit"
                )
            drawn["posterior"] = {
                name: (solution.family.axes()[name], values)
                for name, values in sample.draws.items()
            }
            drawn["sample_stats"] = {
                name: ((), values.ravel()) for name, values in sample.stats.items()
            }
            for group in (
                drawn.keys()
                - {"total", "observed_data"}
                - (
                    {"log_likelihood", "posterior_predictive", "prior_predictive"}
                    if lack
                    else set()
                )
            ):
                groups[group] = {
                    name: datatree.labelled(
                        values.reshape(chains, -1, *values.shape[1:]), axes, datatree.DRAWS
                    )
                    for name, (axes, values) in drawn[group].items()
                }
        return xr.DataTree.from_dict(
            {group: xr.Dataset(groups[group]) for group in sorted(groups) if groups[group]}
        ), lack

    def diagnose(self) -> Diagnosis:
        return checks.diagnose(self.solutions, self._row_checks)

    def _row_checks(self, solutions: Any) -> list[Check]:
        solution, found = self._solution, []
        rows = solution.by_row if solution.has_rows_within(datatree.MAX_ROW_VALUES) else {}
        if rows.get("log_likelihood"):
            values = np.hstack(
                [each.reshape(len(each), -1) for _, each in rows["log_likelihood"].values()]
            )
            step = -(-values.shape[1] // checks.MAX_LOO_ROWS)
            found.append(
                predictive.check_influence(
                    solution.require_sample().by_chain(values[:, ::step]), step > 1
                )
            )
        if rows.get("posterior_predictive"):
            comparisons = [
                (
                    name,
                    solution.observations[name][1].ravel().astype(float),
                    copies.reshape(len(copies), -1),
                    copies.dtype.kind != "f",
                )
                for name, (_, copies) in rows["posterior_predictive"].items()
            ]
            return [*found, predictive.check_replicates(comparisons)]
        return [
            *found,
            Check(
                "predictive check",
                Status.UNKNOWN,
                "The observations cannot be replicated, or are too many.",
            ),
        ]


@storable("from_pymc")
@dataclass(frozen=True, eq=False, repr=False)
class GraphModel(Model):
    """Made by ``from_pymc``. Its ``prior`` holds only what has been swapped."""

    potentials: dict[str, str] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    copy: Any = field(default=None, metadata=NOT_SAVED)
    initial: dict[str, Any] = field(default_factory=dict, metadata=NOT_SAVED)

    fit_type = GraphFit

    def __repr__(self) -> str:
        return (
            "from_pymc(<model of "
            f"{', '.join(self.names)}>{f', prior={self.prior!r}' * bool(self.prior)})"
        )

    def graph_with_priors(self) -> Graph:
        initial = {
            name: value for name, value in self.initial.items() if name not in (self.prior or {})
        }
        return Graph(self.graph(()), initial, self.potentials)

    def graph(self, data: Data) -> Any:
        if self.copy is None:
            raise UndefinedError(
                "This needs the PyMC model, which a saved file does not hold. Fit "
                "from_pymc(model) again."
            )
        with quiet():
            return surgery.with_priors(self.copy.copy(), self.prior)

    def observe(self, data: Any, like: Data | None) -> Data:
        if data is not None or like is not None:
            self.new_rows()
        return ()

    def new_rows(self, *arguments: Any) -> NoReturn:
        raise OptionError(
            "The data are inside the PyMC model. Change them there, and call "
            "from_pymc(model).fit() again."
        )

    def example(self, truth: Any, named: dict[str, Any]) -> NoReturn:
        self.new_rows()


def from_pymc(model: Any, prior: Any = None, *, potentials: Any = None) -> GraphModel:
    """Any continuous PyMC model, to ``fit()`` like the ready-made ones. The model is copied, never
    changed.

    The MLE maximises the observed variables' likelihood, over the range that the priors allow.

    Parameters
    ----------
    model : a ``pm.Model`` with its data
    prior : ``{variable: prior}`` to swap some priors; a number fixes its variable
    potentials : ``{name: "prior" or "likelihood"}``. While a ``pm.Potential`` is not named here,
        there is no MLE and no ``log_prior`` or ``log_likelihood``
    """
    with quiet():
        copy, initial = surgery.snapshot(model)
    return GraphModel(
        prior,
        surgery.check_potentials(copy, potentials),
        tuple(each.name for each in copy.free_RVs),
        copy,
        initial,
    )
