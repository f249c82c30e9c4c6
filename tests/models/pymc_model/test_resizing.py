"""A user's graph at new rows, at parameters that are given, so that little is compiled."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayesmodels as bm
from bayesmodels.errors import DataError
from bayesmodels.models.pymc_model.fitted_rows import evaluated

X, G = np.array([1.0, 2, 3, 6]), np.array([0, 0, 1, 1])


def at(model, new, name=None, is_observed=False, **values):
    """The outcome, and 2,000 copies of a point with any new groups."""
    (problem,) = bm.from_pymc(model).problems(())
    outcome = problem.outcome(new, name, is_observed)
    batch = {key: np.tile(np.asarray(own, float), (2000, 1)) for key, own in values.items()}
    return outcome, outcome.with_new_groups(batch, np.random.default_rng(0))


def means(model, new, name=None, **values):
    outcome, batch = at(model, new, name, **values)
    return outcome.distribution(batch).mean()


def model_of(mean, observed=X):
    with pm.Model() as model:
        pm.Normal("y", mean(pm.Data("x", X), pm.Normal("b")), 1, observed=observed)
    return model


@pytest.mark.parametrize("rows", [1, 4, 7])
@pytest.mark.parametrize("style", ["plain", "dims", "shape", "container"])
def test_every_way_to_size_an_outcome(style, rows):
    with pm.Model(coords={"row": range(4)}) as model:
        x = pm.Data("x", X, dims="row" if style == "dims" else None)
        named = {"dims": {"dims": "row"}, "shape": {"shape": x.shape}}.get(style, {})
        observed = pm.Data("seen", X) if style == "container" else X
        pm.Normal("y", pm.Normal("b") * x, 1, observed=observed, **named)
    np.testing.assert_allclose(means(model, {"x": np.arange(rows)}, b=2)[0], 2 * np.arange(rows))


def test_a_censored_outcome():
    with pm.Model() as model:
        mean = pm.Normal("b") * pm.Data("x", X)
        pm.Censored("y", pm.Normal.dist(mean), lower=None, upper=6, observed=X)
    outcome, batch = at(model, {"x": [1, 3], "y": [1, 6]}, is_observed=True, b=2)
    np.testing.assert_allclose(outcome.log_density(batch)[0], [stats.norm.logpdf(1), np.log(0.5)])
    drawn = outcome.simulate(batch, np.random.default_rng(0))
    assert np.mean(drawn == 6, axis=0).tolist() == pytest.approx([0, 0.5], abs=0.04)


@pytest.mark.parametrize(
    ("summary", "fitted"),
    [
        (lambda x: x.mean() / x.std(), X.mean() / X.std()),
        (lambda x: x[0], 1),
        (lambda x: x[-1:], 6),
        (pt.median, 2.5),
        (lambda x: x[:2].mean(), 1.5),
        (lambda x: x[x < 5].mean(), 2),
        (lambda x: x[x > 5].mean(), 6),
        (lambda x: pt.sort(x)[[1, 3]].sum(), 8),
        (pt.linalg.norm, 50**0.5),
        (lambda x: x @ x, 50),
        (lambda x: x.argmax(), 3),
        (lambda x: x.shape[0], 4),
        (lambda x: pt.sqrt(x.shape[0] * 4.0), 4),
    ],
)
def test_a_summary_of_the_rows_keeps_its_fitted_value(summary, fitted):
    model, new = model_of(lambda x, b: b * x / summary(x)), np.array([30, 10, 11])
    np.testing.assert_allclose(means(model, {"x": new}, b=2)[0], 2 * new / fitted)


def test_group_totals_a_square_tables_row_and_another_outcomes_mean_are_kept():
    with pm.Model() as model:
        x, g, table = pm.Data("x", X), pm.Data("g", G), pm.Data("table", np.diag(X))
        first = pm.Normal("first", pm.Normal("a"), observed=10 * X)
        parts = pt.zeros(2)[g].inc(x)[g] + (table - table[1]).sum(axis=1) + first - first.mean()
        pm.Normal("y", pm.Normal("b") * parts, observed=X)
    new = {"x": [50, 60], "g": [1, 0], "table": np.ones((2, 4)), "first": [30, 130]}
    np.testing.assert_allclose(means(model, new, "y", a=0, b=1)[0], [9 + 2 + 0, 3 + 2 + 100])


@pytest.mark.parametrize("rows", [3, 4])
def test_a_lag_is_no_summary(rows):
    model = model_of(lambda x, b: b * pt.concatenate([[0], x[:-1]]) + pt.ones(x.shape[0]))
    np.testing.assert_allclose(means(model, {"x": [5] * rows}, b=2)[0], [1, *[11] * (rows - 1)])


@pytest.mark.parametrize("rows", [3, 4])
@pytest.mark.parametrize(
    "mean",
    [
        lambda x, b: b * x.argsort()[::-1].argsort(),
        lambda x, b: b * x - (b * x).mean(),
        lambda x, b: pm.math.softmax(b * x, axis=0),
        lambda x, b: b * pt.concatenate([x[1:], [0]]),
        lambda x, b: pm.math.sigmoid(b * x.argsort()[::-1].argsort() + 100 * b),
    ],
)
def test_rows_that_depend_on_later_rows_are_refused(mean, rows):
    with pytest.raises(DataError, match="ties its rows together through 'x'"):
        means(model_of(mean), {"x": np.arange(rows)}, b=2)


def test_a_marginal_gaussian_process_is_refused_and_not_predicted_by_its_prior():
    with pm.Model() as model:
        process = pm.gp.Marginal(cov_func=pm.gp.cov.ExpQuad(1, pm.HalfNormal("length")))
        process.marginal_likelihood("y", pm.Data("x", X)[:, None], X, sigma=0.1)
    with pytest.raises(DataError, match="ties its rows"):
        means(model, {"x": X + 0.1}, length=2)


@pytest.mark.parametrize("rows", [1, 2])
def test_an_array_that_is_no_container_is_refused(rows):
    with pytest.raises(DataError, match=r"must be a pm\.Data"):
        means(model_of(lambda x, b: b * x + G), {"x": np.ones(rows)}, b=2)
    panel = model_of(lambda x, b: b * x + X[:, None], observed=np.eye(4))
    with pytest.raises(DataError, match="do not fit"):
        means(panel, {"x": np.ones(rows)}, b=2)


def test_an_outcome_that_is_anothers_predictor_goes_by_either_name():
    with pm.Model() as model:
        first = pm.Data("first", X)
        pm.Normal("y", pm.Normal("a"), observed=first)
        pm.Normal("w", pm.Normal("b") * first, observed=X)
    for name in ("y", "first"):
        assert means(model, {name: [5, 5, 5, 5]}, "w", a=0, b=2)[0].tolist() == [10] * 4


def litters(predictor, is_centred):
    """Its groups' sizes have the mean 12."""
    with pm.Model() as model:
        mean, tau = pm.Normal("b") * predictor(pm.Data("size", [10.0, 14])), pm.HalfNormal("tau")
        u = pm.Normal("u", mean, tau) if is_centred else mean + tau * pm.Normal("u", shape=2)
        pm.Normal("y", u[pm.Data("g", G)], 1, observed=X)
    return bm.from_pymc(model, latent=["u"]).new_data


