"""Poles of a prior at which the likelihood does not vanish, so that there is no MAP."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesmodels.core.estimates import Existence
from bayesmodels.core.notes import unbounded_posterior
from bayesmodels.core.problem import Problem
from bayesmodels.models.shared.truncated_prior import TruncatedPrior


def with_poles(known: Existence, problem: Problem, priors: Iterable[TruncatedPrior]) -> Existence:
    """With a note on each independent cell whose prior has a pole inside its parameter's range.

    At the ends of that range the likelihood has a power of its own, which each model weighs.
    """
    notes, depth = list(known.no_mode), len(problem.independent_cells)
    for prior in (each for each in priors if not each.is_flat):
        for edge in (each for each in (0, 1) if prior.bounds[0] < each < prior.bounds[1]):
            if not any(np.any(end == edge) for end in prior.support):
                continue
            cells = (prior.power_at(edge) < 0).any(axis=tuple(range(depth, len(prior.shape))))
            for key, each in problem.estimated.items():
                where = np.reshape(cells, cells.shape + (1,) * (len(each.shape) - depth))
                notes.append(unbounded_posterior(key, where, f"at {prior.name} = {edge}"))
    return replace(known, no_mode=tuple(notes))
