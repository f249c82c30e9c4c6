"""PyMC's continuous distributions of one variable, each with its SciPy twin."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats

from bayesmodels.priors.base import (
    REQUIRED,
    Prior,
    broadcast,
    declares_parameters,
    finite_numbers,
    write_value,
)
from bayesmodels.priors.scipy_gaps import half_student_t, kumaraswamy, von_mises
from bayesmodels.priors.twin import Twin
from bayesmodels.types import NumbersLike


class Univariate(Prior, abstract=True):
    """A distribution of one variable.

    Any parameter may be a list, with one value for each column or, with one column, for each group.
    In a model, it is truncated to its parameter's range and normalised again.
    """

    locations: ClassVar[tuple[str, ...]] = ()  # the parameters that move with the variable
    corner: ClassVar[str | None] = None  # the parameter at which the density has a kink

    def _twin(self) -> Twin:
        raise NotImplementedError

    @cached_property
    def twin(self) -> Twin:
        """As ``scipy``, but quick to make and to evaluate."""
        return self._twin()

    @cached_property
    def scipy(self) -> Any:
        """The same distribution as a frozen SciPy one, with ``logpdf``, ``cdf`` and ``ppf``."""
        return self.twin.frozen()

    def support(self) -> tuple[Any, Any]:
        """The least and the greatest value."""
        return (self.lower, self.upper) if "lower" in self.signature else self.twin.support()

    def kink(self) -> Any:
        """Where the density has a corner, or None."""
        return None if self.corner is None else self.parameters[self.corner]

    def broadcast_to(self, shape: tuple[int, ...]) -> Self:
        """The same prior, with its lists laid out along the axes of a parameter."""
        lists = {k: broadcast(v, shape, self) for k, v in self.parameters.items() if np.ndim(v)}
        return self.replace(**lists) if lists else self

    def shifted(self, offset: Any) -> Self:
        """The distribution of ``x + offset``, for one that has ``locations``."""
        return self.replace(**{key: self.parameters[key] + offset for key in self.locations})

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        precision = "lam" if "StudentT" in type(self).__name__ else "tau"
        if precision in given and "sigma" in self.signature and "sigma" not in given:
            given["sigma"] = np.power(given.pop(precision), -0.5)
        return given

    def convert(self, key: str, value: Any) -> Any:
        open_ended = isinstance(self, TruncatedNormal) and key in ("lower", "upper")
        return finite_numbers(value, f"{key} of {type(self).__name__}", infinite=open_ended)

    def validate(self) -> None:
        try:
            np.broadcast_shapes(*(np.shape(value) for value in self.parameters.values()))
        except ValueError:
            self.require(False, "its lists must have equal lengths")
        if "lower" in self.signature:
            self.require(self.lower < self.upper, "lower must be below upper")


class AsymmetricLaplace(Univariate):
    """The asymmetric Laplace distribution.

    Parameters
    ----------
    kappa : float or array_like, optional
        The asymmetry, above 0; at 1 it is symmetric. Give it or ``q``.
    mu : float or array_like, optional
        The location, which must be given.
    b : float or array_like, optional
        The rate, above 0, which must be given. It is the inverse of a scale.
    q : float or array_like, optional
        The probability below ``mu``, in the place of ``kappa``.
    """

    positive = ("kappa", "b")
    locations = ("mu",)
    corner = "mu"

    @declares_parameters
    def __init__(
        self,
        kappa: NumbersLike | None = None,
        mu: NumbersLike | None = None,
        b: NumbersLike | None = None,
        *,
        q: NumbersLike | None = None,
    ) -> None: ...

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if "q" in given and "kappa" not in given:
            quantile = np.asarray(given.pop("q"))
            given["kappa"] = np.sqrt(quantile / (1 - quantile))
        return given

    def _twin(self) -> Twin:
        return Twin(stats.laplace_asymmetric, self.kappa, self.mu, 1 / self.b)


class Beta(Univariate):
    """The beta distribution on 0 to 1, which is conjugate for a coin.

    Give ``alpha`` and ``beta``, or ``mu`` with one of ``sigma`` and ``nu``.

    Parameters
    ----------
    alpha, beta : float or array_like, optional
        The shapes, above 0: the prior's heads and tails.
    mu : float or array_like, optional
        The mean.
    sigma : float or array_like, optional
        The standard deviation.
    nu : float or array_like, optional
        The prior's worth in observations, ``alpha + beta``.

    Examples
    --------
    >>> Beta(mu=0.25, nu=8)
    Beta(2, 6)
    """

    positive = ("alpha", "beta")

    @declares_parameters
    def __init__(
        self,
        alpha: NumbersLike | None = None,
        beta: NumbersLike | None = None,
        *,
        mu: NumbersLike | None = None,
        sigma: NumbersLike | None = None,
        nu: NumbersLike | None = None,
    ) -> None: ...

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() == {"mu", "sigma"} and np.all(given["sigma"] > 0):
            mean = given["mu"]
            given = {"mu": mean, "nu": mean * (1 - mean) / given["sigma"] ** 2 - 1}
        if given.keys() == {"mu", "nu"}:
            return {"alpha": given["mu"] * given["nu"], "beta": (1 - given["mu"]) * given["nu"]}
        return given

    def _twin(self) -> Twin:
        return Twin(stats.beta, self.alpha, self.beta)


class Cauchy(Univariate):
    """The Cauchy distribution.

    Parameters
    ----------
    alpha : float or array_like
        The location.
    beta : float or array_like
        The scale, above 0.
    """

    positive = ("beta",)
    locations = ("alpha",)

    @declares_parameters
    def __init__(self, alpha: NumbersLike, beta: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.cauchy, self.alpha, self.beta)


class ChiSquared(Univariate):
    """The chi-squared distribution.

    Parameters
    ----------
    nu : float or array_like
        The degrees of freedom, above 0.
    """

    positive = ("nu",)

    @declares_parameters
    def __init__(self, nu: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.chi2, self.nu)


class ExGaussian(Univariate):
    """The distribution of a normal variable plus an exponential one.

    Parameters
    ----------
    mu : float or array_like, default 0
        The normal's mean.
    sigma : float or array_like, default 1
        The normal's standard deviation, above 0.
    nu : float or array_like, optional
        The exponential's mean, above 0, which must be given.
    """

    positive = ("sigma", "nu")
    locations = ("mu",)

    @declares_parameters
    def __init__(
        self, mu: NumbersLike = 0, sigma: NumbersLike = 1, nu: NumbersLike | None = None
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.exponnorm, self.nu / self.sigma, self.mu, self.sigma)


class Exponential(Univariate):
    """The exponential distribution.

    Parameters
    ----------
    lam : float or array_like, default 1
        The rate, above 0.
    scale : float or array_like, optional
        The mean, in the place of ``lam``.
    """

    positive = ("lam",)

    @declares_parameters
    def __init__(self, lam: NumbersLike = 1, *, scale: NumbersLike | None = None) -> None: ...

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"lam": np.divide(1, given["scale"])} if given.keys() == {"scale"} else given

    def _twin(self) -> Twin:
        return Twin(stats.expon, scale=1 / self.lam)


class Gamma(Univariate):
    """The gamma distribution, which is conjugate for a Poisson rate.

    Parameters
    ----------
    alpha : float or array_like, optional
        The shape, above 0.
    beta : float or array_like, optional
        The rate, above 0. It is the inverse of a scale.
    mu, sigma : float or array_like, optional
        The mean and the standard deviation, in the place of ``alpha`` and ``beta``.

    Examples
    --------
    >>> Gamma(mu=2, sigma=1)
    Gamma(4, 2)
    """

    positive = ("alpha", "beta")

    @declares_parameters
    def __init__(
        self,
        alpha: NumbersLike | None = None,
        beta: NumbersLike | None = None,
        *,
        mu: NumbersLike | None = None,
        sigma: NumbersLike | None = None,
    ) -> None: ...

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() == {"mu", "sigma"} and np.all(given["sigma"] > 0):
            rate = given["mu"] / given["sigma"] ** 2
            return {"alpha": given["mu"] * rate, "beta": rate}
        return given

    def _twin(self) -> Twin:
        return Twin(stats.gamma, self.alpha, scale=1 / self.beta)


class Gumbel(Univariate):
    """The right-skewed Gumbel distribution.

    Parameters
    ----------
    mu : float or array_like
        The location.
    beta : float or array_like
        The scale, above 0.
    """

    positive = ("beta",)
    locations = ("mu",)

    @declares_parameters
    def __init__(self, mu: NumbersLike, beta: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.gumbel_r, self.mu, self.beta)


class HalfCauchy(Univariate):
    """The positive half of a Cauchy distribution centred on 0.

    Parameters
    ----------
    beta : float or array_like
        The scale, above 0.
    """

    positive = ("beta",)

    @declares_parameters
    def __init__(self, beta: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.halfcauchy, scale=self.beta)


class HalfNormal(Univariate):
    """The positive half of a normal distribution centred on 0.

    Parameters
    ----------
    sigma : float or array_like, default 1
        The whole normal's standard deviation, above 0.
    tau : float or array_like, optional
        The precision, ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("sigma",)

    @declares_parameters
    def __init__(self, sigma: NumbersLike = 1, *, tau: NumbersLike | None = None) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.halfnorm, scale=self.sigma)


