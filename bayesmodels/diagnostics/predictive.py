"""Whether the model describes the rows: their influence, and replicates of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import quiet
from bayesmodels.diagnostics.power_scaling import FEWEST_DRAWS, max_pareto_k
from bayesmodels.diagnostics.report import Check, Replication, Status, abbreviate_labels
from bayesmodels.errors import counted

SURPRISING = 0.01
STATISTICS: dict[str, Any] = {"mean": np.mean, "sd": np.std, "minimum": np.min, "maximum": np.max}


def check_influence(log_likelihood: Array, subsampled: bool, refits_cheaply: bool = False) -> Check:
    """Pareto k of leave-one-out, from pointwise values of shape (chains, draws, rows).

    A high one limits ``az.loo``, and says nothing against the posterior.
    """
    values = np.unique(
        log_likelihood.reshape(-1, log_likelihood.shape[-1]).T, axis=0, return_counts=True
    )
    (distinct, counts), scope = (
        values,
        f" of {log_likelihood.shape[-1]:,} sampled" if subsampled else "",
    )
    varies = np.ptp(distinct, axis=1) > 1e-12
    if distinct.shape[1] < FEWEST_DRAWS or not varies.any():
        return Check("Pareto k", Status.UNKNOWN, "There are too few distinct draws.")
    with quiet():
        pareto_k = np.array([_pareto_k(each) for each in distinct[varies]])
    if high := counts[varies][~(pareto_k <= max_pareto_k(distinct.shape[1]))].sum():
        remedy = (
            "fit.loo() leaves such rows out exactly."
            if refits_cheaply
            else "No other result is affected."
        )
        message = (
            f"az.loo is unreliable for {counted(int(high), 'observation')}{scope} (Pareto k up to "
            f"{pareto_k.max():.2f}). {remedy}"
        )
        return Check("Pareto k", Status.CAUTION, message)
    message = (
        f"az.loo is reliable for all observations{scope} (Pareto k at most {pareto_k.max():.2f})."
    )
    return Check("Pareto k", Status.OK, message)


def _pareto_k(log_likelihood: Array) -> float:
    try:
        return float(lazy.array_stats.psislw(log_likelihood)[1])
    except ValueError:  # a tail whose values are all the same is bounded
        return 0.0


def check_replicates(
    comparisons: Sequence[tuple[str, Array, Array, bool]],
) -> tuple[Check, Replication | None]:
    """Compare statistics of each (name, observed, replicated, discrete) with their replicates'.

    Returns
    -------
    The check, and the statistic that is reproduced worst.
    """
    found, hardest, least = [], None, np.inf
    for name, seen, copies, discrete in comparisons:
        present = ~np.isnan(seen)
        if present.sum() < 2:
            continue
        seen, copies = seen[present], copies[:, present]
        for statistic, function in STATISTICS.items():
            with np.errstate(all="ignore"):
                own, others = function(seen - seen[0]), function(copies - seen[0], axis=1)
                found.append((_two_sided(own, others, discrete), f"{statistic} of {name}"))
            if found[-1][0] < least and np.ptp(others) > 0:
                origin, least = 0 if statistic == "sd" else seen[0], found[-1][0]
                hardest = Replication(found[-1][1], own + origin, others + origin)
    if not found:
        return Check(
            "predictive check", Status.UNKNOWN, "There are too few rows to replicate."
        ), None
    failed = [text for p_value, text in sorted(found) if p_value * len(found) < SURPRISING]
    if failed:
        message = (
            "Data simulated from the posterior do not reproduce the observed "
            f"{abbreviate_labels(failed)}. "
            "Look for outliers or skew, or a prior that is far off."
        )
        return Check("predictive check", Status.PROBLEM, message), hardest
    message = "Simulated data reproduce the observed mean, sd, minimum and maximum."
    return Check("predictive check", Status.OK, message), hardest


def _two_sided(own: float, others: Array, discrete: bool) -> float:
    """The tail share. Beyond every replicate, an exponential tail continues it."""
    slack = 1e-9 * abs(own) * discrete
    if np.mean(others <= own + slack) < np.mean(others >= own - slack):
        own, others = -own, -others
    share = float(np.mean(others >= own - slack))
    if share == 0:
        edge = np.quantile(others, 0.95)
        excess = others[others >= edge].mean() - edge + 1e-300
        share = min(0.05 * stats.expon.sf((own - edge) / excess), 1 / len(others))
    return 2 * share
