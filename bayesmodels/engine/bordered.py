"""The Hessian of latent effects: small blocks on the diagonal, and a few full rows as a border.

A group's effects are a block. In a crossed design, the factor with fewer levels is the border.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from bayesmodels.arrays import Array


@dataclass(frozen=True, eq=False)
class Pattern:
    """Which entries of a symmetric matrix may differ from 0.

    Attributes
    ----------
    blocks : each block's positions as (blocks, side). A short one is padded with ``size``
    border : the positions of the full rows
    """

    size: int
    blocks: Array
    border: Array

    @classmethod
    def of(cls, linked: Array) -> Self:
        """The narrowest that holds a boolean matrix. The rows with most links form the border."""
        size, graph = len(linked), sparse.csr_array(linked | linked.T)
        degrees = graph.sum(axis=1)
        best: tuple[int, Array, Array] | None = None
        for most in np.unique(degrees)[::-1]:
            inner = np.flatnonzero(degrees <= most)
            if best and size - len(inner) >= best[0]:
                break
            labels = sparse.csgraph.connected_components(graph[inner][:, inner], directed=False)[1]
            width = size - len(inner) + int(np.bincount(labels).max())
            if not best or width < best[0]:
                best = width, inner, labels
        assert best is not None
        _, inner, labels = best
        order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
        blocks = np.full((len(counts), counts.max()), size)
        blocks[np.arange(counts.max()) < counts[:, None]] = inner[order]
        return cls(size, blocks, np.setdiff1d(np.arange(size), inner))

    @property
    def side(self) -> int:
        return int(self.blocks.shape[1])

    @property
    def width(self) -> int:
        """The number of products with a vector that give every entry."""
        return self.side + len(self.border)

    @cached_property
    def probes(self) -> Array:
        """Those vectors: one for each place in a block, and one for each row of the border."""
        vectors = np.zeros((self.width, self.size + 1))
        vectors[np.arange(self.side), self.blocks] = 1
        vectors[self.side + np.arange(len(self.border)), self.border] = 1
        return vectors[:, :-1]

    @cached_property
    def _padding(self) -> Array:
        return np.asarray((self.blocks == self.size)[..., None] * np.eye(self.side))

    def matrix(self, products: Array) -> "Bordered":
        """From its products with ``probes``."""
        columns = np.vstack([products.T, np.zeros(self.width)])
        rows, corner = columns[self.blocks], columns[self.border, self.side :]
        blocks = rows[..., : self.side] + self._padding
        return Bordered(
            self, (blocks + blocks.mT) / 2, rows[..., self.side :], (corner + corner.T) / 2
        )

    def joined(self, in_blocks: Array, in_border: Array) -> Array:
        """Values in the matrix's own order, along the first axis."""
        values = np.empty((self.size + 1, *in_border.shape[1:]))
        values[self.blocks], values[self.border] = in_blocks, in_border
        return values[:-1]


@dataclass(frozen=True, eq=False)
class Bordered:
    """A symmetric matrix. ``edge`` has the blocks' rows in the border's columns."""

    pattern: Pattern
    blocks: Array
    edge: Array
    corner: Array

    @property
    def diagonal(self) -> Array:
        return self.pattern.joined(np.diagonal(self.blocks, 0, 1, 2), np.diagonal(self.corner))

    def factor(self, damping: float = 0.0) -> "Factor | None":
        """With ``damping`` added to the diagonal. None unless that is positive definite."""
        blocks = self.blocks + damping * np.eye(self.pattern.side)
        try:
            inverses, of_blocks = _inverse(blocks)
            leaning = inverses @ self.edge
            rest = self.corner - np.tensordot(self.edge, leaning, ([0, 1], [0, 1]))
            corner, of_corner = _inverse(rest + damping * np.eye(len(rest)))
        except np.linalg.LinAlgError:
            return None
        return Factor(self.pattern, inverses, leaning, corner, of_blocks + of_corner)


def _inverse(matrices: Array) -> tuple[Array, float]:
    """The inverses of positive definite matrices, and the sum of their log determinants."""
    if matrices.shape[-1] <= 1:  # LAPACK takes far longer over many single numbers
        if not np.all(matrices > 0):
            raise np.linalg.LinAlgError
        return 1 / matrices, float(np.log(matrices).sum())
    roots = np.diagonal(np.linalg.cholesky(matrices), 0, -2, -1)
    return np.linalg.inv(matrices), 2 * float(np.log(roots).sum())


@dataclass(frozen=True, eq=False)
class Factor:
    """A positive definite matrix with its blocks eliminated.

    Attributes
    ----------
    inverses : of the blocks
    leaning : those times the edge
    corner : the inverse of the Schur complement, which is the corner of the matrix's inverse
    """

    pattern: Pattern
    inverses: Array
    leaning: Array
    corner: Array
    log_determinant: float

    def solve(self, vector: Array) -> Array:
        own = np.append(vector, 0)[self.pattern.blocks]
        rest = vector[self.pattern.border] - np.einsum("bik,bi->k", self.leaning, own)
        border = self.corner @ rest
        blocks = np.einsum("bij,bj->bi", self.inverses, own) - self.leaning @ border
        return self.pattern.joined(blocks, border)

    def trace_weights(self) -> Array:
        """A vector w for each probe v, such that the w'Av add up to the trace of A over this.

        That holds for any symmetric A of the same pattern.
        """
        across = self.leaning @ self.corner
        blocks = np.concatenate([self.inverses + across @ self.leaning.mT, -2 * across], axis=-1)
        border = np.hstack([np.zeros((len(self.corner), self.pattern.side)), self.corner])
        return self.pattern.joined(blocks, border).T
