"""Pieces of the graphs that ``to_pymc`` hands to users."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows

NORMALISED_MARK = "integrates_to_one"  # on a custom distribution, for from_pymc to read
LATENT_MARK = "bayesmodels_latent"  # likewise, on a model


def visible(value: Any, axes: Sequence[Axis]) -> Array:
    """An array in a parameter's shape, without the hidden axes."""
    full = np.broadcast_to(value, [len(axis) for axis in axes])
    return full.reshape([len(axis) for axis in axes if not axis.hidden])


def named_dims(axes: Sequence[Axis]) -> tuple[str, ...] | None:
    return tuple(axis.name for axis in axes if not axis.hidden) or None


def deterministic(name: str, value: Tensor, axes: Sequence[Axis]) -> None:
    shape = [len(axis) for axis in axes if not axis.hidden]
    lazy.pm.Deterministic(name, value.reshape(shape), dims=named_dims(axes))


def custom_prior(
    name: str,
    axes: Sequence[Axis],
    start: Array,
    log_density: Callable[[Tensor], Tensor],
    transform: Any,
    matrix: bool = False,
    random: Callable[[np.random.Generator], Array] | None = None,
) -> Tensor:
    """A prior that PyMC lacks, as a distribution (a Potential would be missing from ``log_prior``).

    Sampling starts at ``start``, since an ``initval`` would break ``compute_log_likelihood``.
    A prior that has ``random`` is proper, and its ``log_density`` must then keep its constant.
    """
    start = visible(start, axes)

    def draw(*parameters: Any, rng: np.random.Generator, size: Any) -> Array:
        if random is None:
            raise NotImplementedError(f"The prior of {name} is improper, so it has no draws.")
        return random(rng).reshape(start.shape)

    variable = lazy.pm.CustomDist(
        name,
        *([np.eye(len(axes[-1]))] if matrix else []),  # carries the matrix's size
        logp=lambda value, *parameters: log_density(value),
        random=draw,
        support_point=lambda *arguments: lazy.pt.as_tensor(start),
        signature="(d,d)->(d,d)" if matrix else None,
        default_transform=transform,
        shape=start.shape,
        dims=named_dims(axes),
    )
    setattr(type(variable.owner.op), NORMALISED_MARK, random is not None)
    return variable.reshape([len(axis) for axis in axes])


def observe(
    name: str, distribution: Any, values: Array, weight: Array | None, dims: Any, **arguments: Any
) -> None:
    """An observed variable, or a Potential if the rows have fractional weights."""
    if weight is None:
        distribution(name, **arguments, observed=values, dims=dims)
    else:
        terms = lazy.pm.logp(distribution.dist(**arguments), values)
        lazy.pm.Potential(name, (terms.T * weight).sum())


def cell_dims(name: str, count: int) -> tuple[str]:
    """The dimension of the cells that were observed, where some are missing."""
    lazy.pm.modelcontext(None).add_coord(f"{name}_cell", range(count))
    return (f"{name}_cell",)


def observe_cells(
    name: str, distribution: Any, rows: Rows, columns: Axis, **arguments: Tensor
) -> None:
    """Observe each cell that is not missing. ``arguments`` broadcast to the rows' shape."""
    values = rows.dense
    present = ~np.isnan(values)
    index: Any
    if present.all():
        index = (slice(None), 0) if columns.hidden else ...
        dims, weight = (OBSERVATION, *(named_dims([columns]) or ())), rows.weight
    else:
        index = np.nonzero(present)
        dims, weight = (
            cell_dims(name, present.sum()),
            None if rows.weight is None else rows.weight[index[0]],
        )
    cells = {
        key: lazy.pt.broadcast_to(value, values.shape)[index] for key, value in arguments.items()
    }
    observe(name, distribution, values[index], weight, dims, **cells)


def with_known_effects(model: Any, is_latent: Mapping[str, bool]) -> Any:
    """The model, marked for ``from_pymc`` with which of its free variables are latent effects."""
    vars(model)[LATENT_MARK] = known_effects(model) | dict(is_latent)
    return model


def known_effects(model: Any) -> dict[str, bool]:
    return dict(vars(model).get(LATENT_MARK, {}))
