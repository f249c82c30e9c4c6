"""Bayes factors against a point null."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, Estimate, Parameters, as_batch
from bayesmodels.data.tables import labelled_numbers, vector
from bayesmodels.errors import OptionError, PriorError, UndefinedError, show
from bayesmodels.inference import selection
from bayesmodels.inference.fit import Fit
from bayesmodels.inference.solutions import ExactSolution, Solution
from bayesmodels.models.own.solution import GraphSolution
from bayesmodels.plots.studies import bayes_factor_curve
from bayesmodels.priors import Beta, Dirichlet, Flat, Jeffreys, PerParameter, Prior
from bayesmodels.priors.elicitation import widened
from bayesmodels.studies.subject import as_fit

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
            prior = _widened(self._solution, list(self._null), width)
            factor = _factor(_under(self._solution, prior), self._null)
            rows.append((repr(prior), float(factor), factor.standard_error, factor.log))
        columns = ["prior", "bayes_factor", "bayes_factor_se", "log_bayes_factor"]
        return pd.DataFrame(rows, pd.Index(widths, name="width"), columns)

    def plot(self, widths: Any = None) -> Any:
        return bayes_factor_curve(self.curve(widths), self.log)


def bayes_factor(fit: Any, null: Mapping[str, Any]) -> BayesFactor:
    """The evidence for the fit's model, over that for the null which fixes some parameters.

    The other parameters keep their prior, given the null. The result is exact under a conjugate
    prior, and otherwise has a Monte Carlo ``standard_error``.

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
    family, prior, evidence = solution.family, solution.prior, solution.evidence
    whole = not any(np.isnan(value).any() for value in null.values())
    places = [
        (name, tuple(index))
        for name, value in null.items()
        for index in np.argwhere(~np.isnan(value))
    ]
    if isinstance(solution, GraphSolution):
        log, error = evidence.over(solution.evidence_given(null))
    elif whole and null.keys() >= set(solution.parameters) - family.latent():
        point = as_batch(solution.fixed | null)
        log = evidence.log_value - float(
            family.log_likelihood(point, solution.observed.statistics)[0]
        )
        error = evidence.error
    elif len(places) == 1 and (ratio := _savage_dickey(solution, *places[0], null)) is not None:
        log, error = ratio, 0.0
    elif whole and isinstance(prior, PerParameter):
        fixed = {
            name: value.reshape([n for n in value.shape if n > 1]) for name, value in null.items()
        }
        log, error = evidence.over(_under(solution, prior.replace(**fixed)).evidence)
    else:
        raise UndefinedError(
            "This null fixes only part of a joint prior. Fix every parameter, or one element under "
            "a conjugate prior, or give each parameter its own prior."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        factor = BayesFactor(np.exp(log), np.exp(log) * error if error else 0.0)
    factor.log, factor._solution, factor._null = log, solution, null
    return factor


def _savage_dickey(
    solution: Solution, name: str, index: tuple[int, ...], null: Parameters
) -> float | None:
    """The prior's density at the null, over the posterior's."""
    if solution.closed_form is None or solution.closed_form.notes:
        return None
    value = null[name][index]
    before = solution.family.prior_curve(solution.prior, name, index, np.array([value]))
    after = solution.closed_form.marginals()[name].log_density(value)
    if before is None or after is None or not np.isfinite(before[0]):
        return None
    return float(before[0] - np.broadcast_to(after, null[name].shape)[index])


def _widened(solution: Solution, names: list[str], width: float) -> Prior:
    prior = solution.prior
    if isinstance(solution, GraphSolution):
        raise PriorError(
            "A prior inside a PyMC model cannot be widened. Use sensitivity with a prior_grid, "
            "whose table has log_evidence."
        )
    if isinstance(prior, PerParameter):
        return prior.replace(
            **{name: widened(prior[name], width) for name in names if name in prior}
        )
    if isinstance(prior, Flat | Jeffreys):
        shape = 1 if isinstance(prior, Flat) else 0.5
        prior = Beta(shape, shape) if names == ["theta"] else Dirichlet(shape)
    if "sigma" in names and "mu" not in names:
        raise PriorError(
            "A joint prior has no one width for sigma. Use sensitivity with a prior_grid."
        )
    return widened(prior, width)
