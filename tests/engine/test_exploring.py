"""A user's model whose highest peak lies far from PyMC's initial point."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats

import bayesmodels as bm


def test_a_start_on_a_plateau_of_the_likelihood(rng):
    time = np.arange(0, 3601, 120.0)
    y = 10 * np.exp(-time / 1000) + rng.normal(0, 0.3, len(time))
    with pm.Model() as model:
        curve = pm.HalfNormal("A", 20) * pm.math.exp(-pm.HalfNormal("k", 1) * time)
        pm.Normal("y", curve, pm.HalfNormal("s", 5), observed=y)
    best, _ = optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t), time, y, [10, 1e-3])
    table = bm.from_pymc(model).fit(method="pymc", draws=0).compare()
    np.testing.assert_allclose(table["mle"][:2], best, rtol=1e-5)
    np.testing.assert_allclose(table["map"][:2], best, rtol=1e-3)


def test_a_narrow_peak_a_second_mode_and_a_prior_that_misleads(rng):
    """Three independent parts in one model, each against a grid."""
    place = np.linspace(400, 700, 150)
    line = 3 * np.exp(-((place - 430) ** 2) / 50) + rng.normal(0, 0.5, 150)
    squares, clumps = rng.normal(25, 2, 20), np.append(rng.normal(0, 1, 30), rng.normal(12, 1, 10))
    with pm.Model() as model:
        centre = pm.Normal("c", 550, 100)
        pm.Normal("line", 3 * pm.math.exp(-((place - centre) ** 2) / 50), 0.5, observed=line)
        pm.Normal("squares", (pm.Normal("a", 0, 10) - 3) ** 2, 2, observed=squares)
        pm.Cauchy("clumps", pm.Normal("mu", 12, 0.2), 1, observed=clumps)
    c, a, mu = (np.linspace(*ends, 20_001)[:, None] for ends in [(400, 700), (-5, 11), (-3, 15)])
    likelihoods = [
        stats.norm.logpdf(line, 3 * np.exp(-((place - c) ** 2) / 50), 0.5).sum(axis=1),
        stats.norm.logpdf(squares, (a - 3) ** 2, 2).sum(axis=1),
        stats.cauchy.logpdf(clumps, mu).sum(axis=1),
    ]
    priors = [stats.norm(550, 100), stats.norm(0, 10), stats.norm(12, 0.2)]
    evidence = sum(
        special.logsumexp(own + prior.logpdf(grid[:, 0]), b=grid[1, 0] - grid[0, 0])
        for own, prior, grid in zip(likelihoods, priors, (c, a, mu), strict=True)
    )
    for method, error in {"pymc": 0.01, "quadrature": 1e-4}.items():
        fit = bm.from_pymc(model).fit(method=method, draws=0, random_seed=1)
        assert fit.max_log_likelihood == pytest.approx(sum(map(np.max, likelihoods)), abs=1e-3)
        assert fit.log_evidence == pytest.approx(evidence, abs=error)
        assert "the posterior has 2 modes" in fit.compare().loc["a", "note"]


def test_a_map_on_an_edge_at_a_weak_pole_and_in_a_spike():
    y = np.array([42, 12, -4.5, 10.5, -1.5, 1.5, 27, 18])
    errors = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])
    with pm.Model() as model:
        effects = pm.Normal("mu", 0, 10) + pm.Gamma("tau", 1, 1) * pm.Normal("z", shape=8)
        pm.Normal("y", effects, errors, observed=y)
        pm.Normal("w", pm.Normal("b", 0, 3, shape=3), 1, observed=[0.7, -0.7, 3])

    def modes(shape, rate):
        spiked = "Mixture([0.02, 0.98], [Normal(0.1, 0.01), Normal(0, 3)])"
        prior = {"tau": f"Gamma({shape}, {rate})", "b": spiked}
        return wrapped.with_prior(prior).fit(draws=0).compare()["map"]

    wrapped = bm.from_pymc(model, latent={"z": False})
    found = modes(1, 0.26)  # the peak inside, at 9.2, is lower by 0.4
    assert found["tau"] == 0
    assert found["mu"] == pytest.approx(y @ errors**-2 / (np.sum(errors**-2) + 0.01))
    assert found[-3:].tolist() == pytest.approx([0.1, 0.1, 2.7], abs=1e-3)
    assert np.isnan(modes(0.97, 0.1)["tau"])
