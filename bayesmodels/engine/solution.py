"""One problem's MLE, MAP, posterior and evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesmodels.arrays import DRAWN_VALUES, Array, Parameters, as_batch, chunks, take
from bayesmodels.console import printable
from bayesmodels.core.estimates import Existence, Point
from bayesmodels.core.family import ALL_GROUPS, Family, Groups
from bayesmodels.core.notes import ABSENT, Code, Note, noted
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import DirectMLE, MissingCells, ModeByEM, NewRows
from bayesmodels.data.rows import Rows
from bayesmodels.engine.evidence import Evidence
from bayesmodels.engine.optima import maximum_a_posteriori
from bayesmodels.engine.posteriors import GibbsPosterior, Posterior, Predictive
from bayesmodels.engine.sample import check_size
from bayesmodels.engine.surface import Cell, Summit, summit
from bayesmodels.errors import UndefinedError

ESTIMATES = ("posterior", "map", "mle")


def direct_mle(problem: Problem) -> Point | None:
    """The MLE in closed form or by EM."""
    return problem.direct_mle() if isinstance(problem, DirectMLE) else None


def direct_map(problem: Problem) -> Point | None:
    """The MAP in closed form or by EM."""
    if problem.closed_form:
        return problem.closed_form.mode()
    return problem.em_mode() if isinstance(problem, ModeByEM) else None


def existence_of(problem: Problem) -> Existence:
    if exact := problem.closed_form:
        return Existence({name: m.tail_order() for name, m in exact.marginals().items()})
    return problem.existence()


@dataclass(frozen=True, eq=False)
class Solution:
    """``points`` has the ``"mle"`` and the ``"map"``. Any left out is found on first use."""

    posterior: Posterior
    points: dict[str, Point] = field(default_factory=dict)

    @property
    def problem(self) -> Problem:
        return self.posterior.problem

    @property
    def options(self) -> Options:
        return self.posterior.options

    @property
    def family(self) -> Family:
        """The likelihood of new rows."""
        assert isinstance(self.problem, NewRows)
        return self.problem.family

    def point(self, estimate: str) -> Point:
        if estimate not in self.points:
            if estimate == "mle":
                point = direct_mle(self.problem)
            else:  # EM may not settle
                point = direct_map(self.problem) or maximum_a_posteriori(self.problem, ())
            assert point is not None
            self.points[estimate] = point
        return self.points[estimate]

    @cached_property
    def mle_with_errors(self) -> Point:
        """Beside a Gibbs sampler, the standard errors that EM lacks are found on first use."""
        mle, problem = self.point("mle"), self.problem
        if mle.errors or not isinstance(self.posterior, GibbsPosterior):
            return mle
        assert isinstance(problem, MissingCells)
        exists = any(np.isfinite(mle.values[name]).any() for name in problem.estimated)
        if not exists or (errors := problem.standard_errors(mle.values)) is None:
            return mle
        notes, reason = list(mle.notes), "the likelihood has no clear peak there"
        for name, each in problem.estimated.items():
            explained = noted(mle.notes, (*ABSENT, Code.MLE_ON_BOUNDARY), name, each.shape)
            errors[name] = np.where(explained, np.nan, errors[name])
            unexplained = np.isnan(errors[name]) & ~explained
            notes.append(Note(name, unexplained, Code.NO_STANDARD_ERROR, reason))
        return replace(mle, notes=tuple(notes), errors=errors)

    @cached_property
    def tail_orders(self) -> Parameters:
        """For each element, the order below which both theory and the posterior have moments."""
        problem, marginals = self.problem, self.posterior.marginals
        known = existence_of(problem).known_orders()
        return {
            key: np.minimum(
                known.get(key, np.inf) if key in marginals else np.inf,
                marginals[key].tail_order() if key in marginals else np.inf,
            )
            + np.zeros(each.shape)
            for key, each in problem.parameters.items()
        }

    @cached_property
    def _summits(self) -> dict[tuple[str, Cell], Summit | None]:
        return {}

    def summit(self, estimate: str, cell: Cell) -> Summit | None:
        """The likelihood at the "mle", or the posterior density at the "map", in one cell."""
        if (key := (estimate, cell)) not in self._summits:
            problem = self.problem.marginal
            self._summits[key] = summit(problem, self.point(estimate), cell, estimate == "map")
        return self._summits[key]

    def __getstate__(self) -> dict[str, Any]:
        """Without the summits, whose functions may be compiled code."""
        return {name: value for name, value in vars(self).items() if name != "_summits"}

    def plug_in(self, estimate: str) -> Parameters:
        """A point estimate that exists in every element."""
        point = self.point(estimate)
        for name, parameter in self.problem.estimated.items():
            if (absent := np.isnan(point.values[name])).any():
                index = int(absent.argmax())
                reasons = [
                    note.text
                    for note in point.notes
                    if note.parameter == name
                    and np.broadcast_to(note.where, absent.shape).flat[index]
                ]
                raise UndefinedError(
                    f"estimate={estimate!r} does not exist for "
                    f"{printable(parameter.labels[index])} ({'; '.join(reasons)}). Use "
                    "estimate='posterior'."
                )
        return point.values

    def log_predictive(self, rows: Rows, estimate: str, groups: Groups = ALL_GROUPS) -> Predictive:
        """Of each row under each of ``groups``, without the family's ``row_constant``."""
        if estimate == "posterior" or not self.problem.parameters:
            return self.posterior.log_predictive(self.family, rows, groups)
        point = as_batch(self.plug_in(estimate))
        return Predictive(self.family.log_density_in(groups, point, rows)[0])

    @cached_property
    def log_priors(self) -> Parameters:
        """At each draw, by parameter."""
        parts = [self.problem.log_prior(draws) for draws in self._draws_in_blocks()]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    @property
    def top_level_log_priors(self) -> Parameters:
        """Without the densities of latent effects, which belong to the model."""
        effects = self.problem.effects
        return {name: own for name, own in self.log_priors.items() if name not in effects}

    @cached_property
    def log_likelihoods(self) -> Array:
        """Of all the data together, at each draw."""
        return np.concatenate([self.problem.log_likelihood(d) for d in self._draws_in_blocks()])

    def _draws_in_blocks(self) -> Iterator[Parameters]:
        blocks = chunks(self.options.size, self.problem.size, DRAWN_VALUES)
        return (take(self.posterior.draws, block) for block in blocks)

    @cached_property
    def prior_draws(self) -> Parameters:
        """Of the parameters whose prior is proper."""
        check_size(self.options.size, self.problem)
        return self.problem.sample_prior(max(self.options.size, 1), self.posterior.rng("prior"))

    @cached_property
    def evidence(self) -> Evidence:
        self.problem.require_normalised(likelihood=True)
        return self.posterior.evidence()
