import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

import bayesmodels as bm
from bayesmodels.errors import DataError, OptionError, PriorError
from bayesmodels.priors import as_prior
from tests.support import assert_same_posterior

both_methods = pytest.mark.parametrize("method", ["exact", "pymc"])


def row(prior=None, heads=6, trials=10, **options):
    return (
        bm.Coin(prior).fit(heads=heads, trials=trials, random_seed=1, **options).compare().iloc[0]
    )


def test_six_heads_in_ten_under_a_normal_prior():
    theta = row("Normal(0.5, 0.1)", draws=10_000)
    assert theta["mle"] == pytest.approx(0.6, abs=1e-8)
    assert theta["map"] == pytest.approx(0.528639, abs=1e-6)
    assert theta["mean"] == pytest.approx(0.528717, abs=4 * 0.083546 / theta["ess_bulk"] ** 0.5)
    assert theta["sd"] == pytest.approx(0.083546, rel=0.02)
    assert row("Normal(0.6, 0.1)", draws=0)["map"] == pytest.approx(0.6, abs=1e-8)
    assert row(bm.priors.Normal(0.5, 0.1**0.5), draws=0)["map"] == pytest.approx(0.580416, abs=1e-6)


@pytest.mark.parametrize(
    ("prior", "heads", "trials"),
    [
        ("Normal(0.01, 0.001)", 90, 100),  # far from the data
        ("Normal(5, 0.5)", 2, 10),  # nearly all its mass is cut off
        ("Normal(0.3, 1e-7)", 2, 10),
        ("Normal(0.5, 0.1)", 3, 10**9),
        ("Laplace(0.5, 0.05)", 6, 10),  # the mode is the kink
        ("Laplace(0.5, 0.05)", 80, 100),  # the mode lies beyond it
        ("Uniform(0.1, 0.4)", 6, 10),  # the mode is a bound
        ("Uniform(0.1, 0.9)", 6, 10),
    ],
)
def test_awkward_priors_against_quadrature(prior, heads, trials):
    density, theta = as_prior(prior).scipy, row(prior, heads, trials)
    lower, upper = np.clip(
        theta["mean"] + np.array([-14, 14]) * theta["sd"], *np.clip(density.support(), 1e-300, 1)
    )
    grid = np.linspace(lower, upper, 200_001)
    logs = density.logpdf(grid) + stats.binom.logpmf(heads, trials, grid)
    weights = np.exp(logs - logs.max())
    mean = np.average(grid, weights=weights)
    sd = np.average((grid - mean) ** 2, weights=weights) ** 0.5
    assert abs(theta["map"] - grid[logs.argmax()]) < 2e-4 * sd
    assert abs(theta["mean"] - mean) < 4.5 * sd / theta["ess_bulk"] ** 0.5
    assert theta["sd"] == pytest.approx(sd, rel=0.12)
    assert theta["mle"] == pytest.approx(heads / trials, rel=1e-7)
    assert ("MAP on the boundary" in theta["note"]) == (prior == "Uniform(0.1, 0.4)")


def test_evidence_without_a_closed_form():
    fit = bm.Coin("Normal(0.5, 0.4)").fit(heads=6, trials=10, method="pymc", draws=0, random_seed=1)
    prior = stats.truncnorm(-1.25, 1.25, 0.5, 0.4)
    expected = integrate.quad(lambda t: t**6 * (1 - t) ** 4 * prior.pdf(t), 0, 1)[0]
    assert fit.log_evidence == pytest.approx(np.log(expected), abs=1e-3)
    assert 0 < fit.log_evidence_se < 1e-3


@both_methods
def test_no_heads_lies_on_the_boundary(method):
    theta = row(heads=0, trials=3, method=method)
    assert (theta["mle"], theta["map"]) == (0, 0)
    assert np.isnan(theta["mle_se"])
    assert "boundary" in theta["note"]
    assert theta["mean"] == pytest.approx(0.2, abs=0.02 if method == "pymc" else 1e-12)


@pytest.mark.parametrize(
    ("prior", "heads", "edge"), [("Normal(0.1, 0.5)", 0, 0), ("Normal(0.9, 0.5)", 30, 1)]
)
def test_find_map_reports_the_boundary_exactly(prior, heads, edge):
    theta = row(prior, heads, 30, draws=0)
    assert theta["map"] == edge
    assert "MAP on the boundary" in theta["note"]


def test_two_of_ten():
    assert row(heads=2)[["map", "mean"]].tolist() == pytest.approx([0.2, 0.25])


