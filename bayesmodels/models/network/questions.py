"""What any network can be asked, whether its tables are known or learned."""

from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.core.options import as_seed
from bayesmodels.data.labels import Label, label_index, original
from bayesmodels.errors import OptionError, UndefinedError, check_whole, show
from bayesmodels.models.network import bif
from bayesmodels.models.network.drawing import draw
from bayesmodels.models.network.structure import Edges, Structure, Variables
from bayesmodels.models.network.tables import Tables
from bayesmodels.storage.atomic import PathLike

MAX_SAMPLED_CELLS = 200_000_000


class Explanation(NamedTuple):
    """The unobserved nodes' most probable states, and their probability given the evidence."""

    states: dict[Label, Label]
    probability: float


class Graphical:
    """Questions to the graph alone."""

    @property
    def structure(self) -> Structure:
        raise NotImplementedError

    def to_networkx(self) -> nx.DiGraph:
        return nx.relabel_nodes(self.structure.graph, dict(enumerate(self.structure.nodes)))

    def factorisation(self) -> str:
        """The joint distribution as a product, such as ``P(A) P(B | A)``."""
        return self.structure.factorisation()

    def is_independent(self, a: Any, b: Any, given: Any = ()) -> bool:
        """Whether ``given`` d-separates ``a`` from ``b``. Each is a node or several."""
        return self.structure.is_independent(a, b, given)

    def markov_blanket(self, node: Any) -> set[Label]:
        """The node's parents, children, and children's other parents."""
        return self.structure.markov_blanket(node)

    def draw(self) -> Any:
        """The graph as a matplotlib ``Figure``."""
        return draw(self.structure.graph, self.structure.nodes)


class Answering(Graphical):
    """Questions to the tables. A learned network answers with its posterior mean tables."""

    @property
    def variables(self) -> Variables:
        raise NotImplementedError

    def tables_for(self, estimate: str) -> Tables:
        """A batch of one."""
        raise NotImplementedError

    def predictive_tables(self) -> Tables:
        """A batch whose average is the distribution of a new case."""
        return self.tables_for("posterior")

    @property
    def structure(self) -> Structure:
        return self.variables.structure

    @property
    def nodes(self) -> tuple[Label, ...]:
        return self.structure.nodes

    @property
    def edges(self) -> Edges:
        return self.structure.edges

    @property
    def states(self) -> dict[Label, tuple[Any, ...]]:
        pairs = zip(self.nodes, self.variables.states, strict=True)
        return {node: tuple(map(original, states)) for node, states in pairs}

    def read_query(self, target: Any, evidence: Any) -> tuple[tuple[int, ...], dict[int, int]]:
        structure = self.structure
        targets = (
            (structure.position(target),)
            if isinstance(target, str)
            else tuple(structure.positions(target))
        )
        observed = self.variables.read_evidence(evidence)
        if not targets or len({*targets, *observed}) < len(targets) + len(observed):
            raise OptionError(
                f"The target {show(target)} must name distinct nodes that are not in the evidence."
            )
        return targets, observed

    def refuse_evidence(self, evidence: Mapping[Any, Any]) -> NoReturn:
        raise UndefinedError(
            f"The evidence {show(dict(evidence), 300)} is impossible in this network. Check "
            "its states."
        )

    def evidence_probability(self, evidence: Any, log: bool = False) -> float:
        """The probability of some nodes' states. With hundreds of nodes, ask for its ``log``."""
        logs = self.predictive_tables().log_probability(self.variables.read_evidence(evidence))
        value = float(special.logsumexp(logs, b=1 / len(logs)))
        if not log and -np.inf < value < np.log(np.finfo(float).tiny):
            raise UndefinedError(
                f"The probability is exp({value:.6g}), too small for a float. Pass log=True."
            )
        return value if log else float(np.exp(value))

    def _possible(self, tables: Tables, evidence: Any) -> tuple[dict[int, int], float]:
        observed = self.variables.read_evidence(evidence)
        if (log_probability := float(tables.log_probability(observed)[0])) == -np.inf:
            self.refuse_evidence(evidence)
        return observed, log_probability

    def most_probable(self, evidence: Any = None, estimate: str = "posterior") -> Explanation:
        """The most probable explanation: the likeliest states of all unobserved nodes together."""
        tables = self.tables_for(estimate)
        observed, log_evidence = self._possible(tables, evidence)
        codes, log_joint = tables.most_probable(observed)
        states = {
            self.nodes[node]: original(self.variables.states[node][code])
            for node, code in codes.items()
        }
        return Explanation(states, float(np.exp(log_joint - log_evidence)))

    def sample(
        self, size: int, evidence: Any = None, random_seed: Any = None, estimate: str = "posterior"
    ) -> pd.DataFrame:
        """Exact, independent cases given the evidence, with a categorical column for each node."""
        tables, size = (
            self.tables_for(estimate),
            check_whole("size", size, 1, MAX_SAMPLED_CELLS // len(self.nodes)),
        )
        codes = tables.sample(
            size, self._possible(tables, evidence)[0], np.random.default_rng(as_seed(random_seed))
        )
        columns = zip(self.states.items(), codes.T, strict=True)
        return pd.DataFrame(
            {
                node: pd.Categorical.from_codes(own, label_index(states))
                for (node, states), own in columns
            }
        )

    def frame(self, node: Any, values: Any) -> pd.DataFrame:
        position = self.structure.position(node)
        parents = self.structure.parents[position]
        rows = np.reshape(values, (-1, self.variables.sizes[position]))
        return pd.DataFrame(
            rows,
            self.variables.index(parents) if parents else None,
            self.variables.index([position]),
            copy=True,
        )

    def to_bif(self, path: PathLike, estimate: str = "posterior") -> None:
        """Write a BIF file.

        It holds text, so a state such as 1 or True comes back as ``"1"`` or ``"True"``.
        """
        bif.write(path, self.variables, [each[..., 0] for each in self.tables_for(estimate).arrays])
