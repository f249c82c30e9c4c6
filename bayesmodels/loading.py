"""Opening saved files."""

from typing import Any

from bayesmodels.errors import BayesModelsWarning, FileError
from bayesmodels.storage.atomic import PathLike


def load(path: PathLike, model: object = None) -> Any:
    """Open a file that ``save`` wrote, in this release or an earlier one.

    Nothing in the file is executed.

    Parameters
    ----------
    path : str or os.PathLike
        The file, such as ``"fit.nc"``.
    model : pymc.Model or bambi.Model, optional
        For a fit of a user's model, or a sensitivity study of one: that model, which no file holds.
        Refits, predictions and the evidence need it. One that differs in its variables, data,
        likelihood or prior is refused.

    Returns
    -------
    Fit, BayesClassifier, Network, a kernel density or a study
        Whatever was saved.

    Raises
    ------
    FileError
        If the file is missing, damaged, another program's, or from a later release.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from bayesmodels import Coin
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "coin.nc")
    ...     Coin().fit(heads=6, trials=10).save(path)
    ...     float(load(path).mle["theta"])
    0.6
    """
    from bayesmodels import saving  # it imports every model, and Pydantic
    from bayesmodels.storage import descriptions

    try:
        result = saving.restore(descriptions.read(path))
    except (FileError, BayesModelsWarning, MemoryError):
        raise
    except Exception as error:  # HDF5 reports damage as almost any exception
        raise FileError(
            f"{str(path)!r} is damaged, or was not saved by bayesmodels ({error}). "
            "Restore it from a copy, or fit and save again."
        ) from error
    return result if model is None else saving.rejoin(result, model)
