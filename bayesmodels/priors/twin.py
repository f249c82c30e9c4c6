"""A SciPy distribution with its arguments, without the cost of freezing it."""

from functools import partial
from typing import Any

import numpy as np

from bayesmodels.arrays import Array


class Twin:
    """It has the methods of ``distribution(*arguments, **named)``, which takes a millisecond."""

    def __init__(self, distribution: Any, *arguments: Any, **named: Any) -> None:
        self.distribution, self.shapes = distribution, arguments[: distribution.numargs]
        given = zip(("loc", "scale"), arguments[distribution.numargs :], strict=False)
        self.named = {"loc": 0.0, "scale": 1.0} | dict(given) | named

    def frozen(self) -> Any:
        return self.distribution(*self.shapes, **self.named)

    def __getattr__(self, method: str) -> Any:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, getattr(self.distribution, method))

    def _call(self, method: Any, *points: Any) -> Any:
        return method(*points, *self.shapes, **self.named)

    @np.errstate(all="ignore")
    def logpdf(self, x: Any) -> Array:
        """By the hook that SciPy's distributions define, as the checks around it cost far more."""
        standard = (x - self.named["loc"]) / self.named["scale"]
        lower, upper = self.distribution._get_support(*self.shapes)
        logs = self.distribution._logpdf(*np.broadcast_arrays(standard, *self.shapes))
        inside = (standard >= lower) & (standard <= upper) & ~np.isnan(logs)
        return np.where(inside, logs - np.log(self.named["scale"]), -np.inf)
