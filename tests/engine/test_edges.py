"""Optima on the edge of a range, by either door and on every seed."""

import numpy as np
import pymc as pm
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import bayesmodels as bm
from bayesmodels.engine.edges import judge_line

X = np.array([-1.9, -0.3, -1.1, 0.4, -0.8, -1.4, 0.1, -0.9])
ON_BOUNDARY = "MLE on the boundary, so it has no standard error; MAP on the boundary"


def table_of(model, **options):
    table = bm.from_pymc(model).fit(**{"method": "pymc", "draws": 0} | options).compare()
    return table.assign(
        note=table["note"].str.replace(r"(; )?posterior not sampled.*", "", regex=True)
    )


def test_an_effect_that_its_prior_keeps_above_zero():
    with pm.Model() as model:
        sigma = pm.HalfCauchy("sigma", 5)
        pm.Normal("x", pm.HalfCauchy("delta", 0.707) * sigma, sigma, observed=X)
    first, second = (table_of(model, draws=1000, random_seed=seed) for seed in (1, 2))
    assert first[["mle", "mle_se", "map"]].equals(second[["mle", "mle_se", "map"]])
    assert first.loc["delta", ["mle", "map", "note"]].tolist() == [0, 0, ON_BOUNDARY]
    assert np.isnan(first.loc["delta", "mle_se"])
    assert first.loc["sigma", "mle"] == pytest.approx(np.sqrt(np.mean(X**2)), abs=1e-8)
    assert first.loc["sigma", "mle"] == pytest.approx(1.030170, abs=1e-6)
    assert first.loc["sigma", "mle_se"] == pytest.approx(1.030170 / 4, rel=1e-5)


def test_a_negative_binomial_with_no_overdispersion_is_a_poisson():
    y = [3, 4, 3, 2, 4, 3, 3, 4, 2, 3, 5, 3, 6, 7, 5, 6, 6, 7, 5, 8, 6, 6, 7, 5]
    design = sm.add_constant(np.repeat([0.0, 1], 12))
    with pm.Model() as model:
        mean = pm.math.exp(design @ pm.Normal("b", 0, 5, shape=2))
        pm.NegativeBinomial("y", mu=mean, alpha=pm.Exponential("alpha", 0.1), observed=y)
    table, peer = (
        (fit := bm.from_pymc(model).fit(method="pymc", draws=0)).compare(),
        sm.Poisson(y, design).fit(disp=0),
    )
    assert table["mle"].tolist()[:2] == pytest.approx([1.178655, 0.640503], abs=1e-6)
    np.testing.assert_allclose(table["mle_se"][:2], peer.bse, rtol=1e-4)
    assert fit.max_log_likelihood == pytest.approx(-42.31205, abs=1e-5)
    assert table["note"].str.contains("no MLE").tolist() == [False, False, True]
    assert np.isnan(table.loc["alpha", "mle"])


def test_a_t_whose_density_loses_its_digits_on_the_way_to_the_edge():
    values = np.linspace(0, 1, 66)
    with pm.Model() as model:
        scale, nu = pm.HalfNormal("sigma"), pm.Gamma("nu", 2, 0.1)
        pm.StudentT("y", nu, mu=pm.Normal("mu"), sigma=scale, observed=values)
    table = table_of(model)
    assert "keeps rising as it grows" in table.loc["nu", "note"]
    gaps = table.loc[["mu", "sigma"], "mle"] - [0.5, values.std()]
    assert (abs(gaps) < 1e-5 * table.loc[["mu", "sigma"], "mle_se"]).all()


def test_probabilities_at_their_ends_and_a_density_that_is_unbounded_there():
    heads, alpha = np.array([2, 0, 2, 1]), np.array([1, 1, 0.5, 2])
    with pm.Model() as model:
        flat = pm.Uniform("flat", 0, 1, shape=1)
        p = pm.math.concatenate([flat, pm.Beta("p", alpha[1:], alpha[1:])])
        pm.Binomial("w", 2, p, observed=heads)
    coin = bm.Coin(bm.priors.Beta(alpha, alpha))
    tables = [table_of(model), coin.fit(heads=heads, trials=2, method="pymc").compare()]
    exact = coin.fit(heads=heads, trials=2).compare()
    assert exact["mle"].tolist() == [1, 0, 1, 0.5]
    for table in tables:
        np.testing.assert_allclose(table[["mle", "map"]], exact[["mle", "map"]], rtol=1e-9)
        assert table["note"].tolist() == exact["note"].tolist()


