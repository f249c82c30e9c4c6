"""A fit as ArviZ's DataTree."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayesmodels.arrays import Parameters
from bayesmodels.core.observations import Observations, Variable, Variables
from bayesmodels.core.options import Options
from bayesmodels.core.parameters import Parameter, Role
from bayesmodels.data.labels import Axis
from bayesmodels.engine.solution import Solution
from bayesmodels.results.quantities import Quantity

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
    parameters: dict[str, Parameter], point: Parameters
) -> dict[str, xr.DataArray]:
    """One point, under the parameters' public names."""
    return {each.name: labelled(point[key], each.axes) for key, each in parameters.items()}


def observations_of(solutions: Sequence[Solution]) -> Observations:
    return solutions[0].problem.observations([each.problem for each in solutions])


def build(
    solutions: Sequence[Solution], derived: Sequence[Quantity], max_values: float
) -> tuple[xr.DataTree, str | None]:
    """The tree, and why it lacks the groups that have an entry for each row, if it does."""
    options, observations = solutions[0].options, observations_of(solutions)
    constants = {
        each.name: Variable(solution.problem.fixed[key], each.axes)
        for solution in solutions
        for key, each in solution.problem.parameters.items()
        if each.role == Role.FIXED
    }
    fixed, lack = {"constant_data": constants}, observations.lack
    if not lack and observations.n_values * max(options.size, 1) > max_values:
        lack = (
            f"{observations.n_values:,.0f} observed values x {options.size:,} draws are past the "
            f"limit of {max_values:,.0f}. Fit with fewer draws, or call "
            "fit.to_idata(max_values=...)"
        )
    if 0 < observations.n_values <= max_values:
        fixed["observed_data"] = observations.observed()
        constants |= observations.constants()
    drawn = _drawn_groups(solutions, None if lack else observations) if options.draws else {}
    for each in derived if drawn else ():
        drawn["posterior"][each.key] = Variable(np.array(each.draws))
        if "prior" in drawn and (values := each.prior_draws) is not None:
            drawn["prior"][each.key] = Variable(np.array(values))
    for variables in drawn.values():
        for name, (values, axes, numbered) in variables.items():
            by_chain = values.reshape(options.chains, -1, *values.shape[1:])
            variables[name] = Variable(by_chain, axes, (*DRAWS, *numbered))
    datasets = {
        group: xr.Dataset(
            {name: labelled(*each) for name, each in variables.items()},
            attrs={"inference_library": "bayesmodels"},
        )
        for group, variables in (drawn | fixed).items()
        if variables
    }
    return xr.DataTree.from_dict(datasets), lack


def _drawn_groups(
    solutions: Sequence[Solution], observations: Observations | None
) -> dict[str, Variables]:
    """The groups that have an entry for each draw."""
    batches = {"posterior": [each.posterior.draws for each in solutions]}
    if all(each.prior_draws.keys() >= each.problem.parameters.keys() for each in solutions):
        batches["prior"] = [each.prior_draws for each in solutions]
    groups: dict[str, Variables] = {
        group: {
            parameter.name: Variable(batch[key], parameter.axes)
            for solution, batch in zip(solutions, draws, strict=True)
            for key, parameter in solution.problem.estimated.items()
        }
        for group, draws in batches.items()
    }
    groups["log_prior"] = {
        getattr(solution.problem.parameters.get(key), "name", key): Variable(values)
        for solution in solutions
        for key, values in solution.top_level_log_priors.items()
        if not np.isnan(values).all()
    }
    groups["sample_stats"] = {name: Variable(each) for name, each in _stats(solutions).items()}
    if observations:
        for group, draws in batches.items():
            streams = partial(stream, solutions[0].options, f"{group}_predictive")
            if observations.n_values:
                groups[f"{group}_predictive"] = observations.replicate(draws, streams)
        if observations.n_values or solutions[0].log_likelihoods.any():
            groups["log_likelihood"] = observations.log_likelihood(batches["posterior"])
    return groups


def stream(options: Options, purpose: str, part: str) -> np.random.Generator:
    return options.rng(part, purpose)


def _stats(solutions: Sequence[Solution]) -> Parameters:
    """The sampler's statistics. Parts ran apart, so only a single run's are all kept."""
    runs = [stats for each in solutions if (stats := each.posterior.require_sample().stats)]
    stats = {name: values.ravel() for name, values in runs[0].items()} if len(runs) == 1 else {}
    for name in ("diverging", "reached_max_treedepth"):
        stats[name] = np.zeros(solutions[0].options.size, bool)
        for run in runs:
            stats[name] |= np.ravel(run.get(name, False))
    parts = [[each.log_likelihoods, *each.log_priors.values()] for each in solutions]
    if not np.isnan(total := np.concatenate(parts).sum(axis=0)).all():
        stats["lp"] = total
    return stats
