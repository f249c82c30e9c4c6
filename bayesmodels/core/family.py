"""What a family provides. Every parameter and statistic has the group axis first.

Parameters that a method takes or returns as a *batch* have one more leading axis, of draws.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesmodels.arrays import Array, Parameters, batch_size, chunks, has_missing
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.targets import Target
from bayesmodels.data.labels import NO_GROUPS, ONE_COLUMN, Axis, Label
from bayesmodels.data.rows import Rows
from bayesmodels.errors import PriorError, UndefinedError, show
from bayesmodels.priors import Beta, Dirichlet, Flat, Jeffreys, PerParameter, Prior, elicitation
from bayesmodels.storage.codec import storable

APPROXIMATE = "approximate posterior: too narrow where cells are missing, unless method='pymc'"
WIDTH_UNKNOWN = "no sd or interval: over a fifth of its data are missing, so use method='pymc'"

type Groups = Array | slice  # some positions on the group axis
ALL_GROUPS = slice(None)


def of_groups(values: Array, groups: Groups) -> Array:
    """Some groups' part of an array whose first axis is the groups', or one that all share."""
    return values if len(values) == 1 else values[groups]


@storable("note")
@dataclass(frozen=True, eq=False)
class Note:
    """A remark on the elements of a parameter at which ``where`` is true."""

    parameter: str
    where: Any
    text: str


def approximate(parameter: str, seen: Array, total: Array) -> tuple[Note, Note]:
    """The notes of a posterior that takes ``total`` observations as known, and saw ``seen``."""
    return Note(parameter, True, APPROXIMATE), Note(parameter, seen < 0.8 * total, WIDTH_UNKNOWN)


@storable("point")
@dataclass(frozen=True, eq=False)
class Point:
    """An MLE or a MAP. What does not exist is NaN, and a note says why."""

    values: Parameters
    notes: tuple[Note, ...] = ()
    errors: Parameters = field(default_factory=dict)  # standard errors
    log_likelihood: float = np.nan


@dataclass(frozen=True, eq=False)
class Existence:
    """What is known, before any numerical work, of a posterior that has no closed form.

    Attributes
    ----------
    tail_order : moments of a lower order than this exist; by parameter, infinite if left out
    no_mode : the elements at which the posterior density has no maximum
    """

    tail_order: Parameters = field(default_factory=dict)
    no_mode: tuple[Note, ...] = ()
    notes: tuple[Note, ...] = ()


class Scale(NamedTuple):
    """A sceptic's strength in ``unit``s at which it counts as one observation, and as the data."""

    unit: str
    one: float
    data: float


@dataclass(frozen=True, eq=False)
class Statistics:
    """Weighted sufficient statistics. ``+`` merges two batches; by default it adds the fields."""

    def __add__(self, other: Self) -> Self:
        pairs = zip(self.parts(), other.parts(), strict=True)
        return type(self)(*(b if a is None else a if b is None else a + b for a, b in pairs))

    def parts(self) -> list[Any]:
        return [getattr(self, each.name) for each in dataclasses.fields(self)]

    def regrouped(self, positions: Array, size: int) -> Self:
        """The same statistics on a longer group axis, with no data in the new groups."""
        return type(self)(*(regroup(part, positions, size) for part in self.parts()))


def regroup(part: Any, positions: Array, size: int) -> Any:
    if not isinstance(part, np.ndarray):
        return None if part is None else part.regrouped(positions, size)
    longer = np.zeros((size, *part.shape[1:]), part.dtype)
    longer[positions] = part
    return longer


class ClosedForm(ABC):
    """A posterior in closed form."""

    notes: tuple[Note, ...] = ()

    @abstractmethod
    def marginals(self) -> dict[str, Marginal]: ...

    @abstractmethod
    def mode(self) -> Point: ...

    @abstractmethod
    def sample(self, size: int, rng: np.random.Generator) -> Parameters: ...

    @abstractmethod
    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        """The log posterior predictive density of each row under each group: (rows, groups)."""

    @abstractmethod
    def log_evidence(self) -> Array | None:
        """The log marginal likelihood in parts that add up; None under an improper prior."""

    def geometric_mean(self, parts: Any, shares: Array) -> Self:
        """The weighted geometric mean of posteriors like this one, as far as its mode goes."""
        raise NotImplementedError


def average(parts: Any, shares: Array, name: str) -> Array:
    return np.asarray(
        sum(share * getattr(part, name) for share, part in zip(shares, parts, strict=True))
    )


