"""What every prior is: a frozen, validated, comparable value with a text form."""

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property, partial, wraps
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd

from bayesmodels.errors import PriorError, listing, show

REQUIRED: Any = object()
PRIOR_TYPES: dict[str, type["Prior"]] = {}

type LabelOrders = tuple[tuple[str, ...], ...]


class Prior:
    """A distribution over parameters, named and parametrised as in PyMC.

    A prior cannot change, and equal priors compare equal. ``str(prior)`` is text that reads back as
    the same prior.

    Attributes
    ----------
    parameters : dict
        The values, by name, in the standard parametrisation. Each is an attribute too, as in
        ``Beta(2, 3).alpha``.
    """

    positional: ClassVar[tuple[str, ...]] = ()  # the arguments that need no keyword, in order
    signature: ClassVar[Mapping[str, Any]] = {}  # the stored parameters, with their defaults
    positive: ClassVar[tuple[str, ...]] = ()
    of_its_own: ClassVar[tuple[str, ...]] = ()  # the arguments whose labels are not the fit's
    parameters: Mapping[str, Any]
    label_orders: LabelOrders = ()  # of the pandas objects that it was made from
    read: ClassVar[Any]  # turns any form of a prior into one; set where the forms are known

    def __init_subclass__(cls, abstract: bool = False) -> None:
        if abstract or not cls.__module__.startswith("bayesmodels."):
            return
        PRIOR_TYPES[cls.__name__] = cls
        defaults = {
            name: REQUIRED if each.default in (each.empty, None) else each.default
            for name, each in inspect.signature(cls).parameters.items()
            if each.kind == each.POSITIONAL_OR_KEYWORD
        }
        cls.positional = tuple(defaults)
        if "signature" not in vars(cls):
            cls.signature = defaults

    def __init__(self, *values: Any, **named: Any) -> None:
        name = type(self).__name__
        usage = f"{name} takes {listing(self.positional) or 'no parameters'}"
        if len(values) > len(self.positional):
            raise PriorError(f"{usage}, but got {len(values)} values.")
        given = dict(zip(self.positional, values, strict=False))
        if repeated := given.keys() & named.keys():
            raise PriorError(f"{name} got {listing(repeated)} twice. Give each parameter once.")
        elementwise = (own for key, own in (given | named).items() if key not in self.of_its_own)
        object.__setattr__(self, "label_orders", labels_of(elementwise))
        given = {  # as in PyMC, None leaves a parameter out
            key: self.convert(key, value)
            for key, value in (given | named).items()
            if value is not None
        }
        with np.errstate(all="ignore"):
            given = self.standard_form(given)
        if unknown := given.keys() - self.signature.keys():
            raise PriorError(f"{usage}, and cannot use {listing(sorted(unknown))} here.")
        parameters = {key: given.get(key, default) for key, default in self.signature.items()}
        if missing := [key for key, value in parameters.items() if value is REQUIRED]:
            raise PriorError(f"{usage}, but {listing(missing)} is missing.")
        parameters = {key: self.convert(key, value) for key, value in parameters.items()}
        object.__setattr__(self, "parameters", parameters)
        for key in self.positive:
            self.require(parameters[key] > 0, f"{key} must be positive")
        self.validate()

    def convert(self, key: str, value: Any) -> Any:
        """One argument as it is stored."""
        return finite_numbers(value, f"{key} of {type(self).__name__}")

    def standard_form(self, given: dict[str, Any]) -> dict[str, Any]:
        """Rewrite one of PyMC's alternative parametrisations in the standard one."""
        return given

    def validate(self) -> None:
        """Check what ``positive`` does not."""

    def require(self, condition: Any, rule: str) -> None:
        """Raise ``PriorError`` with ``rule`` unless ``condition`` holds for every element."""
        if not np.asarray(condition).all():
            raise PriorError(f"{show(self, 120)} is not a distribution: {rule}.")

    @property
    def joint_components(self) -> tuple["Prior", ...]:
        """If this is a mixture of priors on all the parameters together, its components."""
        return ()

    def replace(self, **changes: object) -> Self:
        """Make a copy with some parameters changed.

        Parameters
        ----------
        **changes : float, array_like or prior
            New values, under the names in ``parameters``.

        Returns
        -------
        Prior
            A prior of the same class.
        """
        return type(self)(**{**self.parameters, **changes})

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["parameters"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no parameter {name!r}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A prior cannot change. Use .replace({name}=...) for a new one.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self.parameters), (), {"label_orders": self.label_orders}

    @cached_property
    def _key(self) -> Any:
        return type(self), tuple((name, _as_key(value)) for name, value in self.parameters.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and other._key == self._key

    def __hash__(self) -> int:
        return hash(self._key)

    def written(self, most: float = np.inf) -> str:
        """The text form, with any list of more than ``most`` numbers cut short."""
        values = ", ".join(write_value(v, most) for v in self.parameters.values() if v is not None)
        return f"{type(self).__name__}({values})" if self.signature else type(self).__name__

    def __str__(self) -> str:
        return self.written()

    def __repr__(self) -> str:
        return self.written(1000)


def declares_parameters[F: Callable[..., None]](declaration: F) -> F:
    """Turn a prior's empty ``__init__`` into its constructor.

    The declaration's signature is what ``help`` and editors show. Its positional arguments are the
    prior's parameters; one that defaults to None must be given, or follow from the keyword-only
    ones through ``standard_form``. ``Prior.__init__`` does the work, so that a wrong argument
    raises ``PriorError``.
    """

    @wraps(declaration)
    def construct(self: Prior, /, *values: Any, **named: Any) -> None:
        Prior.__init__(self, *values, **named)

    return cast(F, construct)


def labels_of(values: Iterable[Any]) -> LabelOrders:
    """The labels along each axis of any Series and DataFrames, within priors and lists too.

    An empty tuple follows the axes of each.
    """
    found: list[tuple[str, ...]] = []
    for value in values:
        if isinstance(value, Prior):
            found += value.label_orders
        elif isinstance(value, list | tuple):
            found += labels_of(value)
        elif isinstance(value, pd.Series | pd.DataFrame):
            found += [*(tuple(map(str, axis)) for axis in value.axes), ()]
        elif hasattr(value, "to_delayed"):
            raise PriorError("A prior takes no Dask collection. Call .compute() on it.")
    return tuple(found)


def _as_key(value: Any) -> Hashable:
    return (value.shape, (value + 0.0).tobytes()) if isinstance(value, np.ndarray) else value


def finite_numbers(value: Any, what: str, infinite: bool = False) -> Any:
    """A float, or a read-only array of them."""
    if type(value) is float and math.isfinite(value):
        return value
    try:
        array = np.array(value)
        valid = array.dtype.kind in "iuf" and array.size > 0 and not np.ma.is_masked(value)
    except ValueError:
        valid = False
    if not valid or not np.all(~np.isnan(array) if infinite else np.isfinite(array)):
        raise PriorError(f"{what} must be a finite number or a list of them, not {show(value)}.")
    array = array.astype(float)
    array.flags.writeable = False
    return array if array.ndim else float(array)


def write_value(value: Any, most: float = np.inf) -> str:
    """The shortest text that reads back as the same value."""
    if isinstance(value, Prior):
        return value.written(most)
    if isinstance(value, np.ndarray):
        if value.size > most:
            return f"<{' x '.join(map(str, value.shape))} numbers>"
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(write_value(item, most) for item in value)}]"
    return repr(value + 0.0).removesuffix(".0") if isinstance(value, float) else repr(value)


def broadcast(value: Any, shape: tuple[int, ...], prior: object) -> np.ndarray:
    """A hyperparameter, repeated to the shape of the parameter that it describes."""
    array = np.asarray(value, dtype=float)
    if array.ndim == 1 and shape[1:] == (1,):
        array = array[:, None]  # with one column, a list runs over the groups
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        wanted = tuple(length for length in shape if length > 1)
        raise PriorError(
            f"{show(prior, 120)} holds values of shape {np.shape(value)}, but the parameter has "
            f"shape {wanted}. Give one number, or one for each element."
        ) from None
