"""``from_pymc``: a user's own PyMC model."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data
from bayesmodels.core.problem import Problem
from bayesmodels.errors import OptionError, PriorError, listing, show
from bayesmodels.models.base import Model
from bayesmodels.models.prior_labels import check_labels
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.containers import DataContainers
from bayesmodels.models.pymc_model.hierarchy import Hierarchy, read_hierarchy
from bayesmodels.models.pymc_model.layout import Layout
from bayesmodels.models.pymc_model.new_data import NewData
from bayesmodels.models.pymc_model.own_priors import described
from bayesmodels.models.pymc_model.portable import Portable
from bayesmodels.models.pymc_model.problem import PyMCProblem
from bayesmodels.models.pymc_model.recorded import needs_the_model
from bayesmodels.models.pymc_model.swaps import Original, Swaps
from bayesmodels.models.shared.user_graph import known_effects, with_known_effects
from bayesmodels.priors import PerParameter, Prior, PriorLike

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False, repr=False)
class PyMCModel(Portable, Model):
    """A user's PyMC model, from ``from_pymc``. Its ``fit`` takes no data.

    Attributes
    ----------
    prior : PerParameter or None
        Only the priors that have been swapped.
    names : tuple of str
        The free variables, in the user's order.
    copy : pymc.Model or None
        The model with its data frozen; None once loaded from a file.
    initial : dict
        The user's initial values, which the copy cannot hold.
    hierarchy : Hierarchy
        The names of the ``latent`` variables, and of those ``suspected`` to be.
    own_priors : dict
        Those that the model was written with; as text if they are no plain distributions.
    layout : Layout
        How the table differs from the graph.
    new_data : NewData or None
        What makes the model's graph for new rows.
    observed : dict or None
        Simulated values, in the place of the observed ones.
    identity : str
        Tells ``copy`` from other models, so that what is compiled for it is found again.
    """

    potentials: dict[str, str] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    copy: Any = None
    initial: dict[str, Any] = field(default_factory=dict)
    normalised: tuple[str, ...] = ()
    hierarchy: Hierarchy = Hierarchy()
    own_priors: dict[str, Prior | str] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    new_data: NewData | None = None
    observed: dict[str, Array] | None = None
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)

    holds_its_data = True

    def __repr__(self) -> str:
        swapped = f", prior={self.prior!r}" if self.prior else ""
        title = self.layout.title or f"model of {', '.join(self.names)}"
        return f"{self.layout.door}(<{title}>{swapped})"

    @property
    def description(self) -> str:
        if self.layout.title:
            return f"the regression {self.layout.title}, built by Bambi,"
        return f"a PyMC model of {', '.join(self.names)}"

    def problems(self, data: Data) -> list[Problem]:
        return [PyMCProblem(self)]

    def adapt_to_prior(self, data: Data) -> Data:
        if getattr(self.prior, "label_orders", ()):
            check_labels(self.prior, PyMCProblem(self).parameters)
        return data

    def named_priors(self, problems: Sequence[Problem]) -> dict[str, Prior | str]:
        """Each free variable's, and any that single elements were given."""
        return {**self.own_priors, **(self.prior or {})}

    def amended(self, changes: Prior, problems: Sequence[Problem] = ()) -> Prior:
        """A variable's new prior also takes the place of those of its single elements."""
        if self.copy is None:
            needs_the_model()
        if not (isinstance(self.prior, PerParameter) and isinstance(changes, PerParameter)):
            return changes
        starts = tuple(f"{name}[" for name in changes)
        return changes.over({k: v for k, v in self.prior.items() if not k.startswith(starts)})

    def swaps(self, lifts: bool) -> Swaps:
        """The swapped priors, checked. ``lifts`` makes data of the model's own plain priors too."""
        if self.copy is None:
            needs_the_model()
        if not isinstance(self.prior, PerParameter | None):
            raise PriorError(
                f"{show(self.prior)} does not say which variable it describes. Write "
                f"{{name: ...}}, with one of {listing(self.own_priors)}."
            )
        priors = self.layout.in_the_graph(self.prior or {})
        lifted = [name for name in self.names if lifts and name not in self.hierarchy.latent]
        return Swaps(Original(self.identity, self.copy), priors, lifted, self.observed)

    def graph(self, data: Data) -> Any:
        swaps = self.swaps(lifts=False).leaving_some_free()
        settled = (name for name in self.names if name not in self.hierarchy.suspected)
        known = {name: name in self.hierarchy.latent for name in settled}
        return with_known_effects(swaps.model(swaps.numbers), known)

    def position_of(self, name: str) -> int:
        """A variable's place in the user's order. One that the user did not write comes last."""
        return self.names.index(name) if name in self.names else len(self.names)

    def observe(self, data: Any, like: Data | None) -> Data:
        if data is not None or like is not None:
            self.new_rows()
        return ()

    def new_rows(self, *arguments: Any) -> NoReturn:
        raise OptionError(
            "The data are inside the model. Change them there, and call "
            f"{self.layout.door}(model).fit() again."
        )


def from_pymc(
    model: "pm.Model",
    prior: PriorLike | None = None,
    *,
    latent: str | Sequence[str] | set[str] | Mapping[str, bool] = (),
    potentials: Mapping[str, Literal["prior", "likelihood"]] | None = None,
    normalised: str | Sequence[str] | set[str] = (),
) -> PyMCModel:
    """Wrap any continuous PyMC model, to ``fit()`` like the ready-made ones.

    The MLE maximises the observed variables' likelihood, over the range that the priors allow.
    For the MLE and the MAP, latent effects are integrated out by Laplace's method.

    Parameters
    ----------
    model : pymc.Model
        The model with its data. It is copied, and never changed.
    prior : dict, optional
        ``{variable or element: prior}``, to swap some priors. A number fixes its variable.
    latent : str, list of str or dict, optional
        The latent effects that cannot be told from their priors, such as the offsets ``z`` in
        ``mu + tau * z``. A variable whose prior depends on other free variables is latent anyway.
        ``{name: False}`` says that one is not.
    potentials : dict, optional
        ``{name: "prior" or "likelihood"}``. While a ``pm.Potential`` is not named here, there is no
        MLE and no ``log_prior`` or ``log_likelihood``.
    normalised : str or list of str, optional
        The variables whose density you know to integrate to 1, such as a ``CustomDist`` with your
        own ``logp``. The evidence needs that.

    Returns
    -------
    PyMCModel
        A model with ``fit``, ``to_pymc`` and ``with_prior``.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Normal("mu", 0, 10), 1, observed=[0.3, 1.2, -0.4])
    >>> from_pymc(model, prior={"mu": "Normal(0, 1)"})
    from_pymc(<model of mu>, prior={'mu': Normal(0, 1)})
    >>> from_pymc(model).fit(random_seed=1).compare()  # doctest: +SKIP
    """
    with lazy.graph_settings():
        copy, initial = graph_edits.snapshot(model)
        names = graph_edits.free_names(model)
        found = graph_edits.free_shapes(copy)
        shapes = {name: found[name] for name in names}
        hierarchy = read_hierarchy(copy, shapes, known_effects(model), latent)
        own_priors = {name: described(copy, copy[name]) for name in names}
        new_data = DataContainers.of(model, copy, shapes, hierarchy.latent + hierarchy.suspected)
    return PyMCModel(
        prior,
        graph_edits.check_potentials(copy, potentials),
        names,
        copy,
        initial,
        graph_edits.check_names(copy, normalised),
        hierarchy,
        own_priors,
        new_data=new_data,
    )
