"""Under method="pymc", ``pm.find_MAP`` finds the optimum, and nothing stands in for it."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmodels as bm
from bayesmodels.engine import curvature, nuts
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.problem import GaussianProblem
from tests.support import assert_same_posterior

SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
MODEL = bm.Gaussian("NormalInverseGamma(0, 1, 3, 2)")
SEVERAL_STARTS = bm.Gaussian({"mu": "Normal(0, 1)", "sigma": "HalfNormal(2.5)"})


def through_pymc(model=MODEL, **options):
    return model.fit(SLEEP, method="pymc", random_seed=1, **options).compare()


@pytest.mark.parametrize("model", [MODEL, SEVERAL_STARTS])
def test_find_map_does_the_climbing(model, monkeypatch):
    """It starts at zero, in standard deviations, and Newton's method has nothing left to do."""
    ends, original = [], pm.find_MAP

    def spy(**options):
        point = original(**options)
        ends.append(point["free"])
        return point

    monkeypatch.setattr(pm, "find_MAP", spy)
    assert through_pymc(model, draws=0)[["mle", "map"]].notna().all(axis=None)
    assert len(ends) == 2
    assert min(np.linalg.norm(each) for each in ends) > 0.3


@pytest.mark.parametrize("model", [MODEL, SEVERAL_STARTS])
@pytest.mark.parametrize("fault", [lambda free: 0 * free, lambda free: free + 0.3])
def test_a_broken_optimiser_gives_no_estimate(model, fault, monkeypatch):
    original = pm.find_MAP
    monkeypatch.setattr(pm, "find_MAP", lambda **given: {"free": fault(original(**given)["free"])})
    table = through_pymc(model, draws=0)
    assert table[["mle", "mle_se", "map"]].isna().all(axis=None)
    assert table["note"].str.contains("no maximum that passes the gradient check").all()


def test_the_sound_engine_agrees_with_the_closed_form():
    assert_same_posterior(through_pymc(), MODEL.fit(SLEEP).compare())


def test_a_broken_curvature_is_noticed(monkeypatch):
    original = curvature.hessian
    monkeypatch.setattr(curvature, "hessian", lambda *arguments: 1.01 * original(*arguments))
    with pytest.raises(AssertionError, match=r"rtol=0\.0001"):
        assert_same_posterior(through_pymc(), MODEL.fit(SLEEP).compare())


def test_a_broken_sampler_is_noticed(monkeypatch):
    original = nuts.run_nuts

    def shifted(*arguments, **settings):
        trace = original(*arguments, **settings)
        return trace._replace(draws=trace.draws + 0.2)

    monkeypatch.setattr(nuts, "run_nuts", shifted)
    with pytest.raises(AssertionError):
        assert_same_posterior(through_pymc(), MODEL.fit(SLEEP).compare())


def test_a_wrong_closed_form_changes_no_number(monkeypatch):
    def spoiled(function):
        def wrong(self):
            point = function(self)
            doubled = ({k: 2 * v for k, v in each.items()} for each in (point.values, point.errors))
            return replace(point, values=next(doubled), errors=next(doubled), log_likelihood=0.0)

        return wrong

    expected = through_pymc(draws=0)
    monkeypatch.setattr(GaussianProblem, "direct_mle", spoiled(GaussianProblem.direct_mle))
    monkeypatch.setattr(NormalWishart, "mode", spoiled(NormalWishart.mode))
    assert MODEL.fit(SLEEP).mle["mu"] == pytest.approx(2 * SLEEP.mean())
    assert through_pymc(draws=0).equals(expected)


@given(
    power=st.integers(-100, 100),
    offset=st.sampled_from([0, 1e3, -1e8]),
    rows=st.sampled_from([3, 10, 1e4, 1e8]),
    conflict=st.sampled_from([0, 5, -1e4]),
)
def test_it_is_right_in_any_units(power, offset, rows, conflict):
    unit = 10.0**power
    prior = bm.priors.NormalInverseGamma(unit * (offset + conflict), 2, 3, unit**2)
    exact, found = (
        bm.Gaussian(prior)
        .fit(unit * (offset + SLEEP), weights=np.full(10, rows / 10), method=method, draws=0)
        .compare()
        for method in ("exact", "pymc")
    )
    for column, sd in (("mle", "mle_se"), ("map", "sd")):
        rounding = 4 * np.spacing(abs(exact[column]))
        assert (abs(found[column] - exact[column]) < 1e-5 * exact[sd] + rounding).all()
    np.testing.assert_allclose(found["mle_se"], exact["mle_se"], rtol=1e-4)


def test_strong_correlation_is_no_ridge(rng):
    """A quadratic in the calendar year, whose coefficients correlate to within 1e-11 of 1."""
    year = np.arange(2000.0, 2021)
    y, design = rng.normal(size=21), np.vander(year, 3)
    with pm.Model() as model:
        pm.Normal("y", design @ pm.Flat("b", shape=3), 1, observed=y)
    table = bm.from_pymc(model).fit(draws=0).compare()
    inverse = np.linalg.pinv(design / design.mean(axis=0)) / design.mean(axis=0)[:, None]
    np.testing.assert_allclose(table["mle_se"], np.linalg.norm(inverse, axis=1), rtol=1e-3)
    assert (abs(table["mle"] - inverse @ y) < 1e-5 * table["mle_se"]).all()
