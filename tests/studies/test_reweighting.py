"""Reweighted rows are right within their stated errors, and what draws cannot show is refitted."""

import gc
import importlib
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.core.notes import Code, Note
from bayesmodels.diagnostics.tails import pareto_k_of_weights
from bayesmodels.engine.reweighting import solving
from bayesmodels.engine.reweighting.anchors import Space, as_anchor, can_be_reweighted
from bayesmodels.engine.reweighting.pool import Pool
from bayesmodels.engine.reweighting.solving import Shortfall, reweight
from bayesmodels.engine.typical_set import centres
from bayesmodels.errors import OptionError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20, 4)) @ np.triu(np.ones((4, 4)))
Y = X @ [1, -1, 0.5, 0] + RNG.normal(size=20)
VALUES = RNG.normal(1, 2, 8)
GRID = bm.prior_grid({"b": "Normal(0, s)"}, s=np.geomspace(0.15, 10, 20))
SETTINGS = {"above": {"b[3]": 0}, "ci_kind": "hdi", "n_jobs": 1}


@pytest.fixture(scope="module")
def fit():
    with pm.Model() as model:
        pm.Normal("y", X @ pm.Normal("b", 0, 1, shape=4), 1, observed=Y)
    return bm.from_pymc(model).fit(random_seed=1)


@pytest.fixture(scope="module")
def study(fit):
    return bm.sensitivity(fit, GRID, **SETTINGS)


def exact(width):
    covariance = np.linalg.inv(X.T @ X + np.eye(4) / width**2)
    return stats.norm(covariance @ X.T @ Y, np.diag(covariance) ** 0.5)


def test_rows_match_the_closed_form_within_their_errors(study):
    table = study.table()
    assert set(table["diagnostics"]) == {"ok", "reweighted"}
    assert study.verdicts.count("reweighted") >= 14
    scores, grid = [], np.linspace(-3, 3, 2001)[:, None]
    for _, rows in table[table["diagnostics"] == "reweighted"].groupby("prior"):
        width, last = rows["s"].iloc[0], rows.iloc[3]
        truth = exact(width)
        scores += list((rows["mean"] - truth.mean()) / rows["mcse_mean"])
        np.testing.assert_allclose(rows["map"], truth.mean(), atol=1e-8)
        np.testing.assert_allclose(rows["mle"], np.linalg.lstsq(X, Y)[0], atol=1e-8)
        np.testing.assert_allclose(rows["sd"], truth.std(), rtol=0.07)
        for column, level in [("hdi95_lb", 0.025), ("median", 0.5), ("hdi95_ub", 0.975)]:
            assert np.all(abs(rows[column] - truth.ppf(level)) < 0.3 * truth.std())
        distance = abs(truth.cdf(grid) - exact(1).cdf(grid)).max(axis=0)
        np.testing.assert_allclose(rows["distance"], distance, atol=0.04)
        evidence = stats.multivariate_normal(cov=width**2 * X @ X.T + np.eye(20)).logpdf(Y)
        assert abs(last["log_evidence"] - evidence) < 4 * last["log_evidence_se"] < 0.15
        assert abs(last["probability"] - truth.sf(0)[3]) < 4 * last["probability_se"] < 0.07
        assert rows["ess_bulk"].min() >= 1000
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.6
    assert np.max(np.abs(scores)) < 4


def test_forced_refits_agree(fit, study):
    some = {name: GRID[name] for name in list(GRID)[1::4]}
    real = bm.sensitivity(fit, some, reweight=False, **SETTINGS).table()
    rows = study.table().loc[real.index]
    assert set(real["diagnostics"]) == {"ok"}
    assert "reweighted" in set(rows["diagnostics"])
    for value, error in [
        ("mean", "mcse_mean"),
        ("log_evidence", "log_evidence_se"),
        ("probability", "probability_se"),
    ]:
        assert (abs(rows[value] - real[value]) / np.hypot(rows[error], real[error])).max() < 4
    name = next(iter(some))
    assert study.fits[name].compare()["mean"].equals(real.loc[name, "mean"])
    with pytest.raises(OptionError, match="reweight must be True or False, not 'no'"):
        bm.sensitivity(fit, some, reweight="no")


def test_the_table_is_the_same_on_workers_after_a_resume_and_from_a_file(
    fit, study, tmp_path, monkeypatch
):
    workers = importlib.import_module("bayesmodels.studies.workers")
    run, done = workers._one, []

    def until_killed(*given):
        if len(done) == 35:
            raise KeyboardInterrupt
        done.append(given[0].__name__)
        return run(*given)

    settings = SETTINGS | {"checkpoint": tmp_path / "kept"}
    with monkeypatch.context() as patch:
        patch.setattr(workers, "_one", until_killed)
        with pytest.raises(KeyboardInterrupt):
            bm.sensitivity(fit, GRID, **settings)
    assert "_anchor" in done
    resumed = bm.sensitivity(fit, GRID, **settings | {"n_jobs": 2})
    monkeypatch.setattr(workers, "_one", None)
    bm.sensitivity(fit, GRID, **settings).save(tmp_path / "study.nc")
    for each in (resumed, bm.load(tmp_path / "study.nc")):
        pd.testing.assert_frame_equal(each.table(), study.table(), check_exact=True)


