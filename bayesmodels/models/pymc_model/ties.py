"""Checks that a row's prediction does not depend on which other rows and groups come with it.

They hold with the fitted summaries kept, so they also catch a summary that was not recognised.
"""

from collections.abc import Mapping

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.errors import DataError, listing
from bayesmodels.models.pymc_model.fitted_rows import FittedRows, evaluated, log_densities
from bayesmodels.models.pymc_model.hierarchy import reached


def require_untied_rows(fitted: FittedRows) -> None:
    """Nothing of a row may depend on the rows after it. A lag passes, and a rank does not."""
    used = reached(fitted.model, list(fitted.outcome.owner.inputs))
    if not (varied := [v for v in fitted.by_row if v in fitted.changed and v in used]):
        return
    rows, before = np.arange(len(fitted.observed)), _steps(fitted, {})
    for kept in {1, len(rows) // 2} - {0}:
        copies = {each: fitted.values[each][np.where(rows < kept, rows, 0)] for each in varied}
        if _differ(fitted, before, _steps(fitted, copies), kept):
            raise DataError(
                f"The model ties its rows together through {listing(v.name for v in varied)}, as "
                "a rank, a Gaussian process or a mean of fitted values does, so a new row has no "
                "prediction of its own. Compute such a predictor outside the graph, or predict "
                "with PyMC, from fit.idata."
            )


def require_untied_groups(fitted: FittedRows, values: Mapping[Tensor, Array]) -> None:
    """No fitted row may depend on the new groups, which some ``values`` have at their end."""
    longer = {}
    for each in (v for v in (*fitted.latent, *fitted.by_group) if v in values):
        old, new = fitted.values[each], np.array(values[each])
        if new.size > old.size and np.all(np.greater_equal(new.shape, old.shape)):
            new[tuple(map(slice, old.shape))] = old
            longer[each] = new
    if longer and _differ(fitted, _steps(fitted, {}), _steps(fitted, longer), None):
        raise DataError(
            "In this model a new group would change the fitted rows' predictions, as through a "
            "mean of all the effects. Predict the fitted groups, or use PyMC with fit.idata."
        )


@np.errstate(all="ignore")
def _differ(fitted: FittedRows, before: list[Array], after: list[Array], first: int | None) -> bool:
    """Whether any step has changed in the ``first`` rows. One that has grown is no row's."""
    return any(
        not np.allclose(old[:first], new[:first], rtol=1e-9, atol=1e-12, equal_nan=True)
        for old, new in zip(before, after, strict=True)
        if old.shape == new.shape and old.shape[:1] == fitted.observed.shape[:1]
    )


@np.errstate(all="ignore")
def _steps(fitted: FittedRows, changes: Mapping[Tensor, Array]) -> list[Array]:
    """Each row's log density, and the arrays on the way to it, as a link may round a change off.

    Where all the rows have one joint density, it is each row's.
    """
    pytensor, values = lazy.pytensor, {**fitted.values, **fitted.summaries, **changes}
    steps, random = [], set[Tensor]()
    for node in pytensor.graph.traversal.toposort([fitted.outcome], blockers=list(values)):
        if isinstance(node.op, pytensor.tensor.random.op.RNGConsumerOp) or random & {*node.inputs}:
            random.update(node.outputs)
        else:
            steps += [each for each in node.outputs if getattr(each, "ndim", 0)]
    logs = log_densities(fitted.outcome, fitted.observed, values)
    return [
        *evaluated(steps, values),
        logs if logs.ndim else np.full(fitted.observed.shape[:1], logs),
    ]
