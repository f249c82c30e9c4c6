"""Bayes factors against a point null."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmodels.arrays import Estimate, Parameters
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.data.tables import vector
from bayesmodels.results.fit import Fit
from bayesmodels.results.nulls import log_factor, read_null, tested_part
from bayesmodels.studies.figures import bayes_factor_curve
from bayesmodels.studies.subject import FitLike, as_fit
from bayesmodels.types import NumbersLike, ParameterValues

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTHS = np.geomspace(1 / 16, 4, 25)


class BayesFactor(Estimate):
    """The result of ``bayes_factor``: a float, which is below 1 if the data favour the null.

    Attributes
    ----------
    log : float
        Its natural logarithm, which stays finite where the factor overflows.
    standard_error : float
        Its Monte Carlo error, which is 0 if it is exact.
    """

    log: float
    _problem: Problem
    _null: Parameters
    _options: Options

    def curve(self, widths: NumbersLike | None = None) -> pd.DataFrame:
        """Compute the Bayes factor as the tested parameter's prior is made narrower and wider.

        Parameters
        ----------
        widths : array_like of shape (points,), optional
            Multiples of the prior's own spread. By default 25, from 1/16 to 4.

        Returns
        -------
        DataFrame
            By ``width``: the ``prior``, ``bayes_factor``, ``bayes_factor_se`` and
            ``log_bayes_factor``.
        """
        widths = WIDTHS if widths is None else vector(widths, "widths", rule="positive")
        problem = self._problem
        rows = []
        for width in widths:
            prior = problem.widened(self._null, width)
            factor = _factor(problem.with_prior(prior), self._null, self._options)
            rows.append((repr(prior), float(factor), factor.standard_error, factor.log))
        columns = ["prior", "bayes_factor", "bayes_factor_se", "log_bayes_factor"]
        return pd.DataFrame(rows, pd.Index(widths, name="width"), columns)

    def plot(self, widths: NumbersLike | None = None) -> "Figure":
        """Draw the Bayes factor against the prior's width.

        Parameters
        ----------
        widths : array_like of shape (points,), optional
            As in ``curve``.

        Returns
        -------
        matplotlib.figure.Figure
            The curve, with the fit's own prior marked.
        """
        return bayes_factor_curve(self.curve(widths), self.log)


def bayes_factor(fit: FitLike, null: ParameterValues) -> BayesFactor:
    """Compute the evidence for a fit's model, over that for a null which fixes some parameters.

    Under the null, the other parameters keep their marginal prior; a conjugate mean keeps its prior
    given the spread.

    Parameters
    ----------
    fit : Fit or fitted BayesClassifier
        What the null tests needs a proper prior. The other parameters may have improper ones, which
        both hypotheses share.
    null : dict
        ``{parameter or element: value}``, such as ``{"theta": 0.5}``. The value may lie on the edge
        of its range, as in ``{"tau": 0}``.

    Returns
    -------
    BayesFactor
        A float with ``log``, ``standard_error``, ``curve`` and ``plot``. It is exact under a
        conjugate prior or by quadrature, and otherwise a Monte Carlo estimate.

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> round(bayes_factor(Coin().fit(heads=58, trials=100), null={"theta": 0.5}), 6)
    0.444145
    """
    fit = as_fit(fit)
    return factor_of(fit, read_null(fit.solutions, fit.derived, null))


def factor_of(fit: Fit, null: Parameters) -> BayesFactor:
    """Against a null that ``read_null`` gave, for this fit or one under another prior."""
    solution, values = tested_part(fit.solutions, null)
    return _factor(solution.problem, values, solution.options)


def _factor(problem: Problem, null: Parameters, options: Options) -> BayesFactor:
    log, error = log_factor(problem, null, options)
    with np.errstate(over="ignore", invalid="ignore"):
        factor = BayesFactor(np.exp(log), np.exp(log) * error if error else 0.0)
    factor.log = log
    factor._problem = problem
    factor._null = null
    factor._options = options
    return factor
