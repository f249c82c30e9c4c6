import numpy as np
import pytest
from scipy import integrate, stats

import bayesmodels as bm
from bayesmodels.errors import DataError, OptionError


def test_a_two_arm_trial():
    fit = bm.Coin().fit(heads=[28, 17], trials=[50, 48], groups=["treated", "control"])
    row = fit.contrast("theta", rope=(-0.05, 0.05)).loc["theta[treated] - theta[control]"]
    treated, control = stats.beta(29, 23), stats.beta(18, 32)

    def below(shifted):
        return integrate.quad(lambda t: control.pdf(t) * treated.cdf(shifted(t)), 0, 1)[0]

    assert row["p_greater"] == pytest.approx(1 - below(lambda t: t), abs=1e-8)
    assert row["p_rope"] == pytest.approx(
        below(lambda t: t + 0.05) - below(lambda t: t - 0.05), abs=1e-8
    )
    assert below(lambda t: t + row["eti95_lb"]) == pytest.approx(0.025, abs=1e-8)
    assert (row["mle"], row["mean"]) == pytest.approx(
        (28 / 50 - 17 / 48, treated.mean() - control.mean())
    )
    ratio = fit.contrast("theta", "treated", "control", kind="ratio").iloc[0]
    assert below(lambda t: t * ratio["median"]) == pytest.approx(0.5, abs=1e-8)
    assert fit.contrast("theta", kind="odds_ratio")["mle"].item() == pytest.approx(
        stats.fisher_exact([[28, 22], [17, 31]]).statistic
    )
    with pytest.raises(DataError, match="Did you mean 'control'"):
        fit.contrast("theta", "treated", "Control")


def test_dependent_groups_are_contrasted_from_draws(rng):
    values, groups = rng.normal(size=20) + np.repeat([0.8, 0], 10), np.repeat(["a", "b"], 10)
    fit = bm.Gaussian(covariance="shared").fit(values, groups=groups, draws=20_000, random_seed=1)
    expected = stats.ttest_ind(values[:10], values[10:], alternative="less")
    assert fit.contrast("mu")["p_greater"].item() == pytest.approx(expected.pvalue, abs=0.004)
    with pytest.raises(OptionError, match="positive"):
        fit.contrast("mu", kind="ratio")


@pytest.mark.parametrize(
    ("prior", "parts"),
    [
        (
            "[Normal(0.3, 0.001), Normal(0.7, 0.05)]",
            [stats.norm(0.3, 0.001), stats.norm(0.7, 0.05)],
        ),
        ("[Beta(300, 700), Beta(70, 30)]", [stats.beta(300, 700), stats.beta(70, 30)]),
    ],
)
def test_a_difference_between_posteriors_of_two_peaks(prior, parts):
    fit = bm.Coin(f"Mixture([0.5, 0.5], {prior})").fit(heads=[6, 5], trials=[10, 12], groups=[0, 1])
    row, theta = fit.contrast("theta").iloc[0], np.linspace(0, 1, 1_000_001)
    density = sum(each.pdf(theta) for each in parts)
    first, second = (density * stats.binom.pmf(k, n, theta) for k, n in [(6, 10), (5, 12)])
    second = integrate.cumulative_trapezoid(second, initial=0) / second.sum()

    def above(value):
        return first @ np.interp(theta - value, theta, second) / first.sum()

    assert row["p_greater"] == pytest.approx(above(0), abs=1e-6)
    found = [above(row[name]) for name in ("median", "eti95_lb", "eti95_ub")]
    assert found == pytest.approx([0.5, 0.975, 0.025], abs=1e-6)


def test_groups_whose_mass_rounds_to_an_end_of_the_range_keep_their_order():
    same = {"heads": [5, 5], "trials": 5, "groups": ["a", "b"]}
    ours, closed = (
        bm.Coin(prior).fit(**same).contrast("theta", kind="odds_ratio").iloc[0]
        for prior in ("Kumaraswamy(1, 0.05)", "Beta(1, 0.05)")
    )
    assert ours[["p_greater", "median"]].tolist() == pytest.approx([0.5, 1], abs=1e-5)
    assert ours["eti95_ub"] == pytest.approx(closed["eti95_ub"], rel=1e-4)
    vague = bm.Poisson("Gamma(0.001, 0.001)")
    fit = vague.fit([0, 0], exposure=[1, 5], groups=["a", "b"], method="quadrature")
    expected = stats.beta.sf(1.001 / 6.002, 0.001, 0.001)
    assert fit.contrast("rate")["p_greater"].item() == pytest.approx(expected, abs=1e-6)
