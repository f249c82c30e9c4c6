"""A fitted classifier's class scores. Bayes' rule and the decisions come after these."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmodels.arrays import Array, Parameters, as_batch, divide, log
from bayesmodels.data.labels import Label
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.probabilities import class_probabilities, normalise
from bayesmodels.errors import OptionError, UndefinedError, check_choice
from bayesmodels.families import MultinomialFamily
from bayesmodels.families.counts import zero_missing
from bayesmodels.families.gaussian.moments import Moments, column_moments
from bayesmodels.families.gaussian.priors import column_scales
from bayesmodels.families.gaussian.stacking import Stack
from bayesmodels.families.network import NetworkFamily
from bayesmodels.inference.fit import Fit, warn_of_few_draws
from bayesmodels.inference.observed import Data
from bayesmodels.inference.options import Options
from bayesmodels.inference.solutions import ESTIMATES, Predictive
from bayesmodels.models.classifier.model import ClassConditional, ClassifierFit
from bayesmodels.storage.codec import storable

FAR_SCORE = -1e16  # beyond this, rounding hides the differences between classes
MEASURED = ("gaussian", "mixture", "kernel")


@storable("trained")
@dataclass(frozen=True, eq=False)
class Trained:
    fit: Fit
    stack: Stack | None

    @classmethod
    def on(
        cls, model: ClassConditional, data: Data, options: Options, progressbar: bool | None = None
    ) -> Self:
        return cls.of(ClassifierFit.solve(model, model.with_tree(data), options, progressbar))

    @classmethod
    def of(cls, fit: Fit) -> Self:
        assert isinstance(fit.model, ClassConditional)
        return cls(fit, fit.model.stack(fit.data))

    @property
    def model(self) -> ClassConditional:
        assert isinstance(self.fit.model, ClassConditional)
        return self.fit.model

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.fit.data[0].family.groups.labels

    @property
    def families(self) -> list[str]:
        return [family for family, _ in self.model.layout.blocks]

    @property
    def features(self) -> Data:
        return self.fit.data[: len(self.families)]

    def rows(self, X: Any) -> list[Rows]:
        return self.model.new_rows(X, self.fit.data, {})

    def require(self, estimate: str) -> None:
        """Refuse an estimate that does not exist."""
        check_choice("estimate", estimate, ESTIMATES)
        for solution in self.fit.solutions:
            if not solution.family.axes():
                solution.log_predictive(solution.observed.statistics[:1], estimate)
        if self.families == ["complement"]:
            self._complement_weights(estimate)
        elif estimate != "posterior":
            for solution in self.fit.solutions:
                solution.plug_in(estimate)

    def log_class_prior(self, estimate: str, class_prior: Any) -> Array:
        if class_prior is not None or self.families == ["complement"]:
            return log(class_probabilities(class_prior, self.classes))
        if self.families[-1] == "network":
            last = self.fit.solutions[-1]
            means = {name: marginal.mean() for name, marginal in last.marginals().items()}
            return self.log_class_draws(
                as_batch(means if estimate == "posterior" else last.plug_in(estimate))
            )[0]
        every_class = Rows(np.arange(len(self.classes), dtype=float)[:, None])
        return self.fit.solutions[-1].log_predictive(every_class, estimate).values[:, 0]

    def log_class_draws(self, batch: Parameters) -> Array:
        """The classes' log probabilities under a batch of the last part: (draws, classes)."""
        family = self.fit.solutions[-1].family
        return (
            family.log_group_probabilities(batch)
            if isinstance(family, NetworkFamily)
            else log(batch["p"][:, 0])
        )

    @cached_property
    def _constant(self) -> Array:
        """Gaussian columns that never varied.

        Under the default prior they would favour a class by its size.
        """
        if self.families[0] != "gaussian" or "gaussian" in self.model.own_priors:
            return np.zeros(0, bool)
        return column_scales(self.fit.data[0].statistics)[2]

    def informative(self, index: int, rows: Rows) -> Rows:
        """One block's rows, without the cells that training says nothing about."""
        if index == 0 and self._constant.any():
            return replace(rows, values=np.where(self._constant, np.nan, rows.values))
        observed = self.fit.data[index]
        if self.families[index] == "categorical":
            seen = [np.flatnonzero(observed.statistics.counts.sum(axis=0))]
        elif self.families[index] == "network":
            seen = [np.unique(column) for column in observed.statistics.values.T]
        else:
            return rows
        known = np.column_stack([np.isin(*pair) for pair in zip(rows.values.T, seen, strict=True)])
        return replace(rows, values=np.where(known, rows.values, np.nan))

    def block_scores(self, index: int, rows: Rows, estimate: str) -> Predictive:
        """One block's log class likelihoods, up to a term for each row."""
        if self.families == ["complement"]:
            return Predictive(zero_missing(rows.values) @ self._complement_weights(estimate).T)
        with np.errstate(over="ignore", invalid="ignore"):
            if index == 0 and self.stack and estimate == "posterior":
                return Predictive(self.stack.class_scores(rows.values))
            return self.fit.solutions[index].log_predictive(self.informative(index, rows), estimate)

    def log_joint(
        self, rows: list[Rows], estimate: str, class_prior: Any, checked: bool = True
    ) -> Array:
        """Log prior plus log likelihood, up to a term for each row: (rows, classes)."""
        check_choice("estimate", estimate, ESTIMATES)
        total: Any = self.log_class_prior(estimate, class_prior)
        shaky: Any = False
        for index, own in enumerate(rows):
            scores, weak = self.block_scores(index, own, estimate)
            if (
                self.families[index] in MEASURED
                and (far := ~(scores.max(axis=1) > FAR_SCORE)).any()
            ):
                scores[far] = self.block_scores(
                    index, self._nearer(index, own[far]), estimate
                ).values
            scores += total
            total, shaky = scores, shaky | weak
        if checked and np.any(
            shaky
        ):  # a class that is far behind may rest on few draws without harm
            warn_of_few_draws(shaky & (total > total.max(axis=1, keepdims=True) - np.log(20)))
        return total

    def discriminants(self, rows: list[Rows], estimate: str, class_prior: Any) -> Array:
        joint = self.log_joint(rows, estimate, class_prior)
        for solution, own in zip(self.fit.solutions, rows, strict=False):
            joint += solution.family.row_constant(own)[:, None] * (self.families != ["complement"])
        return joint

    def column_moments(self, index: int) -> Moments:
        """The statistics of each column of a continuous block."""
        statistics = self.fit.data[index].statistics
        return (
            statistics.by_column()
            if isinstance(statistics, Moments)
            else column_moments(statistics, len(self.classes))
        )

    def _nearer(self, index: int, rows: Rows) -> Rows:
        """Rows so far out that their distances overflow or tie, moved inward along their ray."""
        centre, variance, _ = column_scales(self.column_moments(index))
        gaps = rows.values / 2 - centre / 2
        excess = np.fmax.reduce(
            log(abs(gaps)) - np.log(variance) / 2, axis=1, keepdims=True
        ) - np.log(1e6)
        return replace(
            rows, values=centre + 2 * np.sign(gaps) * np.exp(log(abs(gaps)) - np.maximum(excess, 0))
        )

    def probabilities(
        self, rows: list[Rows], estimate: str, class_prior: Any, logarithm: bool = False
    ) -> Array:
        advice = (
            "" if estimate == "posterior" else "Use estimate='posterior', which rules nothing out."
        )
        return normalise(self.log_joint(rows, estimate, class_prior), advice, logarithm)

    def _complement_weights(self, estimate: str) -> Array:
        """Rennie et al. (2003): a class is scored by how badly all the other classes fit."""
        if estimate == "posterior":
            raise OptionError(
                "Complement naive Bayes has no generative model, so no posterior. Use "
                "estimate='map'."
            )
        solution = self.fit.solutions[0]
        counts, family = solution.observed.statistics.counts, solution.family
        others = counts.sum(axis=0) - counts
        assert isinstance(family, MultinomialFamily)
        if estimate == "map":
            others = others + family.concentration(solution.prior) - 1
        if not np.all(others > 0):
            raise UndefinedError(
                "Complement naive Bayes needs every term in every class's complement. "
                "Use estimate='map' with a prior above Dirichlet(1), such as the default."
            )
        return -np.log(divide(others, others.sum(axis=1, keepdims=True)))