def test_a_mode_against_its_priors_bound_is_one_mode():
    fit = bm.Gaussian({"mu": "HalfNormal(1)", "sigma": "HalfNormal(5)"}).fit(
        X, method="pymc", random_seed=1
    )
    best = optimize.minimize_scalar(
        lambda s: -stats.norm.logpdf(X, 0, s).sum() - stats.halfnorm.logpdf(s, 0, 5), (0.5, 2)
    )
    assert fit.compare()["map"].tolist() == [0, pytest.approx(best.x, abs=1e-6)]
    assert fit.compare()["note"].tolist() == ["MAP on the boundary", ""]


def test_the_lasso_a_peak_near_an_edge_and_an_order_that_the_data_break():
    y = np.array([0.3, -2.5, 1.8])
    with pm.Model() as model:
        pm.Normal("y", pm.Laplace("b", [0, 0, 1], 1), 1, observed=y)
        pm.Normal("z", pm.HalfNormal("small"), 1, observed=1e-3)
        rising = pm.Normal("rising", [0, 1, 2], 5, transform=pm.distributions.transforms.ordered)
        pm.Normal("means", rising, 1, observed=[1.0, 0, 4])
    table = table_of(model, draws=1000, random_seed=1)
    assert table["mle"].tolist()[4:] == pytest.approx([0.5, 0.5, 4])
    assert table["note"].tolist()[4:] == ["", ON_BOUNDARY, ""]
    table = table[:4]
    np.testing.assert_allclose(table["map"], [0, -1.5, 1, 5e-4], rtol=1e-6)
    np.testing.assert_allclose(table["mle"], [*y, 1e-3], rtol=1e-5)
    np.testing.assert_allclose(table["mle_se"], 1, rtol=1e-4)
    assert table["note"].tolist() == [""] * 4


def test_one_separated_group_leaves_the_other_coefficients(rng):
    x = rng.normal(size=50)
    y = (x + rng.logistic(size=50) > 0) * 1
    separated = (y == 1) & (x > 1)
    with pm.Model() as model:
        b = pm.Normal("b", 0, 5, shape=3)
        pm.Bernoulli("y", logit_p=b[0] + b[1] * x + b[2] * separated, observed=y)
    table, peer = (
        table_of(model),
        sm.Logit(y[~separated], sm.add_constant(x[~separated])).fit(disp=0),
    )
    np.testing.assert_allclose(table["mle"], [*peer.params, np.nan], rtol=1e-6)
    np.testing.assert_allclose(table["mle_se"], [*peer.bse, np.nan], rtol=1e-4)


STEPS = np.arange(60.0)


@given(rate=st.sampled_from([1, 2]), size=st.floats(1e-3, 1e6))
def test_a_line_that_levels_off_ends_at_the_edge(rate, size):
    assert judge_line(-size * np.exp(-rate * STEPS))[1:] == (True, False)


@given(slope=st.floats(1e-4, 100))
def test_a_line_that_goes_on_rising_is_unbounded(slope):
    assert judge_line(slope * STEPS - np.exp(-STEPS))[1:] == (True, True)


@given(place=st.integers(1, 11))
def test_a_peak_close_to_the_edge_is_not_on_it(place):
    line = judge_line(-((np.exp(-STEPS) - np.exp(-place)) ** 2) / 2)
    assert line == (place, False, False)


@given(seed=st.integers(0, 10_000), size=st.floats(0.1, 10), loss=st.floats(1e-14, 1e-12))
def test_a_line_that_drowns_in_rounding_ends_where_it_could_be_trusted(seed, size, loss):
    noise = loss * np.exp(STEPS) * np.random.default_rng(seed).normal(size=len(STEPS))
    line = judge_line(noise - size * np.exp(-STEPS))
    assert line.at_edge
    assert size * np.exp(-line.step) < 1e-4
    assert loss * np.exp(line.step) < 1e-4
