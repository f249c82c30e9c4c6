"""Saving and loading changes nothing."""

import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayesmodels as bm
from bayesmodels import priors
from bayesmodels.errors import FileError, PriorError
from bayesmodels.priors.base import PRIOR_TYPES
from bayesmodels.saving import fits, pymc_fits
from bayesmodels.storage.written_values import describe_prior, restore_prior
from bayesmodels.studies.fingerprint import fingerprint
from tests.saving.files import contents, opened
from tests.saving.kinds import CLASSES, KINDS, NUMBERS, TABLE, summary

pytestmark = pytest.mark.filterwarnings("ignore::bayesmodels.SamplingWarning")  # of 8 draws

# These compile a graph, so their files in tests/saved and their models' own tests stand for them.
COMPILED = ("own", "robust", "hierarchical", "pooled", "sampled", "mixture_classifier")
ALSO_COMPILED = ("gaussian", "mixture", "coin_by_pymc", "gaps_by_nuts", "mixture_study")
QUICK = [k for k in KINDS if not k.startswith(COMPILED) and k not in ALSO_COMPILED]


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(result):
        result.save(tmp_path / "saved.nc")
        return bm.load(tmp_path / "saved.nc")

    return reloaded


@pytest.mark.filterwarnings("ignore:The prior wrong failed")
@pytest.mark.parametrize("kind", QUICK)
def test_every_kind_comes_back(kind, reloaded):
    loaded = reloaded(result := KINDS[kind]())
    assert type(loaded) is type(result)
    np.testing.assert_equal(summary(loaded), summary(result))
    if isinstance(fit := getattr(result, "fit_", result), bm.Fit):
        # Every field of every record, so that one which the format lacks shows up here
        back = getattr(loaded, "fit_", loaded)
        assert (type(back), back.method, back.priors) == (type(fit), fit.method, fit.priors)
        for name in ("model", "data", "options"):
            assert fingerprint(getattr(back, name)) == fingerprint(getattr(fit, name)), name


def test_a_loaded_fit_does_all_that_the_original_did(tmp_path, penguins):
    table, groups = penguins[0].select_dtypes("number")[4:200], penguins[1][4:200]
    fit, path = bm.Gaussian().fit(table, groups=groups), tmp_path / "fit.nc"
    fit.save(path)
    loaded = bm.load(path)
    loaded.save(path)  # the file is not held open
    for act in (
        bm.Fit.compare,
        lambda f: f.update(table[:9], groups=groups[:9]).compare(),
        lambda f: f.log_predictive(table),
        lambda f: f.diagnose().table(),
    ):
        pd.testing.assert_frame_equal(act(loaded), act(fit))
    assert loaded.plot("mu").axes
    with az.from_netcdf(path) as tree:
        xr.testing.assert_equal(tree.posterior["mu"], fit.idata.posterior["mu"])
        assert "pymc" in json.loads(tree.attrs["versions"])
        assert (tree.attrs["method"], tree.attrs["model"]) == ("exact", repr(fit.model))
        assert tree.attrs["random_seed"] == str(fit.random_seed)


def test_a_file_reads_as_what_the_user_made(tmp_path):
    fit = bm.Gaussian("Flat", "diagonal").fit(NUMBERS, groups=CLASSES, draws=4, random_seed=7)
    fit.save(path := tmp_path / "fit.nc")
    result = contents(path)[0]["result"]
    assert result["model"] == {
        "name": "Gaussian",
        "covariance": "diagonal",
        "prior": {"text": "Flat"},
    }
    assert result["options"] == {"method": "auto", "draws": 4, "chains": 4, "random_seed": 7}
    own, means = xr.load_dataset(path, group="bayesmodels"), NUMBERS.groupby(CLASSES).mean()
    for name in ("parts.0.data.likelihood.mean", "parts.0.mle.values.mu"):
        assert own[name].sel(group="b", column="u") == pytest.approx(means.at["b", "u"])
    assert own["parts.0.posterior.draws.values.mu"].dims == ("chain", "draw", "group", "column")
    np.testing.assert_array_equal(own["parts.0.data.rows.values"], NUMBERS)


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["a/b", "é\n"], [1, "one"], [2.0, 3.0]])
def test_labels_keep_their_type(labels, reloaded):
    X = pd.DataFrame({"a/b": [0.0, 1, 2, 5], "tint/2": list("rrgg")})
    loss = {labels[0]: {labels[1]: 1}, labels[1]: {labels[0]: 3}}
    classifier = bm.BayesClassifier(loss=loss).fit(X, [labels[0]] * 2 + [labels[1]] * 2)
    loaded = reloaded(classifier)
    assert [(type(c), c) for c in loaded.classes_.tolist()] == [(type(c), c) for c in labels]
    pd.testing.assert_frame_equal(loaded.decide(X), classifier.decide(X))


