"""The default classifier on discrete columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import CategoricalNB
from sklearn.preprocessing import scale

import bayesmodels as bm
from bayesmodels.models.classifier import estimator, stand_ins
from tests.support import r_data

C = bm.BayesClassifier


def mixed(size, seed=0, gaps=0.0):
    """Dependent columns of every type, the classes, and the true probabilities of class 1."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(size, 1)) + rng.normal(size=(size, 5))
    X = pd.DataFrame(
        {
            "tint": np.array(["red", "green", "blue"])[np.digitize(latent[:, 0], [-0.7, 0.5])],
            "dose": np.exp(latent[:, 1]),
            "smokes": latent[:, 2] > 0,
            "site": np.where(latent[:, 3] > 0.4, "north", "south"),
            "drinks": latent[:, 4] > -0.3,
        }
    )
    truth = special.expit(0.6 * latent[:, 1] + 1.0 * X["smokes"] - 0.8 * (X["tint"] == "red") - 0.3)
    X = X.mask(rng.random(X.shape) < gaps)
    return X, (rng.random(size) < truth).to_numpy(int), truth.to_numpy()


X, Y, _ = mixed(200)
NEW, NEW_Y, _ = mixed(40, 1, gaps=0.2)
GAPPED = X.assign(tint=X["tint"].mask(X.index % 4 == 0), site=X["site"].mask(X.index % 5 == 1))


@pytest.fixture(scope="module")
def fitted():
    return C(random_state=1).fit(X, Y)


@pytest.fixture(scope="module")
def documents():
    """Word counts, in which a document repeats its own favourite words, and their classes."""
    rng, y = np.random.default_rng(0), np.arange(1000) % 3
    topics = rng.gamma(30, size=(3, 300)) / np.arange(10, 310)
    rates = rng.gamma(topics[y] * 0.3)
    lengths = rng.integers(10, 400, 1000)
    return sparse.csr_array(rng.multinomial(lengths, rates / rates.sum(axis=1)[:, None])), y


def test_it_matches_logistic_regression_where_naive_bayes_is_overconfident():
    table = r_data("modeldata", "wa_churn").drop(
        columns=["rownames", "total_charges"], errors="ignore"
    )
    y = table.pop("churn").to_numpy(str)
    coded = scale(pd.get_dummies(table).to_numpy(float))
    peer = LogisticRegression().fit(coded[:1500], y[:1500]).predict_proba(coded[1500:])
    losses = [
        log_loss(y[1500:], model.fit(table[:1500], y[:1500]).predict_proba(table[1500:]))
        for model in (C(), C(prior="Dirichlet(1)"))
    ]
    assert losses[0] < 1.01 * log_loss(y[1500:], peer) < losses[1] / 2


@pytest.mark.parametrize("gaps", [0, 0.25])
def test_the_probabilities_approach_the_true_ones(gaps):
    table, y, _ = mixed(4000, 2, gaps)
    new, _, truth = mixed(500, 3)
    assert abs(C().fit(table, y).predict_proba(new)[:, 1] - truth).mean() < 0.025


def test_it_finds_a_class_that_only_two_columns_together_give_away():
    flags = np.random.default_rng(0).random((600, 3)) < 0.5
    y = flags[:, 0] ^ flags[:, 1]
    assert C().fit(flags[:300], y[:300]).score(flags[300:], y[300:]) == 1


@pytest.mark.parametrize("column", ["tint", "smokes", "dose"])
def test_ten_copies_of_a_column_change_little(column, fitted):
    def copied(table):
        return table.assign(**{f"copy {number}": table[column] for number in range(9)})

    pooled, pure = (C(**named).fit(copied(X), Y) for named in ({}, {"covariance": "diagonal"}))
    change = abs(pooled.predict_proba(copied(X)) - fitted.predict_proba(X))
    assert change.mean() < 0.015
    assert change.max() < 0.06
    before = C("diagonal").fit(X, Y).predict_proba(X)
    assert abs(pure.predict_proba(copied(X)) - before).mean() > 0.1
    if column != "dose":
        weights = pooled.column_weights_[column], fitted.column_weights_[column]
        assert weights[0] == pytest.approx(weights[1] / 10, rel=0.01)


