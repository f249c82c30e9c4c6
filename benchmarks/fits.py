"""Fit plus compare(), against the hand-written script."""

from collections.abc import Iterator

import numpy as np

import bayesmodels as bm
from benchmarks import by_hand
from benchmarks.measuring import in_a_new_process, megabytes, row, seconds

RNG = np.random.default_rng(0)


def refit(rows: np.ndarray, method: str = "auto", mean: str = "Normal") -> object:
    prior = {"mu": f"{mean}(0, {RNG.uniform(1, 2)})", "sigma": "HalfNormal(2.5)"}
    return bm.Gaussian(prior).fit(rows, method=method).compare()


def run() -> Iterator[str]:
    values, million = RNG.normal(size=100), RNG.normal(size=1_000_000)
    peer = seconds(lambda: by_hand.gaussian(RNG.normal(size=100)), 3)
    yield row(
        "Conjugate fit, against the script",
        seconds(lambda: bm.Gaussian().fit(values).compare()),
        peer,
        0.01,
    )
    hundred = seconds(lambda: refit(RNG.normal(size=100)), 15)
    yield row("Non-conjugate fit, against the script", hundred, peer, 1 / 50)
    in_two = seconds(lambda: refit(RNG.normal(size=100), mean="Cauchy"), 15)
    yield row(
        "The same with a Cauchy prior on the mean, so in two dimensions", in_two, peer, 1 / 50
    )
    by_pymc = seconds(lambda: refit(RNG.normal(size=100), "pymc"), 15)
    yield row('A refit by method="pymc", against the script', by_pymc, peer, 0.2)
    yield row(
        "A million rows by that method, against a hundred",
        seconds(lambda: refit(million, "pymc"), 15),
        by_pymc,
        1.5,
    )
    yield row(
        "Memory for a million rows, against 1 GB", megabytes(lambda: refit(million)), 1000, 1, "MB"
    )
    model = bm.Gaussian({"mu": "Normal(0, 1)", "sigma": "HalfNormal(2.5)"})
    fit, graph = model.fit(values), model.to_pymc(values)
    yield row(
        "ArviZ's groups, against PyMC's functions for them",
        seconds(fit.to_idata),
        seconds(lambda: by_hand.arviz_groups(graph, fit.idata), 3),
        0.1,
    )
    yield row(
        "The README's coin in a new process, with imports, against its script",
        in_a_new_process(
            "from bayesmodels import Coin; "
            "Coin('Normal(0.5, 0.1)').fit(heads=6, trials=10).compare()"
        ),
        in_a_new_process("from benchmarks import by_hand; by_hand.coin()", 3),
        1 / 4,
    )
    setup = "import numpy as np; values = np.random.normal(size=100); "
    ours = (
        "import bayesmodels as bm; bm.Gaussian({'mu': 'Normal(0, 1)', 'sigma': "
        "'HalfNormal(2.5)'}).fit(values, method='pymc').compare()"
    )
    theirs = "from benchmarks import by_hand; by_hand.gaussian(values)"
    yield row(
        'First fit by method="pymc" in a process, with imports',
        in_a_new_process(setup + ours),
        in_a_new_process(setup + theirs),
        1,
    )
    uncached = (
        "import os, tempfile; folder = tempfile.TemporaryDirectory(); "
        "os.environ['PYTENSOR_FLAGS'] = f'base_compiledir={folder.name}'; "
    )
    yield row(
        "The same with nothing cached on disk",
        *(in_a_new_process(uncached + setup + each, 1) for each in (ours, theirs)),
        1,
    )
    yield row("`import bayesmodels`, against 0.5 s", in_a_new_process("import bayesmodels"), 0.5, 1)
    yield row(
        "`bayesmodels --help`, against 0.5 s",
        in_a_new_process("from bayesmodels.cli.main import app; app(['--help'])"),
        0.5,
        1,
    )
