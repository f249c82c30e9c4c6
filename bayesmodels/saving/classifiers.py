"""A fitted ``BayesClassifier``."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesmodels.data.labels import plain
from bayesmodels.decisions.probabilities import class_probabilities
from bayesmodels.models.classifier.estimator import BayesClassifier
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.models.network.structure import as_edges
from bayesmodels.priors import as_prior
from bayesmodels.saving.fits import describe_fit, restore_fit
from bayesmodels.saving.pools import (
    describe_pool,
    describe_shrinkage,
    restore_pool,
    restore_shrinkage,
)
from bayesmodels.storage.schema import results as schema
from bayesmodels.storage.written_values import (
    describe_edges,
    describe_label,
    describe_prior,
    restore_edges,
    restore_label,
    restore_prior,
)


def describe_classifier(classifier: BayesClassifier) -> schema.Classifier:
    trained, family = classifier.trained, classifier.fit_.data[0].family
    stack, pool = trained.stack, trained.pool
    return schema.Classifier(
        kind="classifier",
        arguments=_describe_arguments(classifier),
        fit=describe_fit(trained.fit),
        shrinkage=describe_shrinkage(stack, family.groups, family.columns) if stack else None,
        pool=describe_pool(pool, family.groups) if pool else None,
    )


def restore_classifier(saved: schema.Classifier) -> BayesClassifier:
    stack = restore_shrinkage(saved.shrinkage) if saved.shrinkage else None
    trained = Trained(restore_fit(saved.fit), stack)
    if saved.pool:
        trained = replace(trained, saved_pool=restore_pool(saved.pool, trained))
    return _restore_arguments(saved.arguments)._adopt(trained)


def _describe_arguments(classifier: BayesClassifier) -> schema.ClassifierArguments:
    classes, families, structure = (
        classifier.trained.classes,
        classifier.families,
        classifier.structure,
    )
    class_prior = loss = None
    if classifier.class_prior is not None:
        shares = class_probabilities(classifier.class_prior, classes).tolist()
        class_prior = _pairs(dict(zip(classes, shares, strict=True)))
    if classifier.loss is not None:
        costs = classifier.matched_loss().as_dict()
        loss = _pairs({label: _pairs(row) for label, row in costs.items()})
    if not isinstance(structure, str | None):
        structure = describe_edges(as_edges(structure))
    return schema.ClassifierArguments(
        covariance=classifier.covariance,
        families=_pairs(families) if isinstance(families, Mapping) else families,
        estimate=classifier.estimate,
        prior=None if classifier.prior is None else describe_prior(as_prior(classifier.prior)),
        class_prior=class_prior,
        loss=loss,
        method=classifier.method,
        random_state=classifier.fit_.random_seed,
        structure=structure,
        n_components=classifier.n_components,
        bandwidth=classifier.bandwidth,
        draws=classifier.draws,
        chains=classifier.chains,
        tune=classifier.tune,
        target_accept=classifier.target_accept,
    )


def _restore_arguments(saved: schema.ClassifierArguments) -> BayesClassifier:
    families, structure, loss = saved.families, saved.structure, None
    if saved.loss is not None:
        loss = {label: _mapping(row) for label, row in _mapping(saved.loss).items()}
    return BayesClassifier().set_params(  # a file's choices are any text; using one checks it
        covariance=saved.covariance,
        families=_mapping(families) if isinstance(families, list) else families,
        estimate=saved.estimate,
        prior=None if saved.prior is None else restore_prior(saved.prior),
        class_prior=None if saved.class_prior is None else _mapping(saved.class_prior),
        loss=loss,
        method=saved.method,
        random_state=saved.random_state,
        structure=restore_edges(structure) if isinstance(structure, list) else structure,
        n_components=saved.n_components,
        bandwidth=saved.bandwidth,
        draws=saved.draws,
        chains=saved.chains,
        tune=saved.tune,
        target_accept=saved.target_accept,
    )


def _pairs(mapping: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    return [(describe_label(plain(label)), value) for label, value in mapping.items()]


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    return {restore_label(label): value for label, value in pairs}
