"""Numbers from users' vectors and tables, checked cell by cell."""

import decimal
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmodels.arrays import CACHED_VALUES, Array, chunks, sum_of_squares
from bayesmodels.data.containers import as_frame, has_names, is_one_value, unmasked
from bayesmodels.data.labels import Axis, by_label, plain
from bayesmodels.errors import DataError, DataTypeError, show

LARGEST_VALUE = 1e140  # squares and their sums must stay within float64


def cell(frame: pd.DataFrame, row: int, column: int) -> str:
    """Where a value stands, for a message."""
    place = f"row {show(plain(frame.index[row]))}"
    if frame.shape[1] > 1 or has_names(frame):
        place += f", column {show(plain(frame.columns[column]))}"
    return place


def numbers_of(frame: pd.DataFrame, what: str = "The data", copy: bool = True) -> Array:
    """A table's cells as floats of shape (rows, columns), with NaN for the missing."""
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            _require_numbers(frame, position, what)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes):
        values = frame.to_numpy(dtype=float, copy=copy)
    else:
        values = frame.astype(object).to_numpy(na_value=np.nan).astype(float)
    if frame.shape[1] == 0:
        return np.empty((0, 1))
    if not np.isfinite(sum_of_squares(values)):
        require(frame, ~np.isinf(values), f"{what} must be finite", "Use NaN for a missing value.")
    return values


def _require_numbers(frame: pd.DataFrame, position: int, what: str) -> None:
    column = frame.iloc[:, position]
    if pd.api.types.infer_dtype(column) in ("integer", "floating", "boolean"):
        return
    odd = [
        (row, value)
        for row, (value, missing) in enumerate(zip(column, column.isna(), strict=True))
        if not missing and not isinstance(value, numbers.Real | np.bool_ | decimal.Decimal)
    ]
    if not odd:
        return
    # In a column of text, the cell to name is the one that kept it from being read as numbers.
    unreadable = pd.to_numeric(pd.Series([str(value) for _, value in odd]), errors="coerce").isna()
    row, value = odd[int(unreadable.to_numpy().argmax())]
    message = f"{what} must be numbers, but {cell(frame, row, position)} holds {show(value)}."
    if isinstance(value, complex):
        raise DataError(f"Complex data not supported. {message}")
    if pd.api.types.is_scalar(value):
        raise DataError(f"{message} Convert it to a number, or to NaN if it is missing.")
    raise DataTypeError(f"{message} Each argument must be a string or a number.")


def require(frame: pd.DataFrame, valid: Array, rule: str, advice: str = "") -> None:
    """Refuse a table at its first cell that is not ``valid``."""
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        raise DataError(
            f"{rule}, but {cell(frame, row, column)} holds {show(frame.iloc[row, column])}. "
            f"{advice}".strip()
        )


def measurements(frame: pd.DataFrame) -> Array:
    """Continuous data to fit, whose squares neither overflow nor vanish."""
    values = numbers_of(frame)
    ordinary = sum_of_squares(values) < LARGEST_VALUE**2 and np.all(
        abs(values[:100]).max(axis=0, initial=0) > 1e-100
    )
    if values.size and not ordinary:
        largest = np.fmax(np.fmax.reduce(values, axis=0), -np.fmin.reduce(values, axis=0))
        extreme = (largest > LARGEST_VALUE) | ((largest > 0) & (largest < 1 / LARGEST_VALUE))
        if extreme.any():
            rule = "A column's largest value must lie between 1e-140 and 1e140 in size"
            require(frame, ~(extreme & (abs(values) == largest)), rule, "Change its units.")
    return values


def _sparse_numbers(matrix: Any, valid: Callable[[Array], Array], rule: str, copy: bool) -> Any:
    """A CSR matrix of floats, refused at its first stored cell that is not ``valid``."""
    for part in chunks(matrix.nnz, values=CACHED_VALUES):
        if not (good := valid(matrix.data[part])).all():
            index = part.start + good.argmin()
            row = np.searchsorted(matrix.indptr, index, side="right") - 1
            raise DataError(
                f"{rule}, but row {row}, column {matrix.indices[index]} holds "
                f"{show(matrix.data[index])}. Check the value, or choose another family."
            )
    parts = (matrix.data.astype(float, copy=False), matrix.indices, matrix.indptr)
    return sparse.csr_array(parts, shape=matrix.shape, copy=copy)


def counts(frame: Any, whole: bool = True, copy: bool = True) -> Any:
    """Counts, dense with NaN for the missing, or sparse."""
    rule = f"Counts must be {'whole numbers of ' * whole}at least 0 and below 1e15"

    def valid(values: Array) -> Array:
        within = (values >= 0) & (values < 1e15)
        return within & (values == np.round(values)) if whole else within

    if sparse.issparse(frame):
        return _sparse_numbers(frame, valid, rule, copy)
    values = numbers_of(frame, "Counts", copy)
    require(frame, valid(values) | np.isnan(values), rule, "Use NaN for a missing value.")
    return values


def refuse_margins(labels: pd.Index | None, counts: Array) -> None:
    """The totals that ``pd.crosstab`` can add would count everything twice."""
    if labels is None or len(labels) < 3 or str(labels[-1]) not in ("All", "Total"):
        return
    if np.allclose(counts[-1], counts[:-1].sum(axis=0)):
        raise DataError(
            f"The counts of {show(labels[-1])} are the totals of the others. Use margins=False, "
            "or rename it if it is a label of its own."
        )


def outcomes(frame: Any) -> Any:
    """Zeros and ones, dense with NaN for the missing, or sparse."""
    if sparse.issparse(frame):
        return _sparse_numbers(
            frame, lambda v: (v == 0) | (v == 1), "Outcomes must be 0 or 1", True
        )
    advice = "Give 0 and 1, or False and True, such as data == 'heads'."
    try:
        values = numbers_of(frame, "Outcomes")
    except DataError as error:
        raise type(error)(f"{str(error).rsplit('. ', 1)[0]}. {advice}") from None
    require(
        frame, (values == 0) | (values == 1) | np.isnan(values), "Outcomes must be 0 or 1", advice
    )
    return values


def vector(data: Any, what: str, length: int | None = None, rule: str = "at least 0") -> Array:
    """Numbers that accompany the rows, such as weights. One number serves every row."""
    frame = as_frame(data, what)
    values = numbers_of(frame, what)
    if values.shape[1] != 1:
        raise DataError(
            f"{what} must be one number or a list, not a table of shape {values.shape}."
        )
    valid = {
        "finite": ~np.isnan(values),
        "at least 0": values >= 0,
        "positive": values > 0,
        "whole and at least 0": (values >= 0) & (values == np.round(values)),
    }[rule]
    require(frame, valid, f"{what} must be {rule}")
    if length is None or len(values) == length:
        return values[:, 0]
    if is_one_value(data):
        return np.full(length, values[0, 0])
    raise DataError(f"{what} has {len(values)} values for {length} rows. Give one for each row.")


def labelled_numbers(given: Any, axes: Sequence[Axis], what: str) -> Array:
    """A parameter's values in one flat array, matched by label wherever they have labels."""
    flat = np.ravel(np.asarray(unmasked(by_label(given, axes, what)), dtype=object)).tolist()
    return numbers_of(as_frame(flat, what), what).ravel()
