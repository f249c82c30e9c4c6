"""The base of families with one prior for each parameter, and no closed form."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, log, sum_trailing
from bayesmodels.core.family import Family
from bayesmodels.core.targets import Target, Tensors, Terms
from bayesmodels.errors import PriorError, listing, show
from bayesmodels.models.shared.truncated_prior import (
    REAL,
    TruncatedPrior,
    location_coordinate,
    log_coordinate,
    prior_term,
)
from bayesmodels.models.shared.user_graph import custom_prior, deterministic
from bayesmodels.priors import Flat, Jeffreys, PerParameter, Prior
from bayesmodels.priors.base import broadcast

type Likelihood = Callable[[Tensors, Tensors], Tensor]

_truncated = lru_cache(maxsize=64)(TruncatedPrior)


@dataclass(frozen=True)
class ScalarFamily(Family):
    """A resolved prior has an entry for each name in ``ranges``: a prior, or numbers that fix it.

    Jeffreys is flat for a real parameter, and 1 / variance in the variance for a positive one.
    """

    ranges: ClassVar[dict[str, tuple[float, float]]]

    @abstractmethod
    def defaults(self, statistics: Any) -> dict[str, Any]:
        """Weak priors in the data's units."""

    @abstractmethod
    def likelihood(self, statistics: Any, around: Parameters) -> tuple[Likelihood, dict[str, Any]]:
        """The graph of the log likelihood, and its data.

        It gets a real parameter as its distance from ``around`` in the data's ``unit``s, and a
        positive one as the log of its ratio to ``around``.
        """

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return self.ranges.get(parameter, REAL)

    def amended(self, prior: Prior, changes: Prior) -> Prior:
        if isinstance(changes, PerParameter) and isinstance(prior, PerParameter):
            return changes.over(prior)
        if isinstance(changes, PerParameter) and self.ranges.keys() - changes.keys():
            raise PriorError(
                f"{show(prior)} ties {listing(self.ranges)} together, so one cannot change alone. "
                "Give a prior for each of them."
            )
        return changes

    def resolve(self, prior: Prior | None, statistics: Any) -> Prior:
        defaults = self.defaults(statistics)
        if isinstance(prior, Flat | Jeffreys):
            prior = PerParameter(
                {name: prior for name in self.ranges if isinstance(defaults[name], Prior)}
            )
        if not isinstance(prior, PerParameter | None):
            raise PriorError(
                f"{show(prior)} does not say what it describes. Give a dict with any of "
                f"{listing(self.ranges)}."
            )
        if prior is not None:
            prior.allow(*self.ranges)
        resolved = PerParameter(defaults | dict(prior or {}))
        for own in self.free(resolved).values():
            own.check()
        for name, value in self.fixed(resolved).items():
            if np.any(value <= self.ranges[name][0]):
                raise PriorError(f"A fixed {name} must be positive, not {show(resolved[name])}.")
        return resolved

    def free(self, prior: Any) -> dict[str, TruncatedPrior]:
        return {
            name: _truncated(
                Flat() if isinstance(own, Jeffreys) else own, name, self.shape(name), bounds
            )
            for name, bounds in self.ranges.items()
            if isinstance(own := prior[name], Prior)
        }

    def fixed(self, prior: Any) -> Parameters:
        return {
            name: broadcast(own, self.shape(name), prior)
            for name, own in prior.items()
            if not isinstance(own, Prior)
        }

    def in_variance(self, prior: Any, name: str) -> bool:
        return isinstance(prior[name], Jeffreys) and self.ranges[name] != REAL

    def decay(self, prior: Any, name: str) -> Array:
        """The power at which a prior falls at infinity; infinite if the parameter is fixed."""
        own = self.free(prior).get(name)
        return (
            np.full(self.shape(name), np.inf)
            if own is None
            else self.in_variance(prior, name) - own.power_at(np.inf)
        )

    def count_free(self, prior: Prior) -> int:
        return sum(
            int(np.prod(self.shape(name))) for name in self.ranges.keys() - self.fixed(prior)
        )

    def is_proper(self, prior: Prior) -> bool:
        return not any(own.is_flat for own in self.free(prior).values())

    def _log_prior(self, prior: Prior, name: str, values: Array) -> Array:
        density = self.free(prior)[name].log_density(values)
        return density - 2 * log(values) if self.in_variance(prior, name) else density

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        return {
            name: sum_trailing(self._log_prior(prior, name, parameters[name]))
            for name in self.free(prior)
        }

    def sample_prior(self, prior: Prior, size: int, rng: np.random.Generator) -> Parameters:
        draws = {
            name: np.broadcast_to(value, (size, *value.shape))
            for name, value in self.fixed(prior).items()
        }
        draws |= {
            name: values
            for name, own in self.free(prior).items()
            if (values := own.sample(size, rng)) is not None
        }
        return self.with_new_latent(draws, rng) if draws.keys() == self.ranges.keys() else draws

    def prior_curve(
        self, prior: Prior, parameter: str, index: tuple[int, ...], grid: Array
    ) -> Array | None:
        if parameter not in self.ranges:
            return None
        return self.free(prior)[parameter].curve(index, grid) - (
            log(grid) if self.in_variance(prior, parameter) else 0
        )

    def spread_starts(self, prior: Prior, points: list[Parameters]) -> list[Parameters]:
        """Points near the data, moved into the priors' supports; then each prior's own centres."""
        free = self.free(prior)
        points = [
            {name: own.inside(point[name] + np.zeros(own.shape)) for name, own in free.items()}
            | self.fixed(prior)
            for point in points
        ]
        return points + [
            points[0] | {name: centre}
            for name, own in free.items()
            for centre in own.centres(points[0][name])
        ]

    def complete(self, point: Parameters, statistics: Any) -> Parameters:
        """A batch with each latent parameter at its mean, given the others and the data."""
        return point

    def target(self, prior: Prior, statistics: Any, around: Parameters) -> Target:
        likelihood, data = self.likelihood(statistics, around)
        coordinates, kinds = {}, []
        for name, own in self.free(prior).items():
            if own.bounds == REAL:
                coordinates[name], kind, more = location_coordinate(own, around[name], data["unit"])
            else:
                coordinates[name], kind, more = (
                    log_coordinate(own, around[name]),
                    own.kind,
                    own.graph_data(),
                )
                more[f"{name}_around"] = around[name]
            data |= more
            kinds.append((name, kind, self.in_variance(prior, name)))

        def constrain(position: Parameters) -> Parameters:
            zeros = np.zeros((len(next(iter(position.values()))), 1))
            point = {
                name: around[name] + data["unit"] * step
                if bounds == REAL
                else around[name] * np.exp(step)
                for name, bounds in self.ranges.items()
                for step in [position.get(name, zeros)]
            }
            return self.complete(point, statistics)

        return Target(
            build_terms,
            coordinates,
            data,
            constrain,
            (likelihood, tuple(self.ranges), tuple(kinds)),
        )

    def add_priors(self, prior: Prior, statistics: Any) -> Tensors:
        """Add the parameters to the user's graph."""
        pt, start = lazy.pt, self.starts(prior, statistics)[0]
        variables = {name: pt.as_tensor(value) for name, value in self.fixed(prior).items()}
        for name, own in self.free(prior).items():
            axes = self.axes()[name]
            if self.in_variance(prior, name):
                transform = lazy.pm.distributions.transforms.log
                variables[name] = pt.sqrt(
                    custom_prior(
                        f"{name}_squared", axes, start[name] ** 2, lambda v: -pt.log(v), transform
                    )
                )
                deterministic(name, variables[name], axes)
            else:
                variables[name] = own.add_to_model(name, axes, start[name])
        return variables


