"""Labels of groups, columns and categories, and the axes that carry them."""

import datetime
import enum
import itertools
import math
import urllib.parse
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.data.containers import as_series, has_row_numbers, row_index
from bayesmodels.errors import DataError, DataTypeError, listing, show
from bayesmodels.storage.object_labels import ObjectLabel, object_label

type Label = str | int | float | bool


@dataclass(frozen=True)
class Axis:
    """One axis of a parameter. A hidden axis has length one, and results leave it out."""

    name: str
    labels: tuple[Label, ...] = (0,)
    hidden: bool = False

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def noun(self) -> str:
        """What a message calls one of its entries."""
        return self.name.removesuffix("_label")

    def pooled(self) -> "Axis":
        """The axis of a parameter that all of this axis shares."""
        return Axis(self.name, hidden=True)

    def positions(self, labels: Iterable[Label]) -> Array:
        """Where each label stands on this axis, or -1.

        Equal objects are one label even if their text differs, as (0, 5] and (0.0, 5.0] do.
        """
        places = {label: index for index, label in enumerate(self.labels)}
        places |= {_key(k): index for k, index in places.items() if type(k) is ObjectLabel}
        return np.array(
            [places[k] if k in places else places.get(_key(k), -1) for k in labels], np.intp
        )

    def spelling(self, labels: Iterable[Any]) -> list[Label]:
        """The labels, with any that this axis has in its own spelling."""
        given = [plain(label) for label in labels]
        pairs = zip(given, self.positions(given), strict=True)
        return [label if at < 0 else self.labels[at] for label, at in pairs]

    def has(self, label: Any) -> bool:
        return pd.api.types.is_hashable(label) and self.positions([plain(label)])[0] >= 0

    def union(self, other: "Axis") -> "Axis":
        """Both axes' labels: sorted if both were, else in order of first appearance."""
        if self.hidden != other.hidden:
            raise DataError(
                "Only one of the old and the new data has groups. Give groups= to both."
            )
        labels = (*self.labels, *itertools.compress(other.labels, self.positions(other.labels) < 0))
        unique_labels(labels, "As text, the old and the new labels")
        if self.labels == in_order(self.labels) and other.labels == in_order(other.labels):
            labels = in_order(labels)
        return replace(self, labels=labels)

    @property
    def coordinate(self) -> list[Label]:
        """The labels as one type, which xarray and netCDF need."""
        as_text = any(
            isinstance(label, str) or (isinstance(label, int) and not -(2**63) <= label < 2**63)
            for label in self.labels
        )
        return [str(label) for label in self.labels] if as_text else list(self.labels)


NO_GROUPS = Axis("group", hidden=True)
ONE_COLUMN = Axis("column", hidden=True)


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Sorted as the user's own objects sort; if they cannot be compared, numbers before text."""
    by_text = sorted(labels, key=lambda label: (isinstance(label, str), label))
    try:
        return tuple(sorted(by_text, key=original))
    except TypeError:
        return tuple(by_text)


def plain(label: Any) -> Label:
    """A label as a number or text. The text of a date, an interval or the like remembers it."""
    if isinstance(label, np.generic) and label.dtype.kind in "biufU":
        label = label.item()
    if type(label) in (str, ObjectLabel) or isinstance(label, int):
        return label
    if isinstance(label, float) and math.isfinite(label):
        return label
    if isinstance(label, np.datetime64 | np.timedelta64 | datetime.timedelta):
        label = pd.Index([label])[0]  # as pandas has it, which gives one text to one value
    return object_label(label, str(label))


def original(label: Label) -> Any:
    """The label as the user gave it."""
    return label.original if isinstance(label, ObjectLabel) else label


def _key(label: Label) -> Any:
    """What equal labels have in common: the user's object, if it can be looked up."""
    return own if pd.api.types.is_hashable(own := original(label)) else label


def label_index(labels: Iterable[Label], name: Any = None) -> pd.Index:
    """The user's own labels, as results show them."""
    values = [original(label) for label in labels]
    enumerated = any(isinstance(value, enum.Enum) for value in values)  # pandas would convert them
    return pd.Index(values, object if enumerated else None, name=name, tupleize_cols=False)


def unique_labels(labels: Iterable[Any], what: str) -> tuple[Label, ...]:
    """Labels that must each stand once, such as column names."""
    result = tuple(plain(label) for label in labels)
    texts = pd.Index([str(label) for label in result], dtype=object)
    if texts.has_duplicates:
        raise DataError(f"{what} repeat {listing(texts[texts.duplicated()].unique())}. Rename one.")
    return result