def test_copies_that_disagree_now_and_then_count_for_little_more_than_one(fitted):
    rng = np.random.default_rng(0)
    noisy = X.assign(**{f"asked {n}": X["smokes"] ^ (rng.random(200) < 0.03) for n in range(9)})
    assert abs(C().fit(noisy, Y).predict_proba(noisy) - fitted.predict_proba(X)).mean() < 0.04


def test_on_word_counts_it_beats_naive_bayes_and_copies_change_nothing(documents):
    words, y = documents
    found = C().fit(words[:500], y[:500]).predict_proba(words[500:])
    pure = C(families="multinomial").fit(words[:500], y[:500]).predict_proba(words[500:])
    assert log_loss(y[500:], found) < min(np.log(3), 0.5 * log_loss(y[500:], pure))
    commonest = words[:, [words.sum(axis=0).argmax()]]
    for extra in (commonest, words):
        copied = sparse.hstack([words, *[extra] * 9], "csr")
        np.testing.assert_allclose(
            C().fit(copied[:500], y[:500]).predict_proba(copied[500:]), found
        )


@pytest.mark.parametrize(
    "named",
    [
        {"covariance": "full"},
        {"families": "categorical"},
        {"families": {"tint": "categorical"}},
        {"prior": "Dirichlet(1)"},
        {"prior": {"class": "Dirichlet(1)"}},
    ],
)
def test_whatever_is_named_gives_the_pure_posterior_predictive(named):
    table = X[["tint", "site"]]
    codes = table.apply(lambda column: pd.factorize(column)[0])
    peer = CategoricalNB(class_prior=(np.bincount(Y) + 1) / 202).fit(codes, Y)
    classifier = C(**named).fit(table, Y)
    np.testing.assert_allclose(classifier.predict_proba(table), peer.predict_proba(codes))
    assert classifier.pool_ is classifier.column_weights_ is None


def test_there_is_no_pool_without_a_dependence_to_weigh_and_none_for_the_plug_ins():
    tables = X[["dose"]], X[["tint"]], X[["dose"]].assign(always=True)
    assert [C().fit(table, Y).pool_ for table in tables] == [None] * 3
    assert C(structure="tree").fit(X, Y).pool_ is None
    found = [C(covariance, estimate="mle").fit(X, Y) for covariance in ("auto", "full")]
    np.testing.assert_allclose(*(each.predict_proba(NEW) for each in found))


def test_the_weights_are_shown(fitted):
    assert [*fitted.pool_.index] == ["numeric columns", "discrete columns", "linear", "quadratic"]
    assert (fitted.pool_["weight"] >= 0).all()
    assert fitted.pool_["sd"].between(0.01, 0.2).all()
    assert [*fitted.column_weights_.index] == ["tint", "smokes", "site", "drinks"]
    assert fitted.column_weights_.between(0.5, 0.99).all()


def test_a_row_that_says_nothing_gets_the_class_prior(fitted):
    blank = pd.DataFrame(np.nan, [0], X.columns)
    np.testing.assert_allclose(fitted.predict_proba(blank)[0], (np.bincount(Y) + 1) / 202)
    with pytest.warns(bm.BayesModelsWarning, match="never seen"):
        unseen = fitted.predict_proba(NEW.assign(tint="mauve"))
    np.testing.assert_array_equal(unseen, fitted.predict_proba(NEW.assign(tint=None)))


def test_a_class_prior_multiplies_the_odds(fitted):
    expected = fitted.predict_proba(NEW) / (np.bincount(Y) + 1) * [0.9, 0.1]
    found = C(class_prior=[0.9, 0.1]).fit(X, Y).predict_proba(NEW)
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))


def test_the_terms_of_explain_sum_to_the_log_odds():
    y = np.where(X["smokes"] & X["drinks"] & (Y == 1), 2, Y)
    classifier = C(class_prior=[0.5, 0.3, 0.2]).fit(X, y)
    table, logs = classifier.explain(NEW, 2, 0), classifier.predict_log_proba(NEW)
    assert {*table} == {"class", "against", "class prior", *X, "interactions", "log_odds"}
    np.testing.assert_allclose(table["log_odds"], logs[:, 2] - logs[:, 0])
    np.testing.assert_allclose(table.iloc[:, 2:-1].sum(axis=1), table["log_odds"])
    assert ((table[X.columns] == 0) == NEW.isna()).all().all()
    assert table["interactions"].abs().max() > 0
    assert table.loc[NEW["smokes"].eq(False), "smokes"].max() < 0
    np.testing.assert_allclose(special.log_softmax(classifier.discriminants(NEW), axis=1), logs)


