"""The search for a problem's modes from several starts, each in coordinates standardised there."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import Array, Parameters, as_batch, chunks, take
from bayesmodels.core.notes import ABSENT, Note, noted
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts
from bayesmodels.core.targets import Target
from bayesmodels.engine.box import Box
from bayesmodels.engine.climbing import climb, rough_optimiser
from bayesmodels.engine.density import Density
from bayesmodels.engine.memo import memo_of
from bayesmodels.engine.newton import Optimum, polish

MAX_RECENTRINGS = 10
SAME_END = 1e-3  # standard deviations from a known mode, at which a climb has found nothing new
RIVAL_LOG_MASS = -7.0  # a mode with a thousandth of the best one's mass is a rival
RIVAL_LOG_DENSITY = -20.0


@np.errstate(all="ignore")
def responses(target: Target, position: Array, steps: Array) -> Parameters:
    """By element, the root sum of squares of its derivatives along some steps."""
    values = take(target.parameters(position[None]), 0)
    # A step of many units on a log scale is shortened, so that the response stays linear.
    sizes = np.max(abs(steps), axis=1, where=np.isfinite(target.flat("reach")), initial=1)
    steps = steps / sizes[:, None]

    def by_differences(length: float) -> Parameters:
        total = {name: np.zeros(value.shape) for name, value in values.items()}
        for part in chunks(len(steps), sum(value.size for value in total.values())):
            ahead = target.parameters(position + length * steps[part])
            behind = target.parameters(position - length * steps[part])
            for name in total:
                changes = (ahead[name] - behind[name]).T * sizes[part]
                change = np.hypot.reduce(changes.T, axis=0, initial=0)
                total[name] = np.hypot(total[name], change / (2 * length))
        return total

    # Far from zero, a short step is lost to rounding. There a longer one is as good.
    found = by_differences(length := 1e-3)
    for longer in (0.01, 0.1, 1.0):
        lost = {
            name: (found[name] > 0) & (found[name] * length < 1e5 * np.spacing(abs(value)))
            for name, value in values.items()
        }
        if any(where.any() for where in lost.values()):
            again = by_differences(length := longer)
            found = {name: np.where(lost[name], again[name], found[name]) for name in found}
    return found


@dataclass(frozen=True, eq=False)
class Mode:
    """An optimum of a density, and the parameters there."""

    density: Density
    optimum: Optimum

    @cached_property
    def values(self) -> Parameters:
        return take(self.density.target.parameters(self.optimum.position[None]), 0)

    @cached_property
    def widths(self) -> Array:
        """Of each coordinate. Against a bound or a kink, the slope sets it."""
        optimum = self.optimum
        slope = np.where(optimum.free, 0, self.density(optimum.position)[1])
        room = self.density.box.upper - self.density.box.lower
        return np.minimum(1 / np.hypot(1 / optimum.scale, slope), room)

    @cached_property
    def axes(self) -> Array:
        """Rows of one standard deviation each: the optimum's, and one for each held coordinate."""
        return np.vstack([self.optimum.axes, np.diag(self.widths)[~self.optimum.free]])

    @cached_property
    def spread(self) -> Parameters:
        """Each element's standard deviation around this mode, roughly."""
        return responses(self.density.target, self.optimum.position, self.axes)

    @property
    def is_regular(self) -> bool:
        """Whether it is a peak, and not a slope, a ridge or the neck of a funnel."""
        within_reach = np.all(abs(self.optimum.position) < self.density.box.reach)
        return self.optimum.is_regular and bool(within_reach)

    def lies_apart_from(self, values: Parameters, deviations: float) -> bool:
        return any(
            np.any(abs(value - values[name]) > deviations * self.spread[name] + 1e-12 * abs(value))
            for name, value in self.values.items()
        )


class Climb(NamedTuple):
    """A rough search: its ``start``, and the parameters at its ``end``."""

    start: Parameters
    end: Parameters


