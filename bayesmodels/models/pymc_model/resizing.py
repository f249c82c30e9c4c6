"""A user's graph made again around new data, with room for the effects of new groups."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.errors import DataError, listing
from bayesmodels.models.pymc_model import ties
from bayesmodels.models.pymc_model.fitted_rows import (
    ROW_BY_ROW,
    FittedRows,
    evaluated,
    log_densities,
)
from bayesmodels.models.pymc_model.hierarchy import reached
from bayesmodels.models.pymc_model.new_data import NewRows, Shape

INDEXING = ("Subtensor", "AdvancedSubtensor")


class Lookup(NamedTuple):
    """The ``result`` of taking, along an axis of a ``table``, the positions in an ``index``."""

    result: Tensor
    table: Tensor
    axis: int
    index: Tensor


class Resizing:
    """For one ``outcome``. ``shapes`` are the fitted ones, and ``given`` the new values.

    The rows are along the first axis of the outcome, and of whatever is as long as that.
    """

    def __init__(
        self,
        model: Any,
        shapes: Mapping[str, Shape],
        latent: Collection[str],
        outcome: Tensor,
        given: Mapping[Tensor, Array],
    ) -> None:
        self.model, self.shapes, self.outcome = model, shapes, outcome
        self.latent = [each for each in model.free_RVs if each.name in latent]
        self.used = reached(model, list(outcome.owner.inputs))
        old = {each: each.get_value().shape for each in model.data_vars}
        old |= {each: shapes[each.name] for each in model.observed_RVs}
        self.old_rows = old[outcome][:1]
        by_row = [each for each, shape in old.items() if shape and shape[:1] == self.old_rows]
        lengths = {v.name: len(given[v]) for v in by_row if v in given and given[v].ndim}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{name} has {count}" for name, count in lengths.items())
            raise DataError(f"The new data differ in their rows: {counts}. Give each as many.")
        self.new_rows = tuple(lengths.values())[:1] or self.old_rows
        self.given = {
            each: own if own.ndim else np.full(self._resized(old[each]), own)
            for each, own in given.items()
        }
        self.observed = self.given.pop(outcome, None)
        self.has_new_rows = any(each in self.given and each in self.used for each in by_row)
        lacking = [each.name for each in by_row if each in self.used and each not in given]
        if lacking and self.new_rows != self.old_rows:
            raise DataError(
                f"The new rows need values of {listing(lacking)} too. One number serves all."
            )
        point = self._somewhere(shapes)
        self.fitted = FittedRows(model, outcome, point, self.latent, by_row, self.given)

    def rows(self, index: pd.Index | None) -> NewRows:
        self._require_same_groups()
        shapes, is_new, tables = self._with_new_groups()
        by_row = self._effects_by_row()
        shapes |= {name: self._resized(shapes[name]) for name in by_row}
        found = self._rebuilt(shapes, by_row)
        now = {each: found.get(each, each) for each in (*self.model.basic_RVs, *tables)}
        point = self._somewhere(shapes)
        values = {now[k]: own for k, own in point.items() if k not in self.given}
        shapes[self.outcome.name] = shape = self._resized(shapes[self.outcome.name])
        for each in (v for v in (self.outcome, *self.latent) if v in found):
            _require_shape(now[each], shapes[each.name], values)
        ties.require_untied_rows(self.fitted)
        for table in tables:
            (after,) = evaluated([now[table]], values)
            _require_kept(self.fitted.value(table), after)
        grown = [v for v in self.latent if v in found and v.name not in by_row]
        for each in grown:
            before = log_densities(each, self.fitted.values[each], self.fitted.values)
            _require_kept(before, log_densities(now[each], values[now[each]], values))
        ties.require_untied_groups(self.fitted, self.given | {k: point[k] for k in grown})
        if self.observed is not None and self.observed.shape != shape:
            raise DataError(
                f"{self.outcome.name} needs the shape {shape}, not {self.observed.shape}."
            )
        used = set(lazy.pytensor.graph.traversal.ancestors([now[self.outcome]]))
        free = {v.name: (now[v], shapes[v.name]) for v in self.model.free_RVs if now[v] in used}
        if index is None or (len(index),) != self.new_rows:
            index = pd.RangeIndex(shape[0] if shape else 1)
        is_new = np.ravel(is_new | bool(by_row))
        name, variable = self.outcome.name, now[self.outcome]
        return NewRows(name, variable, shape, free, index, is_new, self.observed, by_row=by_row)

    def _resized(self, shape: Shape) -> Shape:
        return (*self.new_rows, *shape[1:]) if shape[:1] == self.old_rows else shape

    def _somewhere(self, shapes: Mapping[str, Shape]) -> dict[Tensor, Array]:
        """Arbitrary values of the variables. A longer array begins as the shorter one does."""
        found = {}
        for each in self.model.basic_RVs:
            if each is not self.outcome:
                places = np.indices(shapes[each.name]).T @ np.sqrt(2 + np.arange(each.ndim))
                found[each] = np.asarray(0.5 + np.sin(places.T) ** 2 / 4, each.dtype)
        return found

    def _require_same_groups(self) -> None:
        """A fitted effect stays as it is, so other data in its distribution would do nothing."""
        for effect in self.latent:
            for each in reached(self.model, list(effect.owner.inputs)) & self.given.keys():
                old, new = each.get_value(), self.given[each]
                is_kept = old.ndim and np.array_equal(old, new[: len(old)])
                if not (
                    is_kept or np.array_equal(old, new) or effect.name in self._effects_by_row()
                ):
                    raise DataError(
                        f"{each.name} bears on the fitted effects {effect.name}, which other "
                        "values would not move. Keep its fitted ones, and add those of new groups."
                    )

    def _lookups(self, *outcomes: Tensor) -> Iterator[Lookup]:
        """Those whose positions come from containers."""
        for node in lazy.pytensor.graph.traversal.toposort(outcomes):
            if type(node.op).__name__ in INDEXING:
                table, *indexes = node.inputs
                for axis, entry in enumerate(getattr(node.op, "idx_list", (0,))):
                    if isinstance(entry, slice) or indexes[entry].dtype == "bool":
                        continue
                    sources = reached(self.model, [indexes[entry]])
                    is_fixed = sources.isdisjoint(self.model.free_RVs)
                    if is_fixed and sources.intersection(self.model.data_vars):
                        yield Lookup(node.outputs[0], table, axis, indexes[entry])

    def _seen(self, effects: list[Tensor], length: int) -> Array:
        """The positions among these effects that a fitted row of any outcome has."""
        seen = [
            self.fitted.value(index).ravel()
            for _, table, axis, index in self._lookups(*self.model.observed_RVs)
            if reached(self.model, [table]).issuperset(effects)
            and self.fitted.value(table.shape)[axis] == length
        ]
        return np.concatenate(seen)

    def _with_new_groups(self) -> tuple[dict[str, Shape], Array, list[Tensor]]:
        """The variables' shapes, the rows in new groups, and the tables that have grown."""
        shapes, is_new, tables = dict(self.shapes), np.zeros(self.new_rows, bool), []
        for _, table, axis, index in self._lookups(self.outcome):
            names = [each.name for each in reached(self.model, [index]) if each in self.given]
            (positions,), old = evaluated([index], self.given), self.fitted.value(index)
            if positions.min() < 0 <= old.min():
                raise DataError(
                    f"{listing(names)} gives the position {positions.min()}, as pandas codes an "
                    "unknown label. Number new groups on from the last fitted one."
                )
            length = int(self.fitted.value(table.shape)[axis])
            sources = reached(self.model, [table])
            effects = [
                v for v in self.latent if v in sources and length in _batch(v, self.shapes[v.name])
            ]
            if effects and positions.shape[:1] == self.new_rows:
                is_seen = np.isin(positions, self._seen(effects, length))
                is_new |= ~is_seen.reshape(*self.new_rows, -1).all(axis=-1)
            if not effects and not sources.isdisjoint(self.given):
                length = int(evaluated([table.shape], self.fitted.values | self.given)[0][axis])
            if not len(new := np.unique(positions[positions >= length])):
                continue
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
                own, fitted = list(shapes[each.name]), self.shapes[each.name]
                at = axis if fitted[axis : axis + 1] == (length,) else fitted.index(length)
                own[at] = max(own[at], int(new[-1]) + 1)
                shapes[each.name] = tuple(own)
            tables.append(table)
        return shapes, is_new, tables

    def _effects_by_row(self) -> tuple[str, ...]:
        """The latent variables that give each row an effect of its own, with no lookup."""
        inputs = list(self.outcome.owner.inputs)
        lookups = [each.result for each in self._lookups(self.outcome)]
        direct = reached(self.model, inputs, lookups) if self.has_new_rows else set()
        found = [v for v in self.latent if v in direct and self.shapes[v.name][:1] == self.old_rows]
        mixing = [
            own
            for each in direct - {*lookups, *self.model.basic_RVs}
            if each.owner
            and type(each.owner.op).__name__ not in ROW_BY_ROW
            and not isinstance(each.owner.op, lazy.pytensor.tensor.random.op.RNGConsumerOp)
            for own in reached(self.model, [each])
        ]
        for each in (v for v in found if v in mixing or not _batch(v, self.shapes[v.name])):
            raise DataError(
                f"The latent {each.name} ties the fitted rows together, as a walk or a Gaussian "
                "process does, so it has no values for new ones. Predict with PyMC, from fit.idata."
            )
        return tuple(each.name for each in found)

    def _rebuilt(
        self, shapes: Mapping[str, Shape], by_row: Collection[str]
    ) -> dict[Tensor, Tensor]:
        """Each tensor's counterpart. Distributions have their sizes in them, so each is resized."""
        pytensor, free = lazy.pytensor, self.model.free_RVs
        values = self.given | self.fitted.summaries
        found = {each: lazy.pt.constant(own) for each, own in values.items()}
        own = set(pytensor.graph.traversal.ancestors([self.outcome], blockers=free))
        effects = (
            v for v in self.latent if v.name in by_row or shapes[v.name] != self.shapes[v.name]
        )
        kept = set(free) - set(effects)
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
                shape = tuple(self.fitted.value(variable.shape).tolist())
                shape = self._resized(shape) if variable in own else shape
            like = pytensor.graph.Apply(node.op, inputs, [each.type() for each in node.outputs])
            resize = lazy.pm.distributions.shape_utils.change_dist_size
            found[variable] = resize(like.default_output(), _batch(variable, shape))
            found[variable].name = variable.name
        return found


def _require_kept(before: Array, after: Array) -> None:
    """``after`` is with the new groups, so it must be longer, and begin as ``before`` does."""
    kept = after[tuple(map(slice, before.shape))]
    if before.shape == after.shape or not np.allclose(before, kept, equal_nan=True):
        raise DataError(
            "In this model a new group would change the fitted groups' effects, or get none. "
            "Predict the fitted groups, or draw each effect on its own."
        )


def _require_shape(variable: Tensor, shape: Shape, values: Mapping[Tensor, Array]) -> None:
    """Its parameters must not have more rows than it has, as a fitted array would give them."""
    logs = log_densities(variable, np.zeros(shape, variable.dtype), values)
    if logs.shape != shape[: logs.ndim]:
        raise ValueError(f"{variable.name} has the shape {shape}, and its parameters {logs.shape}")


def _batch(variable: Tensor, shape: Shape) -> Shape:
    """The axes along which a distribution is drawn independently."""
    return shape[: len(shape) - (variable.owner.op.ndim_supp or 0)]
