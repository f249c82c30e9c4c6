"""Finished results on disk, so that a killed study resumes."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.errors import FileError
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.codec import decode, encode

APPLICATION_ID = 0x62617965  # marks the file as ours


class Checkpoint:
    """An SQLite file of results by key. Each is committed as it arrives."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def get(self, key: str) -> Any:
        row = self.connection.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        description, arrays = json.loads(row[0])
        return decode(description, [np.array(each) for each in arrays])

    def put(self, key: str, value: Any) -> None:
        arrays: list[Array] = []
        text = json.dumps([encode(value, arrays), [each.ravel().tolist() for each in arrays]])
        self.connection.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", (key, text))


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
