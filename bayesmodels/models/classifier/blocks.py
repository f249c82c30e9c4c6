"""One family's columns, as prediction uses them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.protocols import MissingCells
from bayesmodels.data.rows import Rows
from bayesmodels.engine.methods import solve
from bayesmodels.engine.posteriors import ExactPosterior, GibbsPosterior, Predictive
from bayesmodels.engine.solution import Solution
from bayesmodels.models.classifier.constants import only_columns
from bayesmodels.models.classifier.kinds import ColumnKind
from bayesmodels.models.classifier.model import ClassConditional
from bayesmodels.results.fit import Fit


@dataclass(frozen=True, eq=False)
class Block:
    """The part ``index`` of a classifier's fit.

    Under the default prior, a column that never varied would favour a class by its size. So it is
    left out, and the block predicts as one that never had it.
    """

    model: ClassConditional
    fit: Fit
    index: int

    @property
    def kind(self) -> ColumnKind:
        return self.model.layout.blocks[self.index][0]

    @property
    def width(self) -> int:
        return len(self.fit.data[self.index].family.columns)

    @cached_property
    def kept(self) -> Array:
        """The positions of the columns that count."""
        if self.kind.name in self.model.own_priors:
            return np.arange(self.width)
        return np.flatnonzero(~self.kind.constant_columns(self.fit.data[self.index]))

    @cached_property
    def solution(self) -> Solution:
        """Of the kept columns, if there are any."""
        if len(self.kept) in (0, self.width):
            return self.fit.solutions[self.index]
        data = list(self.fit.data)
        data[self.index] = only_columns(data[self.index], self.kept)
        prior = self.model.priors(tuple(data))[self.index]
        problem, whole = data[self.index].under(prior), self.fit.solutions[self.index].posterior
        if whole.is_exact and not problem.closed_form:  # as a file of format 1 was saved
            if self.index == 0 and (stack := self.model.stack(tuple(data))):
                problem = problem.with_prior(stack.central_prior())
            assert isinstance(problem, MissingCells)
            assert problem.expected_posterior is not None
            return Solution(ExactPosterior(problem, whole.options, problem.expected_posterior))
        warns = not isinstance(whole, GibbsPosterior) or whole.warns
        return solve(problem, whole.options, False, warns)

    @cached_property
    def classifying(self) -> Solution:
        """What class probabilities come from: with few gaps, a closed form that needs no draws."""
        problem, posterior = self.solution.problem, self.solution.posterior
        if isinstance(posterior, GibbsPosterior) and isinstance(problem, MissingCells):
            expected = problem.expected_posterior if problem.has_few_gaps else None
            if expected:
                closed = ExactPosterior(problem, posterior.options, expected)
                return replace(self.solution, posterior=closed)
        return self.solution

    @cached_property
    def _seen_states(self) -> list[Array]:
        return self.kind.seen_states(self.fit.data[self.index])

    def informative(self, rows: Rows) -> Rows:
        """The kept columns of some rows. A category that training never saw counts as missing."""
        if len(self.kept) < self.width:
            return replace(rows, values=rows.values[:, self.kept])
        return self.with_seen_labels(rows)

    def with_seen_labels(self, rows: Rows) -> Rows:
        if not self._seen_states:
            return rows
        pairs = zip(rows.values.T, self._seen_states, strict=True)
        known = np.column_stack([np.isin(*pair) for pair in pairs])
        return replace(rows, values=np.where(known, rows.values, np.nan))

    def log_predictive(self, rows: Rows, estimate: str, to_classify: bool = False) -> Predictive:
        """By row and class, without ``row_constant``."""
        if not len(self.kept):
            return Predictive(np.zeros((len(rows), len(self.solution.family.groups))))
        solution = self.classifying if to_classify and estimate == "posterior" else self.solution
        return solution.log_predictive(self.informative(rows), estimate)

    def row_constant(self, rows: Rows) -> Array:
        if not len(self.kept):
            return np.zeros(len(rows))
        return self.solution.family.row_constant(self.informative(rows))
