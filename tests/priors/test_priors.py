import pickle

import numpy as np
import preliz
import pymc as pm
import pytensor
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmodels as bm
from bayesmodels import priors
from bayesmodels.errors import PriorError
from bayesmodels.priors import as_prior
from bayesmodels.priors.base import PRIOR_TYPES

UNIVARIATE = [
    "AsymmetricLaplace(2, 1, 3)",
    "Beta(2, 3)",
    "Cauchy(1, 2)",
    "ChiSquared(3)",
    "ExGaussian(1, 2, 3)",
    "Exponential(2)",
    "Gamma(2, 3)",
    "Gumbel(1, 2)",
    "HalfCauchy(2)",
    "HalfNormal(2)",
    "HalfStudentT(3, 2)",
    "InverseGamma(2, 3)",
    "Kumaraswamy(2, 3)",
    "Laplace(1, 2)",
    "Logistic(1, 2)",
    "LogitNormal(1, 2)",
    "LogNormal(1, 2)",
    "Moyal(1, 2)",
    "Normal(1, 2)",
    "Pareto(2, 3)",
    "Rice(2, 3)",
    "SkewNormal(2, 1, 3)",
    "SkewStudentT(2, 3, 1, 2)",
    "StudentT(3, 1, 2)",
    "Triangular(0, 3, 1)",
    "TruncatedNormal(1, 2, 0, inf)",
    "Uniform(1, 3)",
    "VonMises(1, 2)",
    "Wald(2, 3)",
    "Weibull(2, 3)",
]
positive = st.floats(1e-300, 1e300)


def test_every_univariate_prior_is_listed():
    assert {text.split("(")[0] for text in UNIVARIATE} == {
        n for n, kind in PRIOR_TYPES.items() if issubclass(kind, priors.Univariate)
    }


@pytest.mark.parametrize("text", UNIVARIATE)
def test_a_prior_means_what_it_means_in_pymc(text):
    prior = as_prior(text)
    points = prior.scipy.ppf([0.1, 0.5, 0.8])
    twin = getattr(pm, type(prior).__name__).dist(
        **{k: v for k, v in prior.parameters.items() if np.isfinite(v)}
    )
    np.testing.assert_allclose(
        prior.scipy.logpdf(points), pm.logp(twin, points).eval(mode="FAST_COMPILE"), rtol=1e-6
    )
    np.testing.assert_allclose(prior.scipy.cdf(points), [0.1, 0.5, 0.8])
    assert str(prior) == text


@given(st.floats(-1e300, 1e300), positive, st.lists(positive, min_size=2, max_size=4))
def test_text_reads_back(location, scale, several):
    for prior in (
        priors.Normal(location, scale),
        priors.Dirichlet(several),
        priors.NormalInverseWishart(location, scale, 3, several),
        priors.Mixture([0.25, 0.75], [priors.Normal(location, scale), "Cauchy(0, 1)"]),
        as_prior(
            {"mu": priors.Normal(location, several), "sigma": scale, "cov": "LKJ(2, HalfNormal(1))"}
        ),
    ):
        assert as_prior(str(prior)) == prior == pickle.loads(pickle.dumps(prior))  # noqa: S301
        assert hash(as_prior(str(prior))) == hash(prior)


@given(st.text("Beta(),=-1.e[]{}':mu /*_", max_size=25))
def test_any_text_gives_a_prior_or_our_error(text):
    try:
        assert isinstance(as_prior(text), priors.Prior)
    except PriorError as error:
        assert str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Beta(-1, 2)", "alpha must be positive"),
        ("Betta(1, 2)", "Did you mean 'Beta'"),
        ("Normal(0, sd=1)", "cannot use 'sd'"),
        ("Beta(1)", "'beta' is missing"),
        ("Normal(0, 1e999)", "finite"),
        ("__import__('os').getcwd()", "Cannot read"),
        ("Beta(2 ** 99, 1)", "Cannot read"),
        ("Mixture([0.5, 0.6], [Beta(1, 1), Beta(2, 2)])", "sum to 1"),
        ("NormalInverseWishart(0, 1, 3, [[1, 2], [2, 1]])", "positive definite"),
    ],
)
def test_bad_text_is_named(text, message):
    with pytest.raises(PriorError, match=message):
        as_prior(text)


