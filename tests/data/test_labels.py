"""Labels come back as the user gave them, after saving too."""

import datetime
import decimal
import enum
import pickle
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bayesmodels as bm

X = np.array([[0.0], [1], [0.5], [10], [11], [10.5]])
SIDES = np.array([0, 0, 0, 1, 1, 1])
LABELS = {
    "cut": pd.Series(pd.cut(X[:, 0] + 3, [2, 10, 20])),
    "intervals of dates": pd.interval_range(pd.Timestamp("2020"), periods=2)[SIDES],
    "timestamps": pd.date_range("2020-03-28", periods=2, tz="Europe/Paris")[SIDES],
    "datetime64": np.array(["2020-01-09", "2020-01-10"], "M8[D]")[SIDES],
    "periods": pd.period_range("2020Q1", periods=2, freq="Q")[SIDES],
    **{
        name: [pair[side] for side in SIDES]
        for name, pair in {
            "dates": [datetime.date(2020, 1, 9), datetime.date(2020, 1, 10)],
            "times": [datetime.time(9), datetime.time(10, 30)],
            "durations": [datetime.timedelta(9), datetime.timedelta(10, microseconds=1)],
            "decimals": [decimal.Decimal("9.50"), decimal.Decimal("10.50")],
            "tuples": [("site", 9), ("site", 10)],
            "bytes": [b"a", b"\xff"],
            "uuids": [uuid.UUID(int=9), uuid.UUID(int=10)],
            "long integers": [2**70, 2**70 + 1],
            "text with NUL": ["a\0a", "a\0b"],
        }.items()
    },
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_a_classifier_answers_in_the_users_labels(labels, tmp_path):
    given = pd.Series(labels).tolist()
    first, second = given[0], given[-1]
    loss = {first: {second: 1}, second: {first: 2}}
    classifier = bm.BayesClassifier(loss=loss, class_prior={second: 0.4, first: 0.6}, draws=20)
    classifier.fit(X, labels).save(tmp_path / "saved.nc")
    copied = pickle.loads(pickle.dumps(classifier))  # noqa: S301
    for each in (classifier, bm.load(tmp_path / "saved.nc"), copied):
        assert pd.Series(each.classes_).tolist() == [first, second]
        assert pd.Series(each.predict(X)).tolist() == each.decide(X)["action"].tolist() == given
        assert each.explain(X)["class"].tolist() == given
        assert each.discriminants(X).idxmax(axis=1).tolist() == given
        assert each.predict_interval(X[:1]).index.tolist() == [(0, first), (0, second)]
        assert each.score(X, labels) == 1
        assert each.evaluate(X, labels)["error"].max() == 0
        assert each.boundary(second, first).weights.item() > 0
        assert each.likelihood_ratio_threshold(second) == pytest.approx(0.75)
    table = bm.decision_sensitivity(classifier, ["Jeffreys", None], X)
    assert table["Jeffreys"].tolist() == given


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_groups_and_states_keep_the_users_labels(labels, tmp_path):
    given = pd.Series(labels).tolist()
    bm.Gaussian().fit(X, groups=labels, draws=4).save(tmp_path / "fit.nc")
    fit = bm.load(tmp_path / "fit.nc").update(X, groups=labels)
    assert fit.log_predictive(X).idxmax(axis=1).tolist() == given
    assert fit.contrast("mu", given[-1], given[0])["mle"].item() == pytest.approx(10)
    network = bm.BayesNetwork([("u", "v")]).fit({"u": labels, "v": SIDES}, draws=0)
    assert network.query("u", {"v": 1})["mle"].idxmax() == given[-1]
    assert network.most_probable({"u": given[0]}).states == {"v": 0}
    assert set(network.sample(50, random_seed=0)["u"]) == set(given)


def test_labels_that_no_file_can_hold_say_so(tmp_path):
    low, high = enum.Enum("Level", {"LOW": "low", "HIGH": "high"}, type=str)
    classifier = bm.BayesClassifier().fit(X, pd.Series([low] * 3 + [high] * 3, dtype=object))
    assert classifier.predict(X)[0] is low
    with pytest.warns(bm.BayesModelsWarning, match="type Level are saved as their text"):
        classifier.save(tmp_path / "saved.nc")


@pytest.mark.parametrize("form", [list, pa.array, lambda ids: [[each] for each in ids]])
def test_long_integers_beside_a_gap_stay_apart(form):
    fit = bm.Categorical().fit(form([2**60 + 1, 2**60 + 2, None]))
    assert fit.compare().index.tolist() == [f"p[{2**60 + 1}]", f"p[{2**60 + 2}]"]


DAYS = pd.date_range("2020", periods=2, tz="UTC")
RESPELLED = {
    "intervals": (pd.cut([1, 7], [0, 5, 10]), pd.cut([1, 7], [0.0, 5, 10])),
    "tuples": ([("a", 1), ("a", 2)], [("a", np.int64(1)), ("a", 2.0)]),
    "time zones": (DAYS, DAYS.tz_convert("Asia/Tokyo")),
    "decimals": ([*map(decimal.Decimal, ("1.5", "2"))], [*map(decimal.Decimal, ("1.50", "2.0"))]),
    "signed zeros": ([0.0, 1], pd.Series([-0.0, 1], dtype="double[pyarrow]")),
}


@pytest.mark.parametrize(("old", "new"), RESPELLED.values(), ids=RESPELLED)
def test_equal_labels_are_one_however_they_print(old, new):
    fit = bm.Poisson().fit([1, 2], groups=old, draws=0).update([3, 4], groups=new)
    assert fit.compare()["mle"].tolist() == [2, 3]
    assert fit.contrast("rate", new[1], new[0])["mle"].item() == 1
    assert fit.log_predictive(0, "mle", groups=new[1]) == pytest.approx(-3)
    shares = bm.Categorical().fit(pd.Series(old), draws=0).update(pd.Series(new))
    assert shares.compare()["mle"].tolist() == [0.5, 0.5]
    first, second = ([labels[side] for side in SIDES] for labels in (old, new))
    classifier = bm.BayesClassifier(class_prior={new[0]: 0.4, new[1]: 0.6})
    assert len(classifier.partial_fit(X, first).partial_fit(X, second).classes_) == 2
    assert classifier.score(X, second) == 1
    network = bm.BayesNetwork([("u", "v")]).fit({"u": first, "v": SIDES}, draws=0)
    assert network.update({"u": second, "v": SIDES}).query("v", {"u": new[1]})["mle"][1] == 1


def test_labels_are_known_in_any_container():
    codes = pd.arrays.ArrowExtensionArray(pa.array(SIDES * 5).dictionary_encode())
    expected = bm.BayesClassifier().fit({"u": pd.Categorical(SIDES * 5)}, SIDES).fit_.compare()
    found = bm.BayesClassifier().fit({"u": codes}, SIDES).fit_.compare()
    pd.testing.assert_series_equal(found["mean"], expected["mean"])
    table = np.ma.masked_equal(np.c_[SIDES, [0, 1, 9, 0, 1, 1]], 9)
    assert bm.BayesClassifier(structure="tree").fit(table, SIDES).score(table, SIDES) == 1
