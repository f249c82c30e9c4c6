"""Why a classifier says what it says: surfaces, log odds by column, and outliers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayesmodels.arrays import Array
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.surfaces import Surface, gaussian_surface
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import (
    LimitError,
    OptionError,
    UndefinedError,
    check_choice,
    listing,
)
from bayesmodels.models.classifier.kinds import GAUSSIAN
from bayesmodels.models.classifier.pool.member import pair_odds
from bayesmodels.models.classifier.pool.pool import side_by_side
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.results.selection import group_positions

MAX_EXPLAINED_COLUMNS = 5_000
SIMULATED_ROWS, SIMULATED_DRAWS = 100, 40


def class_position(trained: Trained, label: Any) -> int:
    return int(group_positions(Axis("class", trained.classes), [label], 1)[0])


def boundary(trained: Trained, pair: list[int], estimate: str, class_prior: Any) -> Surface:
    check_choice("The estimate of a boundary", estimate, ("map", "mle"))
    block = trained.blocks[0]
    if trained.kinds != [GAUSSIAN] or not isinstance(
        family := block.solution.family, GaussianFamily
    ):
        raise UndefinedError(
            "A boundary needs Gaussian columns only, not "
            f"{listing(kind.name for kind in trained.kinds)}. Use explain."
        )
    # A column that does not count has the same distribution in both classes.
    means, covariances = np.zeros((2, block.width)), np.tile(np.eye(block.width), (2, 1, 1))
    if len(kept := block.kept):
        values = block.solution.plug_in(estimate)
        shape, covariance = values["mu"].shape, family.covariance(values)
        if covariance.ndim == 2:
            covariance = np.broadcast_to(covariance, shape)[..., None] * np.eye(len(kept))
        means[:, kept] = values["mu"][pair]
        covariances[:, kept[:, None], kept] = np.broadcast_to(covariance, (*shape, len(kept)))[pair]
    log_prior = trained.log_class_prior(estimate, class_prior)[pair]
    labels = trained.model.layout.columns.labels
    return gaussian_surface(means, covariances, log_prior[0] - log_prior[1], labels)


def explain(
    trained: Trained, rows: list[Rows], pair: Array, estimate: str, class_prior: Any
) -> pd.DataFrame:
    """``pair`` holds each row's two classes. Columns that are modelled jointly share one term."""
    terms = [("class prior", pair_odds(trained.log_class_prior(estimate, class_prior), pair))]
    blocks = [_block_terms(trained, index, own, pair, estimate) for index, own in enumerate(rows)]
    terms += [term for block in blocks for term in block]
    names, odds = [name for name, _ in terms], np.column_stack([term for _, term in terms])
    if pool := trained.pool_of(estimate):
        values, term_of = side_by_side(trained.informative(rows)), list[int]()
        for block, own in zip(trained.blocks, blocks, strict=True):  # the term of each column
            first = term_of[-1] + 1 if term_of else 1
            term_of += [first + position % len(own) for position in range(block.width)]
        interactions = np.zeros(len(pair))
        for member, weight in pool.weighted_members:
            if (by_column := member.column_odds(values, pair)) is not None:
                np.add.at(odds.T, term_of, weight * by_column.T)
            else:
                interactions += weight * pair_odds(member.scores(values), pair)
        if len(names) == 2 and trained.kinds[0].given_total:
            odds[:, 1] += interactions
        else:
            names, odds = [*names, "interactions"], np.column_stack([odds, interactions])
    table = pd.DataFrame(odds, columns=names)
    table.insert(len(names), "log_odds", table.sum(axis=1, skipna=False), allow_duplicates=True)
    return table


