"""Counts and priors that come with labels stay with them, or are refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmodels as bm
from bayesmodels.errors import DataError, PriorError
from bayesmodels.priors import Beta, Dirichlet, Mixture, Normal, NormalInverseWishart

ROWS = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1, 1, 1], "b": [0, 0, 1, 0, 1, 1, 1, 0], "c": 1})
ROWS["g"] = ROWS["a"].map({0: "no", 1: "yes"})
CROSSED, LAZY = pd.crosstab(ROWS["a"], ROWS["b"]), dd.from_pandas(ROWS, npartitions=2)
COUNTS = pd.DataFrame({"arm": [0, 1], "h": [1, 6], "n": [20, 10]})
BY_GROUP = pd.Series({"no": 1, "yes": 9})


def means(fit):
    return fit.compare()["mean"].tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: bm.Coin().fit(ROWS[["a", "b"]]).log_predictive(LAZY[["b", "a"]]),
        lambda: bm.BayesClassifier().fit(LAZY[["b"]], ROWS["a"]),
        lambda: bm.BayesClassifier().fit(ROWS[["b"]], LAZY["a"]),
        lambda: bm.Categorical().fit(counts=LAZY["a"].value_counts()),
        lambda: bm.Coin().fit(heads=LAZY.groupby("a")["b"].sum(), trials=9),
        lambda: Dirichlet(LAZY["a"].value_counts()),
    ],
)
def test_dask_is_refused_where_it_would_lose_its_labels(call):
    with pytest.raises((DataError, PriorError), match=r"Call \.compute\(\)"):
        call()


def test_repeated_row_numbers_merge_no_groups():
    parts = [COUNTS, COUNTS]
    for table in (pd.concat(parts), dd.from_map(parts.__getitem__, [0, 1])):
        with pytest.raises(DataError, match="reset_index"):
            bm.Coin().fit(table, heads="h", trials="n")
        by_arm = bm.Coin().fit(table, heads="h", trials="n", groups="arm")
        assert by_arm.mle["theta"].to_numpy().tolist() == [0.05, 0.6]


@pytest.mark.parametrize(
    ("model", "named"), [(bm.Coin(), {}), (bm.TwoProportions(), {"reference": 0})]
)
def test_row_numbers_are_not_the_fitted_groups(model, named):
    fit, turned = model.fit(COUNTS, heads="h", trials="n", groups="arm", **named), COUNTS[::-1]
    for table in (turned, turned.reset_index(drop=True)):
        with pytest.raises(DataError, match="groups="):
            fit.update(table, heads="h", trials="n")
    again = fit.update(turned.set_index("arm"), heads="h", trials="n")
    np.testing.assert_allclose(again.compare()["mle"], fit.compare()["mle"], rtol=1e-6)


def test_partitions_of_one_row_keep_their_groups():
    table = dd.from_pandas(COUNTS.set_index("arm"), npartitions=2)
    assert bm.Coin().fit(table, heads="h", trials="n").mle["theta"].sel(group=1) == 0.6


def test_unnamed_arms_take_no_sorted_table():
    fit = bm.TwoProportions().fit(COUNTS, heads="h", trials="n")
    with pytest.raises(DataError, match="groups="):
        fit.update(COUNTS[::-1], heads="h", trials="n")


def test_the_labels_of_the_trials_are_heeded_beside_a_list():
    fit = bm.Coin().fit(heads=COUNTS.set_index("arm")["h"], trials=[20, 10])
    trials = COUNTS.set_index("arm")["n"][::-1]
    assert fit.update(heads=[6, 1], trials=trials).mle["theta"].sel(group=1) == 0.6
    with pytest.raises(DataError, match="groups in another order"):
        fit.predict(groups=[0, 1], trials=trials)
    assert fit.predict(groups=trials.index, trials=trials).index[0] == "y[1, trials=10]"


def test_a_crosstabs_margins_are_no_counts():
    table = pd.crosstab(ROWS["g"], ROWS["b"], margins=True)
    for counts in (table[:-1], table[[0, 1]], table.loc["no"]):
        with pytest.raises(DataError, match="margins=False"):
            bm.Categorical().fit(counts=counts)
    with pytest.raises(DataError, match="margins=False"):
        bm.HierarchicalCoin().fit(heads=table[1], trials=table["All"])
    assert means(bm.Categorical().fit(counts={"None": 3, "Some": 2, "All": 2})) == [0.4, 0.3, 0.3]


def test_other_pairings_that_the_labels_contradict():
    heads, trials = ROWS.groupby(["a", "b"])["c"].sum(), 2 * ROWS.groupby(["b", "a"]).size()
    with pytest.raises(DataError, match="Group both in one order"):
        bm.Coin().fit(heads=heads, trials=trials)
    fit = bm.Coin().fit(ROWS[["b", "g"]], groups="g")
    with pytest.raises(DataError, match="in different orders"):
        fit.predict(groups=pd.Series(["no", "yes"], [5, 7]), trials=pd.Series([1, 9], [7, 5]))
    fit = bm.MeanDifference().fit(ROWS[["b", "a"]], groups="a", reference=0)
    with pytest.raises(DataError, match="Give those as groups="):
        fit.update([1, 2], second=[3, 4])
    more = bm.Categorical().fit(["u", "v"]).update(counts={0: 5, 1: 3})
    assert more.compare().loc["p[u]", "mle"] == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("model", "data", "named"),
    [
        (bm.Categorical(Dirichlet(CROSSED)), None, {"counts": CROSSED[[1, 0]]}),
        (bm.Categorical(Dirichlet(CROSSED)), None, {"counts": CROSSED[::-1]}),
        (bm.Categorical(Dirichlet(pd.Series({2.0: 1, 1.0: 9}))), [1, 2], {}),
        (bm.Categorical(Dirichlet(pd.Series({True: 1, False: 9}))), [0, 1], {}),
        (bm.Categorical(Dirichlet(ROWS.groupby("a").size())), [1, 2], {}),
        (bm.Coin(Beta(BY_GROUP[1:], 1)), ROWS[["b", "g"]], {"groups": "g"}),
        (
            bm.Gaussian(NormalInverseWishart(BY_GROUP, 1, 5, ROWS[["a", "b"]].cov())),
            ROWS[["a", "b", "g"]],
            {"groups": "g"},
        ),
        (bm.Categorical(Dirichlet(BY_GROUP)), ["No", "Yes"], {}),
        (bm.Coin(Beta(BY_GROUP, 1)), ROWS[["b", "c", "g"]], {"groups": "g"}),
        (
            bm.Coin(Beta(ROWS.groupby("g")[["b", "c"]].sum().T, 1)),
            ROWS[["b", "c", "g"]],
            {"groups": "g"},
        ),
        (bm.Gaussian({"sigma": BY_GROUP}, "diagonal"), ROWS[["a", "b", "g"]], {"groups": "g"}),
    ],
)
def test_a_prior_whose_numbers_would_go_to_other_labels(model, data, named):
    with pytest.raises(PriorError, match="The prior lists"):
        model.fit(data, **named)


def test_a_prior_with_the_fits_labels():
    named = Mixture(pd.Series({"informed": 1, "vague": 0}), [Beta(1, 3), Beta(1, 1)])
    assert means(bm.Coin(named).fit([1])) == pytest.approx([0.4])
    by_both = ROWS.groupby("g")[["b", "c"]].sum()
    fit = bm.Coin(Beta(by_both, 1)).fit(ROWS[["b", "c", "g"]], groups="g")
    assert means(fit) == pytest.approx([2 / 5, 6 / 7, 6 / 9, 10 / 11])
    assert means(bm.Coin(Beta(BY_GROUP, 1)).fit(ROWS[["b", "g"]], groups="g")) == [0.4, 0.8]
    assert means(bm.Categorical(Dirichlet(pd.Series({1.0: 1, 2.0: 7}))).fit([1, 2])) == [0.2, 0.8]


def test_a_labelled_prior_goes_by_position_to_an_arrays_columns():
    X = ROWS[["a", "b"]]
    model = bm.Gaussian(NormalInverseWishart(X.mean() + 1, 1, 5, X.cov()))
    assert means(model.fit(X.to_numpy())) == means(model.fit(X))


def test_each_entry_of_a_prior_is_held_to_its_own_parameter():
    X, y = ROWS[["a", "b"]] + np.arange(8.0)[:, None], ROWS["g"]
    fitted = bm.BayesClassifier("diagonal", prior={"class": Dirichlet(BY_GROUP)}).fit(X, y)
    assert means(fitted.fit_)[-2:] == pytest.approx([4 / 18, 14 / 18])
    with pytest.raises(PriorError, match="would go to 'a', 'b'"):
        bm.BayesClassifier("diagonal", prior={"mu": Normal(BY_GROUP, 1)}).fit(X, y)
    with pm.Model(coords={"g": ["yes", "no"]}) as model:
        pm.Normal("y", pm.Normal("b", dims="g"), observed=[1, 2])
    with pytest.raises(PriorError, match="the fit's order is 'yes', 'no'"):
        bm.from_pymc(model, {"b": Normal(BY_GROUP, 1)}).fit()
    assert bm.from_pymc(model, {"b": Normal(BY_GROUP[::-1], 1)}).to_pymc().free_RVs
