"""The categorical model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data import tables
from bayesmodels.data.containers import as_frame, as_series, has_names, unmasked
from bayesmodels.data.labels import (
    NO_GROUPS,
    Axis,
    factorize,
    listed_groups,
    unique_labels,
)
from bayesmodels.data.matching import goes_by_name
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import vector
from bayesmodels.errors import DataError, OptionError, listing, show, suggestion
from bayesmodels.models.base import Model, grouped_rows, takes_data
from bayesmodels.models.categorical.family import CategoricalFamily
from bayesmodels.priors import Dirichlet, PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.types import ColumnLike, Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm

MAX_CATEGORIES = 1_000_000


@dataclass(frozen=True)
class Categorical(Model):
    """The probabilities ``p`` of some categories, for one group or many.

    Parameters
    ----------
    prior : Prior, str or dict, default Dirichlet(1)
        The prior of ``p``: a Dirichlet, a mixture of Dirichlets, ``Flat`` or ``Jeffreys``.

    Examples
    --------
    >>> Categorical().fit(counts={"red": 5, "green": 2, "blue": 0}).compare()["mean"].to_dict()
    {'p[red]': 0.6, 'p[green]': 0.3, 'p[blue]': 0.1}
    """

    prior: PriorLike | None = Dirichlet(1)

    @property
    def description(self) -> str:
        return "a categorical model"

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        counts: TableLike | None = None,
        groups: ColumnLike | None = None,
        weights: ColumnLike | None = None,
        method: Method = "auto",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        random_seed: Seed | None = None,
        progressbar: bool | None = None,
    ) -> Fit:
        """Find the MLE, the MAP and the posterior.

        Give either labels or ``counts``. Beside a table, each data keyword may be the name of one
        of its columns.

        Parameters
        ----------
        data : array_like of shape (rows,) or DataFrame, optional
            One label for each row. A pandas categorical also declares those that were never seen.
        counts : dict, Series, array_like, DataFrame or str, optional
            Each category's count, or a table with a row for each group and a column for each
            category. Beside labels, it is each row's count.
        groups : array_like of shape (rows,) or str, optional
            Each row's label. Each group gets its own parameters.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts: 2 is a repeated row, and 0 a deleted one. Counts take
            none.
        {fit_options}

        Returns
        -------
        Fit
            The estimates and the posterior; ``compare()`` is their table.

        Examples
        --------
        >>> Categorical().fit(["a", "b", "a", "a"]).compare()["mle"].to_dict()
        {'p[a]': 0.75, 'p[b]': 0.25}
        """
        named = {"counts": counts, "groups": groups, "weights": weights}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, named, options, progressbar)

    @takes_data
    def to_pymc(
        self,
        data: TableLike | None = None,
        *,
        counts: TableLike | None = None,
        groups: ColumnLike | None = None,
        weights: ColumnLike | None = None,
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, counts, groups, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"counts": counts, "groups": groups, "weights": weights}
        return self.graph(self.read(data, None, named))

    def observe(
        self,
        data: Any,
        like: Data | None,
        *,
        counts: Any = None,
        groups: Any = None,
        weights: Any = None,
    ) -> Data:
        if counts is not None and data is not None and weights is None:
            # Beside a column of labels, the counts are the rows' weights.
            counts, weights = None, vector(counts, "counts", rule="whole and at least 0")
        if counts is None and data is not None:
            codes, labels = factorize(data, "The labels")
            rows, axis = grouped_rows(np.where(codes < 0, np.nan, codes)[:, None], groups, weights)
        elif data is None and counts is not None and weights is None:
            rows, axis, labels = _counted(counts, groups, like)
        else:
            raise DataError(
                "Give labels, as in fit(['a', 'b', 'a']), or counts, as in fit(counts={'a': 2, "
                "'b': 1})."
            )
        if len(labels) < (1 if like else 2) or len(labels) > MAX_CATEGORIES:
            raise DataError(
                f"There must be 2 to {MAX_CATEGORIES:,} categories, but the data has "
                f"{len(labels):,}: {listing(labels)}. Use a pandas categorical, or counts=, to "
                "declare any that were never seen."
            )
        return (Observed.of(CategoricalFamily(axis, categories=Axis("category", labels)), rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        shares = truth.get("p", getattr(self.prior, "a", 0))
        if np.size(pd.Series(shares)) < 2:
            raise OptionError(
                "The number of categories is unknown. Give a list or dict as the truth of p, or "
                "pass a fit."
            )
        return self.read(None, None, {"counts": pd.Series(1, pd.Series(shares).index), **named})

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        if named:
            raise OptionError(f"log_predictive takes no {listing(named)} for this model.")
        codes, labels = factorize(as_series(values, "The labels").astype(object), "The labels")
        axis = like[0].family.parameters["p"].axes[-1]
        for label in (each for each in labels if each not in axis.labels):
            raise DataError(f"There is no category {show(label)}. {suggestion(label, axis.labels)}")
        return [Rows(np.append(axis.positions(labels), np.nan)[codes, None])]


def _counted(counts: Any, groups: Any, like: Data | None) -> tuple[Rows, Axis, tuple[Any, ...]]:
    """Counts as weighted rows, one for each group and category; the groups; and the categories."""
    counts, is_dict = unmasked(counts), isinstance(counts, Mapping)
    flat = (
        not isinstance(counts, pd.DataFrame)
        and np.ndim(list(counts.values()) if isinstance(counts, Mapping) else counts) == 1
    )
    if flat:  # one row, whose columns have names if the counts have labels
        labelled = isinstance(counts, Mapping | pd.Series)
        counts = pd.Series(counts).to_frame().T if labelled else [list(counts)]
    frame = as_frame(counts, "counts")
    labels = unique_labels(frame.columns, "The categories")
    if frame.columns.to_flat_index().hasnans:
        raise DataError(
            f"counts has a missing label among {listing(labels)}. Drop it, as value_counts() does, "
            "or name it if it is a category."
        )
    values = tables.counts(frame)
    tables.require(
        frame,
        ~np.isnan(values),
        "Every count must be given",
        "Write 0 for a category that was not seen.",
    )
    tables.refuse_margins(frame.index, values)
    tables.refuse_margins(frame.columns, values.T)
    fitted = Axis("category", like[0].family.states()[0]) if like else None
    if fitted and not (is_dict or has_names(frame) or goes_by_name(counts, frame, fitted)):
        labels = fitted.labels  # a plain list follows the fit's categories
        if len(labels) != frame.shape[1]:
            raise DataError(
                f"counts has {frame.shape[1]} values, but the categories are {listing(labels)}."
            )
    if flat and groups is None:
        codes, axis = None, NO_GROUPS
    else:
        earlier = like[0].family.groups if like else None
        codes, axis = listed_groups(counts, groups, len(frame), earlier)
    categories = np.tile(np.arange(len(labels), dtype=float), len(frame))[:, None]
    return (
        Rows(categories, None if codes is None else np.repeat(codes, len(labels)), values.ravel()),
        axis,
        labels,
    )
