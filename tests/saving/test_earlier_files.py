"""Files that are already in users' hands give what they were saved with, and stay of use."""

import pickle
import warnings
from dataclasses import replace
from typing import get_args

import arviz as az
import numpy as np
import pandas as pd
import pytest

import bayesmodels as bm
from bayesmodels.core.notes import Code, Note
from bayesmodels.errors import UndefinedError
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.saving.solutions import CODES
from bayesmodels.storage import format1
from bayesmodels.storage.schema import fits as schema
from tests.saving.files import EXPECTED, SAVED, opened
from tests.saving.kinds import (
    CLASSES,
    EVERY_COLUMN,
    KINDS,
    LATER_COLUMNS,
    NUMBERS,
    WEIGHTS,
    WORDS,
    summary,
)

pytestmark = pytest.mark.filterwarnings("ignore::bayesmodels.SamplingWarning")  # of 8 draws

# These two notes are made anew from the data, and their advice has changed.
REWORDED = {
    "approximate posterior: too narrow where cells are missing, unless method='pymc'": (
        "saved with an approximate posterior, too narrow where cells are missing: fit again for "
        "the true one"
    ),
    "are missing, so use method='pymc'": "are missing",
}
APPROXIMATE = {
    "classifier",
    "format1-release/qda_with_gaps",
    "format1-release/multinomial_with_gaps",
    "format1-release/network_classifier",
    "format1-later/constants_and_gaps",
    "format2/approximate",
}


def reworded(text):
    for old, new in REWORDED.items():
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_opens_whole_and_can_be_saved_again(name, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        loaded = bm.load(SAVED / f"{name}.nc")
    assert ["too narrow" in str(each.message) for each in caught] == [True] * (name in APPROXIMATE)
    found, expected = summary(loaded, LATER_COLUMNS), EXPECTED[name]
    if isinstance(expected, list):  # the oldest have the numbers of their first table alone
        numbers, expected = found["numbers"][: len(expected)], {"numbers": expected}
    else:
        numbers = found["numbers"]
        assert found["words"] == [*map(reworded, expected["words"])]
    np.testing.assert_allclose(numbers, expected["numbers"], rtol=1e-7, atol=1e-12)

    whole = summary(loaded)
    np.testing.assert_equal(summary(pickle.loads(pickle.dumps(loaded))), whole)  # noqa: S301
    loaded.save(tmp_path / "again.nc")
    with warnings.catch_warnings(record=True, action="always") as warned_again:
        again = bm.load(tmp_path / "again.nc")
    assert len(warned_again) == len(caught)
    np.testing.assert_equal(summary(again), whole)


@pytest.mark.filterwarnings("ignore")  # ArviZ's own, and those about so few draws
@pytest.mark.parametrize("name", [n for n in EXPECTED if "/" not in n and n != "many_arrays"])
def test_no_name_of_ours_collides_with_one_of_arviz(name):
    loaded = opened(name)
    if not isinstance(fit := getattr(loaded, "fit_", loaded), bm.Fit):
        assert not hasattr(loaded, "idata")
        return
    labels = set(fit.compare().index)
    assert labels <= set(az.summary(fit.idata).index)
    if fit.method == "pymc":  # the exact ones have flat priors, which az.psense refuses
        assert labels <= set(az.psense_summary(fit.idata).index)


def assert_same_estimates(first, second):
    columns = ["mle", "mle_se", "map", "mean", "sd", "note"]
    pd.testing.assert_frame_equal(first.compare()[columns], second.compare()[columns], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "more", "prior"),
    [
        ("poisson", {"data": [4], "exposure": 3}, "Gamma(2, 1)"),
        ("learned_network", {"data": {"tint": ["blue"], "n": [1]}}, "Dirichlet(2)"),
        ("format1-release/odd_labels", {"heads": [1, 1], "trials": 2, "groups": [7, "z"]}, "Flat"),
        (
            "format1-release/weighted_groups",
            {"data": NUMBERS.assign(w=WEIGHTS), "groups": CLASSES},
            "Flat",
        ),
        (
            "format1-release/dask_gaussian",
            {"data": NUMBERS, "groups": CLASSES},
            "NormalInverseWishart(0, 1, 4, 1)",
        ),
        (
            "format1-later/intervals",
            {"data": [pd.Interval(2.0, 11.0)], "groups": [True]},
            "Jeffreys",
        ),
        ("format2/weighted_groups", {"data": NUMBERS.assign(w=WEIGHTS), "groups": CLASSES}, "Flat"),
    ],
)
def test_an_old_fit_updates_and_refits_as_a_new_one(name, more, prior):
    old, new = opened(name), KINDS[name.rpartition("/")[2]]()
    assert_same_estimates(old.update(**more), new.update(**more))
    assert_same_estimates(old.refit(prior), new.refit(prior))