positive = st.floats(1e-100, 1e100)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", sorted(PRIOR_TYPES.keys() - {"Mixture", "LKJ"}))
@given(values=st.lists(positive, min_size=4, max_size=4, unique=True).map(sorted))
def test_a_priors_text_has_every_digit(name, values):
    kind = PRIOR_TYPES[name]
    if name == "Triangular":
        prior = kind(lower=values[0], c=values[1], upper=values[2])
    else:
        prior = kind(**dict(zip(kind.signature, values, strict=False)))
    assert restore_prior(describe_prior(prior)).parameters == prior.parameters


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), positive, st.booleans()
)
def test_priors_within_priors_come_back(means, scale, long):
    normal = priors.Normal(np.resize(means, 1001) if long else means, scale)
    cut = priors.TruncatedNormal(means[0], scale, upper=1 / 3)
    entries = {"mu": priors.Mixture([1 / 3, 2 / 3], [normal, cut]), "cov": priors.LKJ(scale)}
    prior = priors.as_prior({"gaussian": entries, "it's": means, "lkj": priors.LKJ(2, "Flat")})
    saved = describe_prior(prior)
    assert hasattr(saved, "text") != long
    assert restore_prior(saved) == prior


def test_a_loaded_prior_still_knows_the_order_of_its_labels(reloaded):
    prior = priors.Dirichlet(pd.Series({"a": 1, "b": 5}))
    model = reloaded(bm.Categorical(prior).fit(["a", "b"], draws=0)).model
    with pytest.raises(PriorError, match="Put it in that order"):
        model.fit(counts={"b": 1, "a": 1})


def test_gibbs_draws_are_saved_if_made_or_cheap_and_else_follow_from_the_seed(
    tmp_path, monkeypatch
):
    def saved_with_draws(fit):
        fit.save(path := tmp_path / "fit.nc")
        posterior = contents(path)[0]["result"]["parts"][0]["posterior"]
        assert posterior["method"] == "gibbs"
        assert fit.solutions[0].posterior.is_sampled == ("draws" in posterior)
        pd.testing.assert_frame_equal(bm.load(path).compare(), fit.compare())
        return "draws" in posterior

    def new_fit():
        return bm.Gaussian().fit(TABLE[["u", "v"]], draws=8, random_seed=1)

    assert saved_with_draws(new_fit())
    monkeypatch.setattr(fits, "MAX_GIBBS_WORK", 0)
    assert not saved_with_draws(fit := new_fit())
    assert saved_with_draws(fit)  # compare has sampled it by now


def test_a_users_model_with_too_many_values_says_what_its_file_lacks(reloaded, monkeypatch):
    fit = opened("format2/own_potential")
    monkeypatch.setattr(pymc_fits, "MAX_VALUES_BY_OBSERVATION", 100)
    loaded = reloaded(reloaded(fit))
    with pytest.warns(bm.BayesModelsWarning, match="no log_likelihood .* up to 100 values"):
        assert "log_likelihood" not in loaded.idata
    for group in ("posterior", "log_prior", "observed_data"):
        assert loaded.idata[group].equals(fit.idata[group])


def test_what_would_not_come_back_is_not_saved(tmp_path):
    class Bent(bm.Coin):
        pass

    class Own(priors.Beta):
        pass

    for result, message in [
        (Bent().fit([1]), "Bent is a model of your own class"),
        (bm.Coin(Own(1, 2)).fit([1]), "of your own class"),
        (KINDS["lda"]().set_params(draws="many"), "draws='many' cannot be saved"),
    ]:
        with pytest.raises(FileError, match=message):
            result.save(tmp_path / "saved.nc")
    assert not list(tmp_path.iterdir())
