"""Bambi's graph for new rows: its own ``build``, on a copy whose terms hold those rows."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.data.containers import as_frame
from bayesmodels.data.labels import Label, plain
from bayesmodels.errors import BayesModelsError, DataError, OptionError, listing, show
from bayesmodels.models.pymc_model.graph_edits import free_shapes
from bayesmodels.models.pymc_model.new_data import NewData, NewRows

UNSEEN = "EVAL_UNSEEN_CATEGORIES"


def name_of(term: Any) -> str:
    return str(term.alias or term.name)


def build(model: Any) -> Any:
    """A Bambi model with its graph."""
    if lazy.pm.Model.get_context(error_if_none=False) is not None:
        raise OptionError(
            "Bambi would build its variables into the enclosing pm.Model. Do this outside the "
            "with block."
        )
    with lazy.graph_settings():
        model.build()
    return model


@contextmanager
def _setting(config: Any, key: str, value: Any) -> Iterator[None]:
    before, config[key] = config[key], value
    try:
        yield
    finally:
        config[key] = before


@dataclass(frozen=True, eq=False)
class Formula(NewData):
    """A Bambi model as it was when it was wrapped. ``state`` is never written to a file.

    Attributes
    ----------
    centred, turned : for an intercept and for an effect, the fitted variable that stands for it
    """

    state: bytes
    centred: dict[str, str] = field(default_factory=dict)
    turned: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any) -> Self:
        """A formula holds on to its caller's whole namespace, of which it keeps what it names."""
        words = set(re.findall(r"\w+", " ".join(model.formula.get_all_formulas())))
        words -= set(map(str, model.data.columns))
        environment = lazy.formulae.environment.Environment

        class Pickler(cloudpickle.Pickler):
            def reducer_override(self, value: Any) -> Any:
                if value is model.backend:
                    return type(None), ()
                if isinstance(value, environment):
                    known = value.namespace
                    return environment, ([{name: known[name] for name in words if name in known}],)
                return super().reducer_override(value)

        Pickler(stream := io.BytesIO()).dump(model)
        return cls(stream.getvalue())

    def built(self) -> Any:
        return build(self._copy())

    def _copy(self) -> Any:
        with lazy.graph_settings():
            return cloudpickle.loads(self.state)

    def rows(self, new: Any, name: str | None, is_observed: bool) -> NewRows:
        model = self._copy()
        response = model.response_term
        if name not in (None, name_of(response)):
            raise OptionError(
                f"The model's outcome is {show(name_of(response))}, not {show(name)}."
            )
        given = _table(model, new, is_observed)
        # Bambi squeezes its arrays, so a single row is built twice.
        table, classes = given.iloc[[0, 0]] if len(given) == 1 else given, _classes(model)
        try:
            with _setting(lazy.formulae.config, UNSEEN, "error"), np.errstate(all="ignore"):
                is_new = _fill_predictors(model, table)
                _fill_response(model, table, is_observed, classes)
        except BayesModelsError:
            raise
        except (ValueError, TypeError, KeyError) as error:
            raise DataError(
                f"The new rows do not fit the formula: {error} Give each column the type and the "
                "levels that it had."
            ) from error
        model.center_predictors = False
        with lazy.graph_settings(), _setting(lazy.bambi.config, "SPARSE_DOT", False):
            graph = build(model).backend.model
            shapes = free_shapes(graph)
            (variable,) = graph.observed_RVs
            observed = graph.rvs_to_values[variable].eval(mode="FAST_COMPILE")
        if observed.dtype.kind != "f" and response.data.ndim == 1 and np.any(response.data % 1):
            raise DataError(
                f"{name_of(response)} has fractions, and its family takes whole numbers."
            )
        return NewRows(
            name_of(response),
            variable,
            (len(given), *observed.shape[1:]),
            {v.name: (v, shapes[v.name]) for v in graph.free_RVs},
            given.index,
            is_new[: len(given)],
            observed,
            classes,
            fitted_as=self.centred | self.turned,
            values_from=self.turned,
        )


def _table(model: Any, new: Any, is_observed: bool) -> pd.DataFrame:
    """With every column that the formula needs, and no gaps in those."""
    table, response = as_frame(new, "The new rows"), model.response_term.term
    names = {
        name
        for each in model.conditional_parameters.values()
        for term in each.terms.values()
        for name in term.term.var_names
    }
    if is_observed or getattr(model.family, "KIND", "") == "Multivariate":
        names |= response.var_names
    elif response.kind == "proportion":
        names |= {getattr(response.components[0].call.args[1], "name", None)}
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


