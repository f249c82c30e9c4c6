"""A mixture of priors, such as an informed one with a vague one to fall back on."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesmodels.arrays import Array, bisect
from bayesmodels.errors import PriorError, show
from bayesmodels.priors.base import Prior, declares_parameters
from bayesmodels.priors.joint import Dirichlet, NormalInverseGamma, NormalInverseWishart
from bayesmodels.priors.univariate import Univariate
from bayesmodels.types import NumbersLike

if TYPE_CHECKING:
    from bayesmodels.priors.reading import PriorLike

JOINT = (Dirichlet, NormalInverseGamma, NormalInverseWishart)


class Mixture(Prior):
    """A mixture of priors, such as an informed one with a vague one to fall back on.

    If its components are conjugate, the posterior stays exact.

    Parameters
    ----------
    w : array_like of shape (components,)
        The weights, which are at least 0 and sum to 1. A component of weight 0 is dropped.
    comp_dists : list of priors
        Distributions of one variable that cover the same range, or joint conjugate priors of one
        type. Each may be given as text.

    Examples
    --------
    >>> Mixture([0.8, 0.2], ["Beta(20, 20)", "Beta(1, 1)"])
    Mixture([0.8, 0.2], [Beta(20, 20), Beta(1, 1)])
    """

    of_its_own = ("w",)

    @declares_parameters
    def __init__(self, w: NumbersLike, comp_dists: Sequence["PriorLike"]) -> None: ...

    def convert(self, key: str, value: Any) -> Any:
        if key == "w":
            return super().convert(key, value)
        parts = tuple(self.read(each) for each in value) if isinstance(value, list | tuple) else ()
        univariate = all(isinstance(each, Univariate) for each in parts)
        if not parts or not (univariate or any(all(type(p) is t for p in parts) for t in JOINT)):
            raise PriorError(
                "The components of a Mixture must be a list of distributions of one variable, or "
                f"of joint conjugate priors of one type, not {show(value)}."
            )
        return parts

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        """Without the components of weight 0, as at the ends of a grid."""
        weights, parts = given.get("w", 0), given.get("comp_dists", ())
        if np.shape(weights) != (len(parts),) or not np.any(weights):
            return given
        used = np.flatnonzero(weights)
        return given | {"w": given["w"][used], "comp_dists": [parts[index] for index in used]}

    def validate(self) -> None:
        self.require(self.w >= 0, "no weight may be negative")
        self.require(np.shape(self.w) == (len(self.comp_dists),), "it needs one weight a component")
        self.require(abs(self.w.sum() - 1) < 1e-9, "its weights must sum to 1")

    @property
    def is_univariate(self) -> bool:
        return isinstance(self.comp_dists[0], Univariate)

    @property
    def joint_components(self) -> tuple[Prior, ...]:
        return () if self.is_univariate else tuple(self.comp_dists)

    # A mixture of one variable answers as a univariate prior does.

    @cached_property
    def scipy(self) -> "_FrozenMixture":
        """For a mixture of one variable, an object with SciPy's ``logpdf``, ``cdf`` and ``ppf``."""
        return _FrozenMixture(self.w, [each.scipy for each in self.comp_dists])

    @cached_property
    def twin(self) -> "_FrozenMixture":
        """As ``scipy``, but quick to make and to evaluate."""
        return _FrozenMixture(self.w, [each.twin for each in self.comp_dists])

    @property
    def locations(self) -> bool:
        return all(each.locations for each in self.comp_dists)

    def support(self) -> tuple[Any, Any]:
        lowers, uppers = zip(*(each.support() for each in self.comp_dists), strict=True)
        lowest = np.min(np.broadcast_arrays(*lowers), axis=0)
        highest = np.max(np.broadcast_arrays(*uppers), axis=0)
        return lowest, highest

    def kink(self) -> Any:
        return next((kink for each in self.comp_dists if (kink := each.kink()) is not None), None)

    def broadcast_to(self, shape: tuple[int, ...]) -> Self:
        return self.replace(comp_dists=[each.broadcast_to(shape) for each in self.comp_dists])

    def shifted(self, offset: Any) -> Self:
        return self.replace(comp_dists=[each.shifted(offset) for each in self.comp_dists])


class _FrozenMixture:
    """The methods of a frozen SciPy distribution. SciPy's own Mixture takes no array parameters."""

    def __init__(self, weights: Array, parts: list[Any]) -> None:
        self.weights, self.parts = weights, parts

    def _log_average(self, method: str, x: Any) -> Array:
        terms = [
            np.log(w) + getattr(p, method)(x) for w, p in zip(self.weights, self.parts, strict=True)
        ]
        return np.asarray(reduce(np.logaddexp, terms))

    def logpdf(self, x: Any) -> Array:
        return self._log_average("logpdf", x)

    def logcdf(self, x: Any) -> Array:
        return self._log_average("logcdf", x)

    def logsf(self, x: Any) -> Array:
        return self._log_average("logsf", x)

    def cdf(self, x: Any) -> Array:
        return np.exp(self.logcdf(x))

    def ppf(self, probability: Any) -> Array:
        return bisect(self.cdf, probability, [each.ppf(probability) for each in self.parts])

    def isf(self, probability: Any) -> Array:
        brackets = [each.isf(probability) for each in self.parts]
        return bisect(lambda x: -np.exp(self.logsf(x)), -probability, brackets)
