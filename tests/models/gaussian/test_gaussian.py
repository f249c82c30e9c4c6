import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import bayesmodels as bm
from bayesmodels.errors import DataError, LimitError, PriorError, SamplingWarning, UndefinedError
from tests.support import assert_same_posterior, r_data

both_methods = pytest.mark.parametrize("method", ["exact", "pymc"])
WEAK = {"mu": "Normal(0, 1)", "sigma": "HalfNormal(2.5)"}


@both_methods
def test_michelson(michelson, method):
    table = bm.Gaussian().fit(michelson, method=method, random_seed=1).compare()
    assert table["mle"].tolist() == pytest.approx([299852.4, 78.614502], abs=1e-6)
    interval = table.loc["mu", ["eti95_lb", "eti95_ub"]].tolist()
    assert interval == pytest.approx(
        [299836.7226, 299868.0774], abs=1e-4 if method == "exact" else 1.5
    )


def test_newcomb_under_jeffreys():
    table = bm.Gaussian().fit(r_data("MASS", "newcomb")["dat"]).compare()
    assert table.loc["mu", ["eti95_lb", "eti95_ub"]].tolist() == pytest.approx(
        [23.5706, 28.8537], abs=1e-4
    )


@given(
    st.lists(st.floats(-1e3, 1e3).map(lambda x: round(x, 3)), min_size=3, max_size=30, unique=True)
)
def test_the_mle_is_the_mean_and_the_variance_with_divisor_n(values):
    fit = bm.Gaussian().fit(values)
    assert float(fit.mle["mu"]) == pytest.approx(np.mean(values), abs=1e-9)
    assert float(fit.mle["sigma"]) == pytest.approx(np.std(values))
    assert fit.max_log_likelihood == pytest.approx(
        stats.norm.logpdf(values, *stats.norm.fit(values)).sum()
    )
    lower, upper = fit.compare().loc["mu", ["eti95_lb", "eti95_ub"]]
    assert (lower, upper) == pytest.approx(
        tuple(stats.ttest_1samp(values, 0).confidence_interval()), abs=1e-8
    )


@pytest.mark.parametrize(
    ("offset", "scale"), [(0, 1e4), (1e9, 1), (1e9, 1e8), (0, 1e-8), (1, 1e-8), (-1e9, 1e-3)]
)
def test_find_map_in_any_units(offset, scale):
    values = offset + scale * np.arange(1.0, 6)
    fit = bm.Gaussian("Flat").fit(values, method="pymc", draws=0)
    mean, sd = offset + (values - offset).mean(), (values - offset).std()
    for point in (fit.mle, fit.map):
        assert abs(float(point["mu"]) - mean) <= 1e-7 * sd + np.spacing(abs(mean))
        assert float(point["sigma"]) == pytest.approx(sd, rel=1e-7)


def test_digits_far_from_zero():
    """NIST's NumAcc4, which a formula makes."""
    values = 10000000.2 + np.array([0] + [-0.1, 0.1] * 500)
    fit = bm.Gaussian().fit(values[:400]).update(values[400:])
    assert float(fit.mle["sigma"]) * (1001 / 1000) ** 0.5 == pytest.approx(0.1, rel=1e-7)


def profile_map(values, mean_prior, scale):
    """The MAP under a normal and a half-normal prior, where mu has a closed form given sigma."""

    def mean(sigma):
        weight = len(values) / sigma**2
        return (weight * values.mean() + mean_prior[0] / mean_prior[1] ** 2) / (
            weight + mean_prior[1] ** -2
        )

    def slope(log_sigma):
        sigma = np.exp(log_sigma)
        return -len(values) + ((values - mean(sigma)) ** 2).sum() / sigma**2 - (sigma / scale) ** 2

    def height(sigma):
        return (
            stats.norm.logpdf(values, mean(sigma), sigma).sum()
            + stats.norm.logpdf(mean(sigma), *mean_prior)
            - (sigma / scale) ** 2 / 2
        )

    grid = np.linspace(-10, 25, 700)
    signs = np.array([slope(each) for each in grid])
    peaks = [
        np.exp(optimize.brentq(slope, a, a + 0.06, xtol=1e-14))
        for a in grid[:-1][(signs[:-1] > 0) & (signs[1:] <= 0)]
    ]
    sigma = max(peaks, key=height)
    return mean(sigma), sigma


@pytest.mark.parametrize(
    ("mean_prior", "scale"),
    [
        ((0, 1), 2.5),
        ((0, 1), 1e6),
        ((299800, 50), 100),
        ((0, 1e4), 1e6),
        ((0, 1e5), 0.01),
        ((3e5, 1e-4), 100),
    ],
)
def test_priors_far_from_the_data(michelson, mean_prior, scale):
    prior = {"mu": bm.priors.Normal(*mean_prior), "sigma": bm.priors.HalfNormal(scale)}
    table = bm.Gaussian(prior).fit(michelson, random_seed=1).compare()
    expected = np.array(profile_map(michelson.to_numpy(float), mean_prior, scale))
    assert (abs(table["map"] - expected) < 1e-5 * table["sd"]).all()


