"""A classifier's part of a report: its evaluation, and whether its decisions survive the priors."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.data.containers import row_index
from bayesmodels.data.labels import label_index
from bayesmodels.data.rows import Rows
from bayesmodels.errors import UndefinedError, counted
from bayesmodels.models.classifier import evaluation, performance_plots
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.model import class_labels, sample_weights
from bayesmodels.reporting.inquiry import Inquiry, Verdict
from bayesmodels.studies.decisions import agreement

FOLDS = 10
SCORES = {
    "error": "Error rate",
    "log_loss": "Log loss",
    "realised_loss": "Mean loss",
    "expected_loss": "Loss that it expected",
}


def decisions(classifier: BayesClassifier, rows: list[Rows], index: pd.Index) -> pd.DataFrame:
    """Each row's action, each action's risk, and each class's probability."""
    trained = classifier.trained
    probabilities = trained.probabilities(rows, classifier.estimate, classifier.class_prior)
    names = [f"p[{label}]" for label in trained.classes]
    chosen = classifier.matched_loss().table(probabilities, index)
    return pd.concat([chosen, pd.DataFrame(probabilities, index, names)], axis=1)


def report(
    inquiry: Inquiry, classifiers: Mapping[str, BayesClassifier], X: Any, y: Any, weights: Any
) -> None:
    """Without held-out rows, it is judged by cross-validation, and decides on its own rows."""
    first, held_out = classifiers[inquiry.name], X is not None or y is not None
    folds = None if held_out else FOLDS
    found = {name: classifiers[name].predictions(X, y, weights, folds) for name in inquiry.fits}
    loss = first.matched_loss()
    scores = pd.concat({k: each.table(loss) for k, each in found.items()}, names=["prior"])
    if held_out:
        rows, index = first.trained.rows(X), row_index(X)
        truth = class_labels(y, len(rows[0])).to_numpy()
        counts = np.ones(len(truth)) if weights is None else sample_weights(weights, len(truth))
        scope = counted(counts.sum(), "held-out row")
    else:
        own, index = evaluation.training_rows(first.trained), inquiry.source.rows
        rows = [Rows(each.values) for each in own[: len(first.trained.features)]]
        truth, counts = first.classes_[own[0].groups], own[0].weights
        scope = f"{counted(counts.sum(), 'row')} by {FOLDS}-fold cross-validation"
    index = pd.RangeIndex(len(truth)) if index is None else index.to_flat_index()
    chosen = {name: decisions(each, rows, index) for name, each in classifiers.items()}
    score = scores.loc[(inquiry.name, first.estimate)]
    taken = pd.Series(counts).groupby(chosen[inquiry.name]["action"].to_numpy(), sort=False).sum()
    actions = ", ".join(f"{k} {count:,.10g}" for k, count in taken.nlargest(12).items())
    answer = (
        f"{inquiry.under}, on {scope}, the error rate is {score['error']:.1%} and the "
        f"mean loss is {score['realised_loss']:.3g}, where the model expected "
        f"{score['expected_loss']:.3g}. "
        f"Actions{'' if held_out else ', once trained on all rows'}: {actions}."
    )
    small = scores[list(SCORES)].map("{:.3f}".format, na_action="ignore").rename(columns=SCORES)
    small = small.rename_axis(["Prior", "Estimate"])
    section = inquiry.ask("How well does it decide?", answer, small=small)
    with suppress(UndefinedError):  # there may be no continuous column
        section.figure("regions", f"Decision regions under the prior {inquiry.name}", first.plot())
    own_found = found[inquiry.name]
    figure = performance_plots.calibration_of(own_found, first.trained.classes)
    section.figure("calibration", f"Calibration, on {scope}", figure)
    figure = performance_plots.rejection_of(own_found, loss)
    section.figure("rejection", f"Risk against rejection, on {scope}", figure)
    caption = f"On {scope}. A realised loss above the expected one shows overconfidence."
    section.table("evaluation", "Evaluation", scores, caption)
    if first.estimate == "posterior" and (pool := first.pool_) is not None:
        how = "The default adds up these models' log likelihoods, weighted by cross-validation."
        section.table("pool", "Weights of the pooled models", pool, how)
    table = pd.concat({name: chosen[name] for name in inquiry.fits}, names=["prior", "row"])
    table.insert(0, "truth", np.tile(truth, len(inquiry.fits)))
    caption = "" if held_out else "These rows were also used for training."
    section.table("decisions", "Decisions", table, caption, most=10)
    if len(changed := _survival(inquiry, chosen, counts, label_index(loss.actions))):
        title = "Decisions that depend on the prior"
        section.table("decision_sensitivity", title, changed.rename_axis("row"), most=10)


def _survival(
    inquiry: Inquiry, chosen: Mapping[str, pd.DataFrame], counts: Any, actions: pd.Index
) -> pd.DataFrame:
    """Returns the rows whose action depends on the prior."""
    index = chosen[inquiry.name].index
    taken = {f"action[{name}]": each["action"].to_numpy() for name, each in chosen.items()}
    risks = {
        column: pd.DataFrame(each.iloc[:, 1 : 1 + len(actions)].to_numpy(), columns=actions)
        for column, each in zip(taken, chosen.values(), strict=True)
    }
    table, own = agreement(taken, risks, index), next(iter(taken.values()))
    differing = dict(zip(chosen, (counts @ (each != own) for each in taken.values()), strict=True))
    outcomes = {
        k: f"{count:,.10g} change" if count else "the same" for k, count in differing.items()
    }
    size, changed = counted(counts.sum(), "decision"), counts @ ~table["stable"].to_numpy()
    sentence = (
        f"Of {size}, {changed:,.10g} {'changes' if changed == 1 else 'change'} with the prior."
    )
    if changed:
        regret = np.average(table["regret"], weights=counts)
        sentence += f" Acting under the wrong one adds at most {regret:.2g} to the mean loss."
    inquiry.verdicts.append(
        Verdict("Decisions", outcomes, sentence if len(chosen) > 1 else "", is_of_rows=True)
    )
    return table[~table["stable"]].sort_values("regret", ascending=False)
