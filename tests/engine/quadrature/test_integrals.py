"""Moments, quantiles, probabilities, predictive densities and the evidence, against SciPy."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesmodels as bm
from bayesmodels import priors
from tests.engine.quadrature.oracles import Line, assert_row, legendre, row_of

VALUES = np.array([1.2, 0.4, 2.2, 1.9, 0.7, 1.1, 3.0, -0.2])
UNITS = pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1e9, -3e12)])


def powers(lowest, highest):
    return st.floats(lowest, highest).map(lambda exponent: 10**exponent)


def test_the_readmes_coin():
    fit = bm.Coin("Normal(0.5, 0.1)").fit(heads=6, trials=10)
    prior = stats.truncnorm(-5, 5, 0.5, 0.1)
    truth = Line(lambda t: t**6 * (1 - t) ** 4 * prior.pdf(t), [0, 0.5, 1])
    assert_row(fit, "theta", truth.row())
    assert fit.compare().loc["theta", ["mean", "mcse_mean"]].round(6).tolist() == [0.528717, 0]
    assert (fit.log_evidence, fit.log_evidence_se) == (pytest.approx(np.log(truth.total)), 0)
    assert np.exp(fit.log_predictive(1)) == pytest.approx(truth.row()[0])
    factor = bm.bayes_factor(fit, {"theta": 0.5})
    assert (factor, factor.standard_error) == (pytest.approx(truth.total * 2**10), 0)


@given(powers(-1, 4), powers(-1, 4), st.integers(1, 10_000), st.floats(0, 1))
def test_any_beta_prior(alpha, beta, trials, share):
    heads = round(share * trials)
    model, tails = bm.Coin(priors.Beta(alpha, beta)), trials - heads
    fit = model.fit(heads=heads, trials=trials, method="quadrature", draws=0)
    assert_row(fit, "theta", row_of(stats.beta(alpha + heads, beta + tails)))
    evidence = special.betaln(alpha + heads, beta + tails) - special.betaln(alpha, beta)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-6)


@given(powers(-3, 4), powers(-9, 9), st.sampled_from([0, 1, 7, 10_000]))
def test_any_gamma_prior_in_any_units(alpha, exposure, count):
    """Under the vaguest, half of the posterior lies below the smallest float."""
    model = bm.Poisson(priors.Gamma(alpha, alpha * exposure))
    fit = model.fit([count], exposure=[exposure], method="quadrature", draws=0)
    truth = stats.gamma(alpha + count, scale=1 / exposure / (alpha + 1))
    assert_row(fit, "rate", row_of(truth))
    evidence = stats.nbinom.logpmf(count, alpha, alpha / (alpha + 1))
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-6)


@UNITS
@pytest.mark.parametrize("size", [2, 3, 4, 8])
def test_heavy_tails(size, scale, offset):
    """The mean's posterior is Student's t, down to the Cauchy."""
    values = offset + scale * VALUES[:size]
    for mean in ("Flat", priors.Uniform(offset - 1e14 * scale, offset + 1e14 * scale)):
        fit = bm.Gaussian({"mu": mean, "sigma": "Jeffreys"}).fit(values, method="quadrature")
        truth = stats.t(size - 1, values.mean(), stats.sem(values))
        row = fit.compare(ci_prob=0.99).loc["mu"]
        found = row[["median", "eti99_lb", "eti99_ub"]].to_numpy(float)
        np.testing.assert_allclose(truth.cdf(found), [0.5, 0.005, 0.995], atol=1e-7)
        if size > 3:
            assert_row(fit, "mu", row_of(truth))
        elif mean == "Flat":
            assert (np.isnan(row["mean"]), np.isnan(row["sd"])) == (size == 2, True)


def test_a_mean_that_has_few_digits_beside_its_offset():
    light = 299_792_458
    model = bm.Gaussian({"mu": priors.Normal(light, 1), "sigma": "HalfNormal(1)"})
    near_zero = bm.Gaussian({"mu": "Normal(0, 1)", "sigma": "HalfNormal(1)"})
    values = light + np.tile(VALUES, 10) / 10
    fit, plain = model.fit(values), near_zero.fit(values - light)
    assert fit.method == "quadrature"
    assert fit.compare().loc["mu", "eti95_ub"] - light == pytest.approx(
        plain.compare().loc["mu", "eti95_ub"], abs=3e-7
    )


def mean_under(prior, cuts):
    """The posterior of a mean, with sigma integrated out under Jeffreys' prior."""
    likelihood = stats.t(len(VALUES) - 1, VALUES.mean(), stats.sem(VALUES))
    return Line(lambda mu: likelihood.pdf(mu) * prior(mu), [-np.inf, -3, 1, 5, *cuts, np.inf])


