"""An evidence counts all of the posterior's mass. One by importance sampling may be refused."""

import itertools

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import bayesmodels as bm
from bayesmodels.errors import UndefinedError

EFFECTS, ERRORS = [28, 8, -3, 7, -1, 1, 18, 12], np.array([15, 10, 16, 11, 9, 11, 10, 18])
NEAR_ZERO = np.array([0.3, -0.2, 0.5, -0.4, 0.1, 0.2])
QUICK = {"method": "pymc", "draws": 0, "random_seed": 1}


def marginal(values, variances, prior_sd):
    """The log density of normal values whose common mean has the prior Normal(0, prior_sd)."""
    covariance = np.diag(np.broadcast_to(variances, len(values))) + prior_sd**2
    return stats.multivariate_normal.logpdf(values, cov=covariance)


def schools(shape):
    prior = {"mu": "Normal(0, 5)", "tau": f"Gamma({shape}, {shape})"}
    return bm.HierarchicalGaussian(prior).fit(EFFECTS, se=ERRORS, **QUICK)


@pytest.mark.parametrize("shape", [0.001, 0.03])
def test_mass_below_the_smallest_scale_is_not_dropped(shape):
    with pytest.raises(UndefinedError, match="could not be estimated"):
        bm.bayes_factor(schools(shape), {"mu": 0, "tau": 0})


@pytest.mark.parametrize("shape", [0.2, 0.5])
def test_a_milder_pole_is_integrated(shape):
    taus = stats.gamma(shape, scale=1 / shape).ppf((np.arange(4000) + 0.5) / 4000)
    logs = [marginal(EFFECTS, ERRORS**2 + tau**2, 5) for tau in taus]
    expected = special.logsumexp(logs) - np.log(len(taus))
    assert schools(shape).log_evidence == pytest.approx(expected, abs=0.01)


def all_heads(shape, **options):
    with pm.Model() as model:
        pm.Binomial("y", 20, pm.Beta("r", shape, shape), observed=20)
    return bm.from_pymc(model).fit(**QUICK | options)


def test_mass_at_a_probability_that_rounds_to_one_is_not_dropped():
    expected = special.betaln(20.5, 0.5) - special.betaln(0.5, 0.5)
    assert all_heads(0.5).log_evidence == pytest.approx(expected, abs=0.005)
    rough, expected = all_heads(0.13), special.betaln(20.13, 0.13) - special.betaln(0.13, 0.13)
    assert abs(rough.log_evidence - expected) < 2 * rough.log_evidence_se
    with pytest.raises(UndefinedError, match="very far from its mode"):
        _ = all_heads(0.01).log_evidence
    assert all_heads(0.13, method="auto").log_evidence == pytest.approx(expected, abs=1e-6)


def spike_on_a_slab(centre, spike, values):
    mean = f"Mixture([0.5, 0.5], [Normal({centre}, {spike}), Normal(0, 1)])"
    return bm.Gaussian({"mu": mean, "sigma": "Gamma(1e6, 1e6)"}).fit(values, **QUICK)


@pytest.mark.parametrize(("centre", "spike"), [(0, 1e-4), (1.5, 1e-4), (1.5, 0.01), (1.5, 0.3)])
def test_a_spike_beside_the_slabs_mode(centre, spike):
    values = NEAR_ZERO + 1
    expected = special.logsumexp(
        [marginal(values - centre, 1, spike), marginal(values, 1, 1)], b=0.5
    )
    assert spike_on_a_slab(centre, spike, values).log_evidence == pytest.approx(expected, abs=0.01)


def test_a_slab_that_the_spike_hides_is_not_dropped():
    with pm.Model() as model:
        pm.NormalMixture("spiked", [0.5, 0.5], mu=[0, 0], sigma=[0.001, 10])
        pm.Normal("y", pm.Normal("m", 0, 1), 1, observed=0.0)
    with pytest.raises(UndefinedError, match="very far from its mode"):
        _ = bm.from_pymc(model).fit(**QUICK).log_evidence
    integrated = bm.from_pymc(model).fit(draws=0)
    assert integrated.log_evidence == pytest.approx(marginal([0], 1, 1), abs=1e-6)


def test_every_labelling_of_a_mixture_counts():
    clusters = [NEAR_ZERO + centre for centre in (-5, 0, 5.5)]
    with pm.Model() as model:
        means = pm.Normal("m", 0, 5, shape=3)
        pm.NormalMixture("y", np.ones(3) / 3, means, 0.5, observed=np.concatenate(clusters))
    one = sum(marginal(each, 0.25, 5) for each in clusters) - 18 * np.log(3)
    labellings = len(list(itertools.permutations(clusters)))
    found = bm.from_pymc(model).fit(**QUICK).log_evidence
    assert found == pytest.approx(one + np.log(labellings), abs=0.005)


def test_a_potential_may_lack_its_constant_in_either_role():
    with pm.Model() as model:
        pm.Potential("data", pm.logp(pm.Normal.dist(pm.Normal("m", 0, 1), 1), NEAR_ZERO))
    role = {"potentials": {"data": "likelihood"}}
    with pytest.raises(UndefinedError, match="normalised="):
        _ = bm.from_pymc(model, **role).fit(**QUICK).log_evidence
    vouched = bm.from_pymc(model, normalised=["data"], **role).fit(**QUICK)
    assert vouched.log_evidence == pytest.approx(marginal(NEAR_ZERO, 1, 1), abs=0.005)
