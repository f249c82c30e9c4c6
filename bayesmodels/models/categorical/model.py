"""The categorical model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.core.observed import Data, Observed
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
from bayesmodels.models.base import Model, grouped_rows
from bayesmodels.models.categorical.family import CategoricalFamily
from bayesmodels.priors import Dirichlet

MAX_CATEGORIES = 1_000_000


@dataclass(frozen=True)
class Categorical(Model):
    """The probabilities ``p`` of some categories.

    ``fit`` takes labels, with ``groups=`` and ``weights=``; a pandas categorical declares those
    that were never seen. Or it takes ``counts=``: a dict, Series or list, or a table with a row for
    each group.

    Examples
    --------
    >>> Categorical().fit(counts={"red": 5, "green": 2, "blue": 0}).compare()["mean"].to_dict()
    {'p[red]': 0.6, 'p[green]': 0.3, 'p[blue]': 0.1}
    """

    prior: Any = Dirichlet(1)

    def observe(
        self,
        data: Any,
        like: Data | None,
        *,
        counts: Any = None,
        groups: Any = None,
        weights: Any = None,
    ) -> Data:
        if (
            counts is not None and data is not None and weights is None
        ):  # a column of labels, and one of counts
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
        (codes, labels), axis = (
            factorize(as_series(values, "The labels").astype(object), "The labels"),
            like[0].family.parameters["p"].axes[-1],
        )
        for label in (each for each in labels if each not in axis.labels):
            raise DataError(f"There is no category {show(label)}. {suggestion(label, axis.labels)}")
        return [Rows(np.append(axis.positions(labels), np.nan)[codes, None])]


def _counted(counts: Any, groups: Any, like: Data | None) -> tuple[Rows, Axis, tuple[Any, ...]]:
    counts = unmasked(counts)
    flat = (
        not isinstance(counts, pd.DataFrame)
        and np.ndim(list(counts.values()) if isinstance(counts, Mapping) else counts) == 1
    )
    if flat:  # one row, whose columns have names if the counts have labels
        labelled = isinstance(counts, Mapping | pd.Series)
        counts = pd.Series(counts).to_frame().T if labelled else [list(counts)]
    frame = as_frame(counts, "counts")
    labels, values = unique_labels(frame.columns, "The categories"), tables.counts(frame)
    tables.require(
        frame,
        ~np.isnan(values),
        "Every count must be given",
        "Write 0 for a category that was not seen.",
    )
    fitted = Axis("category", like[0].family.states()[0]) if like else None
    if fitted and not has_names(frame) and not goes_by_name(counts, frame, fitted):
        labels = fitted.labels  # a plain list follows the fit's categories
        if len(labels) != frame.shape[1]:
            raise DataError(
                f"counts has {frame.shape[1]} values, but the categories are {listing(labels)}."
            )
    codes, axis = (
        (None, NO_GROUPS)
        if flat and groups is None
        else listed_groups(
            frame.iloc[:, 0], groups, len(frame), like[0].family.groups if like else None
        )
    )
    categories = np.tile(np.arange(len(labels), dtype=float), len(frame))[:, None]
    return (
        Rows(categories, None if codes is None else np.repeat(codes, len(labels)), values.ravel()),
        axis,
        labels,
    )
