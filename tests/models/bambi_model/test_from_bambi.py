import pickle

import bambi
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from scipy import special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import bayesmodels as bm
from bayesmodels.engine import evidence
from bayesmodels.errors import DataError, OptionError, PriorError
from tests.support import r_data

TEETH = r_data("datasets", "ToothGrowth")
NEW_TEETH = pd.DataFrame({"dose": [0.5, 2], "supp": ["OJ", "VC"], "len": [10, 20.0]}, ["p", "q"])
HERDS = r_data("lme4", "cbpp")
RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {"x": RNG.normal(5, 2, 150), "race": RNG.choice(["asian", "black", "white"], 150)}
)
LINEAR = 0.5 * (DATA["x"] - 5) + (DATA["race"] == "black")
DATA["years"] = RNG.uniform(1, 3, 150)
DATA["ill"] = np.where(LINEAR + RNG.logistic(size=150) > 0, "yes", "no")
DATA["visits"] = RNG.poisson(DATA["years"] * np.exp(LINEAR / 2) * RNG.gamma(2, 0.5, 150))
DATA["grade"] = pd.cut(
    LINEAR + RNG.logistic(size=150), [-99, -1, 1, 99], labels=["low", "mid", "high"]
)


@pytest.fixture(scope="module")
def teeth():
    model = bambi.Model("len ~ dose + supp", TEETH)
    return model, bm.from_bambi(model).fit(random_seed=1)


@pytest.fixture(scope="module")
def herds():
    formula, named = "p(incidence, size) ~ period + (1|herd)", {"categorical": ["period", "herd"]}
    wide = {"period": bambi.Prior("Normal", mu=0, sigma=5)}
    model = bambi.Model(formula, HERDS, "binomial", priors=wide, **named)
    return model, bm.from_bambi(model).fit(random_seed=1)


@pytest.fixture(scope="module")
def illness():
    return bm.from_bambi(bambi.Model("ill ~ x + race", DATA, "bernoulli")).fit(random_seed=1)


def assert_like(fit, names, peer, order, spread=1.0):
    table = fit.compare().loc[names]
    np.testing.assert_allclose(table["mle"], peer.params.iloc[order], rtol=1e-5)
    np.testing.assert_allclose(table["mle_se"], spread * peer.bse.iloc[order], rtol=1e-3)
    assert fit.max_log_likelihood == pytest.approx(peer.llf)


def test_a_conflict_is_seen_on_the_intercept_that_has_the_prior(illness):
    assert illness.diagnose().ok
    assert illness.diagnose().answers["Does the model fit?"] is None  # of outcomes 0 and 1
    fit = illness.refit({"Intercept": "Normal(1.6, 0.25)"})  # the data say 0.3, give or take 0.2
    assert "conflict on Intercept_centered" in str(fit.diagnose())


def test_a_linear_model_in_the_users_units(teeth):
    (model, fit), peer = teeth, smf.ols("len ~ dose + supp", TEETH).fit()
    assert fit.compare().index.tolist() == ["Intercept", "dose", "supp[VC]", "sigma"]
    assert_like(fit, ["Intercept", "supp[VC]", "dose"], peer, [0, 1, 2], (57 / 60) ** 0.5)
    assert list(fit.priors) == ["Intercept", "dose", "supp", "sigma"]
    assert fit.priors["sigma"] == bm.priors.HalfStudentT(4, np.std(TEETH["len"].to_numpy()))
    plug_in = fit.predict(NEW_TEETH, "mle")
    pd.testing.assert_series_equal(plug_in["mean"], peer.predict(NEW_TEETH), check_names=False)
    expected = stats.norm(plug_in["mean"], (peer.ssr / 60) ** 0.5).logpdf(NEW_TEETH["len"])
    np.testing.assert_allclose(fit.log_predictive(NEW_TEETH, "mle"), expected)
    np.testing.assert_allclose(fit.log_predictive(NEW_TEETH[:1], "mle"), expected[:1])
    theirs = model.predict(fit.idata, data=NEW_TEETH, inplace=False).posterior["mu"]
    np.testing.assert_allclose(theirs.mean(("chain", "draw")), fit.predict(NEW_TEETH)["mean"])
    assert float(theirs[..., 0].mean()) == pytest.approx(14.15, abs=0.1)
    again = pickle.loads(pickle.dumps(fit))  # noqa: S301
    pd.testing.assert_frame_equal(again.predict(NEW_TEETH), fit.predict(NEW_TEETH))


