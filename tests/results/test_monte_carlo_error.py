"""Stated errors, against ArviZ and against the scatter over seeds."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import bayesmodels as bm
from bayesmodels.core.marginals import SampledMarginal
from bayesmodels.diagnostics.monte_carlo import error_of_ratio
from bayesmodels.engine.posteriors import ExactPosterior
from bayesmodels.errors import OptionError

pytestmark = pytest.mark.filterwarnings("ignore::bayesmodels.SamplingWarning")  # of short chains

GAPPED = np.random.default_rng(0).multivariate_normal([0.6, 0.3], [[1, 0.6], [0.6, 1]], 40)
WHOLE = GAPPED.copy()
GAPPED[:8, 0] = GAPPED[8:20, 1] = np.nan
PRIOR = "NormalInverseWishart(0, 1, 4, 1)"


@pytest.fixture(scope="module")
def sampled():
    fit = bm.Gaussian(PRIOR).fit(GAPPED, draws=250, random_seed=1)
    assert fit.method == "gibbs"
    return fit


def autoregressions(rate, rng, runs=300):
    """Each column is 4 chains of 500 draws of a standard normal."""
    noise = rng.normal(size=(4, 700, runs)) * np.sqrt(1 - rate**2)
    return signal.lfilter([1], [1, -rate], noise, axis=1)[:, 200:].reshape(-1, runs)


@pytest.mark.parametrize("rate", [-0.3, 0, 0.9])
def test_errors_are_calibrated_whatever_the_autocorrelation(rate, rng):
    marginal = SampledMarginal(autoregressions(rate, rng))
    assert np.std(marginal.mean() / marginal.mcse_mean(4)) == pytest.approx(1, abs=0.12)
    value, error = marginal.probability(-0.5, 1, 4)
    truth = stats.norm.cdf(1) - stats.norm.cdf(-0.5)
    assert np.std((value - truth) / error) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("rate", [0, 0.9])
@pytest.mark.parametrize("truth", [1e-9, 1e-3, 5e-3, 2e-2])
def test_two_errors_cover_a_rare_event_even_if_no_draw_shows_it(rate, truth, rng):
    marginal = SampledMarginal(autoregressions(rate, rng, 200))
    value, error = marginal.probability(stats.norm.isf(truth), None, 4)
    assert value.min() > 0
    assert np.mean(abs(value - truth) < 2 * error) > 0.88


def test_the_error_of_a_ratio_allows_for_what_its_terms_share(rng):
    bottom = np.exp(autoregressions(0.7, rng, 1000))
    top = bottom * (0.8 + 0.1 * autoregressions(0.7, rng, 1000))
    gaps = top.mean(axis=0) / bottom.mean(axis=0) - 0.8
    assert np.std(gaps / error_of_ratio(top, bottom, 4)) == pytest.approx(1, abs=0.12)


def test_an_error_follows_the_units(rng):
    draws = autoregressions(0.5, rng, 2)
    small, usual = (SampledMarginal(draws * unit).mcse_mean(4) for unit in (1e-200, 1))
    np.testing.assert_allclose(small * 1e200, usual)


def test_the_error_of_a_mean_is_that_of_arviz(sampled):
    theirs = az.summary(sampled.idata, round_to="none")["mcse_mean"]
    ours = sampled.compare()["mcse_mean"]
    np.testing.assert_allclose(ours, theirs[ours.index], rtol=1e-9)


def test_a_mean_that_is_exact_has_no_error_and_one_that_does_not_exist_nan():
    table = bm.Gaussian().fit([1.0, 2.0, 4.0]).compare()
    assert table["mcse_mean"].tolist() == [0, 0]
    assert bm.Gaussian("Jeffreys").fit([1.0, 2.0]).compare()["mcse_mean"].isna().any()
    assert np.isnan(SampledMarginal(np.arange(8.0), order=1).mcse_mean(2))


def test_probabilities_carry_their_errors(sampled):
    events = (sampled.idata.posterior["mu"] > 0.4).astype(float)
    both = sampled.probability("mu", above=0.4)
    assert type(both) is pd.Series
    np.testing.assert_allclose(both, events.mean(["chain", "draw"]))
    np.testing.assert_allclose(both.standard_error, az.mcse(events))
    one = pickle.loads(pickle.dumps(sampled.probability("mu[1]", above=0.4)))  # noqa: S301
    assert (one, one.standard_error) == (both["mu[1]"], both.standard_error["mu[1]"])


def test_only_the_range_of_a_parameter_makes_a_sampled_probability_certain(sampled):
    never, always = (sampled.probability("mu[0]", above=value) for value in (50, -50))
    assert (never, always) == (0.5 / 1000, 1 - 0.5 / 1000)
    assert never.standard_error == always.standard_error >= 1.5 / 1000
    positive = sampled.probability("cov[0, 0]", above=0)
    assert (positive, positive.standard_error) == (1, 0)
    assert sampled.probability("cov[0, 0]", below=0) == 0


def test_an_exact_fit_has_errors_only_where_it_uses_draws():
    fit = bm.Gaussian(PRIOR).fit(WHOLE, random_seed=1)
    found = fit.probability("cov", above=0.6)
    binomial = np.sqrt(found * (1 - found) / 4000) * [0, 1, 1, 0]
    np.testing.assert_allclose(found.standard_error, binomial, rtol=0.1)
    row = bm.Coin().fit(heads=[3, 6], trials=9, groups=[0, 1]).contrast("theta", rope=(-0.1, 0.1))
    assert row[["p_greater_se", "p_rope_se"]].to_numpy().tolist() == [[0, 0]]
    study = bm.sensitivity(fit, [PRIOR], above={"cov[0, 1]": 0.6, "mu[0]": 0.6}).table()
    assert study["probability_se"].dropna().tolist() == [0, found.standard_error["cov[0, 1]"]]
    assert not study["mcse_mean"].any()


def test_a_contrast_from_draws_has_errors(sampled):
    mu = sampled.idata.posterior["mu"].to_numpy()
    difference = mu[..., 0] - mu[..., 1]
    row = sampled.contrast("mu", rope=(-0.1, 0.3)).iloc[0]
    assert row["p_greater_se"] == pytest.approx(az.mcse(1.0 * (difference > 0)))
    assert row["p_rope_se"] == pytest.approx(az.mcse(1.0 * (abs(difference - 0.1) < 0.2)))
    apart = bm.Gaussian(PRIOR).fit(WHOLE + np.array([99, 0]), random_seed=1)
    row = apart.contrast("mu", rope=(-0.1, 0.1)).iloc[0]
    assert (row["p_greater"], row["p_rope"]) == (1 - 0.5 / 4000, 0.5 / 4000)


def scatter_over_error(pairs):
    values, errors = np.transpose(pairs)
    return values.std(ddof=1) / np.sqrt(np.mean(errors**2))


def test_a_networks_errors_match_the_scatter_over_seeds():
    table = pd.DataFrame({"a": [0, 1, None, None, 1], "b": [0, 1, 1, 0, None]}, dtype="Int64")
    queries, evidences = [], []
    table["c"] = [0, 1, 1, 1, 0]
    model = bm.BayesNetwork([("a", "b"), ("b", "c")])
    for seed in range(40):
        fit = model.fit(table, draws=100, chains=2, random_seed=seed)
        row = fit.query("a", {"b": 1}, None).iloc[0]
        queries.append((row["probability"], row["probability_se"]))
        chance = fit.evidence_probability({"b": 1})
        evidences.append((chance, chance.standard_error))
    assert scatter_over_error(queries) == pytest.approx(1, abs=0.3)
    assert scatter_over_error(evidences) == pytest.approx(1, abs=0.3)
    logged = fit.evidence_probability({"b": 1}, log=True)
    assert logged.standard_error == pytest.approx(chance.standard_error / chance)
    assert not model.fit(table.dropna()).query("a")["probability_se"].any()


def test_a_tipping_points_error_matches_its_distance_from_the_exact_one(monkeypatch):
    def point(seed, level=0.9):
        fit = bm.Coin().fit(heads=14, trials=18, draws=250, random_seed=seed)
        return bm.tipping_point(fit, "theta", above=0.5, level=level)

    exact = point(0)
    assert exact.standard_error == 0
    from_draws = property(lambda self: {"theta": SampledMarginal(self.draws["theta"])})
    monkeypatch.setattr(
        ExactPosterior, "marginals", from_draws
    )  # a sampler that needs no compiling
    scores = [(each - exact) / each.standard_error for each in map(point, range(20))]
    assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1, abs=0.4)
    with pytest.raises(OptionError, match="1,000 draws cannot tell"):
        point(0, level=0.9999)
