"""What every model shares: one prior, ``fit`` and ``to_pymc``."""

import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.observed import Data, count_rows, merge, single_rows
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.data.containers import as_frame, row_index
from bayesmodels.data.labels import NO_GROUPS, Axis, listed_groups
from bayesmodels.data.matching import column_axis, fitted_columns, named_table, with_companions
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import vector
from bayesmodels.errors import (
    DataError,
    LimitError,
    OptionError,
    PriorError,
    listing,
    suggestion,
)
from bayesmodels.priors import Prior, PriorLike, as_prior
from bayesmodels.results.datatree import MAX_ROW_VALUES
from bayesmodels.results.fit import Fit


@dataclass(frozen=True)
class Model(ABC):
    """An immutable specification. Fitting returns a new ``Fit``."""

    prior: Any = None

    fit_type: ClassVar[type[Fit]] = Fit

    def __post_init__(self) -> None:
        default: Any = self.__dataclass_fields__["prior"].default
        prior = default if self.prior is None else self.prior
        object.__setattr__(self, "prior", None if prior is None else as_prior(prior))

    def with_prior(self, prior: PriorLike | None) -> Self:
        """The same model under another prior."""
        return dataclasses.replace(self, prior=prior)

    def amended(self, changes: Prior, problems: Sequence[Problem]) -> Prior:
        """``changes`` as a whole prior, given the parts of a fit."""
        return problems[0].amended(changes)

    def priors(self, data: Data) -> list[Prior | None]:
        """The prior of each part of the data."""
        return [self.prior] * len(data)

    def problems(self, data: Data) -> Sequence[Problem]:
        """Each part of the data under its prior. The parts are independent."""
        return [each.under(prior) for each, prior in zip(data, self.priors(data), strict=True)]

    def named_priors(self, problems: Sequence[Problem]) -> dict[str, Prior]:
        """Each part's prior, under the names of the parameters that it describes."""
        return {
            ", ".join(each.name for each in problem.parameters.values()): problem.prior
            for problem in problems
            if problem.parameters
        }

    def adapt_to_prior(self, data: Data) -> Data:
        """A prior holds its numbers by position, so any labels must be in the parameters' order."""
        for given in getattr(self.prior, "label_orders", ()):
            axes = (
                axis
                for each in data
                for own in each.family.parameters.values()
                for axis in own.axes
            )
            orders = [tuple(map(str, axis.labels)) for axis in axes if not axis.hidden]
            numbering = given == tuple(map(str, range(len(given))))
            alike = [
                order
                for order in orders
                if set(order) == set(given) or (not numbering and not set(order).isdisjoint(given))
            ]
            if alike and given not in alike:
                raise PriorError(
                    f"The prior lists {listing(given)}, but the fit's order is "
                    f"{listing(alike[0])}. Put it in that order, as with .reindex or .sort_index."
                )
        return data

    @abstractmethod
    def observe(self, data: Any, like: Data | None, *args: Any, **named: Any) -> Data:
        """Validate the data, and join its rows to groups. Keywords here are ``fit``'s too."""

    @abstractmethod
    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]: ...

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        """A little data of the shape that ``truth`` implies, as the design of a simulation."""
        return self.read(np.zeros(np.size(named.get("exposure", 0))), None, named)

    def read(self, data: Any, like: Data | None, named: dict[str, Any]) -> Data:
        accepted = [*inspect.signature(self.observe).parameters][2:]
        for name in named.keys() - accepted:
            known = [*accepted, *(field.name for field in dataclasses.fields(Options))]
            raise OptionError(f"{type(self).__name__} takes no {name}=. {suggestion(name, known)}")
        if hasattr(data, "to_delayed"):
            return self._read_partitions(data, like, named)
        data, named = with_companions(data, named)
        return self.observe(data, like, **named)

    def _read_partitions(self, data: Any, like: Data | None, named: dict[str, Any]) -> Data:
        """A Dask collection: each worker sums up its partition, and only statistics come back."""
        for name, value in named.items():
            if pd.api.types.is_list_like(value):
                raise DataError(f"With a Dask DataFrame, {name}= must be the name of a column.")
        summarise = lazy.dask.delayed(partial(_statistics, self, like, named))
        parts = lazy.dask.compute(*map(summarise, data.to_delayed()))
        if not any(parts):
            raise DataError("The data has no rows.")
        return reduce(merge, filter(None, parts))

    def fit(
        self,
        data: Any = None,
        *,
        method: str = "auto",
        draws: int = 1000,
        chains: int = 4,
        random_seed: Any = None,
        progressbar: bool | None = None,
        **named: Any,
    ) -> Any:
        """Find the MLE, the MAP and the posterior.

        Parameters
        ----------
        data : a list, array, Series or DataFrame. NaN marks a missing value
        method : ``"exact"`` for closed forms; ``"pymc"`` for ``pm.find_MAP`` and NUTS; ``"auto"``
            for the first where it exists
        draws, chains : posterior draws in each chain; ``draws=0`` skips sampling
        random_seed : without one, a seed is drawn and kept as ``fit.random_seed``
        progressbar : by default, shown for long work in a terminal or notebook
        **named : the model's other data, such as ``groups=`` and ``weights=``. With a DataFrame,
            each may be the name of a column

        Returns
        -------
        Fit
        """
        column = named["weights"] if isinstance(named.get("weights"), str) else None
        options = Options(method, draws, chains, random_seed, weights_column=column)
        observed = self.read(data, None, named)
        if not any(each.size for each in observed) and any(
            each.missing.any() or each.rows is each.statistics for each in observed
        ):
            raise DataError(
                "Every value is missing, or has weight 0. Give at least one observation."
            )
        return self.fit_type.solve(self, observed, options, progressbar)

    def to_pymc(self, data: Any = None, **named: Any) -> Any:
        """An ordinary ``pm.Model`` in the data's units, to draw, sample or extend."""
        return self.graph(self.read(data, None, named))

    def graph(self, data: Data) -> Any:
        if any(each.rows is None for each in data):
            raise DataError("A PyMC graph needs the rows. Pass a pandas table, not a Dask one.")
        size = count_rows(data)
        if size * sum(len(each.family.columns) for each in data) > MAX_ROW_VALUES:
            raise LimitError(
                f"A graph observes {MAX_ROW_VALUES:,} values at most, and there are {size:,.0f} "
                "rows. Use fit, which needs only their statistics."
            )
        data = self.adapt_to_prior(data)
        problems = [each.under(prior) for each, prior in zip(data, self.priors(data), strict=True)]
        axes = [axis for each in problems for axis in each.graph_axes()]
        coordinates = {axis.name: axis.coordinate for axis in axes if not axis.hidden}
        coordinates[OBSERVATION] = list(range(int(size)))
        with lazy.graph_settings(), lazy.pm.Model(coords=coordinates, model=None) as model:
            for problem, rows in zip(problems, single_rows(data), strict=True):
                problem.add_to_model(rows)
        return model


