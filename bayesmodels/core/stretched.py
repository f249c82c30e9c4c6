"""Marginals on the log or logit scale, where no quantile rounds to the edge of its range.

Under Gamma(0.001, 0.001), half of a rate's posterior can lie below the smallest float. Its
logarithm is an ordinary number, and out there each tail is a pure power.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayesmodels.arrays import Array, log
from bayesmodels.core.marginals import (
    BetaMarginal,
    GammaMarginal,
    Marginal,
    MixtureMarginal,
    SigmaMarginal,
)

LOG_TINY = -600.0  # below this, the first term of a tail's series is exact


@dataclass(frozen=True, eq=False)
class LogitBeta:
    alpha: Array
    beta: Array

    def _facing(self, lower: Array) -> tuple[Array, Array, Array]:
        """The shapes as seen from the nearer end, and the log of that tail's constant."""
        near, far = np.where(lower, self.alpha, self.beta), np.where(lower, self.beta, self.alpha)
        return near, far, np.log(near) + special.betaln(near, far)

    def below(self, value: Any) -> Array:
        (near, far, constant), depth = self._facing(value <= 0), -abs(value)
        power = np.exp(np.minimum(near * depth - constant, 0))
        tail = np.where(depth > LOG_TINY, special.betainc(near, far, special.expit(depth)), power)
        return np.where(value <= 0, tail, 1 - tail)

    def above(self, value: Any) -> Array:
        return LogitBeta(self.beta, self.alpha).below(-value)

    def log_density(self, value: Any) -> Array:
        kernel = self.alpha * special.log_expit(value) + self.beta * special.log_expit(-value)
        return np.asarray(kernel - self._log_normaliser)

    @cached_property
    def _log_normaliser(self) -> Array:
        return np.asarray(special.betaln(self.alpha, self.beta))

    def quantile(self, probability: Any) -> Array:
        lower = probability <= special.betainc(self.alpha, self.beta, 0.5)
        (near, far, constant), tail = (
            self._facing(lower),
            np.where(lower, probability, 1 - probability),
        )
        power = (log(tail) + constant) / near
        depth = np.where(
            power > LOG_TINY, special.logit(special.betaincinv(near, far, tail)), power
        )
        return np.where(lower, depth, -depth)


@dataclass(frozen=True, eq=False)
class LogGamma:
    """``offset + slope * log(g)``, where g has the shape ``alpha`` and the rate 1."""

    alpha: Array
    offset: Array
    slope: float = 1.0

    def _tail(self, value: Any, lower: bool) -> Array:
        with np.errstate(over="ignore"):
            logs = (value - self.offset) / self.slope
            power = np.exp(
                self.alpha * np.minimum(logs, LOG_TINY) - special.gammaln(self.alpha + 1)
            )
            direct = (special.gammainc if lower else special.gammaincc)(self.alpha, np.exp(logs))
        return np.where(logs > LOG_TINY, direct, power if lower else 1 - power)

    def below(self, value: Any) -> Array:
        return self._tail(value, self.slope > 0)

    def above(self, value: Any) -> Array:
        return self._tail(value, self.slope < 0)

    def quantile(self, probability: Any) -> Array:
        tail = probability if self.slope > 0 else 1 - probability
        power = (log(tail) + special.gammaln(self.alpha + 1)) / self.alpha
        logs = np.where(power > LOG_TINY, log(special.gammaincinv(self.alpha, tail)), power)
        return self.offset + self.slope * logs


def stretched(marginal: Marginal, bounds: tuple[float, float]) -> Any:
    """The tails and quantiles of a probability's logit, or of a positive number's log.

    ``bounds`` are the parameter's own. None for a marginal that has no such form.
    """
    match marginal:
        case BetaMarginal(alpha, beta) if np.all(beta > 0):
            return LogitBeta(alpha, beta)
        case GammaMarginal(alpha, beta):
            return LogGamma(alpha, -np.log(beta))
        case SigmaMarginal(alpha, beta):
            return LogGamma(alpha, np.log(beta) / 2, -0.5)
        case MixtureMarginal(parts, weights) if all(
            found := [stretched(each, bounds) for each in parts]
        ):
            return MixtureMarginal(found, weights)
    return marginal.on_link_scale(bounds)