def test_priors_are_frozen():
    prior = priors.Dirichlet([1, 2])
    with pytest.raises(AttributeError):
        prior.a = 3
    with pytest.raises(ValueError, match="read-only"):
        prior.a[0] = 3


def test_preliz_objects_convert_and_stay_exact():
    assert as_prior(preliz.Gamma(mu=2, sigma=1)) == priors.Gamma(4, 2)
    assert as_prior({"mu": preliz.Normal(0, tau=4)}) == as_prior({"mu": "Normal(0, 0.5)"})
    assert bm.Coin(preliz.Beta(2, 2)).fit(heads=1, trials=2).method == "exact"


@given(
    st.floats(0.01, 0.9),
    st.floats(0.01, 0.09),
    st.floats(0.5, 0.99),
    st.sampled_from(["Beta", "Gamma", "InverseGamma", "LogNormal", "Normal", "Cauchy"]),
)
def test_a_prior_from_an_interval_has_that_interval(lower, width, probability, family):
    prior = bm.prior_from_interval(lower, lower + width, probability, family)
    np.testing.assert_allclose(
        prior.scipy.cdf([lower, lower + width]),
        [(1 - probability) / 2, (1 + probability) / 2],
        atol=1e-7,
    )


def in_preliz(text):
    """PreliZ's distribution of the same name, given the same numbers under the same names."""
    prior = as_prior(text)
    own = {
        name: value
        for name, value in prior.parameters.items()
        if (text[:4], name) != ("Wald", "alpha")
    }
    return getattr(preliz, type(prior).__name__)(**own)


@pytest.mark.parametrize(
    "theirs",
    [
        *map(in_preliz, UNIVARIATE),
        preliz.AsymmetricLaplace(q=0.3, mu=1, b=10),
        preliz.Beta(mu=0.3, nu=9),
        preliz.Exponential(scale=3),
        preliz.InverseGamma(mu=2, sigma=3),
        preliz.Rice(b=2, sigma=3),
        preliz.SkewStudentT(1, a=2, b=3, lam=4),
        preliz.StudentT(3, 1, lam=4),
        preliz.Wald(mu=2, phi=3),
        preliz.Truncated(preliz.Normal(1, 2), 0),
        preliz.Mixture([preliz.Beta(9, 2), preliz.Beta(1, 1)], [0.8, 0.2]),
    ],
    ids=lambda theirs: type(theirs).__name__,
)
def test_a_preliz_object_keeps_its_density(theirs, monkeypatch):
    def uncompiled(*graph, **settings):
        return pytensor.function(*graph, **settings | {"mode": "FAST_COMPILE"})

    monkeypatch.setattr("preliz.internal.distribution_helper.function", uncompiled)
    ours = as_prior(theirs).scipy
    points = ours.ppf(np.array([0.1, 0.5, 0.8]))
    np.testing.assert_allclose(ours.logpdf(points), theirs.logpdf(points), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Wald", {"mu": 2, "phi": 3}),
        ("Wald", {"lam": 2, "phi": 3}),
        ("Wald", {"mu": 2, "alpha": 3}),
        ("SkewStudentT", {"a": 2, "b": 3, "lam": 4}),
        ("HalfStudentT", {"nu": 2, "lam": 4}),
        ("TruncatedNormal", {"mu": 1, "tau": 4, "lower": 0, "upper": None}),
        ("LogNormal", {"mu": 1, "sigma": None, "tau": 4}),
        ("AsymmetricLaplace", {"q": 0.3, "mu": 1, "b": 2}),
        ("Rice", {"b": 2, "sigma": 3}),
    ],
)
def test_pymcs_other_parametrisations(name, arguments):
    prior = as_prior(f"{name}({', '.join(f'{key}={value}' for key, value in arguments.items())})")
    points, twin = prior.scipy.ppf([0.1, 0.5, 0.8]), getattr(pm, name).dist(**arguments)
    np.testing.assert_allclose(
        prior.scipy.logpdf(points), pm.logp(twin, points).eval(mode="FAST_COMPILE"), rtol=1e-6
    )
    assert as_prior(str(prior)) == prior == pickle.loads(pickle.dumps(prior))  # noqa: S301
