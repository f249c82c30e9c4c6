"""A digest of everything that a study's result depends on, by which a checkpoint knows it."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from bayesmodels import lazy
from bayesmodels.core.closed_form import ClosedForm
from bayesmodels.core.problem import Problem
from bayesmodels.engine.solution import Solution
from bayesmodels.priors import Prior
from bayesmodels.storage.object_labels import ObjectLabel

INCIDENTAL = ("progressbar", "warns", "identity", "new_data")  # fields that bear on no result


def fingerprint(value: Any) -> str:
    """The same in every process. It takes in every field of a record, and nothing that is cached.

    A value of an unknown kind counts by its ``repr``. If that holds an address, no checkpoint
    matches, and the work is done again.
    """
    digest = hashlib.sha256()
    for piece in _pieces(value):
        content = piece.encode(errors="surrogatepass") if isinstance(piece, str) else piece
        digest.update(f"{len(content)}:".encode())
        digest.update(content)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[str | memoryview]:
    yield type(value).__name__
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        yield f"{value.dtype.str}{value.shape}"
        yield np.ascontiguousarray(value).ravel().view(np.uint8).data
    elif (parts := _parts(value)) is not None:
        yield str(len(parts))
        for part in parts:
            yield from _pieces(part)
    else:
        yield repr(value)


def _parts(value: Any) -> list[Any] | None:
    """What a value is made of; None if its ``repr`` says it all."""
    match value:
        case ObjectLabel():
            return [str(value), type(value.original).__name__]
        case str() | int() | float() | None:
            return None
        case list() | tuple():
            return list(value)
        case np.ndarray():
            return [value.tolist()]
        case Prior():
            return [value.parameters, value.label_orders]
        case Solution():  # its estimates appear on first use
            return [value.posterior, value.point("mle"), value.point("map")]
        case Problem():
            return [value.prior]  # the fit has its model and its data
        case ClosedForm():
            return []  # it follows from the problem
        case _ if dataclasses.is_dataclass(value):
            names = (field.name for field in dataclasses.fields(value))
            return [getattr(value, name) for name in names if name not in INCIDENTAL]
        case Mapping():
            return list(value.items())
        case _ if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            return [matrix.shape, matrix.data, matrix.indices, matrix.indptr]
        case _ if hasattr(value, "rvs_to_values"):
            return _pymc_model(value)
        case _ if hasattr(value, "owner"):  # a tensor, as an initial value may be
            return _graph([value])
    return None


def _pymc_model(model: Any) -> list[Any]:
    """Its variables, their labels, and the graph of their densities, which has the data in it."""
    roles = model.free_RVs, model.observed_RVs, model.potentials, model.deterministics
    with lazy.graph_settings():
        densities = model.logp(sum=False)
    return [
        [[each.name for each in role] for role in roles],
        dict(model.coords),
        dict(model.named_vars_to_dims),
        _graph([*(each for role in roles for each in role), *densities]),
    ]


def _graph(outputs: list[Any]) -> list[Any]:
    """Each operation with the numbers of its inputs, and each constant with its value."""
    numbers: dict[Any, int] = {}
    steps: list[Any] = []

    def number(variable: Any) -> int:
        if variable not in numbers:
            numbers[variable] = len(numbers)
            if variable.owner is None:
                steps.append([str(variable.type), _constant(variable)])
        return numbers[variable]

    for node in lazy.pytensor.graph.traversal.toposort(outputs):
        inner = _graph(node.op.inner_outputs) if hasattr(node.op, "inner_outputs") else None
        steps.append([str(node.op), inner, [*map(number, [*node.inputs, *node.outputs])]])
    return [[*map(number, outputs)], steps]


def _constant(variable: Any) -> Any:
    """The value of a graph's input, unless it is a random generator, which a fit seeds anew."""
    value = variable.get_value() if hasattr(variable, "get_value") else getattr(variable, "data", 0)
    return None if isinstance(value, np.random.Generator) else value
