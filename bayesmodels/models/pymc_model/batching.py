"""A graph of one vector, evaluated at many vectors in NumPy, with no machine code to compile."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor, chunks

FEW = 16  # vectors, which take less time one by one than a new graph would


class Batched:
    """A function from a batch of vectors to a batch of each output.

    ``inputs`` are the vector, and then any that all the vectors of a call share.
    """

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        self.inputs, self.outputs, self._width = inputs, outputs, 0
        self._single = _compiled(inputs, outputs)

    @np.errstate(all="ignore")
    def __call__(self, vectors: Array, *shared: Array) -> list[Array]:
        if len(vectors) <= FEW:
            return self._one_by_one(vectors, *shared)
        self._width = self._width or self._widest_step(vectors[0], *shared)
        ends = self._one_by_one(vectors[[0, -1]], *shared)
        results = [np.empty((len(vectors), *each.shape[1:]), each.dtype) for each in ends]
        try:
            for block in chunks(len(vectors), self._width):
                for result, values in zip(
                    results, self._together(vectors[block], *shared), strict=True
                ):
                    result[block] = values  # which repeats an output that is constant
        except Exception:  # PyTensor cannot batch every operation, and fails in many ways
            return self._one_by_one(vectors, *shared)
        if all(_agree(result[[0, -1]], own) for result, own in zip(results, ends, strict=True)):
            return results
        return self._one_by_one(vectors, *shared)

    def _one_by_one(self, vectors: Array, *shared: Array) -> list[Array]:
        values = (self._single(vector, *shared) for vector in vectors)
        return [np.array(each) for each in zip(*values, strict=True)]

    @cached_property
    def _together(self) -> Callable[..., list[Array]]:
        vector, *shared = self.inputs
        with lazy.graph_settings():
            vectors = lazy.pt.tensor(dtype=vector.dtype, shape=(None, *vector.type.shape))
            outputs = lazy.pytensor.graph.replace.vectorize_graph(self.outputs, {vector: vectors})
        return _compiled([vectors, *shared], outputs)

    def _widest_step(self, *arguments: Array) -> int:
        """The size of the largest intermediate result for one vector, such as one for each row."""
        steps, varying = [self.inputs[0]], {self.inputs[0]}
        for node in lazy.pytensor.graph.traversal.toposort(self.outputs):
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
                steps += [each for each in node.outputs if isinstance(each, lazy.pt.TensorVariable)]
        sizes = _compiled(self.inputs, [each.shape for each in steps])(*arguments)
        return max(int(np.prod(shape)) for shape in sizes)


def _compiled(inputs: list[Tensor], outputs: list[Tensor]) -> Any:
    with lazy.graph_settings():
        return lazy.pm.compile(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")


def _agree(first: Array, second: Array) -> bool:
    largest = abs(second[np.isfinite(second)].astype(float)).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=1e-9 * largest, equal_nan=True))
