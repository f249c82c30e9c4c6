"""A user's model as a log density over one vector of unconstrained values."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor
from bayesmodels.core.targets import MAX_FREE_PARAMETERS, Coordinate, Target, Tensors, Terms
from bayesmodels.errors import LimitError
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.batching import Batched
from bayesmodels.models.pymc_model.normalisation import is_constrained, is_normalised
from bayesmodels.models.pymc_model.portable import Portable
from bayesmodels.models.shared.truncated_prior import LOG_REACH

POSITION = (
    "unconstrained values"  # the key under which a batch carries the points that it came from
)
MAX_DETERMINISTIC = 100  # elements; a larger Deterministic is left out of the table
EDGED_TRANSFORMS = ("log", "logodds", "interval", "simplex", "log_exp_m1")


class Graph(Portable):
    """A frozen copy of a model. It changes the copy, so that each simplex is broken into sticks.

    Attributes
    ----------
    initial : the user's initial values, by variable
    potentials : the role of each Potential that the user has declared
    normalised : the variables whose density the user says integrates to 1
    """

    def __init__(
        self,
        model: Any,
        initial: dict[str, Any],
        potentials: dict[str, str],
        order: tuple[str, ...],
        normalised: tuple[str, ...],
    ) -> None:
        self.model, self.potentials, self.normalised = model, potentials, normalised
        graph_edits.break_simplexes_into_sticks(model)
        # Copying reorders a model's variables, and the table keeps the user's order.
        self.free_names = sorted((each.name for each in model.free_RVs), key=order.index)
        overrides = {model[name]: v for name, v in initial.items() if name in self.free_names}
        point = self._initial_points(overrides)(0)
        self.shapes = [point[each.name].shape for each in model.value_vars]
        self.start = self._vector(point)
        self.start[np.isinf(self.start)] = 0  # PyMC starts some truncated variables on their edge
        if len(self.start) > MAX_FREE_PARAMETERS:
            raise LimitError(
                f"from_pymc takes {MAX_FREE_PARAMETERS:,} free parameters at most, and this model "
                f"has {len(self.start):,}."
            )

    def _initial_points(self, strategies: dict[Any, Any]) -> Callable[[int], Parameters]:
        """PyMC's function from a seed to an initial point."""
        with lazy.graph_settings(mode="FAST_COMPILE"):
            make = lazy.pm.initial_point.make_initial_point_fn
            function: Callable[[int], Parameters] = make(model=self.model, overrides=strategies)
        return function

    def _vector(self, point: Parameters) -> Array:
        return np.concatenate([point[each.name].ravel() for each in self.model.value_vars])

    def scattered(self, count: int) -> Array:
        """Vectors drawn from the prior. A variable that has no draws stays at its initial point."""
        drawable = [each for each in self.model.free_RVs if is_normalised(self.model, each)]
        try:
            draw = self._initial_points(dict.fromkeys(drawable, "prior"))
            with lazy.graph_settings(), np.errstate(all="ignore"):
                return np.array([self._vector(draw(seed)) for seed in range(count)])
        except (NotImplementedError, ValueError, np.linalg.LinAlgError):
            return np.empty((0, len(self.start)))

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

    @property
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

    def _under_transform(self, *names: str) -> Array:
        """Which coordinates belong to a variable with one of these transforms."""
        transforms = (self.model.rvs_to_transforms[each] for each in self.model.free_RVs)
        found = [getattr(each, "name", None) in names for each in transforms]
        return np.repeat(found, [int(np.prod(shape)) for shape in self.shapes])

    @cached_property
    def _edged(self) -> Array:
        """Which coordinates lead to the edge of a range. An ordered vector's steps do."""
        is_first = [(np.indices((1, *shape))[-1] == 0).ravel() for shape in self.shapes]
        steps = self._under_transform("ordered") & ~np.concatenate(is_first)
        return np.asarray(self._under_transform(*EDGED_TRANSFORMS) | steps)

    @cached_property
    def _kinks(self) -> Array:
        """For each coordinate, where its prior has a kink, or NaN."""
        with lazy.graph_settings():
            kinks = [graph_edits.kink_of(self.model, each) for each in self.model.free_RVs]
        pairs = zip(kinks, self.shapes, strict=True)
        return np.concatenate([np.broadcast_to(kink, shape).ravel() for kink, shape in pairs])

    def target(self, around: Array) -> Target:
        """The coordinates that lead to the edge of a range are measured from ``around``."""
        edged, angles = self._edged, self._under_transform("circular")
        origin = np.where(edged, around, 0)

        def constrain(position: Parameters) -> Parameters:
            vectors = origin + position["free"]
            values = (each.astype(float) for each in self._shown_values(vectors))
            batch = {
                name: value[:, None] if value.ndim == 1 else value
                for name, value in zip(self.shown, values, strict=True)
            }
            wrapped = np.where(angles, (vectors + np.pi) % (2 * np.pi) - np.pi, vectors)
            return batch | {POSITION: wrapped}

        coordinate = Coordinate(
            around - origin,
            reach=np.where(edged, LOG_REACH, np.inf),
            corner=self._kinks,
            corner_width=np.nan_to_num(4 * np.spacing(abs(self._kinks))) + 1e-200,
            period=np.where(angles, 2 * np.pi, np.inf),
        )
        return Target(
            self._terms,
            {"free": coordinate},
            {"origin": origin},
            constrain,
            check_bounds=True,
            whitened=False,
        )

    def _terms(self, position: Tensors, data: Tensors) -> Terms:
        model, zero = self.model, lazy.pt.zeros(())
        likelihood = model.logp(self.likelihood_variables) if self.likelihood_variables else zero
        prior, jacobian = model.logp(self.prior_variables, jacobian=False), zero
        for variable in model.free_RVs:
            if (transform := model.rvs_to_transforms[variable]) is not None:
                inputs = model.replace_rvs_by_values(list(variable.owner.inputs))
                jacobian += transform.log_jac_det(model.rvs_to_values[variable], *inputs).sum()
        vector = data["origin"] + position["free"]
        return Terms(*self._of_vector([likelihood, prior, jacobian], vector))

    def _of_vector(self, outputs: list[Tensor], vector: Tensor) -> list[Tensor]:
        ends = np.cumsum([0, *(int(np.prod(shape)) for shape in self.shapes)])
        parts = (
            vector[start:end].reshape(shape)
            for start, end, shape in zip(ends, ends[1:], self.shapes, strict=False)
        )
        replacements = dict(zip(self.model.value_vars, parts, strict=True))
        return list(lazy.pytensor.graph.replace.graph_replace(outputs, replacements, strict=False))

    def values_of(self, variables: list[Any]) -> Callable[[Array], list[Array]]:
        """A function from a batch of vectors to a batch of each variable's values."""
        vector = lazy.pt.dvector()
        with lazy.graph_settings():
            outputs = self._of_vector(self.model.replace_rvs_by_values(variables), vector)
        return Batched([vector], outputs)

    @cached_property
    def variable_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the free variables and the deterministics."""
        variables = [*self.model.free_RVs, *self.model.deterministics]
        values = self.values_of(variables)(self.start[None])
        return {each.name: value.shape[1:] for each, value in zip(variables, values, strict=True)}

    @cached_property
    def shown(self) -> list[str]:
        """The names of the variables in the table."""
        names = (each.name for each in self.model.deterministics)
        small = (n for n in names if 0 < np.prod(self.variable_shapes[n]) <= MAX_DETERMINISTIC)
        return [*self.free_names, *small]

    @cached_property
    def _shown_values(self) -> Callable[[Array], list[Array]]:
        return self.values_of([self.model[name] for name in self.shown])

    def free_values(self, batch: Parameters) -> Parameters:
        """A batch's free variables, in their shapes in the model."""
        shapes = self.variable_shapes
        return {name: batch[name].reshape(-1, *shapes[name]) for name in self.free_names}

    def log_densities(self, batch: Parameters, likelihood: bool) -> Parameters:
        """Element by element, of each variable in the likelihood or else in the prior."""
        pm, found = lazy.pm, {}
        variables = self.likelihood_variables if likelihood else self.prior_variables
        if potentials := [each for each in variables if each in self.model.potentials]:
            values = self.values_of(potentials)(batch[POSITION])
            found = {each.name: own for each, own in zip(potentials, values, strict=True)}
        if len(potentials) == len(variables):
            return found
        posterior = {
            name: (("draw", *(f"{name}_{axis}" for axis in range(1, each.ndim))), each)
            for name, each in self.free_values(batch).items()
        }
        compute = pm.stats.compute_log_likelihood if likelihood else pm.stats.compute_log_prior
        with lazy.graph_settings():
            densities = compute(
                {"posterior": xr.Dataset(posterior)},
                model=self.model,
                sample_dims=["draw"],
                extend_inferencedata=False,
                progressbar=False,
            )
        return {name: each.to_numpy() for name, each in densities.items()} | found
