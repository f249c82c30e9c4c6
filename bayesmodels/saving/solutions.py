"""One part's estimates and posterior, with their notes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesmodels.core.estimates import Point
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import MissingCells
from bayesmodels.engine.posteriors import ExactPosterior, GibbsPosterior, NutsPosterior, Posterior
from bayesmodels.engine.quadrature.posterior import QuadraturePosterior
from bayesmodels.engine.sample import Sample
from bayesmodels.engine.solution import Solution
from bayesmodels.saving.arrays import Declared, describe_parameters, labelled, restore_parameters
from bayesmodels.saving.marginals import describe_marginals, restore_marginals
from bayesmodels.storage.schema import fits as schema

MAX_ESTIMATED_ELEMENTS = 2_000  # past this, estimates that need no PyMC wait for their first use

# The codes of estimates and of sampled posteriors. The others are made anew for each table.
CODES: dict[schema.Code, Code] = {
    "no_data": Code.NO_DATA,
    "unbounded": Code.UNBOUNDED,
    "not_identified": Code.NOT_IDENTIFIED,
    "at_infinity": Code.AT_INFINITY,
    "not_found": Code.NOT_FOUND,
    "no_likelihood": Code.NO_LIKELIHOOD,
    "mle_on_boundary": Code.MLE_ON_BOUNDARY,
    "map_on_boundary": Code.MAP_ON_BOUNDARY,
    "no_standard_error": Code.NO_STANDARD_ERROR,
    "never_seen_whole": Code.NEVER_SEEN_WHOLE,
    "from_draws": Code.FROM_DRAWS,
    "several_modes": Code.SEVERAL_MODES,
    "rival_mode": Code.RIVAL_MODE,
    "cut_by_support": Code.CUT_BY_SUPPORT,
    "prior_truncated": Code.PRIOR_TRUNCATED,
    "prior_bounds_dropped": Code.PRIOR_BOUNDS_DROPPED,
    "prior_when_centred": Code.PRIOR_WHEN_CENTRED,
    "success": Code.SUCCESS,
    "by_laplace": Code.BY_LAPLACE,
}
CODE_NAMES = {code: name for name, code in CODES.items()}


def describe_solution(solution: Solution, whole: bool) -> dict[str, Any]:
    """The fields of ``schema.Solved``. Unless ``whole``, without what can be computed again."""
    posterior, declared = solution.posterior, solution.problem.parameters
    found: dict[str, Any] = {"posterior": _describe_posterior(posterior, whole)}
    is_quick = whole and 0 < solution.problem.size <= MAX_ESTIMATED_ELEMENTS
    if is_quick or isinstance(posterior, NutsPosterior | QuadraturePosterior):
        found["mle"] = _describe_estimate(solution.point("mle"), declared)
        found["map"] = _describe_estimate(solution.point("map"), declared)
    return found


def restore_solution(saved: schema.Solved, problem: Problem, options: Options) -> Solution:
    estimates = {"mle": saved.mle, "map": saved.map}
    points = {k: _restore_estimate(v, problem.parameters) for k, v in estimates.items() if v}
    return Solution(_restore_posterior(saved.posterior, problem, options), points)


def _describe_posterior(posterior: Posterior, whole: bool) -> schema.Posterior:
    declared = posterior.problem.parameters
    if isinstance(posterior, ExactPosterior):
        draws = _describe_draws(posterior.sample if whole else posterior.saved, posterior)
        if posterior.closed_form is not posterior.problem.closed_form:
            return schema.ClosedForm(method="approximate", draws=draws)
        return schema.ClosedForm(method="exact", draws=draws)
    if isinstance(posterior, QuadraturePosterior):
        return schema.Quadrature(
            method="quadrature",
            marginals=describe_marginals(posterior.tables, declared) if posterior.tables else None,
            log_integral=posterior.log_integral,
            draws=_describe_draws(posterior.sample if whole else posterior.saved, posterior),
            notes=_describe_notes(posterior.remarks, declared),
        )
    if isinstance(posterior, NutsPosterior | GibbsPosterior):
        sample = posterior.sample if whole or posterior.is_sampled else None
        return schema.MarkovChain(
            method="nuts" if isinstance(posterior, NutsPosterior) else "gibbs",
            draws=_describe_draws(sample, posterior),
            tail_order=describe_parameters(posterior.tail_order, declared),
            notes=_describe_notes(posterior.remarks, declared),
        )
    raise TypeError(f"The file format has no method for {type(posterior).__name__}.")


def _restore_posterior(saved: schema.Posterior, problem: Problem, options: Options) -> Posterior:
    declared = problem.parameters
    sample = _restore_draws(saved.draws, declared, options)
    if isinstance(saved, schema.ClosedForm):
        closed_form = problem.closed_form
        if closed_form is None and isinstance(problem, MissingCells):
            closed_form = problem.expected_posterior
        if closed_form is None:
            raise ValueError("its posterior has no closed form")
        return ExactPosterior(problem, options, closed_form, sample)
    if isinstance(saved, schema.Quadrature):
        tables = restore_marginals(saved.marginals, declared) if saved.marginals else {}
        notes = _restore_notes(saved.notes, declared)
        return QuadraturePosterior(problem, options, tables, saved.log_integral, notes, sample)
    orders = restore_parameters(saved.tail_order, declared)
    kind = NutsPosterior if saved.method == "nuts" else GibbsPosterior
    return kind(problem, options, orders, _restore_notes(saved.notes, declared), sample)


def _describe_draws(sample: Sample | None, posterior: Posterior) -> schema.Draws | None:
    if sample is None:
        return None
    declared, options = posterior.problem.parameters, posterior.options
    return schema.Draws(
        values=describe_parameters(
            sample.draws, declared, chain=options.chains, draw=options.draws
        ),
        sample_stats={name: labelled(each, "chain", "draw") for name, each in sample.stats.items()},
    )


def _restore_draws(
    saved: schema.Draws | None, declared: Declared, options: Options
) -> Sample | None:
    if saved is None:
        return None
    draws = restore_parameters(saved.values, declared, as_batch=True)
    if any(len(each) != options.size for each in draws.values()):
        raise ValueError(f"it should have {options.size} draws")
    stats = {name: each.values for name, each in saved.sample_stats.items()}
    return Sample(draws, options.chains, stats)


def _describe_estimate(point: Point, declared: Declared) -> schema.Estimate:
    return schema.Estimate(
        values=describe_parameters(point.values, declared),
        standard_errors=describe_parameters(point.errors, declared),
        log_likelihood=float(point.log_likelihood),
        notes=_describe_notes(point.notes, declared),
    )


def _restore_estimate(saved: schema.Estimate, declared: Declared) -> Point:
    return Point(
        values=restore_parameters(saved.values, declared),
        notes=_restore_notes(saved.notes, declared),
        errors=restore_parameters(saved.standard_errors, declared),
        log_likelihood=saved.log_likelihood,
    )


def _describe_notes(notes: Iterable[Note], declared: Declared) -> list[schema.Note]:
    """Those that hold anywhere."""
    found = []
    for note in (each for each in notes if each.holds and each.parameter in declared):
        parameter, detail = declared[note.parameter], note.detail
        where = np.broadcast_to(note.where, parameter.shape)
        found.append(
            schema.Note(
                code=CODE_NAMES[note.code],
                parameter=parameter.name,
                elements=None if where.all() else np.flatnonzero(where).tolist(),
                estimate=note.estimate,  # type: ignore[arg-type]
                reason=detail if isinstance(detail, str) else "",
                number=None if isinstance(detail, str) else np.asarray(detail).item(),
            )
        )
    return found


def _restore_notes(saved: list[schema.Note], declared: Declared) -> tuple[Note, ...]:
    keys, found = {each.name: key for key, each in declared.items()}, []
    for note in saved:
        key = keys[note.parameter]
        where = np.full(declared[key].shape, note.elements is None)
        where.flat[note.elements or []] = True
        detail = note.reason if note.number is None else note.number
        found.append(Note(key, where, CODES[note.code], detail, note.estimate))
    return tuple(found)
