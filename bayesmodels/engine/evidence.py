"""The evidence: in closed form, by importance sampling on Sobol points, or by bridge sampling."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from bayesmodels.arrays import Array
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts, Relabelling
from bayesmodels.engine.bridge import bridge
from bayesmodels.engine.modes import Mode, Search
from bayesmodels.engine.nuts import leaves_support
from bayesmodels.engine.typical_set import approximations, centres
from bayesmodels.engine.unseen_mass import unseen_share
from bayesmodels.errors import LimitError, UndefinedError

REPLICATES, POINTS = 8, 512
FREEDOM = 4.0  # of the Student t proposal, whose tails must cover the posterior's
FEWEST_EFFECTIVE = 100
MOST_UNSEEN = 0.05  # of the mass, beyond the proposal's reach; less counts toward the error
MOST_WEIGHED = 150  # parameters: the effective points shrink by some 6% with each
MOST_PARAMETERS = 500  # which the bridge's normal has the draws to fit
STARTS_PER_MODE, MOST_MODES = 24, 8  # where the starts are blind
COSTLY_STARTS = 6  # for each mode, where the density is itself an integral


class Evidence(NamedTuple):
    log_value: float
    error: float = 0.0  # the Monte Carlo standard error of the logarithm

    def over(self, other: "Evidence") -> tuple[float, float]:
        """The log of the ratio to another evidence, and its standard error."""
        return self.log_value - other.log_value, float(np.hypot(self.error, other.error))


def evidence_without_quadrature(problem: Problem, options: Options) -> Evidence:
    if problem.closed_form and (parts := problem.closed_form.log_evidence()) is not None:
        return Evidence(float(np.sum(parts)))
    refusals = []
    for each in problem.equivalents():
        try:
            return estimate_evidence(each, options.rng(problem.name, "evidence"))
        except (UndefinedError, LimitError) as error:
            refusals.append(error)
    raise refusals[0]


def _all_modes(problem: Problem) -> list[Mode]:
    """An integral must miss none, so blind starts are added for as long as they find more."""
    if given := approximations(problem):
        return given
    modes, expected = list[Mode](), 0
    while isinstance(problem, BlindStarts) and (not expected or len(modes) > expected):
        if (expected := max(len(modes), 1)) > MOST_MODES:
            raise UndefinedError(
                f"The evidence could not be estimated, as the posterior has over {MOST_MODES} "
                "modes. Compare models with az.loo, or use GaussianMixture for a mixture."
            )
        known = [each.values for each in centres(problem) if each.is_regular]
        is_costly = centres(problem)[0].density.target.is_integral
        starts = problem.random_starts((COSTLY_STARTS if is_costly else STARTS_PER_MODE) * expected)
        modes = Search(problem).dominant_modes([*known, *starts])
    return modes or centres(problem)


def _log_symmetries(problem: Problem) -> float:
    return problem.log_symmetries() if isinstance(problem, Relabelling) else 0.0


@np.errstate(all="ignore")
def estimate_evidence(problem: Problem, rng: np.random.Generator) -> Evidence:
    """By importance sampling; and where that fails on a single mode, by bridge sampling."""
    if problem.dimension > MOST_PARAMETERS:
        raise LimitError(
            f"Without a closed form, the evidence takes {MOST_PARAMETERS} parameters at most, and "
            f"this model has {problem.dimension:,}. Use a conjugate prior, or compare with az.loo."
        )
    search, modes = Search(problem), _all_modes(problem)
    first, target = modes[0], modes[0].density.target
    steps = np.vstack([length * first.axes for length in (-4, 4)])
    # A posterior that the support cuts off at its peak has no mode, and yet a centre will do.
    has_peak = first.is_regular or leaves_support(first.density, first.optimum.position + steps)
    if has_peak and problem.dimension <= MOST_WEIGHED and (found := _weighed(search, modes, rng)):
        return found
    reason = "the posterior " + (
        "is too far from normal for its number of parameters" if has_peak else "has no regular mode"
    )
    # NUTS keeps to one mode, one labelling and no one turn of an angle.
    repeats = len(modes) > 1 or _log_symmetries(problem) or np.isfinite(target.flat("period")).any()
    if not (repeats or target.is_integral):
        try:
            log_value, error = bridge(first, rng)
        except UndefinedError as refusal:
            reason = str(refusal)
        else:
            widths = np.linalg.norm(first.axes, axis=0)
            unseen = _beyond_reach(unseen_share(first, widths, lambda x: np.ones(len(x), bool)))
            return Evidence(log_value + search.log_offset(first), float(np.hypot(error, unseen)))
    raise UndefinedError(
        f"The evidence could not be estimated: {reason}. Use a conjugate prior, or compare models "
        "with az.loo."
    )


def _beyond_reach(shares: Any, weights: Any = 1.0) -> float:
    """The mass that the draws around the modes miss, over that which they see."""
    unseen = float(np.sum(weights * shares / np.maximum(1 - shares, 1e-12)))
    if unseen > MOST_UNSEEN:
        raise UndefinedError(
            "The evidence could not be estimated: much of the posterior lies very far from its "
            "mode, as under a spike and slab, or a prior as vague as Gamma(0.001, 0.001) where the "
            "data allow 0. Use a conjugate or a less extreme prior, or compare models with az.loo."
        )
    return unseen


def _weighed(search: Search, modes: list[Mode], rng: np.random.Generator) -> Evidence | None:
    """Each mode has its own proposal, and counts the points that are nearest to it."""
    heights = {mode: search.height(mode.values) for mode in modes}
    parts = [_log_weights(search, mode, heights, rng) for mode in modes]
    logs, shares = map(np.array, zip(*parts, strict=True))
    weights = np.exp(logs - logs.max())
    if not weights.sum() ** 2 / (weights**2).sum() >= FEWEST_EFFECTIVE:
        return None
    unseen = _beyond_reach(shares, weights.sum(axis=(1, 2)) / weights.sum())
    replicates = weights.sum(axis=0).mean(axis=-1)
    error = np.hypot(stats.sem(replicates) / replicates.mean(), unseen)
    log_value = np.log(replicates.mean()) + logs.max() + _log_symmetries(search.problem)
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
