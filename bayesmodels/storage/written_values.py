"""Labels and priors as a file has them, and back."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bayesmodels.errors import FileError, PriorError, show
from bayesmodels.priors import PerParameter, Prior, as_prior
from bayesmodels.priors.base import PRIOR_TYPES
from bayesmodels.storage import object_labels
from bayesmodels.storage.array_group import LabelledArray
from bayesmodels.storage.schema import values as schema

MAX_WRITTEN_NUMBERS = 1_000  # in the text of one prior


def describe_label(label: Any) -> schema.Label:
    if type(label) in (str, int, float, bool):
        return label
    if isinstance(label, object_labels.ObjectLabel):
        return schema.ObjectLabel(text=str(label), object=object_labels.describe(label.original))
    return int(label) if isinstance(label, int) else float(label)  # such as an IntEnum


def restore_label(label: schema.Label) -> Any:
    if type(label) is schema.ObjectLabel:
        return object_labels.object_label(object_labels.rebuild(label.object), label.text)
    return label


def describe_labels(labels: Iterable[Any]) -> list[schema.Label]:
    return [describe_label(label) for label in labels]


def restore_labels(labels: Iterable[schema.Label]) -> tuple[Any, ...]:
    return tuple(map(restore_label, labels))


def describe_edges(edges: Iterable[tuple[Any, Any]]) -> schema.Edges:
    return [(describe_label(parent), describe_label(child)) for parent, child in edges]


def restore_edges(edges: schema.Edges) -> tuple[tuple[Any, Any], ...]:
    return tuple((restore_label(parent), restore_label(child)) for parent, child in edges)


def describe_prior(prior: Prior) -> schema.AnyPrior:
    """As its text, which has every digit; or by its arguments, if they are very many numbers."""
    orders = [list(order) for order in prior.label_orders]
    if sum(_sizes(prior)) <= MAX_WRITTEN_NUMBERS:
        return schema.Prior(text=str(prior), label_orders=orders)
    return schema.LongPrior(
        name="dict" if isinstance(prior, PerParameter) else type(prior).__name__,
        arguments={k: describe_argument(v) for k, v in prior.parameters.items() if v is not None},
        label_orders=orders,
    )


def restore_prior(saved: schema.AnyPrior) -> Prior:
    if isinstance(saved, schema.Prior):
        try:
            prior = as_prior(saved.text)
        except PriorError as error:
            raise FileError(
                f"The file has the prior {show(saved.text)}, which this release does not know. "
                "Upgrade bayesmodels."
            ) from error
    else:
        arguments = {key: restore_argument(each) for key, each in saved.arguments.items()}
        prior = named_prior(saved.name, arguments)
    object.__setattr__(prior, "label_orders", tuple(map(tuple, saved.label_orders)))
    return prior


def named_prior(name: str, arguments: dict[str, Any]) -> Prior:
    return as_prior(arguments) if name == "dict" else PRIOR_TYPES[name](**arguments)


def describe_argument(value: Any) -> schema.Argument:
    if isinstance(value, Prior):
        return schema.Argument(prior=describe_prior(value))
    if isinstance(value, tuple):
        return schema.Argument(priors=[describe_prior(each) for each in value])
    if isinstance(value, np.ndarray):
        return schema.Argument(numbers=LabelledArray(value))
    return schema.Argument(number=value)


def restore_argument(saved: schema.Argument) -> Any:
    if saved.prior is not None:
        return restore_prior(saved.prior)
    if saved.priors is not None:
        return tuple(map(restore_prior, saved.priors))
    return saved.number if saved.numbers is None else saved.numbers.values


def _sizes(value: Any) -> Iterator[int]:
    """How many numbers each argument has, within priors too. Refuses what no release could read."""
    if isinstance(value, Prior):
        if type(value) not in (PerParameter, PRIOR_TYPES.get(type(value).__name__)):
            raise FileError(
                f"The prior {show(value)} is of your own class, so it cannot be saved. Use one "
                "from bayesmodels.priors."
            )
        value = tuple(value.parameters.values())
    if isinstance(value, tuple):
        for each in value:
            yield from _sizes(each)
    else:
        yield np.size(value)
