"""The saved file: ArviZ's groups for other tools, and one from which we rebuild the object."""

import hashlib
import importlib.metadata
import json
import platform
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bayesmodels.arrays import Array
from bayesmodels.console import quiet
from bayesmodels.errors import FileError
from bayesmodels.storage.atomic import PathLike, replacing
from bayesmodels.storage.codec import decode, encode

FORMAT_VERSION = 1
OWN_GROUP = "bayesmodels"
PACKAGES = ("bayesmodels", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy", "pandas")


@cache
def package_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {**versions, "python": platform.python_version()}


def fingerprint(value: Any) -> str:
    """The SHA-256 of any storable value."""
    arrays: list[Array] = []
    return _checksum(json.dumps(encode(value, arrays)), arrays)


def _checksum(description: str, arrays: list[Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().data)
    return digest.hexdigest()


def write(
    path: PathLike,
    record: Any,
    groups: xr.DataTree | None = None,
    attributes: dict[str, str] | None = None,
) -> None:
    """Save a storable record, beside ArviZ's groups and some attributes for readers."""
    arrays: list[Array] = []
    description = json.dumps(encode(record, arrays))
    variables = {f"array_{i}": (f"length_{i}", array.ravel()) for i, array in enumerate(arrays)}
    variables["description"] = ("characters", np.frombuffer(description.encode(), np.uint8))
    tree = xr.DataTree() if groups is None else groups.copy()
    tree[OWN_GROUP] = xr.Dataset(variables, attrs={"sha256": _checksum(description, arrays)})
    tree.attrs = {
        "bayesmodels_format": FORMAT_VERSION,
        "versions": json.dumps(package_versions()),
        **(attributes or {}),
    }
    with replacing(path) as aside, quiet():
        tree.to_netcdf(aside, engine="h5netcdf")


def read(path: PathLike) -> Any:
    """The record in a saved file. The file is closed again."""
    file, name = Path(path).expanduser(), repr(str(path))
    if not file.is_file():
        raise FileError(f"There is no file {name}. Check the path.")
    try:
        with quiet():
            with xr.open_dataset(file, engine="h5netcdf", decode_cf=False) as root:
                _check_version(root.attrs.get("bayesmodels_format"), name)
            own = xr.load_dataset(file, engine="h5netcdf", group=OWN_GROUP, decode_cf=False)
        description = own["description"].to_numpy().tobytes().decode()
        arrays = [own[f"array_{i}"].to_numpy() for i in range(len(own.data_vars) - 1)]
        if _checksum(description, arrays) != own.attrs["sha256"]:
            raise ValueError("its checksum does not match")
        return decode(json.loads(description), arrays)
    except FileError:
        raise
    except Exception as error:  # HDF5 reports damage as almost any exception
        raise FileError(
            f"{name} is damaged, or was not saved by bayesmodels ({error}). "
            "Restore it from a copy, or fit and save again."
        ) from error


def _check_version(version: Any, name: str) -> None:
    if version is None:
        raise FileError(
            f"{name} was not saved by bayesmodels. If it holds draws, try arviz.from_netcdf."
        )
    if int(version) > FORMAT_VERSION:
        raise FileError(
            f"{name} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade bayesmodels."
        )
