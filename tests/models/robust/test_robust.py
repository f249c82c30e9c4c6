import arviz as az
import numpy as np
import pytest
from scipy import optimize, stats

import bayesmodels as bm
from bayesmodels.errors import UndefinedError
from tests.support import r_data, texts

NEWCOMB = r_data("MASS", "newcomb")["dat"]


def test_newcomb_is_better_told_by_students_t():
    robust, plain = (
        bm.RobustGaussian().fit(NEWCOMB, random_seed=1),
        bm.Gaussian().fit(NEWCOMB, random_seed=1),
    )
    assert robust.compare()["mle"].to_dict() == pytest.approx(
        {"mu": 27.486780, "sigma": 4.509657}, abs=1e-6
    )
    assert robust.max_log_likelihood == pytest.approx(
        stats.t.logpdf(NEWCOMB, 4, 27.486780, 4.509657).sum()
    )
    with pytest.warns(UserWarning, match="Pareto"):
        assert az.compare({"plain": plain.idata, "robust": robust.idata}).index[0] == "robust"
    moved = bm.RobustGaussian().fit(NEWCOMB * 1e-8 + 1e-3, draws=0).compare()
    np.testing.assert_allclose((moved["map"] - [1e-3, 0]) * 1e8, robust.compare()["map"], rtol=1e-6)
    assert "posterior" in texts(robust.plot())


def test_ties_leave_a_t_without_an_mle():
    table = (
        bm.RobustGaussian(prior={"sigma": "LogNormal(0, 1)"}).fit([5] * 9 + [7], draws=0).compare()
    )
    assert table["mle"].isna().all()
    assert table["map"].notna().all()
    with pytest.raises(UndefinedError, match="improper"):
        bm.RobustGaussian().fit([5] * 20 + [7])


def test_the_degrees_of_freedom_can_be_learned():
    model = bm.RobustGaussian(nu="Gamma(2, 0.1)")
    fit = model.fit(NEWCOMB, random_seed=1)
    best = optimize.minimize(
        lambda x: stats.t.nnlf(x, NEWCOMB),
        [2, 27, 4],
        method="Nelder-Mead",
        options={"xatol": 1e-8, "fatol": 1e-12},
    )
    assert fit.compare().loc[["nu", "mu", "sigma"], "mle"].tolist() == pytest.approx(
        best.x, abs=1e-5
    )
    light = model.fit(np.linspace(0, 1, 66), draws=0).compare()
    assert "keeps rising" in light.loc["nu", "note"]
    assert light["mle"].tolist()[:2] == pytest.approx([0.5, np.linspace(0, 1, 66).std()])


def test_the_default_prior_is_weak_even_where_half_of_the_values_lie_in_a_clump():
    values = [0, 0.01, 0.02, 10, 10.01, 10.03]
    default, flat = (bm.RobustGaussian(prior=each).fit(values).compare() for each in (None, "Flat"))
    assert default.loc["mu", "mean"] == pytest.approx(flat.loc["mu", "mean"], abs=0.3)
