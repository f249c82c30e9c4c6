"""Which decisions depend on the prior, the class prior or the loss."""

import itertools
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.console import progress
from bayesmodels.data.containers import row_index
from bayesmodels.data.display import in_given_order
from bayesmodels.data.labels import label_index
from bayesmodels.decisions.loss import Loss, as_loss
from bayesmodels.errors import BayesModelsError, OptionError, show, warn
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.results.actions import FORM, Choice
from bayesmodels.results.fit import Fit
from bayesmodels.results.outcomes import outcome_of
from bayesmodels.studies.sensitivity import Priors, named_priors
from bayesmodels.studies.subject import refit
from bayesmodels.types import ByLabel, ClassPriorLike, FeaturesLike, LossExpressions, LossLike


def decision_sensitivity(
    classifier: BayesClassifier | Fit,
    priors: Priors | None,
    X: FeaturesLike | LossExpressions | None = None,
    loss: LossLike | LossExpressions | None = None,
    *,
    class_priors: ByLabel[ClassPriorLike | None] | None = None,
    losses: ByLabel[LossLike | LossExpressions | None] | LossExpressions | None = None,
    progressbar: bool | None = None,
) -> pd.DataFrame:
    """Find the best action under every combination of priors, class priors and losses.

    Parameters
    ----------
    classifier : BayesClassifier or Fit
        A fitted classifier, or a user's model of a categorical outcome, which decides on each row
        of ``X``; or any fit, which makes one decision, as in ``Fit.decide``.
    priors : dict, list, PriorGrid or None
        As in ``sensitivity``. A prior that fails gives a warning and an empty column. Beside
        ``class_priors`` or ``losses``, None keeps the classifier's own.
    X : array_like, DataFrame or sparse matrix of shape (rows, columns), optional
        The rows to decide on; for a user's model, as ``new`` in ``Fit.predict``. A fit that makes
        one decision may have its losses here.
    loss : dict or DataFrame, optional
        One loss for all combinations, if there are no ``losses``. By default the classifier's.
    class_priors : dict, optional
        ``{name: class prior}``, in which None is the learned one. By default the classifier's.
    losses : dict, optional
        ``{name: loss}``. For one decision, ``{action: expression}``, or several of those by name.
    progressbar : bool, optional
        By default, shown for long work in a terminal or notebook.

    Returns
    -------
    DataFrame
        A column of actions for each combination; ``stable``, whether they all agree; and
        ``regret``, the most expected loss that is added by acting on one when another holds.

        For one decision, a row for each prior and any named loss, with the posterior's columns of
        ``Fit.decide``. ``stable`` says whether its action is the fit's own under the first loss,
        and ``regret`` is the expected loss that keeping to that action adds.

    Examples
    --------
    >>> classifier = BayesClassifier("full").fit([[0], [1], [2], [3], [4], [5]], list("aaabbb"))
    >>> shares = {"even": [0.5, 0.5], "mostly b": [0.2, 0.8]}
    >>> table = decision_sensitivity(classifier, None, [[0], [2.4]], class_priors=shares)
    >>> table[["even", "mostly b", "stable"]]
      even mostly b  stable
    0    a        a    True
    1    a        b   False

    >>> from bayesmodels import Coin
    >>> fit, losses = Coin().fit(heads=0, trials=10), {"ship": "1000 * theta", "retest": 50}
    >>> table = decision_sensitivity(fit, ["Beta(1, 1)", "Beta(1, 29)"], losses=losses)
    >>> table[["action", "stable", "regret"]].round(1)
                 action  stable  regret
    prior
    Beta(1, 1)   retest    True     0.0
    Beta(1, 29)    ship   False    25.0
    """
    if isinstance(classifier, Fit) and not _are_rows(classifier, X, loss, losses):
        given = [each for each in (X, loss, losses) if each is not None]
        if len(given) != 1 or class_priors is not None:
            raise OptionError(f"A fit takes its priors and its losses alone, as in losses={FORM}.")
        return _of_one_decision(classifier, priors, given[0], progressbar)
    if not isinstance(classifier, BayesClassifier | Fit):
        raise OptionError(f"This needs a fit or a fitted BayesClassifier, not {show(classifier)}.")
    if X is None:
        raise OptionError("A classifier needs X, the rows to decide on.")
    for name, each in {"class_priors": class_priors, "losses": losses}.items():
        if each is not None and (not isinstance(each, Mapping) or not each):
            raise OptionError(f"{name} must map names to values, not {show(each)}.")
    named: Mapping[Any, Any] = (
        {None: None} if not priors and (class_priors or losses) else named_priors(priors)
    )
    by_name: Mapping[Any, Any] = losses or {None: loss}
    if isinstance(classifier, Fit):
        rows = _predicted_rows(classifier, X, class_priors)
    else:
        rows = _classified_rows(classifier, X, class_priors or {None: classifier.class_prior})
    return _by_row(rows, named, {k: rows.matched(v) for k, v in by_name.items()}, progressbar)


class _Rows(NamedTuple):
    """Rows to decide on. ``probabilities`` gives a fit's, under each of the named ``shares``."""

    fit: Fit
    index: pd.Index
    shares: Collection[Any]
    matched: Callable[[Any], Loss]
    probabilities: Callable[[Fit], dict[Any, Array]]


