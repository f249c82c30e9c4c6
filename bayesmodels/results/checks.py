"""Gathers from a fit's parts what each diagnostic needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import stats

from bayesmodels.arrays import element_of, take
from bayesmodels.core.notes import Code
from bayesmodels.core.observations import Observations
from bayesmodels.core.parameters import Role
from bayesmodels.core.protocols import Predictors
from bayesmodels.diagnostics import convergence, power_scaling, predictive, summary
from bayesmodels.diagnostics.report import Check, Diagnosis, Replication, Status
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import LimitError
from bayesmodels.results import datatree
from bayesmodels.results.leave_one_out import refits_cheaply
from bayesmodels.results.quantities import Element, ModelParameter, model_parameters
from bayesmodels.results.selection import elements
from bayesmodels.results.table import Interval, quick_table, rows_noted

MAX_ELEMENTS = 200  # for power-scaling
MAX_LOO_ROWS = 2_000
MAX_EXAMINED_VALUES, FEWEST_EXAMINED_DRAWS = 10_000_000, 1_000  # of independent, exact draws
MAX_REPLICATED_ROWS, MAX_REPLICATED_VALUES = 20_000, 10_000_000


def diagnose(solutions: Sequence[Solution]) -> Diagnosis:
    table = quick_table(model_parameters(solutions), Interval())
    marks = (rows_noted(solutions, code) for code in (Code.MAP_ON_BOUNDARY, Code.SEVERAL_MODES))
    fairness = summary.check_map(table, *marks)
    if not solutions[0].options.draws:
        message = "No draws were made, so most checks cannot run. Fit with draws=1000."
        return Diagnosis((Check("sampling", Status.UNKNOWN, message), fairness))
    size = sum(each.problem.size for each in solutions)
    large = size * solutions[0].options.size > MAX_EXAMINED_VALUES
    if large and all(each.posterior.is_exact for each in solutions):
        most = max(MAX_EXAMINED_VALUES // size, FEWEST_EXAMINED_DRAWS)
        solutions = [replace(s, posterior=s.posterior.with_fewer_draws(most)) for s in solutions]
    try:
        scaling = scale_powers(solutions)
    except LimitError as error:  # the likelihood costs too much to evaluate at every draw
        skipped = Check(
            power_scaling.NAME, Status.UNKNOWN, f"Only the chains were checked. {error}"
        )
        return Diagnosis((*sampling(solutions), skipped, fairness))
    of_rows, hardest = _row_checks(solutions)
    checks = [*sampling(solutions), prior_conflict(solutions, scaling), fairness, *of_rows]
    return Diagnosis(tuple(checks), scaling.table(), hardest)


def sampling(solutions: Sequence[Solution]) -> list[Check]:
    """R-hat and ESS; and for NUTS, divergences, BFMI and tree depth."""
    posteriors = [each.posterior for each in solutions]
    sampled = [
        (each.problem, each.sample) for each in posteriors if not each.is_exact and each.sample
    ]
    if not sampled and any(n.code == Code.APPROXIMATE for each in posteriors for n in each.notes):
        message = (
            "This fit was saved with an approximate posterior that treats missing cells as seen, "
            "so it is too narrow. Fit again for the true one before you report intervals."
        )
        return [Check("sampling", Status.CAUTION, message)]
    if not sampled:
        message = "The draws are independent and exact, so R-hat, ESS and divergences cannot fail."
        return [Check("sampling", Status.OK, message)]
    chains = convergence.check_chains(
        [label for own, _ in sampled for each in own.estimated.values() for label in each.labels],
        [sample.convergence[name] for own, sample in sampled for name in own.estimated],
    )
    return chains + convergence.check_trajectories([sample.stats for _, sample in sampled])


def _examined(solutions: Sequence[Solution]) -> list[Element[ModelParameter]]:
    """All elements that vary, or an even spread of them if they are very many."""
    hidden = [  # such as Bambi's centred intercept, which is the one that has the prior
        ModelParameter(each, key)
        for each in solutions
        for key, own in each.problem.unknowns.items()
        if own.hidden and own.role == Role.FREE
    ]
    found, chosen = elements([*model_parameters(solutions), *hidden]), set[str]()
    for is_latent in (False, True):
        labels = [each.label for each in found if each.is_latent == is_latent]
        chosen.update(labels[:: max(-(-len(labels) // MAX_ELEMENTS), 1)])
    return [each for each in found if each.label in chosen and np.ptp(each.draws) > 0]


def scale_powers(solutions: Sequence[Solution]) -> power_scaling.PowerScaling:
    by_chain, examined = solutions[0].posterior.require_sample().by_chain, _examined(solutions)
    log_likelihood = np.sum([each.log_likelihoods for each in solutions], axis=0)
    parts = (part for each in solutions for part in each.top_level_log_priors.values())
    log_prior = sum(parts, np.zeros(len(log_likelihood)))
    draws = {each.label: by_chain(each.draws) for each in examined}
    return power_scaling.scale_powers(draws, by_chain(log_prior), by_chain(log_likelihood))


def prior_conflict(solutions: Sequence[Solution], scaling: power_scaling.PowerScaling) -> Check:
    pairs = {
        each.label: (element_of(drawn, each.index), each.draws)
        for each in _examined(solutions)
        if (drawn := each.quantity.prior_draws) is not None
    }
    pulled = [
        element.label
        for each in solutions
        if _chance_of_deviance(each) * len(solutions) < power_scaling.SURPRISING
        for element in _examined([each])
    ]
    return power_scaling.check_prior(scaling, pairs, pulled)


def _chance_of_deviance(solution: Solution) -> float:
    """How far the posterior lies from the likelihood's peak, as a tail of chi-square."""
    # With effects in it, the draws' likelihood is not the one that the MLE maximises.
    has_effects = solution.problem.effects
    fitted = solution.point("map").log_likelihood if has_effects else solution.log_likelihoods
    deviance = 2 * (solution.point("mle").log_likelihood - np.atleast_1d(fitted))
    if not np.isfinite(deviance).all():
        return 1.0
    return float(stats.chi2.sf(deviance, solution.problem.marginal.dimension).mean())


