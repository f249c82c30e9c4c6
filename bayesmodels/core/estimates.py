"""Point estimates, and what is known to exist before any numerical work."""

from dataclasses import dataclass, field

import numpy as np

from bayesmodels.arrays import Parameters
from bayesmodels.core.notes import Note


@dataclass(frozen=True, eq=False)
class Point:
    """An MLE or a MAP. What does not exist is NaN, and a note says why."""

    values: Parameters
    notes: tuple[Note, ...] = ()
    errors: Parameters = field(default_factory=dict)  # standard errors
    log_likelihood: float = np.nan

    @property
    def is_regular(self) -> bool:
        """Whether every element exists, and lies inside its range."""
        return not any(note.holds for note in self.notes)


@dataclass(frozen=True, eq=False)
class Existence:
    """What theory says of a posterior that has no closed form.

    Attributes
    ----------
    tail_order : moments of a lower order than this exist; by parameter, infinite if left out.
        None if nothing is known, and the draws' tails must tell
    no_mode : the elements at which the posterior density has no maximum
    notes : any other remarks
    """

    tail_order: Parameters | None = field(default_factory=dict)
    no_mode: tuple[Note, ...] = ()
    notes: tuple[Note, ...] = ()

    def known_orders(self) -> Parameters:
        """The tail orders that theory gives, as arrays in a new dictionary."""
        return {name: np.asarray(each, float) for name, each in (self.tail_order or {}).items()}