@UNITS
def test_a_narrow_spike_far_from_the_data(scale, offset):
    """It lies 20 standard errors away, is 1e-4 of one wide, and holds a third of the mass."""
    centre, width, slab = 8.7, 4e-5, 1e6
    spike = priors.Normal(offset + scale * centre, scale * width)
    prior = priors.Mixture([0.9, 0.1], [spike, priors.Cauchy(offset, scale * slab)])
    fit = bm.Gaussian({"mu": prior, "sigma": "Jeffreys"}).fit(offset + scale * VALUES)
    truth = mean_under(
        lambda mu: 0.9 * stats.norm.pdf(mu, centre, width) + 0.1 * stats.cauchy.pdf(mu, 0, slab),
        centre + width * np.array([-12, 0, 12]),
    )
    assert 0.1 < truth.below(8) < 0.9
    assert_row(fit, "mu", np.multiply(truth.row(), scale) + offset * np.array([1, 0, 1, 1, 1]))
    assert "2 modes" in fit.compare().loc["mu", "note"]
    (curve,) = (each for each in fit.plot("mu").axes[0].lines if each.get_label() == "posterior")
    assert curve.get_ydata().max() > 0.03 / (scale * width)
    assert fit.map["mu"] == pytest.approx(offset + scale * centre, abs=scale * width / 100)


@pytest.mark.parametrize(
    ("prior", "density", "cuts"),
    [
        ("Laplace(1.3, 0.05)", stats.laplace(1.3, 0.05).pdf, [1.3]),
        ("Uniform(1.5, 9)", stats.uniform(1.5, 7.5).pdf, [1.5, 9]),
        ("Triangular(0, 2, 0.5)", stats.triang(0.25, 0, 2).pdf, [0, 0.5, 2]),
        ("Gamma(0.5, 1)", stats.gamma(0.5).pdf, [0]),
        ("Cauchy(9, 0.001)", stats.cauchy(9, 0.001).pdf, [8.9, 9, 9.1]),
    ],
)
def test_kinks_edges_poles_and_conflicts(prior, density, cuts):
    fit = bm.Gaussian({"mu": prior, "sigma": "Jeffreys"}).fit(VALUES)
    assert_row(fit, "mu", mean_under(density, cuts).row())


def test_a_scale_under_any_prior_with_the_means_of_many_groups_integrated_out(rng):
    groups = np.arange(24) % 6
    values = groups / 3 + rng.normal(size=24)
    model = bm.Gaussian({"mu": "Normal(1, 2)", "sigma": "HalfCauchy(1)"}, covariance="shared")
    fit, same = model.fit(values, groups=groups), 4.0 * (groups[:, None] == groups)

    def density(sigma):
        marginal = stats.multivariate_normal(np.ones(24), same + sigma**2 * np.eye(24))
        return marginal.pdf(values) * stats.halfcauchy.pdf(sigma)

    truth = Line(density, [0.1, 1, 2, 30])
    assert_row(fit, "sigma", truth.row())
    assert fit.log_evidence == pytest.approx(np.log(truth.total), abs=1e-6)

    def first_mean(sigma):
        precision = 4 / sigma**2 + 1 / 4
        return (values[groups == 0].sum() / sigma**2 + 1 / 4) / precision, precision**-0.5

    for value in (-6, 0.1):
        expected = truth.expect(lambda sigma, at=value: stats.norm.cdf(at, *first_mean(sigma)))
        assert fit.probability("mu[0]", below=value) == pytest.approx(expected, rel=1e-6, abs=0)
    new = truth.expect(lambda s: stats.norm.pdf(2, first_mean(s)[0], np.hypot(s, first_mean(s)[1])))
    assert fit.log_predictive(2.0, groups=0) == pytest.approx(np.log(new), abs=1e-6)


