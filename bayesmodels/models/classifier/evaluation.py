"""The MLE, the MAP and the posterior, judged on rows that they have not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.console import progress
from bayesmodels.core.observed import Observed
from bayesmodels.core.protocols import MissingCells
from bayesmodels.data.labels import Axis
from bayesmodels.data.matching import check_rows_match
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.loss import Loss
from bayesmodels.decisions.scores import SCORES, scores
from bayesmodels.engine.methods import solve
from bayesmodels.errors import DataError, LimitError, OptionError, UndefinedError, check_whole
from bayesmodels.models.classifier.model import ClassifierFit, class_labels, sample_weights
from bayesmodels.models.classifier.stand_ins import fold_weights
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.results.selection import group_positions

ESTIMATES = ("mle", "map", "posterior")
MAX_LEFT_OUT = 5_000
REFIT_DRAWS = 50  # in each chain of a Gibbs sampler


@dataclass(frozen=True, eq=False)
class Predictions:
    """Log class probabilities by estimate, and why any estimate has none."""

    logs: dict[str, Array]
    notes: dict[str, str]
    truth: Array
    weight: Array

    def table(self, loss: Loss) -> pd.DataFrame:
        rows = [
            scores(self.logs[name], self.truth, self.weight, loss) if name in self.logs else {}
            for name in ESTIMATES
        ]
        table = pd.DataFrame(rows, pd.Index(ESTIMATES, name="estimate"), list(SCORES), dtype=float)
        notes = pd.Series(self.notes, dtype=object).reindex(table.index).fillna("")
        return table.assign(
            note=notes.mask(np.isinf(table["log_loss"]), "a true class got probability 0")
        )

    def each(self, function: Any, *more: Any) -> dict[str, pd.DataFrame]:
        return {
            name: function(np.exp(logs), self.truth, self.weight, *more)
            for name, logs in self.logs.items()
        }


def _predict(
    trained: Trained, rows: list[Rows], class_prior: Any
) -> tuple[dict[str, Array], dict[str, str]]:
    logs, notes = {}, {}
    for estimate in ESTIMATES:
        try:
            logs[estimate] = trained.probabilities(rows, estimate, class_prior, logarithm=True)
        except (UndefinedError, OptionError) as error:
            notes[estimate] = str(error).rsplit(". Use ", 1)[0]
    return logs, notes


def held_out(trained: Trained, X: Any, y: Any, weights: Any, class_prior: Any) -> Predictions:
    check_rows_match(X=X, y=y, sample_weight=weights)
    rows = trained.rows(X)
    labels = class_labels(y, len(rows[0]))
    truth = group_positions(Axis("class", trained.classes), labels, len(labels))
    weight = np.ones(len(truth)) if weights is None else sample_weights(weights, len(truth))
    used = np.flatnonzero(weight)
    return Predictions(
        *_predict(trained, [own[used] for own in rows], class_prior), truth[used], weight[used]
    )


def training_rows(trained: Trained) -> list[Rows]:
    rows = [each.rows for each in trained.fit.data if each.rows is not None]
    if len(rows) < len(trained.fit.data):
        raise DataError(
            "This classifier kept only the statistics of its batches. Pass held-out X and y."
        )
    return rows


def _retrain(trained: Trained, weight: Array) -> Trained:
    """A real refit on reweighted rows, in which the default prior is chosen afresh too."""
    used = np.flatnonzero(weight)
    data = tuple(
        Observed.of(each.family, replace(rows, weight=weight)[used], each.name)
        for each, rows in zip(trained.fit.data, training_rows(trained), strict=True)
    )
    model, options = trained.model, replace(trained.fit.options, method="auto")
    data, solutions = model.with_tree(data), []
    for problem in model.problems(data):
        # Scores average over many refits, so short chains do, which are too short to be checked.
        short = replace(options, draws=min(options.draws, REFIT_DRAWS))
        is_gibbs = isinstance(problem, MissingCells) and problem.augmentation
        solutions.append(solve(problem, short if is_gibbs else options, False, warns=False))
    fit = ClassifierFit(model, data, tuple(solutions))
    fit.warn_of_failed_sampling()
    return Trained.of(fit)


def _ranks(trained: Trained, truth: Array, *purpose: object) -> Array:
    """A random order of the rows in which every stretch has the classes in proportion."""
    rng, place = trained.fit.options.rng("evaluation", *purpose), np.empty(len(truth))
    for label in np.unique(truth):
        size = int(np.sum(truth == label))
        place[truth == label] = rng.permutation(size) / size
    return np.argsort(np.argsort(place, kind="stable"))


def cross_validated(trained: Trained, folds: int | None, class_prior: Any) -> Predictions:
    """Leave-one-out, which takes one observation from a weighted row; or stratified folds."""
    rows = training_rows(trained)
    truth, weight = rows[0].groups, rows[0].weights
    if folds is None and len(truth) > MAX_LEFT_OUT:
        raise LimitError(
            f"Leave-one-out refits once for each row, {MAX_LEFT_OUT:,} at most, and there are "
            f"{len(truth):,}. Pass folds=10, or held-out X and y."
        )
    units = int(np.ceil(weight).sum())
    count = len(truth) if folds is None else min(check_whole("folds", folds, 2), units)
    first = np.arange(count) if folds is None else _ranks(trained, truth) * count // len(truth)
    parts, notes = [], dict[str, str]()
    with progress(None, "Cross-validating", count) as update:
        for fold in range(count):
            if folds is None:
                judged = weight * (first == fold)
                removed = np.minimum(judged, 1)
            else:
                judged = removed = fold_weights(weight, first, fold, count)
            if len(out := np.flatnonzero(judged)):
                found, failed = _predict(
                    _retrain(trained, weight - removed),
                    [Rows(own.values[out]) for own in rows[: len(trained.features)]],
                    class_prior,
                )
                notes |= {name: f"with some rows left out: {note}" for name, note in failed.items()}
                parts.append((found, truth[out], judged[out]))
            update(fold + 1)
    logs, truths, weights = zip(*parts, strict=True)
    joined = {n: np.concatenate([each[n] for each in logs]) for n in ESTIMATES if n not in notes}
    return Predictions(joined, notes, np.concatenate(truths), np.concatenate(weights))


def learning_curve(
    trained: Trained, sizes: Sequence[int] | None, repeats: int, class_prior: Any, loss: Loss
) -> pd.DataFrame:
    """Scores on a held-out quarter of the training rows, after fitting ever more of the rest."""
    rows, classes = training_rows(trained), len(trained.classes)
    truth, weight = rows[0].groups, rows[0].weights
    if np.any(weight > 1):
        raise DataError(
            f"A learning curve counts single rows, but a weight is {weight.max():g}. Repeat the "
            "rows in the place of sample_weight."
        )
    most = len(truth) * 3 // 4
    if most < 2 * classes:
        raise DataError(
            f"A learning curve needs more than {len(truth)} rows for {classes} classes."
        )
    if sizes is None:
        sizes = np.unique(np.geomspace(2 * classes, most, 7).round().astype(int)).tolist()
    sizes = sorted({check_whole("Each size", size, classes, most) for size in sizes})
    tables = {}
    with progress(
        None, "Learning curve", check_whole("repeats", repeats, 1) * len(sizes)
    ) as update:
        for repeat in range(repeats):
            ranks = _ranks(trained, truth, repeat)
            test = np.flatnonzero(ranks >= most)
            unseen = [Rows(own.values[test]) for own in rows[: len(trained.features)]]
            for size in sizes:
                try:
                    found = _predict(
                        _retrain(trained, weight * (ranks < size)), unseen, class_prior
                    )
                except UndefinedError:  # an improper posterior
                    found = {}, {}
                tables[repeat, size] = Predictions(*found, truth[test], weight[test]).table(loss)[
                    list(SCORES)
                ]
                update(len(tables))
    grouped = pd.concat(tables, names=["repeat", "n"]).groupby(["n", "estimate"], sort=False)
    with np.errstate(invalid="ignore"):
        table = grouped.mean(skipna=False).join(grouped.sem(skipna=False).add_suffix("_se"))
    return table.assign(undefined=repeats - grouped["error"].count())
