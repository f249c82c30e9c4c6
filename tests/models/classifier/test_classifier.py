import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats
from sklearn import datasets, naive_bayes
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesmodels as bm
from bayesmodels.errors import (
    BayesModelsWarning,
    DataError,
    LimitError,
    OptionError,
    PriorError,
    UndefinedError,
)
from tests.support import r_data, rows_by_class

IRIS = datasets.load_iris(return_X_y=True)
STRUCTURES = ["auto", "full", "shared", "diagonal", "spherical"]
LINE = rows_by_class(a=[0, 1, 2], b=[3, 4, 5])


def first_class(data, row, **settings):
    return bm.BayesClassifier(**settings).fit(*data).predict_proba([row])[0, 0]


@parametrize_with_checks([bm.BayesClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipelines_and_cross_validation():
    assert (
        cross_val_score(make_pipeline(StandardScaler(), bm.BayesClassifier()), *IRIS).mean() > 0.96
    )


def test_gaussian_plug_ins_equal_scikit_learns():
    X, y = IRIS
    peers = {
        "diagonal": naive_bayes.GaussianNB(var_smoothing=0),
        "shared": LinearDiscriminantAnalysis(solver="lsqr"),
    }
    for covariance, peer in peers.items():
        ours = bm.BayesClassifier(covariance, estimate="mle").fit(X[20:], y[20:])
        np.testing.assert_allclose(
            ours.predict_proba(X), peer.fit(X[20:], y[20:]).predict_proba(X), atol=1e-10
        )
    densities = [
        stats.multivariate_normal(X[y == k].mean(0), np.cov(X[y == k].T, bias=True)).logpdf(X)
        for k in range(3)
    ]
    ours = bm.BayesClassifier(estimate="mle").fit(X, y)
    np.testing.assert_allclose(
        ours.predict_proba(X), special.softmax(densities, axis=0).T, atol=1e-10
    )


@pytest.mark.parametrize(
    ("family", "peer", "form"),
    [
        ("multinomial", naive_bayes.MultinomialNB(), np.asarray),
        ("multinomial", naive_bayes.MultinomialNB(), sparse.csr_matrix),
        ("complement", naive_bayes.ComplementNB(), sparse.csc_array),
        ("bernoulli", naive_bayes.BernoulliNB(), lambda X: X > X.mean(0)),
        ("bernoulli", naive_bayes.BernoulliNB(), lambda X: sparse.csr_array(X > X.mean(0))),
        (
            "categorical",
            naive_bayes.CategoricalNB(),
            lambda X: (X > X.mean(0)) + (X > np.quantile(X, 0.8, axis=0)) * 1,
        ),
    ],
)
def test_discrete_plug_ins_equal_scikit_learns(family, peer, form):
    X, y = form(IRIS[0][10:]), IRIS[1][10:]
    ours = bm.BayesClassifier(families=family, prior="Dirichlet(2)", estimate="map").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), peer.fit(X, y).predict_proba(X), atol=1e-10)


def test_multinomial_on_iris():
    classifier = bm.BayesClassifier(families="multinomial", prior="Dirichlet(2)", estimate="map")
    assert classifier.fit(*IRIS).score(*IRIS) == pytest.approx(0.953333, abs=1e-6)
    with pytest.raises(OptionError, match="no generative model"):
        bm.BayesClassifier(families="complement").fit(*IRIS)


def test_titanic_from_counts():
    table = r_data("datasets", "Titanic")
    X, y, weight = table[["Class", "Sex", "Age"]], table["Survived"], table["Freq"]
    predicted = bm.BayesClassifier(estimate="mle").fit(X, y, sample_weight=weight).predict(X)
    assert pd.crosstab(predicted, y, weight, aggfunc="sum").to_numpy().tolist() == [
        [1364, 362],
        [126, 349],
    ]


def test_a_missing_cell_is_marginalised():
    data = rows_by_class(a=[(0, 0), (1, 2), (2, 1)], b=[(3, 3), (4, 5), (5, 4)])
    assert first_class(data, (2, np.nan), estimate="mle") == pytest.approx(0.904651, abs=1e-6)


