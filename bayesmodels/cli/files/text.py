"""CSV and TSV files."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.files.sheet import (
    HEADER_WITHIN,
    Sheet,
    filled_width,
    find_header,
    no_header,
    under_header,
)
from bayesmodels.errors import FileError, show

SEPARATORS = (",", ";", "\t")


def read_text(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    try:
        text = path.read_text(settings.encoding).removeprefix("\ufeff")
    except LookupError:
        raise FileError(
            f"There is no encoding {show(settings.encoding)}. Try 'cp1252' or 'utf-16'."
        ) from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        value = error.object[max(error.start - 12, 0) : error.end + 12]
        raise FileError(
            f"{path}, row {line}: {value!r} is not {settings.encoding.upper()} text. Save the "
            "file as "
            'UTF-8, or name its encoding, such as encoding = "cp1252" or "utf-16".'
        ) from None
    if "\0" in text:
        raise FileError(
            f"{path} is not {settings.encoding.upper()} text. If it is UTF-16, say encoding = "
            '"utf-16".'
        )
    found = []
    for separator in SEPARATORS:
        rows = list(
            itertools.islice(
                csv.reader(io.StringIO(text[:10_000_000]), delimiter=separator), HEADER_WITHIN
            )
        )
        if header := find_header(rows, wanted):
            position, matches = header
            fits = sum(filled_width(row) <= len(rows[position]) for row in rows[position:]) / len(
                rows[position:]
            )
            found.append(
                (
                    matches,
                    fits > 0.5,
                    filled_width(rows[position]),
                    fits,
                    -position,
                    separator,
                    len(rows[position]),
                )
            )
    if not found:
        raise no_header(path)
    *_, position, separator, width = max(found, key=lambda each: each[:5])
    for number, row in enumerate(
        reader := csv.reader(io.StringIO(text), delimiter=separator, strict=True), 1
    ):
        if (
            len(row) != width
            and number > 1 - position
            and number not in settings.skip_rows
            and ((0 < filled_width(row) and len(row) < width) or filled_width(row) > width)
        ):
            raise FileError(
                f"{path}, row {reader.line_num}: {show(separator.join(row))} has {len(row)} cells, "
                f"but the header has {width}. Remove notes below the table, and quote text that "
                f"holds {separator!r}."
            )
    grid = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        header=None,
        names=range(width),
        usecols=range(width),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
    )
    return Sheet(str(path), under_header(grid, -position), separator if width > 1 else None)
