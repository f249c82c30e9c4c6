"""Each of the pool's models against an outside oracle, and its leave-one-out against a refit."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, sparse, special, stats
from sklearn.naive_bayes import CategoricalNB, MultinomialNB

import bayesmodels as bm
from bayesmodels.data.rows import Rows
from bayesmodels.models.classifier.pool import encoding as limits
from bayesmodels.models.classifier.pool.encoding import Encoding
from bayesmodels.models.classifier.pool.joint import Linear, Quadratic
from bayesmodels.models.classifier.pool.moments import filled_moments
from bayesmodels.models.classifier.pool.naive import Naive, overlaps
from bayesmodels.models.classifier.pool.terms import Terms
from bayesmodels.models.classifier.pool.weights import PRIOR_SD, pool_weights
from bayesmodels.models.classifier.stand_ins import evenly_by_class

RNG = np.random.default_rng(0)
Y = np.arange(60) % 3
LATENT = RNG.normal(size=(60, 1)) + RNG.normal(size=(60, 3)) + Y[:, None] * [0.5, -0.5, 0.3]
VALUES = np.column_stack(
    [np.exp(LATENT[:, 0]), LATENT[:, 1] > 0, np.digitize(LATENT[:, 2], [-0.5, 0.8])]
)
ROWS = Rows(VALUES, Y)
ENCODING = Encoding.of(ROWS, np.array([0]), np.array([1, 2]), 3)


def chances(scores):
    return special.softmax(scores, axis=1)


def joint(kind, kept=slice(None)):
    return kind.of(ENCODING, filled_moments(Rows(ENCODING(VALUES), Y)[kept], 3))


def naive(kept=slice(None)):
    counts = {at: stats.contingency.crosstab(Y[kept], VALUES[kept, at]).count for at in (1, 2)}
    return Naive(counts, np.array([1, 2]), np.eye(2))


def test_numbers_become_van_der_waerdens_scores_and_labels_lie_2_apart():
    codes, scores = ENCODING(VALUES), stats.norm.ppf((stats.rankdata(VALUES[:, 0]) - 0.5) / 60)
    np.testing.assert_allclose(codes[:, 0], stats.zscore(scores), atol=1e-12)
    np.testing.assert_allclose(codes.mean(axis=0), 0, atol=1e-12)
    apart = ENCODING(np.array([[1, 0, 0], [1, 1, 0], [1, 0, 2], [np.nan, np.nan, np.nan]]))
    np.testing.assert_allclose(np.linalg.norm(apart[1:3] - apart[0], axis=1), 2)
    assert np.isnan(apart[3]).all()


def test_past_the_limit_the_indicators_that_vary_most_are_kept(monkeypatch):
    monkeypatch.setattr(limits, "MOST_CODES", 2)
    flags = Rows((np.arange(20)[:, None] < [1, 10, 2, 9]).astype(float))
    assert Encoding.of(flags, np.zeros(0, int), np.arange(4), 2).columns.tolist() == [1, 3]


@pytest.mark.parametrize("seen", [[0, 1, 2], [0, 2], [1]])
def test_the_linear_model_marginalises_as_scipy_does(seen):
    codes, linear = ENCODING(VALUES), joint(Linear)
    means = np.array([codes[label == Y].mean(axis=0) for label in range(3)])
    covariance = ((codes - means[Y]).T @ (codes - means[Y]) + 10 * np.eye(5)) / (57 + 10)
    kept = np.isin(ENCODING.columns, seen)
    expected = np.column_stack(
        [
            stats.multivariate_normal(mean[kept], covariance[kept][:, kept]).logpdf(codes[:, kept])
            for mean in means
        ]
    )
    gapped = np.where(np.isin(range(3), seen), VALUES, np.nan)
    np.testing.assert_allclose(chances(scores := linear.scores(gapped)), chances(expected), 0, 1e-3)
    odds = linear.column_odds(gapped, np.tile([2, 0], (60, 1)))
    np.testing.assert_allclose(odds.sum(axis=1), scores[:, 2] - scores[:, 0], atol=1e-10)
    assert not odds[np.isnan(gapped)].any()


def test_columns_that_do_not_overlap_are_naive_bayes():
    labels = VALUES[:, 1:].astype(int)
    expected = CategoricalNB(fit_prior=False).fit(labels, Y).predict_proba(labels)
    np.testing.assert_allclose(chances(naive().scores(VALUES)), expected)


def test_copies_share_one_vote_among_those_that_a_row_has():
    counts = naive().counts[2]
    copies = Naive(dict.fromkeys(range(3), counts), np.arange(3), np.ones((3, 3)))
    scores = copies.scores(np.array([[1, 1, 1], [1, np.nan, 1], [np.nan, 1, np.nan]]))
    np.testing.assert_allclose(scores, np.tile(np.log((counts[:, 1] + 1) / 23), (3, 1)))


def test_an_overlap_is_the_adjusted_r_squared_within_classes():
    import statsmodels.api as sm

    codes = ENCODING(VALUES)
    within = codes - np.array([codes[label == Y].mean(axis=0) for label in range(3)])[Y]
    _, found = overlaps(filled_moments(Rows(codes, Y), 3), ENCODING.columns)
    unexplained = 1 - sm.OLS(within[:, 1], within[:, 2:4]).fit().rsquared
    assert 0.05 < found[1, 2] == pytest.approx(1 - unexplained * 57 / 55)


@pytest.mark.parametrize(
    ("member", "tolerance"),
    [
        (lambda kept: joint(Linear, kept), 1e-10),
        (naive, 1e-12),
        (lambda k: joint(Quadratic, k), 0.01),
    ],
    ids=["linear", "naive", "quadratic, whose jitter stays as it was"],
)
def test_leave_one_out_is_a_refit(member, tolerance):
    whole = member(slice(None))
    refits = [member(np.arange(60) != row).scores(VALUES[[row]])[0] for row in range(60)]
    np.testing.assert_allclose(chances(whole.leave_one_out(ROWS)), chances(refits), 0, tolerance)
    assert abs(chances(whole.scores(VALUES)) - chances(refits)).max() > 3 * tolerance


def test_a_label_that_only_the_left_out_row_has_says_nothing():
    member = Naive({0: np.array([[5.0, 1], [20, 0]])}, np.array([0]), np.eye(1))
    assert not member.leave_one_out(Rows(np.array([[1.0]]), np.array([0]))).any()


def test_the_model_of_counts_is_the_multinomial_damped_by_length():
    words = sparse.csr_array(RNG.poisson(0.5 + np.eye(3, 8)[Y]) + np.eye(1, 8))
    rows = Rows(words, Y)
    terms, lengths = Terms.of(rows.totals(words, 3), rows), words.sum(axis=1)
    expected = MultinomialNB(alpha=0.1, fit_prior=False).fit(words, Y).predict_log_proba(words)
    damping = np.sqrt(lengths.mean() / lengths)[:, None]
    np.testing.assert_allclose(chances(terms.scores(words)), chances(expected * damping))
    refits = [
        replace(terms, counts=terms.counts - rows[[row]].totals(words[[row]], 3)).scores(
            words[[row]]
        )[0]
        for row in range(60)
    ]
    np.testing.assert_allclose(terms.leave_one_out(rows), refits)
    fewer = Terms(terms.counts[:, 1:], terms.term_weights[1:], terms.usual_length)
    gapped = np.where(np.arange(8) == 0, np.nan, words.toarray())
    np.testing.assert_allclose(terms.scores(gapped), fewer.scores(words[:, 1:]))


def test_the_weights_are_the_optimum_within_their_bounds():
    scores = RNG.normal(size=(60, 3, 3)) + np.eye(3)[Y][..., None] * [1, 0.3, -1]
    counts, log_prior, usual = 1.0 + np.arange(60) % 4, np.log([0.2, 0.3, 0.5]), np.full(3, 0.3)

    def loss(weights):
        own = special.log_softmax(log_prior + scores @ weights, axis=1)[np.arange(60), Y]
        return -counts @ own - stats.norm(usual, PRIOR_SD).logpdf(weights).sum()

    expected = optimize.minimize(loss, usual, bounds=[(0, None)] * 3, tol=1e-13).x
    found, covariance = pool_weights(scores, Rows(Y, Y, counts), log_prior, usual)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert found[2] == 0
    step = np.array([1e-3, 0, 0])
    curvature = (loss(found + step) - 2 * loss(found) + loss(found - step)) / 1e-6
    assert np.linalg.inv(covariance)[0, 0] == pytest.approx(curvature, rel=1e-4)


def test_moments_with_gaps_are_near_those_of_em():
    values = RNG.multivariate_normal([0, 1, -1], 0.4 * np.eye(3) + 0.6, 3000)
    values[RNG.random(values.shape) < 0.2] = np.nan
    moments = filled_moments(Rows(values), 1)
    mle = bm.Gaussian().fit(values, draws=0).mle
    np.testing.assert_allclose(moments.mean[0], mle["mu"], atol=0.02)
    np.testing.assert_allclose(moments.scatter[0] / 3000, mle["cov"], atol=0.07)


def test_small_batches_get_their_share_of_a_streams_stand_ins():
    kept = Rows(np.zeros((50, 1)), weight=np.full(50, 40.0))
    for _ in range(400):
        rows = kept + Rows(np.ones((5, 1)))
        chosen, weights = evenly_by_class(RNG.permutation(len(rows)), rows, 50)
        kept = replace(rows[chosen], weight=weights)
    assert kept.weights.sum() == pytest.approx(4000)
    assert np.average(kept.values[:, 0], weights=kept.weights) == pytest.approx(0.5, abs=0.2)
