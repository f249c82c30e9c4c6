"""A fit as ArviZ's DataTree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayesmodels.arrays import Array, Parameters, sum_trailing
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.models.shared.user_graph import OBSERVATION
from bayesmodels.core.observed import count_rows
from bayesmodels.core.observed import observations
from bayesmodels.engine.solution import Solution

MAX_ROW_VALUES = 50_000_000  # rows x columns x draws in one group: 400 MB
DRAWS = ("chain", "draw")


def labelled(values: Any, axes: Sequence[Axis], leading: tuple[str, ...] = ()) -> xr.DataArray:
    """An array with its axes' labels, and without the hidden axes."""
    shown = [axis for axis in axes if not axis.hidden]
    shape = (*np.shape(values)[: len(leading)], *(len(axis) for axis in shown))
    coordinates: dict[str, Any] = {axis.name: axis.coordinate for axis in shown}
    coordinates |= {name: np.arange(size) for name, size in zip(leading, shape, strict=False)}
    dims = (*leading, *(axis.name for axis in shown))
    return xr.DataArray(np.reshape(values, shape), coordinates, dims)


def parameter_arrays(
    solution: Solution, values: Parameters, chains: int | None = None, names: Any = None
) -> dict[str, xr.DataArray]:
    """One point, or with ``chains`` a batch, under the parameters' public names."""
    family = solution.family
    return {
        family.public_name(name): labelled(
            values[name]
            if chains is None
            else values[name].reshape(chains, -1, *family.shape(name)),
            family.axes()[name],
            () if chains is None else DRAWS,
        )
        for name in (solution.parameters if names is None else names)
    }


def pointwise(solutions: Sequence[Solution], rows: Sequence[Rows]) -> Array:
    """Each observation's log likelihood at each draw: (draws, rows)."""
    total: Any = 0
    for solution, own in zip(solutions, rows, strict=True):
        total += solution.family.pointwise(solution.require_sample().draws, own)
    return total if rows[0].weight is None else total * rows[0].weight


def replicate(solution: Solution, draws: Parameters, rows: Rows, purpose: str) -> Array:
    """Simulated data in the place of the rows: (draws, rows, columns)."""
    with np.errstate(over="ignore", invalid="ignore"):
        return solution.family.simulate(draws, rows, solution.rng(purpose))


def build(solutions: Sequence[Solution], max_values: float) -> tuple[xr.DataTree, str | None]:
    """The tree, and why it lacks the groups that have an entry for each row, if it does."""
    groups: dict[str, dict[str, xr.DataArray]] = {}
    options, data = solutions[0].options, tuple(each.observed for each in solutions)
    chains = options.chains

    def add(group: str, arrays: dict[str, xr.DataArray]) -> None:
        if arrays:
            groups.setdefault(group, {}).update(arrays)

    def by_draw(values: Array, axes: Sequence[Axis] = (), *more: str) -> xr.DataArray:
        return labelled(values.reshape(chains, -1, *values.shape[1:]), axes, (*DRAWS, *more))

    priors = []
    for solution in solutions:
        add("constant_data", parameter_arrays(solution, solution.fixed, names=solution.fixed))
        if options.draws:
            add("posterior", parameter_arrays(solution, solution.require_sample().draws, chains))
            public = solution.family.public_name
            add(
                "log_prior",
                {public(key): by_draw(part) for key, part in solution.log_priors().items()},
            )
            priors.append(solution.prior_draws)
    if options.draws:
        add("sample_stats", {name: by_draw(values) for name, values in _stats(solutions).items()})
    proper = bool(priors) and all(
        draws.keys() >= each.family.axes().keys()
        for each, draws in zip(solutions, priors, strict=True)
    )
    for solution, draws in zip(solutions, priors * proper, strict=False):
        add("prior", parameter_arrays(solution, draws, chains))

    lack = None
    if any(each.rows is None for each in data):
        lack = "the fit kept only its data's statistics"
    else:
        cells = count_rows(data) * sum(len(each.family.columns) for each in data)
        if cells * max(options.size, 1) > max_values:
            lack = (
                f"{cells:,.0f} observed values x {options.size:,} draws are past the limit of "
                f"{max_values:,.0f}. Fit with fewer draws, or call fit.to_idata(max_values=...)"
            )
        if 0 < cells <= max_values:
            rows = observations(data)
            for index, (solution, own) in enumerate(zip(solutions, rows, strict=True)):
                name, axes = solution.observed.name, [solution.family.columns]
                add(
                    "observed_data",
                    {name: labelled(_observed(solution, own), axes, (OBSERVATION,))},
                )
                add("constant_data", _row_groups(solution, own))
                if options.draws and not lack:
                    sources = {"posterior_predictive": solution.require_sample().draws}
                    sources |= {"prior_predictive": priors[index]} if proper else {}
                    for group, draws in sources.items():
                        values = replicate(solution, draws, own, group)
                        add(group, {name: by_draw(values, axes, OBSERVATION)})
            if options.draws and not lack:
                values = pointwise(solutions, rows)
                add("log_likelihood", {data[0].name: by_draw(values, (), OBSERVATION)})
    attributes = {"inference_library": "bayesmodels"}
    datasets = {group: xr.Dataset(arrays, attrs=attributes) for group, arrays in groups.items()}
    return xr.DataTree.from_dict(datasets), lack


def _observed(solution: Solution, rows: Rows) -> Array:
    values = rows.dense
    whole = solution.family.discrete and np.all(values == np.round(values))
    return values.astype(np.int64) if whole else values


def _row_groups(solution: Solution, rows: Rows) -> dict[str, xr.DataArray]:
    axis = solution.family.groups
    if axis.hidden:
        return {}
    return {f"{axis.name}_of": labelled(np.array(axis.coordinate)[rows.groups], (), (OBSERVATION,))}


def _stats(solutions: Sequence[Solution]) -> Parameters:
    """The sampler's statistics.

    Independent parts ran apart, so only a single run's are all kept.
    """
    runs = [stats for each in solutions if (stats := each.require_sample().stats)]
    stats = {name: values.ravel() for name, values in runs[0].items()} if len(runs) == 1 else {}
    for name in ("diverging", "reached_max_treedepth"):
        stats[name] = np.zeros(solutions[0].options.size, bool)
        for run in runs:
            stats[name] |= np.ravel(run.get(name, False))
    parts = [[each.log_likelihoods(), *each.log_priors().values()] for each in solutions]
    stats["lp"] = sum_trailing(np.concatenate(parts).T)
    return stats
