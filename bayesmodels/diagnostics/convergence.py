"""R-hat, effective sample sizes (Vehtari et al. 2021), and the warnings of NUTS itself."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import quiet
from bayesmodels.diagnostics.report import Check, Status, abbreviate_labels
from bayesmodels.errors import SamplingWarning, warn

MAX_R_HAT = 1.01
MIN_ESS = 400
MIN_BFMI = 0.3
TAIL_PROBABILITY = 0.89  # as in az.summary


@dataclass(frozen=True, eq=False)
class Convergence:
    r_hat: Array
    ess_bulk: Array
    ess_tail: Array

    @property
    def ess(self) -> Array:
        return np.fmin(self.ess_bulk, self.ess_tail)

    @property
    def failed(self) -> Array:
        return (self.r_hat > MAX_R_HAT) | (self.ess < MIN_ESS)


def convergence(draws: Array, tails: bool) -> Convergence:
    """Of each element of (chains, draws, ...). All are NaN for an element that is a constant."""
    r_hat, bulk, tail = (np.full(draws.shape[2:], np.nan) for _ in range(3))
    varies = np.ptp(draws, axis=(0, 1)) > 0
    if varies.any():
        # ArviZ takes a range below 1e-15 for a constant, so the units are divided out.
        moving = np.moveaxis(draws[:, :, varies], -1, 0)
        moving = moving - moving[:, :1, :1]
        moving /= np.ptp(moving, axis=(1, 2), keepdims=True)
        with quiet():
            r_hat[varies], bulk[varies] = (
                lazy.array_stats.rhat(moving),
                lazy.array_stats.ess(moving),
            )
            if tails:
                tail[varies] = lazy.array_stats.ess(moving, method="tail", prob=TAIL_PROBABILITY)
    return Convergence(r_hat, bulk, tail)


def check_chains(labels: Sequence[str], parts: Sequence[Convergence]) -> list[Check]:
    names = np.array(labels, dtype=object)
    r_hat = np.concatenate([part.r_hat.ravel() for part in parts])
    ess = np.concatenate([part.ess.ravel() for part in parts])
    highest, fewest = np.fmax.reduce(r_hat), np.fmin.reduce(ess)
    if np.isnan(highest):
        mixing = Check("R-hat", Status.UNKNOWN, "R-hat needs two chains or more. Use chains=4.")
    elif highest > MAX_R_HAT:
        message = (
            f"The chains disagree on {abbreviate_labels(names[r_hat > MAX_R_HAT])} (R-hat up to "
            f"{highest:.3f}). "
            "Use more draws; if that does not help, the posterior may have several modes."
        )
        mixing = Check("R-hat", Status.PROBLEM, message)
    else:
        mixing = Check("R-hat", Status.OK, f"The chains agree (R-hat at most {highest:.3f}).")
    if np.isnan(fewest):
        size = Check("ESS", Status.PROBLEM, "The chains never moved. Try a wider prior.")
    elif fewest < MIN_ESS:
        message = (
            f"The bulk or tail ESS is as low as {fewest:.0f} for "
            f"{abbreviate_labels(names[ess < MIN_ESS])}, and "
            f"{MIN_ESS} are needed. Use more draws."
        )
        size = Check("ESS", Status.PROBLEM, message)
    else:
        size = Check(
            "ESS", Status.OK, f"At least {fewest:.0f} effective draws, in the bulk and the tails."
        )
    return [mixing, size]


def warn_of_failures(checks: Sequence[Check]) -> None:
    if advice := " ".join(check.message for check in checks if check.is_problem):
        warn(f"The posterior draws are unreliable. {advice}", SamplingWarning)


def check_trajectories(runs: Sequence[dict[str, Array]]) -> list[Check]:
    """From the statistics of each run of NUTS, of shape (chains, draws). Other runs have none."""
    if not (runs := [run for run in runs if "energy" in run]):
        return []
    divergences, truncated = (
        sum(int(np.sum(run.get(name, 0))) for run in runs)
        for name in ("diverging", "reached_max_treedepth")
    )
    with quiet():
        bfmi = min(float(np.min(lazy.array_stats.bfmi(run["energy"]))) for run in runs)
    return [
        _check(
            "divergences",
            divergences > 0,
            f"NUTS had {divergences} divergences, so it may have missed part of the posterior. Try "
            "a higher target_accept=, such as 0.999, or priors with lighter tails, that keep to "
            "the values which the likelihood allows.",
            "None.",
        ),
        _check(
            "BFMI",
            bfmi < MIN_BFMI,
            f"A chain's BFMI is {bfmi:.2f}, below {MIN_BFMI}, so NUTS may have missed the tails. "
            "Try priors with lighter tails, or another parametrisation.",
            f"At least {bfmi:.2f} in every chain.",
        ),
        _check(
            "tree depth",
            truncated > 0,
            f"NUTS cut {truncated} trajectories short at its greatest depth, so it explores "
            "slowly. Raise tune=, rescale the model, or remove strong correlations.",
            "No trajectory was cut short.",
        ),
    ]


def _check(name: str, failed: bool, advice: str, finding: str) -> Check:
    return Check(name, Status.PROBLEM, advice) if failed else Check(name, Status.OK, finding)
