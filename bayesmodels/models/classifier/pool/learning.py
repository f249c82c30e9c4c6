"""Fitting the pool's members, and weighing them on rows that they have not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesmodels.arrays import Array, chunks, has_missing
from bayesmodels.core.observed import Data
from bayesmodels.data.rows import Rows
from bayesmodels.models.classifier.kinds import ColumnKind
from bayesmodels.models.classifier.pool.encoding import Encoding
from bayesmodels.models.classifier.pool.joint import Linear, Quadratic
from bayesmodels.models.classifier.pool.moments import filled_moments, mean_and_scatter
from bayesmodels.models.classifier.pool.naive import NEAR_COPY, Naive, overlaps
from bayesmodels.models.classifier.pool.pool import Pool, side_by_side, signed_weights
from bayesmodels.models.classifier.pool.terms import ClassSizes, Terms
from bayesmodels.models.classifier.pool.weights import pool_weights
from bayesmodels.models.classifier.stacking import SCORED_PAIRS, Stack
from bayesmodels.models.classifier.stand_ins import class_quota, evenly_by_class, fold_weights

FOLDS = 5
MOSTLY_COMPLETE = 0.9  # with this share of complete rows in every class, only they are scored
USUAL_WEIGHT = 1 / 3  # but 0 for the quadratic, which needs many rows to earn any
USUAL_WORTH = 0.7  # a document of n words is worth this times sqrt(n) independent ones


def label_counts(kinds: Sequence[ColumnKind], data: Data) -> dict[int, Array]:
    """(classes, labels) for each discrete column that varies, by its place among the blocks'."""
    found, start = {}, 0
    for kind, observed in zip(kinds, data, strict=False):
        for at, counts in enumerate(kind.label_counts(observed), start):
            if counts.any(axis=0).sum() > 1:
                found[at] = counts
        start += len(observed.family.columns)
    return found


