"""The saved files of ``tests/saved``, which every later release must open.

Those of format 1 are in that folder itself; in ``format1-release``, from release 0.1.0; and in
``format1-later``, from the last commit that wrote the format, 88eff7f.
"""

import json
import warnings
from pathlib import Path

import h5py
import numpy as np

import bayesmodels as bm
from bayesmodels.storage.array_group import as_text, checksum, unpack

SAVED = Path(__file__).parents[1] / "saved"
EXPECTED = {
    (index.parent / kind).relative_to(SAVED).as_posix(): expected
    for index in sorted(SAVED.rglob("expected.json"))
    for kind, expected in json.loads(index.read_text()).items()
}


def opened(name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This fit was made by an earlier release")
        return bm.load(SAVED / f"{name}.nc")


def contents(path):
    """The description and the arrays of a file of format 2."""
    with h5py.File(path) as file:
        group = file["bayesmodels"]
        variables = {name: np.asarray(each[()]) for name, each in group.items()}
        description, arrays = unpack(variables, group.attrs["sha256"])
    return json.loads(description), arrays


def rewrite(path, old, new):
    """Change some text of the description, and keep the checksum right."""
    description, arrays = contents(path)
    assert old in json.dumps(description)
    text = json.dumps(description).replace(old, new)
    with h5py.File(path, "r+") as file:
        group = file["bayesmodels"]
        del group["description"]
        group["description"] = np.frombuffer(text.encode(), np.uint8)
        group.attrs["sha256"] = checksum(text + as_text(group["contents"][:]), arrays.values())
