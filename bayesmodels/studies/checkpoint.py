"""Finished results on disk, so that a killed study resumes."""

import dataclasses
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayesmodels.errors import FileError
from bayesmodels.storage.atomic import PathLike

APPLICATION_ID = 0x62617965  # marks the file as ours


class Checkpoint:
    """An SQLite file of results by key. Each is committed as it arrives."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def get(self, key: str, record: type | None) -> Any:
        """An array; or, if its type is given, a record. None if there is no such result."""
        row = self.connection.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        stored = json.loads(row[0])
        if record is None:
            return _read(stored)
        return record(**{name: _read(field) for name, field in stored.items()})

    def put(self, key: str, result: Any) -> None:
        """An array of floats; or a dataclass of those, of plain values and of nested tuples."""
        stored = result if isinstance(result, np.ndarray) else dataclasses.asdict(result)
        text = json.dumps(
            stored, default=lambda a: {"shape": a.shape, "values": a.ravel().tolist()}
        )
        self.connection.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", (key, text))


def _read(stored: Any) -> Any:
    if isinstance(stored, dict):
        return np.array(stored["values"], float).reshape(stored["shape"])
    return tuple(map(_read, stored)) if isinstance(stored, list) else stored


@contextmanager
def opened(path: PathLike | None) -> Iterator[Checkpoint | None]:
    if path is None:
        yield None
        return
    try:
        with closing(
            sqlite3.connect(Path(path).expanduser(), isolation_level=None, timeout=60)
        ) as connection:
            (owner,) = connection.execute("PRAGMA application_id").fetchone()
            if (
                owner != APPLICATION_ID
                and connection.execute("SELECT * FROM sqlite_master").fetchone()
            ):
                raise sqlite3.DatabaseError("it is another program's database")
            connection.executescript(
                f"PRAGMA application_id = {APPLICATION_ID};"
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT)"
            )
            yield Checkpoint(connection)
    except sqlite3.Error as error:
        raise FileError(
            f"{str(path)!r} cannot serve as a checkpoint ({error}). Name a new file in a folder "
            "that exists."
        ) from error
