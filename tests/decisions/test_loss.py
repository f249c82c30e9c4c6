import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import datasets

import bayesmodels as bm
from bayesmodels.errors import DataError, OptionError

X, Y = (each[50:] for each in datasets.load_iris(return_X_y=True))
HALF = {"first": stats.norm(0, 0.5**0.5), "second": stats.norm(1, 0.5**0.5)}


def test_bayes_rule_on_two_likelihoods():
    assert bm.class_posterior({"a": 0.12, "b": 0.36}).iloc[0].tolist() == pytest.approx(
        [0.25, 0.75]
    )


def test_rejecting_is_an_action():
    loss = pd.DataFrame(
        [[0, 1, 1, 0.4], [1, 0, 1, 0.4], [10, 10, 0, 0.4]], [1, 2, 3], [1, 2, 3, "reject"]
    )
    probabilities = pd.DataFrame([[0.2, 0.5, 0.3]], columns=[3, 1, 2])
    decision = bm.decide(probabilities, loss).iloc[0]
    assert decision["action"] == "reject"
    assert decision[["risk[1]", "risk[2]", "risk[3]", "risk[reject]"]].tolist() == pytest.approx(
        [2.3, 2.5, 0.8, 0.4]
    )
    assert bm.decide([[0.5, 0.3, 0.2]], loss.drop(columns="reject"), classes=[1, 2, 3])[
        "action"
    ].tolist() == [3]


@given(
    st.lists(st.floats(0.01, 1), min_size=3, max_size=3),
    st.lists(st.integers(-5, 9), min_size=6, max_size=6),
    st.permutations("abc"),
)
def test_the_action_has_the_least_expected_loss(weights, costs, order):
    chances = dict(zip("abc", np.array(weights) / sum(weights), strict=True))
    loss = {
        label: {"treat": costs["abc".index(label)], "wait": costs[3 + "abc".index(label)]}
        for label in order
    }
    risks = {
        action: sum(chances[label] * loss[label][action] for label in "abc")
        for action in ("treat", "wait")
    }
    assert risks[bm.decide(chances, loss)["action"][0]] == pytest.approx(min(risks.values()))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ({"a": {"b": 1, "ask": 0.2}, "b": {"a": 1}}, "'ask' when the class is 'b'"),
        ({"a": {"b": 1}, "b": {}}, "'a' when the class is 'b'"),
        ({"a": {"b": 1}}, "no entry for the class 'b'"),
        ({"a": {"b": 1}, "B": {"a": 1}}, "Did you mean 'b'"),
        ({"a": {"b": np.inf}, "b": {"a": 1}}, "finite"),
    ],
)
def test_a_bad_loss_is_named(loss, message):
    with pytest.raises(OptionError, match=message):
        bm.decide({"a": 0.5, "b": 0.5}, loss)


def test_probabilities_must_sum_to_one():
    with pytest.raises(DataError, match=r"sum to 0\.9"):
        bm.decide([[0.5, 0.4]])
