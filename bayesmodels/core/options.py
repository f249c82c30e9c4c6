"""How a model is fitted, and the random streams that follow from its seed."""

import secrets
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmodels.errors import OptionError, check_choice, check_probability, check_whole

METHODS = ("auto", "exact", "quadrature", "pymc")
FEWEST_DRAWS = 4  # R-hat splits each chain in halves of at least two


@dataclass(frozen=True)
class Options:
    """``tune`` and ``target_accept`` are for NUTS, which chooses those that are None."""

    method: str = "auto"
    draws: int = 1000
    chains: int = 4
    random_seed: Any = None
    tune: int | None = None
    target_accept: float | None = None
    weights_column: str | None = None  # which update looks for too

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        object.__setattr__(self, "draws", check_whole("draws", self.draws, 0, 10_000_000))
        object.__setattr__(self, "chains", check_whole("chains", self.chains, 1, 1_000))
        object.__setattr__(self, "random_seed", as_seed(self.random_seed))
        if self.tune is not None:
            object.__setattr__(self, "tune", check_whole("tune", self.tune, 1, 10_000_000))
        if self.target_accept is not None:
            accept = check_probability("target_accept", self.target_accept)
            object.__setattr__(self, "target_accept", accept)
        if 0 < self.draws < FEWEST_DRAWS:
            raise OptionError(
                f"draws must be 0, to skip sampling, or at least {FEWEST_DRAWS}, not {self.draws}."
            )

    @property
    def size(self) -> int:
        return self.draws * self.chains

    def rng(self, *purpose: object) -> np.random.Generator:
        return stream(self.random_seed, *purpose)


def as_seed(value: Any) -> int:
    """A whole number that reproduces the run. Without one, a fresh seed is drawn and recorded."""
    if value is None:
        return secrets.randbits(32)
    if isinstance(value, np.random.Generator):
        return int(value.integers(2**32))
    if isinstance(value, np.random.RandomState):
        return int(value.randint(2**32, dtype=np.int64))
    return check_whole("random_seed", value, 0)


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """One independent generator for each purpose, so that no result depends on what ran before."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])
