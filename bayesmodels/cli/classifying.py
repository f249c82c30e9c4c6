"""A classifier's part of a run: the held-out rows, decisions and evaluation."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, divide
from bayesmodels.cli.catalogue import Inputs, as_label
from bayesmodels.cli.config import FIT_SETTINGS, Config, config_error_context
from bayesmodels.cli.findings import SURVIVES
from bayesmodels.cli.prediction import decisions
from bayesmodels.cli.results import Results
from bayesmodels.core.options import stream
from bayesmodels.decisions.loss import as_loss
from bayesmodels.diagnostics.report import Status
from bayesmodels.errors import LimitError, OptionError, UndefinedError
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.model import class_codes, class_labels, sample_weights
from bayesmodels.studies.decisions import decision_sensitivity

FOLDS, MAX_DIVIDED = 10, 1_000_000_000


@dataclass(frozen=True, eq=False)
class Split:
    """``held`` is the share of each row that is held out; a weighted row may be divided."""

    inputs: Inputs
    target: pd.Series
    weights: Array | None
    held: Array
    loss: Any

    @classmethod
    def of(cls, config: Config, source: Path, inputs: Inputs) -> Self:
        with config_error_context(inputs.path, f"column {config.data.target!r}"):
            target = class_labels(inputs.target, len(inputs.data) if inputs.data is not None else 0)
        codes, axis = class_codes(target)
        loss = config.loss and {
            as_label(true, axis.labels): {as_label(k, axis.labels): v for k, v in row.items()}
            for true, row in config.loss.items()
        }
        with config_error_context(source, "loss"):
            as_loss(loss, axis.labels)
        with config_error_context(source, "data.weights"):
            given = inputs.named.get("weights")
            weights = None if given is None else sample_weights(given, len(codes))
        units = np.ones(len(codes), int) if weights is None else np.ceil(weights).astype(int)
        held, rng = np.zeros(len(codes)), stream(config.random_seed, "holdout")
        for code in range(len(axis) if config.data.holdout else 0):
            if (total := int((own := units[codes == code]).sum())) >= MAX_DIVIDED:
                raise LimitError(f"{source}: data.holdout divides {MAX_DIVIDED:,} rows at most.")
            size = max(min(round(config.data.holdout * total), total - 1), 0)
            held[codes == code] = divide(rng.multivariate_hypergeometric(own, size), own, 0)
        if config.data.holdout and not held.any():
            raise OptionError(
                f"{source}: data.holdout is {config.data.holdout}, which holds out no row. "
                "Raise it."
            )
        return cls(inputs, target, weights, held, loss)

    def rows(self, shares: Array) -> tuple[Any, Any, Any]:
        which = shares > 0
        weights = None if self.weights is None else (self.weights * shares)[which]
        # The reader has settled which columns hold labels, though they may look like numbers.
        table = self.inputs.data[which]
        labels = dict.fromkeys(table.select_dtypes("str").columns, "category")
        return table.astype(labels), self.target[which], weights

    def fit(self, config: Config, prior: Any) -> BayesClassifier:
        settings = {name: getattr(config, name) for name in FIT_SETTINGS}
        classifier = BayesClassifier(
            prior=prior,
            loss=self.loss,
            random_state=config.random_seed,
            **settings,
            **config.options,
        )
        return classifier.fit(*self.rows(1 - self.held))


def report(results: Results, split: Split, classifiers: Mapping[str, BayesClassifier]) -> None:
    (name, first), held_out = next(iter(classifiers.items())), split.held.any()
    X, y, weights = split.rows(split.held if held_out else 1 - split.held)
    counts = pd.Series(1.0 if weights is None else weights, X.index)
    size = f"{counts.sum():,.10g}"
    rows: dict[str, Any] = (
        {"X": X, "y": y, "sample_weight": weights} if held_out else {"folds": FOLDS}
    )
    scope = f"{size} held-out rows" if held_out else f"{size} rows by {FOLDS}-fold cross-validation"
    scores = pd.concat(
        {key: each.evaluate(**rows) for key, each in classifiers.items()}, names=["prior"]
    )
    chosen = {key: decisions(each, X) for key, each in classifiers.items()}
    for table in chosen.values():
        table.insert(0, "truth", y)
    own = scores.loc[(name, first.estimate)]
    taken = counts.groupby(chosen[name]["action"]).sum().sort_values(ascending=False)
    actions = ", ".join(f"{action} {count:,.10g}" for action, count in taken.items())
    results.find(
        "How well does it decide?",
        f"On {scope}, under the prior {name}, the error rate is {own['error']:.1%} and the mean "
        f"loss is {own['realised_loss']:.3g}, where the model expected {own['expected_loss']:.3g}. "
        f"Actions{'' if held_out else ', once trained on all rows'}: {actions}.",
    )
    results.table(
        "evaluation",
        "Evaluation",
        scores,
        f"On {scope}. A realised loss above the expected one shows overconfidence.",
    )
    if first.estimate == "posterior" and (pool := first.pool_) is not None:
        how = "The default adds up these models' log likelihoods, weighted by cross-validation."
        results.table("pool", "Weights of the pooled models", pool, how)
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
        compared = int(stability[list(priors)].notna().any().sum())
        answer = (
            f"{counts[changed.index].sum():,.10g} of {size} decisions change across {compared} "
            "priors. Acting under the wrong one adds at most "
            f"{np.average(stability['regret'], weights=counts):.2g} to the mean loss."
        )
        results.find(SURVIVES, answer, Status.CAUTION if len(changed) else Status.OK)
        if len(changed):
            results.table(
                "decision_sensitivity", "Decisions that depend on the prior", changed, most=10
            )
    else:
        answer = "The decisions were made under only one prior. Add more under [priors]."
        results.find(SURVIVES, answer, Status.UNKNOWN)
    with suppress(UndefinedError):  # there may be no continuous column
        results.figure("regions", f"Decision regions under the prior {name}", first.plot())
    results.figure("calibration", f"Calibration, on {scope}", first.plot_calibration(**rows))
    results.figure("rejection", f"Risk against rejection, on {scope}", first.plot_rejection(**rows))
