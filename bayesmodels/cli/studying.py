"""A config's grid of priors, and the cluster that works through it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.cli.config import Config, Spacing, config_error_context, validate
from bayesmodels.errors import FileError, OptionError
from bayesmodels.studies.grids import PriorGrid, check_count, prior_grid

CONNECT_SECONDS = 15


def read_grid(config: Config, source: Path) -> PriorGrid | None:
    if config.grid is None:
        return None
    if "prior" not in config.grid:
        raise OptionError(
            f'{source}: the key grid.prior is missing. Write it like "Beta(mu=0.5, nu=size)".'
        )
    axes = {name: values for name, values in config.grid.items() if name != "prior"}
    for name, values in axes.items():
        if isinstance(values, dict):
            spacing = validate(Spacing, values, f"{source}, grid.{name}")
            with config_error_context(source, f"grid.{name}"):
                check_count(spacing.count)
                if spacing.log and min(spacing.start, spacing.to) <= 0:
                    raise OptionError("With log = true, both ends must be positive.")
            axes[name] = (np.geomspace if spacing.log else np.linspace)(
                spacing.start, spacing.to, spacing.count
            )
    with config_error_context(source, "grid"):
        return prior_grid(config.grid["prior"], **axes)


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        # A client that is given a malformed address hangs, then fails again as it is deleted.
        lazy.distributed.comm.get_address_host_port(address)
        client = lazy.distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise OptionError("--scheduler needs Dask. Install bayesmodels[dask].") from None
    except (OSError, ValueError) as error:
        raise FileError(
            f"No Dask scheduler answers at {address} ({error}). Check the address."
        ) from None
    with client:
        yield client
