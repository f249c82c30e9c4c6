import arviz as az
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn import mixture, neighbors

import bayesmodels as bm
from bayesmodels.errors import (
    BayesModelsWarning,
    DataError,
    LimitError,
    OptionError,
    PriorError,
    UndefinedError,
)
from bayesmodels.models.kernel import bandwidth
from tests.support import r_data, texts

FAITHFUL = r_data("datasets", "faithful")
TWO_CLUMPS = np.array([0, 1, 2, 10, 11, 12])


@pytest.fixture(scope="module")
def faithful():
    return bm.GaussianMixture(2).fit(FAITHFUL, random_seed=1)


@pytest.mark.parametrize(
    ("covariance", "expected"),
    [
        ("full", -1130.263960),
        ("shared", -1140.186759),
        ("diagonal", -1147.806353),
        ("spherical", -1709.529282),
    ],
)
def test_old_faithful_against_mclust(covariance, expected):
    fit = bm.GaussianMixture(2, covariance).fit(FAITHFUL, draws=0)
    assert fit.max_log_likelihood == pytest.approx(expected, abs=1e-5)
    names = {"shared": "tied", "diagonal": "diag"}
    peer = mixture.GaussianMixture(
        2, covariance_type=names.get(covariance, covariance), reg_covar=0, tol=1e-12, random_state=0
    ).fit(FAITHFUL)
    assert fit.bic == pytest.approx(peer.bic(FAITHFUL))
    np.testing.assert_allclose(
        fit.responsibilities(estimate="mle"),
        peer.predict_proba(FAITHFUL)[:, peer.means_[:, 0].argsort()],
        atol=1e-4,
    )


def test_the_galaxies_have_rival_modes():
    fit = bm.GaussianMixture(3).fit(r_data("MASS", "galaxies")["dat"] / 1000, draws=0)
    assert fit.max_log_likelihood == pytest.approx(-203.1792, abs=1e-4)
    assert len(fit.modes) > 1
    assert "rival mode" in fit.compare()["note"].iloc[0]


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (1e8, 0), (1, 1e9)])
def test_units_change_nothing(scale, offset):
    plain, moved = (
        bm.GaussianMixture(2).fit(each, draws=0)
        for each in (TWO_CLUMPS, TWO_CLUMPS * scale + offset)
    )
    np.testing.assert_allclose((moved.mle["mu"] - offset) / scale, [1, 11], atol=1e-6)
    np.testing.assert_allclose(moved.map["sigma"] / scale, plain.map["sigma"], rtol=1e-6)


def test_the_default_prior_does_not_inflate_a_narrow_component(rng):
    values = np.concatenate([rng.normal(0, 0.01, 100), rng.normal(1000, 10, 100)])
    fit = bm.GaussianMixture(2).fit(values, draws=0)
    np.testing.assert_allclose(
        fit.map["sigma"], [values[:100].std(), values[100:].std()], rtol=0.05
    )


def test_a_collapsed_component_never_wins():
    choice = bm.choose_components([0, 1, 2, 3, 4, 5, 6, 20], range(1, 10), draws=0)
    table = choice.table()
    assert choice.best == 1
    assert table.loc[3:, "bic"].isna().all()
    assert "collapses" in table.loc[8, "note"]
    assert np.isnan(choice.fits[8].mle["sigma"]).all()


@settings(max_examples=12)
@given(
    st.integers(0, 999), st.sampled_from(["full", "shared", "diagonal", "spherical"]), st.booleans()
)
def test_the_objective_never_falls(seed, covariance, gaps):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(60, 2)) + 2.5 * rng.integers(0, 2, (60, 1))
    values[rng.random((60, 2)) < 0.15 * gaps] = np.nan
    fit = bm.GaussianMixture(2, covariance, n_starts=3).fit(values, draws=0)
    assert (fit.history["objective"].groupby("estimate").diff().dropna() > -1e-9).all()
    if np.isfinite(fit.max_log_likelihood):
        assert fit.log_predictive(values, "mle").sum() == pytest.approx(fit.max_log_likelihood)


def test_weights_and_row_order(rng):
    weights = rng.integers(0, 3, len(FAITHFUL))
    repeated = FAITHFUL.loc[FAITHFUL.index.repeat(weights)].sample(frac=1, random_state=0)
    first, second = (
        bm.GaussianMixture(2).fit(FAITHFUL, weights=weights, draws=0),
        bm.GaussianMixture(2).fit(repeated, draws=0),
    )
    np.testing.assert_allclose(
        first.compare()[["mle", "map"]], second.compare()[["mle", "map"]], rtol=1e-6
    )


