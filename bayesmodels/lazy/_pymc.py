from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayesmodels.console import quiet

with quiet():
    import pymc as pm
    import pymc.printing  # noqa: F401  # PyMC imports it only as a model is made
    import pytensor
    import pytensor.tensor as pt

__all__ = ["graph_settings", "pm", "pt", "pytensor"]


@contextmanager
def graph_settings(**flags: Any) -> Iterator[None]:
    """For all work on graphs: in silence, and in double precision whatever the user's settings.

    Under fastmath, fresh and cached code round differently, so a seed would not repeat.
    """
    with quiet(), pytensor.config.change_flags(floatX="float64", numba__fastmath=False, **flags):
        yield
