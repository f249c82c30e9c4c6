"""The search for a family's modes from several starts, each in coordinates whitened around it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesmodels.arrays import Array, Parameters, as_batch, chunks, take
from bayesmodels.core.family import Family, Note
from bayesmodels.engine.density import Density
from bayesmodels.engine.find_map import find_map
from bayesmodels.engine.newton import Box, Optimum, climb, polish
from bayesmodels.priors import Prior

MAX_RECENTRINGS = 10
RIVAL_LOG_MASS = -7.0  # a mode with a thousandth of the best one's mass is a rival
RIVAL_LOG_DENSITY = -20.0


@dataclass(frozen=True, eq=False)
class Mode:
    density: Density
    optimum: Optimum

    @cached_property
    def values(self) -> Parameters:
        return take(self.density.target.parameters(self.optimum.position[None]), 0)

    @np.errstate(all="ignore")
    def changes(self, steps: Array, length: float = 1e-3) -> Parameters:
        """The length of each element's response to some steps, by central differences."""
        position, parameters = self.optimum.position, self.density.target.parameters
        total = {name: np.zeros(value.shape) for name, value in self.values.items()}
        for part in chunks(len(steps), sum(value.size for value in total.values())):
            ahead, behind = (parameters(position + sign * length * steps[part]) for sign in (1, -1))
            for name in total:
                response = np.hypot.reduce(ahead[name] - behind[name], axis=0, initial=0)
                total[name] = np.hypot(total[name], response / (2 * length))
        return total

    @cached_property
    def errors(self) -> Parameters:
        """Standard errors from the observed information, by the delta method."""
        return self.changes(self.optimum.axes())

    def differs_from(self, other: "Mode") -> bool:
        return any(
            np.any(abs(value - other.values[name]) > self.errors[name] / 2 + 1e-12 * abs(value))
            for name, value in self.values.items()
        )


@dataclass(frozen=True, eq=False)
class Search:
    """What to maximise. The elements in ``no_mode`` are held still."""

    family: Family
    prior: Prior
    statistics: Any
    with_prior: bool = True
    jacobian: bool = False
    no_mode: tuple[Note, ...] = ()

    def score(self, batch: Parameters) -> Array:
        """The log density in NumPy, which unlike a graph's keeps its constants."""
        with np.errstate(all="ignore"):
            total = self.family.log_likelihood(batch, self.statistics)
            if self.with_prior:
                total = total + self.family.total_log_prior(self.prior, batch)
        return np.nan_to_num(total, nan=-np.inf, neginf=-np.inf)

    def _box(self, density: Density) -> Box:
        """Coordinates that bear a parameter's name are held singly, and the others by group."""
        coordinates, held = density.target.coordinates, []
        for name, each in coordinates.items():
            mask = np.zeros(each.start.shape, bool)
            for note in self.no_mode:
                if note.parameter == name:
                    mask |= note.where
                elif note.parameter not in coordinates and name not in self.family.axes():
                    mask |= np.reshape(note.where, (len(note.where), -1)).any(1, keepdims=True)
            held.append(mask.ravel())
        return density.box.pinned(np.concatenate(held), density.start)

    def local_search(self, around: Parameters) -> tuple[Density, Array]:
        """Climb, and whiten again around the result until it stays near."""
        for _ in range(MAX_RECENTRINGS):
            target = self.family.target(self.prior, self.statistics, around)
            density = Density(target, self.with_prior, self.jacobian)
            position = climb(density, density.start, self._box(density))
            if np.all(abs(position - density.start) < 1) or np.any(
                abs(position) >= density.box.reach
            ):
                break
            around = take(target.parameters(position[None]), 0)
        return density, position

    def candidates(self, starts: list[Parameters]) -> list[tuple[Density, Array]]:
        """The end of each climb, the highest first. Independent cells each take their own best."""
        ends = [self.local_search(start) for start in starts]
        if len(ends) == 1:
            return ends
        points = [take(density.target.parameters(at[None]), 0) for density, at in ends]
        order = np.argsort([-self.score(as_batch(point))[0] for point in points], kind="stable")
        if np.prod(self.family.independent_cells(self.prior)) <= 1:
            return [ends[index] for index in order]
        best = points[order[0]]
        for point in points:
            best = self._cross(best, point, 1e-9)
        rivals = [self._cross(best, point, RIVAL_LOG_DENSITY) for point in points]
        return [self.local_search(point) for point in (best, *rivals)]

    def _cross(self, best: Parameters, other: Parameters, least_gain: float) -> Parameters:
        cells = self.family.independent_cells(self.prior)

        def swapped(mask: Array) -> Parameters:
            return {
                name: np.where(
                    mask.reshape(mask.shape + (1,) * (a.ndim - len(cells))), other[name], a
                )
                for name, a in best.items()
            }

        singly = np.eye(np.prod(cells), dtype=bool).reshape(-1, *cells)
        scores = [self.score(swapped(singly[part])) for part in chunks(len(singly), len(singly))]
        with np.errstate(invalid="ignore"):
            gain = np.concatenate(scores) - self.score(as_batch(best))
        return swapped(gain.reshape(cells) > least_gain)

    def highest(self, starts: list[Parameters]) -> Mode:
        """The highest mode, by ``pm.find_MAP`` from the best scout, then verified."""
        density, position = self.candidates(starts)[0]
        box = self._box(density)
        return Mode(density, polish(density, climb(density, position, box, find_map), box))

    def height(self, mode: Mode) -> float:
        """The log density at a mode, with its constants and without the Jacobian."""
        return float(self.score(as_batch(mode.values))[0])

    def _graph_height(self, mode: Mode) -> float:
        return Density(mode.density.target, self.with_prior)(mode.optimum.position)[0]

    def log_offset(self, mode: Mode) -> float:
        """The constant that the graph leaves out."""
        return self.height(mode) - self._graph_height(mode)

    def _log_mass(self, mode: Mode) -> float:
        """The graph's height may be vast, so it is used only for the Jacobian's share in it."""
        log_jacobian = mode.optimum.value - self._graph_height(mode)
        return self.height(mode) + log_jacobian + mode.optimum.log_volume()

    @np.errstate(all="ignore")
    def dominant_modes(self, starts: list[Parameters]) -> list[Mode]:
        """The modes that hold the posterior's mass by Laplace's approximation, largest first."""
        search = replace(self, jacobian=True, no_mode=())
        modes: list[Mode] = []
        for density, position in search.candidates(starts):
            mode = Mode(density, polish(density, position, density.box))
            if not modes or (mode.optimum.verified and all(m.differs_from(mode) for m in modes)):
                modes.append(mode)
        if len(modes) == 1:
            return modes
        masses = np.array([self._log_mass(mode) for mode in modes])
        least = masses.max() + RIVAL_LOG_MASS * np.prod(self.family.independent_cells(self.prior))
        return [modes[index] for index in np.argsort(-masses) if masses[index] >= least]
