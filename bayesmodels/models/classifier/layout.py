"""Which family each column of a table belongs to."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmodels.arrays import Array
from bayesmodels.data.containers import as_frame
from bayesmodels.data.labels import Axis, plain, unique_labels
from bayesmodels.data.matching import fitted_columns, goes_by_name, named_table
from bayesmodels.data.tables import cell
from bayesmodels.errors import DataError, DataTypeError, OptionError, check_choice, show, suggestion
from bayesmodels.models.classifier.kinds import KINDS, NETWORK, ColumnKind, Table

FAMILIES = tuple(name for name, kind in KINDS.items() if kind is not NETWORK)
MAX_DENSIFIED = 50_000_000
MANY_LABELS = 1_000


@dataclass(frozen=True)
class Layout:
    """``families`` has the name of each column's kind."""

    columns: Axis
    families: tuple[str, ...]

    @cached_property
    def kinds(self) -> list[ColumnKind]:
        """Those that some column has."""
        used = set(self.families)
        return [kind for name, kind in KINDS.items() if name in used]

    @cached_property
    def blocks(self) -> list[tuple[ColumnKind, Array]]:
        """Each set of columns that one family models: its kind, and their positions."""
        blocks = []
        for kind in self.kinds:
            positions = np.arange(len(self.families))
            if len(self.kinds) > 1:
                positions = positions[np.array(self.families) == kind.name]
            parts = positions[:, None] if kind.stands_alone else [positions]
            blocks += [(kind, part) for part in parts]
        return blocks

    @cached_property
    def block_kinds(self) -> list[ColumnKind]:
        return [kind for kind, _ in self.blocks]

    def align(self, data: Any) -> Table:
        """New rows as a table of the fitted columns, in their order."""
        table = as_table(data)
        if isinstance(data, pd.DataFrame) and goes_by_name(data, data, self.columns):
            matched = fitted_columns(data, self.columns, rename=False)
            return table if matched is data else as_table(matched)
        if not sparse.issparse(table) and goes_by_name(data, table, self.columns):
            return fitted_columns(table, self.columns, rename=False)
        if table.shape[1] != len(self.columns):
            raise DataError(
                f"X has {table.shape[1]} features, but BayesClassifier is expecting "
                f"{len(self.columns)} features as input."
            )
        return table

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The column names, if all are text."""
        labels = self.columns.labels
        return tuple(map(str, labels)) if all(isinstance(each, str) for each in labels) else ()


def as_table(data: Any) -> Table:
    if (
        isinstance(data, pd.DataFrame)
        and data.shape[1]
        and all(isinstance(t, pd.SparseDtype) for t in data.dtypes)
    ):
        data = data.sparse.to_dense() if data.size <= MAX_DENSIFIED else data.sparse.to_coo()
    if sparse.issparse(data) and data.ndim == 2:
        if data.format != "csr" or not data.has_canonical_format:
            data = data.tocsr(copy=True)
            data.sum_duplicates()
        table = data if isinstance(data, sparse.csr_array) else sparse.csr_array(data)
    else:
        table = as_frame(data, "X")
        flat = (
            isinstance(data, list | tuple) and len(data) and not pd.api.types.is_list_like(data[0])
        )
        if flat or (getattr(data, "ndim", 2) < 2 and named_table(data) is None):
            raise DataError(
                "X must be a table with a row for each case, but it is a vector. Reshape your "
                "data: [[1.0], [2.0]] is one column, and [[1.0, 2.0]] is one row."
            )
    for count, what in zip(table.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise DataError(
                f"X has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required."
            )
    return table


def take(table: Table, positions: Array, kind: ColumnKind) -> Table:
    """Some columns, sparse only if their family can keep them so."""
    if sparse.issparse(table):
        part = table if len(positions) == table.shape[1] else table[:, positions]
        if kind.keeps_sparse:
            return part
        if np.prod(part.shape) > MAX_DENSIFIED:
            raise DataError(
                f"The family {kind.name!r} needs dense columns, and this sparse matrix is too "
                "large "
                "for that. Use families='multinomial', 'bernoulli' or 'poisson'."
            )
        return pd.DataFrame(part.toarray(), columns=positions)
    return table if len(positions) == table.shape[1] else table.iloc[:, positions]


def with_network(layout: Layout, table: Table, nodes: Any, named: Any) -> Layout:
    """The layout with some columns in one network: ``nodes``, or for a tree all discrete ones."""
    if sparse.issparse(table):
        raise DataError("A structure needs dense columns of labels, not a sparse matrix.")
    named = dict.fromkeys(layout.columns.labels, named) if isinstance(named, str) else named or {}
    families = []
    for label, family, (_, column) in zip(
        layout.columns.labels, layout.families, table.items(), strict=True
    ):
        discrete = family in ("bernoulli", "categorical")
        if nodes is not None and label in nodes and label in named and not discrete:
            raise OptionError(
                f"{show(label)} is a node of the structure, so its family cannot be {family!r}."
            )
        joins = (
            discrete or (pd.api.types.infer_dtype(column) == "integer" and label not in named)
            if nodes is None
            else label in nodes
        )
        families.append(NETWORK.name if joins else family)
    if NETWORK.name not in families:
        raise OptionError(
            "A structure needs discrete columns. Bin them with pandas.cut, or pass "
            "families='categorical'."
        )
    return Layout(layout.columns, tuple(families))


def infer_layout(table: Table, names: pd.Index | None, families: Any) -> Layout:
    """``families`` is one name for all columns, or names for some; the rest follow their types."""
    size = table.shape[1]
    labels = tuple(range(size)) if names is None else unique_labels(names, "The columns")
    columns = Axis("column", labels)
    if families is not None and not isinstance(families, Mapping):
        check_choice("families", families, FAMILIES)
        return Layout(columns, (families,) * size)
    named = {plain(column): family for column, family in (families or {}).items()}
    for (column, family), position in zip(
        named.items(), columns.positions(named) if named else (), strict=True
    ):
        if position < 0:
            raise OptionError(
                f"families names {show(column)}, which is not a column. "
                f"{suggestion(column, labels)}"
            )
        check_choice(f"The family of {show(column)}", family, FAMILIES)
    if sparse.issparse(table):
        chosen = (
            tuple(named.get(label, "multinomial") for label in labels)
            if named
            else ("multinomial",) * size
        )
    else:
        kinds = zip(labels, table.dtypes, strict=True)
        chosen = tuple(
            named.get(label) or _by_type(table, at, dtype)
            for at, (label, dtype) in enumerate(kinds)
        )
    for position, (label, family) in enumerate(zip(labels, chosen, strict=True)):
        if KINDS[family].stands_alone and label not in named:
            _refuse_row_names(table.iloc[:, position])
    if len(used := set(chosen)) > 1 and not all(KINDS[each].is_generative for each in used):
        raise OptionError(
            "Complement naive Bayes has no likelihood to combine with other families. Use "
            "'multinomial'."
        )
    return Layout(columns, chosen)


def _refuse_row_names(column: pd.Series) -> None:
    """A label for each row gives away that row's class, and says nothing of a new one."""
    if len(column) > MANY_LABELS and (distinct := column.nunique()) > max(
        MANY_LABELS, 0.9 * len(column)
    ):
        raise DataError(
            f"Column {show(column.name)} has {distinct:,} different values in {len(column):,} "
            "rows, so it seems to identify them. Leave it out, or if it holds categories, pass "
            f"families={{{show(column.name)}: 'categorical'}}."
        )


