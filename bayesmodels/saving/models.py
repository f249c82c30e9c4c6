"""The built-in models, and the options that they were fitted with."""

from typing import Any, cast

from bayesmodels.core.options import Options
from bayesmodels.data.labels import Axis
from bayesmodels.errors import FileError
from bayesmodels.models.base import Model
from bayesmodels.models.categorical.model import Categorical
from bayesmodels.models.classifier.layout import Layout
from bayesmodels.models.classifier.model import ClassConditional
from bayesmodels.models.coin.model import Coin
from bayesmodels.models.effects.model import MeanDifference, TwoProportions
from bayesmodels.models.gaussian.model import Gaussian
from bayesmodels.models.hierarchical.model import HierarchicalCoin, HierarchicalGaussian
from bayesmodels.models.mixture.model import GaussianMixture
from bayesmodels.models.network.learned import BayesNetwork
from bayesmodels.models.poisson.model import Poisson
from bayesmodels.models.robust.model import RobustGaussian
from bayesmodels.results.fit import Specification
from bayesmodels.storage.schema import fits
from bayesmodels.storage.schema import models as schema
from bayesmodels.storage.written_values import (
    describe_argument,
    describe_edges,
    describe_labels,
    describe_prior,
    restore_argument,
    restore_edges,
    restore_labels,
    restore_prior,
)
from bayesmodels.types import CovarianceName

PLAIN_MODELS: dict[Any, type[Model]] = {
    "Coin": Coin,
    "Poisson": Poisson,
    "Categorical": Categorical,
    "HierarchicalCoin": HierarchicalCoin,
    "HierarchicalGaussian": HierarchicalGaussian,
    "TwoProportions": TwoProportions,
    "MeanDifference": MeanDifference,
}
MODELS = (
    *PLAIN_MODELS.values(),
    *(Gaussian, RobustGaussian, GaussianMixture, BayesNetwork, ClassConditional),
)


def describe_model(model: Specification) -> schema.BuiltInModel:
    if type(model) not in MODELS:  # a subclass would come back as its parent
        raise FileError(
            f"{type(model).__name__} is a model of your own class, so its results cannot be saved. "
            "Use a built-in model or from_pymc, or keep the draws with fit.idata.to_netcdf."
        )
    prior = None if model.prior is None else describe_prior(model.prior)
    match model:
        case Gaussian():
            return schema.Gaussian(name="Gaussian", prior=prior, covariance=model.covariance)
        case RobustGaussian():
            nu = describe_argument(model.nu)
            return schema.RobustGaussian(name="RobustGaussian", prior=prior, nu=nu)
        case GaussianMixture():
            return schema.GaussianMixture(
                name="GaussianMixture",
                prior=prior,
                n_components=model.n_components,
                covariance=model.covariance,
                n_starts=model.n_starts,
            )
        case BayesNetwork():
            return schema.BayesNetwork(
                name="BayesNetwork",
                prior=prior,
                edges=describe_edges(model.edges),
                nodes=None if model.nodes is None else describe_labels(model.nodes),
            )
        case ClassConditional():
            return schema.BayesClassifier(
                name="BayesClassifier",
                prior=prior,
                covariance=model.covariance,
                columns=describe_labels(model.layout.columns.labels),
                families=list(model.layout.families),
                n_components=model.n_components,
                bandwidth=model.bandwidth,
                edges=None if model.edges is None else describe_edges(model.edges),
                may_pool=model.may_pool,
            )
    name = next(name for name, kind in PLAIN_MODELS.items() if type(model) is kind)
    return schema.PlainModel(name=name, prior=prior)


def restore_model(saved: schema.BuiltInModel) -> Model:
    prior = None if saved.prior is None else restore_prior(saved.prior)
    match saved:
        case schema.PlainModel():
            return PLAIN_MODELS[saved.name](prior)
        case schema.Gaussian():
            return Gaussian(prior, cast(CovarianceName, saved.covariance))
        case schema.RobustGaussian():
            return RobustGaussian(restore_argument(saved.nu), prior)
        case schema.GaussianMixture():
            covariance = cast(CovarianceName, saved.covariance)
            return GaussianMixture(saved.n_components, covariance, prior, saved.n_starts)
        case schema.BayesNetwork():
            nodes = None if saved.nodes is None else restore_labels(saved.nodes)
            return BayesNetwork(restore_edges(saved.edges), prior, nodes)
        case schema.BayesClassifier():
            return ClassConditional(
                prior=prior,
                covariance=saved.covariance,
                layout=Layout(Axis("column", restore_labels(saved.columns)), tuple(saved.families)),
                n_components=saved.n_components,
                bandwidth=saved.bandwidth,
                edges=None if saved.edges is None else restore_edges(saved.edges),
                may_pool=saved.may_pool,
            )


def describe_options(options: Options) -> fits.Options:
    return fits.Options(
        method=options.method,
        draws=options.draws,
        chains=options.chains,
        tune=options.tune,
        target_accept=options.target_accept,
        random_seed=options.random_seed,
        weights_column=options.weights_column,
    )


def restore_options(saved: fits.Options) -> Options:
    return Options(
        method=saved.method,
        draws=saved.draws,
        chains=saved.chains,
        tune=saved.tune,
        target_accept=saved.target_accept,
        random_seed=saved.random_seed,
        weights_column=saved.weights_column,
    )
