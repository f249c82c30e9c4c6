"""A network's Gibbs sampler, against the prior's draws reweighted by enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special
from statsmodels.tools.numdiff import approx_hess

import bayesmodels as bm
from bayesmodels.errors import LimitError, UndefinedError
from bayesmodels.models.network import cases, problem

EDGES = [("a", "c"), ("b", "c"), ("c", "d")]
n = None
ROWS = [
    (0, 0, 0, 0),
    (1, 2, 1, 1),
    (1, 1, 1, 0),
    (n, 0, 1, 1),
    (n, n, 0, n),
    (0, n, n, 1),
    (n, n, n, 0),
    (1, 2, n, 1),
    (n, 1, n, n),
]
TABLE = pd.DataFrame(ROWS, columns=list("abcd"), dtype="Int64")
WHOLE, FRACTIONAL = [2, 1, 1, 3, 1, 2, 1, 4, 1], [2, 1, 0.5, 1.5, 0.4, 2.5, 0.7, 1.4, 1]


def probability(row, a, b, c, d):
    choices = [range(size) if n is x else [x] for x, size in zip(row, (2, 3, 2, 2), strict=True)]
    return sum(
        a[:, 0, i] * b[:, 0, j] * c[:, 3 * i + j, k] * d[:, k, m]
        for i, j, k, m in itertools.product(*choices)
    )


@pytest.mark.parametrize(
    ("weights", "most"),
    [(WHOLE, 1024), (WHOLE, 3), (WHOLE, 0), (FRACTIONAL, 1024)],
    ids=["by cluster", "both ways", "node by node", "fractional weights"],
)
def test_the_posterior_is_the_reweighted_prior(weights, most, rng, monkeypatch):
    monkeypatch.setattr(cases, "MAX_COMPLETIONS", most)
    fit = bm.BayesNetwork(EDGES, "Dirichlet(2)").fit(TABLE, weights=weights, random_seed=1)
    shapes = (1, 2), (1, 3), (6, 2), (2, 2)
    tables = [rng.dirichlet([2] * size, (150_000, rows)) for rows, size in shapes]
    shares = special.softmax(np.dot(weights, [np.log(probability(row, *tables)) for row in ROWS]))
    cells, draws = np.hstack([each.reshape(len(each), -1) for each in tables]), fit.idata.posterior
    ours = np.hstack([draws[f"p_{node}"].to_numpy().reshape(4000, -1) for node in "abcd"])
    np.testing.assert_allclose(ours.mean(axis=0), shares @ cells, atol=0.017)
    spread = np.sqrt(shares @ (cells - shares @ cells) ** 2)
    np.testing.assert_allclose(ours.std(axis=0), spread, rtol=0.07)
    joint = [shares @ probability((a, n, n, 1), *tables) for a in (0, 1)]
    assert fit.evidence_probability({"d": 1}) == pytest.approx(sum(joint), abs=0.012)
    new = pd.DataFrame({"a": [1], "b": [n], "c": [n], "d": [1]})
    assert fit.log_predictive(new)[0] == pytest.approx(np.log(joint[1]), abs=0.03)


def test_a_weight_that_rounds_to_nothing_still_counts(rng):
    table = pd.DataFrame({"a": [0, n], "b": [n, 1]}, dtype=pd.CategoricalDtype([0, 1]))
    model = bm.BayesNetwork([("a", "b")], "Dirichlet(0.3)")
    fit = model.fit(table, weights=[0.01, 0.49], random_seed=1)
    a, low, high = rng.beta(0.3, [[0.31], [0.3], [0.3]], (3, 200_000))
    chance = (1 - a) * low + a * high
    expected = np.average(chance, weights=chance**0.49)
    assert fit.evidence_probability({"b": 1}) == pytest.approx(expected, abs=0.02)
    draws = fit.solutions[0].posterior.draws  # no Dirichlet makes the two tables dependent
    ours = (draws["p_a"][:, 0, 1] - 0.5) * (draws["p_b"][:, 1, 1] - draws["p_b"][:, 0, 1])
    expected = np.average((a - 0.5) * (high - low), weights=chance**0.49)
    assert ours.mean() == pytest.approx(expected, abs=0.015)


def test_standard_errors_are_the_likelihoods_curvature():
    table = pd.DataFrame({"a": [0, 0, 1, 1, n, n], "b": [0, 1, 0, 1, 0, 1]}, dtype="Int64")
    counts = [20, 6, 5, 14, 4, 30]
    fit = bm.BayesNetwork([("a", "b")]).fit(table, weights=counts, draws=0)
    rows = fit.compare().loc[["p_a[1]", "p_b[a=0, 1]", "p_b[a=1, 1]"]]

    def log_likelihood(point):
        a, low, high = point
        cells = np.array([[(1 - a) * (1 - low), (1 - a) * low], [a * (1 - high), a * high]])
        return counts @ np.log(np.append(cells, cells.sum(axis=0)))

    spread = np.linalg.inv(-approx_hess(rows["mle"].to_numpy(), log_likelihood))
    np.testing.assert_allclose(rows["mle_se"] ** 2, np.diag(spread), rtol=1e-4)


def test_a_table_that_the_data_do_not_determine_has_no_standard_error():
    table = pd.DataFrame({"a": [0, 1, n, n], "b": [n, n, 0, 1]}, dtype="Int64")
    found = bm.BayesNetwork([("a", "b")]).fit(table, weights=[30, 10, 15, 25], draws=0).compare()
    assert found.loc["p_a[1]", "mle_se"] == pytest.approx(np.sqrt(0.25 * 0.75 / 40), rel=1e-4)
    assert found.filter(like="p_b", axis=0)["note"].str.contains("no clear peak").all()


def test_without_draws_a_query_has_only_its_plug_ins():
    fit = bm.BayesNetwork(EDGES, "Dirichlet(2)").fit(TABLE, draws=0)
    answer = fit.query("a", {"d": 1})
    assert answer["probability"].isna().all()
    assert answer["map"].sum() == pytest.approx(1)
    assert "draws=0" in answer["note"].iloc[0]
    with pytest.raises(UndefinedError, match="draws was 0"):
        fit.table("a")


def test_a_fractional_weight_on_too_many_gaps_is_refused(monkeypatch):
    monkeypatch.setattr(cases, "MAX_COMPLETIONS", 3)
    fit = bm.BayesNetwork(EDGES).fit(TABLE, weights=FRACTIONAL)
    with pytest.raises(LimitError, match="Round the weights"):
        fit.table("a")


@pytest.mark.filterwarnings("ignore::bayesmodels.errors.SamplingWarning")
def test_rows_beyond_em_still_have_a_posterior(monkeypatch):
    monkeypatch.setattr(cases, "MAX_COMPLETIONS", 0)
    monkeypatch.setattr(cases, "MAX_ELIMINATED", 100)
    monkeypatch.setattr(problem, "MAX_E_STEP", 100)
    fit = bm.BayesNetwork(EDGES).fit(TABLE, draws=50, random_seed=1)
    table = fit.compare()
    assert table["mean"].between(0, 1).all()
    assert table[["mle", "map"]].isna().all(axis=None)
    assert table["note"].str.contains("too many gaps for EM").all()
    assert fit.query("a", {"d": 1})["probability"].sum() == pytest.approx(1)
    assert "Only the chains were checked" in str(fit.diagnose())
