"""The saved file: ArviZ's groups for other tools, and one from which we rebuild the object."""

import importlib.metadata
import io
import json
import platform
import re
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr

from bayesmodels.arrays import Array
from bayesmodels.console import printable, quiet
from bayesmodels.errors import FileError
from bayesmodels.storage.array_group import checksum, pack, unpack
from bayesmodels.storage.atomic import PathLike, replacing
from bayesmodels.storage.codec import decode, encode

FORMAT_VERSION = 1
OWN_GROUP = "bayesmodels"
MAX_NAME_BYTES = 255  # netCDF's C library opens no file with a longer name
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
PACKAGES = ("bayesmodels", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy", "pandas")


@cache
def package_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {**versions, "python": platform.python_version()}


def fingerprint(value: Any) -> str:
    """The SHA-256 of any storable value."""
    arrays: list[Array] = []
    return checksum(json.dumps(encode(value, arrays)), arrays)


def write(
    path: PathLike,
    record: Any,
    groups: xr.DataTree | None = None,
    attributes: dict[str, str] | None = None,
) -> None:
    """Save a storable record, beside ArviZ's groups and some attributes for readers."""
    arrays: list[Array] = []
    description = json.dumps(encode(record, arrays))
    datasets = {
        name: _within_netcdf_limits(node.to_dataset())
        for name, node in ({} if groups is None else groups.children).items()
    }
    datasets[OWN_GROUP] = pack(description, arrays)
    # HDF5 crashes the process once one of its writes has failed, so it only ever writes to memory.
    content = io.BytesIO()
    with quiet(), h5netcdf.File(content, "w") as file:
        file.attrs["bayesmodels_format"] = FORMAT_VERSION
        file.attrs.update({"versions": json.dumps(package_versions()), **(attributes or {})})
        for name, dataset in datasets.items():
            dataset.dump_to_store(xr.backends.H5NetCDFStore(file.create_group(name), mode="w"))
    with replacing(path) as aside:
        aside.write_bytes(content.getvalue())


def _within_netcdf_limits(group: xr.Dataset) -> xr.Dataset:
    """With long names cut short, and characters that netCDF's text cannot hold escaped."""
    for name, variable in group.variables.items():
        if variable.dtype.kind in "UO":
            labels, positions = np.unique(variable.to_numpy(), return_inverse=True)
            escaped = np.array([UNSTORABLE.sub(lambda c: printable(c[0]), each) for each in labels])
            group = group.assign({name: (variable.dims, escaped[positions])})
    return group.rename({name: _short(str(name)) for name in {*group.variables, *group.dims}})


def _short(name: str) -> str:
    encoded = UNSTORABLE.sub(lambda found: printable(found[0]), name).encode()
    if len(encoded) <= MAX_NAME_BYTES:
        return encoded.decode()
    start = encoded[: MAX_NAME_BYTES - 9].decode(errors="ignore")
    return f"{start}_{zlib.crc32(encoded):08x}"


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
        description, arrays = unpack(own)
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
