"""The MLE, the MAP and the posterior of a graph about which nothing is known beforehand."""

from dataclasses import replace

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.console import quiet
from bayesmodels.core.family import Note, Point
from bayesmodels.core.options import Options
from bayesmodels.engine.density import Density
from bayesmodels.engine.find_map import find_map
from bayesmodels.engine.modes import Mode, Search
from bayesmodels.engine.newton import Optimum, climb, polish
from bayesmodels.engine.nuts import sample_modes
from bayesmodels.engine.sample import Sample
from bayesmodels.errors import SamplingError, UndefinedError
from bayesmodels.models.pymc_model.graph import FREE, Graph, GraphFamily
from bayesmodels.priors import Flat

SCOUTS = 4
SCOUTS_PER_MODE, MOST_MODES = 12, 8  # for an integral, which must miss none
PILOT = Options(draws=300, chains=2)  # a short run that shows the posterior's place and spread
JITTERS = 10.0 ** np.array([0, -1, 1, -2, 2, -4, 4, -8])
HEAVY_TAIL = 0.7  # a Pareto k above this leaves a mean meaningless
PROBE = 0.1  # standard deviations at which the density must fall as its curvature says


def posterior_modes(
    family: GraphFamily, rng: np.random.Generator, scouts: int = SCOUTS
) -> list[Mode]:
    """The modes that hold the mass, whitened by the largest one's curvature; none in a funnel."""
    graph = family.live
    starts = [
        {FREE: graph.start + rng.uniform(-1, 1, family.free) * (index > 0)}
        for index in range(scouts)
    ]
    modes = [
        mode for mode in Search(family, Flat(), None).dominant_modes(starts) if _is_regular(mode)
    ]
    if not modes:
        return []
    axes = modes[0].optimum.axes()
    search = Search(replace(family, basis=graph.basis(axes.T @ axes)), Flat(), None, jacobian=True)
    return [
        Mode(density, polish(density, at, density.box))
        for mode in modes
        for density, at in [search.local_search(mode.values)]
    ]


def all_modes(family: GraphFamily, rng: np.random.Generator) -> list[Mode]:
    """As ``posterior_modes``, with more scouts for as long as they find more."""
    expected = 1
    while len(modes := posterior_modes(family, rng, SCOUTS_PER_MODE * expected)) > expected:
        if (expected := len(modes)) > MOST_MODES:
            raise UndefinedError(
                f"The evidence could not be estimated, as the posterior has over {MOST_MODES} "
                "modes. Compare models with az.loo, or use GaussianMixture for a mixture."
            )
    return modes


def sample(
    family: GraphFamily, modes: list[Mode], options: Options, progressbar: bool | None
) -> Sample:
    modes = modes or [_first_point(family, options.rng("start"))]
    return sample_modes(modes, options, options.rng("posterior"), progressbar)


def _standard_normal_at(family: GraphFamily, vector: Array) -> Mode:
    """A point that is no mode, with the family's basis in the place of a curvature."""
    density = Density(family.target(Flat(), None, {FREE: vector}), jacobian=True)
    ones, value = np.ones(family.free), density(density.start)[0]
    return Mode(density, Optimum(density.start, value, False, ones, ones > 0, ones, np.diag(ones)))


def _first_point(family: GraphFamily, rng: np.random.Generator) -> Mode:
    """The model's initial point or, as in ``pm.sample``, one near it that the model allows."""
    for jitter in (0, *np.tile(JITTERS, 10)):
        vector = family.live.start + jitter * rng.uniform(-1, 1, family.free)
        if np.isfinite((point := _standard_normal_at(family, vector)).optimum.value):
            return point
    raise SamplingError(
        "The model's log density is not finite at its initial point, or near it. model.debug() "
        "shows where; give an initval inside the support."
    )


def meets_edge(family: GraphFamily, vectors: Array) -> bool:
    """Whether the density drops to zero just beyond the draws, where no transform guards it."""
    density = Density(family.target(Flat(), None, {FREE: np.zeros(family.free)}))
    beyond = vectors + (vectors - vectors.mean(axis=0)) / 2
    return bool(np.isinf(density.at_each(beyond)).any())


def centre_beside_edge(family: GraphFamily, options: Options) -> list[Mode]:
    """For a posterior that an edge cuts off at its peak, the centre and spread of a short run."""
    free_to_turn = replace(family, one_turn=False)
    pilot = replace(PILOT, random_seed=options.random_seed)
    vectors = sample(free_to_turn, [], pilot, False).draws[FREE]
    if not meets_edge(free_to_turn, vectors) or not np.ptp(vectors, axis=0).all():
        return []
    whitened = replace(family, basis=family.live.basis(np.atleast_2d(np.cov(vectors.T))))
    return [_standard_normal_at(whitened, vectors[_most_central(vectors)])]


