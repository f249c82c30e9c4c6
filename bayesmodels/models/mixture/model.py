"""The Gaussian mixture."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import Array, as_batch, chunks, take
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data.containers import result_index
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import measurements, numbers_of
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import UndefinedError, check_choice, check_whole
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of, takes_data
from bayesmodels.models.gaussian.covariance import STRUCTURES, structure
from bayesmodels.models.kernel.model import shown_columns, widen
from bayesmodels.models.mixture.family import MixtureFamily
from bayesmodels.models.mixture.figures import histories
from bayesmodels.models.mixture.fitting import Restarts
from bayesmodels.models.mixture.problem import MixtureProblem
from bayesmodels.plots import densities
from bayesmodels.priors import PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.types import (
    ColumnLike,
    CovarianceName,
    EstimateName,
    Labels,
    Method,
    Seed,
    TableLike,
)

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

MAX_COMPONENTS = 200
PLOTTED_DRAWS = 200


@dataclass(frozen=True, eq=False, repr=False)
class MixtureFit(Fit):
    """A mixture's ``Fit``, which also has responsibilities, EM's history and the density."""

    @property
    def _family(self) -> MixtureFamily:
        family = self.solutions[0].family
        assert isinstance(family, MixtureFamily)
        return family

    def _log_joint(self, rows: Rows, estimate: str | None, most: int | None = None) -> Array:
        """The log of each component's weight times its density, as (rows, components).

        For the posterior, it is averaged over the draws, which are thinned to ``most``.
        """
        solution = self.solutions[0]
        estimate = estimate or ("posterior" if self.options.draws else "map")
        check_choice("estimate", estimate, ESTIMATES)
        if estimate == "posterior":
            step = math.ceil(self.options.size / most) if most else 1
            batch = take(solution.posterior.draws, slice(None, None, step))
        else:
            batch = as_batch(solution.plug_in(estimate))
        draws, _, size = batch["weight"].shape
        parts = (
            self._family.log_joint(batch, rows[part])[:, :, 0]
            for part in chunks(len(rows), draws * size, 4_000_000)
        )
        return np.concatenate([special.logsumexp(part, axis=0, b=1 / draws) for part in parts])

    def responsibilities(
        self, x: TableLike | None = None, estimate: EstimateName | None = None
    ) -> pd.DataFrame:
        """Compute each row's probability of belonging to each component.

        Parameters
        ----------
        x : array_like of shape (rows,) or (rows, columns), or DataFrame, optional
            New rows, whose missing cells are marginalised. By default the fitted rows, by position.
        estimate : {"posterior", "map", "mle"}, optional
            By default the posterior, or the MAP if there are no draws.

        Returns
        -------
        DataFrame of shape (rows, components)
            Each row sums to 1.
        """
        rows = self.data[0].statistics if x is None else self.model.new_rows(x, self.data, {})[0]
        if x is None and (estimate or "posterior") == "posterior" and self.options.draws:
            # These rows have already shaped the draws, so each draw's own probabilities are
            # averaged.
            draws = self.solutions[0].posterior.draws
            parts = chunks(len(rows), self.options.size * self._family.n_components, 4_000_000)
            shares = np.concatenate(
                [
                    special.softmax(
                        self._family.log_joint(draws, rows[part])[:, :, 0], axis=-1
                    ).mean(axis=0)
                    for part in parts
                ]
            )
        else:
            shares = special.softmax(self._log_joint(rows, estimate), axis=1)
        index = result_index(x, len(shares))
        index = pd.RangeIndex(len(shares), name="position") if index is None else index
        return pd.DataFrame(shares, index, pd.RangeIndex(shares.shape[1], name="component"))

    def _restarts(self) -> dict[str, Restarts]:
        problem = self.solutions[0].problem
        assert isinstance(problem, MixtureProblem)
        found = {"mle": problem.likelihood_maxima, "map": problem.posterior_maxima}
        return {estimate: each for estimate, each in found.items() if each}

    @property
    def history(self) -> pd.DataFrame:
        """EM's ``objective`` on its way to the best maximum, by ``estimate`` and ``iteration``."""
        climbs: dict[str, Any] = {
            name: each.runs[0].history if each.runs else []
            for name, each in self._restarts().items()
        }
        return pd.concat(
            {name: pd.DataFrame({"objective": each}) for name, each in climbs.items()},
            names=["estimate", "iteration"],
        )

    @property
    def modes(self) -> pd.DataFrame:
        """The likelihood's distinct maxima, and how many ``starts`` led to each or collapsed."""
        found = self._restarts()["mle"]
        rows = [
            (run.objective, starts, "" if run.converged else "not settled")
            for run, starts in zip(found.runs, found.found_by, strict=True)
        ]
        if found.collapsed:
            rows.append((np.nan, found.collapsed, "collapsed"))
        return pd.DataFrame(rows, columns=["log_likelihood", "starts", "note"])

    def plot_history(self) -> "Figure":
        """Draw EM's objective at each iteration.

        Returns
        -------
        matplotlib.figure.Figure
            The climb to each distinct maximum, for the MLE and for the MAP.
        """
        names = {"mle": "log likelihood", "map": "log likelihood + log prior"}
        return histories(
            {
                names[name]: [run.history for run in each.runs]
                for name, each in self._restarts().items()
            }
        )

    def plot_density(self, columns: Labels | None = None) -> "Figure":
        """Draw the mixture and its components over the data.

        Parameters
        ----------
        columns : label or list of labels, optional
            One or two columns to show, by default the first two. The others are marginalised.

        Returns
        -------
        matplotlib.figure.Figure
            The posterior predictive density, or the MAP's if there are no draws.
        """
        rows = self.data[0].statistics
        axis = self._family.columns
        positions = shown_columns(axis, columns)
        main = "posterior predictive" if self.options.draws else "MAP"

        def curves(points: Array) -> Mapping[str, Array]:
            grid = Rows(widen(points, positions, len(axis)))
            parts = np.exp(self._log_joint(grid, None, PLOTTED_DRAWS))
            found = {main: parts.sum(axis=1)}
            with suppress(UndefinedError):
                found["MLE"] = np.exp(self._log_joint(grid, "mle")).sum(axis=1)
            return found | {f"component {index}": part for index, part in enumerate(parts.T)}

        shown, component = rows, None
        if len(positions) == 2:
            shown = rows[:: math.ceil(len(rows) / densities.MAX_POINTS)]
            component = self._log_joint(shown, None, PLOTTED_DRAWS).argmax(axis=1)
        labels = ["value" if axis.labels == (0,) else axis.labels[each] for each in positions]
        return densities.density(
            shown.values[:, positions], shown.weights, labels, curves, component
        )


