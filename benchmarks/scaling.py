"""Time and memory at ten times the usual size. Linear growth gives a ratio of 10."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import bayesmodels as bm
from bayesmodels.cli.main import app
from benchmarks.measuring import Job, megabytes, row, seconds

RNG = np.random.default_rng(0)
MOST = 15


def classes(rows: int, columns: int = 20) -> tuple[np.ndarray, np.ndarray]:
    y = RNG.integers(0, 5, rows)
    return RNG.normal(size=(rows, columns)) + y[:, None], y


def gaussian(rows: int) -> Job:
    values = RNG.normal(size=rows)
    return lambda: bm.Gaussian().fit(values).compare()


def classifier(rows: int) -> Job:
    X, y = classes(rows)
    return lambda: bm.BayesClassifier().fit(X, y).predict_proba(X)


def mixture(rows: int) -> Job:
    X = RNG.normal(size=(rows, 5)) + 4 * RNG.integers(0, 3, (rows, 1))
    return lambda: bm.GaussianMixture(3).fit(X, draws=0)


def network(rows: int) -> Job:
    asia = bm.read_bif(Path(__file__).parents[1] / "configs/data/asia.bif")
    table = asia.sample(rows, random_seed=0).mask(RNG.random((rows, 8)) < 0.1)
    return lambda: bm.BayesNetwork(asia).fit(table, draws=0).compare()


def priors(count: int) -> Job:
    fit = bm.Coin().fit(heads=6, trials=10)
    grid = bm.prior_grid("Beta(a, a)", a=np.arange(1, count + 1))
    return lambda: bm.sensitivity(fit, grid, n_jobs=1).table()


def replicates(count: int) -> Job:
    return lambda: bm.simulate(bm.Gaussian(), {"mu": 0, "sigma": 1}, [100], count).table()


def command_line(rows: int) -> Job:
    folder = tempfile.TemporaryDirectory()
    X, y = classes(rows, 4)
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=y)
    table.to_csv(Path(folder.name, "data.csv"), index=False)
    (config := Path(folder.name, "run.toml")).write_text(
        'model = "classifier"\n[data]\npath = "data.csv"\ntarget = "kind"\nholdout = 0.3\n'
    )

    def job() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            app(["run", str(config), "--out", f"{folder.name}/out"], standalone_mode=False)

    return job


JOBS: dict[str, tuple[Callable[[int], Job], int]] = {
    "Gaussian, {:,} rows": (gaussian, 1_000_000),
    "Default classifier, fit and predict, {:,} rows": (classifier, 200_000),
    "EM, {:,} rows": (mixture, 200_000),
    "Network with a tenth missing, {:,} rows": (network, 100_000),
    "Sensitivity, {:,} priors": (priors, 1_000),
    "Simulation, {:,} replicates": (replicates, 10_000),
    "`bayesmodels run`, {:,} rows": (command_line, 100_000),
}


def run() -> Iterator[str]:
    for name, (prepare, size) in JOBS.items():
        jobs, title = (prepare(10 * size), prepare(size)), name.format(10 * size)
        yield row(f"{title}: time", *(seconds(job, 1) for job in jobs), MOST)
        yield row(f"{title}: memory", *map(megabytes, jobs), MOST, "MB")
