"""The fit of a user's model. No file holds the model, so its answers at the draws are recorded."""

from functools import partial

import numpy as np

from bayesmodels.core.observations import Observations, Variable, Variables
from bayesmodels.core.parameters import Parameter, Role, Support
from bayesmodels.engine.solution import Solution
from bayesmodels.models.pymc_model.hierarchy import UNKNOWN, Hierarchy
from bayesmodels.models.pymc_model.layout import Layout
from bayesmodels.models.pymc_model.model import PyMCModel
from bayesmodels.models.pymc_model.recorded import DRAW, RecordedObservations, RecordedProblem
from bayesmodels.results.datatree import observations_of
from bayesmodels.results.fit import Fit
from bayesmodels.saving.arrays import (
    Declared,
    describe_axis,
    describe_parameters,
    labelled,
    restore_axis,
    restore_parameters,
)
from bayesmodels.saving.derived import restore_definitions
from bayesmodels.saving.models import describe_options, restore_options
from bayesmodels.saving.solutions import describe_solution, restore_solution
from bayesmodels.storage.schema import fits as schema
from bayesmodels.storage.schema.models import FromPyMC
from bayesmodels.storage.written_values import describe_prior, restore_prior

MAX_VALUES_BY_OBSERVATION = 5_000_000
SUPPORTS: dict[schema.Support, Support] = {
    "real": Support.REAL,
    "non_negative": Support.NON_NEGATIVE,
    "positive": Support.POSITIVE,
    "probability": Support.PROBABILITY,
    "simplex": Support.SIMPLEX,
    "covariance": Support.COVARIANCE,
}
SUPPORT_NAMES = {support: name for name, support in SUPPORTS.items()}


def describe_pymc_fit(
    model: PyMCModel, solution: Solution, derived: list[schema.Derived]
) -> schema.PyMCFit:
    problem, options = solution.problem, solution.options
    observations = observations_of([solution])
    log_likelihood, log_prior, prior_draws = None, {}, {}
    if options.draws and not np.isnan(solution.log_likelihoods).all():
        log_likelihood = labelled(solution.log_likelihoods, "sample")
        log_prior = {name: labelled(each, "sample") for name, each in solution.log_priors.items()}
    if options.draws:
        drawn = solution.prior_draws
        prior_draws = describe_parameters(drawn, problem.parameters, sample=options.size)
    return schema.PyMCFit(
        kind="pymc_fit",
        model=describe_pymc_model(model),
        options=describe_options(options),
        parameters=describe_declared(problem.parameters),
        n_parameters=problem.marginal.dimension,
        n_observations=problem.n_observations,
        observed=_describe_variables(observations.observed()),
        log_likelihood=log_likelihood,
        log_prior=log_prior,
        effects=list(problem.effects),
        prior_draws=prior_draws,
        by_observation=_by_observation(solution, observations),
        derived=derived,
        **describe_solution(solution, whole=True),
    )


def describe_pymc_model(model: PyMCModel) -> FromPyMC:
    own = {k: v if isinstance(v, str) else describe_prior(v) for k, v in model.own_priors.items()}
    return FromPyMC(
        name="from_pymc",
        prior=None if model.prior is None else describe_prior(model.prior),
        variables=list(model.names),
        potentials=model.potentials,
        normalised=list(model.normalised),
        own_priors=own,
        latent=None if model.hierarchy is UNKNOWN else list(model.hierarchy.latent),
        suspected=list(model.hierarchy.suspected),
        formula=model.layout.title or None,
    )


def restore_pymc_model(saved: FromPyMC) -> PyMCModel:
    """Without its graph."""
    own = {k: v if isinstance(v, str) else restore_prior(v) for k, v in saved.own_priors.items()}
    latent, suspected = tuple(saved.latent or ()), tuple(saved.suspected)
    return PyMCModel(
        prior=None if saved.prior is None else restore_prior(saved.prior),
        potentials=saved.potentials,
        names=tuple(saved.variables),
        normalised=tuple(saved.normalised),
        hierarchy=UNKNOWN if saved.latent is None else Hierarchy(latent, suspected),
        own_priors=own,
        layout=Layout() if saved.formula is None else Layout("from_bambi", saved.formula),
    )


