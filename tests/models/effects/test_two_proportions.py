"""The two-arm trial."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import Table2x2

import bayesmodels as bm
from bayesmodels.errors import DataError, UndefinedError
from tests.support import r_data

COUNTS = {"heads": [27, 52], "trials": [295, 307]}
MODEL = bm.TwoProportions({"baseline": "Beta(1, 1)", "log_odds_ratio": "Normal(0, 0.35)"})


def test_the_indomethacin_trial():
    fit = MODEL.fit(**COUNTS)
    assert fit.compare().loc["log_odds_ratio", "mean"] == pytest.approx(-0.48155, abs=5e-6)
    assert fit.probability("log_odds_ratio", below=0) == pytest.approx(0.99190, abs=5e-6)
    assert fit.probability("risk_ratio", below=1) == pytest.approx(0.99190, abs=5e-6)
    assert bm.bayes_factor(fit, {"log_odds_ratio": 0}) == pytest.approx(10.2295, abs=5e-5)


def test_the_mles_are_the_classical_ones():
    table, peer = MODEL.fit(**COUNTS).compare(), Table2x2([[27, 268], [52, 255]])
    first, second = 27 / 295, 52 / 307
    spreads = np.sqrt([first * (1 - first) / 295, second * (1 - second) / 307])
    expected = [
        [peer.log_oddsratio, peer.log_oddsratio_se],
        [second, spreads[1]],
        [first - second, np.hypot(*spreads)],
        [peer.riskratio, peer.riskratio * peer.log_riskratio_se],
    ]
    np.testing.assert_allclose(table[["mle", "mle_se"]], expected)


def test_one_row_for_each_patient():
    trial = r_data("medicaldata", "indo_rct")
    table = pd.DataFrame({"ill": trial["outcome"] == "1_yes", "arm": trial["rx"]})
    found = MODEL.fit(table, groups="arm", reference="0_placebo", draws=0).compare()
    pd.testing.assert_frame_equal(found, MODEL.fit(**COUNTS, draws=0).compare())
    with pytest.raises(DataError, match="reference="):  # the alphabet must not choose the sign
        MODEL.fit(table, groups="arm")
    counts = table.groupby("arm")["ill"].agg(heads="sum", trials="count")  # and groupby sorts
    with pytest.raises(DataError, match="reference="):
        MODEL.fit(**counts)
    named = {"heads": "heads", "trials": "trials", "groups": "arm", "draws": 0}
    with pytest.raises(DataError, match="reference="):
        MODEL.fit(counts.reset_index(), **named)
    again = MODEL.fit(counts.reset_index(), **named, reference="0_placebo").compare()
    pd.testing.assert_frame_equal(again, found)


@pytest.mark.parametrize("arms", [[0, 1], [False, True], [1, 2], ["no", "yes"]])
def test_counts_from_groupby_keep_their_arms(arms):
    index = pd.Index(arms, name="smoker")
    counts = {"heads": pd.Series([10, 30], index), "trials": pd.Series([50, 60], index)}
    with pytest.raises(DataError, match="Say which"):
        bm.TwoProportions().fit(**counts)
    fit = bm.TwoProportions().fit(**counts, reference=arms[0])
    for each in (fit, fit.update(**counts)):
        assert float(each.mle["log_odds_ratio"]) == pytest.approx(np.log(4))
    with pytest.raises(DataError, match="Give those as groups="):
        fit.update(heads=[10, 30], trials=[50, 60])


def test_an_arm_with_no_events():
    table = bm.TwoProportions().fit(heads=[0, 5], trials=20).compare()
    assert table["mle"].tolist() == pytest.approx([np.nan, 0.25, -0.25, 0], nan_ok=True)
    assert table["mean"].notna().all()
    with pytest.raises(UndefinedError, match="improper"):
        bm.TwoProportions("Flat").fit(heads=[0, 5], trials=20)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"heads": [1, 2, 3], "trials": 9}, "two groups"),
        ({"heads": [1, 0], "trials": [9, 0]}, "no trials"),
        ({**COUNTS, "groups": ["a", "b"], "reference": "c"}, "no group 'c'"),
    ],
)
def test_what_is_refused(named, message):
    with pytest.raises(DataError, match=message):
        MODEL.fit(**named)
