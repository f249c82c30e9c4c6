"""The MLE and the MAP by ``pm.find_MAP``, with a note wherever there is no plain answer."""

from dataclasses import replace

import numpy as np

from bayesmodels.arrays import as_batch
from bayesmodels.core.family import Note, Point
from bayesmodels.engine.modes import Mode, Search


def is_regular(point: Point) -> bool:
    return not any(np.any(note.where) for note in point.notes)


def maximum_likelihood(search: Search) -> Point:
    """Where a closed form shows that the optimum is missing or on a boundary, it is the answer."""
    family, prior, statistics = search.family, search.prior, search.statistics
    closed = family.maximum_likelihood(prior, statistics)
    if closed is not None and not is_regular(closed):
        return closed
    search = replace(search, with_prior=False, no_mode=family.no_mle(prior, statistics))
    mode = search.highest([closed.values] if closed else family.starts(prior, statistics))
    point = as_point(mode, "MLE", search.no_mode)
    if closed is not None and not is_regular(point):
        return closed
    best = search.score(as_batch(mode.values))[0] if mode.optimum.verified else np.nan
    best = (
        np.inf
        if any(np.any(note.where) and "no data" not in note.text for note in search.no_mode)
        else best
    )
    errors = closed.errors if closed and closed.errors else point.errors
    errors = {
        name: error * (np.nan if name in family.latent() else 1) for name, error in errors.items()
    }
    return replace(point, errors=errors, log_likelihood=float(best))


def maximum_a_posteriori(search: Search, closed: Point | None) -> Point:
    if closed is not None and not is_regular(closed):
        return closed
    mode = search.highest(search.family.starts(search.prior, search.statistics))
    point = as_point(mode, "MAP", search.no_mode)
    return closed if closed is not None and not is_regular(point) else replace(point, errors={})


def as_point(mode: Mode, what: str, absent: tuple[Note, ...] = ()) -> Point:
    """An optimum in the user's parameters, with NaN for whatever it does not determine."""
    optimum, density = mode.optimum, mode.density
    values = {name: value.copy() for name, value in mode.values.items()}
    if not optimum.verified:
        text = f"no {what}: the search found no maximum that passes the gradient check"
        missing = {name: value * np.nan for name, value in values.items()}
        return Point(missing, tuple(Note(name, True, text) for name in values), missing)
    if len(ridges := optimum.ridges()):
        text = f"no {what}: the density is flat along a ridge, so the value is not identified"
        along, across = mode.changes(ridges), mode.changes(np.diag(optimum.scale))
        absent += tuple(Note(name, along[name] > 1e-3 * across[name], text) for name in values)

    lower, upper = density.box.limits
    low, high = (
        ~optimum.free & at for at in (optimum.position <= lower, optimum.position >= upper)
    )
    target, notes = density.target, list(absent)
    edge = {name: np.zeros(value.shape, bool) for name, value in values.items()}
    for name, coordinate in target.coordinates.items():
        at_low, at_high = target.split(low)[name], target.split(high)[name]
        if name in values:
            ends = (coordinate.lowest, coordinate.highest) if density.prior else coordinate.ends
            own = values[name].reshape(at_low.shape)
            values[name] = np.select([at_low, at_high], list(ends), own).reshape(values[name].shape)
            edge[name] |= (at_low | at_high).reshape(edge[name].shape)
        elif np.any(at_low | at_high) and "cov" not in values:
            text = f"no {what}: the density keeps rising toward the edge of the range"
            notes += (added := [Note(other, True, text) for other in values])
            absent += tuple(added)
        elif np.any(at_low | at_high):  # the scales of a covariance matrix
            edge["cov"].reshape(len(at_low), -1)[(at_low | at_high).any(axis=1)] = True
    errors = dict(mode.errors) if what == "MLE" else {}
    suffix = ", so it has no standard error" if errors else ""
    for name in values:
        gone = np.zeros(edge[name].shape, bool)
        for note in absent:
            gone |= note.where if note.parameter == name else False
        endless = np.isinf(values[name]) & ~gone
        notes.append(Note(name, endless, f"no {what}: the density keeps rising as it grows"))
        gone |= endless
        notes.append(Note(name, edge[name] & ~gone, f"{what} on the boundary{suffix}"))
        values[name] = np.where(gone, np.nan, values[name])
        if errors:
            errors[name] = np.where(gone | edge[name], np.nan, errors[name])
    return Point(values, tuple(notes), errors)
