"""The script that a PyMC user would write: two find_MAP, pm.sample and az.summary."""

import arviz as az
import numpy as np
import pymc as pm

from bayesmodels.console import quiet


def gaussian(values: np.ndarray, width: float = 1.0) -> object:
    with pm.Model():
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=values)
        pm.find_MAP(progressbar=False, jitter=False)
    with pm.Model():
        pm.Normal("y", pm.Normal("mu", 0, width), pm.HalfNormal("sigma", 2.5), observed=values)
        pm.find_MAP(progressbar=False, jitter=False)
        return az.summary(pm.sample(chains=4, progressbar=False, quiet=True))


def coin() -> object:
    with pm.Model():
        pm.Binomial("y", 10, pm.Uniform("theta", 0, 1), observed=6)
        pm.find_MAP(progressbar=False, jitter=False)
    with pm.Model():
        pm.Binomial("y", 10, pm.TruncatedNormal("theta", 0.5, 0.1, lower=0, upper=1), observed=6)
        pm.find_MAP(progressbar=False, jitter=False)
        return az.summary(pm.sample(chains=4, progressbar=False, quiet=True))


def logistic_model(predictors: np.ndarray, outcomes: np.ndarray, width: float | None) -> pm.Model:
    """An intercept and a slope for each predictor. With no ``width``, the priors are flat."""
    with pm.Model() as model:
        size = predictors.shape[1]
        a = pm.Normal("a", 0, 2.5) if width else pm.Flat("a")
        b = pm.Normal("b", 0, width, shape=size) if width else pm.Flat("b", shape=size)
        pm.Bernoulli("y", logit_p=a + predictors @ b, observed=outcomes)
    return model


def logistic(predictors: np.ndarray, outcomes: np.ndarray, width: float) -> object:
    with logistic_model(predictors, outcomes, None):
        pm.find_MAP(progressbar=False, jitter=False)
    with logistic_model(predictors, outcomes, width):
        pm.find_MAP(progressbar=False, jitter=False)
        return az.summary(pm.sample(chains=4, progressbar=False, quiet=True))


def arviz_groups(model: pm.Model, idata: object) -> object:
    """PyMC's own functions for the groups that a built-in model computes in NumPy."""
    with quiet(), model:
        pm.stats.compute_log_likelihood(idata, extend_inferencedata=False, progressbar=False)
        pm.stats.compute_log_prior(idata, extend_inferencedata=False, progressbar=False)
        pm.sample_prior_predictive(4000)
        return pm.sample_posterior_predictive(idata, progressbar=False)
