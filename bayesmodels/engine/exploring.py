"""Looking beyond the peaks that blind starts lead to.

A start on a plateau of the likelihood climbs to the prior's mode, and a tight prior keeps the
search for the MLE near itself. A scan along each coordinate shows the way out of both.
"""

import numpy as np

from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.engine.box import rounding
from bayesmodels.engine.curvature import curvature
from bayesmodels.engine.density import Density
from bayesmodels.engine.modes import Search

MAX_SCANS, MAX_SCANNED_COORDINATES = 4, 100
LEAST_GAIN = 0.01  # in log density
IN_DEVIATIONS = 2.0 ** np.arange(1, 20, 0.25)
ON_LOG_SCALE = np.linspace(0.25, 19, len(IN_DEVIATIONS))


@np.errstate(all="ignore")
def with_higher_starts(search: Search, starts: list[Parameters]) -> list[Parameters]:
    """The starts, and any higher points that scans find from the best peak that they lead to."""
    if search.problem.dimension > MAX_SCANNED_COORDINATES:
        return starts
    starts, peak = list(starts), search.best_climb(starts).end
    for _ in range(MAX_SCANS):
        if (higher := _higher_along_a_coordinate(search, peak)) is None:
            break
        starts.append(higher)
        peak = search.best_climb([higher]).end
    return starts


def _higher_along_a_coordinate(search: Search, peak: Parameters) -> Parameters | None:
    density, box = search.standardised(peak)
    here, size = density.start, len(density.start)
    scale = curvature(density, here, box, np.ones(size))[1]
    lengths = np.where(
        np.isfinite(box.reach), ON_LOG_SCALE[:, None], np.outer(IN_DEVIATIONS, scale)
    )
    steps = np.vstack([np.diag(sign * each) for each in lengths for sign in (1, -1)])
    heights = density.at_each(here + steps)
    higher = np.flatnonzero(heights > density(here)[0] + LEAST_GAIN)
    for index in higher[np.argsort(-heights[higher])]:
        if _is_smooth(density, here + steps[index], 1e-4 * np.sign(steps[index]) * scale):
            return take(density.target.parameters(here + steps[[index]]), 0)
    return None


def _is_smooth(density: Density, position: Array, step: Array) -> bool:
    """Whether the density changes as its gradient says, which rounding noise far out does not."""
    ahead, behind = density.at_each(np.array([position + step, position - step]))
    expected = 2 * density(position)[1] @ step
    return bool(abs(ahead - behind - expected) < 1e-2 * abs(expected) + 10 * rounding(ahead))
