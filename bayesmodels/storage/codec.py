"""Records become JSON and a list of arrays, and back. Only registered types are ever built."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from bayesmodels.arrays import Array
from bayesmodels.errors import FileError, show
from bayesmodels.priors import PerParameter, Prior, as_prior
from bayesmodels.priors.base import PRIOR_TYPES
from bayesmodels.storage.object_labels import ObjectLabel, describe, object_label, rebuild

NOT_SAVED = {"saved": False}  # metadata for a field that a loaded record does without

_TYPES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def storable[Record: type](tag: str) -> Callable[[Record], Record]:
    """Let a dataclass be saved. The tag and the field names become part of the file format."""

    def register(record: Record) -> Record:
        _TYPES[tag], _TAGS[record] = record, tag
        return record

    return register


def encode(value: Any, arrays: list[Array]) -> Any:
    """JSON for a value. Its arrays are appended to ``arrays`` and stand as their positions."""
    positions: dict[int, int] = {}

    def store(array: Array) -> int:
        # A large array is stored once, though a family's rows may be its statistics too.
        if array.size <= 1000 or id(array) not in positions:
            positions[id(array)] = len(arrays)
            arrays.append(array)
        return positions[id(array)]

    return _encode(value, store)


def _encode(value: Any, store: Callable[[Array], int]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, ObjectLabel):
        return {"label": str(value), "object": _encode(describe(value.original), store)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Prior):
        name = "dict" if isinstance(value, PerParameter) else type(value).__name__
        return {"prior": name, "parameters": _encode(value.parameters, store)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"array": store(value), "shape": list(value.shape), "dtype": value.dtype.name}
    if sparse.issparse(value):
        value = sparse.csr_array(value)
        return {"sparse": _encode([value.data, value.indices, value.indptr, value.shape], store)}
    if isinstance(value, list | tuple):
        return [_encode(item, store) for item in value]
    if type(value) in _TAGS:
        fields = {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if field.metadata != NOT_SAVED
        }
        encoded = {name: _encode(field, store) for name, field in fields.items()}
        return {"record": _TAGS[type(value)], "fields": encoded}
    if isinstance(value, Mapping):
        return {"mapping": _encode(list(value.items()), store)}
    raise FileError(f"{show(value)} cannot be saved. Use numbers, text, lists and dicts.")


def decode(node: Any, arrays: list[Array]) -> Any:
    """The inverse of ``encode``. Lists come back as tuples."""
    match node:
        case list():
            return tuple(decode(item, arrays) for item in node)
        case {"float": text}:
            return float(text)
        case {"label": text, "object": description}:
            return object_label(rebuild(decode(description, arrays)), text)
        case {"prior": "dict", "parameters": entries}:
            return as_prior(decode(entries, arrays))
        case {"prior": name, "parameters": parameters}:
            return PRIOR_TYPES[name](**decode(parameters, arrays))
        case {"array": position, "shape": shape, "dtype": dtype}:
            return arrays[position].astype(dtype, copy=False).reshape(shape)
        case {"sparse": parts}:
            *arguments, shape = decode(parts, arrays)
            matrix = sparse.csr_array(tuple(arguments), shape=shape)
            matrix.check_format()
            return matrix
        case {"mapping": items}:
            return dict(decode(items, arrays))
        case {"record": tag, "fields": fields}:
            return _TYPES[tag](**{name: decode(field, arrays) for name, field in fields.items()})
        case dict():
            raise ValueError(f"unknown entry {show(node)}")
    return node
