"""Data augmentation for a network: the missing nodes given the tables, and the tables given them.

A missing node with no observed descendant is summed out, and never imputed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from bayesmodels.arrays import Array, Parameters, as_batch, chunks, divide, log
from bayesmodels.core.family import Groups
from bayesmodels.core.protocols import Augmentation, LogDensities
from bayesmodels.data.rows import Rows
from bayesmodels.errors import LimitError
from bayesmodels.models.network.cases import Cases
from bayesmodels.models.network.imputation import ByCluster, ByNode

if TYPE_CHECKING:
    from bayesmodels.models.network.family import NetworkFamily
    from bayesmodels.models.network.problem import NetworkProblem

CLUSTERS_ARE_WORTH = 3  # times the cost of a pass node by node, as they mix better
SETTLING_PASSES = 20  # node by node under the first tables


@dataclass(frozen=True, eq=False)
class NetworkAugmentation(Augmentation):
    """A chain's state is the logarithm of every cell."""

    problem: "NetworkProblem"

    @cached_property
    def _node_by_node(self) -> Array:
        """The rows whose completions are too many to list, or cost too much to draw among."""
        cases = self.problem.cases
        hard, gapped = cases.completions.hard, np.flatnonzero((cases.codes == -1).any(axis=0))
        fractional = abs(cases.weights - np.round(cases.weights)) > 1e-9
        if fractional[hard].any():
            raise LimitError(
                f"A row with the weight {cases.weights[hard][fractional[hard]][0]:g} has so many "
                "gaps that its posterior can be sampled only if that is a whole number. Round the "
                "weights, or fit with draws=0 for the MLE and the MAP."
            )
        listed = ByCluster(cases).cost + CLUSTERS_ARE_WORTH * ByNode.cost(cases, hard)
        if not fractional[gapped].any() and listed > CLUSTERS_ARE_WORTH * ByNode.cost(
            cases, gapped
        ):
            return gapped
        return hard

    @cached_property
    def _clusters(self) -> ByCluster:
        """Of the other rows."""
        cases, rows = self.problem.cases, self._node_by_node
        if len(rows):
            values, weights = (np.delete(each, rows, 0) for each in (cases.values, cases.weights))
            cases = Cases(cases.variables, values, weights)
        return ByCluster(cases)

    @cached_property
    def cost(self) -> float:
        by_node = ByNode.cost(self.problem.cases, self._node_by_node)
        return self._clusters.cost + by_node + 100 * self.problem.size + 50_000

    @cached_property
    def _fixed_counts(self) -> Array:
        """The prior's concentration, and the counts that no imputation changes: (cells, 1)."""
        prior = self.problem.family.cells(as_batch(self.problem.concentrations))
        return prior + self._clusters.cases.known_counts[:, None]

    def _row_totals(self, values: Array, add: np.ufunc = np.add) -> Array:
        """For each cell, over its row of its table."""
        lengths = self.problem.family.row_lengths
        return np.repeat(add.reduceat(values, np.cumsum(lengths) - lengths), lengths, axis=0)

    def _draw_tables(self, shape: Array, rng: np.random.Generator) -> Array:
        """Logs of Dirichlet draws. Gamma(a) is Gamma(a + 1) U^(1/a), which cannot underflow so."""
        logs = np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape
        logs -= self._row_totals(logs, np.maximum)
        return np.asarray(logs - np.log(self._row_totals(np.exp(logs))))

    def sweeps(self, chains: int, rng: np.random.Generator) -> Iterator[Parameters]:
        """Fractional weights are rounded, and a Metropolis step makes up for it."""
        problem, clusters = self.problem, self._clusters
        expected = problem.family.cells(as_batch(problem.chain_start()))
        logs = self._draw_tables(np.tile(1 + expected / 4, chains), rng)
        nodes = ByNode(problem.cases, self._node_by_node, chains, rng)
        for _ in range(SETTLING_PASSES):
            nodes.counts(logs, rng)
        extra = self._remainder_counts(expected / self._row_totals(expected))
        shares, totals = clusters.shares(logs)
        while True:
            counts = clusters.counts(shares, rng) + nodes.counts(logs, rng)
            proposed = self._draw_tables(self._fixed_counts + extra + counts, rng)
            new_shares, new_totals = clusters.shares(proposed)
            if clusters.remainder.any():
                log_ratio = clusters.remainder @ (new_totals - totals)
                log_ratio -= extra[:, 0] @ (proposed - logs)
                stays = -rng.standard_exponential(chains) > log_ratio
                for new, old in ((proposed, logs), (new_shares, shares), (new_totals, totals)):
                    new[:, stays] = old[:, stays]
            logs, shares, totals = proposed, new_shares, new_totals
            yield {"logs": logs.T}

    def _remainder_counts(self, tables: Array) -> Array:
        """What rounding the weights is expected to take from each cell; the proposal adds it."""
        clusters, (cells, cluster, *_) = self._clusters, self._clusters.cases.completions
        counts = cells.T @ (clusters.remainder[cluster, None] * clusters.shares(log(tables))[0])
        return np.maximum(counts, -self._fixed_counts / 2)

    def parameters(self, states: Parameters) -> Parameters:
        return self.problem.family.split(np.maximum(np.exp(states["logs"]), np.finfo(float).tiny))

    def predictives(self, draws: Parameters, rng: np.random.Generator) -> list[LogDensities]:
        """By the mean tables given each imputation; or, without exact ones, by the drawn tables."""
        family, clusters = self.problem.family, self._clusters
        tables = family.cells(draws)
        if not len(self._node_by_node) and not clusters.remainder.any():
            for part in chunks(tables.shape[1], int(self.cost), 50_000_000):
                shares = clusters.shares(log(tables[:, part]))[0]
                counts = self._fixed_counts + clusters.counts(shares, rng)
                tables[:, part] = divide(counts, self._row_totals(counts))
        return [partial(_log_densities, family, family.split(tables.T))]


def _log_densities(
    family: "NetworkFamily", tables: Parameters, rows: Rows, groups: Groups
) -> Array:
    """A class's joint densities share one divisor, so that their mean obeys Bayes' rule."""
    if family.groups.hidden:
        return family.log_density(tables, rows)
    means = {name: each.mean(axis=0, keepdims=True) for name, each in tables.items()}
    classes = np.arange(len(family.groups))[groups]
    joint = [family.pointwise(tables, replace(rows, group=np.full(len(rows), c))) for c in classes]
    return np.asarray(np.stack(joint, axis=-1) - family.log_group_probabilities(means)[0, classes])
