"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesmodels.errors import FileError

type PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, and move it over ``path`` once it is complete and on disk."""
    aside = None
    try:
        if "\0" in str(path):
            raise OSError("a path cannot hold a NUL")
        target = Path(path).expanduser().resolve()
        if not target.parent.is_dir():
            raise OSError("its folder does not exist. Create it first")
        yield (aside := target.with_name(f".{uuid.uuid4().hex}{target.suffix[:20]}"))
        with aside.open("rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, aside)
        aside.replace(target)
    except OSError as error:
        raise FileError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error
    finally:
        if aside is not None:
            aside.unlink(missing_ok=True)