def test_missing_cells_do_not_depend_on_the_other_rows(rng):
    X = np.where(rng.random(IRIS[0].shape) < 0.3, np.nan, IRIS[0])
    classifier = bm.BayesClassifier(random_state=0).fit(X, IRIS[1])
    together = classifier.predict_proba(X[::6])
    np.testing.assert_allclose(
        together, np.vstack([classifier.predict_proba([row]) for row in X[::6]]), atol=1e-9
    )
    assert classifier.score(*IRIS) > 0.95
    assert classifier.fit_.method == "gibbs"


def test_mixed_columns_count_the_class_prior_once():
    data = rows_by_class(
        a=[(0.1, "r"), (1.1, "r"), (2.1, "g")], b=[(3.1, "g"), (4.1, "g"), (5.1, "r")]
    )
    assert first_class(data, (2.6, "r"), estimate="mle") == pytest.approx(2 / 3)


def test_families_follow_the_column_types():
    X = pd.DataFrame(
        {
            "x": [0.0, 1, 2, 4],
            "n": [1, 0, 5, 3],
            "flag": [True, None, False, True],
            "tint": list("rgrg"),
        }
    )
    classifier = bm.BayesClassifier(families={"n": "poisson"}).fit(X, list("aabb"))
    assert classifier.families_ == {
        "x": "gaussian",
        "n": "poisson",
        "flag": "bernoulli",
        "tint": "categorical",
    }
    parts = [
        bm.BayesClassifier(families=kind).fit(X[[name]], list("aabb")).predict_log_proba(X[[name]])
        for name, kind in classifier.families_.items()
    ]
    np.testing.assert_allclose(classifier.predict_proba(X), special.softmax(sum(parts), axis=1))
    graph = classifier.to_pymc(X, list("aabb"))
    assert {each.name for each in graph.observed_RVs} == {"x", "counts", "flags", "x_tint", "y"}


@pytest.mark.parametrize("kind", [str, "category"])
def test_an_unseen_category_counts_as_missing(kind):
    X = pd.DataFrame({"tint": ["r"] * 20 + ["g"] * 2 + ["blue"]}).astype(kind)
    classifier = bm.BayesClassifier().fit(X[:22], ["large"] * 20 + ["small"] * 2)
    with pytest.warns(BayesModelsWarning, match="'tint' holds 'blue'"):
        assert classifier.predict_proba(X[22:])[0, 0] == pytest.approx(21 / 24)


def test_a_class_of_one_row():
    classifier = bm.BayesClassifier("diagonal", prior="NormalInverseGamma(2, 1, 1, 3.5)").fit(
        *rows_by_class(a=[0, 1, 2], b=[5])
    )
    assert classifier.predict_proba([[5], [5.01]])[:, 1] == pytest.approx(
        [0.711367, 0.712492], abs=1e-6
    )
    assert first_class(rows_by_class(a=[0, 1, 2], b=[5]), [5]) < 0.3


def test_a_column_that_is_constant_in_one_class():
    data = rows_by_class(a=[(0, 1), (1, 1), (2, 1)], b=[(10, 0), (11, 1), (12, 2)])
    with pytest.raises(UndefinedError, match="column 1 does not vary in class 'a'"):
        first_class(data, (1, 1), estimate="mle")
    assert min(first_class(data, (1, 1.001)), first_class(data, (1, 1.01))) > 0.9


@pytest.mark.parametrize("covariance", STRUCTURES[:4])
def test_a_constant_column_changes_nothing(covariance):
    X, y = IRIS[0][40:], IRIS[1][40:]
    padded = np.column_stack([X, np.full(len(X), 7.0)])
    plain, other = (
        bm.BayesClassifier(covariance).fit(each, y).predict_proba(each) for each in (X, padded)
    )
    np.testing.assert_allclose(other, plain, atol=1e-9)


def test_scale_and_collinear_columns():
    X, y = np.array(LINE[0]) * 0.01, LINE[1]
    assert first_class((X, y), [0.02], covariance="full", estimate="mle") == pytest.approx(
        0.904651, abs=1e-6
    )
    doubled = pd.DataFrame({"u": X[:, 0], "v": 2 * X[:, 0]})
    with pytest.raises(UndefinedError, match="'u', 'v' are collinear"):
        bm.BayesClassifier("full", estimate="mle").fit(doubled, y)
    assert bm.BayesClassifier().fit(doubled, y).predict(doubled).tolist() == y


def test_more_columns_than_rows(rng):
    X, y = rng.normal(size=(220, 100)) + 0.8 * (np.arange(220) % 2)[:, None], np.arange(220) % 2
    assert bm.BayesClassifier().fit(X[:20], y[:20]).score(X[20:], y[20:]) > 0.95