@dataclass(frozen=True, eq=False)
class Sample:
    """The training rows, or their stand-ins, with the columns of all blocks."""

    rows: Rows
    classes: int
    used: Array  # the columns that vary; gaps in the others do not count

    @classmethod
    def of(cls, blocks: Sequence[Rows], classes: int, used: Array) -> "Sample":
        return cls(replace(blocks[0], values=side_by_side(blocks)), classes, used)

    @cached_property
    def sizes(self) -> Array:
        return self.rows.sizes(self.classes)[:, 0]

    @cached_property
    def training(self) -> Rows:
        """A stand-in holds the information of one row, however many it stands for."""
        step = np.maximum(self.sizes / class_quota(self.classes), 1)
        times = self.rows.weights / step[self.rows.groups]
        return replace(self.rows, weight=np.where(times > 0.5, np.round(times, 12), times))

    @cached_property
    def scored(self) -> tuple[Array, Array]:
        """The positions and weights of the rows that choose the members' weights."""
        rows = self.rows
        used = self.sizes[rows.groups] >= 1.5 * np.minimum(rows.weights, 1)  # it has classmates
        if has_missing(rows.values):
            complete = ~np.isnan(rows.values[:, self.used]).any(axis=1)
            if np.all(rows[complete].sizes(self.classes)[:, 0] >= MOSTLY_COMPLETE * self.sizes):
                used &= complete
        if not used.any():
            return np.zeros(0, np.intp), np.zeros(0)
        return evenly_by_class(np.flatnonzero(used), rows, max(SCORED_PAIRS // self.classes**2, 1))

    def left_out(self, score: Callable[[Rows], Array]) -> Array:
        """A closed form of leave-one-out, on the scored rows: (rows, classes)."""
        rows = self.training[self.scored[0]]
        parts = [score(rows[part]) for part in chunks(len(rows), 10 * self.classes)]
        return np.vstack([np.zeros((0, self.classes)), *parts])

    def pool(self, members: Any, scores: Sequence[Array], rows: Rows, usual: Any) -> Pool:
        log_prior = np.log(self.sizes + 1)
        signed = signed_weights(members, len(scores))
        found = pool_weights(np.stack(scores, -1), rows, log_prior, np.array(usual), signed)
        return Pool(members, *found)


def pool_of_terms(blocks: Sequence[Rows], counts: Array) -> Pool | None:
    """None if the rows have no term at all."""
    sample = Sample.of(blocks, len(counts), np.zeros(0, np.intp))
    terms, (positions, weights) = Terms.of(counts, sample.rows), sample.scored
    if not terms.usual_length:
        return None
    usual = min(USUAL_WORTH / np.sqrt(terms.usual_length), 1)
    scored = Rows(positions, sample.rows.groups[positions], weights)
    sizes, sample = ClassSizes(terms), replace(sample, rows=terms.without_own_terms(sample.rows))
    scores = sample.left_out(terms.leave_one_out), sizes.scores(sample.rows.values[positions])
    return sample.pool((terms, sizes), scores, scored, [usual, 0])


def pool_of_columns(
    blocks: Sequence[Rows], counts: dict[int, Array], stack: Stack | None
) -> Pool | None:
    """``counts`` is from ``label_counts``. None if no label varies among these rows."""
    numeric = np.flatnonzero(stack.varies) if stack else np.zeros(0, np.intp)
    sample = Sample.of(blocks, len(next(iter(counts.values()))), np.append(numeric, [*counts]))
    encoding = Encoding.of(sample.training, numeric, np.array([*counts]), sample.classes)
    if not len(encoding.discrete):
        return None
    coded = replace(sample.training, values=encoding(sample.rows.values))
    compared, overlap = overlaps(filled_moments(coded, sample.classes), encoding.columns)
    # Near copies share one column's length, or together they would escape the priors' shrinkage.
    lengths = (
        np.sum(overlap**NEAR_COPY, axis=1)[np.searchsorted(compared, encoding.columns)] ** -0.5
    )
    encoding, coded = encoding.scaled(lengths), replace(coded, values=coded.values * lengths)
    moments, naive = filled_moments(coded, sample.classes), Naive(counts, compared, overlap)
    joint = Linear.of(encoding, moments), Quadratic.of(encoding, moments)

    def refitted(weights: Array, values: Array) -> list[Array]:
        own = filled_moments(replace(coded, weight=weights), sample.classes)
        scores = [type(each).of(encoding, own).scores(values) for each in joint]
        if stack:
            rows = replace(sample.rows, weight=weights)
            scores.insert(0, _restacked(stack, rows).class_scores(values[:, : len(stack.varies)]))
        return scores

    def numeric_left_out(rows: Rows) -> Array:
        assert stack is not None
        return stack.left_out_scores(replace(rows, values=rows.values[:, : len(stack.varies)]))

    (positions, weights), naive_scores = sample.scored, sample.left_out(naive.leave_one_out)
    if has_missing(sample.rows.values[:, sample.used][positions]):
        which, weights, scores = _cross_validated(sample, refitted)
        positions, naive_scores = positions[which], naive_scores[which]
    else:
        closed_forms = [*([numeric_left_out] if stack else []), *(e.leave_one_out for e in joint)]
        scores = [sample.left_out(each) for each in closed_forms]
    scores.insert(-2, naive_scores)
    scored = Rows(positions, sample.rows.groups[positions], weights)
    return sample.pool((naive, *joint), scores, scored, [*[USUAL_WEIGHT] * (len(scores) - 1), 0])


def _restacked(stack: Stack, rows: Rows) -> Stack:
    """The same priors with the same weights, on other rows."""
    standard = replace(rows, values=stack.standard(rows.values[:, : len(stack.varies)]))
    moments = filled_moments(standard, len(stack.count))
    mean, scatter = mean_and_scatter(moments, stack.kappa)
    return replace(stack, count=moments.count[:, 0], mean=mean, scatter=scatter)


def _cross_validated(
    sample: Sample, refitted: Callable[[Array, Array], list[Array]]
) -> tuple[Array, Array, list[Array]]:
    """With gaps there is no closed form. A weighted row may be in several folds.

    Returns
    -------
    Each held-out row's place among the scored ones, its weight, and each model's scores.
    """
    (positions, weights), whole = sample.scored, sample.training.weights
    first, parts = np.cumsum(np.ceil(whole)) - np.ceil(whole), []
    for fold in range(FOLDS):
        held = fold_weights(whole, first, fold, FOLDS)
        if len(which := np.flatnonzero(held[positions])):
            scores = refitted(whole - held, sample.rows.values[positions[which]])
            parts.append((which, weights[which] * (held / whole)[positions[which]], *scores))
    which, weights, *scores = map(np.concatenate, zip(*parts, strict=True))
    return which, weights, scores
