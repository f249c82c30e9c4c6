"""The tree of tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt 1997)."""

import itertools

import networkx as nx
import numpy as np
from scipy import special

from bayesmodels.arrays import Array
from bayesmodels.errors import LimitError
from bayesmodels.models.network.structure import MAX_TABLE_CELLS, Structure, Variables

MAX_COLUMNS = 1_000  # every pair is compared


def augmented_tree(variables: Variables, values: Array, weights: Array) -> Structure:
    """The last node is the class. The others form the tree of most mutual information given it.

    Ties go by name, and the root is the column that says most about the class, so that the order of
    the columns changes nothing.
    """
    names, sizes, target = variables.structure.nodes, variables.sizes, len(variables.sizes) - 1
    if (
        target > MAX_COLUMNS
        or sizes[-1] * np.prod(sorted(sizes[:-1])[-2:], dtype=float) > MAX_TABLE_CELLS
    ):
        raise LimitError(
            f"A tree takes {MAX_COLUMNS:,} columns at most, each of a few states. Leave out "
            "structure=."
        )
    codes = (
        np.where(np.isnan(values), sizes, values).astype(np.intp).T.copy()
    )  # a missing cell is one more state

    def entropy(counts: Array) -> float:
        return float(-special.xlogy(counts, counts / max(counts.sum(), 1e-300)).sum())

    def information(first: int, second: int, given: Array, count: int) -> float:
        """Times the number of rows in which both are observed."""
        shape = count, sizes[first] + 1, sizes[second] + 1
        cells = (given * shape[1] + codes[first]) * shape[2] + codes[second]
        counts = np.bincount(cells, weights, np.prod(shape)).reshape(shape)[:, :-1, :-1]
        value = (
            entropy(counts.sum(1))
            + entropy(counts.sum(2))
            - entropy(counts)
            - entropy(counts.sum((1, 2)))
        )
        return round(value, 7)

    varying = [each for each in range(target) if sizes[each] > 1] or [0]  # a constant joins no tree
    columns, graph = sorted(varying, key=lambda each: str(names[each])), nx.Graph()
    graph.add_nodes_from(columns)
    graph.add_weighted_edges_from(
        (a, b, information(a, b, codes[-1], sizes[-1]))
        for a, b in itertools.combinations(columns, 2)
    )
    root = max(columns, key=lambda each: information(each, target, codes[-1] * 0, 1))
    parent = {child: (own,) for own, child in nx.bfs_edges(nx.maximum_spanning_tree(graph), root)}
    return Structure(names, (*((target, *parent.get(node, ())) for node in range(target)), ()))