@dataclass(frozen=True)
class Family(ABC):
    """A likelihood for some columns, with one set of parameters for each group."""

    groups: Axis = NO_GROUPS
    columns: Axis = ONE_COLUMN

    discrete: ClassVar[bool] = False

    @abstractmethod
    def axes(self) -> dict[str, tuple[Axis, ...]]:
        """Each parameter's axes."""

    def shape(self, parameter: str) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes()[parameter])

    def public_name(self, parameter: str) -> str:
        return parameter

    @abstractmethod
    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        """The values that an element can take."""

    def count_free(self, prior: Prior) -> int:
        """The number of parameters that vary freely."""
        return sum(
            int(np.prod(self.shape(name))) for name in self.axes().keys() - self.fixed(prior)
        )

    def states(self) -> Sequence[tuple[Label, ...]]:
        """If the cells are positions among labels, each column's labels."""
        return ()

    def simplexes(self) -> set[str]:
        """The parameters that sum to 1 along their last axis."""
        return set()

    def latent(self) -> set[str]:
        """The parameters that the likelihood integrates out."""
        return set()

    # Data

    def statistics(self, rows: Rows) -> Any:
        """Mergeable statistics of the rows. A family without sufficient ones keeps the rows."""
        return rows

    def consolidated(self, rows: Rows) -> Rows:
        """The rows, merged where the family needs one for each group."""
        return rows

    def count_missing(self, rows: Rows) -> Array:
        """Missing cells by group and column."""
        if not has_missing(rows.values):
            return np.zeros((len(self.groups), rows.values.shape[1]))
        return replace(rows, weight=rows.weight if rows.weight is None else rows.weight > 0).totals(
            np.isnan(rows.values).astype(float), len(self.groups)
        )

    def union(self, other: Self) -> Self:
        """The family that has the labels of both."""
        return replace(self, groups=self.groups.union(other.groups))

    def embed(self, part: Any, wider: Self) -> Any:
        """Statistics or rows of this family, as those of a family with more labels."""
        return regroup(part, wider.groups.positions(self.groups.labels), len(wider.groups))

    # Priors

    @abstractmethod
    def resolve(self, prior: Prior | None, statistics: Any) -> Prior:
        """Check that a prior suits this family. None gives the default, written out."""

    def amended(self, prior: Prior, changes: Prior) -> Prior:
        """``changes`` as a whole prior: what they leave out keeps its part of ``prior``."""
        return changes

    def widened(self, prior: Prior, null: Parameters, factor: float) -> Prior:
        """With about ``factor`` times the spread for what ``null`` tests, and the rest as it is."""
        if isinstance(prior, PerParameter):
            tied = null.keys() - prior.keys()
        else:  # a conjugate Gaussian prior has a width for its mean alone
            tied = null.keys() - {"mu"} if "kappa" in prior.signature else set()
        if tied:
            raise PriorError(
                f"{show(prior)} has no one width for {min(tied)}. Use sensitivity with a "
                "prior_grid."
            )
        if isinstance(prior, PerParameter):
            return prior.replace(**{key: elicitation.widened(prior[key], factor) for key in null})
        if isinstance(prior, Flat | Jeffreys):
            shape = 1 if isinstance(prior, Flat) else 0.5
            prior = Dirichlet(shape) if self.simplexes() else Beta(shape, shape)
        return elicitation.widened(prior, factor)

    def fixed(self, prior: Prior) -> Parameters:
        """The parameters that the prior fixes."""
        return {}

    def is_proper(self, prior: Prior) -> bool:
        return True

    @abstractmethod
    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        """A batch's log prior density, in the parameters that the prior is written in: (draws,)."""

    def total_log_prior(self, prior: Prior, parameters: Parameters) -> Array:
        return np.asarray(np.sum([*self.log_prior(prior, parameters).values()], axis=0))

    @abstractmethod
    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        """A batch from the prior, without the parameters whose prior is improper."""

    # Likelihood

    @abstractmethod
    def log_density(self, parameters: Parameters, rows: Rows) -> Array:
        """Each row under each group of a batch, missing cells left out: (draws, rows, groups)."""

    def log_density_in(self, groups: Groups, parameters: Parameters, rows: Rows) -> Array:
        """``log_density`` under some of the groups, at the cost of those alone."""
        return self.log_density(self.select_groups(parameters, groups), rows)

    def row_constant(self, rows: Rows) -> Array:
        """What ``log_density`` and ``log_predictive`` leave out, as no parameter bears on it."""
        return np.zeros(len(rows))

    def pointwise(self, parameters: Parameters, rows: Rows) -> Array:
        """Each row under its own group, unweighted: (draws, rows)."""
        draws = batch_size(parameters)
        result = np.empty((draws, len(rows)))
        for group, members in rows.by_group():
            own, own_rows = self.select_groups(parameters, [group]), rows[members]
            for part in chunks(draws, len(own_rows) * rows.values.shape[1], 5_000_000):
                batch = {name: value[part] for name, value in own.items()}
                result[part, members] = self.log_density(batch, own_rows)[..., 0]
        result += self.row_constant(rows)
        return result

    def select_groups(self, parameters: Parameters, groups: Any) -> Parameters:
        """A batch cut down to some groups. What all groups share is kept."""
        return {
            name: value[:, groups] if self.axes()[name][:1] == (self.groups,) else value
            for name, value in parameters.items()
        }

    def log_likelihood(self, parameters: Parameters, statistics: Any) -> Array:
        """The log likelihood of all the data for a batch: (draws,)."""
        rows = statistics
        total = np.zeros(batch_size(parameters))
        for part in chunks(len(rows), len(total), 5_000_000):
            total += self.pointwise(parameters, rows[part]) @ rows[part].weights
        return total

    @abstractmethod
    def simulate(self, parameters: Parameters, rows: Rows, rng: np.random.Generator) -> Array:
        """New values in the place of ``rows``, for a batch: (draws, rows, columns)."""

    # Closed forms, where they exist

    def maximum_likelihood(self, prior: Prior, statistics: Any) -> Point | None:
        """The MLE with its standard errors. The prior matters only by what it fixes."""
        return None

    def conjugate(self, prior: Prior, statistics: Any) -> ClosedForm | None:
        return None

    def no_mle(self, prior: Prior, statistics: Any) -> tuple[Note, ...]:
        """The elements that are known to have no MLE, where there is no closed form."""
        return ()

    def mode_by_em(self, prior: Prior, statistics: Any) -> Point | None:
        """The MAP without PyMC, where there is no closed form."""
        return None

    def is_conjugate(self, prior: Prior, statistics: Any) -> bool:
        try:
            return self.conjugate(prior, statistics) is not None
        except UndefinedError:  # a closed form showed the posterior to be improper
            return True

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        """One element's marginal log prior density on a grid, for figures."""
        return None

    def likelihood_curve(
        self, prior: Prior, statistics: Any, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        """One element's profile log likelihood on a grid, up to a constant, for figures."""
        return None

    # Studies

    def worth(self, prior: Prior, statistics: Any) -> Parameters:
        """The prior's worth in observations."""
        return {}

    def sceptic(
        self,
        prior: Prior,
        statistics: Any,
        parameter: str,
        index: tuple[int, ...],
        mean: float,
        strength: float,
    ) -> Prior | None:
        """A conjugate prior that gives an element this mean, worth ``strength`` rows."""
        return None

    def sceptic_scale(self, statistics: Any, index: tuple[int, ...], mean: float) -> Scale | None:
        """For a sceptic whose strength is not counted in observations."""
        return None

    def log_bayes_factor(self, prior: Prior, statistics: Any, null: Parameters) -> float | None:
        """In closed form, where the null's elements and the others are dependent in the prior."""
        return None

    def cramer_rao(self, truth: Parameters, rows: Rows) -> Parameters | None:
        """The inverse Fisher information of each element, for rows like these."""
        return None

    def repeated(self, rows: Rows, size: int) -> tuple[Self, Rows]:
        """The family and design of a simulated sample: these rows over and over, with no gaps."""
        rows = rows[np.arange(size) % len(rows)]
        return self, replace(rows, values=np.nan_to_num(rows.dense))

    def with_new_latent(self, parameters: Parameters, rng: np.random.Generator) -> Parameters:
        """A batch with its latent parameters drawn afresh, given the others and no data."""
        return parameters

    # PyMC

    def existence(self, prior: Prior, statistics: Any) -> Existence:
        """What exists under a prior that is not conjugate. Raises if the posterior is improper."""
        return Existence()

    def check_graph_size(self, statistics: Any) -> None:
        """Refuse data that are too many for the working graph."""
        return

    def with_latent(
        self, draws: Parameters, statistics: Any, rng: np.random.Generator
    ) -> Parameters:
        """Posterior draws with their latent parameters drawn too, given the others and the data."""
        return draws

    def aligned(self, batch: Parameters, pivot: Parameters) -> Parameters:
        """Draws with any interchangeable labels put in the order of a point's."""
        return batch

    def log_symmetries(self) -> float:
        """The log number of relabellings that leave the posterior as it is."""
        return 0.0

    def graph_axes(self) -> list[Axis]:
        """The axes that the user's graph names."""
        return [self.columns, *(axis for axes in self.axes().values() for axis in axes)]

    def independent_cells(self, prior: Prior) -> tuple[int, ...]:
        """The shape of the leading axes along which the posterior factorises."""
        return ()

    @abstractmethod
    def starts(self, prior: Prior, statistics: Any) -> list[Parameters]:
        """Points from which to look for modes: near the data first, then near the prior."""

    @abstractmethod
    def target(self, prior: Prior, statistics: Any, around: Parameters) -> Target:
        """The graph that we optimise and sample, standardised around a point."""

    @abstractmethod
    def add_to_model(self, prior: Prior, statistics: Any, rows: Rows, observed: str) -> None:
        """Add priors and an observed variable, in the user's units, to the open ``pm.Model``."""


def only_entry(prior: Prior, name: str) -> Prior:
    """The prior of a model's only parameter, whether or not it came under that name."""
    if not isinstance(prior, PerParameter):
        return prior
    prior.allow(name)
    if not isinstance(prior[name], Prior):
        raise PriorError(
            f"Fixing {name} leaves nothing to estimate. To test a value, give {name} a prior and "
            f"use bayes_factor(fit, null={{{name!r}: ...}})."
        )
    return prior[name]
