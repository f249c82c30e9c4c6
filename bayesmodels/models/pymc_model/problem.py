"""A user's model as the engine's ``Problem``."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, as_batch, batch_size
from bayesmodels.core.estimates import Existence, Point
from bayesmodels.core.notes import Code, Note, no_map, no_mle
from bayesmodels.core.observations import Observations
from bayesmodels.core.outcomes import Outcome
from bayesmodels.core.parameters import Parameter, Role, Support
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts, Integrable, OwnDesign, Predictors
from bayesmodels.core.targets import Target
from bayesmodels.engine.density import Density
from bayesmodels.engine.points import nowhere
from bayesmodels.engine.typical_set import centres
from bayesmodels.errors import UndefinedError, listing, show
from bayesmodels.models.pymc_model import graph_edits, hierarchy
from bayesmodels.models.pymc_model.graph import Graph
from bayesmodels.models.pymc_model.integrand import GraphIntegrand
from bayesmodels.models.pymc_model.marginal import CENTRING, MarginalGraph
from bayesmodels.models.pymc_model.observations import GraphObservations
from bayesmodels.models.pymc_model.outcome import GraphOutcome
from bayesmodels.models.pymc_model.portable import Portable
from bayesmodels.models.pymc_model.swaps import free_variables
from bayesmodels.models.pymc_model.template import POSITION
from bayesmodels.priors import Prior, as_prior
from bayesmodels.priors.elicitation import widened

if TYPE_CHECKING:
    from bayesmodels.models.pymc_model.model import PyMCModel

STARTS, FEWER_STARTS, MANY_PARAMETERS = 13, 4, 50  # each start costs a Hessian
MARGINAL_STARTS = 2  # each climb costs hundreds of integrals
SCREENED, PAIRINGS = 500, 7  # draws from the prior, of which the most probable become starts


class PyMCProblem(Portable, Problem, BlindStarts, Integrable, Predictors, OwnDesign):
    """Nothing is known of it but its graph. ``prior`` holds only the priors that were swapped."""

    name = "y"

    def __init__(self, model: "PyMCModel") -> None:
        self.model, self.prior = model, model.prior
        self.parameters = {name: self._declare(name) for name in self.graph.template.shown}
        self.n_observations = GraphObservations(self.graph).count

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.model)

    def _declare(self, name: str) -> Parameter:
        template = self.graph.template
        role = Role.FREE if name in template.free_names else Role.DERIVED
        if template.depends_on(template.model[name], template.latent):
            role = Role.LATENT
        is_part = name in template.free_names and name not in self.model.names
        hidden = is_part or name not in (self.model.layout.shown or [name])
        axes = graph_edits.axes_of(template.model, name, template.variable_shapes[name])
        return Parameter(name, axes, self.graph.support(name), role, hidden)

    @property
    def dimension(self) -> int:
        return len(self.graph.start)

    @cached_property
    def marginal(self) -> Problem:
        return MarginalProblem(self) if self.graph.template.latent else self

    def equivalents(self) -> Iterator[Problem]:
        """Where Laplace's method is exact, the marginal one. Where NUTS meets a funnel, offsets."""
        if isinstance(own := self.marginal, MarginalProblem) and not self._no_marginal():
            is_quadratic = own.integral.structure.is_quadratic
            if is_quadratic and own.integral.is_verified(centres(own)[0].values[POSITION]):
                yield own
        if self.graph.template.centred:
            yield StandardisedProblem(self)
        yield self

    @property
    def effects(self) -> tuple[str, ...]:
        own = (each.name for each in self.graph.template.latent_terms)
        return *own, *self._suspected

    @property
    def _suspected(self) -> list[str]:
        return [name for name in self.model.hierarchy.suspected if name in self.parameters]

    @cached_property
    def _densities(self) -> tuple[Density, Density]:
        """The likelihood, and the likelihood times the prior, as functions of the position."""
        target = self.graph.target(np.zeros(self.dimension))
        return Density(target, prior=False), Density(target)

    def log_likelihood(self, batch: Parameters) -> Array:
        if self.graph.template.undeclared:
            return np.full(batch_size(batch), np.nan)
        return self._densities[0].at_each(batch[POSITION])

    def log_joint(self, batch: Parameters) -> Array:
        return self._densities[1].at_each(batch[POSITION])

    def log_prior(self, batch: Parameters) -> Parameters:
        if self.graph.template.undeclared:
            return {"all": np.full(batch_size(batch), np.nan)}
        return self.graph.log_priors(batch)

    def sample_prior(self, size: int, rng: np.random.Generator) -> Parameters:
        """Nothing, if any of the distributions cannot be drawn from."""
        if not self.graph.template.has_prior_draws:
            return {}
        variables = [self.graph.model[name] for name in self.parameters]
        try:
            with lazy.graph_settings(), np.errstate(all="ignore"):
                values = lazy.pm.draw(variables, size, rng, mode="FAST_COMPILE")
        except (NotImplementedError, ValueError):
            return {}
        pairs = zip(self.parameters.items(), values, strict=True)
        return {name: np.reshape(own, (size, *each.shape)) for (name, each), own in pairs}

    def require_normalised(self, likelihood: bool) -> None:
        template = self.graph.template
        if likelihood:
            self._require_constants("evidence", "likelihood", template.likelihood_variables)
        self._require_constants("evidence", "prior", template.prior_variables)

    def require_testable(self, null: Parameters) -> None:
        """A missing constant is shared, unless its density depends on what the null fixes."""
        template, ancestors = self.graph.template, lazy.pytensor.graph.traversal.ancestors
        tested = {template.model[name] for name in null}
        parts = hierarchy.parents(template.model, tested - {*template.model.free_RVs})
        tested |= {template.model[name] for name in parts}
        touched = [v for v in template.prior_variables if not tested.isdisjoint(ancestors([v]))]
        self._require_constants("Bayes factor", "prior", touched)

    def _require_constants(self, result: str, role: str, variables: list[Tensor]) -> None:
        if names := [v.name for v in variables if v.name in self.graph.template.unnormalised]:
            raise UndefinedError(
                f"There is no {result}, as the {role} of {listing(names)} is not known to "
                "integrate to 1. A flat prior, a Potential, CAR, ICAR, a logp of your own and "
                "a distribution cut by a transform such as ordered may not. If it does, say so "
                f"with from_pymc(model, normalised={names!r}); otherwise compare models with "
                "az.loo."
            )

    @classmethod
    def observations(cls, parts: Sequence[Self]) -> Observations:
        return GraphObservations(parts[0].graph)

    def outcome(self, new: Any, name: str | None, is_observed: bool) -> Outcome:
        assert self.model.new_data is not None
        rows = self.model.new_data.rows(new, name, is_observed)
        swapped = self.model.prior or {}
        fixed = {k: v for k, v in swapped.items() if not isinstance(v, Prior)}
        swaps, unseen = self.graph.swaps, self.graph.unseen if rows.in_new_group.any() else {}
        return GraphOutcome(rows, free_variables(swaps.original), fixed, swaps.names, unseen)

    @property
    def settable(self) -> list[str]:
        model = self.model
        own = (key for key, each in self.estimated.items() if each.role != Role.LATENT)
        return [key for key in own if model.layout.variable_of(key) in model.names]

    def at(self, values: Parameters) -> Parameters:
        """An intercept moves one for one with its centred form."""
        centred = {k: v for k, v in self.model.layout.centred.items() if v not in values}
        rough = self.graph.at(values)
        moved = {own: rough[own] + values[name] - rough[name] for name, own in centred.items()}
        return self.graph.at(values | moved)

    def simulated(self, truth: Parameters, rng: np.random.Generator) -> Problem:
        template = self.graph.template
        if potentials := template.without_draws:
            raise UndefinedError(
                f"This model's data cannot be simulated, as {listing(potentials)} is a Potential, "
                "or is cut by a transform. Write it as a distribution that has random draws."
            )
        if reason := self._suspected and self._no_marginal():
            raise UndefinedError(f"This model cannot be simulated yet: {reason}.")
        try:
            observed = self.graph.simulate(truth, rng)
        except (NotImplementedError, ValueError) as error:
            raise UndefinedError(
                f"This model's data cannot be simulated ({str(error).splitlines()[0]}). Each "
                "distribution needs random draws, and parameters within its range."
            ) from error
        return PyMCProblem(replace(self.model, observed=observed))

    def with_prior(self, prior: Prior | None) -> Self:
        return type(self)(self.model.with_prior(prior))

    def amended(self, changes: Prior) -> Prior:
        return self.model.amended(changes)

    def _entries(self, null: Parameters) -> dict[str, Array]:
        """A null as a prior: by variable, or by element where some others stay free."""
        found: dict[str, Array] = {}
        for name, values in null.items():
            if self.model.layout.variable_of(name) not in self.model.names:
                raise UndefinedError(
                    f"A null must fix free variables, which are {listing(self.model.own_priors)}. "
                    f"To test {show(name)}, make that a variable of its own."
                )
            if np.isnan(values).any():
                elements = self.parameters[name].elements()
                found |= {label: values[at] for at, label in elements if not np.isnan(values[at])}
            else:
                found[name] = values.reshape(self.graph.template.variable_shapes[name])
        return found

    def widened(self, null: Parameters, factor: float) -> Prior:
        priors = {key: self.graph.swaps.prior_of(key) for key in self._entries(null)}
        return self.amended(as_prior({k: widened(v, factor) for k, v in priors.items()}))

    def under_null(self, null: Parameters) -> Problem | float:
        model = self.model.with_prior(self.amended(as_prior(self._entries(null))))
        if not (swaps := model.swaps(lifts=False)).fixes_all:
            return PyMCProblem(model)
        with lazy.graph_settings():
            return float(swaps.model(swaps.numbers).compile_logp(mode="FAST_COMPILE")({}))

    def existence(self) -> Existence:
        reason, absent = self._no_marginal(), tuple[Note, ...]()
        if reason:
            absent = tuple(no_map(k, True, Code.NO_LIKELIHOOD, reason) for k in self.parameters)
        centred = self.model.layout.centred
        notes = [Note(name, True, Code.PRIOR_WHEN_CENTRED) for name in centred]
        if success := self.model.layout.success:
            slopes = (key for key in self.settable if self.parameters[key].support == Support.REAL)
            notes += [Note(key, True, Code.SUCCESS, success) for key in slopes]
        return Existence(None, absent, (*notes, *self.graph.swaps.notes()))

    def _no_marginal(self) -> str:
        """Why latent effects cannot be integrated out, if they cannot."""
        if names := self._suspected:
            return (
                f"{listing(names)} looks like the offsets of a hierarchical model; say so with "
                f"from_pymc(model, latent={names!r}), or else latent={dict.fromkeys(names, False)}"
            )
        template = self.graph.template
        if not template.latent:
            return ""
        if template.is_latent.all():
            return "every parameter is fixed or latent"
        if template.undeclared:
            return self._no_roles()
        assert isinstance(self.marginal, MarginalProblem)
        return self.marginal.integral.obstacle

    def _no_roles(self) -> str:
        return (
            f"the Potential {listing(self.graph.template.undeclared)} may be prior or likelihood; "
            "say which with from_pymc(model, potentials=...)"
        )

    def no_mle(self) -> tuple[Note, ...]:
        if self.graph.template.undeclared:
            reason = self._no_roles()
        elif not self.graph.template.likelihood_variables:
            reason = "the model observes nothing"
        elif not (reason := self._no_marginal()):
            return ()
        return tuple(no_mle(name, True, Code.NO_LIKELIHOOD, reason) for name in self.parameters)

    def random_starts(self, count: int) -> list[Parameters]:
        """The initial point; then in turn one near it, a likely prior draw, and any prior draw."""
        start, rng = self.graph.start, np.random.default_rng(0)
        jittered = start + rng.uniform(-1, 1, (count, self.dimension))
        drawn, heights = self._screened
        kinds = zip_longest(jittered, drawn[np.argsort(-heights)][:count], drawn[:count])
        others = [each for triple in kinds for each in triple if each is not None]
        return [{POSITION: each} for each in (start, *others[: count - 1])]

    @cached_property
    def _screened(self) -> tuple[Array, Array]:
        """Draws from the prior that the model allows, and the log posterior density at each."""
        drawn = self.graph.scattered(SCREENED if self.dimension <= MANY_PARAMETERS else STARTS)
        rng = np.random.default_rng(0)  # their elements, paired anew, give more at little cost
        drawn = np.vstack([drawn, *(rng.permuted(drawn, axis=0) for _ in range(PAIRINGS))])
        heights = self.log_joint({POSITION: drawn})
        return drawn[np.isfinite(heights)], heights[np.isfinite(heights)]

    def starts(self) -> list[Parameters]:
        return self.random_starts(STARTS if self.dimension <= MANY_PARAMETERS else FEWER_STARTS)

    def normal_approximations(self) -> list[tuple[Parameters, Array]]:
        if (
            not isinstance(own := self.marginal, MarginalProblem)
            or own is self
            or self._no_marginal()
        ):
            return []
        found = [own.integral.with_effects(mode, self.graph) for mode in centres(own)]
        return [each for each in found if each] if all(found) else []

    def landmarks(self, around: Parameters) -> Parameters:
        """Of the swapped priors alone, as nothing is known of the others."""
        return self.graph.batch(self.graph.at_centres(around[POSITION]))

    @property
    def cell_dimension(self) -> int | None:
        return None if self.graph.template.angles.any() else self.dimension

    def integrands(self) -> Iterator[GraphIntegrand]:
        starts = np.array([each[POSITION] for each in self.random_starts(3 * STARTS)])
        yield GraphIntegrand(self.graph, starts, self._screened[0], self.n_observations)

    def target(self, around: Parameters) -> Target:
        return self.graph.target(around[POSITION], centring=around.get(CENTRING, 0.0))


