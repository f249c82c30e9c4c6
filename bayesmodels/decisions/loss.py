"""Losses, and the action of least risk."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.data.containers import has_names
from bayesmodels.data.labels import Label, label_index, plain, unique_labels
from bayesmodels.decisions.probabilities import SUM_TOLERANCE, by_class, class_table
from bayesmodels.errors import DataError, OptionError, UndefinedError, listing, show
from bayesmodels.types import LabelLike, LossLike, TableLike

FORM = "Write it as {true class: {action: cost}}, or as a DataFrame with a row for each true class."


@dataclass(frozen=True, eq=False)
class Loss:
    """The cost of each action under each true class: ``costs`` has the shape (classes, actions)."""

    classes: tuple[Label, ...]
    actions: tuple[Label, ...]
    costs: Array

    def choose(self, probabilities: Array) -> Array:
        """The position of each row's best action; the first of them in a tie."""
        return (probabilities @ self.costs).argmin(axis=-1)

    def labels(self, positions: Array) -> Array:
        """The actions at these positions."""
        return label_index(self.actions).to_numpy()[positions]

    def table(self, probabilities: Array, index: Any = None) -> pd.DataFrame:
        """Each row's best action, and the risk of every action."""
        risks = probabilities @ self.costs
        table = pd.DataFrame(risks, index, [f"risk[{action}]" for action in self.actions])
        table.insert(0, "action", self.labels(risks.argmin(axis=1)))
        return table

    def among_classes(self) -> "Loss":
        """The loss of naming a class: these costs if every class is an action, else 0-1."""
        if self.actions[: len(self.classes)] != self.classes:
            return as_loss(None, self.classes)
        return Loss(self.classes, self.classes, self.costs[:, : len(self.classes)])

    def as_dict(self) -> dict[Label, dict[Label, float]]:
        rows = (dict(zip(self.actions, row, strict=True)) for row in self.costs.tolist())
        return dict(zip(self.classes, rows, strict=True))

    def likelihood_ratio_threshold(self, class_prior: Array, favoured: Any = None) -> float:
        """The likelihood ratio above which to decide ``favoured``, by default the first class."""
        if len(self.classes) != 2 or self.actions != self.classes:
            raise UndefinedError(
                "One threshold needs two classes that are also the only actions, but the actions "
                f"are {listing(self.actions)}. Use decide."
            )
        favoured = None if favoured is None else plain(favoured)
        if favoured is not None and favoured not in self.classes:
            raise OptionError(
                f"{show(favoured)} is not a class. Choose from {listing(self.classes)}."
            )
        regrets = np.diagonal(self.costs[:, ::-1]) - np.diagonal(self.costs)
        if np.any(regrets <= 0):
            raise UndefinedError(
                "A threshold needs each mistake to cost more than the right answer."
            )
        own, other = regrets * class_prior
        if favoured == self.classes[1]:
            own, other = other, own
        return float(other / own) if own else np.inf


def as_loss(loss: Any, classes: Sequence[Label]) -> Loss:
    """A user's loss, matched to the classes by label. None is the 0-1 loss."""
    classes = tuple(classes)
    if loss is None:
        return Loss(classes, classes, 1 - np.eye(len(classes)))
    if isinstance(loss, pd.DataFrame):
        unique_labels(loss.columns, "The actions")
        loss = pd.Series([row.dropna() for _, row in loss.iterrows()], loss.index)
    elif isinstance(loss, np.ndarray | list | tuple):
        if np.asarray(loss, dtype=object).shape != (len(classes),) * 2:
            raise OptionError(
                f"A loss without labels must be square, in the order {listing(classes)}. {FORM}"
            )
        loss = {
            true: dict(zip(classes, row, strict=True))
            for true, row in zip(classes, loss, strict=True)
        }
    elif not isinstance(loss, Mapping):
        raise OptionError(f"{show(loss)} is not a loss. {FORM}")
    rows = []
    for true, row in zip(classes, by_class(loss, classes, "The loss"), strict=True):
        if not isinstance(row, Mapping | pd.Series):
            raise OptionError(f"The loss of {show(true)} is {show(row)}. {FORM}")
        rows.append({plain(action): cost for action, cost in row.items()})
    named = dict.fromkeys(action for row in rows for action in row)
    # A cost of a class for itself is left out only where classes are actions, and then all are.
    implied = any(
        true in named and true not in row for true, row in zip(classes, rows, strict=True)
    )
    first = [label for label in classes if implied or label in named]
    actions = unique_labels(dict.fromkeys([*first, *named]), "As text, the actions")
    if not actions:
        raise OptionError(f"The loss has no actions. {FORM}")
    costs = [
        [_cost(row, true, action) for action in actions]
        for true, row in zip(classes, rows, strict=True)
    ]
    return Loss(classes, actions, np.array(costs))


def _cost(row: dict[Label, Any], true: Label, action: Label) -> float:
    if action not in row and action != true:
        raise OptionError(
            f"The loss has no cost for the action {show(action)} when the class is {show(true)}. "
            "Add it, or check the spelling: only a class's cost for itself may be left out."
        )
    cost = row.get(action, 0.0)
    if not isinstance(cost, numbers.Real) or not np.isfinite(float(cost)):
        raise OptionError(
            f"The cost of {show(action)} when the class is {show(true)} must be a finite number, "
            f"not {show(cost)}."
        )
    return float(cost)


def decide(
    probabilities: TableLike,
    loss: LossLike | None = None,
    classes: Iterable[LabelLike] | None = None,
) -> pd.DataFrame:
    """Choose the action of least expected loss, from any classifier's probabilities.

    Parameters
    ----------
    probabilities : DataFrame, dict, Series or array_like of shape (rows, classes)
        A column for each class, and rows that sum to 1. A dict of numbers, a Series, a flat list or
        the answer to a network's query is one row.
    loss : dict, DataFrame or array_like of shape (classes, classes), optional
        ``{true class: {action: cost}}``, or a table with a row for each true class. An action need
        not be a class. By default every error costs 1.
    classes : list of labels, optional
        An array's column labels, such as ``classifier.classes_``. By default 0, 1, ...

    Returns
    -------
    DataFrame
        Each row's ``action``, and ``risk[<action>]``, the expected loss of each action.

    Examples
    --------
    >>> loss = {"ill": {"well": 10, "refer": 0.5}, "well": {"ill": 1, "refer": 0.5}}
    >>> decide({"ill": 0.2, "well": 0.8}, loss).to_dict("records")
    [{'action': 'refer', 'risk[ill]': 0.8, 'risk[well]': 2.0, 'risk[refer]': 0.5}]
    """
    if isinstance(probabilities, pd.DataFrame) and "probability" in list(probabilities.columns[:1]):
        probabilities = probabilities["probability"]  # the answer to a network's query
    frame, values = class_table(probabilities, classes, "Probabilities")
    totals = values.sum(axis=1)
    for row in np.flatnonzero(abs(totals - 1) > 10 * SUM_TOLERANCE)[:1]:
        raise DataError(
            f"The probabilities of row {show(frame.index[row])} sum to {totals[row]:.8g}, not 1. "
            "Give one column for each class."
        )
    try:
        matched = as_loss(loss, unique_labels(frame.columns, "The classes"))
    except OptionError as error:
        if has_names(frame):
            raise
        raise OptionError(f"{error} To label an array's columns, pass classes=.") from None
    return matched.table(values, frame.index)
