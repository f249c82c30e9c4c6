"""The engine's one input: a model with its data and its prior.

A *batch* is a dict of parameters with one more leading axis, of draws.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.closed_form import ClosedForm
from bayesmodels.core.estimates import Existence, Point
from bayesmodels.core.notes import Note
from bayesmodels.core.observations import Observations
from bayesmodels.core.parameters import Parameter, Role
from bayesmodels.core.targets import Target
from bayesmodels.priors import Prior

LANDMARKS = 32  # draws from the prior


class Problem(ABC):
    """Built-in models and users' PyMC models are both this, and nothing above asks which.

    What only some problems can do is in ``core.protocols``.

    Attributes
    ----------
    name : tells apart the independent parts of one model, and seeds this part's random streams
    prior : in full, with any default written out
    parameters : under the keys that a batch has
    n_observations : the sum of the observations' weights
    """

    name: str
    prior: Any
    parameters: dict[str, Parameter]
    n_observations: float

    @cached_property
    def unknowns(self) -> dict[str, Parameter]:
        """The parameters that the prior does not fix."""
        return {key: each for key, each in self.parameters.items() if each.role != Role.FIXED}

    @cached_property
    def estimated(self) -> dict[str, Parameter]:
        """Those of them that results show."""
        return {key: each for key, each in self.unknowns.items() if not each.hidden}

    @cached_property
    def shown(self) -> dict[str, Parameter]:
        return {key: each for key, each in self.parameters.items() if not each.hidden}

    @property
    def marginal(self) -> "Problem":
        """With no latent effects in its likelihood. The MLE and the MAP are this problem's."""
        return self

    def equivalents(self) -> Iterator["Problem"]:
        """The forms of this problem that have its evidence, the easiest to integrate first."""
        yield self

    @cached_property
    def size(self) -> int:
        """The number of elements in one draw."""
        return sum(each.size for each in self.parameters.values())

    @property
    def dimension(self) -> int:
        """The number of parameters that vary freely."""
        return sum(each.dimension for each in self.parameters.values())

    @cached_property
    def fixed(self) -> Parameters:
        """The values of the parameters that the prior fixes."""
        return {}

    @property
    def definitions(self) -> dict[str, str]:
        """The expressions of any effects that the table shows beside the parameters, by name."""
        return {}

    @property
    def abbreviations(self) -> dict[str, str]:
        """Others, which expressions may name, and the table does not show."""
        return {}

    # Densities

    @abstractmethod
    def log_likelihood(self, batch: Parameters) -> Array:
        """Of all the data together: (draws,)."""

    @property
    def cancelled_terms(self) -> float:
        """The size of any terms that cancel within the log likelihood, and so cost it digits."""
        return 0.0

    @abstractmethod
    def log_prior(self, batch: Parameters) -> Parameters:
        """By the parameters that the prior is written in: (draws,) for each."""

    @property
    def effects(self) -> tuple[str, ...]:
        """The entries of ``log_prior`` that are the densities of latent effects, and no priors."""
        return ()

    def total_log_prior(self, batch: Parameters) -> Array:
        return np.asarray(np.sum([*self.log_prior(batch).values()], axis=0))

    def log_joint(self, batch: Parameters) -> Array:
        """The log likelihood plus the log prior: (draws,)."""
        return self.log_likelihood(batch) + self.total_log_prior(batch)

    @abstractmethod
    def sample_prior(self, size: int, rng: np.random.Generator) -> Parameters:
        """A batch from the prior, without the parameters whose prior is improper."""

    @abstractmethod
    def require_normalised(self, likelihood: bool) -> None:
        """Raise ``UndefinedError`` unless the prior, and if asked the likelihood, is a density."""

    @abstractmethod
    def require_testable(self, null: Parameters) -> None:
        """Raise ``UndefinedError`` unless a null shares any constant that the prior lacks."""

    @classmethod
    @abstractmethod
    def observations(cls, parts: Sequence[Self]) -> Observations:
        """The observations that the parts of one model share."""

    # Other priors

    @abstractmethod
    def with_prior(self, prior: Prior | None) -> "Problem":
        """The same data under another whole prior."""

    def amended(self, changes: Prior) -> Prior:
        """``changes`` as a whole prior: what they leave out keeps its part of this one's."""
        return changes

    @abstractmethod
    def widened(self, null: Parameters, factor: float) -> Prior:
        """With about ``factor`` times the spread for what ``null`` tests, and the rest as it is."""

    @abstractmethod
    def under_null(self, null: Parameters) -> "Problem | float":
        """The problem with some parameters fixed; or, if none is left, the log likelihood there.

        ``null`` is NaN where an element stays free.
        """

    # What is known without numerical work

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        """The posterior, if the prior is conjugate. Raises if that posterior is improper."""
        return None

    def existence(self) -> Existence:
        """What exists, where there is no closed form. Raises if the posterior is improper."""
        return Existence()

    def no_mle(self) -> tuple[Note, ...]:
        """The elements that have no MLE, where there is no closed form."""
        return ()

    def checked(self, estimate: Point, at: Parameters, name: str) -> Point:
        """The "MLE" or the "MAP" that a search found ``at`` some values, with any notes on it."""
        return estimate

    @property
    def independent_cells(self) -> tuple[int, ...]:
        """The shape of the parameters' leading axes along which the posterior factorises."""
        return ()

    def data_notes(self, parameter: str) -> list[Note]:
        """Remarks on the data behind a parameter's elements."""
        return []

    # The graph

    @abstractmethod
    def starts(self) -> list[Parameters]:
        """Rough points from which to look for the posterior's modes, the likeliest first."""

    def normal_approximations(self) -> list[tuple[Parameters, Array]]:
        """Any that serve better than the joint density's modes, which with latent effects mislead.

        Each is a centre, and rows of one standard deviation in the coordinates of its ``target``.
        """
        return []

    def likelihood_starts(self) -> list[Parameters]:
        """Rough points from which to look for the MLE."""
        return self.starts()

    def landmarks(self, around: Parameters) -> Parameters:
        """A batch of points at which the prior concentrates, the same at every call.

        What the prior says nothing of stays as it is in ``around``.
        """
        drawn, starts = self.sample_prior(LANDMARKS, np.random.default_rng(0)), self.starts()
        return {
            name: np.concatenate(
                [[start.get(name, own) for start in starts], drawn.get(name, [own] * LANDMARKS)]
            )
            for name, own in around.items()
        }

    @abstractmethod
    def target(self, around: Parameters) -> Target:
        """The graph that is optimised and sampled, in coordinates standardised around a point."""

    def check_graph_size(self) -> None:
        """Refuse, before any other work, data that are too many for the graph."""
        return

    def advice_on_size(self) -> str:
        """What to try when the draws would be too many to hold."""
        return "Fit with fewer draws or chains."
