"""The saved file: ArviZ's groups for other tools, and one from which we rebuild the result."""

import importlib.metadata
import io
import json
import platform
import re
import zlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import h5netcdf
import h5py
import numpy as np
import xarray as xr

from bayesmodels.arrays import Array
from bayesmodels.console import printable, quiet
from bayesmodels.errors import FileError
from bayesmodels.storage.atomic import PathLike, replacing

FORMAT_VERSION = 2
OWN_GROUP = "bayesmodels"
MAX_NAME_BYTES = 255  # netCDF's C library opens no file with a longer name
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
PACKAGES = ("bayesmodels", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy", "pandas")


@cache
def package_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {**versions, "python": platform.python_version()}


class OwnGroup(NamedTuple):
    """The group from which ``load`` builds the result, as the file has it."""

    format_version: int
    variables: dict[str, Array]
    sha256: str


def write(
    path: PathLike, own: xr.Dataset, groups: xr.DataTree | None, attributes: dict[str, str]
) -> None:
    """Save our own group, beside ArviZ's groups and some attributes for readers."""
    datasets = {} if groups is None else {k: v.to_dataset() for k, v in groups.children.items()}
    # HDF5 crashes the process once one of its writes has failed, so it only ever writes to memory.
    content = io.BytesIO()
    with quiet(), h5netcdf.File(content, "w") as file:
        file.attrs["bayesmodels_format"] = FORMAT_VERSION
        file.attrs.update({"versions": json.dumps(package_versions()), **attributes})
        for name, dataset in (datasets | {OWN_GROUP: own}).items():
            store = xr.backends.H5NetCDFStore(file.create_group(name), mode="w")
            _within_netcdf_limits(dataset).dump_to_store(store)
    with replacing(path) as aside:
        aside.write_bytes(content.getvalue())


def _within_netcdf_limits(group: xr.Dataset) -> xr.Dataset:
    """With long names cut short, and characters that netCDF's text cannot hold escaped."""
    for name, variable in group.variables.items():
        if variable.dtype.kind in "UO":
            labels, positions = np.unique(variable.to_numpy(), return_inverse=True)
            escaped = np.array([UNSTORABLE.sub(lambda c: printable(c[0]), each) for each in labels])
            group = group.assign({name: (variable.dims, escaped[positions])})
    return group.rename(
        {name: variable_name(str(name)) for name in {*group.variables, *group.dims}}
    )


def variable_name(name: str) -> str:
    """A name as netCDF can hold it."""
    escaped = UNSTORABLE.sub(lambda found: printable(found[0]), name)
    encoded = escaped.replace("/", "%2F").encode()
    if len(encoded) <= MAX_NAME_BYTES:
        return encoded.decode()
    start = encoded[: MAX_NAME_BYTES - 9].decode(errors="ignore")
    return f"{start}_{zlib.crc32(encoded):08x}"


def read(path: PathLike) -> OwnGroup:
    """The file is closed again. HDF5 reports damage as almost any exception."""
    file, name = Path(path).expanduser(), repr(str(path))
    if not file.is_file():
        raise FileError(f"There is no file {name}. Check the path.")
    with h5py.File(file) as root:
        version = _format_version(root.attrs.get("bayesmodels_format"), name)
        group = root[OWN_GROUP]
        variables = {
            key: np.asarray(variable[()])
            for key, variable in group.items()
            if not variable.is_scale  # a dimension
        }
        digest = group.attrs["sha256"]
    return OwnGroup(version, variables, digest.decode() if isinstance(digest, bytes) else digest)


def _format_version(attribute: Any, name: str) -> int:
    if attribute is None:
        raise FileError(
            f"{name} was not saved by bayesmodels. If it holds draws, try arviz.from_netcdf."
        )
    if (version := int(np.asarray(attribute).item())) > FORMAT_VERSION:
        raise FileError(
            f"{name} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade bayesmodels."
        )
    return version
