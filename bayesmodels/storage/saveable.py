"""The ``save`` method of everything that can be saved."""

import importlib

from bayesmodels.storage.atomic import PathLike


class Saveable:
    """The file format describes every kind of result, so it lies above them all, in ``saving``."""

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, which ``bayesmodels.load`` opens.

        A failure leaves any old file whole. The file of a fit holds its data, and
        ``arviz.from_netcdf`` opens it too.

        Parameters
        ----------
        path : str or os.PathLike
            The file to write, such as ``"fit.nc"``. Its folder must exist.
        """
        importlib.import_module("bayesmodels.saving").save(self, path)