def test_three_parameters():
    model = bm.RobustGaussian("Gamma(4, 0.5)", {"mu": "Normal(0, 3)", "sigma": "LogNormal(0, 0.5)"})
    fit = model.fit(VALUES)
    mu, mu_weights = legendre([-8, -1, 1, 3, 10], 16)
    sigma, sigma_weights = legendre([0.05, 0.5, 1.2, 3, 12], 14)
    weights = np.outer(mu_weights * stats.norm.pdf(mu, 0, 3), sigma_weights)
    weights = weights * stats.lognorm.pdf(sigma, 0.5) / sigma ** len(VALUES)
    scores = (VALUES[:, None, None] - mu[:, None]) / sigma

    def density(nu):
        kernel = np.prod(1 + scores**2 / nu, axis=0) ** (-(nu + 1) / 2)
        constant = stats.t.pdf(0, nu) ** len(VALUES) * stats.gamma.pdf(nu, 4, scale=2)
        return np.sum(weights * kernel) * constant

    truth = Line(density, [0, 3, 10, 80])
    assert_row(fit, "nu", truth.row(), within=1e-4)
    assert fit.log_evidence == pytest.approx(np.log(truth.total), abs=1e-4)


def test_each_group_and_column_has_its_own_data_and_prior(rng):
    table = pd.DataFrame(rng.normal(size=(12, 2)), columns=["u", "v"]).mask(np.eye(12, 2) > 0)
    groups, widths = np.arange(12) % 3, np.array([[0.3, 1], [2, 3], [0.1, 5]])
    prior = {"mu": priors.Cauchy(0.5, widths), "sigma": priors.HalfNormal([1, 4])}
    fit = bm.Gaussian(prior, covariance="diagonal").fit(table, groups=groups, random_seed=1)
    evidence, new = 0, np.zeros(3)
    for group, column in np.ndindex(3, 2):
        own = {"mu": priors.Cauchy(0.5, widths[group, column]), "sigma": f"HalfNormal({4**column})"}
        alone = bm.Gaussian(own).fit(table.iloc[groups == group, column].dropna())
        row = fit.compare().loc[f"mu[{group}, {table.columns[column]}]"]
        numbers = ["mle", "map", "mean", "sd", "eti95_lb"]
        assert row[numbers].tolist() == pytest.approx(alone.compare().loc["mu", numbers].tolist())
        drawn = fit.idata.posterior["mu"][..., group, column].mean()
        assert drawn == pytest.approx(row["mean"], abs=0.07 * row["sd"])
        evidence += alone.log_evidence
        new[group] += alone.log_predictive([1.0, -2.0][column])
    assert fit.log_evidence == pytest.approx(evidence)
    np.testing.assert_allclose(fit.log_predictive([1.0, -2.0]).iloc[0], new)


def test_small_probabilities_and_far_predictions_keep_their_digits():
    mean = priors.Uniform(-1e9, 1e9)  # which is not integrated out
    fit = bm.Gaussian({"mu": mean, "sigma": "Jeffreys"}).fit(values := np.tile(VALUES, 5))
    truth = stats.t(39, values.mean(), stats.sem(values))
    assert fit.probability("mu", above=9) == pytest.approx(truth.sf(9), rel=1e-6, abs=0)
    between = truth.cdf(-0.5) - truth.cdf(-0.6)
    assert fit.probability("mu", above=-0.6, below=-0.5) == pytest.approx(between, rel=1e-6, abs=0)
    small = stats.chi2.sf(39 * values.var(ddof=1) / 0.3**2, 39)
    assert fit.probability("sigma", below=0.3) == pytest.approx(small, rel=1e-6, abs=0)
    new = np.array([1, -4, 30, -1e4])
    predictive = stats.t(39, values.mean(), values.std(ddof=1) * np.sqrt(1 + 1 / 40))
    np.testing.assert_allclose(fit.log_predictive(new), predictive.logpdf(new), rtol=0, atol=1e-6)


