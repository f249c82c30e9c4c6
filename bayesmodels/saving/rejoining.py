"""A saved fit of a user's model, joined to that model again."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from bayesmodels.arrays import as_batch, take
from bayesmodels.engine import optima
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import OptionError, listing, show, warn
from bayesmodels.models.bambi_model.model import from_bambi, is_bambi_model
from bayesmodels.models.pymc_model.graph_edits import free_names
from bayesmodels.models.pymc_model.hierarchy import UNKNOWN
from bayesmodels.models.pymc_model.model import PyMCModel, from_pymc
from bayesmodels.models.pymc_model.problem import PyMCProblem
from bayesmodels.models.pymc_model.recorded import DRAW
from bayesmodels.models.pymc_model.template import POSITION
from bayesmodels.results.datatree import observations_of
from bayesmodels.results.derived.definitions import without_records
from bayesmodels.results.fit import Fit
from bayesmodels.studies.sensitivity import Sensitivity

CHECKED_DRAWS = 50


def rejoin(result: Any, given: Any) -> Fit | Sensitivity:
    """A loaded fit, or a study of one, that can do all that it could before it was saved."""
    if isinstance(result, Sensitivity):
        reference = rejoin(result.plan.reference, given)
        return replace(result, plan=replace(result.plan, reference=reference))  # type: ignore[arg-type]
    if not isinstance(result, Fit) or not isinstance(result.model, PyMCModel):
        raise OptionError(
            f"model= is for a fit of from_pymc or from_bambi, and this file holds {show(result)}. "
            "Leave it out."
        )
    model, (saved,) = _wrapped(given, result.model), result.solutions
    problem = PyMCProblem(model)
    _require_same_variables(problem, saved)
    solution = Solution(replace(saved.posterior, problem=problem), dict(saved.points))
    if result.model.hierarchy is UNKNOWN and problem.effects:
        warn(
            "This fit was made by an earlier release, which took the latent effects as fixed. Its "
            "MLE and MAP have been found again, with those integrated out."
        )
        solution.points["mle"] = optima.maximum_likelihood(problem, None)
        solution.points["map"] = optima.maximum_a_posteriori(problem, problem.existence().no_mode)
    if sample := saved.posterior.sample:
        sample.draws[POSITION] = problem.graph.positions(sample.draws)
    _require_same_numbers(solution, saved)
    if sample:
        del sample.draws[DRAW]
    return Fit(model, (), (solution,), without_records(result.definitions))


def _differs(what: str) -> NoReturn:
    raise OptionError(
        f"This is not the model that was fitted: {what}. Give that one, with the same data; or "
        "load the file without model=."
    )


def _wrapped(given: Any, saved: PyMCModel) -> PyMCModel:
    """As it was when it was fitted, and under the saved prior."""
    if is_bambi_model(given):
        given = from_bambi(given)
    names = given.names if isinstance(given, PyMCModel) else free_names(given)
    if set(names) != set(saved.names):
        _differs(f"its variables are {listing(names)}, and the file's {listing(saved.names)}")
    if not isinstance(given, PyMCModel):
        latent, suspected = saved.hierarchy
        said = {name: name in latent for name in names if name not in suspected}
        if missing := saved.potentials.keys() - {each.name for each in given.potentials}:
            _differs(f"it has no Potential {listing(sorted(missing))}")
        roles: Any = saved.potentials
        said = {} if saved.hierarchy is UNKNOWN else said
        given = from_pymc(given, latent=said, potentials=roles, normalised=saved.normalised)
    is_same = saved.hierarchy is UNKNOWN or {*given.hierarchy.latent} == {*saved.hierarchy.latent}
    if not is_same or given.potentials != saved.potentials:
        _differs("it has other latent= or potentials=")
    for name, prior in saved.own_priors.items():
        if not isinstance(prior, str) and not _is_near(given.own_priors.get(name), prior):
            _differs(f"the prior of {name} is {given.own_priors.get(name)}, and was {prior}")
    model: PyMCModel = given.with_prior(saved.prior)
    return model


def _is_near(first: Any, second: Any) -> bool:
    """A prior that was scaled to the data may round differently on another machine."""
    return type(first) is type(second) and all(
        np.shape(own) == np.shape(second.parameters[key]) and _agree(own, second.parameters[key])
        for key, own in first.parameters.items()
    )


def _agree(first: Any, second: Any, noise: float = 0.0) -> bool:
    return bool(np.allclose(first, second, rtol=1e-9, atol=noise, equal_nan=True))


def _require_same_variables(problem: PyMCProblem, saved: Solution) -> None:
    own, before = problem.parameters, saved.problem.parameters
    for name in sorted(own.keys() | before.keys()):
        if name not in own or name not in before or own[name].axes != before[name].axes:
            _differs(f"{name} is missing from one, or has another shape or other labels")
    now, then = problem.observations([problem]).observed(), observations_of([saved]).observed()
    for name in sorted(now.keys() | then.keys()):
        if not (
            name in now
            and name in then
            and np.array_equal(now[name].values.ravel(), then[name].values.ravel())
        ):
            _differs(f"the observed values of {name} are not the file's")


@np.errstate(all="ignore")
def _require_same_numbers(solution: Solution, saved: Solution) -> None:
    """At some draws, and at the MLE. Those show any other predictors, formulas and priors."""
    problem, mle = solution.problem, solution.points["mle"]
    assert isinstance(problem, PyMCProblem)
    assert isinstance(problem.marginal, PyMCProblem)
    if saved.posterior.sample:
        draws = saved.posterior.some_draws(CHECKED_DRAWS)
        draws = take(draws, np.isfinite(draws[POSITION]).all(axis=1))
        found, logs = problem.graph.batch(draws[POSITION]), saved.problem.log_prior(draws)
        for name in problem.parameters:
            if not _agree(
                found[name], draws[name], 1e-9 * np.abs(np.nan_to_num(draws[name])).max()
            ):
                _differs(f"it computes {name} otherwise")
        if not _agree(problem.log_likelihood(draws), saved.problem.log_likelihood(draws), 1e-6):
            _differs("its likelihood differs, as it does under other predictors")
        if not _agree(problem.total_log_prior(draws), sum(logs.values()), 1e-6):
            _differs("its prior differs")
    values = {key: mle.values[key] for key in problem.settable}
    if np.isfinite(mle.log_likelihood) and all(np.isfinite(own).all() for own in values.values()):
        height = problem.marginal.log_likelihood(as_batch(problem.marginal.at(values)))[0]
        if np.isfinite(height) and not _agree(height, mle.log_likelihood, 1e-5):
            _differs("its likelihood differs, as it does under other predictors")