def _most_central(vectors: Array) -> int:
    spread = np.maximum(vectors.std(axis=0), 1e-300)
    return int((((vectors - np.median(vectors, axis=0)) / spread) ** 2).sum(axis=1).argmin())


def tail_orders(drawn: Sample) -> Parameters:
    """Draws cannot show that a mean exists, but a Pareto fit to their tails can rule it out."""
    orders = {}
    for name, values in drawn.draws.items():
        flat, shapes = drawn.by_chain(values.reshape(len(values), -1)), []
        for element in np.moveaxis(flat, -1, 0):
            try:
                with quiet():
                    shapes.append(
                        float(
                            lazy.array_stats.pareto_khat(
                                element / max(np.ptp(element), 1e-300), r_eff=1
                            )
                        )
                    )
            except ValueError:  # a tail of equal values
                shapes.append(0.0)
        heavy = np.isfinite(shapes) & (np.array(shapes) > HEAVY_TAIL) & (len(values) >= 1000)
        orders[name] = np.where(heavy, 1.0, np.inf).reshape(values.shape[1:])
    return orders


def _unsound(mode: Mode) -> Array:
    """Which of the optimum's axes fail a probe on either side, as a slope that levels off does."""
    optimum = mode.optimum
    falls = [
        [
            optimum.value - mode.density(optimum.position + sign * PROBE * axis)[0]
            for sign in (1, -1)
        ]
        for axis in optimum.axes()
    ]
    ratios = np.reshape(falls, (-1, 2)) / (PROBE**2 / 2)
    return ~np.all((ratios > 1 / 3) & (ratios < 3), axis=1)


def _is_regular(mode: Mode) -> bool:
    optimum = mode.optimum
    return bool(
        optimum.verified
        and optimum.free.all()
        and not len(optimum.ridges())
        and not _unsound(mode).any()
    )


def optimum(family: GraphFamily, draws: Parameters, what: str) -> Point:
    """From the posterior's centre, in coordinates that its covariance whitens."""
    graph, vectors = family.live, draws[FREE]
    spread = np.maximum(vectors.std(axis=0), 1e-300)
    enough = len(vectors) > 5 * family.free and np.all(spread > 1e-150)
    whitened = replace(
        family,
        basis=graph.basis(np.atleast_2d(np.cov(vectors.T)) if enough else spread),
        capped=True,
    )
    around = take(draws, _most_central(vectors))

    def search(own: GraphFamily) -> Mode:
        density = Density(own.target(Flat(), None, around), prior=what == "MAP")
        return Mode(
            density,
            polish(density, climb(density, density.start, density.box, find_map), density.box),
        )

    mode = search(whitened)
    if not _is_regular(mode) and _is_regular(
        wider := search(family)
    ):  # a tight prior can hide the likelihood's scale
        mode = wider
    return _point(mode, draws, spread, what, graph)


def _point(mode: Mode, draws: Parameters, spread: Array, what: str, graph: Graph) -> Point:
    found, free = mode.optimum, [each.name for each in graph.model.free_RVs]
    values = {name: value for name, value in mode.values.items() if name != FREE}
    if not found.verified or not found.free.all():
        with np.errstate(all="ignore"):
            ranks = {name: np.mean(draws[name] < values[name], axis=0) for name in free}
            beyond = [name for name in free if np.any((ranks[name] == 0) | (ranks[name] == 1))]
        reason = (
            f"the density keeps rising as {', '.join(beyond[:4])} leave(s) the posterior's range"
            if beyond
            else "no maximum passes the gradient check"
        )
        nothing = {name: value * np.nan for name, value in values.items()}
        return Point(
            nothing, tuple(Note(name, True, f"no {what}: {reason}") for name in values), nothing
        )
    axes, unsound = found.axes(), _unsound(mode)
    loose = np.vstack([found.ridges(), axes[unsound]])
    loose /= np.linalg.norm(loose, axis=1, keepdims=True)
    moved, errors = mode.changes(loose), mode.changes(axes[~unsound], 1e-4)
    drifting = np.split(
        moved[FREE] > 1e-3 * spread,
        np.cumsum([np.prod(shape, dtype=int) for shape in graph.shapes])[:-1],
    )
    gone = {
        name: ~(moved[name] <= 1e-3 * draws[name].std(axis=0)) | ~np.isfinite(value)
        for name, value in values.items()
    }
    for name, own in zip(
        free, drifting, strict=True
    ):  # one that has run to the edge of its range no longer moves
        gone[name] |= own.reshape(gone[name].shape) if own.size == gone[name].size else own.any()
    text = f"no {what}: the density is flat along it, or levels off toward the edge of its range"
    values, errors = (
        {name: np.where(gone[name], np.nan, each[name]) for name in values}
        for each in (values, errors)
    )
    return Point(
        values,
        tuple(Note(name, gone[name], text) for name in values),
        errors if what == "MLE" else {},
        found.value,
    )