@both_methods
def test_an_unbounded_density_has_no_map(method):
    table = (
        bm.Coin("Jeffreys")
        .fit(heads=[18, 11], trials=[45, 11], method=method, random_seed=1)
        .compare()
    )
    assert table["map"].iloc[0] == pytest.approx(17.5 / 44)
    assert np.isnan(table["map"].iloc[1])
    assert "unbounded at 1" in table["note"].iloc[1]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"data": [0.9, 0.9, 1, 0]}, "0.9"),
        ({"data": ["H", "T"]}, "'H'"),
        ({"data": []}, "empty"),
        ({"data": [np.nan]}, "missing"),
        ({"heads": 11, "trials": 10}, "11 heads in 10"),
        ({"heads": 1.5, "trials": 10}, "1.5"),
        ({"heads": -1, "trials": 10}, "-1"),
        ({"heads": [1, 2], "trials": [3, 4, 5]}, "3 values for 2"),
        ({"heads": 1}, "both counts"),
        ({"data": [1, 0], "groups": ["a"]}, "2 rows but 1"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(DataError, match=message):
        bm.Coin().fit(**data)


def test_bad_arguments_are_named():
    with pytest.raises(OptionError, match="Did you mean 'random_seed'"):
        bm.Coin().fit([1], randomseed=1)
    with pytest.raises(OptionError, match="closed form"):
        row("Normal(0.5, 0.1)", method="exact")
    with pytest.raises(PriorError, match="no mass between 0 and 1"):
        row("Uniform(2, 3)")


def test_leave_one_out_is_over_flips():
    loo = az.loo(bm.Coin().fit(heads=7, trials=10, draws=5000, random_seed=1).idata)
    assert loo.n_data_points == 10
    assert loo.elpd == pytest.approx(-7.061745, abs=0.03)


def test_a_flat_prior_is_never_called_robust():
    fit = bm.Coin().fit(heads=0, trials=3, random_seed=1)
    assert fit.probability("theta", below=0.2) == pytest.approx(0.5904)
    assert fit.refit("Jeffreys").probability("theta", below=0.2) == pytest.approx(
        0.772547, abs=1e-6
    )
    diagnosis = fit.diagnose()
    assert diagnosis.table().loc["prior-data conflict", "status"] == "cannot judge"
    assert "flat prior" in diagnosis.power_scaling.loc["theta", "diagnosis"]


def test_counts_keep_their_order_and_labels():
    fit = bm.Coin("Beta([1, 5], [1, 5])").fit(
        heads=[1, 9], trials=10, groups=["treated", "control"]
    )
    assert fit.compare()["mean"].to_dict() == pytest.approx(
        {"theta[treated]": 2 / 12, "theta[control]": 14 / 20}
    )
    later = fit.update(heads=[4], trials=[4], groups=["control"])
    assert later.mle["theta"].sel(group="control") == pytest.approx(13 / 14)
    with pytest.raises(DataError, match="groups"):
        fit.update(heads=[1, 1], trials=2)


def test_outcomes_by_a_column_of_groups():
    table = pd.DataFrame({"cured": [True, False, True, True], "arm": ["b", "a", "a", "b"]})
    assert bm.Coin().fit(table, groups="arm").mle["theta"].to_series().to_dict() == {
        "a": 0.5,
        "b": 1,
    }


def test_a_mixture_of_betas_stays_exact():
    prior = "Mixture([0.7, 0.3], [Beta(30, 10), Beta(1, 1)])"
    exact = bm.Coin(prior).fit(heads=[5, 14], trials=[12, 20], random_seed=1)
    assert exact.method == "exact"
    evidence = 0
    for (label, theta), heads, trials in zip(
        exact.compare().iterrows(), [5, 14], [12, 20], strict=True
    ):

        def joint(t, power=0, heads=heads, trials=trials):
            return (
                t ** (heads + power)
                * (1 - t) ** (trials - heads)
                * (0.7 * stats.beta.pdf(t, 30, 10) + 0.3)
            )

        def mass(upper=1, power=0):
            return integrate.quad(joint, 0, upper, (power,), epsabs=0)[0]

        grid = np.linspace(0, 1, 1001)
        top = grid[joint(grid).argmax()]
        mode = optimize.minimize_scalar(
            lambda t: -np.log(joint(t)), (top - 1e-3, top, top + 1e-3)
        ).x
        assert theta["map"] == pytest.approx(mode, abs=1e-6), label
        assert theta["mean"] == pytest.approx(mass(power=1) / mass())
        assert mass(theta["eti95_lb"]) / mass() == pytest.approx(0.025)
        evidence += np.log(mass())
    assert exact.log_evidence == pytest.approx(evidence)
    sampled = bm.Coin(prior).fit(heads=[5, 14], trials=[12, 20], method="pymc", random_seed=1)
    assert_same_posterior(sampled.compare(), exact.compare())
