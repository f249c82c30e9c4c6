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
        if given:
            _check_order(given, _keys(following), parameters.values())


def _check_order(given: tuple[str, ...], following: Keys, parameters: Iterable[Parameter]) -> None:
    """``following`` are a DataFrame's columns, if ``given`` is its index."""
    own, faults = _keys(given), []
    shown = [[axis for axis in each.axes if not axis.hidden] for each in parameters]
    for axes in shown:
        if not (alike := [axis for axis in axes if set(_keys(axis.labels)) == set(own)]):
            continue
        last = _keys(axes[-1].labels)
        if others := [axis.labels for axis in alike if _keys(axis.labels) != own]:
            order = listing(map(str, others[0]))
            faults.append(f"the fit's order is {order}. Put it in that order, as with .reindex")
        elif last != own and len(last) == len(own) and following not in (last, _numbering(last)):
            faults.append(
                f"its values would go to {listing(axes[-1].labels)}. Give a DataFrame with those "
                "as its columns"
            )
        else:
            return
    known = dict.fromkeys(_keys(axis.labels) for axes in shown for axis in axes)
    if own == _numbering(own):  # which beside other numbers may be labels
        is_foreign = any(len(keys) == len(own) and "".join(keys).isdigit() for keys in known)
    else:  # one label may be that of a hidden axis
        is_foreign = len(own) > 1 or any(own[0] in keys for keys in known)
    columns = (_keys(axis.labels) for axes in shown for axis in axes if axis.name == "column")
    if is_foreign and _numbering(own) not in columns:  # an array's columns go by position
        orders = "; ".join(map(listing, known)) or "unlabelled"
        faults.append(f"the fit's order is {orders}. Use those labels, or a list in that order")
    if faults:
        raise PriorError(f"The prior lists {listing(given)}, but {faults[0]}.")


def _numbering(keys: Keys) -> Keys:
    return _keys(range(len(keys)))


def _keys(labels: Iterable[Any]) -> Keys:
    """A prior keeps its labels as text, in which 1, 1.0 and True must still be one."""
    texts = (str(each).removesuffix(".0") for each in labels)
    return tuple({"False": "0", "True": "1"}.get(each, each) for each in texts)
