"""A Gaussian's prior as one entry for each parameter, so that one can change and the rest stay."""

from typing import Any

import numpy as np

from bayesmodels.errors import PriorError, show
from bayesmodels.priors import (
    LKJ,
    ConditionalNormal,
    Flat,
    InverseGamma,
    InverseWishart,
    Jeffreys,
    NormalInverseGamma,
    NormalInverseWishart,
    PerParameter,
    Prior,
)

SPREADS = ("sigma", "variance", "cov")  # the entries that speak of the spread


def entries(prior: Prior, matrix: bool) -> dict[str, Any]:
    """The dict that means the same as a prior. A mixture of joint priors has none."""
    match prior:
        case PerParameter():
            return dict(prior)
        case Flat() | Jeffreys():
            return {"mu": Flat(), "cov" if matrix else "sigma": prior}
        case LKJ():
            return {"cov": prior}
        case NormalInverseGamma():
            spread: dict[str, Prior] = {"variance": InverseGamma(prior.alpha, prior.beta)}
        case NormalInverseWishart() if matrix:
            spread = {"cov": InverseWishart(prior.nu, prior.psi)}
        case NormalInverseWishart():  # of one column
            spread = {"variance": InverseGamma(prior.nu / 2, np.squeeze(prior.psi) / 2)}
        case _:
            raise PriorError(
                f"{show(prior)} ties the parameters together, so one cannot change alone. Give a "
                "prior for each of them."
            )
    return {"mu": ConditionalNormal(prior.mu, prior.kappa), **spread}


def amended(prior: Prior, changes: PerParameter, matrix: bool) -> PerParameter:
    """``changes``, and for what they leave out, the entries of ``prior``."""
    new_spread = not changes.keys().isdisjoint(SPREADS)
    if "mu" in changes and new_spread and not isinstance(prior, PerParameter | LKJ):
        return changes
    kept = entries(prior, matrix)
    if not new_spread:
        return changes.over(kept)
    # Under LKJ the correlations and the scales have separate priors, and either can stay.
    old, new = kept.get("cov"), changes.get("cov")
    scales = kept.get("sigma", getattr(old, "sd_dist", None))
    kept = {name: entry for name, entry in kept.items() if name not in SPREADS}
    if new is None and isinstance(old, LKJ):
        kept["cov"] = LKJ(old.eta)
    if isinstance(new, LKJ) and new.sd_dist is None and scales is not None:
        kept["sigma"] = scales
    return changes.over(kept)