def test_the_posterior_and_evidence_against_quadrature(rng):
    values = rng.normal(9.8, 0.8, 25)
    fit = bm.Gaussian(WEAK).fit(values, random_seed=1)
    mu, sigma = np.meshgrid(np.linspace(5, 12, 900), np.linspace(0.2, 4, 900))
    logs = (
        stats.norm.logpdf(values[:, None, None], mu, sigma).sum(0)
        + stats.norm.logpdf(mu)
        + stats.halfnorm.logpdf(sigma, scale=2.5)
    )
    table, weights = fit.compare(), special.softmax(logs)
    assert (
        abs(table["mean"] - [(weights * mu).sum(), (weights * sigma).sum()])
        < 4.5 * table["sd"] / table["ess_bulk"] ** 0.5
    ).all()
    assert fit.log_evidence == pytest.approx(
        special.logsumexp(logs) + np.log(7 * 3.8 / 899**2), abs=0.02
    )
    diagnosis = fit.diagnose()
    assert not diagnosis.ok
    assert diagnosis.table().loc["prior-data conflict", "status"] == "problem"
    assert (diagnosis.power_scaling["diagnosis"] == "potential prior-data conflict").all()


@both_methods
@pytest.mark.parametrize("values", [[2, 2, 2], [2], [0.1] * 7])
def test_constant_data(values, method):
    table = (
        bm.Gaussian("NormalInverseGamma(0, 1, 3, 2)")
        .fit(values, method=method, random_seed=1)
        .compare()
    )
    assert np.isnan(table.loc["sigma", "mle"])
    assert "no MLE" in table.loc["sigma", "note"]
    assert table.loc["mu", "mle"] == pytest.approx(values[0], rel=1e-12)
    assert table[["map", "mean"]].notna().all(axis=None)
    with pytest.raises(UndefinedError, match="improper"):
        bm.Gaussian().fit(values, method=method)


def test_a_proper_prior_can_give_an_improper_posterior():
    with pytest.raises(UndefinedError, match="sigma = 0"):
        bm.Gaussian(WEAK).fit([2, 2, 2])


def test_missing_values_are_counted():
    fit = bm.Gaussian().fit([1, 2, 3, np.nan, np.nan])
    table = fit.compare()
    assert table["mle"].tolist() == pytest.approx([2, 0.816497], abs=1e-6)
    assert fit.n_missing == 2
    assert "2 missing values" in table.loc["mu", "note"]
    assert fit.idata.log_likelihood["y"].sizes["observation"] == 3


def test_a_mean_that_does_not_exist_is_not_reported():
    table = bm.Gaussian().fit([1.0, 3.0]).compare()  # mu is Cauchy
    assert table[["mean", "sd"]].isna().all(axis=None)
    assert table["note"].str.contains("no mean").all()
    assert table.loc["mu", "eti95_ub"] == pytest.approx(stats.cauchy.ppf(0.975, 2))


def test_a_fixed_sigma_is_exact():
    fit = bm.Gaussian({"mu": "Normal(100, 10)", "sigma": 15}).fit([130.0], random_seed=1)
    assert fit.method == "exact"
    assert fit.compare()["mean"].to_dict() == pytest.approx({"mu": 100 + 30 * 100 / 325})
    assert fit.log_evidence == pytest.approx(stats.norm.logpdf(130, 100, 325**0.5))


def test_rival_modes_are_never_silent():
    with pytest.warns(SamplingWarning, match="chains disagree"):
        fit = bm.Gaussian({"mu": "Cauchy(0, 1e-12)", "sigma": 1}).fit(
            [8.0], method="pymc", random_seed=1
        )
    assert "2 modes" in fit.compare().loc["mu", "note"]
    assert not fit.diagnose().ok


def test_a_mixture_of_conjugate_priors_by_both_methods(rng):
    model = bm.Gaussian(
        "Mixture([0.5, 0.5], [NormalInverseGamma(0, 10, 2, 3), NormalInverseGamma(1, 1, 5, 3)])"
    )
    values = rng.normal(1, 1.5, 30)
    exact, sampled = (model.fit(values, method=each, random_seed=1) for each in ("exact", "pymc"))
    assert_same_posterior(sampled.compare(), exact.compare())
    parts = [bm.Gaussian(each).fit(values).log_evidence for each in model.prior.comp_dists]
    assert exact.log_evidence == pytest.approx(special.logsumexp(parts, b=0.5))