@pytest.mark.parametrize(
    ("name", "X"),
    [
        ("sparse_classifier", WORDS),
        ("tree_classifier", EVERY_COLUMN),
        ("format1-release/complement", WORDS),
        ("format1-release/streamed", EVERY_COLUMN),
    ],
)
def test_an_old_classifier_learns_on_as_a_new_one(name, X):
    """It stays the model that it was, and does not begin to pool."""
    old, new = opened(name), KINDS[name.rpartition("/")[2]]()
    if new.pool_ is not None:
        model = replace(new.trained.model, may_pool=False)
        new._adopt(Trained.of(replace(new.fit_, model=model)))
    before = old.predict_proba(X)
    for each in (old, new):
        each.partial_fit(X, CLASSES[::-1])
    np.testing.assert_allclose(old.predict_proba(X), new.predict_proba(X), rtol=1e-6)
    assert not np.array_equal(old.predict_proba(X), before)


@pytest.mark.parametrize("kind", ["qda_with_gaps", "multinomial_with_gaps", "network_classifier"])
def test_refit_replaces_an_approximate_posterior_with_the_true_one(kind):
    old = opened(f"format1-release/{kind}").fit_
    true = old.refit(old.model.prior)
    assert (old.method, true.method) == ("exact", "gibbs")
    assert_same_estimates(true, KINDS[kind]().fit_)


def test_a_fit_with_gaps_that_nuts_sampled_keeps_its_draws():
    assert opened("format1-release/network_with_gaps").method == "pymc"


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        (
            "coin_by_pymc",
            {Code.NO_DATA, Code.MLE_ON_BOUNDARY, Code.MAP_ON_BOUNDARY, Code.NOT_IDENTIFIED},
        ),
        ("own_undeclared", {Code.NO_LIKELIHOOD}),
        ("own_swapped", {Code.PRIOR_TRUNCATED}),
        ("pooled_coins", {Code.AT_INFINITY}),
    ],
)
def test_the_english_notes_of_format_1_become_codes(name, codes):
    (part,) = opened(f"format1-release/{name}").solutions
    notes = (*part.point("mle").notes, *part.point("map").notes, *part.posterior.notes)
    assert {note.code for note in notes} == codes


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("no MLE: no data in group 'a'", Code.NO_DATA),
        ("no MLE: column 'no data\n' does not vary", Code.UNBOUNDED),
        ("no MLE: 2 rows are too few for 3 columns", Code.UNBOUNDED),
        ("no MAP: the posterior density is unbounded at tau = 0", Code.UNBOUNDED),
        ("no MAP: the search found no maximum that passes the gradient check", Code.NOT_FOUND),
        ("no MLE: EM did not settle, as so many cells are missing", Code.NOT_FOUND),
        (
            "no MLE: the density is flat along a ridge, so the value is not identified",
            Code.NOT_IDENTIFIED,
        ),
        ("no MAP: the density keeps rising toward the edge of the range", Code.AT_INFINITY),
        ("no standard error: sigma has no MLE", Code.NO_STANDARD_ERROR),
        ("the posterior has 2 modes", Code.SEVERAL_MODES),
        ("the likelihood has a rival mode, lower by 1.25e-05 in log", Code.RIVAL_MODE),
        ("the new prior is truncated to (0, inf)", Code.PRIOR_TRUNCATED),
        ("the old prior's bounds no longer apply", Code.PRIOR_BOUNDS_DROPPED),
        (
            "the posterior reaches values that the priors allow and the model rules out, and NUTS "
            "diverges at that edge: use priors that keep to the allowed range",
            Code.CUT_BY_SUPPORT,
        ),
        (
            "this row's configuration was never seen whole, so the data may not determine its MLE",
            Code.NEVER_SEEN_WHOLE,
        ),
    ],
)
def test_a_note_of_format_1_keeps_its_meaning_and_its_words(text, code):
    saved = schema.Note(parameter="mu", **format1._meaning(text))
    detail = saved.reason if saved.number is None else saved.number
    note = Note("mu", True, CODES[saved.code], detail, saved.estimate)
    assert (note.code, note.text) == (code, text)


