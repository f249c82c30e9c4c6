"""Whether a posterior has mass where an importance sampler around its mode would never look."""

from collections.abc import Callable

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.engine.modes import Mode

STEPS = 2.0 ** np.arange(-6, 36, 0.5)  # from the mode, in the proposal's widths
SEEN = 32.0  # a Student t of 4 degrees of freedom goes further once in 170,000 points
NEGLIGIBLE = 60.0  # a fall in the log density that no length of these steps makes up for


@np.errstate(all="ignore")
def unseen_share(mode: Mode, widths: Array, counted: Callable[[Array], Array]) -> float:
    """The largest share of the mass along any coordinate that lies too far out.

    That happens under a spike on a slab, and under Gamma(0.001, 0.001), half of which lies below
    the smallest float. ``counted`` says which points belong to this mode.
    """
    shares = []
    for step in np.diag(widths):
        masses, beyond = np.hstack([_along(mode, sign * step, counted) for sign in (1, -1)])
        shares.append(masses @ beyond / masses.sum())
    return float(np.nanmax([0, *shares]))


def _along(mode: Mode, step: Array, counted: Callable[[Array], Array]) -> Array:
    """The mass near each of ``STEPS``, up to a factor; and whether the sampler misses it."""
    density, box = mode.density, mode.density.box
    points = mode.optimum.position + STEPS[:, None] * step
    allowed = np.all((points >= box.lower) & (points <= box.upper), axis=1)
    reached = np.all(abs(points) <= box.reach, axis=1)
    logs = np.full(len(STEPS), -np.inf)
    logs[allowed & reached] = density.at_each(points[allowed & reached]) - mode.optimum.value
    beyond, end = STEPS > SEEN, int(np.isinf(logs).argmax())
    cut = end >= 2 and allowed[end] and logs[end - 1] > -NEGLIGIBLE
    if (weighty := logs > -NEGLIGIBLE).any():
        logs[weighty] = np.where(counted(points[weighty]), logs[weighty], -np.inf)
    if cut and logs[end - 1] > -np.inf and (not reached[end] or _rounds(mode, STEPS[end] * step)):
        slope = (logs[end - 1] - logs[end - 2]) / (STEPS[end - 1] - STEPS[end - 2])
        logs[end:] = logs[end - 1] + min(slope, 0) * (STEPS[end:] - STEPS[end - 1])
        beyond[end:] = True
    return np.array([np.exp(np.minimum(logs, NEGLIGIBLE)) * STEPS * allowed, beyond])


def _rounds(mode: Mode, offset: Array) -> bool:
    """Whether a parameter has rounded to the end of its range there, and so stops moving."""
    values = mode.density.target.parameters(mode.optimum.position + np.outer([0, 1.5, 3], offset))
    return any(np.any((own[1] == own[2]) & (own[1] != own[0])) for own in values.values())
