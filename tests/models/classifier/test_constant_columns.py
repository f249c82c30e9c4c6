"""Under the default prior, a column that never varied changes nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayesmodels as bm
from bayesmodels.models.classifier import estimator

RNG, Y = np.random.default_rng(0), np.array(list("a" * 30 + "b" * 9))
SHIFT = (Y == "b") * 1.0
TABLE = pd.DataFrame(
    {
        "u": RNG.normal(SHIFT),
        "v": RNG.normal(2 * SHIFT, 3),
        "flag": RNG.random(39) < 0.3 + 0.4 * SHIFT,
        "tint": RNG.choice(list("rgb"), 39),
        "n": RNG.poisson(2 + 2 * SHIFT),
    }
)
TABLE.loc[3, "v"] = np.nan
# The constant in training, the value in a new row, and the family
CONSTANTS = {
    "number": (7.5, 9.0, "gaussian"),
    "false": (False, True, "bernoulli"),
    "true": (True, True, "bernoulli"),
    "text": ("x", "x", "categorical"),
    "no events": (0, 2, "poisson"),
    "three events": (3, 3, "poisson"),
    "empty": (np.nan, 1.0, "gaussian"),
}


def padded(table, side):
    return table.assign(**{name: values[side] for name, values in CONSTANTS.items()}).iloc[:, ::-1]


def pair(columns=TABLE.columns, families=None, **settings):
    """Classifiers without and with the constants, each beside its new rows."""
    table = TABLE[columns]
    own = (families or {}) | ({"n": "poisson"} if "n" in table else {})
    all_families = {name: family for name, (*_, family) in CONSTANTS.items()}
    all_families |= {"number": own.get("u", "gaussian")}
    return [
        (bm.BayesClassifier(families=named, random_state=1, **settings).fit(X, Y), new)
        for named, X, new in (
            (own, table.iloc[:, ::-1], table),
            (all_families | own, padded(table, 0), padded(table, 1)),
        )
    ]


def test_twenty_columns_of_false():
    X, y = pd.DataFrame({"x": [0, 1, 2] * 3 + [3, 4]}), list("a" * 9 + "bb")
    wide = X.assign(**{f"flag {number}": False for number in range(20)})
    plain, other = (bm.BayesClassifier().fit(each, y).predict_proba(each) for each in (X, wide))
    np.testing.assert_allclose(other, plain)


@pytest.mark.parametrize("estimate", ["posterior", "map", "mle"])
@pytest.mark.parametrize("covariance", ["auto", "full", "shared", "diagonal", "spherical"])
@pytest.mark.parametrize("columns", [["u"], ["tint"], TABLE.columns], ids=len)
def test_probabilities_and_densities(columns, covariance, estimate):
    (plain, X), (other, wide) = pair(columns, covariance=covariance, estimate=estimate)
    for method in ("predict_proba", "score_samples", "discriminants"):
        np.testing.assert_allclose(
            getattr(other, method)(wide), getattr(plain, method)(X), atol=1e-5, err_msg=method
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"structure": "tree"},
        {"families": {"u": "kernel"}},
        {"families": {"u": "mixture"}, "estimate": "map", "draws": 0},
    ],
    ids=str,
)
def test_other_families(settings):
    (plain, X), (other, wide) = pair(**settings)
    wide["false"] = False
    np.testing.assert_allclose(other.predict_proba(wide), plain.predict_proba(X), atol=1e-5)


def test_intervals_outliers_and_folds():
    (plain, X), (other, wide) = pair(covariance="diagonal")
    pd.testing.assert_frame_equal(other.predict_interval(wide), plain.predict_interval(X))
    pd.testing.assert_series_equal(other.outlier_score(wide), plain.outlier_score(X))
    pd.testing.assert_frame_equal(other.evaluate(folds=3), plain.evaluate(folds=3))
    assert (other.explain(wide)[list(CONSTANTS)] == 0).all(axis=None)


def test_batches_that_keep_only_statistics(monkeypatch):
    monkeypatch.setattr(estimator, "MAX_STREAMED_VALUES", 0)
    (plain, X), (other, wide) = pair(covariance="full", estimate="map")
    stream, rows = bm.BayesClassifier(**other.get_params()), padded(TABLE, 0)
    for start in (0, 1):
        stream.partial_fit(rows[start::2], Y[start::2])
    assert stream.fit_.data[0].rows is None
    np.testing.assert_allclose(stream.predict_proba(wide), plain.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("family", "estimate"),
    [
        ("multinomial", "posterior"),
        ("complement", "map"),
        ("bernoulli", "posterior"),
        ("poisson", "map"),
    ],
)
def test_empty_columns_of_a_sparse_matrix(family, estimate):
    counts = RNG.poisson(0.5 + SHIFT[:, None] * [1, 0, 0.5]).clip(
        0, 1 if family == "bernoulli" else 9
    )
    plain, other = (
        bm.BayesClassifier(families=family, estimate=estimate).fit(each, Y).predict_proba(each)
        for each in map(sparse.csr_array, (counts, np.pad(counts, [(0, 0), (200, 300)])))
    )
    np.testing.assert_allclose(other, plain)


def test_a_prior_of_ones_own_is_applied_to_every_column():
    X, y = np.zeros((4, 1), bool), list("aaab")
    classifier = bm.BayesClassifier(prior="Beta(1, 1)", class_prior=[0.5, 0.5]).fit(X, y)
    assert classifier.predict_proba(X[:1])[0, 0] == pytest.approx((4 / 5) / (4 / 5 + 2 / 3))
