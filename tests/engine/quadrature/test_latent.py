"""The hierarchical models, whose groups' effects are mixtures over the hyperparameters."""

import numpy as np
import pytest
from scipy import special, stats

import bayesmodels as bm
from tests.engine.quadrature.oracles import Line, assert_row, legendre, row_of_mixture

SCHOOLS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
TWO_PEAKS = np.array([0, 0.02, -0.01, 1.9, -1.6, 1.5]), np.array([0.03, 0.03, 0.03, 0.6, 0.6, 0.6])


def given_tau(values, errors, taus):
    """Under mu ~ Normal(0, 5): the evidence, and the mean and variance of each theta."""
    variances = errors**2 + taus[:, None] ** 2
    precision = (1 / variances).sum(axis=1, keepdims=True) + 1 / 25
    mu = (values / variances).sum(axis=1, keepdims=True) / precision
    at_mode = stats.norm.pdf(values, mu, variances**0.5).prod(axis=1, keepdims=True)
    evidence = at_mode * stats.norm.pdf(mu, 0, 5) * np.sqrt(2 * np.pi / precision)
    pooled = errors**2 / variances
    means = pooled * mu + (1 - pooled) * values
    return evidence[:, 0], means, (1 - pooled) * errors**2 + pooled**2 / precision


@pytest.mark.parametrize(
    ("data", "prior", "scipy"),
    [
        (SCHOOLS, "HalfCauchy(5)", stats.halfcauchy(scale=5)),
        (SCHOOLS, "Gamma(0.001, 0.001)", stats.gamma(0.001, scale=1000)),
        (TWO_PEAKS, "HalfNormal(2)", stats.halfnorm(scale=2)),
    ],
)
def test_each_effect_of_normal_means(data, prior, scipy):
    values, errors = data
    fit = bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": prior}).fit(values, se=errors)
    taus, weights = legendre(np.geomspace(1e-9, 1e5, 57), 12)
    taus, weights = np.append(0, taus), np.append(scipy.cdf(1e-9), weights * scipy.pdf(taus))
    evidences, means, variances = given_tau(values, errors, taus)
    assert fit.log_evidence == pytest.approx(np.log(weights @ evidences), abs=1e-6)
    weights = weights * evidences / (weights @ evidences)
    for group in (0, 4):
        own = stats.norm(means[:, group], variances[:, group] ** 0.5)
        expected = row_of_mixture(weights, own.cdf, own.mean(), own.var(), (-99, 99))
        assert_row(fit, f"theta[{group}]", expected)
    new = weights @ stats.norm.pdf(1, own.mean(), np.hypot(own.std(), errors[0]))
    assert fit.log_predictive(1.0, se=errors[0], groups=4) == pytest.approx(np.log(new), abs=1e-6)


def test_both_peaks_of_tau():
    fit = bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfNormal(2)"})
    fit = fit.fit(TWO_PEAKS[0], se=TWO_PEAKS[1])
    row = fit.compare().loc["tau"]
    assert row[["median", "eti95_lb", "eti95_ub"]].tolist() == pytest.approx(
        [1.07227, 0.02321, 2.55424], abs=5e-6
    )
    assert "2 modes" in row["note"]
    assert bm.bayes_factor(fit, {"tau": 1e-9}) == pytest.approx(0.32805, abs=5e-6)


def test_an_effect_where_the_means_prior_has_a_kink():
    """With tau fixed far below mu's spread, the effect's own prior is nearly mu's."""
    values, errors, tau = *SCHOOLS, 0.05
    fit = bm.HierarchicalGaussian({"mu": "Laplace(4, 2)", "tau": tau}).fit(values, se=errors)
    mu, weights = legendre(np.linspace(-36, 44, 801), 8)
    weights = weights * stats.laplace.pdf(mu, 4, 2)
    weights *= stats.norm.pdf(values, mu[:, None], np.hypot(errors, tau)).prod(axis=1)
    share = tau**2 / (tau**2 + errors[0] ** 2)
    own = stats.norm(mu + share * (values[0] - mu), errors[0] * share**0.5)
    expected = row_of_mixture(weights / weights.sum(), own.cdf, own.mean(), own.var(), (-30, 40))
    assert_row(fit, "theta[0]", expected)


def test_coins_under_the_default_prior_whose_tail_runs_to_complete_pooling():
    heads, trials = np.array([1, 8, 4, 2, 9, 0, 5, 3]), 12
    fit = bm.HierarchicalCoin().fit(heads=heads, trials=trials)

    def log_density(alpha, beta):
        """Of log(alpha) and log(beta)."""
        steps = np.arange(trials)
        ups, downs, both = (
            np.cumsum(np.log(each[..., None] + steps), axis=-1)
            for each in (alpha, beta, alpha + beta)
        )
        total = sum((ups[..., h - 1] if h else 0) + downs[..., trials - h - 1] for h in heads)
        return total - len(heads) * both[..., -1] + np.log(alpha * beta / (alpha + beta) ** 2.5)

    odds, odds_weights = legendre(np.linspace(-8, 6, 29), 8)
    line = Line(
        lambda u: odds_weights @ np.exp(log_density(np.exp(u + 0 * odds), np.exp(u - odds))),
        [-12, -2, 0, 2, 10, 70],
    )
    found = fit.compare().loc["alpha", ["median", "eti95_lb", "eti95_ub"]].to_numpy(float)
    assert [line.below(u) for u in np.log(found)] == pytest.approx([0.5, 0.025, 0.975], abs=1e-7)

    odds, odds_weights = legendre(np.r_[-8:-2, -2:1:0.1, 1:7], 6)
    size, size_weights = legendre(np.r_[-10:12, 12:48:4], 8)
    alpha, beta = (np.outer(special.expit(s * odds), np.exp(size)).ravel() for s in (1, -1))
    weights = np.outer(odds_weights, size_weights).ravel() * np.exp(log_density(alpha, beta))
    own, weights = stats.beta(alpha + 9, beta + 3), weights / weights.sum()
    row = fit.compare().loc["theta[4]"]
    assert row["mean"] == pytest.approx(weights @ own.mean(), abs=1e-7)
    assert weights @ own.cdf(row["eti95_lb"]) == pytest.approx(0.025, abs=3e-7)
    twice = weights @ (own.var() + own.mean() ** 2)
    assert fit.log_predictive(2, trials=2, groups=4) == pytest.approx(np.log(twice), abs=1e-6)
