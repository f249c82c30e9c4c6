"""A classifier's part of a report: its evaluation, and whether its decisions survive the priors."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.data.containers import row_index
from bayesmodels.data.labels import label_index
from bayesmodels.data.rows import Rows
from bayesmodels.diagnostics.report import abbreviate_labels
from bayesmodels.errors import UndefinedError, counted
from bayesmodels.models.classifier import evaluation, performance_plots
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.model import class_labels, sample_weights
from bayesmodels.reporting.inquiry import Inquiry, Verdict
from bayesmodels.studies.decisions import agreement

FOLDS = 10
SCORES = {
    "error": "Most probable class wrong",
    "log_loss": "Log loss",
    "realised_loss": "Mean loss",
    "expected_loss": "Loss that it expected",
}


def decisions(
    classifier: BayesClassifier, rows: list[Rows], index: pd.Index, pooled: bool = True
) -> pd.DataFrame:
    """Each row's action, each action's risk, and each class's probability."""
    trained = classifier.trained if pooled else classifier.trained.without_pool()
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
        f"{inquiry.under}, on {scope}, the most probable class is wrong for {score['error']:.1%}. "
        f"The actions' mean loss is {score['realised_loss']:.3g}, where the model expected "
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
    inquiry.methods += _methods(first, scope)
    pooled = [name for name, each in classifiers.items() if each.trained.pool_of(each.estimate)]
    compared, remark = chosen, ""
    if 0 < len(pooled) < len(chosen):  # or the pool's work would count as the prior's
        compared = chosen | {k: decisions(classifiers[k], rows, index, False) for k in pooled}
        moved = counts @ (compared[pooled[0]]["action"] != chosen[pooled[0]]["action"]).to_numpy()
        inquiry.methods.append("The priors were compared without the pool.")
        remark = (
            " Only the default has a pool, so the priors are compared without it. Leaving it out "
            f"changes {counted(moved, 'decision')}, and also moves the scores."
        )
    if len(changed := _survival(inquiry, compared, counts, label_index(loss.actions), remark)):
        title = "Decisions that depend on the prior"
        section.table("decision_sensitivity", title, changed.rename_axis("row"), most=10)


def _methods(classifier: BayesClassifier, scope: str) -> list[str]:
    """What its probabilities come from, beyond the fit of its parameters."""
    trained, estimate, sentences = classifier.trained, classifier.estimate, []
    if estimate != "posterior":
        sentences.append(f"Class probabilities came from the {estimate.upper()} as a plug-in.")
    elif trained.stack:
        sentences.append(
            "The numeric columns' predictive was stacked over a grid of shrinkage priors, of "
            "which the one above is the centre."
        )
    if trained.pool_of(estimate):
        sentences.append(
            "Class probabilities came from a pool, in which the log likelihoods of several "
            "class-conditional models were added with weights chosen by cross-validation."
        )
    if classifier.class_prior is not None:
        shares = np.exp(trained.log_class_prior(estimate, classifier.class_prior))
        fixed = abbreviate_labels(map("{:.3g} for {}".format, shares, trained.classes))
        sentences.append(f"For prediction, the class prior was fixed at {fixed}.")
    return [*sentences, f"The classifier was scored on {scope}."]


def _survival(
    inquiry: Inquiry,
    chosen: Mapping[str, pd.DataFrame],
    counts: Any,
    actions: pd.Index,
    remark: str,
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
    sentence = sentence + remark if len(chosen) > 1 else ""
    inquiry.verdicts.append(Verdict("Decisions", outcomes, sentence, is_of_rows=True))
    return table[~table["stable"]].sort_values("regret", ascending=False)