def test_the_intercepts_prior_is_for_the_predictors_means(teeth):
    mode = teeth[1].model.with_prior({"Intercept": "Normal(3, 1e-4)"}).fit(draws=0).compare()["map"]
    assert mode.iloc[:3] @ [1, TEETH["dose"].mean(), 0.5] == pytest.approx(3, abs=1e-4)
    with pytest.raises(PriorError, match="center_predictors=False"):
        bm.bayes_factor(teeth[1], {"Intercept": 0})


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (NEW_TEETH.drop(columns="dose"), "lack the column 'dose'"),
        (NEW_TEETH.assign(supp="juice"), "juice"),
        (NEW_TEETH.assign(dose=[1, np.nan]), "Row 'q' has no dose"),
        (NEW_TEETH.assign(dose=[1, np.inf]), "not finite in row 'q'"),
    ],
)
def test_new_rows_that_do_not_fit(teeth, new, message):
    with pytest.raises(DataError, match=message):
        teeth[1].predict(new)


def test_each_door_refuses_the_others_model(teeth):
    with pytest.raises(OptionError, match="use from_bambi"):
        bm.from_pymc(teeth[0])
    with pytest.raises(OptionError, match="use from_pymc"):
        bm.from_bambi(teeth[0].backend.model)
    with pytest.raises(OptionError, match="no hsgp"):
        bm.from_bambi(bambi.Model("len ~ hsgp(dose, m=4, c=2)", TEETH))


def test_a_logistic_model_says_which_label_it_counts_and_decides(illness):
    peer = smf.logit("well ~ x + race", DATA.assign(well=1 * (DATA["ill"] == "no"))).fit(disp=0)
    assert_like(illness, ["Intercept", "race[black]", "race[white]", "x"], peer, [0, 1, 2, 3])
    assert illness.compare().loc["x", "note"] == "on the probability that ill is 'no'"
    chances = illness.predict(DATA, "mle")
    np.testing.assert_allclose(chances["no"], peer.predict(), atol=1e-7)
    own = np.where(DATA["ill"] == "no", chances["no"], chances["yes"])
    np.testing.assert_allclose(illness.log_predictive(DATA, "mle"), np.log(own))
    loss = {"yes": {"treat": 0, "wait": 3}, "no": {"treat": 1, "wait": 0}}
    assert ((bm.decide(chances, loss)["action"] == "treat") == (peer.predict() < 0.75)).all()
    priors = {"own": None, "sceptic": {"x": "Normal(0, 0.02)"}}
    table = bm.decision_sensitivity(illness, priors, DATA, loss)
    assert table["own"].equals(bm.decide(illness.predict(DATA), loss)["action"])
    assert 0 < (~table["stable"]).sum() == (table["own"] != table["sceptic"]).sum()


def test_one_levels_prior_is_swapped_or_tested(illness):
    fit = illness.refit({"race[black]": "Laplace(2, 0.001)"})
    table, before = fit.compare(), illness.compare()
    assert table.index.equals(before.index)
    assert table.loc["race[black]", "mean"] == pytest.approx(2, abs=0.001)
    assert table.loc["race[white]", "sd"] > 0.2
    np.testing.assert_allclose(table["mle"], before["mle"], rtol=1e-6)
    assert fit.priors["race[black]"] == bm.priors.Laplace(2, 0.001)
    assert fit.amended_prior({"race": "Normal(0, 1)"}) == bm.priors.as_prior(
        {"race": "Normal(0, 1)"}
    )
    with pytest.raises(PriorError, match=r"Did you mean 'race\[black\]'"):
        illness.refit({"race[blak]": "Normal(0, 1)"})
    draws = illness.idata.posterior["race"].sel(race_dim="white").to_numpy().ravel()
    savage_dickey = stats.norm.pdf(0) / stats.norm(draws.mean(), draws.std()).pdf(0)
    assert bm.bayes_factor(illness, {"race[white]": 0}) == pytest.approx(savage_dickey, rel=0.1)


