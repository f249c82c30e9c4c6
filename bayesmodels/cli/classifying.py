"""A classifier's part of a run: the held-out rows, decisions and evaluation."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels.cli.catalogue import Inputs
from bayesmodels.cli.config import Config, about
from bayesmodels.cli.findings import SURVIVES
from bayesmodels.cli.prediction import decisions
from bayesmodels.cli.results import Results
from bayesmodels.decisions.loss import as_loss
from bayesmodels.diagnostics.report import Status
from bayesmodels.errors import OptionError, UndefinedError
from bayesmodels.inference.options import stream
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.model import class_codes, class_labels
from bayesmodels.studies.decisions import decision_sensitivity

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Split:
    """``judged`` are the held-out rows, or without any, all rows."""

    inputs: Inputs
    target: pd.Series
    training: np.ndarray
    judged: np.ndarray

    @classmethod
    def of(cls, config: Config, source: Path, inputs: Inputs) -> Self:
        with about(inputs.path, f"column {config.data.target!r}"):
            target = class_labels(inputs.target, len(inputs.data) if inputs.data is not None else 0)
        codes, axis = class_codes(target)
        with about(source, "loss"):
            as_loss(config.loss, axis.labels)
        held, rng = np.zeros(len(codes), bool), stream(config.random_seed, "holdout")
        for code in range(len(axis)):
            members = rng.permutation(np.flatnonzero(codes == code))
            held[members[: min(round(config.data.holdout * len(members)), len(members) - 1)]] = True
        if config.data.holdout and not held.any():
            raise OptionError(
                f"{source}: data.holdout is {config.data.holdout}, which holds out no row. "
                "Raise it."
            )
        return cls(inputs, target, ~held, held if held.any() else ~held)

    def rows(self, which: np.ndarray) -> tuple[Any, Any, Any]:
        weights: Any = self.inputs.named.get("weights")
        weights = np.asarray(weights)[which] if np.shape(weights) == which.shape else weights
        return self.inputs.data[which], self.target[which], weights

    def fit(self, config: Config, prior: Any) -> BayesClassifier:
        settings = {name: getattr(config, name) for name in ("loss", "method", "draws", "chains")}
        classifier = BayesClassifier(
            prior=prior, random_state=config.random_seed, **settings, **config.options
        )
        return classifier.fit(*self.rows(self.training))


def report(results: Results, split: Split, classifiers: Mapping[str, BayesClassifier]) -> None:
    (name, first), (X, y, weights) = next(iter(classifiers.items())), split.rows(split.judged)
    held_out = not split.training.all()
    rows: dict[str, Any] = (
        {"X": X, "y": y, "sample_weight": weights} if held_out else {"folds": FOLDS}
    )
    scope = (
        f"{len(X):,} held-out rows"
        if held_out
        else f"{len(X):,} rows by {FOLDS}-fold cross-validation"
    )
    scores = pd.concat(
        {key: each.evaluate(**rows) for key, each in classifiers.items()}, names=["prior"]
    )
    chosen = {key: decisions(each, X) for key, each in classifiers.items()}
    for table in chosen.values():
        table.insert(0, "truth", y)
    own = scores.loc[(name, first.estimate)]
    actions = ", ".join(
        f"{action} {count:,}" for action, count in chosen[name]["action"].value_counts().items()
    )
    results.find(
        "How well does it decide?",
        f"On {scope}, under the prior {name}, the error rate is {own['error']:.1%} and the mean "
        f"loss is {own['realised_loss']:.3g}, where the model expected {own['expected_loss']:.3g}. "
        f"Actions: {actions}.",
    )
    results.table(
        "evaluation",
        "Evaluation",
        scores,
        f"On {scope}. A realised loss above the expected one shows overconfidence.",
    )
    caption = "Row numbers are the data file's." + " These rows were also used for training." * (
        not held_out
    )
    results.table(
        "decisions", "Decisions", pd.concat(chosen, names=["prior", "row"]), caption, most=10
    )
    if len(classifiers) > 1:
        priors = {f"action[{key}]": each.prior for key, each in classifiers.items()}
        stability = decision_sensitivity(first, priors, X).rename_axis("row")
        changed = stability[~stability["stable"]].sort_values("regret", ascending=False)
        answer = (
            f"{len(changed):,} of {len(X):,} decisions change across {len(priors)} priors. Acting "
            f"under the wrong one adds at most {stability['regret'].mean():.2g} to the mean loss."
        )
        results.find(SURVIVES, answer, Status.CAUTION if len(changed) else Status.OK)
        if len(changed):
            results.table(
                "decision_sensitivity", "Decisions that depend on the prior", changed, most=10
            )
    else:
        results.find(SURVIVES, "Only one prior was tried. Add more under [priors].", Status.UNKNOWN)
    with suppress(UndefinedError):  # there may be no continuous column
        results.figure("regions", f"Decision regions under the prior {name}", first.plot())
    results.figure("calibration", f"Calibration, on {scope}", first.plot_calibration(**rows))
    results.figure("rejection", f"Risk against rejection, on {scope}", first.plot_rejection(**rows))
