"""The laws of each likelihood and its closed forms. A new family adds one entry to CASES."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

from bayesmodels.arrays import as_batch, take
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.observed import Observed
from bayesmodels.core.options import Options
from bayesmodels.data.labels import NO_GROUPS, Axis
from bayesmodels.data.rows import Rows
from bayesmodels.engine.evidence import estimate_evidence
from bayesmodels.engine.methods import solve
from bayesmodels.models.categorical.family import CategoricalFamily
from bayesmodels.models.categorical.multinomial import MultinomialFamily
from bayesmodels.models.coin.family import BernoulliFamily
from bayesmodels.models.effects.differences import DifferenceFamily
from bayesmodels.models.effects.proportions import ProportionsFamily
from bayesmodels.models.gaussian.covariance import STRUCTURES
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.models.mixture.family import MixtureFamily
from bayesmodels.models.network.family import NetworkFamily
from bayesmodels.models.network.structure import Structure, Variables
from bayesmodels.models.poisson.family import PoissonFamily
from bayesmodels.models.robust.family import StudentFamily
from bayesmodels.priors import as_prior
from bayesmodels.results.quantities import model_parameters
from bayesmodels.results.table import Interval, as_table, summarise
from tests.support import assert_same_posterior

GROUPS, COLUMNS = Axis("group", ("a", "b")), Axis("column", ("u", "v"))
MEANS, COVARIANCES = [[0, 1], [2, -1]], [[[1, 0.6], [0.6, 2]], [[2, -0.5], [-0.5, 1]]]


@dataclass
class Case:
    """``oracle(parameters, values, group, known)`` is SciPy's log density of one row."""

    family: Any
    prior: str
    truth: dict
    oracle: Any
    known: bool = False

    def rows(self, size=60, seed=0):
        rng, truth = (
            np.random.default_rng(seed),
            {k: np.array(v, float) for k, v in self.truth.items()},
        )
        known = rng.uniform(0.5, 2, size) if self.known else None
        blank = Rows(
            np.full((size, len(self.family.columns)), 3.0),
            np.arange(size) % len(self.family.groups),
            None,
            known,
        )
        return replace(
            blank, values=self.family.simulate(as_batch(truth), blank, rng)[0].astype(float)
        )

    def solve(self, rows, **options):
        return solve(self.problem(rows), Options(random_seed=1, **options), False)

    def problem(self, rows):
        return Observed.of(self.family, rows).under(as_prior(self.prior))


def gaussian(name, prior, **spread):
    def oracle(p, x, g, known):
        if "cov" in p:
            return stats.multivariate_normal.logpdf(x, p["mu"][g], p["cov"][g % len(p["cov"])])
        return stats.norm.logpdf(x, p["mu"][g], p["sigma"][g]).sum()

    return Case(
        GaussianFamily(GROUPS, COLUMNS, STRUCTURES[name]), prior, {"mu": MEANS, **spread}, oracle
    )


