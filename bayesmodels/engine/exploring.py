"""Looking beyond the peaks that blind starts lead to.

A start on a plateau of the likelihood climbs to the prior's mode, and a tight prior keeps the
search for the MLE near itself. A scan along each coordinate shows the way out of both.
"""

import numpy as np

from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.engine.box import rounding
from bayesmodels.engine.climbing import climb, rough_optimiser
from bayesmodels.engine.curvature import curvature
from bayesmodels.engine.density import Density
from bayesmodels.engine.modes import Search

MAX_SCANS, MAX_SCANNED_COORDINATES = 4, 100
MAX_EDGES, NEAR_EDGE = 10, 10.0  # scales that are tried near 0, and by how far in their log
FAR_OUT = np.array([15.0, 18, 21, 24])  # steps along a log or a logit, over which a pole is steady
COSTLY_STRIDE = 4  # through the steps of a scan, where each is an integral
OTHER_SCALES = np.array([-3.0, 2.0])  # in their log
LEAST_GAIN = 0.01  # in log density
IN_DEVIATIONS = 2.0 ** np.arange(1, 20, 0.25)
ON_LOG_SCALE = np.linspace(0.25, 19, len(IN_DEVIATIONS))


@np.errstate(all="ignore")
def with_higher_starts(search: Search, starts: list[Parameters]) -> list[Parameters]:
    """The starts, and any higher points that scans find from the best peak that they lead to."""
    if search.problem.dimension > MAX_SCANNED_COORDINATES:
        return starts
    is_costly = search.problem.target(starts[0]).is_integral
    starts = list(starts)
    if is_costly:  # the MLE and the MAP start from the posterior's centre already
        centre = search.best_climb(starts).end if search.jacobian else starts[0]
        starts += _with_other_scales(search, centre)
    peak = search.best_climb(starts).end
    is_map = search.with_prior and not search.jacobian
    if is_map and (pole := _toward_poles(search, peak)) is not None:
        return [pole]
    looks = [] if is_costly and not search.jacobian else [(_higher_along_a_coordinate, MAX_SCANS)]
    if is_map:
        looks += [(_higher_at_a_landmark, search.problem.dimension)]
    if is_map or (is_costly and not search.jacobian):
        looks += [(_higher_on_an_edge, 1)]
    for look, most in looks:
        for _ in range(most):
            if (higher := look(search, peak)) is None:
                break
            starts.append(higher)
            peak = search.best_climb([higher]).end
    return starts


def _with_other_scales(search: Search, start: Parameters) -> list[Parameters]:
    """With each scale much smaller, and larger. A marginal likelihood may have a peak at either."""
    density, box = search.standardised(start)
    along = np.eye(len(density.start))[np.isfinite(box.reach)][:MAX_EDGES]
    points = density.start + np.multiply.outer(OTHER_SCALES, along).reshape(-1, len(density.start))
    points = points[np.isfinite(density.at_each(points))]
    return [take(density.target.parameters(each[None]), 0) for each in points]


def _toward_poles(search: Search, peak: Parameters) -> Parameters | None:
    """A start on the way to each edge at which the density rises without end, however slowly."""
    density, box = search.standardised(peak)
    moved = density.start.copy()
    for index in np.flatnonzero(np.isfinite(box.reach) & (box.lower < box.upper)):
        for sign in (-1, 1):
            points = np.tile(density.start, (len(FAR_OUT), 1))
            points[:, index] += sign * FAR_OUT
            gains = np.diff(density.at_each(points))
            if gains[0] > 1e-4 and np.all(abs(gains / gains[0] - 1) < 0.02):
                moved[index] = points[0, index]
    is_moved = np.any(moved != density.start)
    return take(density.target.parameters(moved[None]), 0) if is_moved else None


def _higher_at_a_landmark(search: Search, peak: Parameters) -> Parameters | None:
    """A spike of the prior, which a scan would step over."""
    landmarks = search.problem.landmarks(peak)
    heights = search.score(landmarks)
    is_higher = heights.max() > search.height(peak) + LEAST_GAIN
    return take(landmarks, heights.argmax()) if is_higher else None


def _higher_on_an_edge(search: Search, peak: Parameters) -> Parameters | None:
    """With a scale held near 0 and the others adjusted, as a non-centred model may prefer.

    The density must level off there, which in the neck of a centred model's funnel it does not.
    """
    density, box = search.standardised(peak)
    best, highest = None, density(density.start)[0] + LEAST_GAIN
    for index in np.flatnonzero(np.isfinite(box.reach))[:MAX_EDGES]:
        held = np.arange(len(density.start)) == index
        start = density.start - NEAR_EDGE * held
        position = climb(density, start, box.pinned(held, start), rough_optimiser)
        height, gradient = density(position)
        if height > highest and abs(gradient[index]) < 1e-3:
            best, highest = position, height
    return None if best is None else take(density.target.parameters(best[None]), 0)


def _higher_along_a_coordinate(search: Search, peak: Parameters) -> Parameters | None:
    density, box = search.standardised(peak)
    here, size = density.start, len(density.start)
    scale = curvature(density, here, box, np.ones(size))[1]
    lengths = np.where(
        np.isfinite(box.reach), ON_LOG_SCALE[:, None], np.outer(IN_DEVIATIONS, scale)
    )
    lengths = lengths[::COSTLY_STRIDE] if density.target.is_integral else lengths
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
