"""Bayes factors against some fixed means, under a conjugate prior."""

from dataclasses import replace

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.moments import Moments


def log_bayes_factor(prior: NormalWishart, moments: Moments, means: Array) -> float | None:
    """``means`` is NaN where a mean stays free. The spread keeps its marginal prior.

    The Savage-Dickey ratio would condition it on the null, which under a vague prior says that the
    variance is tiny. None if groups fix different columns of a covariance matrix.
    """
    fixed = ~np.isnan(means)
    if prior.side > 1:
        # The other columns' regression on the tested ones has one prior under both, and cancels.
        tested = np.flatnonzero(fixed.any(axis=0))
        fixed, means, moments = fixed[:, tested], means[:, tested], moments.only_columns(tested)
        if np.any(fixed != fixed[:, :1]):
            return None
        prior = replace(
            prior,
            mean=prior.mean[:, tested],
            nu=prior.nu - (prior.side - len(tested)),
            psi=prior.psi[:, tested][:, :, tested],
        )
    null = replace(
        prior,
        mean=np.where(fixed, means, prior.mean),
        kappa=np.where(fixed[:, : prior.kappa.shape[1]], np.inf, prior.kappa),
    )
    model, restricted = (np.asarray(each.update(moments).log_evidence()) for each in (prior, null))
    return float(np.sum(model - restricted))
