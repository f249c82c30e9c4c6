"""The evidence: in closed form, or else by importance sampling on randomised Sobol points."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats

from bayesmodels.arrays import Array
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts, Relabelling
from bayesmodels.engine.modes import Mode, Search
from bayesmodels.engine.nuts import leaves_support
from bayesmodels.engine.typical_set import centres
from bayesmodels.engine.unseen_mass import unseen_share
from bayesmodels.errors import LimitError, UndefinedError

REPLICATES, POINTS = 8, 512
FREEDOM = 4.0  # of the Student t proposal, whose tails must cover the posterior's
FEWEST_EFFECTIVE = 100
MOST_UNSEEN = 0.05  # of the mass, beyond the proposal's reach; less counts toward the error
MOST_PARAMETERS = 150  # the effective points shrink by some 6% with each, so more are hopeless
STARTS_PER_MODE, MOST_MODES = 24, 8  # where the starts are blind


class Evidence(NamedTuple):
    log_value: float
    error: float = 0.0  # the Monte Carlo standard error of the logarithm

    def over(self, other: "Evidence") -> tuple[float, float]:
        """The log of the ratio to another evidence, and its standard error."""
        return self.log_value - other.log_value, float(np.hypot(self.error, other.error))


def evidence_without_quadrature(problem: Problem, options: Options) -> Evidence:
    if problem.closed_form and (parts := problem.closed_form.log_evidence()) is not None:
        return Evidence(float(np.sum(parts)))
    return estimate_evidence(problem, options.rng(problem.name, "evidence"))


def _all_modes(problem: Problem) -> list[Mode]:
    """An integral must miss none, so blind starts are added for as long as they find more."""
    modes, expected = list[Mode](), 0
    while isinstance(problem, BlindStarts) and (not expected or len(modes) > expected):
        if (expected := max(len(modes), 1)) > MOST_MODES:
            raise UndefinedError(
                f"The evidence could not be estimated, as the posterior has over {MOST_MODES} "
                "modes. Compare models with az.loo, or use GaussianMixture for a mixture."
            )
        known = [each.values for each in centres(problem) if each.is_regular]
        starts = problem.random_starts(STARTS_PER_MODE * expected)
        modes = Search(problem).dominant_modes([*known, *starts])
    first = (modes := modes or centres(problem))[0]
    steps = np.vstack([length * first.axes for length in (-4, 4)])
    # A posterior that the support cuts off at its peak has no mode, and yet a centre will do.
    if not first.is_regular and not leaves_support(first.density, first.optimum.position + steps):
        raise UndefinedError(
            "The evidence could not be estimated, as the posterior has no regular mode. "
            "Compare models with az.loo."
        )
    return modes


def _log_symmetries(problem: Problem) -> float:
    return problem.log_symmetries() if isinstance(problem, Relabelling) else 0.0


@np.errstate(all="ignore")
def estimate_evidence(problem: Problem, rng: np.random.Generator) -> Evidence:
    """Each mode has its own proposal, and counts the points that are nearest to it."""
    if problem.dimension > MOST_PARAMETERS:
        raise LimitError(
            f"Without a closed form, the evidence takes {MOST_PARAMETERS} parameters at most, and "
            f"this model has {problem.dimension:,}. Use a conjugate prior, or compare with az.loo."
        )
    search, modes = Search(problem), _all_modes(problem)
    heights = {mode: search.height(mode.values) for mode in modes}
    parts = [_log_weights(search, mode, heights, rng) for mode in modes]
    logs, shares = map(np.array, zip(*parts, strict=True))
    weights = np.exp(logs - logs.max())
    if not weights.sum() ** 2 / (weights**2).sum() >= FEWEST_EFFECTIVE:
        raise UndefinedError(
            "The evidence could not be estimated: the posterior is too far from normal for its "
            "number of parameters. Use a conjugate prior, or compare models with az.loo."
        )
    unseen = weights.sum(axis=(1, 2)) / weights.sum() @ (shares / np.maximum(1 - shares, 1e-12))
    if unseen > MOST_UNSEEN:
        raise UndefinedError(
            "The evidence could not be estimated: much of the posterior lies very far from its "
            "mode, as under a spike and slab, or a prior as vague as Gamma(0.001, 0.001) where the "
            "data allow 0. Use a conjugate or a less extreme prior, or compare models with az.loo."
        )
    replicates = weights.sum(axis=0).mean(axis=-1)
    error = np.hypot(stats.sem(replicates) / replicates.mean(), unseen)
    log_value = np.log(replicates.mean()) + logs.max() + _log_symmetries(problem)
    return Evidence(float(log_value), float(error))


def _log_weights(
    search: Search, mode: Mode, heights: dict[Mode, float], rng: np.random.Generator
) -> tuple[Array, float]:
    """The log weights by replicate and point, and the share of this mode that they miss."""
    optimum, density, problem = mode.optimum, mode.density, search.problem
    size, (lower, upper) = len(optimum.position), density.box.limits
    half_turn = density.target.flat("period") / 2  # the density repeats along an angle
    triangle = np.linalg.qr(
        mode.axes, mode="r"
    ).T  # the covariance's Cholesky factor, but for signs
    centre, factor = optimum.position, triangle * np.sign(np.diagonal(triangle))

    def counted(points: Array) -> Array:
        own = np.all(abs(points - optimum.position) <= half_turn, axis=1)
        if not _log_symmetries(problem) and len(heights) == 1:
            return own
        batch = density.target.parameters(points)
        if isinstance(problem, Relabelling):  # count one labelling, and multiply later
            relabelled = problem.aligned(batch, mode.values)
            for name, values in batch.items():
                own &= (values == relabelled[name]).all(axis=tuple(range(1, values.ndim)))
        if len(heights) > 1:
            own &= _nearest(batch, heights) == list(heights).index(mode)
        return own

    def weigh() -> tuple[Array, Array]:
        uniform = stats.qmc.Sobol(size, rng=rng).random(POINTS) + 2.0**-31
        standard = special.stdtrit(FREEDOM, uniform)
        points = centre + standard @ factor.T
        inside = np.all((points >= lower) & (points <= upper), axis=1)
        inside[inside] = counted(points[inside])
        values = np.full(POINTS, -np.inf)
        values[inside] = density.at_each(points[inside])
        proposal = stats.t.logpdf(standard, FREEDOM).sum(axis=1) - np.log(np.diagonal(factor)).sum()
        return points, values - proposal

    points, logs = weigh()  # a first pass moves the proposal to the posterior's mean and spread
    weights = special.softmax(logs)
    if 1 / np.sum(weights**2) > 30 * size:
        centre = weights @ points
        factor = np.linalg.cholesky(np.atleast_2d(np.cov(points.T, aweights=weights)))
    logs = np.array([weigh()[1] for _ in range(REPLICATES)]) + search.log_offset(mode)
    return logs, unseen_share(mode, np.linalg.norm(factor, axis=1), counted)


def _nearest(batch: dict[str, Array], heights: dict[Mode, float]) -> Array:
    """The mode whose normal approximation is highest there, so that a spike keeps its flanks."""

    def distance(mode: Mode) -> Array:
        gaps = [
            ((values - mode.values[name])[:, error > 0] / error[error > 0]) ** 2
            for (name, values), error in zip(batch.items(), mode.spread.values(), strict=True)
        ]
        return np.hstack(gaps).sum(axis=1)

    with np.errstate(over="ignore", invalid="ignore"):
        return np.argmax([height - distance(mode) / 2 for mode, height in heights.items()], axis=0)
