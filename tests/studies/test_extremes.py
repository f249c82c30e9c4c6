"""Studies keep their digits in any units, and under vague or very strong priors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesmodels as bm
from bayesmodels.errors import LimitError, PriorError
from bayesmodels.priors import Beta, Gamma, LogNormal, Mixture

shapes = st.floats(1e-4, 2)


@pytest.mark.parametrize("kind", ["difference", "ratio", "odds_ratio"])
@pytest.mark.parametrize("heads", [0, 20])
@pytest.mark.parametrize(
    "prior", ["Beta(0.001, 0.001)", "Mixture([0.5, 0.5], [Beta(0.001, 0.001), Beta(1, 1)])"]
)
def test_equal_coins_under_a_vague_prior(prior, heads, kind):
    row = bm.Coin(prior).fit(heads=[heads] * 2, trials=20).contrast("theta", kind=kind).iloc[0]
    assert row["p_greater"] == pytest.approx(0.5, abs=1e-4)
    assert row["median"] == pytest.approx(float(kind != "difference"), abs=0.02)


@given(shapes, shapes, st.floats(-30, 30))
def test_the_ratio_of_two_rates_is_a_beta_prime(first, second, log_unit):
    exposure = np.exp(log_unit) * np.array([1, 3])
    fit = bm.Poisson(Gamma([first, second], 1e-20)).fit([0, 0], exposure=exposure, groups=[0, 1])
    row = fit.contrast("rate", kind="ratio", rope=(0.5, 2)).iloc[0]
    ratio = stats.betaprime(first, second, scale=3)
    assert row["p_greater"] == pytest.approx(ratio.sf(1), abs=5e-3)
    assert row["p_rope"] == pytest.approx(ratio.cdf(2) - ratio.cdf(0.5), abs=5e-3)


def test_no_events_twice():
    fit = bm.Poisson("Gamma(0.001, 0.001)").fit([0, 0], groups=["a", "b"])
    assert fit.contrast("rate")["p_greater"].item() == pytest.approx(0.5, abs=1e-6)


def test_categories_that_were_never_seen():
    fit = bm.Categorical("Dirichlet([0.001, 0.003, 1])").fit(counts={"a": 0, "b": 0, "c": 9})
    assert fit.contrast("p", "a", "b")["p_greater"].item() == pytest.approx(0.25, abs=1e-4)
    network = bm.BayesNetwork([("u", "v")], "BDeu(0.004)").fit({"u": [0, 1, 2], "v": [1, 1, 0]})
    assert network.contrast("p_v", "u=0", "u=1")["p_greater"].tolist() == pytest.approx([0.5] * 2)


def test_draws_that_round_to_a_tie_give_no_probability():
    prior = "Mixture([0.5, 0.5], [Dirichlet(0.001), Dirichlet(0.002)])"
    row = bm.Categorical(prior).fit(counts=[0, 0, 9]).contrast("p", 0, 1).iloc[0]
    assert np.isnan(row["p_greater"])
    assert "round to a tie" in row["note"]


@pytest.mark.parametrize("exposure", [1e-13, 1, 1e13])
def test_a_tipping_point_in_any_unit_of_exposure(exposure):
    point = bm.tipping_point(bm.Poisson().fit([30], exposure=exposure), "rate", above=10 / exposure)
    assert point / exposure == pytest.approx(12.66, abs=0.01)
    assert "units of exposure" in point.message


def test_the_distance_of_a_much_narrower_posterior():
    study = bm.sensitivity(bm.Coin().fit(heads=6, trials=10), ["Beta(1e6, 1e6)"])
    assert study.table()["distance"].item() == pytest.approx(0.7225, abs=1e-3)


@given(st.floats(-3, 9), st.floats(-3, 9), st.floats(0.05, 0.95))
def test_distance_against_a_fine_grid(first, second, mean):
    priors = Beta(mu=0.5, nu=10**first), Beta(mu=mean, nu=10**second)
    own, other = (stats.beta(each.alpha + 6, each.beta + 4) for each in priors)
    grid = np.concatenate([each.ppf(np.linspace(0, 1, 3001)) for each in (own, other)])
    table = bm.sensitivity(bm.Coin(priors[0]).fit(heads=6, trials=10), priors[1:]).table()
    assert table["distance"].item() == pytest.approx(
        abs(own.cdf(grid) - other.cdf(grid)).max(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("fit", "prior"),
    [
        (bm.Coin("Beta(0.001, 0.001)").fit(heads=20, trials=20), "Beta({0}, {0})"),
        (bm.Poisson("Gamma(0.001, 0.001)").fit([0, 0]), "Gamma({0}, {0})"),
    ],
    ids=["coin", "rate"],
)
def test_distances_between_vague_priors(fit, prior):
    """Near the edge, the two distribution functions are u and u squared."""
    table = bm.sensitivity(fit, [prior.format(each) for each in (0.001, 0.002)]).table()
    assert table["distance"].tolist() == pytest.approx([0, 0.25], abs=2e-3)


@pytest.mark.parametrize("trials", [1e9, 1e15])
def test_bayes_factors_of_very_many_observations(trials):
    excess = round(trials**0.5)
    score = excess / (trials / 4) ** 0.5
    coin = bm.Coin().fit(heads=[trials / 2 + excess] * 2, trials=trials)
    expected = -stats.norm.logpdf(score) + np.log(0.5 / trials**0.5)
    assert bm.bayes_factor(coin, {"theta[0]": 0.5}).log == pytest.approx(expected, abs=1e-6)
    assert bm.bayes_factor(coin, {"theta": 0.5}).log == pytest.approx(2 * expected, abs=1e-6)
    rate = bm.Poisson("Exponential(1)").fit([trials / 4 + excess], exposure=trials / 4)
    expected = -1 - stats.norm.logpdf(score) + np.log(2 / trials**0.5)
    assert bm.bayes_factor(rate, {"rate": 1}).log == pytest.approx(expected, abs=1e-3)


def test_a_bayes_factor_that_rounding_would_drown_is_refused():
    with pytest.raises(LimitError, match="difference of log likelihoods"):
        bm.bayes_factor(bm.Categorical().fit(counts=[3e14] * 3), {"p": 1 / 3})


def test_the_evidence_of_a_very_strong_prior():
    assert bm.Coin("Beta(1e15, 1e15)").fit([1, 0, 1]).log_evidence == pytest.approx(np.log(1 / 8))
    assert bm.Poisson("Gamma(2e15, 1e15)").fit([3]).log_evidence == pytest.approx(
        stats.poisson.logpmf(3, 2)
    )
    assert bm.Categorical("Dirichlet(1e15)").fit(list("abc")).log_evidence == pytest.approx(
        np.log(1 / 27)
    )


def test_a_grid_over_the_weight_of_a_mixture():
    grid = bm.prior_grid("Mixture([w, 1 - w], [Beta(40, 10), Beta(1, 1)])", w=[0, 0.5, 1])
    study = bm.sensitivity(bm.Coin().fit(heads=14, trials=30), grid, above={"theta": 0.5})
    weights = np.exp([special.betaln(54, 26) - special.betaln(40, 10), special.betaln(15, 17)])
    between = np.average([0.999267, 0.360050], weights=weights)
    assert study.table()["probability"].tolist() == pytest.approx(
        [0.360050, between, 0.999267], abs=1e-6
    )


SLEEP = np.array([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
VAGUE = ["Gamma(0.001, 0.001)", "InverseGamma(0.001, 0.001)", "InverseGamma(1e-6, 1e-6)"]


@pytest.mark.parametrize("prior", VAGUE)
def test_a_vague_prior_on_a_rate_is_all_but_its_reciprocal(prior):
    """Its median may be 1e298, which must not become a chain's start."""
    row = bm.Poisson(prior).fit([3, 5], method="pymc", random_seed=1).compare().iloc[0]
    assert row["map"] == pytest.approx(3.5, abs=0.01)
    assert row["mean"] == pytest.approx(4, abs=0.15)