CASES = {
    "bernoulli": Case(
        BernoulliFamily(GROUPS, COLUMNS),
        "Beta(2, 3)",
        {"theta": [[0.3, 0.6], [0.5, 0.7]]},
        lambda p, x, g, known: stats.bernoulli.logpmf(x, p["theta"][g]).sum(),
    ),
    "categorical": Case(
        CategoricalFamily(GROUPS, categories=Axis("category", tuple("xyz"))),
        "Dirichlet([2, 3, 1.5])",
        {"p": [[0.3, 0.3, 0.4], [0.5, 0.2, 0.3]]},
        lambda p, x, g, known: stats.multinomial.logpmf(np.arange(3) == x, 1, p["p"][g]),
    ),
    "multinomial": Case(
        MultinomialFamily(GROUPS, Axis("term", tuple("xyz"))),
        "Dirichlet(2)",
        {"p": [[0.3, 0.3, 0.4], [0.5, 0.2, 0.3]]},
        lambda p, x, g, known: stats.multinomial.logpmf(x, x.sum(), p["p"][g]),
    ),
    "poisson": Case(
        PoissonFamily(GROUPS, COLUMNS),
        "Gamma(3, 2)",
        {"rate": [[1, 4], [2, 0.7]]},
        lambda p, x, g, known: stats.poisson.logpmf(x, p["rate"][g] * known).sum(),
        known=True,
    ),
    "diagonal": gaussian("diagonal", "NormalInverseGamma(1, 0.5, 3, 2)", sigma=[[1, 2], [0.5, 1]]),
    "spherical": gaussian("spherical", "NormalInverseGamma(1, 0.5, 3, 2)", sigma=[[1], [2]]),
    "full": gaussian(
        "full", "NormalInverseWishart([1, 0], 0.5, 4.9, [[2, 0.3], [0.3, 1]])", cov=COVARIANCES
    ),
    "shared": gaussian("shared", "NormalInverseWishart([1, 0], 0.5, 4.9, 2)", cov=COVARIANCES[:1]),
}
CASES["network"] = Case(
    NetworkFamily(NO_GROUPS, COLUMNS, Variables(Structure.of([("u", "v")]), ((0, 1), (0, 1, 2)))),
    "BDeu(9)",
    {"p_u": [[0.4, 0.6]], "p_v": [[0.3, 0.3, 0.4], [0.5, 0.2, 0.3]]},
    lambda p, x, g, known: np.log(p["p_u"][0, int(x[0])] * p["p_v"][int(x[0]), int(x[1])]),
)
CONJUGATE = list(CASES)
CASES["mixture"] = Case(
    MixtureFamily(NO_GROUPS, COLUMNS, STRUCTURES["full"]),
    "{'weight': Dirichlet(2), 'components': NormalInverseWishart(0, 0.5, 5, 2)}",
    {"weight": [[0.3, 0.7]], "mu": [MEANS], "cov": [COVARIANCES]},
    lambda p, x, g, known: special.logsumexp(
        [
            stats.multivariate_normal.logpdf(x, *each)
            for each in zip(p["mu"][g], p["cov"][g], strict=True)
        ],
        b=p["weight"][g],
    ),
)
CASES["student"] = Case(
    StudentFamily(GROUPS),
    "{'mu': Normal(0, 2), 'sigma': HalfNormal(2), 'nu': Gamma(4, 1)}",
    {"mu": [0, 2], "sigma": [1, 2], "nu": [4]},
    lambda p, x, g, known: stats.t.logpdf(x[0], p["nu"][0], p["mu"][g], p["sigma"][g]),
)
CASES["proportions"] = Case(
    ProportionsFamily(GROUPS),
    "{'log_odds_ratio': Normal(0, 1), 'baseline': Beta(2, 3)}",
    {"log_odds_ratio": [0.7], "baseline": [0.3]},
    lambda p, x, g, known: stats.bernoulli.logpmf(
        x[0], special.expit(special.logit(p["baseline"][0]) + p["log_odds_ratio"][0] * (g == 0))
    ),
)
CASES["difference"] = Case(
    DifferenceFamily(GROUPS),
    "{'delta': Normal(0, 1), 'mu': Normal(0, 2), 'sigma': HalfNormal(2)}",
    {"delta": [0.7], "mu": [1], "sigma": [2]},
    lambda p, x, g, known: stats.norm.logpdf(
        x[0], p["mu"][0] + (0.5 - g) * p["delta"][0] * p["sigma"][0], p["sigma"][0]
    ),
)

every_family = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
conjugate_families = pytest.mark.parametrize(
    "case", [CASES[name] for name in CONJUGATE], ids=CONJUGATE
)


def some_draws(case, size=3):
    return case.problem(case.rows()).sample_prior(size, np.random.default_rng(1))


def fingerprint(case, observed):
    """What the data mean to the family: their log likelihood at several parameter values."""
    return observed.family.log_likelihood(some_draws(case, 6), observed.statistics)


