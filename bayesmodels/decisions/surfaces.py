"""The surface on which two Gaussian classes are equally probable."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.console import printable
from bayesmodels.data.labels import Label
from bayesmodels.errors import UndefinedError
from bayesmodels.types import NumbersLike

NEGLIGIBLE = 1e-9
MAX_SHOWN_TERMS = 20


@dataclass(frozen=True, eq=False)
class Surface:
    """The log odds of one class against another: ``x @ quadratic @ x + weights @ x + offset``.

    A classifier's ``boundary`` makes it.

    Attributes
    ----------
    quadratic : DataFrame of shape (columns, columns)
        The quadratic terms, all 0 if the two classes share a covariance.
    weights : Series of shape (columns,)
        The linear terms.
    offset : float
        The constant term.
    kind : str
        The shape on which the log odds are 0. In one dimension it is ``"points"``; in two,
        ``"line"``, ``"ellipse"``, ``"parabola"``, ``"hyperbola"`` or ``"pair of lines"``; above
        two, ``"hyperplane"`` or ``"quadric"``. It is ``"none"`` if one class always wins.
    """

    quadratic: pd.DataFrame
    weights: pd.Series
    offset: float
    kind: str
    roots: Array | None = None

    def __call__(self, x: NumbersLike) -> Array:
        """Compute the log odds of some rows.

        Parameters
        ----------
        x : DataFrame or array_like of shape (rows, columns)
            A DataFrame's columns are matched by name, and an array's by position.

        Returns
        -------
        ndarray of shape (rows,)
            Positive where the first class is the more probable.
        """
        rows = np.asarray(x[self.weights.index] if isinstance(x, pd.DataFrame) else x, dtype=float)
        rows = rows.reshape(-1, len(self.weights))
        curved = (rows @ self.quadratic.to_numpy() * rows).sum(axis=1)
        return curved + rows @ self.weights.to_numpy() + self.offset

    def __repr__(self) -> str:
        names, matrix = [printable(name) for name in self.weights.index], self.quadratic.to_numpy()
        terms = [
            (2 * matrix[i, j], f"{names[i]} {names[j]}")
            if i < j
            else (matrix[i, i], f"{names[i]}²")
            for i, j in zip(*np.nonzero(np.triu(matrix)), strict=True)
        ]
        terms += zip(self.weights, names, strict=True)
        lines = [f"  {value:+.6g} {name}" for value, name in terms[:MAX_SHOWN_TERMS]]
        if len(terms) > MAX_SHOWN_TERMS:
            lines.append(f"  and {len(terms) - MAX_SHOWN_TERMS:,} more terms")
        return "\n".join([f"Surface ({self.kind}): the log odds are {self.offset:.6g}", *lines])

    def thresholds(self) -> Array:
        """Find the points at which the log odds change sign, in one dimension.

        Returns
        -------
        ndarray
            Up to two points, in increasing order.

        Raises
        ------
        UndefinedError
            If there are several columns.
        """
        if self.roots is None:
            raise UndefinedError(f"Thresholds need one column. This surface is a {self.kind}.")
        return self.roots


def gaussian_surface(
    means: Array, covariances: Array, log_prior_odds: float, columns: Sequence[Label]
) -> Surface:
    """The log odds of the first Gaussian against the second, from their means and covariances.

    It is worked out in coordinates in which the first is standard normal.
    """
    unit = np.sqrt(np.diagonal(covariances[0]))
    whitener = np.linalg.inv(np.linalg.cholesky(covariances[0] / unit / unit[:, None])) / unit
    gap = whitener @ (means[1] - means[0])
    identity = np.eye(len(unit))
    same = np.array_equal(covariances[0], covariances[1])
    precision = identity if same else np.linalg.inv(whitener @ covariances[1] @ whitener.T)
    curve = (precision - identity) / 2
    slope = -precision @ gap
    level = log_prior_odds + (gap @ precision @ gap - np.linalg.slogdet(precision)[1]) / 2
    if abs(curve).max() <= NEGLIGIBLE:
        curve = np.zeros_like(curve)
    kind = _kind(curve, slope, level)
    roots = None
    if len(unit) == 1:
        found = np.roots([curve[0, 0], slope[0], level]) if kind != "none" else np.empty(0)
        roots = np.sort(means[0] + unit * found.real)
    quadratic, linear = whitener.T @ curve @ whitener, whitener.T @ slope
    offset = level + means[0] @ quadratic @ means[0] - linear @ means[0]
    weights = pd.Series(linear - 2 * quadratic @ means[0], list(columns), name="weight")
    return Surface(
        pd.DataFrame(quadratic, weights.index, weights.index), weights, float(offset), kind, roots
    )


def _kind(curve: Array, slope: Array, level: float) -> str:
    """The name of the shape on which ``x @ curve @ x + slope @ x + level`` is 0."""
    values, vectors = np.linalg.eigh(curve)
    slope = vectors.T @ slope
    curved = abs(values) > NEGLIGIBLE
    size = len(values)
    if np.any(abs(slope[~curved]) > NEGLIGIBLE):
        names = (
            ("points", "parabola", "quadric") if curved.any() else ("points", "line", "hyperplane")
        )
        return names[min(size, 3) - 1]
    extreme = level - np.sum(slope[curved] ** 2 / values[curved]) / 4
    saddle = np.any(values[curved] > 0) and np.any(values[curved] < 0)
    if not saddle and (not curved.any() or extreme * values[curved][0] >= 0):
        return "none"
    if size != 2:
        return "points" if size == 1 else "quadric"
    if not curved.all() or (saddle and abs(extreme) < NEGLIGIBLE):
        return "pair of lines"
    return "hyperbola" if saddle else "ellipse"
