"""Where a posterior has its mass: at its dominant modes, or else where a short run of NUTS goes."""

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts
from bayesmodels.engine.density import Density
from bayesmodels.engine.exploring import with_higher_starts
from bayesmodels.engine.memo import memo_of
from bayesmodels.engine.modes import Mode, Search
from bayesmodels.engine.newton import Optimum
from bayesmodels.engine.nuts import sample_coordinates
from bayesmodels.errors import SamplingError

PILOT = Options(draws=300, chains=2, random_seed=0)  # one seed, as estimates have no randomness
JITTERS = 10.0 ** np.array([0, -1, 1, -2, 2, -4, 4, -8])


def centres(problem: Problem) -> list[Mode]:
    """The dominant modes. In a funnel or against an edge there are none, and one centre stands in.

    That centre is not ``is_regular``, and has the pilot run's covariance.
    """
    if given := approximations(problem):
        return given
    if "centres" not in (memo := memo_of(problem)):
        starts = problem.starts()
        if isinstance(problem, BlindStarts):
            starts = with_higher_starts(Search(problem, jacobian=True), starts)
        modes = Search(problem).dominant_modes(starts)
        memo["centres"] = modes or [_pilot(Density(problem.target(starts[0]), jacobian=True))]
    return list(memo["centres"])


def approximations(problem: Problem) -> list[Mode]:
    """The problem's own normal approximations, which then stand for its modes."""
    if "approximations" not in (memo := memo_of(problem)):
        memo["approximations"] = [
            _centre(
                density := Density(problem.target(centre), jacobian=True), density.start, axes, True
            )
            for centre, axes in problem.normal_approximations()
        ]
    return list(memo["approximations"])


def _pilot(density: Density) -> Mode:
    start = _centre(density, _allowed_point(density), np.eye(len(density.start)))
    if density.target.is_integral:
        return start
    draws = sample_coordinates(start, PILOT, PILOT.rng("pilot"), False).draws
    spread = np.maximum(draws.std(axis=0), 1e-150)
    standard = (draws - np.median(draws, axis=0)) / spread
    correlation = np.eye(len(spread))
    if len(draws) > 5 * len(spread):
        correlation = 1e-12 * correlation + np.atleast_2d(np.cov(standard.T))
    central = draws[(standard**2).sum(axis=1).argmin()]
    return _centre(density, central, np.linalg.cholesky(correlation).T * spread)


def _centre(density: Density, position: Array, axes: Array, is_regular: bool = False) -> Mode:
    scale, value = np.linalg.norm(axes, axis=0), density(position)[0]
    return Mode(density, Optimum(position, value, is_regular, scale, scale > 0, axes, axes[:0]))


def _allowed_point(density: Density) -> Array:
    """The start or, as in ``pm.sample``, a point near it that the model allows."""
    rng = PILOT.rng("start")
    for jitter in (0, *np.tile(JITTERS, 10)):
        position = density.start + jitter * rng.uniform(-1, 1, len(density.start))
        if np.isfinite(density(position := np.clip(position, *density.box.limits))[0]):
            return position
    raise SamplingError(
        "The model's log density is not finite at its initial point, or near it. Check that the "
        "prior gives the data some probability. In a PyMC model, model.debug() shows where it "
        "fails; give an initval inside the support."
    )