@every_family
def test_the_likelihood_is_scipys(case):
    rows, draws = case.rows(12), some_draws(case)
    known = rows.known if case.known else np.ones(12)
    expected = [
        [
            case.oracle(take(draws, i), *row)
            for row in zip(rows.values, rows.groups, known, strict=True)
        ]
        for i in range(3)
    ]
    np.testing.assert_allclose(case.family.pointwise(draws, rows), expected, rtol=1e-9)
    total = case.family.log_likelihood(draws, case.family.statistics(rows))
    np.testing.assert_allclose(total, np.sum(expected, axis=1), rtol=1e-9)


@every_family
@given(
    cuts=st.lists(st.integers(1, 29), min_size=1, max_size=4, unique=True),
    order=st.permutations(range(30)),
)
def test_batches_and_row_order_change_nothing(case, cuts, order):
    rows = case.rows(30)
    first, *rest = (
        Observed.of(case.family, rows[part]) for part in np.split(np.array(order), sorted(cuts))
    )
    np.testing.assert_allclose(
        fingerprint(case, sum(rest, first)),
        fingerprint(case, Observed.of(case.family, rows)),
        rtol=1e-9,
    )


@every_family
@given(weights=st.lists(st.integers(0, 3), min_size=12, max_size=12).filter(any))
def test_a_weight_is_a_repeated_row(case, weights):
    rows = case.rows(12)
    weighted = Observed.of(case.family, replace(rows, weight=np.array(weights, float)))
    repeated = Observed.of(case.family, rows[np.repeat(np.arange(12), weights)])
    np.testing.assert_allclose(fingerprint(case, weighted), fingerprint(case, repeated), rtol=1e-9)


@every_family
def test_a_missing_cell_is_summed_or_integrated_out(case):
    if isinstance(case.family, MultinomialFamily):  # given the total of the other cells
        draws, rows = some_draws(case, 1), Rows(np.array([[2.0, np.nan, 1.0]]))
        kept = draws["p"][0, 0, [0, 2]]
        assert case.family.pointwise(draws, rows)[0, 0] == pytest.approx(
            stats.binom.logpmf(2, 3, kept[0] / kept.sum())
        )
        return
    row, draws = case.rows(1), as_batch({k: np.array(v, float) for k, v in case.truth.items()})
    tops = {"Bernoulli": 2, "Proportions": 2, "Categorical": 3, "Network": 3}
    top = tops.get(type(case.family).__name__.removesuffix("Family"), 80)
    grid = (
        np.arange(top, dtype=float) if case.family.discrete else np.sinh(np.linspace(-9, 9, 20001))
    )
    filled = row[np.zeros(len(grid), int)]
    filled.values[:, -1] = grid
    widths = 1 if case.family.discrete else np.gradient(grid)
    expected = special.logsumexp(case.family.pointwise(draws, filled)[0], b=widths)
    row.values[:, -1] = np.nan
    assert case.family.pointwise(draws, row)[0, 0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["bernoulli", "multinomial", "poisson"])
def test_sparse_rows_equal_dense_ones(name):
    case = CASES[name]
    rows = replace(case.rows(20_000), known=None)
    thin = replace(rows, values=sparse.csr_array(rows.values))
    dense_fit, sparse_fit = case.solve(rows), case.solve(thin)
    assert sparse_fit.evidence.log_value == pytest.approx(dense_fit.evidence.log_value)
    for estimate in ("posterior", "mle"):
        np.testing.assert_allclose(
            sparse_fit.log_predictive(thin, estimate).values[:50],
            dense_fit.log_predictive(rows[:50], estimate).values,
        )