class HalfStudentT(Univariate):
    """The positive half of Student's t distribution centred on 0.

    Parameters
    ----------
    nu : float or array_like
        The degrees of freedom, above 0.
    sigma : float or array_like, default 1
        The scale, above 0.
    lam : float or array_like, optional
        ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("nu", "sigma")

    @declares_parameters
    def __init__(
        self, nu: NumbersLike, sigma: NumbersLike = 1, *, lam: NumbersLike | None = None
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(half_student_t, self.nu, scale=self.sigma)


class InverseGamma(Univariate):
    """The inverse gamma distribution, which is conjugate for a Gaussian's variance.

    Parameters
    ----------
    alpha : float or array_like, optional
        The shape, above 0.
    beta : float or array_like, default 1
        The scale, above 0.
    mu, sigma : float or array_like, optional
        The mean and the standard deviation, in the place of ``alpha`` and ``beta``.
    """

    positive = ("alpha", "beta")

    @declares_parameters
    def __init__(
        self,
        alpha: NumbersLike | None = None,
        beta: NumbersLike = 1,
        *,
        mu: NumbersLike | None = None,
        sigma: NumbersLike | None = None,
    ) -> None: ...

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() == {"mu", "sigma"} and np.all(given["sigma"] > 0):
            alpha = 2 + (given["mu"] / given["sigma"]) ** 2
            return {"alpha": alpha, "beta": given["mu"] * (alpha - 1)}
        return given

    def _twin(self) -> Twin:
        return Twin(stats.invgamma, self.alpha, scale=self.beta)


class Kumaraswamy(Univariate):
    """The Kumaraswamy distribution on 0 to 1, whose CDF is ``1 - (1 - x**a)**b``.

    Parameters
    ----------
    a, b : float or array_like
        The shapes, above 0.
    """

    positive = ("a", "b")

    @declares_parameters
    def __init__(self, a: NumbersLike, b: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(kumaraswamy, self.a, self.b)


class Laplace(Univariate):
    """The Laplace, or double exponential, distribution.

    Parameters
    ----------
    mu : float or array_like
        The location.
    b : float or array_like
        The scale, above 0.
    """

    positive = ("b",)
    locations = ("mu",)
    corner = "mu"

    @declares_parameters
    def __init__(self, mu: NumbersLike, b: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.laplace, self.mu, self.b)


class Logistic(Univariate):
    """The logistic distribution.

    Parameters
    ----------
    mu : float or array_like, default 0
        The location.
    s : float or array_like, default 1
        The scale, above 0.
    """

    positive = ("s",)
    locations = ("mu",)

    @declares_parameters
    def __init__(self, mu: NumbersLike = 0, s: NumbersLike = 1) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.logistic, self.mu, self.s)


class LogitNormal(Univariate):
    """The distribution on 0 to 1 whose logit is normal.

    Parameters
    ----------
    mu : float or array_like, default 0
        The logit's mean.
    sigma : float or array_like, default 1
        The logit's standard deviation, above 0.
    tau : float or array_like, optional
        The precision, ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("sigma",)

    @declares_parameters
    def __init__(
        self, mu: NumbersLike = 0, sigma: NumbersLike = 1, *, tau: NumbersLike | None = None
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.johnsonsb, -self.mu / self.sigma, 1 / self.sigma)


