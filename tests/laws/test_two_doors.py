"""``from_pymc(model.to_pymc(data))`` agrees with ``model.fit(data)``."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayesmodels as bm
from tests.laws.cases import CASES


@cache
def both(name):
    """The two fits, and their tables on the rows of the first."""
    if name == "classifier":
        X = pd.DataFrame({"u": CASES["gaussian"].table["y"], "flag": np.arange(24) % 3 == 0})
        classifier = bm.BayesClassifier("diagonal", random_state=1)
        y = CASES["network"].table["u"]
        built_in, graph = classifier.fit(X, y).fit_, classifier.to_pymc(X, y)
    else:
        case = CASES[name]
        built_in, graph = case.fit(), case.to_pymc()
    # A mixture's graph leaves the components unordered, so its chains may take either order.
    through_pymc = bm.from_pymc(graph).fit(random_seed=2, draws=0 if name == "mixture" else 1000)
    first, second = built_in.compare(), through_pymc.compare()
    if name == "mixture" and second.loc["mu[0]", "map"] > second.loc["mu[1]", "map"]:
        second.index = second.index.str.translate(str.maketrans("01", "10"))
    return built_in, through_pymc, first, second.loc[first.index]


@pytest.mark.parametrize("name", [*(n for n in CASES if n != "hierarchical coin"), "classifier"])
def test_the_estimates_and_their_notes(name):
    built_in, through_pymc, first, second = both(name)
    for column in ("mle", "map"):
        assert (abs(first[column] - second[column]) < 1e-5 * first["sd"]).all()
    np.testing.assert_allclose(second["mle_se"], first["mle_se"], rtol=1e-4)
    unordered = (
        "the posterior has 2 modes; posterior not sampled: draws=0" if name == "mixture" else ""
    )
    assert second["note"].tolist() == (first["note"] + unordered).tolist()
    for number in ("max_log_likelihood", "n_parameters"):
        assert getattr(through_pymc, number) == pytest.approx(getattr(built_in, number))


def test_laplace_is_near_an_integral_in_closed_form_and_says_that_it_is_not_exact():
    built_in, through_pymc, first, second = both("hierarchical coin")
    for column in ("mle", "map"):
        assert (abs(first[column] - second[column]) < 0.15 * first["sd"]).all()
    assert second["note"].str.contains("Laplace's approximation").all()
    assert through_pymc.n_parameters == built_in.n_parameters


@pytest.mark.parametrize("name", [*(name for name in CASES if name != "mixture"), "classifier"])
def test_the_posterior(name):
    _, through_pymc, first, second = both(name)
    assert through_pymc.is_exact == (through_pymc.problems[0].dimension <= 3)
    error = 4.5 * np.hypot(first["mcse_mean"], second["mcse_mean"]) + 1e-6 * first["sd"]
    assert (abs(first["mean"] - second["mean"]) < error).all()
    np.testing.assert_allclose(second["sd"], first["sd"], 1e-6 if through_pymc.is_exact else 0.15)


@pytest.mark.parametrize("name", [*CASES, "classifier"])
def test_the_evidence(name):
    built_in, through_pymc, *_ = both(name)
    error = np.hypot(built_in.log_evidence_se, through_pymc.log_evidence_se)
    assert abs(through_pymc.log_evidence - built_in.log_evidence) < 5 * error + 1e-6 < 0.5


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].null])
def test_the_bayes_factor(name):
    exact, estimated = (bm.bayes_factor(fit, CASES[name].null) for fit in both(name)[:2])
    assert abs(estimated - exact) < 5 * estimated.standard_error + 1e-6 * exact < 0.1 * exact
