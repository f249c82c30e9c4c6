"""Rows of counts, such as words in documents: the multinomial, given each row's total."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse, special

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, divide, has_missing, log
from bayesmodels.core.closed_form import ClosedForm
from bayesmodels.core.estimates import Point
from bayesmodels.core.family import ALL_GROUPS, Family, Groups
from bayesmodels.core.log_counts import (
    count_log_probability,
    log_factorials,
    log_rising,
    project,
    sum_log_rising,
    zero_missing,
)
from bayesmodels.core.notes import approximate
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.observed import Observed
from bayesmodels.core.parameters import Parameter, Support
from bayesmodels.core.protocols import Augmentation, LogDensities, MissingCells, ModeByEM
from bayesmodels.core.targets import Target, Tensors, Terms
from bayesmodels.data.labels import Label
from bayesmodels.data.rows import Rows
from bayesmodels.errors import warn
from bayesmodels.models.categorical.augmentation import TermPatterns
from bayesmodels.models.categorical.family import (
    CategoricalFamily,
    CategoricalProblem,
    DirichletPosterior,
    Tallies,
    build_terms,
    proportions,
)
from bayesmodels.models.shared import mixed_priors
from bayesmodels.models.shared.em import UNSETTLED
from bayesmodels.models.shared.sticks import stick_log_probabilities
from bayesmodels.models.shared.user_graph import observe
from bayesmodels.priors import Prior

MAX_ITERATIONS = 10_000


@dataclass(frozen=True, eq=False)
class TermTallies(Tallies):
    """With each group's multinomial coefficients, and the rows that have missing cells."""

    constant: Array
    incomplete: Rows | None = None


def totals(rows: Rows) -> Array:
    return np.asarray(zero_missing(rows.values).sum(axis=1))


def present_cells(rows: Rows) -> Array | None:
    """1 for each observed cell, or None if all are."""
    return 1.0 - np.isnan(rows.values) if has_missing(rows.values) else None


class TermPosterior(DirichletPosterior):
    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        """The Dirichlet-multinomial."""
        present, own = present_cells(rows), self.concentration[groups]
        size = own.sum(axis=1) if present is None else present @ own.T
        return sum_log_rising(rows.values, own) - log_rising(size, totals(rows)[:, None])


@dataclass(frozen=True)
class MultinomialFamily(CategoricalFamily):
    """The columns are the categories. A row with missing cells is multinomial in the others."""

    def declare_parameters(self) -> dict[str, Parameter]:
        return {"p": Parameter(self.name, (self.groups, self.columns), Support.SIMPLEX)}

    def problem(self, observed: Observed, prior: Prior | None) -> "MultinomialProblem":
        return MultinomialProblem(observed, prior)

    def states(self) -> Sequence[tuple[Label, ...]]:
        return ()

    def union(self, other: Self) -> Self:
        return Family.union(self, other)

    def embed(self, part: Any, wider: Self) -> Any:
        return Family.embed(self, part, wider)

    def statistics(self, rows: Rows) -> TermTallies:
        groups, present = len(self.groups), present_cells(rows)
        incomplete = None
        if present is not None:
            incomplete = rows[~present.all(axis=1) & (totals(rows) * rows.weights > 0)] or None
        constant = rows.totals(self.row_constant(rows)[:, None], groups)[:, 0]
        return TermTallies(rows.totals(zero_missing(rows.values), groups), constant, incomplete)

    def row_constant(self, rows: Rows) -> Array:
        return special.gammaln(totals(rows) + 1) - log_factorials(rows.values)

    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        density = count_log_probability(zero_missing(rows.values), parameters["p"])
        if (present := present_cells(rows)) is None:
            return density
        share = project(present, parameters["p"])
        return density - totals(rows)[:, None] * log(np.where(share > 0, share, 1))

    def log_likelihood(self, parameters: Parameters, statistics: Any) -> Array:
        total = super().log_likelihood(parameters, statistics) + statistics.constant.sum()
        if rows := statistics.incomplete:
            share = project(present_cells(rows), parameters["p"])[
                :, np.arange(len(rows)), rows.groups
            ]
            total -= log(share) @ (totals(rows) * rows.weights)
        return total

    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        p = parameters["p"][:, rows.groups]
        if (present := present_cells(rows)) is not None:
            p = p * present + 1e-300
        return rng.multinomial(
            np.round(totals(rows)).astype(np.int64), p / p.sum(-1, keepdims=True)
        )


