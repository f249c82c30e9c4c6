"""A swapped prior's numbers are data: one graph serves all priors of its kind."""

import copy

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayesmodels as bm
from bayesmodels.core.parameters import Support
from bayesmodels.models.pymc_model.template import POSITION


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        pm.Normal("real", shape=2, initval=[3.0, 4.0])
        pm.Uniform("below", 0, pm.HalfNormal("positive", initval=2.0))
        pm.Beta("unit", 2, 2)
        pm.Dirichlet("shares", np.ones(3))
    return bm.from_pymc(model)


def problem_under(model, prior):
    return model.with_prior(prior).problems(())[0]


def cut(distribution, lower=0, upper=np.inf):
    return lambda x: distribution.logpdf(x) - np.log(np.diff(distribution.cdf([lower, upper])))


def mixed(weight, first, second):
    return lambda x: special.logsumexp([first(x), second(x)], 0, [[[weight]], [[1 - weight]]])


@pytest.mark.parametrize(
    ("name", "earlier", "prior", "density"),
    [
        ("real", "Normal(5, 1)", "Normal([0, 1], 3)", stats.norm([0, 1], 3).logpdf),
        ("real", "Uniform(0, 1)", "Uniform(-4, 9)", stats.uniform(-4, 13).logpdf),
        ("real", "Pareto(1, 1)", "Pareto(3, 2)", stats.pareto(3, scale=2).logpdf),
        ("positive", "Normal(5, 1)", "Normal(-1, 2)", cut(stats.norm(-1, 2))),
        ("positive", "StudentT(9, 5, 1)", "StudentT(3, 1, 2)", cut(stats.t(3, 1, 2))),
        ("positive", "Uniform(-1, 1)", "Uniform(-2, 5)", stats.uniform(0, 5).logpdf),
        ("unit", "Gamma(1, 1)", "Gamma(2, 3)", cut(stats.gamma(2, scale=1 / 3), 0, 1)),
        (
            "real",
            "Mixture([0.5, 0.5], [Uniform(0, 1), Triangular(0, 1, 0.5)])",
            "Mixture([0.2, 0.8], [Uniform(1, 5), Triangular(1, 5, 2)])",
            mixed(0.2, stats.uniform(1, 4).logpdf, stats.triang(0.25, 1, 4).logpdf),
        ),
    ],
)
def test_a_prior_has_its_own_density_in_an_earlier_ones_graph(
    model, name, earlier, prior, density, rng
):
    first, second = (problem_under(model, {name: each}) for each in (earlier, prior))
    assert first.graph.template is second.graph.template
    batch = second.graph.batch(rng.normal(size=(30, second.dimension)))
    expected = density(batch[name]).sum(axis=1)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(second.log_prior(batch)[name], expected)
    written = model.with_prior({name: prior}).to_pymc()[name]
    value = batch[name][0].reshape(written.type.shape)
    assert pm.logp(written, value).sum().eval(mode="FAST_COMPILE") == pytest.approx(expected[0])


def test_starts_kinks_and_ranges_follow_the_numbers(model):
    def under(centre, upper):
        return problem_under(model, {"real": f"Laplace({centre}, 1)", "positive": upper})

    first, second = under(1, 0.5), under(-7, 8)
    assert first.graph.template is second.graph.template
    for problem, centre, upper in [(first, 1, 0.5), (second, -7, 8)]:
        start = problem.graph.batch(problem.graph.start[None])
        assert start["real"].tolist() == [[centre, centre]]
        assert start["below"] == pytest.approx(upper / 2)
        corners = problem.target({POSITION: problem.graph.start}).flat("corner")
        assert corners[~np.isnan(corners)].tolist() == [centre, centre]
        drawn = problem.graph.batch(problem.graph.scattered(200))
        assert np.median(drawn["real"]) == pytest.approx(centre, abs=0.3)
        assert np.std(drawn["real"]) == pytest.approx(2**0.5, rel=0.2)
    assert first.parameters["below"].support == Support.PROBABILITY
    assert second.parameters["below"].support == Support.NON_NEGATIVE


def test_the_users_initial_values_stay_where_no_prior_is_swapped(model):
    graph = problem_under(model, {"shares": "Dirichlet([1, 2, 5])"}).graph
    start = graph.batch(graph.start[None])
    assert start["real"].tolist() == [[3, 4]]
    np.testing.assert_allclose(start["shares"], [[1 / 8, 2 / 8, 5 / 8]])


@pytest.mark.parametrize(
    ("name", "arguments", "density"),
    [
        ("Normal", {"mu": [1, 2], "tau": 4}, stats.norm([1, 2], 0.5)),
        ("HalfNormal", {"sigma": 3}, stats.halfnorm(0, 3)),
        ("LogNormal", {"mu": 1, "sigma": 2}, stats.lognorm(2, scale=np.e)),
        ("Laplace", {"mu": 1, "b": 2}, stats.laplace(1, 2)),
        ("Cauchy", {"alpha": 1, "beta": 2}, stats.cauchy(1, 2)),
        ("StudentT", {"nu": 3, "mu": 1, "sigma": 2}, stats.t(3, 1, 2)),
    ],
)
def test_a_swap_within_the_family_shares_the_models_own_graph(name, arguments, density, rng):
    with pm.Model() as model:
        own = getattr(pm, name)("own", **arguments, shape=(3, 2))
        pm.Normal("child", own.sum(), 2)
    model = bm.from_pymc(model)
    problem = problem_under(model, None)
    swapped = problem_under(model, {"own": getattr(bm.priors, name)(**arguments)})
    assert swapped.graph.template is problem.graph.template
    batch = problem.graph.batch(rng.normal(size=(9, 7)))
    found, total = problem.log_prior(batch), batch["own"].sum(axis=(1, 2))
    np.testing.assert_allclose(found["own"], density.logpdf(batch["own"]).sum(axis=(1, 2)))
    np.testing.assert_allclose(found["child"], stats.norm(total, 2).logpdf(batch["child"][:, 0]))


def test_a_pickled_problem_finds_its_graph_and_another_model_does_not(model):
    problem = problem_under(model, {"real": "Normal(0, 2)"})
    assert copy.deepcopy(problem).graph.template is problem.graph.template
    other = problem_under(bm.from_pymc(model.to_pymc()), {"real": "Normal(0, 2)"})
    assert other.graph.template is not problem.graph.template
