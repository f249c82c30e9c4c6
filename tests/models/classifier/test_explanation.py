import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import datasets, metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import bayesmodels as bm
from bayesmodels.decisions.surfaces import gaussian_surface
from bayesmodels.errors import UndefinedError
from tests.support import rows_by_class, texts

X, Y = (each[50:] for each in datasets.load_iris(return_X_y=True))
HALF = {"first": stats.norm(0, 0.5**0.5), "second": stats.norm(1, 0.5**0.5)}


def test_a_shared_covariance_gives_ldas_weights():
    surface, peer = (
        bm.BayesClassifier("shared", estimate="mle").fit(X, Y).boundary(),
        LinearDiscriminantAnalysis("lsqr").fit(X, Y),
    )
    assert surface.kind == "hyperplane"
    np.testing.assert_allclose(
        [*surface.weights, surface.offset], [*peer.coef_[0], *peer.intercept_]
    )


@pytest.mark.parametrize("covariance", ["full", "diagonal", "spherical"])
def test_the_surface_is_the_log_odds(covariance):
    classifier = bm.BayesClassifier(covariance, estimate="map", class_prior={1: 0.2, 2: 0.8}).fit(
        X, Y
    )
    scores = classifier.discriminants(X)
    np.testing.assert_allclose(classifier.boundary(1, 2)(X), scores[1] - scores[2], atol=1e-9)


@pytest.mark.parametrize("unit", [np.ones(2), np.array([1e-6, 1e6])])
@pytest.mark.parametrize(
    ("variances", "mean", "odds", "kind"),
    [
        ([1, 1], [1, 1], 0, "line"),
        ([2, 3], [1, 1], 0, "ellipse"),
        ([2, 1], [1, 1], 0, "parabola"),
        ([2, 0.4], [1, 1], 0, "hyperbola"),
        ([2, 1], [1, 0], 0, "pair of lines"),
        ([2, 3], [0, 0], -9, "none"),
    ],
)
def test_conics_are_named(variances, mean, odds, kind, unit):
    covariances = np.array([np.diag(unit**2), np.diag(unit**2 * variances)])
    assert gaussian_surface(np.array([[0, 0], mean]) * unit, covariances, odds, "uv").kind == kind


