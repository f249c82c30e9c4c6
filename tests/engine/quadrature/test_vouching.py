"""Quadrature finds mass that it was not shown, and refuses what it cannot resolve."""

import numpy as np
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.engine.quadrature import estimates, peaks
from bayesmodels.engine.quadrature.grid import Grid
from bayesmodels.engine.quadrature.panels import Panels, UnresolvedError
from bayesmodels.engine.quadrature.posterior import integrate_cells


def test_a_grid_that_starts_as_a_speck_grows_to_hold_all_the_mass():
    axes = [Panels.spanning(0.3, 1e-14, [0.3, 0.3], 20)] * 2
    density = stats.multivariate_normal([0, 1], [[1, 0.5], [0.5, 2]])
    start = [axes[0].with_edges(axes[0].position(-9.0)), axes[1].with_edges(axes[1].position(12.0))]
    grid = Grid.over(density.logpdf, start, None, 10**6).refined(1e-7)
    assert grid.log_integral == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("model", "data", "reason"),
    [
        (  # two powers of the rate are still crossing where floats end
            bm.Poisson("Mixture([0.1, 0.9], [Gamma(0.001, 1), Gamma(0.03, 1)])"),
            {"data": [0]},
            "too near the edge",
        ),
        (bm.Poisson("LogNormal(0, 30)"), {"data": [1e11]}, "too few digits"),
    ],
)
def test_it_refuses_what_floats_cannot_hold(model, data, reason):
    (problem,) = model.problems(model.read(data["data"], None, {}))
    with pytest.raises(UnresolvedError, match=reason):
        integrate_cells(problem, {})


def test_two_spikes_that_count_only_together():
    spiked = "Mixture([0.01, 0.99], [Normal(0.9, 1e-6), Cauchy(0.2, 1)])"
    values = np.random.default_rng(0).normal(0.6, 0.5, 12)
    fit = bm.RobustGaussian(prior={"mu": spiked, "sigma": spiked}).fit(values, draws=0)
    assert fit.compare()["map"].tolist() == pytest.approx([0.9, 0.9])


def test_an_estimate_that_is_not_verified_is_not_given(monkeypatch):
    (solution,) = bm.RobustGaussian().fit([1.2, 0.4, 2.2, 9], draws=0).solutions
    arguments = solution.problem, solution.posterior.integrals, "MLE", ()
    assert estimates.estimate(*arguments).is_regular
    monkeypatch.setattr(peaks, "MAX_STEPS", 2)
    monkeypatch.setattr(estimates, "_other_rises", lambda *given: [])
    assert estimates.estimate(*arguments) is None