def test_lkj_against_a_direct_optimiser_and_the_users_graph(rng):
    values = rng.multivariate_normal([1e6, 0], [[1e6, 0.9999], [0.9999, 1e-6]], 30)
    model = bm.Gaussian(
        {"mu": "Normal([1e6, 0], [300, 1])", "cov": "LKJ(3)", "sigma": "HalfNormal([500, 0.01])"}
    )
    fit, unit = model.fit(values, random_seed=1), np.array([1e3, 1e-3])
    standard = (values - [1e6, 0]) / unit

    def loss(x):
        mean, sigma, rho = x[:2], np.exp(x[2:4]), np.tanh(x[4])
        likelihood = stats.multivariate_normal.logpdf(
            standard, mean, np.outer(sigma, sigma) * [[1, rho], [rho, 1]]
        ).sum()
        return -(
            likelihood
            + 2 * np.log1p(-(rho**2))
            - np.sum((mean / [0.3, 1e3]) ** 2 + (sigma / [0.5, 10]) ** 2) / 2
        )

    best = optimize.minimize(
        loss,
        [*standard.mean(0), 0, 0, 4],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-13, "maxfev": 20000},
    ).x
    np.testing.assert_allclose((fit.map["mu"] - [1e6, 0]) / unit, best[:2], atol=1e-5)
    np.testing.assert_allclose(
        np.diagonal(fit.map["cov"]) ** 0.5 / unit, np.exp(best[2:4]), rtol=1e-5
    )
    np.testing.assert_allclose(fit.mle["cov"], np.cov(values.T, bias=True), rtol=1e-7)
    assert {each.name for each in model.to_pymc(values).free_RVs} == {
        "mu",
        "sigma",
        "corr_cholesky",
    }


def test_the_lkj_evidence_is_the_priors_average_likelihood(rng):
    """This ties the sampler's Jacobian and LKJ's constant to the prior's draws."""
    model = bm.Gaussian({"mu": "Normal(0, 1)", "cov": "LKJ(3)", "sigma": "HalfNormal(1)"})
    fit = model.fit(rng.normal(size=(5, 2)), draws=0, random_seed=1)
    draws = fit.problems[0].sample_prior(300_000, rng)
    cov = draws["cov"][:, 0]
    assert np.var(cov[:, 0, 1] / np.sqrt(cov[:, 0, 0] * cov[:, 1, 1])) == pytest.approx(
        1 / 7, rel=0.02
    )
    average = special.logsumexp(fit.problems[0].log_likelihood(draws), b=1 / 300_000)
    assert fit.log_evidence == pytest.approx(average, abs=0.08)


def test_the_users_graph_can_be_extended_and_sampled(rng):
    values = pd.Series(rng.normal(3, 2, 40))
    with pm.Model() as outer:
        graph = bm.Gaussian().to_pymc(values)
    assert not outer.named_vars
    with graph:
        pm.Deterministic("ratio", graph["mu"] / graph["sigma"])
        drawn = pm.sample(500, tune=500, chains=2, random_seed=1, progressbar=False, quiet=True)
    assert float(drawn.posterior["mu"].mean()) == pytest.approx(values.mean(), abs=0.06)
    assert "ratio" in drawn.posterior


def test_a_table_is_matched_by_name(rng):
    table = pd.DataFrame(rng.normal(size=(30, 2)), columns=["mass", "length"])
    fit = bm.Gaussian().fit(table[:20]).update(table[20:][["length", "mass"]])
    assert list(fit.compare().index[:3]) == ["mu[mass]", "mu[length]", "cov[mass, mass]"]
    np.testing.assert_allclose(fit.mle["cov"], table.cov(ddof=0))
    expected = stats.multivariate_t(table.mean(), table.cov() * 29 * 31 / (30 * 28), 28).logpdf(
        table
    )
    np.testing.assert_allclose(fit.log_predictive(table[["length", "mass"]]), expected)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([1, np.inf], DataError, "row 1 holds inf"),
        ([1, "about 2"], DataError, "'about 2'"),
        ([1e200, 2e200], DataError, "units"),
        ([[1, 2], [3]], DataError, "differ in length"),
        (np.zeros((3, 1001)), LimitError, "1,000 columns"),
        ([[1, 2], [2, 4], [3, 6], [5, 10]], UndefinedError, "collinear"),
    ],
)
def test_bad_data_is_named(data, error, message):
    with pytest.raises(error, match=message):
        bm.Gaussian().fit(data)


def test_a_prior_must_say_what_it_describes():
    with pytest.raises(PriorError, match="which parameter"):
        bm.Gaussian("Normal(0, 1)").fit([1, 2])
    with pytest.raises(PriorError, match="Did you mean 'sigma'"):
        bm.Gaussian({"sigm": 1}).fit([1, 2])
