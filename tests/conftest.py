import gc
import os
from ctypes import c_double, c_void_p, cast
from functools import cache
from types import SimpleNamespace

os.environ.setdefault("MPLBACKEND", "agg")
# Most of the tests' time is compiling. Without fastmath, these settings change no result.
os.environ.setdefault("NUMBA_OPT", "1")
os.environ.setdefault("NUMBA_LOOP_VECTORIZE", "0")
os.environ.setdefault("NUMBA_CPU_NAME", "generic")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each core has a worker already
gc.set_threshold(200_000, 20, 100)

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, settings
from llvmlite.binding import ExecutionEngine

from bayesmodels import lazy
from bayesmodels.engine import backend, density
from bayesmodels.reporting.sections import Section
from tests.support import CONFIGS

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def newest_module_first(engine, pointer, search=ExecutionEngine._find_module_ptr):
    """llvmlite searches all that a process has compiled, which here is many thousand modules."""
    newest = engine.newest_module
    if newest and cast(newest._ptr, c_void_p).value == cast(pointer, c_void_p).value:
        return newest
    return search(engine, pointer)


def add_module(engine, module, add=ExecutionEngine.add_module):
    engine.newest_module = module
    add(engine, module)


ExecutionEngine.newest_module = None
ExecutionEngine.add_module, ExecutionEngine._find_module_ptr = add_module, newest_module_first


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def figures(monkeypatch):
    """A report's figures by name. They are made but not drawn, which takes most of its time."""
    kept = {}
    monkeypatch.setattr(Section, "figure", lambda _, stem, __, figure: kept.update({stem: figure}))
    monkeypatch.setitem(plt.rcParams, "figure.max_open_warning", 0)
    return kept


@pytest.fixture
def interpreted(monkeypatch):
    """Working graphs run in NumPy. That is quicker where a large one is evaluated a few times."""

    def interpret(log_density, position, numbers):
        outputs = log_density, lazy.pt.grad(log_density, position)
        graph = lazy.pm.compile([position, numbers], outputs, mode="FAST_COMPILE")

        def at(address, size):
            return np.frombuffer((c_double * size).from_address(address))

        @backend.SIGNATURE
        @np.errstate(all="ignore")
        def native(size, point, gradient, value, data):
            height, slope = graph(at(point, size), at(data, *numbers.type.shape))
            at(value, 1)[:], at(gradient, size)[:] = height, slope
            return not np.isfinite([height, *slope]).all()

        return SimpleNamespace(address=cast(native, c_void_p).value, function=native)

    monkeypatch.setattr(density, "compile_log_density", interpret)
    monkeypatch.setattr(density, "_compile", cache(density._compile.__wrapped__))
    monkeypatch.setattr(backend, "MOST_THREADS", 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def michelson():
    return pd.read_csv(CONFIGS / "data/michelson.csv")["speed"]


@pytest.fixture
def penguins():
    table = pd.read_csv(CONFIGS / "data/penguins.csv")
    return table.drop(columns="species"), table["species"]


@pytest.fixture(scope="module")
def client():
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=scheduler
        ) as cluster,
        Client(cluster) as connected,
    ):
        yield connected
