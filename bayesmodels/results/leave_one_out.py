"""ArviZ's leave-one-out, with real refits where importance sampling fails and they are cheap."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayesmodels import lazy
from bayesmodels.console import quiet
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.observed import Observed, single_rows
from bayesmodels.core.row_problem import RowProblem
from bayesmodels.data.rows import Rows
from bayesmodels.engine.methods import solve
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import SamplingWarning, UndefinedError, counted, warn

MAX_REFITS = 500


def _row_problems(solutions: Sequence[Solution]) -> list[RowProblem[Any, Any]]:
    return [each.problem for each in solutions if isinstance(each.problem, RowProblem)]


def refits_cheaply(solutions: Sequence[Solution]) -> bool:
    """Whether the model has rows that each count a whole number of times, and needs no sampler."""
    rows = [each.observed.rows for each in _row_problems(solutions)]
    is_exact = len(rows) == len(solutions) and all(each.posterior.is_exact for each in solutions)
    return is_exact and all(each is not None and not np.any(each.weights % 1) for each in rows)


def loo(solutions: Sequence[Solution], idata: Any) -> Any:
    solutions[0].posterior.require_draws()
    if "log_likelihood" not in idata.children:
        raise UndefinedError(
            "Leave-one-out needs each observation's log likelihood, which idata lacks. Score "
            "held-out rows with log_predictive."
        )
    with quiet():
        result = lazy.az.loo(_as_one_variable(idata), pointwise=True)
    if result.elpd_i.size == 1 < solutions[0].problem.n_observations:
        raise UndefinedError(
            "This series has one joint likelihood, so no value can be left out alone. Fit its "
            "first part, and score the rest."
        )
    failed = np.flatnonzero(~(result.pareto_k.values.ravel() <= result.good_k))
    if len(failed) and refits_cheaply(solutions):
        rows = single_rows(tuple(each.observed for each in _row_problems(solutions)))
        values, pareto_k = result.elpd_i.copy(), result.pareto_k.copy()
        for row in failed[:MAX_REFITS]:
            try:
                values[row], pareto_k[row] = _left_out(solutions, rows, row), 0
            except UndefinedError:  # without this row, an improper prior gives no posterior
                continue
        failed, elpd = np.flatnonzero(~(pareto_k.values <= result.good_k)), float(values.sum())
        result = replace(
            result,
            elpd=elpd,
            se=float(np.sqrt(len(values) * values.var())),
            p=result.p + result.elpd - elpd,
            elpd_i=values,
            pareto_k=pareto_k,
            warning=bool(len(failed)),
        )
    if len(failed):
        warn(
            f"Pareto k is high for {counted(len(failed), 'observation')}, so this leave-one-out is "
            "unreliable. Refit without each of them, and use log_predictive.",
            SamplingWarning,
        )
    return result


def _as_one_variable(idata: Any) -> Any:
    """ArviZ takes one observed variable, so several are put end to end."""
    parts = idata["log_likelihood"].to_dataset()
    if len(parts) == 1:
        return idata
    values = np.dstack([each.values.reshape(*each.shape[:2], -1) for each in parts.values()])
    joined = xr.Dataset({"y": (("chain", "draw", OBSERVATION), values)})
    return xr.DataTree.from_dict(
        {"posterior": idata["posterior"].dataset, "log_likelihood": joined}
    )


def _left_out(solutions: Sequence[Solution], rows: list[Rows], row: int) -> float:
    """A row's log predictive density given all the others, under the fit's own prior."""
    total, options = 0.0, replace(solutions[0].options, method="auto")
    for problem, own in zip(_row_problems(solutions), rows, strict=True):
        others = replace(own, weight=1.0 * (np.arange(len(own)) != row))
        observed = Observed.of(problem.family, others, problem.observed.name)
        refit, held = solve(observed.under(problem.prior), options, False), own[[row]]
        density = refit.log_predictive(replace(held, group=None), "posterior", held.groups).values
        total += float(density[0, 0] + problem.family.row_constant(held)[0])
    return total