def test_a_far_class_does_not_blur_the_near_ones(rng):
    X, y = rng.normal(size=(90, 1)) + np.repeat([0, 8, 1e6], 30)[:, None], np.repeat([0, 1, 2], 30)
    for covariance in STRUCTURES:
        assert first_class((X, y), [0], covariance=covariance) > 0.99


def test_the_class_prior_is_matched_by_label():
    X, y = rows_by_class(spam=[0, 1, 2], ham=[3, 4, 5])
    classifier = bm.BayesClassifier(class_prior=pd.Series({"spam": 0.9, "ham": 0.1})).fit(X, y)
    assert classifier.predict_proba([[2.5]])[0] == pytest.approx([0.1, 0.9])
    fit = classifier.fit_
    assert classifier.set_params(class_prior={"ham": 0.7, "spam": 0.3}).predict_proba([[2.5]])[
        0
    ] == pytest.approx([0.7, 0.3])
    assert classifier.fit_ is fit
    for prior, message in [
        ({"spam": 0.9, "hamm": 0.1}, "'hamm'"),
        ({"spam": 0.9, "ham": 0.2}, "sums to 1.1"),
    ]:
        with pytest.raises(OptionError, match=message):
            bm.BayesClassifier(class_prior=prior).fit(X, y)


def test_a_weight_of_zero_deletes_its_row():
    classifier = bm.BayesClassifier(estimate="mle").fit(
        [*LINE[0], [1e6]], [*LINE[1], "b"], [1] * 6 + [0]
    )
    assert classifier.predict_proba([[1]])[0, 0] == pytest.approx(0.998830, abs=1e-6)


@pytest.mark.parametrize("estimate", ["posterior", "mle"])
def test_two_thousand_columns(estimate):
    data = np.tile(LINE[0], 2000), LINE[1]
    assert first_class(
        data, [2.5] * 2000, covariance="diagonal", estimate=estimate
    ) == pytest.approx(0.5)
    with pytest.raises(LimitError, match="1,000 columns"):
        first_class(data, [2.5] * 2000, covariance="full")


@pytest.mark.parametrize("covariance", STRUCTURES)
@given(
    row=st.lists(st.floats(allow_infinity=False), min_size=4, max_size=4),
    estimate=st.sampled_from(["posterior", "mle"]),
)
def test_any_finite_row_gets_probabilities(covariance, row, estimate):
    probabilities = (
        bm.BayesClassifier(covariance, estimate=estimate).fit(*IRIS).predict_proba([row])
    )
    assert probabilities.sum() == pytest.approx(1)


def test_the_far_side_of_a_linear_boundary():
    assert [
        first_class(LINE, [x], covariance="shared", estimate="mle")
        for x in (-1e300, -1e20, 1e20, 1e300)
    ] == [1, 1, 0, 0]


@pytest.mark.parametrize("covariance", STRUCTURES[:4])
@pytest.mark.parametrize("copies", [1, 30])
def test_units_offsets_and_order_change_nothing(covariance, copies, rng):
    X = pd.DataFrame(
        np.tile(IRIS[0], (copies, 1)) + rng.normal(0, 0.1, (150 * copies, 4)), columns=list("abcd")
    )
    y, order = np.tile(IRIS[1], copies), rng.permutation(len(X))
    moved = X * [1e-8, 1e8, -3, 1] + [0, 1e9, 0, 1e4]
    expected = bm.BayesClassifier(covariance).fit(X, y).predict_proba(X)
    found = (
        bm.BayesClassifier(covariance).fit(moved.iloc[order, ::-1], y[order]).predict_proba(moved)
    )
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("covariance", STRUCTURES)
def test_batches_equal_one_fit(covariance, penguins):
    X, y = penguins
    streamed = bm.BayesClassifier(covariance)
    for start in range(0, len(X), 70):  # classes and categories turn up late
        streamed.partial_fit(X[start : start + 70], y[start : start + 70])
    np.testing.assert_allclose(
        streamed.predict_proba(X),
        bm.BayesClassifier(covariance).fit(X, y).predict_proba(X),
        atol=1e-8,
    )