@dataclass(frozen=True, init=False)
class GaussianMixture(Model):
    """A mixture of Gaussians, with the parameters ``weight``, ``mu``, and ``sigma`` or ``cov``.

    The MLE and the MAP come from EM, and the posterior from NUTS started there; ``draws=0`` runs EM
    alone. The components are ordered by their mean in the first column.

    Parameters
    ----------
    n_components : int
        The number of Gaussians, up to 200.
    covariance : {"full", "shared", "diagonal", "spherical"}, default "full"
        A matrix for each component, one matrix for all, a variance for each component and column,
        or one variance for each component.
    prior : Prior, str or dict, optional
        A conjugate prior for every component, a Dirichlet for the weights, or a dict with any of
        ``weight``, ``mu``, ``sigma`` and ``cov``. It must be proper. By default it is weak, in the
        data's units.
    n_starts : int, default 20
        The number of EM's seeded starts.

    Examples
    --------
    >>> GaussianMixture(2).fit([0, 1, 2, 10, 11, 12], draws=0).mle["mu"].values.round(6).tolist()
    [1.0, 11.0]
    """

    n_components: int = 2
    covariance: CovarianceName = "full"
    n_starts: int = 20

    fit_type = MixtureFit

    @property
    def description(self) -> str:
        return f"a mixture of {self.n_components} Gaussians with {self.covariance} covariances"

    def __init__(
        self,
        n_components: int,
        covariance: CovarianceName = "full",
        prior: PriorLike | None = None,
        n_starts: int = 20,
    ) -> None:
        check_choice("covariance", covariance, STRUCTURES)
        object.__setattr__(
            self, "n_components", check_whole("n_components", n_components, 1, MAX_COMPONENTS)
        )
        object.__setattr__(self, "n_starts", check_whole("n_starts", n_starts, 1, 10_000))
        object.__setattr__(self, "covariance", covariance)
        super().__init__(prior)

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        weights: ColumnLike | None = None,
        method: Method = "auto",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        random_seed: Seed | None = None,
        progressbar: bool | None = None,
    ) -> MixtureFit:
        """Find the MLE, the MAP and the posterior.

        With ``draws=0``, EM runs alone. Beside a table, ``weights`` may be the name of one of its
        columns.

        Parameters
        ----------
        data : array_like of shape (rows,) or (rows, columns), or DataFrame
            The numbers. NaN marks a missing cell, and the row's other cells still count.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts: 2 is a repeated row, and 0 a deleted one.
        {fit_options}

        Returns
        -------
        MixtureFit
            A ``Fit`` that also has ``responsibilities``, ``modes`` and ``plot_density``.
        """
        named = {"weights": weights}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, named, options, progressbar)

    @takes_data
    def to_pymc(
        self, data: TableLike | None = None, *, weights: ColumnLike | None = None
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"weights": weights}
        return self.graph(self.read(data, None, named))

    def observe(self, data: Any, like: Data | None, *, weights: Any = None) -> Data:
        frame, columns = table_of(data, like)
        rows, groups = grouped_rows(measurements(frame), None, weights)
        family = MixtureFamily(
            groups,
            columns,
            structure(self.covariance, len(columns)),
            self.n_components,
            self.n_starts,
        )
        return (Observed.of(family, rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        columns = max(np.size(truth.get("mu", 0)) // self.n_components, 1)
        return self.read(
            np.random.default_rng(0).normal(size=(20 * self.n_components, columns)), None, named
        )

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        return [Rows(numbers_of(new_table(values, like, named)))]
