"""How strong a prior is, and how strong a sceptic's would have to be."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial
from typing import cast

import numpy as np
import pandas as pd
from scipy import optimize

from bayesmodels.arrays import Array, Estimate, Parameters
from bayesmodels.core.parameters import Role
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import PriorWorth, Sceptic, Strength
from bayesmodels.errors import OptionError, PriorError, UndefinedError, check_probability, show
from bayesmodels.priors import (
    Beta,
    Dirichlet,
    Gamma,
    Normal,
    PerParameter,
    Prior,
    PriorLike,
    as_prior,
)
from bayesmodels.results import selection
from bayesmodels.results.fit import Fit
from bayesmodels.results.quantities import Element, Quantity, model_parameters
from bayesmodels.results.selection import describe_claim
from bayesmodels.studies.crossings import Crossing, Search
from bayesmodels.studies.grids import Template
from bayesmodels.studies.subject import FitLike, as_fit, refit


class TippingPoint(Estimate):
    """The result of ``tipping_point``: a prior's strength, or the value of its free name.

    A strength is infinite if no prior of that mean overturns the claim, and 0 if the claim fails
    even under the weakest. A free name's value is NaN unless there is exactly one crossing.

    Attributes
    ----------
    prior : Prior or None
        The prior at that point; None if there is no such point.
    crossings : tuple of float
        Every value of a free name at which the claim's probability crosses the level.
    message : str
        The result in words.
    standard_error : float
        Its Monte Carlo error, which is 0 unless the probabilities come from draws. Where they do,
        it is NaN for a strength of 0 or infinity.
    """

    prior: Prior | None
    message: str
    crossings: tuple[float, ...] = ()

    def __new__(
        cls, value: float, prior: Prior | None = None, message: str = "", standard_error: float = 0
    ) -> "TippingPoint":
        point = cast(TippingPoint, super().__new__(cls, value, standard_error))
        point.prior, point.message = prior, message
        return point


def tipping_point(
    fit: FitLike,
    parameter: str,
    *,
    above: float | None = None,
    below: float | None = None,
    level: float = 0.95,
    prior_mean: float | None = None,
    prior: str | Mapping[str, object] | None = None,
) -> TippingPoint:
    """Find the prior at which a claim's probability falls to ``level``.

    With ``prior``, it solves for the one name that is left free there. Otherwise a sceptic's prior
    takes the place of the parameter's own, and the result is its strength: its worth in
    observations, or for a rate in units of exposure.

    Parameters
    ----------
    fit : Fit or fitted BayesClassifier
        The fit that supports the claim.
    parameter : str
        One element, such as ``"theta"`` or ``"mu[mass]"``; with ``prior``, a derived one too.
    above, below : float, optional
        The claim: that the element lies above the one and below the other. Give one or both.
    level : float, default 0.95
        The posterior probability that the claim needs.
    prior_mean : float, optional
        The value that the sceptic expects. By default the claim's threshold; a claim with two sides
        needs it.
    prior : str or dict, optional
        A prior's text with one name in the place of a number, such as
        ``{"log_odds_ratio": "Normal(0, sd)"}``. What it leaves out keeps the fit's.

    Returns
    -------
    TippingPoint
        A float, with a ``message``, a ``standard_error`` and the sceptic's ``prior``.

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> round(tipping_point(Coin().fit(heads=437, trials=980), "theta", below=0.485), 2)
    1194.62
    >>> fit = Coin().fit(heads=9, trials=10)
    >>> tipping_point(fit, "theta", above=0.5, prior="Beta(a, a)").message
    'P(theta > 0.5) \u2265 0.95 holds for a below 7.46746, and fails above it.'
    """
    fit = as_fit(fit)
    level = check_probability("level", level)
    selection.check_claim(above, below)
    element = selection.one_element(fit.quantities, parameter)
    claim = (
        f"P({describe_claim(element.label, above, below)}) \N{GREATER-THAN OR EQUAL TO} {level:g}"
    )

    under = lru_cache(1)(partial(refit, fit, exact_if_possible=True, warns=True))

    def lean(whole: Prior | None) -> float:
        middle = (cast(float, above) + cast(float, below)) / 2
        return float(under(whole).probability(element.label, below=middle)) - 0.5

    def chance_under(whole: Prior | None) -> Estimate:
        found = under(whole).probability(element.label, above=above, below=below)
        if found.standard_error and min(level, 1 - level) * fit.options.size < 1:
            raise OptionError(
                f"{fit.options.size:,} draws cannot tell a probability from level={level:.10g}. "
                "Fit with more draws, or use a less extreme level."
            )
        return cast(Estimate, found)

    if prior is not None:
        if prior_mean is not None:
            raise OptionError("prior_mean is for the standard sceptic. Leave it out beside prior=.")
        has_two_sides = above is not None and below is not None and np.isfinite(below - above)
        search = Search(
            fit, Template.of(prior), chance_under, lean if has_two_sides else None, level
        )
        return _solved(search, claim)
    if prior_mean is None and above is not None and below is not None:
        raise OptionError(
            "A claim with two sides needs prior_mean, the value that the sceptic expects."
        )
    mean = next(value for value in (prior_mean, above, below) if value is not None)
    selection.check_claim(mean, None)
    lowest, highest = element.bounds
    if not lowest < mean < highest:
        raise OptionError(
            f"prior_mean must lie between {lowest:g} and {highest:g}, not {show(mean)}."
        )

    @cache
    def chance(log_strength: float) -> Estimate:
        return chance_under(_sceptic(fit, element, mean, float(np.exp(log_strength))))

    problem, own = element.quantity.solutions[0].problem, None
    if isinstance(problem, Sceptic) and element.key in problem.parameters:
        own = problem.sceptic_strength(element.index, mean)
    unit, *sizes = own or Strength("observations", 1, fit.n_observations or 1)
    least, most = np.log(sorted(sizes))
    weakest = _sceptic(fit, element, mean, float(np.exp(least)))
    exact = under(weakest).method == "exact"
    steps = np.arange(least - 20, most + 32, 0.25) if exact else np.arange(least - 6, most + 14)
    failing = next((index for index, step in enumerate(steps) if chance(step) < level), None)
    sampled = chance(steps[-1 if failing is None else failing]).standard_error > 0
    if failing is None:
        message = f"No prior of mean {mean:.10g} overturns {claim}."
        return TippingPoint(np.inf, None, message, np.nan if sampled else 0)
    if failing == 0:
        message = f"{claim} fails even under the weakest prior of mean {mean:.10g}."
        return TippingPoint(0.0, None, message, np.nan if sampled else 0)
    weaker, stronger = steps[failing - 1], steps[failing]
    found = optimize.brentq(
        lambda step: chance(step) - level, weaker, stronger, xtol=0.02 if sampled else 1e-12
    )
    strength = float(np.exp(found))
    if sampled:  # the delta method, with the slope over a step that is long beside the noise
        fall = chance(found - 0.5) - chance(found + 0.5)
        error = strength * chance(found).standard_error / fall if fall > 0 else np.inf
        worth = f"about {strength:.2g} {unit} (from draws, with a standard error of {error:.2g})"
    else:
        error, worth = 0.0, f"{strength:.6g} {unit}"
    message = f"{claim} holds up to a prior of mean {mean:.10g} that is worth {worth}."
    return TippingPoint(strength, _sceptic(fit, element, mean, strength), message, error)


def _solved(search: Search, claim: str) -> TippingPoint:
    """For the name that is left free in the user's prior."""
    name, found, span = search.template.name, search.crossings(), search.describe_span()
    if len(found) == 1:
        value, error, holds_above, _ = found[0]
        sides = ("above", "below") if holds_above else ("below", "above")
        message = (
            f"{claim} holds for {name} {sides[0]} {_written(found[0])}, and fails {sides[1]} it."
        )
        point = TippingPoint(value, search.prior_at(value), message, error)
    elif found:
        places = ", ".join(map(_written, found))
        first = "fails" if found[0].holds_above else "holds"
        message = (
            f"There is more than one crossing: {claim} {first} below the first of {name} = "
            f"{places}, and changes at each."
        )
        point = TippingPoint(np.nan, None, message, np.nan)
    else:
        message = f"There is no crossing: {claim} {search.describe_verdict()} {span}."
        point = TippingPoint(np.nan, None, message, np.nan)
    point.crossings = tuple(each.value for each in found)
    point.message += search.describe_failures()
    return point