def factorize(values: Any, what: str) -> tuple[Array, tuple[Label, ...]]:
    """Each row's position among the sorted labels (-1 if missing), and those labels.

    A pandas categorical keeps its own order, and the categories that no row has.
    """
    series = as_series(values, what)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.codes.to_numpy(np.intp), unique_labels(series.cat.categories, what)
    try:
        if series.dtype == object:  # pandas would compare plain text only as far as a NUL
            codes, found = pd.factorize(np.append(series.to_numpy(), [None]))
            codes = codes[:-1]
        else:
            codes, found = pd.factorize(series)
    except TypeError:
        odd = next(value for value in series if not pd.api.types.is_hashable(value))
        raise DataTypeError(
            f"{what} holds {show(odd)}, but each argument must be a string or a number."
        ) from None
    labels = unique_labels(found, f"As text, the labels of {what}")
    axis = Axis(what, in_order(labels))
    return np.append(axis.positions(labels), -1)[codes], axis.labels


def group_axis(groups: Any, rows: int, name: str = "group") -> tuple[Array | None, Axis]:
    """Each row's group, and the axis of groups."""
    if groups is None:
        return None, NO_GROUPS
    series = as_series(groups, f"the {name} labels")
    codes, labels = factorize(series, f"the {name} labels")
    if len(codes) != rows:
        raise DataError(f"There are {rows} rows but {len(codes)} {name} labels. Give one a row.")
    if np.any(codes < 0):
        raise DataError(
            f"There is no {name} label in {place(series, int(np.argmax(codes < 0)))}. Label that "
            "row, or leave it out."
        )
    return codes, Axis(name, labels)


def place(series: pd.Series, position: int) -> str:
    """Where a value stands, under the user's own names, for a message."""
    row = f"row {show(plain(series.index[position]))}"
    return row if series.name is None else f"{row}, column {show(plain(series.name))}"


def element_labels(name: str, axes: Sequence[Axis]) -> list[str]:
    """ArviZ's label for each element of a parameter, in C order: ``mu[setosa, width]``."""
    visible = [axis.coordinate for axis in axes if not axis.hidden]
    if not visible:
        return [name]
    return [f"{name}[{', '.join(map(str, labels))}]" for labels in itertools.product(*visible)]


def safe_name(label: Label) -> str:
    """A label as part of a variable's name: PyMC and netCDF refuse some characters."""
    return "".join(
        character
        if character.isalnum() or character in " _-.+"
        else urllib.parse.quote(character, "")
        for character in str(label)
    ).replace("__", "_%5F")


def listed_groups(
    values: Any, groups: Any, count: int, earlier: Axis | None
) -> tuple[Array | None, Axis]:
    """The groups of a list with one entry a group, such as counts. They keep the list's order.

    Without ``groups``, a Series is labelled by its index and a list by position.
    """
    if groups is None and count == 1 and (earlier is None or earlier.hidden):
        return None, NO_GROUPS
    if groups is None:
        groups = pd.RangeIndex(count) if (index := row_index(values)) is None else index
        if groups.name is None and groups.dtype.kind in "iu" and groups.has_duplicates:
            raise DataError(
                f"The row number {groups[groups.duplicated()][0]} repeats, as after pd.concat. Use "
                "reset_index() if each row is a group of its own, or else give groups=."
            )
        if earlier and not earlier.hidden and not _are_the_groups(index, count, earlier):
            raise DataError(f"The fit has the groups {listing(earlier.labels)}. Give groups= too.")
    codes, axis = group_axis(groups, count)
    assert codes is not None
    if len(axis) != count or len(np.unique(codes)) != count:
        return codes, axis
    return np.arange(count), Axis(axis.name, tuple(axis.labels[code] for code in codes))


def _are_the_groups(index: pd.Index | None, count: int, earlier: Axis) -> bool:
    """A table's row numbers are none, as sorting it would change them."""
    if index is None:
        return earlier.labels == tuple(range(count))
    return not has_row_numbers(index) and set(map(plain, index)) == set(earlier.labels)


def by_label(given: Any, axes: Sequence[Axis], what: str) -> Any:
    """Dicts, Series and DataFrames as nested lists in the order of the axes."""
    axes = [axis for axis in axes if not axis.hidden]
    if isinstance(given, pd.DataFrame):
        given = dict(given.iterrows()) if len(axes) > 1 else given.squeeze()
    if not axes or not isinstance(given, Mapping | pd.Series):
        return given
    labels, keys = axes[0].labels, axes[0].spelling(key for key, _ in given.items())
    entries = {str(key): value for key, (_, value) in zip(keys, given.items(), strict=True)}
    if entries.keys() != set(map(str, labels)):
        raise DataError(f"{what} names {listing(entries)}, but it needs {listing(labels)}.")
    return [by_label(entries[str(label)], axes[1:], what) for label in labels]


def as_written(label: Any) -> str:
    """As a file has it: a whole number has every digit, even where a gap has made it a float."""
    is_whole_float = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if is_whole_float else label)
