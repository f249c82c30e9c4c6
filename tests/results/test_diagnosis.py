"""The three questions of ``diagnose``, and leave-one-out where Pareto k is high."""

import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bayesmodels as bm
from bayesmodels.results import leave_one_out
from tests.support import r_data

SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])


def test_a_poor_map_answers_only_its_own_question():
    schools = bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)"}).fit(
        [28, 8, -3, 7, -1, 1, 18, 12], se=[15, 10, 16, 11, 9, 11, 10, 18], random_seed=1
    )
    diagnosis = schools.diagnose()
    assert diagnosis.ok
    assert [*diagnosis.answers.values()] == [True, True, False]
    assert "Is a point estimate enough? No.\n  [caution] MAP as a summary" in str(diagnosis)


def test_the_penguins_pass(penguins):
    X, y = penguins
    assert bm.BayesClassifier(random_state=1).fit(X.filter(regex="_mm|_g"), y).fit_.diagnose().ok


def test_outliers_and_a_conflict_fail_the_fit_and_not_the_computation():
    newcomb = bm.Gaussian().fit(r_data("MASS", "newcomb")["dat"], random_seed=1).diagnose()
    conflict = bm.Coin("Beta(2, 200)").fit(heads=58, trials=100, random_seed=1).diagnose()
    for diagnosis in (newcomb, conflict):
        assert not diagnosis.ok
        assert [*diagnosis.answers.values()][:2] == [True, False]
    assert newcomb.hardest[:2] == ("minimum of y", -44)


@pytest.mark.parametrize(
    ("model", "values", "known"),
    [
        (bm.Poisson(), [10, 20, 30, 40, 50, 60], {"exposure": [6, 5, 4, 3, 2, 1]}),
        (
            bm.HierarchicalGaussian({"mu": "Normal(0, 4)", "tau": 0}),
            [0.5, -0.5, 0.5, -0.5, 0.3, -0.4, 0.8, -0.9],
            {"se": [0.05] * 4 + [0.6, 0.6, 0.7, 0.7]},
        ),
    ],
)
def test_the_right_values_on_the_wrong_rows_do_not_fit(model, values, known):
    diagnosis = model.fit(values, **known, random_seed=1).diagnose()
    assert not diagnosis.ok
    assert diagnosis.hardest.name == "squared residuals of y"


def test_the_same_values_on_the_right_rows_fit():
    fit = bm.Poisson().fit([10, 20, 30, 40, 50, 60], exposure=[1, 2, 3, 4, 5, 6], random_seed=1)
    assert fit.diagnose().ok


@pytest.mark.parametrize(("worth", "heads"), [(50, 64), (50, 72), (50, 25), (5, 80), (300, 68)])
def test_a_conflict_is_data_that_the_prior_gives_under_one_percent(worth, heads):
    tail = 2 * stats.betabinom.sf(max(heads, 100 - heads) - 1, 100, worth, worth)
    fit = bm.Coin(f"Beta({worth}, {worth})").fit(heads=heads, trials=100, random_seed=1)
    assert ("conflict on theta" in str(fit.diagnose())) == (tail < 0.01)


def test_a_conflict_names_no_group_without_data():
    fit = bm.Coin("Beta(50, 50)").fit(heads=[0, 80, 50], trials=[0, 100, 100], random_seed=1)
    assert "conflict on theta[1], so" in str(fit.diagnose())


def test_several_observed_variables_are_left_out_one_value_at_a_time():
    fit = bm.Gaussian("Jeffreys").fit(SLEEP[:8], random_seed=1)
    values, idata = fit.idata.log_likelihood["y"], fit.idata.copy()
    parts = {"a": values[..., :7], "b": values[..., 7].drop_vars("observation")}
    idata["log_likelihood"] = xr.Dataset(parts)
    np.testing.assert_allclose(leave_one_out.loo(fit.solutions, idata).elpd_i, fit.loo().elpd_i)


def test_gaps_that_depend_on_another_column_are_no_misfit(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 300)
    X[X[:, 0] > 0.5, 1] = np.nan
    diagnosis = bm.Gaussian().fit(X, random_seed=1).diagnose()
    assert diagnosis.ok
    assert "leave 1 unchecked" in diagnosis.table().loc["predictive check", "message"]