def test_word_counts_are_explained_and_have_intervals(documents):
    words, y = documents
    classifier = C(random_state=1, draws=50).fit(words[:500], y[:500])
    logs = np.sort(classifier.predict_log_proba(words[500:520]))
    np.testing.assert_allclose(
        classifier.explain(words[500:520])["log_odds"], logs[:, -1] - logs[:, -2]
    )
    centre, low, high = classifier.predict_interval(words[500:520]).to_numpy().T
    assert np.all((low <= centre) & (centre <= high) & (low < high))


def test_intervals_surround_the_probability_and_mostly_hold_the_true_one():
    new, _, truth = mixed(60, 99)
    held, widths = [], {}
    for seed, size in enumerate([150, 1500] * 4):
        table, y, _ = mixed(size, seed)
        classifier = C(random_state=1, draws=100).fit(table, y)
        centre, low, high = classifier.predict_interval(new).xs(1, level="class").to_numpy().T
        np.testing.assert_allclose(centre, classifier.predict_proba(new)[:, 1])
        assert np.all((low <= centre) & (centre <= high) & (low < high))
        held.append((low < truth) & (truth < high))
        widths[size] = np.mean(high - low)
    assert 0.92 < np.mean(held) < 1
    assert widths[1500] < 0.55 * widths[150] < 0.25


def test_a_confident_row_has_a_confident_interval(penguins):
    table, y = (each[penguins[0].notna().all(axis=1)] for each in penguins)
    found = C(random_state=1, draws=50).fit(table[::2], y[::2]).predict_interval(table[1::2])
    assert found.query("probability > 0.999")["eti95_lb"].min() > 0.9
    table, y, _ = mixed(5000)
    telling = C(random_state=1, draws=50).fit(table.assign(tells=y == 1), y)
    assert telling.predict_interval(NEW.assign(tells=True)).xs(1, level=1)["eti95_lb"].min() > 0.99


def test_a_class_without_rows_leaves_the_others_intervals_alone():
    two, three = (C(random_state=1, draws=100).partial_fit(X, Y, range(n)) for n in (2, 3))
    found = three.predict_interval(X[:10]).drop(2, level="class")
    np.testing.assert_allclose(found, two.predict_interval(X[:10]), atol=0.1)


def test_a_rare_class_of_documents_gets_its_share():
    rng, y = np.random.default_rng(0), (np.arange(4000) % 20 == 0).astype(int)
    topics = rng.gamma(8, size=(2, 20_000)) / np.arange(5, 20_005)
    words = sparse.csr_array(rng.multinomial(30, (topics / topics.sum(axis=1)[:, None])[y]))
    found = C().fit(words[:2000], y[:2000]).predict_proba(words[2000:])[:, 1]
    assert found.mean() == pytest.approx(0.05, abs=0.01)


def test_rows_of_next_to_no_weight_leave_the_prior():
    found = C().fit(X, Y, np.full(200, 1e-14)).predict_proba(NEW.assign(dose=np.nan))
    np.testing.assert_allclose(found, 0.5, atol=1e-6)


def test_an_impossible_class_and_a_far_row_have_intervals():
    classifier = C(class_prior=[1, 0], random_state=1, draws=20).fit(X, Y)
    table = classifier.predict_interval(NEW[:2].assign(dose=[1.0, 1e300]))
    np.testing.assert_array_equal(table, np.tile([[1], [0]], (2, 3)))


def test_evaluate_refits_the_pool(fitted):
    held_out = fitted.evaluate(NEW, NEW_Y).loc["posterior", "log_loss"]
    assert held_out == pytest.approx(log_loss(NEW_Y, fitted.predict_proba(NEW)))
    table, y = X[:24], Y[:24]
    by_hand = [
        C().fit(table.drop(row), np.delete(y, row)).predict_proba(table[row : row + 1])[0]
        for row in range(24)
    ]
    found = C().fit(table, y).evaluate().loc["posterior", "log_loss"]
    assert found == pytest.approx(log_loss(y, by_hand))


