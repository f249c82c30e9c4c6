"""Simulation-based calibration (Talts et al. 2018; Modrák et al. 2023)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayesmodels.arrays import Array, as_batch, take
from bayesmodels.core.options import Options, stream
from bayesmodels.core.parameters import Parameter
from bayesmodels.data.display import notebook_view
from bayesmodels.engine.methods import solve
from bayesmodels.errors import UndefinedError, check_whole, show
from bayesmodels.priors import Prior, as_prior
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.saveable import Saveable
from bayesmodels.studies.design import Design, free_parameters
from bayesmodels.studies.simulation_figures import rank_uniformity
from bayesmodels.studies.workers import Workers

THINNED = 99  # draws that each truth is ranked among; far fewer than the effective ones
LEVEL = 0.01
MAX_PANELS = 12


@dataclass(frozen=True, eq=False)
class Plan:
    """``fitted_priors`` has one for each part. The truth is drawn from the design's own."""

    design: Design
    fitted_priors: tuple[Prior, ...]
    size: int
    options: Options

    @cached_property
    def parameters(self) -> list[tuple[int, str, Parameter]]:
        pairs = zip(self.design.problems, self.fitted_priors, strict=True)
        return free_parameters([problem.with_prior(prior) for problem, prior in pairs])


def _ranks(plan: Plan, repeat: int) -> Array:
    """Where the truth falls among the draws, spread evenly over its rank's share of 0 to 1.

    The log likelihood is ranked too, as it exposes a posterior that ignores the data.
    """
    rng = stream(plan.options.random_seed, "calibrate", repeat)
    truth = [take(each.sample_prior(1, rng), 0) for each in plan.design.problems]
    options = replace(plan.options, random_seed=rng)
    data = plan.design.draw(truth, plan.size, rng)
    chosen = np.linspace(0, options.size - 1, min(THINNED, options.size)).astype(int)
    draws = [
        take(solve(each.under(prior), options, False).posterior.draws, chosen)
        for each, prior in zip(data, plan.fitted_priors, strict=True)
    ]
    gaps = [
        (draws[index][name] - truth[index][name]).reshape(len(chosen), -1)
        for index, name, _ in plan.parameters
    ]
    likelihood = sum(
        each.family.log_likelihood(drawn, each.statistics)
        - each.family.log_likelihood(as_batch(own), each.statistics)
        for each, drawn, own in zip(data, draws, truth, strict=True)
    )
    differences = np.column_stack([*gaps, likelihood])
    below, ties = (differences < 0).sum(axis=0), (differences == 0).sum(axis=0)
    return (below + (ties + 1) * rng.random(len(below))) / (len(chosen) + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Saveable):
    """The result of ``calibrate``. Under a right posterior, each column of ``ranks`` is uniform."""

    labels: tuple[str, ...]
    ranks: Array

    def table(self) -> pd.DataFrame:
        """Each quantity's ``p_value`` for uniform ranks, and the coverage of central intervals."""
        folded = abs(2 * self.ranks - 1)  # sensitive to a wrong spread, as the ranks are to a shift
        p_values = [stats.kstest(each, "uniform", axis=0).pvalue for each in (self.ranks, folded)]
        columns = {
            "p_value": np.minimum(2 * np.min(p_values, axis=0), 1),
            "coverage_50": (folded < 0.5).mean(axis=0),
            "coverage_90": (folded < 0.9).mean(axis=0),
        }
        return pd.DataFrame(columns, pd.Index(self.labels, name="quantity"))

    @property
    def ok(self) -> bool:
        """Whether all quantities pass together, at the 1% level."""
        return bool(self.table()["p_value"].min() * len(self.labels) >= LEVEL)

    def plot(self) -> Any:
        """ArviZ's plot of the ranks' distribution less the uniform, for up to twelve worst."""
        worst = np.sort(np.argsort(self.table()["p_value"].to_numpy())[:MAX_PANELS])
        return rank_uniformity({self.labels[index]: self.ranks[:, index] for index in worst})

    def __repr__(self) -> str:
        return f"<Calibration of {len(self.ranks):,} fits: {'passes' if self.ok else 'FAILS'}>"

    def _repr_html_(self) -> str:
        return notebook_view(repr(self)[1:-1], self.table())


def calibrate(
    model: Any,
    size: int = 20,
    repeats: int = 200,
    random_seed: Any = None,
    *,
    method: str = "auto",
    fit_prior: Any = None,
    draws: int = 500,
    chains: int = 2,
    n_jobs: int | None = None,
    client: Any = None,
    checkpoint: PathLike | None = None,
    progressbar: bool | None = None,
    **named: Any,
) -> Calibration:
    """Draw parameters from the prior and ``size`` rows from them, fit, and rank the truth.

    ``fit_prior`` fits under another prior than the one drawn from, which shows what a wrong prior
    does. The other arguments are those of ``simulate``.
    """
    options = Options(method, check_whole("draws", draws, 4), chains, random_seed)
    design = Design.of(model, {}, named)
    for problem in design.problems:
        if problem.parameters.keys() - problem.sample_prior(1, options.rng("check")).keys():
            raise UndefinedError(
                f"Calibration draws from the prior, and {show(problem.prior)} is improper. Use a "
                "proper one."
            )
    fitted = design
    if fit_prior is not None:
        whole = design.model.amended(as_prior(fit_prior), design.problems)
        fitted = replace(design, model=design.model.with_prior(whole))
    priors = tuple(each.prior for each in fitted.problems)
    plan = Plan(design, priors, check_whole("size", size, 1, 10_000_000), options)
    items = range(check_whole("repeats", repeats, 10, 1_000_000))
    ranks = Workers(n_jobs, client, checkpoint, progressbar).map(_ranks, plan, items, "Calibrating")
    labels = [label for _, _, each in plan.parameters for label in each.labels]
    return Calibration((*labels, "log likelihood"), np.array(ranks))
