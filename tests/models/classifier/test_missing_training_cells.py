"""A classifier whose training rows have gaps."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bayesmodels as bm
from bayesmodels.errors import UndefinedError
from bayesmodels.models.gaussian import information
from bayesmodels.models.network import problem as network_problem
from benchmarks import missing

SHORT_CHAINS = pytest.mark.filterwarnings("ignore::bayesmodels.errors.SamplingWarning")


def is_sampled(classifier):
    return any(block.solution.posterior.is_sampled for block in classifier.trained.blocks)


def table(rng, size=40, share=0.4):
    X, y = missing.gaussian_rows(rng, size), np.repeat([0, 1], size)
    X[rng.random(len(X)) < share, 1] = np.nan
    return X, y


@SHORT_CHAINS
@pytest.mark.parametrize(
    ("simulation", "repeats"),
    [(missing.one_column, 25), (missing.network, 8), (missing.multinomial, 16)],
)
def test_intervals_cover_with_four_fifths_missing(simulation, repeats):
    """A rough check, of gross faults only. The benchmark measures the coverage finely."""
    assert missing.coverage(simulation, 0.8, repeats).loc["mean"].min() > 0.83


@pytest.mark.parametrize(
    ("covariance", "size", "columns"), [("auto", 60, 2), ("auto", 300, 6), ("full", 150, 3)]
)
def test_the_most_gaps_that_keep_a_closed_form(covariance, size, columns, rng, monkeypatch):
    X = rng.normal(size=(2 * size, columns)) + np.repeat([0, 0.7], size)[:, None]
    X, y = X @ rng.normal(size=(columns, columns)), np.repeat([0, 1], size)
    model, order = bm.BayesClassifier(covariance, random_state=0), rng.permutation(len(X))

    def fitted(gaps):
        values = X.copy()
        values[order[:gaps], -1] = np.nan
        return clone(model).fit(values, y)

    most = 1
    while fitted(int(1.5 * most) + 1).fit_.problems[0].has_few_gaps:
        most = int(1.5 * most) + 1
    closed, new = fitted(most), np.vstack([X[::5], 1.5 * X[::5]])
    quick = closed.predict_proba(new)
    monkeypatch.setattr(information, "FEW_GAPS", 0)
    sampled = fitted(most)
    np.testing.assert_allclose(quick, sampled.predict_proba(new), atol=0.01)
    assert (is_sampled(closed), is_sampled(sampled)) == (False, True)


def test_few_gaps_in_a_tree_keep_a_closed_form(rng, monkeypatch):
    y = rng.integers(0, 2, 600)
    X = pd.DataFrame(rng.random((600, 3)) < 0.3 + 0.3 * y[:, None], columns=list("abc"))
    X = X.astype("boolean").mask(rng.random(X.shape) < 0.06)
    closed = bm.BayesClassifier(structure="tree", random_state=0).fit(X, y)
    quick = closed.predict_proba(X)
    monkeypatch.setattr(network_problem, "FEW_GAPS", 0)
    sampled = clone(closed).fit(X, y)
    np.testing.assert_allclose(quick, sampled.predict_proba(X), atol=0.01)
    assert (is_sampled(closed), is_sampled(sampled)) == (False, True)


def test_many_gaps_are_sampled_and_checked(rng):
    X, y = table(rng, share=0.7)
    classifier = bm.BayesClassifier(random_state=0).fit(X, y)
    assert not is_sampled(classifier)
    found = classifier.predict_interval(X[:6])
    assert found["probability"].between(found["eti95_lb"], found["eti95_ub"]).all()
    assert classifier.fit_.compare()[["sd", "eti95_lb", "r_hat"]].notna().all(axis=None)
    checks = {check.name: check for check in classifier.fit_.diagnose().checks}
    assert [checks[name].is_problem for name in ("R-hat", "ESS")] == [False, False]


def test_without_draws_many_gaps_leave_only_the_plug_ins(rng):
    X, y = table(rng)
    classifier = bm.BayesClassifier(draws=0).fit(X, y)
    with pytest.raises(UndefinedError, match="draws was 0"):
        classifier.predict_proba(X)
    assert classifier.set_params(estimate="map").score(X, y) > 0.5


def test_batches_and_a_constant_column_change_nothing(rng):
    X, y = table(rng)
    model = bm.BayesClassifier(random_state=0)
    expected = clone(model).fit(X, y).predict_proba(X)
    streamed = clone(model).partial_fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    np.testing.assert_allclose(streamed.predict_proba(X), expected, atol=1e-6)
    wider = np.column_stack([np.ones(len(X)), X])
    np.testing.assert_allclose(clone(model).fit(wider, y).predict_proba(wider), expected, atol=1e-6)


def test_weights_near_one_predict_nearly_as_none(rng):
    X, y = table(rng)
    X[:2, 0] = np.nan
    model = bm.BayesClassifier("full", random_state=0)
    plain, weighted = (clone(model).fit(X, y, each) for each in (None, np.full(len(y), 1.01)))
    assert weighted.fit_.method == "gibbs"
    np.testing.assert_allclose(weighted.predict_proba(X), plain.predict_proba(X), atol=0.03)


def test_cross_validation_runs_short_chains_in_silence(rng):
    X, y = table(rng)
    found = bm.BayesClassifier(random_state=0).fit(X, y).evaluate(folds=3)
    assert found["log_loss"].between(0.4, 1.2).all()
