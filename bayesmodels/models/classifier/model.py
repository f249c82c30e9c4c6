"""The class-conditional model: the class labels are the groups of every family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.problem import Problem
from bayesmodels.data.containers import as_series
from bayesmodels.data.labels import ONE_COLUMN, Axis, factorize, place
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import vector
from bayesmodels.diagnostics import power_scaling
from bayesmodels.diagnostics.report import Check, Diagnosis, Status
from bayesmodels.errors import (
    DataError,
    LimitError,
    OptionError,
    check_choice,
    check_whole,
    listing,
    show,
)
from bayesmodels.models.base import Model
from bayesmodels.models.categorical.family import CategoricalFamily
from bayesmodels.models.classifier.kinds import GAUSSIAN, ColumnKind
from bayesmodels.models.classifier.layout import Layout, as_table, infer_layout, take, with_network
from bayesmodels.models.classifier.pool.learning import (
    label_counts,
    pool_of_columns,
    pool_of_terms,
)
from bayesmodels.models.classifier.pool.pool import Pool
from bayesmodels.models.classifier.priors import CLASS_PRIOR, needs_independent_columns, share_out
from bayesmodels.models.classifier.stacking import Stack, pooled_worth, stack, thin
from bayesmodels.models.classifier.stand_ins import stand_ins
from bayesmodels.models.gaussian.covariance import (
    MAX_MATRIX_COLUMNS,
    STRUCTURES,
    Covariance,
    structure,
)
from bayesmodels.models.kernel.family import check_bandwidth
from bayesmodels.models.mixture.model import MAX_COMPONENTS
from bayesmodels.models.network.family import NetworkFamily
from bayesmodels.models.network.structure import Edges, as_edges
from bayesmodels.models.network.tree import augmented_tree
from bayesmodels.priors import PerParameter, Prior
from bayesmodels.results.checks import prior_conflict, scale_powers
from bayesmodels.results.fit import Fit

MAX_CLASSES = 5_000  # a loss has a cost for each pair of them
CLASS_AXIS = "class_label"  # az.summary takes "label" for a dimension of its own

_stacks: WeakKeyDictionary[Observed, Stack | None] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierFit(Fit):
    def diagnose(self) -> Diagnosis:
        diagnosis = super().diagnose()
        if not (isinstance(self.model, ClassConditional) and self.model.stack(self.data)):
            return diagnosis
        message = (
            "covariance='auto' shrinks the covariances on purpose, as far as that predicts better. "
            "To report the parameters themselves, use covariance='full'."
        )
        deliberate = Check(power_scaling.NAME, Status.CAUTION, message)
        others = self.solutions[1:]  # whose priors are the user's, or plain defaults
        if diagnosis.power_scaling is not None and others:
            own = prior_conflict(others, scale_powers(others))
            deliberate = own if own.status == Status.PROBLEM else deliberate
        checks = (
            deliberate if c.name == deliberate.name and c.status != Status.OK else c
            for c in diagnosis.checks
        )
        return replace(diagnosis, checks=tuple(checks))


@dataclass(frozen=True)
class ClassConditional(Model):
    """One part for each block of the layout; then the class frequencies, unless in a network."""

    covariance: str = "auto"
    layout: Layout = Layout(ONE_COLUMN, ("gaussian",))
    n_components: int = 2
    bandwidth: Any = "scott"
    edges: Edges | None = None  # of a network block; None to learn a tree
    may_pool: bool = False  # the user named neither families nor a structure

    @property
    def description(self) -> str:
        names = ", ".join(kind.name for kind in self.layout.kinds)
        return f"a class-conditional classifier ({names} columns)"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("covariance", self.covariance, ("auto", *STRUCTURES))
        check_whole("n_components", self.n_components, 1, MAX_COMPONENTS)
        check_bandwidth(self.bandwidth)

    def __repr__(self) -> str:
        return f"BayesClassifier(covariance={self.covariance!r}, prior={self.prior!r})"

    @classmethod
    def for_table(
        cls, X: Any, families: Any, structure: Any, **settings: Any
    ) -> "ClassConditional":
        table = as_table(X)
        # A large DataFrame of sparse columns becomes a matrix, and still has its names.
        names = getattr(X if sparse.issparse(table) else table, "columns", None)
        layout, edges = infer_layout(table, names, families), None
        if isinstance(structure, str):
            check_choice("structure", structure, ("tree",))
            layout = with_network(layout, table, None, families)
        elif structure is not None:
            edges = as_edges(structure)
            nodes = dict.fromkeys(node for edge in edges for node in edge)
            if len(others := [node for node in nodes if node not in layout.columns.labels]) != 1:
                raise OptionError(
                    "Exactly one node of the structure must be no column of X, and that is the "
                    f"class. Here those are: {listing(others) or 'none'}."
                )
            layout = with_network(layout, table, nodes, families)
        may_pool = not families and structure is None
        return cls(layout=layout, edges=edges, may_pool=may_pool, **settings)

    def with_tree(self, data: Data) -> Data:
        """The data with any tree learned from these very rows."""
        *others, last = data
        if not isinstance(family := last.family, NetworkFamily) or self.edges is not None:
            return data
        cases = family.cases(last.statistics)
        variables = replace(
            family.variables,
            structure=augmented_tree(family.variables, cases.values, cases.weights),
        )
        return (*others, replace(last, family=replace(family, variables=variables)))

    @cached_property
    def own_priors(self) -> dict[str, Prior]:
        """The priors that the user gave, by family."""
        return share_out(self.prior, self.layout.kinds)

    def covariance_of(self, kind: ColumnKind, columns: int) -> Covariance:
        """The structure of a block's covariance."""
        if self.covariance != "auto":
            return structure(self.covariance, columns)
        prior = self.own_priors.get(kind.name)
        too_wide = prior is None and columns > MAX_MATRIX_COLUMNS
        independent = too_wide or needs_independent_columns(prior)
        return structure("diagonal" if independent else "full", columns)

    def adapt_to_prior(self, data: Data) -> Data:
        """Under ``covariance="auto"``, the covariance's structure follows the prior."""
        parts = list(super().adapt_to_prior(data))
        for index, ((kind, positions), part) in enumerate(
            zip(self.layout.blocks, data, strict=False)
        ):
            family: Any = part.family
            if not kind.has_covariance:
                continue
            spread = self.covariance_of(kind, len(positions))
            if spread != family.structure:
                if part.rows is None:
                    raise OptionError(
                        f"The prior {show(self.prior)} needs another form of covariance, and only "
                        "statistics were kept. Fit a new classifier with it."
                    )
                parts[index] = Observed.of(replace(family, structure=spread), part.rows, part.name)
        return tuple(parts)

    def stack(self, data: Data) -> Stack | None:
        """The weighted priors of ``covariance="auto"``, where that applies."""
        kind, positions = self.layout.blocks[0]
        automatic = (
            self.covariance == "auto" and kind is GAUSSIAN and kind.name not in self.own_priors
        )
        if not automatic or len(positions) > MAX_MATRIX_COLUMNS:
            return None
        if (observed := data[0]) not in _stacks:
            rows = observed.row_subsample if observed.rows is None else observed.rows
            if rows is None:
                raise OptionError(
                    "covariance='auto' needs the rows. Choose a covariance, such as 'full'."
                )
            _stacks[observed] = stack(observed.statistics, rows)
        return _stacks[observed]

    @property
    def pools(self) -> bool:
        """Whether all is left to the default, and some columns are discrete."""
        is_default = self.may_pool and self.covariance == "auto" and self.prior is None
        numeric = self.layout.families.count(GAUSSIAN.name)
        return is_default and numeric < len(self.layout.families) and numeric <= MAX_MATRIX_COLUMNS

    def pool(self, data: Data) -> Pool | None:
        """The default's weighted models. None where there is no dependence to weigh."""
        if not self.pools:
            return None
        kinds = self.layout.block_kinds
        if kinds[0].given_total:
            return pool_of_terms(self._stand_ins(data), data[0].statistics.counts)
        counts, stacked = label_counts(kinds, data), self.stack(data)
        if len(counts) < (1 if stacked else 2):
            return None
        return pool_of_columns(self._stand_ins(data), counts, stacked)

    def _stand_ins(self, data: Data) -> list[Rows]:
        """Of each block."""
        kinds = self.layout.block_kinds
        kept: Any = [each.rows or each.row_subsample for each in data[: len(kinds)]]
        if None in kept:
            raise OptionError("The default prior needs the rows, and only statistics were kept.")
        continuous = [kind.is_continuous for kind in kinds]
        return stand_ins(kept, continuous, len(data[0].family.groups))

    @property
    def _families(self) -> list[str]:
        """Of each part of the data; the last holds the classes."""
        return [*(kind.name for kind, _ in self.layout.blocks), CLASS_PRIOR]

    def priors(self, data: Data) -> list[Prior | None]:
        chosen = {kind.name: kind.default_prior for kind in self.layout.kinds}
        if stacked := self.stack(data):
            chosen[GAUSSIAN.name] = stacked.central_prior(pooled_worth(data[0].statistics))
        return [(chosen | self.own_priors).get(family) for family in self._families[: len(data)]]

    def amended(self, changes: Prior, problems: Sequence[Problem]) -> Prior:
        """A family that the changes do not speak of keeps its prior."""
        parts = dict(zip(self._families, problems, strict=False))
        asked = share_out(changes, self.layout.kinds)
        whole = self.own_priors | {
            family: parts[family].amended(own) if family in parts else own
            for family, own in asked.items()
        }
        return changes if whole == asked else PerParameter(whole, changes.label_orders)

    def forget_rows(self, data: Data) -> Data:
        """Only what a stream of batches must keep."""
        lean = [each.without_rows() for each in data]
        if self.pools:
            for index, own in enumerate(self._stand_ins(data)):
                lean[index] = replace(lean[index], row_subsample=own)
        elif self.stack(data) and (rows := data[0].rows or data[0].row_subsample):
            lean[0] = replace(lean[0], row_subsample=thin(rows, data[0].statistics))
        return tuple(lean)

    def observe(
        self,
        data: Any,
        like: Data | None,
        *,
        y: Any = None,
        weights: Any = None,
        classes: Any = None,
    ) -> Data:
        table = self.layout.align(data)
        labels = class_labels(y, table.shape[0])
        weight = None if weights is None else sample_weights(weights, len(labels))
        if weight is not None and not weight.all():  # such rows leave no class or category behind
            kept = np.flatnonzero(weight)
            table = table.iloc[kept] if isinstance(table, pd.DataFrame) else table[kept]
            labels, weight = labels.iloc[kept], weight[kept]
        codes, axis = class_codes(labels, classes)
        rows, names, parts = Rows(None, codes, weight), self.layout.columns.labels, []
        for kind, positions in self.layout.blocks:
            own = names if len(positions) == len(names) else tuple(names[at] for at in positions)
            columns = kind.column_axis(own, len(names) == 1)
            parts.append(kind.observe(self, take(table, positions, kind), columns, axis, rows))
        if kind.models_class:
            return self.with_tree(tuple(parts))
        frequencies = CategoricalFamily(categories=axis, name="class_prior")
        return (*parts, Observed.of(frequencies, Rows(codes[:, None].astype(float), None, weight)))

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        if named:
            raise OptionError(f"log_predictive takes no {listing(named)} for a classifier.")
        table = self.layout.align(values)
        return [
            kind.new_rows(take(table, positions, kind), trained)
            for (kind, positions), trained in zip(self.layout.blocks, like, strict=False)
        ]


