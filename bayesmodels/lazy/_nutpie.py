import nutpie
import pyarrow

__all__ = ["nutpie", "pyarrow"]
