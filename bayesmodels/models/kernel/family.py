"""Kernel density estimates on SciPy's ``gaussian_kde``. They have no parameters and no prior.

The kernel's covariance is ``factor ** 2`` times the data's (divisor n - 1), so it follows their
scale. For n rows in d columns, Scott's factor is ``n ** (-1 / (d + 4))`` and Silverman's is
``(n * (d + 2) / 4) ** (-1 / (d + 4))``. Weights count as repeated rows.
"""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from scipy import stats

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.closed_form import ClosedForm
from bayesmodels.core.estimates import Point
from bayesmodels.core.family import ALL_GROUPS, Family, Groups
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.observed import Observed
from bayesmodels.core.parameters import Parameter
from bayesmodels.core.protocols import DirectMLE
from bayesmodels.core.row_problem import RowProblem
from bayesmodels.data.labels import NO_GROUPS, Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import OptionError, PriorError, UndefinedError, show, suggestion
from bayesmodels.models.gaussian.covariance import Matrices, inverse_factor
from bayesmodels.models.gaussian.estimates import degeneracies
from bayesmodels.models.gaussian.moments import weighted_scatter
from bayesmodels.models.kernel.bandwidth import leave_one_out_factor
from bayesmodels.priors import Flat, Prior

RULES = ("scott", "silverman", "loo")


def check_bandwidth(bandwidth: Any) -> None:
    is_width = (
        isinstance(bandwidth, numbers.Real)
        and not isinstance(bandwidth, bool)
        and 0 < float(bandwidth) < np.inf
    )
    if not is_width and not (isinstance(bandwidth, str) and bandwidth in RULES):
        raise OptionError(
            f"bandwidth must be a positive number or a rule, not {show(bandwidth)}. "
            f"{suggestion(bandwidth, RULES)}"
        )


class FixedFactorKDE(stats.gaussian_kde):
    """Given its factor as a number, SciPy's own class holds a lambda, and cannot be pickled."""

    def __init__(self, points: Array, factor: float, weights: Array) -> None:
        self.fixed_factor = factor
        super().__init__(points, weights=weights)

    def covariance_factor(self) -> float:
        return self.fixed_factor


@dataclass(frozen=True, eq=False)
class Kernels:
    """The estimate from complete rows, held in standardised columns."""

    centre: Array
    unit: Array
    estimate: Any

    @classmethod
    def of(cls, rows: Rows, bandwidth: Any, columns: Axis, inside: str = "") -> "Kernels":
        rows = rows[~np.isnan(rows.values).any(axis=1) & (rows.weights > 0)]
        (count, centre, scatter), size = weighted_scatter(rows.values, rows.weight), len(columns)
        reasons = degeneracies(Matrices(), scatter[None], np.array([[count]]), NO_GROUPS, columns)
        if reasons or count <= 1:
            reason = (
                reasons[0][1] if reasons else f"the weights sum to {count:g}, and they count rows"
            )
            raise UndefinedError(
                f"There is no kernel density{inside}: {reason}. Add complete rows, or leave out "
                "a column."
            )
        unit = np.sqrt(np.diagonal(scatter) / (count - 1))
        standard, covariance = (
            (rows.values - centre) / unit,
            scatter / (count - 1) / unit / unit[:, None],
        )
        if not isinstance(bandwidth, str) and size > 1:
            raise OptionError(
                f"A bandwidth of {bandwidth} has units, so it suits one column only. Use a rule, "
                "such as 'scott'."
            )
        factor = (count * ((size + 2) / 4 if bandwidth == "silverman" else 1)) ** (-1 / (size + 4))
        if bandwidth == "loo":
            factor = leave_one_out_factor(standard @ inverse_factor(covariance).T, rows.weights)
        factor = factor if isinstance(bandwidth, str) else bandwidth / unit[0]
        # SciPy's covariance takes weights for reliabilities; this turns its divisor into n - 1.
        ratio = (count - rows.weights @ rows.weights / count) / (count - 1)
        return cls(
            centre,
            unit,
            FixedFactorKDE(standard.T, float(factor * np.sqrt(ratio)), rows.weights),
        )

    @property
    def covariance(self) -> Array:
        return np.asarray(self.estimate.covariance * self.unit * self.unit[:, None])

    def log_density(self, values: Array) -> Array:
        """Missing cells are marginalised."""
        standard, result = (values - self.centre) / self.unit, np.zeros(len(values))
        patterns, pattern_of = np.unique(~np.isnan(standard), axis=0, return_inverse=True)
        for number, seen in enumerate(patterns):
            if seen.any():
                estimate, members = (
                    self.estimate if seen.all() else self.estimate.marginal(np.flatnonzero(seen)),
                    pattern_of.ravel() == number,
                )
                logs = estimate.logpdf(np.clip(standard[members][:, seen], -1e100, 1e100).T)
                result[members] = logs - np.log(self.unit[seen]).sum()
        return result


@dataclass(frozen=True, eq=False)
class KernelPosterior(ClosedForm):
    family: "KernelFamily"
    rows: Rows

    @cached_property
    def parts(self) -> list[tuple[int, list[int], Kernels]]:
        """Each group's estimate for each set of columns that are smoothed together."""
        family, positions = self.family, list(range(len(self.family.columns)))
        return [
            (
                group,
                own,
                Kernels.of(
                    Rows(rows.values[:, own], None, rows.weight), family.bandwidth, columns, inside
                ),
            )
            for group, label in enumerate(family.groups.labels)
            for rows, inside in [(self.rows[self.rows.groups == group], f" for {show(label)}")]
            for own in ([positions] if family.joint else [[each] for each in positions])
            for columns in [Axis("column", tuple(family.columns.labels[each] for each in own))]
        ]

    def log_predictive(self, rows: Rows, groups: Groups = ALL_GROUPS) -> Array:
        result = np.zeros((len(rows), len(self.family.groups)))
        for group, own, kernels in self.parts:
            result[:, group] += kernels.log_density(rows.values[:, own])
        return result[:, groups]

    def marginals(self) -> dict[str, Marginal]:
        return {}

    def mode(self) -> Point:
        return Point({})

    def sample(self, size: int, rng: np.random.Generator) -> Parameters:
        return {}

    def log_evidence(self) -> None:
        return None


def _has_no_parameters(*arguments: Any, **named: Any) -> NoReturn:
    raise UndefinedError(
        "A kernel density has no parameters, so no draws and no graph. Use families='mixture'."
    )


@dataclass(frozen=True)
class KernelFamily(Family):
    """A classifier's smoothed columns: ``joint``, or each on its own."""

    bandwidth: Any = "scott"
    joint: bool = True

    def declare_parameters(self) -> dict[str, Parameter]:
        return {}

    def problem(self, observed: Observed, prior: Prior | None) -> "KernelProblem":
        return KernelProblem(observed, prior)

    log_density = simulate = _has_no_parameters


class KernelProblem(RowProblem[KernelFamily, Rows], DirectMLE):
    """With nothing to estimate, its one result is the density of new rows."""

    def resolve(self, prior: Prior | None) -> Prior:
        if prior is not None and not isinstance(prior, Flat):
            raise PriorError(f"A kernel density takes no prior, but it got {show(prior)}.")
        return Flat()

    @property
    def is_proper(self) -> bool:
        return False

    def log_prior(self, batch: Parameters) -> Parameters:
        return {}

    def direct_mle(self) -> Point:
        return Point({})

    @cached_property
    def closed_form(self) -> ClosedForm:
        return KernelPosterior(self.family, self.statistics)

    sample_prior = starts = target = add_to_model = _has_no_parameters
