"""The script that a PyMC user would write: two find_MAP, pm.sample and az.summary."""

import arviz as az
import numpy as np
import pymc as pm


def gaussian(values: np.ndarray, width: float = 1.0) -> object:
    with pm.Model():
        pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=values)
        pm.find_MAP(progressbar=False, jitter=False)
    with pm.Model():
        pm.Normal("y", pm.Normal("mu", 0, width), pm.HalfNormal("sigma", 2.5), observed=values)
        pm.find_MAP(progressbar=False, jitter=False)
        return az.summary(pm.sample(chains=4, progressbar=False, quiet=True))
