"""Swapped priors, each parted into its kind, which decides the graph, and its numbers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.parameters import POSITIVE, REAL, UNIT
from bayesmodels.engine.backend import default_transform
from bayesmodels.errors import PriorError, show, suggestion
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.normalisation import NORMALISED_MODULES, is_constrained
from bayesmodels.models.shared.truncated_prior import TruncatedPrior
from bayesmodels.priors import Dirichlet, Mixture, PerParameter, Prior, TruncatedNormal, Uniform
from bayesmodels.priors.base import PRIOR_TYPES, broadcast

SWAPPABLE_TRANSFORMS = (None, "log", "logodds", "interval", "simplex")
ENDS = ("lower", "upper", "m")  # the arguments that PyMC makes a transform from
# A user's own prior of one of these kinds has its numbers lifted out too, so that a sweep within
# its family needs no second compilation. Each has the names of its operation's parameters.
LIFTED = {
    "NormalRV": ("Normal", ("mu", "sigma")),
    "HalfNormalRV": ("HalfNormal", ("shift", "sigma")),  # PyMC's own has a shift of 0
    "LogNormalRV": ("LogNormal", ("mu", "sigma")),
    "LaplaceRV": ("Laplace", ("mu", "b")),
    "CauchyRV": ("Cauchy", ("alpha", "beta")),
    "StudentTRV": ("StudentT", ("nu", "mu", "sigma")),
}
# These can be read as well, which widening a prior needs. PyTensor's take a scale for a rate.
READABLE = LIFTED | {
    "BetaRV": ("Beta", ("alpha", "beta")),
    "InvGammaRV": ("InverseGamma", ("alpha", "beta")),
    "GammaRV": ("Gamma", ("alpha", "1 / beta")),
    "ExponentialRV": ("Exponential", ("1 / lam",)),
    "HalfCauchyRV": ("HalfCauchy", ("beta",)),
    "HalfStudentTRV": ("HalfStudentT", ("nu", "sigma")),
    "LogisticRV": ("Logistic", ("mu", "s")),
    "UniformRV": ("Uniform", ("lower", "upper")),
    "TruncatedNormalRV": ("TruncatedNormal", ("mu", "sigma", "lower", "upper")),
}
MOST_LIFTED = 12  # variables; each one lengthens the first compilation


class Slot(NamedTuple):
    """The place of an array in the vector of numbers."""

    start: int
    shape: tuple[int, ...]


class Kind(NamedTuple):
    """The name of a PyMC distribution, with a ``Slot`` or other kinds for each argument."""

    distribution: str
    arguments: tuple[tuple[str, Any], ...] = ()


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
def _free_variables(original: Original) -> dict[str, FreeVariable]:
    model = original.model
    with lazy.graph_settings():
        shapes = model.eval_rv_shapes()
        return {
            each.name: FreeVariable(
                tuple(map(int, shapes[each.name])),
                graph_edits.support_of(model, each.name).bounds,
                getattr(model.rvs_to_transforms[each], "name", None),
                _own_prior(model, each, LIFTED) if len(model.free_RVs) <= MOST_LIFTED else None,
            )
            for each in model.free_RVs
        }


def _own_prior(model: Any, variable: Any, kinds: dict[str, Any]) -> Prior | None:
    operation = variable.owner.op
    kind = type(operation)
    if kind.__module__ not in NORMALISED_MODULES or kind.__name__ not in kinds:
        return None
    if is_constrained(model, variable) or (
        kinds is LIFTED and model.rvs_to_transforms[variable] is not default_transform(variable)
    ):
        return None
    name, keys = kinds[kind.__name__]
    given = [graph_edits.unless_random(v, np.nan) for v in operation.dist_params(variable.owner)]
    values = dict(zip(keys, (each.eval(mode="FAST_COMPILE") for each in given), strict=True))
    values = {k.removeprefix("1 / "): 1 / v if "/" in k else v for k, v in values.items()}
    try:
        return None if np.any(values.pop("shift", 0)) else PRIOR_TYPES[name](**values)
    except PriorError:  # a parameter is random, or it is not valid
        return None


class Swaps:
    """Priors in the place of a model's own. Making it checks them, and builds no graph.

    Attributes
    ----------
    names : of the variables whose priors are swapped
    kinds : for each of those, and each that is lifted, its distribution; or the slot of the value
        that fixes it
    truncated : the priors of one variable, each within the range of its variable
    """

    def __init__(
        self, original: Original, priors: Prior | None, lifts: bool, latent: Collection[str]
    ) -> None:
        self.original, self._arrays = original, list[Array]()
        self.kinds: dict[str, Kind | Slot] = {}
        self.truncated: dict[str, TruncatedPrior] = {}
        priors = PerParameter({}) if priors is None else priors
        names = [each.name for each in original.model.free_RVs]
        if not isinstance(priors, PerParameter):
            raise PriorError(
                f"{show(priors)} does not say which variable it describes. Write "
                f"{{{names[0]!r}: ...}}."
            )
        for name in (each for each in priors if each not in names):
            raise PriorError(
                f"The model has no free variable {show(name)}. {suggestion(name, names)}"
            )
        self.names, self._priors = frozenset(priors), priors
        for name, variable in _free_variables(original).items():
            if isinstance(prior := priors.get(name), Prior):
                self.kinds[name] = self._kind(name, variable, prior)
            elif name in priors:
                self.kinds[name] = self._slot(broadcast(prior, variable.shape, priors))
            elif lifts and variable.own is not None and all(variable.shape) and name not in latent:
                self.kinds[name] = self._untruncated(variable.own, variable.shape, {})
        if sum(isinstance(each, Slot) for each in self.kinds.values()) == len(names):
            raise PriorError(f"{show(priors)} fixes every variable. Leave at least one free.")

    @cached_property
    def numbers(self) -> Array:
        """The hyperparameters and the fixed values, as one vector."""
        return np.concatenate([np.empty(0), *(each.ravel() for each in self._arrays)])

    def prior_of(self, name: str) -> Prior:
        """The one that was swapped in, or else the model's own."""
        model = self.original.model
        with lazy.graph_settings():
            prior = self._priors.get(name) or _own_prior(model, model[name], READABLE)
        if not isinstance(prior, Prior):
            raise PriorError(
                f"The prior of {name} is no plain distribution with numbers as its parameters, so "
                "it has no one width. Swap it with prior=, or use sensitivity with a prior_grid "
                "and null=."
            )
        return prior

    def _slot(self, values: Array) -> Slot:
        start = sum(each.size for each in self._arrays)
        self._arrays.append(values)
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
                _, (lower, upper), transform, _ = _free_variables(self.original)[name]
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

        with lazy.graph_settings():
            distributions, fixed, values = {}, {}, lru_cache(value)
            for name, kind in self.kinds.items():
                if isinstance(kind, Slot):
                    fixed[name] = values(kind)
                    continue
                with lazy.pm.Model(model=None) as scratch:
                    variable = getattr(lazy.pm, kind.distribution)(
                        "new",
                        **_arguments(kind, values),
                        shape=_free_variables(self.original)[name].shape,
                    )
                distributions[name] = variable, scratch.rvs_to_transforms[variable]
            return graph_edits.replaced(self.original.model.copy(), distributions, fixed)


def _arguments(kind: Kind, values: Callable[[Slot], Tensor]) -> dict[str, Any]:
    def built(argument: Any) -> Any:
        if isinstance(argument, Slot):
            return values(argument)
        if isinstance(argument, Kind):
            return getattr(lazy.pm, argument.distribution).dist(**_arguments(argument, values))
        return None if argument is None else [*map(built, argument)]

    return {key: built(argument) for key, argument in kind.arguments}
