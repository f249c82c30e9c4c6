"""The chain driver on a chain whose law is known, and when a fit draws."""

import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import bayesmodels as bm
from bayesmodels.core.options import Options
from bayesmodels.core.protocols import Augmentation
from bayesmodels.engine.gibbs import sample_chains
from bayesmodels.errors import LimitError, OptionError, SamplingWarning, UndefinedError

GAPPED = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 40)
GAPPED[:8, 0] = GAPPED[8:20, 1] = np.nan
SHORT = {"draws": 20, "chains": 2, "random_seed": 1}


@dataclass
class Autoregression(Augmentation):
    """Stationary at the standard normal, and started far from it."""

    rate: float
    cost: float = 1.0

    def sweeps(self, chains, rng):
        x = np.full((chains, 1), 50.0)
        while True:
            x = self.rate * x + np.sqrt(1 - self.rate**2) * rng.normal(size=x.shape)
            yield {"x": x}

    def predictives(self, draws, rng):
        raise NotImplementedError


@pytest.mark.parametrize(("rate", "thinning"), [(0, (1, 1)), (0.8, (4, 12)), (0.95, (15, 60))])
def test_a_slow_chain_is_thinned_until_it_passes(rate, thinning, rng):
    sample = sample_chains(Autoregression(rate), Options(), rng, False)
    assert thinning[0] <= sample.stats["n_steps"][0, 0] <= thinning[1]
    assert not sample.convergence["x"].failed.any()
    assert (sample.draws["x"].mean(), sample.draws["x"].std()) == pytest.approx((0, 1), abs=0.08)


def test_a_costly_chain_is_not_thinned_and_fails_its_checks(rng):
    sample = sample_chains(Autoregression(0.99, cost=5e7), Options(), rng, False)
    assert sample.stats["n_steps"][0, 0] == 1
    assert sample.convergence["x"].failed.all()


def test_too_much_work_is_refused_with_advice(rng):
    with pytest.raises(LimitError, match=r"times the limit.*estimate='map'"):
        sample_chains(Autoregression(0, cost=1e9), Options(), rng, False)


def test_draws_are_made_on_first_use_and_warn_once():
    fit = bm.Gaussian().fit(GAPPED, **SHORT)
    assert fit.method == "gibbs"
    assert np.isfinite([fit.bic, fit.map["mu"][0]]).all()
    assert not fit.solutions[0].posterior.is_sampled
    with pytest.warns(SamplingWarning, match="ESS"):
        table = fit.compare()
    assert fit.solutions[0].posterior.is_sampled
    assert table["note"].str.contains("unreliable draws").all()
    assert not fit.diagnose().ok


@pytest.mark.filterwarnings("ignore::bayesmodels.errors.SamplingWarning")
def test_the_seed_alone_decides_the_draws():
    first, second = (bm.Gaussian().fit(GAPPED, **SHORT) for _ in range(2))
    density = first.log_predictive([0, 1])
    assert first.compare().equals(second.compare())
    assert pickle.loads(pickle.dumps(first)).log_predictive([0, 1]) == density  # noqa: S301
    other = bm.Gaussian().fit(GAPPED, **SHORT | {"random_seed": 2})
    assert not first.compare().equals(other.compare())


def test_without_draws_there_are_only_estimates():
    fit = bm.Gaussian().fit(GAPPED, draws=0)
    table = fit.compare()
    assert table[["mle", "mle_se", "map"]].notna().all(axis=None)
    assert table["mean"].isna().all()
    with pytest.raises(UndefinedError, match="draws was 0"):
        fit.log_predictive([0, 1])


def test_gaps_have_no_exact_method():
    with pytest.raises(OptionError, match="cells are missing"):
        bm.Gaussian().fit(GAPPED, method="exact")


def test_none_of_it_needs_pymc():
    program = (
        "import sys, bayesmodels as bm; n = float('nan');"
        "fit = bm.Gaussian().fit([[1, 2], [2, 5], [3, 3], [5, 6], [4, 4], [6, 9], [2, n]]);"
        "assert fit.compare()['mle_se'].notna().all() and 'pymc' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
