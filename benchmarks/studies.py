"""Many priors and many replicates, against the hand-written script."""

from collections.abc import Iterator

import numpy as np

import bayesmodels as bm
from bayesmodels.engine.density import _compile
from benchmarks import by_hand
from benchmarks.measuring import megabytes, once, row, seconds


def run() -> Iterator[str]:
    values, widths = np.random.default_rng(0).normal(size=100), np.geomspace(0.1, 10, 50)
    fit, one = bm.Gaussian().fit(values), seconds(lambda: by_hand.gaussian(values), 3)
    _compile.cache_clear()
    grid = bm.prior_grid({"mu": "Normal(0, s)", "sigma": "HalfNormal(2.5)"}, s=widths)
    ours = once(lambda: bm.sensitivity(fit, grid).table())
    yield row(
        "50 non-conjugate priors with compiling, against the loop",
        ours,
        once(lambda: [by_hand.gaussian(values, each) for each in widths]),
        0.1,
    )

    def conjugate(subject: bm.Fit) -> object:
        return bm.sensitivity(
            subject, bm.prior_grid("NormalInverseGamma(0, k, 2, 2)", k=np.arange(1, 1001))
        ).table()

    yield row(
        "1,000 conjugate priors, against one script", seconds(lambda: conjugate(fit), 3), one, 1
    )
    replicates = seconds(
        lambda: bm.simulate(bm.Gaussian(), {"mu": 0, "sigma": 1}, [100], 10_000).table(), 3
    )
    yield row("10,000 conjugate replicates, against one script", replicates, one, 1)
    large = bm.Gaussian().fit(np.resize(values, 1_000_000))
    yield row(
        "Memory of 1,000 priors on 1e6 rows, against 100 rows",
        *(megabytes(lambda f=f: conjugate(f)) for f in (large, fit)),
        1.5,
        "MB",
    )
