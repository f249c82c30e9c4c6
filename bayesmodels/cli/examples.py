"""``bayesmodels init``."""

from pathlib import Path

import typer

from bayesmodels.console import printable
from bayesmodels.errors import FileError, listing
from bayesmodels.storage.atomic import replacing

PACKAGE = Path(__file__).parents[1]


def write_examples(folder: Path) -> None:
    """Copy the examples. A file that the user has changed is never replaced."""
    source = PACKAGE / "examples"  # in a wheel; a checkout has them at its top
    source = source if source.is_dir() else PACKAGE.parent / "configs"
    files = {folder / each.relative_to(source): each.read_bytes() for each in source.rglob("*.*")}
    if changed := [
        str(path) for path, new in files.items() if path.exists() and path.read_bytes() != new
    ]:
        raise FileError(f"{listing(changed)} would be overwritten. Choose another folder.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as aside:
            aside.write_bytes(content)
    typer.echo(
        printable(f"Wrote the examples. Try: bayesmodels run {folder / 'coin.toml'} --out results")
    )
