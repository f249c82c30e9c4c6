"""Posteriors by SciPy's adaptive quadrature, which is told where to look."""

import itertools

import numpy as np
from scipy import integrate, optimize

COLUMNS = ["mean", "sd", "median", "eti99_lb", "eti99_ub"]
LEVELS = [0.5, 0.005, 0.995]


class Line:
    """An unnormalised density of one variable, which is smooth between the ``cuts``."""

    def __init__(self, density, cuts):
        self.density, self.cuts = density, np.sort(np.asarray(cuts, float))
        self.masses = [self._piece(density, *ends) for ends in itertools.pairwise(self.cuts)]
        self.total = sum(self.masses)

    @staticmethod
    def _piece(function, start, end):
        return integrate.quad(function, start, end, epsabs=0, epsrel=1e-10, full_output=True)[0]

    def expect(self, function):
        pieces = itertools.pairwise(self.cuts)
        parts = (self._piece(lambda x: function(x) * self.density(x), *ends) for ends in pieces)
        return sum(parts) / self.total

    def below(self, value):
        at = np.searchsorted(self.cuts, value, "right") - 1
        return (
            sum(self.masses[:at]) + self._piece(self.density, self.cuts[at], value)
        ) / self.total

    def quantile(self, level):
        at = np.searchsorted(np.cumsum(self.masses), level * self.total)
        start, end = np.clip(self.cuts[at : at + 2], -1e9, 1e9)
        return optimize.brentq(lambda x: self.below(x) - level, start, end, xtol=1e-14)

    def row(self):
        mean = self.expect(lambda x: x)
        return [mean, self.expect(lambda x: (x - mean) ** 2) ** 0.5, *map(self.quantile, LEVELS)]


def row_of(distribution):
    return [distribution.mean(), distribution.std(), *distribution.ppf(LEVELS)]


def row_of_mixture(weights, below, means, variances, ends):
    """From each component's distribution function and moments."""
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    quantiles = (optimize.brentq(lambda x, p=p: weights @ below(x) - p, *ends) for p in LEVELS)
    return [mean, sd, *quantiles]


def legendre(cuts, order):
    """The nodes and weights of Gauss's rule on each piece."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    halves = np.diff(cuts)[:, None] / 2
    return (np.array(cuts)[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()


def assert_row(fit, label, expected, within=1e-6):
    """In standard deviations."""
    assert fit.method == "quadrature"
    found = fit.compare(ci_prob=0.99).loc[label, COLUMNS].to_numpy(float)
    np.testing.assert_allclose(found, expected, rtol=0, atol=within * expected[1])