def test_a_long_stream_keeps_no_rows(rng):
    X, y = (
        rng.normal(size=(150_000, 10)) + (np.arange(150_000) % 2)[:, None] / 2,
        np.arange(150_000) % 2,
    )
    streamed = bm.BayesClassifier()
    for start in range(0, len(X), 30_000):
        streamed.partial_fit(X[start : start + 30_000], y[start : start + 30_000], classes=[0, 1])
    assert streamed.fit_.data[0].rows is None
    np.testing.assert_allclose(
        streamed.predict_proba(X[:99]),
        bm.BayesClassifier().fit(X, y).predict_proba(X[:99]),
        atol=0.03,
    )


def test_the_jeffreys_predictive_is_students_t():
    X, y = IRIS[0][30:], IRIS[1][30:]
    parts = [(X[y == k], (y == k).sum()) for k in range(3)]
    joint = [
        stats.multivariate_t(x.mean(0), np.cov(x.T) * (n * n - 1) / (n * (n - 4)), n - 4).logpdf(X)
        + np.log(n + 1)
        for x, n in parts
    ]
    np.testing.assert_allclose(
        bm.BayesClassifier(prior="Jeffreys").fit(X, y).predict_proba(X),
        special.softmax(joint, axis=0).T,
        atol=1e-10,
    )


def test_closed_form_leave_one_out_equals_refitting():
    """With the column scales held fixed, as the closed form holds them."""
    X, y = IRIS[0][::5], IRIS[1][::5]
    classifier = bm.BayesClassifier().fit(X, y)
    stack, rows = classifier.trained.stack, classifier.fit_.data[0].rows
    found = stack.leave_one_out(rows[12:13]).reshape(*stack.weights.shape, 3)[1, 2, 0]
    standard = (X - stack.centre) / stack.unit
    kept, labels = np.delete(standard, 12, axis=0), np.delete(y, 12)
    parts = [kept[labels == k] for k in range(3)]
    pulls = [
        stack.kappa * len(x) / (stack.kappa + len(x)) * np.outer(x.mean(0), x.mean(0))
        for x in parts
    ]
    pooled = sum(np.cov(x.T) * (len(x) - 1) for x in parts) + sum(pulls)
    prior = bm.priors.NormalInverseWishart(
        0, stack.kappa, 16 + 5, 16 * (pooled + np.eye(4)) / (29 - 3 + 1)
    )
    refit = bm.BayesClassifier(prior=prior).fit(kept, labels)
    assert found == pytest.approx(refit.predict_log_proba(standard[12:13])[0], rel=1e-7)
    assert classifier.shrinkage_["weight"].sum() == pytest.approx(1)


def test_the_default_beats_the_plug_ins_on_few_rows():
    X, y = datasets.load_wine(return_X_y=True)
    train = np.concatenate([np.flatnonzero(y == k)[::3][:15] for k in range(3)])
    models = (
        bm.BayesClassifier(),
        LinearDiscriminantAnalysis(),
        QuadraticDiscriminantAnalysis(),
        naive_bayes.GaussianNB(),
    )
    ours, *peers = (
        log_loss(
            np.delete(y, train), each.fit(X[train], y[train]).predict_proba(np.delete(X, train, 0))
        )
        for each in models
    )
    assert ours < min(peers)


def test_decisions_from_the_sampled_predictive(rng):
    X, y = rng.normal(size=(24, 2)) + np.repeat([0, 1.5], 12)[:, None], np.repeat(["a", "b"], 12)
    exact, sampled = (
        bm.BayesClassifier("diagonal", method=each, random_state=1).fit(X, y)
        for each in ("exact", "pymc")
    )
    assert sampled.fit_.method == "pymc"
    difference = abs(sampled.predict_proba(X) - exact.predict_proba(X)).max()
    assert 0 < difference < 0.02
    np.testing.assert_allclose(
        *(each.set_params(estimate="map").predict_proba(X) for each in (sampled, exact)), atol=1e-6
    )


@pytest.mark.parametrize(
    ("settings", "X", "error", "message"),
    [
        ({}, pd.DataFrame({"mass": ["1.5", "about 2", "3.5", "4"]}), DataError, "'about 2'"),
        (
            {},
            pd.DataFrame({"day": pd.date_range("2020", periods=4)}),
            DataError,
            "Convert the column",
        ),
        ({"covariance": "ful"}, np.eye(4), OptionError, "Did you mean 'full'"),
        ({"families": {"z": "poisson"}}, np.eye(4), OptionError, "not a column"),
        ({"families": "poisson"}, np.eye(4) / 2, DataError, "0.5"),
        ({"families": "multinomial"}, sparse.csr_array(-np.eye(4)), DataError, "-1"),
        ({"prior": "Beta(1, 1)"}, np.eye(4), PriorError, "suits none"),
    ],
)
def test_bad_input_is_named(settings, X, error, message):
    with pytest.raises(error, match=message):
        bm.BayesClassifier(**settings).fit(X, [0, 0, 1, 1])


