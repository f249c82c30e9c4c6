"""Choosing a method for a problem, and running it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from bayesmodels.arrays import Parameters
from bayesmodels.console import progress
from bayesmodels.core.estimates import Existence, Point
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.options import Options
from bayesmodels.core.parameters import Role
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts, LatentParameters, MissingCells, Relabelling
from bayesmodels.diagnostics.tails import tail_order
from bayesmodels.engine import optima
from bayesmodels.engine.evidence import Evidence, evidence_without_quadrature
from bayesmodels.engine.nuts import sample_modes
from bayesmodels.engine.posteriors import ExactPosterior, GibbsPosterior, NutsPosterior
from bayesmodels.engine.quadrature.estimates import estimate
from bayesmodels.engine.quadrature.panels import UnresolvedError
from bayesmodels.engine.quadrature.posterior import (
    QuadraturePosterior,
    integrate_cells,
    log_integral,
    obstacle,
)
from bayesmodels.engine.sample import check_size
from bayesmodels.engine.solution import Solution, direct_map, direct_mle, existence_of
from bayesmodels.engine.typical_set import centres
from bayesmodels.errors import OptionError, show, warn


def chosen_method(problem: Problem, options: Options) -> str:
    """The method that ``solve`` tries first, under the name that ``Fit.method`` gives it."""
    if problem.closed_form and (options.method in ("auto", "exact") or not problem.parameters):
        return "exact"
    if options.method != "auto":
        return options.method
    if not obstacle(problem):
        return "quadrature"
    return "gibbs" if isinstance(problem, MissingCells) and problem.augmentation else "pymc"


def solve(
    problem: Problem, options: Options, progressbar: bool | None = None, warns: bool = True
) -> Solution:
    """In closed form, or else by quadrature, Gibbs sampling or PyMC; unless ``options`` names one.

    ``warns`` is for draws that are made later, on first use.
    """
    if options.draws or options.method == "pymc":
        problem.check_graph_size()
    method = chosen_method(problem, options)
    if method == "exact" and problem.closed_form:
        return Solution(ExactPosterior(problem, options, problem.closed_form))
    if method == "exact":
        notes = (note for name in problem.parameters for note in problem.data_notes(name))
        gaps = " when cells are missing" if any(note.holds for note in notes) else ""
        under = "" if problem.prior is None else f" under the prior {show(problem.prior)}"
        raise OptionError(
            f"method='exact' needs a closed form, and this model has none{under}{gaps}. Use "
            "method='auto'."
        )
    if method == "gibbs":
        existence = problem.existence()
        orders = existence.known_orders()
        return Solution(
            GibbsPosterior(problem, options, orders, existence.notes, None, warns, progressbar)
        )
    with progress(progressbar, "Fitting"):
        if method == "quadrature":
            try:
                return _by_quadrature(problem, options)
            except UnresolvedError as error:
                if options.method == "quadrature":
                    warn(
                        f"Quadrature cannot vouch for this posterior, as {error}. NUTS takes over."
                    )
        return _through_pymc(problem, options, progressbar)


def evidence(problem: Problem, options: Options) -> Evidence:
    """The integral of prior times likelihood. It lacks any constant that either of them lacks."""
    method, exact = chosen_method(problem, options), problem.closed_form
    existence_of(problem)  # which raises if the integral is infinite
    is_unknown = method == "exact" and exact is not None and exact.log_evidence() is None
    if (method == "quadrature" or is_unknown) and not obstacle(problem):
        with suppress(UnresolvedError):
            no_moments = dict.fromkeys(problem.parameters, np.zeros(()))
            return Evidence(log_integral(integrate_cells(problem, no_moments)))
    return evidence_without_quadrature(problem, options)


def _by_quadrature(problem: Problem, options: Options) -> Solution:
    """An estimate that has no closed form comes from NumPy if it can, and else from PyMC."""
    if reason := obstacle(problem):
        raise OptionError(
            f"method='quadrature' does not apply to this model: {reason}. Use method='auto'."
        )
    existence = existence_of(problem)
    posterior = QuadraturePosterior.of(problem, options, existence.tail_order, existence.notes)
    mle = direct_mle(problem) or estimate(problem, posterior.integrals, "MLE", problem.no_mle())
    mode, peaks = direct_map(problem), []
    if not problem.effects:  # else the grid's peaks are those of the joint density
        mode = mode or estimate(problem, posterior.integrals, "MAP", existence.no_mode)
        peaks = posterior.integrals[0].peaks if isinstance(problem, BlindStarts) else []
    points = {
        "mle": mle or optima.maximum_likelihood(problem, None, peaks),
        "map": mode or optima.maximum_a_posteriori(problem, existence.no_mode, peaks),
    }
    if options.draws and len(posterior.tables) < len(problem.unknowns):
        _remove_rounding(problem, posterior.draws, points)
    return Solution(posterior, points)


def _through_pymc(problem: Problem, options: Options, progressbar: bool | None) -> Solution:
    check_size(options.size, problem)
    existence = existence_of(problem)
    posterior = _sample(problem, options, existence, progressbar)
    points = {"mle": _mle(problem, options), "map": map_of(problem, options, existence)}
    if posterior.sample:
        _remove_rounding(problem, posterior.draws, points)
    return Solution(posterior, points)


def _mle(problem: Problem, options: Options) -> Point:
    """Only ``method="auto"`` may take it from a closed form or from EM."""
    direct = direct_mle(problem)
    if direct is None or options.method == "pymc":
        return optima.maximum_likelihood(problem, direct)
    if direct.errors or not direct.is_regular or not options.draws:
        return direct
    return optima.with_standard_errors(problem, direct)


def map_of(problem: Problem, options: Options, existence: Existence) -> Point:
    direct = direct_map(problem)
    if direct is None or options.method == "pymc":
        return optima.maximum_a_posteriori(problem, direct.notes if direct else existence.no_mode)
    return direct


def _sample(
    problem: Problem, options: Options, existence: Existence, progressbar: bool | None
) -> NutsPosterior:
    orders = existence.known_orders()
    notes = list(existence.notes)
    is_searched = options.draws or (isinstance(problem, BlindStarts) and not problem.effects)
    if is_searched and len(modes := centres(problem)) > 1:
        notes += [Note(name, True, Code.SEVERAL_MODES, len(modes)) for name in problem.parameters]
    posterior = NutsPosterior(problem, options, orders, tuple(notes))
    if not options.draws:
        return posterior
    sample, cut = sample_modes(modes, options, posterior.rng("posterior"), progressbar)
    draws = sample.draws
    if isinstance(problem, Relabelling):
        draws = problem.aligned(draws, modes[0].values)
    if isinstance(problem, LatentParameters):
        draws = problem.with_latent(draws, posterior.rng("latent"))
    for name, parameter in problem.parameters.items():
        if cut and parameter.role == Role.FREE:
            notes.append(Note(name, True, Code.CUT_BY_SUPPORT))
        if existence.tail_order is None:
            orders[name] = tail_order(sample.by_chain(draws[name]))
    return NutsPosterior(problem, options, orders, tuple(notes), replace(sample, draws=draws))


def _remove_rounding(problem: Problem, draws: Parameters, points: dict[str, Point]) -> None:
    """Give one value to a derived element that never moves, such as a correlation's diagonal."""
    for name in (name for name, each in problem.parameters.items() if each.role == Role.DERIVED):
        middle = np.median(draws[name], axis=0)
        still = np.ptp(draws[name], axis=0) <= 16 * np.spacing(abs(middle))
        for values in (draws[name], *(point.values[name] for point in points.values())):
            np.copyto(values, middle, where=still & ~np.isnan(values))
