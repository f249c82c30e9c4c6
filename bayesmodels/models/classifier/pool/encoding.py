"""Numbers and labels on one scale, so that one Gaussian can hold their dependence."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from bayesmodels.arrays import Array
from bayesmodels.data.rows import Rows

KNOTS = 64
MOST_LABELS = 50  # of one column; the rarer ones share the code of all zeros
MOST_CODES, MOST_COVARIANCES = 500, 2_000_000  # the latter is classes x codes ** 2


@dataclass(frozen=True, eq=False)
class Encoding:
    """A number becomes its normal score, and a label a set of indicators.

    Any two labels are 2 apart, as the values of a standardised, balanced 0 or 1 are.

    Attributes
    ----------
    numeric : (numbers,), the positions of the numeric columns
    knots, normal_scores : (numbers, KNOTS); the score is linear between knots, and flat beyond
    discrete, label, height, share : (indicators,), each one's column, the label that it marks, its
        value there, and the share of the rows that have it
    """

    numeric: Array
    knots: Array
    normal_scores: Array
    discrete: Array
    label: Array
    height: Array
    share: Array

    @classmethod
    def of(cls, rows: Rows, numeric: Array, discrete: Array, classes: int) -> Self:
        """Past the limits, the numbers come first, and then the indicators that vary most."""
        most = min(MOST_CODES, int(np.sqrt(MOST_COVARIANCES / classes)))
        shares = {at: _shares(rows.values[:, at], rows.weights) for at in (*numeric, *discrete)}
        numeric = np.array([at for at in numeric if len(shares[at][0]) > 1], np.intp)
        found = [each for at in discrete for each in _indicators(at, *shares[at])]
        numeric = numeric[: most - min(len(found), most // 2)]
        curves = np.reshape([_normal_scores(*shares[at]) for at in numeric], (-1, 2, KNOTS))
        column, label, height, share = np.reshape(found, (-1, 4)).T
        spread = np.round(height**2 * share * (1 - share), 12)
        kept = np.sort(np.argsort(-spread, kind="stable")[: most - len(numeric)])
        indicators = column[kept].astype(np.intp), label[kept], height[kept], share[kept]
        return cls(numeric, curves[:, 0], curves[:, 1], *indicators)

    @cached_property
    def columns(self) -> Array:
        """The column that each code comes from, in rising order."""
        return np.concatenate([self.numeric, self.discrete])

    def scaled(self, factors: Array) -> Self:
        """With each code multiplied by its factor."""
        numbers, indicators = np.split(factors, [len(self.numeric)])
        scores = self.normal_scores * numbers[:, None]
        return replace(self, normal_scores=scores, height=self.height * indicators)

    def __call__(self, values: Array) -> Array:
        """Centred codes, NaN where their column is missing: (rows, codes)."""
        codes = np.empty((len(self.columns), len(values)))
        for at, curve in enumerate(zip(self.knots, self.normal_scores, strict=True)):
            codes[at] = np.interp(values[:, self.numeric[at]], *curve)
        cells, indicators = values.T[self.discrete], codes[len(self.numeric) :]
        np.subtract(cells == self.label[:, None], self.share[:, None], out=indicators)
        indicators *= self.height[:, None]
        indicators[np.isnan(cells)] = np.nan
        return codes.T


def _shares(column: Array, weights: Array) -> tuple[Array, Array]:
    """A column's distinct values, and each one's share of the weight."""
    seen = ~np.isnan(column)
    distinct, positions = np.unique(column[seen], return_inverse=True)
    return distinct, np.bincount(positions, weights[seen]) / weights[seen].sum()


def _normal_scores(distinct: Array, shares: Array) -> tuple[Array, Array]:
    """Knots, evenly spaced in the normal quantile of the mid-rank; and it, standardised."""
    scores = special.ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-12, 1 - 1e-12))
    scores -= shares @ scores
    scores /= np.sqrt(shares @ scores**2)
    chosen = np.minimum(np.arange(KNOTS), len(scores) - 1)
    if len(scores) > KNOTS:
        wanted = np.linspace(scores[0], scores[-1], KNOTS)
        chosen = np.rint(np.interp(wanted, scores, np.arange(len(scores)))).astype(np.intp)
    return distinct[chosen], scores[chosen]


def _indicators(column: int, labels: Array, shares: Array) -> list[tuple[float, ...]]:
    """The column, label, height and share of each. Two labels need only one."""
    if len(labels) < 3:
        return [(column, labels[1], 2.0, shares[1])] if len(labels) == 2 else []
    commonest = np.sort(np.argsort(-np.round(shares, 12), kind="stable")[:MOST_LABELS])
    return [(column, labels[at], np.sqrt(2), shares[at]) for at in commonest]
