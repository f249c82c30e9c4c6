import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
from scipy import stats

import bayesmodels as bm
from bayesmodels.engine import density
from bayesmodels.errors import BayesModelsWarning, OptionError, UndefinedError
from bayesmodels.models.pymc_model.batching import Function
from bayesmodels.models.pymc_model.swaps import Swaps
from tests.support import texts

RNG = np.random.default_rng(0)
FEET = RNG.uniform(800, 4000, 120)
PRICE = 5e4 + 150 * FEET + RNG.normal(0, 3e4, 120)
X = sm.add_constant(RNG.normal(50, 10, 80))


@pytest.fixture(scope="module")
def houses():
    with pm.Model(coords={"house": range(120)}) as model:
        feet = pm.Data("feet", FEET, dims="house")
        a, b = pm.Normal("a", 0, 1e6), pm.Normal("b", 0, 1e3, initval=1.0)
        pm.Normal("price", a + b * feet, pm.HalfNormal("sigma", 1e5), observed=PRICE, dims="house")
        pm.Deterministic("typical", a + 2000 * b)
    return model


@pytest.fixture(scope="module")
def house_fit(houses):
    return bm.from_pymc(houses).fit(random_seed=1)


def test_house_prices_in_raw_units(houses, house_fit):
    table, peer = house_fit.compare(), sm.OLS(PRICE, sm.add_constant(FEET)).fit()
    assert table.index.tolist() == ["a", "b", "sigma", "typical"]
    np.testing.assert_allclose(
        table.loc[["a", "b", "sigma"], "mle"], [*peer.params, (peer.ssr / 120) ** 0.5], rtol=1e-7
    )
    np.testing.assert_allclose(
        table.loc[["a", "b"], "mle_se"], peer.bse * (118 / 120) ** 0.5, rtol=1e-5
    )
    assert table.loc["typical", "mle_se"] == pytest.approx(
        peer.t_test([1, 2000]).sd.item() * (118 / 120) ** 0.5, rel=1e-5
    )
    design, variance = sm.add_constant(FEET), table.loc["sigma", "map"] ** 2
    ridge = np.linalg.solve(
        design.T @ design / variance + np.diag([1e-12, 1e-6]), design.T @ PRICE / variance
    )
    np.testing.assert_allclose(table.loc[["a", "b"], "map"], ridge, rtol=1e-7)
    assert house_fit.max_log_likelihood == pytest.approx(peer.llf)
    assert house_fit.diagnose().ok
    assert "sigma" in texts(house_fit.plot())
    assert list(houses.named_vars) == ["feet", "a", "b", "sigma", "price", "typical"]
    assert houses.rvs_to_initial_values[houses["b"]] == 1


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_groups_survive_saving(house_fit, tmp_path):
    house_fit.save(tmp_path / "fit.nc")
    loaded = bm.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.compare(), house_fit.compare())
    assert loaded.idata.equals(house_fit.idata)
    assert loaded.diagnose().table().equals(house_fit.diagnose().table())
    assert az.loo(loaded.idata).p == pytest.approx(3, abs=0.8)
    assert len(az.psense_summary(loaded.idata)) == 4
    first = loaded.idata.posterior.isel(chain=0, draw=0)
    expected = stats.norm.logpdf(
        PRICE, float(first["a"]) + float(first["b"]) * FEET, float(first["sigma"])
    )
    np.testing.assert_allclose(loaded.idata.log_likelihood["price"][0, 0], expected)
    assert {"prior", "prior_predictive", "posterior_predictive", "observed_data"} <= set(
        loaded.idata.children
    )
    with pytest.raises(UndefinedError, match="needs the PyMC model"):
        loaded.refit({"b": "Normal(0, 1)"})


