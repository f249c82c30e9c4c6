"""A description and its arrays as one netCDF group, and back."""

import hashlib
import json

import numpy as np
import xarray as xr

from bayesmodels.arrays import Array

SEPARATE_ARRAYS = 64  # each variable costs milliseconds, so any further arrays share a few


def checksum(description: str, arrays: list[Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().data)
    return digest.hexdigest()


def pack(description: str, arrays: list[Array]) -> xr.Dataset:
    separate, pooled = arrays[:SEPARATE_ARRAYS], arrays[SEPARATE_ARRAYS:]
    variables = {f"array_{i}": (f"length_{i}", array.ravel()) for i, array in enumerate(separate)}
    variables["description"] = ("characters", _as_bytes(description))
    if pooled:
        contents = [(array.dtype.name, array.size) for array in pooled]
        variables["pooled"] = ("pooled_characters", _as_bytes(json.dumps(contents)))
        for dtype in dict(contents):
            alike = [array.ravel() for array in pooled if array.dtype.name == dtype]
            variables[f"pool_{dtype}"] = (f"length_{dtype}", np.concatenate(alike))
    return xr.Dataset(variables, attrs={"sha256": checksum(description, arrays)})


def unpack(group: xr.Dataset) -> tuple[str, list[Array]]:
    """The inverse of ``pack``, with the arrays flat."""
    description = _as_text(group["description"])
    count = sum(str(name).startswith("array_") for name in group.data_vars)
    arrays = [group[f"array_{i}"].to_numpy() for i in range(count)]
    contents = json.loads(_as_text(group["pooled"])) if "pooled" in group else []
    pools = {dtype: group[f"pool_{dtype}"].to_numpy() for dtype in dict(contents)}
    for dtype, size in contents:
        array, pools[dtype] = np.split(pools[dtype], [size])
        arrays.append(array)
    if checksum(description, arrays) != group.attrs["sha256"]:
        raise ValueError("its checksum does not match")
    return description, arrays


def _as_bytes(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


def _as_text(variable: xr.DataArray) -> str:
    return variable.to_numpy().tobytes().decode()