def test_the_shortest_interval_and_the_plotted_density():
    fit = bm.Poisson("Gamma(2, 1)").fit([1, 0], method="quadrature")
    ends = fit.compare(ci_kind="hdi").loc["rate", ["hdi95_lb", "hdi95_ub"]].to_numpy(float)
    truth = stats.gamma(3, scale=1 / 3)
    assert np.ptp(truth.cdf(ends)) == pytest.approx(0.95, abs=1e-8)
    assert truth.pdf(ends[0]) == pytest.approx(truth.pdf(ends[1]), rel=1e-5)
    (curve,) = (each for each in fit.plot().axes[0].lines if each.get_label() == "posterior")
    np.testing.assert_allclose(curve.get_ydata(), truth.pdf(curve.get_xdata()), atol=1e-6)
    at_zero = bm.Poisson("Gamma(1, 1)").fit([0], method="quadrature").compare(ci_kind="hdi")
    assert at_zero.loc["rate", "hdi95_lb"] == 0


def test_the_draws_are_independent_and_from_the_joint_posterior():
    model = bm.Gaussian({"mu": "Uniform(-1e9, 1e9)", "sigma": "Jeffreys"})
    posterior = model.fit(VALUES, draws=25_000, random_seed=1).to_idata().posterior
    mu, sigma = (posterior[name].to_numpy().ravel() for name in ("mu", "sigma"))
    assert stats.kstest((mu - VALUES.mean()) / sigma * 8**0.5, "norm").pvalue > 0.01
    assert stats.kstest(8 * VALUES.var() / sigma**2, "chi2", (7,)).pvalue > 0.01
    assert abs(stats.spearmanr(sigma[1:], sigma[:-1])[0]) < 0.012
    assert len(np.unique(mu)) == len(mu)
    first, second = (model.fit(VALUES, random_seed=seed).compare() for seed in (1, 2))
    assert first["mean"].equals(second["mean"])


@pytest.mark.parametrize(
    ("model", "data", "reason"),
    [
        (bm.Gaussian(), {"data": np.eye(4, 2)}, "not single numbers"),
        (bm.RobustGaussian("Gamma(2, 1)"), {"data": VALUES, "groups": VALUES > 1}, "5 free"),
        (bm.Coin(), {"heads": [1] * 7000, "trials": 2, "groups": range(7000)}, "7,000 parameters"),
    ],
)
def test_it_says_why_it_does_not_apply(model, data, reason):
    with pytest.raises(bm.errors.OptionError, match=f"{reason}.*method='auto'"):
        model.fit(**data, method="quadrature")


def test_built_in_models_never_import_pytensor(tmp_path):
    script = """
import sys
import bayesmodels as bm

values = [1.2, 0.4, 2.2, 1.9, 0.7]
for fit in (
    bm.Coin("Laplace(0.5, 0.1)").fit(heads=0, trials=10),
    bm.Poisson("LogNormal(0, 1)").fit([3, 5]),
    bm.Gaussian({"mu": "Cauchy(0, 1)", "sigma": "HalfNormal(1)"}).fit(values),
    bm.RobustGaussian("Gamma(2, 0.1)").fit(values),
    bm.HierarchicalGaussian().fit(values, se=1),
    bm.HierarchicalCoin().fit(heads=[1, 8, 4], trials=12),
):
    assert fit.method == "quadrature"
    fit.compare(), fit.idata, fit.diagnose(), fit.bic
    bm.sensitivity(fit, [fit.model.prior or None]).table()
assert not {"pytensor", "pymc", "nutpie"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
