"""Pickling for records that hold a PyMC model, which only cloudpickle can serialise."""

from functools import cached_property

import cloudpickle

from bayesmodels.console import quiet


class Portable:
    """Lets ``pickle``, joblib and Dask copy the record, without anything that it has cached."""

    def __getstate__(self) -> bytes:
        own = {name: value for name, value in vars(self).items() if not self._is_cached(name)}
        return bytes(cloudpickle.dumps(own))

    def __setstate__(self, state: bytes) -> None:
        with quiet():
            vars(self).update(cloudpickle.loads(state))

    def _is_cached(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), cached_property)
