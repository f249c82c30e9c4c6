"""The MLE of a mixed model with many groups, against sampling it."""

from collections.abc import Iterator

import bambi
import numpy as np
import pandas as pd

import bayesmodels as bm
from bayesmodels.core.options import Options
from bayesmodels.engine.nuts import sample_modes
from bayesmodels.engine.optima import maximum_likelihood
from bayesmodels.engine.typical_set import centres
from benchmarks.measuring import once, row


def run() -> Iterator[str]:
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(1000), 8)
    x, effects = rng.normal(size=len(groups)), rng.normal(size=(2, 1000))[:, groups]
    linear = 0.3 + 0.5 * x + effects[0]
    table = pd.DataFrame({"g": groups, "x": x, "hit": 1 * (linear + rng.logistic(size=8000) > 0)})
    table["y"] = linear + 0.5 * effects[1] * x + rng.normal(size=8000)
    yield _row("y ~ x + (1|g)", "gaussian", table)
    yield _row("y ~ x + (x|g)", "gaussian", table)
    yield _row("hit ~ x + (1|g)", "bernoulli", table)


def _row(formula: str, family: str, table: pd.DataFrame) -> str:
    """Both are compiled beforehand. The sampler's time leaves out the search for its start."""
    model, options = bm.from_bambi(bambi.Model(formula, table, family)), Options(random_seed=1)
    modes = centres(model.problems(())[0])
    sampling = once(lambda: sample_modes(modes, options, options.rng("posterior"), False))
    mle = once(lambda: maximum_likelihood(model.problems(())[0], None))
    name = formula.replace("|", "\\|")
    return row(f"The MLE of `{name}`, {family}, against NUTS alone", mle, sampling, 1)