def _written(crossing: Crossing) -> str:
    value, error, _, bracket = crossing
    if not error:
        return f"{value:.{min(6 + int(np.log10(abs(value) / bracket + 1)), 15)}g}"
    digits = int(np.clip(np.log10(abs(value) / error + 1) + 2, 2, 15))
    return f"{value:.{digits}g} (from draws, with a standard error of {error:.2g})"


def _sceptic(fit: Fit, element: Element[Quantity], mean: float, strength: float) -> Prior:
    """The sceptic's whole prior at one strength.

    It is conjugate if the family allows; else normal, with one row's variance over ``strength``.
    """
    problem, key = fit.problems[0], element.key
    if len(fit.solutions) == 1 and key in problem.parameters:
        if isinstance(problem, Sceptic) and (
            own := problem.sceptic(key, element.index, mean, strength)
        ):
            return own
        is_free = element.parameter.role == Role.FREE
        if isinstance(problem.prior, PerParameter) and element.parameter.size == 1 and is_free:
            error = element.pick(fit.solutions[0].point("mle").errors.get(key, np.nan))
            error = error if error > 0 else float(np.std(element.draws))
            normal = Normal(mean, error * np.sqrt(fit.n_observations / strength))
            return problem.prior.replace(**{key: normal})
    raise UndefinedError(
        f"There is no standard sceptic's prior for {element.label} in this model. Give your own "
        "with one name left free, as in prior={'mu': 'Normal(0, sd)'}."
    )


