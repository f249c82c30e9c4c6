"""The ways in which a classifier can model some columns. Users choose one with ``families=``."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.family import Family
from bayesmodels.core.observed import Observed
from bayesmodels.data.labels import Axis, Label, as_written, factorize, safe_name
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import counts, measurements, numbers_of, outcomes
from bayesmodels.errors import OptionError, listing, show, warn
from bayesmodels.models.categorical.family import CategoricalFamily
from bayesmodels.models.categorical.multinomial import MultinomialFamily
from bayesmodels.models.coin.family import BernoulliFamily
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.models.gaussian.moments import Moments, column_moments
from bayesmodels.models.gaussian.priors import column_scales
from bayesmodels.models.kernel.family import KernelFamily
from bayesmodels.models.mixture.family import MixtureFamily
from bayesmodels.models.network.family import NetworkFamily
from bayesmodels.models.network.learned import read_states
from bayesmodels.models.network.structure import Structure, Variables
from bayesmodels.models.poisson.family import PoissonFamily
from bayesmodels.priors import (
    BDeu,
    Beta,
    Dirichlet,
    Gamma,
    NormalInverseGamma,
    NormalInverseWishart,
    Prior,
)
from bayesmodels.priors.joint import LKJ

if TYPE_CHECKING:
    from bayesmodels.models.classifier.model import ClassConditional

type Table = Any  # a DataFrame, or a sparse matrix in CSR form


class ColumnKind(ABC):
    """How a block of columns is read, and which family models it.

    Attributes
    ----------
    name : as ``families=`` gives it
    variable, axis : the names of the observed variable and of its columns' axis
    parameters : the keys of a prior's dict that speak of this kind
    priors : the classes of prior that go to this kind when they name no parameter
    default_prior : None leaves it to the family
    stands_alone : each column is a block of its own
    has_covariance : ``covariance=`` chooses its structure
    given_total : it models counts given their row's total
    is_generative : it has a likelihood
    models_class : the class is one of its variables, so the frequencies need no part of their own
    """

    name: ClassVar[str]
    variable: ClassVar[str]
    axis: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()
    priors: ClassVar[tuple[type[Prior], ...]] = ()
    default_prior: ClassVar[Prior | None] = None
    stands_alone = keeps_sparse = is_continuous = has_covariance = False
    given_total = models_class = False
    is_generative = has_parameters = True

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)  # there is one of each

    @abstractmethod
    def observe(
        self, model: "ClassConditional", part: Table, columns: Axis, classes: Axis, rows: Rows
    ) -> Observed:
        """The training data. ``rows`` has their classes and weights, and no values yet."""

    @abstractmethod
    def new_rows(self, part: Table, trained: Observed) -> Rows: ...

    @abstractmethod
    def constant_columns(self, trained: Observed) -> Array:
        """Which columns had one value at most."""

    def column_axis(self, labels: tuple[Label, ...], is_only_column: bool) -> Axis:
        return Axis(self.axis, labels, hidden=is_only_column)

    def seen_states(self, trained: Observed) -> list[Array]:
        """For columns of labels, each one's codes that occurred in training."""
        return []

    def label_counts(self, trained: Observed) -> list[Array]:
        """For independent columns of labels or booleans, each one's counts: (classes, labels)."""
        return []

    def is_product(self, family: Any, plug_in: bool, exact: bool) -> bool:
        """Whether the predictive density is a product over the columns."""
        return False


class Numbers(ColumnKind):
    """Columns whose cells are their values."""

    @abstractmethod
    def family(self, model: "ClassConditional", classes: Axis, columns: Axis) -> Family: ...

    @abstractmethod
    def read(self, part: Table, to_fit: bool) -> Any: ...

    def observe(
        self, model: "ClassConditional", part: Table, columns: Axis, classes: Axis, rows: Rows
    ) -> Observed:
        family = self.family(model, classes, columns)
        return Observed.of(family, replace(rows, values=self.read(part, True)), self.variable)

    def new_rows(self, part: Table, trained: Observed) -> Rows:
        return Rows(self.read(part, False))

    def is_product(self, family: Any, plug_in: bool, exact: bool) -> bool:
        return plug_in or exact


class Measurements(Numbers):
    is_continuous = True

    def read(self, part: Table, to_fit: bool) -> Array:
        return measurements(part) if to_fit else numbers_of(part, copy=False)

    def moments(self, trained: Observed) -> Moments:
        """The statistics of each column on its own."""
        return column_moments(trained.statistics, len(trained.family.groups))

    def constant_columns(self, trained: Observed) -> Array:
        return column_scales(self.moments(trained))[2]


