import numba
import nutpie
import pyarrow

__all__ = ["numba", "nutpie", "pyarrow"]
