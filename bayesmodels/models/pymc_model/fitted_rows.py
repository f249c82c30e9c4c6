"""What a user's graph makes of all its fitted rows together, such as a predictor's mean."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.batching import Function
from bayesmodels.models.pymc_model.hierarchy import reached

ROW_BY_ROW = ("Elemwise", "DimShuffle", "ViewOp", "SpecifyShape")


class FittedRows:
    """The graph of an ``outcome``, at its fitted data and at arbitrary ``parameters``.

    ``by_row`` are the data that have a value for each row, and ``changed`` those that get new ones.
    """

    def __init__(
        self,
        model: Any,
        outcome: Tensor,
        parameters: Mapping[Tensor, Array],
        latent: Collection[Tensor],
        by_row: Collection[Tensor],
        changed: Collection[Tensor],
    ) -> None:
        self.model, self.outcome, self.latent = model, outcome, latent
        self.by_row, self.changed = by_row, set(changed)
        observed = {
            each: np.asarray(model.rvs_to_values[each].eval(mode="FAST_COMPILE"), each.dtype)
            for each in model.observed_RVs
        }
        self.observed = observed.pop(outcome)
        self.values = {**parameters, **observed, **{v: v.get_value() for v in model.data_vars}}
        self.nodes = list(lazy.pytensor.graph.traversal.toposort([outcome]))

    def value(self, tensor: Tensor) -> Array:
        return evaluated([tensor], self.values)[0]

    @cached_property
    def summaries(self) -> dict[Tensor, Array]:
        """Their fitted values. With any others, the coefficients would lose their meaning."""
        model, moving, totals = self.model, {*self.changed, *self.model.basic_RVs}, self._totals()
        results = (each for node in self.nodes for each in node.outputs) if totals else ()
        pairs = ((each, reached(model, [each], totals)) for each in results)
        own = [v for v, own in pairs if not own.isdisjoint(totals) and own.isdisjoint(moving)]
        kept = [*own, *self._counts()]
        return dict(zip(kept, evaluated(kept, self.values), strict=True)) if kept else {}

    @cached_property
    def _group_counts(self) -> set[int]:
        """The lengths of the latent effects, and of the arrays in which the rows are looked up."""
        lookups = [
            [node.inputs[0].shape, node.outputs[0].shape]
            for node in self.nodes
            if type(node.op).__name__ == "AdvancedSubtensor"
        ]
        shapes = iter(evaluated([each for pair in lookups for each in pair], self.values))
        rows, latent = self.observed.shape[:1], (self.values[each].shape for each in self.latent)
        tables = (old for old, new in zip(shapes, shapes, strict=True) if tuple(new[:1]) == rows)
        return {int(each[0]) for each in (*tables, *latent) if len(each)} - {*rows}

    @cached_property
    def by_group(self) -> set[Tensor]:
        data = (each for each in self.model.data_vars if each.ndim)
        return {each for each in data if len(self.values[each]) in self._group_counts}

    def _totals(self) -> list[Tensor]:
        """The steps that take the rows' or the groups' data, and do not grow with those."""

        def is_of_data(tensor: Tensor) -> bool:
            sources = reached(self.model, [tensor])
            return not sources.isdisjoint(self.changed) and sources.isdisjoint(self.model.free_RVs)

        steps = [
            (before, after)
            for node in self.nodes
            if type(node.op).__name__ not in ROW_BY_ROW
            for after in node.outputs
            for before in node.inputs
            if isinstance(after, lazy.pt.TensorVariable)
            and is_of_data(after)
            and is_of_data(before)
            if isinstance(before, lazy.pt.TensorVariable)
        ]
        rows = self.observed.shape[:1]
        of_rows = self._losing(steps, self.by_row, {*rows})
        if self.changed.isdisjoint(self.by_group):
            return of_rows
        of_groups = self._losing(steps, self.by_group, self._group_counts)
        shapes, lengths = evaluated([v.shape for v in of_groups], self.values), self._group_counts
        looked_up = (not {*rows, *lengths}.isdisjoint(each[:1]) for each in shapes)
        return [*of_rows, *(v for v, is_so in zip(of_groups, looked_up, strict=True) if not is_so)]

    def _losing(
        self, steps: list[tuple[Tensor, Tensor]], data: Collection[Tensor], lengths: set[int]
    ) -> list[Tensor]:
        """The results that have lost the first axis of ``data``, which has one of ``lengths``."""
        shapes = [each.shape for step in steps for each in step]
        found = [tuple(each) for each in evaluated(shapes, self.values)]
        doubled = [tuple(each) for each in self._doubled(shapes, data)] or found
        totals = []
        for at, (_, step) in enumerate(steps):
            (before, after), (longer, then) = (own[2 * at : 2 * at + 2] for own in (found, doubled))
            has_rows, is_short = not lengths.isdisjoint(before[:1]), lengths.isdisjoint(after[:1])
            if isinstance(step.owner.op, lazy.pytensor.tensor.elemwise.CAReduce):
                loses_rows = 0 in (step.owner.op.axis or (0,))
            else:
                loses_rows = {*after} <= {1, *before[1:]} and is_short
            stays = longer != before and then == after and (is_short or len(after) < len(before))
            totals += [step] if stays or (has_rows and loses_rows) else []
        return totals

    def _counts(self) -> list[Tensor]:
        """The number of rows or groups where it enters arithmetic, as in ``t / t.shape[0]``."""
        model, listed = self.model, {*self.by_row, *self.by_group}

        def has_values(tensors: list[Tensor]) -> bool:
            return not reached(model, tensors).isdisjoint([*model.data_vars, *model.basic_RVs])

        ancestors = lazy.pytensor.graph.traversal.ancestors
        sizes = [
            each
            for node in self.nodes
            if type(node.op).__name__ == "Elemwise" and has_values(node.inputs)
            for each in node.inputs
            if all(each.broadcastable) and not has_values([each])
            if not (listed & self.changed).isdisjoint(ancestors([each], model.basic_RVs))
        ]
        if not (doubled := self._doubled(sizes, listed)):
            return sizes
        triples = zip(sizes, evaluated(sizes, self.values), doubled, strict=True)
        return [each for each, old, new in triples if old != new]  # and not a number of columns

    def _doubled(self, tensors: list[Tensor], data: Collection[Tensor]) -> list[Array]:
        """Their values with ``data`` twice as long; none if the graph has its length in it."""
        twice = {k: np.concatenate([v, v]) for k, v in self.values.items() if k in data}
        with suppress(ValueError, AssertionError, IndexError):
            return evaluated(tensors, self.values | twice)
        return []


def evaluated(tensors: list[Tensor], values: Mapping[Tensor, Array]) -> list[Array]:
    return Function([], _at(tensors, values))()


@np.errstate(all="ignore")
def log_densities(variable: Tensor, observed: Array, values: Mapping[Tensor, Array]) -> Array:
    (variable,) = _at([variable], {key: own for key, own in values.items() if key is not variable})
    return Function([], [lazy.pm.logp(variable, observed)])()[0]


def _at(tensors: list[Tensor], values: Mapping[Tensor, Array]) -> list[Tensor]:
    return graph_edits.with_values(tensors, {k: lazy.pt.constant(v) for k, v in values.items()})
