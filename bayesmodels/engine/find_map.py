"""``pm.find_MAP`` on a log density that is already compiled."""

from functools import cache
from typing import Any

import numpy as np
from scipy import optimize

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.engine.box import Function


@cache
def _operation() -> type:
    """A node that calls the compiled graph, which find_MAP would otherwise compile anew."""
    pt = lazy.pt

    class CompiledDensity(lazy.pytensor.graph.Op):
        itypes, otypes = [pt.dvector], [pt.dscalar, pt.dvector]

        def __init__(self, function: Function) -> None:
            self.function = function

        def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
            value, gradient = self.function(inputs[0])
            outputs[0][0], outputs[1][0] = np.asarray(value), gradient

        def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
            return [cotangents[0] * outputs[1]]

    return CompiledDensity


def find_map(function: Function, bounds: optimize.Bounds) -> Array:
    """Where ``pm.find_MAP`` ends, starting from zero. Its verdict is not used: we verify."""
    pm, plain = lazy.pm, lazy.pytensor.compile.Mode(linker="py", optimizer=None)
    with lazy.graph_settings(mode=plain):
        with pm.Model(model=None) as model:
            free = pm.Flat("free", shape=len(bounds.lb))
            pm.Potential("density", _operation()(function)(free)[0])
        point = pm.find_MAP(
            model=model,
            jitter=False,
            progressbar=False,
            return_inferencedata=False,
            compile_kwargs={"mode": plain},
            bounds=bounds,
            ftol=0,
            gtol=1e-10,
        )
    return np.asarray(point["free"])
