"""Rows of states with gaps: their probabilities and expected counts under any tables.

All the tables lie in one vector of *cells*. A missing node with no observed descendant drops out.
The other missing nodes of a row fall into independent clusters, whose completions are listed.
A row with too large a cluster goes through variable elimination instead.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy import sparse

from bayesmodels.arrays import Array, chunks, log
from bayesmodels.errors import LimitError
from bayesmodels.models.network import contraction, planning
from bayesmodels.models.network.structure import Variables

MAX_COMPLETIONS = 1_024  # of one cluster
MAX_LISTED_CELLS = 20_000_000
BATCH_CELLS = 10_000_000
MAX_ELIMINATED = 2e10  # cells of elimination, over all rows and draws


class Completions(NamedTuple):
    """Of the distinct clusters. ``cluster`` gives each completion's, in increasing order."""

    cells: Any  # sparse (completions, cells)
    cluster: Array
    members: Any  # sparse (rows, clusters)
    hard: Array  # the rows that are left to elimination


@dataclass(frozen=True, eq=False)
class Cases:
    variables: Variables
    values: Array
    weights: Array

    @cached_property
    def offsets(self) -> Array:
        return np.cumsum([0, *map(math.prod, self.variables.shapes)])

    @cached_property
    def codes(self) -> Array:
        """(nodes, rows), with -1 for a missing node that matters and -2 for one that drops out."""
        structure = self.variables.structure
        codes = np.ascontiguousarray(np.nan_to_num(self.values, nan=-2).astype(np.int32).T)
        for node in reversed(structure.order):
            for parent in structure.parents[node]:
                codes[parent, (codes[parent] == -2) & (codes[node] != -2)] = -1
        return codes

    @cached_property
    def is_complete(self) -> bool:
        """Whether the likelihood is a product of counts."""
        return not np.any((self.codes == -1).any(axis=0) & (self.weights > 0))

    def cell(self, node: int, codes: Any) -> Array:
        index: Any = 0
        for each in self.variables.structure.families[node]:
            index = index * self.variables.sizes[each] + codes[each]
        return np.asarray(self.offsets[node] + index)

    def known_cells(self, node: int) -> Array:
        """Each row's cell in this node's table; one past the last if the family has a gap."""
        whole = (self.codes[list(self.variables.structure.families[node])] >= 0).all(axis=0)
        return np.where(whole, self.cell(node, self.codes), self.offsets[-1])

    @cached_property
    def known_counts(self) -> Array:
        """Of the families that were observed whole."""
        counts = np.zeros(self.offsets[-1])
        for node, (start, end) in enumerate(zip(self.offsets, self.offsets[1:], strict=False)):
            counts[start:end] = np.bincount(
                np.minimum(self.known_cells(node), end) - start, self.weights, end - start + 1
            )[:-1]
        return counts

    def _clusters(self, pattern: Array) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Each cluster's missing nodes, and the nodes whose tables hold them."""
        structure, missing, pieces = (
            self.variables.structure,
            np.flatnonzero(pattern == -1).tolist(),
            nx.utils.UnionFind(),
        )
        tables = {
            child
            for node in missing
            for child in (node, *structure.graph.successors(node))
            if pattern[child] != -2
        }
        holder = {}
        for node in sorted(tables):
            pieces.union(
                *(own := [each for each in structure.families[node] if pattern[each] == -1])
            )
            holder[node] = own[0]
        return [
            (tuple(sorted(own)), tuple(node for node, each in holder.items() if each in own))
            for own in pieces.to_sets()
        ]

    @cached_property
    def completions(self) -> Completions:
        sizes, families, gapped = (
            self.variables.sizes,
            self.variables.structure.families,
            np.flatnonzero((self.codes == -1).any(axis=0)),
        )
        patterns, pattern_of = np.unique(
            np.minimum(self.codes[:, gapped], 0).T.astype(np.int8), axis=0, return_inverse=True
        )
        rows_of = np.split(
            gapped[np.argsort(pattern_of.ravel(), kind="stable")],
            np.cumsum(np.bincount(pattern_of.ravel()))[:-1],
        )
        found, hard, listed = defaultdict[Any, list[Array]](list), [np.empty(0, int)], 0
        for pattern, rows in zip(patterns, rows_of, strict=False):
            clusters = self._clusters(pattern)
            counts = [math.prod(sizes[each] for each in missing) for missing, _ in clusters]
            listed += (
                cost := min(len(rows), 100)
                * sum(n * len(c[1]) for n, c in zip(counts, clusters, strict=True))
            ) * (max(counts) <= MAX_COMPLETIONS)
            if max(counts) > MAX_COMPLETIONS or (listed > MAX_LISTED_CELLS and cost):
                hard.append(rows)
                continue
            for cluster in clusters:
                found[cluster].append(rows)
        blocks, lengths, pairs, total = [], [np.empty(0, int)], [np.empty((2, 0), int)], 0
        for (missing, tables), parts in found.items():
            rows, seen = (
                np.concatenate(parts),
                sorted({each for node in tables for each in families[node]} - set(missing)),
            )
            distinct, which = np.unique(
                self.codes[np.ix_(seen, rows)].T, axis=0, return_inverse=True
            )
            fills = np.indices([sizes[each] for each in missing]).reshape(len(missing), 1, -1)
            codes = dict(zip(seen, distinct.T[..., None], strict=True)) | dict(
                zip(missing, fills, strict=True)
            )
            shape = len(distinct), fills.shape[-1]
            blocks.append(
                np.column_stack(
                    [np.broadcast_to(self.cell(node, codes), shape).ravel() for node in tables]
                )
            )
            lengths.append(np.full(*shape))
            pairs.append(np.array([rows, total + which.ravel()]))
            total += len(distinct)
        indices = np.concatenate([np.empty(0, int), *(block.ravel() for block in blocks)])
        ends = np.concatenate([[0], *(np.full(*block.shape) for block in blocks)]).cumsum()
        cells = sparse.csr_array(
            (np.ones(len(indices)), indices, ends), (len(ends) - 1, self.offsets[-1])
        )
        places = np.hstack(pairs)
        members = sparse.csr_array(
            (np.ones(places.shape[1]), tuple(places)), (len(self.values), total)
        )
        return Completions(
            cells,
            np.repeat(np.arange(total), np.concatenate(lengths)),
            members,
            np.concatenate(hard),
        )

    def cluster_logs(self, logs: Array) -> tuple[Array, Array]:
        """Each completion's and cluster's log probability, for logs of shape (cells, batch)."""
        cells, cluster, *_ = self.completions
        joint, starts = cells @ logs, np.flatnonzero(np.diff(cluster, prepend=-1))
        if not len(cluster):
            return joint, joint
        highest = np.maximum(np.maximum.reduceat(joint, starts), -1e300)
        return joint, highest + log(np.add.reduceat(np.exp(joint - highest[cluster]), starts))

    @cached_property
    def _plan(self) -> planning.Plan:
        return planning.plan(self.variables.structure.families, (), self.variables.sizes)

    def _eliminate(self, logs: Array, rows: Array) -> list[Array]:
        """Over the whole network, for one set of tables, with the rows as the batch."""
        factors = []
        for node, shape in enumerate(self.variables.shapes):
            codes = self.codes[node, rows]
            allowed = np.where((codes < 0) | (codes == np.arange(shape[-1])[:, None]), 0, -np.inf)
            factors.append(
                logs[self.offsets[node] : self.offsets[node + 1]].reshape(*shape, 1) + allowed
            )
        return contraction.in_logs(self._plan, factors)

    @property
    def _eliminated(self) -> int:
        """The cells that elimination goes through for one set of tables."""
        hard = self.completions.hard
        return len(hard) * self._plan.cost if len(hard) else 0

    def _check_work(self, draws: int) -> None:
        if draws * self._eliminated > MAX_ELIMINATED:
            raise LimitError(
                f"{len(self.completions.hard):,} rows have too many gaps to sum over at each of "
                f"{draws:,} draws. Use fewer such rows, or fewer draws."
            )

    @property
    def cost(self) -> float:
        """Of one E step, in the units of ``Augmentation.cost``."""
        cells, cluster, members, _ = self.completions
        eliminated = 30 * self._eliminated
        return float(4 * cells.nnz + 50 * len(cluster) + 5 * members.nnz + eliminated + 200_000)

    def _hard_rows(self) -> list[Array]:
        hard = self.completions.hard
        return (
            [hard[part] for part in chunks(len(hard), self._plan.cost, BATCH_CELLS)]
            if len(hard)
            else []
        )

    def log_probabilities(self, probabilities: Array) -> Array:
        """Of each row, for tables of shape (cells, batch): (rows, batch)."""
        self._check_work(probabilities.shape[1])
        logs = np.pad(log(probabilities), [(0, 1), (0, 0)])
        total = np.zeros((len(self.values), logs.shape[1]))
        for node in range(len(self.variables.sizes)):
            total += logs[self.known_cells(node)]
        for part in chunks(logs.shape[1], self.completions.cells.shape[0], BATCH_CELLS):
            total[:, part] += self.completions.members @ self.cluster_logs(logs[:-1, part])[1]
        for rows in self._hard_rows():
            total[rows] = np.column_stack([self._eliminate(each, rows)[-1] for each in logs.T])
        return total

    @cached_property
    def _listed_counts(self) -> Array:
        """``known_counts`` without the rows that elimination takes whole."""
        hard = self.completions.hard
        if not len(hard):
            return self.known_counts
        return Cases(
            self.variables, np.delete(self.values, hard, axis=0), np.delete(self.weights, hard)
        ).known_counts

    def log_likelihood(self, probabilities: Array) -> Array:
        """Of all rows, for tables of shape (cells, batch)."""
        self._check_work(probabilities.shape[1])
        logs, counts = log(probabilities), self._listed_counts
        total, sizes = (
            counts[counts > 0] @ logs[counts > 0],
            self.weights @ self.completions.members,
        )
        for part in chunks(len(total), self.completions.cells.shape[0], BATCH_CELLS):
            total[part] += sizes[sizes > 0] @ self.cluster_logs(logs[:, part])[1][sizes > 0]
        for rows in self._hard_rows():
            total += [self.weights[rows] @ self._eliminate(each, rows)[-1] for each in logs.T]
        return np.asarray(total)

    def expected_counts(self, probabilities: Array) -> tuple[float, Array]:
        """The E step: the log likelihood and each cell's expected count."""
        logs, counts, (cells, cluster, members, _) = (
            log(probabilities),
            self._listed_counts,
            self.completions,
        )
        (joint, totals), sizes = (
            (each[:, 0] for each in self.cluster_logs(logs[:, None])),
            self.weights @ members,
        )
        value = counts[counts > 0] @ logs[counts > 0] + sizes @ totals
        counts = counts + (np.exp(joint - totals[cluster]) * sizes[cluster]) @ cells
        for rows in self._hard_rows():
            slots = self._eliminate(logs, rows)
            value += self.weights[rows] @ slots[-1]
            for node, belief in enumerate(contraction.factor_posteriors(self._plan, slots)):
                counts[self.offsets[node] : self.offsets[node + 1]] += (
                    belief @ (self.weights[rows] * (self.codes[node, rows] != -2))
                ).ravel()
        return float(value), counts
