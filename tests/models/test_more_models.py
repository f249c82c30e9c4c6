import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import bayesmodels as bm
from bayesmodels.errors import DataError, OptionError, UndefinedError
from tests.support import r_data, texts

NEWCOMB = r_data("MASS", "newcomb")["dat"]
SCHOOLS = {
    "data": [28, 8, -3, 7, -1, 1, 18, 12],
    "se": [15, 10, 16, 11, 9, 11, 10, 18],
    "groups": list("ABCDEFGH"),
}
TRIALS = np.tile([12, 20, 31, 45], 6)
HEADS = stats.betabinom.ppf((np.arange(24) * 7 % 24 + 0.5) / 24, TRIALS, 2, 9)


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


def test_labels_equal_counts():
    labels, counts = (
        bm.Categorical().fit(list("abacab")),
        bm.Categorical().fit(counts={"c": 1, "a": 3, "b": 2}),
    )
    pd.testing.assert_frame_equal(
        labels.compare().iloc[:, :8], counts.compare().iloc[:, :8].sort_index()
    )
    assert labels.update(["d"]).compare().loc["p[d]", "mean"] == pytest.approx(2 / 11)
    assert counts.update(counts=[1, 0, 0]).mle["p"].sel(category="c") == pytest.approx(2 / 7)
    assert labels.log_predictive("a") == pytest.approx(np.log(4 / 9))
    expected = stats.dirichlet_multinomial.pmf([3, 2, 1], [1, 1, 1], 6) / stats.multinomial.pmf(
        [3, 2, 1], 6, [1 / 3] * 3
    )
    assert bm.bayes_factor(labels, {"p": 1 / 3}) == pytest.approx(expected)
    table = pd.DataFrame({"yes": [3, 1], "no": [1, 3]}, ["treated", "control"])
    assert bm.Categorical().fit(counts=table).mle["p"].sel(group="control", category="no") == 0.75


def test_newcomb_is_better_told_by_students_t():
    robust, plain = (
        bm.RobustGaussian().fit(NEWCOMB, random_seed=1),
        bm.Gaussian().fit(NEWCOMB, random_seed=1),
    )
    assert robust.compare()["mle"].to_dict() == pytest.approx(
        {"mu": 27.486780, "sigma": 4.509657}, abs=1e-6
    )
    assert robust.max_log_likelihood == pytest.approx(
        stats.t.logpdf(NEWCOMB, 4, 27.486780, 4.509657).sum()
    )
    with pytest.warns(UserWarning, match="Pareto"):
        assert az.compare({"plain": plain.idata, "robust": robust.idata}).index[0] == "robust"
    moved = bm.RobustGaussian().fit(NEWCOMB * 1e-8 + 1e-3, draws=0).compare()
    np.testing.assert_allclose((moved["map"] - [1e-3, 0]) * 1e8, robust.compare()["map"], rtol=1e-6)
    assert "posterior" in texts(robust.plot())


def test_ties_leave_a_t_without_an_mle():
    table = (
        bm.RobustGaussian(prior={"sigma": "LogNormal(0, 1)"}).fit([5] * 9 + [7], draws=0).compare()
    )
    assert table["mle"].isna().all()
    assert table["map"].notna().all()
    with pytest.raises(UndefinedError, match="improper"):
        bm.RobustGaussian().fit([5] * 20 + [7])


def test_the_degrees_of_freedom_can_be_learned():
    model = bm.RobustGaussian(nu="Gamma(2, 0.1)")
    fit = model.fit(NEWCOMB, random_seed=1)
    best = optimize.minimize(
        lambda x: stats.t.nnlf(x, NEWCOMB),
        [2, 27, 4],
        method="Nelder-Mead",
        options={"xatol": 1e-8, "fatol": 1e-12},
    )
    assert fit.compare().loc[["nu", "mu", "sigma"], "mle"].tolist() == pytest.approx(
        best.x, abs=1e-5
    )
    light = model.fit(np.linspace(0, 1, 66), draws=0).compare()
    assert "keeps rising" in light.loc["nu", "note"]
    assert light["mle"].tolist()[:2] == pytest.approx([0.5, np.linspace(0, 1, 66).std()])


