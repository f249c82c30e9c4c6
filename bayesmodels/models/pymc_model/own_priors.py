"""The priors that a user wrote in PyMC, read back from the graph."""

from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.engine.backend import default_transform
from bayesmodels.errors import PriorError
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.normalisation import NORMALISED_MODULES, is_constrained
from bayesmodels.priors import Prior
from bayesmodels.priors.base import PRIOR_TYPES

# A user's own prior of one of these kinds has its numbers lifted out too, so that a sweep within
# its family needs no second compilation. Each has the names of its operation's parameters.
LIFTED = {
    "NormalRV": ("Normal", ("mu", "sigma")),
    "HalfNormalRV": ("HalfNormal", ("shift", "sigma")),  # PyMC's own has a shift of 0
    "LogNormalRV": ("LogNormal", ("mu", "sigma")),
    "LaplaceRV": ("Laplace", ("mu", "b")),
    "CauchyRV": ("Cauchy", ("alpha", "beta")),
    "StudentTRV": ("StudentT", ("nu", "mu", "sigma")),
}
# These can be read as well, which widening a prior needs. PyTensor's take a scale for a rate.
READABLE = LIFTED | {
    "BetaRV": ("Beta", ("alpha", "beta")),
    "InvGammaRV": ("InverseGamma", ("alpha", "beta")),
    "GammaRV": ("Gamma", ("alpha", "1 / beta")),
    "ExponentialRV": ("Exponential", ("1 / lam",)),
    "HalfCauchyRV": ("HalfCauchy", ("beta",)),
    "HalfStudentTRV": ("HalfStudentT", ("nu", "sigma")),
    "LogisticRV": ("Logistic", ("mu", "s")),
    "UniformRV": ("Uniform", ("lower", "upper")),
    "TruncatedNormalRV": ("TruncatedNormal", ("mu", "sigma", "lower", "upper")),
    "DirichletRV": ("Dirichlet", ("a",)),
    "FlatRV": ("Flat", ()),
}


def own_prior(model: Any, variable: Any, kinds: dict[str, Any] = READABLE) -> Prior | None:
    """None unless it is one of ``kinds``, whole, and with numbers as its parameters."""
    is_moved = model.rvs_to_transforms[variable] is not default_transform(variable)
    if is_constrained(model, variable) or (kinds is LIFTED and is_moved):
        return None
    return _distribution(variable, kinds)


def _distribution(variable: Any, kinds: dict[str, Any]) -> Prior | None:
    operation = variable.owner.op
    kind = type(operation)
    if kind.__module__ not in NORMALISED_MODULES or kind.__name__ not in kinds:
        return None
    name, keys = kinds[kind.__name__]
    given = [graph_edits.unless_random(v, np.nan) for v in operation.dist_params(variable.owner)]
    numbers = [each.eval(mode="FAST_COMPILE") for each in given]
    values = {k: v.item() if v.size == 1 else v for k, v in zip(keys, numbers, strict=True)}
    values = {k.removeprefix("1 / "): np.divide(1, v) if "/" in k else v for k, v in values.items()}
    try:
        return None if np.any(values.pop("shift", 0)) else PRIOR_TYPES[name](**values)
    except PriorError:  # a parameter is random, or it is not valid
        return None


def described(model: Any, variable: Any) -> Prior | str:
    """As a prior, if it is one; else in words, such as "Normal(mu, tau)"."""
    if prior := own_prior(model, variable):
        return prior
    text = _distribution(variable, READABLE) or lazy.pm.printing.str_for_dist(variable)
    text = str(text).rpartition(" ~ ")[2]
    transform = getattr(model.rvs_to_transforms[variable], "name", "")
    return f"{text}, cut by the transform {transform}" if is_constrained(model, variable) else text
