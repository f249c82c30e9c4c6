"""A mixture's PyMC graphs, with each row's component summed out."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor
from bayesmodels.core.targets import Target, Tensors, Terms, padded_length
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.covariance import inverse_factor
from bayesmodels.models.shared.sticks import (
    from_sticks,
    stick_coordinate,
    stick_log_probabilities,
    to_sticks,
)


def mixture_target(
    gaussian: Target, around: Parameters, concentration: Array, rows: Rows
) -> Target:
    """``gaussian`` is the components' target without data: their prior and coordinates."""
    (groups, size), columns = concentration.shape, rows.values.shape[1]
    length = padded_length(int(np.bincount(rows.groups).max()))
    values, weight = np.zeros((groups, 1, length, columns)), np.zeros((groups, length))
    values[:] = around["mu"].reshape(groups, size, 1, columns)[:, :1]
    for group, members in rows.by_group():
        own = rows[members]
        values[group, 0, : len(own)], weight[group, : len(own)] = own.values, own.weights
    present = ~np.isnan(values[:, 0])
    gaps = np.nan_to_num(values - around["mu"].reshape(groups, size, 1, columns)).reshape(
        groups * size, length, columns
    )
    data: dict[str, Any] = {"row_weight": weight, "concentration": concentration}
    if "cov" in around and present.all():
        whitener = np.broadcast_to(inverse_factor(around["cov"]), (groups * size, columns, columns))
        data |= {
            "white_rows": whitener @ gaps.mT,
            "log_unit": -np.log(np.diagonal(whitener, axis1=1, axis2=2)).sum(1),
        }
    else:
        data |= {
            "rows": (gaps / gaussian.data["unit"][:, None]).mT,
            "present": np.repeat(present, size, axis=0).mT,
        }
        if "cov" in around:
            patterns, pattern_of = np.unique(
                present.reshape(-1, columns), axis=0, return_inverse=True
            )
            data |= {
                "patterns": patterns,
                "pattern_of": np.repeat(pattern_of.reshape(groups, length), size, axis=0),
            }
    coordinates = gaussian.coordinates | (
        {"sticks": stick_coordinate(to_sticks(around["weight"]))} if size > 1 else {}
    )

    def constrain(position: Parameters) -> Parameters:
        point = gaussian.constrain(position)
        return point | {
            "weight": from_sticks(position.get("sticks", np.zeros((len(point["mu"]), groups, 0))))
        }

    structure = (gaussian.build, *gaussian.structure)
    return replace(
        gaussian,
        build=build_terms,
        coordinates=coordinates,
        data=gaussian.data | data,
        constrain=constrain,
        structure=structure,
    )


def build_terms(position: Tensors, data: Tensors, build_gaussian: Any, *structure: Any) -> Terms:
    pt, terms = lazy.pt, build_gaussian(position, data, *structure)
    (groups, size), length = data["concentration"].type.shape, data["row_weight"].type.shape[1]
    log_weight = stick_log_probabilities(position["sticks"]) if size > 1 else pt.zeros((groups, 1))
    joint = (
        _log_densities(terms.parts, data).reshape((groups, size, length)) + log_weight[..., None]
    )
    highest = lazy.pytensor.gradient.disconnected_grad(joint.max(axis=1))
    mixed = highest + pt.log(pt.exp(joint - highest[:, None]).sum(axis=1))
    return Terms(
        (data["row_weight"] * mixed).sum(),
        terms.log_prior + ((data["concentration"] - 1) * log_weight).sum(),
        terms.log_jacobian + log_weight.sum(),
    )


def _log_densities(parts: Tensors, data: Tensors) -> Tensor:
    """Of each row under each component: (components, rows)."""
    pt = lazy.pt
    if "white_rows" in data:
        white = parts["whitener"] @ (data["white_rows"] - parts["white_shift"][..., None])
        return (parts["log_diagonal"].sum(axis=1) - data["log_unit"])[:, None] - (white**2).sum(
            axis=1
        ) / 2
    gaps, log_unit = (
        (data["rows"] - parts["shift"][..., None]) * data["present"],
        pt.log(data["unit"]),
    )
    if "patterns" not in data:
        volume = ((log_unit + parts["log_scale"])[..., None] * data["present"]).sum(axis=1)
        return -volume - (gaps**2 * pt.exp(-2 * parts["log_scale"])[..., None]).sum(axis=1) / 2
    # Each pattern's marginal covariance, whose missing rows and columns become the identity's
    seen, (components, columns) = data["patterns"], data["unit"].type.shape
    identity, count = np.eye(columns), seen.type.shape[0]
    covariance = pt.broadcast_to(
        parts["factor"] @ parts["factor"].mT, (components, columns, columns)
    )
    masked = (
        covariance[:, None] * seen[:, :, None] * seen[:, None, :] + (1 - seen)[..., None] * identity
    )
    factor = pt.linalg.cholesky(
        masked.reshape((components * count, columns, columns)), on_error="nan"
    )
    whitener = pt.linalg.solve_triangular(factor, identity, lower=True, b_ndim=2)
    index = (data["pattern_of"].astype("int64") + count * np.arange(components)[:, None]).ravel()
    white = (whitener[index] * gaps.mT.reshape((-1, 1, columns))).sum(axis=-1)
    density = (
        -pt.log((factor * identity).sum(axis=-1)).sum(axis=-1)[index] - (white**2).sum(axis=-1) / 2
    )
    return density.reshape((components, -1)) - (log_unit[..., None] * data["present"]).sum(axis=1)


def observe_mixture(
    name: str, weight: Tensor, mean: Tensor, spread: Tensor, rows: Rows, dims: Any
) -> None:
    """One observed variable for each group and pattern of missing cells.

    ``mean`` is (groups, components, columns), and ``spread`` has sigmas or Cholesky factors
    likewise.
    """
    pm, pt = lazy.pm, lazy.pt
    keys, key_of = np.unique(
        np.column_stack([rows.groups, ~np.isnan(rows.values)]), axis=0, return_inverse=True
    )
    for number, (group, *present) in enumerate(keys):
        alike, kept = rows[key_of.ravel() == number], np.flatnonzero(present)
        if not len(kept):
            continue
        centre, own = mean[group][:, kept], spread[group][:, kept]
        if rows.values.shape[1] == 1:
            components, values = pm.Normal.dist(centre[:, 0], own[:, 0]), alike.values[:, 0]
        else:
            covariance = own @ own.mT if own.ndim == 3 else own[..., None] ** 2 * np.eye(len(kept))
            components, values = pm.MvNormal.dist(centre, cov=covariance), alike.values[:, kept]
        arguments, label = (
            {"w": weight[group], "comp_dists": components},
            name if len(keys) == 1 else f"{name}_{number}",
        )
        if alike.weight is None:
            pm.Mixture(
                label,
                **arguments,
                observed=values,
                dims=dims if len(keys) == 1 and all(present) else None,
            )
        else:
            pm.Potential(label, pt.dot(pm.logp(pm.Mixture.dist(**arguments), values), alike.weight))
