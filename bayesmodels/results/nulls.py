"""A point null, and the Bayes factor against it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from bayesmodels.arrays import Parameters
from bayesmodels.core.options import Options
from bayesmodels.core.parameters import Support
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import Curves, ExactBayesFactor
from bayesmodels.data.tables import labelled_numbers
from bayesmodels.diagnostics.report import abbreviate_labels
from bayesmodels.engine.evidence import Evidence
from bayesmodels.engine.methods import evidence
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import LimitError, OptionError, SamplingError, UndefinedError, show
from bayesmodels.results import selection
from bayesmodels.results.quantities import Quantity, model_parameters

MAX_LOG_EVIDENCE = 1e11  # its rounding is then 1e-4 or so


def read_null(solutions: Sequence[Solution], derived: Sequence[Quantity], null: Any) -> Parameters:
    """Its values under the parameters' public names, with NaN for the elements that stay free."""
    if not isinstance(null, Mapping) or not null:
        raise OptionError(
            f"null must map parameters to values, as in {{'theta': 0.5}}, not {show(null)}."
        )
    for name in (each.key for each in derived if each.key in null):
        raise OptionError(
            f"{show(name)} is derived, and a null on it does not say what becomes of the other "
            "parameters' prior. Test a parameter; or use TwoProportions or MeanDifference, whose "
            "parameters are effects."
        )
    first = selection.elements(model_parameters(solutions), list(null)[:1])[0]
    solution = first.quantity.solution
    values: Parameters = {}
    for name, given in null.items():
        found = selection.elements(model_parameters([solution]), [name])
        if found[0].is_latent:
            raise OptionError(
                f"{show(name)} is latent, and takes no null. Test a parameter of its distribution."
            )
        axes = found[0].parameter.axes if len(found) > 1 else ()
        numbers = labelled_numbers(given, axes, f"The null of {name}")
        if len(numbers) not in (1, len(found)):
            raise OptionError(
                f"{show(name)} has {len(found)} elements, but the null gives {len(numbers)}."
            )
        for each, number in zip(found, np.broadcast_to(numbers, len(found)), strict=True):
            if not each.parameter.allows(each.index, number):
                lowest, highest = each.bounds
                raise OptionError(
                    f"The null gives {each.label} {show(number)}, outside its range, {lowest:g} to "
                    f"{highest:g}."
                )
            values.setdefault(each.key, np.full(each.parameter.shape, np.nan))[each.index] = number
    for name, value in values.items():
        simplex = solution.problem.parameters[name].support == Support.SIMPLEX
        if simplex and np.any(abs(value.sum(axis=-1) - 1) > 1e-6):
            raise OptionError(
                f"The null's probabilities sum to {value.sum(axis=-1).flat[0]:.8g}. Make them "
                "sum to 1."
            )
    return {solution.problem.parameters[key].name: value for key, value in values.items()}


def describe_null(quantities: Sequence[Quantity], null: Parameters) -> str:
    """In words, for a null that ``read_null`` gave."""
    pairs = (
        (e.label, e.pick(null[name]))
        for name in null
        for e in selection.elements(quantities, [name])
    )
    return abbreviate_labels(f"{label} = {value:.10g}" for label, value in pairs if value == value)


def tested_part(solutions: Sequence[Solution], null: Parameters) -> tuple[Solution, Parameters]:
    """The part that a null from ``read_null`` speaks of, and its values under that part's keys."""
    parameters = model_parameters(solutions)
    tested = {name: selection.elements(parameters, [name])[0].quantity for name in null}
    values = {each.key: null[name] for name, each in tested.items()}
    return next(iter(tested.values())).solution, values


def log_factor(problem: Problem, null: Parameters, options: Options) -> tuple[float, float]:
    """The log Bayes factor and its standard error. Any constant of the likelihood cancels."""
    problem.require_testable(null)
    own = evidence(problem, options)
    if problem.prior and (components := problem.prior.joint_components):
        # Under the null, the components keep their prior weights.
        parts = [problem.with_prior(each) for each in components]
        models = [evidence(each, options) for each in parts]
        factors = [log_factor(each, null, options)[0] for each in parts]
        nulls = np.subtract([each.log_value for each in models], factors)
        largest_error = max(each.error for each in models)
        log, error = own.over(Evidence(special.logsumexp(nulls, b=problem.prior.w), largest_error))
    elif isinstance(problem, ExactBayesFactor) and (
        (closed := problem.log_bayes_factor(null)) is not None
    ):
        log, error = closed, 0.0
    elif (ratio := _savage_dickey(problem, null)) is not None:
        return ratio, 0.0
    elif isinstance(restricted := problem.under_null(null), Problem):
        log, error = own.over(_under_null(restricted, options))
    else:
        log, error = own.over(Evidence(restricted))
    # What is left is the difference of two log evidences, which must not drown in their rounding.
    size = abs(own.log_value) + problem.cancelled_terms
    if size > MAX_LOG_EVIDENCE and size > 1e9 * abs(log):
        raise LimitError(
            f"This Bayes factor is a difference of log likelihoods, of {MAX_LOG_EVIDENCE:.0e} at "
            f"most in size, and these reach {size:.1e}. Test one element under a conjugate prior."
        )
    return log, error


def _under_null(restricted: Problem, options: Options) -> Evidence:
    try:
        return evidence(restricted, options)
    except SamplingError as error:
        raise UndefinedError(
            "There is no Bayes factor, as the null leaves the other parameters no proper "
            "posterior. If it sets a scale to 0, write what has that scale as mu + tau * z; and "
            "give a proper prior to whatever the null makes irrelevant."
        ) from error


def _savage_dickey(problem: Problem, null: Parameters) -> float | None:
    """The log of the prior's density at the null over the posterior's.

    It is None unless both are in closed form, and the null fixes one element or independent ones.
    """
    posterior = problem.closed_form
    name, values = next(iter(null.items()))
    if len(null) > 1 or posterior is None or posterior.notes or not isinstance(problem, Curves):
        return None
    places = [tuple(index) for index in np.argwhere(~np.isnan(values))]
    if len(places) > 1 and problem.independent_cells != values.shape:
        return None
    before: list[Any] = [problem.prior_curve(name, at, values[at][None]) for at in places]
    after = posterior.marginals()[name].log_density(np.nan_to_num(values))
    if after is None or any(each is None or not np.isfinite(each[0]) for each in before):
        return None
    return float(np.sum(before) - np.broadcast_to(after, values.shape)[~np.isnan(values)].sum())
