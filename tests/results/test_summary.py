"""The table for a paper."""

import math
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesmodels as bm
from bayesmodels.data.digits import chance_text, factor_text, interval_text, to_digits
from bayesmodels.results.selection import elements
from bayesmodels.results.summary import numbers_of
from bayesmodels.results.table import QUANTILE_ERRORS, Interval

ESTIMATE = "Median [95% interval]"


def test_a_study_prints_table_2_1_of_bayesian_data_analysis():
    priors = {size: f"Beta(mu=0.485, nu={size})" for size in (200, 20, 100)}
    fit = bm.Coin().fit(heads=437, trials=980)
    table = bm.sensitivity(fit, priors, below={"theta": 0.485}, null={"theta": 0.485}).summary()
    assert [*table.index] == [200, 20, 100]
    assert table["theta: median [95% interval]"].tolist() == [
        "0.453 [0.424, 0.481]",
        "0.447 [0.416, 0.478]",
        "0.450 [0.420, 0.479]",
    ]
    assert (
        table.loc[20, "Probability that theta < 0.485"]
        == f"{stats.beta.cdf(0.485, 446.7, 553.3):.3f}"
    )
    factor = stats.beta.pdf(0.485, 9.7, 10.3) / stats.beta.pdf(0.485, 446.7, 553.3)
    assert table.loc[20, "Bayes factor against theta = 0.485"] == f"{factor:.3g}"


def test_a_fit_has_a_row_for_each_parameter_in_the_models_order():
    fit = bm.TwoProportions("Normal(0, 0.35)").fit(heads=[27, 52], trials=[295, 307])
    table = fit.summary(below={"log_odds_ratio": 0}, null={"log_odds_ratio": 0})
    assert [*table.index] == [*fit.compare().index]
    assert table.loc["log_odds_ratio"].tolist()[1:] == ["-0.71 (0.25)", "-0.47", "0.992", "10.2"]
    assert table.iloc[1:, -2:].eq("").all(axis=None)
    assert [*fit.summary(var_names="baseline", below={"risk_ratio": 1}).index] == [
        "baseline",
        "risk_ratio",
    ]


def test_what_does_not_exist_is_a_dash_and_a_failed_prior_says_so():
    fit = bm.Coin("Jeffreys").fit(heads=0, trials=10)
    assert fit.summary().loc["theta", "MLE (standard error)":].tolist() == [
        "0.000 (boundary)",
        "\N{EN DASH}",
    ]
    with pytest.warns(bm.BayesModelsWarning, match="failed"):
        table = bm.sensitivity(fit, ["Flat", "LKJ(2)"]).summary()
    assert table.loc["LKJ(2)"].tolist() == ["\N{EN DASH}", "no fit"]


def sampled(seed, draws=1000):
    """By Gibbs, which compiles nothing."""
    values = np.random.default_rng(0).normal(size=(25, 2))
    values[:8, 1] = np.nan
    return bm.Gaussian("Jeffreys").fit(values, random_seed=seed, draws=draws)


def test_the_quantiles_errors_are_their_spread_over_seeds_and_no_digit_is_finer():
    fits = [sampled(seed, 300) for seed in range(16)]
    tables = [numbers_of(elements(fit.quantities), Interval()) for fit in fits]
    spread = np.std([each[["median", "eti95_lb", "eti95_ub"]] for each in tables], axis=0, ddof=1)
    stated = np.mean([each[list(QUANTILE_ERRORS)] for each in tables], axis=0)
    np.testing.assert_allclose(np.mean(stated / spread, axis=0), 1, atol=0.3)
    for table in (
        fits[0].summary(),
        bm.sensitivity(fits[0], [fits[0].model.prior]).summary(["mu", "cov"]).T,
    ):
        numbers = [re.findall(r"-?[\d.]+", text) for text in table.iloc[:, 0]]
        units = np.vectorize(lambda text: 10.0 ** Decimal(text).as_tuple().exponent)(numbers)
        assert np.all(units > spread)


