"""The models that a config can name, and the data that each of them reads."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import bayesmodels
from bayesmodels.cli.config import FIT_SETTINGS, Config
from bayesmodels.cli.files.cells import Role
from bayesmodels.cli.files.columns import read_table
from bayesmodels.errors import OptionError, show, suggestion

# Each model's class, and what its columns hold.
MODELS = {
    "coin": ("Coin", Role.NUMBERS),
    "gaussian": ("Gaussian", Role.NUMBERS),
    "poisson": ("Poisson", Role.NUMBERS),
    "categorical": ("Categorical", Role.LABELS),
    "robust_gaussian": ("RobustGaussian", Role.NUMBERS),
    "hierarchical_coin": ("HierarchicalCoin", Role.NUMBERS),
    "hierarchical_gaussian": ("HierarchicalGaussian", Role.NUMBERS),
    "two_proportions": ("TwoProportions", Role.NUMBERS),
    "mean_difference": ("MeanDifference", Role.NUMBERS),
    "network": ("BayesNetwork", Role.LABELS),
    "mixture": ("GaussianMixture", Role.NUMBERS),
    "classifier": ("BayesClassifier", Role.EITHER),
}
COMPANIONS = ("groups", "weights", "heads", "trials", "exposure", "counts", "se", "second")
DATA_SETTINGS = ("paired", "reference")  # they name no column
SET_ELSEWHERE = ("prior", "loss", "random_state", *FIT_SETTINGS)


@dataclass(frozen=True, eq=False)
class Inputs:
    """What goes to ``fit``. ``table`` is everything that was read from ``path``."""

    data: Any
    named: dict[str, Any]
    target: pd.Series | None = None
    table: pd.DataFrame | None = None
    path: Path | None = None


def model_type(config: Config, source: Path) -> Any:
    """The model's class, once the keys that depend on it are checked."""
    if config.model not in MODELS:
        raise OptionError(
            f"{source}: model cannot be {show(config.model)}. {suggestion(config.model, MODELS)}"
        )
    kind = getattr(bayesmodels, MODELS[config.model][0])
    accepted = inspect.signature(kind).parameters
    options = [name for name in accepted if name not in SET_ELSEWHERE]
    for name in config.options:
        if name not in options:
            advice = suggestion(name, options) if options else "It has no options."
            raise OptionError(
                f"{source}: the model {config.model} has no key options.{name}. {advice}"
            )
    for name in options:
        if accepted[name].default is inspect.Parameter.empty and name not in config.options:
            raise OptionError(f"{source}: the key options.{name} is missing.")
    classifier = config.model == "classifier"
    takes = (
        ["target", "holdout", "weights"]
        if classifier
        else inspect.signature(kind.observe).parameters
    )
    for name in (*COMPANIONS, *DATA_SETTINGS, "target", "holdout"):
        if name in config.data.model_fields_set and name not in takes:
            raise OptionError(
                f"{source}: the model {config.model} has no key data.{name}. Remove it."
            )
    if classifier and (config.data.target is None or config.data.path is None):
        raise OptionError(
            f"{source}: a classifier needs data.path, and data.target to name the column of "
            "classes."
        )
    for key, owner in {"loss": "classifier", "components": "mixture", "queries": "network"}.items():
        if key in config.model_fields_set and config.model != owner:
            raise OptionError(f"{source}: the model {config.model} has no key {key}. Remove it.")
    return kind


def read_inputs(config: Config, source: Path) -> Inputs:
    section, role = config.data, MODELS[config.model][1]
    named = {key: value for key in COMPANIONS if (value := getattr(section, key)) is not None}
    from_file = {key: value for key, value in named.items() if isinstance(value, str)}
    named |= {key: value for key in DATA_SETTINGS if (value := getattr(section, key)) is not None}
    if section.path is None:
        for key in [*from_file, *(["columns"] if section.columns else [])]:
            raise OptionError(
                f"{source}: data.{key} names a column, but the key data.path is missing."
            )
        if section.values is None and not named:
            raise OptionError(f"{source}: [data] is empty. Give data.path, or data.values.")
        return Inputs(section.values, named)
    if section.values is not None:
        raise OptionError(f"{source}: give data.path or data.values, not both.")
    roles = dict.fromkeys(section.columns or [], role)
    side_roles = {
        name: Role.LABELS if key == "groups" else Role.NUMBERS for key, name in from_file.items()
    }
    side_roles |= {} if section.target is None else {section.target: Role.LABELS}
    for name in roles.keys() & side_roles.keys():
        raise OptionError(
            f"{source}: data.columns holds {show(name)}, which another key uses. Remove it there."
        )
    counted, families = "heads" in named, config.options.get("families")
    others = None if section.columns or counted else role
    for key in (
        "edges",
        "structure",
    ):  # a network's nodes hold labels, even where they look like numbers
        if isinstance(edges := config.options.get(key), list):
            nodes = [
                node
                for edge in edges
                if isinstance(edge, list)
                for node in edge
                if isinstance(node, str)
            ]
            roles |= {
                node: Role.LABELS
                for node in nodes
                if node not in side_roles and (others or node in roles)
            }
    if families == "categorical":
        roles, others = dict.fromkeys(roles, Role.LABELS), others and Role.LABELS
    elif isinstance(families, dict):
        own = {
            name: Role.LABELS if family == "categorical" else Role.NUMBERS
            for name, family in families.items()
        }
        roles |= {name: each for name, each in own.items() if others or name in roles}
    path = source.parent / section.path
    table = read_table(path, section, roles | side_roles, others)
    data = table.drop(columns=list(side_roles))
    named |= {key: table[name] for key, name in from_file.items()}
    if "reference" in named and "groups" in from_file:
        named["reference"] = as_label(
            named["reference"], named["groups"].dropna().unique().tolist()
        )
    target = None if section.target is None else _as_in_python(table[section.target])
    return Inputs(data if data.shape[1] else None, named, target, table, path)


def _as_in_python(labels: pd.Series) -> pd.Series:
    """Classes such as 0 and 1, or true and false, so that a saved classifier matches pandas'."""
    if labels.isna().any():
        return labels
    if labels.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
        return labels.astype("int64")
    words = labels.str.lower()
    is_boolean = words.isin(["true", "false"]).all() and words.nunique() == labels.nunique()
    return words == "true" if is_boolean else labels


def as_label(value: Any, labels: Sequence[Any]) -> Any:
    """A config's number or boolean as the label that the data spell it with, if there is one."""

    def key(label: Any) -> str:
        return text.lower() if (text := str(label)).lower() in ("true", "false") else text

    return value if value in labels else {key(each): each for each in labels}.get(key(value), value)
