"""Lists, arrays and tables of any library as pandas objects, with masked cells missing."""

from collections.abc import Iterator, Mapping, ValuesView
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmodels.errors import DataError, show

EXACT_INTEGERS = 2**53  # beyond this, floats cannot tell neighbouring integers apart
Row = list | tuple | ValuesView


def is_one_value(data: Any) -> bool:
    """Whether it is a bare value, and no vector or table of any library."""
    return pd.api.types.is_scalar(data) or getattr(data, "ndim", None) == 0


def unmasked(values: Any) -> Any:
    """The same values, with NaN or None in the place of any that NumPy masks."""
    if values is np.ma.masked:
        return np.nan
    if isinstance(values, np.ma.MaskedArray):
        if values.dtype.names:
            return {name: unmasked(values[name]) for name in values.dtype.names}
        if not np.ma.is_masked(values):
            return np.asarray(values)
        if values.dtype.kind in "fcmM":
            return np.asarray(values.filled(np.nan if values.dtype.kind in "fc" else "NaT"))
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object))
    if isinstance(values, dict):
        return {name: unmasked(each) for name, each in values.items()}
    if isinstance(values, list | tuple) and _holds_masks(values):
        return [unmasked(each) for each in values]
    return values


def _holds_masks(values: Any) -> bool:
    kinds = set(map(type, values))
    if kinds & {list, tuple, dict}:
        rows = (row.values() if isinstance(row, dict) else row for row in values)
        kinds |= {type(cell) for row in rows if isinstance(row, Row) for cell in row}
    return any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)


def _refuse_dask(data: Any) -> None:
    """As an array it would lose its labels, and it may not fit in memory."""
    if type(data).__module__.startswith("dask.dataframe"):
        raise DataError(
            f"A Dask {type(data).__name__} can only be the data of a model's fit or update. Call "
            ".compute() on it here."
        )


def _in_pandas(data: Any) -> Any:
    """Another library's vector or table as pandas has it; anything else as it is."""
    _refuse_dask(data)
    if not hasattr(data, "to_pandas") or getattr(data, "ndim", 1) not in (1, 2):
        return data
    from_arrow = type(data).__module__.startswith("pyarrow")  # a gap would make integers floats
    return data.to_pandas(integer_object_nulls=True) if from_arrow else data.to_pandas()


def _unrounded(cells: list[Any] | dict[Any, Any]) -> pd.DataFrame:
    """Rows or columns as a table, in which a gap does not turn long integers into floats."""
    frame = pd.DataFrame(cells)
    floats = frame.select_dtypes("float64").to_numpy()
    if np.any(np.isnan(floats).any(axis=0) & (abs(floats) >= EXACT_INTEGERS).any(axis=0)):
        objects = pd.DataFrame(cells, dtype=object)
        for position in np.flatnonzero(frame.dtypes == "float64"):
            column = objects.iloc[:, position]
            if pd.api.types.infer_dtype(column.dropna()) == "integer":
                frame.isetitem(position, column)
    return frame


def as_frame(data: Any, what: str = "The data") -> pd.DataFrame:
    """Any vector or table as a DataFrame, without copying. A vector is one column."""
    data = _in_pandas(data)
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if data is None or isinstance(data, str | bytes | set) or sparse.issparse(data):
        raise DataError(f"{what} must be a list, an array or a DataFrame, not {show(data)}.")
    if isinstance(data, pd.Index | pd.api.extensions.ExtensionArray):
        return as_series(data, what).to_frame()
    data = list(data) if isinstance(data, Iterator | range) else data
    data = unmasked(dict(data) if isinstance(data, Mapping) else data)
    try:
        if isinstance(data, dict):
            return _unrounded(data)
        if isinstance(data, list | tuple):
            if len({len(row) if pd.api.types.is_list_like(row) else None for row in data}) > 1:
                raise ValueError("its rows differ in length")
            return _unrounded(list(data))
        return pd.DataFrame(np.atleast_1d(np.asarray(data)), copy=False)
    except ValueError as error:
        raise DataError(
            f"{what} must be a vector or a table with rows and columns: {error}."
        ) from None


