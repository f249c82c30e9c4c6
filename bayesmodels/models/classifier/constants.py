"""A block's data without the columns that never varied in training."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Observed
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.covariance import Variances
from bayesmodels.models.gaussian.moments import Moments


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
