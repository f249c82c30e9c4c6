"""Log probabilities of counts, for dense and sparse rows alike."""

from typing import Any

import numpy as np
from scipy import sparse, special

from bayesmodels.arrays import CACHED_VALUES, Array, chunks


def zero_missing(values: Any) -> Any:
    return values if sparse.issparse(values) else np.nan_to_num(values)


def project(counts: Any, weights: Array) -> Array:
    """Counts (rows, columns) times weights (draws, groups, columns): (draws, rows, groups)."""
    draws, groups, columns = weights.shape
    product = counts @ np.ascontiguousarray(weights.reshape(draws * groups, columns).T)
    return np.moveaxis(product.reshape(-1, draws, groups), 1, 0)


def count_log_probability(counts: Any, probabilities: Array) -> Array:
    """Each row's sum of count x log(probability), in which 0 x log(0) is 0."""
    impossible = probabilities == 0
    if not impossible.any():
        return project(counts, np.log(probabilities))
    total = project(counts, np.log(np.where(impossible, 1, probabilities)))
    return np.where(project(counts, impossible.astype(float)) > 0, -np.inf, total)


def row_sums(counts: Any, values: Array) -> Array:
    """Each row's sum of ``values``, which has one number for each stored cell of a CSR matrix."""
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape) @ np.ones(
        counts.shape[1]
    )


def as_sparse(values: Any) -> Any:
    return values if sparse.issparse(values) else sparse.csr_array(np.nan_to_num(values))


def _small_integers(values: Array, most: int) -> Array | None:
    if not len(values) or values.max() > most:
        return None
    whole = values.astype(np.intp)
    return whole if np.array_equal(whole, values) else None


def log_factorials(values: Any) -> Array:
    """Each row's sum of log(count!)."""
    counts = as_sparse(values)
    table, totals = special.gammaln(np.arange(1, 4097)), np.zeros(counts.shape[0])
    for part in chunks(len(totals), counts.nnz // max(len(totals), 1), CACHED_VALUES):
        ends = counts.indptr[part.start : part.stop + 1]
        cells = counts.data[ends[0] : ends[-1]]
        kept = np.flatnonzero(cells != 1)  # most counts are 1, and add nothing
        cells, ends = cells.take(kept), np.searchsorted(kept, ends - ends[0])
        whole, filled = _small_integers(cells, len(table) - 1), ends[1:] > ends[:-1]
        logs = special.gammaln(cells + 1) if whole is None else table.take(whole)
        totals[part][filled] = np.add.reduceat(logs, ends[:-1][filled])
    return totals


def log_rising(start: Any, steps: Any) -> Array:
    """log(Gamma(start + steps) / Gamma(start)), which keeps its digits for a large ``start``."""
    safe = np.where(steps > 0, steps, 1)
    return np.where(steps > 0, special.gammaln(safe) - special.betaln(start, safe), 0)


def log_gamma_kernel(shape: Any, value: Any) -> Array:
    """log(value^shape exp(-value) / Gamma(shape)), which keeps its digits for a large shape.

    The three terms would cancel, so Stirling's series takes their place (Loader 2000).
    """
    large = np.maximum(shape, 1e4)
    with np.errstate(all="ignore"):
        excess = (value - large) / large
        log_ratio = np.where(abs(excess) < 0.5, np.log1p(excess), np.log(value / large))
        series = large * (log_ratio - excess) + np.log(large / (2 * np.pi)) / 2 - 1 / (12 * large)
        direct = special.xlogy(shape, value) - value - special.gammaln(shape)
    return np.where(shape < 1e4, direct, series)


def sum_log_rising(values: Any, start: Array) -> Array:
    """Each row's sum of ``log_rising`` over its cells, for each group's starts: (rows, groups).

    Counts repeat, so each pair of a column and a count is evaluated once.
    """
    counts = as_sparse(values)
    rows, columns = counts.shape
    whole = _small_integers(counts.data, 20_000_000 // columns - 1)
    if whole is None or counts.nnz < 10_000:
        cells = (log_rising(own[counts.indices], counts.data) for own in start)
        return np.column_stack([row_sums(counts, each) for each in cells])
    keys = np.add(np.multiply(whole, columns, out=whole), counts.indices, out=whole)
    used = np.zeros(int(keys.max()) + 1, bool)
    used[keys] = True
    steps, column = np.divmod(np.flatnonzero(used), columns)
    table, steps = start.T[column], steps[:, None]
    table = np.where(table < 1e6, special.gammaln(table + steps) - special.gammaln(table), np.nan)
    if (large := np.isnan(table)).any():
        table[large] = log_rising(
            start.T[column][large], np.broadcast_to(steps, table.shape)[large]
        )
    positions = (np.cumsum(used, dtype=np.int32) - 1)[keys]
    return (
        sparse.csr_array((np.ones(counts.nnz), positions, counts.indptr), (rows, len(table)))
        @ table
    )
