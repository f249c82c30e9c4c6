"""A user's graph at new values of its ``pm.Data``, with room for the effects of new groups."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.data.containers import row_index, unmasked
from bayesmodels.data.labels import Label
from bayesmodels.data.matching import check_rows_match, named_table
from bayesmodels.engine.backend import without_initial_values
from bayesmodels.errors import BayesModelsError, DataError, OptionError, listing, show, suggestion
from bayesmodels.models.pymc_model import graph_edits, hierarchy
from bayesmodels.models.pymc_model.batching import Function

type Shape = tuple[int, ...]

INDEXING = ("Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1")
MISFITS = (ValueError, TypeError, IndexError, AssertionError, NotImplementedError)


@dataclass(frozen=True, eq=False)
class NewRows:
    """An observed ``variable`` for new rows, as a graph of the free ones.

    Attributes
    ----------
    shape : of its values. The graph may have more rows, after those that count
    free : by name, each with its shape. New groups make that longer than the fitted one
    observed : its values, if they were asked for
    fitted_as, values_from : for a free variable, the name of the fitted one that has its shape, and
        that of the parameter that has its values, where those are not its own
    """

    name: str
    variable: Tensor
    shape: Shape
    free: dict[str, tuple[Tensor, Shape]]
    index: pd.Index
    in_new_group: Array
    observed: Array | None = None
    classes: tuple[Label, ...] | None = None
    fitted_as: dict[str, str] = field(default_factory=dict)
    values_from: dict[str, str] = field(default_factory=dict)


class NewData(ABC):
    @abstractmethod
    def rows(self, new: Any, name: str | None, is_observed: bool) -> NewRows:
        """``name`` chooses among several outcomes. If ``is_observed``, ``new`` has its values."""


@dataclass(frozen=True, eq=False)
class DataContainers(NewData):
    """``model`` is a copy whose data are not frozen."""

    model: Any
    shapes: dict[str, Shape]
    latent: tuple[str, ...]

    @classmethod
    def of(cls, model: Any, frozen: Any, latent: tuple[str, ...]) -> Self:
        shapes = frozen.eval_rv_shapes()
        own = {each.name: tuple(map(int, shapes[each.name])) for each in frozen.free_RVs}
        for each in frozen.observed_RVs:
            own[each.name] = frozen.rvs_to_values[each].eval(mode="FAST_COMPILE").shape
        return cls(without_initial_values(model).copy(), own, latent)

    def rows(self, new: Any, name: str | None, is_observed: bool) -> NewRows:
        with lazy.graph_settings(), np.errstate(all="ignore"):
            given, index = self._read(new)
            outcome = self._chosen(name)
            inputs = self._inputs(outcome, given, is_observed)
            try:
                return _Resizing(self, outcome, inputs).rows(index)
            except BayesModelsError:
                raise
            except MISFITS as error:
                raise DataError(
                    f"The new data do not fit the model ({str(error).splitlines()[0]}). Whatever "
                    "has a value for each row or group must be a pm.Data, and be given anew."
                ) from error

    def _names_of(self, observed: Tensor) -> list[str]:
        """Its own, and that of any container of its values."""
        found = lazy.pytensor.graph.traversal.ancestors([self.model.rvs_to_values[observed]])
        own = [each for each in found if each in self.model.data_vars]
        value = self.model.rvs_to_values[observed]
        is_plain = len(own) == 1 and np.array_equal(
            own[0].get_value(), value.eval(mode="FAST_COMPILE")
        )
        return [observed.name, *([own[0].name] if is_plain else [])]

    def _read(self, new: Any) -> tuple[dict[str, Any], pd.Index | None]:
        """A table may have other columns, but a dict no other keys."""
        known = [each.name for each in (*self.model.data_vars, *self.model.observed_RVs)]
        if not isinstance(new, Mapping):
            if (table := named_table(new)) is None or not (
                own := table.columns.intersection(known)
            ).size:
                raise OptionError(
                    f"New data must map any of {listing(known)} to values, not {show(new)}. A "
                    "predictor must be a pm.Data in the model."
                )
            new = {name: table[name] for name in own}
        for name in (each for each in new if each not in known):
            raise OptionError(f"The model has no pm.Data {show(name)}. {suggestion(name, known)}")
        check_rows_match(**new)
        indexes = (row_index(each) for each in new.values())
        return dict(new), next((each for each in indexes if each is not None), None)

    def _chosen(self, name: str | None) -> Tensor:
        names = [each.name for each in self.model.observed_RVs]
        if name is None and len(names) != 1:
            raise OptionError(
                f"Say which to predict, with outcome= one of {listing(names) or 'none'}."
            )
        if name is not None and name not in names:
            raise OptionError(f"The model does not observe {show(name)}. {suggestion(name, names)}")
        return self.model[name or names[0]]

    def _inputs(
        self, outcome: Tensor, given: Mapping[str, Any], is_observed: bool
    ) -> dict[Tensor, Array]:
        """The new values of containers, of other outcomes that this one leans on, and its own."""
        reached = hierarchy.reached(self.model, list(outcome.owner.inputs))
        found = {
            each: _numbers(each.name, given[each.name], each)
            for each in self.model.data_vars
            if each.name in given
        }
        for each in self.model.observed_RVs:
            if each in reached or (each is outcome and is_observed):
                names = self._names_of(each)
                if not (own := [name for name in names if name in given]):
                    raise OptionError(f"The new data need the values of {show(names[-1])} too.")
                found[each] = _numbers(own[0], given[own[0]], each)
        return found


def _numbers(name: str, given: Any, like: Tensor) -> Array:
    try:
        values = np.asarray(unmasked(given), float)
    except (ValueError, TypeError):
        raise DataError(
            f"{name} must be numbers, coded as the fitted data were, not {show(given)}."
        ) from None
    if np.isnan(values).any() or not values.size:
        raise DataError(f"{name} is empty or has missing values. Leave such rows out.")
    if not like.dtype.startswith("float") and np.any(values % 1 != 0):
        raise DataError(
            f"{name} holds whole numbers in the model, and {show(values[values % 1 != 0][0])} is "
            "none. Make it of floats there, if it may have fractions."
        )
    if values.ndim not in (0, like.ndim):
        raise DataError(
            f"{name} has {like.ndim} axes in the model, and the new values have {values.ndim}. "
            "Give them in its shape, with the rows first."
        )
    return values.astype(like.dtype if like.dtype.startswith("float") else np.int64)


class _Resizing:
    """One outcome's graph, made again around new values."""

    def __init__(self, source: DataContainers, outcome: Tensor, given: dict[Tensor, Array]) -> None:
        self.model, self.shapes, self.latent = source.model, source.shapes, source.latent
        self.outcome = outcome
        self._old = {each: each.get_value() for each in self.model.data_vars}
        shapes = {v: self._old[v].shape if v in self._old else self.shapes[v.name] for v in given}
        self.old_rows = self.shapes[outcome.name][:1]
        by_row = {
            v.name: own.shape[:1]
            for v, own in given.items()
            if own.ndim and shapes[v][:1] == self.old_rows
        }
        if len(set(by_row.values())) > 1:
            lengths = ", ".join(f"{name} has {own[0]}" for name, own in by_row.items())
            raise DataError(f"The new data differ in their rows: {lengths}. Give each as many.")
        self.new_rows = next(iter(by_row.values()), self.old_rows)
        self.given = {
            each: own if own.ndim else np.full(self._resized(shapes[each]), own)
            for each, own in given.items()
        }
        self.observed = self.given.pop(outcome, None)
        used = hierarchy.reached(self.model, list(outcome.owner.inputs))
        lacking = [
            v.name
            for v, own in self._old.items()
            if v in used and v not in given and own.shape[:1] == self.old_rows
        ]
        if lacking and self.new_rows != self.old_rows:
            raise DataError(
                f"The new rows need values of {listing(lacking)} too. One number serves all."
            )

    def _resized(self, shape: Shape) -> Shape:
        return (*self.new_rows, *shape[1:]) if shape[:1] == self.old_rows else shape

    def _evaluated(self, tensors: list[Tensor], values: Mapping[Tensor, Array]) -> list[Array]:
        constants = {key: lazy.pt.constant(own) for key, own in values.items()}
        return Function([], graph_edits.with_values(tensors, constants))()

    def _somewhere(self, shapes: Mapping[str, Shape]) -> dict[Tensor, Array]:
        """Arbitrary values of the variables. A longer array begins as the shorter one does."""
        found = {}
        for each in self.model.basic_RVs:
            if each is not self.outcome:
                places = np.indices(shapes[each.name]).T @ np.sqrt(2 + np.arange(each.ndim))
                found[each] = np.asarray(0.5 + np.sin(places.T) ** 2 / 4, each.dtype)
        return found

    def _lookups(self) -> Iterator[tuple[Tensor, int, Array, list[str]]]:
        """Each array of effects that new data index, its axis, the positions, and their names."""
        traversal = lazy.pytensor.graph.traversal
        for node in traversal.toposort([self.outcome]):
            if type(node.op).__name__ not in INDEXING:
                continue
            table, *indexes = node.inputs
            for axis, entry in enumerate(getattr(node.op, "idx_list", (0,))):
                if isinstance(entry, slice):
                    continue
                sources = hierarchy.reached(self.model, [indexes[entry]])
                names = [each.name for each in self.given if each in sources]
                if names and sources.isdisjoint(self.model.free_RVs):
                    (new,) = self._evaluated([indexes[entry]], self.given)
                    (old,) = self._evaluated([indexes[entry]], self._somewhere(self.shapes))
                    if new.min() < 0 <= old.min():
                        raise DataError(
                            f"{listing(names)} gives the position {new.min()}, as pandas codes an "
                            "unknown label. Number new groups on from the last fitted one."
                        )
                    yield table, axis, new, names

    def _with_new_groups(self) -> tuple[dict[str, Shape], Array, list[Tensor]]:
        """The free variables' shapes, the rows in new groups, and the arrays that have grown."""
        shapes, is_new, tables = dict(self.shapes), np.zeros(self.new_rows, bool), []
        for table, axis, positions, names in self._lookups():
            if table in self.given:
                continue
            length = int(self._evaluated([table.shape], self._somewhere(self.shapes))[0][axis])
            if not len(new := np.unique(positions[positions >= length])):
                continue
            effects = [
                each
                for each in hierarchy.reached(self.model, [table])
                if each.name in self.latent and length in _batch(each, self.shapes[each.name])
            ]
            if not effects or new[-1] != length + len(new) - 1:
                advice = (
                    f"Number new groups {length}, {length + 1} and so on, with no gap."
                    if effects
                    else "Only latent effects, drawn independently, can have new groups."
                )
                raise DataError(
                    f"{listing(names)} gives the position {new[-1]}, and the fit has 0 to "
                    f"{length - 1}. {advice}"
                )
            for each in effects:
                own, at = list(shapes[each.name]), self.shapes[each.name].index(length)
                at = axis if self.shapes[each.name][axis : axis + 1] == (length,) else at
                own[at] = max(own[at], int(new[-1]) + 1)
                shapes[each.name] = tuple(own)
            tables.append(table)
            if positions.shape[:1] == self.new_rows:
                is_new |= (positions >= length).reshape(*self.new_rows, -1).any(axis=-1)
        return shapes, is_new, tables

    def _rebuilt(self, shapes: Mapping[str, Shape]) -> dict[Tensor, Tensor]:
        """Each tensor's counterpart. Distributions have their sizes in them, so each is resized."""
        pytensor, found = lazy.pytensor, {k: lazy.pt.constant(v) for k, v in self.given.items()}
        old_values, free = self._somewhere(self.shapes), self.model.free_RVs
        own = set(pytensor.graph.traversal.ancestors([self.outcome], blockers=free))
        kept = [each for each in free if shapes[each.name] == self.shapes[each.name]]
        for node in pytensor.graph.traversal.toposort([self.outcome], blockers=[*found, *kept]):
            inputs = [found.get(each, each) for each in node.inputs]
            if not isinstance(node.op, pytensor.tensor.random.op.RNGConsumerOp):
                new = node.clone_with_new_inputs(inputs, strict=False).outputs
                found |= zip(node.outputs, new, strict=True)
                continue
            variable = node.default_output()
            if variable in free:
                shape = shapes[variable.name]
            else:
                shape = tuple(self._evaluated([variable.shape], old_values)[0].tolist())
                shape = self._resized(shape) if variable in own else shape
            like = pytensor.graph.Apply(node.op, inputs, [each.type() for each in node.outputs])
            resize = lazy.pm.distributions.shape_utils.change_dist_size
            found[variable] = resize(like.default_output(), _batch(variable, shape))
            found[variable].name = variable.name
        return found

    def rows(self, index: pd.Index | None) -> NewRows:
        shapes, is_new, tables = self._with_new_groups()
        found, shape = self._rebuilt(shapes), self._resized(self.shapes[self.outcome.name])
        variable, counterpart = found[self.outcome], lambda each: found.get(each, each)
        values = {counterpart(key): own for key, own in self._somewhere(shapes).items()}
        given = [each for each in variable.owner.inputs if isinstance(each, lazy.pt.TensorVariable)]
        self._evaluated(given, values)  # which raises if their shapes do not fit each other
        befores = self._evaluated(tables, self._somewhere(self.shapes))
        for before, after in zip(
            befores, self._evaluated([*map(counterpart, tables)], values), strict=True
        ):
            if before.shape == after.shape or not np.allclose(
                before, after[tuple(map(slice, before.shape))], equal_nan=True
            ):
                raise DataError(
                    "In this model a new group would change the fitted groups' effects, or get "
                    "none. Predict the fitted groups, or draw each effect on its own."
                )
        if self.observed is not None and self.observed.shape != shape:
            raise DataError(
                f"{self.outcome.name} needs the shape {shape}, not {self.observed.shape}."
            )
        used = set(lazy.pytensor.graph.traversal.ancestors([variable]))
        free = {
            each.name: (counterpart(each), shapes[each.name])
            for each in self.model.free_RVs
            if counterpart(each) in used
        }
        if index is None or (len(index),) != self.new_rows:
            index = pd.RangeIndex(shape[0] if shape else 1)
        return NewRows(
            self.outcome.name, variable, shape, free, index, np.ravel(is_new), self.observed
        )


def _batch(variable: Tensor, shape: Shape) -> Shape:
    """The axes along which a distribution is drawn independently."""
    return shape[: len(shape) - (variable.owner.op.ndim_supp or 0)]
