"""Remarks on estimates and posteriors. Logic reads a note's code; only display reads its text."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

import numpy as np

from bayesmodels.arrays import Array


class Code(StrEnum):
    """What a note says."""

    # Why an MLE or a MAP does not exist
    NO_DATA = auto()
    UNBOUNDED = auto()  # the density has no upper bound
    NOT_IDENTIFIED = auto()  # the density is flat
    AT_INFINITY = auto()  # the density rises toward a bound that no value attains
    NOT_FOUND = auto()  # the search failed
    NO_LIKELIHOOD = auto()
    NOT_DERIVED = auto()  # an expression has no finite value at the estimate

    # On an estimate that exists
    MLE_ON_BOUNDARY = auto()
    MAP_ON_BOUNDARY = auto()
    NO_STANDARD_ERROR = auto()
    STANDARD_ERROR_NOT_COMPUTED = auto()
    NEVER_SEEN_WHOLE = auto()
    BY_LAPLACE = auto()
    CONDITIONAL_MODE = auto()
    EMPIRICAL_BAYES = auto()
    OF_EMPIRICAL_BAYES = auto()

    # On a posterior
    NOT_SAMPLED = auto()
    NO_MEAN = auto()
    NO_SD = auto()
    MEAN_WITHHELD = auto()
    SD_WITHHELD = auto()
    NO_INTERVAL = auto()
    FROM_DRAWS = auto()
    UNDEFINED = auto()
    ROUNDED = auto()
    SEVERAL_MODES = auto()
    RIVAL_MODE = auto()
    UNRELIABLE_DRAWS = auto()
    CUT_BY_SUPPORT = auto()
    APPROXIMATE = auto()  # this and the next only of a fit from a file of format 1
    WIDTH_UNKNOWN = auto()

    # On the data and the prior
    MISSING_VALUES = auto()
    PRIOR_TRUNCATED = auto()
    PRIOR_BOUNDS_DROPPED = auto()
    PRIOR_WHEN_CENTRED = auto()
    SUCCESS = auto()


ABSENT = frozenset(
    {
        Code.NO_DATA,
        Code.UNBOUNDED,
        Code.NOT_IDENTIFIED,
        Code.AT_INFINITY,
        Code.NOT_FOUND,
        Code.NO_LIKELIHOOD,
        Code.NOT_DERIVED,
    }
)
TEXTS = dict.fromkeys(ABSENT, "no {estimate}: {detail}") | {
    Code.MLE_ON_BOUNDARY: "MLE on the boundary, so it has no standard error",
    Code.MAP_ON_BOUNDARY: "MAP on the boundary",
    Code.NO_STANDARD_ERROR: "no standard error: {detail}",
    Code.STANDARD_ERROR_NOT_COMPUTED: "standard error only by method='pymc'",
    Code.NEVER_SEEN_WHOLE: (
        "this row's configuration was never seen whole, so the data may not determine its MLE"
    ),
    Code.BY_LAPLACE: "MLE and MAP by Laplace's approximation to the marginal likelihood",
    Code.CONDITIONAL_MODE: (
        "its MLE and MAP are conditional modes, given the other parameters' (empirical Bayes)"
    ),
    Code.EMPIRICAL_BAYES: (
        "its MLE and MAP are its mean, given the other parameters' (empirical Bayes)"
    ),
    Code.OF_EMPIRICAL_BAYES: "its MLE and MAP rest on empirical Bayes estimates",
    Code.UNDEFINED: "no posterior: it is undefined with a probability of about {detail:.2g}",
    Code.ROUNDED: "no posterior: {detail}",
    Code.NOT_SAMPLED: "posterior not sampled: draws=0",
    Code.NO_MEAN: "the posterior has no mean or sd: its tails are too heavy",
    Code.MEAN_WITHHELD: "no mean or sd is given, as its tails may be too heavy for them",
    Code.SD_WITHHELD: "no sd is given, as its tails may be too heavy for one",
    Code.NO_SD: "the posterior has no sd: its tails are too heavy",
    Code.NO_INTERVAL: "no interval: it needs draws",
    Code.FROM_DRAWS: "from draws: quadrature cannot resolve this function of the parameters",
    Code.SEVERAL_MODES: "the posterior has {detail} modes",
    Code.RIVAL_MODE: "the likelihood has a rival mode, lower by {detail:.3g} in log",
    Code.UNRELIABLE_DRAWS: "unreliable draws: {detail}",
    Code.CUT_BY_SUPPORT: (
        "the posterior reaches values that the priors allow and the model rules out, and NUTS "
        "diverges at that edge: use priors that keep to the allowed range"
    ),
    Code.APPROXIMATE: (
        "saved with an approximate posterior, too narrow where cells are missing: fit again for "
        "the true one"
    ),
    Code.WIDTH_UNKNOWN: ("no sd or interval: over a fifth of its data are missing"),
    Code.MISSING_VALUES: "{detail} missing value{plural}",
    Code.PRIOR_TRUNCATED: "the new prior is truncated to (0, {detail:g})",
    Code.PRIOR_BOUNDS_DROPPED: "the old prior's bounds no longer apply",
    Code.SUCCESS: "on the probability that {detail}",
    Code.PRIOR_WHEN_CENTRED: "as in Bambi, its prior is for the predictors at their means",
}


@dataclass(frozen=True, eq=False)
class Note:
    """A remark on some elements of a parameter.

    Attributes
    ----------
    where : true at those elements; it broadcasts to the parameter's shape
    detail : a number, or a clause that gives the particular reason
    estimate : ``"MLE"`` or ``"MAP"``, for a code in ``ABSENT``
    """

    parameter: str
    where: Any
    code: Code
    detail: str | float = ""
    estimate: str = ""

    @property
    def holds(self) -> bool:
        """Whether it applies to any element."""
        return bool(np.any(self.where))

    @property
    def text(self) -> str:
        plural = "" if self.detail == 1 else "s"
        return TEXTS[self.code].format(detail=self.detail, estimate=self.estimate, plural=plural)


def no_mle(parameter: str, where: Any, code: Code, reason: str) -> Note:
    return Note(parameter, where, code, reason, "MLE")


def no_map(parameter: str, where: Any, code: Code, reason: str) -> Note:
    return Note(parameter, where, code, reason, "MAP")


def no_data(parameter: str, where: Any) -> Note:
    return no_mle(parameter, where, Code.NO_DATA, "no data")


def flat_posterior(parameter: str, where: Any) -> Note:
    return no_map(parameter, where, Code.NOT_IDENTIFIED, "the posterior is flat")


def unbounded_posterior(parameter: str, where: Any, place: str) -> Note:
    """``place`` completes the sentence, as "at 0" does."""
    return no_map(parameter, where, Code.UNBOUNDED, f"the posterior density is unbounded {place}")


def approximate(parameter: str, seen: Array, total: Array) -> tuple[Note, Note]:
    """The notes of a posterior that takes ``total`` observations as known, and saw ``seen``."""
    too_few = seen < 0.8 * total
    return Note(parameter, True, Code.APPROXIMATE), Note(parameter, too_few, Code.WIDTH_UNKNOWN)


def noted(
    notes: Iterable[Note], codes: Iterable[Code], parameter: str, shape: tuple[int, ...]
) -> Array:
    """Which elements of a parameter have a note with one of these codes."""
    found, codes = np.zeros(shape, bool), set(codes)
    for note in notes:
        if note.parameter == parameter and note.code in codes:
            found |= note.where
    return found


def texts(notes: Iterable[Note], shape: tuple[int, ...]) -> Array:
    """For each element of a parameter, in C order, the texts of its notes joined together."""
    joined = np.full(shape, "", dtype=object)
    for note in notes:
        if np.count_nonzero(note.where):
            where, text = np.broadcast_to(note.where, shape), note.text
            joined[where] = [f"{old}; {text}" if old else text for old in joined[where]]
    return joined.ravel()