@pytest.mark.parametrize("prior", VAGUE)
def test_a_vague_prior_on_a_scale_is_all_but_its_reciprocal(prior):
    fit = bm.Gaussian({"mu": "Normal(0, 1e4)", "sigma": prior}).fit(SLEEP, draws=0)
    assert fit.map["sigma"] == pytest.approx(SLEEP.std() * np.sqrt(10 / 11), rel=1e-3)


def test_a_vague_prior_in_one_group_leaves_the_spike_of_another_to_be_found():
    spike = LogNormal([0, np.log(50)], [1000, 1e-3])
    prior = Mixture([0.5, 0.5], [LogNormal(0, [1000, 3]), spike])
    fit = bm.Poisson(prior).fit([8, 30], groups=["a", "b"], draws=0)
    np.testing.assert_allclose(fit.compare()["map"], [7, 50], rtol=1e-3)


@pytest.mark.parametrize("prior", ["Gamma(0.001, 0.001)", "Gamma(0.5, 0.5)", "Weibull(0.5, 1)"])
def test_a_pole_at_no_heterogeneity_leaves_no_map(prior):
    table = bm.HierarchicalGaussian({"tau": prior}).fit(SLEEP, se=0.3, draws=0).compare()
    assert table["map"].isna().all()
    assert table["note"].str.contains("unbounded at tau = 0").all()
    assert table.loc["tau", "mle"] == pytest.approx(np.sqrt(SLEEP.var() - 0.3**2))


