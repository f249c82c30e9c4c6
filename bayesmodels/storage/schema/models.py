"""Each model, under its public name and with its public arguments."""

from typing import Annotated, Literal

from pydantic import Field

from bayesmodels.storage.schema.values import AnyPrior, Argument, Edges, Entry, Label

type Bandwidth = int | float | str


class Model(Entry):
    prior: AnyPrior | None = None


class PlainModel(Model):
    """One whose only argument is its prior."""

    name: Literal[
        "Coin",
        "Poisson",
        "Categorical",
        "HierarchicalCoin",
        "HierarchicalGaussian",
        "TwoProportions",
        "MeanDifference",
    ]


class Gaussian(Model):
    name: Literal["Gaussian"]
    covariance: str


class RobustGaussian(Model):
    name: Literal["RobustGaussian"]
    nu: Argument


class GaussianMixture(Model):
    name: Literal["GaussianMixture"]
    n_components: int
    covariance: str
    n_starts: int


class BayesNetwork(Model):
    name: Literal["BayesNetwork"]
    edges: Edges
    nodes: list[Label] | None = None


class BayesClassifier(Model):
    """As it was fitted: each column has its family. Without ``edges``, a network is a tree.

    ``may_pool`` says that the default prior pools several models where columns are discrete.
    """

    name: Literal["BayesClassifier"]
    covariance: str
    columns: list[Label]
    families: list[str]
    n_components: int
    bandwidth: Bandwidth
    edges: Edges | None = None
    may_pool: bool = False


type BuiltInModel = Annotated[
    PlainModel | Gaussian | RobustGaussian | GaussianMixture | BayesNetwork | BayesClassifier,
    Field(discriminator="name"),
]


class FromPyMC(Model):
    """``prior`` has only what was swapped. ``variables`` are the free ones of the user's model.

    Attributes
    ----------
    own_priors : those that it was written with, as text if they are no plain distributions
    latent, suspected : what is integrated out, and what looks as if it should be. A fit that
        integrated nothing out, whatever its model, has no ``latent``
    formula : that of a model from Bambi
    """

    name: Literal["from_pymc"]
    variables: list[str]
    potentials: dict[str, str] = {}
    normalised: list[str] = []
    own_priors: dict[str, AnyPrior | str] = {}
    latent: list[str] | None = None
    suspected: list[str] = []
    formula: str | None = None