def prior_worth(subject: FitLike | PriorLike) -> float | Array | pd.Series:
    """Express a prior's strength as a number of observations.

    It is ``alpha + beta`` for a Beta, the sum for a Dirichlet, ``beta`` for a Gamma (in units of
    exposure), ``kappa`` for a Gaussian's mean, and ``nu`` or ``2 * alpha`` for its spread.

    Parameters
    ----------
    subject : Fit, fitted BayesClassifier or prior
        A fit; or a Beta, a Gamma, or a Dirichlet with a value for each category.

    Returns
    -------
    float, ndarray or Series
        For a prior, a number, or an array if it holds several distributions. For a fit, a Series by
        element, in which another prior counts as the conjugate one of the same mean and variance,
        and is NaN if there is none.

    Examples
    --------
    >>> prior_worth("Beta(2, 8)")
    10.0
    """
    if not isinstance(getattr(subject, "fit_", subject), Fit):
        match prior := as_prior(cast(PriorLike, subject)):
            case Beta():
                return prior.alpha + prior.beta
            case Gamma():
                return prior.beta
            case Dirichlet() if np.ndim(prior.a):
                return prior.a.sum(axis=-1)
        raise PriorError(
            f"The worth of {show(prior)} depends on the model. Pass a fit that uses it."
        )
    solutions = as_fit(subject).solutions
    problems = (each.problem for each in solutions)
    worths: dict[Problem, Parameters] = {
        each: each.worth() for each in problems if isinstance(each, PriorWorth)
    }
    found = selection.elements(model_parameters(solutions))
    values = [e.pick(worths.get(e.quantity.solution.problem, {}).get(e.key, np.nan)) for e in found]
    return pd.Series(
        values, pd.Index([each.label for each in found], name="parameter"), name="worth"
    )
