"""Credible intervals of the class probabilities."""

from typing import Any

import numpy as np
from scipy import special

from bayesmodels.arrays import Array, chunks
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.probabilities import normalise
from bayesmodels.errors import check_probability
from bayesmodels.models.classifier.blocks import Block
from bayesmodels.models.classifier.pool.pool import Pool, side_by_side
from bayesmodels.models.classifier.trained import Trained

INTERVAL_DRAWS = 1_000
INTERVAL_VALUES = 20_000_000  # draws x rows x classes at a time


def intervals(trained: Trained, rows: list[Rows], class_prior: Any, probability: float) -> Array:
    """Quantiles of p(class | x, parameters) over the posterior: (2, rows, classes)."""
    trained.require_likelihood()
    tail, classes = (1 - check_probability("ci_prob", probability)) / 2, len(trained.classes)
    last, size = trained.fit.solutions[-1].posterior, min(trained.fit.options.size, INTERVAL_DRAWS)
    last.require_draws()
    if class_prior is None:
        log_prior = np.vstack(
            [trained.log_class_draws(each) for each in last.draws_in_blocks(size)]
        )
    else:
        log_prior = np.tile(trained.log_class_prior("posterior", class_prior), (size, 1))
    bounds, levels = np.empty((2, len(rows[0]), classes)), [tail, 1 - tail]
    held_at_once = 4 if trained.pool else 1
    for part in chunks(len(rows[0]), size * classes * held_at_once, INTERVAL_VALUES):
        joint = np.repeat(log_prior[:, None], part.stop - part.start, axis=1)
        some = [own[part] for own in rows]
        if trained.pool:
            bounds[:, part] = _pooled_bounds(trained, trained.pool, some, joint, levels)
            continue
        for block, own in zip(trained.blocks, some, strict=True):
            joint += _drawn_log_densities(trained, block, own, size)
        bounds[:, part] = np.quantile(normalise(joint), levels, axis=0, overwrite_input=True)
    return bounds


def _pooled_bounds(
    trained: Trained, pool: Pool, rows: list[Rows], joint: Array, levels: list[float]
) -> Array:
    """``joint`` starts as the draws of the log class prior: (draws, rows, classes).

    The weights, and the members of separate columns, vary independently. A member that shares its
    columns has learned from the same cells as the others, so it is taken to err with them: its
    quantiles add to theirs, on the scale of the log odds.
    """
    values, size = side_by_side(trained.informative(rows)), len(joint)
    rng = trained.fit.solutions[-1].posterior.rng
    scores = [member.scores(values) for member in pool.members]
    if pool.has_numeric:
        scores.insert(0, trained.finite_scores(0, rows[0], "posterior").values)
    centre = np.median(joint, axis=0) + np.tensordot(pool.weights, scores, 1)
    weights = rng("pool").multivariate_normal(pool.weights, pool.covariance, size)
    joint += np.tensordot(np.maximum(weights, 0), scores, 1)
    if pool.numeric_weight:
        drawn = _drawn_log_densities(trained, trained.blocks[0], rows[0], size)
        joint += pool.numeric_weight * _deviations(drawn)
    shifts = np.zeros((2, *centre.shape))
    for member, weight in pool.weighted_members:
        deviations = weight * _deviations(member.drawn_scores(values, size, rng(member.name)))
        if member.shares_columns:
            with np.errstate(invalid="ignore"):  # a class may have the prior 0
                odds = _log_odds(centre + deviations) - _log_odds(centre)
            shifts += np.quantile(np.nan_to_num(odds), levels, axis=0)
        else:
            joint += deviations
    certain = 1e3  # infinite odds have no quantiles
    odds = np.quantile(np.clip(_log_odds(joint), -certain, certain), levels, axis=0)
    return np.asarray(special.expit(odds + shifts))


def _deviations(drawn: Array) -> Array:
    """Drawn scores less their median, and less the term that all of a row's classes share."""
    with np.errstate(invalid="ignore"):  # a row so far out that no draw has a density there
        drawn = np.nan_to_num(drawn - drawn.mean(axis=-1, keepdims=True), posinf=0, neginf=0)
    return np.asarray(drawn - np.median(drawn, axis=0))


def _log_odds(joint: Array) -> Array:
    """Of each class against all the others, along the last axis."""
    first = joint.argmax(axis=-1)[..., None]
    joint = joint - np.take_along_axis(joint, first, -1)
    behind = joint.copy()
    np.put_along_axis(behind, first, -np.inf, -1)
    rest = special.logsumexp(behind, axis=-1, keepdims=True)
    odds = joint - np.log1p(np.maximum(np.exp(rest) - np.exp(behind), 0))
    np.put_along_axis(odds, first, -rest, -1)
    return np.asarray(odds)


def _drawn_log_densities(trained: Trained, block: Block, rows: Rows, size: int) -> Array:
    """Under the same ``size`` draws at every call: (draws, rows, classes)."""
    if block.index == 0 and trained.sampled_stack:
        rng = trained.fit.solutions[0].posterior.rng("intervals")
        return trained.sampled_stack.drawn_log_densities(rows.values, size, rng)
    if not block.kind.has_parameters or not len(block.kept):  # no uncertainty to add
        return block.log_predictive(rows, "posterior").values
    solution, rows = block.solution, block.informative(rows)
    return np.concatenate(
        [
            solution.family.log_density(draws, rows)
            for draws in solution.posterior.draws_in_blocks(size)
        ]
    )
