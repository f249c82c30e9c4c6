"""Swapped priors, each parted into its kind, which decides the graph, and its numbers."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.parameters import POSITIVE, REAL, UNIT
from bayesmodels.data.labels import element_labels
from bayesmodels.errors import PriorError, show, suggestion
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.own_priors import LIFTED, own_prior
from bayesmodels.models.shared.truncated_prior import TruncatedPrior
from bayesmodels.priors import Dirichlet, Mixture, PerParameter, Prior, TruncatedNormal, Uniform
from bayesmodels.priors.base import broadcast

SWAPPABLE_TRANSFORMS = (None, "log", "logodds", "interval", "simplex")
ENDS = ("lower", "upper", "m")  # the arguments that PyMC makes a transform from
MOST_LIFTED = 12  # variables; each one lengthens the first compilation


class Slot(NamedTuple):
    """The place of an array in the vector of numbers."""

    start: int
    shape: tuple[int, ...]


class Kind(NamedTuple):
    """The name of a PyMC distribution, with a ``Slot`` or other kinds for each argument."""

    distribution: str
    arguments: tuple[tuple[str, Any], ...] = ()


class Part(NamedTuple):
    """Some of a variable's elements, at ``places`` in C order, as a variable of their own."""

    name: str
    places: tuple[int, ...]
    shape: tuple[int, ...]
    kind: Kind | Slot


class Parts(NamedTuple):
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Original:
    """A user's frozen model. Its copies in other processes are equal to it."""

    identity: str
    model: Any = field(compare=False)


class FreeVariable(NamedTuple):
    shape: tuple[int, ...]
    bounds: tuple[float, float]
    transform: str | None
    own: Prior | None  # the user's prior, if it is one of ``LIFTED`` with constant parameters


@lru_cache(maxsize=64)
def free_variables(original: Original) -> dict[str, FreeVariable]:
    model = original.model
    with lazy.graph_settings():
        shapes = graph_edits.free_shapes(model)
        return {
            each.name: FreeVariable(
                shapes[each.name],
                graph_edits.support_of(model, each.name).bounds,
                getattr(model.rvs_to_transforms[each], "name", None),
                own_prior(model, each, LIFTED) if len(model.free_RVs) <= MOST_LIFTED else None,
            )
            for each in model.free_RVs
        }


