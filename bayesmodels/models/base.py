"""What every model shares: one prior, ``fit`` and ``to_pymc``."""

import dataclasses
import inspect
import re
import textwrap
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce, wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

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
    listing,
    suggestion,
)
from bayesmodels.models.prior_labels import check_labels
from bayesmodels.models.shared.user_graph import known_effects, with_known_effects
from bayesmodels.priors import Prior, PriorLike, as_prior
from bayesmodels.results.datatree import MAX_ROW_VALUES
from bayesmodels.results.fit import Fit
from bayesmodels.types import Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm

FIT_OPTIONS_DOC = """\
method : {"auto", "exact", "quadrature", "pymc"}, default "auto"
    ``"exact"`` uses closed forms, and is an error if there are none. ``"quadrature"`` integrates
    numerically, for at most three free parameters in each independent part. ``"pymc"`` takes the
    MLE and the MAP from ``pm.find_MAP``, and the posterior from NUTS. ``"auto"`` is exact where it
    can be, else quadrature, else Gibbs sampling if only missing cells prevent a closed form, else
    PyMC.
draws : int, default 1000
    The posterior draws in each chain. 0 skips sampling.
chains : int, default 4
    The number of chains.
tune : int, optional
    The tuning steps of NUTS in each chain, which are discarded. By default as many as ``draws``,
    but from 500 to 2,000.
target_accept : float, optional
    The acceptance rate that NUTS aims at; a higher one takes smaller steps. By default 0.85, and
    while it diverges, 0.95 and then 0.99.
random_seed : int, Generator or RandomState, optional
    Without one, a seed is drawn and kept as ``fit.random_seed``.
progressbar : bool, optional
    By default, shown for long work in a terminal or notebook."""

ROW_SUMMARIES = ("heads", "se")  # the keywords beside which a row sums up a group


def takes_data[F: Callable[..., Any]](method: F) -> F:
    """Decorate a model's ``fit`` or ``to_pymc``, whose signature lists its data keywords.

    An unknown keyword then raises ``OptionError`` with a suggestion, in the place of Python's
    ``TypeError``. A line ``{fit_options}`` in the docstring becomes ``FIT_OPTIONS_DOC``.
    """
    _, *accepted = inspect.signature(method).parameters

    @wraps(method)
    def checked(self: "Model", /, *args: Any, **named: Any) -> Any:
        _check_keywords(self, named, accepted)
        return method(self, *args, **named)

    checked.__doc__ = re.sub(
        r"( *){fit_options}",
        lambda line: textwrap.indent(FIT_OPTIONS_DOC, line[1]),
        method.__doc__ or "",
    )
    return cast(F, checked)


def _check_keywords(model: "Model", given: Iterable[str], accepted: Sequence[str]) -> None:
    """Refuse a keyword that is not ``accepted``."""
    for name in given:
        if name not in accepted:
            advice = suggestion(name, accepted) if accepted else "Leave it out."
            raise OptionError(f"{type(model).__name__} takes no {name}=. {advice}")


