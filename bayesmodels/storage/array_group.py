"""A description and its named arrays as one netCDF group, and back."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayesmodels.arrays import Array

SEPARATE_ARRAYS = 64  # each variable costs milliseconds, so any further arrays share a few
MAX_COORDINATE = 10_000  # text is slow to write, and the description has the data's labels anyway
OWN_NAMES = ("description", "description_byte", "contents", "contents_byte")


class Dimension(NamedTuple):
    """The name of an array's axis, and its labels if it has any."""

    name: str
    labels: Sequence[Any] = ()


@dataclass(frozen=True, eq=False)
class LabelledArray:
    """``dims`` has an entry for each axis, or None for one of length 1 that has no meaning.

    They are written for other tools, and are not read back.
    """

    values: Array
    dims: tuple[Dimension | None, ...] = ()


def checksum(text: str, arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256(text.encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).ravel().data)
    return digest.hexdigest()


def pack(description: str, arrays: Mapping[str, LabelledArray]) -> xr.Dataset:
    """Each name must be one that netCDF allows."""
    variables: dict[str, Any] = {}
    contents, pools, dimensions = {}, dict[str, list[Array]](), _Dimensions([*OWN_NAMES, *arrays])
    for name, array in arrays.items():
        values = array.values
        contents[name] = {"dtype": values.dtype.name, "shape": values.shape}
        if len(variables) < SEPARATE_ARRAYS and values.size:
            pairs = zip(array.dims or [Dimension("axis")] * values.ndim, values.shape, strict=True)
            shown = [(dimension, length) for dimension, length in pairs if dimension]
            variables[name] = dimensions.names(shown), values.reshape([n for _, n in shown])
        elif values.size:
            pools.setdefault(f"pool.{values.dtype.name}", []).append(values.ravel())
    for name, pool in pools.items():
        variables[name] = f"{name}.position", np.concatenate(pool)
    texts = {"description": description, "contents": json.dumps(contents)}
    for name, text in texts.items():
        variables[name] = f"{name}_byte", np.frombuffer(text.encode(), np.uint8)
    digest = checksum("".join(texts.values()), (each.values for each in arrays.values()))
    return xr.Dataset(variables, dimensions.coordinates, {"sha256": digest})


def unpack(variables: Mapping[str, Array], digest: str) -> tuple[str, dict[str, Array]]:
    """The description and the arrays, from the variables that ``pack`` made."""
    description, contents = as_text(variables["description"]), as_text(variables["contents"])
    arrays, pools = {}, dict(variables)
    for name, entry in json.loads(contents).items():
        if name in variables:
            values = variables[name]
        elif size := math.prod(entry["shape"]):
            pool = f"pool.{entry['dtype']}"
            values, pools[pool] = np.split(pools[pool], [size])
        else:
            values = np.empty(0)
        arrays[name] = values.astype(entry["dtype"], copy=False).reshape(entry["shape"])
    if checksum(description + contents, arrays.values()) != digest:
        raise ValueError("its checksum does not match")
    return description, arrays


def as_text(variable: Array) -> str:
    return variable.tobytes().decode()


class _Dimensions:
    """In a group, one name stands for one length and one set of labels."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self.meanings: dict[str, Any] = dict.fromkeys(reserved)
        self.coordinates: dict[str, Sequence[Any]] = {}

    def names(self, axes: list[tuple[Dimension, int]]) -> list[str]:
        """For the axes of one array, each given with its length."""
        found: list[str] = []
        for (stem, labels), length in axes:
            name, count, meaning = stem, 1, (length, labels)
            while name in found or self.meanings.setdefault(name, meaning) != meaning:
                name = f"{stem}_{(count := count + 1)}"
            if 0 < len(labels) <= MAX_COORDINATE:
                self.coordinates[name] = list(labels)
            found.append(name)
        return found
