"""A network's working graph. Its size does not grow with the nodes: they enter as index data."""

from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor
from bayesmodels.core.targets import Target, Tensors, Terms
from bayesmodels.models.network.cases import Cases
from bayesmodels.models.shared.sticks import from_sticks, stick_coordinate, to_sticks

MAX_GRAPH_CELLS = 100_000  # in the listed completions; NUTS pays for each at every step


def network_target(around: Parameters, concentration: Array, cases: Cases) -> Target:
    lengths = np.concatenate([np.full(*table.shape) for table in around.values()])
    width = np.arange(lengths.max())
    has_stick, is_cell = width[:-1] < lengths[:, None] - 1, width < lengths[:, None]
    data: dict[str, Any] = {
        "has_stick": has_stick,
        "stick": np.maximum(has_stick.cumsum() - 1, 0),
        "cell": np.flatnonzero(is_cell),
        "counts": cases.known_counts,
        "concentration": concentration,
    }
    if not cases.is_complete:
        listed, cluster, members, _ = cases.completions
        entries = listed.tocoo()
        data |= {
            "entry_cell": entries.col,
            "entry_completion": entries.row,
            "cluster": cluster,
            "sizes": cases.weights @ members,
        }
    sticks = {name: to_sticks(table) for name, table in around.items()}
    ends = np.cumsum([each.size for each in sticks.values()])[:-1]

    def constrain(position: Parameters) -> Parameters:
        parts = zip(sticks.items(), np.split(position["sticks"], ends, axis=1), strict=True)
        return {
            name: from_sticks(part.reshape(len(part), *own.shape)) for (name, own), part in parts
        }

    start = np.concatenate([each.ravel() for each in sticks.values()])
    return Target(build_terms, {"sticks": stick_coordinate(start)}, data, constrain)


def summed_out(logs: Tensor, cell: Any, completion: Any, cluster: Any, sizes: Any) -> Tensor:
    """The log likelihood of the clusters of missing nodes, each summed over its completions."""
    pt = lazy.pt
    joint = pt.zeros(cluster.shape)[completion].inc(logs[cell])
    return pt.dot(sizes, pt.log(pt.zeros(sizes.shape)[cluster].inc(pt.exp(joint))))


def build_terms(position: Tensors, data: Tensors) -> Terms:
    pt, (rows, size) = lazy.pt, data["has_stick"].type.shape
    index = {name: value.astype("int64") for name, value in data.items()}
    sticks, used = position["sticks"][index["stick"]].reshape((rows, size)), data["has_stick"]
    taken, left = np.eye(size, size + 1), np.triu(np.ones((size, size + 1)), 1)
    logs = (-(used * pt.softplus(-sticks)) @ taken - (used * pt.softplus(sticks)) @ left).ravel()[
        index["cell"]
    ]
    log_likelihood = pt.dot(data["counts"], logs)
    if "cluster" in data:
        log_likelihood += summed_out(
            logs, index["entry_cell"], index["entry_completion"], index["cluster"], data["sizes"]
        )
    return Terms(log_likelihood, pt.dot(data["concentration"] - 1, logs), logs.sum())
