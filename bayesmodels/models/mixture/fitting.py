"""EM with restarts for a mixture's MLE and conjugate MAP (Bishop 2006, section 9.2)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesmodels.arrays import CACHED_VALUES, Array, Parameters, as_batch, chunks, divide, log
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.completion import expected_moments
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.models.gaussian.moments import Moments, column_moments, soft_moments
from bayesmodels.models.gaussian.priors import column_scales
from bayesmodels.models.gaussian.problem import GaussianProblem
from bayesmodels.models.shared.em import Run, run_em

SCOUTED_ROWS = 5_000  # restarts run on this many rows, and the best few then on all
FINALISTS, CONTENDING = 3, 30.0  # how many, and how far behind in log likelihood they may be
COLLAPSED = 1e-20  # a variance this small, beside its column's
EXTREME_ROWS, REMOTE_STARTS = 25, 8


@dataclass(frozen=True, eq=False)
class Objective:
    """One objective. Parameters are ``weight`` and the Gaussian's, whose groups are components.

    Attributes
    ----------
    components : under a conjugate prior and with no data; under a flat one for the MLE
    concentration : of the weights' Dirichlet, (groups, components)
    """

    components: GaussianProblem
    concentration: Array
    rows: Rows

    @property
    def gaussian(self) -> GaussianFamily:
        return self.components.family

    @cached_property
    def column_scales(self) -> tuple[Array, Array, Array]:
        return column_scales(column_moments(self.rows, len(self.concentration)))

    @cached_property
    def _members(self) -> list[tuple[int, Rows]]:
        return [(group, self.rows[members]) for group, members in self.rows.by_group()]

    @cached_property
    def _fewest(self) -> float:
        """The rows that a component needs of its own.

        Fewer give a spurious, nearly singular maximum.
        """
        structure, unit = self.gaussian.structure, min(1.0, self.rows.weights.min())
        shared = structure.pools_groups or self.components.parsed.spread_is_fixed
        return unit * (1e-6 if shared else structure.order(len(self.gaussian.columns)) + 1.5)

    def statistics(self, point: Parameters) -> tuple[float, Array, Moments]:
        """The E step: the log likelihood, each component's rows, and the expected statistics."""
        gaussian, (groups, size) = self.gaussian, self.concentration.shape
        matrix, total, counts = gaussian.structure.is_matrix, 0.0, np.zeros((groups, size))
        parts = []
        for group, rows in self._members:
            own, moments = np.arange(size) + group * size, None
            batch = gaussian.select_groups(
                as_batch({k: v for k, v in point.items() if k != "weight"}), own
            )
            for part in chunks(len(rows), size * len(gaussian.columns), 2 * CACHED_VALUES):
                block = rows[part]
                shares = gaussian.log_density(batch, block)[0].T + log(
                    point["weight"][group, :, None]
                )
                highest = shares.max(axis=0)
                np.exp(shares - highest, out=shares)
                density = shares.sum(axis=0)
                total += float(block.weights @ (np.log(density) + highest))
                shares *= block.weights / density
                counts[group] += shares.sum(axis=1)
                found = soft_moments(block.values, shares, batch["mu"][0], matrix)
                if found.incomplete:
                    found = expected_moments(found, batch["mu"][0], gaussian.covariance(batch)[0])
                moments = found if moments is None else moments + found
            assert moments is not None
            parts.append(moments if groups == 1 else moments.regrouped(own, groups * size))
        return total, counts, sum(parts[1:], parts[0])

    def step(self, point: Parameters) -> tuple[float, Parameters] | None:
        gaussian, parsed = self.gaussian, self.components.parsed
        variances = gaussian.structure.diagonal(gaussian.covariance(point))
        if not (
            np.all(point["weight"] > 0)
            and np.all(variances > COLLAPSED * self.column_scales[1].min())
        ):
            return None
        try:
            with np.errstate(all="ignore"):
                value, counts, moments = self.statistics(point)
        except np.linalg.LinAlgError:
            return None
        form = parsed.conjugate()
        assert form is not None
        if parsed.is_proper:
            value += float(self.components.total_log_prior(as_batch(point))[0])
            value += float(special.xlogy(self.concentration - 1, point["weight"]).sum())
        weight = np.maximum(counts + self.concentration - 1, 0)
        with np.errstate(all="ignore"):
            updated = form.update(moments).mode().values | {
                "weight": divide(weight, weight.sum(1, keepdims=True))
            }
        return (value, updated) if np.isfinite(value) else None

    def scales(self, point: Parameters) -> Parameters:
        name = self.gaussian.structure.parameter
        sigma = np.sqrt(self.gaussian.structure.diagonal(self.gaussian.covariance(point)))
        spread = sigma if name == "sigma" else sigma[..., None] * sigma[:, None]
        return {"weight": np.ones(1), "mu": sigma, name: spread}

    def climb(self, start: Parameters, tolerance: float, most: int) -> Run:
        run = run_em(self.step, start, self.scales, tolerance, most)
        if run.failed or self.components.parsed.is_proper:
            return run
        counts = run.parameters["weight"] * self.rows.sizes(len(self.concentration))
        singular = self.gaussian.structure.singular(self.gaussian.covariance(run.parameters)).any()
        return replace(
            run, failed=bool(singular or (counts.shape[1] > 1 and np.any(counts < self._fewest)))
        )

    def start(self, rng: np.random.Generator, lloyd: int, far_apart: bool) -> Parameters:
        """Rows as seeds, ``far_apart`` as in k-means++ or at random, moved by k-means steps."""
        (centre, variance, _), (groups, size) = self.column_scales, self.concentration.shape
        means, weight, spread = (
            np.zeros((groups, size, len(centre))),
            np.full((groups, size), 1 / size),
            [],
        )
        for group, rows in self._members:
            values = np.nan_to_num((rows.values - centre) / np.sqrt(variance))
            nearest, own = np.ones(len(rows)), means[group]
            for index in range(size):
                chances = np.cumsum(
                    rows.weights
                    * (1 if not nearest.any() else nearest if far_apart else nearest > 0)
                )
                own[index] = values[np.searchsorted(chances, rng.random() * chances[-1])]
                distance = ((values - own[index]) ** 2).sum(axis=1)
                nearest = np.minimum(nearest, distance) if index else distance
            for _ in range(lloyd + 1):
                cell = ((own**2).sum(axis=1) - 2 * values @ own.T).argmin(axis=1)
                moments = column_moments(Rows(values, cell, rows.weight), size) if lloyd else None
                own[:] = own if moments is None else np.where(moments.count > 0, moments.mean, own)
            spread.append(np.average((values - own[cell]) ** 2, axis=0, weights=rows.weights))
        gaussian, structure = self.gaussian, self.gaussian.structure
        variances = (
            np.where(np.mean(spread, axis=0) > COLLAPSED, np.mean(spread, axis=0), 1) * variance
        )
        shape = gaussian.shape(structure.parameter)[:2]
        variances = np.broadcast_to(
            variances.mean() if structure.pools_columns else variances, shape
        )
        point = {
            "weight": weight,
            "mu": centre + np.sqrt(variance) * means.reshape(groups * size, -1),
        }
        return (
            point
            | {structure.parameter: structure.to_parameter(structure.from_diagonal(variances))}
            | self.components.fixed
        )


