"""A user's model under one prior, as a log density over one vector of unconstrained values."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.core.parameters import Support
from bayesmodels.core.targets import Coordinate, Target
from bayesmodels.engine.density import Density
from bayesmodels.models.pymc_model import graph_edits, hierarchy
from bayesmodels.models.pymc_model.template import POSITION, joined, template_for
from bayesmodels.models.shared.truncated_prior import LOG_REACH

if TYPE_CHECKING:
    from bayesmodels.models.pymc_model.model import PyMCModel

JITTERS = (0.5, 0.1, 1e-2, 1e-4)


class Graph:
    """The template of a kind of prior, with one prior's numbers."""

    def __init__(self, source: "PyMCModel", standardises: bool = False) -> None:
        self.swaps = source.swaps(lifts=True).leaving_some_free()
        self.template, self.numbers = (
            template_for(source, self.swaps, standardises),
            self.swaps.numbers,
        )
        self.start = joined(self.template.start(self.swaps))
        self.start[np.isinf(self.start)] = 0  # PyMC starts some truncated variables on their edge

    @cached_property
    def model(self) -> Any:
        """With the numbers written in, for PyMC's own functions. A fit does not need it."""
        return self.swaps.model(self.numbers)

    @cached_property
    def observed(self) -> dict[str, Array]:
        names = (each.name for each in self.template.model.observed_RVs)
        return dict(zip(names, self.template.observed(self.numbers), strict=True))

    def scattered(self, count: int) -> Array:
        """Vectors drawn from the prior. A variable that has no draws stays at its initial point."""
        try:
            draw = self.template.prior_point
            with lazy.graph_settings(), np.errstate(all="ignore"):
                return np.array([joined(each) for each in draw.repeated(count, 0, self.numbers)])
        except (NotImplementedError, ValueError, np.linalg.LinAlgError):
            return np.empty((0, len(self.start)))

    def at_centres(self, vector: Array) -> Array:
        """The vector; and copies with a swapped variable, or one element, at its prior's centre.

        Each component of a mixture has a centre.
        """
        vectors, template = [vector[None]], self.template
        for name, prior in self.swaps.truncated.items():
            if name not in template.places:  # it was written with offsets
                continue
            place = template.places[name]
            for centre in prior.centres(np.full(prior.shape, np.nan)):
                with np.errstate(all="ignore"):
                    moved = template.unconstrained(name)(self.numbers, centre)[0].ravel()
                chosen = np.vstack([np.eye(moved.size), np.ones(moved.size)]) * np.isfinite(moved)
                vectors.append(np.tile(vector, (len(chosen), 1)))
                vectors[-1][:, place] = np.where(chosen, moved, vector[place])
        return np.vstack(vectors)

    @cached_property
    def _features(self) -> dict[str, list[Array]]:
        """Each free variable's lower end, upper end and kink."""
        values = self.template.features(self.numbers)
        return {name: values[3 * at : 3 * at + 3] for at, name in enumerate(self.template.places)}

    def support(self, name: str) -> Support:
        ends = self._features[name][:2] if name in self._features else None
        is_split = ends is None and name in self.swaps.names
        model = self.swaps.original.model if is_split else self.template.model
        return graph_edits.support_of(model, name, ends)

    @cached_property
    def kinks(self) -> Array:
        """For each coordinate, where its prior has a kink, or NaN."""
        pairs = zip(self._features.values(), self.template.shapes, strict=True)
        return joined([np.broadcast_to(kink, shape) for (_, _, kink), shape in pairs])

    def origin(self, around: Array) -> Array:
        """The coordinates that lead to the edge of a range are measured from ``around``."""
        return np.where(self.template.edged, around, 0)

    def target(self, around: Array, integrates: bool = False, centring: Any = 0.0) -> Target:
        """``integrates`` and ``centring`` are as in ``Template.terms``."""
        template, origin = self.template, self.origin(around)
        centring = np.broadcast_to(centring, (len(template.scales), len(around)))

        def constrain(position: Parameters) -> Parameters:
            steps = position[POSITION]
            if centring.any():
                steps = steps * np.exp(steps[:, template.scales] @ centring)
            return self.batch(origin + steps)

        coordinate = Coordinate(
            around - origin,
            reach=np.where(template.edged, LOG_REACH, np.inf),
            corner=self.kinks,
            corner_width=np.nan_to_num(4 * np.spacing(abs(self.kinks))) + 1e-200,
            period=np.where(template.angles, 2 * np.pi, np.inf),
        )
        return Target(
            template.terms,
            {POSITION: coordinate},
            {
                "origin": origin,
                "numbers": self.numbers,
                "integrates": integrates,
                "centring": centring,
            },
            constrain,
            check_bounds=True,
            whitened=False,
        )

    @property
    def probes(self) -> list[Array]:
        """Points ever nearer to the initial point; and the same with every scale near 1."""
        start, rng = self.start, np.random.default_rng(0)
        centres = start, np.where(self.template.edged, 0, start)
        return [each + np.outer(JITTERS, rng.uniform(-1, 1, len(start))) for each in centres]

    @cached_property
    def unseen(self) -> dict[str, Array]:
        """By latent variable, the effects that enter no row's likelihood and no other effect."""
        template, tried, found = self.template, np.vstack(self.probes), {}
        heights, slopes = Density(self.target(0 * self.start), prior=False).with_gradients(tried)
        is_flat = ~slopes.any(axis=0) & np.isfinite(heights).any()
        parents = hierarchy.parents(template.model, template.latent_terms)
        for name in set(template.latent) - parents:
            own, shape = is_flat[template.places[name]], template.variable_shapes[name]
            if own.size == np.prod(shape):
                joint = range(len(shape))[len(shape) - template.model[name].owner.op.ndim_supp :]
                found[name] = own.reshape(shape).all(axis=tuple(joint), keepdims=True)
        return found

    def batch(self, vectors: Array) -> Parameters:
        """The variables of the table at each vector, and the vectors under ``POSITION``."""
        template = self.template
        values = (each.astype(float) for each in template.shown_values(vectors, self.numbers))
        batch = {
            name: value[:, None] if value.ndim == 1 else value
            for name, value in zip(template.shown, values, strict=True)
        }
        wrapped = np.where(template.angles, (vectors + np.pi) % (2 * np.pi) - np.pi, vectors)
        return batch | {POSITION: wrapped}

    def free_values(self, batch: Parameters) -> Parameters:
        """A batch's free variables, in their shapes in the model."""
        shapes = self.template.variable_shapes
        return {name: batch[name].reshape(-1, *shapes[name]) for name in self.template.free_names}

    def positions(self, batch: Parameters) -> Array:
        """The vectors at which the free variables have a batch's values."""
        values = np.hstack(
            [batch[name].reshape(len(batch[name]), -1) for name in self.template.places]
        )
        return self.template.positions(values, self.numbers)[0]

    def at(self, values: Parameters) -> Parameters:
        """The point that has these variables' values. Any others are at the initial point."""
        template, values = self.template, values | self.swaps.in_parts(values)
        shapes = template.variable_shapes
        batch = {
            name: np.ravel(values.get(name, np.zeros(shapes[name])))[None]
            for name in template.places
        }
        position = self.positions(batch)[0]
        for name in template.places.keys() - values.keys():
            position[template.places[name]] = self.start[template.places[name]]
        return take(self.batch(position[None]), 0)

    def simulate(self, truth: Parameters, rng: np.random.Generator) -> Parameters:
        """The observed variables. Free ones that the truth lacks are drawn too."""
        template = self.template
        given = tuple(name for name in template.places if name in truth)
        values = (truth[name].reshape(template.variable_shapes[name]) for name in given)
        drawn = template.simulator(given)(self.numbers, *values, seed=int(rng.integers(2**62)))
        return dict(zip(self.observed, drawn, strict=True))

    def log_priors(self, batch: Parameters) -> Parameters:
        """Of each variable in the prior: (draws,)."""
        names = (each.name for each in self.template.prior_variables)
        values = self.template.log_priors(batch[POSITION], self.numbers)
        return dict(zip(names, values, strict=True))

    def log_likelihoods(self, batch: Parameters) -> Parameters:
        """Element by element, of each variable in the likelihood."""
        template, found = self.template, {}
        if potentials := template.likelihood_variables[len(self.observed) :]:
            values = template.likelihood_potentials(batch[POSITION], self.numbers)
            found = {each.name: own for each, own in zip(potentials, values, strict=True)}
        if not self.observed:
            return found
        posterior = {
            name: (("draw", *(f"{name}_{axis}" for axis in range(1, each.ndim))), each)
            for name, each in self.free_values(batch).items()
        }
        with lazy.graph_settings():
            densities = lazy.pm.stats.compute_log_likelihood(
                {"posterior": xr.Dataset(posterior)},
                model=self.model,
                sample_dims=["draw"],
                extend_inferencedata=False,
                progressbar=False,
            )
        return {name: each.to_numpy() for name, each in densities.items()} | found
