"""Quadrature of a user's small model."""

import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesmodels as bm
from tests.engine.quadrature.oracles import Line, assert_row, row_of

YEARS = np.arange(2001.0, 2021)
TREND = 3 + 0.5 * (YEARS - 2010) + np.random.default_rng(0).normal(size=20)


@pytest.fixture(scope="module")
def trend():
    """The intercept and the slope have a correlation of -0.999996."""
    with pm.Model() as model:
        a, b, sigma = pm.Flat("a"), pm.Flat("b"), pm.HalfFlat("sigma")
        pm.Deterministic("next", a + 2021 * b)
        pm.Deterministic("precision", sigma**-2)
        pm.Deterministic("steep", b > 0.5)
        pm.Normal("y", a + b * YEARS, sigma, observed=TREND)
    return bm.from_pymc(model).fit(random_seed=1)


def line_at(intercept, slope):
    """The posterior of a combination of the two coefficients."""
    design = np.column_stack([np.ones(20), YEARS - 2010])
    best, (squares,), *_ = np.linalg.lstsq(design, TREND)
    weights = np.array([intercept, slope - 2010 * intercept])
    variance = weights @ np.linalg.inv(design.T @ design) @ weights * squares / 17
    return stats.t(17, weights @ best, variance**0.5), squares


def test_a_ridge_and_functions_of_the_parameters(trend):
    for label, weights in {"a": (1, 0), "b": (0, 1), "next": (1, 2021)}.items():
        assert_row(trend, label, row_of(line_at(*weights)[0]), within=1e-4)
    precision = stats.gamma(8.5, scale=2 / line_at(1, 0)[1])
    assert_row(trend, "precision", row_of(precision), within=1e-4)
    small = line_at(0, 1)[0].cdf(0)
    assert trend.probability("b", below=0) == pytest.approx(small, rel=1e-4, abs=0)


def test_a_function_that_jumps_comes_from_the_draws_and_says_so(trend):
    table = trend.compare()
    assert (table["mcse_mean"] > 0).tolist() == [label == "steep" for label in table.index]
    row = table.loc["steep"]
    assert "from draws" in row["note"]
    assert row["mean"] == pytest.approx(line_at(0, 1)[0].sf(0.5), abs=4 * row["mcse_mean"])


def test_it_is_saved_and_pickled_with_its_marginals(trend, tmp_path):
    trend.save(tmp_path / "fit.nc")
    for copy in (bm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(trend))):  # noqa: S301
        assert copy.method == "quadrature"
        pd.testing.assert_frame_equal(copy.compare(0.8), trend.compare(0.8), check_exact=True)
        assert copy.probability("b", below=0.35) == pytest.approx(
            line_at(0, 1)[0].cdf(0.35), abs=1e-4
        )
        assert copy.diagnose().ok


def test_a_rare_spike_and_a_heavy_tail():
    with pm.Model() as model:
        spiked = pm.NormalMixture("m", [1e-4, 1 - 1e-4], [0.77, 0], [1e-7, 1000])
        pm.HalfStudentT("s", nu=1.5, sigma=1)
        pm.Normal("y", spiked, 1, observed=3.5)
    fit = bm.from_pymc(model).fit(draws=0)

    def density(m):
        prior = 1e-4 * stats.norm.pdf(m, 0.77, 1e-7) + (1 - 1e-4) * stats.norm.pdf(m, 0, 1000)
        return prior * stats.norm.pdf(3.5, m)

    assert_row(fit, "m", Line(density, [-9, 0.77 - 1e-6, 0.77 + 1e-6, 15]).row())
    assert fit.map["m"] == pytest.approx(0.77)
    row = fit.compare().loc["s"]
    assert row["mean"] == pytest.approx(2 * stats.t(1.5).expect(lb=0), rel=1e-6)
    assert np.isnan(row["sd"])
    assert "no sd" in row["note"]


def test_an_edge_along_a_slant_is_handed_to_nuts():
    with pm.Model() as model:
        a, b = pm.Normal("a"), pm.Normal("b")
        pm.Potential("order", pm.math.switch(a < b, 0, -np.inf))
    with pytest.warns(bm.BayesModelsWarning) as caught:
        fit = bm.from_pymc(model).fit(method="quadrature", random_seed=1)
    assert "Quadrature cannot vouch" in str(caught[0].message)
    assert fit.method == "pymc"
    assert fit.compare().loc["a", "mean"] == pytest.approx(-(np.pi**-0.5), abs=0.15)


def test_a_peak_on_a_flat_likelihood_and_a_tail_that_is_heavy_but_no_power():
    values = 37 + 0.1 * np.linspace(-1.5, 1.5, 12)
    with pm.Model() as model:
        centre = pm.Normal("c", 0, 100)
        pm.NormalMixture("y", [0.9, 0.1], pm.math.stack([centre, 0]), [0.1, 100], observed=values)
        pm.Deterministic("odds", pm.math.exp(4.5 * pm.Normal("z")))
    fit = bm.from_pymc(model).fit(draws=0)

    def density(c):
        each = 0.9 * stats.norm.pdf(values, c, 0.1) + 0.1 * stats.norm.pdf(values, 0, 100)
        return each.prod() * stats.norm.pdf(c, 0, 100)

    assert_row(fit, "c", Line(density, [35, 36.8, 37.2, 39]).row())
    table = fit.compare()
    assert table.loc["c", ["mle", "map"]].tolist() == pytest.approx([37, 37])
    assert table.loc["odds", "sd"] == pytest.approx(stats.lognorm(4.5).std(), rel=1e-6)


def test_a_density_that_turns_to_noise_far_out():
    """Efron and Morris's batters. PyMC's beta-binomial is wrong by thousands at a size of 1e15."""
    hits = np.array([18, 17, 16, 15, 14, 14, 13, 12, 11, 11, 10, 10, 10, 10, 10, 9, 8, 7])
    with pm.Model() as model:
        size = pm.Pareto("size", 1.5, 1)
        pm.BetaBinomial("y", alpha=size / 4, beta=3 * size / 4, n=45, observed=hits)
        pm.Normal("z", pm.Uniform("b", 0, pm.Gamma("a", 3, 1)), 1, observed=[1.0, 2.0])
    table = bm.from_pymc(model, latent={"b": False}).fit(method="quadrature", draws=0).compare()

    def density(log_size):
        size = np.exp(log_size)
        ups, downs, both = (
            np.log(share * size + np.arange(45)).cumsum() for share in (0.25, 0.75, 1)
        )
        return np.exp(np.sum(ups[hits - 1] + downs[44 - hits] - both[-1]) - 1.5 * log_size + 470)

    truth = Line(density, [0, 3, 8, 80])
    assert table.loc["size", "mean"] == pytest.approx(truth.expect(np.exp), rel=1e-4)
    assert np.isnan(table.loc["size", "sd"])
    assert "do not determine it" in table.loc["a", "note"]  # the likelihood has a ridge that bends
    assert table.loc["b", "mle"] == pytest.approx(1.5)
