"""Parquet, Stata and SPSS files, in which each column has one type."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pyarrow import ExtensionType, array, parquet, types

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.files.sheet import MAX_CELLS, Sheet, check_size
from bayesmodels.errors import FileError


def read_parquet(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    table = parquet.ParquetFile(path)
    check_size(path, table.metadata.num_rows * table.metadata.num_columns, MAX_CELLS, "cells")
    # Arrow's own dtypes keep every digit of an integer beside a gap.
    cells = pd.read_parquet(path, dtype_backend="pyarrow")
    levels = [name for name in cells.index.names if name is not None and name not in cells]
    cells = cells.reset_index(levels) if levels else cells
    cells = cells.reset_index(drop=True)
    # A categorical of numbers is stored as those numbers, and pandas' metadata says what it was.
    described = (table.schema_arrow.pandas_metadata or {}).get("columns", [])
    labels = {str(each["name"]) for each in described if each["pandas_type"] == "categorical"}
    for position, (name, column) in enumerate(cells.items()):
        kind = getattr(column.dtype, "pyarrow_dtype", None)
        if str(name) in labels or (kind is not None and types.is_dictionary(kind)):
            cells.isetitem(position, _labels(column))
        elif isinstance(kind, ExtensionType):  # periods and intervals, stored as numbers
            cells.isetitem(position, _labels(array(column).to_pandas()))
        elif kind is not None and types.is_floating(kind):  # in which NaN is no gap to Arrow
            cells.isetitem(position, column.astype(kind.to_pandas_dtype()))
        elif kind is not None and types.is_decimal(kind):
            cells.isetitem(position, column.astype(object).where(column.notna(), ""))
        else:
            cells.isetitem(position, _by_type(column))
    return Sheet(str(path), _numbered(cells))


def read_stata(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    coded = pd.read_stata(path, convert_categoricals=False)
    try:
        return _with_value_labels(path, coded, pd.read_stata(path))
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise FileError(f"{path}: {reason} Give each value its own label in Stata.") from None


def read_spss(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    try:
        coded = pd.read_spss(path, convert_categoricals=False)
    except ImportError:
        raise FileError(
            f"{path} is an SPSS file, which needs pyreadstat. Install bayesmodels[spss]."
        ) from None
    return _with_value_labels(path, coded, pd.read_spss(path))


def _with_value_labels(path: Path, coded: pd.DataFrame, labelled: pd.DataFrame) -> Sheet:
    """A column in which only some numbers have a label, such as 99 for "refused", has both."""
    cells, codes = pd.DataFrame(index=coded.index), {}
    for position, (name, column) in enumerate(labelled.items()):
        if not isinstance(column.dtype, pd.CategoricalDtype):
            cells[name] = _by_type(column)
            continue
        complete = all(isinstance(each, str) for each in column.cat.categories)
        cells[name] = _labels(column) if complete else column.astype(object).fillna("")
        if coded[name].dtype.kind in "iuf":
            codes[position] = coded[name].set_axis(coded.index + 1)
    return Sheet(str(path), _numbered(cells), codes=codes)


def _by_type(column: pd.Series) -> pd.Series:
    """Numbers stay, and text is labels. Booleans and dates are text that says what they are."""
    if column.dtype.kind in "iuf":
        return column
    return _labels(column) if pd.api.types.is_string_dtype(column.dropna()) else _text(column)


def _text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str, na_action="ignore").fillna("").astype(str)


def _labels(column: pd.Series) -> pd.Series:
    return _text(column).astype("category")


def _numbered(cells: pd.DataFrame) -> pd.DataFrame:
    """The rows that hold anything, numbered from 1."""
    cells = cells.rename(columns=lambda name: str(name).strip()).set_axis(range(1, len(cells) + 1))
    filled = [each.notna() if each.dtype.kind in "iuf" else each != "" for _, each in cells.items()]
    return cells[pd.concat(filled, axis=1).any(axis=1)] if filled else cells
