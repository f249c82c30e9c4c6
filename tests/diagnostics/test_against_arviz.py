"""Our checks have ArviZ's numbers and thresholds."""

import arviz as az
import numpy as np
import pytest
from scipy import signal, stats

import bayesmodels as bm
from bayesmodels.diagnostics import convergence, predictive
from bayesmodels.diagnostics.power_scaling import max_pareto_k


@pytest.mark.parametrize("draws", [100, 1000])
def test_the_threshold_of_pareto_k_follows_the_draws(draws):
    loo = az.loo(bm.Coin().fit(heads=7, trials=10, draws=draws, random_seed=1).idata)
    assert max_pareto_k(4 * draws) == loo.good_k


def test_a_pareto_k_that_only_many_draws_could_bear():
    def check(draws):
        weights = stats.pareto(1 / 0.7).ppf((np.arange(draws) + 0.5) / draws)
        return predictive.check_influence(-np.log(weights).reshape(4, -1, 1), False)

    assert "Pareto k up to 0.6" in check(400).message
    assert (check(400).status, check(4000).status) == ("caution", "ok")


def test_sticky_tails_fail_where_the_bulk_passes(rng):
    draws = rng.normal(size=(4, 1000))
    draws[:, 300:420] = abs(draws[:, 300:420]) + 2
    draws = np.roll(draws, 140, axis=1)
    found = convergence.convergence(draws[..., None], tails=True)
    tail = az.ess(az.from_dict({"posterior": {"x": draws}}), method="tail")["x"].item()
    assert found.ess_tail.item() == pytest.approx(tail)
    passing_bulk = convergence.Convergence(np.ones(1), np.full(1, 999.0), found.ess_tail)
    assert convergence.check_chains(["x"], [passing_bulk])[1].is_problem


def test_low_bfmi_and_truncated_trees_fail(rng):
    noise, never = rng.normal(size=(4, 1000)), np.zeros((4, 1000), bool)
    sound = {"energy": noise, "diverging": never, "reached_max_treedepth": never}
    faults = {
        "BFMI": {"energy": signal.lfilter([1], [1, -0.95], noise)},
        "tree depth": {"reached_max_treedepth": noise > 3},
        "divergences": {"diverging": noise > 3},
    }
    for name, fault in faults.items():
        checks = convergence.check_trajectories([sound, sound | fault])
        assert [check.name for check in checks if check.is_problem] == [name]


@pytest.mark.filterwarnings("ignore::FutureWarning")  # ArviZ's own
def test_arviz_finds_the_samplers_statistics():
    fit = bm.Coin().fit(heads=6, trials=10, method="pymc", random_seed=1)
    _, found = az.diagnose(fit.idata, show_diagnostics=False, return_diagnostics=True)
    assert found["treedepth"]["n_max"] == 0
    lowest = found["bfmi"]["bfmi_values"].min()
    assert f"{lowest:.2f}" in fit.diagnose().table().loc["BFMI", "message"]
