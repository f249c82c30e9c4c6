"""Writing a description to a file, and reading one from a file of any format."""

import json
from collections.abc import Iterator
from typing import Any

import xarray as xr
from pydantic import ValidationError

from bayesmodels.errors import FileError
from bayesmodels.storage import format1, netcdf
from bayesmodels.storage.array_group import LabelledArray, pack, unpack
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.schema.results import Description, Result
from bayesmodels.storage.schema.values import Entry

UNKNOWN_NAME = ("extra_forbidden", "literal_error", "union_tag_invalid")  # Pydantic's errors


def write(
    path: PathLike, result: Result, groups: xr.DataTree | None, attributes: dict[str, str]
) -> None:
    """An array is named after its place in the description, as in ``parts.0.data.rows.values``."""
    arrays: dict[str, LabelledArray] = {}
    names: dict[int, str] = {}
    for place, array in _arrays(result, ()):
        if id(array) not in names:
            names[id(array)] = name = netcdf.variable_name(".".join(place))
            arrays[name] = array
    tree = Description(result=result).model_dump(exclude_defaults=True, context=names)
    netcdf.write(path, pack(json.dumps(tree, allow_nan=False), arrays), groups, attributes)


def _arrays(value: Any, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], LabelledArray]]:
    if isinstance(value, LabelledArray):
        yield place, value
        return
    items = enumerate(value) if isinstance(value, list) else dict(value).items()
    for key, item in items:
        if isinstance(item, (LabelledArray, list, dict)) or Entry in type(item).__mro__:
            yield from _arrays(item, (*place, str(key)))


def read(path: PathLike) -> Result:
    """The description in a file, validated, and in format 2 whichever format the file has."""
    own = netcdf.read(path)
    if own.format_version == 1:
        return Description(result=format1.migrate(own.variables, own.sha256)).result
    text, arrays = unpack(own.variables, own.sha256)
    try:
        return Description.model_validate(json.loads(text), context=arrays).result
    except ValidationError as error:
        # The checksum was right, so this is no damage.
        for fault in (each for each in error.errors() if each["type"] in UNKNOWN_NAME):
            place = ".".join(map(str, fault["loc"]))
            raise FileError(
                f"{str(path)!r} holds something that this release does not know ({place}: "
                f"{fault['msg']}). Upgrade bayesmodels."
            ) from error
        raise
