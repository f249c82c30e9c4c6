"""Which rows of several arguments belong together, and which columns are the fitted ones."""

import inspect
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.data.containers import (
    as_frame,
    has_names,
    is_numbering,
    names_its_columns,
    row_index,
)
from bayesmodels.data.labels import ONE_COLUMN, Axis, unique_labels
from bayesmodels.errors import DataError, listing, show, suggestion

# The module of cross_val_score and permutation_test_score. The latter shuffles y on purpose.
CROSS_VALIDATION = "sklearn.model_selection._validation"


def with_companions(data: Any, companions: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The data, and the arguments that have a value for each of its rows, such as ``groups``.

    A companion that is text names a column of a table, which is then split off.
    """
    names = {key: value for key, value in companions.items() if isinstance(value, str)}
    companions = dict(companions)
    if names and (table := named_table(data)) is not None:
        for key, name in names.items():
            if name not in table.columns:
                raise DataError(
                    f"{key}={show(name)} is not a column of the data. "
                    f"{suggestion(name, table.columns)}"
                )
            companions[key] = table[name]
        data = table.drop(columns=list(names.values()))
    check_rows_match(data=data, **companions)
    return data, companions


def named_table(data: Any) -> pd.DataFrame | None:
    """The data as a DataFrame, if it is a table of any kind whose columns have names."""
    structured = getattr(getattr(data, "dtype", None), "names", None)
    is_table = names_its_columns(data) or structured or hasattr(data, "columns")
    return as_frame(data) if is_table else None


def column_names(data: Any) -> list[Any]:
    """Of any kind of table, a Dask DataFrame too; none for other data."""
    table = data if hasattr(data, "to_delayed") else named_table(data)
    return list(getattr(table, "columns", ()))


def check_rows_match(**arguments: Any) -> None:
    """Rows are paired by position, so refuse arguments whose own indexes say otherwise."""
    indexes = {
        name: index for name, value in arguments.items() if (index := row_index(value)) is not None
    }
    for (first, own), (second, other) in itertools.combinations(indexes.items(), 2):
        if own.names != other.names and set(own.names) == set(other.names) - {None}:
            raise DataError(
                f"{first} is indexed by {listing(own.names)}, and {second} by "
                f"{listing(other.names)}. Group both in one order."
            )
        if len(own) != len(other) or own.equals(other):
            continue
        codes, _ = own.to_flat_index().append(other.to_flat_index()).factorize()
        own_codes, other_codes = np.split(codes, 2)
        reordered = np.array_equal(np.sort(own_codes), np.sort(other_codes))
        if np.array_equal(own_codes, other_codes) or _pairs_by_position(own, other, reordered):
            continue
        row = int(np.argmax(own_codes != other_codes))
        fault = "the same index in different orders" if reordered else "different indexes"
        align = (
            f"Use {second}.loc[{first}.index] to pair them by label"
            if own.is_unique and other.is_unique
            else "Labels repeat, so take both from one table, after any sorting or shuffling"
        )
        raise DataError(
            f"{first} and {second} have {fault}: {show(own[row])} stands beside "
            f"{show(other[row])}. {align}; or, if the rows already correspond, drop the index "
            f"with {second}.to_numpy()."
        )


def _pairs_by_position(own: pd.Index, other: pd.Index, reordered: bool) -> bool:
    """Whether two different indexes can be disregarded.

    0, 1, 2, ... beside other labels is mere numbering. And where scikit-learn is the caller, its
    rule holds: it pairs rows by position, and a pipeline's step may give X a new index.
    """
    callers, frame = set(), inspect.currentframe()
    while frame is not None:
        callers.add(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    from_scikit_learn = any(name.startswith("sklearn.") for name in callers)
    if reordered:
        return CROSS_VALIDATION in callers or (from_scikit_learn and is_numbering(own))
    return from_scikit_learn or is_numbering(own) or is_numbering(other)


def column_axis(frame: pd.DataFrame) -> Axis:
    """A table's columns. A single one is hidden, so that results say ``mu``, not ``mu[0]``."""
    if frame.shape[1] == 0:
        return ONE_COLUMN
    return Axis("column", unique_labels(frame.columns, "The columns"), hidden=frame.shape[1] == 1)


def goes_by_name(data: Any, frame: pd.DataFrame, fitted: Axis) -> bool:
    """Whether the columns of ``frame``, which was made from ``data``, are matched by name.

    They are, unless one side is an array, or has 0, 1, 2, ... as mere numbering. A fit does not
    know if its 0, 1, 2, ... were names, so other integers are never taken by position.
    """
    if not (has_names(frame) or names_its_columns(data)):
        return False
    shared = np.sum(column_axis(frame).positions(fitted.labels) >= 0)
    if fitted.labels == tuple(range(len(fitted))):
        integers = frame.columns.inferred_type == "integer"
        return len(fitted) == frame.shape[1] and (integers or bool(shared == len(fitted)))
    return has_names(frame) or bool(shared)


def fitted_columns(data: Any, fitted: Axis, rename: bool = True) -> pd.DataFrame:
    """New data as a table of the fitted columns, in their order.

    With ``rename``, a single column is taken whatever its name.
    """
    frame = as_frame(data)
    if goes_by_name(data, frame, fitted) and not (rename and frame.shape[1] == len(fitted) == 1):
        positions = column_axis(frame).positions(fitted.labels)
        if absent := [label for label, at in zip(fitted.labels, positions, strict=True) if at < 0]:
            raise DataError(
                f"The new data lacks the column {listing(absent)}; it has "
                f"{listing(frame.columns)}. Add it, with NaN where the value is unknown; or "
                "pass .to_numpy() to match columns by position."
            )
        in_place = np.array_equal(positions, np.arange(frame.shape[1]))
        return frame if in_place else frame.iloc[:, positions]
    if frame.shape[1] != len(fitted):
        raise DataError(
            f"The new data has {frame.shape[1]} columns, but the fit has {len(fitted)}. "
            "Give a table with one row for each case, such as [[1.0, 2.0]]."
        )
    return frame
