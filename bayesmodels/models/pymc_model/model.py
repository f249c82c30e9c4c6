"""``from_pymc``: a user's own PyMC model."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

from bayesmodels import lazy
from bayesmodels.core.observed import Data
from bayesmodels.errors import OptionError, UndefinedError
from bayesmodels.models.base import Model
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.fit import GraphFit
from bayesmodels.models.pymc_model.graph import Graph
from bayesmodels.models.pymc_model.portable import Portable
from bayesmodels.storage.codec import NOT_SAVED, storable


@storable("from_pymc")
@dataclass(frozen=True, eq=False, repr=False)
class GraphModel(Portable, Model):
    """Made by ``from_pymc``. Its ``prior`` holds only what has been swapped."""

    potentials: dict[str, str] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    copy: Any = field(default=None, metadata=NOT_SAVED)
    initial: dict[str, Any] = field(default_factory=dict, metadata=NOT_SAVED)
    normalised: tuple[str, ...] = field(default=(), metadata=NOT_SAVED)

    fit_type = GraphFit

    def __repr__(self) -> str:
        return (
            "from_pymc(<model of "
            f"{', '.join(self.names)}>{f', prior={self.prior!r}' * bool(self.prior)})"
        )

    def graph_with_priors(self) -> Graph:
        swapped = self.prior or {}
        initial = {name: value for name, value in self.initial.items() if name not in swapped}
        normalised = tuple(name for name in self.normalised if name not in swapped)
        return Graph(self.graph(()), initial, self.potentials, self.names, normalised)

    def graph(self, data: Data) -> Any:
        if self.copy is None:
            raise UndefinedError(
                "This needs the PyMC model, which a saved file does not hold. Fit "
                "from_pymc(model) again."
            )
        with lazy.graph_settings():
            return graph_edits.with_priors(self.copy.copy(), self.prior)

    def observe(self, data: Any, like: Data | None) -> Data:
        if data is not None or like is not None:
            self.new_rows()
        return ()

    def new_rows(self, *arguments: Any) -> NoReturn:
        raise OptionError(
            "The data are inside the PyMC model. Change them there, and call "
            "from_pymc(model).fit() again."
        )

    def example(self, truth: Any, named: dict[str, Any]) -> NoReturn:
        self.new_rows()


def from_pymc(
    model: Any, prior: Any = None, *, potentials: Any = None, normalised: Any = ()
) -> GraphModel:
    """Any continuous PyMC model, to ``fit()`` like the ready-made ones. It is never changed.

    The MLE maximises the observed variables' likelihood, over the range that the priors allow.

    Parameters
    ----------
    model : a ``pm.Model`` with its data
    prior : ``{variable: prior}`` to swap some priors; a number fixes its variable
    potentials : ``{name: "prior" or "likelihood"}``. While a ``pm.Potential`` is not named here,
        there is no MLE and no ``log_prior`` or ``log_likelihood``
    normalised : the names of variables whose density you know to integrate to 1, such as a
        ``CustomDist`` with your own ``logp``. The evidence needs that
    """
    with lazy.graph_settings():
        copy, initial = graph_edits.snapshot(model)
    return GraphModel(
        prior,
        graph_edits.check_potentials(copy, potentials),
        tuple(each.name for each in model.free_RVs),
        copy,
        initial,
        graph_edits.check_names(copy, normalised),
    )
