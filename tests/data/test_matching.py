"""Masks, names and indexes on the inputs that once gave wrong numbers, and under scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    cross_val_score,
    permutation_test_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bayesmodels as bm
from bayesmodels.errors import DataError, PriorError
from bayesmodels.models.classifier import layout

X, Y = load_iris(return_X_y=True, as_frame=True)


def test_a_masked_cell_is_missing():
    rows = np.ma.masked_equal([[1], [2], [-999], [5], [6], [7]], -999)
    assert bm.BayesClassifier().fit(rows, list("aaabbb")).fit_.mle["mu"].values.tolist() == [1.5, 6]
    labels = np.ma.masked_equal([1, 2, 2, -9], -9)
    assert bm.Categorical().fit(labels).compare()["mle"].to_dict() == {"p[1]": 1 / 3, "p[2]": 2 / 3}
    with pytest.raises(PriorError, match="finite number"):
        bm.priors.Normal(np.ma.masked_equal([0, -9], -9), 1)


def test_a_structured_array_is_a_table():
    table = np.ma.array([(1.0, "a"), (3, "a"), (9, "a"), (5, "b"), (8, "b")], dtype="f8,U1")
    table["f0"][2] = np.ma.masked
    assert bm.Gaussian().fit(table, groups="f1").mle["mu"].values.tolist() == [2, 6.5]


def test_counts_must_name_the_same_groups():
    with pytest.raises(DataError, match="heads and trials have different indexes: 'a' stands"):
        bm.Coin().fit(heads=pd.Series({"a": 9, "b": 1}), trials=pd.Series({"b": 100, "c": 10}))


def test_integer_labels_are_names():
    fit = bm.Categorical().fit(counts={1: 5, 0: 2})
    for counts in ({0: 10, 1: 0}, pd.Series([10, 0]), [0, 10]):
        assert fit.update(counts=counts).mle["p"].sel(category=0) == 12 / 17
    table = pd.DataFrame({1: [0.0, 1, 2], 0: [10.0, 12, 15]})
    fit = bm.Gaussian(covariance="diagonal").fit(table)
    assert fit.log_predictive(pd.Series([12.0, 1])) == fit.log_predictive([1.0, 12])


@pytest.mark.parametrize("index", [[0, 1], [0, 5]])
def test_a_labelled_prior_must_name_the_groups_in_their_order(index):
    model = bm.Coin(bm.priors.Beta(pd.Series([1, 9], index), 2))
    with pytest.raises(PriorError, match="order is '1', '0'"):
        model.fit(heads=[3, 4], trials=9, groups=[1, 0])


def test_log_predictive_takes_columns_by_name():
    table = pd.DataFrame({"n": [3, 1, 9, 7], "arm": list("aabb"), "years": [2.0, 1, 2, 3]})
    fit = bm.Poisson().fit(table, groups="arm", exposure="years")
    np.testing.assert_array_equal(
        fit.log_predictive(table, groups="arm", exposure="years"),
        fit.log_predictive(table["n"], groups=table["arm"], exposure=table["years"]),
    )


def test_a_large_sparse_frame_keeps_its_names(monkeypatch, rng):
    monkeypatch.setattr(layout, "MAX_DENSIFIED", 0)
    counts = pd.DataFrame(rng.poisson([1, 3, 9], (30, 3)), columns=list("cab"))
    frame, y = counts.astype(pd.SparseDtype(float, 0)), counts["c"] > 0
    expected = bm.BayesClassifier().fit(matrix := sparse.csr_array(counts), y).predict_proba(matrix)
    np.testing.assert_allclose(
        bm.BayesClassifier().fit(frame, y).predict_proba(frame[list("abc")]), expected
    )


def test_scikit_learn_pairs_rows_by_position():
    mixed = X.assign(y=Y).sample(frac=1, random_state=0)
    rows, y, classifier = mixed[X.columns], mixed["y"], bm.BayesClassifier("shared")
    for step in (lambda t: t.reset_index(drop=True), lambda t: t.set_axis(t.index + 1000)):
        pipeline = make_pipeline(FunctionTransformer(step), classifier)
        assert pipeline.fit(rows, y).score(rows, y) == 0.98
        assert cross_val_score(pipeline, rows, y, error_score="raise").mean() > 0.95
    for folds in ({}, {"groups": np.arange(150) % 3, "cv": GroupKFold(3)}):
        score, permuted, _ = permutation_test_score(classifier, rows, y, n_permutations=3, **folds)
        assert score > 0.95 > 0.5 > permuted.max()


@pytest.mark.parametrize("wrap", [make_pipeline, lambda own: GridSearchCV(own, {"draws": [4]})])
def test_a_users_own_shuffle_is_refused_through_scikit_learn_too(wrap):
    with pytest.raises(DataError, match="different orders"):
        wrap(bm.BayesClassifier("shared")).fit(X.sample(frac=1, random_state=0), Y)


@pytest.mark.parametrize("others", [[2, 0], [2, 3]])
def test_other_integer_names_are_not_taken_by_position(others):
    table, classes = pd.DataFrame(np.arange(24.0).reshape(6, 4) ** 2 % 11), list("aaabbb")
    classifier = bm.BayesClassifier().fit(table[[0, 1]], classes)
    with pytest.raises(DataError, match=r"lacks the column .*1.*to_numpy"):
        classifier.predict(table[others])
