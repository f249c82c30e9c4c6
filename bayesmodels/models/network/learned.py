"""A network whose tables are learned, and so uncertain."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import Array, Parameters, as_batch, divide, log
from bayesmodels.core.notes import TEXTS, Code
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data.containers import as_frame
from bayesmodels.data.labels import NO_GROUPS, Axis, Label, factorize, plain
from bayesmodels.data.matching import column_axis, fitted_columns
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import vector
from bayesmodels.diagnostics import monte_carlo
from bayesmodels.engine.posteriors import ExactPosterior
from bayesmodels.engine.sample import check_size
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import (
    DataError,
    OptionError,
    check_choice,
    counted,
    listing,
    show,
    suggestion,
)
from bayesmodels.models.base import Model, takes_data
from bayesmodels.models.network.family import NetworkFamily
from bayesmodels.models.network.questions import Answering, Graphical
from bayesmodels.models.network.structure import Edges, Structure, Variables, as_edges
from bayesmodels.models.network.tables import Evidence, Tables
from bayesmodels.priors import Dirichlet, PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.results.table import Interval
from bayesmodels.types import (
    ColumnLike,
    EdgesLike,
    EstimateName,
    EvidenceLike,
    LabelLike,
    Labels,
    Method,
    Seed,
    TableLike,
)

if TYPE_CHECKING:
    import pymc as pm

INTERVAL_DRAWS = 1_000
MOST_NUMERIC_STATES = 20


@dataclass(frozen=True, eq=False, repr=False)
class NetworkFit(Answering, Fit):
    """A network's ``Fit``, with a parameter ``p_<node>`` for each table. It answers queries too."""

    @property
    def _family(self) -> NetworkFamily:
        family = self.solutions[0].family
        assert isinstance(family, NetworkFamily)
        return family

    @property
    def variables(self) -> Variables:
        return self._family.variables

    @cached_property
    def _means(self) -> Parameters:
        return self.solutions[0].posterior.means()

    @cached_property
    def _mean_tables(self) -> Tables:
        return self._family.tables(as_batch(self._means))

    @cached_property
    def _drawn_tables(self) -> Tables:
        """Exact draws are independent, so a thousand are enough, and nothing else need be drawn."""
        posterior = self.solutions[0].posterior
        if isinstance(posterior, ExactPosterior):
            check_size(size := min(self.options.size, INTERVAL_DRAWS), posterior.problem)
            return self._family.tables(posterior.closed_form.sample(size, posterior.rng("queries")))
        return self._family.tables(posterior.draws)

    @cached_property
    def _point_tables(self) -> Tables:
        """The MLE and the MAP, each with its undefined rows uniform, and with them empty."""
        points = [self.solutions[0].point(estimate).values for estimate in ("mle", "map")]
        return self._family.tables(
            {
                name: np.array(
                    [
                        np.nan_to_num(point[name], nan=fill / size)
                        for point in points
                        for fill in (1, 0)
                    ]
                )
                for name, size in zip(points[0], self.variables.sizes, strict=True)
            }
        )

    def tables_for(self, estimate: str) -> Tables:
        check_choice("estimate", estimate, ESTIMATES)
        if estimate == "posterior":
            return self._mean_tables
        return self._family.tables(as_batch(self.solutions[0].plug_in(estimate)))

    def predictive_tables(self) -> Tables:
        """Incomplete rows make the tables dependent, and then their means are not enough."""
        return self._mean_tables if self.method == "exact" else self._drawn_tables

    def error_of_ratio(self, top: Array, bottom: Array) -> Array:
        if self.method == "exact":
            return super().error_of_ratio(top, bottom)
        return monte_carlo.error_of_ratio(top, bottom, self.options.chains)

    def table(self, node: LabelLike, estimate: EstimateName = "posterior") -> pd.DataFrame:
        """Show a node's learned probabilities.

        Parameters
        ----------
        node : label
            The node's name.
        estimate : {"posterior", "map", "mle"}, default "posterior"
            The posterior mean, or a point estimate, which is NaN in a row that has none.

        Returns
        -------
        DataFrame
            A row for each configuration of its parents, and a column for each of its states.
        """
        check_choice("estimate", estimate, ESTIMATES)
        values = (
            self._means if estimate == "posterior" else self.solutions[0].point(estimate).values
        )
        return self.frame(node, values[list(self._family.nodes)[self.structure.position(node)]])

    def query(
        self, target: Labels, evidence: EvidenceLike | None = None, ci_prob: float | None = 0.95
    ) -> pd.DataFrame:
        """Compute the distribution of some nodes in a new case, given the states of others.

        Parameters
        ----------
        target : label or list of labels
            One node, or several for their joint distribution.
        evidence : dict or Series, optional
            ``{node: state}`` for the observed nodes. In the place of a state, soft evidence gives
            each state's likelihood, as ``{state: likelihood}`` or as a list in their order.
        ci_prob : float or None, default 0.95
            The probability of the equal-tailed credible interval. None leaves it out, as does a fit
            with no draws.

        Returns
        -------
        DataFrame
            By state, the posterior predictive ``probability`` and its Monte Carlo standard error
            ``probability_se``; the plug-ins ``mle`` and ``map``; the interval; and a ``note`` that
            says why anything is NaN.
        """
        targets, observed = self.read_query(target, evidence)
        columns: dict[str, Any] = {"probability": np.nan, "probability_se": np.nan}
        notes = []
        if self.method == "exact" or self.options.draws:
            values, scale = self.predictive_tables().joint(targets, observed)
            weights = np.broadcast_to(special.softmax(scale), values.shape[1])
            predictive = values @ weights
            columns["probability"] = predictive / predictive.sum()
            joint = (values * weights).T
            columns["probability_se"] = self.error_of_ratio(joint, joint.sum(axis=1, keepdims=True))
        else:
            notes.append(TEXTS[Code.NOT_SAMPLED])
        plug_ins, absent = self._plug_ins(targets, observed)
        columns, notes = columns | plug_ins, absent + notes
        if ci_prob is not None and self.options.draws:
            names = Interval(ci_prob).names
            tail = (1 - ci_prob) / 2
            drawn = self._drawn_tables.proportional(targets, observed)
            bounds = np.quantile(drawn / drawn.sum(axis=0), [tail, 1 - tail], axis=1)
            columns |= dict(zip(names, bounds, strict=True))
        notes += [note.text for note in self.solutions[0].posterior.notes[:1]]
        return pd.DataFrame(
            columns | {"note": "; ".join(notes + self._sampling_notes)},
            self.variables.index(targets),
        )

    @cached_property
    def _sampling_notes(self) -> list[str]:
        return ["unreliable draws"] if self.sampling_problems() else []

    def _plug_ins(
        self, targets: tuple[int, ...], observed: Evidence
    ) -> tuple[dict[str, Array], list[str]]:
        """A query's answer under the MLE and under the MAP, and notes on any that has none."""
        values, scale = self._point_tables.joint(targets, observed)
        totals = log(values.sum(axis=0)) + scale
        columns, notes = {}, []
        for name, filled in (("mle", 0), ("map", 2)):
            columns[name] = divide(values[:, filled], values[:, filled].sum())
            if totals[filled] == -np.inf:
                notes.append(f"no {name.upper()}: it makes the evidence impossible")
            elif totals[filled + 1] < totals[filled] - 1e-10:
                columns[name] = columns[name] * np.nan
                notes.append(f"no {name.upper()}: the answer needs a table row that has none")
        return columns, notes


