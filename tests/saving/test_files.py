"""Saving and loading. The files beside this one are of format version 1, and must open forever."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmodels as bm
from bayesmodels.errors import FileError
from tests.saving.kinds import summary

HERE = Path(__file__).parents[1] / "saved"
EXPECTED = json.loads((HERE / "expected.json").read_text())
KINDS = list(EXPECTED)
pytestmark = pytest.mark.filterwarnings("ignore:This fit was made by an earlier")


@pytest.mark.parametrize("kind", KINDS)
def test_released_files_open_whole(kind, tmp_path):
    loaded = bm.load(HERE / f"{kind}.nc")
    np.testing.assert_allclose(
        summary(loaded)["numbers"][: len(EXPECTED[kind])], EXPECTED[kind], rtol=1e-7, atol=1e-12
    )
    loaded.save(tmp_path / "again.nc")
    np.testing.assert_equal(summary(bm.load(tmp_path / "again.nc")), summary(loaded))


@pytest.mark.filterwarnings("ignore")  # ArviZ's own, and those about so few draws
@pytest.mark.parametrize("kind", [each for each in KINDS if each != "many_arrays"])  # over 64 dims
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
        file.attrs["bayesmodels_format"] = 3
    with pytest.raises(FileError, match="Upgrade"):
        bm.load(path)
    xr.Dataset({"x": ("n", [1])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(FileError, match="not saved by bayesmodels"):
        bm.load(path)
    with pytest.raises(FileError, match="no file"):
        bm.load(tmp_path / "absent.nc")


def test_a_full_disk_is_an_error_that_the_process_survives(tmp_path):
    pytest.importorskip("resource")
    script = """
import gc, resource, bayesmodels as bm
fit = bm.Coin().fit([1, 0])
fit.save("fit.nc")
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    fit.update([1]).save("fit.nc")
except bm.errors.FileError as error:
    print(error)
gc.collect()
print(bm.load("fit.nc").n_observations)
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (0, "Cannot write 'fit.nc': File too large.\n2.0\n")
    assert [each.name for each in tmp_path.iterdir()] == ["fit.nc"]


def test_long_names_stay_within_the_limit_of_netcdf(tmp_path):
    X = pd.DataFrame({f"{'é' * 288}{end}": list("rgrg") for end in (1, 2)})
    (classifier := bm.BayesClassifier().fit(X, [0, 1, 0, 1])).save(tmp_path / "saved.nc")
    with h5py.File(tmp_path / "saved.nc") as file:
        file.visit((paths := []).append)
    assert max(len(path.rpartition("/")[2].encode()) for path in paths) <= 255
    with az.from_netcdf(tmp_path / "saved.nc") as tree:
        assert len(tree.posterior.data_vars) == 3
    pd.testing.assert_frame_equal(bm.load(tmp_path / "saved.nc").decide(X), classifier.decide(X))


@pytest.mark.parametrize("name", ["a\0b.nc", "x" * 300, "fit." + "x" * 300])
def test_a_path_that_cannot_exist(name, tmp_path):
    with pytest.raises(FileError, match="Cannot write"):
        bm.Coin().fit([1], draws=4).save(f"{tmp_path}/{name}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_that_has_been_used_can_be_pickled(kind):
    expected = summary(loaded := bm.load(HERE / f"{kind}.nc"))
    np.testing.assert_equal(summary(pickle.loads(pickle.dumps(loaded))), expected)  # noqa: S301


def test_a_study_saved_with_default_priors_still_matches_its_fits():
    """In this file, the prior ``{"sigma": 2}`` stands for one with a flat mean."""
    study = bm.load(HERE / "study_with_defaults.nc")
    assert study.table()["mean"].item() == study.fits["wider"].compare()["mean"].item() == 2
