"""EM on 200,000 x 10 with 8 full components, against scikit-learn."""

from collections.abc import Iterator

import numpy as np
from sklearn.mixture import GaussianMixture

import bayesmodels as bm
from bayesmodels.core.observed import Observed
from bayesmodels.models.mixture.fitting import Objective
from benchmarks.measuring import megabytes, once, row, seconds


def run() -> Iterator[str]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 10)) + rng.normal(0, 2, (8, 10))[rng.integers(0, 8, 200_000)]
    (observed,) = bm.GaussianMixture(8).read(X, None, {})
    components = Observed.of_statistics(observed.family.gaussian).under(bm.priors.Flat())
    problem = Objective(components, np.ones((1, 8)), observed.statistics)
    start = problem.start(rng, 0, True)

    def theirs(iterations: int) -> object:
        return GaussianMixture(
            8, max_iter=iterations, tol=0, init_params="random_from_data", random_state=0
        ).fit(X)

    iteration = (seconds(lambda: theirs(11), 3) - seconds(lambda: theirs(1), 3)) / 10
    yield row(
        "One EM iteration, against scikit-learn's",
        seconds(lambda: problem.step(start)),
        iteration,
        1,
    )

    def whole() -> object:
        return bm.GaussianMixture(8).fit(X, draws=0)

    yield row(
        "Memory of a whole EM fit, against scikit-learn's",
        megabytes(whole),
        megabytes(lambda: theirs(3)),
        1,
        "MB",
    )
    yield row(
        "MLE and MAP from 20 starts, against its 20 starts",
        once(whole),
        once(lambda: GaussianMixture(8, n_init=20, random_state=0).fit(X)),
        None,
    )