@dataclass(frozen=True, init=False)
class BayesNetwork(Graphical, Model):
    """A discrete Bayesian network whose tables are learned from a table of labels.

    Incomplete rows count. If a missing node has an observed descendant, the MLE and the MAP come
    from EM, and the posterior from Gibbs sampling.

    Parameters
    ----------
    edges : list of pairs, networkx.DiGraph or network
        The pairs (parent, child), with no cycle.
    prior : Prior, str or dict, optional
        ``Dirichlet(a)`` for every row of every table, ``BDeu(size)``, or a dict by node. By default
        ``Dirichlet(1)``.
    nodes : list of labels, optional
        The columns to use. By default all are nodes, even those with no edge, so that different
        structures describe the same data.

    Examples
    --------
    >>> fit = BayesNetwork([("a", "b")]).fit({"a": list("nnyyyy"), "b": list("nyyyyn")})
    >>> fit.query("b", {"a": "y"}).loc["y", ["probability", "mle"]].astype(float).round(3).tolist()
    [0.667, 0.75]
    """

    prior: Any = Dirichlet(1)
    edges: Edges = ()
    nodes: tuple[Label, ...] | None = None

    fit_type = NetworkFit

    @property
    def description(self) -> str:
        return f"a discrete Bayesian network of {counted(len(self.edges), 'edge')}"

    def __init__(
        self,
        edges: EdgesLike,
        prior: PriorLike | None = None,
        nodes: Iterable[LabelLike] | None = None,
    ) -> None:
        if nodes is not None and not pd.api.types.is_list_like(nodes):
            raise OptionError(f"nodes must be a list of columns, not {show(nodes)}.")
        object.__setattr__(self, "edges", as_edges(edges))
        object.__setattr__(self, "nodes", None if nodes is None else tuple(map(plain, nodes)))
        Model.__init__(self, prior)

    @cached_property
    def structure(self) -> Structure:
        return Structure.of(self.edges, self.nodes or ())

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        weights: ColumnLike | None = None,
        method: Method = "auto",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        random_seed: Seed | None = None,
        progressbar: bool | None = None,
    ) -> NetworkFit:
        """Find the MLE, the MAP and the posterior.

        Beside a table, ``weights`` may be the name of one of its columns.

        Parameters
        ----------
        data : DataFrame or dict of columns
            A column of labels for each node. A missing cell is summed out, and a pandas categorical
            also declares states that were never seen.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts: 2 is a repeated row, and 0 a deleted one.
        {fit_options}

        Returns
        -------
        NetworkFit
            A ``Fit`` that also answers all that a ``Network`` does.
        """
        named = {"weights": weights}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, named, options, progressbar)

    @takes_data
    def to_pymc(
        self, data: TableLike | None = None, *, weights: ColumnLike | None = None
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"weights": weights}
        return self.graph(self.read(data, None, named))

    def observe(self, data: Any, like: Data | None, *, weights: Any = None) -> Data:
        frame = (
            as_frame(data) if like is None else fitted_columns(data, like[0].family.columns, False)
        )
        if frame.empty:
            raise DataError("The data is empty. Give a table with a column for each node.")
        present = like[0].family.columns.labels if like else column_axis(frame).labels
        structure = Structure.of(self.edges, present if like else self.nodes or present)
        columns = Axis("node", structure.nodes)
        positions = Axis("column", present).positions(columns.labels)
        if np.any(positions < 0):
            absent = columns.labels[positions.argmin()]
            raise DataError(
                f"The data has no column for the node {show(absent)}. {suggestion(absent, present)}"
            )
        found = [read_states(frame.iloc[:, position]) for position in positions]
        states = tuple(
            own or (like[0].family.states()[at] if like else ())
            for at, (_, own) in enumerate(found)
        )
        if empty := [node for node, own in zip(structure.nodes, states, strict=True) if not own]:
            raise DataError(
                f"{listing(empty)} is never observed, so its states are unknown. Leave that "
                "node out."
            )
        if like is None and max(map(len, states)) < 2:
            raise DataError(
                "No column has two states, so there is nothing to learn. Use categorical columns "
                "to declare them."
            )
        rows = Rows(
            np.column_stack([codes for codes, _ in found]),
            None,
            None if weights is None else vector(weights, "weights", len(frame)),
        )
        return (Observed.of(NetworkFamily(NO_GROUPS, columns, Variables(structure, states)), rows),)

    def example(self, truth: Any, named: dict[str, Any]) -> Data:
        raise OptionError(
            "A network's states come from data. Pass a fit, such as one to a known "
            "network's sample."
        )

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        if named:
            raise OptionError(f"log_predictive takes no {listing(named)} for a network.")
        family = like[0].family
        assert isinstance(family, NetworkFamily)
        columns = []
        for node, (_, column) in enumerate(
            fitted_columns(values, family.columns, rename=False).items()
        ):
            codes, labels = factorize(column.astype(object), f"column {show(column.name)}")
            columns.append(
                np.array([*(family.variables.code(node, label) for label in labels), np.nan])[codes]
            )
        return [Rows(np.column_stack(columns))]


def read_states(column: pd.Series) -> tuple[Array, tuple[Label, ...]]:
    """A column's codes, NaN where it is missing, and its states.

    Whole floats, as gaps make them, are integers.
    """
    codes, labels = factorize(column, f"column {show(column.name)}")
    if all(isinstance(each, float) and each.is_integer() for each in labels):
        labels = tuple(int(each) for each in labels)
    elif column.dtype.kind == "f" and len(labels) > MOST_NUMERIC_STATES:
        raise DataError(
            f"Column {show(column.name)} looks continuous: it has {len(labels):,} values, such as "
            f"{show(labels[1])}. Bin it with pandas.cut, or leave it out."
        )
    return np.where(codes < 0, np.nan, codes), labels