@pytest.mark.parametrize(("family", "method"), [("poisson", "auto"), ("negativebinomial", "pymc")])
def test_counts_with_an_offset(family, method):
    model = bambi.Model("visits ~ x + offset(log(years))", DATA, family)
    fit, exposure = bm.from_bambi(model).fit(method=method, draws=0), DATA["years"]
    peer = getattr(smf, family)("visits ~ x", DATA, exposure=exposure).fit(disp=0)
    peer = peer.model.fit(peer.params.to_numpy(), method="newton", disp=0)
    assert_like(fit, ["Intercept", "x"], peer, [0, 1])
    np.testing.assert_allclose(fit.predict(DATA, "mle")["mean"], peer.predict(), rtol=1e-5)
    with pytest.raises(DataError, match="fractions"):
        fit.log_predictive(DATA.assign(visits=0.5), "mle")


def test_an_ordinal_model():
    fit = bm.from_bambi(bambi.Model("grade ~ x", DATA, "cumulative")).fit(method="pymc", draws=0)
    peer = OrderedModel(DATA["grade"], DATA[["x"]], distr="logit").fit(method="newton", disp=0)
    assert_like(fit, ["x", "threshold[0]"], peer, [0, 1])
    chances = fit.predict(DATA, "mle")
    assert chances.columns.tolist() == ["low", "mid", "high"]
    np.testing.assert_allclose(chances, peer.predict(), atol=1e-5)
    own = chances.to_numpy()[np.arange(150), DATA["grade"].cat.codes]
    np.testing.assert_allclose(fit.log_predictive(DATA[::-1], "mle"), np.log(own)[::-1])


def test_cbpp_as_lme4_has_it(herds):
    fit = herds[1]
    table = fit.compare()
    assert table.index[:6].tolist() == [
        *("Intercept", "period[2]", "period[3]", "period[4]", "1|herd_sigma", "1|herd[1]")
    ]
    published = [-1.39853, -0.99233, -1.12867, -1.58031, 0.64226]
    assert (abs(table["mle"][:5] - published) < 1e-4 * table["mle_se"][:5]).all()
    assert fit.max_log_likelihood == pytest.approx(-92.02628, abs=6e-6)
    assert table["note"].str.count("Laplace's approximation").eq(1).all()
    assert fit.priors["1|herd"] == "Normal(0, 1|herd_sigma)"
    labels = [each.get_xlabel() for each in fit.plot().axes]
    assert labels == table.index[:5].tolist()


def test_only_the_top_level_priors_are_power_scaled(herds):
    fit = herds[1]
    assert set(fit.idata.log_prior) == {"Intercept_centered", "period", "1|herd_sigma"}
    assert fit.diagnose().table().loc["prior-data conflict", "status"] == "ok"
    tight = fit.refit({"period": "Normal(1, 0.05)"}).diagnose().table()
    assert tight.loc["prior-data conflict", "status"] == "problem"


def test_the_evidence_of_cbpp_against_quadrature_over_each_herd(herds, monkeypatch):
    fit, rng = herds[1], np.random.default_rng(0)
    design = pd.get_dummies(HERDS["period"], drop_first=True).to_numpy(float)
    draws = fit.idata.posterior.to_dataset().stack(sample=("chain", "draw"))
    slopes = draws["period"].to_numpy().T
    top = [
        draws["Intercept"] + slopes @ design.mean(axis=0),
        *slopes.T,
        np.log(draws["1|herd_sigma"]),
    ]
    proposal = stats.multivariate_t(np.mean(top, axis=1), np.cov(top), df=8, seed=rng)
    points, (nodes, weights) = proposal.rvs(3000), special.roots_hermitenorm(30)
    tau = np.exp(points[:, 4])
    linear = points[:, :1] + points[:, 1:4] @ (design - design.mean(axis=0)).T
    chances = special.expit(linear + tau[:, None] * nodes[:, None, None])
    rows = stats.binom.logpmf(HERDS["incidence"], HERDS["size"], chances)
    by_herd = rows @ pd.get_dummies(HERDS["herd"]).to_numpy(float)
    logs = special.logsumexp(by_herd, 0, weights[:, None, None] / weights.sum()).sum(axis=1)
    logs += stats.norm.logpdf(points[:, :4], 0, [1.5, 5, 5, 5]).sum(axis=1)
    logs += stats.halfnorm.logpdf(tau, scale=fit.priors["1|herd_sigma"].sigma) + points[:, 4]
    expected = special.logsumexp(logs - proposal.logpdf(points)) - np.log(3000)
    assert abs(fit.log_evidence - expected) < 4 * fit.log_evidence_se + 0.02 < 0.2
    monkeypatch.setattr(evidence, "MOST_WEIGHED", 0)
    bridged = evidence.estimate_evidence(fit.problems[0], rng)
    assert abs(bridged.log_value - expected) < 4 * bridged.error + 0.02 < 0.1


