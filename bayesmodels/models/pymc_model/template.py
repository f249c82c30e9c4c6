"""All that one kind of prior shares: a model whose hyperparameters are data, and its functions."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.core.parameters import REAL
from bayesmodels.core.targets import MAX_FREE_PARAMETERS, Tensors, Terms
from bayesmodels.engine.density import unpack
from bayesmodels.errors import LimitError
from bayesmodels.models.pymc_model import graph_edits, hierarchy
from bayesmodels.models.pymc_model.batching import Batched, Function
from bayesmodels.models.pymc_model.normalisation import is_constrained, is_normalised
from bayesmodels.models.pymc_model.swaps import Swaps

if TYPE_CHECKING:
    from bayesmodels.models.pymc_model.model import PyMCModel

POSITION = "unconstrained values"  # the key under which a batch carries the points it came from
NUMBERS = "numbers of the swapped priors"
MAX_DETERMINISTIC = 100  # elements; a larger Deterministic is left out of the table
MAX_SCALES = 12
EDGED_TRANSFORMS = ("log", "logodds", "interval", "simplex", "log_exp_m1")

type Shapes = tuple[tuple[str, tuple[int, ...]], ...]


class Template:
    """A copy of a model, with each simplex broken into sticks.

    Each of its functions takes a prior's ``numbers``. Those in the graph itself are NaN, so that no
    result can come from another prior's.

    Attributes
    ----------
    potentials : the role of each Potential that the user has declared
    normalised : the variables whose density the user says integrates to 1
    shapes : of each free variable's unconstrained values, in the order of the vector
    variable_shapes : of the free variables and the deterministics
    shown : the names of the variables in a batch
    latent : the free variables that the MLE and the MAP integrate out
    """

    def __init__(self, source: "PyMCModel", swaps: Swaps, rewritten: Shapes) -> None:
        size = len(swaps.numbers)
        self._numbers = lazy.pytensor.shared(np.full(size, np.nan), NUMBERS, shape=(size,))
        self.model = model = swaps.model(self._numbers)
        free = sorted((each.name for each in model.free_RVs), key=source.position_of)
        self.latent = [name for name in free if name in source.hierarchy.latent]
        if rewritten:
            with lazy.graph_settings():
                self.model = model = hierarchy.with_offsets(model, dict(rewritten))
            renamed = {name: hierarchy.offsets_of(name) for name, _ in rewritten}
            self.latent = [renamed.get(name, name) for name in self.latent]
        graph_edits.break_simplexes_into_sticks(model)
        self.potentials = source.potentials
        self.normalised = tuple(name for name in source.normalised if name not in swaps.kinds)
        # Copying reorders a model's variables, and the table keeps the user's order.
        self.free_names = sorted((each.name for each in model.free_RVs), key=source.position_of)
        self._initial = {k: v for k, v in source.initial.items() if k in self.free_names}
        point = self.start(swaps)
        self.shapes, start = [each.shape for each in point], joined(point)
        if len(start) > MAX_FREE_PARAMETERS:
            raise LimitError(
                f"from_pymc takes {MAX_FREE_PARAMETERS:,} free parameters at most, and this model "
                f"has {len(start):,}."
            )
        variables = [*model.free_RVs, *model.deterministics]
        values = self._values_of(variables)(
            np.where(np.isinf(start), 0, start)[None], swaps.numbers
        )
        shapes = {each.name: own.shape[1:] for each, own in zip(variables, values, strict=True)}
        names = (each.name for each in model.deterministics)
        small = (name for name in names if 0 < np.prod(shapes[name]) <= MAX_DETERMINISTIC)
        shown = source.layout.shown or [*source.names, *small]
        self.variable_shapes = shapes
        self.shown = [
            name for name in dict.fromkeys([*shown, *source.names, *free]) if name in shapes
        ]

    def start(self, swaps: Swaps) -> list[Array]:
        """Each free variable's unconstrained values at the initial point."""
        return self.initial_point(frozenset(self._initial.keys() - swaps.names))(
            swaps.numbers, seed=0
        )

    # What the model is made of

    @property
    def undeclared(self) -> list[str]:
        """The Potentials that may be prior or likelihood."""
        return [each.name for each in self.model.potentials if each.name not in self.potentials]

    @cached_property
    def likelihood_variables(self) -> list[Any]:
        roles, potentials = self.potentials, self.model.potentials
        declared = [each for each in potentials if roles.get(each.name) == "likelihood"]
        return [*self.model.observed_RVs, *declared]

    @cached_property
    def prior_variables(self) -> list[Any]:
        variables = (*self.model.free_RVs, *self.model.potentials)
        return [each for each in variables if each not in self.likelihood_variables]

    def depends_on(self, variable: Tensor, names: Collection[str]) -> bool:
        """Whether it is one of these free variables, or they enter it directly."""
        if variable in self.model.free_RVs:
            return variable.name in names
        return not hierarchy.parents(self.model, [variable]).isdisjoint(names)

    @cached_property
    def latent_terms(self) -> list[Any]:
        """Those of ``prior_variables`` that make up the density of the latent effects."""
        return [each for each in self.prior_variables if self.depends_on(each, self.latent)]

    @cached_property
    def centred(self) -> Shapes:
        with lazy.graph_settings():
            names = hierarchy.centred(self.model, self.latent)
        return tuple((name, self.variable_shapes[name]) for name in names)

    @property
    def unnormalised_latent(self) -> list[str]:
        """The effects whose density may lack a term in the top-level parameters."""
        return [
            each.name
            for each in self.latent_terms
            if each.name in self.unnormalised
            and not hierarchy.parents(self.model, [each]) <= set(self.latent)
        ]

    @cached_property
    def without_draws(self) -> list[str]:
        """What bears on the data given the top-level parameters, and cannot be drawn from."""
        model, terms = self.model, [*self.likelihood_variables, *self.latent_terms]
        cut = [v for v in terms if v in model.free_RVs and is_constrained(model, v)]
        return self.undeclared + [v.name for v in terms if v in model.potentials or v in cut]

    @property
    def has_prior_draws(self) -> bool:
        """Whether drawing from each distribution in turn gives the model's prior."""
        return not any(
            each in self.model.potentials or is_constrained(self.model, each)
            for each in self.prior_variables
        )

    @cached_property
    def unnormalised(self) -> set[str]:
        """The names of the variables whose density may lack its constant."""
        known = (each for each in self.model.basic_RVs if is_normalised(self.model, each))
        names = {each.name for each in (*self.model.basic_RVs, *self.model.potentials)}
        return names - {each.name for each in known} - set(self.normalised)

    # The coordinates

    @cached_property
    def places(self) -> dict[str, slice]:
        """Where each free variable lies in the vector."""
        ends = np.cumsum([0, *(int(np.prod(shape)) for shape in self.shapes)]).tolist()
        return {each.name: slice(*ends[at : at + 2]) for at, each in enumerate(self.model.free_RVs)}

    def _under_transform(self, *names: str) -> Array:
        """Which coordinates belong to a variable with one of these transforms."""
        transforms = (self.model.rvs_to_transforms[each] for each in self.model.free_RVs)
        found = [getattr(each, "name", None) in names for each in transforms]
        return np.repeat(found, [int(np.prod(shape)) for shape in self.shapes])

    @cached_property
    def edged(self) -> Array:
        """Which coordinates lead to the edge of a range.

        An ordered vector's steps do, and the diagonal of a packed Cholesky factor.
        """
        places = joined([np.indices((1, *shape))[-1] for shape in self.shapes])
        steps = self._under_transform("ordered") & (places > 0)
        diagonal = self._under_transform("cholesky-cov-packed") & (np.sqrt(8 * places + 9) % 1 == 0)
        return np.asarray(self._under_transform(*EDGED_TRANSFORMS) | steps | diagonal)

    @cached_property
    def is_latent(self) -> Array:
        found = [each.name in self.latent for each in self.model.free_RVs]
        return np.repeat(found, [int(np.prod(shape)) for shape in self.shapes])

    @cached_property
    def scales(self) -> list[int]:
        """The top-level coordinates that may be the logs of the scales of offsets."""
        found = np.flatnonzero(self.edged & ~self.is_latent).tolist()
        return found if self.latent and not self.centred and len(found) <= MAX_SCALES else []

    @cached_property
    def angles(self) -> Array:
        return self._under_transform("circular")

    # Functions of a prior's numbers

    def _with_inputs(self, outputs: list[Tensor], numbers: Tensor, vector: Tensor = None) -> Any:
        """The graphs in terms of these tensors."""
        inputs = lazy.pytensor.graph.traversal.graph_inputs(outputs)  # PyMC copies some
        replacements = {each: numbers for each in inputs if each.name == NUMBERS}
        if vector is not None:
            parts = zip(self.model.value_vars, self.places.values(), self.shapes, strict=True)
            replacements |= {value: vector[place].reshape(shape) for value, place, shape in parts}
        return lazy.pytensor.graph.replace.graph_replace(outputs, replacements, strict=False)

    def _function(self, outputs: list[Tensor], *inputs: Tensor) -> Function:
        numbers = self._numbers.type()
        return Function([numbers, *inputs], self._with_inputs(outputs, numbers))

    def _points(self, strategies: dict[Any, Any]) -> Function:
        """Each free variable's unconstrained values, as PyMC makes an initial point."""
        with lazy.graph_settings(mode="FAST_COMPILE"):
            values = lazy.pm.initial_point.make_initial_point_expression(
                free_rvs=self.model.free_RVs,
                rvs_to_transforms=self.model.rvs_to_transforms,
                initval_strategies=strategies,
                return_transformed=True,
            )
            return self._function(lazy.pm.pytensorf.replace_rng_nodes(values))

    @cached_property
    def initial_point(self) -> Callable[[frozenset[str]], Function]:
        """For the variables that keep the user's initial values, PyMC's initial point."""
        return lru_cache(
            lambda names: self._points({self.model[name]: self._initial[name] for name in names})
        )

    @cached_property
    def prior_point(self) -> Function:
        """A variable that has no draws stays at its initial point."""
        drawable = [each for each in self.model.free_RVs if is_normalised(self.model, each)]
        return self._points(dict.fromkeys(drawable, "prior"))

    @cached_property
    def simulator(self) -> Callable[[tuple[str, ...]], Function]:
        """Given some free variables' values, the function that draws each observed variable."""

        def given(names: tuple[str, ...]) -> Function:
            values = {self.model[name]: self.model[name].type() for name in names}
            with lazy.graph_settings():
                drawn = graph_edits.with_values(self.model.observed_RVs, values)
                return self._function(lazy.pm.pytensorf.replace_rng_nodes(drawn), *values.values())

        return lru_cache(given)

    @cached_property
    def features(self) -> Function:
        """The lower end, the upper end and the kink of each free variable in turn.

        One that it lacks, or that moves with another variable, is infinite or NaN.
        """
        found, model = list[Tensor](), self.model
        with lazy.graph_settings():
            for each in model.free_RVs:
                own = (*graph_edits.ends_of(model, each), graph_edits.kink_of(model, each))
                found += map(graph_edits.unless_random, own, (*REAL, np.nan))
            return self._function(found)

    @cached_property
    def observed(self) -> Function:
        """The values of each observed variable in turn."""
        return self._function([self.model.rvs_to_values[each] for each in self.model.observed_RVs])

    @cached_property
    def unconstrained(self) -> Callable[[str], Function]:
        """For a swapped variable, the function from its values to its part of the vector."""

        def forward(name: str) -> Function:
            variable = self.model[name]
            value, transform = variable.type(), self.model.rvs_to_transforms[variable]
            with lazy.graph_settings():
                moved = transform.forward(value, *variable.owner.inputs) if transform else value
                return self._function([moved], value)

        return lru_cache(forward)

    # Functions of a batch of vectors, and of a prior's numbers

    def _batched(self, outputs: list[Tensor]) -> Batched:
        vector, numbers = lazy.pt.dvector(), self._numbers.type()
        return Batched([vector, numbers], self._with_inputs(outputs, numbers, vector))

    def _values_of(self, variables: list[Any]) -> Batched:
        with lazy.graph_settings():
            return self._batched(self.model.replace_rvs_by_values(variables))

    @cached_property
    def shown_values(self) -> Batched:
        return self._values_of([self.model[name] for name in self.shown])

    @cached_property
    def positions(self) -> Batched:
        """The inverse of the transforms. Its vector has the free variables' own values in turn."""
        pt, model, parts = lazy.pt, self.model, []
        with lazy.graph_settings():
            vector, numbers = pt.dvector(), self._numbers.type()
            named = unpack(vector, ((name, self.variable_shapes[name]) for name in self.places))
            values = {model[name]: own for name, own in named.items()}
            for variable, value in values.items():
                if (transform := model.rvs_to_transforms[variable]) is not None:
                    value = transform.forward(value, *variable.owner.inputs)
                parts.append(value.ravel())
            whole = graph_edits.with_values([pt.concatenate(parts)], values)
            return Batched([vector, numbers], self._with_inputs(whole, numbers))

    @cached_property
    def likelihood_potentials(self) -> Batched:
        return self._values_of(self.likelihood_variables[len(self.model.observed_RVs) :])

    @cached_property
    def log_priors(self) -> Batched:
        """Of each of ``prior_variables``."""
        with lazy.graph_settings():
            terms = self.model.logp(self.prior_variables, jacobian=False, sum=False)
            return self._batched([each.sum() for each in terms])

    def terms(self, position: Tensors, data: Tensors) -> Terms:
        """Under ``data["integrates"]``, the latent effects' density counts as likelihood.

        Each row of ``data["centring"]`` has the powers of one of ``scales`` that multiply the
        coordinates. With -1, that of an offset is the effect itself.
        """
        model, zero = self.model, lazy.pt.zeros(())

        def density(variables: list[Any]) -> Tensor:
            return model.logp(variables, jacobian=False) if variables else zero

        def jacobian_of(variables: list[Any]) -> Tensor:
            total = zero
            for variable in variables:
                if (transform := model.rvs_to_transforms.get(variable)) is not None:
                    inputs = model.replace_rvs_by_values(list(variable.owner.inputs))
                    total += transform.log_jac_det(model.rvs_to_values[variable], *inputs).sum()
            return total

        top = [each for each in self.prior_variables if each not in self.latent_terms]
        terms = [density(self.likelihood_variables), density(top), jacobian_of(top)]
        if self.latent:
            own = density(self.latent_terms), jacobian_of(self.latent_terms)
            terms[0] += data["integrates"] * sum(own)
            terms[1] += (1 - data["integrates"]) * own[0]
            terms[2] += (1 - data["integrates"]) * own[1]
        steps = position[POSITION]
        if len(self.scales):
            stretches = sum(data["centring"][at] * steps[own] for at, own in enumerate(self.scales))
            steps, terms[2] = steps * lazy.pt.exp(stretches), terms[2] + lazy.pt.sum(stretches)
        return Terms(*self._with_inputs(terms, data["numbers"], data["origin"] + steps))


def joined(parts: list[Array]) -> Array:
    return np.concatenate([each.ravel() for each in parts])


@dataclass(frozen=True)
class _Request:
    """Equal requests get one template."""

    key: Hashable
    rewritten: Shapes
    source: "PyMCModel" = field(compare=False)
    swaps: Swaps = field(compare=False)


@lru_cache(maxsize=64)
def _build(request: _Request) -> Template:
    return Template(request.source, request.swaps, request.rewritten)


def template_for(source: "PyMCModel", swaps: Swaps, standardises: bool) -> Template:
    """The same object for all priors of one kind, even after the model was pickled.

    With ``standardises``, centred latent effects are written with offsets.
    """
    key = source.identity, tuple(swaps.kinds.items()), tuple(swaps.observed)
    own = _build(_Request(key, (), source, swaps))
    rewritten = own.centred if standardises else ()
    return _build(_Request(key, rewritten, source, swaps)) if rewritten else own
