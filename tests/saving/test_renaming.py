"""No internal name reaches a file."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py

import bayesmodels as bm
from tests.saving.files import SAVED, opened

RECORDS = """Observed Statistics Flips Events Tallies TermTallies Moments Matrices Variances Point
    Sample Solution ExactPosterior NutsPosterior GibbsPosterior BernoulliFamily GaussianFamily
    CategoricalFamily MixtureFamily NetworkFamily ClassConditional ClassifierFit Layout Stack
    Trained KernelFit PyMCModel RecordedProblem Design PriorGrid Structure Role"""
FIELDS = """pools_groups pools_columns incomplete squares varies remarks solutions amends verdicts
    n_free pointwise NO_DATA UNBOUNDED MLE_ON_BOUNDARY PRIOR_TRUNCATED NON_NEGATIVE DERIVED"""
FILES = [
    *("classifier", "format1-release/own_swapped", "format1-release/coin_by_pymc"),
    *(f"format2/{kind}" for kind in ("classifier", "odd_labels", "own_swapped", "mixture_by_em")),
    *(f"format2/{kind}" for kind in ("network_classifier", "kernel", "sensitivity", "simulation")),
]
SCRIPT = """
import json, sys, warnings, h5py, bayesmodels as bm
warnings.simplefilter("ignore")
digests = []
for path in sys.argv[1:]:
    bm.load(path).save("again.nc")
    with h5py.File("again.nc") as file:
        digests.append(file["bayesmodels"].attrs["sha256"])
print(json.dumps([bm.__file__, digests]))
"""


def saved_again_by(package, folder):
    """The checksum of each file's description and arrays, once it is loaded and saved."""
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, *(SAVED / f"{name}.nc" for name in FILES)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(package.parent)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    imported, digests = json.loads(run.stdout)
    assert Path(imported).parent == package
    return digests


def test_renaming_records_and_fields_changes_no_file(tmp_path):
    package, renamed = Path(bm.__file__).parent, tmp_path / "renamed/bayesmodels"
    shutil.copytree(package, renamed, ignore=shutil.ignore_patterns("__pycache__"))
    names = {*RECORDS.split(), *FIELDS.split()}
    # As an editor renames: a module keeps its name, and the format's own files are left alone.
    pattern, found = re.compile(rf"(?<!saving\.)\b({'|'.join(names)})\b"), set()
    for path in renamed.rglob("*.py*"):
        if "storage" not in path.relative_to(renamed).parts:
            found |= set(pattern.findall(text := path.read_text()))
            path.write_text(pattern.sub(r"\1_renamed", text))
    assert len(found) > 0.8 * len(names)  # else the lists above are out of date
    for name, digest in zip(FILES, saved_again_by(renamed, tmp_path), strict=True):
        opened(name).save(tmp_path / "here.nc")
        with h5py.File(tmp_path / "here.nc") as file:
            assert file["bayesmodels"].attrs["sha256"] == digest, name
