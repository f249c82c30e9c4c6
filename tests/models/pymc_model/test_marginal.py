"""Latent effects integrated out. The published numbers are those of lme4 2.0, by ML."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.core.options import Options
from bayesmodels.engine.bridge import bridge
from bayesmodels.engine.typical_set import centres
from bayesmodels.errors import DataError, OptionError, UndefinedError
from bayesmodels.models.pymc_model import marginal
from bayesmodels.models.pymc_model.hierarchy import UNKNOWN
from bayesmodels.saving import rejoin
from tests.support import r_data

SLEEP = r_data("lme4", "sleepstudy")
SUBJECT, DAYS = pd.factorize(SLEEP["Subject"])[0], SLEEP["Days"].to_numpy(float)


def effects(name, labels, scale):
    codes, levels = pd.factorize(labels)
    return pm.Normal(name, 0, pm.HalfNormal(f"{name}_sd", scale), shape=len(levels))[codes]


def sleep_model(centred, days=DAYS):
    with pm.Model() as model:
        a, b, tau = pm.Normal("a", 250, 100), pm.Normal("b", 0, 30), pm.HalfNormal("tau", 50)
        if centred:
            u = pm.Normal("u", a, tau, shape=18)
        else:
            u = pm.Deterministic("u", a + tau * pm.Normal("z", shape=18))
        mean = u[pm.Data("subject", SUBJECT)] + b * pm.Data("days", days)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 50), observed=SLEEP["Reaction"].to_numpy())
    return model


@cache
def sleep_fit(centred):
    model = bm.from_pymc(sleep_model(centred), latent=[] if centred else ["z"])
    return model.fit(random_seed=1, draws=0 if centred else 1000)


def assert_published(fit, log_likelihood, **estimates):
    table = fit.compare().loc[list(estimates)]
    assert (abs(table["mle"] - list(estimates.values())) < 1e-4 * table["mle_se"]).all()
    assert fit.max_log_likelihood == pytest.approx(log_likelihood, abs=6e-6)


def marginal_of_sleep(a, b, tau, sigma):
    covariance = tau**2 * np.equal.outer(SUBJECT, SUBJECT) + sigma**2 * np.eye(180)
    return stats.multivariate_normal(a + b * DAYS, covariance)


@pytest.mark.parametrize("centred", [False, True])
def test_sleepstudy(centred):
    fit = sleep_fit(centred)
    assert_published(fit, -897.03932, a=251.40510, b=10.46729, tau=36.01208, sigma=30.89543)
    table = fit.compare()
    assert table.loc[["a", "b"], "mle_se"].tolist() == pytest.approx([9.506, 0.8017], rel=1e-4)
    assert fit.n_parameters == 4
    assert fit.bic == pytest.approx(2 * 897.03932 + 4 * np.log(180))
    assert not table["note"].str.contains("Laplace").any()
    a, b, tau, sigma = table.loc[["a", "b", "tau", "sigma"], "mle"]
    residuals = (SLEEP["Reaction"] - a - b * DAYS).groupby(SUBJECT).mean()
    modes = a + residuals * tau**2 / (tau**2 + sigma**2 / 10)
    np.testing.assert_allclose(fit.mle["u"], modes, rtol=1e-9)
    assert table.loc["u[0]":"u[17]", "mle_se"].isna().all()


def test_the_map_is_the_marginal_posteriors_in_both_forms():
    names = ["a", "b", "tau", "sigma"]
    mode, other = (sleep_fit(each).compare().loc[names, "map"].to_numpy() for each in (False, True))
    np.testing.assert_allclose(mode, other, rtol=1e-7)

    def height(point):
        prior = stats.norm.logpdf(point, [250, 0, 0, 0], [100, 30, 50, 50]).sum()
        return prior + marginal_of_sleep(*point).logpdf(SLEEP["Reaction"])

    slopes = [(height(mode + step) - height(mode - step)) / 2e-3 for step in 1e-3 * np.eye(4)]
    assert np.abs(slopes).max() < 1e-6


def test_offsets_that_are_not_named_give_no_estimates():
    table = bm.from_pymc(sleep_model(False)).fit(draws=0).compare()
    assert table[["mle", "map"]].isna().all(axis=None)
    assert "latent=['z']" in table.loc["sigma", "note"]


def test_correlated_slopes():
    with pm.Model() as model:
        sds = pm.HalfNormal.dist(100, shape=2)
        root = pm.LKJCholeskyCov("root", n=2, eta=1, sd_dist=sds)[0]
        u = pm.MvNormal("u", pm.Normal("b", 0, 1000, shape=2), chol=root, shape=(18, 2))[SUBJECT]
        mean = u[:, 0] + u[:, 1] * DAYS
        pm.Normal("y", mean, pm.HalfNormal("sigma", 100), observed=SLEEP["Reaction"].to_numpy())
    published = {"root_stds[0]": 23.78056, "root_stds[1]": 5.71683, "root_corr[0, 1]": 0.08132}
    assert_published(bm.from_pymc(model).fit(draws=0), -875.96967, sigma=25.59182, **published)


def test_crossed_effects_and_the_limit_on_linked_ones(monkeypatch):
    data = r_data("lme4", "Penicillin")
    with pm.Model() as model:
        mean = effects("plate", data["plate"], 5) + effects("sample", data["sample"], 5)
        pm.Normal(
            "y", pm.Normal("a", 0, 100) + mean, pm.HalfNormal("sigma", 5), observed=data["diameter"]
        )
    wrapped = bm.from_pymc(model)
    published = {"a": 22.97222, "plate_sd": 0.845572, "sample_sd": 1.770646, "sigma": 0.549932}
    assert_published(wrapped.fit(draws=0), -166.09417, **published)
    monkeypatch.setattr(marginal, "MAX_WIDTH", 6)
    table = wrapped.fit(draws=0).compare()
    assert table["mle"].isna().all()
    assert "7 latent effects are linked" in table.loc["a", "note"]


def test_a_singular_fit():
    data = r_data("lme4", "Dyestuff2")
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 100) + effects("batch", data["Batch"], 10)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 10), observed=data["Yield"])
    fit = bm.from_pymc(model).fit(draws=0)
    assert_published(fit, -81.43652, a=5.6656, sigma=3.653231)
    assert float(fit.mle["batch_sd"]) == 0
    assert "on the boundary" in fit.compare().loc["batch_sd", "note"]


def test_the_higher_of_two_peaks():
    """The marginal likelihood has a second, lower one at tau = 0.85."""
    values, errors = [0, 0.02, -0.01, 1.9, -1.6, 1.5], [0.03, 0.03, 0.03, 0.6, 0.6, 0.6]
    model = bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfNormal(2)"})
    fit = bm.from_pymc(model.to_pymc(values, se=errors)).fit(draws=0, random_seed=0)
    exact = model.fit(values, se=errors)
    assert abs(fit.log_evidence - exact.log_evidence) < 4 * fit.log_evidence_se < 0.04
    assert float(fit.mle["tau"]) == 0
    assert fit.max_log_likelihood == pytest.approx(exact.max_log_likelihood)


def test_a_latent_density_that_may_lack_its_constant_gives_no_mle():
    with pm.Model() as model:
        u = pm.CustomDist("u", pm.HalfNormal("tau"), logp=lambda u, tau: -((u / tau) ** 2), shape=3)
        pm.Normal("y", u, observed=[1.0, 2, 3])
    assert "normalised=['u']" in bm.from_pymc(model).fit(draws=0).compare().loc["tau", "note"]


def test_the_draws_are_those_of_the_marginal_posterior():
    """Its mean, its evidence and the bridge's, against a grid with the coefficients summed out."""
    fit, grid = sleep_fit(False), np.meshgrid(np.linspace(15, 110, 96), np.linspace(23, 41, 37))
    design = np.column_stack([np.full(180, 100), 30 * DAYS])

    def height(tau, sigma):
        covariance = marginal_of_sleep(0, 0, tau, sigma).cov + design @ design.T
        residual = SLEEP["Reaction"].to_numpy() - 250
        square = residual @ np.linalg.solve(covariance, residual)
        likelihood = -(square + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
        return likelihood + stats.halfnorm(scale=50).logpdf([tau, sigma]).sum() + 900

    grid = [each[::2, ::4] for each in grid]
    masses = np.exp(np.vectorize(height)(*grid)) * 4
    row = fit.compare().loc["tau"]
    assert row["ess_bulk"] > 2000
    assert abs(row["mean"] - np.sum(masses * grid[0]) / masses.sum()) < 4 * row["mcse_mean"]
    expected = np.log(masses.sum()) - 900
    assert abs(fit.log_evidence - expected) < 4 * fit.log_evidence_se + 1e-3 < 0.02
    found, error = bridge(centres(fit.problems[0])[0], Options(random_seed=1).rng("bridge"))
    assert abs(found - expected) < 4 * error + 1e-3 < 0.05


def test_new_rows_and_new_groups():
    fit, new = sleep_fit(False), {"days": [0, 5, 5], "subject": [0, 18, 19]}
    a, b, tau, sigma = (float(fit.mle[name]) for name in ("a", "b", "tau", "sigma"))
    expected = stats.norm(
        [float(fit.mle["u"][0]), *[a + 5 * b] * 2], [sigma, *[np.hypot(tau, sigma)] * 2]
    )
    table = fit.predict(new, "mle")
    np.testing.assert_allclose(table["mean"], expected.mean(), atol=0.05)
    np.testing.assert_allclose(table["sd"], expected.std(), rtol=2e-3)
    assert table.loc[0, "eti95_ub"] == pytest.approx(expected.ppf(0.975)[0])
    assert table["note"].tolist() == ["", *["a new group; from draws"] * 2]
    logs = fit.log_predictive(new | {"y": [250, 300, 350]}, "mle")
    np.testing.assert_allclose(logs, expected.logpdf([250, 300, 350]), atol=2e-3)
    draws = fit.idata.posterior.to_dataset()
    table, level = fit.predict(new), draws["a"] + 5 * draws["b"]
    assert table.loc[0, "mean"] == pytest.approx(float(draws["u"][..., 0].mean()))
    variance = level.var() + (draws["tau"] ** 2 + draws["sigma"] ** 2).mean()
    assert table.loc[1, "sd"] == pytest.approx(float(variance) ** 0.5, rel=0.02)
    centred = sleep_fit(True).predict(new, "mle")
    np.testing.assert_allclose(centred["sd"], expected.std(), rtol=2e-3)


@pytest.mark.parametrize(
    ("new", "error", "message"),
    [
        ({"days": [1, 2]}, DataError, "need values of 'subject'"),
        ({"days": [1, 2], "subject": 308}, DataError, "position 308.*18, 19"),
        ({"days": [1, 2], "subject": [-1, 0]}, DataError, "position -1"),
        ({"days": [1, 2], "subject": [0.5, 0]}, DataError, "whole numbers"),
        ({"days": np.ma.masked_equal([1, -9], -9), "subject": 0}, DataError, "missing"),
        ({"days": [1, 2, 3], "subject": [0, 1]}, DataError, "differ in their rows"),
        ({"days": pd.Series([1, 2]), "subject": pd.Series([0, 1], [1, 0])}, DataError, "orders"),
        ({"days": [1, np.inf], "subject": 0}, DataError, "row 1 .* outside their range"),
        ({"day": 1}, OptionError, "Did you mean 'days'"),
        ([1, 2], OptionError, "must map"),
    ],
)
def test_new_data_that_do_not_fit(new, error, message):
    with pytest.raises(error, match=message):
        sleep_fit(False).predict(new)


def test_a_saved_fit_is_joined_to_its_own_model_alone(tmp_path):
    fit, path = sleep_fit(False), tmp_path / "fit.nc"
    fit.save(path)
    new, alone = {"days": [3], "subject": [18]}, bm.load(path)
    assert alone.priors == fit.priors
    assert alone.bic == fit.bic
    with pytest.raises(UndefinedError, match="model=model"):
        alone.predict(new)
    joined = bm.load(path, model=fit.model)
    pd.testing.assert_frame_equal(joined.compare(), fit.compare())
    pd.testing.assert_frame_equal(joined.predict(new), fit.predict(new))
    with pytest.raises(OptionError, match="its variables are"):
        bm.load(path, model=sleep_model(True))
    with pytest.raises(OptionError, match="other predictors"):
        bm.load(path, model=sleep_model(False, DAYS + 0.01))


def test_estimates_that_took_the_effects_as_fixed_are_found_again_on_joining(tmp_path):
    fit = sleep_fit(False)
    fit.save(tmp_path / "fit.nc")
    earlier = bm.load(tmp_path / "fit.nc")
    earlier = replace(earlier, model=replace(earlier.model, hierarchy=UNKNOWN))
    earlier.solutions[0].points["mle"].values["sigma"][:] = 29.31
    with pytest.warns(bm.errors.BayesModelsWarning, match="found again"):
        assert float(rejoin(earlier, fit.model).mle["sigma"]) == pytest.approx(30.89543)


def test_a_conflict_is_judged_by_the_marginal_likelihood():
    """With its effects fitted, each draw's own likelihood is above the marginal maximum even so."""
    checks = sleep_fit(False).refit({"b": "Normal(7, 0.05)"}).diagnose().table()
    assert checks.loc["prior-data conflict", "status"] == "problem"