class GaussianColumns(Measurements):
    name, variable, axis = "gaussian", "x", "column"
    parameters = ("mu", "sigma", "variance", "cov")
    priors = (NormalInverseGamma, NormalInverseWishart, LKJ)
    has_covariance = True

    def family(self, model: "ClassConditional", classes: Axis, columns: Axis) -> Family:
        return GaussianFamily(classes, columns, model.covariance_of(self, len(columns)))

    def moments(self, trained: Observed) -> Moments:
        moments: Moments = trained.statistics.by_column()
        return moments

    def is_product(self, family: Any, plug_in: bool, exact: bool) -> bool:
        shares_a_scale = family.structure.pools_columns and not plug_in
        return (plug_in or exact) and not (family.structure.is_matrix or shares_a_scale)


class MixtureColumns(Measurements):
    name, variable, axis = "mixture", "mixed", "mixture_column"
    parameters = ("weight", *GaussianColumns.parameters)
    priors = GaussianColumns.priors
    has_covariance = True

    def family(self, model: "ClassConditional", classes: Axis, columns: Axis) -> Family:
        spread = model.covariance_of(self, len(columns))
        prefix = "mixture_" if GAUSSIAN in model.layout.kinds else ""
        return MixtureFamily(classes, columns, spread, int(model.n_components), prefix=prefix)

    def is_product(self, family: Any, plug_in: bool, exact: bool) -> bool:
        return False


class KernelColumns(Measurements):
    name, variable, axis = "kernel", "smoothed", "kernel_column"
    has_parameters = False

    def family(self, model: "ClassConditional", classes: Axis, columns: Axis) -> Family:
        if model.covariance in ("shared", "spherical"):
            raise OptionError(
                f"A kernel density has no {model.covariance} form. Use covariance='full' or "
                "'diagonal'."
            )
        return KernelFamily(classes, columns, model.bandwidth, model.covariance != "diagonal")

    def is_product(self, family: Any, plug_in: bool, exact: bool) -> bool:
        return not family.joint


class BernoulliColumns(Numbers):
    name, variable, axis = "bernoulli", "flags", "flag"
    parameters, priors = ("theta",), (Beta,)
    keeps_sparse = True

    def family(self, model: "ClassConditional", classes: Axis, columns: Axis) -> Family:
        return BernoulliFamily(classes, columns)

    def read(self, part: Table, to_fit: bool) -> Any:
        return outcomes(part)

    def label_counts(self, trained: Observed) -> list[Array]:
        return list(np.stack([trained.statistics.tails.T, trained.statistics.heads.T], axis=-1))

    def constant_columns(self, trained: Observed) -> Array:
        flips = trained.statistics
        return np.asarray(~(flips.heads.any(axis=0) & flips.tails.any(axis=0)))


class PoissonColumns(Numbers):
    name, variable, axis = "poisson", "counts", "counter"
    parameters, priors = ("rate",), (Gamma,)
    keeps_sparse = True

    def family(self, model: "ClassConditional", classes: Axis, columns: Axis) -> Family:
        return PoissonFamily(classes, columns)

    def read(self, part: Table, to_fit: bool) -> Any:
        return counts(part, whole=True, copy=to_fit)

    def constant_columns(self, trained: Observed) -> Array:
        events = trained.statistics
        total, rows = events.count.sum(axis=0), events.exposure.sum(axis=0)
        squares = np.nan if events.squares is None else events.squares.sum(axis=0)
        return np.asarray((total == 0) | np.isclose(squares * rows, total**2, rtol=1e-13, atol=0))


class MultinomialColumns(Numbers):
    name, variable, axis = "multinomial", "terms", "term"
    parameters, priors = ("p",), (Dirichlet,)
    keeps_sparse = given_total = True

    def family(self, model: "ClassConditional", classes: Axis, columns: Axis) -> Family:
        return MultinomialFamily(classes, columns)

    def column_axis(self, labels: tuple[Label, ...], is_only_column: bool) -> Axis:
        return Axis(self.axis, labels)

    def read(self, part: Table, to_fit: bool) -> Any:
        return counts(part, whole=False, copy=to_fit)

    def constant_columns(self, trained: Observed) -> Array:
        """A count of terms is constant only at 0."""
        return np.asarray(~trained.statistics.counts.any(axis=0))

    def is_product(self, family: Any, plug_in: bool, exact: bool) -> bool:
        return plug_in


class ComplementColumns(MultinomialColumns):
    """Rennie et al. (2003): a class is scored by how badly all the other classes fit."""

    name, default_prior, is_generative = "complement", Dirichlet(2), False


