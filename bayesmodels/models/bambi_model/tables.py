"""A table of new rows for a formula, beside the fitted one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, agree
from bayesmodels.data.containers import as_frame
from bayesmodels.errors import DataError, listing, show


class Tables(NamedTuple):
    fitted: pd.DataFrame
    new: pd.DataFrame

    def among_the_fitted(self, term: Any, evaluate: Callable[[pd.DataFrame], Any]) -> Array:
        """A term's values at the new rows, which must be the same in any company.

        A formula remembers the data for ``center()`` and its like. Any other function would take
        its mean, or its first level, from the new rows alone.
        """
        names, count = [name for name in self.fitted if name in term.var_names], len(self.new)
        if not (names and any(hasattr(v, "call") for v in getattr(term, "components", [term]))):
            return np.asarray(evaluate(self.new))
        own = self.fitted[names].dtypes.items()
        levels = {k: v for k, v in own if v == "category" and self.new[k].isin(v.categories).all()}
        new = self.new[names].astype(levels)
        stack = pd.concat([new, self.fitted[names], new], ignore_index=True).infer_objects()
        before, fitted, after = np.split(np.asarray(evaluate(stack)), [count, -count])
        if not (
            _agree(before, after) and _agree(fitted, np.asarray(evaluate(stack[count:-count])))
        ):
            raise DataError(
                f"{term.name} is made from several rows together, so new rows would change what "
                "it means. Use center() or scale(), or make it a column of the data."
            )
        return after


def _agree(first: Array, second: Array) -> bool:
    if first.dtype.kind != "f":
        return np.array_equal(first, second)
    return agree(first, second, float(np.finfo(first.dtype).eps) ** 0.75)


def _predictors(model: Any) -> set[str]:
    parts = model.conditional_parameters.values()
    return {name for each in parts for term in each.terms.values() for name in term.term.var_names}


def fitted_table(model: Any) -> pd.DataFrame:
    """The columns that the formulas name, in the rows that have them all."""
    names = _predictors(model) | model.response_term.term.var_names
    return pd.DataFrame(model.data[[name for name in model.data if name in names]].dropna())


def require_same_rows(model: Any) -> None:
    """Under ``dropna=True``, Bambi drops rows for each formula apart."""
    table = fitted_table(model)
    terms = (term for each in model.conditional_parameters.values() for term in each.terms.values())
    if any(np.shape(each.term.data)[0] != len(table) for each in (model.response_term, *terms)):
        raise DataError(
            "Bambi has dropped other rows for one formula than for another, so their rows no "
            f"longer match. Make the model from data.dropna(subset={list(table.columns)})."
        )


def new_table(model: Any, new: Any, is_observed: bool) -> pd.DataFrame:
    """With every column that the formula needs, and no gaps in those."""
    table, response = as_frame(new, "The new rows"), model.response_term.term
    names = _predictors(model)
    if is_observed or getattr(model.family, "KIND", "") == "Multivariate":
        names |= response.var_names
    elif response.kind == "proportion":
        names |= {getattr(response.components[0].call.args[1], "name", "")}
    needed = [name for name in model.data.columns if name in names]
    if lacking := [name for name in needed if name not in table.columns]:
        raise DataError(
            f"The new rows lack the column {listing(lacking)}. They need {listing(needed)}."
        )
    if not len(table) or not table.columns.is_unique:
        raise DataError("The new data have no rows, or two columns of one name. Check the table.")
    for name in needed:
        if (gaps := table[name].isna().to_numpy()).any():
            raise DataError(
                f"Row {show(table.index[gaps.argmax()])} has no {name}. Leave such rows out."
            )
    return table
