"""Finding all of a posterior's mass, and laying the first grids over it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from bayesmodels.arrays import Array
from bayesmodels.core.integrands import Integrand
from bayesmodels.engine.modes import RIVAL_LOG_MASS
from bayesmodels.engine.quadrature.panels import Panels, UnresolvedError
from bayesmodels.engine.quadrature.peaks import SCAN, Peak, climb, scan

FAR_BELOW = 300.0  # a rise this much lower in log density is not worth a climb
ROUGHLY = 0.2  # standard deviations, within which a peak need be known
MAX_SEARCHES, MAX_PEAKS = 4, 24
AROUND = np.array([-8.0, -3, 0, 3, 8])  # edges around a peak, in its standard deviations
RIDGE = 2.0  # a coordinate is sheared if that makes it this much narrower


class Survey(NamedTuple):
    """Where a posterior has its mass.

    Attributes
    ----------
    peaks : all that were found, the heaviest first
    weighty : those that bear on the moments. The others may still bear on a far tail
    ends : the least and the greatest coordinates that hold any mass
    """

    peaks: list[Peak]
    weighty: list[Peak]
    ends: Array

    @property
    def modes(self) -> int:
        """The number of peaks that hold a thousandth of the mass."""
        found: list[Peak] = []
        for peak in (each for each in self.peaks if each.is_regular):
            rival = peak.log_mass > self.peaks[0].log_mass + RIVAL_LOG_MASS
            if rival and not any(peak.is_at(each, 1.0) for each in found):
                found.append(peak)
        return len(found)


def survey(integrand: Integrand, depth: float) -> Survey:
    """Climb from each start and landmark; then from whatever rises on lines through the peaks.

    The mass is taken to end where the log density has fallen by ``depth``.
    """
    function, bounded, starts = integrand.log_density, integrand.is_bounded, integrand.starts
    peaks: list[Peak] = []
    lines: dict[Peak, tuple[Array, Array]] = {}
    for _ in range(MAX_SEARCHES):
        found = climb(function, starts, bounded, ROUGHLY)
        new = [peak for peak in found if not any(peak.is_at(each) for each in peaks)]
        if not new:
            break
        peaks = sorted(peaks + new, key=lambda each: -each.log_mass)
        peaks, beyond = peaks[:MAX_PEAKS], peaks[MAX_PEAKS:]
        if beyond and beyond[0].log_mass > peaks[0].log_mass - depth:
            raise UnresolvedError(f"it has more than {MAX_PEAKS} peaks")
        if not (new := [each for each in new if each in peaks]):
            break
        points, heights = scan(
            function,
            np.array([each.point for each in new]),
            np.array([each.axes.T @ (each.axes / each.sds) for each in new]).mT,
        )
        lines |= zip(new, zip(points, heights, strict=True), strict=True)
        rises = (heights[..., 1:-1] > heights[..., :-2]) & (heights[..., 1:-1] > heights[..., 2:])
        rises &= (abs(SCAN[1:-1]) > 1) & (heights[..., 1:-1] > peaks[0].height - FAR_BELOW)
        marked = [point for each in new[:2] for point in _at_landmarks(integrand, each)]
        highest = np.argsort(-heights[..., 1:-1][rises])[: 4 * MAX_PEAKS]
        if not len(starts := np.array([*points[..., 1:-1, :][rises][highest], *marked])):
            break
    if not peaks:
        raise UnresolvedError("its density is zero wherever it was evaluated")
    weighty = [each for each in peaks if _log_moment(each, peaks[0]) > peaks[0].log_mass - depth]
    points = np.vstack([_reach(each, *lines[each], peaks[0].log_mass - depth) for each in weighty])
    return Survey(peaks, weighty, np.array([np.nanmin(points, axis=0), np.nanmax(points, axis=0)]))


def _reach(peak: Peak, points: Array, heights: Array, least: float) -> Array:
    """A peak, and its lines' points to just past the last with a log mass of ``least``.

    Each line gives only its own coordinate.
    """
    masses = heights + peak.log_mass - peak.height + np.log1p(abs(SCAN))
    own = np.where(np.eye(len(peak.point))[:, None], points, np.nan)
    return np.vstack([peak.point, own[ndimage.maximum_filter1d(masses, 3) > least]])


def _log_moment(peak: Peak, best: Peak) -> float:
    """Its mass, times its squared distance from the best peak."""
    return float(peak.log_mass + 2 * np.log1p(np.max(abs(peak.point - best.point) / best.sds)))


def _at_landmarks(integrand: Integrand, peak: Peak) -> Iterator[Array]:
    """The peak, with one coordinate moved to a landmark."""
    for axis, dimension in enumerate(integrand.dimensions):
        for landmark in dimension.landmarks:
            yield np.where(np.arange(len(peak.point)) == axis, landmark, peak.point)


class Layout(NamedTuple):
    """A grid's first axes, and its shear."""

    axes: list[Panels]
    shear: Array | None


def layouts(integrand: Integrand, found: Survey, order: int) -> list[Layout]:
    """One; or along a ridge as many as it takes to have each coordinate unsheared in some."""
    axes = [_axis(integrand, found, axis, order) for axis in range(len(integrand.dimensions))]
    if len(found.weighty) > 1 or not found.peaks[0].is_regular or len(axes) == 1:
        return [Layout(axes, None)]
    result, served = [], np.zeros(len(axes), bool)
    while not served.all():
        result.append(layout := _sheared(integrand, axes, found.peaks[0], int(served.argmin())))
        served |= True if layout.shear is None else ~layout.shear.any(axis=0)
    return result


def _axis(integrand: Integrand, found: Survey, axis: int, order: int) -> Panels:
    """Centred on the narrowest peak, with edges around distant ones and at kinks and landmarks."""
    dimension, weighty = integrand.dimensions[axis], found.weighty
    narrowest = min(weighty, key=lambda each: each.sds[axis])
    centre, sd = narrowest.point[axis], narrowest.sds[axis]
    panels = Panels.spanning(centre, sd, found.ends[:, axis], order)
    edges: list[float] = []
    for peak in weighty:
        if abs(peak.point[axis] - centre) > 3 * peak.sds[axis]:
            edges += list(peak.point[axis] + AROUND * peak.sds[axis])
    marks = panels.position(np.array([*dimension.kinks, *dimension.landmarks]))
    inside = marks[(marks > panels.edges[0]) & (marks < panels.edges[-1])]
    return panels.with_edges(np.append(panels.position(np.array(edges)), inside))


def _sheared(integrand: Integrand, axes: list[Panels], peak: Peak, first: int) -> Layout:
    """A coordinate that the earlier ones nearly determine is measured from its regression line."""
    size, sds, axes = len(axes), peak.sds, list(axes)
    order, slopes = sorted(range(size), key=lambda each: each != first), np.zeros((size, size))
    for step, axis in enumerate(order[1:], 1):
        earlier, own = order[:step], peak.axes[:, axis]
        found = np.linalg.lstsq(peak.axes[:, earlier] / sds[earlier], own)[0] / sds[earlier]
        found = np.eye(step)[0] if integrand.has_diagonal_tail else found
        centre, sd = peak.point[axis], np.hypot.reduce(own - peak.axes[:, earlier] @ found)
        is_ridge = sd < sds[axis] / RIDGE or integrand.has_diagonal_tail
        if is_ridge and not integrand.dimensions[axis].kinks:
            slopes[earlier, axis], ends = found, centre + sd * AROUND[[0, -1]]
            axes[axis] = Panels.spanning(centre, sd, ends, axes[axis].order)
    return Layout(axes, slopes + slopes @ slopes if slopes.any() else None)
