"""The table that puts the MLE, the MAP and the posterior side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, divide
from bayesmodels.errors import check_choice, check_probability
from bayesmodels.core.family import WIDTH_UNKNOWN
from bayesmodels.core.family import Note
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.marginals import SampledMarginal
from bayesmodels.engine.solution import Solution

MAX_CHECKED_EXACT = 1_000  # past this many elements, independent draws get no R-hat or ESS

type Columns = dict[str, Array]


@dataclass(frozen=True)
class Interval:
    probability: float = 0.95
    kind: str = "eti"

    def __post_init__(self) -> None:
        check_probability("ci_prob", self.probability)
        check_choice("ci_kind", self.kind, ("eti", "hdi"))

    @property
    def names(self) -> tuple[str, str]:
        stem = f"{self.kind}{100 * self.probability:.10g}"
        return f"{stem}_lb", f"{stem}_ub"

    def of(self, marginal: Marginal) -> tuple[Array, Array]:
        if self.kind == "hdi":
            return marginal.highest_density(self.probability)
        tail = (1 - self.probability) / 2
        return marginal.quantile(tail), marginal.quantile(1 - tail)


def summarise(
    solutions: Sequence[Solution], interval: Interval, check_exact: bool = True
) -> Columns:
    """The table's columns, with the labels under ``parameter``."""
    check_exact = check_exact and sum(each.size for each in solutions) <= MAX_CHECKED_EXACT
    parts = [
        _parameter(solution, name, marginals.get(name), interval, check_exact)
        for solution in solutions
        for marginals in [solution.marginals()]
        for name in solution.parameters
    ]
    return concatenate(parts)


def concatenate(parts: Sequence[Columns]) -> Columns:
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def as_table(columns: Columns, *index: str) -> pd.DataFrame:
    return pd.DataFrame(columns).set_index(list(index))


def _parameter(
    solution: Solution, name: str, marginal: Marginal | None, interval: Interval, check_exact: bool
) -> Columns:
    mle, mode = solution.point("mle"), solution.point("map")
    notes = [*mle.notes, *mode.notes, *solution.posterior_notes(), *_missing(solution, name)]
    mean, sd, ess, r_hat = np.full((4, 1), np.nan)
    quantiles = np.full(3, np.nan)
    if marginal is None:
        notes.append(Note(name, True, "posterior not sampled: draws=0"))
    else:
        mean, sd, order = marginal.mean(), marginal.sd(), marginal.tail_order()
        quantiles = np.array([marginal.quantile(0.5), *interval.of(marginal)])
        heavy = "its tails are too heavy"
        notes.append(Note(name, order <= 1, f"the posterior has no mean or sd: {heavy}"))
        notes.append(Note(name, (order > 1) & (order <= 2), f"the posterior has no sd: {heavy}"))
        if (lacking := np.isnan(quantiles[0])).any() and solution.can_draw:
            drawn = SampledMarginal(solution.require_sample().draws[name])
            quantiles = np.where(lacking, [drawn.quantile(0.5), *interval.of(drawn)], quantiles)
        elif lacking.any():
            notes.append(Note(name, lacking, "no interval: it needs draws"))
        for note in notes:
            if (note.parameter, note.text) == (name, WIDTH_UNKNOWN):
                sd, quantiles[1:] = (np.where(note.where, np.nan, v) for v in (sd, quantiles[1:]))
        if solution.method != "exact" or (check_exact and solution.can_draw):
            sample = solution.require_sample()
            checks = sample.convergence[name]
            ess, r_hat = checks.ess_bulk, checks.r_hat
            if solution.method != "exact":
                notes.append(Note(name, checks.failed, "unreliable draws: R-hat or ESS fails"))
                diverged = f"unreliable draws: {sample.divergences} divergences"
                notes.append(Note(name, sample.divergences > 0, diverged))
                notes += [
                    Note(name, check.is_problem, f"unreliable draws: {check.name} fails")
                    for check in sample.trajectory_checks[1:]
                ]
    numbers = {
        "mle": mle.values[name],
        "mle_se": mle.errors.get(name, np.nan),
        "map": mode.values[name],
        "mean": mean,
        "sd": sd,
        **dict(zip(("median", *interval.names), quantiles, strict=True)),
        "map_gap": divide(mode.values[name] - mean, sd),
        "ess_bulk": ess,
        "r_hat": r_hat,
    }
    shape = solution.family.shape(name)
    latent = "its MLE and MAP are its mean, given the other parameters' (empirical Bayes)"
    notes.append(Note(name, name in solution.family.latent(), latent))
    if name not in mle.errors:
        notes.append(
            Note(name, ~np.isnan(mle.values[name]), "standard error only by method='pymc'")
        )
    return {
        "parameter": np.array(solution.labels(name), dtype=object),
        **{column: (values + np.zeros(shape)).ravel() for column, values in numbers.items()},
        "note": note_texts([note for note in notes if note.parameter == name], shape),
    }


def note_texts(notes: Sequence[Note], shape: tuple[int, ...]) -> Array:
    texts = np.full(shape, "", dtype=object)
    for note in notes:
        if np.count_nonzero(note.where):
            where = np.broadcast_to(note.where, shape)
            texts[where] = [f"{old}; {note.text}" if old else note.text for old in texts[where]]
    return texts.ravel()


def _missing(solution: Solution, name: str) -> Iterator[Note]:
    """The count of missing values, beside the elements whose group and column they are in."""
    family, counts = solution.family, solution.observed.missing
    if not counts.any():
        return
    axes = family.axes()[name]
    for position, axis in enumerate((family.groups, family.columns)):
        if axes[position : position + 1] != (axis,):
            counts = counts.sum(axis=position, keepdims=True)
    counts = counts.reshape((counts.shape + (1,) * len(axes))[: len(axes)])
    for count in np.unique(counts[counts > 0]):
        yield Note(name, counts == count, f"{count:.0f} missing value{'s' * bool(count != 1)}")
