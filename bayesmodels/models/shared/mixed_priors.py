"""Mixtures of conjugate priors, whose posteriors are mixtures in closed form.

A mixture of distributions of one variable holds for each element on its own. A mixture of joint
priors picks one component for all the parameters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np
from scipy import special

from bayesmodels.arrays import Array, Parameters, as_batch
from bayesmodels.core.family import ALL_GROUPS, ClosedForm, Family, Groups, Note, Point, of_groups
from bayesmodels.core.marginals import Marginal, MixtureMarginal
from bayesmodels.data.rows import Rows
from bayesmodels.errors import PriorError
from bayesmodels.priors import Mixture, Prior

MAX_ITERATIONS = 10_000


def is_joint(prior: object) -> TypeGuard[Mixture]:
    return isinstance(prior, Mixture) and not prior.is_univariate


def components(prior: Prior) -> tuple[Prior, ...]:
    """Of a joint mixture; any other prior is its own only component."""
    return tuple(prior.comp_dists) if is_joint(prior) else (prior,)


def refuse_graph(prior: Prior) -> None:
    if is_joint(prior):
        raise PriorError("to_pymc cannot write a Mixture of joint priors. Give it one component.")


def log_prior(family: Family, prior: Mixture, parameters: Parameters) -> Parameters:
    parts = [family.log_prior(each, parameters) for each in prior.comp_dists]
    totals = [sum(part.values()) for part in parts]
    return {next(iter(parts[0])): special.logsumexp(totals, axis=0, b=prior.w[:, None])}


def sample_prior(family: Family, prior: Mixture, size: int, rng: np.random.Generator) -> Parameters:
    draws = [family.sample_prior(each, size, rng) for each in prior.comp_dists]
    return _choose(draws, prior.w[:, None, None], rng)


def prior_curve(family: Family, prior: Mixture, *place: Any) -> Array:
    curves = [family.prior_curve(each, *place) for each in prior.comp_dists]
    return np.asarray(special.logsumexp(curves, axis=0, b=prior.w[:, None]))


def _like(weights: Array, ndim: int) -> Array:
    return weights.reshape(weights.shape + (1,) * (ndim - weights.ndim))


def _choose(draws: Sequence[Parameters], weights: Array, rng: np.random.Generator) -> Parameters:
    uniform = rng.random((len(next(iter(draws[0].values()))), 1, *weights.shape[1:]))
    chosen = (uniform > weights.cumsum(axis=0)[:-1]).sum(axis=1)
    return {
        name: np.take_along_axis(
            np.array([each[name] for each in draws]), _like(chosen[None], first.ndim + 1), 0
        )[0]
        for name, first in draws[0].items()
    }


def posterior(
    family: Family,
    mixture: Mixture,
    statistics: Any,
    entry: Callable[[Prior], Prior] = lambda own: own,
) -> ClosedForm | None:
    """None unless every component is conjugate. ``entry`` makes a whole prior of a component."""
    priors = [entry(each) for each in mixture.comp_dists]
    found = [family.conjugate(each, statistics) for each in priors]
    parts = [part for part in found if part is not None and part.log_evidence() is not None]
    if len(parts) < len(priors):
        return None
    evidences, log_weights = (
        np.array([part.log_evidence() for part in parts]),
        np.log(mixture.w)[:, None, None],
    )
    if mixture.is_univariate:
        name = next(iter(parts[0].marginals()))

        def log_shares(point: Parameters) -> Array:
            return (
                log_weights
                + evidences
                + [part.marginals()[name].log_density(point[name]) for part in parts]
            )
    else:
        evidences = evidences.reshape(len(parts), -1).sum(axis=1)[:, None, None]

        def log_shares(point: Parameters) -> Array:
            densities = [family.total_log_prior(each, as_batch(point)) for each in priors]
            return (
                log_weights
                + family.log_likelihood(as_batch(point), statistics)
                + np.array(densities)[..., None]
            )

    return MixturePosterior(parts, log_weights + evidences, _highest_mode(parts, log_shares))


def _highest_mode(parts: Sequence[ClosedForm], log_shares: Callable[[Parameters], Array]) -> Point:
    """EM from each component's mode: each step goes to the mode of the weighted blend."""
    starts = [part.mode() for part in parts]
    ends, heights = [], []
    for point in starts:
        for _ in range(MAX_ITERATIONS):
            with np.errstate(invalid="ignore"):
                shares = np.nan_to_num(
                    special.softmax(log_shares(point.values), axis=0), nan=1 / len(parts)
                )
            point, previous = parts[0].geometric_mean(parts, shares).mode(), point.values
            if all(
                np.allclose(v, previous[k], 1e-14, 0, equal_nan=True)
                for k, v in point.values.items()
            ):
                break
        ends.append(point.values)
        heights.append(
            np.nan_to_num(special.logsumexp(log_shares(point.values), axis=0), nan=-np.inf)
        )
    best, values, notes = np.argmax(heights, axis=0)[None], {}, []
    for name, first in ends[0].items():
        value = np.take_along_axis(
            np.array([end[name] for end in ends]), _like(best, first.ndim + 1), 0
        )[0]
        absent = np.zeros(first.shape, bool)
        for note in (note for start in starts for note in start.notes if note.parameter == name):
            if "unbounded" in note.text:
                notes.append(replace(note, where=note.where & ~absent))
                absent |= note.where
        values[name] = np.where(absent, np.nan, value)
        on_edge = (values[name] == 0) | ((values[name] == 1) & (name in ("theta", "p")))
        notes.append(Note(name, on_edge & (name in ("theta", "p", "rate")), "MAP on the boundary"))
        notes.append(Note(name, np.isnan(value) & ~absent, "no MAP: the posterior is flat"))
    return Point(values, tuple(notes))


@dataclass(frozen=True, eq=False)
class MixturePosterior(ClosedForm):
    """``log_masses`` is prior weight times evidence, by component, and by cell if they differ."""

    parts: Sequence[ClosedForm]
    log_masses: Array
    highest: Point

    @property
    def weights(self) -> Array:
        return np.asarray(special.softmax(self.log_masses, axis=0))

    def marginals(self) -> dict[str, Marginal]:
        parts = [part.marginals() for part in self.parts]
        return {
            name: MixtureMarginal(
                [each[name] for each in parts],
                _like(self.weights, self.highest.values[name].ndim + 1),
            )
            for name in parts[0]
        }

    def mode(self) -> Point:
        return self.highest

    def sample(self, size: int, rng: np.random.Generator) -> Parameters:
        return _choose([part.sample(size, rng) for part in self.parts], self.weights, rng)

    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        log_masses = of_groups(self.log_masses.swapaxes(0, 1), groups).swapaxes(0, 1)
        log_weights = special.log_softmax(log_masses, axis=0)
        total, columns = np.zeros((1, 1)), log_weights.shape[-1]
        for column in range(columns):
            own = (
                rows
                if columns == 1
                else replace(
                    rows, values=np.where(np.arange(columns) == column, rows.dense, np.nan)
                )
            )
            densities = [part.log_predictive(own, groups) for part in self.parts]
            total = total + special.logsumexp(log_weights[:, None, :, column] + densities, axis=0)
        return total

    def log_evidence(self) -> Array:
        return np.asarray(special.logsumexp(self.log_masses, axis=0))
