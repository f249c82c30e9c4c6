"""Why a classifier says what it says: surfaces, log odds by column, intervals and outliers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from bayesmodels.arrays import Array, chunks, take
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.probabilities import normalise
from bayesmodels.decisions.surfaces import Surface, gaussian_surface
from bayesmodels.errors import (
    LimitError,
    OptionError,
    UndefinedError,
    check_choice,
    check_probability,
    listing,
)
from bayesmodels.families import GaussianFamily
from bayesmodels.families.kernel import KernelFamily
from bayesmodels.inference.selection import group_positions
from bayesmodels.models.classifier.trained import Trained

INTERVAL_DRAWS = 1_000
MAX_EXPLAINED_COLUMNS = 5_000
SIMULATED_ROWS, SIMULATED_DRAWS = 100, 40


def class_position(trained: Trained, label: Any) -> int:
    return int(group_positions(Axis("class", trained.classes), [label], 1)[0])


def _require_likelihood(trained: Trained) -> None:
    if trained.families == ["complement"]:
        raise UndefinedError(
            "Complement naive Bayes has no generative model. Use families='multinomial'."
        )


def boundary(trained: Trained, pair: list[int], estimate: str, class_prior: Any) -> Surface:
    check_choice("The estimate of a boundary", estimate, ("map", "mle"))
    solution = trained.fit.solutions[0]
    family = solution.family
    if trained.families != ["gaussian"] or not isinstance(family, GaussianFamily):
        raise UndefinedError(
            f"A boundary needs Gaussian columns only, not {listing(trained.families)}. Use explain."
        )
    values = solution.plug_in(estimate)
    means, covariance = values["mu"], family.covariance(values)
    if covariance.ndim == 2:
        covariance = np.broadcast_to(covariance, means.shape)[..., None] * np.eye(means.shape[1])
    means, covariance = (
        means[pair],
        np.broadcast_to(covariance, (*means.shape, means.shape[1]))[pair],
    )
    ignored = np.isnan(trained.informative(0, Rows(np.zeros_like(means))).values[0])
    means[:, ignored] = 0
    covariance = np.where(ignored | ignored[:, None], np.eye(len(ignored)), covariance)
    log_prior = trained.log_class_prior(estimate, class_prior)[pair]
    return gaussian_surface(means, covariance, log_prior[0] - log_prior[1], family.columns.labels)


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
        labels = trained.fit.data[index].family.columns.labels
        if len(labels) > 1 and not _independent(trained, index, estimate):
            name = (
                " + ".join(map(str, labels))
                if len(labels) <= 6
                else f"{len(labels)} {trained.families[index]} columns"
            )
            terms.append((name, odds(trained.block_scores(index, own, estimate).values)))
            continue
        if len(labels) > MAX_EXPLAINED_COLUMNS:
            raise LimitError(
                f"explain takes {MAX_EXPLAINED_COLUMNS:,} columns at most, not {len(labels):,}."
            )
        values = own.dense
        absent = 0 if trained.families[index] in ("multinomial", "complement") else np.nan
        for position, label in enumerate(labels):
            alone = Rows(np.where(np.arange(len(labels)) == position, values, absent))
            terms.append((label, odds(trained.block_scores(index, alone, estimate).values)))
    table = pd.DataFrame(
        np.column_stack([term for _, term in terms]), columns=[name for name, _ in terms]
    )
    table.insert(len(terms), "log_odds", table.sum(axis=1, skipna=False), allow_duplicates=True)
    return table


def _independent(trained: Trained, index: int, estimate: str) -> bool:
    """Whether a block's predictive is a product over its columns."""
    solution, name = trained.fit.solutions[index], trained.families[index]
    family, plug_in = solution.family, estimate != "posterior"
    if name in ("multinomial", "complement"):
        return plug_in and len(family.columns) <= MAX_EXPLAINED_COLUMNS
    if isinstance(family, KernelFamily):
        return not family.joint
    if isinstance(family, GaussianFamily):
        if family.structure.parameter == "cov" or (family.structure.pools_columns and not plug_in):
            return False
    elif name not in ("bernoulli", "poisson"):
        return False
    return plug_in or solution.method == "exact"


def intervals(trained: Trained, rows: list[Rows], class_prior: Any, probability: float) -> Array:
    """Quantiles of p(class | x, parameters) over the posterior: (2, rows, classes)."""
    _require_likelihood(trained)
    tail, solutions = (1 - check_probability("ci_prob", probability)) / 2, trained.fit.solutions
    size = min(trained.fit.options.size, INTERVAL_DRAWS)
    chosen = np.linspace(0, trained.fit.options.size - 1, size).astype(int)
    draws = [take(solution.require_sample().draws, chosen) for solution in solutions]
    learned = class_prior is None
    log_prior = (
        trained.log_class_draws(draws[-1])[:, None]
        if learned
        else trained.log_class_prior("posterior", class_prior)
    )
    bounds = np.empty((2, len(rows[0]), len(trained.classes)))
    for part in chunks(len(rows[0]), size * len(trained.classes), 10_000_000):
        joint = log_prior
        for index, own in enumerate(rows):
            if index == 0 and trained.stack:
                joint = joint + trained.stack.drawn_log_densities(
                    own.values[part], size, solutions[0].rng("intervals")
                )
            elif not draws[index]:  # a kernel density has no uncertainty to add
                joint = joint + trained.block_scores(index, own[part], "posterior").values
            else:
                joint = joint + solutions[index].family.log_density(
                    draws[index], trained.informative(index, own[part])
                )
        bounds[:, part] = np.quantile(normalise(joint), [tail, 1 - tail], axis=0)
    return bounds


def log_density(trained: Trained, rows: list[Rows], estimate: str, class_prior: Any) -> Array:
    """log p(x), over all classes."""
    _require_likelihood(trained)
    with np.errstate(over="ignore"):
        joint = trained.fit.predictive(rows, estimate).values + trained.log_class_prior(
            estimate, class_prior
        )
    return np.asarray(special.logsumexp(joint, axis=1))


def outlier_scores(trained: Trained, rows: list[Rows], class_prior: Any) -> Array:
    """The share of simulated rows that are more probable. They get each row's missing cells."""
    _require_likelihood(trained)
    solutions, rng = trained.fit.solutions, trained.fit.options.rng("outliers")
    if any(sparse.issparse(own.values) for own in rows) or "multinomial" in trained.families:
        raise OptionError(
            "The density of counts depends on their total, so they have no outlier score. Use "
            "score_samples."
        )
    prior = np.exp(trained.log_class_prior("posterior", class_prior))
    groups = np.searchsorted(
        np.cumsum(prior / prior.sum()), (np.arange(SIMULATED_ROWS) + 0.5) / SIMULATED_ROWS
    )
    chosen = np.linspace(0, trained.fit.options.size - 1, SIMULATED_DRAWS).astype(int)
    simulated = []
    for solution, own in zip(solutions, rows, strict=False):
        blank = Rows(np.zeros((SIMULATED_ROWS, own.values.shape[1])), groups)
        values = solution.family.simulate(take(solution.require_sample().draws, chosen), blank, rng)
        simulated.append(values.reshape(-1, own.values.shape[1]).astype(float))
    rows = [trained.informative(index, own) for index, own in enumerate(rows)]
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
