"""The surface on which two Gaussian classes are equally probable."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.console import printable
from bayesmodels.data.labels import Label
from bayesmodels.errors import UndefinedError

NEGLIGIBLE, MAX_SHOWN_TERMS = 1e-9, 20


@dataclass(frozen=True, eq=False)
class Surface:
    """The log odds of one class against another: ``x @ quadratic @ x + weights @ x + offset``.

    ``kind`` names where they are zero. In two dimensions it is a line, ellipse, parabola,
    hyperbola or pair of lines; in one, points; above two, a hyperplane or quadric. It is "none"
    if one class always wins.
    """

    quadratic: pd.DataFrame
    weights: pd.Series
    offset: float
    kind: str
    roots: Array | None = None

    def __call__(self, x: Any) -> Array:
        """The log odds of rows."""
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
        lines += [f"  and {len(terms) - len(lines):,} more terms"] * (len(terms) > len(lines))
        return "\n".join([f"Surface ({self.kind}): the log odds are {self.offset:.6g}", *lines])

    def thresholds(self) -> Array:
        """In one dimension, the points at which the log odds change sign."""
        if self.roots is None:
            raise UndefinedError(f"Thresholds need one column. This surface is a {self.kind}.")
        return self.roots


def gaussian_surface(
    means: Array, covariances: Array, log_prior_odds: float, columns: Sequence[Label]
) -> Surface:
    """From two means and two covariance matrices.

    It is found in units in which the first is standard.
    """
    unit = np.sqrt(np.diagonal(covariances[0]))
    whitener = np.linalg.inv(np.linalg.cholesky(covariances[0] / unit / unit[:, None])) / unit
    gap, identity = whitener @ (means[1] - means[0]), np.eye(len(unit))
    same = np.array_equal(covariances[0], covariances[1])
    precision = identity if same else np.linalg.inv(whitener @ covariances[1] @ whitener.T)
    curve, slope = (precision - identity) / 2, -precision @ gap
    level = log_prior_odds + (gap @ precision @ gap - np.linalg.slogdet(precision)[1]) / 2
    curve = curve * (abs(curve).max() > NEGLIGIBLE)
    kind, roots = _kind(curve, slope, level), None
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
    values, vectors = np.linalg.eigh(curve)
    slope, curved, size = vectors.T @ slope, abs(values) > NEGLIGIBLE, len(values)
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