def exact_log_density(solution, point):
    """The closed-form posterior's density by SciPy, in the parameters of the prior."""
    posterior = solution.problem.closed_form
    if "p_u" in point:
        rows = [
            pair
            for name, part in posterior.parts.items()
            for pair in zip(point[name], part.concentration, strict=True)
        ]
        return sum(stats.dirichlet.logpdf(*pair) for pair in rows)
    if "theta" in point:
        return stats.beta.logpdf(point["theta"], posterior.alpha, posterior.beta).sum()
    if "rate" in point:
        return stats.gamma.logpdf(point["rate"], posterior.alpha, scale=1 / posterior.beta).sum()
    if "p" in point:
        return sum(map(stats.dirichlet.logpdf, point["p"], posterior.concentration))
    if "sigma" in point:
        variance = stats.invgamma.logpdf(
            point["sigma"] ** 2, posterior.nu / 2, scale=posterior.psi / 2
        )
        return (
            variance.sum()
            + stats.norm.logpdf(
                point["mu"], posterior.mean, point["sigma"] / posterior.kappa**0.5
            ).sum()
        )
    matrices = sum(map(stats.invwishart.logpdf, point["cov"], posterior.nu[:, 0], posterior.psi))
    return matrices + sum(
        map(
            stats.multivariate_normal.logpdf,
            point["mu"],
            posterior.mean,
            point["cov"] / posterior.kappa[..., None],
        )
    )


@conjugate_families
def test_bayes_rule_holds_pointwise(case):
    solution, draws = case.solve(case.rows(10)), some_draws(case)
    joint = solution.problem.log_joint(draws)
    expected = [exact_log_density(solution, take(draws, i)) for i in range(3)]
    np.testing.assert_allclose(joint - solution.evidence.log_value, expected, rtol=1e-8)


@conjugate_families
def test_the_predictive_is_a_ratio_of_evidences(case):
    rows = case.rows(12)
    before, after, last = case.solve(rows[:11]), case.solve(rows), rows[11:]
    predictive = (
        before.log_predictive(last, "posterior").values[0, last.groups[0]]
        + case.family.row_constant(last)[0]
    )
    assert predictive == pytest.approx(after.evidence.log_value - before.evidence.log_value)


@conjugate_families
def test_exact_draws_follow_the_exact_marginals(case):
    solution = case.solve(case.rows(), draws=5000)
    for name, marginal in solution.posterior.marginals.items():
        draws = solution.posterior.draws[name]
        assert (abs(draws.mean(axis=0) - marginal.mean()) < 0.04 * marginal.sd()).all()
        np.testing.assert_allclose(draws.std(axis=0), marginal.sd(), rtol=0.04)
        tail = marginal.quantile(0.1)
        np.testing.assert_allclose((draws < tail).mean(axis=0)[~np.isnan(tail)], 0.1, atol=0.01)


@every_family
def test_the_users_graph_has_numpys_density(case):
    problem, point = case.problem(rows := case.rows(8)), take(some_draws(case), 0)
    axes = [axis for axis in problem.graph_axes() if not axis.hidden]
    with pm.Model(
        coords={axis.name: axis.labels for axis in axes} | {OBSERVATION: range(8)}
    ) as model:
        problem.add_to_model(rows)
    values = point | ({"variance": point["sigma"] ** 2} if "sigma" in point else {})
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        plain = pm.model.transform.conditioning.remove_value_transforms(model)
        shapes = plain.eval_rv_shapes()
        graph = plain.compile_logp()(
            {each.name: values[each.name].reshape(shapes[each.name]) for each in plain.free_RVs}
        )
    assert graph == pytest.approx(problem.log_joint(as_batch(point))[0])


@every_family
def test_the_working_graph_has_numpys_density_even_with_gaps(case, rng):
    """Up to a constant. It is run in Python, as compiling some of these takes a minute."""
    rows = case.rows(30)
    if len(case.family.columns) > 1:
        rows.values[[1, 2, 7, 12], [0, 1, 0, 0]] = np.nan
    problem = case.problem(rows)
    target = problem.target(take(some_draws(case), 0))
    points = target.flat("start") + rng.normal(0, 0.3, (4, len(target.flat("start"))))
    position = {k: pt.tensor(shape=each.start.shape) for k, each in target.coordinates.items()}
    data = {k: pt.constant(np.array(v, float)) for k, v in (target.data | {"prior_on": 1}).items()}
    terms = target.build(position, data, *target.structure)
    graph = pytensor.function(
        list(position.values()), [*terms[:2]], mode=pytensor.compile.Mode("py", None)
    )
    found = np.array([graph(*target.split(point).values()) for point in points])
    batch = target.parameters(points)
    expected = np.column_stack([problem.log_likelihood(batch), problem.total_log_prior(batch)])
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-7)


