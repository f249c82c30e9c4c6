"""The library's errors and warnings."""

import difflib
import numbers
import os
import warnings
from collections.abc import Collection, Iterable
from typing import Any


class BayesModelsError(ValueError):
    """Base of every error that bad input causes."""


class DataError(BayesModelsError):
    """The data cannot be used as given."""


class DataTypeError(DataError, TypeError):
    """A cell holds an object that is neither a number nor text."""


class PriorError(BayesModelsError):
    """A prior is malformed, or does not suit the model."""


class OptionError(BayesModelsError):
    """An argument has a value that is not allowed."""


class UndefinedError(BayesModelsError):
    """The quantity asked for does not exist, such as an improper posterior."""


class LimitError(BayesModelsError):
    """The job is past a stated limit."""


class FileError(BayesModelsError):
    """A file cannot be read or written."""


class SamplingError(BayesModelsError):
    """NUTS could not produce draws."""


class BayesModelsWarning(UserWarning):
    """Base of every warning that the library gives."""


class SamplingWarning(BayesModelsWarning):
    """Numbers that rest on posterior draws may be wrong."""


def warn(message: str, category: type[Warning] = BayesModelsWarning) -> None:
    """Warn, pointing at the caller's line."""
    warnings.warn(message, category, skip_file_prefixes=(os.path.dirname(__file__),))


def show(value: Any, width: int = 80) -> str:
    """A user's value as it stands in a message: quoted, escaped and short."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    text = repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def listing(values: Iterable[Any], most: int = 12) -> str:
    """Several values for a message."""
    values = list(values)
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(show(value) for value in values[:most]) + more


def counted(number: float, noun: str, plural: str = "") -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"


def suggestion(value: Any, known: Iterable[Any]) -> str:
    """What to try in place of an unknown name."""
    known = list(known)
    by_text = {str(name).casefold(): name for name in known}
    close = difflib.get_close_matches(str(value).casefold(), by_text, n=1, cutoff=0.7)
    hint = f"Did you mean {show(by_text[close[0]])}? " if close else ""
    return f"{hint}Choose from {listing(known)}."


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Raise ``OptionError`` unless the argument ``name`` is one of ``choices``."""
    if not isinstance(value, str | int | None) or value not in choices:
        raise OptionError(f"{name} cannot be {show(value)}. {suggestion(value, choices)}")


def check_whole(name: str, value: Any, least: int, most: int | None = None) -> int:
    """The argument ``name`` as an int, if it is a whole number from ``least`` to ``most``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise OptionError(f"{name} must be a whole number of at least {least}, not {show(value)}.")
    if most is not None and int(value) > most:
        raise LimitError(
            f"{name} is {int(value):,}, past the limit of {most:,}. Use a smaller one."
        )
    return int(value)


def check_probability(name: str, value: Any) -> float:
    """The argument ``name`` as a float, if it lies strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise OptionError(f"{name} must lie between 0 and 1, such as 0.95, not {show(value)}.")
    return float(value)
