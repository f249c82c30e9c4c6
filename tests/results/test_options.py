"""Which options each call takes, and which its messages offer."""

import inspect
import re

import numpy as np
import pytest

import bayesmodels as bm
from bayesmodels.core.options import Options
from bayesmodels.diagnostics.convergence import check_trajectories
from bayesmodels.errors import OptionError

SETTINGS = {"tune": 77, "target_accept": 0.9}
X, Y = np.arange(8.0)[:, None], [0, 1] * 4


def test_whatever_takes_chains_takes_the_settings_of_nuts():
    public = [getattr(bm, name) for name in bm.__all__]
    calls = [*public, *(each.fit for each in public if hasattr(each, "fit"))]
    signatures = [
        inspect.signature(each).parameters
        for each in calls
        if callable(each) and not (isinstance(each, type) and issubclass(each, float | Exception))
    ]
    sampling = [each for each in signatures if "chains" in each]
    assert len(sampling) >= 13
    assert all(SETTINGS.keys() <= each.keys() for each in sampling)


def test_a_classifier_and_a_simulation_keep_the_settings(tmp_path):
    bm.BayesClassifier(**SETTINGS).fit(X, Y).save(tmp_path / "classifier.nc")
    bm.simulate(bm.Coin(), {"theta": 0.5}, [5], 2, **SETTINGS).save(tmp_path / "simulation.nc")
    classifier = bm.load(tmp_path / "classifier.nc")
    assert SETTINGS.items() <= classifier.get_params().items()
    mixture = bm.choose_components(X, [1], draws=0, **SETTINGS).fits[1]
    for holder in (classifier.fit_, bm.load(tmp_path / "simulation.nc").plan, mixture):
        assert SETTINGS.items() <= vars(holder.options).items()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("tune", each) for each in (0, -5, 2.5, True, "500")),
        *(("target_accept", each) for each in (0, 1, 95, np.nan, "0.9")),
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(OptionError, match=f"{name} must"):
        Options(**{name: value})
    with pytest.raises(OptionError, match=f"{name} must"):
        bm.calibrate(bm.Coin(), **{name: value})


@pytest.mark.parametrize(
    ("call", "offered"),
    [
        (lambda: bm.Gaussian().fit(X).update(X, draw=9), {"groups", "weights"}),
        (lambda: bm.Gaussian().to_pymc(X, lik=9), {"data", "groups", "weights"}),
        (lambda: bm.simulate(bm.Poisson(), {"rate": 1}, weight=9), {"exposure"}),
        (lambda: bm.calibrate(bm.Gaussian(), group=9), set()),
    ],
)
def test_an_unknown_keyword_is_answered_with_those_that_the_call_takes(call, offered):
    with pytest.raises(OptionError, match="takes no") as caught:
        call()
    assert set(re.findall(r"'(\w+)'", str(caught.value))) == offered


def test_advice_on_divergences_names_target_accept(rng):
    run = {"energy": rng.normal(size=(2, 50)), "diverging": np.ones((2, 50))}
    assert "target_accept=" in check_trajectories([run])[0].message