@pytest.mark.parametrize(
    "fit",
    [
        bm.Poisson("Gamma(0.001, 0.001)").fit([0]),
        bm.Coin("Beta(0.001, 0.001)").fit(heads=0, trials=5),
    ],
)
def test_a_figure_holds_a_mean_that_lies_outside_the_interval(fit):
    row, figure = fit.compare().iloc[0], fit.plot()
    figure.draw_without_rendering()
    assert row["eti95_ub"] < row["mean"] < figure.axes[0].get_xlim()[1]


def test_shares_that_round_to_zero_give_no_odds_ratio():
    fit = bm.Categorical("Dirichlet(0.001)").fit(counts={"a": 5, "b": 0, "c": 0}, random_seed=1)
    table = fit.contrast("p", kind="odds_ratio", rope=(0.5, 2))
    assert table[["median", "p_rope"]].isna().all(axis=None)
    assert table["note"].str.contains("round to the end").all()
    np.testing.assert_allclose(table["p_greater"], [1, 1, 0.5], atol=1e-4)


HALVES = {"mu": "ConditionalNormal(0, 1)", "variance": "InverseGamma(2, 2)"}


def test_one_prior_has_one_curve_however_it_is_written():
    joint, halves = (
        bm.bayes_factor(
            bm.Gaussian(prior, "shared").fit(SLEEP, groups=list("aaaaabbbbb")), {"mu[a]": 0}
        ).curve([1e-4, 1, 4])["bayes_factor"]
        for prior in ("NormalInverseGamma(0, 1, 2, 2)", HALVES)
    )
    np.testing.assert_allclose(halves, joint)
    assert joint.iloc[0] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("prior", "values", "null"),
    [
        (HALVES, SLEEP, {"sigma": 1}),
        ("NormalInverseGamma(0, 1, 2, 2)", SLEEP, {"mu": 0, "sigma": 1}),
        ("NormalInverseWishart(0, 1, 6, 3)", np.c_[SLEEP, SLEEP[::-1]], {"cov": [1, 0, 0, 1]}),
    ],
)
def test_a_curve_never_widens_another_parameter(prior, values, null):
    with pytest.raises(PriorError, match="no one width"):
        bm.bayes_factor(bm.Gaussian(prior).fit(values), null).curve()


@pytest.mark.parametrize("prior", [{"A": "Dirichlet(1)"}, {"B": "Dirichlet(2)"}])
def test_the_curve_of_a_node_is_that_of_a_coin(prior):
    data = {"A": list("xxxxxxxy"), "B": list("uvuvuvuu")}
    node = bm.bayes_factor(bm.BayesNetwork([("A", "B")], prior).fit(data), {"p_A[x]": 0.5})
    coin = bm.bayes_factor(bm.Coin().fit(heads=7, trials=8), {"theta": 0.5})
    np.testing.assert_allclose(node.curve()["bayes_factor"], coin.curve()["bayes_factor"])
