"""What only some problems can do. A problem inherits from each protocol that it follows.

A method returns None where the protocol does not cover this prior or these data.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.closed_form import ClosedForm
from bayesmodels.core.estimates import Point
from bayesmodels.core.family import Family, Groups
from bayesmodels.core.integrands import Integrand
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.new_values import NewValue
from bayesmodels.core.outcomes import Outcome
from bayesmodels.core.problem import Problem
from bayesmodels.data.rows import Rows
from bayesmodels.priors import Prior

type Index = tuple[int, ...]
type LogDensities = Callable[[Rows, Groups], Array]  # (draws, rows, groups)


class DirectMLE(ABC):
    """Has its MLE without PyMC, in closed form or by EM."""

    @abstractmethod
    def direct_mle(self) -> Point | None:
        """The prior matters only by what it fixes. EM gives no standard errors."""


class DirectEffects(ABC):
    """Has the MLEs of its ``definitions`` in closed form."""

    @abstractmethod
    def effect_mle(self, name: str) -> tuple[float, float] | None:
        """The estimate and its standard error, each NaN if there is none."""


class ModeByEM(ABC):
    """Has its MAP by EM, where the posterior has no closed form."""

    @abstractmethod
    def em_mode(self) -> Point | None: ...


class Augmentation(ABC):
    """A Gibbs sampler that draws missing cells and parameters in turn (Tanner and Wong 1987)."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Of one sweep of one chain, in arithmetic operations on single numbers of an array."""

    @property
    def is_independent(self) -> bool:
        """Whether nothing need be imputed, so that the first sweep gives exact draws."""
        return False

    @abstractmethod
    def sweeps(self, chains: int, rng: np.random.Generator) -> Iterator[Parameters]:
        """Without end, the chains' states as a batch. They start scattered about EM's estimate."""

    def parameters(self, states: Parameters) -> Parameters:
        """A batch of states as the problem's parameters."""
        return states

    @abstractmethod
    def predictives(self, draws: Parameters, rng: np.random.Generator) -> list[LogDensities]:
        """Densities of new rows, one for each draw, whose mean is the posterior predictive.

        Each integrates some parameters out, so that it varies less than the draws' own densities.
        """


class MissingCells(ABC):
    """Would have a conjugate posterior if no cell were missing."""

    @property
    @abstractmethod
    def augmentation(self) -> Augmentation | None:
        """The sampler of the true posterior. Making it costs little."""

    @abstractmethod
    def standard_errors(self, mle: Parameters) -> Parameters | None:
        """From the observed information; NaN where that is singular, and None if it is too big."""

    @property
    def has_few_gaps(self) -> bool:
        """Whether ``expected_posterior`` gives class probabilities to within 0.01."""
        return False

    @property
    @abstractmethod
    def expected_posterior(self) -> ClosedForm | None:
        """The conjugate update by the statistics that EM expects. It is too narrow."""


class Integrable(ABC):
    """Can give its posterior to quadrature, one independent cell at a time."""

    @property
    @abstractmethod
    def cell_dimension(self) -> int | None:
        """The number of each cell's coordinates; None if quadrature has none for its parameters."""

    @abstractmethod
    def integrands(self) -> Iterator[Integrand]:
        """One for each cell."""


class LatentParameters(ABC):
    """Integrates some parameters out of its graph."""

    @abstractmethod
    def with_latent(self, draws: Parameters, rng: np.random.Generator) -> Parameters:
        """Posterior draws with the latent parameters drawn too, given the others and the data."""


class Relabelling(ABC):
    """Has interchangeable labels, as a mixture's components are."""

    @abstractmethod
    def aligned(self, batch: Parameters, pivot: Parameters) -> Parameters:
        """Draws with their labels put in the order of a point's."""

    @abstractmethod
    def log_symmetries(self) -> float:
        """The log number of relabellings that leave the posterior as it is."""


class BlindStarts(ABC):
    """Has starts that know nothing of the data, so that only more of them find more modes."""

    @abstractmethod
    def random_starts(self, count: int) -> list[Parameters]:
        """The same at every call."""


class NewRows(ABC):
    """Has a density for rows that it was not fitted to."""

    family: Family

    @property
    def needs_known(self) -> bool:
        """Whether a new row's known number has no default."""
        return False

    def new_value(self, batch: Parameters, new: NewValue) -> Marginal:
        """The distribution of one number of a new row, given each draw of a batch."""
        return self.family.new_value(batch, new)

    def new_value_order(self, orders: Parameters, new: NewValue) -> float:
        """The order below which its predictive has moments, from those of the parameters."""
        return self.family.new_value_order(orders, new)


class Predictors(ABC):
    """Predicts its outcome at new values of its predictors."""

    @abstractmethod
    def outcome(self, new: Any, name: str | None, is_observed: bool) -> Outcome:
        """``name`` chooses among several. If ``is_observed``, ``new`` has its values too."""


class OwnDesign(ABC):
    """Holds its data, and can put simulated values in their place."""

    @property
    @abstractmethod
    def settable(self) -> list[str]:
        """The parameters that a truth must give, and from which all others follow."""

    @abstractmethod
    def at(self, values: Parameters) -> Parameters:
        """The whole point that has these values, or those of a whole point on another graph."""

    @abstractmethod
    def simulated(self, truth: Parameters, rng: np.random.Generator) -> Problem:
        """With data that are drawn at a point, as are any latent effects that it lacks."""


class Curves(ABC):
    """Can draw one element's prior and likelihood."""

    @abstractmethod
    def prior_curve(self, parameter: str, index: Index, grid: Array) -> Array | None:
        """The marginal log prior density on a grid."""

    def likelihood_curve(self, parameter: str, index: Index, grid: Array) -> Array | None:
        """The profile log likelihood on a grid, up to a constant."""
        return None


class PriorWorth(ABC):
    """Can count its prior in observations."""

    @abstractmethod
    def worth(self) -> Parameters: ...


class Strength(NamedTuple):
    """A sceptic's strength in ``unit``s at which it counts as one observation, and as the data."""

    unit: str
    one: float
    data: float


class Sceptic(ABC):
    """Has a conjugate prior for a sceptic."""

    @abstractmethod
    def sceptic(self, parameter: str, index: Index, mean: float, strength: float) -> Prior | None:
        """The prior that gives an element this mean, and is worth ``strength`` observations."""

    def sceptic_strength(self, index: Index, mean: float) -> Strength | None:
        """For a strength that is not counted in observations."""
        return None


class ExactBayesFactor(ABC):
    """Has a Bayes factor in closed form, where the tested elements depend on others a priori."""

    @abstractmethod
    def log_bayes_factor(self, null: Parameters) -> float | None: ...