def _row_checks(solutions: Sequence[Solution]) -> tuple[list[Check], Replication | None]:
    observations = datatree.observations_of(solutions)
    if observations.lack or not (observations.count or solutions[0].log_likelihoods.any()):
        message = "The fit holds no rows, so Pareto k and the predictive check cannot run."
        return [Check("predictive check", Status.UNKNOWN, message)], None
    replication, hardest = _replication(solutions, observations)
    return [*_influence(solutions, observations), replication], hardest


def _influence(solutions: Sequence[Solution], observations: Observations) -> list[Check]:
    first = solutions[0].posterior
    some = observations.subsample(MAX_LOO_ROWS, first.rng("influence"))
    if some.count > MAX_LOO_ROWS and some.count * first.options.size > datatree.MAX_ROW_VALUES:
        return []
    if not (found := some.log_likelihood([each.posterior.draws for each in solutions])):
        return []
    values = np.hstack([each.values.reshape(first.options.size, -1) for each in found.values()])
    subsampled = some.count < observations.count or values.shape[1] > MAX_LOO_ROWS
    values = values[:, :: -(-values.shape[1] // MAX_LOO_ROWS)]
    if values.shape[1] == 1 < observations.count:  # a series, which has one joint likelihood
        return []
    return [
        predictive.check_influence(
            first.require_sample().by_chain(values), subsampled, refits_cheaply(solutions)
        )
    ]


def _replication(
    solutions: Sequence[Solution], observations: Observations
) -> tuple[Check, Replication | None]:
    first, replicates = solutions[0].posterior, {}
    if observations.n_values:
        width = observations.n_values / observations.count
        most = int(np.clip(MAX_REPLICATED_VALUES // (500 * width), 50, MAX_REPLICATED_ROWS))
        observations = observations.subsample(most, first.rng("replication"))
        count = np.clip(MAX_REPLICATED_VALUES // observations.n_values, 10, first.options.size)
        chosen = np.linspace(0, first.options.size - 1, int(count)).astype(int)
        draws = [take(each.posterior.draws, chosen) for each in solutions]
        draws = observations.population(draws, first.rng("population"))
        replicates = observations.replicate(draws, lambda name: first.options.rng(name, "check"))
    if not replicates:
        message = "The observations cannot be replicated, or are too many."
        return Check("predictive check", Status.UNKNOWN, message), None
    series = list(observations.series(replicates))
    check, hardest = predictive.check_replicates(series)
    is_binary = all(each.discrete and np.isin(each.replicated, (0, 1)).all() for each in series)
    if is_binary and check.status == Status.OK and isinstance(solutions[0].problem, Predictors):
        message = (
            "These statistics cannot show that a model of outcomes 0 and 1 is wrong. Compare it "
            "with a richer one, by loo."
        )
        return replace(check, status=Status.UNKNOWN, message=message), hardest
    return check, hardest
