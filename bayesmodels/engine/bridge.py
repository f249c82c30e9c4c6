"""The evidence by bridge sampling, between NUTS's draws and a normal that is fitted to them.

The estimate is Meng and Wong's (1996), on the density made symmetric about its mean (Meng and
Schilling 2002). Its error is Frühwirth-Schnatter's (2004).
"""

import numpy as np
from scipy import linalg, optimize, special

from bayesmodels.arrays import Array
from bayesmodels.core.options import Options
from bayesmodels.diagnostics.convergence import convergence
from bayesmodels.diagnostics.monte_carlo import error_of_mean
from bayesmodels.engine.modes import Mode
from bayesmodels.engine.nuts import sample_coordinates
from bayesmodels.errors import UndefinedError

RUN = Options(draws=2500, chains=4, tune=1000, random_seed=0)  # half of them fit the normal
MOST_DIVERGENT = 1e-3  # of the draws
MOST_ERROR = 0.25  # past this, the two overlap so little that the error is itself unreliable


@np.errstate(all="ignore")
def bridge(mode: Mode, rng: np.random.Generator) -> tuple[float, float]:
    """The log of the integral of a mode's density, and its standard error."""
    density, size = mode.density, len(mode.optimum.position)
    trace = sample_coordinates(mode, RUN, rng, False)
    by_chain = trace.draws.reshape(RUN.chains, -1, size)
    if (
        trace.stats["diverging"].mean() > MOST_DIVERGENT
        or convergence(by_chain, False).failed.any()
    ):
        raise UndefinedError("NUTS diverges or does not converge, and bridge sampling needs it to")
    fitted, drawn = (each.reshape(-1, size) for each in np.split(by_chain, 2, axis=1))
    centre, root = fitted.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(fitted.T)))
    lower, upper = density.box.limits

    def log_ratios(standard: Array) -> Array:
        heights = np.full((2, len(standard)), -np.inf)
        for own, sign in zip(heights, (1, -1), strict=True):
            points = centre + sign * standard @ root.T
            inside = np.all((points >= lower) & (points <= upper), axis=1)
            own[inside] = density.at_each(points[inside])
        normal = -(standard**2).sum(axis=1) / 2 - np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum()
        return np.asarray(np.logaddexp(*heights) - np.log(2) - normal)

    of_draws = log_ratios(linalg.solve_triangular(root, (drawn - centre).T, lower=True).T)
    of_normal = log_ratios(rng.normal(size=drawn.shape))

    def shares(log_integral: float) -> tuple[Array, Array]:
        return special.expit(log_integral - of_draws), special.expit(of_normal - log_integral)

    def imbalance(log_integral: float) -> float:
        first, second = shares(log_integral)
        return float(first.mean() - second.mean())

    ends = np.quantile(of_draws, [0, 1]) + np.array([-1e3, 1e3])
    if np.isfinite(ends).all() and imbalance(ends[0]) < 0 < imbalance(ends[1]):
        first, second = shares(found := optimize.brentq(imbalance, *ends, xtol=1e-10))
        errors = error_of_mean(first, RUN.chains), second.std() / np.sqrt(len(second))
        if (error := float(np.hypot(*errors) / first.mean())) < MOST_ERROR:
            return found, error
    raise UndefinedError("the posterior is too far from normal for its number of parameters")
