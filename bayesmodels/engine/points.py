"""An optimum in the user's parameters, with a note wherever there is no plain answer."""

import numpy as np

from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.core.estimates import Point
from bayesmodels.core.notes import ABSENT, Code, Note, noted
from bayesmodels.core.parameters import Parameter, Role, Support
from bayesmodels.core.problem import Problem
from bayesmodels.diagnostics.report import abbreviate_labels
from bayesmodels.engine.edges import Edges
from bayesmodels.engine.modes import Mode, responses

LIMIT = 800.0  # the exponential of this overflows, and that of its negative is 0
DENSITIES = {"MLE": "the likelihood", "MAP": "the posterior density"}
KEEPS_RISING = "the density keeps rising as it grows"


def nowhere(problem: Problem, notes: tuple[Note, ...]) -> Point:
    """The estimate of which no element exists."""
    missing = {name: np.full(each.shape, np.nan) for name, each in problem.parameters.items()}
    return Point(missing | problem.fixed, notes, missing)


@np.errstate(all="ignore")
def as_point(
    problem: Problem, mode: Mode, edges: Edges, estimate: str, known: tuple[Note, ...]
) -> Point:
    """``estimate`` is "MLE" or "MAP", and ``known`` has the notes made before the search."""
    optimum, target = mode.optimum, mode.density.target
    if not optimum.verified:
        return nowhere(problem, (*known, *_not_found(problem, mode, edges, estimate)))
    box = mode.density.box
    limit = np.where(box.at_kink(optimum.position), box.corner, optimum.position)
    limit = np.where(edges.side != 0, edges.side * LIMIT, limit)
    values = take(target.parameters(limit[None]), 0)
    errors = responses(target, limit, optimum.axes)
    along_ridges = responses(target, limit, optimum.ridges)
    across = responses(target, limit, np.diag(optimum.scale)) if len(optimum.ridges) else errors
    at_lower, at_upper = optimum.position <= box.lower, optimum.position >= box.upper
    at_edges = _moved_by(mode, limit, (edges.side != 0) | at_lower | at_upper)
    diverging = _moved_by(mode, limit, edges.unbounded)
    if edges.unbounded.any() and _bear_on_others(mode, edges.unbounded, edges.side):
        diverging = {name: np.ones_like(where) for name, where in diverging.items()}
    _onto_prior_bounds(mode, values, at_lower, at_upper)

    point, notes = Point({}, errors={}), list(known)
    for name, parameter in problem.parameters.items():
        value, error = _onto_ends(values[name], parameter, at_edges[name]), errors[name]
        noise = 1e-9 * abs(value) if parameter.role == Role.DERIVED else 0
        unidentified = along_ridges[name] > 1e-3 * across[name] + noise
        unbounded = diverging[name]
        if parameter.support == Support.SIMPLEX:
            unbounded = unbounded | unbounded.any(axis=-1, keepdims=True)
        flat = "the density is flat along it, or levels off, so the data do not determine it"
        reasons = [
            *_unbounded_at(value, error, at_edges[name], unbounded, DENSITIES[estimate]),
            (~np.isfinite(value), Code.AT_INFINITY, KEEPS_RISING),
            (unidentified, Code.NOT_IDENTIFIED, flat),
        ]
        absent = noted(known, ABSENT, name, parameter.shape)
        for where, code, reason in reasons:
            notes.append(Note(name, where & ~absent, code, reason, estimate))
            absent = absent | where
        pinned = error <= noise
        if parameter.role == Role.FREE and parameter.support == Support.REAL:
            pinned |= np.diff(value, prepend=np.nan) == 0  # an ordered value that meets the last
        on_boundary = at_edges[name] & ~absent & pinned & (parameter.role != Role.LATENT)
        code = Code.MLE_ON_BOUNDARY if estimate == "MLE" else Code.MAP_ON_BOUNDARY
        notes.append(Note(name, on_boundary, code))
        no_error = noted(known, [Code.NO_STANDARD_ERROR], name, parameter.shape)
        no_error |= absent | on_boundary | (parameter.role == Role.LATENT)
        point.values[name] = np.where(absent, np.nan, value)
        point.errors[name] = np.where(no_error, np.nan, error)
    return Point(point.values, tuple(note for note in notes if note.holds), point.errors)


def _not_found(problem: Problem, mode: Mode, edges: Edges, estimate: str) -> list[Note]:
    moved = _moved_by(mode, mode.optimum.position, edges.drifted)
    free = (name for name, each in problem.parameters.items() if each.role == Role.FREE)
    reason = "the search found no maximum that passes the gradient check"
    if running := [problem.parameters[name].name for name in free if moved[name].any()]:
        reason += f", as {abbreviate_labels(running)} ran toward an edge of the range"
    return [Note(name, True, Code.NOT_FOUND, reason, estimate) for name in problem.parameters]


def _moved_by(mode: Mode, position: Array, coordinates: Array) -> dict[str, Array]:
    """Which elements change when some coordinates step back from an edge."""
    density = mode.density
    inward = np.where(position <= density.box.lower, position + 1, position - 1)
    inside = np.where(abs(position) == LIMIT, 0, inward)
    pair = density.target.parameters(np.array([position, np.where(coordinates, inside, position)]))
    return {
        name: ~np.isclose(values[0], values[1], rtol=1e-14, atol=0, equal_nan=True)
        for name, values in pair.items()
    }


def _bear_on_others(mode: Mode, coordinates: Array, side: Array) -> bool:
    """Whether the others' gradient depends on these coordinates, as it does in a funnel."""
    optimum = mode.optimum
    beside = optimum.position + optimum.free * optimum.scale / 2
    change = mode.density(beside)[1] - mode.density(beside - coordinates * side)[1]
    return not np.all(abs(change * optimum.scale)[optimum.free] < 1e-6)


def _onto_prior_bounds(mode: Mode, values: Parameters, at_lower: Array, at_upper: Array) -> None:
    """The search stays just inside a prior's support, and the estimate is the bound itself."""
    target = mode.density.target
    for name in target.coordinates.keys() & values.keys():
        coordinate, shape = target.coordinates[name], values[name].shape
        if np.isnan(coordinate.lowest).all() and np.isnan(coordinate.highest).all():
            continue
        values[name] = np.select(
            [target.split(at_lower)[name], target.split(at_upper)[name]],
            [coordinate.lowest, coordinate.highest],
            values[name].reshape(coordinate.start.shape),
        ).reshape(shape)


def _onto_ends(value: Array, parameter: Parameter, at_edge: Array) -> Array:
    """Parameters are kept a rounding error inside their range, so that draws have a density."""
    value = np.where(at_edge & (abs(value) <= np.finfo(float).tiny), 0, value)
    if parameter.support.bounds[1] == 1:
        value = np.where(at_edge & (value >= 1 - np.finfo(float).eps), 1, value)
    return value


def _unbounded_at(
    value: Array, error: Array, at_edge: Array, where: Array, density: str
) -> list[tuple[Array, Code, str]]:
    """The reason for each end at which the density is unbounded, and then for what goes with it."""
    at_end = where & at_edge & (error == 0) & np.isfinite(value)
    reasons = [(at_end & (value == end), f"at {end:g}") for end in np.unique(value[at_end])[:10]]
    return [
        (elements, Code.UNBOUNDED, f"{density} is unbounded {place}")
        for elements, place in (*reasons, (where, "toward an edge of the range"))
    ]
