"""One ``prior=`` argument, shared out among a classifier's families."""

from collections.abc import Sequence

import numpy as np

from bayesmodels.errors import PriorError, listing, show
from bayesmodels.models.classifier.kinds import BERNOULLI, KINDS, ColumnKind
from bayesmodels.priors import (
    Beta,
    Dirichlet,
    Flat,
    Jeffreys,
    Mixture,
    NormalInverseGamma,
    PerParameter,
    Prior,
    Univariate,
)

CLASS_PRIOR = "class"  # the key of the class frequencies' prior


def share_out(prior: Prior | None, kinds: Sequence[ColumnKind]) -> dict[str, Prior]:
    """The prior of each family that gets one, by its name. The others keep their defaults.

    A dict is keyed by family or by parameter. Any other prior goes to every family that it suits.
    """
    if prior is None:
        return {}
    keys = {kind.name: kind.parameters for kind in kinds}
    if not isinstance(prior, PerParameter):
        shared = {kind.name: own for kind in kinds if (own := _as_prior_of(kind, prior, kinds))}
        if not shared:
            raise PriorError(
                f"{show(prior)} suits none of this classifier's families, {listing(keys)}. "
                "Name what it describes, as in {'mu': 'Normal(0, 1)', 'sigma': 'HalfNormal(1)'}."
            )
        return shared
    prior.allow(*dict.fromkeys(name for own in keys.values() for name in own), *keys, CLASS_PRIOR)
    shared = {}
    for family, parameters in (keys | {CLASS_PRIOR: ()}).items():
        entries = {name: prior[name] for name in parameters if name in prior}
        if family in prior and (entries or not isinstance(prior[family], Prior)):
            raise PriorError(
                f"Give {family!r} one prior, under its own name or under its parameters' names."
            )
        if family in prior or entries:
            shared[family] = prior[family] if family in prior else PerParameter(entries)
    return shared


def _as_prior_of(kind: ColumnKind, prior: Prior, kinds: Sequence[ColumnKind]) -> Prior | None:
    """A prior that names no parameter, as one kind takes it; None if it does not suit."""
    first = prior.comp_dists[0] if isinstance(prior, Mixture) else prior
    if isinstance(first, Flat | Jeffreys):
        return prior if kind.has_parameters else None
    if kind is BERNOULLI and isinstance(prior, Dirichlet) and np.ndim(prior.a) == 0:
        return Beta(prior.a, prior.a)
    if any(isinstance(first, each.priors) for each in KINDS.values()):
        return prior if isinstance(first, kind.priors) else None
    # Any other distribution goes to the one kind, if there is one, that has a single number a cell.
    scalar = [each for each in kinds if each.priors and issubclass(each.priors[0], Univariate)]
    return prior if scalar == [kind] else None


def needs_independent_columns(prior: Prior | None) -> bool:
    """Whether a Gaussian prior speaks of variances, not of a matrix."""
    prior = prior.comp_dists[0] if isinstance(prior, Mixture) else prior
    if isinstance(prior, PerParameter):
        return ("sigma" in prior or "variance" in prior) and "cov" not in prior
    return isinstance(prior, NormalInverseGamma)