def test_the_format_has_a_name_for_every_code_that_a_fit_can_hold():
    made_for_each_table = {
        *(Code.STANDARD_ERROR_NOT_COMPUTED, Code.EMPIRICAL_BAYES, Code.NOT_SAMPLED, Code.NO_MEAN),
        *(Code.NO_SD, Code.NO_INTERVAL, Code.UNRELIABLE_DRAWS, Code.MISSING_VALUES),
        *(Code.APPROXIMATE, Code.WIDTH_UNKNOWN),
        *(Code.ROUNDED, Code.UNDEFINED, Code.NOT_DERIVED, Code.OF_EMPIRICAL_BAYES),
        *(Code.MEAN_WITHHELD, Code.SD_WITHHELD, Code.CONDITIONAL_MODE),
    }
    assert set(CODES.values()) == set(Code) - made_for_each_table
    assert set(CODES) == set(get_args(schema.Code.__value__))


@pytest.mark.parametrize("folder", ["format1-release", "format2"])
def test_a_users_model_is_not_in_its_file(folder):
    fit = opened(f"{folder}/own_swapped")
    assert fit.priors == {"noise": bm.priors.Normal(1, 2)}
    assert (fit.n_parameters, fit.n_observations) == (3, 8)
    assert fit.idata.log_likelihood["y"].dims == ("chain", "draw", "case")
    assert "Pareto k" in [check.name for check in fit.diagnose().checks]
    for act in (lambda: fit.log_evidence, lambda: fit.refit({"noise": 1}), fit.model.fit):
        with pytest.raises(UndefinedError, match="which a saved file does not hold"):
            act()


@pytest.mark.parametrize("folder", ["format1-release", "format1-later", "format2"])
def test_a_study_keeps_its_priors_names_and_matches_its_fits(folder):
    study = opened(f"{folder}/named_priors")
    assert list(study.priors) == ["flat", 2, ("own", 1), "wrong"]
    assert list(study.fits) == ["flat", 2, ("own", 1)]
    means = np.concatenate([fit.compare()["mean"] for fit in study.fits.values()])
    np.testing.assert_allclose(study.table()["mean"][:6], means)


def test_a_study_saved_with_default_priors_still_matches_its_fits(tmp_path):
    """In this file, the prior ``{"sigma": 2}`` stands for one with a flat mean."""
    opened("study_with_defaults").save(tmp_path / "again.nc")
    for study in (opened("study_with_defaults"), bm.load(tmp_path / "again.nc")):
        assert study.table()["mean"].item() == study.fits["wider"].compare()["mean"].item() == 2


def test_a_study_saved_without_monte_carlo_errors_has_them_only_where_they_are_zero():
    studies = [opened(name) for name in EXPECTED if "study" in name or "priors" in name]
    table = pd.concat([each.table() for each in studies], ignore_index=True)
    exact = table["diagnostics"] == "exact"
    assert exact.any()
    assert table.loc[~exact, "mean"].notna().any()
    for column, error in (("mean", "mcse_mean"), ("probability", "probability_se")):
        assert table.loc[exact, column].notna().any()
        np.testing.assert_equal(table[error].to_numpy(), table[column].where(exact).to_numpy() * 0)
