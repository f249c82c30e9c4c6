"""Two ways to draw a network's missing nodes. Tables and counts have the shape (cells, chains)."""

import math
from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.models.network.cases import Cases


class ByCluster:
    """Exact draws among the listed completions. The work does not grow with the rows.

    Attributes
    ----------
    sizes : how often each distinct cluster is drawn
    remainder : its weight less that, which is 0 under whole weights
    """

    def __init__(self, cases: Cases) -> None:
        self.cases, (cells, cluster, members, _) = cases, cases.completions
        weights = cases.weights @ members
        rounded_up = np.diff(np.round(np.cumsum(weights % 1)), prepend=0)
        self.sizes = (np.floor(weights) + rounded_up).astype(np.int64)
        self.remainder = np.round(weights - self.sizes, 8)
        lengths = np.bincount(cluster)
        self._first = np.cumsum(lengths) - lengths
        self._last = self._first + lengths - 1
        rare = self.sizes <= lengths
        self._singles = np.repeat(np.arange(len(lengths)), self.sizes * rare)
        self._common = [
            (own := np.flatnonzero(~rare & (lengths == each)), self._first[own, None] + range(each))
            for each in np.unique(lengths[~rare])
        ]
        self.cost = 2.0 * cells.nnz + 50 * len(cluster) + 100 * len(self._singles)

    def shares(self, logs: Array) -> tuple[Array, Array]:
        """Each completion's probability within its cluster, and each cluster's log probability."""
        joint, totals = self.cases.cluster_logs(logs)
        return np.exp(joint - totals[self.cases.completions.cluster]), totals

    def counts(self, shares: Array, rng: np.random.Generator) -> Array:
        """Of the cells that the drawn completions fill."""
        (completions, chains), singles = shares.shape, self._singles
        # Each cluster's shares sum to 1, so that one search of their running total serves all.
        chain = np.arange(chains)[:, None]
        targets = chain * len(self.sizes) + singles + rng.random((chains, len(singles)))
        picks = np.searchsorted(np.cumsum(shares.T), targets) - chain * completions
        picks = np.clip(picks, self._first[singles], self._last[singles]) * chains + chain
        taken = np.bincount(picks.ravel(), minlength=shares.size).reshape(shares.shape)
        for clusters, places in self._common:
            own = shares[places].mT
            own /= own.sum(axis=-1, keepdims=True)
            taken[places] = rng.multinomial(self.sizes[clusters, None], own).mT
        return np.asarray(self.cases.completions.cells.T @ taken.astype(float))


class Site(NamedTuple):
    """One node in the rows that miss it.

    Attributes
    ----------
    places : (tables, rows), where the cells of its own and its children's tables are held
    strides : how far each of those cells moves from one of its states to the next
    """

    size: int
    places: Array
    strides: Array


class ByNode:
    """Each missing node in turn, given the rest of its row. The weights must be whole."""

    def __init__(self, cases: Cases, rows: Array, chains: int, rng: np.random.Generator) -> None:
        variables, self._chains = cases.variables, chains
        codes = cases.codes[:, np.repeat(rows, np.round(cases.weights[rows]).astype(np.intp))]
        self._unused = int(cases.offsets[-1])  # the cell of a node that drops out
        cells = [cases.cell(node, np.maximum(codes, 0)) for node in range(len(codes))]
        held = np.where(codes == -2, self._unused, cells).ravel()
        self._held = held[:, None] * chains + np.arange(chains)  # in the flattened tables
        self._sites, self._states = [], []
        for node in variables.structure.order:
            if len(own := np.flatnonzero(codes[node] == -1)):
                tables = np.array([node, *variables.structure.graph.successors(node)])
                strides = np.array([_stride(cases, table, node) for table in tables])
                moves = chains * strides[:, None] * (codes[tables[:, None], own] != -2)
                places = tables[:, None] * codes.shape[1] + own
                self._sites.append(Site(variables.sizes[node], places, moves[..., None]))
                self._states.append(np.zeros((len(own), chains), np.intp))
        self.counts(np.zeros((self._unused, chains)), rng)  # from states at random

    @staticmethod
    def cost(cases: Cases, rows: Array) -> float:
        variables, weights = cases.variables, cases.weights[rows]
        tables = np.array([1 + each for _, each in sorted(variables.structure.graph.out_degree)])
        of_nodes = (tables + 2) * (8 * np.array(variables.sizes) + 12)
        gaps = (cases.codes[:, rows] == -1) @ weights
        return float(of_nodes @ gaps + 4 * len(gaps) * weights.sum() + 20_000 * np.sum(gaps > 0))

    def counts(self, logs: Array, rng: np.random.Generator) -> Array:
        """Of all the cells of these rows, after one more pass over their missing nodes."""
        flat = np.append(logs, np.zeros(self._chains))
        for (size, places, strides), states in zip(self._sites, self._states, strict=True):
            first = self._held[places] - strides * states
            scores = np.array([flat[first + each * strides].sum(axis=0) for each in range(size)])
            reached = np.exp(scores - scores.max(axis=0))
            for each in range(1, size):
                reached[each] += reached[each - 1]
            states[:] = (reached[:-1] <= rng.random(states.shape) * reached[-1]).sum(axis=0)
            self._held[places] = first + strides * states
        return np.bincount(self._held.ravel(), minlength=len(flat)).reshape(-1, self._chains)[:-1]


def _stride(cases: Cases, table: int, node: int) -> int:
    family = cases.variables.structure.families[table]
    return math.prod(cases.variables.shapes[table][family.index(node) + 1 :])
