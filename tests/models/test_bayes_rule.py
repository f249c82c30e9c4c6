import pytest
from scipy import integrate, stats
from sklearn import datasets

import bayesmodels as bm
from tests.support import texts

X, Y = (each[50:] for each in datasets.load_iris(return_X_y=True))
HALF = {"first": stats.norm(0, 0.5**0.5), "second": stats.norm(1, 0.5**0.5)}


def test_the_textbook_pair_of_normals():
    assert bm.BayesRule(HALF).bayes_error() == pytest.approx(0.239750, abs=1e-6)
    rule = bm.BayesRule(HALF, loss={"first": {"second": 0.5}, "second": {"first": 1}})
    assert rule.thresholds() == pytest.approx([0.153426], abs=1e-6)
    assert rule.risk() == pytest.approx(0.161332, abs=1e-6)
    assert rule.bayes_error() == pytest.approx(0.239750, abs=1e-6)
    assert rule.likelihood_ratio_threshold() == 2
    assert rule.decide([0.15, 0.16])["action"].tolist() == ["first", "second"]
    assert "first mistaken" in texts(rule.plot())


@pytest.mark.parametrize(
    "pair",
    [
        (stats.norm(0, 1), stats.norm(1, 3)),
        (stats.cauchy(), stats.laplace(2)),
        (stats.expon(), stats.uniform(1, 2)),
    ],
)
def test_the_bayes_error_against_quadrature(pair):
    rule = bm.BayesRule(dict(enumerate(pair)), {0: 0.3, 1: 0.7})
    expected = integrate.quad(
        lambda x: min(0.3 * pair[0].pdf(x), 0.7 * pair[1].pdf(x)),
        -60,
        60,
        points=[0, 1, 2, 3],
        limit=300,
    )[0]
    assert rule.bayes_error() == pytest.approx(expected, abs=1e-7)


def test_a_narrow_reject_region_and_discrete_classes():
    loss = {"first": {"second": 1, "ask": 0.49999}, "second": {"first": 1, "ask": 0.49999}}
    assert bm.BayesRule(HALF, loss=loss).regions()["action"].tolist() == ["first", "ask", "second"]
    rule = bm.BayesRule({"low": stats.poisson(2), "high": stats.poisson(6)})
    assert rule.thresholds().tolist() == [3.5]
    assert rule.bayes_error() == pytest.approx(
        (stats.poisson.sf(3, 2) + stats.poisson.cdf(3, 6)) / 2
    )


def test_the_bayes_error_in_two_dimensions():
    rule = bm.BayesRule(
        {"a": stats.multivariate_normal([0, 0]), "b": stats.multivariate_normal([1, 1])}
    )
    error = rule.bayes_error()
    assert abs(error - stats.norm.cdf(-(0.5**0.5))) < 4 * error.standard_error < 0.002
    assert "decision boundary" in texts(rule.plot())


def test_heavy_tails_make_no_false_thresholds():
    for freedom in (1, 3):
        rule = bm.BayesRule({"a": stats.t(freedom), "b": stats.t(freedom, 1)})
        assert rule.thresholds() == pytest.approx([0.5])
    with pytest.raises(bm.BayesModelsError, match="circular"):
        bm.BayesRule({"a": stats.vonmises(2), "b": stats.vonmises(2, 2)})