def test_gaps_at_random_hide_no_outlier(rng):
    X = rng.normal(size=(300, 2))
    X[::3, 1], X[1, 1] = np.nan, 30
    assert bm.Gaussian().fit(X, random_seed=1).diagnose().hardest[:2] == ("maximum of 1", 30)


def test_an_outlying_group_does_not_fit(rng):
    fit = bm.HierarchicalGaussian().fit([*rng.normal(0, 0.2, 30), 10], se=0.1, random_seed=1)
    check = fit.diagnose().table().loc["predictive check"]
    assert check["status"] == "problem"
    assert "maximum of y" in check["message"]


@pytest.mark.parametrize("covariance", ["auto", "diagonal"])
def test_a_conflict_with_the_class_prior_is_seen(covariance, rng):
    classifier = bm.BayesClassifier(covariance, prior={"class": "Dirichlet(500)"}, random_state=1)
    fit = classifier.fit(rng.normal(size=(120, 2)), ["p"] * 38 + ["q"] * 82).fit_
    assert "conflict on one or more of class_prior[p]" in " ".join(str(fit.diagnose()).split())


def test_a_map_is_not_judged_by_the_part_that_has_a_posterior(rng):
    classifier = bm.BayesClassifier(families="mixture", estimate="map", draws=0, random_state=1)
    fit = classifier.fit(rng.normal(size=(120, 1)) + [[0], [6]] * 60, ["p"] * 40 + ["q"] * 80).fit_
    assert fit.diagnose().answers["Is a point estimate enough?"] is None


def test_a_series_with_one_likelihood_has_no_leave_one_out():
    fit = bm.Gaussian("Jeffreys").fit(SLEEP, random_seed=1)
    idata = fit.idata.copy()
    idata["log_likelihood"] = idata["log_likelihood"].to_dataset().sum("observation")
    with pytest.raises(bm.errors.UndefinedError, match="one joint likelihood"):
        leave_one_out.loo(fit.solutions, idata)


def test_without_draws_nothing_is_said_to_fit():
    assert [*bm.Coin().fit([1, 0], draws=0).diagnose().answers.values()][:2] == [None, None]


def test_a_high_pareto_k_is_replaced_by_the_exact_value():
    fit = bm.Gaussian("Jeffreys").fit(SLEEP, random_seed=1)
    diagnosis, found = fit.diagnose(), fit.loo()
    assert diagnosis.ok
    assert "unreliable for 1 observation (" in str(diagnosis)
    exact = [
        stats.t(8, rest.mean(), rest.std(ddof=1) * np.sqrt(1 + 1 / 9)).logpdf(value)
        for value, rest in zip(SLEEP, (np.delete(SLEEP, at) for at in range(10)), strict=True)
    ]
    assert found.elpd_i[8] == pytest.approx(exact[8])
    assert found.elpd == pytest.approx(sum(exact), abs=0.1)
    assert not found.warning
    other = fit.refit("NormalInverseGamma(9, 99, 2, 2)").loo()
    assert az.compare({"reference": found, "far": other}).index[0] == "reference"


@pytest.mark.parametrize(
    ("model", "values", "known"),
    [
        (
            bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfNormal(2)"}),
            [0, 0.3, -0.2, 6],
            {"se": 0.3},
        ),
        (bm.Poisson("Gamma(1, 1)"), [1, 0, 2, 30], {"exposure": 2}),
    ],
)
def test_a_row_that_is_left_out_has_the_ratio_of_two_evidences(model, values, known):
    fit = model.fit(values, **known, random_seed=1)
    found, expected = fit.loo(), fit.log_evidence - model.fit(values[:3], **known).log_evidence
    assert found.pareto_k[3] == 0
    assert found.elpd_i[3] == pytest.approx(expected, abs=1e-4)


def test_where_refits_are_not_exact_a_high_k_is_a_warning():
    fit = bm.Gaussian("Jeffreys").fit([*SLEEP, 30], weights=[1.5] * 11, random_seed=1)
    with pytest.warns(bm.SamplingWarning, match="high for 1 observation,"):
        assert fit.loo().warning
