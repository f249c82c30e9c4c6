import dask

__all__ = ["dask"]