def test_the_eight_schools():
    fit = bm.HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)"}).fit(
        **SCHOOLS, draws=4000, random_seed=1
    )
    table = fit.compare()
    assert table.loc[["mu", "tau", "theta[A]"], "mean"].tolist() == pytest.approx(
        [4.41, 3.60, 6.15], abs=0.2
    )
    assert not fit.idata.sample_stats["diverging"].any()
    weights = np.array(SCHOOLS["se"]) ** -2.0
    pooled = np.average(SCHOOLS["data"], weights=weights)
    assert table.loc[["tau", "mu", "theta[C]"], "mle"].tolist() == pytest.approx(
        [0, pooled, pooled]
    )
    assert "MLE on the boundary" in table.loc["tau", "note"]
    pooling = fit.pooling()
    assert pooling.loc["none", "estimate"].tolist() == pytest.approx(SCHOOLS["data"])
    assert pooling.loc[("complete", "B"), "eti95_ub"] == pytest.approx(
        pooled + 1.959964 / weights.sum() ** 0.5
    )
    assert pooling.loc["partial", "estimate"].tolist() == table["mean"].tolist()[:8]
    assert "partial pooling" in texts(fit.plot_shrinkage())
    assert az.loo(fit.idata).pareto_k.max() < 0.7

    def evidence(tau):
        return stats.multivariate_normal.pdf(
            SCHOOLS["data"], None, np.diag(1 / weights + tau**2) + 25
        ) * stats.halfcauchy.pdf(tau, 0, 5)

    assert fit.log_evidence == pytest.approx(
        np.log(integrate.quad(evidence, 0, 500, epsabs=0)[0]), abs=0.01
    )


def test_the_marginal_mle_of_a_meta_analysis():
    """With equal standard errors it has a closed form."""
    estimates = np.array([1.0, 4, -2, 7, 3, 0.5, 9, 2])
    model = bm.HierarchicalGaussian({"mu": "Normal(0, 5e9)", "tau": "HalfCauchy(5e6)"})
    fit = model.fit(estimates[:5] * 1e6, se=1e6, groups=list("abcde"), draws=0).update(
        estimates[5:] * 1e6, se=1e6, groups=list("fgh")
    )
    table = fit.compare().loc[["mu", "tau"]]
    np.testing.assert_allclose(table["mle"] / 1e6, [estimates.mean(), (estimates.var() - 1) ** 0.5])
    assert table.loc["mu", "mle_se"] / 1e6 == pytest.approx((estimates.var() / 8) ** 0.5, rel=1e-5)


def test_a_hierarchical_coin_against_a_grid():
    fit = bm.HierarchicalCoin().fit(heads=HEADS, trials=TRIALS, draws=2500, random_seed=1)
    table = fit.compare()

    def log_posterior(odds, size, prior=1):
        alpha, beta = special.expit(odds) * np.exp(size), special.expit(-odds) * np.exp(size)
        likelihood = sum(
            stats.betabinom.logpmf(*pair, alpha, beta) for pair in zip(HEADS, TRIALS, strict=True)
        )
        return likelihood + prior * (np.log(alpha * beta) - 2.5 * size)

    for estimate, prior in (("map", 1), ("mle", 0)):
        best = optimize.minimize(
            lambda x, prior=prior: -log_posterior(*x, prior),
            [-1, 2],
            method="Nelder-Mead",
            options={"xatol": 1e-8, "fatol": 1e-12},
        )
        alpha, beta = table.loc[["alpha", "beta"], estimate]
        assert [np.log(alpha / beta), np.log(alpha + beta)] == pytest.approx(best.x, abs=1e-5)
    odds, size = np.meshgrid(np.linspace(-2.6, -0.5, 120), np.linspace(0, 12, 300))
    weights = special.softmax(log_posterior(odds, size))
    alpha = special.expit(odds) * np.exp(size)
    assert weights[alpha < table.loc["alpha", "median"]].sum() == pytest.approx(0.5, abs=0.025)
    assert table.loc["theta[1]", "mean"] == pytest.approx(
        (weights * (alpha + HEADS[1]) / (np.exp(size) + 20)).sum(), abs=0.003
    )
    assert "no mean" in table.loc["alpha", "note"]  # under this prior there is none
    assert not fit.idata.sample_stats["diverging"].any()
    assert fit.model.to_pymc(heads=HEADS, trials=TRIALS)["theta"].type.ndim == 1


