"""Class priors and Bayes' rule."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, log
from bayesmodels.data.containers import as_frame, has_names
from bayesmodels.data.labels import Axis, Label, label_index, plain, unique_labels
from bayesmodels.data.tables import numbers_of, require
from bayesmodels.errors import DataError, OptionError, UndefinedError, listing, show, suggestion
from bayesmodels.types import ClassPriorLike, TableLike

SUM_TOLERANCE = 1e-6


def by_class(
    given: Mapping[Any, Any] | pd.Series, classes: Sequence[Label], what: str
) -> list[Any]:
    """The entries of a mapping in the classes' order. Every class must be there, and no other."""
    labels = unique_labels(Axis("", tuple(classes)).spelling(given.keys()), f"The labels of {what}")
    for label in labels:
        if label not in classes:
            raise OptionError(
                f"{what} names {show(label)}, which is not a class. {suggestion(label, classes)}"
            )
    if absent := [label for label in classes if label not in labels]:
        raise OptionError(f"{what} has no entry for the class {listing(absent)}. Add it.")
    entries = dict(zip(labels, (value for _, value in given.items()), strict=True))
    return [entries[label] for label in classes]


def class_probabilities(class_prior: Any, classes: Sequence[Label]) -> Array:
    """A mapping is matched by label, and a list by position. None gives equal probabilities."""
    if class_prior is None:
        return np.full(len(classes), 1 / len(classes))
    if isinstance(class_prior, Mapping | pd.Series):
        class_prior = by_class(class_prior, classes, "class_prior")
    is_list = pd.api.types.is_list_like(class_prior, allow_sets=False)
    if not is_list or len(class_prior) != len(classes):
        raise OptionError(
            f"class_prior must give a probability to each of {listing(classes)}, as a dict, "
            f"not {show(class_prior)}."
        )
    for label, value in zip(classes, class_prior, strict=True):
        if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
            raise OptionError(
                f"class_prior gives {show(label)} {show(value)}. Use a number from 0 to 1."
            )
    values = np.array(class_prior, dtype=float)
    if abs(values.sum() - 1) > SUM_TOLERANCE:
        raise OptionError(f"class_prior sums to {values.sum():.8g}. Make it sum to 1.")
    return values / values.sum()


def normalise(log_joint: Array, advice: str = "", logarithm: bool = False) -> Array:
    """Bayes' rule along the last axis, in place: from the log joint to p(class | x)."""
    highest = log_joint.max(axis=-1, keepdims=True)
    if not np.isfinite(highest).all():
        row = np.argwhere(~np.isfinite(highest))[0, -2]
        fault = (
            "is impossible under every class"
            if highest.min() == -np.inf
            else "has no finite density"
        )
        raise UndefinedError(
            f"The row at position {row}, counting from 0, {fault}, so it has no class "
            f"probabilities. {advice}".strip()
        )
    log_joint -= highest
    if logarithm:
        return log_joint - np.log(np.exp(log_joint).sum(axis=-1, keepdims=True))
    np.exp(log_joint, out=log_joint)
    log_joint /= log_joint.sum(axis=-1, keepdims=True)
    return log_joint


def class_table(values: Any, classes: Any, what: str) -> tuple[pd.DataFrame, Array]:
    """Numbers with a column for each class. A dict, a Series or a flat list is one row."""
    if isinstance(values, Mapping) and not any(map(pd.api.types.is_list_like, values.values())):
        values = pd.Series(values)
    frame = as_frame(values, what)
    if not isinstance(values, pd.DataFrame | Mapping) and np.ndim(values) == 1:
        frame = frame.T.reset_index(drop=True)
    if classes is not None:
        labels = [plain(label) for label in classes]
        if len(labels) != frame.shape[1]:
            raise DataError(
                f"{what} have {frame.shape[1]} columns, but there are {len(labels)} classes."
            )
        if has_names(frame) and np.any(
            Axis("", tuple(labels)).positions(map(plain, frame.columns)) < 0
        ):
            raise DataError(f"{what} are labelled {listing(frame.columns)}, not {listing(labels)}.")
        frame = frame if has_names(frame) else frame.set_axis(label_index(labels), axis=1)
    numbers_ = numbers_of(frame, what)
    require(frame, numbers_ >= 0, f"{what} must be at least 0")
    return frame, numbers_


def class_posterior(
    likelihoods: TableLike, class_prior: ClassPriorLike | None = None
) -> pd.DataFrame:
    """Apply Bayes' rule: p(class | x) from each class's likelihood p(x | class).

    Parameters
    ----------
    likelihoods : DataFrame, dict, Series or array_like of shape (rows, classes)
        A column for each class. A dict of numbers, a Series or a flat list is one row.
    class_prior : dict, Series or array_like of shape (classes,), optional
        Each class's probability, by label or in the columns' order. By default they are equal.

    Returns
    -------
    DataFrame of shape (rows, classes)
        The class probabilities.

    Examples
    --------
    >>> class_posterior({"a": 0.12, "b": 0.36}).round(2).to_dict("records")
    [{'a': 0.25, 'b': 0.75}]
    """
    frame, values = class_table(likelihoods, None, "Likelihoods")
    prior = class_probabilities(class_prior, unique_labels(frame.columns, "The classes"))
    return pd.DataFrame(normalise(log(values) + log(prior)), frame.index, frame.columns)
