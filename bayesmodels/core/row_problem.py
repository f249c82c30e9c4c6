"""The ``Problem`` of a built-in model: a family's rows under a prior."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from bayesmodels.arrays import Array, Parameters, as_batch, chunks
from bayesmodels.core.family import Family, LatentGroups
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.observations import (
    OBSERVATION,
    Observations,
    Series,
    Streams,
    Variable,
    Variables,
)
from bayesmodels.core.observed import Data, Observed, count_rows, single_rows
from bayesmodels.core.parameters import Role, Support
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import NewRows
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import PriorError, UndefinedError, listing, show
from bayesmodels.priors import (
    Beta,
    Dirichlet,
    Flat,
    Jeffreys,
    NormalInverseGamma,
    NormalInverseWishart,
    PerParameter,
    Prior,
    as_prior,
    elicitation,
)

MANY_CATEGORIES = 1_000
SELECTIVE = 0.02  # the level at which a column's gaps are taken to depend on the other columns


class RowProblem[F: Family, S](Problem, NewRows):
    """``F`` is the family, and ``S`` its statistics. Making one checks the prior."""

    def __init__(self, observed: Observed, prior: Prior | None) -> None:
        self.observed, self.name, self.n_observations = observed, observed.name, observed.size
        self.family: F = observed.family  # type: ignore[assignment]
        self.statistics: S = observed.statistics
        self.prior = self.resolve(prior)
        self.check_prior()
        self.parameters = {
            key: replace(each, role=Role.FIXED) if key in self.fixed else each
            for key, each in self.family.parameters.items()
        }

    @abstractmethod
    def resolve(self, prior: Prior | None) -> Prior:
        """The prior in full. None gives the default."""

    def check_prior(self) -> None:
        """Raise ``PriorError`` unless the resolved prior suits this family."""

    @abstractmethod
    def add_to_model(self, rows: Rows) -> None:
        """Add the priors and the observed rows, in the user's units, to the open ``pm.Model``."""

    def graph_axes(self) -> list[Axis]:
        """The axes that ``add_to_model`` names."""
        own = (axis for each in self.parameters.values() for axis in each.axes)
        return [self.family.columns, *own]

    @property
    def is_proper(self) -> bool:
        return True

    def require_normalised(self, likelihood: bool) -> None:
        if not self.is_proper:
            raise UndefinedError(
                f"There is no evidence under the improper prior {show(self.prior)}. "
                "Use a proper prior, or compare models with az.loo."
            )

    @property
    def improper(self) -> Collection[str]:
        """The parameters whose prior is improper."""
        return () if self.is_proper else self.parameters

    def require_testable(self, null: Parameters) -> None:
        if tested := [self.parameters[key].name for key in null if key in self.improper]:
            raise UndefinedError(
                f"There is no Bayes factor, as {listing(tested)} has an improper prior in "
                f"{show(self.prior)}. Give what the null tests a proper prior."
            )

    @property
    def needs_known(self) -> bool:
        return self.observed.rows is not None and self.observed.rows.known is not None

    def log_likelihood(self, batch: Parameters) -> Array:
        return self.family.log_likelihood(batch, self.statistics)

    @property
    def cancelled_terms(self) -> float:
        return float(np.sum(np.abs(getattr(self.statistics, "constant", 0))))

    @classmethod
    def observations(cls, parts: Sequence[Self]) -> Observations:
        return RowObservations(tuple(each.observed for each in parts))

    def with_prior(self, prior: Prior | None) -> "RowProblem[Any, Any]":
        return self.observed.under(prior)

    def under_null(self, null: Parameters) -> Problem | float:
        whole = not any(np.isnan(value).any() for value in null.values())
        free = {key for key, each in self.parameters.items() if each.role == Role.FREE}
        if whole and null.keys() >= free:
            return float(self.log_likelihood(as_batch(self.fixed | null))[0])
        if whole and isinstance(
            self.prior, PerParameter | NormalInverseGamma | NormalInverseWishart
        ):
            fixed = {key: np.squeeze(value) for key, value in null.items()}
            return self.with_prior(self.amended(as_prior(fixed)))
        raise UndefinedError(
            "This null leaves part of the model free, and has no closed form here. Fix all of a "
            "parameter or all parameters; or under a conjugate prior, one element inside its range."
        )

    def widened(self, null: Parameters, factor: float) -> Prior:
        prior = self.prior
        if isinstance(prior, PerParameter):
            if tied := null.keys() - prior.keys():
                raise no_one_width(prior, min(tied))
            return prior.replace(**{key: elicitation.widened(prior[key], factor) for key in null})
        if isinstance(prior, Flat | Jeffreys):
            shape = 1 if isinstance(prior, Flat) else 0.5
            simplex = any(each.support == Support.SIMPLEX for each in self.parameters.values())
            prior = Dirichlet(shape) if simplex else Beta(shape, shape)
        return elicitation.widened(prior, factor)

    def data_notes(self, parameter: str) -> list[Note]:
        """The count of missing values, beside the elements whose group and column they are in."""
        counts, axes = self.observed.missing, self.parameters[parameter].axes
        if not counts.any():
            return []
        for position, axis in enumerate((self.family.groups, self.family.columns)):
            if axes[position : position + 1] != (axis,):
                counts = counts.sum(axis=position, keepdims=True)
        counts = counts.reshape((counts.shape + (1,) * len(axes))[: len(axes)])
        return [
            Note(parameter, counts == count, Code.MISSING_VALUES, round(count))
            for count in np.unique(counts[counts > 0])
        ]

    def advice_on_size(self) -> str:
        for column, states in zip(self.family.columns.labels, self.family.states(), strict=False):
            if len(states) > MANY_CATEGORIES:
                return (
                    f"Column {show(column)} has {len(states):,} different values. Leave it out if "
                    "it identifies the rows; otherwise merge its rare values, or use fewer draws."
                )
        return super().advice_on_size()