def mean_at(new_data, new):
    """The mean of u and of the rows, where u is 0 and the other parameters are 1."""
    rows = new_data.rows(new, None, False)
    point = {v: np.full(shape, float(name != "u")) for name, (v, shape) in rows.free.items()}
    return evaluated([rows.free["u"][0].owner.inputs[2], rows.variable.owner.inputs[2]], point)


@pytest.mark.parametrize("is_centred", [True, False])
def test_a_summary_of_the_groups_keeps_its_fitted_value(is_centred):
    new = {"size": [10, 14, 30, 40], "g": [0, 1, 2, 3]}
    found = mean_at(litters(lambda size: (size - size.mean()) / size.std(), is_centred), new)
    np.testing.assert_allclose(found[not is_centred], [-1, 1, 9, 14])
    with pytest.raises(DataError, match="would change the fitted groups"):
        mean_at(litters(lambda size: (-size).argsort(), is_centred), new)


def by_group(mean):
    with pm.Model() as model:
        size, g = pm.Data("size", [10.0, 14]), pm.Data("g", G)
        pm.Normal("y", mean(size, pm.Normal("u", 0, pm.HalfNormal("tau"), shape=2), g), observed=X)
    return bm.from_pymc(model).new_data


@pytest.mark.parametrize(
    "mean",
    [
        lambda size, u, g: u[g] - u.mean(),
        lambda size, u, g: (size + u)[g] - (size + u).mean(),
        lambda size, u, g: u[g] + abs(size - size[g][:, None]).mean(axis=1),
        lambda size, u, g: u[g] + (size < size[g][:, None]).sum(axis=1),
    ],
)
def test_a_new_group_that_would_move_the_fitted_rows_is_refused(mean):
    with pytest.raises(DataError, match="would change the fitted rows"):
        mean_at(by_group(mean), {"size": [10, 14, 3], "g": [0, 2]})