class StandardisedProblem(PyMCProblem):
    """The same parameters, on a graph in which centred latent effects are written with offsets."""

    def __init__(self, joint: PyMCProblem) -> None:
        self.joint, self.model, self.prior = joint, joint.model, joint.prior
        self.parameters, self.n_observations = joint.parameters, joint.n_observations

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.model, standardises=True)

    @property
    def marginal(self) -> Problem:
        return self.joint.marginal


class MarginalProblem(StandardisedProblem):
    """With the latent effects integrated out by Laplace's method."""

    @cached_property
    def integral(self) -> MarginalGraph:
        return MarginalGraph(self.graph)

    @property
    def marginal(self) -> Problem:
        return self

    @property
    def dimension(self) -> int:
        return int(np.sum(~self.graph.template.is_latent))

    def log_likelihood(self, batch: Parameters) -> Array:
        return self.integral.heights(batch[POSITION], prior=False)

    def log_joint(self, batch: Parameters) -> Array:
        return self.integral.heights(batch[POSITION], prior=True)

    def random_starts(self, count: int) -> list[Parameters]:
        """The initial point; then in turn one near it and a prior draw, with the effects at it."""
        start, is_latent = self.graph.start, self.graph.template.is_latent
        near = start + np.random.default_rng(0).uniform(-1, 1, (count, len(start)))
        kinds = zip_longest(self.graph.scattered(count), near)
        others = [each for pair in kinds for each in pair if each is not None][: count - 1]
        return [{POSITION: np.where(is_latent, start, each)} for each in (start, *others)]

    def starts(self) -> list[Parameters]:
        return self.random_starts(MARGINAL_STARTS)

    def target(self, around: Parameters) -> Target:
        return self.integral.target(around[POSITION])

    def checked(self, estimate: Point, at: Parameters, name: str) -> Point:
        if all(np.isnan(each).all() for each in estimate.values.values()):
            return estimate
        if not self.integral.is_verified(at[POSITION]):
            reason = "the latent effects have no smooth peak there, which Laplace's method needs"
            return nowhere(
                self, tuple(Note(k, True, Code.NOT_FOUND, reason, name) for k in self.parameters)
            )
        if name == "MAP":
            estimate = replace(estimate, log_likelihood=self.log_likelihood(as_batch(at))[0])
        if self.integral.structure.is_quadratic:
            return estimate
        notes = (Note(key, True, Code.BY_LAPLACE) for key in self.parameters)
        return replace(estimate, notes=(*estimate.notes, *notes))
