"""A fitted classifier's class scores. Bayes' rule and the decisions come after these."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmodels.arrays import Array, Parameters, as_batch, divide, log
from bayesmodels.core.log_counts import zero_missing
from bayesmodels.core.observed import Data
from bayesmodels.core.options import Options
from bayesmodels.data.labels import Label
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.probabilities import class_probabilities, normalise
from bayesmodels.engine.posteriors import Predictive
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import OptionError, UndefinedError, check_choice
from bayesmodels.models.categorical.multinomial import MultinomialProblem
from bayesmodels.models.classifier.blocks import Block
from bayesmodels.models.classifier.imputed_stack import ImputedStack, with_expected_statistics
from bayesmodels.models.classifier.kinds import ColumnKind, Measurements
from bayesmodels.models.classifier.model import ClassConditional, ClassifierFit
from bayesmodels.models.classifier.pool.pool import Pool
from bayesmodels.models.classifier.stacking import Stack
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.priors import column_scales
from bayesmodels.models.network.family import NetworkFamily
from bayesmodels.results.fit import Fit, warn_of_few_draws

FAR_SCORE = -1e16  # beyond this, rounding hides the differences between classes


@dataclass(frozen=True, eq=False)
class Trained:
    fit: Fit
    stack: Stack | None
    saved_pool: Pool | None = None

    @classmethod
    def on(cls, model: ClassConditional, data: Data, options: Options) -> Self:
        return cls.of(ClassifierFit.solve(model, model.with_tree(data), options))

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
        return self.fit.solutions[0].family.groups.labels

    @cached_property
    def blocks(self) -> list[Block]:
        return [Block(self.model, self.fit, index) for index in range(len(self.kinds))]

    @cached_property
    def kinds(self) -> list[ColumnKind]:
        """Of each block."""
        return self.model.layout.block_kinds

    @property
    def is_generative(self) -> bool:
        """A kind that is not has all the columns."""
        return self.kinds[0].is_generative

    @property
    def features(self) -> Data:
        return self.fit.data[: len(self.kinds)]

    @cached_property
    def pool(self) -> Pool | None:
        """What the default's posterior probabilities come from, if some columns are discrete."""
        return self.saved_pool or self.model.pool(self.fit.data)

    def pool_of(self, estimate: str) -> Pool | None:
        """The plug-ins are never pooled."""
        return self.pool if estimate == "posterior" else None

    def without_pool(self) -> Self:
        """The same priors with no pool, as when a user names them."""
        fit = replace(self.fit, model=replace(self.model, may_pool=False))
        return replace(self, fit=fit, saved_pool=None)

    def block_weights(self, estimate: str) -> dict[int, float]:
        """Of the blocks whose own likelihoods count: all, or in a pool only the numeric one."""
        if pool := self.pool_of(estimate):
            return {0: pool.numeric_weight} if pool.numeric_weight else {}
        return dict.fromkeys(range(len(self.kinds)), 1.0)

    @cached_property
    def sampled_stack(self) -> Stack | None:
        """The stack, over imputations of any missing cells from the posterior's draws.

        None if fractional weights leave no table to impute. The fit's own prior then stands for it.
        """
        if self.stack and self._stack_has_gaps:
            return ImputedStack.of(self.stack, self.blocks[0].solution.posterior)
        return self.stack

    @property
    def _stack_has_gaps(self) -> bool:
        """A fit from a file of format 1 is exact even so, and predicts as it did."""
        if not self.stack or self.fit.solutions[0].posterior.is_exact:
            return False
        return self.blocks[0].solution.problem.closed_form is None

    @cached_property
    def _classifying_stack(self) -> Stack | None:
        if not (self.stack and self._stack_has_gaps):
            return self.stack
        if self.blocks[0].classifying.posterior.is_exact:
            return with_expected_statistics(self.stack, self.blocks[0].solution.problem)
        return self.sampled_stack

    def rows(self, X: Any) -> list[Rows]:
        return self.model.new_rows(X, self.fit.data, {})

    def require(self, estimate: str) -> None:
        """Refuse an estimate that does not exist."""
        check_choice("estimate", estimate, ESTIMATES)
        used = [block for block in self.blocks if len(block.kept)]
        for block in (each for each in used if not each.kind.has_parameters):
            block.solution.log_predictive(
                block.informative(self.fit.data[block.index].statistics[:1]), estimate
            )
        if not self.is_generative:
            self._complement_weights(estimate)
        elif estimate == "posterior":
            _ = self.pool  # so that fit does the work, and no copy of the classifier repeats it
        else:
            for solution in (
                *(block.solution for block in used),
                *self.fit.solutions[len(self.blocks) :],
            ):
                solution.plug_in(estimate)

    def require_likelihood(self) -> None:
        if not self.is_generative:
            raise UndefinedError(
                "Complement naive Bayes has no generative model. Use families='multinomial'."
            )

    def log_class_prior(self, estimate: str, class_prior: Any) -> Array:
        if class_prior is not None or not self.is_generative:
            return log(class_probabilities(class_prior, self.classes))
        if self.kinds[-1].models_class:
            network = self.blocks[-1]
            if estimate == "posterior":
                tables = network.classifying.posterior.means()
            else:
                tables = network.solution.plug_in(estimate)
            return self.log_class_draws(as_batch(tables))[0]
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

    def block_scores(self, index: int, rows: Rows, estimate: str) -> Predictive:
        """One block's log class likelihoods, up to a term for each row."""
        block = self.blocks[index]
        if not self.is_generative and len(block.kept):
            counts = zero_missing(block.informative(rows).values)
            return Predictive(counts @ self._complement_weights(estimate).T)
        with np.errstate(over="ignore", invalid="ignore"):
            if index == 0 and estimate == "posterior" and self._classifying_stack:
                return Predictive(self._classifying_stack.class_scores(rows.values))
            return block.log_predictive(rows, estimate, to_classify=True)

    def finite_scores(self, index: int, rows: Rows, estimate: str) -> Predictive:
        """``block_scores``, which tell the classes apart however far out a row lies."""
        scores, weak = self.block_scores(index, rows, estimate)
        if self.kinds[index].is_continuous and (far := ~(scores.max(axis=1) > FAR_SCORE)).any():
            scores[far] = self.block_scores(index, self._nearer(index, rows[far]), estimate).values
        return Predictive(scores, weak)

    def informative(self, rows: list[Rows]) -> list[Rows]:
        """The rows of every block, in which a label that training never saw is missing."""
        return [block.with_seen_labels(own) for block, own in zip(self.blocks, rows, strict=True)]

    def log_joint(
        self, rows: list[Rows], estimate: str, class_prior: Any, checked: bool = True
    ) -> Array:
        """Log prior plus log likelihood, up to a term for each row: (rows, classes)."""
        check_choice("estimate", estimate, ESTIMATES)
        total: Any = self.log_class_prior(estimate, class_prior)
        if pool := self.pool_of(estimate):
            total = total + pool.scores(self.informative(rows), len(self.classes))
        low_ess: Any = False
        for index, weight in self.block_weights(estimate).items():
            scores, weak = self.finite_scores(index, rows[index], estimate)
            scores *= weight
            scores += total
            total, low_ess = scores, low_ess | weak
        # A class that is far behind may rest on few draws without harm.
        if checked and np.any(low_ess):
            warn_of_few_draws(low_ess & (total > total.max(axis=1, keepdims=True) - np.log(20)))
        return total

    def discriminants(self, rows: list[Rows], estimate: str, class_prior: Any) -> Array:
        joint = self.log_joint(rows, estimate, class_prior)
        if self.is_generative:
            for block, own in zip(self.blocks, rows, strict=True):
                joint += block.row_constant(own)[:, None]
        return joint

    def column_moments(self, index: int) -> Moments:
        """The statistics of each column of a continuous block."""
        kind = self.kinds[index]
        assert isinstance(kind, Measurements)
        return kind.moments(self.fit.data[index])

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
        """Each term's weight in each class's score."""
        if estimate == "posterior":
            raise OptionError(
                "Complement naive Bayes has no generative model, so no posterior. Use "
                "estimate='map'."
            )
        problem = self.blocks[0].solution.problem
        assert isinstance(problem, MultinomialProblem)
        others = problem.statistics.counts.sum(axis=0) - problem.statistics.counts
        if estimate == "map":
            others = others + problem.concentration - 1
        if not np.all(others > 0):
            raise UndefinedError(
                "Complement naive Bayes needs every term in every class's complement. "
                "Use estimate='map' with a prior above Dirichlet(1), such as the default."
            )
        return -np.log(divide(others, others.sum(axis=1, keepdims=True)))