def test_a_groups_predictor_may_be_looked_up_on_its_own():
    new_data = by_group(lambda size, u, g: (size - size.mean())[g] + u[g])
    assert mean_at(new_data, {"size": [10, 14, 3], "g": [0, 2]})[1].tolist() == [-2, -9]
    with pytest.raises(DataError, match="gives the position 2"):
        mean_at(new_data, {"size": [10, 14], "g": [0, 2]})


def test_a_table_has_no_column_for_the_groups():
    new_data = by_group(lambda size, u, g: (size + u)[g])
    with pytest.raises(DataError, match="cannot be columns of one table"):
        mean_at(new_data, pd.DataFrame({"g": [1, 0], "size": [14, 10]}))


def test_a_group_that_only_another_outcome_has_is_not_new():
    with pm.Model() as model:
        u = pm.Normal("u", 0, pm.HalfNormal("tau"), shape=4)
        pm.Normal("y", u[pm.Data("g", G)], observed=X)
        pm.Normal("w", u[pm.Data("h", [2, 2, 1])], observed=X[:3])
    rows = bm.from_pymc(model).new_data.rows({"g": [1, 2, 3, 4]}, "y", False)
    assert rows.in_new_group.tolist() == [False, False, True, True]


def test_a_mask_holds_no_positions():
    model = model_of(lambda x, b: b * pt.zeros_like(x)[x > 2].set(x[x > 2]))
    assert means(model, {"x": [7]}, b=2)[0].tolist() == [14]


def test_a_mean_within_a_row_follows_its_columns():
    model = model_of(lambda _, b: b * pm.Data("items", np.ones((4, 2))).mean(axis=1))
    assert means(model, {"items": [[4, 5, 6]]}, b=2)[0].tolist() == [10]


def test_other_values_for_the_fitted_groups_move_their_prediction():
    found = mean_at(litters(lambda size: size - size.mean(), False), {"size": [11, 15]})
    assert found[1].tolist() == [-1, -1, 3, 3]


def test_a_container_of_settings_is_followed():
    model = model_of(lambda x, b: b * x * (own := pm.Data("w", [1.0, 3])).mean() + own[0])
    np.testing.assert_allclose(means(model, {"w": [4, 5, 6]}, b=1)[0], 5 * X + 4)


@pytest.mark.usefixtures("interpreted")
def test_an_effect_that_no_fitted_row_has_is_drawn():
    with pm.Model() as model:
        u = pm.Normal("u", pm.Data("level", [0.0, 0, 9]), pm.HalfNormal("tau"))
        pm.Normal("y", u[pm.Data("g", G)], 1, observed=X)
    drawn = means(model, {"g": [1, 2, 3], "level": [0, 0, 9, -5]}, tau=2, u=[3, 4, 9])
    assert drawn.mean(axis=0).tolist() == pytest.approx([4, 9, -5], abs=0.01)
    assert drawn.std(axis=0).tolist() == pytest.approx([0, 2, 2], abs=0.01)
    with pytest.raises(DataError, match="do not fit"):
        means(model, {"g": [1, 3]}, tau=2, u=[3, 4, 9])
    with pytest.raises(DataError, match="would not move"):
        means(model, {"g": [1], "level": [1, 1, 9]}, tau=2, u=[3, 4, 9])


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.usefixtures("interpreted")
def test_an_effect_for_each_row_is_drawn_anew_and_a_walk_refused(rows):
    def effects():
        return pm.Normal("u", 0, pm.HalfNormal("tau"), shape=4)

    values, new = {"b": 1, "tau": 2, "u": [5, 6, 7, 8]}, {"x": np.ones(rows)}
    drawn = means(model_of(lambda x, b: b * x + effects()), new, **values)
    np.testing.assert_allclose(
        [drawn.mean(axis=0), drawn.std(axis=0)], [[1] * rows, [2] * rows], 0.01
    )
    with pytest.raises(DataError, match="ties the fitted rows"):
        means(model_of(lambda x, b: b * x + effects().cumsum()), new, **values)
