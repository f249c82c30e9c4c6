"""Everything that has a ``save`` method."""

from typing import Annotated, Literal

from pydantic import Field

from bayesmodels.storage.schema.data import Data, Node
from bayesmodels.storage.schema.fits import AnyFit, Derived, Fit, Options, Parameter, PyMCFit
from bayesmodels.storage.schema.models import Bandwidth, BuiltInModel, FromPyMC
from bayesmodels.storage.schema.values import AnyPrior, Array, Edges, Entry, Label, Number


class ClassifierArguments(Entry):
    """Those of ``BayesClassifier``, as they stood when it was saved. A dict is a list of pairs."""

    covariance: str
    families: str | list[tuple[Label, str]] | None = None
    estimate: str
    prior: AnyPrior | None = None
    class_prior: list[tuple[Label, float]] | None = None
    loss: list[tuple[Label, list[tuple[Label, Number]]]] | None = None
    method: str
    random_state: int
    structure: str | Edges | None = None
    n_components: int
    bandwidth: Bandwidth
    draws: int
    chains: int
    tune: int | None = None
    target_accept: float | None = None


class Shrinkage(Entry):
    """What ``covariance="auto"`` learned.

    Attributes
    ----------
    varying, centre, scale : for each Gaussian column
    count, mean, scatter : of each class, in the varying columns once they are standardised
    kappa, diagonal, pooling : the strengths of the priors, in rows
    weights : by ``diagonal``, by ``pooling``, and for Student's and for heavy tails
    """

    varying: Array
    centre: Array
    scale: Array
    count: Array
    mean: Array
    scatter: Array
    kappa: float
    diagonal: Array
    pooling: Array
    weights: Array


class PooledColumns(Entry):
    """The pool's models of a table. A column is given by its position among those of the parts.

    Attributes
    ----------
    numeric, knots, normal_scores : the numeric columns that have a code, and its curve
    discrete, label, height, share : each indicator's column and label, its height, and its mean
    compared, overlap : some columns, and the share of each one's variance that each explains
    count, mean, psi, freedom : the linear model of the codes, whose covariance is psi / freedom
    quadratic : the model of the codes in which each class has its own covariance
    """

    kind: Literal["columns"]
    numeric: Array
    knots: Array
    normal_scores: Array
    discrete: Array
    label: Array
    height: Array
    share: Array
    compared: Array
    overlap: Array
    count: Array
    mean: Array
    psi: Array
    freedom: float
    quadratic: Shrinkage


class PooledTerms(Entry):
    """The pool's model of counts: each term's weight, and the mean weighted length of a row."""

    kind: Literal["terms"]
    term_weights: Array
    usual_length: float


class Pool(Entry):
    """The ``weights`` are in the order of ``BayesClassifier.pool_``."""

    members: Annotated[PooledColumns | PooledTerms, Field(discriminator="kind")]
    weights: Array
    covariance: Array


class Classifier(Entry):
    kind: Literal["classifier"]
    arguments: ClassifierArguments
    fit: Fit
    shrinkage: Shrinkage | None = None
    pool: Pool | None = None


class KnownNetwork(Entry):
    """Each node's table has an axis for each parent, and then the node's own."""

    kind: Literal["network"]
    nodes: list[Node]
    tables: list[Array]


class KernelDensity(Entry):
    kind: Literal["kernel_density"]
    bandwidth: Bandwidth
    data: Data


class Grid(Entry):
    template: str
    values: dict[str, list[float]]


class NamedPrior(Entry):
    """With neither a ``prior`` nor a text that was ``unreadable``, it is the model's default."""

    name: Label
    prior: AnyPrior | None = None
    unreadable: str | None = None


class Claim(Entry):
    above: Number | None = None
    below: Number | None = None


class Sensitivity(Entry):
    """The table is kept as it was shown, with ``n_rows`` for each prior in turn.

    Attributes
    ----------
    left_out : which prior a parameter gets if one of ``priors`` does not speak of it
    null : by parameter, with NaN where an element stays free
    columns : the table's numbers, with the interval under ``lower`` and ``upper``
    parameters, notes : for each row
    diagnostics : for each prior
    """

    kind: Literal["sensitivity"]
    fit: AnyFit
    priors: Grid | list[NamedPrior]
    left_out: Literal["as_fitted", "default"]
    ci_prob: float
    ci_kind: str
    claims: dict[str, Claim] = {}
    null: dict[str, Array] = {}
    n_rows: Array
    columns: dict[str, Array]
    parameters: list[str]
    notes: list[str]
    diagnostics: list[str]


class Replicates(Entry):
    """Each array has the axes (sample size, repeat, element)."""

    mle: Array
    map: Array
    mean: Array
    mle_se: Array
    lower: Array
    upper: Array
    unreliable: Array


class Simulation(Entry):
    """``design`` has the example rows of each part, and ``truth`` that part's parameters."""

    kind: Literal["simulation"]
    model: BuiltInModel
    options: Options
    design: list[Data]
    truth: list[dict[str, Array]]
    ci_prob: float
    sizes: list[int]
    replicates: Replicates
    cramer_rao: Array
    derived: list[Derived] = []


class PyMCSimulation(Entry):
    """That of a user's model, on its own design."""

    kind: Literal["pymc_simulation"]
    model: FromPyMC
    options: Options
    parameters: dict[str, Parameter]
    truth: dict[str, Array]
    ci_prob: float
    sizes: list[int]
    replicates: Replicates
    cramer_rao: Array
    derived: list[Derived] = []


class Calibration(Entry):
    """``ranks`` has the axes (repeat, quantity)."""

    kind: Literal["calibration"]
    quantities: list[str]
    ranks: Array


type Result = Annotated[
    Fit
    | PyMCFit
    | Classifier
    | KnownNetwork
    | KernelDensity
    | Sensitivity
    | Simulation
    | PyMCSimulation
    | Calibration,
    Field(discriminator="kind"),
]


class Description(Entry):
    result: Result
