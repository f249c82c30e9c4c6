"""The MLE and the MAP that come with quadrature, against SciPy's optimisers and by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import bayesmodels as bm
from bayesmodels import priors
from bayesmodels.engine import methods

VALUES = np.array([1.2, 0.4, 2.2, 1.9, 0.7, 1.1, 9.0, -0.2])


@pytest.fixture(autouse=True, scope="module")
def without_pymc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "optima", None)
        yield


@given(st.floats(-1, 1), st.floats(-3, 1), st.floats(-12, 12))
def test_a_laplace_prior_gives_the_soft_threshold(centre, log_width, log_unit):
    unit, width = 10**log_unit, 10**log_width
    model = bm.Gaussian({"mu": priors.Laplace(unit * centre, unit * width), "sigma": unit})
    row = model.fit(unit * np.array([0.5, -0.1]), draws=0).compare().loc["mu"]
    gap = 0.2 - centre
    expected = centre + np.sign(gap) * max(abs(gap) - 0.5 / width, 0)
    assert row["map"] / unit == pytest.approx(expected, abs=1e-6)
    assert "MAP" not in row["note"]


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_students_t_with_its_standard_errors(scale):
    def loss(point):
        return -stats.t.logpdf(VALUES, 4, *point).sum()

    best = optimize.minimize(loss, [1, 1], method="Nelder-Mead", tol=1e-12).x
    steps = 1e-4 * np.eye(2)
    hessian = [
        [
            loss(best + a + b) - loss(best + a - b) - loss(best - a + b) + loss(best - a - b)
            for a in steps
        ]
        for b in steps
    ]
    fit = bm.RobustGaussian().fit(scale * VALUES, draws=0)
    np.testing.assert_allclose(fit.compare()["mle"] / scale, best, rtol=1e-6)
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-8)))
    np.testing.assert_allclose(fit.compare()["mle_se"] / scale, errors, rtol=1e-5)
    assert fit.max_log_likelihood + 8 * np.log(scale) == pytest.approx(-loss(best))


def test_a_bound_of_the_prior_holds_the_map_and_the_others_adjust():
    model = bm.Gaussian({"mu": "Uniform(3, 9)", "sigma": "Uniform(0, 99)"})
    table = model.fit(VALUES, draws=0).compare()
    assert table["map"].tolist() == [3, pytest.approx(np.sqrt(np.mean((VALUES - 3) ** 2)))]
    assert table["note"].tolist() == ["MAP on the boundary", ""]


def test_a_parameter_that_runs_to_infinity_leaves_the_others_in_the_limit():
    values = np.linspace(0, 1, 9)
    fit = bm.RobustGaussian("Gamma(2, 0.1)").fit(values, draws=0)
    table = fit.compare()
    np.testing.assert_allclose(table["mle"], [0.5, values.std(), np.nan], rtol=1e-6)
    assert "keeps rising" in table.loc["nu", "note"]
    assert fit.max_log_likelihood == pytest.approx(
        stats.norm.logpdf(values, 0.5, values.std()).sum()
    )


@pytest.mark.parametrize(
    "fit",
    [
        lambda: bm.Gaussian({"mu": "Gamma(0.5, 1)", "sigma": "HalfNormal(3)"}).fit(VALUES),
        lambda: bm.RobustGaussian(prior={"sigma": "Beta(2, 0.5)"}).fit(VALUES),
        lambda: bm.Poisson("Beta(0.5, 0.5)").fit([0, 1, 0, 0]),
        lambda: bm.HierarchicalGaussian({"mu": "Weibull(0.5, 1)"}).fit(VALUES[:3], se=1),
    ],
)
def test_a_pole_of_the_prior_away_from_the_data_leaves_no_map(fit):
    table = fit().compare()
    assert table["map"].isna().all()
    assert table["note"].str.contains("no MAP: the posterior density is unbounded at").all()


def test_the_highest_peak_may_hold_next_to_no_mass():
    """This prior's own mode lies at exp(-17)."""
    fit = bm.Gaussian({"mu": "LogNormal(-1, 4)", "sigma": "Flat"}).fit(VALUES, draws=0)
    assert np.log(fit.map["mu"]) == pytest.approx(-17, abs=1e-4)
    assert fit.map["sigma"] == pytest.approx(np.sqrt(np.mean(VALUES**2)))
