"""A checkpoint gives back a result only to the study that it belongs to."""

import importlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmodels as bm
from bayesmodels.studies.fingerprint import fingerprint
from tests.saving.files import SAVED, opened
from tests.saving.kinds import CLASSES, KINDS, NUMBERS, TABLE, VALUES, own_regression


@pytest.fixture
def calls(monkeypatch):
    """Counts the tasks that are run, as opposed to read from a checkpoint."""
    workers, made = importlib.import_module("bayesmodels.studies.workers"), []
    run = workers._one
    monkeypatch.setattr(workers, "_one", lambda *given: made.append(1) or run(*given))
    return made


def test_a_checkpoint_from_before_is_ignored(tmp_path, calls):
    """The file has this very study, from the last commit that wrote format 1."""
    path = shutil.copy(SAVED / "checkpoint.sqlite", tmp_path)
    fit = bm.Coin().fit(heads=6, trials=10, random_seed=1)
    for _ in range(2):
        table = bm.sensitivity(fit, ["Flat", "Beta(2, 2)"], checkpoint=path).table()
        np.testing.assert_allclose(table["mean"], [7 / 12, 8 / 14])
        assert len(calls) == 2


@pytest.mark.parametrize(
    "study",
    [
        lambda **kept: bm.simulate(bm.Coin(), {"theta": 0.1}, [3, 9], 4, 1, **kept),
        lambda **kept: bm.calibrate(bm.Coin(), 5, 10, 1, **kept),
        lambda **kept: bm.sensitivity(KINDS["weighted_groups"](), ["Flat", None], **kept),
        lambda **kept: bm.sensitivity(KINDS["known_sigma"](), [{"mu": "Flat"}], **kept),
    ],
)
def test_a_resumed_study_is_the_same_study(study, tmp_path, calls):
    first, done = study(checkpoint=tmp_path / "kept").table(), len(calls)
    pd.testing.assert_frame_equal(
        study(checkpoint=tmp_path / "kept").table(), first, check_exact=True
    )
    assert len(calls) == done > 0


@pytest.mark.filterwarnings("ignore:The prior .* failed")
def test_priors_that_print_alike_are_told_apart(tmp_path):
    fit, path = bm.Categorical().fit(["a", "b"], random_seed=1), tmp_path / "kept"
    right, wrong = (bm.priors.Dirichlet(pd.Series([1, 5], list(each))) for each in ("ab", "ba"))
    bm.sensitivity(fit, [right, None], checkpoint=path)
    assert set(bm.sensitivity(fit, [wrong, "None"], checkpoint=path).verdicts) == {"failed"}


def own_model(scale=1.0, values=VALUES, power=2, **arguments):
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, scale)
        seen = pm.Data("seen", values)
        pm.CustomDist("y", mu, logp=lambda y, mu: -(abs(y - mu) ** power), observed=seen)
    return bm.from_pymc(model, **arguments)


def test_whatever_bears_on_a_result_changes_the_fingerprint():
    def fit(data=NUMBERS, model=None, **named):
        return (model or bm.Gaussian()).fit(data, **{"random_seed": 1} | named)

    subjects = [
        fit(),
        fit(NUMBERS + 1e-12),
        fit(NUMBERS.rename(columns=str.upper)),
        fit(random_seed=2),
        fit(draws=999),
        fit(method="exact"),
        fit(weights=[2] * 8),
        fit(groups=CLASSES),
        fit(groups=CLASSES[::-1]),
        fit(model=bm.Gaussian("Flat")),
        fit(model=bm.Gaussian(covariance="diagonal")),
        opened("gaussian"),
        opened("format2/gaussian"),
        own_model(),
        own_model(scale=2.0),
        own_model(values=[*VALUES[1:], 1]),
        own_model(power=4),
        own_model(normalised=["y"]),
        own_model(prior={"mu": "Normal(0, 3)"}),
        own_regression(potentials={"penalty": "prior"}),
        own_regression(potentials={"penalty": "likelihood"}),
    ]
    assert len({*map(fingerprint, subjects)}) == len(subjects)


@pytest.mark.filterwarnings("ignore::bayesmodels.SamplingWarning")
@pytest.mark.parametrize("columns", [["u", "n"], ["u", "v"]])
def test_using_a_fit_leaves_its_fingerprint(columns):
    fit = bm.Gaussian().fit(TABLE[columns], draws=8, random_seed=1)
    before = fingerprint(fit)
    fit.compare()
    again = bm.Gaussian().fit(TABLE[columns], draws=8, random_seed=1, progressbar=False)
    assert fingerprint(fit) == fingerprint(again) == before


def test_another_process_finds_the_same_fingerprint():
    script = """
from kinds import KINDS, own_regression
from bayesmodels.studies.fingerprint import fingerprint
print(fingerprint([own_regression(), KINDS["classifier"]().fit_, KINDS["object_labels"]()]))
"""
    folder = SAVED.with_name("saving")
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": str(SAVED.parents[1])}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    here = fingerprint([own_regression(), KINDS["classifier"]().fit_, KINDS["object_labels"]()])
    assert run.stdout.strip() == here, run.stderr
