"""Likelihoods. Each has its statistics, its conjugate update and its PyMC graphs."""

from bayesmodels.families.base import Family
from bayesmodels.families.bernoulli import BernoulliFamily
from bayesmodels.families.categorical import CategoricalFamily
from bayesmodels.families.gaussian.family import GaussianFamily
from bayesmodels.families.multinomial import MultinomialFamily
from bayesmodels.families.poisson import PoissonFamily

__all__ = [
    "BernoulliFamily",
    "CategoricalFamily",
    "Family",
    "GaussianFamily",
    "MultinomialFamily",
    "PoissonFamily",
]
