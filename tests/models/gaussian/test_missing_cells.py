"""The Gibbs sampler for a covariance matrix, against oracles that impute nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from statsmodels.tools.numdiff import approx_hess

import bayesmodels as bm
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.patterns import Patterns
from tests.support import assert_same_posterior

COVARIANCE = np.array([[1, 0.7, 0.4], [0.7, 1.5, -0.3], [0.4, -0.3, 2]])
NU, KAPPA = 12, 6.0
PRIOR = bm.priors.NormalInverseWishart(0, KAPPA, NU, (NU - 4) * COVARIANCE)


def gapped(rng, size, share):
    values = rng.multivariate_normal(np.zeros(3), COVARIANCE, size)
    return np.where(rng.random(values.shape) < share, np.nan, values)


def log_densities(row, mean, covariance):
    """Of a row's observed cells under each of a batch."""
    seen = ~np.isnan(row)
    gap, own = row[seen] - mean[:, seen], covariance[:, seen][:, :, seen]
    distance = (gap * np.linalg.solve(own, gap[..., None])[..., 0]).sum(axis=1)
    return -(distance + np.linalg.slogdet(2 * np.pi * own)[1]) / 2


def reweighted_prior(values, groups, weights, rng, fixed_mean=False, size=60_000):
    """Draws of SciPy's from the prior with one covariance, and their posterior weights."""
    covariance = stats.invwishart(NU, (NU - 4) * COVARIANCE).rvs(size, rng)
    noise = rng.normal(size=(size, max(groups) + 1, 3)) * (not fixed_mean)
    mean = noise @ np.linalg.cholesky(covariance).mT / np.sqrt(KAPPA)
    rows = zip(values, groups, weights, strict=True)
    logs = sum(w * log_densities(row, mean[:, group], covariance) for row, group, w in rows)
    return mean, covariance, special.softmax(logs)


n = np.nan
FEW_ROWS = np.array(
    [
        [1.2, 0.3, -0.5],
        [n, 1.9, -1.0],
        [n, -1.1, 0.4],
        [0.9, n, 2.1],
        [n, n, 1.5],
        [n, n, -0.4],
        [n, n, 0.8],
        [-0.7, n, n],
        [0.2, 1.4, n],
    ]
)
ONE_GROUP = [0] * 9


@pytest.mark.parametrize(
    ("groups", "weights", "fixed_mean"),
    [
        (ONE_GROUP, [1] * 9, False),
        (ONE_GROUP, [1, 3, 1, 1, 2, 1, 1, 1, 2], False),
        (ONE_GROUP, [0.8, 0.3, 0.4, 1.4, 0.2, 0.3, 0.6, 2.5, 0.7], False),
        (ONE_GROUP, [1] * 9, True),
        ([0, 1, 1, 0, 1, 1, 0, 0, 0], [1] * 9, False),
        (ONE_GROUP, [0, 2, 1, 0, 1, 1, 1, 1, 3], False),
    ],
    ids=["plain", "whole weights", "fractional weights", "fixed mean", "shared", "never together"],
)
def test_the_posterior_is_the_reweighted_prior(groups, weights, fixed_mean, rng):
    prior = {"mu": 0, "cov": bm.priors.InverseWishart(NU, PRIOR.psi)} if fixed_mean else PRIOR
    model = bm.Gaussian(prior, covariance="shared")
    fit = model.fit(FEW_ROWS, groups=groups, weights=weights, random_seed=1)
    mean, covariance, shares = reweighted_prior(FEW_ROWS, groups, weights, rng, fixed_mean)
    draws = fit.solutions[0].posterior.draws
    assert fit.method == "gibbs"
    for ours, theirs in [
        (draws["mu"], mean),
        (np.linalg.inv(draws["cov"][:, 0]), np.linalg.inv(covariance)),
    ]:
        centre = np.average(theirs, axis=0, weights=shares)
        sd = np.sqrt(np.average((theirs - centre) ** 2, axis=0, weights=shares))
        assert np.all(abs(ours.mean(axis=0) - centre) <= 0.09 * sd)
        np.testing.assert_allclose(ours.std(axis=0), sd, rtol=0.07)
    for row in np.array([[0.5, -1, 2], [n, 2, 0]]):
        expected = special.logsumexp(log_densities(row, mean[:, 0], covariance), b=shares)
        assert fit.log_predictive([row], groups=0)[0] == pytest.approx(expected, abs=0.04)


def test_a_monotone_pattern_has_the_posterior_of_a_regression(rng):
    """Under Jeffreys's prior the slope is Student's t (Little and Rubin, section 7.3)."""
    values = gapped(rng, 60, 0)[:, :2]
    values[np.argsort(values[:, 1])[12:], 0] = np.nan
    fit = bm.Gaussian("Jeffreys").fit(values, random_seed=1)
    draws, seen = fit.solutions[0].posterior.draws, values[~np.isnan(values[:, 0])]
    line = stats.linregress(seen[:, 1], seen[:, 0])
    slope = stats.t(11, line.slope, line.stderr * np.sqrt(10 / 11))
    assert (
        stats.kstest(draws["cov"][:, 0, 0, 1] / draws["cov"][:, 0, 1, 1], slope.cdf).pvalue > 0.01
    )
    mean = stats.t(58, values[:, 1].mean(), values[:, 1].std() / np.sqrt(58))
    assert stats.kstest(draws["mu"][:, 0, 1], mean.cdf).pvalue > 0.01