def test_unreliable_draws_are_marked():
    with pytest.warns(bm.SamplingWarning):
        assert set(sampled(1, 10).summary()["Note"]) == {"the draws are unreliable"}


def test_a_saved_study_gives_the_same_summary(tmp_path):
    study = bm.sensitivity(sampled(1, 300), ["Jeffreys"], above={"mu[1]": 0})
    study.save(tmp_path / "study.nc")
    assert bm.load(tmp_path / "study.nc").summary().equals(study.summary())


def test_latex_and_markdown_keep_names_and_digits():
    fit = bm.Coin().fit(heads=6, trials=10)
    table = bm.sensitivity(fit, {"[a]_1 | 5% & $x$": "Flat"}, above={"theta": 0.5879}).summary()
    assert r"{[}a]\_1 \textbar{} 5\% \& \$x\$ & 0.59 [0.31, 0.83] & 0.501 \\" in table.to_latex()
    assert (
        r"median [95\% interval] & Probability that theta \textgreater{} 0.5879" in table.to_latex()
    )
    assert r"| [a]\_1 \| 5% \& \$x\$ " in table.iloc[:, :1].to_markdown()
    assert "| 0.60 " in fit.summary()[["MAP"]].to_markdown()


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (interval_text((299852.4, 299836.7, 299868.1)), "299852.4 [299836.7, 299868.1]"),
        (interval_text((52345, 41234, 63456)), "52300 [41200, 63500]"),
        (interval_text((3.21e-12, 2.1e-12, 4.4e-12)), "3.21e-12 [2.10e-12, 4.40e-12]"),
        (interval_text((-0.001, -1, 1)), "0.00 [-1.00, 1.00]"),
        (interval_text((2.71, 0.123, 14.4), (0.04, 0.02, 0.4)), "2.7 [0.1, 14]"),
        (interval_text((73.2, 56.3, 90.9), (0.1, 0.6, 0.3)), "73 [56, 91]"),
        (interval_text((2.136, 0.49, 3.8), (0.015, 0.051, 0.04)), "2.1 [0.5, 3.8]"),
        (interval_text((3.1, 1.41, 6.2), (0.02, 0.06, 0.2)), "3.1 [1.4, 6]"),
        (interval_text((10.9, 1.02, 34.97), (0.6, 9, 60)), "11 [1, 35]"),
        (interval_text((0.4, 0.006, 0.887), (0.1, 0.01, 0.2)), "0.4 [0.0, 0.9]"),
        (chance_text(0.99999), "> 0.999"),
        (chance_text(0.0), "< 0.001"),
        (chance_text(0.998, 0.002), "> 0.99"),
        (chance_text(0.9496, level=0.95), "0.9496"),
        (factor_text(math.log(0.444144)), "0.444"),
        (factor_text(math.log(9.999)), "10.0"),
        (factor_text(math.log(17.26), 0.02), "17"),
        (factor_text(1000), "1.97e+434"),
    ],
)
def test_digits(found, expected):
    assert found == expected


@given(st.floats(-1e12, 1e12), st.floats(1e-9, 1e9), st.floats(0, 1))
def test_a_number_is_right_to_its_last_digit(value, spread, share):
    error = share * spread
    assert abs(float(to_digits(value, spread, error)) - value) <= max(
        spread / 20, 10 * error, abs(value) * 1e-14
    ) * (1 + 1e-6)


@given(st.floats(-99, 99), st.floats(0.1, 10), st.floats(0.1, 10), st.integers(-8, 8), st.data())
def test_no_error_rounds_an_interval_out_of_shape(centre, below, above, power, data):
    values = np.array([centre, centre - below, centre + above]) * 10.0**power
    errors = np.array([data.draw(st.floats(0, 100)) for _ in values]) * 10.0**power
    shown = np.array(re.split(r" \[|, ", interval_text(tuple(values), tuple(errors))[:-1]), float)
    assert shown[1] <= shown[0] <= shown[2] > shown[1]
    assert (abs(shown - values) <= 0.501 * min(below, above) * 10.0**power).all()
