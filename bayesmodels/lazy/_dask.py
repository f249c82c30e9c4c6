import dask
import distributed

__all__ = ["dask", "distributed"]