@given(st.integers(0, 10_000), st.integers(5, 200))
def test_rotated_rows_keep_each_patterns_statistics(seed, size):
    rng = np.random.default_rng(seed)
    values = gapped(rng, size, 0.4)
    values[0] = 1, np.nan, 2
    values = values[np.isin(np.isnan(values).sum(axis=1), (1, 2))]
    rows = Rows(values, rng.integers(0, 2, len(values)), rng.integers(1, 4, len(values)) * 1.0)
    patterns = Patterns.of(rows)
    rotated = np.hstack([patterns.rotated.intercept, patterns.rotated.values])
    plain = np.column_stack([np.ones(len(values)), np.nan_to_num(values)])
    for index, (group, missing) in enumerate(zip(patterns.group, patterns.missing, strict=True)):
        own = (rows.groups == group) & (np.isnan(values) == missing).all(axis=1)
        ours = rotated[patterns.rotated.pattern == index]
        assert len(ours) <= 4
        expected = plain[own].T * rows.weights[own] @ plain[own]
        np.testing.assert_allclose(ours.T @ ours, expected, atol=1e-9)
    assert not patterns.excess.any()


@pytest.mark.parametrize("covariance", ["full", "shared"])
def test_standard_errors_are_the_likelihoods_curvature(covariance, rng):
    values, groups = gapped(rng, 90, 0.25), np.arange(90) % 2
    fit = bm.Gaussian(covariance=covariance).fit(values, groups=groups, draws=0)
    mle, lower = fit.solutions[0].mle_with_errors, np.tril_indices(3)

    def log_likelihood(point):
        halves = np.zeros_like(mle.values["cov"])
        halves[:, *lower] = point[6:].reshape(len(halves), -1)
        batch = {"mu": point[:6].reshape(1, 2, 3), "cov": (halves + np.tril(halves, -1).mT)[None]}
        return fit.problems[0].log_likelihood(batch)[0]

    def flat(point):
        return np.append(point["mu"], point["cov"][:, *lower])

    expected = np.sqrt(np.diag(np.linalg.inv(-approx_hess(flat(mle.values), log_likelihood))))
    np.testing.assert_allclose(flat(mle.errors), expected, rtol=1e-3)


def test_units_and_offsets_change_nothing(rng):
    values, unit = gapped(rng, 50, 0.2), np.array([1e-9, 1, 1e7])
    near, far = (
        bm.Gaussian().fit(each, draws=500, random_seed=1).compare().iloc[:3]
        for each in (values, (values + 1e5) * unit)
    )
    np.testing.assert_allclose(far["mean"] / unit - 1e5, near["mean"], atol=1e-5)
    for column in ("sd", "mle_se"):
        np.testing.assert_allclose(far[column] / unit, near[column], rtol=1e-4)


def test_the_work_does_not_grow_with_the_rows(rng):
    small, large = (bm.Gaussian().fit(gapped(rng, size, 0.3)) for size in (1_000, 50_000))
    assert small.problems[0].augmentation.cost == large.problems[0].augmentation.cost


def test_four_fifths_missing_everywhere_pass_the_checks(rng):
    fit = bm.Gaussian().fit(gapped(rng, 1_000, 0.8)[:, :2], random_seed=1)
    assert fit.compare()["ess_bulk"].min() > 400
    assert not fit.sampling_problems()


@pytest.mark.filterwarnings("ignore::bayesmodels.errors.SamplingWarning")
def test_columns_that_are_never_seen_together_mix(rng):
    """By imputation alone, the chain would be thinned as far as it may be."""
    values = gapped(rng, 2_000, 0)
    values[:1_000, 1] = values[1_000:, 2] = np.nan
    fit = bm.Gaussian("NormalInverseWishart(0, 0.01, 8, 4)").fit(values, draws=20, random_seed=1)
    assert fit.solutions[0].posterior.sample.stats["n_steps"][0, 0] < 32


def test_nuts_and_the_graphs_curvature_agree():
    values = np.random.default_rng(0).multivariate_normal([0, 1], COVARIANCE[:2, :2], 80)
    values[values[:, 0] > 0.5, 1] = np.nan
    ours, nuts = (
        bm.Gaussian("Jeffreys").fit(values, method=each, random_seed=1).compare()
        for each in ("auto", "pymc")
    )
    np.testing.assert_allclose(ours["mle_se"], nuts["mle_se"], rtol=1e-3)
    assert_same_posterior(nuts, ours)


def test_weights_that_metropolis_cannot_mend_are_left_to_nuts(rng):
    values = np.where(rng.random((300, 12)) < 0.3, np.nan, rng.normal(size=(300, 12)))
    prior = "NormalInverseWishart(0, 1, 14, 1)"
    for weight, applies in ((1.3, True), (0.1, False)):
        data = bm.Gaussian(prior).read(values, None, {"weights": np.full(300, weight)})
        assert bool(bm.Gaussian(prior).problems(data)[0].augmentation) == applies
