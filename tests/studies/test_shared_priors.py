"""Bayes factors under an improper prior that both hypotheses share, and across priors."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import bayesmodels as bm
from bayesmodels.errors import OptionError, UndefinedError
from bayesmodels.models.pymc_model import own_priors

VALUES = np.random.default_rng(0).normal(0.5, 1, 12)
SCATTER = 12 * VALUES.var()


def averaged(likelihood, prior, null):
    ends = prior.interval(1 - 1e-12)
    total = integrate.quad(lambda x: likelihood(x) * prior.pdf(x), *ends, epsabs=0)[0]
    return total / likelihood(null)


def test_a_mean_beside_jeffreys_sigma():
    fit = bm.Gaussian({"mu": "Normal(0, 1)", "sigma": "Jeffreys"}).fit(VALUES)
    expected = averaged(lambda mu: np.sum((VALUES - mu) ** 2) ** -6, stats.norm(), 0)
    assert bm.bayes_factor(fit, {"mu": 0}) == pytest.approx(expected)
    with pytest.raises(UndefinedError, match="'sigma' has an improper prior"):
        bm.bayes_factor(fit, {"sigma": 1})
    with pytest.raises(UndefinedError):
        _ = fit.log_evidence


def test_a_sigma_beside_a_flat_mean():
    fit = bm.Gaussian({"mu": "Flat", "sigma": "HalfNormal(2)"}).fit(VALUES)
    expected = averaged(lambda s: s**-11 * np.exp(-SCATTER / 2 / s**2), stats.halfnorm(0, 2), 1)
    assert bm.bayes_factor(fit, {"sigma": 1}) == pytest.approx(expected)


def test_a_users_t_test_has_the_built_in_curve_and_tipping_point():
    with pm.Model() as model:
        delta, sigma = pm.Cauchy("delta", 0, 0.5**0.5), pm.math.exp(pm.Flat("log_sigma"))
        pm.Normal("y", delta * sigma, sigma, observed=VALUES)
    fits = bm.from_pymc(model).fit(draws=0), bm.MeanDifference().fit(VALUES)
    curves = [bm.bayes_factor(each, {"delta": 0}).curve([1, 3])["bayes_factor"] for each in fits]
    np.testing.assert_allclose(*curves, 1e-6)
    points = [bm.tipping_point(f, "delta", above=0, prior={"delta": "Cauchy(0, s)"}) for f in fits]
    assert points[0] == pytest.approx(points[1], 1e-5)
    with pytest.raises(UndefinedError, match="'log_sigma'"):
        bm.bayes_factor(fits[0], {"log_sigma": 0})


@pytest.mark.parametrize(
    "name", [name for name, keys in own_priors.READABLE.values() if keys not in ((), ("a",))]
)
def test_a_users_prior_is_read_with_its_own_parameters(name):
    single = (name.startswith("Half") and name != "HalfStudentT") or name == "Exponential"
    numbers = {"StudentT": (3, 1, 2), "TruncatedNormal": (1, 2, 0, 5)}.get(name, (2, 3)[single:])
    keys = {"StudentT": ("nu", "mu", "sigma"), "TruncatedNormal": ("mu", "sigma", "lower", "upper")}
    with pm.Model() as model:
        given = dict(zip(keys[name], numbers, strict=True)) if name in keys else {}
        variable = getattr(pm, name)("x", *(() if given else numbers), **given)
    assert own_priors.own_prior(model, variable) == getattr(bm.priors, name)(*numbers)


def test_a_column_in_a_study():
    fit = bm.TwoProportions().fit(heads=[27, 52], trials=[295, 307])
    study = bm.sensitivity(fit, ["Normal(0, 0.35)", "Flat"], null={"log_odds_ratio": 0})
    table = study.table().xs("log_odds_ratio", level="parameter")
    assert table["bayes_factor"].tolist() == pytest.approx([10.22954, np.nan], 1e-6, nan_ok=True)
    assert "improper" in table["note"].iloc[1]
    with pytest.raises(OptionError, match="is derived"):
        bm.sensitivity(fit, ["Flat"], null={"risk_ratio": 1})