def as_series(values: Any, what: str) -> pd.Series:
    """One label for each row, exactly as given. A label that lacks a part is missing."""
    series = _as_series(values, what)
    if series.dtype.kind == "f" and not isinstance(series.dtype, np.dtype):
        return series.astype(float)  # Arrow's floats would keep NaN and -0.0 as labels
    if series.dtype == object and tuple in set(map(type, series.to_numpy())):
        return series.mask(series.map(_lacks_a_part))
    return series


def _lacks_a_part(label: Any) -> bool:
    return isinstance(label, tuple) and any(pd.isna(part) is True for part in label)


def _as_series(values: Any, what: str) -> pd.Series:
    values = _in_pandas(values)
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    values = unmasked(list(values) if isinstance(values, Iterator) else values)
    if isinstance(values, list) and values and isinstance(values[0], list | np.ndarray | pd.Series):
        frame = as_frame(values, what)
        values = frame.to_numpy(object)[:, 0].tolist() if frame.shape[1] == 1 else frame
    if hasattr(values, "__array__") and not type(values).__module__.startswith("pandas"):
        values = np.atleast_1d(np.asarray(values))
        values = values[:, 0] if values.shape[1:] == (1,) else values
    if not pd.api.types.is_list_like(values):
        values = [values]
    if isinstance(values, Mapping | set | frozenset) or getattr(values, "ndim", 1) != 1:
        raise DataError(f"{what} must be a list with one value for each row, not {show(values)}.")
    series = pd.Series(values.to_flat_index() if isinstance(values, pd.Index) else values)
    rounded = series.dtype.kind == "f" and series.abs().max() >= EXACT_INTEGERS
    return pd.Series(values, dtype=object) if rounded and isinstance(values, list) else series


def has_names(frame: pd.DataFrame) -> bool:
    """Whether the columns are anything but 0, 1, 2, ..."""
    return not is_numbering(frame.columns)


def is_numbering(index: pd.Index) -> bool:
    """Whether it is just 0, 1, 2, ... With a name, as ``groupby`` gives it, those are labels."""
    is_plain = index.name is None and index.inferred_type != "boolean"
    return is_plain and index.equals(pd.RangeIndex(len(index)))


def has_row_numbers(index: pd.Index) -> bool:
    """Whether it is a numbering, even if its rows have been sorted since."""
    return index.dtype.kind in "iu" and is_numbering(index.sort_values())


def names_its_columns(data: Any) -> bool:
    """Whether the container is one whose columns have names, even if those are 0, 1, 2, ..."""
    if isinstance(data, list | tuple):
        return len(data) > 0 and isinstance(data[0], Mapping | pd.Series)
    if hasattr(data, "indexes") and getattr(data, "ndim", 0) == 2:  # xarray
        return data.dims[1] in data.indexes
    return isinstance(data, pd.DataFrame | Mapping)


def row_index(data: Any) -> pd.Index | None:
    """The labels of the rows, if the container has any: an array's rows have only positions."""
    _refuse_dask(data)
    if isinstance(data, pd.Series | pd.DataFrame):
        return data.index
    if isinstance(data, Mapping) and any(isinstance(each, pd.Series) for each in data.values()):
        return as_frame(data).index
    if hasattr(data, "indexes") and (dims := tuple(data.dims)):  # xarray
        return data.indexes.get(dims[0])
    if isinstance(data, list | tuple) and len(data) and isinstance(data[0], pd.Series):
        names = [getattr(row, "name", None) for row in data]
        return None if any(name is None for name in names) else pd.Index(names)
    stored = getattr(getattr(data, "schema", None), "pandas_metadata", None)  # an Arrow table's
    return as_frame(data).index if stored and stored["index_columns"] else None


def result_index(data: Any, rows: int) -> pd.Index | None:
    """The index for a result of ``rows`` rows: the data's own, unless the data was one row."""
    index = row_index(data)
    return index if index is not None and len(index) == rows else None
