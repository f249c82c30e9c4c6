"""A grid of priors over one or two hyperparameters."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmodels.data.tables import vector
from bayesmodels.errors import LimitError, OptionError, PriorError, show
from bayesmodels.priors import as_prior
from bayesmodels.types import NumbersLike

MAX_PRIORS = 200_000


def check_count(count: int) -> None:
    if count > MAX_PRIORS:
        raise LimitError(
            f"A study takes {MAX_PRIORS:,} priors at most, and this has {count:,}. Use a "
            "coarser grid."
        )


def _pattern(name: str) -> re.Pattern[str]:
    """Matches the name where it stands for a value, and not for a keyword, a prior or a key."""
    return re.compile(rf"(?<![\w.]){re.escape(name)}(?!\w|\s*[=(]|['\"]\s*:)")


@dataclass(frozen=True, eq=False)
class PriorGrid(Mapping[str, str]):
    """The result of ``prior_grid``: a mapping from names such as ``"size=20"`` to priors' text.

    Attributes
    ----------
    template : str
        The prior's text, with names in the place of numbers.
    axes : dict
        Each name's values, in increasing order.
    """

    template: str
    axes: dict[str, tuple[float, ...]]

    @cached_property
    def points(self) -> dict[str, tuple[float, ...]]:
        """Each prior's values of the names, the last varying fastest."""

        def names(key: str, values: tuple[float, ...]) -> list[str]:
            short = [f"{key}={value:.6g}" for value in values]
            return (
                short if len(set(short)) == len(short) else [f"{key}={value!r}" for value in values]
            )

        labels = itertools.product(*(names(*axis) for axis in self.axes.items()))
        return dict(
            zip(map(", ".join, labels), itertools.product(*self.axes.values()), strict=True)
        )

    def __getitem__(self, name: str) -> str:
        text = self.template
        for key, value in zip(self.axes, self.points[name], strict=True):
            text = _pattern(key).sub(repr(value), text)
        return text

    def __iter__(self) -> Iterator[str]:
        return iter(self.points)

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))


def prior_grid(template: str | Mapping[str, object], /, **values: NumbersLike) -> PriorGrid:
    """Make a grid of priors for ``sensitivity``, over one or two hyperparameters.

    Parameters
    ----------
    template : str or dict
        A prior's text, or a dict of texts by parameter, with names in the place of one or two
        numbers.
    **values : array_like of shape (points,)
        The values of each name. They are sorted, and repeats are dropped.

    Returns
    -------
    PriorGrid
        A mapping with a prior for each combination. A study plots it as curves for one name, and as
        a heat map for two.

    Examples
    --------
    >>> dict(prior_grid("Beta(mu=0.5, nu=size)", size=[2, 20]))
    {'size=2': 'Beta(mu=0.5, nu=2.0)', 'size=20': 'Beta(mu=0.5, nu=20.0)'}
    """
    if isinstance(template, Mapping):
        template = "{" + ", ".join(f"{key!r}: {entry}" for key, entry in template.items()) + "}"
    if not isinstance(template, str) or len(values) not in (1, 2):
        raise OptionError(
            "A grid takes a prior's text and one or two lists, as in prior_grid('Beta(a, b)', "
            "a=[1, 2], b=[1, 2])."
        )
    count = 1
    for name, own in values.items():
        if not _pattern(name).search(template):
            raise OptionError(
                f"{show(template)} does not use {show(name)}. Write it in the place of a number."
            )
        if not isinstance(own, Sized) or isinstance(own, str) or not len(own):
            raise OptionError(f"{name} must be a list of numbers, not {show(own)}.")
        count *= len(own)
    check_count(count)
    axes = {
        name: tuple(np.unique(vector(own, name, rule="finite")).tolist())
        for name, own in values.items()
    }
    grid = PriorGrid(template, axes)
    try:
        as_prior(grid[next(iter(grid))])
    except PriorError as error:
        if "is not a distribution" not in str(error):  # one bad point is that row's failure
            raise
    return grid
