"""The commands and their arguments."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import bayesmodels
from bayesmodels import cli
from bayesmodels.console import printable
from bayesmodels.errors import BayesModelsError, BayesModelsWarning

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@contextmanager
def reporting() -> Iterator[list[warnings.WarningMessage]]:
    """A user's mistake ends in one message and status 1. Warnings are printed plainly."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", BayesModelsWarning)
            yield caught
    except (BayesModelsError, OSError) as error:
        typer.echo(f"Error: {printable(error)}", err=True)
        raise typer.Exit(1) from None
    for message in cli.messages(caught) if caught else []:
        typer.echo(f"Warning: {printable(message)}", err=True)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(bayesmodels.__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """The MLE, the MAP and the full posterior side by side."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may lie outside the output's encoding
        sys.stdout.reconfigure(errors="backslashreplace")


@app.command()
def run(
    config: Annotated[Path, typer.Argument(help="A TOML file; `init` writes examples.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    jobs: Annotated[
        int | None, typer.Option(help="Worker processes; all cores for long work.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
) -> None:
    """Fit a model under each prior, and write tables, figures, fits and a report."""
    with reporting() as caught:
        cli.run_config(config, out, jobs, scheduler, caught)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A saved classifier or fit (.nc).")],
    data: Annotated[Path, typer.Argument(help="A CSV, TSV, Excel, Parquet, Stata or SPSS file.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    encoding: Annotated[str, typer.Option(help="Of a text file.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help="Of a workbook.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    missing: Annotated[
        list[str] | None, typer.Option(help="Text that marks a missing cell.")
    ] = None,
    skip_rows: Annotated[
        list[int] | None, typer.Option(help="The number of a row that holds no data.")
    ] = None,
    check_totals: Annotated[bool, typer.Option(help="Refuse a row of totals.")] = True,
    exposure: Annotated[str | None, typer.Option(help="Its column, for a Poisson fit.")] = None,
) -> None:
    """Write a classifier's decisions for new rows, or a fit's log predictive densities."""
    with reporting():
        settings = {
            "encoding": encoding,
            "sheet": sheet,
            "decimal": decimal,
            "missing": missing or [],
            "skip_rows": skip_rows or [],
        }
        cli.predict_file(model, data, out, settings | {"check_totals": check_totals}, exposure)


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to write them.")]) -> None:
    """Write the example configs and their data."""
    with reporting():
        cli.write_examples(folder)