def test_new_herds(herds, tmp_path):
    model, fit = herds
    new = pd.DataFrame({"period": 1, "size": [10, 20, 20], "herd": [1, 98, 99]})
    theirs = model.predict(fit.idata, data=new[:1].assign(incidence=0), inplace=False).posterior[
        "p"
    ]
    assert fit.predict(new).loc[0, "mean"] == pytest.approx(10 * float(theirs.mean()))
    effect = stats.norm(float(fit.mle["Intercept"]), float(fit.mle["1|herd_sigma"]))
    table = fit.predict(new, "mle")
    np.testing.assert_allclose(table["mean"][1:], 20 * effect.expect(special.expit), rtol=1e-3)
    assert table["note"].str.contains("new group").tolist() == [False, True, True]
    with pytest.raises(DataError, match="type that it had"):
        fit.predict(new.assign(herd="1"))
    arrow = pa.Table.from_pandas(new.set_axis([5, 3, 4]))
    pd.testing.assert_frame_equal(fit.predict(arrow, "mle"), table.set_axis([5, 3, 4]))
    fit.save(tmp_path / "fit.nc")
    joined = bm.load(tmp_path / "fit.nc", model=model)
    pd.testing.assert_frame_equal(joined.predict(new), fit.predict(new))
    assert str(bm.load(tmp_path / "fit.nc").diagnose()) == str(fit.diagnose())


def test_simulation_and_calibration_on_the_models_own_rows(teeth, tmp_path):
    fit, quick = teeth[1], {"random_seed": 1, "draws": 200, "chains": 2, "n_jobs": 1}
    with pytest.warns(bm.errors.SamplingWarning):
        study = bm.simulate(fit, {"Intercept": 5, "sigma": 2}, repeats=20, **quick)
    table = study.table().loc[60, "mle"]
    assert study.plan.true_values[[0, 3]].tolist() == [5, 2]
    assert (abs(table["bias"]) < 4 * np.sqrt(table["cramer_rao"] / 20) + [0, 0, 0, 0.06]).all()
    design = np.column_stack([np.ones(60), TEETH["dose"], TEETH["supp"] == "VC"])
    bounds = [*np.diag(np.linalg.inv(design.T @ design)) * 4, 4 / 120]
    np.testing.assert_allclose(table["cramer_rao"], bounds, rtol=0.04)
    study.save(tmp_path / "study.nc")
    pd.testing.assert_frame_equal(bm.load(tmp_path / "study.nc").table(), study.table())
    with pytest.raises(OptionError, match="has 60 observations"):
        bm.simulate(fit, sizes=[100])
    assert bm.calibrate(fit, repeats=15, **quick).ok
    assert not bm.calibrate(fit, repeats=10, fit_prior={"dose": "Normal(500, 0.01)"}, **quick).ok


def test_labels_that_were_never_seen_together_are_a_new_group():
    table = pd.DataFrame({"school": list("aabb"), "room": list("wxyz"), "y": [1, 2, 4, 3.0]})
    rows = bm.from_bambi(bambi.Model("y ~ 1 + (1|school/room)", table)).new_data.rows
    new = pd.DataFrame({"school": list("aaa"), "room": list("wyq")})
    assert rows(new, None, False).in_new_group.tolist() == [False, True, True]


@pytest.mark.usefixtures("figures")
def test_a_report_leads_with_the_coefficients(teeth, tmp_path):
    fit = teeth[1]
    found = bm.report(fit, tmp_path, above={"dose": 0}, priors={"tight": {"dose": "Normal(0, 5)"}})
    assert found.answers["What do the data say?"].startswith("Under the original prior, dose is 9.")
    assert found.answers["Does the conclusion survive the priors?"].startswith("Yes.")
    assert "built by Bambi" in found.methods
    assert bm.load(tmp_path / "tight.nc").priors["dose"] == bm.priors.Normal(0, 5)