@dataclass(frozen=True)
class Model(ABC):
    """An immutable specification of a likelihood and its prior. Fitting returns a new ``Fit``.

    A model that takes data by keyword lists them in its own ``observe``, ``fit`` and ``to_pymc``.
    """

    prior: Any = None

    fit_type: ClassVar[type[Fit]] = Fit
    holds_its_data: ClassVar[bool] = False
    observation: ClassVar[str] = "observation"  # what ``n_observations`` counts
    settings: ClassVar[tuple[str, ...]] = ()  # the data keywords that hold no value for each row

    def __post_init__(self) -> None:
        default: Any = self.__dataclass_fields__["prior"].default
        prior = default if self.prior is None else self.prior
        object.__setattr__(self, "prior", None if prior is None else as_prior(prior))

    def with_prior(self, prior: PriorLike | None) -> Self:
        """Make the same model under another prior.

        Parameters
        ----------
        prior : Prior, str, dict or None
            It replaces the whole prior. None restores the model's default.

        Returns
        -------
        model
            A new model of the same class.
        """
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

    @property
    def description(self) -> str:
        """In words, to follow "We fitted"."""
        return f"the model {type(self).__name__}"

    def named_priors(self, problems: Sequence[Problem]) -> Mapping[str, Prior | str]:
        """Each part's prior, under the names of the parameters that it describes."""
        return {
            ", ".join(each.name for each in problem.parameters.values()): problem.prior
            for problem in problems
            if problem.parameters
        }

    def adapt_to_prior(self, data: Data) -> Data:
        """The data as this model's prior needs them. A prior with other labels is refused."""
        if getattr(self.prior, "label_orders", ()):
            parts = [each.family.parameters for each in data]
            check_labels(self.prior, dict(ChainMap(*parts)))
            for prior, parameters in zip(self.priors(data), parts, strict=True):
                check_labels(prior, parameters)
        return data

    @abstractmethod
    def observe(self, data: Any, like: Data | None, *args: Any, **named: Any) -> Data:
        """Validate the data, and join its rows to groups. ``like`` is the earlier data, if any."""

    @abstractmethod
    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        """Validate rows to predict, for each part of the fitted data ``like``."""

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        """A little data of the shape that ``truth`` implies, as the design of a simulation."""
        return self.read(np.zeros(np.size(named.get("exposure", 0))), None, named)

    def read(self, data: Any, like: Data | None, named: dict[str, Any]) -> Data:
        """A user's data, in memory or in Dask, as this model's parts."""
        accepted = [*inspect.signature(self.observe).parameters][2:]
        _check_keywords(self, named, accepted)
        if hasattr(data, "to_delayed"):
            if named.get("groups") is not None or all(named.get(k) is None for k in ROW_SUMMARIES):
                return self._read_partitions(data, like, named)
            data = data.compute()  # each row is a group, which no partition can label alone
        apart = {key: named[key] for key in self.apart_from_rows(like, named) if key in named}
        data, by_row = with_companions(data, {k: v for k, v in named.items() if k not in apart})
        return self.observe(data, like, **by_row, **apart)

    def apart_from_rows(self, like: Data | None, named: Mapping[str, Any]) -> tuple[str, ...]:
        """The keywords that are not paired with the data's rows, and never name a column."""
        return self.settings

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

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        method: Method = "auto",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        random_seed: Seed | None = None,
        progressbar: bool | None = None,
    ) -> Fit:
        """Find the MLE, the MAP and the posterior.

        Parameters
        ----------
        data : array_like or DataFrame, optional
            The observations. A model from ``from_pymc`` has them inside, and takes none.
        {fit_options}

        Returns
        -------
        Fit
            The estimates and the posterior.
        """
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, {}, options, progressbar)

    def _fit(
        self, data: Any, named: dict[str, Any], options: Options, progressbar: bool | None
    ) -> Any:
        """The work of every model's ``fit``. The result is an instance of ``fit_type``."""
        if isinstance(named.get("weights"), str):
            options = dataclasses.replace(options, weights_column=named["weights"])
        observed = self.read(data, None, named)
        if not any(each.size for each in observed) and any(
            each.missing.any() or each.rows is each.statistics for each in observed
        ):
            raise DataError(
                "Every value is missing, or has weight 0. Give at least one observation."
            )
        return self.fit_type.solve(self, observed, options, progressbar)

    @takes_data
    def to_pymc(self, data: TableLike | None = None) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data : array_like or DataFrame, optional
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model. For one from ``from_pymc``, it is a copy with any priors swapped.
        """
        return self.graph(self.read(data, None, {}))

    def graph(self, data: Data) -> "pm.Model":
        """The PyMC model of data that are already read, in their own units."""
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
        return with_known_effects(
            model, {v.name: False for v in model.free_RVs} | known_effects(model)
        )


def _statistics(model: Model, like: Data | None, named: dict[str, Any], part: Any) -> Data:
    """One Dask partition's statistics, without its rows."""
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
    """Validated values joined to the user's ``groups`` and ``weights``; and the groups' axis."""
    codes, axis = (
        (None, NO_GROUPS) if groups is None else listed_groups(None, groups, len(values), None)
    )
    weight = None if weights is None else vector(weights, "weights", len(values))
    return Rows(values, codes, weight, known), axis
