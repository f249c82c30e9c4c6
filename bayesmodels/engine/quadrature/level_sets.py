"""The distribution of a function of the coordinates, from where it crosses each line of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.engine.quadrature.grid import errors
from bayesmodels.engine.quadrature.panels import Panels, crossing, polynomials

NEGLIGIBLE = 1e-13  # a mass between two nodes, for which no crossing is sought
UNSEEN = 1e-10  # the mass that a tabulated marginal leaves out on each side


@dataclass(frozen=True, eq=False)
class Lines:
    """``masses`` and ``values`` are of shape (lines, nodes), with the nodes of ``panels``."""

    panels: Panels
    masses: Array
    values: Array

    @classmethod
    def along(cls, axis: int, axes: Sequence[Panels], masses: Array, values: Array) -> Self:
        """The lines come in the C order of the other axes."""
        length = masses.shape[axis]
        return cls(
            axes[axis], *(np.moveaxis(a, axis, -1).reshape(-1, length) for a in (masses, values))
        )

    @cached_property
    def _by_panel(self) -> tuple[Array, Array]:
        """The density on each panel's own scale, and the values: (lines x panels, order) each."""
        order, weights = self.panels.order, self.panels.rule.weights
        return self.masses.reshape(-1, order) / weights, self.values.reshape(-1, order)

    @cached_property
    def _series(self) -> tuple[Array, Array, Array]:
        """The mass up to each node, that as a series, and the values as a series."""
        (density, values), rule = self._by_panel, self.panels.rule
        return density @ rule.cumulative, density @ rule.integral, values @ rule.series

    def interpolation_error(self) -> float:
        """The mean error of the values between the nodes."""
        masses = self.masses.reshape(-1, self.panels.order).sum(axis=1)
        return float(masses @ np.abs(self._series[2][:, -2:]).sum(axis=1))

    def total_below(self, levels: Array) -> Array:
        return np.asarray(self.below(levels).sum(axis=1))

    def below(self, levels: Array) -> Array:
        """The mass of each line at which the value is below increasing levels: (levels, lines)."""
        (_, values), (cumulative, integral, series) = self._by_panel, self._series
        gains = np.diff(cumulative, axis=1)
        panel, node = np.nonzero(np.abs(gains) > NEGLIGIBLE)
        line, count, gains = panel // len(self.panels), len(self.masses), gains[panel, node]
        ends = values[panel, np.array([node, node + 1])]
        first, last = np.searchsorted(levels, np.sort(ends, axis=0), "right")
        whole = np.bincount(last * count + line, gains, (len(levels) + 1) * count)
        total = whole.reshape(-1, count)[:-1].cumsum(axis=0)

        step = np.repeat(np.arange(len(panel)), last - first)  # once for each level that cuts it
        level = np.arange(len(step)) - np.repeat(np.cumsum(last - first) - last, last - first)
        panel, node, ends = panel[step], node[step], ends[:, step]
        places = self.panels.rule.nodes[np.array([node, node + 1])]
        places = crossing(series[panel], levels[level], places, ends, 4)
        before = polynomials(places, integral[panel]) - cumulative[panel, node]
        parts = np.where(ends[1] > ends[0], before, gains[step] - before)
        cut = np.bincount(level * count + line[step], parts, total.size)
        return np.asarray(total + cut.reshape(total.shape))


def error_across_lines(others: Sequence[Panels], by_line: Array) -> float:
    """The largest error in adding up ``Lines.below`` over the other axes."""
    if not others:
        return 0.0
    shape = [len(each) * each.order for each in others]
    found = errors(others, by_line.reshape(-1, *shape)).panels
    return float(np.max(sum(each.sum(axis=-1) for each in found)))


def panels_over(values: Array, masses: Array, order: int) -> Panels:
    """For the distribution of some values with these masses."""
    levels = [UNSEEN, 0.16, 0.5, 0.84, 1 - UNSEEN]
    low, first, median, third, high = np.quantile(
        values.ravel(), levels, weights=masses.ravel(), method="inverted_cdf"
    )
    sd = (third - first) / 2 or (high - low) / 12 or 1.0
    return Panels.spanning(
        median, sd, [low - 0.1 * (median - low), high + 0.1 * (high - median)], order
    )
