"""Reference priors, and priors on vectors, matrices or several parameters at once."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesmodels.errors import PriorError, listing, show, suggestion
from bayesmodels.priors.base import REQUIRED, LabelOrders, Prior, declares_parameters, write_value
from bayesmodels.priors.univariate import Univariate
from bayesmodels.types import NumbersLike


class Flat(Prior):
    """The uniform prior, under which the MAP is the MLE.

    It is uniform in ``theta``, ``p`` or ``rate``; in ``mu`` and ``sigma``; or in ``mu`` and
    ``cov``.
    """

    @declares_parameters
    def __init__(self) -> None: ...


class Jeffreys(Prior):
    """Jeffreys' reference prior.

    It is ``Beta(0.5, 0.5)`` for a coin, ``Dirichlet(0.5)`` for categories, a Poisson rate to the
    power -1/2, and for a Gaussian in d columns det(cov) to the power -(d + 1) / 2.
    """

    @declares_parameters
    def __init__(self) -> None: ...


class Dirichlet(Prior):
    """The Dirichlet distribution, which is conjugate for categories.

    Parameters
    ----------
    a : float or array_like
        The prior's counts, above 0: one number for all categories, or one for each.
    """

    positive = ("a",)

    @declares_parameters
    def __init__(self, a: NumbersLike) -> None: ...


class BDeu(Prior):
    """A network's prior, in which each table shares some imaginary rows evenly among its cells.

    Parameters
    ----------
    size : float, default 1
        The number of imaginary rows, above 0: the equivalent sample size.
    """

    positive = ("size",)

    @declares_parameters
    def __init__(self, size: float = 1) -> None: ...

    def validate(self) -> None:
        self.require(np.ndim(self.size) == 0, "size must be a number")


class SizePower(Prior):
    """A hierarchical coin's improper prior: ``alpha + beta`` to some power.

    As in Gelman et al., its MAP is the mode in log(alpha / beta) and log(alpha + beta).

    Parameters
    ----------
    power : float, default -2.5
        The exponent.
    """

    @declares_parameters
    def __init__(self, power: float = -2.5) -> None: ...

    def validate(self) -> None:
        self.require(np.ndim(self.power) == 0, "power must be a number")


class NormalInverseGamma(Prior):
    """The conjugate prior of a Gaussian's mean and variance.

    The variance is ``InverseGamma(alpha, beta)``. Given that, the mean is normal around ``mu``,
    with the variance divided by ``kappa``.

    Parameters
    ----------
    mu : float or array_like
        The centre of the mean.
    kappa : float or array_like
        The prior's worth in observations for the mean, above 0.
    alpha, beta : float or array_like
        The shape and scale of the variance's prior, above 0.
    """

    positive = ("kappa", "alpha", "beta")

    @declares_parameters
    def __init__(
        self, mu: NumbersLike, kappa: NumbersLike, alpha: NumbersLike, beta: NumbersLike
    ) -> None: ...


class InverseWishart(Prior):
    """A conjugate prior on a covariance matrix, as the entry ``"cov"`` of a dict.

    Parameters
    ----------
    nu : float
        The degrees of freedom, above 0.
    psi : float or array_like
        The scale matrix, its diagonal, or a multiple of the identity.
    """

    positive = ("nu",)

    @declares_parameters
    def __init__(self, nu: float, psi: NumbersLike) -> None: ...

    def validate(self) -> None:
        self.require(np.ndim(self.nu) == 0, "nu must be a number")
        _require_scale_matrix(self)


class ConditionalNormal(Prior):
    """The mean's half of a conjugate prior, as the entry ``"mu"`` of a dict.

    Given ``sigma``, the mean is ``Normal(mu, sigma / sqrt(kappa))``.

    Parameters
    ----------
    mu : float or array_like
        The centre of the mean.
    kappa : float or array_like
        The prior's worth in observations, at least 0. Where it is 0, the prior is flat.
    """

    @declares_parameters
    def __init__(self, mu: NumbersLike, kappa: NumbersLike) -> None: ...

    def validate(self) -> None:
        self.require(self.kappa >= 0, "kappa must be at least 0")


class NormalInverseWishart(Prior):
    """The conjugate prior of a Gaussian's mean and covariance matrix.

    The covariance is ``InverseWishart(nu, psi)``. Given that, the mean is normal around ``mu``,
    with the covariance divided by ``kappa``.

    Parameters
    ----------
    mu : float or array_like
        The centre of the mean: one number for all columns, or one for each.
    kappa : float
        The prior's worth in observations for the mean, above 0.
    nu : float
        The degrees of freedom, above 0.
    psi : float or array_like
        The scale matrix, its diagonal, or a multiple of the identity.
    """

    positive = ("kappa", "nu")

    @declares_parameters
    def __init__(self, mu: NumbersLike, kappa: float, nu: float, psi: NumbersLike) -> None: ...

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

    Parameters
    ----------
    eta : float
        Above 0. At 1 it is uniform over correlation matrices, and larger values favour weak
        correlations.
    sd_dist : prior, optional
        The prior of the standard deviations, such as ``HalfNormal(2.5)``. An entry for ``"sigma"``
        beside this one does the same.
    """

    signature = {"eta": REQUIRED, "sd_dist": None}  # sd_dist may stay None
    positive = ("eta",)

    @declares_parameters
    def __init__(self, eta: float, sd_dist: Prior | str | None = None) -> None: ...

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
    """Independent priors by parameter name, which is what ``as_prior`` makes of a dict.

    It is a read-only mapping. An entry that is a number fixes its parameter.
    """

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

    def replace(self, **changes: object) -> "PerParameter":
        """Make a copy with some entries changed or added.

        Parameters
        ----------
        **changes : prior, float or array_like
            By parameter name, its prior in any form, or the value that fixes it.

        Returns
        -------
        PerParameter
            The old entries with the new.
        """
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