class Swaps:
    """Priors in the place of a model's own. Making it checks them, and builds no graph.

    The model's own priors on the variables in ``lifted`` have their numbers made data too, as have
    any ``observed`` values that take the place of its own.

    Attributes
    ----------
    names : of the variables whose priors are swapped
    kinds : for each of those, and each that is lifted, its distribution; or the slot of the value
        that fixes it; or its parts, if single elements have priors of their own
    observed : the slots of the observed values
    truncated : the priors of one variable, each within the range of its variable
    """

    def __init__(
        self,
        original: Original,
        priors: Mapping[str, Any],
        lifted: Collection[str] = (),
        observed: Mapping[str, Array] | None = None,
    ) -> None:
        self.original, self._arrays, self._priors = original, list[Array](), priors
        self.kinds: dict[str, Kind | Slot | Parts] = {}
        self.truncated: dict[str, TruncatedPrior] = {}
        variables = free_variables(original)
        singles = _by_variable(original, [key for key in priors if key not in variables])
        self.names = frozenset(priors.keys() & variables.keys() | singles.keys())
        for name, variable in variables.items():
            if name in singles:
                self.kinds[name] = self._parts(name, variable, singles[name])
            elif name in priors:
                self.kinds[name] = self._entry(name, variable, priors[name])
            elif name in lifted and variable.own is not None and all(variable.shape):
                self.kinds[name] = self._untruncated(variable.own, variable.shape, {})
        self.observed = {name: self._slot(own) for name, own in (observed or {}).items()}

    @property
    def fixes_all(self) -> bool:
        kinds = map(self.kinds.get, free_variables(self.original))
        parts = ([p.kind for p in own.parts] if isinstance(own, Parts) else [own] for own in kinds)
        return all(isinstance(each, Slot) for own in parts for each in own)

    def leaving_some_free(self) -> Self:
        if self.fixes_all:
            raise PriorError(f"{show(self._priors)} fixes every variable. Leave at least one free.")
        return self

    def in_parts(self, values: Mapping[str, Array]) -> dict[str, Array]:
        """The parts' values, from those of the variables that are split."""
        return {
            part.name: np.ravel(values[name])[list(part.places)]
            for name, kind in self.kinds.items()
            if isinstance(kind, Parts) and name in values
            for part in kind.parts
        }

    def _entry(self, name: str, variable: FreeVariable, given: Any) -> Kind | Slot:
        if isinstance(given, Prior):
            return self._kind(name, variable, given)
        return self._slot(broadcast(given, variable.shape, PerParameter({name: given})))

    def _parts(self, name: str, variable: FreeVariable, labels: dict[int, str]) -> Parts:
        """Each of some elements on its own, and the others together under the prior they had."""
        if variable.transform not in SWAPPABLE_TRANSFORMS[:-1]:
            raise PriorError(
                f"The elements of {name} are tied by the transform {variable.transform}, so one "
                "cannot have a prior of its own. Rewrite the model."
            )
        parts, single = [], variable._replace(shape=())
        for place, label in sorted(labels.items()):
            own = f"{label} alone"
            parts.append(Part(own, (place,), (), self._entry(own, single, self._priors[label])))
        if rest := [at for at in range(int(np.prod(variable.shape))) if at not in labels]:
            own, given = f"{name} otherwise", _at(self._whole_prior(name), variable.shape, rest)
            kind = self._entry(own, variable._replace(shape=(len(rest),)), given)
            parts.append(Part(own, tuple(rest), (len(rest),), kind))
        return Parts(tuple(parts))

    @cached_property
    def numbers(self) -> Array:
        """The hyperparameters and the fixed values, as one vector."""
        return np.concatenate([np.empty(0), *(each.ravel() for each in self._arrays)])

    def prior_of(self, key: str) -> Prior:
        """Of a variable or one element: the one that was swapped in, or else the model's own."""
        variables = free_variables(self.original)
        if key in self._priors or key in variables:
            prior = self._whole_prior(key)
        else:
            ((name, (place,)),) = _by_variable(self.original, [key]).items()
            prior = _at(self._whole_prior(name), variables[name].shape, place)
        if not isinstance(prior, Prior):
            raise PriorError(f"{key} is fixed, so its prior has no width. Give it a distribution.")
        return prior

    def _whole_prior(self, name: str) -> Any:
        if name in self._priors:
            return self._priors[name]
        with lazy.graph_settings():
            prior = own_prior(self.original.model, self.original.model[name])
        if prior is None:
            raise PriorError(
                f"The prior of {name} is no plain distribution with numbers as its parameters, so "
                "it has no one width, and its elements none of their own. Swap it with prior=, or "
                "use sensitivity with a prior_grid and null=."
            )
        return prior

    def _slot(self, values: Array) -> Slot:
        start = sum(each.size for each in self._arrays)
        self._arrays.append(np.asarray(values))
        return Slot(start, values.shape)

    def _kind(self, name: str, variable: FreeVariable, prior: Prior) -> Kind:
        shape, bounds, transform, _ = variable
        on_simplex = isinstance(prior, Dirichlet)
        if (transform == "simplex") != on_simplex or transform not in SWAPPABLE_TRANSFORMS:
            raise PriorError(
                f"{show(prior)} cannot take the place of the prior of {name}, whose transform is "
                f"{transform}. Rewrite the model."
            )
        if on_simplex:
            return Kind("Dirichlet", (("a", self._slot(broadcast(prior.a, shape, prior))),))
        own = self.truncated[name] = TruncatedPrior(prior, name, shape, bounds).check()
        if own.is_flat:
            return Kind({REAL: "Flat", POSITIVE: "HalfFlat", UNIT: "Uniform"}[bounds])
        kind = self._untruncated(own.shaped, shape, {})
        if all(np.all(a == b) for a, b in zip(own.support, own.shaped.support(), strict=True)):
            return kind
        ends = {
            key: self._slot(end) if np.isfinite(end).all() else None
            for key, end in zip(("lower", "upper"), own.support, strict=True)
        }
        if isinstance(prior, TruncatedNormal | Uniform):
            return Kind(kind.distribution, tuple((dict(kind.arguments) | ends).items()))
        return Kind("Truncated", (("dist", kind), *ends.items()))

    def _untruncated(self, prior: Prior, shape: tuple[int, ...], ends: dict[Any, Slot]) -> Kind:
        """A mixture's components share their equal ``ends``, or PyMC would give it no transform."""
        if isinstance(prior, Mixture):
            parts = tuple(self._untruncated(each, shape, ends) for each in prior.comp_dists)
            return Kind("Mixture", (("w", self._slot(prior.w)), ("comp_dists", parts)))
        arguments = []
        for key, given in prior.parameters.items():
            if np.isfinite(values := np.broadcast_to(given, shape)).any():
                end = key, values.tobytes()
                if key not in ENDS or end not in ends:
                    ends[end] = self._slot(values)
                arguments.append((key, ends[end]))
        return Kind(type(prior).__name__, tuple(arguments))

    def notes(self) -> tuple[Note, ...]:
        """Where a swapped prior has other bounds than the user may expect."""
        notes = []
        for name, kind in self.kinds.items():
            if name in self.names and isinstance(kind, Kind):
                _, (lower, upper), transform, _ = free_variables(self.original)[name]
                if lower == 0 and "Truncated" in kind.distribution:
                    notes.append(Note(name, True, Code.PRIOR_TRUNCATED, upper))
                elif lower < 0 and transform is not None:
                    notes.append(Note(name, True, Code.PRIOR_BOUNDS_DROPPED))
        return tuple(notes)

    def model(self, numbers: Array | Tensor) -> Any:
        """A new model with these kinds of prior. Its ``numbers`` may be a tensor."""

        def value(slot: Slot) -> Tensor:
            part = numbers[slot.start : slot.start + int(np.prod(slot.shape))]
            return lazy.pt.as_tensor(part.reshape(slot.shape) if slot.shape else part[0])

        values = lru_cache(value)

        def built(kind: Kind | Slot, shape: tuple[int, ...]) -> graph_edits.Replacement:
            if isinstance(kind, Slot):
                return graph_edits.Replacement(values(kind), is_free=False)
            with lazy.pm.Model(model=None) as scratch:
                named = _arguments(kind, values)
                variable = getattr(lazy.pm, kind.distribution)("new", **named, shape=shape)
            return graph_edits.Replacement(variable, scratch.rvs_to_transforms[variable])

        with lazy.graph_settings():
            whole, split = {}, {}
            for name, kind in self.kinds.items():
                shape = free_variables(self.original)[name].shape
                if isinstance(kind, Parts):
                    own = {p.name: (p.places, built(p.kind, p.shape)) for p in kind.parts}
                    split[name] = shape, own
                else:
                    whole[name] = built(kind, shape)
            model = graph_edits.replaced(self.original.model.copy(), whole, split)
            for name, slot in self.observed.items():
                model.rvs_to_values[model[name]] = own = values(slot).astype(model[name].dtype)
                model.values_to_rvs[own] = model[name]
            return model