@dataclass(frozen=True, eq=False)
class Restarts:
    """The distinct maxima, the best first; how many starts found each; and how many collapsed."""

    runs: list[Run]
    found_by: list[int]
    collapsed: int


def _scouted(objective: Objective) -> tuple[Rows, Rows]:
    """The rows, or an even spread of them; and that spread with the farthest and heaviest rows.

    Their order does not depend on the given one.
    """
    rows, (centre, variance, _) = objective.rows, objective.column_scales
    key = np.nansum((rows.values - centre) ** 2 / variance, axis=1)
    order = np.lexsort((rows.values[:, 0], key.astype(np.float32), rows.groups))
    spread = order[:: -(-len(rows) // SCOUTED_ROWS)]
    extremes = [
        order[np.argsort(each[order], kind="stable")[-EXTREME_ROWS:]]
        for each in (key, rows.weights)
    ]
    return rows[spread], rows[np.concatenate([spread, *extremes])]


def _remote_maxima(
    objective: Objective, rows: Rows, best: float, rng: np.random.Generator
) -> list[Run]:
    """Those above ``best`` that rest on a few rows, which an even spread would miss."""
    scout = replace(objective, rows=rows)
    ends = [scout.climb(scout.start(rng, 1, True), 1e-4, 50) for _ in range(REMOTE_STARTS)]
    found = []
    for end in _distinct([end for end in ends if not end.failed], [1] * len(ends))[0][:FINALISTS]:
        if (first := objective.step(end.parameters)) and first[0] > best:
            found.append(objective.climb(first[1], 1e-9, 15))
    return [run for run in found if not run.failed]


def _past_saddle(objective: Objective, run: Run, rng: np.random.Generator) -> Run:
    """EM rests on a saddle if the data are symmetric. A nudge shows it, and a maximum returns."""
    mean, spread = run.parameters["mu"], objective.scales(run.parameters)["mu"]
    nudged = run.parameters | {"mu": mean + 1e-3 * spread * rng.standard_normal(mean.shape)}
    again = objective.climb(nudged, 1e-9, 2_000)
    return again if again.failed or again.objective > run.objective + 1e-3 else run


def restart(objective: Objective, count: int, known: list[Parameters]) -> Restarts:
    """From ``count`` seeded starts and some known ones.

    The seed is fixed: an MLE has no randomness.
    """
    spread, with_extremes = _scouted(objective)
    scout, rng = replace(objective, rows=spread), np.random.default_rng(0)
    count = count if objective.concentration.shape[1] > 1 else 1
    starts = [
        *known,
        *(scout.start(rng, 5 * (index % 3 == 0), index % 3 < 2) for index in range(count)),
    ]
    ends = [scout.climb(start, 1e-4, 150) for start in starts]
    groups = _distinct([end for end in ends if not end.failed], [1] * len(ends))
    whole = len(scout.rows) == len(objective.rows)
    finals, found_by = list[Run](), list[int]()
    for place, (end, times) in enumerate(zip(*groups, strict=True)):
        if (
            whole
            or not finals
            or (place < FINALISTS and end.objective > groups[0][0].objective - CONTENDING)
        ):
            run = objective.climb(
                end.parameters, 1e-9 if place < FINALISTS else 1e-6, 2_000 if whole else 15
            )
            history = np.concatenate([end.history[:-1], run.history]) if whole else run.history
            if not run.failed:
                finals.append(replace(run, history=history))
                found_by.append(times)
    runs, found_by = _distinct(finals, found_by)
    if count > 1 and not whole:
        remote = _remote_maxima(
            objective, with_extremes, runs[0].objective if runs else -np.inf, rng
        )
        runs, found_by = _distinct(runs + remote, found_by + [1] * len(remote))
    while count > 1 and whole and runs and runs[0].converged:
        if (best := _past_saddle(objective, runs[0], rng)) is runs[0]:
            break
        runs, found_by = _distinct([best, *runs[1:]][best.failed :], found_by[best.failed :])
    if runs and not runs[0].converged and not whole:  # on many rows, only the best goes all the way
        last = objective.climb(runs[0].parameters, 1e-9, 500)
        history = np.concatenate([runs[0].history, last.history])
        runs[0] = replace(last, history=history, converged=last.converged and not last.failed)
    return Restarts(runs, found_by, sum(end.failed for end in ends))


def _distinct(runs: list[Run], counts: list[int]) -> tuple[list[Run], list[int]]:
    kept, times = list[Run](), list[int]()
    for run, count in sorted(zip(runs, counts, strict=False), key=lambda pair: -pair[0].objective):
        if kept and kept[-1].objective - run.objective < 1e-3:
            times[-1] += count
        else:
            kept.append(run)
            times.append(count)
    return kept, times
