"""Opening saved files."""

import importlib
from typing import Any

from bayesmodels.storage import netcdf
from bayesmodels.storage.atomic import PathLike


def load(path: PathLike) -> Any:
    """The fit, classifier, network or study that ``save`` wrote.

    Nothing in the file is executed.
    """
    package = importlib.import_module(__package__)
    for name in package.__all__:  # importing a type lets the codec build it
        getattr(package, name)
    record = netcdf.read(path)
    return record.restore() if hasattr(record, "restore") else record
