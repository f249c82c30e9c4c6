"""NUTS by nutpie, started at the modes, with smaller steps if it diverges."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.console import progress, quiet
from bayesmodels.core.options import Options
from bayesmodels.engine.backend import CompiledLogDensity, Trace, run_nuts
from bayesmodels.engine.density import FAR, Density, fold
from bayesmodels.engine.modes import Mode
from bayesmodels.engine.sample import Sample
from bayesmodels.errors import SamplingError

TARGET_ACCEPTS = (0.85, 0.95, 0.99)  # in turn while NUTS diverges, unless the user gives one


def sample_modes(
    modes: list[Mode], options: Options, rng: np.random.Generator, progressbar: bool | None
) -> tuple[Sample, bool]:
    """The draws, and whether they diverge where the model's support ends.

    The chains are shared among the modes, so that R-hat exposes any that NUTS cannot leave.
    """
    draws, stats, cut = [], [], False
    for mode, chains in zip(modes, np.array_split(range(options.chains), len(modes)), strict=True):
        if len(chains):
            trace = sample_coordinates(mode, replace(options, chains=len(chains)), rng, progressbar)
            draws.append(mode.density.target.parameters(trace.draws))
            stats.append(trace.stats)
            beyond = trace.draws + (trace.draws - trace.draws.mean(axis=0)) / 2
            cut |= bool(trace.stats["diverging"].any()) and leaves_support(mode.density, beyond)
    return Sample(_joined(draws), options.chains, _joined(stats)), cut


def leaves_support(density: Density, positions: Array) -> bool:
    """Whether the density is zero at some of these points, where no transform guards it."""
    return density.target.check_bounds and bool(np.isinf(density.at_each(positions)).any())


def _joined(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}


def sample_coordinates(
    mode: Mode, options: Options, rng: np.random.Generator, progressbar: bool | None
) -> Trace:
    """Draws of a target's coordinates. The sampler sees them standardised around the mode."""
    density, centre = mode.density, mode.optimum.position
    lower, upper = density.box.lower, density.box.upper
    scale = np.minimum(mode.widths, (upper - lower) / 4)
    low, high = (np.clip((edge - centre) / scale, -FAR, FAR) for edge in (lower, upper))
    frame = mode.axes.T if density.takes_matrix else scale

    def position_of(free: Array) -> Array:
        folded = fold(free, low, high)
        return centre + (folded @ frame.T if density.takes_matrix else folded * frame)

    def start(chain_rng: np.random.Generator) -> Array:
        """Within a standard deviation of the mode, and nearer if the model rules that out."""
        for width in 0.5 ** np.arange(60):
            free = width * chain_rng.uniform(-1, 1, len(centre))
            if np.isfinite(density(position_of(free))[0]):
                break
        return free

    framed = density.in_frame(centre, frame, low, high)
    for target_accept in [options.target_accept] if options.target_accept else TARGET_ACCEPTS:
        trace = _run(framed, start, options, target_accept, rng, progressbar)
        if not trace.stats["diverging"].any():
            break
    return Trace(position_of(trace.draws), trace.stats)


def _run(
    density: CompiledLogDensity,
    start: Callable[[np.random.Generator], Array],
    options: Options,
    target_accept: float,
    rng: np.random.Generator,
    progressbar: bool | None,
) -> Trace:
    tune = options.tune or int(np.clip(options.draws, 500, 2000))
    total = options.chains * (tune + options.draws)
    with progress(progressbar, "Sampling", total) as update, quiet():
        try:
            return run_nuts(
                density,
                start,
                draws=options.draws,
                tune=tune,
                chains=options.chains,
                seed=int(rng.integers(2**62)),
                target_accept=target_accept,
                progress_callback=lambda chains: update(sum(c.finished_draws for c in chains)),
            )
        except RuntimeError as error:
            raise SamplingError(
                f"NUTS could not sample this posterior ({str(error).splitlines()[0]}). "
                "Check that the prior gives the data some probability."
            ) from error
