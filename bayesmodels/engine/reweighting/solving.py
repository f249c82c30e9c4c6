"""Reweighting a pool to a problem, and the checks that must pass first."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesmodels.arrays import Array, Parameters, batch_size, take
from bayesmodels.core.estimates import Existence, Point
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts, Relabelling
from bayesmodels.diagnostics.convergence import MIN_ESS
from bayesmodels.diagnostics.tails import pareto_k_of_weights
from bayesmodels.engine.exploring import with_higher_starts
from bayesmodels.engine.methods import map_of
from bayesmodels.engine.modes import Search
from bayesmodels.engine.optima import map_from
from bayesmodels.engine.reweighting.pool import Pool, log_prior
from bayesmodels.engine.reweighting.posterior import ReweightedPosterior
from bayesmodels.engine.solution import Solution, existence_of
from bayesmodels.engine.typical_set import centres

MAX_PARETO_K = 0.5
LEAST_ESS_SHARE = 0.25  # of one fit's draws: 1,000 in 4,000
HEAVIEST = 20.0  # the weight that any one point may have, in draws of one fit: 0.5% of 4,000
MOST_RELABELLED = 1e-3  # of the weight
SCREENED_DRAWS = 32  # of which the highest becomes a start for the MAP


class Shortfall(NamedTuple):
    """A refusal. The greater ``log_weight``, the further is the prior from all the anchors."""

    log_weight: float


def reweight(problem: Problem, pool: Pool) -> Solution | Shortfall:
    """The solution from a pool whose space the problem shares, unless the pool cannot vouch for it.

    Draws cannot show mass that no anchor visited. But the weight is known everywhere, and if it is
    small everywhere, this posterior has next to nothing where the anchors had nothing. So it is
    also checked far out in the tails, and wherever the prior concentrates.
    """
    options, existence = pool.options, existence_of(problem)
    logs = log_prior(problem, pool.draws) - pool.log_mixture
    if not np.isfinite(log_normaliser := float(special.logsumexp(logs))):
        return Shortfall(np.inf)
    weights, limit = np.exp(logs - log_normaliser), np.log(HEAVIEST / options.size)
    far_out = _highest(log_prior(problem, pool.space.far_points), pool.log_mixture_far_out)
    refusal = Shortfall(max(logs.max(), far_out) - log_normaliser)
    least = max(LEAST_ESS_SHARE * options.size, MIN_ESS)
    if refusal.log_weight > limit or 1 / np.sum(weights**2) < least:
        return refusal
    landmarks = problem.landmarks(pool.space.centre)
    at_landmarks = _highest(log_prior(problem, landmarks), pool.log_mixture_at(landmarks))
    if at_landmarks - log_normaliser > limit:
        return Shortfall(at_landmarks - log_normaliser)
    if not pareto_k_of_weights(weights) < MAX_PARETO_K or _has_other_labels(problem, pool, weights):
        return refusal
    posterior = ReweightedPosterior(
        problem,
        options,
        existence.known_orders(),
        existence.notes,
        pool=pool,
        weights=weights,
        log_normaliser=log_normaliser,
    )
    checks = posterior.sample.convergence.values()
    if any(np.any(each.failed | (each.ess_bulk < least)) for each in checks):
        return refusal
    mode = _map(posterior, existence, landmarks)
    for name, values in mode.values.items():  # what never moves has one value, rounding and all
        first, still = pool.draws[name][0], np.ptp(pool.draws[name], axis=0) == 0
        mode.values[name] = np.where(still & np.isclose(values, first, 1e-14, 0), first, values)
    return Solution(posterior, {"mle": pool.anchors[0].mle, "map": mode})


@np.errstate(invalid="ignore")
def _highest(log_priors: Array, log_mixture: Array) -> float:
    """The highest log weight, less what rounding can add to it far out."""
    rounding = 1e-12 * np.nan_to_num(abs(log_priors), posinf=0)
    return float(np.fmax.reduce(log_priors - log_mixture - rounding, initial=-np.inf))


def _has_other_labels(problem: Problem, pool: Pool, weights: Array) -> bool:
    """Whether a refit would put a mixture's components in another order than the anchors did."""
    if not isinstance(problem, Relabelling):
        return False
    aligned = problem.aligned(pool.draws, centres(problem)[0].values)
    moved = [(aligned[name] != own).reshape(len(own), -1) for name, own in pool.draws.items()]
    return bool(weights[np.hstack(moved).any(axis=1)].sum() > MOST_RELABELLED)


def _map(posterior: ReweightedPosterior, existence: Existence, landmarks: Parameters) -> Point:
    """Optimised and verified like any other. Only a blind search for its start is spared."""
    problem = posterior.problem
    is_plain = not problem.effects and all(a.map_is_plain for a in posterior.pool.anchors)
    if isinstance(problem, BlindStarts) and is_plain:
        starts = [
            *_highest_points(problem, posterior.some_draws(SCREENED_DRAWS), 1),
            *_highest_points(problem, landmarks, 2),
        ]
        starts = with_higher_starts(Search(problem), starts) if _has_edges(posterior) else starts
        if (point := map_from(problem, starts, posterior.options.method == "pymc")).is_regular:
            return point
    return map_of(problem, posterior.options, existence)


def _has_edges(posterior: ReweightedPosterior) -> bool:
    """Whether the maximum may lie at the end of a range, where no draw is."""
    target = posterior.problem.target(posterior.pool.space.centre)
    return bool(np.isfinite(target.flat("reach")).any())


def _highest_points(problem: Problem, batch: Parameters, count: int) -> list[Parameters]:
    heights = problem.log_joint(batch)
    order = sorted(range(batch_size(batch)), key=lambda index: -heights[index])
    return [take(batch, index) for index in order[:count] if np.isfinite(heights[index])]
