import arviz as az
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import bayesmodels as bm
from bayesmodels.errors import UndefinedError
from tests.support import texts

SCHOOLS = {
    "data": [28, 8, -3, 7, -1, 1, 18, 12],
    "se": [15, 10, 16, 11, 9, 11, 10, 18],
    "groups": list("ABCDEFGH"),
}
TRIALS = np.tile([12, 20, 31, 45], 6)
HEADS = stats.betabinom.ppf((np.arange(24) * 7 % 24 + 0.5) / 24, TRIALS, 2, 9)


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


def test_new_estimates_must_name_their_groups():
    fit = bm.HierarchicalGaussian().fit([1, 5, 9], se=1, draws=0)
    with pytest.raises(bm.BayesModelsError, match="new groups"):
        fit.update([2, 3, 4], se=1)
