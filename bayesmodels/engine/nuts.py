"""NUTS by nutpie, started at the modes, with smaller steps if it diverges."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters
from bayesmodels.console import progress, quiet
from bayesmodels.core.options import Options
from bayesmodels.engine.density import FAR, fold
from bayesmodels.engine.modes import Mode
from bayesmodels.engine.sample import Sample
from bayesmodels.errors import SamplingError

TARGET_ACCEPTS = (0.85, 0.95, 0.99)
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


def _run(
    model: Any,
    start: Callable[[np.random.Generator], Array],
    options: Options,
    rng: np.random.Generator,
    progressbar: bool | None,
) -> tuple[Array, dict[str, Array]]:
    """A compiled model's draws, chain after chain, and the statistics under PyMC's names."""
    model = replace(model, initial_point_func=lambda seed: start(np.random.default_rng(seed)))
    tune = int(np.clip(options.draws, 500, 2000))
    for target_accept in TARGET_ACCEPTS:
        total = options.chains * (tune + options.draws)
        with progress(progressbar, "Sampling", total) as update, quiet():
            try:
                trace = lazy.nutpie.sample(
                    model,
                    draws=options.draws,
                    tune=tune,
                    chains=options.chains,
                    seed=int(rng.integers(2**62)),
                    target_accept=target_accept,
                    return_raw_trace=True,  # making a DataTree would take as long as sampling
                    progress_bar=False,
                    progress_callback=lambda chains: update(sum(c.finished_draws for c in chains)),
                )
            except RuntimeError as error:
                raise SamplingError(
                    f"NUTS could not sample this posterior ({str(error).splitlines()[0]}). "
                    "Check that the prior gives the data some probability."
                ) from error
        draws, records = trace.get_arrow_trace()
        if (
            sum(each.num_rows for each in records) < total
        ):  # nutpie catches Ctrl-C, and returns what it has
            raise KeyboardInterrupt
        stats = {
            ours: np.array([each.column(name).to_numpy()[tune:] for each in records])
            for name, ours in STATISTICS.items()
        }
        if not stats["diverging"].any():
            break
    free = [lazy.pyarrow.array(each.column("free"))[tune:].flatten().to_numpy() for each in draws]
    return np.concatenate(free).reshape(-1, model.n_dim), stats


def sample_modes(
    modes: list[Mode], options: Options, rng: np.random.Generator, progressbar: bool | None
) -> Sample:
    """Share the chains among the modes, so that R-hat exposes any that NUTS cannot leave."""
    shares = [len(share) for share in np.array_split(range(options.chains), len(modes))]
    runs = [
        _sample_from(mode, replace(options, chains=share), rng, progressbar)
        for mode, share in zip(modes, shares, strict=True)
        if share
    ]
    draws, stats = (
        {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        for parts in zip(*runs, strict=True)
    )
    return Sample(draws, options.chains, stats)


def _sample_from(
    mode: Mode, options: Options, rng: np.random.Generator, progressbar: bool | None
) -> tuple[Parameters, dict[str, Array]]:
    density, centre = mode.density, mode.optimum.position
    lower, upper = density.box.lower, density.box.upper
    # Against a bound or a kink, the slope and not the curvature sets the width.
    scale = 1 / np.hypot(1 / mode.optimum.scale, np.where(mode.optimum.free, 0, density(centre)[1]))
    scale = np.minimum(scale, (upper - lower) / 4)
    low, high = (np.clip((edge - centre) / scale, -FAR, FAR) for edge in (lower, upper))

    def start(chain_rng: np.random.Generator) -> Array:
        """Within a standard deviation of the mode, and nearer if the model rules that out."""
        for width in 0.5 ** np.arange(60):
            free = width * chain_rng.uniform(-1, 1, len(centre))
            if np.isfinite(density(centre + scale * fold(free, low, high))[0]):
                break
        return free

    free, stats = _run(density.model(centre, scale, low, high), start, options, rng, progressbar)
    return density.target.parameters(centre + scale * fold(free, low, high)), stats