def class_labels(y: Any, rows: int) -> pd.Series:
    if y is None:
        raise DataError("BayesClassifier requires y to be passed, but the target y is None.")
    labels = as_series(y, "y")
    if len(labels) != rows:
        raise DataError(f"X and y have inconsistent numbers of samples: {rows} and {len(labels)}.")
    if (missing := labels.isna().to_numpy()).any():
        raise DataError(
            f"y has no class (NaN) in {place(labels, int(missing.argmax()))}. "
            "Label that row, or leave it out."
        )
    if labels.dtype.kind in "fc":
        with np.errstate(invalid="ignore"):
            odd = labels[~np.isfinite(labels) | (labels != np.round(labels))]
        if len(odd):
            raise DataError(
                f"Unknown label type: y holds {show(odd.iloc[0])}, so it looks continuous. "
                "Give classes as whole numbers or text."
            )
    return labels


def sample_weights(weights: Any, rows: int) -> Array:
    weight = vector(weights, "sample_weight", rows)
    if not weight.any():
        raise DataError("Every sample weight is zero. Give at least one row a positive weight.")
    return weight


def class_codes(labels: pd.Series, classes: Any = None) -> tuple[Array, Axis]:
    """Each row's position among the sorted classes, which include any that ``classes`` adds."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        labels = labels.astype(labels.cat.categories.dtype)
    codes, found = factorize(labels, "y")
    if len(found) > MAX_CLASSES:
        column = "y" if labels.name is None else f"y, the column {show(labels.name)},"
        raise LimitError(
            f"{column} has {len(found):,} classes, past the limit of {MAX_CLASSES:,}. Check that "
            "it holds the classes, and not a number or name for each row."
        )
    if classes is None:
        return codes, Axis(CLASS_AXIS, found)
    axis = Axis(CLASS_AXIS, factorize(list(as_series(classes, "classes")), "classes")[1])
    positions = axis.positions(found)
    if np.any(positions < 0):
        raise DataError(
            f"y holds {show(found[positions.argmin()])}, but the classes are "
            f"{listing(axis.labels)}."
        )
    return positions[codes], axis
