"""A user's model as a family, so that the engines can optimise and sample it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor
from bayesmodels.core.family import Family
from bayesmodels.core.targets import MAX_FREE_PARAMETERS, Coordinate, Target, Tensors, Terms
from bayesmodels.data.labels import Axis
from bayesmodels.engine.density import Density
from bayesmodels.errors import LimitError, UndefinedError
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.normalisation import is_constrained, is_normalised
from bayesmodels.models.pymc_model.portable import Portable
from bayesmodels.priors import Flat, PerParameter, Prior
from bayesmodels.storage.codec import NOT_SAVED, storable

FREE = "unconstrained values"  # the key under which parameters carry the point that they came from
MAX_DETERMINISTIC = 100  # elements; a larger Deterministic is left out of the table
MAX_DENSE = 300  # past this many coordinates, they are scaled but not decorrelated
REACH = 1e9


class Graph(Portable):
    """A frozen copy of a model, and its log density over one vector of unconstrained values."""

    def __init__(
        self,
        model: Any,
        initial: dict[str, Any],
        potentials: dict[str, str],
        order: tuple[str, ...],
        normalised: tuple[str, ...],
    ) -> None:
        self.model, self.potentials, self.normalised = model, potentials, normalised
        self.initial = initial
        # Copying reorders a model's variables, and the table keeps the user's order.
        self.free_names = sorted((each.name for each in model.free_RVs), key=order.index)
        overrides = {
            model[name]: value
            for name, value in initial.items()
            if name in {rv.name for rv in model.free_RVs}
        }
        with lazy.graph_settings(mode="FAST_COMPILE"):
            point = lazy.pm.initial_point.make_initial_point_fn(model=model, overrides=overrides)(0)
        self.shapes = [point[each.name].shape for each in model.value_vars]
        self.start = np.concatenate([point[each.name].ravel() for each in model.value_vars])
        self.start[np.isinf(self.start)] = 0  # PyMC starts some truncated variables on their edge
        if len(self.start) > MAX_FREE_PARAMETERS:
            raise LimitError(
                f"from_pymc takes {MAX_FREE_PARAMETERS:,} free parameters at most, and this model "
                f"has {len(self.start):,}."
            )

    @property
    def undeclared(self) -> list[str]:
        return [each.name for each in self.model.potentials if each.name not in self.potentials]

    @cached_property
    def has_prior_draws(self) -> bool:
        """Whether drawing from each distribution in turn gives the model's prior."""
        return not any(
            each in self.model.potentials or is_constrained(self.model, each)
            for each in self.prior_variables
        )

    def unnormalised(self, variables: list[Any]) -> list[str]:
        """The names of those whose density may lack its constant."""
        return [
            each.name
            for each in variables
            if each.name not in self.normalised
            and (each in self.model.potentials or not is_normalised(self.model, each))
        ]

    @cached_property
    def angles(self) -> Array:
        """Which coordinates wrap round a circle, so that the density repeats along them."""
        transforms = (self.model.rvs_to_transforms[each] for each in self.model.free_RVs)
        circular = [getattr(each, "name", None) == "circular" for each in transforms]
        return np.repeat(circular, [int(np.prod(shape)) for shape in self.shapes])

    @cached_property
    def likelihood_variables(self) -> list[Any]:
        declared = [
            each for each in self.model.potentials if self.potentials.get(each.name) == "likelihood"
        ]
        return [*self.model.observed_RVs, *declared]

    @cached_property
    def prior_variables(self) -> list[Any]:
        return [
            each
            for each in (*self.model.free_RVs, *self.model.potentials)
            if each not in self.likelihood_variables
        ]

    def of_vector(self, outputs: list[Tensor], vector: Tensor) -> list[Tensor]:
        ends = np.cumsum([0, *(int(np.prod(shape)) for shape in self.shapes)])
        parts = (
            vector[start:end].reshape(shape)
            for start, end, shape in zip(ends, ends[1:], self.shapes, strict=False)
        )
        return list(
            lazy.pytensor.graph.replace.graph_replace(
                outputs, dict(zip(self.model.value_vars, parts, strict=True)), strict=False
            )
        )

    def terms(self, position: Tensors, data: Tensors) -> Terms:
        pt, model, free = lazy.pt, self.model, position["free"]
        vector = data["origin"] + (
            data["basis"] * free if data["basis"].ndim == 1 else data["basis"] @ free
        )
        likelihood = (
            model.logp(self.likelihood_variables) if self.likelihood_variables else pt.zeros(())
        )
        prior, jacobian = model.logp(self.prior_variables, jacobian=False), data["log_volume"]
        for variable in model.free_RVs:
            if (transform := model.rvs_to_transforms[variable]) is not None:
                inputs = model.replace_rvs_by_values(list(variable.owner.inputs))
                jacobian += transform.log_jac_det(model.rvs_to_values[variable], *inputs).sum()
        if self.angles.any():
            turns = abs(vector - data["origin"])[np.flatnonzero(self.angles)] / np.pi
            jacobian += pt.switch(data["one_turn"] * turns.max() > 1, -np.inf, 0.0)
        return Terms(*self.of_vector([likelihood, prior, jacobian], vector))

    def function(self, outputs: list[Tensor], mode: str | None = "FAST_COMPILE") -> Any:
        """A function from a batch of vectors to a batch of each output."""
        vector = lazy.pt.dvector()
        with lazy.graph_settings():
            compiled = lazy.pm.compile(
                [vector], self.of_vector(outputs, vector), mode=mode, on_unused_input="ignore"
            )

        def evaluate(vectors: Array) -> list[Array]:
            with np.errstate(all="ignore"):
                return [np.array(each) for each in zip(*map(compiled, vectors), strict=True)]

        return evaluate

    def values_of(self, variables: list[Any]) -> Any:
        with lazy.graph_settings():
            return self.function(self.model.replace_rvs_by_values(variables))

    def log_densities(self, variables: list[Any], summed: bool) -> Any:
        """A function as above, for each variable's log density without the Jacobian."""
        with lazy.graph_settings():
            parts = self.model.logp(variables, jacobian=False, sum=False)
            return self.function([each.sum() if summed else each for each in parts], mode=None)

    @cached_property
    def variable_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the free variables and the deterministics."""
        variables = [*self.model.free_RVs, *self.model.deterministics]
        values = self.values_of(variables)(self.start[None])
        return {each.name: value.shape[1:] for each, value in zip(variables, values, strict=True)}

    @cached_property
    def shown(self) -> list[str]:
        small = (
            each.name
            for each in self.model.deterministics
            if 0 < np.prod(self.variable_shapes[each.name]) <= MAX_DETERMINISTIC
        )
        return [*self.free_names, *small]

    @cached_property
    def _constrain(self) -> Any:
        return self.values_of([self.model[name] for name in self.shown])

    def constrain(self, vectors: Array) -> Parameters:
        values = zip(self.shown, self._constrain(vectors), strict=True)
        return {
            name: (value[:, None] if value.ndim == 1 else value).astype(float)
            for name, value in values
        } | {FREE: np.where(self.angles, (vectors + np.pi) % (2 * np.pi) - np.pi, vectors)}

    def family(self) -> "GraphFamily":
        axes = {
            name: graph_edits.axes_of(self.model, name, self.variable_shapes[name])
            for name in self.shown
        }
        with lazy.graph_settings():
            ranges = {name: graph_edits.range_of(self.model, name) for name in self.shown}
        return GraphFamily(
            variables=axes,
            ranges=ranges,
            free=len(self.start),
            graph=self,
            basis=self.basis(np.ones(len(self.start))),
        )

    def basis(self, spread: Array) -> Array:
        """From standard deviations or a covariance, in the one shape that is compiled for."""
        if len(self.start) > MAX_DENSE:
            return spread if spread.ndim == 1 else np.sqrt(np.diagonal(spread))
        if spread.ndim == 1:
            return np.diag(spread)
        unit = np.sqrt(np.diagonal(spread))
        return unit[:, None] * np.linalg.cholesky(
            spread / unit / unit[:, None] + 1e-12 * np.eye(len(unit))
        )


@storable("graph_family")
@dataclass(frozen=True, eq=False)
class GraphFamily(Family):
    """A saved one has its variables' axes, and no ``graph``.

    ``basis`` preconditions the coordinates.
    """

    variables: dict[str, tuple[Axis, ...]] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    free: int = 0
    graph: Graph | None = field(default=None, metadata=NOT_SAVED)
    basis: Any = field(default=None, metadata=NOT_SAVED)
    # If capped, no coordinate's scale may pass the basis's.
    capped: bool = field(default=False, metadata=NOT_SAVED)
    # An integral takes each angle within one turn, while the sampler may go round and round.
    one_turn: bool = field(default=False, metadata=NOT_SAVED)

    @property
    def live(self) -> Graph:
        if self.graph is None:
            raise UndefinedError(
                "This needs the PyMC model, which a saved file does not hold. Fit "
                "from_pymc(model) again."
            )
        return self.graph

    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return self.variables

    def range_of(self, parameter: str, index: tuple[int, ...]) -> tuple[float, float]:
        return self.ranges[parameter]

    def count_free(self, prior: Prior) -> int:
        return self.free

    def resolve(self, prior: Any, statistics: None) -> Prior:
        return prior

    def amended(self, prior: Prior, changes: Prior) -> Prior:
        if isinstance(prior, PerParameter) and isinstance(changes, PerParameter):
            return changes.over(prior)
        return changes

    def is_proper(self, prior: Prior) -> bool:
        return self.live.has_prior_draws

    def target(self, prior: Prior, statistics: None, around: Parameters) -> Target:
        origin, basis, graph = around[FREE], self.basis, self.live
        volume = np.log(basis if basis.ndim == 1 else np.diagonal(basis)).sum()

        def constrain(position: Parameters) -> Parameters:
            return graph.constrain(
                origin
                + (position["free"] * basis if basis.ndim == 1 else position["free"] @ basis.T)
            )

        coordinate = Coordinate(np.zeros(len(origin)), reach=REACH if self.capped else np.inf)
        return Target(
            graph.terms,
            {"free": coordinate},
            {"origin": origin, "basis": basis, "log_volume": volume, "one_turn": self.one_turn},
            constrain,
            check_bounds=True,
        )

    def _densities(self, parameters: Parameters, prior: bool) -> Array:
        targets = (self.target(Flat(), None, {FREE: each}) for each in parameters[FREE])
        return np.array([Density(target, prior)(np.zeros(self.free))[0] for target in targets])

    def log_likelihood(self, parameters: Parameters, statistics: None) -> Array:
        return self._densities(parameters, False)

    def log_prior(self, prior: Prior, parameters: Parameters) -> Parameters:
        return {"all": self._densities(parameters, True) - self._densities(parameters, False)}

    def _has_no_rows(self, *arguments: Any, **named: Any) -> NoReturn:
        raise UndefinedError(
            "The data are inside the PyMC model, so this is not available. Change the model, and "
            "use from_pymc again."
        )

    sample_prior = log_density = simulate = starts = add_to_model = repeated = _has_no_rows
