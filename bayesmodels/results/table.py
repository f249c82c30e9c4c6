"""The table that puts the MLE, the MAP and the posterior side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, divide
from bayesmodels.core.marginals import Marginal, SampledMarginal
from bayesmodels.core.notes import Code, Note, noted, texts
from bayesmodels.core.parameters import Role
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import check_choice, check_probability
from bayesmodels.results.quantities import Quantity

MAX_CHECKED_EXACT = 1_000  # past this many elements, independent draws get no R-hat or ESS
QUANTILE_ERRORS = ("mcse_median", "mcse_lower", "mcse_upper")
NORMAL_ERRORS = np.array([1.25, 2.7, 2.7])  # those, over the mean's, for a normal 95% interval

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

    @property
    def levels(self) -> tuple[float, float, float]:
        """Of the median, and of the two ends if the tails are equal."""
        tail = (1 - self.probability) / 2
        return 0.5, tail, 1 - tail

    def of(self, marginal: Marginal) -> tuple[Array, Array]:
        if self.kind == "hdi":
            return marginal.highest_density(self.probability)
        _, lower, upper = self.levels
        return marginal.quantile(lower), marginal.quantile(upper)

    def with_median(self, marginal: Marginal, axes: int) -> Array:
        """The median and the two ends, in one pass, for a parameter with so many axes."""
        if self.kind == "hdi":
            return np.array([marginal.quantile(0.5), *self.of(marginal)], float)
        return marginal.quantile(np.reshape(self.levels, (3, *[1] * axes)))


def summarise(
    quantities: Sequence[Quantity],
    interval: Interval,
    check_exact: bool = True,
    with_errors: bool = False,
) -> Columns:
    """The table's columns, with the labels under ``parameter``, and any ``QUANTILE_ERRORS``."""
    check_exact = check_exact and sum(q.parameter.size for q in quantities) <= MAX_CHECKED_EXACT
    return concatenate([_rows(each, interval, check_exact, with_errors) for each in quantities])


def concatenate(parts: Sequence[Columns]) -> Columns:
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}


def as_table(columns: Columns, *index: str) -> pd.DataFrame:
    return pd.DataFrame(columns).set_index(list(index))


def quick_table(quantities: Iterable[Quantity], interval: Interval) -> pd.DataFrame:
    """Each quantity's rows once, with no R-hat or ESS of exact draws."""
    return as_table(
        summarise([*dict.fromkeys(quantities)], interval, check_exact=False), "parameter"
    )