class MultinomialProblem(CategoricalProblem, ModeByEM, MissingCells):
    """Rows of counts under a Dirichlet prior."""

    def _expected_counts(self, extra: Any) -> Array:
        """The counts that EM expects at the mode, with ``extra`` added to them in the M step.

        Each step divides a term's count by its exposure, so a seldom seen term is no slower.
        """
        statistics = self.statistics
        if not (rows := statistics.incomplete):
            return np.asarray(statistics.counts)
        present, groups = ~np.isnan(rows.values), len(statistics.counts)
        p = counts = statistics.counts + extra
        whole = counts.sum(axis=1, keepdims=True) - rows.totals(totals(rows)[:, None], groups)
        for _ in range(MAX_ITERATIONS):
            p = previous = divide(p, p.sum(axis=1, keepdims=True), 0)
            lengths = divide(totals(rows), (p[rows.groups] * present).sum(axis=1), 0)[:, None]
            p = divide(counts, np.maximum(whole, 0) + rows.totals(present * lengths, groups), 0)
            if np.allclose(p, previous, rtol=1e-12, atol=0):
                break
        else:
            warn(UNSETTLED)
        unseen = p * rows.totals(~present * lengths, groups)
        return np.asarray(statistics.counts + unseen)

    def direct_mle(self) -> Point:
        mle = self._with_likelihood(proportions(self._expected_counts(0)))
        return replace(mle, errors={}) if self.statistics.incomplete else mle

    @cached_property
    def patterns(self) -> TermPatterns:
        return TermPatterns.of(self.statistics.counts, self.statistics.incomplete)

    @cached_property
    def augmentation(self) -> Augmentation | None:
        if self.prior.joint_components or not self.statistics.incomplete:
            return None
        return TermAugmentation(self)

    def standard_errors(self, mle: Parameters) -> Parameters | None:
        errors = self.patterns.standard_errors(mle["p"])
        return None if errors is None else {"p": errors}

    def em_mode(self) -> Point | None:
        return self.expected_posterior.mode() if self.expected_posterior else None

    @cached_property
    def expected_posterior(self) -> TermPosterior | None:
        if self.prior.joint_components:
            return None
        counts = self._expected_counts(np.maximum(self.concentration - 1, 0))
        notes = approximate("p", self.statistics.counts, counts)
        return TermPosterior(self.concentration + counts, notes=notes)

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        if self.statistics.incomplete:
            return None
        if self.prior.joint_components:
            return mixed_priors.posterior(self, self.prior)
        prior, tallies = self.concentration, self.statistics
        return TermPosterior(prior + tallies.counts, prior, tallies.constant)

    def target(self, around: Parameters) -> Target:
        target = super().target(around)
        if not (rows := self.statistics.incomplete):
            return target
        data = {
            "row_group": np.eye(len(self.family.groups))[rows.groups],
            "row_present": present_cells(rows),
            "row_total": totals(rows) * rows.weights,
        }
        return replace(target, build=build_incomplete_terms, data=target.data | data)

    def add_to_model(self, rows: Rows) -> None:
        p, counts = self.add_probabilities()[rows.groups], zero_missing(rows.values)
        if (present := present_cells(rows)) is not None:
            p = p * np.where(present.any(axis=1, keepdims=True), present, 1)
            p /= p.sum(axis=-1, keepdims=True)
        counts = counts.toarray() if sparse.issparse(counts) else counts
        if np.any(counts != np.round(counts)):  # PyMC would round them
            lazy.pm.Potential(
                self.name, (rows.weights[:, None] * counts * lazy.pt.log(p + (counts == 0))).sum()
            )
            return
        dims, whole = (OBSERVATION, self.family.columns.name), counts.astype(np.int64)
        observe(self.name, lazy.pm.Multinomial, whole, rows.weight, dims, n=whole.sum(axis=1), p=p)


@dataclass(frozen=True, eq=False)
class TermAugmentation(Augmentation):
    problem: MultinomialProblem

    @property
    def cost(self) -> float:
        return self.problem.patterns.cost

    def sweeps(self, chains: int, rng: np.random.Generator) -> Iterator[Parameters]:
        problem = self.problem
        assert problem.expected_posterior is not None
        start = problem.expected_posterior.marginals()["p"].mean()
        return problem.patterns.sweeps(problem.concentration, start, chains, rng)

    def predictives(self, draws: Parameters, rng: np.random.Generator) -> list[LogDensities]:
        counts = self.problem.patterns.completed(draws, rng)
        return [partial(_log_predictives, self.problem.concentration + counts)]


def _log_predictives(concentrations: Array, rows: Rows, groups: Groups) -> Array:
    """Under a batch of Dirichlets: (draws, rows, groups)."""
    own = concentrations[:, groups]
    logs = TermPosterior(own.reshape(-1, own.shape[-1])).log_predictive(rows)
    return logs.reshape(len(rows), *own.shape[:2]).swapaxes(0, 1)


def build_incomplete_terms(position: Tensors, data: Tensors) -> Terms:
    pt, terms = lazy.pt, build_terms(position, data)
    p = pt.exp(stick_log_probabilities(position["sticks"]))
    share = (data["row_group"] @ p * data["row_present"]).sum(axis=1)
    return terms._replace(log_likelihood=terms.log_likelihood - data["row_total"] @ pt.log(share))
