"""A user's variables at many points at once."""

import tracemalloc

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayesmodels as bm
from bayesmodels.models.pymc_model.batching import Batched


def test_a_model_is_not_evaluated_point_by_point(rng, monkeypatch):
    x = rng.normal(size=2000)
    with pm.Model() as model:
        a, share = pm.Normal("a"), pm.Dirichlet("share", np.ones(3))
        upper = pm.HalfNormal("upper")
        pm.Uniform("below", 0, upper)
        pm.Deterministic("average", pm.math.sigmoid(a * x).mean())
        pm.Deterministic("constant", pt.as_tensor([1.0, 2.0]))
        pm.Categorical("y", share, observed=[0, 1])
    (problem,) = bm.from_pymc(model).problems(())
    target, vectors = problem.graph.target(np.zeros(5)), rng.normal(size=(5000, 5))
    counts, one_by_one = [], Batched._one_by_one
    monkeypatch.setattr(
        Batched, "_one_by_one", lambda *given: counts.append(len(given[1])) or one_by_one(*given)
    )
    target.parameters(vectors[:20])
    tracemalloc.start()
    batch = target.parameters(vectors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts == [2]
    assert peak < 5000 * 2000 * 8 / 4
    np.testing.assert_allclose(batch["average"][:, 0], special.expit(batch["a"] * x).mean(axis=1))
    np.testing.assert_allclose(batch["share"].sum(axis=1), 1)
    assert (batch["below"] < batch["upper"]).all()
    assert (batch["constant"] == [1, 2]).all()


def running_product(vector):
    return pytensor.scan(lambda x, y: x * y, vector, pt.ones(()), return_updates=False)[-1]


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (lambda v: v[v > 0].sum(), lambda v: v[v > 0].sum()),
        (lambda v: pt.sort(v)[1], np.median),
        (lambda v: pytensor.ifelse(v[0] > 0, v[1], v[2]), lambda v: v[1] if v[0] > 0 else v[2]),
        (lambda v: pt.linalg.det(pt.diag(v)), np.prod),
        (lambda v: pt.arange(pt.argmax(v) + 1).sum(), lambda v: sum(range(v.argmax() + 1))),
        (running_product, np.prod),
    ],
)
def test_operations_that_are_hard_to_batch(graph, expected, rng):
    vector, vectors = pt.dvector(), rng.normal(size=(40, 3))
    (values,) = Batched([vector], [graph(vector)])(vectors)
    np.testing.assert_allclose(values, [expected(each) for each in vectors])


def test_a_point_that_the_model_rules_out_spoils_no_other(rng, monkeypatch):
    with pm.Model() as model:
        pm.Normal("child", 0, pm.Normal("scale"))
    (problem,) = bm.from_pymc(model).problems(())
    for vectors in (rng.uniform(1, 2, (50, 2)), rng.normal(size=(50, 2))):
        batch = problem.graph.batch(vectors)
        child, scale = batch["child"][:, 0], batch["scale"][:, 0]
        expected = np.where(scale > 0, stats.norm.logpdf(child, 0, abs(scale)), -np.inf)
        np.testing.assert_allclose(problem.log_prior(batch)["child"], expected)
        monkeypatch.setattr(problem.graph.template.log_priors, "_one_by_one", None)
