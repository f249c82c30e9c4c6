"""Reference priors, and priors on vectors, matrices or several parameters at once."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesmodels.errors import PriorError, listing, show, suggestion
from bayesmodels.priors.base import REQUIRED, LabelOrders, Prior, write_value
from bayesmodels.priors.univariate import Univariate


class Flat(Prior):
    """Uniform in ``theta``; in ``mu`` and ``sigma``; in ``mu`` and ``cov``. Its MAP is the MLE."""


class Jeffreys(Prior):
    """Beta(1/2, 1/2) for a coin; for a Gaussian, det(cov) to the power -(d + 1) / 2."""


class Dirichlet(Prior):
    """Conjugate for categories. ``a`` is one number, or one for each category."""

    signature = {"a": REQUIRED}
    positive = ("a",)


class BDeu(Prior):
    """For a network: each table shares ``size`` imaginary rows evenly among its cells."""

    signature = {"size": 1}
    positive = ("size",)

    def validate(self) -> None:
        self.require(np.ndim(self.size) == 0, "size must be a number")


class SizePower(Prior):
    """For a hierarchical coin: (alpha + beta) to this power, which is improper.

    As in Gelman et al., its MAP is the mode in log(alpha / beta) and log(alpha + beta).
    """

    signature = {"power": -2.5}

    def validate(self) -> None:
        self.require(np.ndim(self.power) == 0, "power must be a number")


class NormalInverseGamma(Prior):
    """variance ~ InverseGamma(alpha, beta), and mean ~ Normal(mu, variance / kappa)."""

    signature = {"mu": REQUIRED, "kappa": REQUIRED, "alpha": REQUIRED, "beta": REQUIRED}
    positive = ("kappa", "alpha", "beta")


class InverseWishart(Prior):
    """A prior on a covariance matrix, as the entry ``"cov"`` of a dict.

    ``psi`` is a matrix, its diagonal, or a multiple of the identity.
    """

    signature = {"nu": REQUIRED, "psi": REQUIRED}
    positive = ("nu",)

    def validate(self) -> None:
        self.require(np.ndim(self.nu) == 0, "nu must be a number")
        _require_scale_matrix(self)


class ConditionalNormal(Prior):
    """Given the spread, mean ~ Normal(mu, variance / kappa), as the entry ``"mu"`` of a dict.

    It is the mean's part of a conjugate prior. Where ``kappa`` is 0, it is flat.
    """

    signature = {"mu": REQUIRED, "kappa": REQUIRED}

    def validate(self) -> None:
        self.require(self.kappa >= 0, "kappa must be at least 0")


class NormalInverseWishart(Prior):
    """cov ~ InverseWishart(nu, psi), and mean ~ Normal(mu, cov / kappa).

    ``psi`` is a matrix, its diagonal, or a multiple of the identity.
    """

    signature = {"mu": REQUIRED, "kappa": REQUIRED, "nu": REQUIRED, "psi": REQUIRED}
    positive = ("kappa", "nu")

    def validate(self) -> None:
        self.require(np.ndim(self.kappa) == np.ndim(self.nu) == 0, "kappa and nu must be numbers")
        _require_scale_matrix(self)


def _require_scale_matrix(prior: Prior) -> None:
    if np.ndim(prior.psi) < 2:
        prior.require(prior.psi > 0, "psi must be positive")
    else:
        prior.require(is_covariance(prior.psi), "psi must be symmetric and positive definite")


class LKJ(Prior):
    """A prior on a covariance's correlations, with density det(corr) to the power ``eta - 1``.

    The scales take their prior from ``sd_dist``, or from an entry for ``"sigma"`` beside this one.
    """

    signature = {"eta": REQUIRED, "sd_dist": None}
    positive = ("eta",)

    def convert(self, key: str, value: Any) -> Any:
        if key != "sd_dist":
            return super().convert(key, value)
        value = None if value is None else self.read(value)
        if not isinstance(value, Univariate | Flat | Jeffreys | None):
            raise PriorError(
                f"sd_dist of LKJ must be a prior such as HalfNormal(2.5), not {show(value)}."
            )
        return value

    def validate(self) -> None:
        self.require(np.ndim(self.eta) == 0, "eta must be a number")


class PerParameter(Prior, Mapping[str, Any], abstract=True):
    """Independent priors by parameter name, written as a dict. A number fixes its parameter."""

    def __init__(self, entries: Mapping[str, Any], label_orders: LabelOrders = ()) -> None:
        object.__setattr__(self, "label_orders", label_orders)
        object.__setattr__(self, "parameters", dict(sorted(entries.items())))

    def allow(self, *names: str) -> None:
        """Refuse entries for anything but the model's parameters."""
        for name in self:
            if name not in names:
                raise PriorError(
                    f"The prior names {show(name)}, but the model's parameters are "
                    f"{listing(names)}. {suggestion(name, names)}"
                )

    def replace(self, **changes: Any) -> "PerParameter":
        return self.read({**self.parameters, **changes})

    def over(self, kept: Mapping[str, Any]) -> "PerParameter":
        """These entries, and those of ``kept`` that they leave out."""
        return PerParameter({**kept, **self.parameters}, self.label_orders)

    def __getitem__(self, name: str) -> Any:
        return self.parameters[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parameters)

    def __len__(self) -> int:
        return len(self.parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        return PerParameter, (self.parameters, self.label_orders)

    def written(self, most: float = np.inf) -> str:
        entries = (f"{key!r}: {write_value(value, most)}" for key, value in self.items())
        return f"{{{', '.join(entries)}}}"


def is_covariance(matrix: np.ndarray) -> bool:
    """Whether the last two axes hold symmetric positive definite matrices."""
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        return False
    variances = np.diagonal(matrix, axis1=-2, axis2=-1)
    if np.any(variances <= 0):
        return False
    correlation = matrix / np.sqrt(variances[..., None] * variances[..., None, :])
    return bool(
        np.allclose(correlation, correlation.mT, rtol=0, atol=1e-10)
        and np.all(np.linalg.eigvalsh(correlation) > 0)
    )
