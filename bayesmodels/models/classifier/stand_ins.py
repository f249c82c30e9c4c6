"""Fewer rows that stand for many, and folds. Neither depends on the rows' order or their units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bayesmodels.arrays import Array, chunks, divide, log
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.moments import column_moments
from bayesmodels.models.gaussian.priors import column_scales

MOST_ROWS, FEWEST_OF_A_CLASS = 20_000, 100
TIE_BREAK = 1e-7


def evenly(order: Array, weights: Array, most: int, offset: float = 0.5) -> tuple[Array, Array]:
    """A systematic sample along ``order``: the chosen rows, and the weight that each stands for."""
    reached = np.cumsum(weights[order])
    step = reached[-1] / most
    chosen, times = np.unique(
        np.searchsorted(reached, (np.arange(most) + offset) * step), return_counts=True
    )
    return order[chosen], times * step


def evenly_by_class(order: Array, rows: Rows, quota: int) -> tuple[Array, Array]:
    """As ``evenly``, in each class that has more rows than ``quota``. The others stay whole."""
    parts, weights = [], rows.weights
    for _, members in Rows(order, rows.groups[order]).by_group():
        if len(own := order[members]) <= quota:
            parts.append((own, weights[own]))
        else:  # with one offset for every batch of a stream, the first rows would keep their places
            offset = np.random.default_rng(round(weights[own].sum())).random()
            parts.append(evenly(own, weights, quota, offset))
    kept, kept_weights = zip(*parts, strict=True)
    return np.concatenate(kept), np.concatenate(kept_weights)


def class_quota(classes: int) -> int:
    """The most rows of one class that ``stand_ins`` keeps."""
    return max(MOST_ROWS // classes, FEWEST_OF_A_CLASS)


def stand_ins(blocks: Sequence[Rows], continuous: Sequence[bool], classes: int) -> list[Rows]:
    """The same weighted rows of each block, in order of class and then of how unusual they are."""
    keys, rng = np.zeros(len(blocks[0])), np.random.default_rng(0)
    for rows, is_continuous in zip(blocks, continuous, strict=True):
        if sparse.issparse(rows.values):
            keys += rows.values @ rng.random(rows.values.shape[1])
        else:
            keys += _distances(rows, rng) if is_continuous else _surprises(rows, rng)
    kept, weights = evenly_by_class(np.argsort(keys), blocks[0], class_quota(classes))
    return [replace(rows[kept], weight=weights) for rows in blocks]


def _distances(rows: Rows, rng: np.random.Generator) -> Array:
    """Each row's squared distance from the centre. A random direction breaks ties."""
    centre, variance, constant = column_scales(column_moments(replace(rows, group=None), 1))
    direction, keys = TIE_BREAK * rng.random(np.sum(~constant)), np.empty(len(rows))
    for part in chunks(len(rows), len(centre)):
        gaps = ((rows.values[part] - centre) / np.sqrt(variance))[:, ~constant]
        keys[part] = np.nansum(gaps**2 + (gaps + 1) * direction, axis=1)
    return keys


def _surprises(rows: Rows, rng: np.random.Generator) -> Array:
    """Each row's sum of -log(share of its label). A random number for each label breaks ties."""
    keys = np.zeros(len(rows))
    for column in rows.values.T:
        codes = np.fmax(column + 1, 0).astype(np.intp)  # 0 if missing
        counts = np.bincount(codes, rows.weight)[1:]
        if (seen := counts > 0).sum() > 1:
            surprise = np.zeros(len(counts))
            surprise[seen] = TIE_BREAK * rng.random(seen.sum()) - log(counts[seen] / counts.sum())
            keys += np.append(0, surprise)[codes]
    return keys


def fold_weights(weights: Array, first: Array, fold: int, folds: int) -> Array:
    """The part of each row's weight in one fold. Its copies are dealt round, from ``first``."""
    units = np.ceil(weights)
    dealt = units // folds + ((fold - first) % folds < units % folds)
    return weights * divide(dealt, units, 0)
