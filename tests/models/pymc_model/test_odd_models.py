"""``from_pymc`` fits the model that the user wrote, with its own support and constants."""

import os
import signal
import threading

import numpy as np
import nutpie
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytest
from scipy import integrate, stats

import bayesmodels as bm
from bayesmodels.engine import density
from bayesmodels.errors import OptionError, UndefinedError
from bayesmodels.models.pymc_model.normalisation import is_normalised
from bayesmodels.studies import workers

NEIGHBOURS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
VALUES = np.array([0.3, 1.2, 2.0])


def test_a_probability_stays_below_one():
    with pm.Model(check_bounds=False) as model:
        pm.Bernoulli("y", pm.Normal("p", 0.5, 0.3), observed=[1] * 8)
    with pytest.warns(bm.SamplingWarning, match="divergences"):
        fit = bm.from_pymc(model).fit(method="pymc", random_seed=1)
    mass, moment = (
        integrate.quad(lambda p, k=k: p**k * stats.norm.pdf(p, 0.5, 0.3), 0, 1)[0] for k in (8, 9)
    )
    row = fit.compare().loc["p"]
    assert row["mean"] == pytest.approx(moment / mass, abs=0.015)
    assert not row[["mle", "map", "eti95_ub"]].gt(1).any()
    assert "the model rules out" in row["note"]
    assert fit.log_evidence == pytest.approx(np.log(mass), abs=0.02)
    assert bm.bayes_factor(fit, {"p": 0.5}) == pytest.approx(mass * 2**8, rel=0.02)
    integrated = fit.model.fit()
    assert integrated.compare().loc["p", "mean"] == pytest.approx(moment / mass, abs=1e-7)
    assert integrated.log_evidence == pytest.approx(np.log(mass), abs=1e-6)


@pytest.fixture(scope="module")
def odd_fit():
    """Odd initial values and names, a likelihood of the user's own, and a circular variable."""
    with pm.Model(coords={"mg/l": ["low", "high"]}) as model:
        pm.VonMises("effect_unobserved", 1, 0.7, initval="prior")
        mu = pm.Normal("mu", 0, 2, dims="mg/l", initval=pm.math.ones(2) / 4)
        pm.CustomDist("y", mu[0], logp=lambda y, mu: -((y - mu) ** 2) / 2, observed=VALUES)
    # With no data on the angle, NUTS goes round and round, as ArviZ would report too.
    with (
        pytensor.config.change_flags(floatX="float32"),
        pytest.warns(bm.SamplingWarning, match="greatest depth"),
    ):
        return bm.from_pymc(model).fit(random_seed=1)


def test_odd_names_and_initial_values(odd_fit, tmp_path):
    assert odd_fit.compare().loc["mu[low]", "map"] == pytest.approx(3.5 / 3.25, rel=1e-9)
    initial = odd_fit.model.initial
    assert initial["mu"].tolist() == [0.25, 0.25]
    assert initial["effect_unobserved"] != 1
    odd_fit.save(tmp_path / "fit.nc")
    assert bm.load(tmp_path / "fit.nc").idata.posterior["mu"].dims[-1] == "mg%2Fl"


def test_a_constant_of_the_likelihood_cancels_only_in_a_ratio(odd_fit):
    with pytest.raises(UndefinedError, match=r"likelihood of 'y' .* normalised=\['y'\]"):
        _ = odd_fit.log_evidence
    model, null = (stats.multivariate_normal(cov=np.eye(3) + v).pdf(VALUES) for v in (4, 0))
    assert bm.bayes_factor(odd_fit, {"effect_unobserved": 0}) == pytest.approx(1, abs=0.01)
    assert bm.bayes_factor(odd_fit, {"mu": 0}) == pytest.approx(model / null, rel=0.01)


@pytest.fixture(scope="module")
def plain_fit():
    with pm.Model() as model:
        mu = pm.CustomDist("mu", logp=lambda mu: -(mu**2 + np.log(2 * np.pi)) / 2)
        pm.Normal("y", mu, pm.HalfNormal("sigma"), observed=VALUES)
    return bm.from_pymc(model, {"sigma": 1}, normalised=["mu"]).fit(random_seed=1)


def test_a_flat_swap_has_no_evidence(plain_fit):
    expected = stats.multivariate_normal(cov=np.eye(3) + 1).logpdf(VALUES)
    assert plain_fit.log_evidence == pytest.approx(expected, abs=0.01)
    flat = plain_fit.refit({"mu": "Flat"})
    assert flat.compare().index.tolist() == ["mu"]  # sigma stays fixed
    with pytest.raises(UndefinedError, match="prior of 'mu' is not known to integrate"):
        bm.bayes_factor(flat, {"mu": 0})


