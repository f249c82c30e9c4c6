"""Axes, and arrays that lie along them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.parameters import Parameter
from bayesmodels.data.labels import Axis
from bayesmodels.storage.array_group import MAX_COORDINATE, Dimension, LabelledArray
from bayesmodels.storage.schema import values as schema
from bayesmodels.storage.written_values import describe_labels, restore_labels

type Declared = Mapping[str, Parameter]  # a part's parameters, under the keys that a batch has


def describe_axis(axis: Axis) -> schema.Axis:
    return schema.Axis(name=axis.name, labels=describe_labels(axis.labels), hidden=axis.hidden)


def restore_axis(saved: schema.Axis) -> Axis:
    return Axis(saved.name, restore_labels(saved.labels), saved.hidden)


def labelled(values: Any, *axes: Axis | str) -> LabelledArray:
    """Each axis is an ``Axis``, or the name of one without labels."""
    values = np.asarray(values)
    return LabelledArray(values, tuple(map(_dimension, axes, values.shape)))


def _dimension(axis: Axis | str, length: int) -> Dimension | None:
    if isinstance(axis, str):
        return Dimension(axis)
    if axis.hidden or length != len(axis):  # all along the axis share one value
        return None
    return Dimension(axis.name, axis.coordinate if length <= MAX_COORDINATE else ())


def optional_values(saved: LabelledArray | None) -> Array | None:
    return None if saved is None else saved.values


def describe_parameters(
    arrays: Parameters, declared: Declared, **leading: int
) -> dict[str, LabelledArray]:
    """Under their public names. ``leading`` has the lengths of a batch's axes of draws."""
    found = {}
    for key, parameter in declared.items():
        if key in arrays:
            if leading:
                values = np.reshape(arrays[key], (*leading.values(), *parameter.shape))
            else:
                values = np.broadcast_to(arrays[key], parameter.shape)
            found[parameter.name] = labelled(values, *leading, *parameter.axes)
    return found


def restore_parameters(
    saved: Mapping[str, LabelledArray], declared: Declared, as_batch: bool = False
) -> Parameters:
    keys, found = {each.name: key for key, each in declared.items()}, {}
    for name, array in saved.items():
        shape = declared[keys[name]].shape
        if as_batch:
            found[keys[name]] = array.values.reshape(-1, *shape)
        else:
            found[keys[name]] = np.broadcast_to(array.values, shape).copy()
    return found
