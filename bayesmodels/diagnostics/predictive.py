"""Whether the model describes the rows: their influence, and replicates of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import quiet
from bayesmodels.diagnostics.power_scaling import FEWEST_DRAWS, max_pareto_k
from bayesmodels.diagnostics.report import Check, Replication, Status, abbreviate_labels
from bayesmodels.errors import counted

SURPRISING = 0.01
STATISTICS: dict[str, Any] = {"mean": np.mean, "sd": np.std, "minimum": np.min, "maximum": np.max}
REPRODUCED = "Simulated data reproduce the observed mean, sd, minimum, maximum and residuals."


def check_influence(log_likelihood: Array, subsampled: bool, refits_cheaply: bool = False) -> Check:
    """Pareto k of leave-one-out, from pointwise values of shape (chains, draws, rows).

    A high one limits ``az.loo``, and says nothing against the posterior.
    """
    rows = np.ascontiguousarray(log_likelihood.reshape(-1, log_likelihood.shape[-1]).T)
    kinds = pd.factorize(np.array([each.tobytes() for each in rows], dtype=object))[0]
    _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
    distinct, scope = rows[first], f" of {len(rows):,} sampled" if subsampled else ""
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
    comparisons: Sequence[tuple[str, Array, Array, bool, bool]],
) -> tuple[Check, Replication | None]:
    """Compare statistics of each ``Series`` with their replicates'.

    A selected one is left out, as its replicates would lack the wrong rows.

    Returns
    -------
    The check, and the statistic that is reproduced worst.
    """
    found, hardest, least = [], None, np.inf
    for name, seen, copies, discrete, is_selected in comparisons:
        present = ~np.isnan(seen)
        if is_selected or present.sum() < 2:
            continue
        seen, copies = seen[present], copies[:, present]
        for statistic, own, others, p_value in _statistics(seen, copies, discrete):
            found.append((p_value, f"{statistic} of {name}"))
            if p_value < least and np.ptp(others) > 0:
                hardest, least = Replication(found[-1][1], own, others), p_value
    selected = [name for name, *_, is_selected in comparisons if is_selected]
    unchecked = f"Gaps that depend on other columns leave {abbreviate_labels(selected)} unchecked."
    if not found:
        message = unchecked if selected else "There are too few rows to replicate."
        return Check("predictive check", Status.UNKNOWN, message), None
    failed = [text for p_value, text in sorted(found) if p_value * len(found) < SURPRISING]
    if failed:
        message = (
            "Data simulated from the posterior do not reproduce the observed "
            f"{abbreviate_labels(failed)}. "
            "Look for outliers, skew or a missing predictor, or a prior that is far off."
        )
        return Check("predictive check", Status.PROBLEM, message), hardest
    if selected:
        return Check("predictive check", Status.CAUTION, f"{REPRODUCED} {unchecked}"), hardest
    return Check("predictive check", Status.OK, REPRODUCED), hardest


@np.errstate(all="ignore")
def _statistics(
    seen: Array, copies: Array, discrete: bool
) -> list[tuple[str, float, Array, float]]:
    """Each one's name, its observed value, its replicates and its tail share."""
    found, values = [], np.vstack([seen, copies]) - seen[0]
    for name, function in STATISTICS.items():
        each, origin = function(values, axis=1), 0 if name == "sd" else seen[0]
        share = min(_upper_tail(side * each[0], side * each[1:], discrete) for side in (1, -1))
        found.append((name, each[0] + origin, each[1:] + origin, 2 * share))
    # Only residuals see which value goes with which exposure, standard error or predictor. Small
    # ones are no sign of misfit, as the posterior was fitted to these rows.
    values -= values.mean(axis=0)
    squares = np.square(values, out=values)
    each = np.nansum(squares / squares.mean(axis=0), axis=1)
    return [*found, ("squared residuals", each[0], each[1:], _upper_tail(each[0], each[1:], True))]


def _upper_tail(own: float, others: Array, discrete: bool) -> float:
    """The share of the others at or above it. Beyond them all, an exponential tail goes on."""
    slack = 1e-9 * abs(own) * discrete
    share = float(np.mean(others >= own - slack))
    if share == 0:
        edge = np.quantile(others, 0.95)
        excess = others[others >= edge].mean() - edge + 1e-300
        share = min(0.05 * stats.expon.sf((own - edge) / excess), 1 / len(others))
    return share