def _statistics(model: Model, like: Data | None, named: dict[str, Any], part: Any) -> Data:
    return tuple(each.without_rows() for each in model.read(part, like, named)) if len(part) else ()


def table_of(data: Any, like: Data | None) -> tuple[pd.DataFrame, Axis]:
    """The data as a table, with the columns of the earlier data if there was any."""
    frame = as_frame(data) if like is None else fitted_columns(data, like[0].family.columns)
    if frame.empty:
        raise DataError("The data is empty. Give at least one value.")
    return frame, column_axis(frame) if like is None else like[0].family.columns


def new_table(values: Any, like: Data, named: dict[str, Any]) -> pd.DataFrame:
    """Rows to predict. For a fit of several columns, a Series or a flat list is one row."""
    if named:
        raise OptionError(f"log_predictive takes no {listing(named)} for this model.")
    values = list(values) if isinstance(values, Iterator) else values
    columns = like[0].family.columns
    if len(columns) > 1 and named_table(values) is None:
        frame = as_frame(values)
        if frame.shape[1] == 1 and row_index(values) is not None:
            values = frame.T
        elif frame.shape == (len(columns), 1):
            values = frame.to_numpy().T
    return fitted_columns(values, columns)


def grouped_rows(values: Any, groups: Any, weights: Any, known: Any = None) -> tuple[Rows, Axis]:
    codes, axis = (
        (None, NO_GROUPS) if groups is None else listed_groups(None, groups, len(values), None)
    )
    weight = None if weights is None else vector(weights, "weights", len(values))
    return Rows(values, codes, weight, known), axis
