"""How often ``diagnose`` fails a sound analysis: parameters from the prior, and data from those."""

from collections.abc import Callable, Iterator

import numpy as np
import pymc as pm
from scipy import special

import bayesmodels as bm

REPEATS, MOST = 100, 0.05

type Random = np.random.Generator


def coin(rng: Random) -> bm.Fit:
    heads = rng.binomial(30, rng.beta(2, 5, 3))
    return bm.Coin("Beta(2, 5)").fit(heads=heads, trials=30, random_seed=rng)


def gaussian(rng: Random) -> bm.Fit:
    sigma = np.sqrt(2 / rng.gamma(3))
    values = rng.normal(rng.normal(0, sigma), sigma, 10)
    return bm.Gaussian("NormalInverseGamma(0, 1, 3, 2)").fit(values, random_seed=rng)


def poisson(rng: Random) -> bm.Fit:
    return bm.Poisson("Gamma(3, 1)").fit(rng.poisson(rng.gamma(3), 20), random_seed=rng)


def categorical(rng: Random) -> bm.Fit:
    counts = rng.multinomial(40, rng.dirichlet([2] * 4))
    return bm.Categorical("Dirichlet(2)").fit(list("abcd"), weights=counts, random_seed=rng)


def trial(rng: Random) -> bm.Fit:
    risks = special.expit(special.logit(rng.random()) + np.array([rng.normal(), 0]))
    heads = rng.binomial(100, risks)
    return bm.TwoProportions("Normal(0, 1)").fit(heads=heads, trials=100, random_seed=rng)


def meta_analysis(rng: Random) -> bm.Fit:
    errors = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    effects = rng.normal(rng.normal(0, 5), abs(rng.normal(0, 10)), 8)
    model = bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfNormal(10)"})
    return model.fit(rng.normal(effects, errors), se=errors, random_seed=rng)


def classifier(rng: Random) -> bm.Fit:
    """Its default prior follows the data, so the parameters are fixed."""
    y = np.arange(90) % 3
    X = rng.normal(size=(90, 3)) @ np.tril(np.ones((3, 3))) + y[:, None]
    return bm.BayesClassifier(random_state=rng).fit(X, y).fit_


def regression(rng: Random) -> bm.Fit:
    x = np.linspace(-1, 1, 30) ** np.arange(4)[:, None]
    values = rng.normal(rng.normal(size=4) @ x, rng.lognormal(0, 0.5))
    with pm.Model() as model:
        mean = pm.Normal("beta", 0, 1, shape=4) @ x
        pm.Normal("y", mean, pm.LogNormal("sigma", 0, 0.5), observed=pm.Data("values", values))
    return bm.from_pymc(model).fit(random_seed=rng)


MODELS: dict[str, Callable[[Random], bm.Fit]] = {
    "three coins": coin,
    "a Gaussian on 10 values": gaussian,
    "a Poisson rate": poisson,
    "four categories": categorical,
    "a two-arm trial": trial,
    "a meta-analysis of 8 studies": meta_analysis,
    "the default classifier": classifier,
    "a regression through from_pymc, by NUTS": regression,
}


def run() -> Iterator[str]:
    for name, fitted in MODELS.items():
        repeats = REPEATS // 2 if fitted is regression else 2 * REPEATS
        failed = sum(not fitted(rng).diagnose() for rng in np.random.default_rng(0).spawn(repeats))
        target = f"{MOST}{': MISSED' if failed > MOST * repeats else ''}"
        share = f"{failed / repeats:.3g}"
        yield f"| False alarms, {name} | {failed} | of {repeats} | {share} | {target} |"
