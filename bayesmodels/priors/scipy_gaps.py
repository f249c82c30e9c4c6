"""The three PyMC distributions that SciPy lacks."""

import numpy as np
from scipy import special, stats

from bayesmodels.arrays import Array


class _HalfStudentT(stats.rv_continuous):
    def _logpdf(self, x: Array, nu: Array) -> Array:
        return np.log(2) + stats.t._logpdf(x, nu)

    def _pdf(self, x: Array, nu: Array) -> Array:
        return np.exp(self._logpdf(x, nu))

    def _cdf(self, x: Array, nu: Array) -> Array:
        return stats.f.cdf(x**2, 1, nu)

    def _sf(self, x: Array, nu: Array) -> Array:
        return 2 * stats.t.sf(x, nu)

    def _ppf(self, q: Array, nu: Array) -> Array:
        return stats.t.isf((1 - q) / 2, nu)


class _Kumaraswamy(stats.rv_continuous):
    def _logpdf(self, x: Array, a: Array, b: Array) -> Array:
        return np.log(a * b) + special.xlogy(a - 1, x) + special.xlogy(b - 1, -special.powm1(x, a))

    def _pdf(self, x: Array, a: Array, b: Array) -> Array:
        return np.exp(self._logpdf(x, a, b))

    def _cdf(self, x: Array, a: Array, b: Array) -> Array:
        return -np.expm1(b * np.log1p(-(x**a)))

    def _ppf(self, q: Array, a: Array, b: Array) -> Array:
        return (-np.expm1(np.log1p(-q) / b)) ** (1 / a)


class _VonMises(stats.rv_continuous):
    """On PyMC's fixed support, -pi to pi, wherever its mode lies."""

    def _argcheck(self, mu: Array, kappa: Array) -> Array:
        return kappa > 0

    def _logpdf(self, x: Array, mu: Array, kappa: Array) -> Array:
        return stats.vonmises.logpdf(x, kappa, mu)

    def _pdf(self, x: Array, mu: Array, kappa: Array) -> Array:
        return np.exp(self._logpdf(x, mu, kappa))

    def _cdf(self, x: Array, mu: Array, kappa: Array) -> Array:
        return stats.vonmises.cdf(x, kappa, mu) - stats.vonmises.cdf(-np.pi, kappa, mu)

    def _ppf(self, q: Array, mu: Array, kappa: Array) -> Array:
        turned = (q + stats.vonmises.cdf(-np.pi, kappa, mu)) % 1
        return (stats.vonmises.ppf(turned, kappa) + mu + np.pi) % (2 * np.pi) - np.pi


half_student_t = _HalfStudentT(a=0, name="half_student_t")
kumaraswamy = _Kumaraswamy(a=0, b=1, name="kumaraswamy")
von_mises = _VonMises(a=-np.pi, b=np.pi, name="von_mises")
