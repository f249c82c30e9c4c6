"""Bambi's graph for new rows: its own ``build``, on a copy whose terms hold those rows."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.data.labels import Label, plain
from bayesmodels.errors import BayesModelsError, DataError, OptionError, listing, show
from bayesmodels.models.bambi_model.tables import Tables, fitted_table, new_table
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
    for each in model.conditional_parameters.values():
        for name in (name for name in map(name_of, each.terms.values()) if "/" in name):
            raise OptionError(
                f"PyMC takes no slash in a name, as in {show(name)}. Make that term a column of "
                "the data, or multiply in place of dividing."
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
        given = new_table(model, new, is_observed)
        # Bambi squeezes its arrays, so a single row is built twice.
        tables = Tables(fitted_table(model), given.iloc[[0, 0]] if len(given) == 1 else given)
        classes = _classes(model)
        try:
            with _setting(lazy.formulae.config, UNSEEN, "error"), np.errstate(all="ignore"):
                is_new = _fill_predictors(model, tables)
                _fill_response(model, tables, is_observed, classes)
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


def _fill_predictors(model: Any, tables: Tables) -> Array:
    """Put the rows into each term. The result says which of them are in a new group."""
    is_new, changes = np.zeros(len(tables.new), bool), list[tuple[Any, str, Any]]()
    for each in model.conditional_parameters.values():
        for term in (*each.common_terms.values(), *each.offset_terms.values()):
            changes.append((term, "data", np.squeeze(_columns(term.term, tables))))
        for term in each.group_specific_terms.values():
            positions = _groups(term.term.factor, count := len(term.groups), tables)
            added = [f"new group {at}" for at in range(positions.max() + 1 - count)]
            changes += [
                (term, "group_index", positions),
                (term.term, "groups", [*term.groups, *added]),
                (term.term.expr, "data", _columns(term.term.expr, tables)),
            ]
            is_new |= ~np.isin(positions, term.group_index)
    for change in changes:  # only now, as terms share their parts
        setattr(*change)
    return is_new


def _columns(term: Any, tables: Tables, checked: int | None = None) -> Array:
    """The first ``checked`` columns must be finite; by default, all."""
    values = np.asarray(tables.among_the_fitted(term, term.eval_new_data), float)
    if (bad := ~np.isfinite(values).reshape(len(values), -1)[:, :checked].all(axis=1)).any():
        row = tables.new.index[bad.argmax()]
        raise DataError(f"{term.name} is not finite in row {show(row)}. Leave it out.")
    return values


def _labels(part: Any, table: pd.DataFrame) -> Array:
    own = part.call.eval(table, part.env) if hasattr(part, "call") else table[part.name]
    is_boxed = isinstance(own, lazy.formulae.categorical.CategoricalBox)
    return np.asarray(own.data if is_boxed else own, object)


def _groups(factor: Any, count: int, tables: Tables) -> Array:
    """Each row's position among the ``count`` fitted groups. New ones follow, each apart."""
    labels, is_new = {}, np.zeros(len(tables.new), bool)
    for part in factor.components:
        labels[part.name] = own = tables.among_the_fitted(part, partial(_labels, part))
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
        dummies = _columns(factor, tables._replace(new=tables.new.iloc[fitted])).reshape(
            len(fitted), -1
        )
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


def _fill_response(model: Any, tables: Tables, is_observed: bool, classes: Any) -> None:
    """Unless ``is_observed``, with stand-ins, and without censoring, truncation and weights."""
    response, table = model.response_term, tables.new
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
        has_bounds = response.is_truncated or response.is_constrained  # which may be infinite
        values = _columns(term, tables, 1 if has_bounds else None)
    elif response.is_censored or response.is_truncated or response.is_weighted:
        response.is_censored = response.is_truncated = response.is_weighted = False
        values = values[:, 0]
    term.data = values