def test_rows_in_another_order_are_refused(penguins):
    X, y = (each.sample(frac=1, random_state=seed) for seed, each in enumerate(penguins))
    with pytest.raises(DataError, match="different orders"):
        bm.BayesClassifier().fit(X, y)
    with pytest.raises(DataError, match="different orders"):
        bm.BayesClassifier().fit(penguins[0], y)


@pytest.mark.parametrize("covariance", ["auto", "full", "shared"])
def test_a_column_that_one_class_never_has(covariance):
    X, y = IRIS
    gapped = np.where((y == 2)[:, None] & [0, 1, 0, 0], np.nan, X)
    model = bm.BayesClassifier(covariance, random_state=0)
    near, far = (clone(model).fit(gapped + offset, y) for offset in (0, 1e6))
    assert near.score(X, y) > 0.92
    np.testing.assert_allclose(far.predict_proba(X + 1e6), near.predict_proba(X), atol=1e-4)


def test_a_column_that_is_seldom_seen(rng):
    """With one incomplete column, the MLE follows from its regression (Anderson 1957)."""
    X = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 2100)
    seen, y = np.flatnonzero(X[:2000, 0] > 0.84)[:20], np.repeat([0, 1], [2000, 100])
    expected = np.polyval(np.polyfit(*X[seen].T, 1), X[:2000, 0].mean())
    X[np.setdiff1d(range(2000), seen), 1] = np.nan
    table = bm.BayesClassifier("full").fit(X, y).fit_.compare()
    assert table.loc["mu[0, 1]", "mle"] == pytest.approx(expected, abs=1e-6)
    assert table.loc["mu[0, 1]", "sd"] > 5 * table.loc["mu[0, 0]", "sd"]


def test_a_term_that_is_seldom_seen():
    """One row of 4 words says that the third term is a quarter; the others split the rest."""
    X = [[3e5, 1e5, np.nan], [1, 2, 1], [1, 1, 1]]
    fit = bm.BayesClassifier(families="multinomial").fit(X, [0, 0, 1]).fit_
    share = 300_001 / 400_003
    np.testing.assert_allclose(fit.mle["p"][0], [0.75 * share, 0.75 * (1 - share), 0.25])


def test_a_refit_takes_the_covariance_that_its_prior_would():
    (X, y), variances = IRIS, "NormalInverseGamma(4, 0.1, 2, 1)"
    for first, second in ((variances, "Jeffreys"), (variances, None), (None, variances)):
        start, fresh = (bm.BayesClassifier(prior=each).fit(X, y) for each in (first, second))
        assert start.fit_.refit(second).map.equals(fresh.fit_.map)
        actions = bm.decision_sensitivity(start, {"other": second}, X)["other"]
        assert actions.tolist() == fresh.predict(X).tolist()


def test_folds_divide_a_weighted_row():
    X, y = pd.DataFrame({"sign": list("ppnn")}), list("abab")
    classifier = bm.BayesClassifier().fit(X, y, sample_weight=[90, 10, 20, 80])
    assert classifier.evaluate(folds=10).loc["posterior", "error"] == pytest.approx(0.15)


def test_a_stream_refuses_changed_settings():
    classifier = bm.BayesClassifier("full").partial_fit(*IRIS).set_params(covariance="shared")
    with pytest.raises(bm.BayesModelsError, match="'covariance' changed"):
        classifier.partial_fit(*IRIS)


@pytest.mark.parametrize(("trained", "new"), [(str, int), (str, float), (int, str)])
def test_a_category_is_known_as_a_number_and_as_its_text(trained, new):
    def table(kind):
        return pd.DataFrame({"grade": pd.Categorical([*map(kind, [1, 1, 2, 2, 3, 3])])})

    classifier = bm.BayesClassifier(random_state=1).fit(table(trained), list("aaabbb"))
    np.testing.assert_allclose(classifier.predict_proba(table(new))[::2, 0], [3 / 4, 1 / 2, 1 / 4])