def pool_of(fit, **changes):
    (solution,) = fit.solutions
    anchor = as_anchor(solution)._replace(**changes)
    space = Space.around(solution.problem, anchor.draws)
    return Pool.of(space, fit.options, [solution.problem], [anchor])


def falls_short(pool, prior):
    problem = pool.space.problem.with_prior(bm.priors.as_prior({"b": prior}))
    return isinstance(reweight(problem, pool), Shortfall)


@pytest.mark.parametrize(
    "prior",
    [
        "Mixture([0.999, 0.001], [Normal(0, 0.95), Normal(0.3, 1e-9)])",
        "Cauchy(0, 1)",
        "Normal(0, 0.1)",
    ],
    ids=["a spike", "heavier tails", "too far"],
)
def test_what_the_draws_cannot_show_is_refused(fit, prior):
    assert not falls_short(pool_of(fit), "Normal(0, 0.95)")
    assert falls_short(pool_of(fit), prior)


def test_the_effective_size_allows_for_autocorrelation(fit):
    draws = fit.solutions[0].posterior.draws
    sticky = {name: np.repeat(each[::5], 5, axis=0) for name, each in draws.items()}
    assert falls_short(pool_of(fit, draws=sticky), "Normal(0, 0.95)")


def test_pareto_k_must_be_below_a_half(fit, monkeypatch, rng):
    for shape in (0.2, 0.8):
        weights = stats.genpareto(shape).rvs(40_000, rng)
        assert pareto_k_of_weights(weights) == pytest.approx(shape, abs=0.15)
    monkeypatch.setattr(solving, "pareto_k_of_weights", lambda weights: 0.5)
    assert falls_short(pool_of(fit), "Normal(0, 0.95)")


def test_unsound_draws_are_not_pooled(fit):
    (solution,) = fit.solutions
    posterior, sample = solution.posterior, solution.posterior.sample
    diverging = sample.stats | {"diverging": np.eye(4, 1000, dtype=bool)}
    for changes in [
        {"drawn": replace(sample, stats=diverging)},
        {"drawn": replace(sample, draws={k: np.sort(v, 0) for k, v in sample.draws.items()})},
        {"remarks": (Note("b", True, Code.SEVERAL_MODES, 2),)},
        {"tail_order": {"b": np.ones(4)}},
    ]:
        assert as_anchor(replace(solution, posterior=replace(posterior, **changes))) is None


@pytest.fixture(scope="module")
def gaussian():
    return bm.Gaussian({"mu": "Flat", "sigma": "Flat"}).fit(VALUES, method="pymc", random_seed=1)


def test_a_prior_on_the_variance_is_not_pooled_with_one_on_sigma(gaussian):
    priors = [f"NormalInverseGamma(1, {kappa}, 2, 8)" for kappa in (0.1, 0.2, 0.3)]
    study = bm.sensitivity(gaussian, priors)
    assert set(study.verdicts) == {"ok", "reweighted"}
    for prior in priors:
        rows, truth = study.table().loc[prior], bm.Gaussian(prior).fit(VALUES)
        assert np.all(abs(rows["mean"] - truth.compare()["mean"]) < 4 * rows["mcse_mean"])
        np.testing.assert_allclose(rows["map"], truth.compare()["map"], rtol=1e-6)
        np.testing.assert_allclose(rows["log_evidence"], truth.log_evidence)


def test_another_support_fixed_value_or_parametrisation_is_another_space(gaussian):
    def under(**entries):
        return gaussian.problems[0].with_prior(bm.priors.as_prior({"mu": "Flat"} | entries))

    centre = {"mu": np.ones((1, 1)), "sigma": np.full((1, 1), 2.0)}
    assert Space(under(sigma="Uniform(0, 9)"), centre).is_shared_by(under(sigma="Uniform(-1, 9)"))
    for own, other in [
        ("Uniform(0, 9)", "Uniform(0, 90)"),
        (2, 2.1),
        (2, "Flat"),
        ("Flat", "Jeffreys"),
    ]:
        assert not Space(under(sigma=own), centre).is_shared_by(under(sigma=other))


@pytest.mark.usefixtures("interpreted")
def test_a_searched_problem_is_freed():
    (problem,) = bm.RobustGaussian().fit(VALUES, method="pymc", draws=0).problems
    assert centres(problem)
    alive = weakref.ref(problem)
    del problem
    gc.collect()
    assert alive() is None


def test_a_mixture_is_refitted_however_light_its_spike(fit):
    problem = fit.problems[0]
    prior = {"b": "Mixture([0.99, 0.01], [Normal(0, 1), Normal(0.3, 0.05)])"}
    mixed = problem.with_prior(bm.priors.as_prior(prior))
    assert can_be_reweighted(problem, fit.options)
    assert not can_be_reweighted(mixed, fit.options)