@pytest.mark.parametrize("table", [X, GAPPED], ids=["complete", "gaps"])
def test_batches_equal_one_fit_even_if_a_label_comes_late(table):
    order = np.argsort(X["tint"] == "blue", kind="stable")
    streamed = C()
    for batch in np.array_split(np.asarray(order), 4):
        streamed.partial_fit(table.iloc[batch], Y[batch])
    np.testing.assert_allclose(streamed.predict_proba(NEW), C().fit(table, Y).predict_proba(NEW))


def test_a_long_stream_keeps_stand_ins_and_stays_near_the_whole_fit(monkeypatch, tmp_path):
    table, y, _ = mixed(6000, 4)
    order = np.asarray(np.argsort(table["tint"] == "blue", kind="stable"))
    whole = C().fit(table, y).predict_proba(NEW)
    monkeypatch.setattr(estimator, "MAX_STREAMED_VALUES", 5000)
    monkeypatch.setattr(stand_ins, "MOST_ROWS", 2000)
    streamed = C(draws=8)
    for batch in np.array_split(order, 12):
        streamed.partial_fit(table.iloc[batch], y[batch])
    assert all(len(part.row_subsample) <= 2000 for part in streamed.trained.features)
    assert abs(streamed.predict_proba(NEW) - whole).mean() < 0.02
    streamed.save(tmp_path / "stream.nc")
    again = [bm.load(tmp_path / "stream.nc"), streamed]
    found = [each.partial_fit(X, Y).predict_proba(NEW) for each in again]
    np.testing.assert_allclose(found, [found[-1]] * 2)


def test_a_loaded_pool_is_the_saved_one_and_is_not_learned_again(fitted, tmp_path, monkeypatch):
    fitted.save(tmp_path / "pool.nc")
    monkeypatch.setattr(type(fitted.trained.model), "pool", None)
    loaded = bm.load(tmp_path / "pool.nc")
    pd.testing.assert_frame_equal(loaded.explain(NEW), fitted.explain(NEW))
    pd.testing.assert_frame_equal(
        loaded.predict_interval(NEW[:3]), fitted.predict_interval(NEW[:3])
    )


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(8, 80), st.sampled_from([0, 0.2]))
def test_order_units_constants_and_the_form_of_weights_change_nothing(seed, size, gaps):
    table, y, _ = mixed(size, seed)
    rng, y = np.random.default_rng(seed), np.append([0, 1], y[2:])
    table = table.mask((rng.random(table.shape) < gaps) & (table.columns != "dose"))
    times, shuffled = rng.integers(1, 4, size), rng.permutation(size)
    expected = C().fit(table, y, times).predict_proba(table)

    def changed(own):
        return own.assign(dose=own["dose"] * 1e-6 + 3, always=True, one="x", zero=0.0)

    repeated = np.repeat(shuffled, times[shuffled])
    found = C().fit(changed(table).iloc[repeated], y[repeated]).predict_proba(changed(table))
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_order_of_columns_and_the_names_of_labels_change_nothing():
    def changed(own):
        return own.iloc[:, ::-1].replace({"tint": {"red": "amber"}, "site": {"north": "up"}})

    expected = C().fit(GAPPED, Y).predict_proba(NEW)
    np.testing.assert_allclose(C().fit(changed(GAPPED), Y).predict_proba(changed(NEW)), expected)


@pytest.mark.parametrize("gaps", [0, 0.5])
def test_columns_of_noise_leave_it_near_the_class_prior(gaps):
    losses, y = [], np.arange(160) % 2
    for rng in map(np.random.default_rng, range(6)):
        table = pd.DataFrame(rng.integers(0, 3, (160, 25))).astype("category")
        table = table.mask(rng.random(table.shape) < gaps)
        losses.append(log_loss(y[60:], C().fit(table[:60], y[:60]).predict_proba(table[60:])))
    assert np.mean(losses) < np.log(2) + 0.06


@pytest.mark.parametrize(
    ("table", "y"),
    [
        ([["a", "x"], ["b", "y"]], [0, 1]),
        ([["a", "x"], ["b", "y"], ["a", "y"]], [0, 0, 0]),
        ([["a", None], ["b", None], [None, "x"], [None, "y"]], [0, 1, 0, 1]),
    ],
    ids=["one row a class", "one class", "never together"],
)
def test_tiny_tables_have_probabilities_and_intervals(table, y):
    classifier = C(random_state=1, draws=20).fit(table, y)
    assert classifier.score(table, y) == 1
    assert np.isfinite(classifier.predict_interval(table)).all().all()
