"""A prior holds its numbers by position, so any labels that they came with must be the fit's."""

from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

from bayesmodels.core.parameters import Parameter
from bayesmodels.errors import PriorError, listing
from bayesmodels.priors import PerParameter

type Keys = tuple[str, ...]


def check_labels(prior: Any, parameters: Mapping[str, Parameter]) -> None:
    """Refuse a prior from a Series or DataFrame whose numbers would go to other labels."""
    for name, entry in prior.items() if isinstance(prior, PerParameter) else ():
        if name in parameters:
            check_labels(entry, {name: parameters[name]})
    orders = getattr(prior, "label_orders", ())
    for given, following in zip_longest(orders, orders[1:], fillvalue=()):
        if len(given) > 1:
            _check_order(given, _keys(following), parameters.values())


def _check_order(given: tuple[str, ...], following: Keys, parameters: Iterable[Parameter]) -> None:
    """``following`` are the next labels in the prior: a DataFrame's columns follow its index."""
    own, faults = _keys(given), []
    shown = [[axis for axis in each.axes if not axis.hidden] for each in parameters]
    for axes in shown:
        if not (alike := [axis for axis in axes if set(_keys(axis.labels)) == set(own)]):
            continue
        last = _keys(axes[-1].labels)
        if others := [axis.labels for axis in alike if _keys(axis.labels) != own]:
            faults.append(
                f"the fit's order is {listing(map(str, others[0]))}. Put it in that order"
            )
        elif last != own and len(last) == len(own) and following not in (last, _numbering(last)):
            faults.append(
                f"its values would go to {listing(axes[-1].labels)}. Give a DataFrame with those "
                "as its columns"
            )
        else:
            return
    if not faults and own == _numbering(own):
        return
    known = dict.fromkeys(listing(map(str, axis.labels)) for axes in shown for axis in axes)
    faults.append(f"the fit's order is {'; '.join(known) or 'unlabelled'}. Use those labels")
    raise PriorError(
        f"The prior lists {listing(given)}, but {faults[0]}; or drop the labels with .to_numpy()."
    )


def _numbering(keys: Keys) -> Keys:
    return _keys(range(len(keys)))


def _keys(labels: Iterable[Any]) -> Keys:
    """A prior keeps its labels as text, in which 1, 1.0 and True must still be one."""
    texts = (str(each).removesuffix(".0") for each in labels)
    return tuple({"False": "0", "True": "1"}.get(each, each) for each in texts)
