"""The contract with nutpie's and PyMC's private names. A new release of either may break it."""

import re
from operator import attrgetter

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.raise_op import Assert
from scipy import stats

from bayesmodels import lazy
from bayesmodels.engine import backend
from bayesmodels.models.pymc_model.fitted_rows import ROW_BY_ROW
from bayesmodels.models.pymc_model.hierarchy import SHAPES
from bayesmodels.models.pymc_model.resizing import INDEXING
from tests.support import ROOT


@pytest.fixture(scope="module")
def compiled():
    x, centre, sd = pt.vector(shape=(2,)), pt.vector(shape=(2,)), pytensor.shared(2.0)
    wall = pm.math.switch(x[0] > 50, -np.inf, 0)
    raising = Assert()(pm.logp(pm.Normal.dist(centre, sd), x).sum(), x[1] < 50)
    cusp = 1e-300 * pt.sqrt(abs(x[0] + 60))
    code = backend.compile_log_density(raising + wall + cusp, x, centre)
    return backend.CompiledLogDensity(code, 2, np.array([1.0, -3]))


def test_the_compiled_log_density_sees_new_data(compiled):
    point = np.array([2.0, 1])
    value, gradient = compiled(point)
    assert value == pytest.approx(stats.norm.logpdf(point, [1, -3], 2).sum())
    np.testing.assert_allclose(gradient, [-0.25, -1])
    moved = backend.CompiledLogDensity(compiled.code, 2, np.array([4.0, 0]))
    np.testing.assert_allclose(moved(point)[1], [0.5, -0.25])


def test_it_is_minus_infinity_where_the_value_the_graph_or_the_gradient_fails(compiled):
    points = np.array([[2.0, 1], [60, 0], [0, 60], [-60, 0]])
    assert compiled.at_each(points).tolist() == [compiled(points[0])[0], *[-np.inf] * 3]


def test_the_raw_trace_has_each_chains_draws_and_statistics(compiled):
    starts = []

    def start(rng):
        starts.append(rng.normal(size=2))
        return starts[-1]

    trace = backend.run_nuts(compiled, start, draws=500, tune=200, chains=3, seed=1)
    assert len(starts) == 3
    np.testing.assert_allclose(trace.draws.mean(axis=0), [1, -3], atol=0.25)
    assert {each.shape for each in trace.stats.values()} == {(3, 500)}
    expected = stats.norm.logpdf(trace.draws, [1, -3], 2).sum(axis=1)
    np.testing.assert_allclose(trace.stats["lp"].ravel(), expected)


def test_what_is_read_of_pymcs_models():
    with pm.Model() as model:
        scale = pm.HalfNormal("scale", initval=2.0, default_transform=None)
        derived = pm.CustomDist("derived", dist=lambda size: pm.Normal.dist(size=size))
        written = pm.CustomDist(
            "written", dist=lambda size: pm.Normal.dist(size=size), logp=lambda value: -(value**2)
        )
    assert backend.default_transform(scale).name == "log"
    assert [backend.has_own_logp(each.owner.op) for each in (derived, written)] == [False, True]
    assert backend.without_initial_values(model).copy().rvs_to_initial_values
    assert model.rvs_to_initial_values[scale] == 2


def test_no_other_module_reaches_for_a_private_name():
    private = re.compile(r"\b(pm|nutpie|pytensor|pt)(\.\w+)*\._[a-z]|compiled_logp_func|user_data")
    users = {p.name for p in ROOT.glob("bayesmodels/**/*.py") if private.search(p.read_text())}
    assert users == {"backend.py"}


def test_every_name_that_the_source_takes_from_a_slow_library_is_there():
    """mypy sees few of them. A class that is told by its name could be renamed unnoticed."""
    source = "".join(each.read_text() for each in ROOT.glob("bayesmodels/**/*.py"))
    names = set(re.findall(r"\b(?:lazy\.)?((?:pm|pt|pytensor|nutpie|az)(?:\.\w+)+)\(", source))
    assert len(names) > 50
    attrgetter(*names)(lazy)
    kinds = [pytensor.graph.op.Op]
    for each in kinds:
        kinds += type.__subclasses__(each)
    told = {*re.findall(r'"(\w+RV)"', source), *INDEXING, *ROW_BY_ROW, *SHAPES, "Dot", "Einsum"}
    assert told - {each.__name__ for each in kinds} == set()