def build_terms(
    position: Tensors, data: Tensors, likelihood: Likelihood, names: Any, kinds: Any
) -> Terms:
    pt = lazy.pt
    log_prior = log_jacobian = pt.zeros(())
    for name, kind, in_variance in kinds:
        if f"{name}_origin" in data:
            log_prior += prior_term(
                kind, name, data[f"{name}_origin"] + data["unit"] * position[name], data
            )
            log_jacobian += pt.log(data["unit"]).sum()
        else:
            logs = pt.log(data[f"{name}_around"]) + position[name]
            log_prior += (
                -2 * logs.sum() if in_variance else prior_term(kind, name, pt.exp(logs), data)
            )
            log_jacobian += (2 * logs + np.log(2) if in_variance else logs).sum()
    return Terms(
        likelihood({name: position.get(name, pt.zeros(1)) for name in names}, data),
        log_prior,
        log_jacobian,
    )


def log_rising_graph(start: Tensor, steps: Any) -> Tensor:
    """log(Gamma(start + steps) / Gamma(start)); by Stirling's series where that would cancel."""
    pt = lazy.pt
    small, large = pt.switch(start < 1e4, start, 1), pt.switch(start < 1e4, 1e4, start)
    series = (large + steps - 0.5) * pt.log1p(steps / large) + steps * (pt.log(large) - 1)
    series -= steps / (large + steps) / (12 * large)
    return pt.switch(start < 1e4, pt.gammaln(small + steps) - pt.gammaln(small), series)
