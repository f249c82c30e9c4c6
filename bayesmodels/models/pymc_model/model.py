"""``from_pymc``: a user's own PyMC model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from bayesmodels import lazy
from bayesmodels.core.observed import Data
from bayesmodels.core.problem import Problem
from bayesmodels.errors import OptionError
from bayesmodels.models.base import Model
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.portable import Portable
from bayesmodels.models.pymc_model.problem import PyMCProblem
from bayesmodels.models.pymc_model.recorded import needs_the_model
from bayesmodels.priors import Prior


@dataclass(frozen=True, eq=False, repr=False)
class PyMCModel(Portable, Model):
    """Made by ``from_pymc``.

    Attributes
    ----------
    prior : only what has been swapped
    names : of the free variables, in the user's order
    copy : the model with its data frozen; None once loaded from a file
    initial : the user's initial values, which the copy cannot hold
    """

    potentials: dict[str, str] = field(default_factory=dict)
    names: tuple[str, ...] = ()
    copy: Any = None
    initial: dict[str, Any] = field(default_factory=dict)
    normalised: tuple[str, ...] = ()

    def __repr__(self) -> str:
        swapped = f", prior={self.prior!r}" if self.prior else ""
        return f"from_pymc(<model of {', '.join(self.names)}>{swapped})"

    def problems(self, data: Data) -> list[Problem]:
        return [PyMCProblem(self)]

    def named_priors(self, problems: Sequence[Problem]) -> dict[str, Prior]:
        """Those that were swapped. The others are the model's own."""
        return dict(self.prior or {})

    def graph(self, data: Data) -> Any:
        if self.copy is None:
            needs_the_model()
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
) -> PyMCModel:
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
    return PyMCModel(
        prior,
        graph_edits.check_potentials(copy, potentials),
        tuple(each.name for each in model.free_RVs),
        copy,
        initial,
        graph_edits.check_names(copy, normalised),
    )
