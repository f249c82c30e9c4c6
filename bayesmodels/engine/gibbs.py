"""Running a Gibbs sampler, thinned until its draws are nearly independent."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from bayesmodels.arrays import DRAWN_VALUES, Array, Parameters, chunks
from bayesmodels.console import progress
from bayesmodels.core.options import Options
from bayesmodels.core.protocols import Augmentation
from bayesmodels.engine.sample import Sample
from bayesmodels.errors import LimitError

WARM_UP = 50  # sweeps before the first pilot run; the pilot runs are discarded too
SHORTEST_PILOT, LONGEST_PILOT = 50, 200  # draws
AUTOCORRELATION = 0.3  # the aim, between successive draws of the slowest element
MAX_THINNING = 128
ENOUGH_DRAWS = 1_000  # in a chain, so that a failed R-hat or ESS is a matter of mixing
# In the units of Augmentation.cost
MAX_WORK = 6e11  # of a run without thinning
MAX_WORK_PER_DRAW = 4e7  # to which thinning may raise one chain's


def sample_chains(
    augmentation: Augmentation, options: Options, rng: np.random.Generator, progressbar: bool | None
) -> Sample:
    """The statistic ``n_steps`` is the number of sweeps from one draw to the next."""
    if augmentation.is_independent:
        return _as_sample(_independent_draws(augmentation, options.size, rng), options, 1)
    _check_work(augmentation, options)
    most = int(np.clip(MAX_WORK_PER_DRAW // augmentation.cost, 1, MAX_THINNING))
    with progress(progressbar, "Warming up"):
        sweeps = islice(augmentation.sweeps(options.chains, rng), WARM_UP, None)
        thinning = _choose_thinning(augmentation, sweeps, options, most)
    while True:
        draws = _run(augmentation, sweeps, options.draws, thinning, progressbar)
        sample = _as_sample(draws, options, thinning)
        if thinning == most or options.draws < ENOUGH_DRAWS:
            return sample
        if not any(each.failed.any() for each in sample.convergence.values()):
            return sample
        thinning = min(3 * thinning, most)


def _check_work(augmentation: Augmentation, options: Options) -> None:
    work = augmentation.cost * options.chains * (WARM_UP + LONGEST_PILOT + options.draws)
    if work > MAX_WORK:
        raise LimitError(
            f"With so many patterns of missing cells, {options.chains} chains of {options.draws:,} "
            f"draws are {work / MAX_WORK:,.1f} times the limit on a Gibbs sampler's work. Use "
            "fewer draws, chains or rows, or drop the columns with the most gaps. The MLE and the "
            "MAP need no draws: fit with draws=0, and predict with estimate='map'."
        )


def _independent_draws(
    augmentation: Augmentation, size: int, rng: np.random.Generator
) -> Parameters:
    width = sum(each.size for each in next(augmentation.sweeps(1, rng)).values())
    parts = [
        augmentation.parameters(next(augmentation.sweeps(block.stop - block.start, rng)))
        for block in chunks(size, width, DRAWN_VALUES // 4)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _choose_thinning(
    augmentation: Augmentation, sweeps: Iterator[Parameters], options: Options, most: int
) -> int:
    """By pilot runs, each thinned as the one before suggests."""
    length, thinning = int(np.clip(options.draws // 5, SHORTEST_PILOT, LONGEST_PILOT)), 1
    noise = 2 / math.sqrt(length * options.chains)
    while True:
        pilot = _run(augmentation, sweeps, length, thinning, False).values()
        slowest = max(_autocorrelation(each.reshape(options.chains, length, -1)) for each in pilot)
        if slowest < AUTOCORRELATION + noise or thinning == most:
            return thinning
        factor = math.log(AUTOCORRELATION) / math.log(min(slowest, 0.99))
        thinning = min(math.ceil(thinning * factor), most)


def _autocorrelation(draws: Array) -> float:
    """The highest at lag 1 among the elements of (chains, draws, elements).

    It is that of a normal series which crosses its median as often, so heavy tails do no harm.
    """
    above = draws > np.median(draws, axis=(0, 1))
    crossings = (above[:, 1:] != above[:, :-1]).mean(axis=(0, 1))
    return float(np.cos(np.pi * crossings.min(where=above.any(axis=(0, 1)), initial=0.5)))


def _run(
    augmentation: Augmentation,
    sweeps: Iterator[Parameters],
    length: int,
    thinning: int,
    progressbar: bool | None,
) -> Parameters:
    """The next ``length`` draws of each chain, chain after chain."""
    kept: Parameters = {}
    with progress(progressbar, "Sampling", length) as update:
        for draw, state in enumerate(islice(sweeps, thinning - 1, length * thinning, thinning)):
            for name, values in state.items():
                if name not in kept:
                    kept[name] = np.empty((len(values), length, *values.shape[1:]))
                kept[name][:, draw] = values
            update(draw + 1)
    return augmentation.parameters(
        {name: values.reshape(-1, *values.shape[2:]) for name, values in kept.items()}
    )


def _as_sample(draws: Parameters, options: Options, thinning: int) -> Sample:
    steps = np.full((options.chains, options.draws), thinning)
    # In C order, as a saved file has them: the last digit of a sum depends on the layout.
    draws = {name: np.ascontiguousarray(values) for name, values in draws.items()}
    return Sample(draws, options.chains, {"n_steps": steps})
