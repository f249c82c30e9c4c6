import subprocess
import sys
import threading
import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.engine import nuts
from bayesmodels.errors import (
    BayesModelsWarning,
    LimitError,
    OptionError,
    SamplingWarning,
    UndefinedError,
)
from tests.support import r_data, texts

PROPER = "NormalInverseGamma(0, 1, 2, 2)"


@pytest.fixture
def values(rng):
    return rng.normal(1, 2, 40)


def test_the_table_has_the_promised_columns(values):
    fit = bm.Gaussian().fit(values, random_seed=1)
    names = "mle mle_se map mean sd median eti95_lb eti95_ub map_gap mcse_mean ess_bulk r_hat"
    assert list(fit.compare()) == [*names.split(), "note"]
    summary = az.summary(fit.idata, round_to="none")
    pd.testing.assert_frame_equal(
        fit.compare()[["ess_bulk", "r_hat"]],
        summary[["ess_bulk", "r_hat"]],
        check_names=False,
        rtol=1e-3,
    )


def test_the_shortest_interval():
    lower, upper = (
        bm.Coin().fit(heads=2, trials=10).compare(0.9, "hdi").loc["theta", ["hdi90_lb", "hdi90_ub"]]
    )
    posterior = stats.beta(3, 9)
    assert posterior.cdf(upper) - posterior.cdf(lower) == pytest.approx(0.9)
    assert posterior.pdf(lower) == pytest.approx(posterior.pdf(upper), rel=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # ArviZ's own, when called directly
@pytest.mark.parametrize("method", ["exact", "pymc"])
def test_arviz_works_with_no_further_step(values, method):
    fit = bm.Gaussian(PROPER).fit(values, method=method, random_seed=1)
    groups = (
        "posterior sample_stats observed_data log_prior log_likelihood posterior_predictive prior "
        "prior_predictive"
    )
    assert set(fit.idata.children) == set(groups.split())
    exact = sum(
        bm.Gaussian(PROPER).fit(np.delete(values, i)).log_predictive(x)
        for i, x in enumerate(values)
    )
    assert az.loo(fit.idata).elpd == pytest.approx(exact, abs=0.2)
    ranking = az.compare(
        {"fair": fit.idata, "far": fit.refit("NormalInverseGamma(9, 99, 2, 2)").idata}
    )
    assert ranking.index[0] == "fair"
    theirs = az.psense_summary(fit.idata, round_to=6)["prior"]
    np.testing.assert_allclose(fit.diagnose().power_scaling["prior_sensitivity"], theirs, rtol=1e-3)
    for plot in (az.plot_ppc_dist, az.plot_ppc_tstat, az.plot_prior_posterior):
        assert plot(fit.idata).viz["figure"].item().axes


def test_one_seed_gives_one_answer(values):
    model = bm.Gaussian(PROPER)
    first = model.fit(values, method="pymc")
    again = model.fit(values, method="pymc", random_seed=first.random_seed)
    assert first.idata.posterior.equals(again.idata.posterior)
    assert not first.idata.posterior.equals(model.fit(values, method="pymc").idata.posterior)


def test_threads_do_not_share_data():
    found = {}

    def work(shift):
        found[shift] = float(
            bm.Gaussian(PROPER).fit(np.arange(9.0) + shift, method="pymc", draws=0).mle["mu"]
        )

    threads = [threading.Thread(target=work, args=(shift,)) for shift in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == pytest.approx({shift: shift + 4 for shift in range(4)})


def test_a_fit_keeps_its_own_copy_of_the_data(values):
    fit, first = bm.Gaussian().fit(values), values[0]
    values[0] = 99
    fit.idata.posterior["mu"].values[:] = 0
    assert fit.idata.observed_data["y"].values[0] == first
    assert fit.to_idata().posterior["mu"].values.all()


def test_failed_sampling_is_never_silent(values):
    with pytest.warns(SamplingWarning, match="ESS"):
        fit = bm.Gaussian().fit(values, method="pymc", draws=20, random_seed=1)
    assert fit.compare()["note"].str.contains("unreliable").all()
    assert not fit.diagnose().ok


def test_a_predictive_far_in_the_tail(values):
    exact, sampled = (
        bm.Gaussian().fit(values, method=each, random_seed=1) for each in ("exact", "pymc")
    )
    assert sampled.log_predictive(40.0) == pytest.approx(exact.log_predictive(40.0))
    with pytest.warns(SamplingWarning, match="few effective draws"):
        sampled.refit({"mu": "Normal(0, 5)", "sigma": "HalfNormal(5)"}).log_predictive(40.0)


def test_without_draws(values):
    fit = bm.Gaussian().fit(values, method="pymc", draws=0)
    assert fit.compare()["mean"].isna().all()
    with pytest.raises(UndefinedError, match="draws"):
        fit.probability("mu", above=0)
    assert bm.Gaussian().fit(values, draws=0).compare()["mean"].notna().all()


def test_there_is_no_evidence_under_an_improper_prior(values):
    with pytest.raises(UndefinedError, match="improper"):
        _ = bm.Gaussian().fit(values).log_evidence


def test_probabilities_and_predictives_by_group(values):
    fit = bm.Gaussian().fit(values, groups=["a", "b"] * 20)
    expected = stats.ttest_1samp(values[1::2], 0, alternative="less").pvalue
    assert (
        fit.probability("mu", above=0)["mu[b]"]
        == fit.probability("mu[b]", above=0)
        == pytest.approx(expected)
    )
    table = fit.log_predictive([0.0, 1.0], "mle")
    np.testing.assert_allclose(table["b"], stats.norm.logpdf([0, 1], *stats.norm.fit(values[1::2])))
    np.testing.assert_array_equal(fit.log_predictive([0.0, 1.0], "mle", groups="b"), table["b"])
    with pytest.raises(OptionError, match=r"Did you mean 'mu\[b\]'"):
        fit.probability("mu[ b]", above=0)


def test_many_rows_never_allocate_rows_times_draws(rng):
    fit = bm.Gaussian().fit(rng.normal(size=500_000))
    tracemalloc.start()
    with pytest.warns(BayesModelsWarning, match="past the limit"):
        assert "log_likelihood" not in fit.idata
    assert tracemalloc.get_traced_memory()[1] < 1e8
    tracemalloc.stop()
    assert fit.diagnose().ok
    assert bm.Coin().fit(heads=10**11, trials=10**12).diagnose().ok
    with pytest.raises(LimitError):
        bm.Coin().fit([1], draws=10**9)


def test_the_predictive_check_exposes_newcombs_outliers():
    table = bm.Gaussian().fit(r_data("MASS", "newcomb")["dat"], random_seed=1).diagnose().table()
    assert table.loc[["predictive check", "Pareto k"], "status"].tolist() == ["problem", "caution"]
    assert "minimum" in table.loc["predictive check", "message"]


def test_a_right_model_seldom_fails_its_checks(rng):
    verdicts = [
        bm.Gaussian().fit(rng.normal(size=50), draws=250, random_seed=1).diagnose().ok
        for _ in range(30)
    ]
    assert sum(verdicts) >= 27


def test_the_figure_shows_the_three_curves_and_the_estimates():
    figure = bm.Coin("Beta(5, 5)").fit(heads=8, trials=10).plot()
    lines = {line.get_label(): line for line in figure.axes[0].lines}
    np.testing.assert_allclose(
        lines["posterior"].get_ydata(), stats.beta.pdf(lines["posterior"].get_xdata(), 13, 7)
    )
    assert [lines[name].get_xdata()[0] for name in ("MLE", "MAP")] == pytest.approx([0.8, 12 / 18])
    assert {"prior", "likelihood (scaled)"} <= lines.keys()


def test_labels_stay_text():
    fit = bm.Coin().fit(heads=[1] * 14, trials=3, groups=[r"$\bad{$", "<b>x</b>", *"abcdefghijkl"])
    assert r"\$\bad{\$" in texts(fit.plot())
    assert "<b>x" not in fit._repr_html_()


def test_the_exact_route_is_quiet_and_light():
    program = (
        "import sys, bayesmodels as bm; assert 'numpy' not in sys.modules;"
        "fit = bm.Gaussian().fit([1, 2, 4, 7]); fit.compare(); fit.diagnose(); fit.idata;"
        "bm.BayesClassifier().fit([[0], [1], [2], [4]], [0, 0, 1, 1]).predict([[1]]);"
        "assert 'pytensor' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_pymc_route_is_quiet_unless_asked(values, capfd):
    bm.Gaussian().fit(values, method="pymc")
    assert capfd.readouterr() == ("", "")
    bm.Gaussian().fit(values, method="pymc", progressbar=True)
    assert "Fitting" in capfd.readouterr().err


def test_labelled_numbers_are_never_taken_by_position():
    data, shape = {"data": [1, 0, 1, 0], "groups": list("ttcc")}, pd.Series({"t": 90, "c": 10})
    for model in (bm.Coin(bm.priors.Beta(shape, 10)), bm.Gaussian({"sigma": shape})):
        with pytest.raises(bm.BayesModelsError, match="the fit's order is 'c', 't'"):
            model.fit(**data)
    fit = bm.Coin(bm.priors.Beta(shape.sort_index(), 10)).fit(**data)
    assert fit.map["theta"].sel(group="t") == pytest.approx(0.9)
    by_name, listed = (
        bm.bayes_factor(fit, {"theta": n}) for n in ({"t": 0.8, "c": 0.4}, [0.4, 0.8])
    )
    assert by_name == listed
    with pytest.raises(bm.BayesModelsError, match="As text"):
        bm.Categorical().fit([1, 2]).update(["1"])


def test_an_update_keeps_the_column_of_weights():
    table = pd.DataFrame({"x": [1.0, 2, 4], "n": [10, 20, 0]})
    assert bm.Gaussian().fit(table, weights="n").update(table).n_observations == 60


@pytest.mark.filterwarnings("ignore::bayesmodels.SamplingWarning")  # of so few draws
def test_tune_and_target_accept_reach_nuts_and_stay_with_the_fit(values, monkeypatch, tmp_path):
    runs, run_nuts = [], nuts.run_nuts

    def recorded(*arguments, **settings):
        runs.append((settings["tune"], settings["target_accept"]))
        return run_nuts(*arguments, **settings)

    monkeypatch.setattr(nuts, "run_nuts", recorded)
    model, short = bm.Gaussian(PROPER), {"method": "pymc", "draws": 100, "random_seed": 1}
    usual = model.fit(values, **short)
    careful = model.fit(values, **short, tune=321, target_accept=0.995)
    steps = [fit.idata.sample_stats["step_size"].mean() for fit in (usual, careful)]
    assert steps[1] < 0.6 * steps[0]
    careful.save(tmp_path / "fit.nc")
    loaded = bm.load(tmp_path / "fit.nc").update([1.0]).refit("NormalInverseGamma(0, 2, 2, 2)")
    study = bm.sensitivity(loaded, [PROPER], n_jobs=1)
    assert (study.table()["mcse_mean"] > 0).all()
    assert runs == [(500, 0.85)] + 4 * [(321, 0.995)]
