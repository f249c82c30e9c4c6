"""Graphs that are evaluated in NumPy, with no machine code to compile."""

import threading
from functools import cached_property

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import CACHED_VALUES, Array, Tensor, agree, chunks

FEW = 4  # vectors, which take less time one by one


class Function:
    """A graph's outputs at its inputs. Threads may share it, as they may not PyTensor's own."""

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        with lazy.graph_settings():
            self._function = lazy.pm.compile(
                inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore"
            )
        self._generators = lazy.pm.pytensorf.find_rng_nodes(self._function.maker.fgraph.outputs)
        self._lock = threading.RLock()

    def __call__(self, *arguments: Array, seed: int | None = None) -> list[Array]:
        with self._lock:
            if seed is not None:
                lazy.pm.pytensorf.reseed_rngs(self._generators, seed)
            return list(self._function(*arguments))

    def repeated(self, count: int, seed: int, *arguments: Array) -> list[list[Array]]:
        """Independent draws of a random graph. The first are the same for any ``count``."""
        with self._lock:
            return [self(*arguments, seed=None if index else seed) for index in range(count)]


class Batched:
    """A function from a batch of vectors to a batch of each output.

    ``inputs`` are the vector, and then any that all the vectors of a call share.
    """

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        self.inputs, self.outputs, self._width = inputs, outputs, 0
        self._single = Function(inputs, outputs)
        self._checked: list[Array] = []  # values on which the two graphs were seen to agree

    @np.errstate(all="ignore")
    def __call__(self, vectors: Array, *shared: Array) -> list[Array]:
        if len(vectors) <= FEW:
            return self._one_by_one(vectors, *shared)
        self._width = self._width or self._widest_step(vectors[0], *shared)
        ends = (checked := self._checked) or self._one_by_one(vectors[[0, -1]], *shared)
        results = [np.empty((len(vectors), *each.shape[1:]), each.dtype) for each in ends]
        try:
            for block in chunks(len(vectors), self._width, CACHED_VALUES):
                for result, values in zip(
                    results, self._together(vectors[block], *shared), strict=True
                ):
                    result[block] = values  # which repeats an output that is constant
        except Exception:  # PyTensor cannot batch every operation, and fails in many ways
            return self._one_by_one(vectors, *shared)
        if checked:
            return results
        pairs = zip(results, ends, strict=True)
        if not all(agree(result[[0, -1]], own, 1e-9) for result, own in pairs):
            return self._one_by_one(vectors, *shared)
        if all(np.isfinite(own).all() for own in ends) and any((a != b).any() for a, b in ends):
            self._checked = ends
        return results

    def _one_by_one(self, vectors: Array, *shared: Array) -> list[Array]:
        values = (self._single(vector, *shared) for vector in vectors)
        return [np.array(each) for each in zip(*values, strict=True)]

    @cached_property
    def _together(self) -> Function:
        vector, *shared = self.inputs
        with lazy.graph_settings():
            vectors = lazy.pt.tensor(dtype=vector.dtype, shape=(None, *vector.type.shape))
            # Once batched, PyMC's check of a parameter would fail for all points at once.
            to_switch = lazy.pm.logprob.utils.local_check_parameter_to_ninf_switch
            graph = lazy.pytensor.graph.FunctionGraph(outputs=self.outputs, copy_inputs=False)
            lazy.pytensor.graph.rewriting.basic.in2out(to_switch).rewrite(graph)
            outputs = lazy.pytensor.graph.replace.vectorize_graph(graph.outputs, {vector: vectors})
        return Function([vectors, *shared], outputs)

    def _widest_step(self, *arguments: Array) -> int:
        """The size of the largest intermediate result for one vector, such as one for each row."""
        steps, varying = [self.inputs[0]], {self.inputs[0]}
        for node in lazy.pytensor.graph.traversal.toposort(self.outputs):
            if varying.intersection(node.inputs):
                varying.update(node.outputs)
                steps += [each for each in node.outputs if isinstance(each, lazy.pt.TensorVariable)]
        sizes = Function(self.inputs, [each.shape for each in steps])(*arguments)
        return max(int(np.prod(shape)) for shape in sizes)