def _rows(quantity: Quantity, interval: Interval, check_exact: bool, with_errors: bool) -> Columns:
    """Those of one parameter."""
    name, parameter, marginal = quantity.key, quantity.parameter, quantity.marginal
    mle, errors, mode = quantity.point("mle"), quantity.standard_errors, quantity.point("map")
    uncomputed = [each for each in errors.notes if each.code == Code.STANDARD_ERROR_NOT_COMPUTED]
    notes = [*mle.notes, *(each for each in errors.notes if each not in uncomputed)]
    by_laplace = any(each.code == Code.BY_LAPLACE for each in mle.notes)
    notes += [each for each in mode.notes if not (by_laplace and each.code == Code.BY_LAPLACE)]
    notes += quantity.notes
    mean, sd, mcse, ess, r_hat = np.full((5, *[1] * len(parameter.shape)), np.nan)
    quantiles, quantile_errors = np.full(3, np.nan), np.zeros(3)
    if marginal is not None:
        mean, sd, order = marginal.mean(), marginal.sd(), marginal.tail_order()
        mcse = quantity.mcse_mean()
        quantiles = interval.with_median(marginal, len(parameter.shape))
        notes.append(Note(name, order <= 1, quantity.lacks[0]))
        notes.append(Note(name, (order > 1) & (order <= 2), quantity.lacks[1]))
        if with_errors and marginal.is_sampled:
            quantile_errors = _quantile_errors(quantity, marginal, interval)
        if (lacking := np.isnan(quantiles[0])).any() and quantity.can_draw:
            drawn = SampledMarginal(quantity.draws)
            quantiles = np.where(lacking, interval.with_median(drawn, lacking.ndim), quantiles)
            if with_errors:
                quantile_errors = lacking * _quantile_errors(quantity, drawn, interval)
        elif lacking.any():
            notes.append(Note(name, lacking, Code.NO_INTERVAL))
        for note in (note for note in notes if note.code == Code.WIDTH_UNKNOWN):
            sd, quantiles[1:] = (np.where(note.where, np.nan, v) for v in (sd, quantiles[1:]))
        if quantity.can_draw and (check_exact or not quantity.is_exact):
            ess, r_hat = quantity.convergence.ess_bulk, quantity.convergence.r_hat
        if quantity.can_draw and not quantity.is_exact:
            notes += _sampling_notes(quantity)
    if parameter.role == Role.LATENT:
        is_mode = any(note.code == Code.BY_LAPLACE for note in notes)
        code = Code.CONDITIONAL_MODE if is_mode else Code.EMPIRICAL_BAYES
        notes.append(Note(name, ~np.isnan(mle.values) | ~np.isnan(mode.values), code))
    notes += uncomputed
    numbers = {
        "mle": mle.values,
        "mle_se": errors.values,
        "map": mode.values,
        "mean": mean,
        "sd": sd,
        **dict(zip(("median", *interval.names), quantiles, strict=True)),
        "map_gap": divide(mode.values - mean, sd),
        "mcse_mean": mcse,
        "ess_bulk": ess,
        "r_hat": r_hat,
    }
    if with_errors:
        numbers |= dict(zip(QUANTILE_ERRORS, quantile_errors, strict=True))
    zeros = np.zeros(parameter.shape)
    return {
        "parameter": np.array(parameter.labels, dtype=object),
        **{column: (values + zeros).ravel() for column, values in numbers.items()},
        "note": texts(notes, parameter.shape),
    }


def _quantile_errors(quantity: Quantity, marginal: Marginal, interval: Interval) -> Array:
    """The Monte Carlo errors of the median and the ends (Vehtari et al. 2021, section 4.4).

    The ends of a shortest interval converge more slowly, so theirs are doubled.
    """
    shape, size = quantity.parameter.shape, quantity.options.size
    ess: Any = len(marginal.draws) if isinstance(marginal, SampledMarginal) else np.inf
    if not quantity.is_exact:
        ess = np.fmin(quantity.convergence.ess, ess)
    errors = []
    for level in interval.levels:
        step = 3 * np.sqrt(level * (1 - level) / size)  # one level for all, as ``quantile`` needs
        low, high = max(level - step, 0), min(level + step, 1)
        slope = (marginal.quantile(high) - marginal.quantile(low)) / (high - low)
        factor = 2 if interval.kind == "hdi" and level != 0.5 else 1
        errors.append(np.broadcast_to(factor * slope * np.sqrt(level * (1 - level) / ess), shape))
    return np.array(errors)


def _sampling_notes(quantity: Quantity) -> list[Note]:
    faults = [(quantity.convergence.failed, "R-hat or ESS fails")]
    for sample in (each.posterior.require_sample() for each in quantity.solutions):
        faults.append((np.asarray(sample.divergences > 0), f"{sample.divergences} divergences"))
        faults += [
            (np.asarray(check.is_problem), f"{check.name} fails")
            for check in sample.trajectory_checks[1:]
        ]
    return [Note(quantity.key, where, Code.UNRELIABLE_DRAWS, fault) for where, fault in faults]


def rows_noted(solutions: Sequence[Solution], code: Code) -> Array:
    """Which rows of the table have a note with this code on their MAP or their posterior."""
    return np.concatenate(
        [
            noted(
                (*each.point("map").notes, *each.posterior.notes), [code], name, own.shape
            ).ravel()
            for each in solutions
            for name, own in each.problem.estimated.items()
        ]
    )