def test_find_map_confirms_em_and_nuts_keeps_the_labels(faithful):
    table, by_em = faithful.compare(), bm.GaussianMixture(2).fit(FAITHFUL, draws=0).compare()
    assert (abs(table[["mle", "map"]] - by_em[["mle", "map"]]).div(table["sd"], axis=0) < 1e-5).all(
        axis=None
    )
    np.testing.assert_allclose(table["mle_se"], table["sd"], rtol=0.15)
    assert faithful.diagnose().table().loc[["R-hat", "ESS", "divergences"], "status"].eq("ok").all()
    assert (faithful.idata.posterior["mu"].sel(column="eruptions").diff("cluster") > 0).all()
    assert az.loo(faithful.idata).p == pytest.approx(11, abs=2)
    assert faithful.responsibilities().sum().tolist() == pytest.approx([96.8, 175.2], abs=0.2)
    assert "component 1" in texts(faithful.plot_density())
    assert "posterior predictive" in texts(faithful.plot_density("waiting"))
    assert "iteration" in texts(faithful.plot_history())
    assert "weight[0]" in texts(faithful.plot())


def test_switched_labels_are_put_back(faithful, rng):
    family, draws = faithful.data[0].family, faithful.solutions[0].posterior.draws
    swap = rng.random(4000) < 0.5
    switched = {
        name: np.where(swap.reshape(-1, *[1] * (v.ndim - 1)), v[:, :, ::-1], v)
        for name, v in draws.items()
    }
    np.testing.assert_array_equal(
        family.aligned(switched, faithful.solutions[0].point("map").values)["cov"], draws["cov"]
    )


def test_sensitivity_and_saving(faithful, tmp_path):
    table = bm.sensitivity(faithful, {"even": "Dirichlet(200)"}).table()
    assert table.loc[("even", "weight[0]"), "mean"] == pytest.approx((96.8 + 200) / 672, abs=0.003)
    faithful.save(tmp_path / "fit.nc")
    assert bm.load(tmp_path / "fit.nc").responsibilities().equals(faithful.responsibilities())


def test_the_evidence_counts_every_labelling(rng):
    """With few rows, the sum over all assignments of conjugate evidences is exact."""
    values, prior = (
        np.array([-2.1, -1.7, -2.4, -1.2, 1.9, 2.2, 1.5, 2.8]),
        "NormalInverseGamma(0, 0.2, 3, 1)",
    )
    terms = []
    for code in range(2**8):
        first = (code >> np.arange(8)) % 2 == 0
        parts = [
            bm.Gaussian(prior).fit(values[each]).log_evidence
            for each in (first, ~first)
            if each.any()
        ]
        terms.append(
            sum(parts) + special.betaln(2 + first.sum(), 10 - first.sum()) - special.betaln(2, 2)
        )
    fit = bm.GaussianMixture(2, prior={"weight": "Dirichlet(2)", "components": prior}).fit(
        values, draws=0, random_seed=1
    )
    assert fit.log_evidence == pytest.approx(special.logsumexp(terms), abs=0.05)


def test_missing_cells_by_em_and_by_a_direct_optimiser(rng):
    values = FAITHFUL.mask(rng.random(FAITHFUL.shape) < 0.15)
    fit = bm.GaussianMixture(2).fit(values, draws=0)
    problem, best = fit.problems[0], fit.solutions[0].point("mle").values
    target = problem.target(best)  # only for its coordinates, so nothing is compiled
    found = optimize.minimize(
        lambda x: -problem.log_likelihood(target.parameters(x[None]))[0], target.flat("start") + 0.1
    )
    assert -found.fun == pytest.approx(fit.max_log_likelihood, abs=1e-7)
    np.testing.assert_allclose(found.x, target.flat("start"), atol=1e-4)


def test_bic_and_loo_choose_two(rng):
    choice = bm.choose_components(
        np.concatenate([rng.normal(0, 1, 15), rng.normal(9, 1, 15)]), [1, 2], random_seed=1
    )
    assert choice.best == choice.table()["elpd_loo"].idxmax() == 2
    assert "BIC" in texts(choice.plot())


def test_bad_input_is_named():
    with pytest.raises(UndefinedError, match="improper"):
        bm.GaussianMixture(2, prior="Jeffreys").fit(TWO_CLUMPS)
    with pytest.raises(PriorError, match="same prior"):
        bm.GaussianMixture(2, prior={"mu": "Normal([0, 10], 1)"}).fit(TWO_CLUMPS)
    with pytest.raises(DataError, match="fewer rows"):
        bm.GaussianMixture(7).fit(TWO_CLUMPS)
    with pytest.raises(LimitError, match="draws=0"):
        bm.GaussianMixture(8).fit(np.zeros((200_000, 10)))
    with pytest.raises(OptionError, match="Did you mean 'scott'"):
        bm.KernelDensity("scot")