def test_work_that_cannot_be_sent_stays_here(monkeypatch):
    monkeypatch.setattr(workers, "WORTH_WORKERS", 0)
    arguments = lambda shared, item: os.getpid(), threading.Lock(), range(6), "Tasks"
    assert workers.Workers().map(*arguments) == [os.getpid()] * 6
    with pytest.raises(OptionError, match=r"cannot be sent .* n_jobs=1"):
        workers.Workers(n_jobs=2).map(*arguments)


NORMAL, FLAT = pm.Normal.dist, pm.Flat.dist
NARROWED = pm.distributions.transforms.Interval(0, 1)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: pm.CAR("x", np.zeros(3), NEIGHBOURS, 0.5, 1.0), False),
        (lambda: pm.CAR("x", np.zeros(3), NEIGHBOURS, 0.5, 1.0, observed=VALUES), False),
        (lambda: pm.ICAR("x", W=NEIGHBOURS), False),
        (lambda: pm.GaussianRandomWalk("x", init_dist=FLAT(), steps=2), False),
        (lambda: pm.AR("x", [0.5], init_dist=FLAT(), observed=VALUES), False),
        (lambda: pm.CustomDist("x", dist=lambda size: FLAT(size=size) + 1), False),
        (lambda: pm.CustomDist("x", dist=lambda size: NORMAL(size=size), logp=abs), False),
        (lambda: pm.Uniform("x", 0, 4, default_transform=NARROWED), False),
        (lambda: pm.Censored("x", NORMAL(), 0, None), False),
        (lambda: pm.Censored("x", NORMAL(), 0, None, observed=VALUES), True),
        (lambda: pm.GaussianRandomWalk("x", init_dist=NORMAL(), steps=2), True),
        (lambda: pm.CustomDist("x", dist=lambda size: NORMAL(size=size) * 3), True),
        (lambda: pm.Uniform("x", 0, 4), True),
        (lambda: pm.Normal("x", pm.Flat("mu")), True),
        (lambda: pm.NormalMixture("x", [0.5, 0.5], [0, 1], 1), True),
        (lambda: pm.Truncated("x", pm.StudentT.dist(3), 0), True),
        (lambda: pm.ZeroSumNormal("x", shape=3), True),
        (lambda: pm.LKJCholeskyCov("x", n=2, eta=2, sd_dist=pm.HalfNormal.dist()), True),
        (lambda: pm.OrderedLogistic("x", 0, [0, 1], observed=[0]), True),
    ],
)
def test_which_densities_are_known_to_be_normalised(build, expected):
    with pm.Model() as model:
        build()
    assert is_normalised(model, model["x"]) == expected


def single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        pm.Normal("mu")


def minibatch():
    pm.Normal("y", pm.Normal("mu"), observed=pm.Minibatch(VALUES, batch_size=2), total_size=3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (single_precision, "'mu' is in single precision"),
        (lambda: pmd.Normal("mu", dims="site"), "'mu' comes from pymc.dims"),
        (minibatch, "'y' is random or rescaled"),
        (lambda: pm.Normal("y", pm.Normal("mu") + NORMAL(), observed=1.0), "PyMC cannot evaluate"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_cannot_be_fitted_is_named(build, message):
    with pm.Model(coords={"site": [0, 1]}) as model:
        build()
    with pytest.raises(OptionError, match=message):
        bm.from_pymc(model)


def test_a_shared_variable_that_changes_later_changes_nothing():
    x, y = pytensor.shared(np.array([1.0, 2])), pytensor.shared(np.array([0.5, 3]))
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("b") * x + pm.Data("offset", [0.0, 1]), observed=y)
    ours = bm.from_pymc(model)
    x.set_value(np.array([7.0, 8]))
    y.set_value(np.array([0.0, 0]))
    expected = stats.norm.logpdf([1, 0.5, 3], [0, 1, 3]).sum()
    for copy in (ours.to_pymc(), ours.new_data.model):
        assert copy.compile_logp(mode="FAST_COMPILE")({"b": 1}) == pytest.approx(expected)


def test_our_own_models_ignore_single_precision(monkeypatch):
    monkeypatch.setattr(density, "_compile", density._compile.__wrapped__)
    with pytensor.config.change_flags(floatX="float32"):
        fit = bm.Coin().fit(heads=6, trials=10, method="pymc", draws=0)
    assert float(fit.map["theta"]) == pytest.approx(0.6, abs=1e-9)


@pytest.mark.parametrize("chains", [1, 2])
def test_ctrl_c_stops_the_fit(chains, monkeypatch, request):
    # A run in the background of a shell inherits a handler that ignores the signal.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    sample = nutpie.sample

    def interrupted(*arguments, **named):
        timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        try:
            return sample(*arguments, **named)
        finally:
            timer.cancel()

    monkeypatch.setattr(nutpie, "sample", interrupted)
    with pytest.raises(KeyboardInterrupt):
        bm.Coin().fit(heads=6, trials=10, method="pymc", draws=5_000_000, chains=chains)