# A shared or spherical covariance compiles the code of a full or diagonal one, in another shape.
@pytest.mark.parametrize("name", [n for n in CONJUGATE if n not in ("shared", "spherical")])
def test_pymc_agrees_with_the_closed_form(name):
    rows = (case := CASES[name]).rows()
    exact, sampled = case.solve(rows), case.solve(rows, method="pymc")
    assert (exact.posterior.method, sampled.posterior.method) == ("exact", "pymc")
    assert_same_posterior(
        *(
            as_table(summarise(model_parameters([each]), Interval()), "parameter")
            for each in (sampled, exact)
        )
    )
    assert sampled.point("mle").log_likelihood == pytest.approx(exact.point("mle").log_likelihood)
    own = np.arange(6), rows.groups[:6]
    np.testing.assert_allclose(
        *(each.log_predictive(rows[:6], "posterior").values[own] for each in (sampled, exact)),
        atol=0.05,
    )
    # The Monte Carlo evidence checks the graph's Jacobian.
    numerical = estimate_evidence(exact.problem, np.random.default_rng(1))
    assert abs(numerical.log_value - exact.evidence.log_value) < 5 * numerical.error + 1e-4 < 0.1


@pytest.mark.parametrize("name", ["diagonal", "full"])
@pytest.mark.parametrize("method", ["exact", "pymc"])
def test_units_and_offsets_change_nothing(name, method):
    case = replace(CASES[name], prior="Jeffreys")
    rows, scale, offset = case.rows(), np.array([1e-8, 1e8]), np.array([1e-3, -1e12])
    plain = case.solve(rows, method=method, draws=0)
    moved = case.solve(replace(rows, values=rows.values * scale + offset), method=method, draws=0)
    for estimate in ("mle", "map"):
        first, second = plain.point(estimate).values, moved.point(estimate).values
        np.testing.assert_allclose((second["mu"] - offset) / scale, first["mu"], atol=1e-7)
        spread, unit = ("cov", np.outer(scale, scale)) if name == "full" else ("sigma", scale)
        np.testing.assert_allclose(second[spread] / unit, first[spread], atol=1e-7)


@pytest.mark.usefixtures("interpreted")
def test_missing_cells_under_a_covariance_matrix():
    """Anderson's factored MLE for a monotone pattern, by EM and by find_MAP."""
    case = replace(
        CASES["shared"],
        prior="Jeffreys",
        family=GaussianFamily(columns=COLUMNS, structure=STRUCTURES["full"]),
    )
    values = np.random.default_rng(0).multivariate_normal([0, 1], COVARIANCES[0], 80)
    values[values[:, 0] > 0.5, 1] = np.nan
    seen = values[~np.isnan(values[:, 1])]
    slope, intercept = np.polyfit(*seen.T, 1)
    mean, variance = values[:, 0].mean(), values[:, 0].var()
    residual = np.var(seen[:, 1] - slope * seen[:, 0])
    expected = [[variance, slope * variance], [slope * variance, residual + slope**2 * variance]]
    sampled = case.solve(Rows(values), method="pymc", draws=0)
    for point in (sampled.point("mle"), sampled.problem.direct_mle()):
        np.testing.assert_allclose(
            point.values["mu"][0], [mean, intercept + slope * mean], atol=1e-7
        )
        np.testing.assert_allclose(point.values["cov"][0], expected, atol=1e-7)
    by_em = sampled.problem.em_mode().values["cov"]
    np.testing.assert_allclose(sampled.point("map").values["cov"], by_em, atol=1e-7)
    error = sampled.point("mle").errors["mu"][0, 0]
    assert error == pytest.approx((variance / 80) ** 0.5, rel=1e-4)