class Labels(ColumnKind):
    """Columns whose cells are coded as positions among their labels."""

    def new_rows(self, part: Table, trained: Observed) -> Rows:
        family = trained.family
        columns = zip(part.items(), family.columns.labels, family.states(), strict=False)
        codes = [_known_codes(cells, label, states) for (_, cells), label, states in columns]
        return Rows(np.hstack(codes))


class CategoricalColumn(Labels):
    name, parameters, priors = "categorical", ("p",), (Dirichlet,)
    stands_alone = True

    def column_axis(self, labels: tuple[Label, ...], is_only_column: bool) -> Axis:
        return Axis("column", labels, hidden=True)

    def observe(
        self, model: "ClassConditional", part: Table, columns: Axis, classes: Axis, rows: Rows
    ) -> Observed:
        label = columns.labels[0]
        codes, found = factorize(_without_unused(part.iloc[:, 0]), f"column {show(label)}")
        categories = Axis(f"{(stem := safe_name(label))}_value", found or ("missing",))
        family = CategoricalFamily(classes, columns, categories, f"p_{stem}")
        return Observed.of(family, replace(rows, values=_with_gaps(codes)), f"x_{stem}")

    def seen_states(self, trained: Observed) -> list[Array]:
        return [np.flatnonzero(trained.statistics.counts.sum(axis=0))]

    def label_counts(self, trained: Observed) -> list[Array]:
        return [trained.statistics.counts]

    def constant_columns(self, trained: Observed) -> Array:
        return np.array([len(self.seen_states(trained)[0]) < 2])


class NetworkColumns(Labels):
    """Chosen by ``structure=``. The class is the network's last node."""

    name, variable, axis = "network", "nodes", "node"
    priors = (Dirichlet, BDeu)
    models_class = True

    def observe(
        self, model: "ClassConditional", part: Table, columns: Axis, classes: Axis, rows: Rows
    ) -> Observed:
        found, edges = [read_states(_without_unused(c)) for _, c in part.items()], model.edges or ()
        target: Label = "class"
        if named := {node for edge in edges for node in edge} - set(columns.labels):
            target = named.pop()
        elif target in columns.labels:
            target = "class" + "_" * max(len(str(each)) for each in columns.labels)
        states = (*(own or ("missing",) for _, own in found), classes.labels)
        variables = Variables(Structure.of(edges, (*columns.labels, target)), states)
        rows = replace(rows, values=np.column_stack([codes for codes, _ in found]))
        return Observed.of(NetworkFamily(classes, columns, variables), rows, self.variable)

    def seen_states(self, trained: Observed) -> list[Array]:
        return [np.unique(column) for column in trained.statistics.values.T]

    def constant_columns(self, trained: Observed) -> Array:
        return np.zeros(len(trained.family.columns), bool)  # a node of one state has no say anyway


GAUSSIAN, BERNOULLI, NETWORK = GaussianColumns(), BernoulliColumns(), NetworkColumns()
# In the order of a classifier's blocks
KINDS: dict[str, ColumnKind] = {
    kind.name: kind
    for kind in (
        GAUSSIAN,
        MixtureColumns(),
        KernelColumns(),
        BERNOULLI,
        CategoricalColumn(),
        PoissonColumns(),
        MultinomialColumns(),
        ComplementColumns(),
        NETWORK,
    )
}


def _named(name: str) -> ColumnKind:
    return KINDS[name]


def _without_unused(column: pd.Series) -> pd.Series:
    return (
        column.cat.remove_unused_categories()
        if isinstance(column.dtype, pd.CategoricalDtype)
        else column
    )


def _with_gaps(codes: Array) -> Array:
    return np.where(codes < 0, np.nan, codes)[:, None]


def _known_codes(column: pd.Series, label: Label, states: tuple[Label, ...]) -> Array:
    """A category that training never saw says nothing about the class, so it counts as missing."""
    name = show(label)
    codes, labels = factorize(_without_unused(column), f"column {name}")
    positions = Axis("", states).positions(labels)
    if (absent := np.flatnonzero(positions < 0)).size:  # a file's labels are text: "1" for 1
        by_text = {as_written(state): at for at, state in enumerate(states)}
        positions[absent] = [by_text.get(as_written(labels[at]), -1) for at in absent]
    if unseen := [label for label, position in zip(labels, positions, strict=True) if position < 0]:
        warn(
            f"Column {name} holds {listing(unseen)}, never seen in training. It is treated as "
            "missing."
        )
    return _with_gaps(np.append(positions, -1)[codes])
