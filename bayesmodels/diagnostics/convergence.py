"""R-hat, effective sample size and divergences (Vehtari et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import quiet
from bayesmodels.diagnostics.report import Check, Status, some

MAX_R_HAT = 1.01
MIN_ESS = 400


@dataclass(frozen=True, eq=False)
class Convergence:
    r_hat: Array
    ess_bulk: Array

    @property
    def failed(self) -> Array:
        return (self.r_hat > MAX_R_HAT) | (self.ess_bulk < MIN_ESS)


def convergence(draws: Array) -> Convergence:
    """Of each element of (chains, draws, ...). Both are NaN for an element that is a constant."""
    r_hat, ess = np.full((2, *draws.shape[2:]), np.nan)
    varies = np.ptp(draws, axis=(0, 1)) > 0
    if varies.any():
        # ArviZ takes a range below 1e-15 for a constant, so the units are divided out.
        moving = np.moveaxis(draws[:, :, varies], -1, 0)
        moving = moving - moving[:, :1, :1]
        moving /= np.ptp(moving, axis=(1, 2), keepdims=True)
        with quiet():
            r_hat[varies], ess[varies] = lazy.array_stats.rhat(moving), lazy.array_stats.ess(moving)
    return Convergence(r_hat, ess)


def check_chains(
    labels: Sequence[str], parts: Sequence[Convergence], divergences: int
) -> list[Check]:
    names = np.array(labels, dtype=object)
    r_hat = np.concatenate([part.r_hat.ravel() for part in parts])
    ess = np.concatenate([part.ess_bulk.ravel() for part in parts])
    highest, fewest = np.fmax.reduce(r_hat), np.fmin.reduce(ess)
    if np.isnan(highest):
        mixing = Check("R-hat", Status.UNKNOWN, "R-hat needs two chains or more. Use chains=4.")
    elif highest > MAX_R_HAT:
        message = (
            f"The chains disagree on {some(names[r_hat > MAX_R_HAT])} (R-hat up to {highest:.3f}). "
            "Use more draws; if that does not help, the posterior may have several modes."
        )
        mixing = Check("R-hat", Status.PROBLEM, message)
    else:
        mixing = Check("R-hat", Status.OK, f"The chains agree (R-hat at most {highest:.3f}).")
    if np.isnan(fewest):
        size = Check("ESS", Status.PROBLEM, "The chains never moved. Try a wider prior.")
    elif fewest < MIN_ESS:
        message = (
            f"ESS is as low as {fewest:.0f} for {some(names[ess < MIN_ESS])}, and {MIN_ESS} are "
            "needed. Use more draws."
        )
        size = Check("ESS", Status.PROBLEM, message)
    else:
        size = Check("ESS", Status.OK, f"At least {fewest:.0f} effective draws.")
    if not divergences:
        return [mixing, size, Check("divergences", Status.OK, "None.")]
    message = (
        f"NUTS had {divergences} divergences even with small steps, so it may have missed part of "
        "the posterior. Try a prior with lighter tails."
    )
    return [mixing, size, Check("divergences", Status.PROBLEM, message)]