class LogNormal(Univariate):
    """The distribution whose logarithm is normal.

    Parameters
    ----------
    mu : float or array_like, default 0
        The logarithm's mean.
    sigma : float or array_like, default 1
        The logarithm's standard deviation, above 0.
    tau : float or array_like, optional
        The precision, ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("sigma",)

    @declares_parameters
    def __init__(
        self, mu: NumbersLike = 0, sigma: NumbersLike = 1, *, tau: NumbersLike | None = None
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.lognorm, self.sigma, scale=np.exp(self.mu))


class Moyal(Univariate):
    """The Moyal distribution.

    Parameters
    ----------
    mu : float or array_like, default 0
        The location.
    sigma : float or array_like, default 1
        The scale, above 0.
    """

    positive = ("sigma",)
    locations = ("mu",)

    @declares_parameters
    def __init__(self, mu: NumbersLike = 0, sigma: NumbersLike = 1) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.moyal, self.mu, self.sigma)


class Normal(Univariate):
    """The normal distribution.

    Parameters
    ----------
    mu : float or array_like, default 0
        The mean.
    sigma : float or array_like, default 1
        The standard deviation, not the variance; above 0.
    tau : float or array_like, optional
        The precision, ``1 / sigma**2``, in the place of ``sigma``.

    Examples
    --------
    >>> Normal(0, tau=4)
    Normal(0, 0.5)
    """

    positive = ("sigma",)
    locations = ("mu",)

    @declares_parameters
    def __init__(
        self, mu: NumbersLike = 0, sigma: NumbersLike = 1, *, tau: NumbersLike | None = None
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.norm, self.mu, self.sigma)


class Pareto(Univariate):
    """The Pareto distribution.

    Parameters
    ----------
    alpha : float or array_like
        The shape, above 0.
    m : float or array_like
        The least value, above 0.
    """

    positive = ("alpha", "m")

    @declares_parameters
    def __init__(self, alpha: NumbersLike, m: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.pareto, self.alpha, scale=self.m)


class Rice(Univariate):
    """The Rice distribution: the length of a normal vector in two dimensions.

    Parameters
    ----------
    nu : float or array_like, optional
        The length of the vector's mean, above 0. Give it or ``b``.
    sigma : float or array_like, default 1
        Each coordinate's standard deviation, above 0.
    b : float or array_like, optional
        ``nu / sigma``, in the place of ``nu``.
    """

    positive = ("nu", "sigma")

    @declares_parameters
    def __init__(
        self, nu: NumbersLike | None = None, sigma: NumbersLike = 1, *, b: NumbersLike | None = None
    ) -> None: ...

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if "b" in given and "nu" not in given:
            given["nu"] = given.pop("b") * given.get("sigma", 1)
        return given

    def _twin(self) -> Twin:
        return Twin(stats.rice, self.nu / self.sigma, scale=self.sigma)


class SkewNormal(Univariate):
    """The skew-normal distribution.

    Parameters
    ----------
    alpha : float or array_like, default 1
        The skew; at 0 it is normal.
    mu : float or array_like, default 0
        The location.
    sigma : float or array_like, default 1
        The scale, above 0.
    tau : float or array_like, optional
        The precision, ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("sigma",)
    locations = ("mu",)

    @declares_parameters
    def __init__(
        self,
        alpha: NumbersLike = 1,
        mu: NumbersLike = 0,
        sigma: NumbersLike = 1,
        *,
        tau: NumbersLike | None = None,
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.skewnorm, self.alpha, self.mu, self.sigma)


