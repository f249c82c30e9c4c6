"""Bayes factors against a point null."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import Array, Estimate, Parameters, as_batch
from bayesmodels.data.tables import labelled_numbers, vector
from bayesmodels.engine.evidence import Evidence
from bayesmodels.engine.solution import ExactSolution, Solution
from bayesmodels.errors import LimitError, OptionError, PriorError, UndefinedError, show
from bayesmodels.models.pymc_model.solution import GraphSolution
from bayesmodels.models.shared import mixed_priors
from bayesmodels.priors import (
    NormalInverseGamma,
    NormalInverseWishart,
    PerParameter,
    Prior,
    as_prior,
)
from bayesmodels.results import selection
from bayesmodels.results.fit import Fit
from bayesmodels.studies.figures import bayes_factor_curve
from bayesmodels.studies.subject import as_fit

MAX_LOG_EVIDENCE = 1e11  # its rounding is then 1e-4 or so
WIDTHS = np.geomspace(1 / 16, 4, 25)


class BayesFactor(Estimate):
    """The evidence for the model over the null: a float, with ``log`` and ``standard_error``."""

    log: float
    _solution: Solution
    _null: Parameters

    def curve(self, widths: Any = None) -> pd.DataFrame:
        """The Bayes factor as the tested parameter's prior is made ``widths`` times as wide."""
        widths = WIDTHS if widths is None else vector(widths, "widths", rule="positive")
        rows = []
        for width in widths:
            prior = _widened(self._solution, self._null, width)
            factor = _factor(_under(self._solution, prior), self._null)
            rows.append((repr(prior), float(factor), factor.standard_error, factor.log))
        columns = ["prior", "bayes_factor", "bayes_factor_se", "log_bayes_factor"]
        return pd.DataFrame(rows, pd.Index(widths, name="width"), columns)

    def plot(self, widths: Any = None) -> Any:
        return bayes_factor_curve(self.curve(widths), self.log)


def bayes_factor(fit: Any, null: Mapping[str, Any]) -> BayesFactor:
    """The evidence for the fit's model, over that for the null which fixes some parameters.

    The other parameters keep their marginal prior; a conjugate mean keeps its prior given the
    spread. The result is exact under a conjugate prior, and otherwise has a Monte Carlo
    ``standard_error``.

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> round(bayes_factor(Coin().fit(heads=58, trials=100), null={"theta": 0.5}), 6)
    0.444145
    """
    return _factor(*_read_null(as_fit(fit), null))


def _read_null(fit: Fit, null: Any) -> tuple[Solution, Parameters]:
    """The part that the null speaks of, and its values, with NaN for elements that stay free."""
    if not isinstance(null, Mapping) or not null:
        raise OptionError(
            f"null must map parameters to values, as in {{'theta': 0.5}}, not {show(null)}."
        )
    solution, values = (
        selection.elements(fit.solutions, list(null)[:1])[0].solution,
        dict[str, Array](),
    )
    for name, given in null.items():
        found = selection.elements([solution], [name])
        axes = solution.family.axes()[found[0].parameter] if len(found) > 1 else ()
        numbers = labelled_numbers(given, axes, f"The null of {name}")
        if len(numbers) not in (1, len(found)):
            raise OptionError(
                f"{show(name)} has {len(found)} elements, but the null gives {len(numbers)}."
            )
        for each, number in zip(found, np.broadcast_to(numbers, len(found)), strict=True):
            lowest, highest = solution.family.range_of(each.parameter, each.index)
            if not lowest <= number <= highest or (
                number == 0 and each.parameter in ("sigma", "cov") and lowest == 0
            ):
                raise OptionError(
                    f"The null gives {each.label} {show(number)}, outside its range, {lowest:g} to "
                    f"{highest:g}."
                )
            values.setdefault(
                each.parameter, np.full(solution.family.shape(each.parameter), np.nan)
            )[each.index] = number
    for name, value in values.items():
        if name in solution.family.simplexes() and np.any(abs(value.sum(axis=-1) - 1) > 1e-6):
            raise OptionError(
                f"The null's probabilities sum to {value.sum(axis=-1).flat[0]:.8g}. Make them "
                "sum to 1."
            )
    return solution, values


