"""Large jobs: memory that grows no faster than the job, and stated limits."""

import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.engine import posteriors, sample, solution
from bayesmodels.errors import LimitError
from bayesmodels.models.classifier import stacking


def peak(work):
    """The result, and the most memory in use at once, in MB."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_each_row_is_predicted_in_its_own_group_alone(rng):
    x, groups = rng.normal(size=5000), rng.permutation(5000)
    fit = bm.Gaussian({"mu": "Normal(0, 1)", "sigma": 1}).fit(x, groups=groups)
    found, megabytes = peak(lambda: fit.log_predictive(x, groups=groups))
    np.testing.assert_allclose(found, stats.norm.logpdf(x, x / 2, 1.5**0.5))
    assert megabytes < 5  # all rows in all groups would take 200


@pytest.mark.parametrize("estimate", ["posterior", "map"])
@pytest.mark.parametrize(
    ("model", "width"),
    [
        (bm.Coin("Mixture([0.5, 0.5], [Beta(2, 9), Beta(9, 2)])"), 2),
        (bm.Poisson("Gamma(2, 1)"), 2),
        (bm.Categorical("Dirichlet(2)"), 1),
        (bm.Gaussian("NormalInverseWishart(0, 1, 4, 1)", "shared"), 2),
        (bm.Gaussian("NormalInverseGamma(0, 1, 4, 1)", "spherical"), 2),
    ],
    ids=repr,
)
def test_own_groups_are_entries_of_the_whole_table(model, width, estimate, rng):
    x, groups = rng.integers(2, size=(200, width)), rng.integers(40, size=200)
    fit = model.fit(x, groups=groups)
    whole = fit.log_predictive(x, estimate)
    expected = [whole.at[row, group] for row, group in enumerate(groups)]
    np.testing.assert_allclose(fit.log_predictive(x, estimate, groups=groups), expected)


def test_a_coin_of_ten_thousand_groups(tmp_path, rng):
    fit = bm.Coin().fit(heads=rng.binomial(50, 0.3, 10_000), trials=50, random_seed=1)
    assert peak(lambda: fit.save(tmp_path / "fit.nc"))[1] < 50
    assert (tmp_path / "fit.nc").stat().st_size < 2e6
    pd.testing.assert_frame_equal(bm.load(tmp_path / "fit.nc").compare(), fit.compare())
    diagnosis, megabytes = peak(fit.diagnose)
    assert diagnosis.ok
    assert megabytes < 600


def test_many_columns_share_a_few_variables_of_the_file(tmp_path, rng):
    X = pd.DataFrame(rng.choice(list("abc"), (40, 200)))
    (classifier := bm.BayesClassifier().fit(X, np.arange(40) % 2)).save(tmp_path / "saved.nc")
    with h5py.File(tmp_path / "saved.nc") as file:
        file.visit((names := []).append)
    assert len(names) < 150
    loaded = bm.load(tmp_path / "saved.nc")
    np.testing.assert_array_equal(loaded.predict_proba(X), classifier.predict_proba(X))


@pytest.mark.parametrize("covariance", ["auto", "full"])
def test_intervals_need_no_whole_sample(covariance, rng, monkeypatch):
    y = np.arange(120) % 3
    X = rng.normal(y[:, None], 2, (120, 4))
    expected = bm.BayesClassifier(covariance, random_state=1).fit(X, y).predict_interval(X[:9])
    monkeypatch.setattr(sample, "MAX_DRAWN_VALUES", 50_000)
    monkeypatch.setattr(posteriors, "MAX_HELD_EXACT_VALUES", 0)
    for module in (solution, posteriors, stacking):
        monkeypatch.setattr(module, "DRAWN_VALUES", 2_000)
    classifier = bm.BayesClassifier(covariance, random_state=1).fit(X, y)
    np.testing.assert_allclose(classifier.predict_interval(X[:9]), expected, atol=0.05)
    assert classifier.outlier_score([[30.0] * 4]).item() == 1


def test_a_class_for_each_row_is_refused(rng):
    with pytest.raises(LimitError, match="20,000 classes, past the limit of 5,000"):
        bm.BayesClassifier().fit(rng.normal(size=(20_000, 2)), np.arange(20_000))


def test_too_many_draws_name_the_column_at_fault():
    X = pd.DataFrame({"postcode": np.arange(30_000).astype(str)})
    classifier = bm.BayesClassifier(families="categorical").fit(X, np.arange(30_000) % 2)
    with pytest.raises(LimitError, match="Column 'postcode' has 30,000 different values"):
        _ = classifier.fit_.idata
