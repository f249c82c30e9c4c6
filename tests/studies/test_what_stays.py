"""A study changes only what it was asked to change."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.errors import PriorError
from bayesmodels.priors import as_prior

RNG = np.random.default_rng(0)
SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
PLANE = RNG.normal(size=(12, 2)) @ [[1, 0.6], [0, 1]] + [0.7, 0]
CONJUGATE, WISHART = "NormalInverseGamma(0, 2, 3, 4)", "NormalInverseWishart(0, 2, 5, 3)"
GIVEN_SPREAD = "ConditionalNormal(0, 2)"


def test_a_meta_analysis_keeps_the_prior_that_was_not_named():
    model = bm.HierarchicalGaussian({"mu": "Normal(0, 0.2)", "tau": "HalfNormal(0.5)"})
    fit = model.fit([-0.89, -1.59, -1.35, -0.22], se=[0.57, 0.44, 0.64, 0.23], random_seed=1)
    grid = bm.prior_grid({"tau": "HalfNormal(s)"}, s=[0.5])
    for priors in ({"same": {"tau": "HalfNormal(0.5)"}}, grid):
        study = bm.sensitivity(fit, priors, below={"mu": 0})
        assert study.table()["probability"].dropna().item() == pytest.approx(0.867, abs=0.02)
        assert study.table()["distance"].max() == 0
    assert fit.refit({"tau": "HalfNormal(1)"}).model.prior["mu"] == as_prior("Normal(0, 0.2)")


@pytest.mark.parametrize(
    ("model", "data", "changes", "expected"),
    [
        (bm.Gaussian({"mu": "Normal(0, 1)", "sigma": 2}), SLEEP, {"mu": "Flat"}, {"sigma": 2}),
        (bm.Gaussian("Flat"), SLEEP, {"mu": "Normal(0, 1)"}, {"sigma": "Flat"}),
        (bm.Gaussian(CONJUGATE), SLEEP, {"mu": "Cauchy(0, 1)"}, {"variance": "InverseGamma(3, 4)"}),
        (bm.Gaussian(CONJUGATE), SLEEP, {"sigma": "HalfNormal(1)"}, {"mu": GIVEN_SPREAD}),
        (bm.Gaussian(WISHART), SLEEP, {"mu": 0}, {"variance": "InverseGamma(2.5, 1.5)"}),
        (bm.Gaussian(WISHART), PLANE, {"mu": "Normal(0, 1)"}, {"cov": "InverseWishart(5, 3)"}),
        (bm.Gaussian(WISHART), PLANE, {"cov": "LKJ(2, HalfNormal(1))"}, {"mu": GIVEN_SPREAD}),
        (
            bm.Gaussian("LKJ(2, HalfNormal(1))"),
            PLANE,
            {"cov": "LKJ(9)"},
            {"sigma": "HalfNormal(1)"},
        ),
        (bm.Gaussian("LKJ(2, HalfNormal(1))"), PLANE, {"sigma": "Gamma(2, 1)"}, {"cov": "LKJ(2)"}),
        (bm.Gaussian({"cov": "LKJ(2)", "sigma": "Flat"}), PLANE, {"cov": "Jeffreys"}, {}),
        (
            bm.RobustGaussian(prior={"mu": "Normal(0, 1)", "sigma": "Flat", "nu": 3}),
            SLEEP,
            {"sigma": "HalfNormal(1)"},
            {"mu": "Normal(0, 1)", "nu": 3},
        ),
        (
            bm.GaussianMixture(2, prior={"weight": "Dirichlet(5)", "components": CONJUGATE}),
            SLEEP,
            {"mu": "Normal(0, 9)"},
            {"weight": "Dirichlet(5)", "variance": "InverseGamma(3, 4)"},
        ),
        (
            bm.BayesNetwork([("a", "b")], "BDeu(9)"),
            {"a": [0, 1], "b": [0, 1]},
            {"a": "Flat"},
            {"b": "BDeu(9)"},
        ),
    ],
    ids=repr,
)
def test_what_a_dict_leaves_out(model, data, changes, expected):
    (problem,) = model.problems(model.read(data, None, {}))
    whole = model.amended(as_prior(changes), [problem])
    assert problem.with_prior(whole).prior == as_prior(changes | expected)


def test_one_part_of_a_prior_leaves_the_other_parts():
    mixture = bm.GaussianMixture(2, prior={"weight": "Dirichlet(5)", "components": CONJUGATE})
    fit = mixture.fit(SLEEP, draws=0)
    assert fit.refit("Dirichlet(2)").model.prior["components"] == as_prior(CONJUGATE)
    assert fit.refit("NormalInverseGamma(1, 1, 1, 1)").model.prior["weight"].a == 5

    X = pd.DataFrame({"u": SLEEP, "flag": SLEEP > 1.2})
    priors = {"gaussian": CONJUGATE, "theta": "Beta(3, 3)", "class": "Dirichlet(7)"}
    classifier = bm.BayesClassifier(prior=priors).fit(X, [0, 1] * 5)
    for same in ("Beta(3, 3)", {"class": "Dirichlet(7)"}, {"mu": GIVEN_SPREAD}):
        assert bm.sensitivity(classifier, [same]).table()["distance"].max() == 0
    table = bm.decision_sensitivity(classifier, {"own": priors, "part": {"theta": "Beta(3, 3)"}}, X)
    assert table["regret"].max() == 0


def test_a_joint_prior_with_no_parts_is_refused():
    fit = bm.Gaussian(f"Mixture([0.5, 0.5], [{CONJUGATE}, NormalInverseGamma(1, 1, 1, 1)])").fit(
        SLEEP
    )
    with pytest.raises(PriorError, match="one cannot change alone"):
        fit.refit({"sigma": 2})
    assert fit.refit({"mu": "Flat", "sigma": 2}).compare()["mean"].item() == pytest.approx(1.58)
    data = (model := bm.HierarchicalCoin()).read(None, None, {"heads": [1, 2], "trials": 5})
    with pytest.raises(PriorError, match="one cannot change alone"):
        model.amended(as_prior({"alpha": "Exponential(1)"}), model.problems(data))


def test_calibration_under_a_prior_that_restates_one_part():
    model = bm.Gaussian({"mu": "Normal(0, 1)", "sigma": 3})
    own, restated = (bm.calibrate(model, 5, 10, 1, fit_prior=each) for each in (None, {"sigma": 3}))
    np.testing.assert_array_equal(restated.ranks, own.ranks)


@pytest.mark.parametrize(
    ("joint", "parts", "data"),
    [
        (CONJUGATE, {"mu": GIVEN_SPREAD, "variance": "InverseGamma(3, 4)"}, SLEEP),
        (WISHART, {"mu": GIVEN_SPREAD, "cov": "InverseWishart(5, 3)"}, PLANE),
    ],
)
def test_a_conjugate_prior_is_the_product_of_its_parts(joint, parts, data):
    whole, split = (bm.Gaussian(each).fit(data, random_seed=1) for each in (joint, parts))
    pd.testing.assert_frame_equal(split.compare(), whole.compare())
    assert split.log_evidence == whole.log_evidence
    assert split.idata.equals(whole.idata)


@pytest.mark.parametrize(
    ("changes", "density"),
    [
        (
            {"mu": "Normal(0, 1)"},
            lambda mu, s: stats.norm.pdf(mu) * stats.invgamma.pdf(s**2, 3, scale=4) * 2 * s,
        ),
        (
            {"sigma": "HalfNormal(5)"},
            lambda mu, s: stats.norm.pdf(mu, 0, s / 2**0.5) * stats.halfnorm.pdf(s, scale=5),
        ),
    ],
    ids=["mu", "sigma"],
)
def test_half_a_conjugate_prior_against_quadrature(changes, density):
    fit = bm.Gaussian(CONJUGATE).fit(SLEEP, random_seed=1).refit(changes)
    mu, sigma = np.meshgrid(np.linspace(-4, 7, 551), np.linspace(0.02, 10, 500))
    joint = density(mu, sigma) * stats.norm.pdf(SLEEP[:, None, None], mu, sigma).prod(axis=0)
    assert fit.log_evidence == pytest.approx(np.log(joint.sum() * 0.02**2), abs=0.01)
    means = [np.average(each, weights=joint) for each in (mu, sigma)]
    assert fit.compare()["mean"].tolist() == pytest.approx(means, abs=0.03)
    drawn = fit.idata.prior
    standard = drawn["mu"] / (drawn["sigma"] / 2**0.5 if "sigma" in changes else 1)
    assert stats.kstest(standard.values.ravel(), "norm").pvalue > 0.001
    assert len(fit.plot().axes) == 2


def marginal_density(values, kappa, alpha, beta):
    """Of normal values whose mean has the prior Normal(0, variance / kappa); infinity fixes it."""
    shape = beta / alpha * (np.eye(len(values)) + 1 / kappa)
    return stats.multivariate_t(np.zeros(len(values)), shape, 2 * alpha).pdf(values)


@pytest.mark.parametrize("vague", [1e-3, 1e-6])
def test_a_null_leaves_the_variance_its_marginal_prior(vague):
    fit = bm.Gaussian(f"NormalInverseGamma(0, 1, {vague}, {vague})").fit(SLEEP)
    factor = bm.bayes_factor(fit, {"mu": 0})
    model, null = (marginal_density(SLEEP, kappa, vague, vague) for kappa in (1, np.inf))
    assert factor == pytest.approx(model / null) == pytest.approx(25.48, abs=0.02)
    assert factor.curve([1e-5])["bayes_factor"].item() == pytest.approx(1, abs=1e-6)


def test_a_null_under_a_mixture_keeps_the_prior_weights():
    fit = bm.Gaussian(f"Mixture([0.3, 0.7], [{CONJUGATE}, NormalInverseGamma(0, 0.1, 1, 9)])").fit(
        SLEEP
    )
    model, null = (
        0.3 * marginal_density(SLEEP, first, 3, 4) + 0.7 * marginal_density(SLEEP, second, 1, 9)
        for first, second in ((2, 0.1), (np.inf, np.inf))
    )
    assert bm.bayes_factor(fit, {"mu": 0}) == pytest.approx(model / null)


def test_a_null_on_one_group_of_a_shared_variance():
    groups = np.arange(10) % 2
    factor = bm.bayes_factor(
        bm.Gaussian(CONJUGATE, "shared").fit(SLEEP, groups=groups), {"mu[0]": 0}
    )
    same = groups[:, None] == groups

    def evidence(first_variance):
        shape = 4 / 3 * (np.eye(10) + same * np.where(groups == 0, first_variance, 1 / 2))
        return stats.multivariate_t(np.zeros(10), shape, 6).pdf(SLEEP)

    assert factor == pytest.approx(evidence(1 / 2) / evidence(0))
    assert factor.curve([3])["bayes_factor"].item() == pytest.approx(evidence(9 / 2) / evidence(0))


def test_nulls_under_a_covariance_matrix():
    fit = bm.Gaussian(WISHART).fit(PLANE)
    null = stats.matrix_t(np.zeros((12, 2)), np.eye(12), 3 * np.eye(2), df=4).logpdf(PLANE)
    assert bm.bayes_factor(fit, {"mu": 0}).log == pytest.approx(fit.log_evidence - null)
    alone = marginal_density(PLANE[:, 0], 2, 2, 1.5) / marginal_density(PLANE[:, 0], np.inf, 2, 1.5)
    assert bm.bayes_factor(fit, {"mu[0]": 0}) == pytest.approx(alone)


def test_a_null_on_sigma_leaves_the_mean_its_prior_given_sigma():
    null = stats.multivariate_normal(np.zeros(10), 4 * (np.eye(10) + 1 / 2)).pdf(SLEEP)
    factor = bm.bayes_factor(bm.Gaussian(CONJUGATE).fit(SLEEP), {"sigma": 2})
    assert factor == pytest.approx(marginal_density(SLEEP, 2, 3, 4) / null)


@pytest.mark.parametrize(("prior", "freedom"), [("Jeffreys", 9), ("Flat", 8)])
def test_a_sceptic_of_one_mean_leaves_sigma_and_the_other_means(prior, freedom):
    groups = np.arange(10) % 2
    fit = bm.Gaussian(prior, "shared").fit(SLEEP, groups=groups)
    strength, own = bm.tipping_point(fit, "mu[0]", above=0), SLEEP[groups == 0]
    scatter = (
        5 * (own.var() + SLEEP[groups == 1].var()) + 5 * strength / (5 + strength) * own.mean() ** 2
    )
    posterior = stats.t(
        freedom, own.sum() / (5 + strength), (scatter / freedom / (5 + strength)) ** 0.5
    )
    assert posterior.sf(0) == pytest.approx(0.95)
    assert fit.refit(strength.prior).probability("mu[0]", above=0) == pytest.approx(0.95)