def _under(solution: Solution, prior: Prior) -> Solution:
    """Enough of a solution to give its evidence; nothing is sampled."""
    observed = solution.observed
    return ExactSolution(
        observed, observed.family.resolve(prior, observed.statistics), solution.options
    )


def _factor(solution: Solution, null: Parameters) -> BayesFactor:
    if isinstance(solution, GraphSolution):
        log, error = solution.log_bayes_factor(null)
    else:
        log, error = _log_factor(solution, null)
    with np.errstate(over="ignore", invalid="ignore"):
        factor = BayesFactor(np.exp(log), np.exp(log) * error if error else 0.0)
    factor.log, factor._solution, factor._null = log, solution, null
    return factor


def _log_factor(solution: Solution, null: Parameters) -> tuple[float, float]:
    """With its standard error."""
    family, prior, evidence = solution.family, solution.prior, solution.evidence
    statistics = solution.observed.statistics
    whole = not any(np.isnan(value).any() for value in null.values())
    if mixed_priors.is_joint(prior):  # under the null, the components keep their prior weights
        parts = [_under(solution, each) for each in prior.comp_dists]
        evidences = [part.evidence.log_value - _log_factor(part, null)[0] for part in parts]
        errors = [part.evidence.error for part in parts]
        log, error = evidence.over(Evidence(special.logsumexp(evidences, b=prior.w), max(errors)))
    elif (closed := family.log_bayes_factor(prior, statistics, null)) is not None:
        log, error = closed, 0.0
    elif (ratio := _savage_dickey(solution, null)) is not None:
        return ratio, 0.0
    elif whole and null.keys() >= set(solution.parameters) - family.latent():
        point = as_batch(solution.fixed | null)
        log, error = evidence.over(Evidence(float(family.log_likelihood(point, statistics)[0])))
    elif whole and isinstance(prior, PerParameter | NormalInverseGamma | NormalInverseWishart):
        fixed = {
            name: value.reshape([n for n in value.shape if n > 1]) for name, value in null.items()
        }
        restricted = _under(solution, family.amended(prior, as_prior(fixed)))
        log, error = evidence.over(restricted.evidence)
    else:
        raise UndefinedError(
            "This null leaves part of the model free, and has no closed form here. Fix all of a "
            "parameter or all parameters; or under a conjugate prior, one element inside its range."
        )
    # What is left is the difference of two log evidences, which must not drown in their rounding.
    size = abs(evidence.log_value) + np.sum(np.abs(getattr(statistics, "constant", 0)))
    if size > MAX_LOG_EVIDENCE and size > 1e9 * abs(log):
        raise LimitError(
            f"This Bayes factor is a difference of log likelihoods, of {MAX_LOG_EVIDENCE:.0e} at "
            f"most in size, and these reach {size:.1e}. Test one element under a conjugate prior."
        )
    return log, error


def _savage_dickey(solution: Solution, null: Parameters) -> float | None:
    """The prior's density at the null over the posterior's, for one element or independent ones."""
    family, (name, values) = solution.family, next(iter(null.items()))
    if len(null) > 1 or solution.closed_form is None or solution.closed_form.notes:
        return None
    places = [tuple(index) for index in np.argwhere(~np.isnan(values))]
    if len(places) > 1 and family.independent_cells(solution.prior) != values.shape:
        return None
    before: list[Any] = [
        family.prior_curve(solution.prior, name, at, values[at][None]) for at in places
    ]
    after = solution.closed_form.marginals()[name].log_density(np.nan_to_num(values))
    if after is None or any(each is None or not np.isfinite(each[0]) for each in before):
        return None
    return float(np.sum(before) - np.broadcast_to(after, values.shape)[~np.isnan(values)].sum())


def _widened(solution: Solution, null: Parameters, width: float) -> Prior:
    if isinstance(solution, GraphSolution):
        raise PriorError(
            "A prior inside a PyMC model cannot be widened. Use sensitivity with a prior_grid, "
            "whose table has log_evidence."
        )
    return solution.family.widened(solution.prior, null, width)
