"""Columns that never varied in training, and a block's data without them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Observed
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.covariance import Variances
from bayesmodels.models.gaussian.moments import Moments, column_moments
from bayesmodels.models.gaussian.priors import column_scales


def constant_columns(family: str, observed: Observed) -> Array:
    """Which columns of a block had one value at most. A count of terms is constant only at 0."""
    statistics = observed.statistics
    match family:
        case "gaussian":
            return column_scales(statistics)[2]
        case "mixture" | "kernel":
            return column_scales(column_moments(statistics, len(observed.family.groups)))[2]
        case "bernoulli":
            return ~(statistics.heads.any(axis=0) & statistics.tails.any(axis=0))
        case "poisson":
            total, rows = statistics.count.sum(axis=0), statistics.exposure.sum(axis=0)
            squares = np.nan if statistics.squares is None else statistics.squares.sum(axis=0)
            return (total == 0) | np.isclose(squares * rows, total**2, rtol=1e-13, atol=0)
        case "categorical":
            return np.array([np.count_nonzero(statistics.counts.any(axis=0)) < 2])
        case "multinomial" | "complement":
            return ~statistics.counts.any(axis=0)
    return np.zeros(len(observed.family.columns), bool)  # a node of one state has no say anyway


def only_columns(observed: Observed, kept: Array) -> Observed:
    """The data of some columns, given by position, even if only statistics are left of them."""
    family: Any = observed.family
    labels = tuple(family.columns.labels[position] for position in kept)
    family = replace(family, columns=replace(family.columns, labels=labels))
    if len(kept) == 1 and hasattr(family, "structure"):
        family = replace(family, structure=Variances(family.structure.pools_groups))

    def rows_of(rows: Rows | None) -> Any:
        return None if rows is None else replace(rows, values=rows.values[:, kept])

    whole = observed.statistics
    if isinstance(whole, Rows):
        statistics = rows_of(whole)
    elif isinstance(whole, Moments):
        statistics = whole.only_columns(kept)
        statistics = statistics.by_column() if len(kept) == 1 else statistics
    else:
        by_column = {
            name: part[:, kept]
            for name, part in vars(whole).items()
            if np.shape(part)[1:] == (len(observed.family.columns),)
        }
        statistics = replace(whole, **by_column)
        if incomplete := rows_of(getattr(whole, "incomplete", None)):
            statistics = replace(statistics, incomplete=family.statistics(incomplete).incomplete)
    # Only the priors of covariance="auto" need rows.
    examples = (
        rows_of(observed.rows or observed.row_subsample) if isinstance(whole, Moments) else None
    )
    missing = observed.missing[:, kept]
    return Observed(observed.name, family, statistics, None, observed.size, missing, examples)
