"""Why a classifier says what it says: surfaces, log odds by column, intervals and outliers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayesmodels.arrays import Array, chunks
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.probabilities import normalise
from bayesmodels.decisions.surfaces import Surface, gaussian_surface
from bayesmodels.engine.solution import ESTIMATES
from bayesmodels.errors import (
    LimitError,
    OptionError,
    UndefinedError,
    check_choice,
    check_probability,
    listing,
)
from bayesmodels.models.classifier.blocks import Block
from bayesmodels.models.classifier.kinds import GAUSSIAN
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.results.selection import group_positions

INTERVAL_DRAWS = 1_000
INTERVAL_VALUES = 20_000_000  # draws x rows x classes at a time
MAX_EXPLAINED_COLUMNS = 5_000
SIMULATED_ROWS, SIMULATED_DRAWS = 100, 40


def class_position(trained: Trained, label: Any) -> int:
    return int(group_positions(Axis("class", trained.classes), [label], 1)[0])


def _require_likelihood(trained: Trained) -> None:
    if not trained.is_generative:
        raise UndefinedError(
            "Complement naive Bayes has no generative model. Use families='multinomial'."
        )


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
    """``pair`` holds each row's two classes. Columns that depend on each other share one term."""
    each_row = np.arange(len(pair))

    def odds(scores: Array) -> Array:
        scores = np.broadcast_to(scores, (len(pair), len(trained.classes)))
        with np.errstate(invalid="ignore"):
            return scores[each_row, pair[:, 0]] - scores[each_row, pair[:, 1]]

    terms: list[tuple[Any, Array]] = [
        ("class prior", odds(trained.log_class_prior(estimate, class_prior)))
    ]
    for index, own in enumerate(rows):
        labels = trained.fit.solutions[index].family.columns.labels
        if len(labels) > 1 and not _independent(trained, index, estimate):
            name = (
                " + ".join(map(str, labels))
                if len(labels) <= 6
                else f"{len(labels)} {trained.kinds[index].name} columns"
            )
            terms.append((name, odds(trained.block_scores(index, own, estimate).values)))
            continue
        if len(labels) > MAX_EXPLAINED_COLUMNS:
            raise LimitError(
                f"explain takes {MAX_EXPLAINED_COLUMNS:,} columns at most, not {len(labels):,}."
            )
        values = own.dense
        absent = 0 if trained.kinds[index].given_total else np.nan
        for position, label in enumerate(labels):
            alone = Rows(np.where(np.arange(len(labels)) == position, values, absent))
            terms.append((label, odds(trained.block_scores(index, alone, estimate).values)))
    table = pd.DataFrame(
        np.column_stack([term for _, term in terms]), columns=[name for name, _ in terms]
    )
    table.insert(len(terms), "log_odds", table.sum(axis=1, skipna=False), allow_duplicates=True)
    return table


def _independent(trained: Trained, index: int, estimate: str) -> bool:
    """Whether a block gets a term for each column."""
    solution, kind = trained.fit.solutions[index], trained.kinds[index]
    if kind.given_total and len(solution.family.columns) > MAX_EXPLAINED_COLUMNS:
        return False
    return kind.is_product(solution.family, estimate != "posterior", solution.posterior.is_exact)


def intervals(trained: Trained, rows: list[Rows], class_prior: Any, probability: float) -> Array:
    """Quantiles of p(class | x, parameters) over the posterior: (2, rows, classes)."""
    _require_likelihood(trained)
    tail, classes = (1 - check_probability("ci_prob", probability)) / 2, len(trained.classes)
    last, size = trained.fit.solutions[-1].posterior, min(trained.fit.options.size, INTERVAL_DRAWS)
    last.require_draws()
    if class_prior is None:
        log_prior = np.vstack(
            [trained.log_class_draws(each) for each in last.draws_in_blocks(size)]
        )
    else:
        log_prior = np.tile(trained.log_class_prior("posterior", class_prior), (size, 1))
    bounds = np.empty((2, len(rows[0]), classes))
    for part in chunks(len(rows[0]), size * classes, INTERVAL_VALUES):
        joint = np.repeat(log_prior[:, None], part.stop - part.start, axis=1)
        for block, own in zip(trained.blocks, rows, strict=True):
            joint += _drawn_log_densities(trained, block, own[part], size)
        bounds[:, part] = np.quantile(
            normalise(joint), [tail, 1 - tail], axis=0, overwrite_input=True
        )
    return bounds


def _drawn_log_densities(trained: Trained, block: Block, rows: Rows, size: int) -> Array:
    """Under the same ``size`` draws at every call: (draws, rows, classes)."""
    if block.index == 0 and trained.sampled_stack:
        rng = trained.fit.solutions[0].posterior.rng("intervals")
        return trained.sampled_stack.drawn_log_densities(rows.values, size, rng)
    if not block.kind.has_parameters or not len(block.kept):  # no uncertainty to add
        return block.log_predictive(rows, "posterior").values
    solution, rows = block.solution, block.informative(rows)
    return np.concatenate(
        [
            solution.family.log_density(draws, rows)
            for draws in solution.posterior.draws_in_blocks(size)
        ]
    )


def log_density(trained: Trained, rows: list[Rows], estimate: str, class_prior: Any) -> Array:
    """log p(x), over all classes."""
    _require_likelihood(trained)
    check_choice("estimate", estimate, ESTIMATES)
    joint = trained.log_class_prior(estimate, class_prior)
    with np.errstate(over="ignore"):
        for block, own in zip(trained.blocks, rows, strict=True):
            density = block.log_predictive(own, estimate).values
            joint = joint + density + block.row_constant(own)[:, None]
    return np.asarray(special.logsumexp(joint, axis=1))


def outlier_scores(trained: Trained, rows: list[Rows], class_prior: Any) -> Array:
    """The share of simulated rows that are more probable. They get each row's missing cells."""
    _require_likelihood(trained)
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
