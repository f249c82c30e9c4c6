"""The MLE and the MAP by ``pm.find_MAP``.

It climbs from a rough start, and Newton's method only finishes and verifies. A closed form may say
that an optimum does not exist, but never supplies one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.core.estimates import Point
from bayesmodels.core.notes import ABSENT, Code, Note, noted
from bayesmodels.core.parameters import Role
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts
from bayesmodels.engine.box import Box, rounding
from bayesmodels.engine.climbing import Optimiser, climb, rough_optimiser
from bayesmodels.engine.curvature import curvature
from bayesmodels.engine.density import Density
from bayesmodels.engine.edges import Edges, onto_edges
from bayesmodels.engine.exploring import with_higher_starts
from bayesmodels.engine.find_map import find_map
from bayesmodels.engine.modes import Mode, Search
from bayesmodels.engine.newton import polish
from bayesmodels.engine.points import as_point, nowhere
from bayesmodels.engine.typical_set import centres

MAX_ROUNDS = 12
NEWTON_FINISHES = 0.05  # standard deviations; from further away, find_MAP must climb again


def maximum_likelihood(
    problem: Problem, direct: Point | None, peaks: Sequence[Parameters] = ()
) -> Point:
    """With standard errors from the observed information.

    ``direct``, the MLE in closed form or by EM, is read only for what it says does not exist.
    ``peaks`` are those that quadrature found in the posterior.
    """
    notes, problem = direct.notes if direct else problem.no_mle(), problem.marginal
    notes = tuple(each for each in notes if each.code in (*ABSENT, Code.NO_STANDARD_ERROR))
    if not _nothing_exists(problem, notes):
        search = Search(problem, with_prior=False, absent=notes)
        mode, edges = _highest_with(search, peaks)
        best = search.height(mode.values) if mode.optimum.verified else np.nan
        point = replace(as_point(problem, mode, edges, "MLE", notes), log_likelihood=best)
        point = problem.checked(point, mode.values, "MLE")
    elif direct:
        return direct
    else:
        point = nowhere(problem, notes)
    if any(each.holds and each.code == Code.UNBOUNDED for each in point.notes):
        return replace(point, log_likelihood=np.inf)
    return point


def maximum_a_posteriori(
    problem: Problem, notes: tuple[Note, ...], peaks: Sequence[Parameters] = ()
) -> Point:
    """``notes`` say which elements are known to have no MAP."""
    notes, problem = tuple(each for each in notes if each.code in ABSENT), problem.marginal
    if _nothing_exists(problem, notes):
        return replace(nowhere(problem, notes), errors={})
    mode, edges = _highest_with(Search(problem, absent=notes), peaks)
    point = problem.checked(as_point(problem, mode, edges, "MAP", notes), mode.values, "MAP")
    return replace(point, errors={})


def map_from(problem: Problem, starts: list[Parameters], by_pymc: bool) -> Point:
    """The MAP from starts that are known to be good.

    Unless ``by_pymc``, SciPy's optimiser is called directly: ``pm.find_MAP`` takes ten times as
    long to prepare for it as it takes to run. The result is verified in the same way.
    """
    mode, edges = highest_mode(Search(problem), starts, None if by_pymc else rough_optimiser)
    return replace(as_point(problem, mode, edges, "MAP", ()), errors={})


def with_standard_errors(problem: Problem, mle: Point) -> Point:
    """An MLE that EM found, with its standard errors from the graph's curvature there."""
    density, box = Search(problem, with_prior=False).standardised(mle.values)
    mode = Mode(density, polish(density, density.start, box, NEWTON_FINISHES))
    if mode.is_regular:
        return replace(mle, errors={name: mode.spread[name] for name in mle.values})
    reason = "the likelihood has no clear peak there"
    notes = tuple(Note(name, True, Code.NO_STANDARD_ERROR, reason) for name in mle.values)
    return replace(mle, notes=notes, errors=nowhere(problem, ()).errors)