def test_priors_are_swapped_by_name(house_fit):
    with pytest.warns(BayesModelsWarning, match="no free variable 'c'"):
        study = bm.sensitivity(
            house_fit,
            {
                "tight": {"b": "Normal(100, 0.00001)", "sigma": "Normal(0, 1e5)"},
                "typo": {"c": "Flat"},
            },
        )
    table = study.table().loc["tight"]
    assert table.loc["b", "mean"] == pytest.approx(100, abs=1e-4)
    assert table.loc["a", "mean"] == pytest.approx(np.mean(PRICE - 100 * FEET), rel=0.005)
    assert "truncated" in table.loc["sigma", "note"]
    np.testing.assert_allclose(table["mle"], house_fit.compare().loc[table.index, "mle"], rtol=1e-6)


def regression(family, y, predictors=X):
    with pm.Model() as model:
        linear = predictors @ pm.Normal("b", 0, 10, shape=predictors.shape[1])
        if family == "logistic":
            pm.Bernoulli("y", logit_p=linear, observed=y)
        else:
            pm.Poisson("y", pm.math.exp(linear), observed=y)
    return model


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_regressions_against_statsmodels(family, rng):
    linear = X @ [-4, 0.08]
    y = (
        rng.random(80) < 1 / (1 + np.exp(-linear))
        if family == "logistic"
        else rng.poisson(np.exp(linear))
    )
    peer = (sm.Logit if family == "logistic" else sm.Poisson)(y * 1, X).fit(disp=0)
    table = bm.from_pymc(regression(family, y * 1)).fit(draws=0, random_seed=1).compare()
    np.testing.assert_allclose(table["mle"], peer.params, rtol=1e-6)
    np.testing.assert_allclose(table["mle_se"], peer.bse, rtol=1e-5)


def test_separation_has_no_mle():
    table = (
        bm.from_pymc(regression("logistic", (X[:, 1] > 50) * 1))
        .fit(draws=0, random_seed=1)
        .compare()
    )
    assert table["mle"].isna().all()
    assert table["note"].str.contains("no MLE").all()
    assert table["map"].notna().all()


def test_what_is_not_identified_has_no_mle():
    with pm.Model() as model:
        total = pm.Deterministic("total", pm.Normal("a") + pm.Normal("b"))
        pm.Normal("y", total, pm.HalfNormal("sigma", 5), observed=[1.0, 2, 3, 6])
    table = bm.from_pymc(model).fit(draws=0, random_seed=1).compare()
    assert table.loc[["a", "b"], "mle"].isna().all()
    assert table.loc[["total", "sigma"], "mle"].tolist() == pytest.approx([3, 3.5**0.5])
    assert table.loc["total", "mle_se"] == pytest.approx((3.5 / 4) ** 0.5, rel=1e-4)


def test_a_potential_is_not_guessed():
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 1)
        pm.Potential("extra", pm.logp(pm.Normal.dist(mu, 1), 3.0))
        pm.Normal("y", mu, 1, observed=[0.0])
    unknown = bm.from_pymc(model).fit(random_seed=1)
    assert "Potential 'extra'" in unknown.compare().loc["mu", "note"]
    assert float(unknown.map["mu"]) == pytest.approx(1)
    assert not {"log_prior", "log_likelihood"} & set(unknown.idata.children)
    assert unknown.diagnose().table().loc["prior-data conflict", "status"] == "cannot judge"
    declared = bm.from_pymc(model, potentials={"extra": "likelihood"}, normalised=["extra"]).fit(
        draws=0, random_seed=1
    )
    assert float(declared.mle["mu"]) == pytest.approx(1.5)
    assert declared.log_evidence == pytest.approx(
        stats.multivariate_normal.logpdf([3, 0], cov=np.eye(2) + 1), abs=1e-3
    )


def test_discrete_and_imputed_variables_are_refused():
    with pm.Model() as discrete:
        pm.Normal("y", pm.Bernoulli("switch", 0.5), observed=[1.0])
    with pytest.raises(OptionError, match="'switch' is discrete"):
        bm.from_pymc(discrete)
    with pm.Model() as imputed, pytest.warns(Warning, match="missing"):
        pm.Normal("y", pm.Normal("mu"), observed=np.array([1.0, np.nan]))
    with pytest.raises(OptionError, match="not NaN"):
        bm.from_pymc(imputed)


