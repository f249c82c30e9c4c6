"""A network whose tables are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.data.display import notebook_view
from bayesmodels.data.labels import plain, unique_labels
from bayesmodels.data.tables import vector
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import DataError, check_choice, listing, show
from bayesmodels.models.network import bif
from bayesmodels.models.network.questions import Answering
from bayesmodels.models.network.structure import Structure, Variables
from bayesmodels.models.network.tables import Tables
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.saveable import Saveable

ANSWER = pd.Index(["probability"])


class Network(Answering, Saveable):
    """A Bayesian network with known tables.

    Parameters
    ----------
    edges : pairs (parent, child)
    tables : for a root, ``{state: probability}``. For a child, that for each state of its parent,
        or for each tuple of its parents' states in the order of ``edges``; or a DataFrame with a
        row for each

    Examples
    --------
    >>> rain = {"yes": 0.2, "no": 0.8}
    >>> wet = {"yes": {"wet": 0.9, "dry": 0.1}, "no": {"wet": 0.1, "dry": 0.9}}
    >>> network = Network([("rain", "grass")], {"rain": rain, "grass": wet})
    >>> network.query("rain", {"grass": "wet"})["probability"].round(3).to_dict()
    {'yes': 0.692, 'no': 0.308}
    """

    def __init__(self, edges: Any, tables: Mapping[Any, Any]) -> None:
        if not isinstance(tables, Mapping) or not tables:
            raise DataError(f"tables must map each node to its probabilities, not {show(tables)}.")
        structure, given = (
            Structure.of(edges, tables),
            {plain(node): table for node, table in tables.items()},
        )
        if absent := [node for node in structure.nodes if node not in given]:
            raise DataError(f"There is no table for {listing(absent)}. Add one.")
        rows = [_rows(structure, node, given[name]) for node, name in enumerate(structure.nodes)]
        states = (unique_labels(next(iter(own.values())).keys(), "The states") for own in rows)
        variables = Variables(structure, tuple(states))
        self._adopt(variables, [_filled(variables, node, own) for node, own in enumerate(rows)])

    def _adopt(self, variables: Variables, arrays: Any) -> Self:
        self._tables = Tables(variables, [each[..., None] for each in arrays])
        return self

    @classmethod
    def of_arrays(cls, variables: Variables, arrays: Any) -> Self:
        return cls.__new__(cls)._adopt(variables, arrays)

    @property
    def variables(self) -> Variables:
        return self._tables.variables

    @property
    def n_parameters(self) -> int:
        """The number of free probabilities."""
        return self.variables.n_parameters

    def tables_for(self, estimate: str) -> Tables:
        check_choice("estimate", estimate, ESTIMATES)
        return self._tables

    def table(self, node: Any) -> pd.DataFrame:
        """A node's probabilities, with a row for each configuration of its parents."""
        return self.frame(node, self._tables.arrays[self.structure.position(node)])

    @cached_property
    def _indexes(self) -> dict[int, pd.Index]:
        return {}

    def query(self, target: Any, evidence: Any = None) -> pd.DataFrame:
        """Each state's ``probability``, for one node or several, given ``{node: state}``."""
        targets, observed = self.read_query(target, evidence)
        values = self._tables.proportional(targets, observed)
        if not (total := values.sum()):
            self.refuse_evidence(evidence)
        if (
            len(targets) == 1 and targets[0] not in self._indexes
        ):  # building one takes longer than a query
            self._indexes[targets[0]] = self.variables.index(targets)
        index = (
            self._indexes[targets[0]].view() if len(targets) == 1 else self.variables.index(targets)
        )
        return pd.DataFrame(values / total, index, ANSWER.view(), copy=False)

    def plot(self) -> Any:
        return self.draw()

    def __repr__(self) -> str:
        return (
            f"<Network of {len(self.nodes):,} nodes, {len(self.edges):,} edges and "
            f"{self.n_parameters:,} parameters>"
        )

    def _repr_html_(self) -> str:
        parents = [
            ", ".join(str(self.nodes[each]) for each in own) for own in self.structure.parents
        ]
        states = [", ".join(map(str, own)) for own in self.variables.states]
        return notebook_view(
            repr(self)[1:-1],
            pd.DataFrame({"node": self.nodes, "parents": parents, "states": states}),
        )


@dataclass(frozen=True, eq=False)
class SavedNetwork:
    variables: Variables
    arrays: tuple[Array, ...]

    def restore(self) -> Network:
        return Network.of_arrays(self.variables, self.arrays)


def _rows(structure: Structure, node: int, table: Any) -> dict[tuple[Any, ...], Any]:
    """A table as ``{parents' states: {state: probability}}``."""
    parents = [structure.nodes[each] for each in structure.parents[node]]
    if isinstance(table, pd.DataFrame):
        if len(parents) > 1 and set(table.index.names) == set(parents):
            table = table.reorder_levels(parents)
        if table.index.has_duplicates:
            raise DataError(
                f"The table of {show(structure.nodes[node])} repeats a row. Give each once."
            )
        table = dict(table.iterrows()) if parents or len(table) != 1 else table.iloc[0]
    rows = {(): table} if not parents else {}
    if parents and isinstance(table, Mapping):
        rows = {key if isinstance(key, tuple) else (key,): row for key, row in table.items()}
    if not rows or not all(
        isinstance(row, Mapping | pd.Series) and len(row) and len(key) == len(parents)
        for key, row in rows.items()
    ):
        form = (
            f"{{states of {listing(parents)}: {{state: probability}}}}"
            if parents
            else "{state: probability}"
        )
        raise DataError(
            f"The table of {show(structure.nodes[node])} must be {form}, not {show(table)}."
        )
    return rows


def _filled(variables: Variables, node: int, rows: dict[tuple[Any, ...], Any]) -> Array:
    table, name = np.full(variables.shapes[node], np.nan), show(variables.structure.nodes[node])
    for key, row in rows.items():
        setting = [
            variables.code(*pair)
            for pair in zip(variables.structure.parents[node], key, strict=True)
        ]
        values = vector(
            [value for _, value in row.items()], f"The probabilities of {name}", rule="finite"
        )
        table[tuple(setting)][[variables.code(node, state) for state, _ in row.items()]] = values
    return bif.checked_rows(table, variables, node)


def read_bif(path: PathLike, encoding: str = "utf-8") -> Network:
    """A network with known tables, from a BIF file. An error gives the line at fault."""
    return Network.of_arrays(*bif.read(path, encoding))
