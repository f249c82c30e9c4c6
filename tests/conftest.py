import os

os.environ.setdefault("MPLBACKEND", "agg")

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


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