def _are_rows(fit: Fit, X: Any, loss: Any, losses: Any) -> bool:
    """Whether ``X`` is new rows of a model's predictors, and not the losses of one decision."""
    if X is None or not fit.model.holds_its_data:
        return False
    is_table = not isinstance(X, Mapping | pd.Series) or any(np.ndim(v) for v in dict(X).values())
    return is_table or loss is not None or losses is not None


def _classified_rows(classifier: BayesClassifier, X: Any, shares: Mapping[Any, Any]) -> _Rows:
    own = classifier.trained
    for share in shares.values():
        own.log_class_prior("posterior", share)
    rows = own.rows(X)

    def probabilities(fit: Fit) -> dict[Any, Array]:
        trained = own if fit is own.fit else Trained.of(fit)
        return {k: trained.probabilities(rows, classifier.estimate, v) for k, v in shares.items()}

    index = pd.RangeIndex(len(rows[0])) if (given := row_index(X)) is None else given
    return _Rows(own.fit, index, shares, classifier.matched_loss, probabilities)


def _predicted_rows(fit: Fit, new: Any, class_priors: Any) -> _Rows:
    outcome = outcome_of(fit.solutions[0], new, None)
    if outcome.classes is None or len(outcome.shape) != 1 or class_priors is not None:
        raise OptionError(
            "A decision on each row needs a Bernoulli, categorical or ordinal outcome, and takes "
            f"no class_priors. For one decision, give losses={FORM}."
        )
    matched = partial(as_loss, classes=outcome.classes)
    return _Rows(
        fit, outcome.index, [None], matched, lambda own: {None: own.predict(new).to_numpy()}
    )


def _by_row(
    rows: _Rows, named: Mapping[Any, Any], losses: dict[Any, Loss], progressbar: bool | None
) -> pd.DataFrame:
    actions: dict[Any, Any] = {}
    risks: dict[Any, pd.DataFrame] = {}
    with progress(progressbar, "Priors", len(named)) as update:
        for done, (name, prior) in enumerate(named.items(), 1):
            try:
                fit = rows.fit
                fit = fit if name is None else refit(fit, fit.amended_prior(prior), warns=True)
                found = rows.probabilities(fit)
            except BayesModelsError as error:
                warn(f"The prior {show(name)} failed, and its column is empty. {error}")
                found = {}
            for share, (key, costs) in itertools.product(rows.shares, losses.items()):
                parts = [each for each in (name, share, key) if each is not None]
                column = parts[0] if len(parts) == 1 else " / ".join(map(str, parts))
                actions[column] = costs.labels(costs.choose(found[share])) if found else None
                if found:
                    risks[column] = pd.DataFrame(
                        found[share] @ costs.costs, columns=label_index(costs.actions)
                    )
            update(done)
    if clash := actions.keys() & {"stable", "regret"}:
        raise OptionError(f"{show(clash.pop())} is a column of the result. Choose another name.")
    return agreement(actions, risks, rows.index)


def agreement(
    actions: dict[Any, Any], risks: dict[Any, pd.DataFrame], index: pd.Index
) -> pd.DataFrame:
    """Columns of actions, with whether they agree, and the regret of trusting the wrong one."""
    table = pd.DataFrame(actions, pd.RangeIndex(len(index)))
    taken = table[list(risks)]
    regret = np.zeros(len(table))
    for risk in risks.values():
        excess = risk.sub(risk.min(axis=1), axis=0)
        for action in risk:
            regret = np.maximum(regret, excess[action] * taken.isin([action]).any(axis=1))
    return table.assign(stable=taken.nunique(axis=1) == 1, regret=regret).set_axis(index)


def _of_one_decision(fit: Fit, priors: Any, losses: Any, progressbar: bool | None) -> pd.DataFrame:
    parts = list(losses.values()) if isinstance(losses, Mapping) else []
    are_named = bool(parts) and all(isinstance(each, Mapping | pd.Series) for each in parts)
    by_name: Mapping[Any, Any] = losses if are_named else {None: losses}
    first, *others = (Choice(fit.scope, each) for each in by_name.values())
    if any({*each.actions} != {*first.actions} for each in others):
        raise OptionError("The losses name different actions. Give each the same ones.")
    kept, rows = first.actions[first.best], {}
    named = {"original": fit.model.prior} if priors is None and are_named else named_priors(priors)
    with progress(progressbar, "Priors", len(named)) as update:
        for done, (name, prior) in enumerate(named.items(), 1):
            try:
                scope = refit(fit, fit.amended_prior(prior), warns=True).scope
                for key, each in by_name.items():
                    choice = Choice(scope, each)
                    row = choice.posterior_row(choice.actions.get_loc(kept))
                    rows[name, key] = {"action": None, "stable": row["action"] == kept} | row
            except BayesModelsError as error:
                warn(f"The prior {show(name)} failed, and its rows are empty. {error}")
                rows |= {(name, key): {"note": f"failed: {error}"} for key in by_name}
            update(done)
    columns = ["action", "stable", *list(first.posterior_row(first.best))[1:]]
    table = pd.DataFrame(
        [*rows.values()], pd.MultiIndex.from_tuples(rows, names=["prior", "loss"]), columns
    )
    table["stable"] = table["stable"].eq(True)
    return in_given_order(table) if are_named else table.droplevel("loss")
