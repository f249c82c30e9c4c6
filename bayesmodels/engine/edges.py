"""Optima at the edge of a range, which a log or a logit puts infinitely far away.

An optimiser drifts toward such an edge, and stops wherever the gradient has become too small.
The density along the line of that drift tells whether the optimum is really there.
"""

from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.targets import SmoothDensity
from bayesmodels.engine.box import Box, rounding

DRIFT = 3.0  # a coordinate that has moved this far from the start may be on its way to an edge
LEVEL = 1e-4  # a gain in log density for each unit step, at which it has all but levelled off
STEADY_STEPS = 8


class Edges(NamedTuple):
    """For each coordinate, the ``side`` at whose edge it lies: -1, 1, or 0 for neither."""

    side: Array
    unbounded: Array  # the density rises without limit there
    drifted: Array  # it has moved far toward an edge, whether or not it belongs there


class Line(NamedTuple):
    """The verdict on a line, and the ``step`` along it at which the coordinate should be."""

    step: int
    at_edge: bool = False
    unbounded: bool = False


@np.errstate(all="ignore")
def onto_edges(
    density: SmoothDensity, position: Array, home: Array, box: Box
) -> tuple[Array, Edges]:
    """Move each coordinate that has drifted from ``home`` onto its edge, or back to a peak."""
    position, drift = position.copy(), position - home
    is_open = np.where(drift > 0, box.upper >= box.reach, box.lower <= -box.reach)
    drifted = np.isfinite(box.reach) & is_open & (abs(drift) > DRIFT)
    edges = Edges(np.zeros(len(position)), np.zeros(len(position), bool), drifted)
    for index in np.flatnonzero(drifted):
        side, reach = np.sign(drift[index]), box.reach[index]
        places = side * np.arange(reach, max(side * home[index], -reach) - 1, -1.0)[::-1]
        points = np.tile(position, (len(places), 1))
        points[:, index] = places
        heights = density.at_each(points)
        heights = heights[: np.append(np.isfinite(heights), False).argmin()]
        if len(heights) < 2:
            continue
        line, height = judge_line(heights), density(position)[0]
        if line.at_edge or heights[line.step] > height + rounding(height):
            position[index] = places[line.step]
        edges.side[index], edges.unbounded[index] = side * line.at_edge, line.unbounded
    return position, edges


def judge_line(heights: Array) -> Line:
    """From the log density at unit steps toward an edge, for as long as it is finite."""
    gains = np.diff(heights)
    noise = np.array([rounding(each) for each in heights[:-1]])
    if (trusted := _last_step_before_noise(gains, noise)) is not None:
        return Line(trusted, at_edge=True)
    top = int(np.append(gains > noise, False).argmin())  # where the first rise ends
    if not top or np.any((gains < -noise)[top:]):
        return Line(top)
    if top >= STEADY_STEPS:
        late, early = gains[top - STEADY_STEPS // 2], gains[top - STEADY_STEPS]
        if late > 1e-6 and late > 0.9 * early:
            return Line(top - STEADY_STEPS // 2, at_edge=True, unbounded=True)
    return Line(len(gains), at_edge=True)


def _last_step_before_noise(gains: Array, noise: Array) -> int | None:
    """For a line that levels off and then turns erratic, the last step that can be trusted.

    Far out, a difference of log-gamma functions loses its digits, as in the negative binomial.
    """
    level = int(np.append(gains > LEVEL, False).argmin())
    if not level:
        return None
    shrinking = (gains[level:] > 0) & (gains[level:] < 0.6 * gains[level - 1 : -1])
    last = level + int(np.append(shrinking, False).argmin())
    window = gains[last - 1 : last + STEADY_STEPS]
    changes = np.diff(window)
    turns = np.diff(np.sign(changes[abs(changes) > 2 * noise[last - 1]])) != 0
    return last if turns.sum() >= 2 and np.all(abs(window[:4]) < 100 * LEVEL) else None
