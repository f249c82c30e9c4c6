"""Sensitivity to the prior by power-scaling (Kallioinen et al. 2024), and prior-data conflict."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import quiet
from bayesmodels.diagnostics.report import Check, Status, abbreviate_labels

NAME = "prior-data conflict"
POWERS = (0.99, 1.01)
SENSITIVE = 0.05  # ArviZ's threshold
SURPRISING = 0.01
FEWEST_DRAWS = 100
LEAST_LEARNED = 0.25  # of the prior's variance; any less is too uncertain to divide by
FLAT = "cannot judge: a flat prior has no power to scale"


@dataclass(frozen=True, eq=False)
class PowerScaling:
    """Each element's sensitivity. If it cannot be judged, ``obstacle`` says why."""

    labels: list[str]
    prior: Array
    likelihood: Array
    pareto_k: float
    obstacle: str = ""

    def table(self) -> pd.DataFrame:
        moved, informed = self.prior >= SENSITIVE, self.likelihood >= SENSITIVE
        verdicts = np.select(
            [moved & informed, moved],
            ["potential prior-data conflict", "potential strong prior / weak likelihood"],
            "insensitive to small changes of the prior",
        )
        columns = {
            "prior_sensitivity": self.prior,
            "likelihood_sensitivity": self.likelihood,
            "pareto_k": self.pareto_k,
        }
        columns["diagnosis"] = self.obstacle or verdicts
        return pd.DataFrame(columns, pd.Index(self.labels, name="parameter"))


def max_pareto_k(draws: int) -> float:
    """ArviZ's threshold for importance weights (Vehtari et al. 2024): fewer draws allow less."""
    return min(1 - 1 / float(np.log10(draws)), 0.7)


def scale_powers(draws: dict[str, Array], log_prior: Array, log_likelihood: Array) -> PowerScaling:
    """All arrays have the shape (chains, draws)."""
    labels, nothing = list(draws), np.full(len(draws), np.nan)
    if log_prior.size < FEWEST_DRAWS or not draws:
        return PowerScaling(labels, nothing, nothing, np.nan, "cannot judge: too few draws")
    values = np.array([(each - each.flat[0]) / np.ptp(each) for each in draws.values()])
    prior, prior_k = _sensitivity(values, log_prior)
    likelihood, likelihood_k = _sensitivity(values, log_likelihood)
    pareto_k, obstacle = float(np.fmax(prior_k, likelihood_k)), ""
    if _is_constant(log_prior):
        prior, obstacle = nothing, FLAT
    elif not pareto_k <= max_pareto_k(log_prior.size) or np.isnan(prior).any():
        obstacle = "cannot judge: the importance weights are unreliable"
    return PowerScaling(labels, prior, likelihood, pareto_k, obstacle)


def _is_constant(log_density: Array) -> bool:
    return bool(np.ptp(log_density) <= 1e-12 * (1 + abs(log_density).max()))


def _sensitivity(values: Array, log_density: Array) -> tuple[Array, float]:
    if not np.isfinite(log_density).all():
        return np.full(len(values), np.nan), np.nan
    if _is_constant(log_density):
        return np.zeros(len(values)), np.nan
    tools, centred = lazy.array_stats, log_density - log_density.mean()
    try:
        with quiet():
            weights = [
                special.softmax(tools.power_scale_lw(centred, p, axis=(0, 1))) for p in POWERS
            ]
            pareto_k = max(float(tools.psislw((1 - p) * centred.ravel())[1]) for p in POWERS)
            found = [tools.power_scale_sense(each, *weights, *POWERS) for each in values]
    except ValueError:  # ArviZ refuses a tail whose values are all the same
        return np.full(len(values), np.nan), np.nan
    return np.array(found, dtype=float), pareto_k


def check_prior(
    scaling: PowerScaling, pairs: dict[str, tuple[Array, Array]], pulled: Collection[str]
) -> Check:
    """Power-scaling flags every informative prior, so a conflict needs one more sign.

    Either the data move the posterior further than the prior expects, or the prior holds it far
    from the likelihood's peak.

    Parameters
    ----------
    pairs : prior and posterior draws of each element that has a proper prior
    pulled : the elements of each independent part that lies far from its likelihood's peak
    """
    if scaling.obstacle == FLAT:
        message = (
            "Power-scaling cannot move a flat prior, so it says nothing about whether the prior "
            "matters. Refit under other priors with bayesmodels.sensitivity."
        )
        return Check(NAME, Status.UNKNOWN, message)
    if scaling.obstacle:
        reason = scaling.obstacle.removeprefix("cannot judge: ")
        return Check(
            NAME, Status.UNKNOWN, f"Power-scaling failed ({reason}). Use bayesmodels.sensitivity."
        )
    moved = [
        label
        for label, each in zip(scaling.labels, scaling.prior, strict=True)
        if each >= SENSITIVE
    ]
    if not moved:
        largest = scaling.prior.max()
        message = (
            f"Small changes of the prior's strength barely move the posterior ({largest:.3f})."
        )
        return Check(NAME, Status.OK, message)
    in_tail = [k for k in moved if k in pairs and _tail(*pairs[k]) * len(pairs) < SURPRISING]
    pulled = [label for label in moved if label in pulled] or (moved if pulled else [])
    if in_tail or pulled:
        some = "" if in_tail or len(pulled) == 1 else "one or more of "
        message = (
            f"The prior and the data conflict on {some}{abbreviate_labels(in_tail or pulled)}, so "
            "the posterior is a compromise that neither supports. Check the prior's location, "
            "scale and units."
        )
        return Check(NAME, Status.PROBLEM, message)
    message = (
        f"The prior shapes the posterior of {abbreviate_labels(moved)}, though the data do not "
        "contradict it. "
        "Report other priors beside it, with bayesmodels.sensitivity."
    )
    return Check(NAME, Status.CAUTION, message)


def _tail(prior: Array, posterior: Array) -> float:
    """The prior's probability of data that move the posterior so far, on either side.

    On the scale where the prior is standard normal, the posterior mean varies over such data by
    what the posterior variance lacks of 1. Ranks alone judge a posterior past the prior's draws.
    """
    ranks = np.searchsorted(np.sort(prior), posterior)
    scores, below = special.ndtri((ranks + 0.5) / (len(prior) + 1)), ranks.mean() / len(prior)
    shift = scores.mean() / np.sqrt(max(1 - scores.var(), LEAST_LEARNED))
    return 2 * float(min(special.ndtr(-abs(shift)), below, 1 - below))
