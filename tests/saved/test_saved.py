"""Saving and loading. The files beside this one are of format version 1, and must open forever."""

import json
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayesmodels as bm
from bayesmodels.errors import FileError
from bayesmodels.storage.codec import decode, encode
from tests.saved.kinds import KINDS, summary

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())


@pytest.mark.parametrize("kind", KINDS)
def test_released_files_open_whole(kind, tmp_path):
    loaded = bm.load(HERE / f"{kind}.nc")
    np.testing.assert_allclose(summary(loaded), EXPECTED[kind], rtol=1e-7, atol=1e-12)
    loaded.save(tmp_path / "again.nc")
    np.testing.assert_array_equal(summary(bm.load(tmp_path / "again.nc")), summary(loaded))


@pytest.mark.filterwarnings("ignore")  # ArviZ's own, and those about so few draws
@pytest.mark.parametrize("kind", KINDS)
def test_no_name_of_ours_collides_with_one_of_arviz(kind):
    loaded = bm.load(HERE / f"{kind}.nc")
    if not isinstance(fit := getattr(loaded, "fit_", loaded), bm.Fit):
        assert not hasattr(loaded, "idata")
        return
    labels = set(fit.compare().index)
    assert labels <= set(az.summary(fit.idata).index)
    if fit.method == "pymc":  # the exact ones have flat priors, which az.psense refuses
        assert labels <= set(az.psense_summary(fit.idata).index)


def test_a_loaded_fit_does_all_that_the_original_did(tmp_path, penguins):
    table, groups, path = (
        penguins[0].select_dtypes("number")[4:200],
        penguins[1][4:200],
        tmp_path / "fit.nc",
    )
    fit = bm.Gaussian().fit(table, groups=groups)
    fit.save(path)
    loaded = bm.load(path)
    loaded.save(path)  # the file is not held open
    for act in (
        bm.Fit.compare,
        lambda f: f.update(table[:9], groups=groups[:9]).compare(),
        lambda f: f.log_predictive(table),
    ):
        pd.testing.assert_frame_equal(act(loaded), act(fit))
    assert (loaded.model, loaded.random_seed) == (fit.model, fit.random_seed)
    assert loaded.plot("mu").axes
    with az.from_netcdf(path) as tree:
        xr.testing.assert_equal(tree.posterior["mu"], fit.idata.posterior["mu"])
        assert "pymc" in json.loads(tree.attrs["versions"])


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["a/b", "é\n"], [1, "one"], [2.0, 3.0]])
def test_labels_keep_their_type(labels, tmp_path):
    X = pd.DataFrame({"a/b": [0.0, 1, 2, 5], "tint/2": list("rrgg")})
    loss = {labels[0]: {labels[1]: 1}, labels[1]: {labels[0]: 3}}
    classifier = bm.BayesClassifier(loss=loss).fit(X, [labels[0]] * 2 + [labels[1]] * 2)
    classifier.save(tmp_path / "saved.nc")
    loaded = bm.load(tmp_path / "saved.nc")
    assert [(type(each), each) for each in loaded.classes_.tolist()] == [
        (type(each), each) for each in labels
    ]
    pd.testing.assert_frame_equal(loaded.decide(X), classifier.decide(X))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    fit, path = bm.Coin().fit([1, 0]), tmp_path / "fit.nc"
    fit.save(path)
    before = path.read_bytes()

    def fail(self, content):
        self.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fail)
    with pytest.raises(FileError, match="No space"):
        fit.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_damaged_foreign_and_newer_files(tmp_path):
    path, whole = tmp_path / "fit.nc", (HERE / "coin.nc").read_bytes()
    for content in (b"", b"text", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(FileError, match="damaged"):
            bm.load(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file["bayesmodels/array_0"][0] += 1
    with pytest.raises(FileError, match="checksum"):
        bm.load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["bayesmodels_format"] = 2
    with pytest.raises(FileError, match="Upgrade"):
        bm.load(path)
    xr.Dataset({"x": ("n", [1])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(FileError, match="not saved by bayesmodels"):
        bm.load(path)
    with pytest.raises(FileError, match="no file"):
        bm.load(tmp_path / "absent.nc")


leaves = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text())


@given(
    st.recursive(
        leaves,
        lambda inner: st.lists(inner).map(tuple) | st.dictionaries(leaves, inner),
        max_leaves=8,
    )
)
def test_plain_values_read_back(value):
    assert decode(json.loads(json.dumps(encode(value, []), allow_nan=False)), []) == value
