"""Results on disk. Users' text stays text, and their names stay inside the output folder."""

import hashlib
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from bayesmodels.data.display import flat, map_text, rounded
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.errors import FileError, counted, listing, warn

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # on Windows
MANIFEST = ".bayesmodels-files.json"  # the name and SHA-256 of each file that a run wrote


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Never rounded. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(text: str) -> str:
        return f"'{text}" if FORMULA.match(text) and not PLAIN_NUMBER.fullmatch(text) else text

    map_text(flat(table), inert).to_csv(path, index=False, encoding="utf-8")


def write_latex(table: pd.DataFrame, path: Path) -> None:
    """For the booktabs package."""
    path.write_text(PaperTable(rounded(flat(table))).to_latex(index=False), "utf-8")


def file_stems(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """A file name for each name that stays in its folder, distinct even if case is ignored."""
    used, stems = {each.casefold() for each in taken}, {}
    for name in names:
        base = (
            re.sub(r"[^\w.,()=+ -]", "_", name).encode()[:120].decode(errors="ignore").strip(". -")
        )
        stem = base = f"prior_{base}" if not base or RESERVED.fullmatch(base) else base
        while stem.casefold() in used:
            stem = f"{base}_{len(used)}" if stem == base else f"{stem}_"
        used.add(stem.casefold())
        stems[name] = stem
    return stems


def refuse_to_overwrite(target: Path, inputs: Iterable[Path]) -> None:
    if target.is_dir():
        raise FileError(f"Cannot write {target}: it is a folder. Choose another path.")
    for each in inputs:
        if target.exists() and each.exists() and target.samefile(each):
            raise FileError(
                f"Writing {target} would overwrite the input {each}. Choose another path."
            )


@contextmanager
def staged(out: Path, inputs: Iterable[Path]) -> Iterator[Path]:
    """A folder to write in, whose files move to ``out`` only once all of them are complete.

    What an earlier run wrote there and this one does not moves to a subfolder, and so does any
    other file that would be overwritten.
    """
    nearest = next(each for each in (out.absolute(), *out.absolute().parents) if each.exists())
    if not nearest.is_dir():
        raise FileError(f"Cannot write to {out}: {nearest} is a file. Choose another path.")
    stage, inputs = Path(tempfile.mkdtemp(prefix=".bayesmodels-", dir=nearest)), list(inputs)
    try:
        yield stage
        files = sorted(stage.iterdir())
        for each in files:
            refuse_to_overwrite(out / each.name, inputs)
        written = {each.name: file_digest(each) for each in files}
        (stage / MANIFEST).write_text(json.dumps(written), "utf-8")
        out.mkdir(parents=True, exist_ok=True)
        _move_aside(out, written, inputs)
        for each in (*files, stage / MANIFEST):
            os.replace(each, out / each.name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _move_aside(out: Path, written: dict[str, str], inputs: list[Path]) -> None:
    """A file that the user has changed, or that this run reads, is no longer the earlier run's."""
    try:
        earlier = dict(json.loads((out / MANIFEST).read_text("utf-8")))
    except (FileNotFoundError, ValueError, TypeError):
        earlier = {}
    in_the_way = [
        path
        for name, own in written.items()
        if (path := out / name).is_file() and file_digest(path) not in (own, earlier.get(name))
    ]
    leftovers = [
        each
        for each in out.iterdir()
        if each.name in earlier.keys() - written.keys()
        and each.is_file()
        and file_digest(each) == earlier[each.name]
        and not any(map(each.samefile, [*inputs, *in_the_way]))
    ]
    if moved := [*leftovers, *in_the_way]:
        folders = (out / f"earlier-run-{number}" for number in itertools.count(1))
        (folder := next(each for each in folders if not each.exists())).mkdir()
        for each in moved:
            os.replace(each, folder / each.name)
        own = f", with your own {listing(each.name for each in in_the_way)}" if in_the_way else ""
        warn(f"Moved {counted(len(moved), 'earlier file')} to {folder}{own}.")