def test_a_swap_keeps_a_probability_in_its_range_and_a_null_is_tested():
    with pm.Model() as model:
        pm.Binomial("y", 10, pm.Uniform("p", 0, 1), observed=6)
    fit = bm.from_pymc(model).fit(random_seed=1)
    expected = (1 / 11) / stats.binom.pmf(6, 10, 0.5)
    assert bm.bayes_factor(fit, {"p": 0.5}) == pytest.approx(expected, rel=0.01)
    row = bm.sensitivity(fit, {"wide": {"p": "Normal(0.5, 1)"}}).table().iloc[0]
    evidence = stats.truncnorm(-0.5, 0.5, 0.5).expect(lambda p: stats.binom.pmf(6, 10, p))
    assert row["log_evidence"] == pytest.approx(np.log(evidence), abs=0.01)
    assert "truncated to (0, 1)" in row["note"]


def test_a_null_that_leaves_a_variable_free():
    x, y = np.array([-1.0, 0, 2]), np.array([0.3, 0.9, 2.5])
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b") * x, observed=y)
    fit, without = bm.from_pymc(model).fit(draws=0), np.eye(3) + 1
    full, null = (
        stats.multivariate_normal(cov=c).pdf(y) for c in (without + np.outer(x, x), without)
    )
    assert bm.bayes_factor(fit, {"b": 0}) == pytest.approx(full / null, rel=0.01)


def test_an_ordered_prior_has_no_evidence_and_rows_are_counted():
    with pm.Model() as model:
        ordered = pm.distributions.transforms.ordered
        cuts = pm.Normal("cuts", shape=2, transform=ordered, initval=np.array([-1.0, 1]))
        pm.Deterministic("one", pm.math.sin(cuts[0]) ** 2 + pm.math.cos(cuts[0]) ** 2)
        pm.MvNormal("y", cuts, np.eye(2), observed=[[-1, 1.3], [-0.5, 2], [-2, 0.1]])
    fit = bm.from_pymc(model).fit(random_seed=1)
    with pytest.raises(UndefinedError, match="ordered"):
        _ = fit.log_evidence
    assert "prior" not in fit.idata.children
    assert fit.n_observations == 3
    assert fit.compare().loc["one", ["map", "sd"]].tolist() == [1, 0]


def test_a_kind_of_prior_is_compiled_once(house_fit, monkeypatch):
    def under(width):
        fit = house_fit.refit({"b": f"Normal(100, {width})", "sigma": "Normal(0, 1e5)"})
        return fit.compare(), fit.log_evidence, fit.solutions[0].log_priors["b"].tolist()

    table, *others = under(5)
    built = []
    for owner, name in [(density, "compile_log_density"), (Function, "__init__"), (Swaps, "model")]:
        real = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *a, real=real, **k: built.append(real) or real(*a, **k)
        )
    assert under(0.1)[0].loc["b", "sd"] == pytest.approx(0.1, rel=0.1)
    again, *others_again = under(5)
    assert not built
    pd.testing.assert_frame_equal(again, table, check_exact=True)
    assert others_again == others


def test_every_prior_is_listed():
    with pm.Model() as model:
        pm.Dirichlet("share", [1, 2])
        level = pm.Flat("level")
        pm.Normal("cuts", [-1, 1], 2, transform=pm.distributions.transforms.ordered)
        pm.Normal("u", level, pm.Gamma("tau", 2, 4), shape=3)
    wrapped = bm.from_pymc(model, {"level": 3})
    assert {name: str(prior) for name, prior in wrapped.named_priors([]).items()} == {
        "share": "Dirichlet([1, 2])",
        "level": "3.0",
        "cuts": "Normal([-1, 1], 2), cut by the transform ordered",
        "tau": "Gamma(2, 4)",
        "u": "Normal(level, tau)",
    }


def test_a_study_says_why_it_has_no_evidence():
    table = bm.sensitivity(bm.Gaussian().fit([1, 2, 4.0]), ["Jeffreys"]).table()
    assert table["log_evidence"].isna().all()
    assert table["note"].str.contains("no evidence under the improper prior").all()
