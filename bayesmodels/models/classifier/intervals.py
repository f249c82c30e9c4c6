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
CERTAIN = 1e6  # log odds; infinite ones have no quantiles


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

    All is on the scale of the log odds. Members of separate columns vary independently. One that
    shares its columns has learned from the same cells as the others, so it is taken to err with
    them: its quantiles add to theirs. The weights' own uncertainty adds in quadrature.
    """
    values, size = side_by_side(trained.informative(rows)), len(joint)
    rng = trained.fit.solutions[-1].posterior.rng
    by_member = {member: member.scores(values) for member in pool.members}
    scores = list(by_member.values())
    if pool.has_numeric:
        scores.insert(0, trained.finite_scores(0, rows[0], "posterior").values)
    log_prior, pooled = np.median(joint, axis=0), np.tensordot(pool.weights, scores, 1)
    centre = _log_odds(log_prior + pooled)

    def shifts(drawn: Array) -> Array:
        return np.asarray(np.quantile(_log_odds(drawn), levels, axis=0) - centre)

    of_weights = shifts(log_prior + np.tensordot(pool.drawn_weights(size, rng("pool")), scores, 1))
    joint, shared = joint + pooled, np.zeros((2, *centre.shape))
    if pool.numeric_weight:
        drawn = _drawn_log_densities(trained, trained.blocks[0], rows[0], size)
        # Where a row is so far out that no draw has a density, the predictive stands.
        drawn = np.where(np.isfinite(drawn).all(axis=-1, keepdims=True), drawn, scores[0])
        joint += pool.numeric_weight * (drawn - scores[0])
    for member, weight in pool.weighted_members:
        change = weight * (member.drawn_scores(values, size, rng(member.name)) - by_member[member])
        if member.shares_columns:
            shared += shifts(log_prior + pooled + change)
        else:
            joint += change
    outward = np.reshape([-1, 1], (2, 1, 1))
    arms = (np.maximum(outward * each, 0) for each in (shifts(joint) + shared, of_weights))
    return np.asarray(special.expit(centre + outward * np.hypot(*arms)))


def _log_odds(joint: Array) -> Array:
    """Of each class against all the others, along the last axis."""
    first = joint.argmax(axis=-1)[..., None]
    joint = joint - np.take_along_axis(joint, first, -1)
    behind = joint.copy()
    np.put_along_axis(behind, first, -np.inf, -1)
    rest = special.logsumexp(behind, axis=-1, keepdims=True)
    odds = joint - np.log1p(np.maximum(np.exp(rest) - np.exp(behind), 0))
    np.put_along_axis(odds, first, -rest, -1)
    return np.asarray(np.clip(odds, -CERTAIN, CERTAIN))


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