def _by_variable(original: Original, labels: list[str]) -> dict[str, dict[int, str]]:
    """Some elements' labels, by their variable and their place in it."""
    found: dict[str, dict[int, str]] = {}
    if not labels:
        return found
    variables = free_variables(original)
    known = {
        label: (name, place)
        for name, each in variables.items()
        for place, label in enumerate(
            element_labels(name, graph_edits.axes_of(original.model, name, each.shape))
        )
    }
    for label in labels:
        if label not in known:
            choices = known if "[" in label else variables
            raise PriorError(
                f"The model has no free variable {show(label)}. {suggestion(label, choices)}"
            )
        found.setdefault(known[label][0], {})[known[label][1]] = label
    return found


def _at(given: Any, shape: tuple[int, ...], places: int | list[int]) -> Any:
    """A prior, or the numbers that fix a variable, for some of its elements."""
    if isinstance(given, Mixture):
        return given.replace(comp_dists=[_at(each, shape, places) for each in given.comp_dists])
    if isinstance(given, Prior):
        arrays = {key: own for key, own in given.parameters.items() if np.ndim(own)}
        return given.replace(**{key: _at(own, shape, places) for key, own in arrays.items()})
    return broadcast(given, shape, PerParameter({"prior": given})).ravel()[places]


def _arguments(kind: Kind, values: Callable[[Slot], Tensor]) -> dict[str, Any]:
    def built(argument: Any) -> Any:
        if isinstance(argument, Slot):
            return values(argument)
        if isinstance(argument, Kind):
            return getattr(lazy.pm, argument.distribution).dist(**_arguments(argument, values))
        return None if argument is None else [*map(built, argument)]

    return {key: built(argument) for key, argument in kind.arguments}
