"""What is known of a user's model once it is sampled: the values of ArviZ's groups."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.options import as_seed
from bayesmodels.data.labels import Axis
from bayesmodels.engine.evidence import Evidence, estimate_evidence
from bayesmodels.engine.modes import Search
from bayesmodels.engine.solution import SampledSolution
from bayesmodels.errors import UndefinedError, listing, show
from bayesmodels.models.pymc_model import graph_edits, optima
from bayesmodels.models.pymc_model.graph import Graph, GraphFamily
from bayesmodels.priors import Flat
from bayesmodels.storage.codec import storable

MAX_SAVED_VALUES = 5_000_000
ROW_GROUPS = ("log_likelihood", "posterior_predictive", "prior_predictive")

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
        return graph_edits.axes_of(self.graph.model, name, values.shape[drawn:]), values

    @cached_property
    def totals(self) -> Groups:
        """The groups whose size does not grow with the data."""
        if self.saved is not None:
            return self.saved
        graph, groups = self.graph, dict[str, dict[str, Variable]]()
        if not self.options.draws:
            return groups
        if not graph.undeclared:
            variables = [*graph.prior_variables, *graph.likelihood_variables]
            values = graph.log_densities(variables, summed=True)(self.vectors)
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
            with lazy.graph_settings(), np.errstate(all="ignore"):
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
        with lazy.graph_settings():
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
            return {name: self.saved[name] for name in ROW_GROUPS if name in self.saved}
        graph, model, groups = self.graph, self.graph.model, dict[str, dict[str, Variable]]()
        if graph.likelihood_variables and not graph.undeclared:
            values = graph.log_densities(graph.likelihood_variables, summed=False)(self.vectors)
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
            else graph_edits.axes_of(self.graph.model, name, values.shape[1:])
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
            with lazy.graph_settings(), np.errstate(all="ignore"):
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

    @cached_property
    def evidence(self) -> Evidence:
        _require_normalised(self.graph, self.graph.likelihood_variables, "likelihood")
        return self._integral

    @cached_property
    def _integral(self) -> Evidence:
        return self._integrate(self.family)

    def _integrate(self, family: Any) -> Evidence:
        """Prior times likelihood, over all values of the free variables."""
        _require_normalised(family.live, family.live.prior_variables, "prior")
        family = replace(family, one_turn=True)
        modes = optima.all_modes(family, self.rng("modes"))
        if not (modes := modes or optima.centre_beside_edge(family, self.options)):
            raise UndefinedError(
                "The evidence could not be estimated, as the posterior has no regular mode. "
                "Compare models with az.loo."
            )
        return estimate_evidence(Search(family, Flat(), None), modes, self.rng("evidence"))

    def log_bayes_factor(self, null: Parameters) -> tuple[float, float]:
        """Against the model in which some variables are fixed, with its standard error.

        Any constant that the likelihood leaves out cancels.
        """
        graph, evidence = self.graph, self._integral
        for name, value in null.items():
            if name not in graph.free_names or np.isnan(value).any():
                raise UndefinedError(
                    f"A null must fix whole free variables, which are {listing(graph.free_names)}. "
                    f"To test {show(name)} or a part of it, make that a variable of its own."
                )
        fixed = {name: value.reshape(graph.variable_shapes[name]) for name, value in null.items()}
        with lazy.graph_settings():
            model = lazy.pm.do(graph.model, fixed, make_interventions_shared=False)
            if not model.free_RVs:
                return evidence.over(Evidence(float(model.compile_logp(mode="FAST_COMPILE")({}))))
        names = tuple(graph.free_names)
        reduced = Graph(model, graph.initial, graph.potentials, names, graph.normalised)
        return evidence.over(self._integrate(reduced.family()))

    def has_rows_within(self, most: float) -> bool:
        cells = sum(values.size for _, values in self.observations.values())
        return bool(self.options.draws) and cells * self.options.size <= most

    def for_saving(self) -> Self:
        rows = self.by_row if self.has_rows_within(MAX_SAVED_VALUES) else {}
        return replace(self, saved=self.totals | rows | {"observed_data": self.observations})


def _require_normalised(graph: Graph, variables: list[Any], role: str) -> None:
    if names := graph.unnormalised(variables):
        raise UndefinedError(
            f"There is no evidence, as the {role} of {listing(names)} is not known to integrate to "
            "1. A flat prior, a Potential, CAR, ICAR, a logp of your own and a distribution cut by "
            "a transform such as ordered may not. If it does, say so with from_pymc(model, "
            f"normalised={names!r}); otherwise compare models with az.loo."
        )
