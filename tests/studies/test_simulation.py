import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.errors import OptionError, UndefinedError
from bayesmodels.models.coin.family import BetaPosterior
from tests.support import texts


def assert_near(row, **expected):
    for name, value in expected.items():
        assert abs(row[name] - value) <= 4 * row[f"{name}_se"] + 1e-12, name


def test_a_coin_against_the_binomial_sum():
    study = bm.simulate(
        bm.Coin("Beta(2, 2)"), truth={"theta": 0.2}, sizes=[10, 100], repeats=20_000, random_seed=1
    )
    table, heads = study.table(), np.arange(11)
    chances, mle = stats.binom.pmf(heads, 10, 0.2), heads / 10
    wald = abs(mle - 0.2) <= 1.96 * np.sqrt(mle * (1 - mle) / 10)
    credible = abs(stats.beta.cdf(0.2, heads + 2, 12 - heads) - 0.5) <= 0.475
    assert_near(
        table.loc[(10, "mle", "theta")], bias=0, variance=0.016, mse=0.016, coverage=chances @ wald
    )
    assert_near(
        table.loc[(10, "mean", "theta")],
        bias=4 / 14 - 0.2,
        variance=1.6 / 196,
        coverage=chances @ credible,
    )
    assert table.loc[(100, "map", "theta"), "cramer_rao"] == pytest.approx(0.0016)
    assert all(
        word in texts(study.plot()) for word in ("Consistent", "unbiased", "Efficient", "normal")
    )


def test_a_gaussian_against_theory():
    table = bm.simulate(bm.Gaussian(), {"mu": 1e6, "sigma": 2}, [1, 5], 10_000, 1).table()
    assert_near(table.loc[(5, "mle", "sigma")], bias=2 * stats.chi.mean(4) / 5**0.5 - 2)
    assert_near(
        table.loc[(5, "mle", "mu")],
        variance=0.8,
        coverage=1 - 2 * stats.t.sf(1.959964 * 0.8**0.5, 4),
    )
    assert_near(table.loc[(5, "mean", "mu")], coverage=0.95)
    assert table.loc[(5, "mle", "sigma"), "cramer_rao"] == pytest.approx(0.4)
    assert table.loc[1, "undefined"].tolist() == [0, 10_000, 10_000, 10_000, 10_000, 10_000]


def test_replicates_with_no_estimate_are_counted():
    table = bm.simulate(bm.Coin("Jeffreys"), {"theta": 0.1}, [5], 4000, 1).table()
    assert table.loc[(5, "map", "theta"), "undefined"] / 4000 == pytest.approx(0.9**5, abs=0.03)


def test_a_fit_lends_its_design(rng):
    fit = bm.Gaussian(covariance="shared").fit(rng.normal(size=40), groups=["a"] * 30 + ["b"] * 10)
    table = bm.simulate(fit, {"sigma": 2}, [40], 300, 1).table().loc[(40, "mle")]
    assert table["cramer_rao"].tolist() == pytest.approx([4 / 30, 4 / 10, 4 / 80])
    assert_near(table.loc["mu[b]"], bias=0, variance=0.4)


@pytest.mark.parametrize(
    ("truth", "message"),
    [({"theta": 2}, "outside"), ({"thet": 0.5}, "Did you mean"), ({}, "no value")],
)
def test_a_bad_truth_is_named(truth, message):
    with pytest.raises(OptionError, match=message):
        bm.simulate(bm.Coin(), truth, [5], 10)


@pytest.mark.parametrize(
    ("model", "method", "repeats"),
    [
        (bm.Gaussian("NormalInverseGamma(0, 1, 3, 2)"), "exact", 1000),
        (bm.Coin("Beta(2, 5)"), "exact", 1000),
        (bm.Coin("Normal(0.5, 0.2)"), "pymc", 100),
    ],
)
def test_both_methods_are_calibrated(model, method, repeats):
    ranks = bm.calibrate(model, size=8, repeats=repeats, random_seed=1, method=method, n_jobs=1)
    assert ranks.ok
    assert "log likelihood" in texts(ranks.plot())


@pytest.mark.parametrize(
    "mistake",
    [lambda a, b: (2 * a, 2 * b), lambda a, b: (a + 1, b), lambda a, b: (a * 0 + 1, b * 0 + 1)],
    ids=["narrow", "shifted", "ignores the data"],
)
def test_a_wrong_posterior_fails_calibration(mistake, monkeypatch):
    def sample(self, size, rng):
        parameters = mistake(self.alpha, self.beta) if size > 1 else (self.alpha, self.beta)
        return {"theta": rng.beta(*parameters, (size, 1, 1))}

    monkeypatch.setattr(BetaPosterior, "sample", sample)
    assert not bm.calibrate(bm.Coin(), size=8, repeats=500, random_seed=1).ok


def test_calibration_needs_a_proper_prior():
    with pytest.raises(UndefinedError, match="improper"):
        bm.calibrate(bm.Gaussian())
    assert not bm.calibrate(bm.Coin(), fit_prior="Beta(20, 20)", random_seed=1).ok


def test_a_truth_is_matched_by_label(rng):
    fit = bm.Gaussian().fit(pd.DataFrame(rng.normal(size=(9, 2)), columns=["u", "v"]))
    truth = {"mu": {"v": 0, "u": 0}, "cov": pd.DataFrame([[9, 0], [0, 1]], ["v", "u"], ["v", "u"])}
    bounds = bm.simulate(fit, truth, [10], 5, 1).table().loc[(10, "mle"), "cramer_rao"]
    assert bounds[["mu[u]", "mu[v]"]].tolist() == pytest.approx([0.1, 0.9])
