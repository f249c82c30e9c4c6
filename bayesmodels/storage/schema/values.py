"""Labels, axes, arrays and priors."""

import math
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationInfo,
)

from bayesmodels.storage.array_group import LabelledArray


class Entry(BaseModel):
    """An unknown field is refused: a later release wrote it, and it may change the numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _write_number(value: float) -> float | str:
    """JSON has no NaN and no infinity, so those are the texts "nan", "inf" and "-inf"."""
    return value if math.isfinite(value) else str(value)


def _read_array(value: Any, info: ValidationInfo) -> LabelledArray:
    if isinstance(value, LabelledArray):
        return value
    if isinstance(value, str) and value in (info.context or {}):
        return LabelledArray(info.context[value])  # type: ignore[index]
    raise ValueError(f"there is no array {value!r:.80}")


def _write_array(array: LabelledArray, info: SerializationInfo) -> str:
    return str(info.context[id(array)])  # type: ignore[index]


type Number = Annotated[float, PlainSerializer(_write_number)]

# In the JSON, an array is its name.
type Array = Annotated[LabelledArray, PlainValidator(_read_array), PlainSerializer(_write_array)]


class ObjectLabel(Entry):
    """A label such as a date or an interval: its text, and the object's kind and parts."""

    text: str
    object: list[JsonValue]


type Label = StrictBool | StrictInt | StrictFloat | StrictStr | ObjectLabel
type Edges = list[tuple[Label, Label]]


class Axis(Entry):
    """A hidden axis has length one, and results leave it out."""

    name: str
    labels: list[Label]
    hidden: bool = False


class Prior(Entry):
    """``label_orders`` has the labels of any pandas objects that the prior was made from."""

    text: str
    label_orders: list[list[str]] = []


class LongPrior(Entry):
    """A prior of too many numbers to write as text. ``name`` is "dict" for one by parameter."""

    name: str
    arguments: dict[str, "Argument"]
    label_orders: list[list[str]] = []


class Argument(Entry):
    """One of these four."""

    number: Number | None = None
    numbers: Array | None = None
    prior: Prior | LongPrior | None = None
    priors: list[Prior | LongPrior] | None = None


type AnyPrior = Prior | LongPrior
