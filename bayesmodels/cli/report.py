"""The self-contained report."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from bayesmodels.cli.catalogue import Inputs
from bayesmodels.cli.config import Config
from bayesmodels.cli.results import Results
from bayesmodels.cli.writing import file_digest
from bayesmodels.console import printable
from bayesmodels.results.fit import Fit
from bayesmodels.storage.netcdf import package_versions


def describe_data(inputs: Inputs, fit: Fit) -> str:
    if inputs.table is None:
        return (
            f"{fit.n_observations:,.10g} observation(s), from the config; {fit.n_missing:,} "
            "missing."
        )
    missing = inputs.table.isna().sum()
    by_column = ", ".join(f"{name} {count:,}" for name, count in missing[missing > 0].items())
    detail = f" ({by_column})" if by_column else ""
    return f"{inputs.path}: {len(inputs.table):,} rows, {missing.sum():,} missing cells{detail}."


def write_report(
    results: Results,
    config: Config,
    source: Path,
    inputs: Inputs,
    fits: Mapping[str, Fit],
    warnings: list[str],
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesmodels.cli", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["plain"] = printable
    data = describe_data(inputs, next(iter(fits.values())))
    page = environment.get_template("report.html").render(
        title=config.title or source.stem,
        results=results,
        config=config,
        config_text=source.read_text("utf-8-sig"),
        data=data.replace(str(inputs.path), str(config.data.path), 1),
        digest=file_digest(inputs.path or source),
        fits=fits,
        warnings=warnings,
        versions=package_versions(),
    )
    (results.folder / "report.html").write_text(page, "utf-8")
