"""``bayesmodels run``: a config's model is fitted, and its questions go to ``report``."""

import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import typer

from bayesmodels import lazy
from bayesmodels.cli import studying
from bayesmodels.cli.catalogue import Inputs, as_label, model_type, read_inputs
from bayesmodels.cli.config import FIT_SETTINGS, Config, config_error_context, read_config
from bayesmodels.cli.holdout import Split
from bayesmodels.console import printable
from bayesmodels.errors import SamplingError, UndefinedError, counted
from bayesmodels.priors import Prior, as_prior
from bayesmodels.reporting.files import file_digest
from bayesmodels.reporting.inquiry import Source, check_names
from bayesmodels.reporting.report import report
from bayesmodels.reporting.sections import messages
from bayesmodels.results.fit import Fit
from bayesmodels.studies.subject import as_fit


def run_config(
    path: Path,
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    caught: list[warnings.WarningMessage],
) -> None:
    config = read_config(path)
    kind, priors = model_type(config, path), _read_priors(config, path)
    grid, inputs = studying.read_grid(config, path), read_inputs(config, path)
    split = Split.of(config, path, inputs) if config.model == "classifier" else None

    def naming(key: str) -> AbstractContextManager[None]:
        data = (inputs.path or f"{path}, data") if key.startswith("priors.") else None
        return config_error_context(path, key, data)

    def fit(prior: Prior | None) -> Any:
        if split:
            return split.fit(config, prior)
        with naming("options"):
            model = kind(prior=prior, **config.options)
        settings = {name: getattr(config, name) for name in (*FIT_SETTINGS, "random_seed")}
        return model.fit(inputs.data, **settings, **inputs.named)

    lazy.mpl.use("agg")
    with studying.cluster(scheduler) as client:
        fitted = _first_that_fits(priors, fit, naming)
        if config.derive:
            with naming("derive"):
                derived = as_fit(fitted).derive(**config.derive)
            fitted = fitted.with_fit(derived) if split else derived
        rows = None if inputs.table is None else inputs.table.index
        what = "the data file" if inputs.path else "the config, which holds the data"
        source = Source(
            description=_describe_data(config, inputs),
            facts={f"SHA-256 of {what}": file_digest(inputs.path or path)},
            text=path.read_text("utf-8-sig"),
            files=[path, *filter(None, [inputs.path])],
            rows=split.training_index if split else rows,
            warnings=messages(caught),
            naming=naming,
        )
        found = report(
            fitted,
            out,
            priors=priors,
            grid=grid,
            **_questions(config, as_fit(fitted)),
            **(split.held_out if split else {}),
            title=config.title or path.stem,
            n_jobs=jobs,
            client=client,
            source=source,
        )
    typer.echo(f"{found}\nThe report is {printable(found.path)}")


def _read_priors(config: Config, source: Path) -> dict[str, Prior | None]:
    with config_error_context(source, "priors"):
        check_names(config.priors)
    priors: dict[str, Prior | None] = {}
    for name, value in (config.priors or {"default": "default"}).items():
        with config_error_context(source, f"priors.{name}"):
            priors[name] = None if value == "default" else as_prior(value)
    return priors


def _first_that_fits(priors: dict[str, Prior | None], fit: Any, naming: Any) -> Any:
    """The reference. The report says which priors give no posterior, unless none gives one."""
    failures = []
    for name, prior in priors.items():
        try:
            with naming(f"priors.{name}"):
                return fit(prior)
        except (UndefinedError, SamplingError) as error:
            failures.append(error)
    raise failures[0]


def _questions(config: Config, fit: Fit) -> dict[str, Any]:
    """The config's keys as arguments of ``report``, with groups as the data spell them."""
    plain = {
        "null",
        "ci_prob",
        "approximations",
        "queries",
        "components",
        "cross_check",
        "sequential",
    }
    asked = config.model_dump(include=plain | {"contrast", "predict", "simulate", "calibrate"})
    labels = fit.data[0].family.groups.labels
    if claim := config.claim:
        sides = claim.model_dump(include={"above", "below"})
        asked |= {side: {claim.parameter: value} for side, value in sides.items()}
        sceptic = claim.model_dump(include={"prior", "prior_mean"}, exclude_none=True)
        asked |= {"level": claim.level, "sceptic": sceptic}
    for side in ("first", "second"):
        if config.contrast and asked["contrast"][side] is not None:
            asked["contrast"][side] = as_label(asked["contrast"][side], labels)
    if config.predict and (groups := config.predict.groups) is not None:
        listed = groups if isinstance(groups, list) else [groups]
        asked["predict"]["groups"] = [as_label(each, labels) for each in listed]
    return asked | {"losses": config.decide}


def _describe_data(config: Config, inputs: Inputs) -> str:
    if inputs.table is None:
        return ""
    missing = inputs.table.isna().sum()
    by_column = ", ".join(f"{name} {count:,}" for name, count in missing[missing > 0].items())
    rows, cells = counted(len(inputs.table), "row"), counted(missing.sum(), "missing cell")
    return f"{config.data.path}: {rows}, {cells}{f' ({by_column})' if by_column else ''}."