def test_scotts_rule_follows_the_scale():
    assert bm.KernelDensity().fit(TWO_CLUMPS).bandwidth == pytest.approx(3.878333, abs=1e-6)
    for rule in ("scott", "silverman", "loo"):
        plain, scaled = (
            bm.KernelDensity(rule).fit(each).bandwidth for each in (TWO_CLUMPS, TWO_CLUMPS * 1000)
        )
        assert scaled == pytest.approx(1000 * plain)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_the_kernel_density_is_scipys(rule):
    fit, peer = bm.KernelDensity(rule).fit(FAITHFUL), stats.gaussian_kde(FAITHFUL.T, rule)
    np.testing.assert_allclose(fit.log_predictive(FAITHFUL), peer.logpdf(FAITHFUL.T))
    assert fit.log_predictive([np.nan, 60])[0] == pytest.approx(peer.marginal([1]).logpdf(60)[0])
    assert "kernel density" in texts(fit.plot())


def test_the_leave_one_out_bandwidth(rng):
    values = rng.standard_t(4, (40, 1))

    def score(width):
        return sum(
            neighbors.KernelDensity(bandwidth=width)
            .fit(np.delete(values, i, 0))
            .score(values[i : i + 1])
            for i in range(40)
        )

    best = bm.KernelDensity("loo").fit(values).bandwidth
    assert score(best) > max(score(0.98 * best), score(1.02 * best))
    assert (
        bm.KernelDensity("loo").fit(FAITHFUL["waiting"]).bandwidth > 1
    )  # whole minutes, with many ties


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: np.repeat(2.6e6 * np.arange(15), 20) + rng.normal(0, 60, 300),
        lambda rng: rng.lognormal(0, 1.5, 900),
        lambda rng: -rng.lognormal(0, 1.5, 900),
    ],
)
def test_the_leave_one_out_bandwidth_of_bursts_and_of_many_skewed_rows(draw, rng, monkeypatch):
    monkeypatch.setattr(bandwidth, "MOST_PAIRS", 300**2)
    values = draw(rng)
    gaps = np.where(np.eye(len(values)), np.inf, values[:, None] - values)

    def score(width):
        return special.logsumexp(stats.norm.logpdf(gaps, 0, width), axis=1).sum()

    best = bm.KernelDensity("loo").fit(values).bandwidth
    assert score(best) > max(score(0.97 * best), score(1.03 * best))


def test_values_that_differ_by_rounding_are_ties(rng):
    tenths, offsets = rng.integers(0, 20, 400), rng.integers(0, 99, 400)
    noisy = (tenths + offsets) / 10 - offsets / 10
    first, second = (bm.KernelDensity("loo").fit(each).bandwidth for each in (noisy, tenths / 10))
    assert first == pytest.approx(second)


def test_a_kernels_weights_are_repeated_rows():
    weighted, repeated = (
        bm.KernelDensity().fit(TWO_CLUMPS, weights=[3, 1, 0, 2, 1, 1]),
        bm.KernelDensity().fit([0, 0, 0, 1, 10, 10, 11, 12]),
    )
    np.testing.assert_allclose(weighted.log_predictive([0, 5]), repeated.log_predictive([0, 5]))
    with pytest.warns(BayesModelsWarning, match="left out"):
        bm.KernelDensity().fit([1, 2, np.nan])
    with pytest.raises(UndefinedError, match="do not vary"):
        bm.KernelDensity().fit([2, 2, 2])


def test_ripleys_synthetic_classes(tmp_path):
    train, test = r_data("MASS", "synth.tr"), r_data("MASS", "synth.te")

    def error(**settings):
        bm.BayesClassifier(**settings).fit(train[["xs", "ys"]], train["yc"]).save(
            tmp_path / "saved.nc"
        )
        return 1 - bm.load(tmp_path / "saved.nc").score(test[["xs", "ys"]], test["yc"])

    assert error(estimate="mle") == pytest.approx(0.102)
    assert error(families="mixture", estimate="map", draws=0) < 0.095
    assert error(families="kernel") < 0.1


def test_a_small_remote_cluster_among_many_rows(rng):
    values = rng.normal(np.repeat([0, 3, 60], [30_000, 30_000, 8]))
    means = bm.GaussianMixture(2).fit(values, draws=0).mle["mu"]
    np.testing.assert_allclose(means, [values[:-8].mean(), values[-8:].mean()], rtol=1e-6)


def test_a_saddle_is_no_mle():
    fit = bm.GaussianMixture(2).fit(np.repeat([1.0, 2, 3], [30, 40, 30]), draws=0)
    assert fit.mle["mu"].isnull().all()