def _fill_predictors(model: Any, table: pd.DataFrame) -> Array:
    """Put the rows into each term. The result says which of them are in a new group."""
    is_new, changes = np.zeros(len(table), bool), list[tuple[Any, str, Any]]()
    for each in model.conditional_parameters.values():
        for term in (*each.common_terms.values(), *each.offset_terms.values()):
            changes.append((term, "data", np.squeeze(_columns(term.term, table))))
        for term in each.group_specific_terms.values():
            positions = _groups(term.term.factor, count := len(term.groups), table)
            added = [f"new group {at}" for at in range(positions.max() + 1 - count)]
            changes += [
                (term, "group_index", positions),
                (term.term, "groups", [*term.groups, *added]),
                (term.term.expr, "data", _columns(term.term.expr, table)),
            ]
            is_new |= ~np.isin(positions, term.group_index)
    for change in changes:  # only now, as terms share their parts
        setattr(*change)
    return is_new


def _columns(term: Any, table: pd.DataFrame) -> Array:
    values = np.asarray(term.eval_new_data(table), float)
    if (bad := ~np.isfinite(values).reshape(len(table), -1).all(axis=1)).any():
        raise DataError(
            f"{term.name} is not finite in row {show(table.index[bad.argmax()])}. Leave it out."
        )
    return values


def _groups(factor: Any, count: int, table: pd.DataFrame) -> Array:
    """Each row's position among the ``count`` fitted groups. New ones follow, each apart."""
    labels, is_new = {}, np.zeros(len(table), bool)
    for part in factor.components:
        own = part.call.eval(table, part.env) if hasattr(part, "call") else table[part.name]
        is_boxed = isinstance(own, lazy.formulae.categorical.CategoricalBox)
        labels[part.name] = own = np.asarray(own.data if is_boxed else own, object)
        unknown, known = {*own} - {*part.levels}, {str(level): level for level in part.levels}
        for label in (each for each in unknown if str(each) in known):
            raise DataError(
                f"{part.name} has {label!r}, where the fitted data have {known[str(label)]!r}. "
                "Give the column the type that it had."
            )
        is_new |= [each in unknown for each in own]
    codes = pd.DataFrame(labels).groupby(list(labels), sort=False).ngroup().to_numpy()
    first = np.unique(codes, return_index=True)[1]
    positions = count + is_new[first].cumsum() - 1
    if len(fitted := first[~is_new[first]]):
        dummies = np.reshape(factor.eval_new_data(table.iloc[fitted]), (len(fitted), -1))
        positions[~is_new[first]] = dummies.argmax(axis=1)
    return np.asarray(positions[codes])


def _classes(model: Any) -> tuple[Label, ...] | None:
    """The user's labels for the codes 0, 1, ... of a categorical outcome."""
    response = model.response_term
    names = [name for name in model.data.columns if name in response.term.var_names]
    if not response.categorical:
        is_flag = len(names) == 1 and pd.api.types.is_bool_dtype(model.data[names[0]])
        return (False, True) if is_flag else None
    seen = {str(each): plain(each) for each in model.data[names[0]].dropna().unique()}
    if response.success is None:
        return tuple(seen.get(str(level), level) for level in response.levels)
    success = seen.pop(str(response.success), response.success)
    return (next(iter(seen.values())) if len(seen) == 1 else f"not {success}"), success


def _fill_response(model: Any, table: pd.DataFrame, is_observed: bool, classes: Any) -> None:
    """Unless ``is_observed``, with stand-ins, and without censoring, truncation and weights."""
    response = model.response_term
    term, (part,) = response.term, response.term.components
    values = np.repeat(np.asarray(term.data)[:1], len(table), axis=0)
    if term.kind == "proportion":
        values[:, 0], values[:, 1] = 0, part.eval_new_data(table)
        values = response.evaluate_new_data(table) if is_observed else values
    elif is_observed and response.categorical:
        (name,) = (each for each in table.columns if each in term.var_names)
        if unknown := {*table[name]} - {*model.data[name]}:
            raise DataError(
                f"{name} has {listing(unknown)}, which the fitted data have not. Use "
                f"{listing(classes)}."
            )
        texts = table[name].astype(str).to_numpy(str)
        levels = np.array(part.reference if term.levels is None else term.levels, str)
        values = np.equal.outer(texts, levels).astype(int)
    elif is_observed or getattr(model.family, "KIND", "") == "Multivariate":
        values = _columns(term, table)
    elif response.is_censored or response.is_truncated or response.is_weighted:
        response.is_censored = response.is_truncated = response.is_weighted = False
        values = values[:, 0]
    term.data = values