class SkewStudentT(Univariate):
    """Jones and Faddy's skewed t distribution.

    Parameters
    ----------
    a, b : float or array_like
        The shapes, above 0. It is skewed to the right if ``a`` is the larger.
    mu : float or array_like, default 0
        The location.
    sigma : float or array_like, default 1
        The scale, above 0.
    lam : float or array_like, optional
        ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("a", "b", "sigma")
    locations = ("mu",)

    @declares_parameters
    def __init__(
        self,
        a: NumbersLike,
        b: NumbersLike,
        mu: NumbersLike = 0,
        sigma: NumbersLike = 1,
        *,
        lam: NumbersLike | None = None,
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.jf_skew_t, self.a, self.b, self.mu, self.sigma)


class StudentT(Univariate):
    """Student's t distribution.

    Parameters
    ----------
    nu : float or array_like
        The degrees of freedom, above 0.
    mu : float or array_like, default 0
        The location.
    sigma : float or array_like, default 1
        The scale, above 0.
    lam : float or array_like, optional
        ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("nu", "sigma")
    locations = ("mu",)

    @declares_parameters
    def __init__(
        self,
        nu: NumbersLike,
        mu: NumbersLike = 0,
        sigma: NumbersLike = 1,
        *,
        lam: NumbersLike | None = None,
    ) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.t, self.nu, self.mu, self.sigma)


