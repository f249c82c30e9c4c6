"""Choosing a file's reader by its ending."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bayesmodels.cli.config import FileSettings
from bayesmodels.cli.files.sheet import MAX_FILE_BYTES, Sheet, check_size
from bayesmodels.cli.files.text import read_text
from bayesmodels.cli.files.typed import read_parquet, read_spss, read_stata
from bayesmodels.cli.files.workbook import read_workbook
from bayesmodels.console import quiet
from bayesmodels.errors import BayesModelsError, FileError, show

READERS = {
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".dta": read_stata,
    ".sav": read_spss,
    ".zsav": read_spss,
}
UNREADABLE = (".xls", ".ods", ".numbers", ".zip", ".gz")


def read_sheet(path: Path, settings: FileSettings, wanted: Sequence[str]) -> Sheet:
    """``wanted`` are column names by which the header is known."""
    if not path.is_file():
        raise FileError(f"There is no data file {show(str(path), 300)}. Check the path.")
    check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    if path.suffix.lower() in UNREADABLE:
        raise FileError(f"{path} cannot be read. Save it as CSV, TSV, .xlsx or Parquet.")
    try:
        with quiet():
            sheet = READERS.get(path.suffix.lower(), read_text)(path, settings, wanted)
    except (BayesModelsError, PermissionError):
        raise
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise FileError(
            f"{path} is damaged, or is not what its ending says ({error}). Save it again."
        ) from error
    sheet = replace(sheet, cells=sheet.cells.drop(settings.skip_rows, errors="ignore"))
    if sheet.cells.empty:
        raise FileError(f"{sheet.name} has no rows of data. Check the file.")
    return sheet
