"""Gathers from a fit's parts what each diagnostic needs."""

from collections.abc import Callable, Sequence

import numpy as np

from bayesmodels.arrays import Array, element_of, take
from bayesmodels.diagnostics import convergence, power_scaling, predictive, summary
from bayesmodels.diagnostics.report import Check, Diagnosis, Status
from bayesmodels.core.family import APPROXIMATE
from bayesmodels.results import datatree
from bayesmodels.core.observed import observations
from bayesmodels.results.selection import Element
from bayesmodels.results.selection import elements
from bayesmodels.engine.solution import Solution
from bayesmodels.results.table import Interval
from bayesmodels.results.table import as_table
from bayesmodels.results.table import summarise

MAX_ELEMENTS = 200  # for power-scaling
MAX_LOO_ROWS = 2_000
MAX_EXAMINED_VALUES, FEWEST_EXAMINED_DRAWS = 10_000_000, 1_000  # of independent, exact draws
MAX_REPLICATED_ROWS, MAX_REPLICATED_VALUES = 20_000, 10_000_000


def _row_checks(solutions: Sequence[Solution]) -> list[Check]:
    if any(each.observed.rows is None or each.observed.size == 0 for each in solutions):
        message = "The fit holds no rows, so Pareto k and the predictive check cannot run."
        return [Check("predictive check", Status.UNKNOWN, message)]
    return [_influence(solutions), _replication(solutions)]


def diagnose(
    solutions: Sequence[Solution],
    row_checks: Callable[[Sequence[Solution]], list[Check]] = _row_checks,
) -> Diagnosis:
    table = as_table(summarise(solutions, Interval(), check_exact=False), "parameter")
    fairness = summary.check_map(table)
    if not solutions[0].options.draws:
        message = "No draws were made, so most checks cannot run. Fit with draws=1000."
        return Diagnosis((Check("sampling", Status.UNKNOWN, message), fairness))
    size = sum(each.size for each in solutions)
    large = size * solutions[0].options.size > MAX_EXAMINED_VALUES
    if large and all(each.method == "exact" for each in solutions):
        most = max(MAX_EXAMINED_VALUES // size, FEWEST_EXAMINED_DRAWS)
        solutions = [each.with_fewer_draws(most) for each in solutions]
    scaling = scale_powers(solutions)
    checks = [*sampling(solutions), _prior(solutions, scaling), fairness, *row_checks(solutions)]
    return Diagnosis(tuple(checks), scaling.table())


def sampling(solutions: Sequence[Solution]) -> list[Check]:
    sampled = [each for each in solutions if each.method != "exact" and each.sample()]
    exact = (each for each in solutions if each.method == "exact")
    if not sampled and any(n.text == APPROXIMATE for s in exact for n in s.posterior_notes()):
        message = (
            "The draws treat missing cells as seen, so they are too narrow where many are "
            "missing. Use method='pymc' before you report intervals."
        )
        return [Check("sampling", Status.CAUTION, message)]
    if not sampled:
        message = "The draws are independent and exact, so R-hat, ESS and divergences cannot fail."
        return [Check("sampling", Status.OK, message)]
    parts = [(each, name) for each in sampled for name in each.parameters]
    chains = convergence.check_chains(
        [label for each, name in parts for label in each.labels(name)],
        [each.require_sample().convergence[name] for each, name in parts],
    )
    return chains + convergence.check_trajectories([s.require_sample().stats for s in sampled])


def _examined(solutions: Sequence[Solution]) -> list[Element]:
    """All elements that vary, or an even spread of them if they are very many."""
    found = elements(solutions)
    return [each for each in found[:: -(-len(found) // MAX_ELEMENTS)] if np.ptp(each.draws) > 0]


def scale_powers(solutions: Sequence[Solution]) -> power_scaling.PowerScaling:
    by_chain, examined = solutions[0].require_sample().by_chain, _examined(solutions)
    log_prior = np.sum([part for s in solutions for part in s.log_priors().values()], axis=0)
    log_likelihood = np.sum([each.log_likelihoods() for each in solutions], axis=0)
    draws = {each.label: by_chain(each.draws) for each in examined}
    return power_scaling.scale_powers(draws, by_chain(log_prior), by_chain(log_likelihood))


def _prior(solutions: Sequence[Solution], scaling: power_scaling.PowerScaling) -> Check:
    pairs = {
        each.label: (element_of(each.solution.prior_draws[each.parameter], each.index), each.draws)
        for each in _examined(solutions)
        if each.parameter in each.solution.prior_draws
    }
    best = sum(each.point("mle").log_likelihood for each in solutions)
    deviance = 2 * (best - np.sum([each.log_likelihoods() for each in solutions], axis=0))
    free = sum(each.family.count_free(each.prior) for each in solutions)
    return power_scaling.check_prior(scaling, pairs, deviance, free)


def _influence(solutions: Sequence[Solution]) -> Check:
    data = tuple(each.observed for each in solutions)
    rows = observations(data, MAX_LOO_ROWS, solutions[0].rng("influence"))
    values = solutions[0].require_sample().by_chain(datatree.pointwise(solutions, rows))
    return predictive.check_influence(values, len(rows[0]) >= MAX_LOO_ROWS)


def _replication(solutions: Sequence[Solution]) -> Check:
    data, options = tuple(each.observed for each in solutions), solutions[0].options
    width = sum(len(each.family.columns) for each in data)
    most = int(np.clip(MAX_REPLICATED_VALUES // (500 * width), 50, MAX_REPLICATED_ROWS))
    rows = observations(data, most, solutions[0].rng("replication"))
    count = int(np.clip(MAX_REPLICATED_VALUES // (len(rows[0]) * width), 10, options.size))
    chosen = np.linspace(0, options.size - 1, count).astype(int)
    comparisons: list[tuple[str, Array, Array, bool]] = []
    for solution, own in zip(solutions, rows, strict=True):
        family, draws = solution.family, take(solution.require_sample().draws, chosen)
        seen, copies = own.dense, datatree.replicate(solution, draws, own, "check")
        apart = not family.groups.hidden and not family.latent()
        for group, members in own.by_group() if apart else [(0, slice(None))]:
            inside = "" if not apart else f" in {family.groups.labels[group]}"
            for column, label in enumerate(family.columns.labels):
                name = solution.observed.name if family.columns.hidden else label
                pair = seen[members, column], copies[:, members, column]
                comparisons.append((f"{name}{inside}", *pair, family.discrete))
    return predictive.check_replicates(comparisons)
