"""A fit: its model, its options, and for each part the data, the estimates and the posterior.

Estimates, draws and notes go by their parameters' public names.
"""

from typing import Annotated, Literal

from pydantic import Field

from bayesmodels.storage.schema.data import Data
from bayesmodels.storage.schema.models import BuiltInModel, FromPyMC
from bayesmodels.storage.schema.values import AnyPrior, Array, Axis, Entry, Number

type Code = Literal[
    "no_data",
    "unbounded",
    "not_identified",
    "at_infinity",
    "not_found",
    "no_likelihood",
    "mle_on_boundary",
    "map_on_boundary",
    "no_standard_error",
    "never_seen_whole",
    "from_draws",
    "several_modes",
    "rival_mode",
    "cut_by_support",
    "prior_truncated",
    "prior_bounds_dropped",
    "prior_when_centred",
    "success",
    "by_laplace",
]
type Support = Literal["real", "non_negative", "positive", "probability", "simplex", "covariance"]


class Options(Entry):
    method: str
    draws: int
    chains: int
    tune: int | None = None
    target_accept: float | None = None
    random_seed: int
    weights_column: str | None = None


class Note(Entry):
    """A remark. Its detail is a ``reason`` or a ``number``.

    Attributes
    ----------
    elements : the positions in C order at which it holds; None for all
    estimate : the one that does not exist
    """

    code: Code
    parameter: str
    elements: list[int] | None = None
    estimate: Literal["", "MLE", "MAP"] = ""
    reason: str = ""
    number: int | Number | None = None


class Estimate(Entry):
    """What does not exist is NaN."""

    values: dict[str, Array]
    standard_errors: dict[str, Array] = {}
    log_likelihood: Number
    notes: list[Note] = []


class Draws(Entry):
    """Each array starts with the axes (chain, draw). ``sample_stats`` has ArviZ's names."""

    values: dict[str, Array]
    sample_stats: dict[str, Array] = {}


class ClosedForm(Entry):
    """Any draws that are left out follow from the seed.

    An "approximate" posterior takes missing cells as seen. Only format 1 had fits of that kind.
    """

    method: Literal["exact", "approximate"]
    draws: Draws | None = None


class MarkovChain(Entry):
    """Moments of a lower order than ``tail_order`` exist. Gibbs draws follow from the seed."""

    method: Literal["nuts", "gibbs"]
    draws: Draws | None = None
    tail_order: dict[str, Array] = {}
    notes: list[Note] = []


class Marginals(Entry):
    """The distribution function of each element of some ``parameters``, in C order.

    A value's coordinate is its ratio to ``unit`` if it has no bounds. Otherwise it is the log of
    its distance from a bound, or of the ratio of those from both, less that of ``anchor``. Its
    position is ``asinh((coordinate - centre) / spread)``, and lies in a panel between two edges.

    Attributes
    ----------
    ranges : by element, its lower and upper bound, its anchor and its unit
    scales : by element, its centre and spread
    moments : by element, its mean and sd
    sizes : by element, the number of its panels, and of the coefficients and nodes in each
    edges, coefficients : of all elements, end to end. The coefficients are of a Chebyshev series
    """

    parameters: list[str]
    ranges: Array
    scales: Array
    moments: Array
    sizes: Array
    edges: Array
    coefficients: Array


class Quadrature(Entry):
    """Any draws that are left out follow from the seed. ``log_integral`` is the log evidence."""

    method: Literal["quadrature"]
    marginals: Marginals | None = None
    log_integral: Number
    draws: Draws | None = None
    notes: list[Note] = []


type Posterior = Annotated[ClosedForm | MarkovChain | Quadrature, Field(discriminator="method")]


class Solved(Entry):
    """An estimate that is left out follows from the data without PyMC."""

    posterior: Posterior
    mle: Estimate | None = None
    map: Estimate | None = None


class Part(Solved):
    """One likelihood's share of a model. ``prior`` has every default written out."""

    data: Data
    prior: AnyPrior


class Event(Entry):
    probability: Number
    standard_error: Number


class Runs(Entry):
    """Draws in 16 independent runs, one after another.

    Attributes
    ----------
    tail_order : moments of a lower order exist
    moments : the mean and the sd, if they do not come from these draws
    """

    values: Array
    tail_order: Number
    moments: tuple[Number, Number] | None = None


class Derived(Entry):
    """A user's quantity. Only for a user's model has it what could not be computed again.

    Attributes
    ----------
    standard_error : of its MLE; if that is NaN, ``reason`` may say why
    table, event, runs : its posterior, in one of them, if that came from quadrature's grid
    """

    name: str
    expression: str
    standard_error: Number | None = None
    reason: str = ""
    table: Marginals | None = None
    event: Event | None = None
    runs: Runs | None = None


class Fit(Entry):
    kind: Literal["fit"]
    model: BuiltInModel
    options: Options
    parts: list[Part] = Field(min_length=1)
    derived: list[Derived] = []


class Parameter(Entry):
    """``derived`` marks a function of the others, and ``latent`` what is integrated out.

    One that is ``hidden`` has no rows in the table.
    """

    axes: list[Axis]
    support: Support
    derived: bool = False
    latent: bool = False
    hidden: bool = False


class Variable(Entry):
    """``axes`` are the last of ``values``, after any of the draws."""

    axes: list[Axis]
    values: Array


class ByObservation(Entry):
    """ArviZ's groups that have an entry for each draw and observation."""

    log_likelihood: dict[str, Variable] = {}
    posterior_predictive: dict[str, Variable] = {}
    prior_predictive: dict[str, Variable] = {}


class PyMCFit(Solved):
    """The fit of a user's model, which the file does not hold. So it has the model's answers.

    Attributes
    ----------
    n_parameters : the number that vary freely
    log_likelihood, log_prior : at each posterior draw; left out while a Potential is undeclared
    effects : the entries of ``log_prior`` that are the densities of latent effects
    by_observation : None if that is too many values
    """

    kind: Literal["pymc_fit"]
    model: FromPyMC
    options: Options
    parameters: dict[str, Parameter]
    n_parameters: int
    n_observations: float
    observed: dict[str, Variable] = {}
    log_likelihood: Array | None = None
    log_prior: dict[str, Array] = {}
    effects: list[str] = []
    prior_draws: dict[str, Array] = {}
    by_observation: ByObservation | None = None
    derived: list[Derived] = []


type AnyFit = Annotated[Fit | PyMCFit, Field(discriminator="kind")]
