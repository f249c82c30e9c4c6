"""Which variables are latent. Nothing here is compiled."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import bayesmodels as bm
from bayesmodels.errors import OptionError
from bayesmodels.models.pymc_model.fitted_rows import evaluated
from bayesmodels.models.pymc_model.hierarchy import offsets_of, with_offsets

G, X = np.arange(12) % 4, np.linspace(0.1, 2, 12)


def z(name="z", sd=1, shape=4):
    return pm.Normal(name, 0, sd, shape=shape)


def tau():
    return pm.HalfNormal("tau")


def root():
    return pm.LKJCholeskyCov("root", n=2, eta=1, sd_dist=pm.HalfNormal.dist(shape=2))[0]


def hierarchy(mean, **named):
    with pm.Model() as model:
        sigma = pm.HalfNormal("sigma")
        pm.Normal("y", mean(sigma), sigma, observed=X)
    return bm.from_pymc(model, **named).hierarchy


@pytest.mark.parametrize(
    "mean",
    [
        lambda _: (tau() * z())[G],
        lambda _: z()[G] * X * tau(),
        lambda _: (pm.math.exp(pm.Normal("log_tau")) * z())[G],
        lambda _: (z() / pm.math.sqrt(pm.Gamma("precision", 1, 1)))[G],
        lambda _: (pm.Uniform("tau", 0, 10) * z(sd=2))[G],
        lambda sigma: (sigma * tau() * z())[G],
        lambda _: (z(shape=(4, 2)) @ root().T)[G, 0],
        lambda _: pm.math.dot(root(), z(shape=(2, 4)))[1, G],
        lambda _: tau() * z(shape=12).cumsum(),
        lambda _: np.eye(4)[G] @ pm.Deterministic("u", tau() * pm.ZeroSumNormal("z", shape=4)),
        lambda _: (tau() * pm.StudentT("z", 4, shape=4))[G],
    ],
)
def test_offsets_are_suspected_until_they_are_named(mean):
    assert hierarchy(mean) == ((), ("z",))
    assert hierarchy(mean, latent="z") == (("z",), ())
    assert hierarchy(mean, latent={"z": False}) == ((), ())


@pytest.mark.parametrize(
    "mean",
    [
        lambda _: z()[G] + pm.Normal("b") * X,
        lambda sigma: sigma * z()[G],  # effects in standard deviations
        lambda _: z(sd=10)[G] * pm.math.exp(-tau() * X),  # a curve with a height for each group
        lambda _: pm.Normal("z") * tau(),
        lambda sigma: pm.Normal("mu", 0, sigma),  # a conjugate prior
    ],
)
def test_fixed_effects_are_left_alone(mean):
    assert hierarchy(mean) == ((), ())


def test_a_prior_that_depends_on_a_free_variable_is_latent():
    def both(_):
        return pm.Normal("u", 0, tau(), shape=4)[G] + (pm.HalfNormal("s") * z())[G] * X

    assert hierarchy(both) == (("u",), ("z",))
    assert hierarchy(both, latent=["z"]) == (("u", "z"), ())
    assert hierarchy(lambda sigma: pm.Normal("u", 0, sigma, shape=4)[G]) == (("u",), ())
    assert hierarchy(lambda _: pm.Normal("u", 0, tau())) == (("u",), ())


@pytest.mark.parametrize(
    ("latent", "message"),
    [
        (["zz"], "'zz'.*Choose from"),
        ("y", "no free variable"),
        ({"z": "yes"}, "True or False"),
    ],
)
def test_bad_names(latent, message):
    with pytest.raises(OptionError, match=message):
        hierarchy(lambda _: z()[G], latent=latent)


def test_offsets_whose_scale_is_a_share_of_the_noise():
    with pm.Model() as model:
        sd, share = pm.HalfNormal("sd"), pm.Beta("share", 1, 1)
        pm.Normal("y", sd * share**0.5 * z()[G], sd * (1 - share) ** 0.5, observed=X)
    assert bm.from_pymc(model).hierarchy == ((), ("z",))


@pytest.mark.parametrize(
    ("spread", "covariance"),
    [
        (lambda s: {"cov": s * np.array([[4, 1], [1, 2]])}, [[4, 1], [1, 2]]),
        (lambda s: {"tau": s * np.array([[2, 1], [1, 1]])}, [[1, -1], [-1, 2]]),
        (lambda s: {"chol": s * np.array([[2, 0], [1, 0]])}, [[4, 2], [2, 1]]),  # singular
        (lambda s: {"cov": (wide := s * pt.eye(2, 3) + 1) @ wide.T}, [[6, 5], [5, 6]]),
    ],
)
def test_offsets_of_correlated_effects_have_their_covariance(spread, covariance):
    with pm.Model() as model:
        pm.MvNormal("u", np.zeros(2), **spread(tau()), shape=(2, 2))
    new = with_offsets(model, {"u": (2, 2)})
    (columns,) = evaluated([new["u"]], {new["tau"]: np.float64(1), new[offsets_of("u")]: np.eye(2)})
    np.testing.assert_allclose(columns.T @ columns, covariance)
