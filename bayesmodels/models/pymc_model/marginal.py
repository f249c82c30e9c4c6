"""A user's model with its latent effects integrated out, for the MLE and the MAP."""

from dataclasses import fields, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.core.targets import Coordinate, Target
from bayesmodels.engine.curvature import curvature
from bayesmodels.engine.density import Density
from bayesmodels.engine.laplace import Laplace, Structure
from bayesmodels.engine.modes import Mode
from bayesmodels.errors import SamplingError, listing
from bayesmodels.models.pymc_model.graph import Graph
from bayesmodels.models.pymc_model.template import POSITION

MAX_WIDTH = 120  # linked effects; for each, a gradient costs some twenty of the model's own
NEAR_EDGE = 20.0  # steps along a log or a logit, at which the effects are as in the limit
SHORT_STEP = 0.1  # in standard deviations, or in a log
CENTRING = "powers of the scales"  # the key under which a centre carries its own coordinates
NEAR_ZERO, RULED_OUT = 3.0, 10.0  # falls in the log of a scale, and in the log density


class MarginalGraph:
    """A log density over the top-level coordinates of a ``graph``.

    A position has all the graph's coordinates, with the effects at their conditional modes.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.latent = graph, graph.template.is_latent

    @cached_property
    def structure(self) -> Structure:
        joint = Density(self.graph.target(0 * self.graph.start, integrates=True))
        allowed = (each[np.isfinite(joint.at_each(each))] for each in self.graph.probes)
        points = [each[0] for each in allowed if len(each)]
        if not points:
            raise SamplingError(
                "The model's log density is not finite near its initial point. model.debug() "
                "shows where it fails; give an initval inside the support."
            )
        return Structure.of(joint, self.latent, np.array(points))

    @cached_property
    def obstacle(self) -> str:
        """Why the effects cannot be integrated out, if they cannot."""
        template = self.graph.template
        if names := template.unnormalised_latent:
            return (
                f"the density of the latent {listing(names)} may lack a constant that moves with "
                f"its parameters; if it has none, say from_pymc(model, normalised={names!r})"
            )
        if (width := self.structure.pattern.width) > MAX_WIDTH:
            return (
                f"{width:,} latent effects are linked with each other, and Laplace's method takes "
                f"{MAX_WIDTH}"
            )
        return ""

    def _laplace(self, around: Array, prior: bool, jacobian: bool = False) -> Laplace:
        """In the coordinates of ``graph.target(around)``."""
        joint = Density(self.graph.target(around, integrates=True), prior, jacobian)
        return Laplace(joint, self.structure, joint.start)

    def heights(self, positions: Array, prior: bool) -> Array:
        """The marginal log likelihood at each position, and if asked with the log prior."""
        if not len(positions):
            return np.empty(0)
        origin = self.graph.origin(positions[0])
        return self._laplace(positions[0], prior).at_each((positions - origin)[:, ~self.latent])

    def is_verified(self, position: Array) -> bool:
        others = (position - self.graph.origin(position))[~self.latent]
        return self._laplace(position, False).is_verified(others)

    def target(self, around: Array) -> Target:
        whole, origin = self.graph.target(around, integrates=True), self.graph.origin(around)
        own = {each.name: whole.flat(each.name)[~self.latent] for each in fields(Coordinate)}
        near = np.where(np.isfinite(own["reach"]), NEAR_EDGE, np.inf)
        laplace = self._laplace(around, False)

        def constrain(coordinates: Parameters) -> Parameters:
            positions = np.tile(around - origin, (len(coordinates[POSITION]), 1))
            for position, others in zip(positions, coordinates[POSITION], strict=True):
                mode = laplace.conditional(others) or laplace.conditional(others.clip(-near, near))
                if mode is not None:
                    position[:] = mode.position
                position[~self.latent] = others
            return self.graph.batch(origin + positions)

        return replace(
            whole,
            coordinates={POSITION: Coordinate(**own)},
            constrain=constrain,
            evaluator=lambda prior, jacobian: self._laplace(around, prior, jacobian),
        )

    @np.errstate(all="ignore")
    def with_effects(self, mode: Mode, graph: Graph) -> tuple[Parameters, Array] | None:
        """A normal approximation on a whole graph, from a mode of the marginal posterior.

        Along that mode's axes the effects follow their conditional modes, and about those they vary
        as their own curvature says. It serves NUTS far better than the joint mode, at which the
        scale of offsets is much too large.
        """
        if not mode.is_regular:
            return None
        steps = SHORT_STEP * np.vstack([0 * mode.axes[:1], mode.axes, -mode.axes])
        batch = mode.density.target.parameters(mode.optimum.position + steps)
        latent = graph.template.is_latent
        positions = graph.positions(batch) if graph.template.centred else batch[POSITION]
        ahead, behind = np.split(positions[1:], 2)
        density = Density(graph.target(positions[0]), jacobian=True)
        box = density.box.pinned(~latent, density.start)
        matrix, scale = curvature(density, density.start, box, np.ones(len(latent)))
        try:
            root = np.linalg.cholesky((matrix * scale * scale[:, None])[np.ix_(latent, latent)])
        except np.linalg.LinAlgError:
            return None
        own = np.zeros((latent.sum(), len(latent)))
        own[:, latent] = (
            linalg.solve_triangular(root, np.eye(len(root)), lower=True) * scale[latent]
        )
        axes = np.vstack([(ahead - behind) / (2 * SHORT_STEP), own])
        centre, scales = take(graph.batch(positions[:1]), 0), graph.template.scales
        if scales:
            centre[CENTRING] = self._centring(positions[0]) * self._keeps_from_zero(mode)[:, None]
            axes = axes - axes[:, scales] @ centre[CENTRING] * positions[0]
        return (centre, axes) if np.isfinite(axes).all() else None

    @property
    def _along_scales(self) -> Array:
        """A unit step in the top-level coordinates, for each scale."""
        return np.equal.outer(self.graph.template.scales, np.flatnonzero(~self.latent)) * 1.0

    def _keeps_from_zero(self, mode: Mode) -> Array:
        """For each scale, whether the posterior rules out values near 0, and so a funnel."""
        heights = mode.density.at_each(mode.optimum.position - NEAR_ZERO * self._along_scales)
        return np.asarray(heights < mode.optimum.value - RULED_OUT)

    def _centring(self, position: Array) -> Array:
        """How each offset's conditional spread shrinks with each scale, as a power from 0 to -1.

        It is -1 where the data fix the effect, which is then best sampled centred. Where the prior
        has the greater say, any centring would only make a funnel.
        """
        template, laplace = self.graph.template, self._laplace(position, False)
        others = (position - self.graph.origin(position))[~self.latent]
        found = np.zeros((len(template.scales), len(position)))
        for row, along in zip(found, self._along_scales, strict=True):
            behind, ahead = (laplace.conditional(others + k * SHORT_STEP * along) for k in (-1, 1))
            if behind and ahead:
                row[self.latent] = np.log(ahead.spread / behind.spread) / (2 * SHORT_STEP)
        return np.asarray(found.clip(-1, 0) * (found < -0.5) * ~template.edged)
