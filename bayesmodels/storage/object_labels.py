"""Labels that are neither numbers nor text, such as dates and intervals, and how they are saved."""

import datetime
import decimal
import fractions
import math
import uuid
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.errors import warn

# The kinds that their own text builds again. A date and time is a pandas Timestamp.
FROM_TEXT: dict[str, tuple[type, Any]] = {
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, pd.Timedelta),
    "decimal": (decimal.Decimal, decimal.Decimal),
    "fraction": (fractions.Fraction, fractions.Fraction),
    "uuid": (uuid.UUID, uuid.UUID),
}


class ObjectLabel(str):
    """A label's text, by which it is matched and shown, with the user's object as ``original``."""

    original: Any


def object_label(original: Any, text: str | None = None) -> ObjectLabel:
    label = ObjectLabel(original if text is None else text)
    label.original = original
    return label


def describe(original: Any) -> list[Any]:
    """An object's kind and parts, in which any further object is described likewise."""
    match original:
        case np.generic() if original.dtype.kind in "biufUS":
            return describe(original.item())
        case float() if not math.isfinite(original):  # JSON has no such numbers
            return ["float", str(original)]
        case _ if type(original) in (bool, int, float, str, type(None)):
            return ["plain", original]
        case tuple():
            return ["tuple", *map(describe, original)]
        case pd.Interval():
            return ["interval", describe(original.left), describe(original.right), original.closed]
        case datetime.datetime():
            zone = getattr(original.tzinfo, "key", None)
            return ["timestamp", original.isoformat(), zone]
        case pd.Period():
            return ["period", original.ordinal, original.freqstr]
        case bytes():
            return ["bytes", original.hex()]
    for kind, (own_type, _) in FROM_TEXT.items():
        if isinstance(original, own_type):
            return [kind, str(original)]
    warn(
        f"Labels of the type {type(original).__name__} are saved as their text, and load as text. "
        "Use numbers, text, dates, intervals or tuples to get the labels themselves back."
    )
    return ["plain", str(original)]


def rebuild(description: Any) -> Any:
    """The inverse of ``describe``."""
    match description:
        case ["plain", value]:
            return value
        case ["float", text]:
            return float(text)
        case ["tuple", *parts]:
            return tuple(map(rebuild, parts))
        case ["interval", left, right, closed]:
            return pd.Interval(rebuild(left), rebuild(right), closed)
        case ["timestamp", text, zone]:
            return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)
        case ["period", ordinal, frequency]:
            return pd.Period(ordinal=ordinal, freq=frequency)
        case ["bytes", digits]:
            return bytes.fromhex(digits)
    kind, text = description
    return FROM_TEXT[kind][1](text)