@dataclass(frozen=True, eq=False)
class Search:
    """What to maximise. The elements that ``absent`` says have no optimum are held still."""

    problem: Problem
    with_prior: bool = True
    jacobian: bool = False
    absent: tuple[Note, ...] = ()

    def score(self, batch: Parameters) -> Array:
        """The log density without the Jacobian. Unlike a working graph's, it has its constants."""
        problem = self.problem
        with np.errstate(all="ignore"):
            total = (problem.log_joint if self.with_prior else problem.log_likelihood)(batch)
        return np.nan_to_num(total, nan=-np.inf, neginf=-np.inf)

    def height(self, point: Parameters) -> float:
        return float(self.score(as_batch(point))[0])

    def standardised(self, around: Parameters) -> tuple[Density, Box]:
        """The density around a point, with each coordinate held that moves an absent element."""
        density = Density(self.problem.target(around), self.with_prior, self.jacobian)
        if not any(note.holds for note in self.absent):
            return density, density.box
        start, held = density.start, np.zeros(len(density.start), bool)
        here = density.target.parameters(start[None])
        for part in chunks(len(start), self.problem.size):
            moved = density.target.parameters(start + np.eye(len(start))[part] / 2)
            for name, each in self.problem.parameters.items():
                absent = noted(self.absent, ABSENT, name, each.shape)
                held[part] |= (moved[name] != here[name])[:, absent].any(axis=1)
        return density, density.box.pinned(held, start)

    def local_search(self, around: Parameters) -> tuple[Density, Array]:
        """Climb roughly, and standardise again around the result until it stays near."""
        if self.absent or not isinstance(self.problem, BlindStarts):
            return self._local_search(around)
        # Blind starts are many, and the searches for the mass and the evidence share them.
        key = self.with_prior, self.jacobian, *(each.tobytes() for each in around.values())
        if key not in (memo := memo_of(self.problem)):
            memo[key] = self._local_search(around)
        density, position = memo[key]
        return density, position

    def _local_search(self, around: Parameters) -> tuple[Density, Array]:
        for _ in range(MAX_RECENTRINGS):
            density, box = self.standardised(around)
            position = climb(density, density.start, box, rough_optimiser)
            if np.all(abs(position - density.start) < 1) or np.any(abs(position) >= box.reach):
                break
            around = take(density.target.parameters(position[None]), 0)
        return density, position

    def _ranked(self, starts: list[Parameters]) -> list[tuple[Climb, tuple[Density, Array]]]:
        ends = [self.local_search(start) for start in starts]
        climbs = [
            (Climb(start, take(density.target.parameters(position[None]), 0)), (density, position))
            for start, (density, position) in zip(starts, ends, strict=True)
        ]
        if len(climbs) == 1:
            return climbs
        heights = np.array([self.height(each.end) for each, _ in climbs])
        # Of climbs that end as high as each other, the one from the likeliest start comes first.
        heights[heights > heights.max() - 1e-7] = heights.max()
        return [climbs[index] for index in np.argsort(-heights, kind="stable")]

    def best_climb(self, starts: list[Parameters]) -> Climb:
        """The one that ends highest. Independent cells each take their own best."""
        return self._best_of([each for each, _ in self._ranked(starts)])

    def _best_of(self, climbs: list[Climb]) -> Climb:
        best = climbs[0]
        if np.prod(self.problem.independent_cells) > 1:
            for other in climbs[1:]:
                best = self._crossed(best, other, 1e-7)
        return best

    def _crossed(self, best: Climb, other: Climb, least_gain: float) -> Climb:
        """``best``, with ``other``'s values in each cell where that gains enough."""
        cells = self.problem.independent_cells

        def swapped(mask: Array, own: Parameters, theirs: Parameters) -> Parameters:
            return {
                name: np.where(
                    mask.reshape(mask.shape + (1,) * (value.ndim - len(cells))), theirs[name], value
                )
                for name, value in own.items()
            }

        singly = np.eye(np.prod(cells), dtype=bool).reshape(-1, *cells)
        scores = [
            self.score(swapped(singly[part], best.end, other.end))
            for part in chunks(len(singly), len(singly))
        ]
        with np.errstate(invalid="ignore"):
            mask = (np.concatenate(scores) - self.height(best.end)).reshape(cells) > least_gain
        return Climb(*(swapped(mask, *pair) for pair in zip(best, other, strict=True)))

    def _graph_height(self, mode: Mode) -> float:
        return Density(mode.density.target, self.with_prior)(mode.optimum.position)[0]

    def log_offset(self, mode: Mode) -> float:
        """The constant that the graph leaves out."""
        return self.height(mode.values) - self._graph_height(mode)

    def _log_mass(self, mode: Mode) -> float:
        """The graph's height may be vast, so it is used only for the Jacobian's share in it."""
        log_jacobian = mode.optimum.value - self._graph_height(mode)
        return self.height(mode.values) + log_jacobian + mode.optimum.log_volume()

    @np.errstate(all="ignore")
    def dominant_modes(self, starts: list[Parameters]) -> list[Mode]:
        """The peaks that hold the posterior's mass by Laplace's approximation, largest first."""
        search, cells = replace(self, jacobian=True), np.prod(self.problem.independent_cells)
        climbs, ends = zip(*search._ranked(starts), strict=True)
        if cells > 1 and len(climbs) > 1:
            best = search._best_of(list(climbs))
            rivals = [search._crossed(best, each, RIVAL_LOG_DENSITY) for each in climbs]
            ends = tuple(search.local_search(each.end) for each in (best, *rivals))
        modes: list[Mode] = []
        for density, position in ends:
            if modes:
                values = take(density.target.parameters(position[None]), 0)
                if not all(each.lies_apart_from(values, SAME_END) for each in modes):
                    continue
            mode = Mode(density, polish(density, position, density.box))
            if mode.is_regular and all(each.lies_apart_from(mode.values, 0.5) for each in modes):
                modes.append(mode)
        if len(modes) < 2:
            return modes
        masses = np.array([self._log_mass(mode) for mode in modes])
        least = masses.max() + RIVAL_LOG_MASS * cells
        return [modes[index] for index in np.argsort(-masses) if masses[index] >= least]