def no_one_width(prior: Prior, parameter: str) -> PriorError:
    return PriorError(
        f"{show(prior)} has no one width for {parameter}. Use sensitivity with a prior_grid."
    )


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


class RowObservations(Observations):
    """One observation for each row, or for each unit of a whole weight; or some chosen ``rows``."""

    def __init__(self, data: Data, rows: list[Rows] | None = None) -> None:
        self.data, self._chosen = data, rows
        if any(each.rows is None for each in data):
            self.count, self.lack = 0, "the fit kept only its data's statistics"
        else:
            self.count = count_rows(data) if rows is None else len(rows[0])
        self.n_values = self.count * sum(len(each.family.columns) for each in data)

    @cached_property
    def _parts(self) -> list[tuple[Observed, Rows]]:
        return list(zip(self.data, self._chosen or single_rows(self.data), strict=True))

    def subsample(self, most: int, rng: np.random.Generator) -> Self:
        return type(self)(self.data, single_rows(self.data, most, rng))

    def observed(self) -> Variables:
        found = {}
        for part, rows in self._parts:
            values = rows.dense
            if part.family.discrete and np.all(values == np.round(values)):
                values = values.astype(np.int64)
            found[part.name] = Variable(values, (part.family.columns,), (OBSERVATION,))
        return found

    def constants(self) -> Variables:
        return {
            f"{axis.name}_of": Variable(np.array(axis.coordinate)[rows.groups], (), (OBSERVATION,))
            for part, rows in self._parts
            if not (axis := part.family.groups).hidden
        }

    def log_likelihood(self, draws: Sequence[Parameters]) -> Variables:
        total: Any = 0
        for (part, rows), batch in zip(self._parts, draws, strict=True):
            total += part.family.pointwise(batch, rows)
        weighted = total if rows.weight is None else total * rows.weight
        return {self.data[0].name: Variable(weighted, (), (OBSERVATION,))}

    @np.errstate(over="ignore", invalid="ignore")
    def replicate(self, draws: Sequence[Parameters], streams: Streams) -> Variables:
        return {
            part.name: Variable(
                part.family.simulate(batch, rows, streams(part.name)),
                (part.family.columns,),
                (OBSERVATION,),
            )
            for (part, rows), batch in zip(self._parts, draws, strict=True)
        }

    def population(self, draws: Sequence[Parameters], rng: np.random.Generator) -> list[Parameters]:
        families = (each.family for each in self.data)
        return [
            family.with_latent(batch, None, rng) if isinstance(family, LatentGroups) else batch
            for family, batch in zip(families, draws, strict=True)
        ]

    def series(self, replicates: Variables) -> Iterator[Series]:
        """Each column in each group, unless the groups are the observations."""
        for part, rows in self._parts:
            family, seen, copies = part.family, rows.dense, replicates[part.name].values
            apart = not family.groups.hidden and not isinstance(family, LatentGroups)
            for group, members in rows.by_group() if apart else [(0, slice(None))]:
                inside = f" in {family.groups.labels[group]}" if apart else ""
                selected = _has_selective_gaps(seen[members])
                for column, label in enumerate(family.columns.labels):
                    name = f"{part.name if family.columns.hidden else label}{inside}"
                    own = seen[members, column], copies[:, members, column]
                    yield Series(name, *own, family.discrete, selected[column])


@np.errstate(all="ignore")
def _has_selective_gaps(values: Array) -> Array:
    """For each column, whether the rows that it lacks differ in another column."""
    gaps, found = np.isnan(values), np.zeros(values.shape[1], bool)
    if not (partial := np.flatnonzero(gaps.any(axis=0))).size:
        return found
    seen, limit = ~gaps * 1.0, -special.ndtri(SELECTIVE / 2 / max(len(found) - 1, 1))
    centred = np.nan_to_num(values - np.nansum(values, axis=0) / seen.sum(axis=0))
    counts, squares = seen.sum(axis=0), (centred**2).sum(axis=0)
    for block in chunks(len(partial), len(found)):
        lacking = gaps[:, partial[block]].T * 1.0
        shares = lacking @ seen / counts
        spread = np.sqrt(shares * (1 - shares) * squares)
        found[partial[block]] = ((abs(lacking @ centred) > limit * spread) & (spread > 0)).any(1)
    return found
