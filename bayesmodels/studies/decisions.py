"""Which decisions depend on the prior, the class prior or the loss."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.console import progress
from bayesmodels.data.containers import row_index
from bayesmodels.data.labels import label_index
from bayesmodels.errors import BayesModelsError, OptionError, show, warn
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.studies.sensitivity import Priors, named_priors
from bayesmodels.studies.subject import refit
from bayesmodels.types import ByLabel, ClassPriorLike, FeaturesLike, LossLike


def decision_sensitivity(
    classifier: BayesClassifier,
    priors: Priors | None,
    X: FeaturesLike,
    loss: LossLike | None = None,
    *,
    class_priors: ByLabel[ClassPriorLike | None] | None = None,
    losses: ByLabel[LossLike | None] | None = None,
    progressbar: bool | None = None,
) -> pd.DataFrame:
    """Find each row's action under every combination of priors, class priors and losses.

    Parameters
    ----------
    classifier : BayesClassifier
        A fitted classifier.
    priors : dict, list, PriorGrid or None
        As in ``sensitivity``. A prior that fails gives a warning and an empty column. Beside
        ``class_priors`` or ``losses``, None keeps the classifier's own.
    X : array_like, DataFrame or sparse matrix of shape (rows, columns)
        The rows to decide on.
    loss : dict or DataFrame, optional
        One loss for all combinations, if there are no ``losses``. By default the classifier's.
    class_priors : dict, optional
        ``{name: class prior}``, in which None is the learned one. By default the classifier's.
    losses : dict, optional
        ``{name: loss}``.
    progressbar : bool, optional
        By default, shown for long work in a terminal or notebook.

    Returns
    -------
    DataFrame
        A column of actions for each combination; ``stable``, whether they all agree; and
        ``regret``, the most expected loss that is added by acting on one when another holds.

    Examples
    --------
    >>> classifier = BayesClassifier("full").fit([[0], [1], [2], [3], [4], [5]], list("aaabbb"))
    >>> shares = {"even": [0.5, 0.5], "mostly b": [0.2, 0.8]}
    >>> table = decision_sensitivity(classifier, None, [[0], [2.4]], class_priors=shares)
    >>> table[["even", "mostly b", "stable"]]
      even mostly b  stable
    0    a        a    True
    1    a        b   False
    """
    if not isinstance(classifier, BayesClassifier):
        raise OptionError(f"This needs a fitted BayesClassifier, not {show(classifier)}.")
    for name, given in {"class_priors": class_priors, "losses": losses}.items():
        if given is not None and (not isinstance(given, Mapping) or not given):
            raise OptionError(f"{name} must map names to values, not {show(given)}.")
    own = classifier.trained
    named: Mapping[Any, Any] = (
        {None: None} if not priors and (class_priors or losses) else named_priors(priors)
    )
    shares: Mapping[Any, Any] = class_priors or {None: classifier.class_prior}
    given_losses: Mapping[Any, Any] = losses or {None: loss}
    matched = {name: classifier.matched_loss(each) for name, each in given_losses.items()}
    for share in shares.values():
        own.log_class_prior("posterior", share)
    rows = own.rows(X)
    actions: dict[Any, Any] = {}
    risks: dict[Any, pd.DataFrame] = {}
    with progress(progressbar, "Priors", len(named)) as update:
        for done, (name, prior) in enumerate(named.items(), 1):
            try:
                trained = (
                    own
                    if name is None
                    else Trained.of(refit(own.fit, own.fit.amended_prior(prior), warns=True))
                )
                found = {
                    key: trained.probabilities(rows, classifier.estimate, share)
                    for key, share in shares.items()
                }
            except BayesModelsError as error:
                warn(f"The prior {show(name)} failed, and its column is empty. {error}")
                found = {}
            for share, (key, costs) in itertools.product(shares, matched.items()):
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
    table = pd.DataFrame(actions, pd.RangeIndex(len(rows[0])))
    taken = table[list(risks)]
    regret = np.zeros(len(table))
    for risk in risks.values():
        excess = risk.sub(risk.min(axis=1), axis=0)
        for action in risk:
            regret = np.maximum(regret, excess[action] * taken.isin([action]).any(axis=1))
    table = table.assign(stable=taken.nunique(axis=1) == 1, regret=regret)
    return table if row_index(X) is None else table.set_axis(row_index(X))