def test_coins_that_do_not_differ():
    fit = bm.HierarchicalCoin().fit(heads=[10, 10, 11, 9], trials=40, random_seed=1)
    table = fit.compare()
    assert table["mle"].tolist()[:4] == [0.25] * 4
    assert "runs to infinity" in table.loc["alpha", "note"]
    assert not fit.idata.sample_stats["diverging"].any()
    again = fit.update(heads=[0, 20, 0, 0], trials=20, groups=range(4))
    assert again.pooling().loc["none", "estimate"].tolist() == pytest.approx(
        [10 / 60, 0.5, 11 / 60, 9 / 60]
    )
    with pytest.raises(UndefinedError, match="improper"):
        bm.HierarchicalCoin().fit(heads=[0, 5], trials=5)


def test_a_two_arm_trial():
    fit = bm.Coin().fit(heads=[28, 17], trials=[50, 48], groups=["treated", "control"])
    row = fit.contrast("theta", rope=(-0.05, 0.05)).loc["theta[treated] - theta[control]"]
    treated, control = stats.beta(29, 23), stats.beta(18, 32)

    def below(shifted):
        return integrate.quad(lambda t: control.pdf(t) * treated.cdf(shifted(t)), 0, 1)[0]

    assert row["p_greater"] == pytest.approx(1 - below(lambda t: t), abs=1e-8)
    assert row["p_rope"] == pytest.approx(
        below(lambda t: t + 0.05) - below(lambda t: t - 0.05), abs=1e-8
    )
    assert below(lambda t: t + row["eti95_lb"]) == pytest.approx(0.025, abs=1e-8)
    assert (row["mle"], row["mean"]) == pytest.approx(
        (28 / 50 - 17 / 48, treated.mean() - control.mean())
    )
    ratio = fit.contrast("theta", "treated", "control", kind="ratio").iloc[0]
    assert below(lambda t: t * ratio["median"]) == pytest.approx(0.5, abs=1e-8)
    assert fit.contrast("theta", kind="odds_ratio")["mle"].item() == pytest.approx(
        stats.fisher_exact([[28, 22], [17, 31]]).statistic
    )
    with pytest.raises(DataError, match="Did you mean 'control'"):
        fit.contrast("theta", "treated", "Control")


def test_dependent_groups_are_contrasted_from_draws(rng):
    values, groups = rng.normal(size=20) + np.repeat([0.8, 0], 10), np.repeat(["a", "b"], 10)
    fit = bm.Gaussian(covariance="shared").fit(values, groups=groups, draws=20_000, random_seed=1)
    expected = stats.ttest_ind(values[:10], values[10:], alternative="less")
    assert fit.contrast("mu")["p_greater"].item() == pytest.approx(expected.pvalue, abs=0.004)
    with pytest.raises(OptionError, match="positive"):
        fit.contrast("mu", kind="ratio")


def test_a_list_of_counts_keeps_its_order_and_its_exposure():
    model = bm.Poisson("Gamma([100, 1], [1, 1])")
    fit = model.fit([5, 5], groups=["treated", "control"], exposure=1)
    assert fit.compare()["mean"].to_dict() == {"rate[treated]": 52.5, "rate[control]": 3}
    with pytest.raises(bm.BayesModelsError, match="had an exposure"):
        fit.log_predictive([5])


def test_new_estimates_must_name_their_groups():
    fit = bm.HierarchicalGaussian().fit([1, 5, 9], se=1, draws=0)
    with pytest.raises(bm.BayesModelsError, match="new groups"):
        fit.update([2, 3, 4], se=1)


def test_a_missing_count_has_the_density_one():
    assert bm.Poisson().fit([3, 1]).log_predictive([np.nan, 0]).tolist() == pytest.approx(
        [0, 4.5 * np.log(2 / 3)]
    )
