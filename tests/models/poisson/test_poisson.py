import numpy as np
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.errors import DataError


def test_asthma_deaths():
    model = bm.Poisson("Gamma(3, 5)")
    assert model.fit(3, exposure=2).probability("rate", above=1) == pytest.approx(0.3007, abs=1e-4)
    fit = model.fit([10, 20], exposure=[5, 15])
    assert fit.probability("rate", above=1) == pytest.approx(0.9285, abs=1e-4)
    assert fit.log_predictive(4, exposure=3) == pytest.approx(stats.nbinom.logpmf(4, 33, 25 / 28))
    with pytest.raises(DataError, match="exposure"):
        fit.update([1])


def test_no_events_under_jeffreys():
    rate = bm.Poisson().fit([0, 0]).compare().loc["rate"]
    assert (rate["mle"], rate["mean"]) == (0, 0.25)
    assert "unbounded at 0" in rate["note"]
    for data, message in [({"data": [1.5]}, r"1\.5"), ({"data": [1], "exposure": 0}, "positive")]:
        with pytest.raises(DataError, match=message):
            bm.Poisson().fit(**data)


def test_a_list_of_counts_keeps_its_order_and_its_exposure():
    model = bm.Poisson("Gamma([100, 1], [1, 1])")
    fit = model.fit([5, 5], groups=["treated", "control"], exposure=1)
    assert fit.compare()["mean"].to_dict() == {"rate[treated]": 52.5, "rate[control]": 3}
    with pytest.raises(bm.BayesModelsError, match="had an exposure"):
        fit.log_predictive([5])


def test_a_missing_count_has_the_density_one():
    assert bm.Poisson().fit([3, 1]).log_predictive([np.nan, 0]).tolist() == pytest.approx(
        [0, 4.5 * np.log(2 / 3)]
    )
