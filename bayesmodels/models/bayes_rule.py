"""Bayes decision theory for class densities that are known."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import Array, Estimate, log
from bayesmodels.data.containers import as_frame
from bayesmodels.data.labels import label_index, unique_labels
from bayesmodels.data.tables import numbers_of, require
from bayesmodels.decisions.figures import densities_on_a_line, regions_in_a_plane
from bayesmodels.decisions.loss import Loss, as_loss
from bayesmodels.decisions.probabilities import class_probabilities, normalise
from bayesmodels.errors import DataError, OptionError, UndefinedError, check_whole, show
from bayesmodels.types import (
    ByLabel,
    ClassPriorLike,
    FrozenDistribution,
    LabelLike,
    LossLike,
    TableLike,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TAILS = np.concatenate([np.logspace(-300, -4, 600), special.expit(np.linspace(-9, 0, 2000))])


class BayesRule:
    """The best possible classifier for class densities that are known, and its error.

    Parameters
    ----------
    densities : dict
        ``{label: frozen SciPy distribution}`` for two classes or more. They share their dimension,
        and are all continuous or all discrete.
    class_prior : dict, Series or array_like of shape (classes,), optional
        Each class's probability, by label or in order. By default they are equal.
    loss : dict, DataFrame or array_like of shape (classes, classes), optional
        ``{true class: {action: cost}}``, or a table with a row for each true class. By default
        every error costs 1.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> rule = BayesRule({"a": norm(0, 0.5**0.5), "b": norm(1, 0.5**0.5)})
    >>> rule.thresholds().round(6).tolist(), round(rule.bayes_error(), 6)
    ([0.5], 0.23975)
    """

    def __init__(
        self,
        densities: ByLabel[FrozenDistribution],
        class_prior: ClassPriorLike | None = None,
        loss: LossLike | None = None,
    ) -> None:
        if not isinstance(densities, Mapping) or len(densities) < 2:
            raise OptionError(
                f"densities must map two or more labels to distributions, not {show(densities)}."
            )
        self.classes = unique_labels(densities, "The classes")
        self._densities: list[Any] = list(densities.values())
        forms = {_dimension_and_kind(label, density) for label, density in densities.items()}
        if len(forms) > 1:
            raise OptionError(
                "The densities must have one dimension, and be all discrete or all continuous."
            )
        ((self._dimension, self._discrete),) = forms
        self._prior = class_probabilities(class_prior, self.classes)
        self._loss = as_loss(loss, self.classes)

    def _log_joint(self, x: Array) -> Array:
        x = x.reshape(-1) if self._dimension == 1 else x
        with np.errstate(all="ignore"):
            logs = [
                each.logpmf(x) if self._discrete else each.logpdf(x) for each in self._densities
            ]
        return np.column_stack(logs) + log(self._prior)

    def posterior(self, x: TableLike) -> pd.DataFrame:
        """Compute p(class | x).

        Parameters
        ----------
        x : float or array_like of shape (points,) or (points, dimensions)
            The points, with no value missing. Above one dimension, a flat list is one point.

        Returns
        -------
        DataFrame of shape (points, classes)
            The class probabilities.
        """
        frame = as_frame(x, "x")
        if frame.shape == (self._dimension, 1):
            frame = frame.T.reset_index(drop=True) if self._dimension > 1 else frame
        if frame.shape[1] != self._dimension:
            raise DataError(
                f"x has {frame.shape[1]} columns, but the densities have {self._dimension}."
            )
        values = numbers_of(frame, "x")
        require(frame, ~np.isnan(values), "x must be complete")
        return pd.DataFrame(
            normalise(self._log_joint(values)), frame.index, label_index(self.classes)
        )

    def decide(self, x: TableLike) -> pd.DataFrame:
        """Choose the action of least expected loss at some points.

        Parameters
        ----------
        x : float or array_like of shape (points,) or (points, dimensions)
            The points, as in ``posterior``.

        Returns
        -------
        DataFrame
            Each point's ``action``, and ``risk[<action>]`` for each action.
        """
        posterior = self.posterior(x)
        return self._loss.table(posterior.to_numpy(), posterior.index)

    def likelihood_ratio_threshold(self, favoured: LabelLike | None = None) -> float:
        """Find the likelihood ratio above which to decide one of two classes.

        Parameters
        ----------
        favoured : label, optional
            The class in the ratio's numerator. By default the first.

        Returns
        -------
        float
            The threshold on p(x | favoured) / p(x | other), under the loss and the class prior.
        """
        return self._loss.likelihood_ratio_threshold(self._prior, favoured)

    def _choose(self, x: Array, loss: Loss) -> Array:
        """Each point's action, or -1 where no class can produce it."""
        joint = np.minimum(self._log_joint(x), 1e300)
        possible = np.isfinite(joint.max(axis=1))
        chosen = np.full(len(joint), -1)
        chosen[possible] = loss.choose(normalise(joint[possible]))
        return chosen

    def _regions(self, loss: Loss) -> tuple[Array, Array]:
        """The thresholds, by bisection among the classes' quantiles, and the actions between."""
        if self._dimension > 1 or not all(hasattr(each, "ppf") for each in self._densities):
            raise UndefinedError(
                "Thresholds need distributions of one variable. Use decide or plot."
            )
        tails = TAILS[1e-15 < TAILS] if self._discrete else TAILS
        with np.errstate(all="ignore"):
            grid = np.unique([[each.ppf(tails), each.isf(tails)] for each in self._densities])
        grid = grid[abs(grid) < 1e100]
        chosen = self._choose(grid, loss)
        grid, chosen = grid[chosen >= 0], chosen[chosen >= 0]
        # Far out, heavy tails differ by less than rounding, which would make false thresholds.
        risks = np.sort(normalise(np.minimum(self._log_joint(grid), 1e300)) @ loss.costs)[:, :2]
        far = np.all([np.fmin(d.cdf(grid), d.sf(grid)) < 1e-9 for d in self._densities], axis=0)
        kept = ~far | (np.ptp(risks, axis=1) > 1e-10 * abs(risks).max(axis=1))
        grid, chosen = grid[kept], chosen[kept]
        thresholds, actions = [], [chosen[0]]
        for index in np.flatnonzero(np.diff(chosen)):
            low = grid[index]
            while actions[-1] != chosen[index + 1]:  # a narrow region may lie between the two
                high = grid[index + 1]
                while low < (middle := self._midpoint(low, high)) < high:
                    if self._choose(np.array([middle]), loss)[0] in (actions[-1], -1):
                        low = middle
                    else:
                        high = middle
                thresholds.append(low / 2 + high / 2)
                actions.append(self._choose(np.array([high]), loss)[0])
                low = high
        return np.array(thresholds), np.array(actions)

    def _midpoint(self, low: float, high: float) -> float:
        return (low + high) // 2 if self._discrete else low / 2 + high / 2

    def thresholds(self) -> Array:
        """Find the points at which the best action changes, in one dimension.

        Returns
        -------
        ndarray
            The points, in increasing order.
        """
        return self._regions(self._loss)[0]

    def regions(self) -> pd.DataFrame:
        """List the intervals on which each action is best, in one dimension.

        Returns
        -------
        DataFrame
            Each interval's ``lower`` and ``upper`` end and its ``action``, from left to right.
        """
        thresholds, actions = self._regions(self._loss)
        edges = {"lower": [-np.inf, *thresholds], "upper": [*thresholds, np.inf]}
        return pd.DataFrame({**edges, "action": self._loss.labels(actions)})

    def bayes_error(self, draws: int = 200_000, random_seed: int = 0) -> Estimate:
        """Compute the least possible probability of error, whatever the loss.

        Parameters
        ----------
        draws : int, default 200_000
            Above one dimension, the points drawn from each class for a Monte Carlo estimate.
        random_seed : int, default 0
            The seed of those points.

        Returns
        -------
        Estimate
            A float with a ``standard_error``. That is 0 in one dimension, where the densities are
            integrated over the regions.
        """
        return self._risk(as_loss(None, self.classes), draws, random_seed)

    def risk(self, draws: int = 200_000, random_seed: int = 0) -> Estimate:
        """Compute the mean loss of the best rule.

        Parameters
        ----------
        draws : int, default 200_000
            Above one dimension, the points drawn from each class for a Monte Carlo estimate.
        random_seed : int, default 0
            The seed of those points.

        Returns
        -------
        Estimate
            A float with a ``standard_error``, as from ``bayes_error``.
        """
        return self._risk(self._loss, draws, random_seed)

    def _risk(self, loss: Loss, draws: int, random_seed: int) -> Estimate:
        if all(hasattr(each, "ppf") for each in self._densities):
            thresholds, actions = self._regions(loss)
            edges = np.array([-np.inf, *thresholds, np.inf])
            risk = 0.0
            for prior, costs, each in zip(self._prior, loss.costs, self._densities, strict=True):
                below = each.cdf(edges)
                masses = np.where(below[:-1] < 0.5, np.diff(below), -np.diff(each.sf(edges)))
                risk += prior * costs[actions] @ masses
            return Estimate(risk)
        risks = np.array(
            [
                (normalise(self._log_joint(points)) @ loss.costs).min(axis=1)
                if prior
                else np.zeros(draws)
                for prior, points in zip(self._prior, self._draw(draws, random_seed), strict=True)
            ]
        )
        variance = self._prior**2 @ risks.var(axis=1, ddof=1) / draws
        return Estimate(float(self._prior @ risks.mean(axis=1)), np.sqrt(variance))

    def _draw(self, draws: int, random_seed: int) -> list[Array]:
        check_whole("draws", draws, 2, 100_000_000)
        rng = np.random.default_rng(check_whole("random_seed", random_seed, 0))
        return [
            each.rvs(size=draws, random_state=rng).reshape(draws, -1) for each in self._densities
        ]

    def plot(self) -> "Figure":
        """Draw the densities and the decision regions, in one or two dimensions.

        Returns
        -------
        matplotlib.figure.Figure
            In one dimension, the errors are shaded.
        """
        if self._dimension > 2:
            raise UndefinedError(f"A figure shows one or two dimensions, not {self._dimension}.")
        ends = np.array([np.quantile(each, [0.01, 0.99], axis=0) for each in self._draw(20_000, 0)])
        low, high = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
        low, high = low - 0.12 * (high - low), high + 0.12 * (high - low)
        names = self.classes, self._loss.actions
        if self._dimension == 1:
            grid = np.linspace(low[0], high[0], 2001)
            points = np.round(grid) if self._discrete else grid
            joint = np.exp(self._log_joint(points))
            chosen = self._choose(points, self._loss)
            figure = densities_on_a_line(grid, joint, chosen, *names, "x", shade_errors=True)
            title = f"Bayes error {self.bayes_error():.4g}; risk {self.risk():.4g}"
            figure.axes[0].set_title(title, loc="right", fontsize="small")
            return figure
        first, second = np.linspace(low, high, 250).T
        joint = self._log_joint(np.stack(np.meshgrid(first, second), axis=-1).reshape(-1, 2))
        joint = np.maximum(joint, -1e300).reshape(250, 250, -1)
        densities = np.exp(joint)
        return regions_in_a_plane(
            (first, second), densities, normalise(joint) @ self._loss.costs, *names, ("x1", "x2")
        )


def _dimension_and_kind(label: Any, density: Any) -> tuple[int, bool]:
    """A distribution's dimension, and whether it is discrete."""
    try:
        point = np.asarray(density.rvs(random_state=0))
        discrete = not hasattr(density, "logpdf")
        valid = np.size((density.logpmf if discrete else density.logpdf)(point)) == 1
    except (AttributeError, TypeError, ValueError):
        valid = False
    if not valid or callable(density):
        raise OptionError(
            f"The density of {show(label)} must be one frozen SciPy distribution with valid "
            f"parameters, such as scipy.stats.norm(0, 1), not {show(density)}."
        )
    if getattr(getattr(density, "dist", None), "name", "") == "vonmises":
        raise OptionError(
            f"The density of {show(label)} is circular, and SciPy repeats it along the line. Use "
            "distributions on a line, such as scipy.stats.vonmises_line."
        )
    return point.size, discrete
