"""One ``prior=`` argument, shared out among a classifier's families."""

from collections.abc import Collection

import numpy as np

from bayesmodels.errors import PriorError, listing, show
from bayesmodels.priors import (
    LKJ,
    BDeu,
    Beta,
    Dirichlet,
    Flat,
    Jeffreys,
    Mixture,
    NormalInverseGamma,
    NormalInverseWishart,
    PerParameter,
    Prior,
)

PARAMETERS = {
    "gaussian": ("mu", "sigma", "variance", "cov"),
    "mixture": ("weight", "mu", "sigma", "variance", "cov"),
    "kernel": (),
    "bernoulli": ("theta",),
    "poisson": ("rate",),
    "categorical": ("p",),
    "multinomial": ("p",),
    "complement": ("p",),
    "network": (),
    "class": (),
}


def share_out(prior: Prior | None, families: Collection[str]) -> dict[str, Prior]:
    """The prior of each family that gets one. The others keep their defaults.

    A dict is keyed by family or by parameter. Any other prior goes to every family that it suits.
    """
    if prior is None:
        return {}
    if not isinstance(prior, PerParameter):
        shared = {family: own for family in families if (own := _suited(prior, family, families))}
        if not shared:
            raise PriorError(
                f"{show(prior)} suits none of this classifier's families, {listing(families)}. "
                "Name what it describes, as in {'mu': 'Normal(0, 1)', 'sigma': 'HalfNormal(1)'}."
            )
        return shared
    parameters = dict.fromkeys(name for family in families for name in PARAMETERS[family])
    prior.allow(*parameters, *families, "class")
    shared = {}
    for family in (*families, "class"):
        entries = {name: prior[name] for name in PARAMETERS[family] if name in prior}
        if family in prior and (entries or not isinstance(prior[family], Prior)):
            raise PriorError(
                f"Give {family!r} one prior, under its own name or under its parameters' names."
            )
        if family in prior or entries:
            shared[family] = prior[family] if family in prior else PerParameter(entries)
    return shared


def _suited(prior: Prior, family: str, families: Collection[str]) -> Prior | None:
    kind = prior.comp_dists[0] if isinstance(prior, Mixture) else prior
    match kind:
        case Flat() | Jeffreys():
            suits = family != "kernel"
        case BDeu():
            suits = family == "network"
        case NormalInverseGamma() | NormalInverseWishart() | LKJ():
            suits = "mu" in PARAMETERS[family]
        case Dirichlet() if family == "bernoulli" and prior is kind and np.ndim(prior.a) == 0:
            return Beta(prior.a, prior.a)
        case Dirichlet():
            suits = "p" in PARAMETERS[family] or family == "network"
        case _:
            scalar = [each for each in ("bernoulli", "poisson") if each in families]
            own = {"Beta": ["bernoulli"], "Gamma": ["poisson"]}.get(type(kind).__name__, scalar)
            suits = own == [family]
    return prior if suits else None


def needs_independent_columns(prior: Prior | None) -> bool:
    """Whether a Gaussian prior speaks of variances, not of a matrix."""
    prior = prior.comp_dists[0] if isinstance(prior, Mixture) else prior
    if isinstance(prior, PerParameter):
        return ("sigma" in prior or "variance" in prior) and "cov" not in prior
    return isinstance(prior, NormalInverseGamma)