def _by_type(frame: pd.DataFrame, position: int, dtype: Any) -> str:
    if dtype.type is pd.CategoricalDtype.type:  # an Arrow dictionary too
        return "categorical"
    if dtype.kind in "biufc":
        return "bernoulli" if dtype.kind == "b" else "gaussian"
    column = frame.iloc[:, position].reset_index(drop=True).dropna()
    advice = f"or pass families={{{show(frame.columns[position])}: 'categorical'}}"
    if (inferred := pd.api.types.infer_dtype(column)) == "boolean":
        return "bernoulli"
    is_text = np.ones(len(column), bool)
    if inferred != "string":
        is_text = column.map(lambda value: isinstance(value, str)).to_numpy(bool)
    for row, value in column[~is_text].items():
        if not isinstance(value, numbers.Number | np.bool_):
            error = DataError if pd.api.types.is_scalar(value) else DataTypeError
            raise error(
                f"X holds {show(value)} in {cell(frame, row, position)}, but each argument must be "
                f"a string or a number. Convert the column, {advice}."
            )
    if not is_text.any():
        return "gaussian"
    codes, distinct = pd.factorize(column if inferred == "string" else column.astype(str))
    read = pd.to_numeric(pd.Series(distinct, dtype=str).str.replace(",", "."), errors="coerce")
    measured, parsed = (read.dropna() % 1 != 0).any() or read.nunique() > 20, read.take(codes)
    if not is_text.all() or (parsed.notna().mean() > 0.5 and measured):
        row = column.index[
            (is_text & parsed.isna().to_numpy()).argmax()
            if parsed.isna().any()
            else is_text.argmax()
        ]
        raise DataError(
            f"The column looks numeric, but {cell(frame, row, position)} holds the text "
            f"{show(column[row])}. Convert it to a number or NaN, {advice}."
        )
    return "categorical"
