"""How good class probabilities were, once the classes are known."""

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, divide
from bayesmodels.decisions.loss import Loss

FEWEST_IN_BIN = 10
SCORES = ("error", "log_loss", "brier", "realised_loss", "expected_loss")


def scores(log_probabilities: Array, truth: Array, weight: Array, loss: Loss) -> dict[str, float]:
    """The weighted mean of each of ``SCORES``. ``truth`` holds the true classes' positions.

    Nothing is clipped: a true class of probability 0 costs an infinite log loss.
    """
    probabilities, rows = np.exp(log_probabilities), np.arange(len(truth))
    risks = probabilities @ loss.costs
    by_row = (
        probabilities.argmax(axis=1) != truth,
        -log_probabilities[rows, truth],
        ((probabilities - np.eye(len(loss.classes))[truth]) ** 2).sum(axis=1),
        loss.costs[truth, risks.argmin(axis=1)],
        risks.min(axis=1),
    )
    return {
        name: float(np.average(each, weights=weight))
        for name, each in zip(SCORES, by_row, strict=True)
    }


def calibration(probabilities: Array, truth: Array, weight: Array, bins: int = 10) -> pd.DataFrame:
    """Stated probability against observed frequency: of the second of two classes, else of all."""
    happened = np.eye(probabilities.shape[1])[truth]
    shown = slice(1, None) if probabilities.shape[1] == 2 else slice(None)
    stated, happened = probabilities[:, shown], happened[:, shown]
    where = np.minimum(stated * bins, bins - 1).astype(int).ravel()
    where = _merged_bins(np.bincount(where, minlength=bins))[where]
    count, stated, happened = (
        np.bincount(where, (weight[:, None] * each).ravel(), bins)
        for each in (np.ones_like(stated), stated, happened)
    )
    table = pd.DataFrame(
        {"stated": divide(stated, count), "observed": divide(happened, count), "count": count}
    )
    return table[count > 0]


def _merged_bins(sizes: Array) -> Array:
    """Each bin's new number. An inner bin of a few rows would be noise, so it joins the next."""
    merged = np.zeros(len(sizes), int)
    current = filled = 0
    for index in range(1, len(sizes) - 1):
        if index == 1 or filled >= FEWEST_IN_BIN:
            current += 1
            filled = 0
        merged[index] = current
        filled += sizes[index]
    merged[-1] = len(sizes) - 1
    return merged


def rejection(probabilities: Array, truth: Array, weight: Array, loss: Loss) -> pd.DataFrame:
    """The mean loss of the rows that are kept, as the riskiest are rejected first."""
    risks = probabilities @ loss.costs
    _, rank = np.unique(risks.min(axis=1), return_inverse=True)  # rows of equal risk go together
    kept, realised, expected = (
        np.cumsum(np.bincount(rank, weight * each))
        for each in (1, loss.costs[truth, risks.argmin(axis=1)], risks.min(axis=1))
    )
    columns = {
        "rejected": 1 - kept / kept[-1],
        "realised": realised / kept,
        "expected": expected / kept,
    }
    return pd.DataFrame(columns)[::-1].reset_index(drop=True)