def test_the_loss_moves_the_threshold():
    loss = {"a": {"b": 1}, "b": {"a": 4}}
    classifier = bm.BayesClassifier(estimate="mle", loss=loss).fit(
        *rows_by_class(a=[0, 1, 2], b=[3, 4, 5])
    )
    assert classifier.boundary().thresholds() == pytest.approx([2.5])
    assert classifier.likelihood_ratio_threshold("a") == pytest.approx(4)
    edge = 2.5 - np.log(4) * (2 / 3) / 3
    assert classifier.predict([[edge - 1e-6], [edge + 1e-6]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("covariance", ["auto", "diagonal"])
def test_the_log_odds_add_up(covariance, penguins):
    classifier = bm.BayesClassifier(covariance).fit(*penguins)
    table, logs = (
        classifier.explain(penguins[0], "Adelie", "Gentoo"),
        classifier.predict_log_proba(penguins[0]),
    )
    np.testing.assert_allclose(table["log_odds"], logs[:, 0] - logs[:, 2], atol=1e-8)
    assert ("body_mass_g" in table) == (covariance == "diagonal")


def test_intervals_on_class_probabilities(rng):
    flags, labels = (
        pd.DataFrame({"flag": [True] * 8 + [False] * 2 + [True] * 3 + [False] * 7}),
        ["a"] * 10 + ["b"] * 10,
    )
    found = (
        bm.BayesClassifier(random_state=1)
        .fit(flags, labels)
        .predict_interval(flags[:1], 0.8)
        .loc[(0, "a")]
    )
    share, first, second = rng.beta(11, 11, 10**5), rng.beta(9, 3, 10**5), rng.beta(4, 8, 10**5)
    expected = np.quantile(share * first / (share * first + (1 - share) * second), [0.1, 0.9])
    assert found.tolist() == pytest.approx([9 / 13, *expected], abs=0.02)
    table = bm.BayesClassifier(random_state=1).fit(X, Y).predict_interval(X)
    assert table["probability"].between(table["eti95_lb"] - 0.01, table["eti95_ub"] + 0.01).all()


def test_outlier_scores_are_uniform_for_the_models_own_rows(rng):
    rows = rng.normal(size=(1300, 3)) + 4 * (np.arange(1300) % 2)[:, None]
    classifier = bm.BayesClassifier(random_state=1).fit(rows[:1000], np.arange(1000) % 2)
    rows[1000:1150, 0] = np.nan
    assert stats.kstest(classifier.outlier_score(rows[1000:]), "uniform").pvalue > 0.01
    assert classifier.outlier_score([[-4, 8, 2]])[0] == 1


def test_evaluation_equals_scikit_learns_metrics():
    classifier = bm.BayesClassifier("full").fit(X[::2], Y[::2])
    table = classifier.evaluate(X[1::2], Y[1::2])
    for estimate, scores in table.iterrows():
        chances = classifier.set_params(estimate=estimate).predict_proba(X[1::2])
        assert scores["log_loss"] == pytest.approx(metrics.log_loss(Y[1::2], chances))
        assert scores["brier"] == pytest.approx(
            2 * metrics.brier_score_loss(Y[1::2] == 2, chances[:, 1])
        )
        assert (
            scores["error"]
            == scores["realised_loss"]
            == pytest.approx(1 - classifier.score(X[1::2], Y[1::2]))
        )
        assert scores["expected_loss"] == pytest.approx(chances.min(axis=1).mean())


def test_leave_one_out_is_a_real_refit():
    chances = cross_val_predict(
        bm.BayesClassifier(), X[::3], Y[::3], cv=LeaveOneOut(), method="predict_proba"
    )
    table = bm.BayesClassifier().fit(X[::3], Y[::3]).evaluate()
    assert table.loc["posterior", "log_loss"] == pytest.approx(metrics.log_loss(Y[::3], chances))


def test_an_estimate_that_does_not_exist_says_so():
    classifier = bm.BayesClassifier(random_state=1).fit(X[47:53], Y[47:53])
    table = classifier.evaluate(X, Y)
    assert table["error"].isna().tolist() == [True, False, False]
    assert "too few" in table.loc["mle", "note"]
    with pytest.raises(UndefinedError):
        classifier.boundary(estimate="mle")


def test_the_plug_in_catches_up():
    curve = bm.BayesClassifier(random_state=1).fit(X, Y).learning_curve([6, 14, 75], repeats=8)
    gap = curve["log_loss"].xs("mle", level="estimate") - curve["log_loss"].xs(
        "posterior", level="estimate"
    )
    assert curve.loc[(6, "mle"), "undefined"] == 8
    assert gap[14] > 10 * abs(gap[75])


def test_the_figures(penguins):
    classifier = bm.BayesClassifier(random_state=1).fit(*penguins)
    assert "boundary under the MLE" in texts(classifier.plot(["body_mass_g", "bill_depth_mm"]))
    assert "decide Gentoo" in texts(classifier.plot("body_mass_g"))
    assert "observed frequency" in texts(classifier.plot_calibration(*penguins))
    assert "posterior, realised" in texts(classifier.plot_rejection(folds=3))
    assert "training rows" in texts(classifier.plot_learning_curve([20, 80], repeats=2))


def test_a_surface_prints_its_equation():
    """For N(1, 2/3) against N(4, 2/3), the log odds are (15 - 6x) / (4/3)."""
    classifier = bm.BayesClassifier("shared", estimate="mle")
    surface = classifier.fit(pd.DataFrame({"x": range(6)}), list("aaabbb")).boundary("a", "b")
    assert repr(surface).endswith("the log odds are 11.25\n  -4.5 x")
