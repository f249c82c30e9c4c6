"""The class probabilities of ``covariance="auto"``, against SciPy's densities prior by prior."""

import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from threadpoolctl import threadpool_info, threadpool_limits

import bayesmodels as bm
from bayesmodels.models.classifier.threads import for_each


def classes_of(sizes, columns, rng):
    y = np.repeat(np.arange(len(sizes)), sizes)
    mixing = rng.normal(size=(columns, columns)) + 2 * np.eye(columns)
    return (rng.normal(size=(len(y), columns)) * (1 + y[:, None] / 4) + y[:, None]) @ mixing, y


def by_scipy(classifier, rows):
    """The log probabilities of rows that have the same gaps, under classes as likely as trained."""
    stack, seen = classifier.trained.stack, ~np.isnan(rows[0])
    standard, terms = ((rows - stack.centre) / stack.unit)[:, seen], []
    spare = stack.count.sum() - len(stack.count)
    for (diagonal, pooling, tails), weight in classifier.shrinkage_.query(
        "weight > 0"
    ).itertuples():
        target = (stack.scatter.sum(axis=0) + diagonal * np.eye(len(seen))) / (spare + diagonal)
        logs = []
        for count, mean, scatter in zip(stack.count, stack.mean, stack.scatter, strict=True):
            nu = pooling + count + 2
            covariance = (pooling * target + scatter) * (1 + 1 / (count + stack.kappa)) / (nu - 2)
            nu = min(nu, 5) if tails == "heavy" else nu
            shape = covariance[np.ix_(seen, seen)] * (nu - 2) / nu
            density = stats.multivariate_t(mean[seen], shape, nu).logpdf(standard)
            logs.append(np.atleast_1d(density) + np.log(count + 1))
        terms.append(np.log(weight) + special.log_softmax(logs, axis=0))
    return special.logsumexp(terms, axis=0).T


def assert_agrees(classifier, rows, found, tolerance=1e-9):
    np.testing.assert_allclose(found, by_scipy(classifier, rows), rtol=0, atol=tolerance)


def fitted(X, y):
    shares = np.bincount(y) + 1
    return bm.BayesClassifier(class_prior=shares / shares.sum()).fit(X, y)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=3), st.integers(1, 7), st.integers(0, 99))
def test_near_and_far_rows_of_any_shape(sizes, columns, seed):
    X, y = classes_of([5, *sizes], columns, np.random.default_rng(seed))
    classifier, rows = fitted(X, y), np.vstack([X[:5], 30 * X[-3:], 1e4 * X[:2]])
    assert_agrees(classifier, rows, classifier.predict_log_proba(rows))


@pytest.mark.parametrize(("sizes", "columns"), [([20_000, 30_000], 3), ([150] * 3, 60)])
def test_priors_of_millions_of_rows_and_tables_of_many_columns(sizes, columns, rng):
    X, y = classes_of(sizes, columns, rng)
    X = rng.normal(size=X.shape) + y[:, None] / 2  # one covariance, so strong pooling has weight
    classifier = fitted(X, y)
    assert classifier.shrinkage_["weight"].xs(100 * len(y), level="pooling").any()
    assert_agrees(classifier, X[::50], classifier.predict_log_proba(X[::50]), 1e-8)  # SciPy's own


def test_common_and_rare_gaps_among_complete_rows(rng):
    X, y = classes_of([200] * 3, 4, rng)
    classifier, kind = fitted(X, y), rng.choice(5, len(X), p=[0.4, 0.3, 0.25, 0.03, 0.02])
    for number, gaps in enumerate([[], [0], [1, 3], [2], [0, 1, 2, 3]]):
        X[np.ix_(kind == number, gaps)] = np.nan
    found = classifier.predict_log_proba(X)
    for number in range(4):
        assert_agrees(classifier, X[kind == number], found[kind == number])
    np.testing.assert_allclose(np.exp(found[kind == 4]), 1 / 3)


def test_threads_change_nothing_and_memory_is_that_of_the_answer(rng):
    X, y = classes_of([100, 100], 100, rng)
    classifier, rows = fitted(X, y), np.tile(X, (200, 1))
    rows[-1] = 1e200  # its overflow must be as quiet in a thread
    with threadpool_limits(1):
        alone = classifier.predict_proba(rows)
    with threadpool_limits(2):
        tracemalloc.start()
        shared = classifier.predict_proba(rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    np.testing.assert_allclose(shared, alone, rtol=1e-10)
    assert peak < rows.nbytes / 2


@pytest.mark.parametrize("limit", [1, 2])
def test_the_limit_on_blas_is_kept_and_restored(limit):
    workers = set()
    with threadpool_limits(limit):
        before = threadpool_info()
        for_each(lambda _: workers.add(threading.get_ident()), [slice(0)] * 9)
        assert threadpool_info() == before
    assert (len(workers) > 1) == (limit > 1)
