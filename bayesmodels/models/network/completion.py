"""EM for a network whose rows have missing cells."""

import numpy as np

from bayesmodels.arrays import Array, Parameters, divide
from bayesmodels.errors import warn
from bayesmodels.models.network.cases import Cases
from bayesmodels.models.shared.em import UNSETTLED, run_em

NO_COUNT = 1e-6  # an expected count that EM is driving to 0, as a share of a row's weight
EM_STARTS = 3


def expected_counts(cases: Cases, lengths: Array, added: Array) -> Array:
    """Each cell's count at the mode, with ``added`` in the M step. ``lengths`` are the rows'."""
    row = np.repeat(np.arange(len(lengths)), lengths)

    def normalised(counts: Array) -> Parameters:
        totals = np.bincount(row, counts)[row]
        return {"p": np.where(totals > 0, divide(counts, totals), 1 / lengths[row])}

    def step(point: Parameters) -> tuple[float, Parameters] | None:
        if np.any(point["p"] < 0):
            return None
        with np.errstate(all="ignore"):
            p = normalised(point["p"])["p"]
            value, counts = cases.expected_counts(p)
            value += float(added[added > 0] @ np.log(p[added > 0]))
        return (value, normalised(counts + added)) if np.isfinite(value) else None

    rng, unit = np.random.default_rng(0), {"p": np.full(1, cases.weights.sum() ** -0.5)}
    starts = [
        cases.known_counts + (rng.exponential(size=len(row)) if index else 1)
        for index in range(EM_STARTS)
    ]
    best = max(
        (run_em(step, normalised(each), lambda _: unit, 1e-2, 30) for each in starts),
        key=lambda run: round(run.objective, 3),
    )
    run = run_em(step, best.parameters, lambda _: unit, 1e-8, 500)
    if not run.converged:  # it creeps toward a boundary, or has far to go
        run = run_em(step, run.parameters, lambda _: unit, 1e-3)
        if not run.converged:
            warn(UNSETTLED)
    counts = cases.expected_counts(run.parameters["p"])[1]
    return np.where(counts > NO_COUNT * cases.weights.min(), counts, 0)
