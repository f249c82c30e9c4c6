"""``bayesmodels predict``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd
import typer

from bayesmodels.cli.config import FileSettings, config_error_context, validate
from bayesmodels.cli.files.cells import Role
from bayesmodels.cli.files.columns import read_table
from bayesmodels.console import printable
from bayesmodels.data.labels import Label, label_index, original
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import DataError, FileError, counted, show
from bayesmodels.loading import load
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.hierarchical.model import HierarchicalFit
from bayesmodels.models.poisson.model import Poisson
from bayesmodels.reporting.classifying import decisions
from bayesmodels.reporting.files import refuse_to_overwrite, write_csv
from bayesmodels.results.fit import Fit
from bayesmodels.storage.atomic import replacing
from bayesmodels.types import EstimateName


def predict_file(
    model: Path, data: Path, out: Path, given: dict[str, Any], exposure: str | None
) -> None:
    refuse_to_overwrite(out, [model, data])
    if out.suffix.lower() in (".nc", ".xlsx", ".parquet"):
        raise FileError(f"The output is CSV, so --out cannot end in {out.suffix}.")
    settings, saved = validate(FileSettings, given, "An option"), load(model)
    if not isinstance(saved, Fit | BayesClassifier):
        raise FileError(f"{model} holds a {type(saved).__name__}. Give a saved fit or classifier.")
    if isinstance(saved, HierarchicalFit):
        raise FileError(
            f"{model} holds a hierarchical fit, whose rows need trials= or se=. Use log_predictive "
            "in Python."
        )
    table, named = _read_like(saved, data, settings), {}
    if exposure is not None:
        if not isinstance(getattr(saved, "model", None), Poisson):
            raise FileError(f"{model} holds no Poisson fit. Leave out --exposure.")
        roles = dict.fromkeys([*map(str, table), exposure], Role.NUMBERS)
        named["exposure"] = read_table(data, settings, roles, None)[exposure]
    with config_error_context(data, "as new rows"):
        result = (
            decisions(saved, saved.trained.rows(table), table.index)
            if isinstance(saved, BayesClassifier)
            else _densities(saved, table, named)
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as aside:
        write_csv(result.rename_axis("row"), aside)
    missing = int(table.isna().to_numpy().sum())
    typer.echo(
        printable(f"Wrote {counted(len(result), 'row')} to {out}. Missing cells: {missing:,}.")
    )


def _densities(fit: Fit, table: pd.DataFrame, named: dict[str, Any]) -> pd.DataFrame:
    columns = {}
    for estimate in ESTIMATES:
        if estimate == "posterior" or not any(
            each.isnull().any() for each in getattr(fit, estimate).values()
        ):
            values = fit.log_predictive(table, cast(EstimateName, estimate), **named)
            by_group = values.items() if isinstance(values, pd.DataFrame) else [(None, values)]
            for group, each in by_group:
                columns[f"log_{estimate}" + ("" if group is None else f"[{group}]")] = each
    return pd.DataFrame(columns, table.index)


def _read_like(saved: Fit | BayesClassifier, path: Path, settings: FileSettings) -> pd.DataFrame:
    """The fitted columns, by name if they have names, with labels as they were in training."""
    if isinstance(saved, BayesClassifier):
        names, parts = list(saved.trained.model.layout.columns.labels), saved.trained.features
    else:
        names, parts = (
            [label for each in saved.data for label in each.family.columns.labels],
            saved.data,
        )
    categories = {
        name: states
        for each in parts
        for name, states in zip(each.family.columns.labels, each.family.states(), strict=False)
    }
    if names == list(range(len(names))):
        table = read_table(path, settings, {}, Role.EITHER if categories else Role.NUMBERS)
        if table.shape[1] != len(names):
            raise DataError(
                f"{path} has {table.shape[1]} columns, but the model has {len(names)}, "
                "without names."
            )
        if set(table) == set(map(str, names)):
            table = table[list(map(str, names))]
    else:
        roles = {str(name): Role.LABELS if name in categories else Role.NUMBERS for name in names}
        cased = [
            str(name)
            for name, own in categories.items()
            if len({_key(each) for each in own}) < len(own)
        ]
        table = read_table(path, settings.model_copy(update={"labels": cased}), roles, None)
    table = table.set_axis(label_index(names), axis=1)
    for name, known in categories.items():
        table[original(name)] = as_known(table[original(name)], known, path)
    return table


def _key(label: object) -> str:
    return "".join(str(label).split()).casefold()


def as_known(column: pd.Series, known: Sequence[Label], source: object) -> pd.Series:
    """A file's labels as the model's own, which may be numbers or booleans."""
    by_text, by_key = {str(each): each for each in known}, {_key(each): each for each in known}
    by_number = {float(each): each for each in known if not isinstance(each, str)}

    def match(cell: Any) -> Any:
        own = by_text.get(
            cell, by_number.get(pd.to_numeric(cell, errors="coerce"), by_key.get(_key(cell), cell))
        )
        if isinstance(own, str) and isinstance(cell, str) and own != cell:
            raise DataError(
                f"{source}, row {column.index[column == cell][0]}, column {show(column.name)}: "
                f"{show(cell)} differs from the model's {show(own)} only in case or spacing. Spell "
                "it the same."
            )
        return own

    return column.astype(object).map({cell: match(cell) for cell in column.dropna().unique()})