class Triangular(Univariate):
    """The triangular distribution.

    Parameters
    ----------
    lower : float or array_like, default 0
        The least value.
    upper : float or array_like, default 1
        The greatest value.
    c : float or array_like, default 0.5
        The mode, from ``lower`` to ``upper``.
    """

    locations = ("lower", "upper", "c")
    corner = "c"

    @declares_parameters
    def __init__(
        self, lower: NumbersLike = 0, upper: NumbersLike = 1, c: NumbersLike = 0.5
    ) -> None: ...

    def validate(self) -> None:
        super().validate()
        self.require((self.lower <= self.c) & (self.c <= self.upper), "c must lie in its range")

    def _twin(self) -> Twin:
        width = self.upper - self.lower
        return Twin(stats.triang, (self.c - self.lower) / width, self.lower, width)


class TruncatedNormal(Univariate):
    """A normal distribution cut to a range.

    Parameters
    ----------
    mu : float or array_like, default 0
        The whole normal's mean.
    sigma : float or array_like, default 1
        The whole normal's standard deviation, above 0.
    lower : float or array_like, default -inf
        The least value.
    upper : float or array_like, default inf
        The greatest value.
    tau : float or array_like, optional
        The precision, ``1 / sigma**2``, in the place of ``sigma``.
    """

    positive = ("sigma",)
    locations = ("mu", "lower", "upper")

    @declares_parameters
    def __init__(
        self,
        mu: NumbersLike = 0,
        sigma: NumbersLike = 1,
        lower: NumbersLike | None = -np.inf,
        upper: NumbersLike | None = np.inf,
        *,
        tau: NumbersLike | None = None,
    ) -> None: ...

    def _twin(self) -> Twin:
        edges = [(edge - self.mu) / self.sigma for edge in (self.lower, self.upper)]
        return Twin(stats.truncnorm, *edges, self.mu, self.sigma)


class Uniform(Univariate):
    """The uniform distribution.

    Parameters
    ----------
    lower : float or array_like, default 0
        The least value.
    upper : float or array_like, default 1
        The greatest value.
    """

    locations = ("lower", "upper")

    @declares_parameters
    def __init__(self, lower: NumbersLike = 0, upper: NumbersLike = 1) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.uniform, self.lower, self.upper - self.lower)


class VonMises(Univariate):
    """The von Mises distribution of an angle, on -pi to pi.

    Parameters
    ----------
    mu : float or array_like, default 0
        The mode.
    kappa : float or array_like, default 1
        The concentration, above 0.
    """

    positive = ("kappa",)

    @declares_parameters
    def __init__(self, mu: NumbersLike = 0, kappa: NumbersLike = 1) -> None: ...

    def _twin(self) -> Twin:
        return Twin(von_mises, self.mu, self.kappa)


class Wald(Univariate):
    """The Wald, or inverse Gaussian, distribution.

    Give ``mu`` alone, or two of ``mu``, ``lam`` and ``phi``.

    Parameters
    ----------
    mu : float or array_like, optional
        The mean before any shift, above 0.
    lam : float or array_like, default 1
        The shape, above 0.
    phi : float or array_like, optional
        ``lam / mu``.
    alpha : float or array_like, default 0
        A shift to the right, at least 0.
    """

    signature = {"mu": REQUIRED, "lam": 1, "alpha": 0}  # phi is positional, but is not stored
    positive = ("mu", "lam")

    @declares_parameters
    def __init__(
        self,
        mu: NumbersLike | None = None,
        lam: NumbersLike = 1,
        phi: NumbersLike | None = None,
        alpha: NumbersLike = 0,
    ) -> None: ...

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if "phi" in given and "mu" not in given and "lam" in given:
            given["mu"] = np.divide(given["lam"], given.pop("phi"))
        elif "phi" in given and "mu" in given and "lam" not in given:
            given["lam"] = given["mu"] * given.pop("phi")
        return given

    def validate(self) -> None:
        super().validate()
        self.require(self.alpha >= 0, "alpha must be at least 0")

    def written(self, most: float = np.inf) -> str:
        mu, lam, alpha = (write_value(value, most) for value in self.parameters.values())
        return f"Wald({mu}, {lam})" if alpha == "0" else f"Wald({mu}, {lam}, alpha={alpha})"

    def _twin(self) -> Twin:
        return Twin(stats.invgauss, self.mu / self.lam, self.alpha, self.lam)


class Weibull(Univariate):
    """The Weibull distribution.

    Parameters
    ----------
    alpha : float or array_like
        The shape, above 0.
    beta : float or array_like
        The scale, above 0.
    """

    positive = ("alpha", "beta")

    @declares_parameters
    def __init__(self, alpha: NumbersLike, beta: NumbersLike) -> None: ...

    def _twin(self) -> Twin:
        return Twin(stats.weibull_min, self.alpha, scale=self.beta)