def _nothing_exists(problem: Problem, notes: tuple[Note, ...]) -> bool:
    free = {name: each for name, each in problem.parameters.items() if each.role == Role.FREE}
    return all(noted(notes, ABSENT, name, each.shape).all() for name, each in free.items())


def _starts(search: Search) -> list[Parameters]:
    """Where a problem's own starts know nothing of the data, those of the posterior's mass."""
    if isinstance(problem := search.problem, BlindStarts):
        starts = [each.values for each in centres(problem)]
        in_funnel = search.with_prior and not centres(problem)[0].is_regular
        return starts if in_funnel else with_higher_starts(search, starts)
    return problem.starts() if search.with_prior else problem.likelihood_starts()


def _highest_with(search: Search, peaks: Sequence[Parameters]) -> tuple[Mode, Edges]:
    """With some known peaks among the starts. An optimum below one of them is not the maximum."""
    mode, edges = highest_mode(search)
    if not peaks:
        return mode, edges
    best = max(peaks, key=search.height)
    height = search.height(best)
    if height > search.height(mode.values) + 1e-4:
        mode, edges = highest_mode(search, [best])
        if height > search.height(mode.values) + 1e-4:
            mode = replace(mode, optimum=replace(mode.optimum, verified=False))
    return mode, edges


def highest_mode(
    search: Search, starts: list[Parameters] | None = None, optimiser: Optimiser | None = None
) -> tuple[Mode, Edges]:
    """Of several starts, rough climbs choose the one from which ``pm.find_MAP`` sets out."""
    starts, optimiser = starts or _starts(search), optimiser or find_map
    if len(starts) == 1:
        return _ascend(search, starts[0], 0.5, optimiser)
    best = search.best_climb(starts)
    mode, edges = _ascend(search, best.start, 0.5, optimiser)
    if mode.optimum.verified and search.height(mode.values) > search.height(best.end) - 1e-4:
        return mode, edges
    # It was led to a lower peak than the rough climb reached, so it starts again nearer to that.
    again = _ascend(search, best.end, 0.2, optimiser)
    return again if again[0].optimum.verified else (mode, edges)


@np.errstate(all="ignore")
def _ascend(
    search: Search, start: Parameters, offset: float, optimiser: Optimiser
) -> tuple[Mode, Edges]:
    """From ``offset`` standard deviations beside ``start``, which may be an optimum already."""
    density, box = search.standardised(start)
    home = np.clip(density.start, *box.limits)
    first_scale = curvature(density, home, box, np.ones(len(home)))[1]
    position, holding = _displaced(density, home, offset * first_scale, box), box
    for attempt in range(MAX_ROUNDS):
        before = density(position)[0]
        position = climb(density, position, holding, optimiser, decorrelate=attempt > 0)
        position, edges = onto_edges(density, position, home, box)
        holding = box.pinned(edges.side != 0, position)
        optimum = polish(density, position, holding, NEWTON_FINISHES)
        if not optimum.is_regular:
            # Where the density levels off, its own curvature suggests steps that are too long.
            capped = replace(holding, widest=np.minimum(box.widest, first_scale))
            careful = polish(density, position, capped, NEWTON_FINISHES)
            optimum = careful if careful.verified else optimum
        mode = Mode(density, optimum)
        if optimum.verified or (attempt and density(position)[0] <= before + rounding(before)):
            break
        if not edges.side.any():
            travelled = position - home
            density, box = search.standardised(take(density.target.parameters(position[None]), 0))
            position, home, holding = density.start, density.start - travelled, box
    return mode, edges


def _displaced(density: Density, position: Array, step: Array, box: Box) -> Array:
    """A step in a fixed, arbitrary direction; a shorter one if the model rules that out."""
    step = step * np.random.default_rng(0).choice([-1, 1], len(step))
    lower, upper = box.smooth_piece(position)
    lowest = density(position)[0] - 10 * len(step)
    for length in 0.5 ** np.arange(40):
        moved = np.clip(position + length * step, lower, upper)
        if density(moved)[0] > lowest:
            return moved
    return position
