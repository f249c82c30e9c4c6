"""Fitting a user's model, and the ``Fit`` that comes of it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from bayesmodels import lazy
from bayesmodels.arrays import Parameters
from bayesmodels.console import progress
from bayesmodels.core.family import Note, Point
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.diagnostics import predictive
from bayesmodels.diagnostics.report import Check, Diagnosis, Status
from bayesmodels.errors import OptionError, listing
from bayesmodels.models.pymc_model import graph_edits, optima
from bayesmodels.models.pymc_model.graph import FREE, Graph, GraphFamily
from bayesmodels.models.pymc_model.solution import (
    MAX_SAVED_VALUES,
    ROW_GROUPS,
    GraphSolution,
    Groups,
)
from bayesmodels.priors import Flat, Prior
from bayesmodels.results import checks, datatree
from bayesmodels.results.fit import Fit
from bayesmodels.storage.codec import storable

EDGE = (
    "the posterior reaches values that the priors allow and the model rules out, and NUTS diverges "
    "at that edge: use priors that keep to the allowed range"
)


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
        with progress(progressbar, "Fitting"):
            fit = cls(model, (_solve(model, options, progressbar),))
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
            sample, axes = solution.require_sample(), solution.family.axes()
            limit = max_values if solution.saved is None else min(max_values, MAX_SAVED_VALUES)
            drawn: Groups = solution.totals | {
                "posterior": {name: (axes[name], each) for name, each in sample.draws.items()},
                "sample_stats": {name: ((), each.ravel()) for name, each in sample.stats.items()},
            }
            if solution.has_rows_within(limit):
                drawn |= solution.by_row
            else:
                drawn = {name: each for name, each in drawn.items() if name not in ROW_GROUPS}
                lack = (
                    f"{self.n_observations:,.0f} observations x {self.options.size:,} draws are "
                    "past the limit"
                )
            for group in drawn.keys() - {"total", "observed_data"}:
                groups[group] = {
                    name: datatree.labelled(
                        values.reshape(chains, -1, *values.shape[1:]), own_axes, datatree.DRAWS
                    )
                    for name, (own_axes, values) in drawn[group].items()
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


def _solve(model: Any, options: Options, progressbar: bool | None) -> GraphSolution:
    graph = model.graph_with_priors()
    family = graph.family()
    modes = optima.posterior_modes(family, options.rng("y", "modes"))
    sampling = options if options.draws else replace(optima.PILOT, random_seed=options.random_seed)
    drawn = optima.sample(family, modes, sampling, progressbar)
    mle, mode = _mle(family, drawn.draws), optima.optimum(family, drawn.draws, "MAP")
    vectors = drawn.draws.pop(FREE)
    notes = [
        Note(name, len(modes) > 1, f"the posterior has {len(modes)} modes")
        for name in family.axes()
    ]
    if options.draws and drawn.divergences and optima.meets_edge(family, vectors):
        notes += [Note(name, True, EDGE) for name in graph.free_names]
    with lazy.graph_settings():
        notes += _swap_notes(model, graph)
        size = sum(
            graph_edits.count_observations(
                each, tuple(graph.model.rvs_to_values[each].shape.eval(mode="FAST_COMPILE"))
            )
            for each in graph.model.observed_RVs
        )
    for name in drawn.draws.keys() - graph.free_names:  # such as a correlation's diagonal
        values = drawn.draws[name]
        middle = np.median(values, axis=0)
        still = np.ptp(values, axis=0) <= 16 * np.spacing(abs(middle))
        for own in (values, mle.values[name], mode.values[name]):
            np.copyto(own, middle, where=still & ~np.isnan(own))
    return GraphSolution(
        Observed("y", family, None, None, float(size), np.zeros((1, 1))),
        model.prior or Flat(),
        options,
        mle,
        mode,
        drawn if options.draws else None,
        optima.tail_orders(drawn),
        tuple(notes),
        vectors,
    )


def _swap_notes(model: Any, graph: Graph) -> list[Note]:
    notes = []
    for name in (name for name, prior in (model.prior or {}).items() if isinstance(prior, Prior)):
        lower, upper = graph_edits.range_of(model.copy, name)
        if lower == 0 and "Truncated" in type(graph.model[name].owner.op).__name__:
            notes.append(Note(name, True, f"the new prior is truncated to (0, {upper:g})"))
        elif lower < 0 and model.copy.rvs_to_transforms[model.copy[name]] is not None:
            notes.append(Note(name, True, "the old prior's bounds no longer apply"))
    return notes


def _mle(family: GraphFamily, draws: Parameters) -> Point:
    graph = family.live
    if graph.undeclared:
        reason = (
            f"the Potential {listing(graph.undeclared)} may be prior or likelihood; say "
            "which with from_pymc(model, potentials=...)"
        )
    elif not graph.likelihood_variables:
        reason = "the model observes nothing"
    else:
        return optima.optimum(family, draws, "MLE")
    nothing = {name: np.full(family.shape(name), np.nan) for name in family.axes()}
    return Point(nothing, tuple(Note(name, True, f"no MLE: {reason}") for name in nothing), nothing)
