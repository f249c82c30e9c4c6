"""Simulation-based calibration (Talts et al. 2018; Modrák et al. 2023)."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd
from scipy import stats

from bayesmodels.arrays import Array, take
from bayesmodels.core.options import Options, stream
from bayesmodels.core.parameters import Parameter
from bayesmodels.data.display import notebook_view
from bayesmodels.engine.methods import solve
from bayesmodels.errors import UndefinedError, check_whole, show
from bayesmodels.models.base import Model
from bayesmodels.priors import Prior, PriorLike, as_prior
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.saveable import Saveable
from bayesmodels.studies.design import Design, free_parameters
from bayesmodels.studies.own_design import design_of
from bayesmodels.studies.simulation_figures import rank_uniformity
from bayesmodels.studies.subject import FitLike
from bayesmodels.studies.workers import Workers
from bayesmodels.types import KnownNumbers, Method, Seed

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

THINNED = 99  # draws that each truth is ranked among; far fewer than the effective ones
LEVEL = 0.01
MAX_PANELS = 12


@dataclass(frozen=True, eq=False)
class Plan:
    """What every repeat of a calibration shares.

    The truth is drawn from the design's own prior, and each part is fitted under its entry of
    ``fitted_priors``.
    """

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
    problems = plan.design.simulated(truth, plan.size, rng, plan.fitted_priors)
    chosen = np.linspace(0, options.size - 1, min(THINNED, options.size)).astype(int)
    draws = [
        take(solve(each, options, False, warns=False).posterior.draws, chosen) for each in problems
    ]
    gaps = []
    for index, name, _ in plan.parameters:
        drawn, own = draws[index][name], truth[index][name]
        is_constant = (np.ptp(drawn, axis=0) == 0) & np.isclose(drawn[0], own, 1e-12, 0)
        gaps.append(np.where(is_constant, 0, drawn - own).reshape(len(chosen), -1))
    for each in plan.design.derived.values():
        value = partial(plan.design.names.value, each)
        gaps.append(np.broadcast_to(value(draws) - value(truth), len(chosen)))
    likelihood = sum(
        each.log_likelihood(drawn) - plan.design.log_likelihood_at(each, own)
        for each, drawn, own in zip(problems, draws, truth, strict=True)
    )
    differences = np.column_stack([*gaps, likelihood])
    below = (differences < 0).sum(axis=0)
    ties = (differences == 0).sum(axis=0)
    return (below + (ties + 1) * rng.random(len(below))) / (len(chosen) + 1)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Saveable):
    """The result of ``calibrate``.

    Attributes
    ----------
    labels : tuple of str
        What was ranked: each free element, each derived one, and the log likelihood.
    ranks : ndarray of shape (repeats, quantities)
        Where the truth fell among the draws, from 0 to 1. Under a right posterior, each column is
        uniform.
    """

    labels: tuple[str, ...]
    ranks: Array

    def table(self) -> pd.DataFrame:
        """Test each quantity's ranks for uniformity.

        Returns
        -------
        DataFrame
            By ``quantity``, the test's ``p_value``; and ``coverage_50`` and ``coverage_90``, the
            shares of the central 50% and 90% intervals that held the truth.
        """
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

    def plot(self) -> "Figure":
        """Draw ArviZ's plot of the ranks' distribution less the uniform one.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each quantity, or for the twelve of lowest ``p_value``.
        """
        worst = np.sort(np.argsort(self.table()["p_value"].to_numpy())[:MAX_PANELS])
        return rank_uniformity({self.labels[index]: self.ranks[:, index] for index in worst})

    def __repr__(self) -> str:
        return f"<Calibration of {len(self.ranks):,} fits: {'passes' if self.ok else 'FAILS'}>"

    def _repr_html_(self) -> str:
        return notebook_view(repr(self)[1:-1], self.table())


def calibrate(
    model: Model | FitLike,
    size: int | None = None,
    repeats: int = 200,
    random_seed: Seed | None = None,
    *,
    method: Method = "auto",
    fit_prior: PriorLike | None = None,
    draws: int = 500,
    chains: int = 2,
    tune: int | None = None,
    target_accept: float | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    checkpoint: PathLike | None = None,
    progressbar: bool | None = None,
    **named: Unpack[KnownNumbers],
) -> Calibration:
    """Check a model's posterior by simulation-based calibration.

    Each repeat draws parameters from the prior and data from them, fits, and ranks the truth among
    the posterior draws. If the posterior is right, the ranks are uniform.

    Parameters
    ----------
    model : model, Fit or fitted BayesClassifier
        What to check. Its prior must be proper. A fit's groups and columns are repeated.
    size : int, optional
        The number of rows in each data set, or for a hierarchical model of groups. By default 20. A
        model from ``from_pymc`` or ``from_bambi`` keeps its own rows.
    repeats : int, default 200
        The number of data sets, at least 10.
    random_seed : int, Generator or RandomState, optional
        One seed gives one table, for any number of workers.
    method : {"auto", "exact", "quadrature", "pymc"}, default "auto"
        How each data set is fitted, as in a model's ``fit``.
    fit_prior : Prior, str or dict, optional
        Another prior to fit under than the one drawn from, to see what a wrong prior does.
    draws : int, default 500
        The posterior draws in each chain. The truth is ranked among 99 of them at most.
    chains : int, default 2
        The number of chains.
    tune, target_accept : optional
        The settings of NUTS, as in a model's ``fit``.
    n_jobs, client, checkpoint, progressbar : optional
        As in ``sensitivity``.
    exposure, trials, se : float or array_like, optional
        The rows' known numbers, as in ``simulate``.

    Returns
    -------
    Calibration
        The study, with its ``ok``, ``table`` and ``plot``.

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> calibrate(Coin("Beta(2, 5)"), repeats=50, random_seed=1).ok
    True
    >>> calibrate(Coin("Beta(2, 5)"), repeats=50, random_seed=1, fit_prior="Beta(50, 5)").ok
    False
    """
    options = Options(
        method, check_whole("draws", draws, 4), chains, random_seed, tune, target_accept
    )
    design = design_of(model, {}, dict(named))
    for problem in design.problems:
        if problem.parameters.keys() - problem.sample_prior(1, options.rng("check")).keys():
            priors = dict(design.model.named_priors([problem]))
            raise UndefinedError(
                f"Calibration draws from the prior, and {show(priors, 200)} is improper, or has no "
                "random draws. Use a proper one, with no Potential and no transform that cuts it."
            )
    fitted = design.problems
    if fit_prior is not None:
        whole = design.model.amended(as_prior(fit_prior), design.problems)
        fitted = design.model.with_prior(whole).problems(design.example)
    (size,) = design.sizes(None if size is None else check_whole("size", size, 1), [20])
    plan = Plan(design, tuple(each.prior for each in fitted), size, options)
    items = range(check_whole("repeats", repeats, 10, 1_000_000))
    ranks = Workers(n_jobs, client, checkpoint, progressbar).map(_ranks, plan, items, "Calibrating")
    labels = [label for _, _, each in plan.parameters for label in each.labels]
    return Calibration((*labels, *design.derived, "log likelihood"), np.array(ranks))
