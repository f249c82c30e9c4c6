"""PyMC's continuous distributions of one variable, each with its SciPy twin."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats

from bayesmodels.errors import PriorError, listing
from bayesmodels.priors.base import REQUIRED, Prior, broadcast, finite_numbers, write_value
from bayesmodels.priors.scipy_gaps import half_student_t, kumaraswamy, von_mises


class Univariate(Prior, abstract=True):
    """A distribution of one variable. Parameters may be arrays, which broadcast."""

    locations: ClassVar[tuple[str, ...]] = ()  # the parameters that move with the variable
    corner: ClassVar[str | None] = None  # the parameter at which the density has a kink

    def freeze(self) -> Any:
        raise NotImplementedError

    @cached_property
    def scipy(self) -> Any:
        """The same distribution as a frozen SciPy one."""
        return self.freeze()

    def support(self) -> tuple[Any, Any]:
        return (self.lower, self.upper) if "lower" in self.signature else self.scipy.support()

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
    signature = {"kappa": REQUIRED, "mu": REQUIRED, "b": REQUIRED}
    positive, locations, corner = ("kappa", "b"), ("mu",), "mu"

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if "q" in given and "kappa" not in given:
            quantile = np.asarray(given.pop("q"))
            given["kappa"] = np.sqrt(quantile / (1 - quantile))
        return given

    def freeze(self) -> Any:
        return stats.laplace_asymmetric(self.kappa, self.mu, 1 / self.b)


class Beta(Univariate):
    """Conjugate for a coin. Also ``Beta(mu=, sigma=)``, and ``Beta(mu=, nu=)`` of size ``nu``."""

    signature = {"alpha": REQUIRED, "beta": REQUIRED}
    positive = ("alpha", "beta")

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() == {"mu", "sigma"} and np.all(given["sigma"] > 0):
            mean = given["mu"]
            given = {"mu": mean, "nu": mean * (1 - mean) / given["sigma"] ** 2 - 1}
        if given.keys() == {"mu", "nu"}:
            return {"alpha": given["mu"] * given["nu"], "beta": (1 - given["mu"]) * given["nu"]}
        return given

    def freeze(self) -> Any:
        return stats.beta(self.alpha, self.beta)


class Cauchy(Univariate):
    signature = {"alpha": REQUIRED, "beta": REQUIRED}
    positive, locations = ("beta",), ("alpha",)

    def freeze(self) -> Any:
        return stats.cauchy(self.alpha, self.beta)


class ChiSquared(Univariate):
    signature = {"nu": REQUIRED}
    positive = ("nu",)

    def freeze(self) -> Any:
        return stats.chi2(self.nu)


class ExGaussian(Univariate):
    signature = {"mu": 0, "sigma": 1, "nu": REQUIRED}
    positive, locations = ("sigma", "nu"), ("mu",)

    def freeze(self) -> Any:
        return stats.exponnorm(self.nu / self.sigma, self.mu, self.sigma)


class Exponential(Univariate):
    signature = {"lam": 1}
    positive = ("lam",)

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"lam": np.divide(1, given["scale"])} if given.keys() == {"scale"} else given

    def freeze(self) -> Any:
        return stats.expon(scale=1 / self.lam)


class Gamma(Univariate):
    """Conjugate for a Poisson rate; ``beta`` is a rate. Also ``Gamma(mu=, sigma=)``."""

    signature = {"alpha": REQUIRED, "beta": REQUIRED}
    positive = ("alpha", "beta")

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() == {"mu", "sigma"} and np.all(given["sigma"] > 0):
            rate = given["mu"] / given["sigma"] ** 2
            return {"alpha": given["mu"] * rate, "beta": rate}
        return given

    def freeze(self) -> Any:
        return stats.gamma(self.alpha, scale=1 / self.beta)


class Gumbel(Univariate):
    signature = {"mu": REQUIRED, "beta": REQUIRED}
    positive, locations = ("beta",), ("mu",)

    def freeze(self) -> Any:
        return stats.gumbel_r(self.mu, self.beta)


class HalfCauchy(Univariate):
    signature = {"beta": REQUIRED}
    positive = ("beta",)

    def freeze(self) -> Any:
        return stats.halfcauchy(scale=self.beta)


class HalfNormal(Univariate):
    signature = {"sigma": 1}
    positive = ("sigma",)

    def freeze(self) -> Any:
        return stats.halfnorm(scale=self.sigma)


class HalfStudentT(Univariate):
    signature = {"nu": REQUIRED, "sigma": 1}
    positive = ("nu", "sigma")

    def freeze(self) -> Any:
        return half_student_t(self.nu, scale=self.sigma)


class InverseGamma(Univariate):
    signature = {"alpha": REQUIRED, "beta": 1}
    positive = ("alpha", "beta")

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.keys() == {"mu", "sigma"} and np.all(given["sigma"] > 0):
            alpha = 2 + (given["mu"] / given["sigma"]) ** 2
            return {"alpha": alpha, "beta": given["mu"] * (alpha - 1)}
        return given

    def freeze(self) -> Any:
        return stats.invgamma(self.alpha, scale=self.beta)


class Kumaraswamy(Univariate):
    signature = {"a": REQUIRED, "b": REQUIRED}
    positive = ("a", "b")

    def freeze(self) -> Any:
        return kumaraswamy(self.a, self.b)


class Laplace(Univariate):
    signature = {"mu": REQUIRED, "b": REQUIRED}
    positive, locations, corner = ("b",), ("mu",), "mu"

    def freeze(self) -> Any:
        return stats.laplace(self.mu, self.b)


class Logistic(Univariate):
    signature = {"mu": 0, "s": 1}
    positive, locations = ("s",), ("mu",)

    def freeze(self) -> Any:
        return stats.logistic(self.mu, self.s)


class LogitNormal(Univariate):
    signature = {"mu": 0, "sigma": 1}
    positive = ("sigma",)

    def freeze(self) -> Any:
        return stats.johnsonsb(-self.mu / self.sigma, 1 / self.sigma)


class LogNormal(Univariate):
    signature = {"mu": 0, "sigma": 1}
    positive = ("sigma",)

    def freeze(self) -> Any:
        return stats.lognorm(self.sigma, scale=np.exp(self.mu))


class Moyal(Univariate):
    signature = {"mu": 0, "sigma": 1}
    positive, locations = ("sigma",), ("mu",)

    def freeze(self) -> Any:
        return stats.moyal(self.mu, self.sigma)


class Normal(Univariate):
    """``sigma`` is a standard deviation, not a variance. Also ``Normal(mu, tau=)``."""

    signature = {"mu": 0, "sigma": 1}
    positive, locations = ("sigma",), ("mu",)

    def freeze(self) -> Any:
        return stats.norm(self.mu, self.sigma)


class Pareto(Univariate):
    signature = {"alpha": REQUIRED, "m": REQUIRED}
    positive = ("alpha", "m")

    def freeze(self) -> Any:
        return stats.pareto(self.alpha, scale=self.m)


class Rice(Univariate):
    signature = {"nu": REQUIRED, "sigma": 1}
    positive = ("nu", "sigma")

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        if "b" in given and "nu" not in given:
            given["nu"] = given.pop("b") * given.get("sigma", 1)
        return given

    def freeze(self) -> Any:
        return stats.rice(self.nu / self.sigma, scale=self.sigma)


class SkewNormal(Univariate):
    signature = {"alpha": 1, "mu": 0, "sigma": 1}
    positive, locations = ("sigma",), ("mu",)

    def freeze(self) -> Any:
        return stats.skewnorm(self.alpha, self.mu, self.sigma)


class SkewStudentT(Univariate):
    signature = {"a": REQUIRED, "b": REQUIRED, "mu": 0, "sigma": 1}
    positive, locations = ("a", "b", "sigma"), ("mu",)

    def freeze(self) -> Any:
        return stats.jf_skew_t(self.a, self.b, self.mu, self.sigma)


class StudentT(Univariate):
    signature = {"nu": REQUIRED, "mu": 0, "sigma": 1}
    positive, locations = ("nu", "sigma"), ("mu",)

    def freeze(self) -> Any:
        return stats.t(self.nu, self.mu, self.sigma)


class Triangular(Univariate):
    signature = {"lower": 0, "upper": 1, "c": 0.5}
    locations, corner = ("lower", "upper", "c"), "c"

    def validate(self) -> None:
        super().validate()
        self.require((self.lower <= self.c) & (self.c <= self.upper), "c must lie in its range")

    def freeze(self) -> Any:
        width = self.upper - self.lower
        return stats.triang((self.c - self.lower) / width, self.lower, width)


class TruncatedNormal(Univariate):
    signature = {"mu": 0, "sigma": 1, "lower": -np.inf, "upper": np.inf}
    positive, locations = ("sigma",), ("mu", "lower", "upper")

    def freeze(self) -> Any:
        edges = [(edge - self.mu) / self.sigma for edge in (self.lower, self.upper)]
        return stats.truncnorm(*edges, self.mu, self.sigma)


class Uniform(Univariate):
    signature = {"lower": 0, "upper": 1}
    locations = ("lower", "upper")

    def freeze(self) -> Any:
        return stats.uniform(self.lower, self.upper - self.lower)


class VonMises(Univariate):
    signature = {"mu": 0, "kappa": 1}
    positive = ("kappa",)

    def freeze(self) -> Any:
        return von_mises(self.mu, self.kappa)


class Wald(Univariate):
    """Two of the mean ``mu``, the shape ``lam`` and their ratio ``phi``; ``alpha`` shifts it."""

    signature = {"mu": REQUIRED, "lam": 1, "alpha": 0}
    positive = ("mu", "lam")

    def __init__(self, *values: Any, **named: Any) -> None:
        order = ("mu", "lam", "phi", "alpha")  # PyMC's, in which phi is no parameter of ours
        given = dict(zip(order, values, strict=False))
        if len(values) > len(order) or given.keys() & named.keys():
            raise PriorError(f"Wald takes {listing(order)}, each once.")
        super().__init__(**given, **named)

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

    def freeze(self) -> Any:
        return stats.invgauss(self.mu / self.lam, self.alpha, self.lam)


class Weibull(Univariate):
    signature = {"alpha": REQUIRED, "beta": REQUIRED}
    positive = ("alpha", "beta")

    def freeze(self) -> Any:
        return stats.weibull_min(self.alpha, scale=self.beta)
