"""The curvature of a log density, by differences of its gradient."""

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.engine.box import Box, Function

# Curvatures of a Hessian that is scaled to a unit diagonal
WEAK = 1e-5  # below this, one pass of differences leaves too few digits
FLAT = 1e-9  # below this, one pass cannot tell it from none
FLAT_REMEASURED = 1e-14


def hessian(function: Function, position: Array, scale: Array, box: Box) -> Array:
    """With steps that stay between the bounds."""
    lower, upper = box.smooth_piece(position)
    step = np.maximum(box.step * scale, 16 * np.spacing(abs(position)))
    ahead, behind = np.minimum(position + step, upper), np.maximum(position - step, lower)
    rows, moved = np.zeros((len(position),) * 2), position.copy()
    for index in np.flatnonzero(ahead > behind):
        moved[index] = ahead[index]
        rows[index] = function(moved)[1]
        moved[index] = behind[index]
        rows[index] = (rows[index] - function(moved)[1]) / (ahead[index] - behind[index])
        moved[index] = position[index]
    return rows


def curvature(function: Function, position: Array, box: Box, scale: Array) -> tuple[Array, Array]:
    """The negated Hessian, and each coordinate's standard deviation given the others.

    ``scale`` is a guess at those, which is refined until the steps suit them.
    """
    scale = np.minimum(scale, box.widest)
    for _ in range(8):
        matrix = -hessian(function, position, scale, box)
        matrix = np.nan_to_num(matrix, posinf=1e300, neginf=-1e300)
        diagonal, previous = np.diagonal(matrix), scale
        scale = np.where(diagonal > 0, np.maximum(diagonal, 1e-300) ** -0.5, scale)
        scale = np.minimum(scale, box.widest)
        if np.all((scale > previous / 100) & (scale < previous * 1e4)):
            break
    return (matrix + matrix.T) / 2, scale


def principal_curvatures(
    function: Function, position: Array, box: Box, matrix: Array, scale: Array, free: Array
) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of the free coordinates' scaled curvature ``matrix``.

    A value of exactly 0 marks a direction along which the density is flat. Weak directions are
    measured again with long steps, which tells strong correlation from a ridge.
    """
    standard = (matrix * scale * scale[:, None])[np.ix_(free, free)]
    values, vectors = np.linalg.eigh(np.nan_to_num(standard))
    flat = np.full(len(values), FLAT)
    if (weak := (abs(values) < WEAK) & (values != 0)).any():
        directions = np.zeros((weak.sum(), len(position)))
        directions[:, free] = vectors[:, weak].T * scale[free]
        lengths = box.step * np.maximum(abs(values[weak]), FLAT_REMEASURED) ** -0.5
        on_log_scale = np.max(abs(directions), axis=1, where=np.isfinite(box.reach), initial=0)
        lengths = np.minimum(lengths, 10 * box.step / on_log_scale)  # it bends within a unit
        changes = [
            (function(position - length * each)[1] - function(position + length * each)[1])
            / (2 * length)
            for length, each in zip(lengths, directions, strict=True)
        ]
        block = np.nan_to_num(changes @ directions.T)
        if np.all(abs(block - np.diag(values[weak])) < 100 * FLAT):  # else a ridge bends
            values[weak], rotation = np.linalg.eigh((block + block.T) / 2)
            vectors[:, weak], flat[weak] = vectors[:, weak] @ rotation, FLAT_REMEASURED
    return np.where((values <= flat) & (values > -1e-6), 0, values), vectors