def describe_declared(parameters: Declared) -> dict[str, schema.Parameter]:
    return {
        each.name: schema.Parameter(
            axes=[describe_axis(axis) for axis in each.axes],
            support=SUPPORT_NAMES[each.support],
            derived=each.role == Role.DERIVED,
            latent=each.role == Role.LATENT,
            hidden=each.hidden,
        )
        for each in parameters.values()
    }


def restore_declared(saved: dict[str, schema.Parameter]) -> dict[str, Parameter]:
    found = {}
    for name, each in saved.items():
        role = Role.LATENT if each.latent else Role.DERIVED if each.derived else Role.FREE
        axes = tuple(map(restore_axis, each.axes))
        found[name] = Parameter(name, axes, SUPPORTS[each.support], role, each.hidden)
    return found


def restore_pymc_fit(saved: schema.PyMCFit) -> Fit:
    options, model = restore_options(saved.options), restore_pymc_model(saved.model)
    declared = restore_declared(saved.parameters)
    unknown = np.full(options.size, np.nan)
    problem = RecordedProblem(
        prior=model.prior,
        parameters=declared,
        n_free=saved.n_parameters,
        log_likelihoods=unknown if saved.log_likelihood is None else saved.log_likelihood.values,
        log_priors={k: v.values for k, v in saved.log_prior.items()} or {"all": unknown},
        prior_draws=restore_parameters(saved.prior_draws, declared, as_batch=True),
        recorded=_restore_observations(saved),
        latent_terms=tuple(saved.effects),
    )
    solution = restore_solution(saved, problem, options)
    if sample := solution.posterior.sample:
        sample.draws[DRAW] = np.arange(options.size, dtype=float)
    return Fit(model, (), (solution,), restore_definitions(saved.derived))


def _by_observation(solution: Solution, observations: Observations) -> schema.ByObservation | None:
    """With the random streams that ``idata`` uses, so that the loaded fit has the same one."""
    options, problem = solution.options, solution.problem
    if not options.draws:
        return schema.ByObservation()
    if observations.lack or observations.n_values * options.size > MAX_VALUES_BY_OBSERVATION:
        return None

    def stream(purpose: str, part: str) -> np.random.Generator:
        return options.rng(part, purpose)

    batches = {"posterior_predictive": solution.posterior.draws}
    if solution.prior_draws.keys() >= problem.parameters.keys():
        batches["prior_predictive"] = solution.prior_draws
    groups = {k: observations.replicate([v], partial(stream, k)) for k, v in batches.items()}
    groups["log_likelihood"] = observations.log_likelihood([solution.posterior.draws])
    described = {k: _describe_variables(v, sample=options.size) for k, v in groups.items()}
    return schema.ByObservation(**described)


def _restore_observations(saved: schema.PyMCFit) -> RecordedObservations:
    groups = saved.by_observation or schema.ByObservation()
    lack = f"a saved file holds them up to {MAX_VALUES_BY_OBSERVATION:,} values"
    return RecordedObservations(
        count=saved.n_observations,
        values=_restore_variables(saved.observed),
        pointwise=_restore_variables(groups.log_likelihood),
        posterior_predictive=_restore_variables(groups.posterior_predictive),
        prior_predictive=_restore_variables(groups.prior_predictive),
        lack=lack if saved.by_observation is None else None,
    )


def _describe_variables(variables: Variables, **leading: int) -> dict[str, schema.Variable]:
    found = {}
    for name, (values, axes, _) in variables.items():
        values = np.reshape(values, (*leading.values(), *map(len, axes)))
        array = labelled(values, *leading, *axes)
        found[name] = schema.Variable(axes=[*map(describe_axis, axes)], values=array)
    return found


def _restore_variables(saved: dict[str, schema.Variable]) -> Variables:
    return {
        name: Variable(each.values.values, tuple(map(restore_axis, each.axes)))
        for name, each in saved.items()
    }
