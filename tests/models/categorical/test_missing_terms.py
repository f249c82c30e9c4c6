"""Counts with missing cells, against a grid over the simplex."""

import numpy as np
import pytest
from scipy import special
from statsmodels.tools.numdiff import approx_hess

import bayesmodels as bm

n = np.nan
COUNTS = np.array([[3, 1, 2], [9, 2, n], [n, 4, 7], [6, n, 1], [5, 0, n]])


def log_likelihood(p, rows, weights):
    shares = np.log(p @ ~np.isnan(rows).T)
    return (np.log(p) @ np.nan_to_num(rows).T - shares * np.nansum(rows, axis=1)) @ weights


@pytest.mark.parametrize("weights", [[1, 1, 1, 1, 1], [0.5, 2, 0.25, 1.5, 3]])
def test_the_posterior_and_the_predictive_are_the_grids(weights):
    model = bm.BayesClassifier(families="multinomial", prior="Dirichlet(2)", random_state=1)
    fit = model.fit([*COUNTS, [1, 1, 1]], [0] * 5 + [1], [*weights, 1]).fit_
    a, b = np.meshgrid(*[(np.arange(300) + 0.3) / 300] * 2)
    p = np.column_stack([a.ravel(), b.ravel(), 1 - (a + b).ravel()])[(a + b).ravel() < 1]
    shares = special.softmax(log_likelihood(p, COUNTS, weights) + np.log(p).sum(axis=1))
    table = fit.compare().iloc[:3]
    assert fit.method == "gibbs"
    np.testing.assert_allclose(table["mean"], shares @ p, atol=0.006)
    np.testing.assert_allclose(table["sd"], np.sqrt(shares @ (p - shares @ p) ** 2), rtol=0.05)
    expected = np.log(shares @ (3 * p[:, 0] ** 2 * p[:, 2]))
    assert fit.log_predictive([[2, 0, 1]], groups=0)[0] == pytest.approx(expected, abs=0.02)

    hessian = approx_hess(
        table["mle"].to_numpy()[:2],
        lambda x: log_likelihood(np.append(x, 1 - x.sum()), COUNTS, weights),
    )
    spread = np.linalg.inv(-hessian)
    np.testing.assert_allclose(table["mle_se"] ** 2, [*np.diag(spread), spread.sum()], rtol=1e-4)
