"""A formula at new rows, at parameters that are given, so that nothing is compiled."""

import bambi
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.errors import DataError, OptionError
from bayesmodels.models.pymc_model.fitted_rows import evaluated, log_densities

DATA = pd.DataFrame(
    {"x": [1, 2, 3, 6, 50], "ill": [0, 1, 1, 0, 1], "y": [2.0, 1, 4, 3, np.nan], "g": list("aabbb")}
)
DATA["single"], DATA["small"] = DATA["x"].astype("float32") / 7, DATA["x"].astype("int16")
DATA["grade"] = pd.Categorical(["lo", "mid", "hi", "lo", "hi"], ["lo", "mid", "hi"], ordered=True)


def at(formula, new, is_observed=False):
    """The graph for the new rows, and its parameters. An intercept is 0, and all else 1."""
    model = bm.from_bambi(bambi.Model(formula, DATA, dropna=True))
    rows = model.new_data.rows(pd.DataFrame(new), None, is_observed)
    free = rows.free.items()
    return rows, {v: np.full(shape, float(name != "Intercept")) for name, (v, shape) in free}


@pytest.mark.parametrize(
    ("term", "new", "expected"),
    [
        ("binary(ill)", {"ill": [1, 1]}, [0, 0]),
        ("binary(ill, 1)", {"ill": [0, 0]}, [0, 0]),
        ("center(x)", {"x": [10, 20.5]}, [7, 17.5]),
        ("I(x - np.max(x))", {"x": [1, 2]}, [-5, -4]),
        ("C(ill):np.log(x)", {"ill": [1.0, 0], "x": [1, 4]}, [0, np.log(4)]),
        ("np.log(single)", {"single": [1, 4.0]}, [0, np.log(4)]),
        ("np.log(small)", {"small": [1, 4]}, [0, np.log(4)]),
        ("I(grade > 'lo')", {"grade": ["hi", "lo"]}, [1, 0]),
        ("C(g)", {"g": pd.Categorical(["b", "b"])}, [1, 1]),
    ],
)
def test_a_term_keeps_the_meaning_that_it_was_fitted_with(term, new, expected):
    rows, values = at(f"y ~ {term}", new)
    np.testing.assert_allclose(evaluated([rows.variable.owner.inputs[2]], values)[0], expected)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(x - np.mean(x))",
        "y ~ np.cumsum(x)",
        "y ~ np.cumsum(x < 9)",
        "y ~ (0 + I(x * np.std(x))|g)",
        "y ~ (1|I(x > np.median(x)))",
        "I(y - np.mean(y)) ~ x",
    ],
)
def test_a_term_that_new_rows_would_change_is_refused(formula):
    with pytest.raises(DataError, match="made from several rows together"):
        at(formula, {"x": [10, 20], "g": "a", "y": 9.0}, is_observed=True)


@pytest.mark.filterwarnings("ignore:invalid value")  # as Bambi scales its default priors
def test_an_outcome_that_is_truncated_on_one_side_is_scored():
    priors = {name: bambi.Prior("Normal", mu=0, sigma=1) for name in ("Intercept", "x")}
    priors["sigma"] = bambi.Prior("HalfNormal", sigma=1)
    model = bambi.Model("truncated(y, lb=0.5) ~ x", DATA, priors=priors, dropna=True)
    rows = bm.from_bambi(model).new_data.rows(DATA[:2], None, True)
    values = {v: np.ones(shape) for v, shape in rows.free.values()}
    expected = stats.truncnorm.logpdf([2, 1], [-1.5, -2.5], np.inf, [2, 3])
    np.testing.assert_allclose(log_densities(rows.variable, rows.observed, values), expected)


@pytest.mark.parametrize("gaps", [[], [0]])
def test_formulas_that_lose_different_rows_are_refused(gaps):
    table = DATA.assign(z=DATA["x"].mask(DATA.index.isin(gaps)))
    model = bambi.Model(bambi.Formula("y ~ x", "sigma ~ z"), table, dropna=True)
    with pytest.raises(DataError, match=r"dropna\(subset=\['x', 'y', 'z'\]\)"):
        bm.from_bambi(model)


def test_a_slash_in_a_term_is_named():
    with pytest.raises(OptionError, match=r"no slash in a name, as in 'I\(x / 10\)'"):
        at("y ~ I(x / 10)", {"x": [1]})