def _block_terms(
    trained: Trained, index: int, rows: Rows, pair: Array, estimate: str
) -> list[tuple[Any, Array]]:
    """The log odds from a block's own likelihood: one term for each column, or one for all."""
    weight, kind = trained.block_weights(estimate).get(index), trained.kinds[index]

    def odds(own: Rows) -> Array:
        if weight is None:
            return np.zeros(len(pair))
        return weight * pair_odds(trained.finite_scores(index, own, estimate).values, pair)

    labels = trained.fit.solutions[index].family.columns.labels
    if len(labels) > 1 and not _independent(trained, index, estimate):
        many = f"{len(labels)} {kind.name} columns"
        return [(" + ".join(map(str, labels)) if len(labels) <= 6 else many, odds(rows))]
    if len(labels) > MAX_EXPLAINED_COLUMNS:
        raise LimitError(
            f"explain takes {MAX_EXPLAINED_COLUMNS:,} columns at most, not {len(labels):,}."
        )
    values, absent = rows.dense, 0 if kind.given_total else np.nan
    return [
        (label, odds(Rows(np.where(np.arange(len(labels)) == position, values, absent))))
        for position, label in enumerate(labels)
    ]


def _independent(trained: Trained, index: int, estimate: str) -> bool:
    """Whether a block gets a term for each column."""
    solution, kind = trained.fit.solutions[index], trained.kinds[index]
    if kind.given_total and len(solution.family.columns) > MAX_EXPLAINED_COLUMNS:
        return False
    return kind.is_product(solution.family, estimate != "posterior", solution.posterior.is_exact)


def log_density(trained: Trained, rows: list[Rows], estimate: str, class_prior: Any) -> Array:
    """log p(x), over all classes."""
    trained.require_likelihood()
    check_choice("estimate", estimate, ESTIMATES)
    joint = trained.log_class_prior(estimate, class_prior)
    with np.errstate(over="ignore"):
        for block, own in zip(trained.blocks, rows, strict=True):
            density = block.log_predictive(own, estimate).values
            joint = joint + density + block.row_constant(own)[:, None]
    return np.asarray(special.logsumexp(joint, axis=1))


def outlier_scores(trained: Trained, rows: list[Rows], class_prior: Any) -> Array:
    """The share of simulated rows that are more probable. They get each row's missing cells."""
    trained.require_likelihood()
    rng = trained.fit.options.rng("outliers")
    if any(sparse.issparse(own.values) for own in rows) or any(
        kind.given_total for kind in trained.kinds
    ):
        raise OptionError(
            "The density of counts depends on their total, so they have no outlier score. Use "
            "score_samples."
        )
    prior = np.exp(trained.log_class_prior("posterior", class_prior))
    groups = np.searchsorted(
        np.cumsum(prior / prior.sum()), (np.arange(SIMULATED_ROWS) + 0.5) / SIMULATED_ROWS
    )
    simulated = []
    for block in trained.blocks:
        values = np.full((SIMULATED_DRAWS, SIMULATED_ROWS, block.width), np.nan)
        if len(block.kept):
            solution, blank = (
                block.solution,
                Rows(np.zeros((SIMULATED_ROWS, len(block.kept))), groups),
            )
            values[..., block.kept] = np.concatenate(
                [
                    solution.family.simulate(draws, blank, rng)
                    for draws in solution.posterior.draws_in_blocks(SIMULATED_DRAWS)
                ]
            )
        simulated.append(values.reshape(-1, block.width))
    own_density, scores = (
        log_density(trained, rows, "posterior", class_prior),
        np.empty(len(rows[0])),
    )
    patterns, pattern_of = np.unique(
        np.isnan(np.hstack([own.values for own in rows])), axis=0, return_inverse=True
    )
    edges = np.cumsum([values.shape[1] for values in simulated])[:-1]
    for number, pattern in enumerate(patterns):
        parts = zip(rows, np.split(pattern, edges), simulated, strict=True)
        alike = [replace(own, values=np.where(gaps, np.nan, values)) for own, gaps, values in parts]
        reference = np.sort(log_density(trained, alike, "posterior", class_prior))
        members = pattern_of.ravel() == number
        scores[members] = 1 - np.searchsorted(reference, own_density[members] + 1e-9) / len(
            reference
        )
    return scores
